"""The three kinds of task that bring a keyed table up to date with its log.

`scan_keys` finds the keys that change. `scatter` takes their rows out of the log and the stored tables, and
leaves them in buckets. `merge` works out the current rows and the history of one bucket.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.convert import quarantine
from lakewright.convert.parquet import ROW_GROUP_BYTES, PartFile, PartWriter, StagedPart, Staging, conform
from lakewright.convert.quarantine import QuarantinedRow
from lakewright.convert.rewrite import TableUpdate, stored_rows
from lakewright.derive.compare import differ, ends, is_among, pairs, sort_order, whole, with_column
from lakewright.derive.history import history_contract, history_table, snapshot_versions, versions
from lakewright.derive.keyed import KeyRules
from lakewright.derive.shuffle import Buckets, Spill, SpillWriter, read_spills
from lakewright.diagnostics import Code
from lakewright.errors import HeldBackError
from lakewright.schema.contract import Contract
from lakewright.schema.names import LINE_COLUMN, SHEET_COLUMN, SOURCE_COLUMN
from lakewright.zones import CURATED, QUARANTINE


class File(NamedTuple):
    file: PartFile
    rows: Mapping[str, int]
    """By source."""


class Role(Enum):
    """What a part belongs to."""

    LOG = auto()
    CURRENT = auto()
    HISTORY = auto()

    def contract(self, rules: KeyRules) -> Contract:
        if self is Role.HISTORY:
            return history_contract(rules)
        return rules.contract if self is Role.LOG else rules.published

    def ranked_schema(self, rules: KeyRules) -> pa.Schema:
        schema = self.contract(rules).schema
        return schema.set(schema.get_field_index(SOURCE_COLUMN), pa.field(SOURCE_COLUMN, pa.int32()))

    def writer(self, rules: KeyRules, staging: Staging) -> "_TableWriter":
        table = history_table(rules.table) if self is Role.HISTORY else rules.table
        return _TableWriter(PartWriter(staging, CURATED, table), self.contract(rules).partition_by)


@dataclass(frozen=True)
class KeyScanTask:
    rules: KeyRules
    files: Sequence[File]
    sources: frozenset[str] | None
    """If given, only their rows count, and their keys are staged."""
    step: int
    """One key in so many goes into the sample."""
    staging: Staging


@dataclass(frozen=True)
class KeyScan:
    sample: pa.Table
    row_bytes: float
    """In memory."""
    keys: tuple[Spill, ...]


def scan_keys(task: KeyScanTask) -> KeyScan:
    schema, key = task.rules.contract.schema, list(task.rules.key)
    samples = [schema.empty_table().select(key)]
    with SpillWriter(task.staging, Buckets()) as writer:
        for file, _ in task.files:
            for rows in _read(file, schema, [*key, SOURCE_COLUMN]):
                if task.sources is not None:
                    rows = rows.filter(pc.is_in(rows[SOURCE_COLUMN], pa.array(task.sources, pa.string())))
                    writer.write(rows.select(key))
                samples.append(rows.select(key).take(pa.arange(0, len(rows), task.step)))
        keys = tuple(writer.finish().values())
    first = next(_read(task.files[0].file, schema))
    return KeyScan(pa.concat_tables(samples), first.nbytes / len(first), keys)


@dataclass(frozen=True)
class ScatterTask:
    rules: KeyRules
    role: Role
    files: Sequence[File]
    buckets: Buckets
    staging: Staging
    keys: tuple[Spill, ...] | None
    """The keys to take out. None stands for all."""
    sources: frozenset[str] | None = None
    """Of the log: the only sources to take rows from, if not from all."""
    quarantines: frozenset[str] | None = frozenset()
    """Of the log: the sources whose rows without a key are not in quarantine yet. None stands for all."""
    retyping: TableUpdate | None = None
    """Of a current table whose columns change."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """Of a derived table: the new names of sources that moved."""


@dataclass
class Scattered:
    spills: dict[int, Spill] = field(default_factory=dict)
    """By bucket."""
    replaced: list[str] = field(default_factory=list)
    """The paths of the stored parts that rows were taken out of."""
    parts: list[StagedPart] = field(default_factory=list)
    """What is left of those, or rows for quarantine."""
    times: list[pa.Table] = field(default_factory=list)
    """For the history of snapshots: the greatest `order_by` of each source."""


def scatter(task: ScatterTask) -> Scattered:
    return _scatter_log(task) if task.role is Role.LOG else _scatter_stored(task)


def _scatter_log(task: ScatterTask) -> Scattered:
    rules, result = task.rules, Scattered()
    keys, rejects = _wanted_keys(task), PartWriter(task.staging, QUARANTINE, rules.table)
    sources = None if task.sources is None else rules.ranks_of(task.sources)
    try:
        with SpillWriter(task.staging, task.buckets) as writer:
            for each in task.files:
                hits = _hits(task, each, keys)
                if not hits.true_count and (task.quarantines or frozenset()).isdisjoint(each.rows):
                    continue
                for named in _read(each.file, rules.contract.schema):
                    rows, wanted, hits = rules.ranked(named), hits[: len(named)], hits[len(named) :]
                    if sources is not None:
                        wanted = pc.and_(wanted, whole(pc.is_in(rows[SOURCE_COLUMN], sources)))
                    if not rules.keying.keeps_null_keys and (lacking := rules.lacks_key(rows)).true_count:
                        rejects.write(quarantine.to_table(_without_key(task, named.filter(lacking))))
                        wanted = pc.and_not(wanted, lacking)
                    rows = _only(rows, wanted)
                    writer.write(rows)
                    if rules.keying.snapshots and rules.keying.history:
                        result.times.append(greatest(rows[SOURCE_COLUMN], rows[rules.keying.order_by]))
            result.spills = writer.finish()
    finally:
        result.parts = rejects.close()
    return result


def greatest(groups: pa.ChunkedArray, values: pa.ChunkedArray) -> pa.Table:
    """Return each `group` with its greatest `value`."""
    found = pa.table({"group": groups, "value": values}).group_by("group", use_threads=False)
    return found.aggregate([("value", "max")]).rename_columns({"value_max": "value"})


def _without_key(task: ScatterTask, rows: pa.Table) -> Iterator[QuarantinedRow]:
    rules = task.rules
    if task.quarantines is not None:
        rows = rows.filter(pc.is_in(rows[SOURCE_COLUMN], pa.array(task.quarantines, pa.string())))
    about = {*rules.key, SOURCE_COLUMN, SHEET_COLUMN, LINE_COLUMN}.intersection(rows.schema.names)
    for batch in rows.to_batches():
        texts = quarantine.row_texts(batch.select([each.name for each in rules.contract.published]), ",")
        for row, text in zip(batch.select(list(about)).to_pylist(), texts, strict=True):
            column = next(name for name in rules.key if row[name] is None)
            place = row[SOURCE_COLUMN], row.get(SHEET_COLUMN), row.get(LINE_COLUMN)
            yield QuarantinedRow(*place, column, Code.NULL_KEY(column=column), text)


def _scatter_stored(task: ScatterTask) -> Scattered:
    """Take the rows of the changing keys out of a derived table, and write what is left of their parts."""
    rules, result, keys = task.rules, Scattered(), _wanted_keys(task)
    schema, rest = task.role.contract(rules).schema, task.role.writer(rules, task.staging)
    is_needed = task.role is Role.CURRENT or rules.keying.snapshots
    try:
        with SpillWriter(task.staging, task.buckets) as writer:
            for each in task.files:
                file, hits = each.file, _hits(task, each, keys)
                if not hits.true_count:
                    continue
                result.replaced.append(file.path)
                for rows in _as_after(task, file, schema):
                    wanted, hits = hits[: len(rows)], hits[len(rows) :]
                    rest.write(_only(rows, pc.invert(wanted)))
                    if is_needed:
                        writer.write(rules.ranked(_only(rows, wanted)))
            result.spills = writer.finish()
    finally:
        result.parts = rest.close()
    return result


def _as_after(task: ScatterTask, file: PartFile, schema: pa.Schema) -> Iterator[pa.Table]:
    """Read a derived part with its sources' new names, and in the new types."""
    if task.retyping:
        # These rows only serve to count the changes. Those of a source that goes need not fit.
        with suppress(HeldBackError):
            for batch in stored_rows(file, CURATED, replace(task.retyping, removed=frozenset()), schema):
                yield pa.Table.from_batches([batch])
        return
    for rows in _read(file, schema):
        sources = whole(rows[SOURCE_COLUMN])
        names = [task.renamed.get(source, source) for source in sources.dictionary.to_pylist()]
        yield with_column(rows, SOURCE_COLUMN, pa.DictionaryArray.from_arrays(sources.indices, names))


