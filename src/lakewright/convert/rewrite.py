"""Write parts again: without some rows, under new names or types, or joined into one."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, pairwise

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.convert import quarantine
from lakewright.convert.parquet import (
    ROW_GROUP_BYTES,
    PartFile,
    PartWriter,
    StagedPart,
    Staging,
    conform,
)
from lakewright.convert.project import project
from lakewright.convert.quarantine import QuarantinedRow
from lakewright.diagnostics import Code
from lakewright.errors import HeldBackError
from lakewright.infer.erasures import Erasure, erased_rows
from lakewright.infer.nodes import Node
from lakewright.infer.plan import ColumnMapping, Projection
from lakewright.read.sheet import RowErrors
from lakewright.schema.contract import Column, Contract
from lakewright.schema.names import LINE_COLUMN, SHEET_COLUMN, SOURCE_COLUMN
from lakewright.settings.model import TableSettings
from lakewright.values.arrays import without_rows
from lakewright.values.casting import Target
from lakewright.zones import CURATED, QUARANTINE

_AS_STORED = TableSettings()


@dataclass(frozen=True)
class TableUpdate:
    """What a run does to the rows that a table already has."""

    table: str
    before: Contract
    after: Contract
    settings: TableSettings
    projection: Projection
    projections_by_source: Mapping[str, Projection]
    renamed: Mapping[str, str]
    """The new names of sources that moved."""
    removed: frozenset[str]
    """The sources whose rows go."""
    erasures: tuple[Erasure, ...] = ()
    """What `erase` takes out now."""
    with_erased_rows: frozenset[str] = frozenset()
    """The sources that hold such rows."""

    @classmethod
    def removal(cls, table: str, contract: Contract, sources: Collection[str]) -> "TableUpdate":
        projection = Projection(table, _keeping(contract.columns))
        return cls(table, contract, contract, _AS_STORED, projection, {}, {}, frozenset(sources))

    def keeps_rows_of(self, sources: Iterable[str]) -> bool:
        return not self.removed.issuperset(sources)

    def touches(self, sources: Collection[str]) -> bool:
        changing = (self.removed, self.renamed.keys(), self.with_erased_rows)
        return not all(each.isdisjoint(sources) for each in changing)

    def changes_every_part(self, zone: str) -> bool:
        if zone == QUARANTINE:
            return self.drops_more
        after = set(self.after.schema)
        is_same = set(self.before.schema) <= after and self.before.partition_by == self.after.partition_by
        return not (is_same and _keep_their_values(self.projection.mappings))

    @property
    def drops_more(self) -> bool:
        return bool(self.after.secrets - self.before.secrets)


@dataclass(frozen=True)
class Input:
    file: PartFile
    is_stored: bool
    """Written by an earlier run, so the update applies."""
    rejects: RowErrors = field(default_factory=dict)
    """Incoming rows that failed an expectation."""


@dataclass(frozen=True)
class RewriteTask:
    zone: str
    inputs: tuple[Input, ...]
    update: TableUpdate
    staging: Staging

    @property
    def mostly_waits(self) -> bool:
        return all(each.file.is_small_and_remote for each in self.inputs)


def rewrite(task: RewriteTask) -> list[StagedPart]:
    """Write the inputs' rows into new parts, and the rejected ones into quarantine."""
    if task.zone == CURATED and not any(each.is_stored or each.rejects for each in task.inputs):
        return _join(task)
    update = task.update
    writer = PartWriter(task.staging, task.zone, update.table)
    reject_writer = PartWriter(task.staging, QUARANTINE, update.table)
    partition_by = update.after.partition_by if task.zone == CURATED else ()
    rejected: list[QuarantinedRow] = []
    batches = chain.from_iterable(
        stored_rows(each.file, task.zone, update) if each.is_stored else _incoming(each, task, rejected)
        for each in task.inputs
    )
    try:
        for rows in _row_groups(batches):
            writer.write(rows, partition_by)
        if rejected:
            reject_writer.write(quarantine.to_table(rejected))
    finally:
        parts = writer.close() + reject_writer.close()
    return parts


def _join(task: RewriteTask) -> list[StagedPart]:
    """Join incoming parts of one partition, whose rows need not be sorted into partitions again."""
    partition, whole = task.inputs[0].file.partition, task.update.after.schema
    schema = pa.schema(each for each in whole if each.name not in dict(partition))
    writer = PartWriter(task.staging, CURATED, task.update.table)
    try:
        batches = (conform(batch, schema) for each in task.inputs for batch in each.file.batches(schema))
        for rows in _row_groups(batches):
            writer.append(partition, rows)
    finally:
        parts = writer.close()
    return parts


