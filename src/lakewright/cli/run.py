"""The commands run, forget and demo, and the summary of a run that they print."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.console import Console
from rich.text import Text

from lakewright.api import Lake
from lakewright.cli.terminal import (
    JsonOption,
    LakeArgument,
    as_grid,
    bullet,
    console,
    file_size,
    grid,
    if_interrupted,
    plain,
    print_refusals,
    print_result,
    progress_bars,
    stop_on_sigterm,
)
from lakewright.diagnostics import Code
from lakewright.report.verdict import Kind, about_bad_rows
from lakewright.storage.base import WAIT_SECONDS
from lakewright.words import counted

if TYPE_CHECKING:
    from lakewright.model import RunReport, TableRun

_HEADERS = ("Table", "Files", "Read", "Published", "Quarantined", "Removed", "In", "Out", "Rows now")
_NOTES_SHOWN = 12
_RUN_AGAIN = "Each table is as it was, or published whole; run again to do the rest."


def run(
    lake: LakeArgument,
    table: Annotated[
        list[str] | None, typer.Option("--table", "-t", help="Only this table. May be repeated.")
    ] = None,
    engine: Annotated[Literal["local", "spark"], typer.Option(help="Where the work runs.")] = "local",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")
    ] = False,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Read every source again, and infer the types anew.")
    ] = False,
    accept: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Load this file in spite of a guard or a forget. May be repeated."),
    ] = None,
    wait: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for another run.")
    ] = WAIT_SECONDS,
    as_json: JsonOption = False,
) -> None:
    """Convert what is new or changed in raw/, and publish it to curated/."""
    stop_on_sigterm()
    with if_interrupted(_RUN_AGAIN), progress_bars() as on_progress:
        report = Lake(lake).run(
            table or (),
            engine=engine,
            dry_run=dry_run,
            rebuild=rebuild,
            accept=accept or (),
            wait_seconds=wait,
            on_progress=on_progress,
        )
    print_result(report, as_json, partial(_print_summary, lake=lake))
    raise typer.Exit(0 if report.ok else 1)


def forget(
    lake: LakeArgument,
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="Paths under raw/, or patterns in quotes."),
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would go, and change nothing.")
    ] = False,
) -> None:
    """Remove these files' rows from curated/ and quarantine/, and never load their content again."""
    stop_on_sigterm()
    report = Lake(lake).forget(*files, dry_run=dry_run)
    _print_summary(console(), report, lake)
    raise typer.Exit(0 if report.ok else 1)


def demo(lake: LakeArgument) -> None:
    """Make a lake of messy sample files in a new folder, run it, and show a query."""
    from lakewright.demo.lake import DEMO_QUERY

    made = Lake.demo(lake)
    with if_interrupted(_RUN_AGAIN), progress_bars() as on_progress:
        report = made.run(on_progress=on_progress)
    out = console()
    _print_summary(out, report, lake)
    out.print(Text(f"\n{DEMO_QUERY.strip()}\n", "cyan"))
    out.print(as_grid(made.query(DEMO_QUERY), out.width))
    hint = f'Next, try: lakewright query {shlex.quote(lake)} "FROM quarantine.orders"'
    out.print(Text("\n") + plain(hint, "dim"), soft_wrap=True)
    raise typer.Exit(0 if report.ok else 1)


def _print_summary(out: Console, report: RunReport, lake: str) -> None:
    changed = [table for table in report.tables if table.files or table.is_built or table.rows_removed]
    changed.sort(key=lambda table: table.is_built)
    if changed:
        shown = [
            n for n, name in enumerate(_HEADERS) if name != "Removed" or any(t.rows_removed for t in changed)
        ]
        rows = ([cells[n] for n in shown] for cells in map(_cells, changed))
        out.print(grid([_HEADERS[n] for n in shown], rows, right=range(1, len(shown))))
    for table in report.tables:
        if remarks := list(_remarks(table)):
            out.print(Text("\n") + plain(table.table, "bold"))
            for remark in remarks:
                bullet(out, *remark)
    files = [(each.file, each.diagnostic) for each in report.refusals if each.file]
    tables = [(f"table {each.table}", each.diagnostic) for each in report.refusals if not each.file]
    for title, refusals in (("Refused", files), ("Held back", tables)):
        if refusals:
            out.print(Text(f"\n{title}", "bold red"))
            print_refusals(out, refusals, lake)
    for note in report.notes:
        out.print(Text("\nNote: ", "yellow") + plain(note), soft_wrap=True)
    is_quiet = not report.refusals and not report.notes and all(table.is_idle for table in report.tables)
    out.print(Text("" if is_quiet else "\n") + _verdict(report), soft_wrap=True)


