"""lakewright run"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from threading import Lock
from typing import Annotated

import typer
from rich.console import Console

from lakewright.api import WAIT_SECONDS, Lake
from lakewright.cli.summary import print_summary
from lakewright.cli.terminal import JsonOption, LakeArgument, complain, console


class Engine(StrEnum):
    LOCAL = "local"
    SPARK = "spark"


def run(
    lake: LakeArgument,
    table: Annotated[
        list[str] | None, typer.Option("--table", "-t", help="Only this table. May be repeated.")
    ] = None,
    engine: Annotated[Engine, typer.Option(help="Where the work runs.")] = Engine.LOCAL,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")
    ] = False,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Read every source again, and infer the types anew.")
    ] = False,
    wait: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for another run.")
    ] = WAIT_SECONDS,
    as_json: JsonOption = False,
) -> None:
    """Convert what is new or changed in raw/, and publish it to curated/."""
    with progress_bars() as on_progress:
        report = Lake(lake).run(
            table or (),
            engine=engine.value,
            dry_run=dry_run,
            rebuild=rebuild,
            wait_seconds=wait,
            on_progress=on_progress,
        )
    if as_json:
        typer.echo(report.model_dump_json(indent=2))
    else:
        print_summary(console(), report)
    raise typer.Exit(0 if report.ok else 1)


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None] | None]:
    try:
        with _bars() as show:
            yield show
    except KeyboardInterrupt:
        complain("interrupted. Each table is as it was, or published whole; run again to do the rest.")
        raise


@contextmanager
def _bars() -> Iterator[Callable[[str, int, int], None] | None]:
    """Show a bar for each table at work, on a terminal only."""
    errors = Console(stderr=True)
    if not errors.file.isatty():
        yield None
        return
    from rich.progress import (
        BarColumn,
        DownloadColumn,
        Progress,
        SpinnerColumn,
        TaskID,
        TextColumn,
        TimeElapsedColumn,
    )

    columns = (
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        DownloadColumn(),
        TimeElapsedColumn(),
    )
    bars: dict[str, TaskID] = {}
    lock = Lock()
    with Progress(*columns, console=errors, transient=True) as progress:

        def show(table: str, done: int, due: int) -> None:
            with lock:
                if table not in bars:
                    bars[table] = progress.add_task(table)
                progress.update(bars[table], completed=done, total=due, visible=done < due)

        yield show
