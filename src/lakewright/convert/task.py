"""The task that converts sources: splits of files go in, and staged Parquet and profiles come out."""

from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import NamedTuple

import pyarrow as pa
from pyarrow.fs import FileSystem

from lakewright.convert import quarantine
from lakewright.convert.batches import Batch
from lakewright.convert.parquet import ROW_GROUP_BYTES, PartWriter, StagedPart, Staging, conform
from lakewright.convert.project import project
from lakewright.convert.quarantine import QuarantinedRow
from lakewright.convert.splits import Split, SplitReader
from lakewright.diagnostics import Code, Diagnostic
from lakewright.infer.erasures import DISTINCTIVE_LENGTH, Trace, erased_rows, trace_in
from lakewright.infer.plan import Plan, PlanInput, Projection, SheetId
from lakewright.infer.planner import make_plan
from lakewright.infer.profile import FileProfile, SheetProfile
from lakewright.limits import MIB
from lakewright.prefetch import prefetched
from lakewright.read.formats import held_bytes, is_read_in_python
from lakewright.read.sheet import BLOCK_BYTES, BadRow, RowError, RowErrors
from lakewright.schema.contract import Contract
from lakewright.schema.names import LINE_COLUMN, LOADED_AT_COLUMN, SHEET_COLUMN, SOURCE_COLUMN
from lakewright.values.sparse import dense_rows, dense_tables
from lakewright.zones import CURATED, QUARANTINE

_BAD_ROW_BYTES = 200  # what Python needs for one, beside its text
_PLACE = pa.schema({SHEET_COLUMN: pa.string(), LINE_COLUMN: pa.int64()})


@dataclass(frozen=True)
class WritePlan:
    """The part of a plan that writing follows."""

    projections: Mapping[SheetId, Projection]
    contracts: Mapping[str, Contract]

    @classmethod
    def of(cls, plan: Plan) -> "WritePlan":
        """A keyed table's log has no partitions, which would lose the order of a file's lines."""
        contracts = {
            name: replace(table.contract, partition_by=()) if table.keying else table.contract
            for name, table in plan.tables.items()
        }
        return cls(plan.projections, contracts)


@dataclass(frozen=True)
class ConvertTask:
    splits: tuple[Split, ...]
    filesystem: FileSystem
    plan_input: PlanInput
    staging: Staging
    write_plan: WritePlan | None = None
    """Without one, the task profiles its splits and writes by its own guess."""
    coalesces: bool = True
    """Small files may share one profile, which holds only while none of them is refused."""
    names_members: bool = False
    """Give an archive's rows the source archive/member, so that its members can be compared."""
    is_alone: bool = True
    """No other task writes to the same tables, so its parts are likely to be published as they are."""
    loaded_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def held_bytes(self) -> int:
        return max(held_bytes(split.source, split.size) for split in self.splits)

    @property
    def holds_the_gil(self) -> bool:
        """Say whether it has enough work for Python to be worth an interpreter of its own."""
        settings = self.plan_input.settings_of(self.plan_input.folder)
        slow = (each for each in self.splits if is_read_in_python(each.source, settings, each.span))
        return sum(each.bytes for each in slow) > MIB


@dataclass
class Output:
    """What tasks have written."""

    parts: list[StagedPart] = field(default_factory=list)
    bad_rows: Counter[SheetId] = field(default_factory=Counter)
    """The quarantined rows that count against `max_bad_rows`, which footers do not."""
    first_bad: dict[SheetId, QuarantinedRow] = field(default_factory=dict)
    reasons: Counter[tuple[SheetId, str]] = field(default_factory=Counter)
    """All quarantined rows, by the code of their reason."""
    erased: Counter[SheetId] = field(default_factory=Counter)
    """The rows that were kept out, as they hold an erased value."""
    refusals: dict[str, Diagnostic] = field(default_factory=dict)
    """By source."""

    def add(self, later: "Output") -> None:
        self.parts += later.parts
        self.bad_rows.update(later.bad_rows)
        self.first_bad = later.first_bad | self.first_bad
        self.reasons.update(later.reasons)
        self.erased.update(later.erased)
        self.refusals |= later.refusals


