"""Write a table's rows as GZIP Parquet parts, one folder per partition."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any, Protocol
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow.fs import FileSystem, LocalFileSystem

from lakewright import limits
from lakewright.diagnostics import Code
from lakewright.errors import HeldBackError
from lakewright.schema.names import SOURCE_COLUMN
from lakewright.schema.partitions import TRANSFORMS, PartitionField, coarser_partitioning
from lakewright.values.arrays import nulls
from lakewright.zones import QUARANTINE, Partition

ROW_GROUP_BYTES = 40 * limits.MIB
FOOTER = {"lakewright.format_version": "1"}
_PART_BYTES = 256 * limits.MIB
_PART_CHUNKS = 100_000  # columns times row groups: each takes memory until the footer is written
_OPEN_FILES = 64
_BATCH_ROWS, _BATCH_CELLS = 65_536, 24_000_000
_UPLOADS_AT_ONCE = 16
_SMALL_BYTES = limits.MIB // 4
_RANGED_TYPES = (pa.string(), pa.date32(), pa.timestamp("ms"), pa.timestamp("us"))
_BUFFERED_BYTES = 3 * ROW_GROUP_BYTES
_DRAFT_SUFFIX = ".arrow"


@dataclass(frozen=True)
class Staging:
    """The folder where tasks leave their files."""

    filesystem: FileSystem
    folder: str

    def file_of(self, part: "StagedPart") -> "PartFile":
        return PartFile(self.filesystem, part.path, part.partition, size=part.size)


@dataclass(frozen=True)
class PartFile:
    """A part to read. Its partition's columns are not in the file."""

    filesystem: FileSystem
    path: str
    partition: Partition
    is_iceberg: bool = False
    """Then it has all of its columns, no `partition`, and its times in microseconds."""
    size: int | None = None
    """In bytes, if that is known."""
    content: pa.Buffer | None = None
    """If it was downloaded ahead."""

    @property
    def is_small_and_remote(self) -> bool:
        """Say whether reading it is mostly waiting for S3."""
        is_small = self.size is not None and self.size <= _SMALL_BYTES
        return is_small and not isinstance(self.filesystem, LocalFileSystem)

    def _open(self) -> pa.NativeFile:
        if self.content:
            return pa.BufferReader(self.content)
        if not self.is_small_and_remote:
            return self.filesystem.open_input_file(self.path)
        with self.filesystem.open_input_file(self.path) as stream:
            return pa.BufferReader(stream.read_buffer())  # The footer and the columns in one request.

    def batches(self, schema: pa.Schema, names: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """Read its rows, with the partition's columns typed by the table's schema."""
        with self._open() as stream:
            for batch in (_draft_batches if self.path.endswith(_DRAFT_SUFFIX) else _batches)(stream, names):
                if self.is_iceberg:
                    own = (
                        schema.field(each.name) if each.name in schema.names else each
                        for each in batch.schema
                    )
                    batch = batch.cast(pa.schema(own))
                yield self.with_keys(batch, schema)

    def ranges(self, columns: pa.Schema) -> dict[str, tuple[pa.Scalar, pa.Scalar]]:
        """Return the least and the greatest value of those of these columns whose footer tells."""
        with self.filesystem.open_input_file(self.path) as stream:
            footer = pq.ParquetFile(stream).metadata
        paths = [footer.schema.column(index).path for index in range(footer.num_columns)]
        ranges = {}
        for column in columns:
            if column.name in paths and (pa.types.is_integer(column.type) or column.type in _RANGED_TYPES):
                groups = map(footer.row_group, range(footer.num_row_groups))
                found = [group.column(paths.index(column.name)).statistics for group in groups]
                if found and all(each and each.has_min_max for each in found):
                    ends = min(each.min for each in found), max(each.max for each in found)
                    ranges[column.name] = pa.scalar(ends[0], column.type), pa.scalar(ends[1], column.type)
        return ranges

    def with_keys(self, rows: pa.RecordBatch | pa.Table, schema: pa.Schema) -> pa.RecordBatch | pa.Table:
        """Add those of the partition's columns that the schema has to rows of this part."""
        for name, text in self.partition:
            if name in schema.names:
                value = pa.scalar(text, pa.string()).cast(schema.field(name).type)
                rows = rows.append_column(name, pa.repeat(value, rows.num_rows))
        return rows


def _batches(stream: pa.NativeFile, names: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
    file = pq.ParquetFile(stream)
    wanted = None if names is None else [name for name in file.schema_arrow.names if name in names]
    leaves = file.metadata.num_columns - len(file.schema_arrow) + len(wanted or file.schema_arrow)  # at most
    yield from file.iter_batches(min(_BATCH_ROWS, _BATCH_CELLS // leaves), columns=wanted, use_threads=False)


def _draft_batches(stream: pa.NativeFile, names: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
    for batch in pa.ipc.open_stream(stream.read_buffer()):
        yield batch if names is None else batch.select([name for name in batch.schema.names if name in names])


@dataclass(frozen=True)
class StagedPart:
    path: str
    """Within the staging filesystem."""
    zone: str
    table: str
    partition: Partition
    schema: pa.Schema
    rows: dict[str, int]
    """By source."""
    size: int

    @property
    def is_draft(self) -> bool:
        """Say whether it is in Arrow's own format, and must be written again before it is published."""
        return self.path.endswith(_DRAFT_SUFFIX)


class _Counted(Protocol):
    @property
    def zone(self) -> str: ...
    @property
    def rows(self) -> Mapping[str, int]: ...


def curated_sources(parts: Iterable[_Counted]) -> set[str]:
    """Return the sources that have rows outside quarantine in these staged or stored parts."""
    return {source for part in parts if part.zone != QUARANTINE for source in part.rows}


class PartWriter:
    """Writes rows into parts. A change of schema starts a new file.

    Unpartitioned rows are written at once, as one row group. Partitioned ones are buffered, so that each
    partition gets few files and few row groups.
    """

    def __init__(self, staging: Staging, zone: str, table: str, may_draft: bool = False) -> None:
        """With `may_draft`, rows that scatter over many partitions go into drafts.

        Such small parts are joined later with those of other tasks, and only then worth compressing.
        """
        self._staging, self._zone, self._table = staging, zone, table
        self._may_draft = may_draft
        self._parts: dict[str, StagedPart | None] = {}
        """By path, in the order of their first rows. None while the file is open."""
        self._open: dict[Partition, _File] = {}
        self._buffered: dict[Partition, list[pa.Table]] = {}
        self._partitions: set[Partition] = set()
        self._rows = self._buffered_bytes = 0
        self._closer = _Closer(staging.filesystem)

    def write(self, rows: pa.Table, partition_by: Sequence[str] = ()) -> None:
        """Take rows. `partition_by` is a contract's, and the values of its transforms are worked out here."""
        if not rows.num_rows:
            return
        if not partition_by:
            self.append((), rows)
            return
        fields = list(map(PartitionField.parse, partition_by))
        partitions, members = _group(rows, fields)
        self._partitions.update(partitions)
        self._rows += rows.num_rows
        if len(self._partitions) > limits.PARTITIONS:
            self._buffered.clear()
            temporal = [each.name for each in rows.schema if pa.types.is_temporal(each.type)]
            values = [[value for _, value in each] for each in self._partitions]
            better = ", ".join(coarser_partitioning(fields, temporal, values, self._rows))
            raise HeldBackError(Code.TOO_MANY_PARTITIONS(self._table, limit=limits.PARTITIONS, better=better))
        in_folders = [each.name for each in fields if each.name in rows.schema.names]
        grouped = rows.drop_columns(in_folders).take(members.flatten())
        for partition, (start, end) in zip(partitions, pairwise(members.offsets.to_pylist()), strict=True):
            self._buffered.setdefault(partition, []).append(grouped.slice(start, end - start))
        self._buffered_bytes += grouped.nbytes
        if self._buffered_bytes > _BUFFERED_BYTES:
            self._flush()

    def close(self) -> list[StagedPart]:
        with closing(self._closer):
            try:
                self._flush()
            finally:
                for partition in list(self._open):
                    self._finish(partition)
        return [part for part in self._parts.values() if part]

    def _flush(self) -> None:
        buffered, self._buffered, self._buffered_bytes = self._buffered, {}, 0
        # Partitions whose files are still open go first, before others close them.
        for partition in sorted(buffered, key=lambda each: each not in self._open):
            for _, alike in groupby(buffered.pop(partition), lambda rows: rows.schema):
                self.append(partition, pa.concat_tables(alike))

    def append(self, partition: Partition, rows: pa.Table) -> None:
        """Write a row group of one partition's rows, which come without its columns."""
        file = self._open.get(partition)
        if file and (file.schema != rows.schema or file.is_full):
            self._finish(partition)
        if partition not in self._open:
            if len(self._open) >= _OPEN_FILES:
                self._finish(next(iter(self._open)))
            is_draft = self._may_draft and len(self._partitions) > _OPEN_FILES
            self._open[partition] = _File.start(self._staging, rows, is_draft)
            self._parts[self._open[partition].path] = None
        self._open[partition].write(rows)

    def _finish(self, partition: Partition) -> None:
        """Close a partition's file and let go of it, as even a closed one keeps its buffers."""
        file = self._open.pop(partition)
        size = file.finish()
        self._closer.add(file.sink)
        self._parts[file.path] = StagedPart(
            file.path, self._zone, self._table, partition, file.schema, dict(file.rows), size
        )


@dataclass
class _File:
    path: str
    schema: pa.Schema
    sink: pa.NativeFile
    writer: pq.ParquetWriter | pa.RecordBatchStreamWriter
    rows: Counter[str] = field(default_factory=Counter)
    row_groups: int = 0

    @cached_property
    def _width(self) -> int:
        return sum(_leaf_count(kind) for kind in self.schema.types)

    @property
    def is_full(self) -> bool:
        return bool(self.sink.tell() > _PART_BYTES or self.row_groups * self._width >= _PART_CHUNKS)

    @classmethod
    def start(cls, staging: Staging, first: pa.Table, is_draft: bool) -> "_File":
        path = f"{staging.folder}/{uuid4().hex}{_DRAFT_SUFFIX if is_draft else '.parquet'}"
        sink = staging.filesystem.open_output_stream(path, compression=None, buffer_size=limits.MIB)
        if is_draft:
            return cls(path, first.schema, sink, pa.ipc.new_stream(sink, first.schema))
        writer = pq.ParquetWriter(sink, first.schema, **writer_options(first))
        writer.add_key_value_metadata(FOOTER)
        return cls(path, first.schema, sink, writer)

    def write(self, rows: pa.Table) -> None:
        # A draft is read back batch by batch, so it gets as few as can be.
        is_draft = self.path.endswith(_DRAFT_SUFFIX)
        rows = rows.combine_chunks() if is_draft else rows.unify_dictionaries()
        self.writer.write_table(rows)
        self.rows.update(count_by_source(rows))
        self.row_groups += 1

    def finish(self) -> int:
        """Write the footer, and return the file's size."""
        self.writer.close()
        size: int = self.sink.tell()
        return size


def _leaf_count(kind: pa.DataType) -> int:
    return sum(_leaf_count(kind.field(index).type) for index in range(kind.num_fields)) or 1


class _Closer:
    """Closes files. On S3 that waits for the upload, so several are closed side by side."""

    def __init__(self, filesystem: FileSystem) -> None:
        self._is_local = isinstance(filesystem, LocalFileSystem)
        self._pool = ThreadPoolExecutor(_UPLOADS_AT_ONCE, "lakewright-upload")
        self._closing: deque[Future[None]] = deque()

    def add(self, sink: pa.NativeFile) -> None:
        if self._is_local:
            sink.close()
            return
        self._closing.append(self._pool.submit(sink.close))
        if len(self._closing) > _UPLOADS_AT_ONCE:
            self._closing.popleft().result()

    def close(self) -> None:
        """Wait for all of them, and raise the first failure."""
        self._pool.shutdown()
        for each in self._closing:
            each.result()


def count_by_source(rows: pa.Table) -> Counter[str]:
    counts: Counter[str] = Counter()
    for chunk in rows[SOURCE_COLUMN].chunks:
        if len(chunk.dictionary) == 1 and len(chunk):
            counts[chunk.dictionary[0].as_py()] += len(chunk)
            continue
        indices, numbers = pc.value_counts(chunk.indices).flatten()
        for source, number in zip(
            chunk.dictionary.take(indices).to_pylist(), numbers.to_pylist(), strict=True
        ):
            counts[source] += number
    return counts


def repeated(texts: Sequence[str | None], sizes: Sequence[int]) -> pa.DictionaryArray:
    """Repeat each text so many times, without copying it."""
    indices = [pa.repeat(pa.scalar(index, pa.int32()), size) for index, size in enumerate(sizes)]
    return pa.DictionaryArray.from_arrays(pa.concat_arrays(indices), pa.array(texts, pa.string()), safe=False)


def conform(columns: Mapping[str, pa.Array] | pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Put columns in the schema's order, with nulls for those that are missing.

    The source's name is held as a dictionary, as in full it could outweigh the row.
    """
    if isinstance(columns, pa.RecordBatch):
        columns = dict(zip(columns.schema.names, columns.columns, strict=True))
    sources = pc.dictionary_encode(columns[SOURCE_COLUMN])
    known = {**columns, SOURCE_COLUMN: sources}
    arrays = [known[each.name] if each.name in known else nulls(len(sources), each.type) for each in schema]
    return pa.RecordBatch.from_arrays(arrays, schema.names)


def partition_values(rows: pa.Table, partition_field: PartitionField) -> pa.ChunkedArray:
    """Return each row's value for one entry of `partition_by`, as its folder spells it."""
    values = rows[partition_field.column]
    if not partition_field.transform:
        return pc.cast(values, pa.string())
    days = pc.cast(pc.cast(values, pa.date32(), safe=False), pa.string())
    return pc.utf8_slice_codeunits(days, 0, TRANSFORMS[partition_field.transform])


def _group(rows: pa.Table, fields: Sequence[PartitionField]) -> tuple[list[Partition], pa.ListArray]:
    """Return the rows' partitions, and the numbers of the rows in each. Past the limit, a sample of them."""
    keys = [f"key{index}" for index in range(len(fields))]
    columns = [partition_values(rows, each) for each in fields]
    numbered = pa.table([*columns, pa.arange(0, rows.num_rows)], [*keys, "row"])
    groups = numbered.group_by(keys, use_threads=False).aggregate([("row", "list")])
    if step := len(groups) // (limits.PARTITIONS + 1):
        groups = groups.take(pa.arange(0, len(groups), step))
    names = [each.name for each in fields]
    values = zip(*(groups[key].to_pylist() for key in keys), strict=True)
    return [tuple(zip(names, own, strict=True)) for own in values], groups["row_list"].combine_chunks()


_FAST, _STORED = 1, 0  # level 9 takes 12 times as long as 1, for a file a tenth smaller
_SAMPLE_ROWS = 10_000
_PROBED_ROWS = 500
_DICTIONARY_SHARE, _ALL_DISTINCT = 0.25, 0.95
_WORTHWHILE_SAVING, _TELLING_BYTES = 0.2, 1_000
_ROWS_WORTH_A_TRIAL = 10 * _SAMPLE_ROWS


def writer_options(rows: pa.Table) -> dict[str, Any]:
    """Choose each column's encoding from a sample, among those that Athena and Spark 3.5 both read."""
    sample = rows.slice(0, _SAMPLE_ROWS)
    leaves = [
        leaf for each in zip(sample.column_names, sample.columns, strict=True) for leaf in _leaves(*each)
    ]
    repetitive = {path for path, values in leaves if _is_repetitive(values)}
    # A column a.b has the same path as the field b of a column a.
    deltas = {path for path, _ in leaves} - {path for path, values in leaves if not _is_integral(values.type)}
    options = {
        "compression": "gzip",
        "compression_level": _FAST,
        "use_dictionary": sorted(repetitive),
        "column_encoding": dict.fromkeys(sorted(deltas - repetitive), "DELTA_BINARY_PACKED"),
        "data_page_version": "1.0",
        "store_decimal_as_integer": True,
        "store_schema": False,
    }
    if rows.num_rows >= _ROWS_WORTH_A_TRIAL:
        options["compression_level"] = _levels(sample, options)
    return options


def _leaves(path: str, values: pa.ChunkedArray) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Give the columns that Parquet makes of this one, by their paths."""
    if pa.types.is_list(values.type):
        yield from _leaves(f"{path}.list.element", pc.list_flatten(values))
    elif pa.types.is_struct(values.type):
        for name, field_values in zip(values.type.names, values.flatten(), strict=True):
            yield from _leaves(f"{path}.{name}", field_values)
    elif not pa.types.is_nested(values.type):
        yield path, values


def _levels(sample: pa.Table, options: dict[str, Any]) -> dict[str, int]:
    """Choose each column's GZIP level. What barely shrinks is stored, as deflating it is slowest.

    A column that is nearly empty in the sample tells nothing of its later rows, and is deflated.
    """
    written: list[pq.FileMetaData] = []
    pq.write_table(sample, pa.MockOutputStream(), metadata_collector=written, **options)
    chunks = map(written[0].row_group(0).column, range(written[0].num_columns))
    return {
        chunk.path_in_schema: _FAST
        if chunk.total_compressed_size
        < max((1 - _WORTHWHILE_SAVING) * chunk.total_uncompressed_size, _TELLING_BYTES)
        else _STORED
        for chunk in chunks
    }


def _is_repetitive(sample: pa.ChunkedArray) -> bool:
    if pa.types.is_dictionary(sample.type):
        return True
    if sample.type == pa.bool_():
        return False
    if len(sample) > 2 * _PROBED_ROWS:  # The first values mostly settle it.
        share = len(pc.unique(sample[:_PROBED_ROWS])) / _PROBED_ROWS
        if share <= _DICTIONARY_SHARE or (share > _ALL_DISTINCT and sample.type != pa.string()):
            return share <= _DICTIONARY_SHARE
    return len(pc.unique(sample)) <= max(len(sample) * _DICTIONARY_SHARE, 1)


def _is_integral(type_: pa.DataType) -> bool:
    if pa.types.is_decimal(type_):
        return bool(type_.precision <= 18)
    return bool(pa.types.is_integer(type_) or pa.types.is_temporal(type_))
