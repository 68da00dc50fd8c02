"""Show how one file would be read, by converting it into a scratch folder."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
from pyarrow.fs import LocalFileSystem

from lakewright.convert import quarantine
from lakewright.convert.parquet import PartFile, StagedPart, Staging, conform
from lakewright.convert.splits import Split, source_of
from lakewright.convert.task import ConvertTask, WritePlan, convert
from lakewright.diagnostics import Code
from lakewright.errors import LakewrightError, SourceError, UsageError
from lakewright.infer.plan import PlanInput, TablePlan
from lakewright.infer.planner import make_plan
from lakewright.infer.profile import FileProfile, SheetProfile
from lakewright.read.formats import read_sheets
from lakewright.read.sheet import Sheet
from lakewright.report.excerpt import write_excerpt
from lakewright.schema.contract import Contract, walk
from lakewright.schema.types import describe_unit
from lakewright.settings.load import read_settings
from lakewright.settings.model import Settings
from lakewright.sources.discover import folder_name
from lakewright.storage.lakes import open_storage
from lakewright.tables.ledger import read_ledger
from lakewright.zones import CURATED, QUARANTINE, RAW

_DATA_ROWS, _OTHER_ROWS = 2, 10


@dataclass(frozen=True)
class InspectedColumn:
    header: str
    name: str
    type: str
    reason: str


@dataclass(frozen=True)
class InspectedRow:
    """What a row near the top or bottom of a table was taken for, and by which rule."""

    line: int
    role: str
    rule: str
    text: str


@dataclass(frozen=True)
class InspectedTable:
    table: str
    sheet: str | None
    facts: Mapping[str, str]
    columns: Sequence[InspectedColumn]
    rows_read: int
    rows_quarantined: int
    first_rows: pa.Table
    first_quarantined: pa.Table
    notes: Sequence[str]
    outline: Sequence[InspectedRow] = ()


@dataclass(frozen=True)
class Inspection:
    file: str
    tables: Sequence[InspectedTable]
    notes: Sequence[str]
    is_whole: bool = True
    """If not, all of this is about the file's start."""


def inspect_file(file: Path, rows: int, whole: bool) -> Inspection:
    if not file.is_file():
        raise UsageError("is not a file on this disk", str(file))
    source, plan_input = _place(file.absolute())
    # What is refused may be so for the cut, so then the whole file has the last word.
    with TemporaryDirectory() as scratch, suppress(LakewrightError):
        excerpt = Path(scratch, "excerpt")
        if not whole and write_excerpt(file, excerpt, plan_input.settings_of(plan_input.folder)):
            found = _inspect(excerpt, source, plan_input, rows)
            if found.tables:
                notes = [*found.notes, str(Code.ONLY_START_INSPECTED())]
                return Inspection(str(file), found.tables, notes, is_whole=False)
    return _inspect(file, source, plan_input, rows)


def _inspect(file: Path, source: str, plan_input: PlanInput, rows: int) -> Inspection:
    split = Split(source, file.absolute().as_posix(), file.stat().st_size)
    disk = LocalFileSystem()
    with TemporaryDirectory() as scratch:
        staging = Staging(disk, Path(scratch).as_posix())
        converted = convert(ConvertTask((split,), disk, plan_input, staging))
        profile = converted.profiles[split]
        if profile.refusal:
            raise SourceError(profile.refusal.within(str(file)))
        folder_plan = make_plan(plan_input, profile.sheets)
        if converted.projections != folder_plan.projections:
            converted = convert(ConvertTask((split,), disk, plan_input, staging, WritePlan.of(folder_plan)))
        plans = {name: plan for name, plan in folder_plan.tables.items() if plan.projections}
        tables = [_table(name, plan, profile.sheets, converted.parts, rows) for name, plan in plans.items()]
    sheets = read_sheets(source_of(split, disk, plan_input, FileProfile()))
    outlines = {(source, index): _outline(sheet) for index, sheet in enumerate(sheets)}
    for index, (name, plan) in enumerate(plans.items()):
        outline = outlines[next(iter(plan.projections))]
        if plan_input.settings_of(name).secret_columns:
            outline = [replace(row, text="") for row in outline]
        tables[index] = replace(tables[index], outline=outline)
    return Inspection(str(file), tables, list(map(str, profile.notes)))


