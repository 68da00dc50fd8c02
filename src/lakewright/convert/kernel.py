"""The conversion kernel: pieces of files go in, and staged Parquet and surveys come out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.fs import FileSystem

from lakewright.convert import quarantine
from lakewright.convert.contract import Contract
from lakewright.convert.intake import Intake, Piece, Surveyed
from lakewright.convert.names import LINE_COLUMN, SHEET_COLUMN, SOURCE_COLUMN
from lakewright.convert.parquet import ROW_GROUP_BYTES, PartWriter, StagedPart, Staging, conform
from lakewright.convert.planning.blueprint import Blueprint, Brief, Recipe, SheetId
from lakewright.convert.planning.planner import draw
from lakewright.convert.quarantine import SetAside
from lakewright.convert.readers.sheet import CannotSplitError
from lakewright.convert.reshape import reshape
from lakewright.convert.survey import Survey
from lakewright.errors import SourceError
from lakewright.zones import CURATED, QUARANTINE


@dataclass(frozen=True)
class Orders:
    """The part of a blueprint that writing follows."""

    recipes: Mapping[SheetId, Recipe]
    contracts: Mapping[str, Contract]

    @classmethod
    def of(cls, blueprint: Blueprint) -> "Orders":
        return cls(blueprint.recipes, {table: plan.contract for table, plan in blueprint.tables.items()})


@dataclass(frozen=True)
class ConvertTask:
    pieces: tuple[Piece, ...]
    filesystem: FileSystem
    brief: Brief
    staging: Staging
    orders: Orders | None = None
    """Without them, the task surveys its pieces and writes by its own best guess."""


@dataclass
class Converted:
    surveys: dict[Piece, Survey] = field(default_factory=dict)
    unsplittable: set[str] = field(default_factory=set)
    parts: list[StagedPart] = field(default_factory=list)
    recipes: dict[SheetId, Recipe] | None = field(default_factory=dict)
    """What the parts were written by. None if the guess had to change on the way."""
    bad_rows: Counter[SheetId] = field(default_factory=Counter)
    """Footers aside."""
    first_bad: dict[SheetId, SetAside] = field(default_factory=dict)


def convert(task: ConvertTask) -> Converted:
    conversion = _Conversion(task)
    try:
        for piece in task.pieces:
            conversion.read(piece)
        conversion.flush()
    finally:
        parts = [part for writer in conversion.writers.values() for part in writer.close()]
    conversion.result.parts = parts
    return conversion.result


class _Conversion:
    def __init__(self, task: ConvertTask) -> None:
        self.result = Converted()
        self.writers: dict[tuple[str, str], PartWriter] = {}
        self._task = task
        self._intake = Intake(task.filesystem, task.brief, surveying=task.orders is None)
        self._waiting: list[Surveyed] = []
        self._waiting_bytes = 0

    def read(self, piece: Piece) -> None:
        survey = self.result.surveys[piece] = Survey()
        try:
            for surveyed in self._intake.read(piece, survey):
                self._wait(surveyed)
        except SourceError as refusal:
            survey.refusal = refusal.with_traceback(None)
        except CannotSplitError:
            self.result.unsplittable.add(piece.source)
        else:
            return
        survey.sheets.clear()
        self._waiting = [each for each in self._waiting if each.sheet.source != piece.source]

    def _wait(self, surveyed: Surveyed) -> None:
        if self.result.recipes is None:
            return
        if self._waiting_bytes > ROW_GROUP_BYTES:
            self.flush()
        block = surveyed.block
        self._waiting.append(surveyed)
        self._waiting_bytes += block.cells.nbytes + block.cells.num_rows * len(surveyed.sheet.source)
        self._waiting_bytes += sum(len(bad.text) + 200 for bad in block.bad_rows)

    def flush(self) -> None:
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        orders = self._task.orders or self._guess()
        if orders is None or self.result.recipes is None:
            return
        batches: dict[str, list[pa.RecordBatch]] = {}
        set_aside: dict[str, list[SetAside]] = {}
        schemas = {table: self._schema(table, contract) for table, contract in orders.contracts.items()}
        while waiting:
            surveyed = waiting.pop(0)
            recipe = self.result.recipes[surveyed.sheet.id] = orders.recipes[surveyed.sheet.id]
            batch, bad = self._convert(surveyed, recipe, schemas[recipe.table])
            batches.setdefault(recipe.table, []).append(batch)
            set_aside.setdefault(recipe.table, []).extend(bad)
        for table, own in batches.items():
            self._writer(CURATED, table).write(
                pa.Table.from_batches(own), orders.contracts[table].partition_by
            )
            if set_aside[table]:
                self._writer(QUARANTINE, table).write(quarantine.to_table(set_aside[table]))

    def _guess(self) -> Orders | None:
        """Plan from all that was read so far. If that undoes what is written, only the survey goes on."""
        if (written := self.result.recipes) is None:
            return None
        sheets = [sheet for survey in self.result.surveys.values() for sheet in survey.sheets]
        orders = Orders.of(draw(self._task.brief, sheets))
        if any(orders.recipes.get(sheet) != recipe for sheet, recipe in written.items()):
            self.result.recipes = None
        return orders

    def _schema(self, table: str, contract: Contract) -> pa.Schema:
        """Rows that an expectation may yet quarantine carry their place along, in staging only."""
        if any(each.on_fail == "quarantine" for each in self._task.brief.settings_of(table).expectations):
            return pa.schema([*contract.schema, (SHEET_COLUMN, pa.string()), (LINE_COLUMN, pa.int64())])
        return contract.schema

    def _convert(
        self, surveyed: Surveyed, recipe: Recipe, schema: pa.Schema
    ) -> tuple[pa.RecordBatch, list[SetAside]]:
        sheet, block = surveyed.sheet, surveyed.block
        rows = block.cells.num_rows
        columns, misfits = reshape(surveyed.nodes, recipe.steps, rows)
        columns[SOURCE_COLUMN] = pa.repeat(sheet.source, rows)
        if LINE_COLUMN in schema.names:
            columns[SHEET_COLUMN] = pa.repeat(pa.scalar(sheet.label, pa.string()), rows)
            columns[LINE_COLUMN] = pa.array(block.lines(), pa.int64())
        batch = conform(columns, schema)

        is_secret = bool(self._task.brief.settings_of(recipe.table).drop)
        faults: list[SetAside] = []
        footers: list[SetAside] = []
        for bad in block.bad_rows:
            row = SetAside(
                sheet.source, sheet.label, bad.line, None, bad.reason, None if is_secret else bad.text
            )
            (footers if bad.footer else faults).append(row)
        if misfits:
            lines = block.lines()
            texts = quarantine.row_texts(block.cells.take(list(misfits)), surveyed.delimiter, recipe.dropped)
            for (index, misfit), text in zip(misfits.items(), texts, strict=True):
                faults.append(SetAside(sheet.source, sheet.label, lines[index], *misfit, text))
            batch = without_rows(batch, list(misfits))
        if faults:
            self.result.bad_rows[sheet.id] += len(faults)
            self.result.first_bad.setdefault(sheet.id, min(faults, key=lambda row: row.line))
        return batch, sorted(faults + footers, key=lambda row: row.line)

    def _writer(self, zone: str, table: str) -> PartWriter:
        if (zone, table) not in self.writers:
            self.writers[zone, table] = PartWriter(self._task.staging, zone, table)
        return self.writers[zone, table]


def without_rows(batch: pa.RecordBatch, rows: Sequence[int]) -> pa.RecordBatch:
    return batch.filter(pc.invert(pc.is_in(pa.arange(0, batch.num_rows), pa.array(rows, pa.int64()))))
