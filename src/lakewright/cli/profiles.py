"""lakewright profiles"""

import os
import secrets
import shlex
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from lakewright.cli.terminal import (
    JsonOption,
    LakeArgument,
    bullet,
    if_interrupted,
    plain,
    print_result,
    progress_count,
    say,
)
from lakewright.errors import UsageError
from lakewright.extras import needing
from lakewright.profiles.items import TABLE_NAME
from lakewright.storage.base import WAIT_SECONDS
from lakewright.words import counted

if TYPE_CHECKING:
    from lakewright.profiles.load.run import LoadReport

app = typer.Typer(help="Load skill profiles into DynamoDB, and serve them by GraphQL.", no_args_is_help=True)

EndpointOption = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        help="Where DynamoDB is. By default it is inside a local lake, and on AWS for a lake on S3.",
    ),
]
TableOption = Annotated[str, typer.Option(metavar="NAME", help="The DynamoDB table.")]

_KEY_VARIABLE, _READ_KEY_VARIABLE = "LAKEWRIGHT_API_KEY", "LAKEWRIGHT_READ_KEY"
_REFUSALS_SHOWN = 20


@app.command()
def load(
    lake: LakeArgument,
    endpoint_url: EndpointOption = None,
    table_name: TableOption = TABLE_NAME,
    allow_mass_delete: Annotated[
        bool,
        typer.Option("--allow-mass-delete", help="Go on even if over half of the loaded items would go."),
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Make the DynamoDB table match the curated profiles, writing only what changed."""
    with needing("graphql", "Loading profiles"):
        from lakewright.profiles.load import run
        from lakewright.profiles.location import TableLocation
        from lakewright.storage.lakes import open_storage

    location = TableLocation(open_storage(lake), table_name, endpoint_url)
    with if_interrupted("Load again to do the rest."), progress_count("Comparing", "item") as show:
        try:
            report = run.load(location, WAIT_SECONDS, allow_mass_delete=allow_mass_delete, on_progress=show)
        except run.MassDeleteError as error:
            error.amend(fix="If that is meant, add --allow-mass-delete.")
            raise
    print_result(report, as_json, _print_report)
    raise typer.Exit(1 if report.refusals else 0)


@app.command()
def export(
    lake: LakeArgument,
    endpoint_url: EndpointOption = None,
    table_name: TableOption = TABLE_NAME,
    as_json: JsonOption = False,
) -> None:
    """Copy what the API serves, with its edits, to raw/. The next run makes tables of it."""
    with needing("graphql", "Exporting profiles"):
        from lakewright.profiles.export import PROFILE_SKILLS, PROFILES, export
        from lakewright.profiles.location import TableLocation
        from lakewright.storage.lakes import open_storage

    report = export(TableLocation(open_storage(lake), table_name, endpoint_url))
    if as_json:
        typer.echo(report.model_dump_json(indent=2))
        return
    held = f"{counted(report.profiles, 'profile')} and {counted(report.skills, 'skill')}"
    say(f"{report.table}: exported {held}, {report.edited:,} of them edited.")
    say(f"The next run publishes them as {PROFILES} and {PROFILE_SKILLS}.")


@app.command()
def serve(
    lake: LakeArgument,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1. With 0, any free one.")] = 4000,
    endpoint_url: EndpointOption = None,
    table_name: TableOption = TABLE_NAME,
) -> None:
    """Serve the GraphQL API. Its keys are LAKEWRIGHT_API_KEY and LAKEWRIGHT_READ_KEY, or random ones."""
    with needing("graphql", "Serving profiles"):
        from lakewright.profiles.api.resolvers import RETRY_SECONDS
        from lakewright.profiles.location import TableLocation
        from lakewright.profiles.server.app import HOST, PATH, listen, make_server
        from lakewright.profiles.table import describe
        from lakewright.storage.lakes import open_storage

    given, given_read = _given_key(_KEY_VARIABLE), _given_key(_READ_KEY_VARIABLE)
    if given and given == given_read:
        raise UsageError("it is the key that may edit", _READ_KEY_VARIABLE, "Choose another.")
    key = given or secrets.token_hex(16)
    # Whoever keeps the key out of the output does not expect another one there.
    read_key = given_read or (None if given else secrets.token_hex(16))
    shown_read = (
        f"as in {_READ_KEY_VARIABLE}" if given_read else read_key or f"set {_READ_KEY_VARIABLE} for one"
    )
    location = TableLocation(open_storage(lake), table_name, endpoint_url)
    with listen(port) as listener, location.open(RETRY_SECONDS) as table:
        describe(table)
        server = make_server(table, key, read_key)
        url = f"http://{HOST}:{listener.getsockname()[1]}{PATH}"
        lines = [
            f"Serving {location}. Ctrl-C stops it.",
            f"  GraphQL    {url}",
            f"  x-api-key  {f'as in {_KEY_VARIABLE}' if given else key}",
            f"  Read-only  {shown_read}",
            f"  Explorer   {url}{'' if given else f'#key={key}'}",
        ]
        if not table.request("scan", Limit=1)["Items"]:
            load_it = ["lakewright", "profiles", "load", lake]
            load_it += ["--endpoint-url", "URL"] if endpoint_url else []  # The URL may hold a password.
            load_it += ["--table-name", table_name] if table_name != TABLE_NAME else []
            lines.append(f"The table is empty. Fill it with: {shlex.join(load_it)}")
        say(*lines)
        with suppress(KeyboardInterrupt):
            server.run([listener])


def _given_key(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError("a header cannot carry this key", variable, "Use printable ASCII only.")
    return key


def _print_report(out: Console, report: "LoadReport") -> None:
    counts = {"written": report.written, "deleted": report.deleted, "adopted": report.adopted}
    done = ", ".join(f"{count:,} {verb}" for verb, count in counts.items() if count) or "nothing changed"
    held = f"{counted(report.profiles, 'profile')} and {counted(report.skills, 'skill')}"
    out.print(plain(f"{report.table}: {held}, {done} ({report.seconds:.1f} s)"), soft_wrap=True)
    for note in report.notes:
        bullet(out, "note", note, "dim")
    for refusal in report.refusals[:_REFUSALS_SHOWN]:
        bullet(out, "not loaded", refusal, "red")
    if len(report.refusals) > _REFUSALS_SHOWN:
        bullet(
            out, "not loaded", f"{len(report.refusals) - _REFUSALS_SHOWN:,} more, which --json lists", "red"
        )
