"""The commands that print a run's summary: run, forget and demo."""

import shlex
from enum import StrEnum
from typing import Annotated

import typer
from rich.text import Text

from lakewright.api import Lake
from lakewright.cli.summary import print_summary
from lakewright.cli.terminal import (
    JsonOption,
    LakeArgument,
    as_grid,
    console,
    plain,
    progress_bars,
    stop_on_sigterm,
)
from lakewright.storage.base import WAIT_SECONDS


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
    with progress_bars() as on_progress:
        report = Lake(lake).run(
            table or (),
            engine=engine.value,
            dry_run=dry_run,
            rebuild=rebuild,
            accept=accept or (),
            wait_seconds=wait,
            on_progress=on_progress,
        )
    if as_json:
        typer.echo(report.model_dump_json(indent=2))
    else:
        print_summary(console(), report, lake)
    raise typer.Exit(0 if report.ok else 1)


def forget(
    lake: LakeArgument,
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...", help="Paths under raw/, or patterns in quotes.", show_default=False
        ),
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would go, and change nothing.")
    ] = False,
) -> None:
    """Remove these files' rows from curated/ and quarantine/, and never load their content again."""
    stop_on_sigterm()
    report = Lake(lake).forget(*files, dry_run=dry_run)
    print_summary(console(), report, lake)
    raise typer.Exit(0 if report.ok else 1)


def demo(lake: LakeArgument) -> None:
    """Make a lake of messy sample files in a new folder, run it, and show a query."""
    from lakewright.demo.lake import DEMO_QUERY

    made = Lake.demo(lake)
    with progress_bars() as on_progress:
        report = made.run(on_progress=on_progress)
    out = console()
    print_summary(out, report, lake)
    out.print(Text(f"\n{DEMO_QUERY.strip()}\n", "cyan"))
    out.print(as_grid(made.query(DEMO_QUERY), out.width))
    hint = f'Next, try: lakewright query {shlex.quote(lake)} "FROM quarantine.orders"'
    out.print(Text("\n") + plain(hint, "dim"), soft_wrap=True)
    raise typer.Exit(0 if report.ok else 1)
