"""Whether a table is keyed, and how: by its settings, or else by the defaults of its format."""

from pydantic import BaseModel, ConfigDict

from lakewright.schema.contract import Contract
from lakewright.settings.formats import KEY_DEFAULTS, KeyDefaults
from lakewright.settings.model import TableSettings

KEY_SETTINGS = frozenset({"key", "order_by", "delete_when", "history"})


class Keying(BaseModel):
    """The rules by which a keyed table follows from its log. The ledger stores those that it was made by."""

    model_config = ConfigDict(frozen=True)

    key: tuple[str, ...]
    order_by: str | None = None
    delete_when: dict[str, tuple[str, ...]] = {}
    """A row is a delete if any of these columns has one of its values."""
    history: bool = False
    snapshots: bool = False
    """Each delivery holds all keys, and deletes those that it lacks."""
    hidden: tuple[str, ...] = ()
    """Columns of the log that are not published."""
    keeps_null_keys: bool = False
    first_files: str = ""
    """A pattern for the names of files that come before all others."""


def is_keyed(settings: TableSettings, contract: Contract | None = None) -> bool:
    """Say whether a table keeps one row for each key. The contract shows a format that is not set."""
    return keying_of(settings, contract or Contract()) is not None


def keying_of(settings: TableSettings, contract: Contract) -> Keying | None:
    """Return the rules for a table with these columns. `key: []` turns a format's default off."""
    names = {heading.header: each.name for each in contract.published for heading in each.headings}
    defaults = _defaults(settings, contract)
    key, order_by = settings.key, settings.order_by
    has_default_key = "key" not in settings.model_fields_set and bool(defaults.key)
    if has_default_key and (not names or names.keys() >= set(defaults.key)):
        key = tuple(names.get(header, header) for header in defaults.key)
        order_by = order_by if "order_by" in settings.model_fields_set else names.get(defaults.order_by)
    if not key:
        return None
    operation = names.get(defaults.operation)
    return Keying(
        key=tuple(dict.fromkeys(key)),
        order_by=order_by,
        delete_when=settings.delete_when | ({operation: defaults.deletes} if operation else {}),
        history=settings.history,
        snapshots=settings.mode == "latest",
        hidden=(operation,) if operation else (),
        keeps_null_keys=has_default_key,
        first_files=defaults.first_files,
    )


def key_mistake(settings: TableSettings, keying: Keying | None) -> tuple[str, str] | None:
    """Say what is wrong, and how to mend it, if a table's settings about keys do not go together."""
    defaults = KEY_DEFAULTS.get(settings.format or "", KeyDefaults())
    if keying is None:
        needy = [f"format: {settings.format}"] if defaults.needs_key else []
        if "key" not in settings.model_fields_set:  # `key: []` also turns off what a table inherits.
            needy += [name for name in ("order_by", "delete_when", "history") if getattr(settings, name)]
        fix = "Name the columns of a record's id, as in key: [id]."
        return (f"{needy[0]} needs a key", fix) if needy else None
    if keying.history and keying.order_by in (None, *keying.key):
        return "history needs order_by, outside the key", "Name the column with the time of each change."
    if keying.snapshots and defaults.operation:
        return f"files of format {settings.format} are changes, not snapshots", "Remove mode: latest."
    return None


def _defaults(settings: TableSettings, contract: Contract) -> KeyDefaults:
    if settings.format:
        return KEY_DEFAULTS.get(settings.format, KeyDefaults())
    headers = {heading.header for each in contract.columns for heading in each.headings}
    known = (each for each in KEY_DEFAULTS.values() if each.known_by and headers.issuperset(each.known_by))
    return next(known, KeyDefaults())
