"""lakewright erase"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.text import Text

from lakewright.api import Lake
from lakewright.cli.terminal import (
    JsonOption,
    LakeArgument,
    bullet,
    console,
    plain,
    print_result,
    stop_on_sigterm,
)
from lakewright.errors import UsageError
from lakewright.words import counted, listed

if TYPE_CHECKING:
    from lakewright.model import Receipt

_FILES_SHOWN = 20


def erase(
    lake: LakeArgument,
    table: Annotated[str, typer.Argument(metavar="TABLE", help="A loaded table.")],
    where: Annotated[list[str], typer.Option("--where", metavar="COLUMN=VALUE", help="The rows to erase.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Remove the rows that hold a value from a table and all that is made from it, and keep them out."""
    stop_on_sigterm()
    column, equals, value = where[0].partition("=")
    if len(where) > 1 or not equals:
        raise UsageError("--where takes one COLUMN=VALUE", fix="Erase once for each value.")
    out, source, column = console(), Lake(lake), column.strip()
    if not yes:
        preview = source.erase(table, column, value, dry_run=True)
        _print(Console(stderr=True, highlight=False) if as_json else out, preview)
        if not sys.stdin.isatty():
            raise UsageError("nothing was erased, as there is no terminal to ask on", fix="Add --yes.")
        typer.confirm("Erase? This cannot be undone", abort=True, err=True)
    receipt = source.erase(table, column, value)
    print_result(receipt, as_json, _print)
    raise typer.Exit(0 if receipt.ok else 1)


def _print(out: Console, receipt: Receipt) -> None:
    report = receipt.report
    title = f"Erased by {receipt.column}, in run {report.id}" if report else "This would erase"
    out.print(plain(title, "bold"), soft_wrap=True)
    for line in _removed(receipt):
        bullet(out, "-", line, "cyan")
    for refusal in report.refusals if report else ():
        bullet(out, "✗", f"table {refusal.table}: {refusal.message}", "red")
    if remaining := list(_remaining(receipt)):
        out.print(Text("\nCopies remain", "bold yellow"))
    for line in remaining:
        bullet(out, "!", line, "yellow")
    out.print(f"\nRows with this value {'are' if report else 'would be'} kept out from now on.", style="dim")


def _removed(receipt: Receipt) -> Iterator[str]:
    yield f"{counted(receipt.rows, 'row')} from {receipt.table}"
    others = {
        "from its log": receipt.rows_in_log,
        "from its history": receipt.rows_in_history,
        "from its quarantine": receipt.rows_in_quarantine,
        "in quarantine that may be somebody else's: only the text": receipt.rows_blanked,
    }
    yield from (f"{counted(rows, 'row')} {where}" for where, rows in others.items() if rows)
    yield "the examples in its past reports, and any earlier snapshots"
    runs = {run.table: run for run in receipt.report.tables} if receipt.report else {}
    for name in receipt.models:
        if name not in runs:
            yield f"what the model {name} has of them"
        else:
            yield f"model {name}: {'built again' if runs[name].is_built else '; '.join(runs[name].notes)}"


def _remaining(receipt: Receipt) -> Iterator[str]:
    if receipt.raw_files:
        yield f"in raw/, which is never changed: {listed(receipt.raw_files, _FILES_SHOWN)}"
    if receipt.raw_files_not_searched:
        yield f"perhaps in files not fully searched: {listed(receipt.raw_files_not_searched, _FILES_SHOWN)}"
    yield from receipt.other_copies
