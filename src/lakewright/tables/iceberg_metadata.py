"""Read and write an Iceberg table's metadata with PyIceberg, which never touches its rows.

Each snapshot has one manifest of its own that lists all of its files, so expiry need not ask what is shared.
"""

# PyIceberg's models take their fields by name, but mypy knows only the hyphenated aliases.
# mypy: disable-error-code="call-arg"

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from itertools import pairwise
from typing import Any, Self
from uuid import NAMESPACE_URL, uuid5

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.conversions import to_bytes
from pyiceberg.io import FileIO, InputFile, OutputFile
from pyiceberg.io.pyarrow import PyArrowFile, pyarrow_to_schema, schema_to_pyarrow
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestEntry,
    ManifestEntryStatus,
    read_manifest_list,
    write_manifest,
    write_manifest_list,
)
from pyiceberg.partitioning import PARTITION_FIELD_ID_START, PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import snapshots as iceberg
from pyiceberg.table.metadata import TableMetadataV2
from pyiceberg.table.refs import SnapshotRef, SnapshotRefType
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
from pyiceberg.transforms import parse_transform
from pyiceberg.typedef import Record
from pyiceberg.types import DecimalType, DoubleType, FloatType, NestedField, PrimitiveType, StringType

from lakewright.convert.parquet import PartFile
from lakewright.errors import StorageError
from lakewright.schema import partitions
from lakewright.schema.contract import Contract
from lakewright.storage.base import Storage, side_by_side
from lakewright.tables.ledger import IcebergSnapshot, Ledger, Part
from lakewright.tables.version import TableVersion
from lakewright.zones import CURATED, ICEBERG

_PROPERTIES = {
    "write.parquet.compression-codec": "gzip",
    "gc.enabled": "false",  # Other engines must not delete the files.
    "lakewright.format_version": "1",
}
_LONGEST_BOUND = 128


class _Files(FileIO):
    """A table's files by their addresses. All are looked for in this lake, even if it is a copy."""

    def __init__(self, storage: Storage, table: str, location: str, staged: Mapping[str, str]) -> None:
        super().__init__()
        self._storage, self._folder, self._location = storage, f"{ICEBERG}/{table}", location
        self.staged = dict(staged)
        self.staging = ""

    def address(self, path: str) -> str:
        return self._location + path.removeprefix(self._folder)

    def path(self, address: str) -> str:
        return self._folder + address.removeprefix(self._location)

    def locate(self, path: str) -> str:
        return self._storage.locate(self.staged.get(path, path))

    def new_input(self, location: str) -> PyArrowFile:
        return PyArrowFile(location, self.locate(self.path(location)), self._storage.filesystem)

    def new_output(self, location: str) -> PyArrowFile:
        self.staged[self.path(location)] = f"{self.staging}/{location.rpartition('/')[2]}"
        return self.new_input(location)

    def delete(self, location: str | InputFile | OutputFile) -> None:
        raise NotImplementedError("only a commit deletes files")


