"""The Iceberg table format: parts under iceberg/<table>/data/, and a snapshot for each commit.

The ledger names the current metadata file, and holds all that is needed to write that again without its
history. Doing so repairs damage and a moved lake, and is how a purge and a change of partitioning work.
This module decides what to write and what to delete. iceberg_metadata.py reads and writes the files.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from importlib import import_module
from secrets import randbits
from typing import TYPE_CHECKING
from uuid import uuid4

import pyarrow as pa

from lakewright.diagnostics import Code, Diagnostic
from lakewright.errors import HeldBackError
from lakewright.extras import needing
from lakewright.schema.contract import Contract
from lakewright.schema.types import describe_unit
from lakewright.storage.base import Storage
from lakewright.tables.formats import Placement, TableChange
from lakewright.tables.ledger import IcebergRecord, IcebergSnapshot, Ledger
from lakewright.tables.version import TableVersion
from lakewright.zones import CURATED, ICEBERG, is_hidden

if TYPE_CHECKING:
    from lakewright.tables.iceberg_metadata import Metadata

_MARK = "1a4e1a4e"
"""Starts the UUID in the name of our metadata files. Trino admits nothing but a number and a UUID there."""
_OUR_METADATA = re.compile(rf"/metadata/\d+-{_MARK}-[0-9a-f-]+\.metadata\.json$")
_EXTRA = "iceberg", "A table with `table_format: iceberg`"
_EARLIER_METADATA_FILES = 2
"""Kept for queries that have just read the catalog."""


class Iceberg:
    def place(self, change: TableChange) -> Placement:
        storage, name = change.run.storage, change.name
        old = change.before.iceberg.get(name)
        present = {entry.path for entry in storage.entries(table_folder(name))}
        _check_is_ours(storage, name, old, present)
        restart = old and _why_history_ends(change, old, present)
        if old and not (restart or _has_changed(change) or _expired(old.snapshots, change.keep_history)):
            return Placement(change.parts, iceberg=old)

        new = [part for part in change.parts if not part.path.startswith(f"{ICEBERG}/")]
        # Once no file has the old ids, the names of former columns go too, as they may be purged values.
        field_ids = {} if not old or (restart and new == change.parts) else dict(old.field_ids)
        schema = _with_field_ids(change.contract, field_ids)
        # Spark's Iceberg reader cannot be trusted with delta packing.
        placed = change.transcoded(new, lambda _: f"{table_folder(name)}/data", schema, deltas=False)
        record = IcebergRecord(
            location=location_of(storage, name), metadata=_next_metadata(name, old), field_ids=field_ids
        )
        if old and not restart:
            try:
                metadata = _metadata_class().read(storage, change.before, name)
                continued = record.model_copy(update={"snapshots": old.snapshots})
                placed = _written(change, placed, continued, schema, metadata)
                earlier = sorted(filter(is_our_metadata, present), key=_number)[:-_EARLIER_METADATA_FILES]
                return replace(placed, retire=[*placed.retire, *earlier])
            except _metadata_class().DamagedError:
                restart = Code.ICEBERG_REPAIRED(name)
        metadata = _metadata_class().new(storage, name, record.location)
        placed = _written(change, placed, record, schema, metadata)
        retire = sorted(present - {part.path for part in placed.parts if part.size >= 0})
        return replace(placed, retire=retire, notes=[restart] if restart else [])

    def release(self, storage: Storage, table: str) -> Sequence[str]:
        present = [entry.path for entry in storage.entries(table_folder(table))]
        _check_has_no_other_writer(table, present)
        return present


def table_folder(table: str) -> str:
    return f"{ICEBERG}/{table}"


def location_of(storage: Storage, table: str) -> str:
    """Return a table's absolute address. On a disk it is a bare path, as no URL could hold # or ?."""
    scheme = "s3://" if storage.address.startswith("s3://") else ""
    return scheme + storage.locate(table_folder(table))


def metadata_address(storage: Storage, ledger: Ledger, table: str) -> str | None:
    """Return the address of the current metadata file. In a moved lake there is none until the next run."""
    record = ledger.iceberg.get(table)
    if record and record.location == location_of(storage, table):
        return record.location + record.metadata.removeprefix(table_folder(table))
    return None


def is_our_metadata(path: str) -> bool:
    return bool(_OUR_METADATA.search(path))


def snapshot_version(storage: Storage, ledger: Ledger, name: str, snapshot: IcebergSnapshot) -> TableVersion:
    """Return a table as one of its snapshots has it."""
    return _metadata_class().read(storage, ledger, name).version(snapshot.id)


def _metadata_class() -> type["Metadata"]:
    with needing(*_EXTRA):
        from lakewright.tables.iceberg_metadata import Metadata
    return Metadata


def check_is_installed() -> None:
    with needing(*_EXTRA):
        import_module("pyiceberg")


