"""Print text, rows and progress for people.

Text from files is shown as it is, never as markup or control codes. Progress goes to standard error, and only
on a terminal.
"""

from __future__ import annotations

import signal
import sys
import textwrap
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer
from rich import box
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table
from rich.text import Text

from lakewright.diagnostics import Diagnostic
from lakewright.query.text import as_text, is_number, python_rows
from lakewright.words import counted

if TYPE_CHECKING:
    import pyarrow as pa
    from pydantic import BaseModel

_Result = TypeVar("_Result", bound="BaseModel")

LakeArgument = Annotated[str, typer.Argument(metavar="LAKE", help="A folder, or s3://bucket/prefix.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

_CONTROLS = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160))}
_UNLIMITED_WIDTH = 100_000
_NARROWEST = 20


def console() -> Console:
    """Return the console of standard output. Into a pipe or a log, lines are never wrapped or cut."""
    return Console(highlight=False, width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH)


def plain(text: str, style: str = "") -> Text:
    encoding = sys.stdout.encoding or "utf-8"  # On Windows, a pipe has a legacy code page.
    return Text(text.translate(_CONTROLS).encode(encoding, "backslashreplace").decode(encoding), style)


def say(*lines: str) -> None:
    for line in lines:
        console().print(plain(line), soft_wrap=True)


def print_result(result: _Result, as_json: bool, for_people: Callable[[Console, _Result], None]) -> None:
    if as_json:
        typer.echo(result.model_dump_json(indent=2))
    else:
        for_people(console(), result)


def file_size(size: int) -> str:
    return decimal(size).replace("bytes", "B")


def complain(message: str) -> None:
    lines = Text("\n").join(map(plain, message.split("\n")))
    Console(stderr=True, highlight=False).print(Text("Error: ", "bold red") + lines, soft_wrap=True)


def grid(headers: Sequence[str], rows: Iterable[Sequence[str | Text]], right: Iterable[int] = ()) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    numeric = set(right)
    for position, header in enumerate(headers):
        table.add_column(plain(header), justify="right" if position in numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    return table


def bullet(out: Console, mark: str, text: str, style: str = "") -> None:
    """Print a line that hangs under its mark when it wraps."""
    indent = " " * (len(mark) + 3)
    first, *rest = textwrap.wrap(
        plain(text).plain, max(out.width - len(indent), 20), break_on_hyphens=False
    ) or [""]
    out.print(Text.assemble("  ", (mark, style), " ", f"\n{indent}".join([first, *rest])), soft_wrap=True)


def print_refusals(out: Console, refusals: Iterable[tuple[str, Diagnostic]], lake: str) -> None:
    """Print each subject with its reason. Ways out are not wrapped, and are given once for each code."""
    explained = set()
    for subject, why in refusals:
        named = why.naming(lake)
        first, *ways_out = (named.fix or "").split("\n")
        is_repeated = bool(ways_out) and why.code in explained
        bullet(out, "✗", f"{subject}: {replace(named, fix=None if is_repeated else first).sentence}", "red")
        for line in () if is_repeated else ways_out:
            out.print(plain(f"      {line}", "bold" if line.startswith(" ") else ""), soft_wrap=True)
        explained.add(why.code)


def stop_on_sigterm() -> None:
    """Have SIGTERM unwind the command as Ctrl-C does, so that it releases its leases."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def as_grid(table: pa.Table, width: int) -> Table:
    """Lay out rows with every value exact. If the columns do not fit side by side, each value gets a line."""
    rows = list(python_rows(table.to_batches()))
    cells = [
        [Text("NULL", "dim") if value is None else plain(as_text(value)) for value in row] for row in rows
    ]
    names = table.column_names
    least = (
        max([len(name), *(min(len(row[n]), _NARROWEST) for row in cells)]) + 2 for n, name in enumerate(names)
    )
    if sum(least) <= width or not rows:
        return grid(names, cells, [n for n in range(len(names)) if any(is_number(row[n]) for row in rows)])
    lines = (
        ("" if position else str(number), name, cell)
        for number, row in enumerate(cells, 1)
        for position, (name, cell) in enumerate(zip(names, row, strict=True))
    )
    return grid(("Row", "Column", "Value"), lines, [0])


@contextmanager
def progress_count(at_first: str, noun: str) -> Iterator[Callable[[int, int], None]]:
    """Show a spinner with how many things are done, out of how many."""
    if not sys.stderr.isatty():
        yield lambda done, due: None
        return
    with Console(stderr=True).status(at_first) as status:
        yield lambda done, due: status.update(f"{done:,} of {counted(due, noun)}")


@contextmanager
def if_interrupted(advice: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        complain(f"interrupted. {advice}")
        raise


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None] | None]:
    """Show a bar for each table at work."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress as parts

    name = parts.TextColumn("{task.description}", markup=False)
    columns = (
        parts.SpinnerColumn(),
        name,
        parts.BarColumn(),
        parts.DownloadColumn(),
        parts.TimeElapsedColumn(),
    )
    bars: dict[str, parts.TaskID] = {}
    lock = threading.Lock()
    with parts.Progress(*columns, console=Console(stderr=True), transient=True) as progress:

        def show(table: str, done: int, due: int) -> None:
            with lock:
                if table not in bars:
                    bars[table] = progress.add_task(table)
                progress.update(bars[table], completed=done, total=due, visible=done < due)

        yield show