class Metadata:
    """One table's metadata, as it is read and then changed towards the next file."""

    class DamagedError(StorageError):
        """A metadata file is missing, or cannot be parsed."""

    def __init__(self, storage: Storage, name: str, files: _Files, table: TableMetadataV2) -> None:
        self._storage, self._name, self._files, self._table = storage, name, files, table

    @classmethod
    def new(cls, storage: Storage, name: str, location: str) -> Self:
        table = TableMetadataV2(
            location=location,
            table_uuid=uuid5(NAMESPACE_URL, location),  # Spark refuses a table whose id changes.
            schemas=[Schema()],
            partition_specs=[PartitionSpec()],
            last_column_id=0,
            sort_orders=[UNSORTED_SORT_ORDER],
            properties=_PROPERTIES,
        )
        return cls(storage, name, _Files(storage, name, location, {}), table)

    @classmethod
    def read(cls, storage: Storage, ledger: Ledger, name: str) -> Self:
        record = ledger.iceberg[name]
        staged = ledger.intent.staged.items() if ledger.intent else ()
        waiting = {final: now for final, now in staged if final.startswith(ICEBERG) and storage.entry(now)}
        files = _Files(storage, name, record.location, waiting)
        content = storage.read(files.staged.get(record.metadata, record.metadata))
        with _parsing(name):
            return cls(storage, name, files, TableMetadataV2.model_validate_json(content or b""))

    @property
    def staged(self) -> dict[str, str]:
        return self._files.staged

    def stage_in(self, folder: str, parts: Mapping[str, str]) -> None:
        """Set the folder for new metadata files, and the places of the staged parts."""
        self._files.staging, self._files.staged = folder, dict(parts)

    def version(self, snapshot_id: int) -> TableVersion:
        snapshot = self._snapshot(snapshot_id)
        schema = next(each for each in self._table.schemas if each.schema_id == snapshot.schema_id)
        live = self._live(snapshot_id)
        filesystem = self._storage.filesystem
        files = tuple(PartFile(filesystem, self._files.locate(path), (), is_iceberg=True) for path in live)
        rows = sum(entry.data_file.record_count for entry in live.values())
        return TableVersion(
            self._name, CURATED, schema_to_pyarrow(schema, include_field_ids=False), files, rows
        )

    def add_snapshot(
        self, new: IcebergSnapshot, columns: pa.Schema, contract: Contract, parts: Sequence[Part]
    ) -> None:
        table, files = self._table, self._files
        parent, sequence = table.current_snapshot_id, table.last_sequence_number + 1
        schema = self._schema_for(columns)
        spec = _spec(schema, contract)
        before = self._live(parent) if parent else {}
        fresh = [part for part in parts if part.path not in before]
        described = side_by_side(self._storage, lambda part: self._describe(part, schema, contract), fresh)
        added = {part.path: file for part, file in zip(fresh, described, strict=True)}
        removed = before.keys() - {part.path for part in parts}

        manifests = []
        if parts or removed:
            output = files.new_output(files.address(new.manifest(self._name)))
            with write_manifest(2, spec, schema, output, new.id, "deflate") as manifest:
                for part in parts:
                    if part.path in added:
                        manifest.add(ManifestEntry.from_args(data_file=added[part.path]))
                    else:
                        manifest.existing(before[part.path])
                for path in sorted(removed):
                    manifest.delete(before[path])
            manifests.append(manifest.to_manifest_file())
        output = files.new_output(files.address(new.manifest_list(self._name)))
        with write_manifest_list(2, output, new.id, parent, sequence, "deflate") as manifest_list:
            manifest_list.add_manifests(manifests)

        at = int(new.at.timestamp() * 1000)
        snapshot = iceberg.Snapshot(
            snapshot_id=new.id,
            parent_snapshot_id=parent,
            sequence_number=sequence,
            timestamp_ms=at,
            manifest_list=output.location,
            summary=_summary(new, parts, list(added.values()), [before[path].data_file for path in removed]),
            schema_id=schema.schema_id,
        )
        update = {
            "schemas": [*(each for each in table.schemas if each.schema_id != schema.schema_id), schema],
            "current_schema_id": schema.schema_id,
            "last_column_id": max(table.last_column_id, schema.highest_field_id),
            "partition_specs": [spec],
            "last_partition_id": spec.last_assigned_field_id,
            "snapshots": [*table.snapshots, snapshot],
            "snapshot_log": [
                *table.snapshot_log,
                iceberg.SnapshotLogEntry(snapshot_id=new.id, timestamp_ms=at),
            ],
            "current_snapshot_id": new.id,
            "refs": {"main": SnapshotRef(snapshot_id=new.id, snapshot_ref_type=SnapshotRefType.BRANCH)},
            "last_sequence_number": sequence,
            "last_updated_ms": at,
        }
        self._table = table.model_copy(update=update)

    def expire(self, oldest: Sequence[IcebergSnapshot]) -> list[str]:
        """Drop all but the last of these snapshots, and return the files that no later one needs."""
        unused: list[str] = []
        for snapshot, successor in pairwise(oldest):
            gone = (
                each for each in self._entries(successor.id) if each.status == ManifestEntryStatus.DELETED
            )
            unused += [self._files.path(entry.data_file.file_path) for entry in gone]
            unused += [snapshot.manifest(self._name), snapshot.manifest_list(self._name)]
        table, expired = self._table, {snapshot.id for snapshot in oldest[:-1]}
        kept = [each for each in table.snapshots if each.snapshot_id not in expired]
        log = [each for each in table.snapshot_log if each.snapshot_id not in expired]
        self._table = table.model_copy(update={"snapshots": kept, "snapshot_log": log})
        return unused

    def write(self, path: str) -> None:
        used = {snapshot.schema_id for snapshot in self._table.snapshots}
        schemas = [schema for schema in self._table.schemas if schema.schema_id in used]
        content = self._table.model_copy(update={"schemas": schemas}).model_dump_json().encode()
        with self._files.new_output(self._files.address(path)).create(overwrite=True) as file:
            file.write(content)

    def _schema_for(self, columns: pa.Schema) -> Schema:
        """Return the current schema if it has these columns, and else a new one."""
        wanted, current = pyarrow_to_schema(columns), self._table.schema()
        is_same = wanted.model_dump()["fields"] == current.model_dump()["fields"]
        return current if is_same else Schema(*wanted.fields, schema_id=current.schema_id + 1)

    def _snapshot(self, snapshot_id: int) -> iceberg.Snapshot:
        with _parsing(self._name):
            (snapshot,) = (each for each in self._table.snapshots if each.snapshot_id == snapshot_id)
        return snapshot

    def _entries(self, snapshot_id: int) -> list[ManifestEntry]:
        listing = self._files.new_input(self._snapshot(snapshot_id).manifest_list)
        with _parsing(self._name):
            return [
                entry
                for manifest in read_manifest_list(listing)
                for entry in manifest.fetch_manifest_entry(self._files, discard_deleted=False)
            ]

    def _live(self, snapshot_id: int) -> dict[str, ManifestEntry]:
        entries = (each for each in self._entries(snapshot_id) if each.status != ManifestEntryStatus.DELETED)
        return {self._files.path(entry.data_file.file_path): entry for entry in entries}

    def _describe(self, part: Part, schema: Schema, contract: Contract) -> DataFile:
        footer = pq.read_metadata(self._files.locate(part.path), filesystem=self._storage.filesystem)
        texts, types = dict(part.partition), contract.schema
        values = (
            _partition_value(texts[each.name], each.transform, types.field(each.column).type)
            for each in _partition_fields(contract)
        )
        return DataFile.from_args(
            content=DataFileContent.DATA,
            file_path=self._files.address(part.path),
            file_format=FileFormat.PARQUET,
            partition=Record(*values),
            record_count=footer.num_rows,
            file_size_in_bytes=part.size,
            **_statistics(footer, schema),
        )


