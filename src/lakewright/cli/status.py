"""The commands that show the state of a lake: status and report."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.text import Text

from lakewright import zones
from lakewright.api import Lake
from lakewright.cli.terminal import (
    JsonOption,
    LakeArgument,
    bullet,
    console,
    file_size,
    grid,
    plain,
    print_refusals,
    say,
)
from lakewright.errors import UsageError
from lakewright.report.verdict import Finding, Kind, about_bad_rows, by_urgency, findings, findings_on
from lakewright.schema.partitions import PartitionField
from lakewright.schema.types import describe_unit
from lakewright.words import counted

if TYPE_CHECKING:
    from lakewright.report.model import (
        ColumnStatus,
        LakeStatus,
        Notice,
        Pending,
        RunSummary,
        TableStatus,
    )

_TABLE_HEADERS = ("Table", "Rows", "Quarantined", "Size", "From", "State")
_RUN_HEADERS = ("Started (UTC)", "Took", "Published", "Quarantined", "Removed", "Outcome")
_COLUMNS_SHOWN = 60
_LINES_SHOWN = 10
_RUNS_SHOWN = 5
_COLOURS = {"bad": "red", "warn": "yellow", "due": "yellow"}
_CHANGES = {"retry": "to try again", "reread": "to read again"}
_FIX = "Name another file with -o."
_LAKE_OWNS = (
    zones.RAW,
    zones.CURATED,
    zones.ICEBERG,
    zones.QUARANTINE,
    Path(zones.LEDGERS).parent,
    zones.SETTINGS,
)


def status(
    lake: LakeArgument,
    schemas: Annotated[bool, typer.Option("--schemas", help="Show every column, however many.")] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 1 if a table is late or held back, or a file refused.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Show the tables, their schemas, pending and refused files, and the last runs."""
    found = Lake(lake).status()
    if as_json:
        # Unlike pydantic, json can write a file name that is not valid Unicode.
        typer.echo(json.dumps(found.model_dump(), indent=2, default=lambda moment: moment.isoformat()))
    else:
        _print_status(console(), found, lake, schemas)
    raise typer.Exit(1 if check and not found.ok else 0)


def _print_status(out: Console, found: LakeStatus, lake: str, schemas: bool) -> None:
    judged = findings(found)
    if found.tables:
        rows = (_table_cells(each, findings_on(each, judged)) for each in by_urgency(found.tables, judged))
        out.print(grid(_TABLE_HEADERS, rows, right=range(1, 4)), Text(), sep="\n")
        _print_schemas(out, found.tables, schemas)
    if found.runs:
        out.print("Last runs", style="bold")
        runs, headers = list(map(_run_cells, found.runs[:_RUNS_SHOWN])), list(_RUN_HEADERS)
        if any(table.table_format == "iceberg" for table in found.tables):
            # An id spells the time, and is what --as-of and diff take.
            headers[0], runs = (
                "Run (UTC)",
                [[run.id, *cells[1:]] for run, cells in zip(found.runs, runs, strict=False)],
            )
        out.print(grid(headers, runs, right=range(1, 5)), Text(), sep="\n")
    # What needs attention comes last, where it is still on the screen.
    _print_list(out, "Skipped", "·", "cyan", _notices(found.skipped))
    _print_list(out, "Pending", "+", "yellow", list(_pending(found.pending)))
    _print_list(out, "Gaps", "!", "yellow", _notices(found.gaps))
    _print_list(out, "Bad rows", "!", "yellow", _bad_rows(found))
    _print_list(out, "Cut off", "✗", "red", _notices(found.cut_off))
    _print_list(out, "Late", "✗", "red", _notices(found.late))
    _print_refusals(out, "Refused", found.refused, lake)
    _print_refusals(out, "Held back", found.held_back, lake)
    out.print(_verdict(found, judged), soft_wrap=True)


def _table_cells(table: TableStatus, judged: Sequence[Finding]) -> list[str | Text]:
    return [
        plain(table.name, "bold"),
        f"{table.rows:,}",
        Text(f"{table.rows_quarantined:,}", "yellow" if table.rows_bad else ""),
        file_size(table.bytes),
        "; ".join([table.origin, *table.traits]),
        Text("\n".join(each.label for each in judged) or "up to date", _colour(judged)),
    ]


def _colour(judged: Sequence[Finding]) -> str:
    return _COLOURS[judged[0].kind.tone] if judged else "green"


def _bad_rows(found: LakeStatus) -> list[str]:
    cut_off = {each.table for each in found.cut_off}
    return [
        about_bad_rows(each.name, each.rows_bad, each.name in found.models, each.name in cut_off)
        for each in found.tables
        if each.rows_bad
    ]