def _wanted_keys(task: ScatterTask) -> pa.Table | None:
    schema = pa.schema(map(task.rules.contract.schema.field, task.rules.key))
    return None if task.keys is None else read_spills(task.keys, schema).combine_chunks()


def _hits(task: ScatterTask, part: File, keys: pa.Table | None) -> pa.Array:
    """Mark a part's rows that have one of the keys, reading no more than it takes to tell.

    Rows that are published without a key are all taken out and put back, as nothing else finds them.
    """
    rules = task.rules
    takes_nulls = rules.keying.keeps_null_keys and task.role is not Role.HISTORY
    if keys is None or not (takes_nulls or len(keys := _within_ranges(keys, part.file))):
        return pa.repeat(keys is None, sum(part.rows.values()))
    schema = task.role.contract(rules).schema
    wanted = pa.schema(map(schema.field, rules.key))
    own = pa.concat_tables(_key_columns(batch, wanted) for batch in part.file.batches(schema, wanted.names))
    hits = is_among(own, keys, rules.key)
    return pc.or_(hits, rules.lacks_key(own)) if takes_nulls else hits


def _key_columns(batch: pa.RecordBatch, key: pa.Schema) -> pa.Table:
    """A part that was written before a column came lacks it."""
    found = batch.schema.names
    return pa.table(
        [batch[each.name] if each.name in found else pa.nulls(len(batch), each.type) for each in key],
        key.names,
    )