def _outline(sheet: Sheet) -> list[InspectedRow]:
    """List the rows above a table's data, and its first and last rows. JSON and XML have none such."""
    rows = {
        each.line: InspectedRow(each.line, each.role, each.rule, _text(each.cells)) for each in sheet.roles
    }
    data: list[InspectedRow] = []
    others: list[InspectedRow] = []
    for block in sheet.blocks:
        if "header row" not in sheet.facts:
            continue
        count, lines = block.cells.num_rows, block.lines()
        for index in sorted({*range(count)[:_DATA_ROWS], *range(count)[-_DATA_ROWS:]}):
            cells = [str(column[index].as_py() or "") for column in block.cells.columns]
            data.append(InspectedRow(lines[index], "data", "", _text(cells)))
        for bad in block.bad_rows:
            others.append(
                InspectedRow(bad.line, "set aside" if bad.footer else "bad", bad.reason.text, bad.text)
            )
        del others[_OTHER_ROWS:-_OTHER_ROWS]
    shown = {row.line: row for row in (*data[:_DATA_ROWS], *data[-_DATA_ROWS:], *others)} | rows
    return [shown[line] for line in sorted(shown)]


def _text(cells: Sequence[str]) -> str:
    return " | ".join(cells).rstrip(" |")


def _place(file: Path) -> tuple[str, PlanInput]:
    """Return the file's name as a source, and what is known of its table if it lies in a lake's raw zone."""
    raw = next((folder for folder in file.parents if folder.name == RAW), None)
    if raw is None:
        return file.name, PlanInput(folder_name(file.name), Settings())
    source, storage = file.relative_to(raw).as_posix(), open_storage(raw.parent)
    ledger = read_ledger(storage, folder_name(source))
    contracts = {name: table.loaded_contract.contract() for name, table in ledger.loaded_tables.items()}
    settings = read_settings(storage.read)
    return source, PlanInput(ledger.folder, settings, contracts, ledger.worksheets, erasures=ledger.erasures)


def _table(
    name: str, plan: TablePlan, sheets: Sequence[SheetProfile], parts: Sequence[StagedPart], rows: int
) -> InspectedTable:
    own = [sheet for sheet in sheets if sheet.id in plan.projections]
    curated = [part for part in parts if (part.zone, part.table) == (CURATED, name)]
    quarantined = [part for part in parts if (part.zone, part.table) == (QUARANTINE, name)]
    return InspectedTable(
        table=name,
        sheet=own[0].label,
        facts=own[0].facts,
        columns=_columns(plan.contract, plan),
        rows_read=sum(sheet.rows for sheet in own),
        rows_quarantined=sum(sum(part.rows.values()) for part in quarantined),
        first_rows=_head(curated, plan.contract.schema, rows).select(
            [each.name for each in plan.contract.published]
        ),
        first_quarantined=_head(quarantined, quarantine.SCHEMA, rows),
        notes=list(map(str, (*(note for sheet in own for note in sheet.notes), *plan.notes))),
    )


def _columns(contract: Contract, plan: TablePlan) -> list[InspectedColumn]:
    columns = []
    for path, column in walk(contract.columns):
        header = column.headings[0].header
        if column.dropped:
            columns.append(InspectedColumn(header, path, "", "dropped"))
        elif column.fields:
            columns.append(
                InspectedColumn(header, path, "array<" * column.lists + "struct" + ">" * column.lists, "")
            )
        else:
            unit = f", {describe_unit(column.type.unit)}" if column.type.unit else ""
            columns.append(
                InspectedColumn(header, path, column.type_name, plan.decisions[path].reason.text + unit)
            )
    return columns


def _head(parts: Sequence[StagedPart], schema: pa.Schema, rows: int) -> pa.Table:
    batches: list[pa.RecordBatch] = []
    for part in parts:
        for batch in PartFile(LocalFileSystem(), part.path, part.partition).batches(schema):
            batches.append(conform(batch, schema).cast(schema))
            if sum(map(len, batches)) >= rows:
                return pa.Table.from_batches(batches).slice(0, rows)
    return pa.Table.from_batches(batches, schema)
