"""Read the two curated tables as their ledger has them, so that a publish is seen whole or not at all."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from lakewright.errors import HeldBackError
from lakewright.profiles.items import LEVELS, Key, Values, name_fault, profile_fault, skill_fault
from lakewright.settings.formats import PROFILE_SKILLS, PROFILES
from lakewright.settings.load import read_settings
from lakewright.storage.base import Storage
from lakewright.tables.index import TableIndex
from lakewright.tables.ledger import Ledger, read_ledger
from lakewright.tables.version import TableVersion, read_consistently
from lakewright.zones import QUARANTINE

_TEXT, _WHOLE = pa.string(), pa.int64()
_COLUMNS: dict[str, dict[str, pa.DataType]] = {
    PROFILES: dict.fromkeys(("profile_id", "name", "description", "family", "cluster"), _TEXT),
    PROFILE_SKILLS: dict.fromkeys(("profile_id", "skill_id", "skill_name", "description", "category"), _TEXT)
    | dict.fromkeys((level.lower() for level in LEVELS), _WHOLE),
}
_TEXT_BYTES = 390_000  # An item may have 400 KB, with its keys, names and marks.
_LARGEST_GRAPHQL_INT = 2**31 - 1


class NotCuratedError(HeldBackError):
    """The lake has no profiles yet."""


@dataclass
class Workbook:
    rows: dict[Key, Values] = field(default_factory=dict)
    unfit: dict[Key, str] = field(default_factory=dict)
    """Rows that cannot become items, with the reason."""
    quarantined: int = 0
    has_skills: bool = True

    def is_silent_on(self, key: Key) -> bool:
        """Say whether an item must be left alone, although there is no row for it."""
        return key in self.unfit or not (self.has_skills or key.is_profile)

    def take(self, key: Key, values: Values, fault: str | None) -> None:
        if self.rows.get(key, values) != values:
            fault = "two rows disagree about it"
        if reason := fault or _value_fault(values) or self.unfit.get(key):
            self.unfit[key] = reason
            self.rows.pop(key, None)
        else:
            self.rows[key] = values


def ledgers_of_profiles(storage: Storage) -> dict[str, Ledger]:
    """Return each table's ledger. One that they share is read once."""
    folders = {table: TableIndex(storage).owner(table) or table for table in _COLUMNS}
    ledgers = {folder: read_ledger(storage, folder) for folder in set(folders.values())}
    found = {table: ledgers[folder] for table, folder in folders.items() if table in ledgers[folder].tables}
    if PROFILES not in found:
        fix = "Put the workbook in raw/ and run the lake. `lakewright status` shows what was refused."
        raise NotCuratedError(f"there is no curated table {PROFILES}", storage.address, fix)
    return found


def read_workbook(storage: Storage) -> Workbook:
    def current() -> dict[str, tuple[Ledger, TableVersion]]:
        ledgers = ledgers_of_profiles(storage)
        return {table: (ledger, TableVersion.of(storage, ledger, table)) for table, ledger in ledgers.items()}

    try:
        return read_consistently(current, lambda tables: _read(storage, tables))
    except (OSError, pa.ArrowException) as error:
        fix = "Nothing was loaded. `lakewright run` restores a lost part from its source."
        raise HeldBackError(f"the curated profiles cannot be read: {error}", storage.address, fix) from None


def _read(storage: Storage, tables: dict[str, tuple[Ledger, TableVersion]]) -> Workbook:
    quarantined = sum(ledger.tables[table].rows(QUARANTINE) for table, (ledger, _) in tables.items())
    book = Workbook(quarantined=quarantined, has_skills=PROFILE_SKILLS in tables)
    for profile_id, *values in _rows(storage, *tables[PROFILES]):
        fault = profile_fault(profile_id) or name_fault(values[0])
        book.take(Key.of_profile(profile_id or ""), tuple(values), fault)
    for profile_id, skill_id, *values in _rows(storage, *tables[PROFILE_SKILLS]) if book.has_skills else ():
        key = Key(profile_id or "", skill_id or "")
        if key.is_profile:  # The key is its profile's, whose row must not suffer for it.
            book.unfit[key._replace(id="")] = str(skill_fault(key))
        else:
            lone = None if key.profile in book.rows else "its profile cannot be loaded"
            book.take(key, tuple(values), skill_fault(key) or lone)
    return book


def _rows(storage: Storage, ledger: Ledger, table: TableVersion) -> Iterator[tuple[Any, ...]]:
    columns = _curated_columns(storage, ledger, table.name, table.schema)
    for batch in table.scan(columns):
        yield from zip(*(_cells(batch, name, kind) for name, kind in columns.items()), strict=True)


def _curated_columns(
    storage: Storage, ledger: Ledger, table: str, schema: pa.Schema
) -> dict[str, pa.DataType]:
    """Return the columns under their names after `rename`.

    A missing one must not blank a field of every item.
    """
    settings = read_settings(storage.read).of(ledger.folder, table)
    columns = {}
    for own, kind in _COLUMNS[table].items():
        name = settings.rename.get(own, own)
        columns[name] = kind
        if name not in schema.names and not {own, name} & set(settings.drop):
            raise HeldBackError(
                f"it has no column {name}", table, "If the settings changed, run the lake and load again."
            )
    return columns


def _cells(batch: pa.RecordBatch, name: str, kind: pa.DataType) -> list[Any]:
    if name not in batch.schema.names:
        return [None] * int(batch.num_rows)
    cells: list[Any] = batch.column(name).cast(kind).to_pylist()
    return cells


def _value_fault(values: Values) -> str | None:
    size = 0
    for value in values:
        if isinstance(value, str):
            size += len(value.encode())
        elif value is not None and value < 0:
            return f"the level {value} is negative"
        elif value is not None and value > _LARGEST_GRAPHQL_INT:
            return f"the level {value} is beyond a GraphQL Int"
    return f"its texts have more than {_TEXT_BYTES:,} bytes" if size > _TEXT_BYTES else None