@dataclass
class Converted(Output):
    """What one task has read and written."""

    profiles: dict[Split, FileProfile] = field(default_factory=dict)
    unsplittable: set[str] = field(default_factory=set)
    projections: dict[SheetId, Projection] | None = field(default_factory=dict)
    """What the parts were written by. None if the guess had to change on the way."""


def convert(task: ConvertTask) -> Converted:
    """Read the splits and write their rows, by the task's plan or else by its own guess."""
    running = _Task(task)
    try:
        running.run()
    finally:
        parts = [part for writer in running.writers.values() for part in writer.close()]
    running.result.parts = parts
    profiles = running.result.profiles.items()
    running.result.refusals = {split.source: each.refusal for split, each in profiles if each.refusal}
    return running.result


class _RowGroup(NamedTuple):
    zone: str
    table: str
    rows: pa.Table
    partition_by: Sequence[str] = ()


class _Task:
    def __init__(self, task: ConvertTask) -> None:
        self._task = task
        self._reader = SplitReader(
            task.filesystem,
            task.plan_input,
            task.write_plan.projections if task.write_plan else None,
            task.coalesces,
        )
        self.result = Converted(profiles=self._reader.profiles, unsplittable=self._reader.unsplittable)
        self.writers: dict[tuple[str, str], PartWriter] = {}

    def run(self) -> None:
        row_groups = self._row_groups()
        # A lone task leaves cores idle, so it reads on while it compresses.
        is_large = self._task.is_alone and sum(split.bytes for split in self._task.splits) > BLOCK_BYTES
        with closing(prefetched(row_groups) if is_large else row_groups) as coming:
            for zone, table, rows, partition_by in coming:
                self._writer(zone, table).write(rows, partition_by)
                del rows

    def _row_groups(self) -> Generator[_RowGroup, None, None]:
        waiting: list[Batch] = []
        size = 0
        for batch in self._reader.read(self._task.splits):
            if self.result.projections is None:
                continue
            waiting.append(batch)
            size += batch.cells.nbytes
            size += sum(
                len(bad.text) + _BAD_ROW_BYTES for each in batch.blocks for bad in each.block.bad_rows
            )
            if size > ROW_GROUP_BYTES:
                yield from self._cast(waiting)
                size = 0
        if waiting and self.result.projections is not None:
            yield from self._cast(waiting)

    def _cast(self, waiting: list[Batch]) -> Iterator[_RowGroup]:
        """Cast the waiting batches, freeing the text of each as it goes."""
        write_plan = self._task.write_plan or self._guess()
        if self.result.projections is None:
            waiting.clear()
            return
        batches: dict[str, list[tuple[pa.RecordBatch, set[int]]]] = {}
        quarantined: dict[str, list[QuarantinedRow]] = {}
        schemas = {table: self._schema(table, contract) for table, contract in write_plan.contracts.items()}
        while waiting:
            batch = waiting.pop(0)
            if (first := batch.blocks[0].sheet).source in self._reader.failed:
                continue
            projection = write_plan.projections[first.id]
            self.result.projections.update((each.sheet.id, projection) for each in batch.blocks)
            typed, left_out, bad = self._convert(batch, projection, schemas[projection.table])
            batches.setdefault(projection.table, []).append((typed, left_out))
            quarantined.setdefault(projection.table, []).extend(bad)
        for table, own in batches.items():
            partition_by = write_plan.contracts[table].partition_by
            for rows in dense_tables(own):
                yield _RowGroup(CURATED, table, rows, partition_by)
                del rows  # Its memory is needed for the next.
            if quarantined[table]:
                yield _RowGroup(QUARANTINE, table, quarantine.to_table(quarantined[table]))

    def _guess(self) -> WritePlan:
        """Plan from all that was read so far.

        If that differs from what is written, only profiling goes on.
        """
        written = self.result.projections or {}
        sheets = [sheet for profile in self.result.profiles.values() for sheet in profile.sheets]
        write_plan = WritePlan.of(make_plan(self._task.plan_input, sheets))
        if any(write_plan.projections.get(sheet) != projection for sheet, projection in written.items()):
            self.result.projections = None
        return write_plan

    def _schema(self, table: str, contract: Contract) -> pa.Schema:
        """Return the schema to stage. Rows that an expectation may yet quarantine carry their place along."""
        if self._task.plan_input.settings_of(table).quarantines_failures:
            return pa.unify_schemas([contract.schema, _PLACE])
        return contract.schema

    def _convert(
        self, batch: Batch, projection: Projection, schema: pa.Schema
    ) -> tuple[pa.RecordBatch, set[int], list[QuarantinedRow]]:
        """Return a batch's typed rows, which of them to leave out, and the rows that go to quarantine."""
        columns, errors = project(batch.nodes, projection.mappings, batch.cells.num_rows)
        columns[SOURCE_COLUMN] = batch.by_row(
            [each.sheet.name if self._task.names_members else each.sheet.source for each in batch.blocks]
        )
        if SHEET_COLUMN in schema.names:
            columns[SHEET_COLUMN] = batch.by_row(
                [each.sheet.label for each in batch.blocks]
            ).dictionary_decode()
        if LINE_COLUMN in schema.names:
            columns[LINE_COLUMN] = pa.array(batch.lines(), pa.int64())
        if "loaded_at" in self._task.plan_input.settings_of(projection.table).metadata:
            loaded_at = pa.scalar(self._task.loaded_at, pa.timestamp("ms"))
            columns.setdefault(LOADED_AT_COLUMN, pa.repeat(loaded_at, batch.cells.num_rows))
        typed = conform(columns, schema)

        plan_input = self._task.plan_input
        erasures = plan_input.erasures_of(projection.table)
        erased = batch.erased(erasures) | erased_rows(erasures, columns)
        erased.update(row for each in erasures for row in each.respelt_rows(batch.nodes, columns))
        self.result.erased.update(batch.sheet_at(index).id for index in erased)
        is_secret = bool(plan_input.settings_of(projection.table).secret_columns)
        rows = []
        is_unsafe = is_secret or any(each.hides_in_text for each in erasures)
        unread = [(each.sheet, bad, is_unsafe) for each in batch.blocks for bad in each.block.bad_rows]
        unfit = {index: error for index, error in errors.items() if index not in erased}
        for sheet, bad, is_withheld in (*unread, *_as_bad_rows(batch, projection, unfit)):
            trace = trace_in(erasures, bad.text)
            if trace == Trace.CERTAIN:
                self.result.erased[sheet.id] += 1
                continue
            is_telling = trace or (is_secret and _may_be_misplaced(bad.reason))
            why = RowError(bad.column, bad.reason.without_examples() if is_telling else bad.reason)
            text = None if is_telling or is_withheld else bad.text
            rows.append(self._quarantined(sheet, bad.line, why, text, bad.footer))
        return typed, erased.union(errors), sorted(rows, key=lambda row: (row.source, row.line))

    def _quarantined(
        self, sheet: SheetProfile, line: int, why: RowError, text: str | None, is_footer: bool
    ) -> QuarantinedRow:
        row = QuarantinedRow(sheet.source, sheet.label, line, why.column, why.reason, text)
        self.result.reasons[sheet.id, why.reason.code] += 1
        if not is_footer:
            self.result.bad_rows[sheet.id] += 1
            if line < self.result.first_bad.setdefault(sheet.id, row).line:
                self.result.first_bad[sheet.id] = row
        return row

    def _writer(self, zone: str, table: str) -> PartWriter:
        if (zone, table) not in self.writers:
            self.writers[zone, table] = PartWriter(self._task.staging, zone, table, not self._task.is_alone)
        return self.writers[zone, table]


def _may_be_misplaced(reason: Diagnostic) -> bool:
    """Say whether a value that does not fit could be a secret from another column, and no mere typo."""
    return reason.is_a(Code.WRONG_TYPE) and len(reason.values["example"]) >= DISTINCTIVE_LENGTH


def _as_bad_rows(
    batch: Batch, projection: Projection, errors: RowErrors
) -> Iterator[tuple[SheetProfile, BadRow, bool]]:
    """Give the rows with a value that does not fit. Their text, without secret cells, is not withheld."""
    if errors:
        lines, indices, delimiter = batch.lines(), sorted(errors), batch.blocks[0].delimiter
        cells = dense_rows(batch.cells, indices)
        texts = (text for each in cells for text in quarantine.row_texts(each, delimiter, projection.dropped))
        for index, text in zip(indices, texts, strict=True):
            error = errors[index]
            yield batch.sheet_at(index), BadRow(lines[index], error.reason, text, column=error.column), False
