"""lakewright adapter"""

import logging
import os
import re
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from lakewright.cli.terminal import complain, plain, say
from lakewright.errors import UsageError
from lakewright.extras import needing

app = typer.Typer()

_Database = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        envvar="LAKEWRIGHT_ADAPTER_DATABASE",
        help="A SQLite file, or a postgresql:// or spanner:// URL. "
        "By default the Spanner database of --config, or else adapter.sqlite.",
    ),
]
_Config = Annotated[
    Path | None,
    typer.Option(
        metavar="PATH",
        help="The config.yaml of Google's dynamodb-adapter, or the folder of its JSON files. "
        "By default ./config-files or ./config.yaml.",
    ),
]


class _PlainLog(logging.Formatter):
    """One line for each record, with no traceback and no control codes."""

    def format(self, record: logging.LogRecord) -> str:
        return plain(f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {record.getMessage()}").plain


@app.callback(invoke_without_command=True)
def adapter(
    call: typer.Context,
    database: _Database = None,
    config: _Config = None,
    port: Annotated[int, typer.Option(metavar="P", min=0, max=65535, help="0 picks a free one.")] = 9050,
    host: Annotated[
        str,
        typer.Option(metavar="IP", help="Any but a loopback address needs keys in LAKEWRIGHT_ADAPTER_KEYS."),
    ] = "127.0.0.1",
    lake: Annotated[
        str | None, typer.Option("--lake", metavar="LAKE", help="The lake for streams into raw/ folders.")
    ] = None,
    pubsub_region: Annotated[
        str | None,
        typer.Option(
            metavar="REGION",
            help="Publish changes here. Servers in several regions need it to keep the order.",
        ),
    ] = None,
) -> None:
    """Serve DynamoDB's protocol over SQLite, PostgreSQL or Cloud Spanner."""
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainLog())
    logging.basicConfig(handlers=[handler])
    if call.invoked_subcommand is None:
        _serve(database, config, host, port, lake, pubsub_region)


def _serve(
    database: str | None, path: Path | None, host: str, port: int, lake: str | None, region: str | None
) -> None:
    with needing("adapter", "The adapter"):
        from lakewright.adapter.original.config import load_config
        from lakewright.adapter.server.app import listen, serve
        from lakewright.adapter.server.signatures import KEYS_VARIABLE, parse_keys
        from lakewright.adapter.startup import google_project, open_context
        from lakewright.adapter.streams.outbox import Dispatcher
        from lakewright.adapter.streams.sinks import open_sink

    storage = None
    if lake is not None:
        from lakewright.storage.lakes import open_storage

        storage = open_storage(lake)
    config = load_config(path)
    keys = parse_keys(os.environ.get(KEYS_VARIABLE, ""))
    if region is not None and not re.fullmatch(r"[a-z]+-[a-z]+[0-9]+", region):
        raise UsageError("This is not a region, such as us-east1", f"--pubsub-region {region}")
    project = config.project or google_project(database or "")
    dispatcher = Dispatcher(partial(open_sink, lake=storage, project=project, region=region))
    with listen(host, port, keys) as listener, open_context(database, config) as context:
        kept = ", ".join(each.address for each in context.databases.all())
        serve(listener, context, keys, dispatcher, lambda url: say(f"Serving DynamoDB at {url} from {kept}"))


@app.command("import")
def import_(
    call: typer.Context,
    table: Annotated[str, typer.Argument(metavar="TABLE", help="Its name in DynamoDB and in tables.json.")],
    source: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="URL",
            envvar="LAKEWRIGHT_ADAPTER_SOURCE",
            help="The database that holds the original's table. By default the adapter's own.",
        ),
    ] = None,
    database: _Database = None,
    config: _Config = None,
) -> None:
    """Copy a table that Google's dynamodb-adapter wrote. Items that are there already stay as they are."""
    with needing("adapter", "The adapter"):
        from lakewright.adapter.original.config import load_config
        from lakewright.adapter.original.importing import import_table
        from lakewright.adapter.startup import open_context, open_database
        from lakewright.adapter.store.catalog import Databases

    database, config = _wherever_given(call, "database"), _wherever_given(call, "config")
    with ExitStack() as stack:
        original = (
            stack.enter_context(closing(Databases(open_database(source, create=False)))) if source else None
        )
        settings = load_config(Path(config) if config else None)
        context = stack.enter_context(open_context(database, settings, original))
        result = import_table(context, table, original or context.databases, complain)
    counts = f"{result.copied:,} copied, {result.present:,} already there, {result.refused:,} refused"
    say(f"{table}: {counts}")
    if result.refused:
        raise typer.Exit(1)


def _wherever_given(call: typer.Context, option: str) -> Any:
    """Return an option from before or after `import`. Either wins over the environment."""
    source = call.get_parameter_source(option)
    typed_here = source is not None and source.name == "COMMANDLINE"
    return (call if typed_here or call.parent is None else call.parent).params[option]
