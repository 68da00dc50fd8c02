"""Write parts again: without some rows, under new names or types, or joined into one."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.convert import quarantine
from lakewright.convert.arrays import without_rows
from lakewright.convert.contract import Column, Contract
from lakewright.convert.names import LINE_COLUMN, SHEET_COLUMN, SOURCE_COLUMN
from lakewright.convert.nodes import Node
from lakewright.convert.parquet import (
    ROW_GROUP_BYTES,
    PartFile,
    PartWriter,
    StagedPart,
    Staging,
    conform,
)
from lakewright.convert.planning.blueprint import Recipe, Step
from lakewright.convert.quarantine import SetAside
from lakewright.convert.reshape import Misfits, reshape
from lakewright.convert.values.casting import Target
from lakewright.errors import HeldBackError
from lakewright.settings.model import TableSettings
from lakewright.zones import CURATED, QUARANTINE

_AS_STORED = TableSettings()


@dataclass(frozen=True)
class Amendment:
    """What a run does to the rows that a table already has."""

    table: str
    before: Contract
    after: Contract
    settings: TableSettings
    recipe: Recipe
    recipes_by_source: Mapping[str, Recipe]
    fates: Mapping[str, str | None]
    """Sources that get a new name, or None for those whose rows go."""

    @classmethod
    def removal(cls, table: str, contract: Contract, sources: Collection[str]) -> "Amendment":
        recipe = Recipe(table, _keeping(contract.columns))
        return cls(table, contract, contract, _AS_STORED, recipe, {}, dict.fromkeys(sources))

    def keeps_rows_of(self, sources: Iterable[str]) -> bool:
        return any(self.fates.get(source, source) for source in sources)

    def changes_every_part(self, zone: str) -> bool:
        if zone == QUARANTINE:
            return self.drops_more
        after = set(self.after.schema)
        is_same = set(self.before.schema) <= after and self.before.partition_by == self.after.partition_by
        return not (is_same and _keep_their_names(self.recipe.steps))

    @property
    def drops_more(self) -> bool:
        return bool(self.after.dropped_headers - self.before.dropped_headers)


@dataclass(frozen=True)
class Input:
    file: PartFile
    is_stored: bool
    """Written by an earlier run, so the amendment applies."""
    rejects: Misfits = field(default_factory=dict)
    """Incoming rows that failed an expectation."""


@dataclass(frozen=True)
class RewriteTask:
    zone: str
    inputs: tuple[Input, ...]
    amendment: Amendment
    staging: Staging


def rewrite(task: RewriteTask) -> list[StagedPart]:
    amendment = task.amendment
    writer = PartWriter(task.staging, task.zone, amendment.table)
    reject_writer = PartWriter(task.staging, QUARANTINE, amendment.table)
    partition_by = amendment.after.partition_by if task.zone == CURATED else ()
    waiting: list[pa.RecordBatch] = []
    rejected: list[SetAside] = []
    size = 0
    try:
        for each in task.inputs:
            batches = (
                stored_rows(each.file, task.zone, amendment)
                if each.is_stored
                else _incoming(each, task, rejected)
            )
            for batch in batches:
                waiting.append(batch)
                size += batch.nbytes
                if size > ROW_GROUP_BYTES:
                    writer.write(pa.Table.from_batches(waiting), partition_by)
                    waiting, size = [], 0
        if waiting:
            writer.write(pa.Table.from_batches(waiting), partition_by)
        reject_writer.write(quarantine.to_table(rejected))
    finally:
        parts = writer.close() + reject_writer.close()
    return parts


def stored_rows(
    file: PartFile, zone: str, amendment: Amendment, schema: pa.Schema | None = None
) -> Iterator[pa.RecordBatch]:
    """Read a stored part as it will be after the run: all its columns, or those of `schema`."""
    wanted = schema or amendment.after.schema
    keys = [step.key[0] for step in amendment.recipe.steps if step.key and step.name in wanted.names]
    for batch in file.batches(amendment.before.schema, [*keys, SOURCE_COLUMN] if zone == CURATED else None):
        for rows in _kept(batch, amendment):
            if zone == CURATED:
                columns = _retyped(rows, amendment, wanted)
            else:
                columns = dict(zip(rows.schema.names, rows.columns, strict=True))
                if amendment.drops_more:
                    columns = quarantine.without_values(columns)
            columns[SOURCE_COLUMN] = rows[SOURCE_COLUMN]
            yield conform(columns, wanted if zone == CURATED else quarantine.SCHEMA)


def _kept(batch: pa.RecordBatch, amendment: Amendment) -> Iterator[pa.RecordBatch]:
    """Give the rows that stay, under their sources' new names, in runs that follow one recipe."""
    sources = pc.dictionary_encode(batch[SOURCE_COLUMN])
    names = [amendment.fates.get(source, source) for source in sources.dictionary.to_pylist()]
    renamed = pa.array(names, pa.string()).take(sources.indices)
    rows = batch.set_column(batch.schema.get_field_index(SOURCE_COLUMN), SOURCE_COLUMN, renamed)
    rows = rows.filter(pc.is_valid(renamed)) if renamed.null_count else rows
    is_mixed = not amendment.recipes_by_source.keys().isdisjoint(names)
    ends = pc.run_end_encode(rows[SOURCE_COLUMN]).run_ends.to_pylist() if is_mixed else [len(rows)]
    yield from (rows.slice(start, end - start) for start, end in pairwise([0, *ends]) if end > start)