@contextmanager
def _parsing(table: str) -> Iterator[None]:
    """Tell damage, which a run repairs, from a failure of the disk or of S3, which it must not."""
    try:
        yield
    except Exception as error:  # PyIceberg's Avro reader raises many kinds.
        if isinstance(error, OSError | MemoryError) and not isinstance(error, FileNotFoundError):
            raise
        fix = "The next change of the table writes it anew, without the history."
        raise Metadata.DamagedError("its Iceberg metadata is missing or damaged", table, fix) from error


def _partition_fields(contract: Contract) -> list[partitions.PartitionField]:
    """Leave out a transform that a finer one of its column implies, as Iceberg calls it redundant."""
    fields, steps = contract.partition_fields, list(partitions.TRANSFORMS)
    return [
        each
        for each in fields
        if not each.transform
        or not any(each._replace(transform=finer) in fields for finer in steps[: steps.index(each.transform)])
    ]


def _spec(schema: Schema, contract: Contract) -> PartitionSpec:
    ids = {field.name: field.field_id for field in schema.fields}
    return PartitionSpec(
        *(
            PartitionField(ids[each.column], number, parse_transform(each.transform or "identity"), each.name)
            for number, each in enumerate(_partition_fields(contract), PARTITION_FIELD_ID_START)
        )
    )


