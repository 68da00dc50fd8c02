"""Tasks that summarise the rows of each source in a part, so that files can be compared cheaply."""

import zlib
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.convert.rewrite import Input, TableUpdate, input_rows
from lakewright.schema.names import SOURCE_COLUMN

SAMPLE_SIZE = 1024
_LARGEST_HASH = 2**64 - 1
_MULTIPLIERS = (0xBF58476D1CE4E5B9, 0x94D049BB133111EB)  # those of SplitMix64


class Window(NamedTuple):
    """The rows whose value in a column of integers, dates or times lies between two others, or on one."""

    column: str
    least: int
    greatest: int


@dataclass(frozen=True)
class SampleTask:
    input: Input
    update: TableUpdate
    sources: frozenset[str]
    columns: tuple[str, ...]
    windows: Mapping[str, Window] = field(default_factory=dict)
    """The only rows to look at, for the sources that have one."""

    @property
    def mostly_waits(self) -> bool:
        return self.input.file.is_small_and_remote


class Range(NamedTuple):
    """The least and greatest value of a column of integers, dates or times, and its number of nulls."""

    least: int | None
    greatest: int | None
    nulls: int

    def meets(self, other: "Range") -> bool:
        """Say whether the two could share a value, or a null."""
        if self.least is None or self.greatest is None or other.least is None or other.greatest is None:
            return bool(self.nulls and other.nulls)
        return bool(self.nulls and other.nulls) or (
            self.least <= other.greatest and other.least <= self.greatest
        )

    def merged(self, other: "Range") -> "Range":
        ends = [end for end in (*self[:2], *other[:2]) if end is not None]
        return Range(min(ends, default=None), max(ends, default=None), self.nulls + other.nulls)


@dataclass(frozen=True)
class RowSample:
    """The rows with the smallest hashes, and how often each occurs.

    Equal rows have equal hashes in every file. So up to the smaller of their limits, two samples are
    complete, and can be compared exactly.
    """

    counts: dict[int, int]
    filled: frozenset[str]
    """The columns that have a value in any row."""

    @cached_property
    def limit(self) -> int:
        return max(self.counts) if len(self.counts) >= SAMPLE_SIZE else _LARGEST_HASH

    @property
    def is_whole(self) -> bool:
        return len(self.counts) < SAMPLE_SIZE

    @property
    def scale(self) -> float:
        """About how many rows each of its own stands for."""
        return _LARGEST_HASH / self.limit

    @cached_property
    def size(self) -> int:
        return sum(self.counts.values())

    @cached_property
    def repeated(self) -> float:
        """The share of the rows that equal another."""
        return sum(n for n in self.counts.values() if n > 1) / self.size

    def merged(self, other: "RowSample") -> "RowSample":
        counts = Counter(self.counts)
        counts.update(other.counts)
        return RowSample(
            {key: counts[key] for key in sorted(counts)[:SAMPLE_SIZE]}, self.filled | other.filled
        )

    def up_to(self, limit: int) -> dict[int, int]:
        return {key: count for key, count in self.counts.items() if key <= limit}


class Matches(NamedTuple):
    """How often each of some hashes occurs."""

    counts: Counter[int]

    def merged(self, other: "Matches") -> "Matches":
        return Matches(self.counts + other.counts)


def value_ranges(task: SampleTask) -> dict[str, Range]:
    """Return the range of the task's one column, by source."""
    ranges: dict[str, Range] = {}
    for batch, runs in _batches(task):
        values = _in_order(batch.column(task.columns[0]))
        for source, start, length in runs:
            own = values.slice(start, length)
            ends = pc.min_max(own)
            found = Range(ends[0].as_py(), ends[1].as_py(), own.null_count)
            ranges[source] = ranges[source].merged(found) if source in ranges else found
    return ranges


def row_samples(task: SampleTask) -> dict[str, RowSample]:
    """Sample the rows, as far as the task's columns go, by source."""
    samples: dict[str, RowSample] = {}
    for batch, runs in _batches(task):
        columns = {name: batch.column(name) for name in task.columns}
        hashes = _hash_all(list(columns.values()), batch.num_rows)
        for source, start, length in runs:
            own, earlier = hashes.slice(start, length), samples.get(source)
            if earlier:
                own = own.filter(pc.less_equal(own, pa.scalar(earlier.limit, pa.uint64())))
            counted = pc.value_counts(own)
            keys, counts = counted.take(pc.sort_indices(counted.field(0))[:SAMPLE_SIZE]).flatten()
            filled = (name for name, each in columns.items() if each.slice(start, length).null_count < length)
            found = RowSample(dict(zip(keys.to_pylist(), counts.to_pylist(), strict=True)), frozenset(filled))
            samples[source] = earlier.merged(found) if earlier else found
    return samples