def _check_is_ours(storage: Storage, name: str, old: IcebergRecord | None, present: Collection[str]) -> None:
    location = location_of(storage, name)
    if location.startswith("s3://") and set(location) & set("#?"):
        raise HeldBackError(Code.ICEBERG_ADDRESS_UNFIT(name))
    # After a ledger was lost or restored, these files may be the only copy of some rows.
    newest = _number(old.metadata) if old else -1
    known = (path for path in present if not is_hidden(path.split("/", 2)[2]))
    if unknown := [path for path in known if not old or (is_our_metadata(path) and _number(path) > newest)]:
        raise HeldBackError(Code.UNKNOWN_PART(name, path=min(unknown)))
    _check_has_no_other_writer(name, present)


def _check_has_no_other_writer(name: str, present: Collection[str]) -> None:
    if others := sorted(
        path for path in present if path.endswith(".metadata.json") and not is_our_metadata(path)
    ):
        raise HeldBackError(Code.ICEBERG_OTHER_WRITER(name, paths=others))


def _why_history_ends(change: TableChange, old: IcebergRecord, present: Collection[str]) -> Diagnostic | None:
    name, before = change.name, change.before.tables[change.name]
    if change.purges:
        return Code.ICEBERG_PURGED(name)
    if old.location != location_of(change.run.storage, name):
        return Code.ICEBERG_MOVED(name)
    if _partitioning(before.contract.contract()) != _partitioning(change.contract):
        return Code.ICEBERG_REPARTITIONED(name)
    current = old.snapshots[-1]
    needed = [old.metadata, current.manifest_list(name)]
    needed += [current.manifest(name)] if before.rows(CURATED) else []
    return None if all(path in present for path in needed) else Code.ICEBERG_REPAIRED(name)


def _partitioning(contract: Contract) -> list[tuple[str, pa.DataType]]:
    schema = contract.schema
    return [(str(each), _stored(schema.field(each.column).type)) for each in contract.partition_fields]


def _has_changed(change: TableChange) -> bool:
    before = change.before.tables[change.name]
    paths = [part.path for part in before.parts_in(CURATED)]
    return (
        paths != [part.path for part in change.parts]
        or before.contract.contract().schema != change.contract.schema
    )


def _expired(snapshots: Sequence[IcebergSnapshot], keep: timedelta) -> int:
    """Count the snapshots that were replaced longer ago than history is kept. They are the oldest."""
    now = datetime.now(UTC)
    return sum(now - successor.at >= keep for successor in snapshots[1:])


def _written(
    change: TableChange, placed: Placement, record: IcebergRecord, schema: pa.Schema, metadata: "Metadata"
) -> Placement:
    """Stage the next metadata file, with a new snapshot if the table has none or has changed."""
    run, folder, snapshots = change.run, change.after.folder, record.snapshots
    run.staging(folder)
    metadata.stage_in(run.staging_path(folder), placed.staged)
    if not snapshots or _has_changed(change):
        now = datetime.now(UTC)
        # Iceberg counts milliseconds, and finds a snapshot by its time only if times increase.
        at = max([now, *(each.at + timedelta(milliseconds=1) for each in snapshots[-1:])])
        snapshots += (IcebergSnapshot(id=randbits(62) + 1, run=run.id, at=at),)
        parts = [part for part in placed.parts if part.size >= 0]
        metadata.add_snapshot(snapshots[-1], schema, change.contract, parts)
    expired = _expired(snapshots, change.keep_history)
    retire = metadata.expire(snapshots[: expired + 1]) if expired else []
    metadata.write(record.metadata)
    record = record.model_copy(update={"snapshots": snapshots[expired:]})
    return Placement(placed.parts, metadata.staged, retire, record)


def _number(metadata: str) -> int:
    return int(metadata.rpartition("/")[2].partition("-")[0])


def _next_metadata(name: str, old: IcebergRecord | None) -> str:
    number = _number(old.metadata) + 1 if old else 0
    return f"{table_folder(name)}/metadata/{number:05}-{_MARK}{str(uuid4())[len(_MARK) :]}.metadata.json"


def _stored(type_: pa.DataType) -> pa.DataType:
    """Turn times into microseconds, as Iceberg's Java reader would skip files in milliseconds."""
    return pa.timestamp("us") if pa.types.is_timestamp(type_) else type_


def _with_field_ids(contract: Contract, ids: dict[str, int]) -> pa.Schema:
    """Return the schema of the table's files, and add the ids of new fields to `ids`.

    A field that changes its type gets a new id, as readers go wrong even on the promotions that Iceberg
    allows.
    """

    def numbered(field: pa.Field, path: str, doc: str = "") -> pa.Field:
        type_ = kind = _stored(field.type)
        if pa.types.is_list(type_):
            kind, type_ = "list", pa.list_(numbered(type_.value_field, f"{path}[]"))
        elif pa.types.is_struct(type_):
            kind, type_ = "struct", pa.struct(numbered(each, f"{path}.{each.name}") for each in type_)
        said = {"PARQUET:field_id": str(ids.setdefault(f"{path} {kind}", len(ids) + 1))}
        return pa.field(field.name, type_, metadata=said | ({"doc": doc} if doc else {}))

    docs = {
        column.name: " | ".join(heading.header for heading in column.headings)
        + (f" ({describe_unit(column.type.unit)})" if column.type.unit else "")
        for column in contract.published
    }
    return pa.schema(numbered(field, field.name, docs.get(field.name, "")) for field in contract.schema)
