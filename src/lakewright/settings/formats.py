"""The formats that `format` can name, and what a format may fix for its files."""

from typing import Final, Literal, NamedTuple

Format = Literal["csv", "excel", "parquet", "json", "xml", "eurlex", "dms", "skill-profiles"]
Mode = Literal["append", "mirror", "latest"]

SKILL_PROFILES: Final = "skill-profiles"
PROFILES = "profiles"
PROFILE_SKILLS = "profile_skills"

SoughtColumn = Literal[
    "profile_id",
    "name",
    "description",
    "family",
    "cluster",
    "profile_name",
    "skill_id",
    "category",
    "skill_name",
    "junior",
    "specialist",
    "expert",
    "senior",
    "principal",
]
"""The columns of a skill-profile workbook, which the setting `headers` may name."""


class FixedFormat(NamedTuple):
    """A format whose files feed tables of fixed names, whatever folder they lie in."""

    noun: str
    """What messages call such a file."""
    tables: tuple[str, ...]
    mode: Mode
    """The default among its files. Other files in their folder keep their own."""
    folder: str
    """A folder to suggest for them."""


FIXED_FORMATS: dict[str, FixedFormat] = {
    SKILL_PROFILES: FixedFormat("skill-profile workbook", (PROFILES, PROFILE_SKILLS), "latest", "skills"),
}
FIXED_TABLES = {table: format for format in FIXED_FORMATS.values() for table in format.tables}


class KeyDefaults(NamedTuple):
    """What a format says about the keys of its rows. Columns go by their headers."""

    key: tuple[str, ...] = ()
    """The key where the settings give none. A row without it is published, as nobody asked for a key."""
    order_by: str = ""
    known_by: tuple[str, ...] = ()
    """Columns that all its rows have, by which its table is known without the setting `format`."""
    needs_key: bool = False
    operation: str = ""
    """A column that says what happened to the row. It is not published."""
    deletes: tuple[str, ...] = ()
    """The operations that delete."""
    first_files: str = ""
    """A pattern for the names of files that come before all others."""


DMS_OPERATION = "dms_op"
KEY_DEFAULTS: dict[str, KeyDefaults] = {
    "eurlex": KeyDefaults(
        key=("cellar_id",),
        order_by="last_modified",
        known_by=("cellar_id", "kind", "celex", "ecli", "titles", "directory_codes", "manifestations"),
    ),
    "dms": KeyDefaults(
        needs_key=True, operation=DMS_OPERATION, deletes=("D",), first_files=r"LOAD[0-9A-F]+\."
    ),
}