def _only(rows: pa.Table, mask: pa.Array) -> pa.Table:
    return rows.filter(mask) if mask.false_count else rows


def _within_ranges(keys: pa.Table, file: PartFile) -> pa.Table:
    for name, (least, most) in file.ranges(keys.schema).items():
        keys = keys.filter(pc.and_(pc.greater_equal(keys[name], least), pc.less_equal(keys[name], most)))
    return keys


def _read(file: PartFile, schema: pa.Schema, names: Sequence[str] | None = None) -> Iterator[pa.Table]:
    wanted = schema if names is None else pa.schema(map(schema.field, names))
    return (pa.Table.from_batches([conform(each, wanted)]) for each in file.batches(schema, wanted.names))


@dataclass(frozen=True)
class MergeTask:
    rules: KeyRules
    spills: dict[Role, list[Spill]]
    staging: Staging
    new_sources: frozenset[str]
    builds_on_current: bool
    """The log's rows are only those of the new sources, and the stored tables stand for the others."""
    times: pa.Array | None
    """For the history of snapshots: the time of each one that is read."""
    has_new_key: bool
    """The stored table may then have a key several times."""


@dataclass(frozen=True)
class Merged:
    parts: list[StagedPart]
    inserted: int
    updated: int
    unchanged: int


def merge(task: MergeTask) -> Merged:
    rules, log = task.rules, _spilled(task, Role.LOG)
    parts = []
    if task.times is not None:
        parts += _write(
            task, Role.HISTORY, snapshot_versions(rules, log, _spilled(task, Role.HISTORY), task.times)
        )
    elif rules.keying.history:
        parts += _write(task, Role.HISTORY, versions(rules, log))
    old, candidates = _spilled(task, Role.CURRENT), log
    if task.builds_on_current and not rules.keying.snapshots:
        candidates = pa.concat_tables([log, old], promote_options="default")
    current = candidates.select(old.schema.names).take(rules.newest(candidates))
    parts += _write(task, Role.CURRENT, current)
    if not len(old):
        return Merged(parts, len(current), 0, 0)

    if task.has_new_key:
        old = old.take(sort_order(old, [*rules.key, *rules.order]))
        old = old.filter(pc.or_(ends(old, rules.key), rules.lacks_key(old)))
    now, before = pairs(current, old, rules.key)
    is_updated = differ(current.take(now), old.take(before), rules.compared)
    same = current.select(rules.key).take(now.filter(pc.invert(is_updated)))
    delivered = log.select(rules.key).filter(pc.is_in(log[SOURCE_COLUMN], rules.ranks_of(task.new_sources)))
    # Rows that are published without a key match none, so only their number can change.
    keyless = min(rules.lacks_key(current).true_count, rules.lacks_key(old).true_count)
    unchanged = is_among(same, delivered, rules.key).true_count
    return Merged(parts, len(current) - len(now) - keyless, is_updated.true_count, unchanged)


def _spilled(task: MergeTask, role: Role) -> pa.Table:
    return read_spills(task.spills.get(role, ()), role.ranked_schema(task.rules))


def _write(task: MergeTask, role: Role, ranked: pa.Table) -> list[StagedPart]:
    writer = role.writer(task.rules, task.staging)
    try:
        writer.write(task.rules.named(ranked))
    finally:
        parts = writer.close()
    return parts


class _TableWriter:
    """Gathers rows into full row groups."""

    def __init__(self, writer: PartWriter, partition_by: Iterable[str]) -> None:
        self._writer, self._partition_by = writer, tuple(partition_by)
        self._buffered: list[pa.Table] = []
        self._buffered_bytes = 0

    def write(self, rows: pa.Table) -> None:
        if len(rows):
            self._buffered.append(rows)
            self._buffered_bytes += rows.nbytes
        if self._buffered_bytes > ROW_GROUP_BYTES:
            self._flush()

    def close(self) -> list[StagedPart]:
        try:
            self._flush()
        finally:
            parts = self._writer.close()
        return parts

    def _flush(self) -> None:
        buffered, self._buffered, self._buffered_bytes = self._buffered, [], 0
        if buffered:
            self._writer.write(pa.concat_tables(buffered), self._partition_by)