def _print_schemas(out: Console, tables: Sequence[TableStatus], in_full: bool) -> None:
    total = sum(len(table.columns) for table in tables)
    if total > _COLUMNS_SHOWN and not in_full:
        out.print(f"--schemas shows the {total:,} columns.\n", style="dim")
        return
    for table in tables:
        rows = list(_column_rows(table, table.columns, in_full))
        rows += [[name, "", "", "dropped"] for name in table.dropped]
        headers = (table.name, "Type", "Original header", "Note")
        used = [n for n in range(len(headers)) if n == 0 or any(row[n] for row in rows)]
        out.print(
            grid([headers[n] for n in used], ([row[n] for n in used] for row in rows)), Text(), sep="\n"
        )


def _column_rows(table: TableStatus, columns: Sequence[ColumnStatus], nested: bool) -> Iterator[list[str]]:
    partition_names = [PartitionField.parse(each).name for each in table.partition_by]
    for column in columns:
        remarks = (
            column.unit and describe_unit(column.unit),
            column.unsettled and "unsettled",
            column.mask and f"masked ({column.mask})",
            column.name in table.key and "key",
            column.name in partition_names and "partition",
        )
        note = ", ".join(remark for remark in remarks if remark)
        yield [column.name, column.short_type, " | ".join(column.other_headers), note]
        if nested:
            yield from _column_rows(table, column.fields, nested)


def _run_cells(run: RunSummary) -> list[str | Text]:
    counts = {Kind.REFUSED: run.files_refused, Kind.HELD_BACK: run.tables_held_back}
    trouble = ", ".join(kind.words(count) for kind, count in counts.items() if count)
    return [
        f"{run.started:%Y-%m-%d %H:%M}",
        f"{run.seconds:.1f} s",
        f"{run.rows_published:,}",
        f"{run.rows_quarantined:,}",
        f"{run.rows_removed:,}",
        Text(trouble, "red") if trouble else Text("ok", "green"),
    ]


def _notices(notices: Sequence[Notice]) -> list[str]:
    return [f"{each.file or f'table {each.table}'}: {each.reason}" for each in notices]


def _pending(pending: Sequence[Pending]) -> Iterator[str]:
    """Name a few files one by one, and count many by table."""
    yield from (f"table {each.table}: {each.detail}" for each in pending if each.file is None)
    files = [each for each in pending if each.file is not None]
    if len(files) <= _LINES_SHOWN:
        for each in files:
            yield f"{each.file}: {_CHANGES.get(each.change, each.change)} {each.detail}".rstrip()
        return
    by_table: dict[str, Counter[str]] = {}
    for each in files:
        by_table.setdefault(each.table, Counter())[_CHANGES.get(each.change, each.change)] += 1
    for table, changes in by_table.items():
        yield f"table {table}: " + ", ".join(
            f"{counted(n, 'file')} {change}" for change, n in changes.items()
        )


def _print_list(out: Console, title: str, mark: str, colour: str, lines: Sequence[str]) -> None:
    if not lines:
        return
    out.print(title, style=f"bold {colour}")
    for line in lines[:_LINES_SHOWN]:
        bullet(out, mark, line, colour)
    if len(lines) > _LINES_SHOWN:
        bullet(out, mark, f"and {len(lines) - _LINES_SHOWN:,} more, which --json lists", colour)
    out.print()


def _print_refusals(out: Console, title: str, notices: Sequence[Notice], lake: str) -> None:
    if not notices:
        return
    out.print(title, style="bold red")
    print_refusals(
        out, [(each.file or f"table {each.table}", each.diagnostic) for each in notices[:_LINES_SHOWN]], lake
    )
    if len(notices) > _LINES_SHOWN:
        bullet(out, "✗", f"and {len(notices) - _LINES_SHOWN:,} more, which --json lists", "red")
    out.print()


def _verdict(found: LakeStatus, judged: Sequence[Finding]) -> Text:
    rows = sum(table.rows for table in found.tables)
    stock = f"{counted(rows, 'row')} in {counted(len(found.tables), 'table')}" if found.tables else ""
    state = ", ".join(map(str, judged)) or ("up to date" if stock else "put files in raw/<table>/")
    return Text(f"{stock or 'No tables yet'}; {state}.", f"bold {_colour(judged)}")


def report(
    lake: LakeArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write the page; - prints it.")
    ] = Path("lakewright-report.html"),
) -> None:
    """Write one self-contained HTML page on the lake's health."""
    if str(output) == "-":
        typer.echo(Lake(lake).report().encode(), nl=False)
        return
    _check_place(output, lake)
    page = Lake(lake).report()
    try:
        output.write_bytes(page.encode())
    except OSError as error:
        raise UsageError(f"cannot be written: {error.strerror}", str(output), _FIX) from None
    say(f"Wrote {output}")


def _check_place(output: Path, lake: str) -> None:
    """Refuse a wrong place for the page before the whole lake is read for it."""
    if output.is_dir():
        raise UsageError("is a folder", str(output), _FIX)
    if not output.parent.is_dir():
        raise UsageError("there is no such folder on this machine", str(output.parent), _FIX)
    root = Path(lake).expanduser()
    if any(output.resolve().is_relative_to((root / own).resolve()) for own in _LAKE_OWNS):
        raise UsageError("the report cannot lie among the lake's own files", str(output), _FIX)