def _cells(table: TableRun) -> list[str | Text]:
    return [
        plain(table.table, "bold"),
        "model" if table.is_built else f"{table.files:,}",
        f"{table.rows_read:,}",
        f"{table.rows_published:,}",
        Text(f"{table.rows_quarantined:,}", "yellow" if table.rows_bad else ""),
        f"{table.rows_removed:,}",
        "" if table.is_built else file_size(table.bytes_in),
        file_size(table.bytes_out),
        f"{table.rows_total:,}",
    ]


def _remarks(table: TableRun) -> Iterator[tuple[str, str, str]]:
    for mark, texts in (("~", table.schema_changes), ("·", table.notes)):
        yield from ((mark, text, "cyan") for text in texts[:_NOTES_SHOWN])
        if len(texts) > _NOTES_SHOWN:
            yield mark, f"and {len(texts) - _NOTES_SHOWN:,} more, which --json lists", "cyan"
    counts = {
        "inserted": table.rows_inserted,
        "updated": table.rows_updated,
        "deleted": table.rows_deleted,
        "unchanged": table.rows_unchanged,
    }
    if any(counts.values()):
        yield "=", ", ".join(f"{rows:,} {verb}" for verb, rows in counts.items()), "cyan"
    for check in table.checks:
        if not check.passed and check.on_fail != "hold":
            subject = ", ".join(check.columns) or "the table"
            yield "!", f"{check.expectation} on {subject}: {check.detail}", "yellow"
    if table.rows_set_aside:
        rows = counted(table.rows_set_aside, "row")
        yield "·", f"set aside {rows} of totals, notes or other tables, in quarantine.{table.table}", "cyan"
    if table.rows_bad:
        is_cut_off = any(each.is_a(Code.MAY_BE_CUT_OFF) for each in table.diagnostics)
        yield "!", about_bad_rows(table.table, table.rows_bad, table.is_built, is_cut_off), "yellow"


def _verdict(report: RunReport) -> Text:
    loaded = [table for table in report.tables if not table.is_built]
    published = sum(table.rows_published for table in loaded)
    removed = sum(table.rows_removed for table in loaded)
    built = len(report.tables) - len(loaded)
    build = "would build" if report.dry_run else "built"
    also = f" and {build} {counted(built, 'model')}" if built else ""
    if any(table.files or table.schema_changes for table in loaded):
        verb = "Would publish" if report.dry_run else "Published"
        done = f"{verb} {counted(published, 'row')}{also} in {report.seconds:.1f} s."
    elif removed:
        done = f"{'Would remove' if report.dry_run else 'Removed'} {counted(removed, 'row')}{also}."
    elif changed := sum(table.rows_inserted + table.rows_updated for table in loaded):
        done = f"{'Would change' if report.dry_run else 'Changed'} {counted(changed, 'row')}{also}."
    elif built:
        done = f"{build.capitalize()} {counted(built, 'model')} in {report.seconds:.1f} s."
    else:
        done = "Nothing new was published." if report.refusals or report.tables_late else "Up to date."
    notes = (each for table in loaded for each in table.diagnostics)
    counts = {
        Kind.REFUSED: report.files_refused,
        Kind.HELD_BACK: report.tables_held_back,
        Kind.CUT_OFF: sum(len(each.values["files"]) for each in notes if each.is_a(Code.MAY_BE_CUT_OFF)),
        Kind.LATE: report.tables_late,
        Kind.BAD_ROWS: sum(table.rows_bad for table in report.tables),
    }
    trouble = ", ".join(kind.words(count) for kind, count in counts.items() if count)
    colour = "red" if report.refusals else "yellow" if trouble else "green"
    return Text(f"{done} {trouble}." if trouble else done, f"bold {colour}")