def _partition_value(text: str | None, transform: str | None, type_: pa.DataType) -> Any:
    """Turn a folder's spelling into Iceberg's value, which counts years, months and days from 1970."""
    if text is None:
        return None
    if transform in ("year", "month"):
        years = int(text[:4]) - 1970
        return years if transform == "year" else 12 * years + int(text[5:7]) - 1
    value = pa.scalar(text).cast(pa.date32() if transform else type_)
    if pa.types.is_timestamp(value.type):
        value = value.cast(pa.timestamp("us"))
    return value.value if pa.types.is_temporal(value.type) else value.as_py()


def _statistics(footer: pq.FileMetaData, schema: Schema) -> dict[str, Any]:
    """Return the counts and bounds by which readers pass over a file, for its columns that are not nested."""
    values, nulls, lower, upper = {}, {}, {}, {}
    flat = {field.name: field for field in schema.fields if field.field_type.is_primitive}
    groups = [footer.row_group(number) for number in range(footer.num_row_groups)]
    for number in range(footer.num_columns):
        field = flat.get(footer.schema.column(number).path)
        chunks = [group.column(number).statistics for group in groups]
        if not field or not all(chunk and chunk.has_null_count for chunk in chunks):
            continue
        values[field.field_id] = footer.num_rows
        nulls[field.field_id] = sum(chunk.null_count for chunk in chunks)
        if ends := _ends(field, [chunk for chunk in chunks if chunk.num_values]):
            assert isinstance(field.field_type, PrimitiveType)
            lower[field.field_id] = to_bytes(field.field_type, min(ends))
            upper[field.field_id] = to_bytes(field.field_type, max(ends))
    return {"value_counts": values, "null_value_counts": nulls, "lower_bounds": lower, "upper_bounds": upper}


def _ends(field: NestedField, chunks: Sequence[pq.Statistics]) -> list[Any]:
    """Return the least and greatest value of each chunk, or nothing if they make no sound bounds."""
    type_ = field.field_type
    # Bounds of floats would need a count of NaNs, which Parquet does not keep.
    if isinstance(type_, FloatType | DoubleType) or not all(chunk.has_min_max for chunk in chunks):
        return []
    raw = [end for chunk in chunks for end in (chunk.min_raw, chunk.max_raw)]
    if isinstance(type_, StringType):
        return [end.decode() for end in raw] if all(len(end) <= _LONGEST_BOUND for end in raw) else []
    if isinstance(type_, DecimalType):
        # pyarrow 22 cannot convert the statistics of one stored as an integer.
        whole = (end if isinstance(end, int) else int.from_bytes(end, signed=True) for end in raw)
        return [Decimal(f"{number}E-{type_.scale}") for number in whole]
    return raw


def _summary(
    snapshot: IcebergSnapshot, parts: Sequence[Part], added: Sequence[DataFile], removed: Sequence[DataFile]
) -> iceberg.Summary:
    counts = {
        "lakewright.run": snapshot.run,
        "added-data-files": len(added),
        "added-records": sum(file.record_count for file in added),
        "deleted-data-files": len(removed),
        "deleted-records": sum(file.record_count for file in removed),
        "total-data-files": len(parts),
        "total-records": sum(sum(part.rows.values()) for part in parts),
        "total-files-size": sum(part.size for part in parts),
        **dict.fromkeys(("total-delete-files", "total-position-deletes", "total-equality-deletes"), 0),
    }
    operation = iceberg.Operation.OVERWRITE if removed else iceberg.Operation.APPEND
    return iceberg.Summary(operation, **{key: str(value) for key, value in counts.items()})
