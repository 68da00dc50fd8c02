"""lakewright collect datakiosk submit | backfill | fetch | cancel | status | subscribe"""

from __future__ import annotations

import json
import sys
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from lakewright.cli.terminal import (
    JsonOption,
    LakeArgument,
    complain,
    console,
    grid,
    say,
)
from lakewright.errors import ServiceError, UsageError
from lakewright.extras import needing
from lakewright.words import counted

if TYPE_CHECKING:
    from lakewright.collectors.datakiosk.collector import Collector
    from lakewright.collectors.datakiosk.results import Page, Request
    from lakewright.collectors.datakiosk.session import Session

_WAIT_SECONDS = 3600.0
_STATUS_HEADERS = ("Query", "Table", "Window", "Page", "State", "Rows", "Amazon says")
_WaitOption = Annotated[
    float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for each query. 0 asks once.")
]
_FetchOption = Annotated[bool, typer.Option("--fetch", help="Go on as fetch does.")]
_DayOption = Annotated[datetime, typer.Option(formats=["%Y-%m-%d"], metavar="DATE", help="Both days count.")]
_QueryIds = Annotated[list[str] | None, typer.Argument(metavar="[QUERY_ID]...")]
QueryArgument = Annotated[
    str,
    typer.Argument(metavar="QUERY", help="A file of GraphQL, or - for standard input."),
]
TableOption = Annotated[str | None, typer.Option(help="Default: the queried field's name, in snake case.")]
NameOption = Annotated[
    str | None, typer.Option(help="Queries of one name replace each other's windows. Default: a hash.")
]
AccountOption = Annotated[
    str, typer.Option(metavar="ID", envvar="SP_API_ACCOUNT", help="A merchant token, or a vendor group's id.")
]
RegionOption = Annotated[
    Literal["na", "eu", "fe"] | None,
    typer.Option(case_sensitive=False, help="Default: the secret's or SP_API_REGION, else na."),
]
SecretOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Credentials in Secrets Manager, instead of SP_API_*.")
]
_DEPLOYMENT = typer.Option(metavar="NAME", help="The deployment on AWS, by the name in its settings.")
DeploymentOption = Annotated[str, _DEPLOYMENT]
AnyDeploymentOption = Annotated[str | None, _DEPLOYMENT]
BaseUrlOption = Annotated[
    str | None,
    typer.Option(metavar="URL", envvar="SP_API_BASE_URL", help="A stand-in for the API and its login."),
]

FEATURE = "Collecting from Data Kiosk"

app = typer.Typer(help="Collect a seller's or vendor's analytics from Amazon.", no_args_is_help=True)


@dataclass(frozen=True)
class Connection:
    """The options by which a command reaches Amazon."""

    account: AccountOption
    region: RegionOption = None
    secret: SecretOption = None
    deployment: AnyDeploymentOption = None
    base_url: BaseUrlOption = None

    @contextmanager
    def session(self) -> Iterator[Session]:
        with needing("collect", FEATURE):
            from lakewright.collectors.client import HttpClient
            from lakewright.collectors.datakiosk import deployment, session

        account = session.account_id(self.account, is_notified=bool(self.deployment))
        secret = self.secret or (self.deployment and deployment.Deployment(self.deployment).secret(account))
        credentials = session.from_secret(secret) if secret else session.from_environment()
        if self.region:
            credentials = credentials.model_copy(update={"region": self.region})
        with closing(HttpClient()) as client:
            yield session.Session(client, credentials, self.base_url)

    @contextmanager
    def collector(self, lake: str) -> Iterator[Collector]:
        with needing("collect", FEATURE):
            from lakewright.collectors.datakiosk.api import DataKiosk
            from lakewright.collectors.datakiosk.collector import Collector
            from lakewright.collectors.datakiosk.deployment import Deployment
            from lakewright.collectors.datakiosk.session import account_id
            from lakewright.storage.lakes import open_storage

        storage, records = open_storage(lake), None
        if self.deployment:
            deployment = Deployment(self.deployment)
            if (its_lake := deployment.tag("lake")) != storage.address:
                raise UsageError(f"The deployment {deployment.name} fills another lake, {its_lake}", lake)
            records = deployment.records()
        with self.session() as session:
            yield Collector(storage, DataKiosk(session), account_id(self.account), records)


