"""The `lakewright` command, and the two commands that only set a lake up: link and schema."""

import json
import os
import sys
from typing import Annotated

import typer

from lakewright.api import Lake
from lakewright.cli import adapter, collect, profiles
from lakewright.cli.erase import erase
from lakewright.cli.inspect import inspect
from lakewright.cli.query import diff, query
from lakewright.cli.run import demo, forget, run
from lakewright.cli.status import report, status
from lakewright.cli.terminal import LakeArgument, complain, say
from lakewright.engines.process import start_arrow_without_pandas, tune_process
from lakewright.errors import LakewrightError, UsageError

app = typer.Typer(
    help="Turn raw CSV, Excel, JSON and XML files into typed Parquet tables, with no value changed.",
    epilog="Exit status: 0 all is published, 1 a file was refused or a table held back, "
    "2 a wrong call or wrong settings.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def link(
    lake: LakeArgument,
    database: Annotated[str, typer.Argument(metavar="DATABASE", help="It must exist.")],
    workgroup: Annotated[str | None, typer.Option(help="The Athena workgroup for query --athena.")] = None,
) -> None:
    """Keep a Glue database in step with a lake on S3. A deployed lake is linked already."""
    Lake(lake).link(database, workgroup)
    say(f"Linked. The next run puts the tables in {database}.")


def schema() -> None:
    """Print the JSON Schema of lakewright.yaml, for an editor to check and complete it."""
    from lakewright.settings.model import Settings

    typer.echo(json.dumps(Settings.model_json_schema(), indent=2))


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"lakewright {version('lakewright')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


for command in (demo, run, inspect, query, diff, status, report, forget, erase, link, schema):
    app.command()(command)
app.add_typer(profiles.app, name="profiles")
app.add_typer(adapter.app, name="adapter")
app.add_typer(collect.app, name="collect")


def main() -> None:
    tune_process()
    if sys.argv[1:2] in (["run"], ["inspect"]):
        start_arrow_without_pandas()
    try:
        app()
    except LakewrightError as error:
        complain(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except Exception as error:
        if os.environ.get("LAKEWRIGHT_DEBUG"):
            raise
        complain(f"unexpected {type(error).__name__}: {error}. Set LAKEWRIGHT_DEBUG=1 to see where.")
        sys.exit(1)
