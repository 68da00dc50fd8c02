"""What the names of files say: which is a copy of which, and in what order they come."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

from lakewright.schema.names import identity
from lakewright.settings.date_formats import MONTHS
from lakewright.zones import folder_keys, path_columns

_COPY_MARK = re.compile(r"\(\d+\)|(?<![a-z])(?:copy(?: of)?|kopie|copie|copia|bak|backup)(?![a-z])(?: \d+)?")
_CORRECTION_MARK = re.compile(r"(?<![a-z])(?:corrected|revised|amended|korrigiert)(?![a-z])")
_COMPRESSION = re.compile(r"\.(?:gz|bz2|zst|xz)\Z", re.IGNORECASE)
_ENDINGS = re.compile(r"(?:\.[a-z]\w{0,6})+\Z")
_WITHIN_ARCHIVE = re.compile(r"(.*?\.(?:zip|tgz|tar(?:\.\w+)?))/(.+)", re.IGNORECASE)
_SPELT_DATE = re.compile(
    rf"(?<![^\W_])(?:(?P<before>\d\d?)[-_. ]*)?(?P<month>{'|'.join(MONTHS)})(?![^\W\d_])"
    r"(?:[-_. ]*(?P<after>\d\d?)(?!\d))?(?:[-_., ]*(?P<year>\d{4})(?!\d))?"
)
_KEYED_NAME = re.compile(r"([^/]+)\.keyed\b[^/]*\Z")


def keyed_name(source: str) -> str:
    """Return the `x` of "x.keyed.csv", a name that always stands for the same rows. Others have none."""
    keyed = _KEYED_NAME.match(source.rpartition("/")[2])
    return keyed[1] if keyed else ""


class Content(NamedTuple):
    """What makes two files the same: their bytes, the columns that their paths give, and any keyed name."""

    digest: str
    columns: tuple[tuple[str, str | None], ...]
    keyed_name: str

    @classmethod
    def of(cls, source: str, digest: str, pattern: str | None = None) -> "Content":
        """The columns are those of key=value folders, and of the `path_columns` pattern if it is given."""
        columns = list(folder_keys(source).items() if "=" in source else ())
        if pattern:
            within = _WITHIN_ARCHIVE.match(source)
            path, member = within.groups() if within else (source, None)
            columns += (path_columns(path, pattern, member) or {}).items()
        in_order = sorted(((identity(name), value) for name, value in columns), key=str)
        return cls(digest, tuple(in_order), keyed_name(source))

    def is_refiled_as(self, other: "Content") -> bool:
        """Say whether the other is this content with other columns, such as year=2024/ where it had none."""
        is_equal = (self.digest, self.keyed_name) == (other.digest, other.keyed_name)
        return is_equal and dict(self.columns).keys() != dict(other.columns).keys()


def natural_order(source: str) -> tuple[list[object], str]:
    """Sort v2 before v10, and jan.csv before "jan v2.csv" and feb.csv, whatever the case."""
    pieces = re.split(r"(\d+)", _SPELT_DATE.sub(_in_digits, _ENDINGS.sub("", source.casefold())))
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], source


def _in_digits(spelt: re.Match[str]) -> str:
    """Rewrite "5 jan 2026" so that it sorts. A number on each side of the month is a day and a year."""
    before, after = spelt["before"], spelt["after"]
    return f"{spelt['year'] or (before and after) or 0}-{MONTHS[spelt['month']]}-{before or after or 0}"


def is_named_as_copy(source: str, original: str) -> bool:
    """Say whether a name is such as "jan (1).csv", "jan - Copy.csv" or "backup/jan.csv" beside "jan.csv"."""
    if len(_COPY_MARK.findall(source.casefold())) <= len(_COPY_MARK.findall(original.casefold())):
        return False
    return _bare_name(source) == _bare_name(original)


def is_marked_as_corrected(source: str) -> bool:
    return bool(_CORRECTION_MARK.search(source.rpartition("/")[2].casefold()))


def without_correction_mark(source: str) -> tuple[str, str]:
    """Return what "t/jan.csv" and "t/Jan (corrected).xlsx" have in common."""
    folder, _, name = source.rpartition("/")
    return folder, _stem_words(_CORRECTION_MARK.sub("", name.casefold()))


def uncompressed(source: str) -> str:
    """Return "jan.csv" for "jan.csv.gz"."""
    return _COMPRESSION.sub("", source)


def unpacked_name(name: str) -> str:
    """Return the name that a file or a member has once it is unpacked, without its folders."""
    return uncompressed(name).rpartition("/")[2]


def is_later_in_series(source: str, earlier: str) -> bool:
    """Say whether a name is a later one of the same series, as "v10.csv" is of "v2.csv"."""
    is_alike = re.sub(r"\d+", "0", source) == re.sub(r"\d+", "0", earlier)
    return is_alike and natural_order(source) > natural_order(earlier)


def is_named_after(source: str, original: str) -> bool:
    """Say whether a name is such as "archive/jan.csv" or "jan_resent.csv" beside "jan.csv"."""
    return _stem_words(original) in _stem_words(source)


def _stem_words(source: str) -> str:
    stem = PurePosixPath(source.casefold()).stem
    return re.sub(r"[\W_]+", " ", f" {stem} ")


def _bare_name(source: str) -> str:
    return re.sub(r"[\W_]", "", _COPY_MARK.sub("", source.rpartition("/")[2].casefold()))