def _connecting_command(command: Callable[..., None]) -> Callable[..., None]:
    """Add a command that takes the fields of its `connection` as options. Typer has no groups of options."""
    own, shared = (signature(each, eval_str=True).parameters for each in (command, Connection))

    @wraps(command)
    def connected(**given: Any) -> None:
        connection = Connection(**{name: given.pop(name) for name in shared})
        command(connection=connection, **given)

    account, *optional = shared.values()
    parameters = [account if name == "connection" else each for name, each in own.items()]
    connected.__signature__ = Signature([*parameters, *optional])  # type: ignore[attr-defined]
    return app.command()(connected)


def read_request(file: str, account: str, table: str | None, name: str | None) -> Request:
    with needing("collect", FEATURE):
        from lakewright.collectors.datakiosk.query import Query
        from lakewright.collectors.datakiosk.results import Request
        from lakewright.collectors.datakiosk.session import account_id

    try:
        content = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
        # Windows PowerShell writes UTF-16.
        text = content.decode("utf-16" if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8")
    except OSError as error:
        raise UsageError(
            f"Cannot read the query: {error.strerror}", file, "Name a file that holds it."
        ) from None
    except UnicodeDecodeError:
        raise UsageError("The query is not UTF-8", file) from None
    return Request.of(account_id(account), Query.parse(text), table, name)


@_connecting_command
def submit(
    lake: LakeArgument,
    query: QueryArgument,
    connection: Connection,
    table: TableOption = None,
    name: NameOption = None,
    and_fetch: _FetchOption = False,
    wait: _WaitOption = _WAIT_SECONDS,
) -> None:
    """Send a query to Amazon and print its id, or queue it behind one that is open."""
    request = read_request(query, connection.account, table, name)
    with connection.collector(lake) as collector:
        page = collector.submit(request)
        _warn_if_early(request)
        if page:
            typer.echo(page.query_id)
        if and_fetch:
            _fetch(collector, [page.query_id] if page else (), wait)
        elif not page:
            sender = "The deployment" if connection.deployment else "fetch"
            typer.echo(f"Queued, as another query is open. {sender} sends it in its turn.", err=True)


@_connecting_command
def backfill(
    lake: LakeArgument,
    query: QueryArgument,
    connection: Connection,
    start: _DayOption,
    end: _DayOption,
    step: Annotated[
        str | None, typer.Option(help="Each window's length, such as '1 day'. Default: as in the query.")
    ] = None,
    table: TableOption = None,
    name: NameOption = None,
    and_fetch: _FetchOption = False,
    wait: _WaitOption = _WAIT_SECONDS,
) -> None:
    """Queue a query for each window in a range of days, the newest first."""
    request = read_request(query, connection.account, table, name)
    from lakewright.collectors.datakiosk import schedules
    from lakewright.collectors.datakiosk.query import Window

    days = Window(start.date(), end.date())
    requests = schedules.backfill(request, days, step)
    with connection.collector(lake) as collector:
        collector.submit(*requests)
        _warn_if_early(requests[0])
        rest = "" if and_fetch or connection.deployment else " Run fetch to collect them."
        typer.echo(f"Queued {days} as {counted(len(requests), 'window')}.{rest}")
        if and_fetch:
            _fetch(collector, (), wait)


@_connecting_command
def fetch(
    lake: LakeArgument, connection: Connection, query_ids: _QueryIds = None, wait: _WaitOption = _WAIT_SECONDS
) -> None:
    """Wait for these queries, or all that are open or queued, and store their results in raw/."""
    with connection.collector(lake) as collector:
        _fetch(collector, query_ids or (), wait)


@_connecting_command
def cancel(
    lake: LakeArgument,
    connection: Connection,
    query_id: Annotated[str | None, typer.Argument(metavar="[QUERY_ID]")] = None,
    queued: Annotated[bool, typer.Option("--queued", help="Drop all queries that are not sent yet.")] = False,
) -> None:
    """Cancel a query, at whichever page it is. Nothing of it reaches raw/."""
    if not (query_id or queued):
        raise UsageError("Give a query's id, or --queued")
    with connection.collector(lake) as collector:
        if queued:
            typer.echo(f"Dropped {counted(collector.clear_queue(), 'queued window')}.")
        if not query_id:
            return
        page = collector.cancel(query_id)
    ending = f"given up, though Amazon did not cancel it. {page.error}" if page.error else "cancelled"
    say(f"{_title(page)}: {ending.rstrip('.')}.")


@_connecting_command
def status(
    lake: LakeArgument, connection: Connection, query_ids: _QueryIds = None, as_json: JsonOption = False
) -> None:
    """Show what became of these queries, or of all. Amazon is asked about those that are open."""
    with connection.collector(lake) as collector:
        named = [page for each in query_ids or () for page in collector.chain(collector.current_page(each))]
        found = [(page, _at_amazon(collector, page)) for page in named or collector.pages()]
        queued = () if query_ids else collector.queue().requests
    if as_json:
        records = [page.as_json() | {"processingStatus": now} for page, now in found]
        records += [each.as_json() | {"stem": each.stem, "state": "queued"} for each in queued]
        typer.echo(json.dumps(records, indent=2))
    elif not (found or queued):
        _say_none_was_submitted(collector)
    else:
        rows = [[*_page_cells(page), now or page.error or ""] for page, now in found]
        rows += [["", each.table, each.stem, "", "queued", "", ""] for each in queued]
        console().print(grid(_STATUS_HEADERS, rows, right=(3, 5)))


def _page_cells(page: Page) -> list[str]:
    return [page.query_id, page.table, page.stem, str(page.number), page.state, f"{page.rows:,}"]


@app.command()
def subscribe(
    account: AccountOption,
    deployment: DeploymentOption,
    region: RegionOption = None,
    secret: SecretOption = None,
    base_url: BaseUrlOption = None,
) -> None:
    """Have Amazon tell a deployment when this account's queries are finished. Once is enough."""
    with Connection(account, region, secret, deployment, base_url).session() as session:
        from lakewright.collectors.datakiosk import api
        from lakewright.collectors.datakiosk.deployment import Deployment

        deployed = Deployment(deployment)
        subscribed = api.subscribe(session, deployed.queue_arn(deployed.notification_queue))
    say(f"Subscription {subscribed} notifies {deployed.notification_queue}.")


def _fetch(collector: Collector, query_ids: Sequence[str], wait_seconds: float) -> None:
    from lakewright.collectors.datakiosk.collector import poll

    if sys.stderr.isatty():
        typer.echo("Asking Amazon. If you interrupt this, fetch takes it up again.", err=True)
    results = []
    for page, error in poll(collector, query_ids, wait_seconds):
        problem = f"{error} Run fetch to try again." if error else _problem(page)
        if problem:
            complain(f"{_title(page)}: {problem}")
        else:
            say(f"{_title(page)}: {_result(collector, page)}.")
        results.append(not problem)
    if not query_ids and (queued := collector.queue().requests):
        complain(f"Not sent yet: {counted(len(queued), 'queued window')}. Run fetch again later.")
        raise typer.Exit(1)
    if not results and collector.pages():
        typer.echo("No query is open.")
    elif not results:
        _say_none_was_submitted(collector)
    raise typer.Exit(0 if all(results) else 1)


def _warn_if_early(request: Request) -> None:
    from lakewright.collectors.datakiosk.query import Query
    from lakewright.collectors.datakiosk.schedules import is_settled

    query = Query.parse(request.query)
    if query.window and not query.is_forecast and not is_settled(query.window, datetime.now(UTC)):
        note = f"Amazon may still fill in its figures for {query.window.end}. Ask again five days after it."
        typer.echo(note, err=True)


def _say_none_was_submitted(collector: Collector) -> None:
    """Name the lake and the account that have no queries, as one of them may be misspelt."""
    where = f"the account {collector.account_id} in {collector.storage.address}"
    say(f"No query has been submitted for {where}.")


def _problem(page: Page) -> str | None:
    if page.state == "failed":
        kept = f" Its error document is {page.path}." if page.path else ""
        return f"it failed, and raw/ is as it was. {(page.error or '').rstrip('.')}.{kept}"
    if page.state == "waiting":
        return f"Amazon has not finished page {page.number} yet. Run fetch again later."
    return "it was cancelled." if page.state == "cancelled" else None


def _result(collector: Collector, last: Page) -> str:
    if last.state == "superseded":
        return "left out, as a later answer for this window is stored"
    if last.state == "no data":
        kept = (
            ", so the rows of its earlier answer stay" if collector.results.has_rows(last.window_key) else ""
        )
        return f"Amazon has no data for this window{kept}"
    pages = collector.chain(last)
    rows, folder = sum(page.rows for page in pages), (last.path or "").rpartition("/")[0]
    return f"{counted(rows, 'row')} on {counted(len(pages), 'page')} stored in {folder}/"


def _title(page: Page) -> str:
    return f"Query {page.first_query_id} ({page.table}, {page.stem})"


def _at_amazon(collector: Collector, page: Page) -> str | None:
    try:
        return collector.api.get_query(page.query_id).processing_status if page.state == "waiting" else None
    except ServiceError as error:
        return error.problem
