"""Iceberg tables as they were after a run or at a time, and the rows that differ between two such moments."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Self

import pyarrow as pa

from lakewright.derive.duck import add_view, connect
from lakewright.errors import UsageError
from lakewright.storage.base import Storage
from lakewright.storage.records import record_names
from lakewright.tables.iceberg import snapshot_version
from lakewright.tables.ledger import IcebergSnapshot, Ledger, ledger_folders, read_ledger
from lakewright.tables.version import TableVersion, read_consistently
from lakewright.words import suggestion
from lakewright.zones import RUNS

_RUN_ID = re.compile(r"(\d{8}T\d{12})-[0-9a-f]+")
_ABOUT_THE_LOAD = ("_source_", "_loaded_at")
"""Columns that tell where a row came from. A row is the same whatever they hold."""


@dataclass(frozen=True)
class Moment:
    at: datetime
    run: str | None = None
    """The moment is the end of this run, which started `at`."""

    @classmethod
    def parse(cls, storage: Storage, given: str | datetime) -> Self:
        """Read a run's id or a time, which is in UTC unless it has an offset."""
        if isinstance(given, str) and (run := _RUN_ID.fullmatch(given)):
            if given not in _known_runs(storage):
                raise UsageError(f"there is no run {given}", fix="`lakewright status` lists the last runs.")
            return cls(datetime.strptime(run[1], "%Y%m%dT%H%M%S%f").replace(tzinfo=UTC), given)
        try:
            at = datetime.fromisoformat(given) if isinstance(given, str) else given
        except ValueError:
            fix = "Give a run's id from `lakewright status`, or a time such as 2026-01-31T18:00."
            raise UsageError(f"{given!r} is neither a run nor a time", fix=fix) from None
        return cls(at if at.tzinfo else at.replace(tzinfo=UTC))

    def has_passed(self, snapshot: IcebergSnapshot) -> bool:
        return snapshot.run == self.run or snapshot.at <= self.at


def version_at(storage: Storage, ledger: Ledger, table: str, moment: Moment) -> TableVersion:
    if table not in ledger.iceberg:
        raise UsageError(
            "keeps no history", table, "With `table_format: iceberg` it will from the next run on."
        )
    snapshots = ledger.iceberg[table].snapshots
    if not (passed := list(filter(moment.has_passed, snapshots))):
        first = snapshots[0]
        problem = f"its history starts later, with run {first.run} at {first.at:%Y-%m-%d %H:%M:%S} UTC"
        fix = "`keep_history` sets how long it is kept. If a run started it anew, that run's notes say why."
        raise UsageError(problem, table, fix)
    return snapshot_version(storage, ledger, table, passed[-1])


def diff(storage: Storage, table: str, since: str | datetime, until: str | datetime | None) -> pa.Table:
    """Return the rows that were added, removed or changed, with that in a first column `_change`."""
    start, end = Moment.parse(storage, since), Moment.parse(storage, until or datetime.max)

    def compare(ledger: Ledger) -> pa.Table:
        old, new = (version_at(storage, ledger, table, moment) for moment in (start, end))
        record = ledger.tables[table]
        keying = ledger.tables[record.history_of or table].keying
        key = (*keying.key, *["_valid_from"] * bool(record.history_of)) if keying else ()
        with connect() as connection:
            # A file that both snapshots have holds no difference.
            for name, own, other in (("old", old, new), ("new", new, old)):
                shared = {file.path for file in other.files}
                files = tuple(file for file in own.files if file.path not in shared)
                add_view(connection, replace(own, name=name, files=files), storage.filesystem)
            sql = _comparison(old.schema, new.schema, key)
            return pa.table(connection.sql(sql))

    return read_consistently(lambda: _ledger_of(storage, table), compare)


def _comparison(old: pa.Schema, new: pa.Schema, key: Sequence[str]) -> str:
    """Write the query that compares the views `old` and `new`. A changed row is given before and after."""
    names = [name for name in dict.fromkeys([*new.names, *old.names]) if not name.startswith(_ABOUT_THE_LOAD)]
    columns, keys = (", ".join(map(_quoted, each)) for each in (names, key))
    change = "if(_is_new, 'added', 'removed')"
    if keys and set(key) <= set(old.names) & set(new.names):
        both = f"count(DISTINCT _is_new) OVER (PARTITION BY {keys}) = 2"
        change = f"if({both}, if(_is_new, 'changed to', 'changed from'), {change})"
        order = f"{keys}, _is_new"
    else:
        order = f"_is_new, {columns}"
    return f"""
        WITH each_row AS ({_side("old", old, new)} UNION ALL BY NAME {_side("new", new, old)}),
        surplus AS (SELECT {columns}, sum(_weight)::bigint AS _more FROM each_row GROUP BY ALL),
        differing AS (SELECT {columns}, _more > 0 AS _is_new, unnest(range(abs(_more))) FROM surplus)
        SELECT {change} AS _change, {columns} FROM differing ORDER BY {order}
    """


def _side(view: str, own: pa.Schema, other: pa.Schema) -> str:
    """Select one snapshot's rows. DuckDB finds a common type for a retyped column, unless it is nested."""
    columns = []
    for field in own:
        theirs = other.field(field.name).type if field.name in other.names else field.type
        name = _quoted(field.name)
        columns.append(name if _is_shaped_alike(field.type, theirs) else f"{name}::varchar AS {name}")
    return f"SELECT {', '.join(columns)}, {1 if view == 'new' else -1} AS _weight FROM {_quoted(view)}"


def _is_shaped_alike(one: pa.DataType, other: pa.DataType) -> bool:
    if pa.types.is_struct(one) and pa.types.is_struct(other):
        return all(
            _is_shaped_alike(each.type, other.field(each.name).type)
            for each in one
            if each.name in other.names
        )
    if pa.types.is_nested(one) and one.id == other.id:
        return _is_shaped_alike(one.value_type, other.value_type)
    kinds = (pa.types.is_nested, pa.types.is_temporal, pa.types.is_boolean)
    return all(is_kind(one) == is_kind(other) for is_kind in kinds)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _ledger_of(storage: Storage, table: str) -> Ledger:
    ledgers = {name: ledger for ledger in _ledgers(storage) for name in ledger.tables}
    if table not in ledgers:
        raise UsageError(f"there is no table {table}", fix=suggestion(table, ledgers))
    return ledgers[table]


def _ledgers(storage: Storage) -> list[Ledger]:
    return [read_ledger(storage, folder) for folder in ledger_folders(storage)]


def _known_runs(storage: Storage) -> set[str]:
    """Return the runs that left a report or a snapshot."""
    records = (record for ledger in _ledgers(storage) for record in ledger.iceberg.values())
    return {
        *record_names(storage, RUNS, ".json"),
        *(each.run for record in records for each in record.snapshots),
    }
