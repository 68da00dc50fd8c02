"""lakewright collect datakiosk schedule add | list | remove"""

from __future__ import annotations

import json
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from lakewright.cli.collect_datakiosk import (
    FEATURE,
    AccountOption,
    DeploymentOption,
    NameOption,
    QueryArgument,
    TableOption,
    read_request,
)
from lakewright.cli.terminal import JsonOption, console, grid, say
from lakewright.extras import needing
from lakewright.words import counted

if TYPE_CHECKING:
    from lakewright.collectors.datakiosk.schedules import Schedules

app = typer.Typer(help="Repeat a query on AWS, each time for the next window.", no_args_is_help=True)

_NameArgument = Annotated[str, typer.Argument(metavar="SCHEDULE", help="The schedule's name.")]
_MINUTE = "%Y-%m-%dT%H:%M"


@app.command()
def add(
    schedule: _NameArgument,
    query: QueryArgument,
    account: AccountOption,
    deployment: DeploymentOption,
    rate: Annotated[
        str | None,
        typer.Option(help="Such as '1 day' or '1 month'. Default: the length of the query's window."),
    ] = None,
    first: Annotated[
        datetime | None,
        typer.Option(
            formats=[_MINUTE, "%Y-%m-%d"],
            metavar="TIME",
            help="When to ask for the query's own dates, in UTC. Default: once Amazon has all their figures.",
        ),
    ] = None,
    lookback: Annotated[
        int | None,
        typer.Option(
            min=0, max=90, metavar="DAYS", help="Also ask again for so many earlier days. Default: 7."
        ),
    ] = None,
    table: TableOption = None,
    name: NameOption = None,
) -> None:
    """Ask for the query's own dates first, and at each later firing for the next window and recent ones."""
    request = read_request(query, account, table, name)
    from lakewright.collectors.datakiosk.query import Query
    from lakewright.collectors.datakiosk.schedules import Cadence, Schedule
    from lakewright.collectors.datakiosk.session import account_id

    account_id(account, is_notified=True)
    wanted = first.replace(tzinfo=UTC) if first else None
    cadence = Cadence.of(Query.parse(request.query), rate, wanted, datetime.now(UTC), lookback)
    made = Schedule.of(schedule, request, cadence)
    _schedules(deployment).add(made)
    when = f"on {cadence.first:%Y-%m-%d at %H:%M} UTC, then every {cadence.step} for the next window"
    again = f" and the {counted(cadence.lookback_days, 'day')} before it" if cadence.lookback_days else ""
    say(f"{made.name} asks for {made.first_window} {when}{again}.")


@app.command("list")
def list_(deployment: DeploymentOption, as_json: JsonOption = False) -> None:
    """Show the schedules."""
    schedules = _schedules(deployment).all()
    if as_json:
        typer.echo(json.dumps([each.as_json() for each in schedules], indent=2))
    elif not schedules:
        typer.echo("There is no schedule.")
    else:
        rows = (
            (
                each.name,
                each.request.account_id,
                each.request.table,
                str(each.cadence.step),
                counted(each.cadence.lookback_days, "day"),
                f"{each.cadence.first:{_MINUTE}}",
                str(each.first_window),
            )
            for each in schedules
        )
        console().print(
            grid(("Schedule", "Account", "Table", "Every", "Lookback", "From (UTC)", "First window"), rows)
        )


@app.command()
def remove(schedule: _NameArgument, deployment: DeploymentOption) -> None:
    """End a schedule. What it has collected stays."""
    _schedules(deployment).remove(schedule)
    say(f"{schedule} is removed.")


def _schedules(deployment: str) -> Schedules:
    with needing("collect", FEATURE):
        from lakewright.collectors.datakiosk.deployment import Deployment
        from lakewright.collectors.datakiosk.schedules import Schedules

    return Schedules(Deployment(deployment))