def _retyped(rows: pa.RecordBatch, amendment: Amendment, wanted: pa.Schema) -> dict[str, pa.Array]:
    recipe = amendment.recipes_by_source.get(rows[SOURCE_COLUMN][0].as_py(), amendment.recipe)
    # Text that stays as it is takes no new null_values, or it would change whenever parts are joined.
    unchanged = set(rows.schema) & set(amendment.after.schema)
    nodes = {
        (each.name, 0): Node(rows[each.name], _AS_STORED if each in unchanged else amendment.settings)
        for each in rows.schema
    }
    columns, misfits = reshape(
        nodes, [step for step in recipe.steps if step.name in wanted.names], rows.num_rows
    )
    if misfits:
        row, (column, reason) = next(iter(misfits.items()))
        source = rows[SOURCE_COLUMN][row].as_py()
        problem = f"the stored rows of {source} cannot be carried over: in column {column}, {reason}"
        raise HeldBackError(
            problem, amendment.table, "Put that file back in raw/, forget it, or undo the setting."
        )
    return columns


def _incoming(each: Input, task: RewriteTask, rejected: list[SetAside]) -> Iterator[pa.RecordBatch]:
    schema = task.amendment.after.schema if task.zone == CURATED else quarantine.SCHEMA
    start = 0
    for batch in each.file.batches(schema):
        kept = conform(batch, schema)
        if (
            rows := [row for row in range(batch.num_rows) if start + row in each.rejects]
            if each.rejects
            else []
        ):
            places = batch.select([SOURCE_COLUMN, SHEET_COLUMN, LINE_COLUMN]).take(rows).to_pylist()
            texts = quarantine.row_texts(kept.drop_columns(SOURCE_COLUMN).take(rows), ",")
            for row, place, text in zip(rows, places, texts, strict=True):
                source, sheet, line = place.values()
                rejected.append(SetAside(source, sheet, line, *each.rejects[start + row], text))
            kept = without_rows(kept, rows)
        start += batch.num_rows
        yield kept


def _keep_their_names(steps: tuple[Step, ...]) -> bool:
    return all(step.key in (None, (step.name, 0)) and _keep_their_names(step.fields) for step in steps)


def _keeping(columns: tuple[Column, ...]) -> tuple[Step, ...]:
    return tuple(
        Step(
            column.name, (column.name, 0), column.lists, Target(column.typing.scalar), _keeping(column.fields)
        )
        for column in columns
        if not column.dropped
    )
