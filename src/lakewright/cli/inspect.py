"""lakewright inspect"""

from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from lakewright import api
from lakewright.cli.terminal import as_grid, bullet, console, grid, plain
from lakewright.words import counted

_TEXT_SHOWN = 40


def _start_of(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _TEXT_SHOWN else f"{line[: _TEXT_SHOWN - 1]}…"


def inspect(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Within a lake, its settings apply.")],
    rows: Annotated[int, typer.Option("--rows", "-n", min=0, help="How many rows to show.")] = 5,
    whole: Annotated[
        bool, typer.Option("--all", help="Read all of a large file, not only its start.")
    ] = False,
) -> None:
    """Show how a file would be read: its dialect, header, names, types and first rows."""
    inspection = api.inspect(file, rows, whole)
    out = console()
    for table in inspection.tables:
        out.print(plain(f"{file}{f' [{table.sheet}]' if table.sheet else ''} → table {table.table}", "bold"))
        for fact, value in table.facts.items():
            bullet(out, f"{fact}:", value, "dim")
        label = "rows:" if inspection.is_whole else "rows looked at:"
        bullet(out, label, f"{table.rows_read:,}, with {table.rows_quarantined:,} for quarantine", "dim")
        if table.outline:
            outline = ((str(row.line), row.role, row.rule, _start_of(row.text)) for row in table.outline)
            out.print(Text(), grid(("Line", "Taken for", "Rule", "Text"), outline), sep="\n")
        columns = ((each.header, each.name, each.type, each.reason) for each in table.columns)
        out.print(Text(), grid(("Header", "Column", "Type", "Why"), columns), Text(), sep="\n")
        out.print(as_grid(table.first_rows, out.width), Text(), sep="\n")
        for row in table.first_quarantined.to_pylist():
            bullet(out, "!", f"line {row['line']}: {row['reason']}", "yellow")
        for note in table.notes:
            bullet(out, "·", note, "cyan")
    if not inspection.tables:
        out.print(plain(f"{file}: {counted(0, 'row')}", "bold"))
    for note in inspection.notes:
        bullet(out, "·", note, "cyan")
