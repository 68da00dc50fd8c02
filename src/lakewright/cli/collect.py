"""lakewright collect, and its command eurlex"""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from lakewright.cli import collect_datakiosk, collect_schedules
from lakewright.cli.terminal import (
    JsonOption,
    LakeArgument,
    bullet,
    complain,
    plain,
    print_result,
    progress_count,
)
from lakewright.errors import UsageError
from lakewright.extras import needing
from lakewright.words import counted

if TYPE_CHECKING:
    from lakewright.collectors.eurlex.harvest import Harvest

_DAY = ["%Y-%m-%d"]
_FAILURES_SHOWN = 20

app = typer.Typer(
    help="Fill the raw zone from EUR-Lex or Amazon's Data Kiosk.",
    epilog="Exit status: 0 all is collected, 1 something is not, 2 a wrong call.",
    no_args_is_help=True,
)
collect_datakiosk.app.add_typer(collect_schedules.app, name="schedule")
app.add_typer(collect_datakiosk.app, name="datakiosk")


@app.command()
def eurlex(
    lake: LakeArgument,
    start: Annotated[
        datetime | None,
        typer.Option(
            formats=_DAY, metavar="DATE", help="The first day. Default: where the last window ended."
        ),
    ] = None,
    end: Annotated[
        datetime | None, typer.Option(formats=_DAY, metavar="DATE", help="The last day. Default: today.")
    ] = None,
    celex: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only this act, as it is now. May be repeated.")
    ] = None,
    keep_all: Annotated[
        bool, typer.Option("--all", help="Also keep works that have no CELEX number.")
    ] = False,
    again: Annotated[bool, typer.Option("--again", help="Also download what is already held.")] = False,
    workers: Annotated[int, typer.Option(min=1, max=16, help="Downloads at a time.")] = 4,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", envvar="INGEST_BASE_URL", help="A stand-in for Cellar.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Download the notices of new and changed EU law to raw/eurlex/."""
    if celex and (start or end):
        raise UsageError("--celex gets single acts, and takes no dates")
    with needing("collect", "Collecting from EUR-Lex"):
        from lakewright.collectors.eurlex.harvest import Harvester
        from lakewright.storage.lakes import open_storage

    with progress_count("Reading the feed", "notice") as on_progress:
        harvester = Harvester(open_storage(lake), base_url, workers, on_progress)
        if celex:
            harvest = harvester.acts(celex)
        else:
            harvest = harvester.window(
                start.date() if start else None, end.date() if end else None, keep_all, again
            )
    print_result(harvest, as_json, _print)
    raise typer.Exit(1 if harvest.failures else 0)


def _print(out: Console, harvest: Harvest) -> None:
    window = f"{harvest.start} to {harvest.end}: " if harvest.start else ""
    held = f", {harvest.held:,} already held" if harvest.held else ""
    out.print(plain(f"{window}{counted(harvest.stored, 'notice')} stored in raw/eurlex/{held}."))
    if harvest.not_legal:
        skipped = counted(harvest.not_legal, "feed item")
        offer = f"To keep them: --start {harvest.start} --end {harvest.end} --all"
        bullet(out, "-", f"Skipped {skipped} as not legal documents (no CELEX number). {offer}")
    if harvest.deleted:
        bullet(out, "-", f"Cellar deleted {counted(harvest.deleted, 'work')}. Rows that are loaded stay.")
    if harvest.missing:
        works = counted(harvest.missing, "work")
        bullet(out, "-", f"Cellar still does not find {works} that it announced, and may have deleted.")
    for failure in harvest.failures[:_FAILURES_SHOWN]:
        complain(failure)
    if harvest.failures:
        rest = " --json lists them all." if len(harvest.failures) > _FAILURES_SHOWN else ""
        retry = " Run again to retry." if harvest.start else ""
        complain(f"{counted(len(harvest.failures), 'failure')}.{retry}{rest}")