def matching_rows(wanted: pa.Array, task: SampleTask) -> dict[str, Matches]:
    """Count the rows that have one of the wanted hashes, by source."""
    found: dict[str, Counter[int]] = {}
    for batch, runs in _batches(task):
        hashes = _hash_all([batch.column(name) for name in task.columns], batch.num_rows)
        is_wanted = pc.is_in(hashes, wanted)
        for source, start, length in runs:
            keys, counts = pc.value_counts(
                hashes.slice(start, length).filter(is_wanted.slice(start, length))
            ).flatten()
            found.setdefault(source, Counter()).update(
                dict(zip(keys.to_pylist(), counts.to_pylist(), strict=True))
            )
    return {source: Matches(counts) for source, counts in found.items()}


def _in_order(column: pa.Array) -> pa.Array:
    return (column.view(pa.int32()) if column.type == pa.date32() else column).cast(pa.int64())


def _batches(task: SampleTask) -> Iterator[tuple[pa.RecordBatch, list[tuple[str, int, int]]]]:
    """Give each batch with its runs of rows from one wanted source: the source, the start and the length."""
    names = {*task.columns, *(each.column for each in task.windows.values()), SOURCE_COLUMN}
    schema = pa.schema(each for each in task.update.after.schema if each.name in names)
    for batch in input_rows(task.input, task.update, schema):
        sources = batch.column(SOURCE_COLUMN)
        runs = pc.run_end_encode(sources.indices)
        spans = zip(
            sources.dictionary.take(runs.values).to_pylist(),
            pairwise([0, *runs.run_ends.to_pylist()]),
            strict=True,
        )
        wanted = [(source, start, end - start) for source, (start, end) in spans if source in task.sources]
        if wanted and not task.windows:
            yield batch, wanted
        for source, start, length in wanted if task.windows else ():
            rows = batch.slice(start, length)
            if window := task.windows.get(source):
                values = _in_order(rows.column(window.column))
                rows = rows.filter(
                    pc.and_(pc.greater_equal(values, window.least), pc.less_equal(values, window.greatest))
                )
            if len(rows):
                yield rows, [(source, 0, len(rows))]


def _hash_all(columns: list[pa.Array], rows: int) -> pa.Array:
    hashes = pa.repeat(pa.scalar(0, pa.uint64()), rows)
    for column in columns:
        hashes = _mixed(pc.add(hashes, pc.fill_null(_as_integers(column), _integer(_MULTIPLIERS[0]))))
    return hashes


def _as_integers(values: pa.Array) -> pa.Array:
    """Return 64 bits for each value, which are equal where the values are. Null stays null."""
    kind = values.type
    if pa.types.is_struct(kind):
        return _hash_all(values.flatten(), len(values))
    if pa.types.is_list(kind):
        items = _hash_all([values.values], len(values.values))
        sums = pa.concat_arrays([pa.array([0], pa.uint64()), pc.cumulative_sum(items)])
        own = pc.subtract(sums.take(values.offsets[1:]), sums.take(values.offsets[:-1]))
        return pc.if_else(values.is_valid(), own, None)
    if pa.types.is_string(kind) or pa.types.is_dictionary(kind):
        encoded = pc.dictionary_encode(values)
        sums = array("Q", map(zlib.crc32, encoded.dictionary.cast(pa.binary()).to_pylist()))
        return pa.Array.from_buffers(pa.uint64(), len(sums), [None, pa.py_buffer(sums)]).take(encoded.indices)
    if pa.types.is_decimal(kind):
        return values.view(pa.decimal128(38, 0)).cast(pa.int64(), safe=False).view(pa.uint64())
    if kind == pa.bool_():
        return values.cast(pa.uint64())
    return values.view(pa.type_for_alias(f"uint{kind.bit_width}")).cast(pa.uint64())


def _mixed(hashes: pa.Array) -> pa.Array:
    for multiplier in _MULTIPLIERS:
        hashes = pc.multiply(
            pc.bit_wise_xor(hashes, pc.shift_right(hashes, _integer(30))), _integer(multiplier)
        )
    return pc.bit_wise_xor(hashes, pc.shift_right(hashes, _integer(31)))


def _integer(value: int) -> pa.Scalar:
    return pa.scalar(value, pa.uint64())