def _row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    waiting: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        waiting.append(batch)
        size += batch.nbytes
        if size > ROW_GROUP_BYTES:
            yield pa.Table.from_batches(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.Table.from_batches(waiting)


def input_rows(each: Input, update: TableUpdate, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """Read some columns of a stored or an incoming part, as they will be after the run."""
    if each.is_stored:
        return stored_rows(each.file, CURATED, update, schema)
    return (conform(batch, schema) for batch in each.file.batches(update.after.schema, schema.names))


def stored_rows(
    file: PartFile, zone: str, update: TableUpdate, schema: pa.Schema | None = None
) -> Iterator[pa.RecordBatch]:
    """Read a stored part as it will be after the run: all its columns, or those of `schema`."""
    wanted = schema or update.after.schema
    keys = [
        mapping.key[0]
        for mapping in update.projection.mappings
        if mapping.key and mapping.name in wanted.names
    ]
    as_stored = [
        SOURCE_COLUMN,
        *(each.name for each in update.after.metadata_columns if each.name in wanted.names),
    ]
    for batch in file.batches(update.before.schema, None if zone == QUARANTINE else [*keys, *as_stored]):
        for rows in _kept(_unerased(batch, zone, update.erasures), update):
            if zone != QUARANTINE:
                columns = _retyped(rows, update, wanted)
            else:
                columns = dict(zip(rows.schema.names, rows.columns, strict=True))
                if update.drops_more:
                    columns = quarantine.without_values(columns)
            columns |= {name: rows[name] for name in rows.schema.names if name in as_stored}
            yield conform(columns, quarantine.SCHEMA if zone == QUARANTINE else wanted)


def _unerased(batch: pa.RecordBatch, zone: str, erasures: tuple[Erasure, ...]) -> pa.RecordBatch:
    if not erasures:
        return batch
    if zone == QUARANTINE:
        return quarantine.without_traces(batch, erasures)
    return without_rows(batch, erased_rows(erasures, batch))


def _kept(batch: pa.RecordBatch, update: TableUpdate) -> Iterator[pa.RecordBatch]:
    """Give the rows that stay, under their sources' new names, in runs that follow one projection."""
    sources = pc.dictionary_encode(batch[SOURCE_COLUMN])
    names = [
        None if source in update.removed else update.renamed.get(source, source)
        for source in sources.dictionary.to_pylist()
    ]
    renamed = pa.array(names, pa.string()).take(sources.indices)
    rows = batch.set_column(batch.schema.get_field_index(SOURCE_COLUMN), SOURCE_COLUMN, renamed)
    rows = rows.filter(pc.is_valid(renamed)) if renamed.null_count else rows
    is_mixed = not update.projections_by_source.keys().isdisjoint(names)
    ends = pc.run_end_encode(rows[SOURCE_COLUMN]).run_ends.to_pylist() if is_mixed else [len(rows)]
    yield from (rows.slice(start, end - start) for start, end in pairwise([0, *ends]) if end > start)


def _retyped(rows: pa.RecordBatch, update: TableUpdate, wanted: pa.Schema) -> dict[str, pa.Array]:
    """Cast stored rows to the table's new types, or hold the table back if a value does not fit."""
    projection = update.projections_by_source.get(rows[SOURCE_COLUMN][0].as_py(), update.projection)
    # Text that stays as it is takes no new null_values, or it would change whenever parts are joined.
    unchanged = set(rows.schema) & set(update.after.schema)
    nodes = {
        (each.name, 0): Node(rows[each.name], _AS_STORED if each in unchanged else update.settings)
        for each in rows.schema
    }
    columns, errors = project(
        nodes, [mapping for mapping in projection.mappings if mapping.name in wanted.names], rows.num_rows
    )
    if errors:
        row, (column, reason) = next(iter(errors.items()))
        source = rows[SOURCE_COLUMN][row].as_py()
        raise HeldBackError(
            Code.CANNOT_CARRY_OVER(update.table, source=source, column=column, example=str(reason))
        )
    return columns


def _incoming(each: Input, task: RewriteTask, rejected: list[QuarantinedRow]) -> Iterator[pa.RecordBatch]:
    """Give a staged part's rows without those that failed an expectation, which are added to `rejected`."""
    schema = quarantine.SCHEMA if task.zone == QUARANTINE else task.update.after.schema
    own_columns = [column.name for column in task.update.after.published]
    start = 0
    for batch in each.file.batches(schema):
        kept = conform(batch, schema)
        if (
            rows := [row for row in range(batch.num_rows) if start + row in each.rejects]
            if each.rejects
            else []
        ):
            places = batch.select([SOURCE_COLUMN, SHEET_COLUMN, LINE_COLUMN]).take(rows).to_pylist()
            texts = quarantine.row_texts(kept.select(own_columns).take(rows), ",")
            for row, place, text in zip(rows, places, texts, strict=True):
                source, sheet, line = place.values()
                rejected.append(QuarantinedRow(source, sheet, line, *each.rejects[start + row], text))
            kept = without_rows(kept, rows)
        start += batch.num_rows
        yield kept


def _keep_their_values(mappings: tuple[ColumnMapping, ...]) -> bool:
    return all(
        mapping.key in (None, (mapping.name, 0)) and not mapping.mask and _keep_their_values(mapping.fields)
        for mapping in mappings
    )


def _keeping(columns: tuple[Column, ...]) -> tuple[ColumnMapping, ...]:
    """Return the mappings that leave these columns as they are."""
    return tuple(
        ColumnMapping(
            column.name, (column.name, 0), column.lists, Target(column.type.scalar), _keeping(column.fields)
        )
        for column in columns
        if not column.dropped
    )
