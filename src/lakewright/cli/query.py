"""The commands that print rows: query and diff."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from lakewright.api import Lake
from lakewright.cli.terminal import LakeArgument, as_grid, console, plain
from lakewright.errors import UsageError
from lakewright.query.text import write_csv, write_json
from lakewright.words import counted

_ROWS_SHOWN = 200
_SQL_HELP = "The query, or a .sql file that holds it. Without it, or with -, it is read from standard input."
_COUNTED = {"added": "added", "removed": "removed", "changed to": "changed"}
_FormatOption = Annotated[
    Literal["table", "csv", "json"], typer.Option("--format", "-f", help="How to print the rows.")
]
_WRITERS = {"csv": write_csv, "json": write_json}


def query(
    lake: LakeArgument,
    sql: Annotated[str | None, typer.Argument(metavar="[SQL]", help=_SQL_HELP)] = None,
    style: _FormatOption = "table",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write to a .csv, .json, .parquet or .xlsx file.")
    ] = None,
    athena: Annotated[
        bool, typer.Option("--athena", help="Ask Athena, on a lake that is deployed or linked.")
    ] = False,
    as_of: Annotated[
        str | None,
        typer.Option(metavar="RUN|TIME", help="Read Iceberg tables as they were then. Times are UTC."),
    ] = None,
) -> None:
    """Run DuckDB's SQL over the curated tables and quarantine.<table>."""
    text, out, source = _read_sql(sql), console(), Lake(lake)
    if output:
        rows = source.export(text, output, athena=athena, as_of=as_of)
        out.print(plain(f"Wrote {counted(rows, 'row')} to {output}."), soft_wrap=True)
        return
    result = source.query(
        text, athena=athena, as_of=as_of, limit=_ROWS_SHOWN + 1 if style == "table" else None
    )
    if style == "table":
        out.print(as_grid(result.slice(0, _ROWS_SHOWN), out.width))
        cut = f"The first {_ROWS_SHOWN} rows are shown; -o FILE or --format csv gives all"
        out.print(cut if len(result) > _ROWS_SHOWN else counted(len(result), "row"), style="dim")
    else:
        _WRITERS[style](result.to_reader(10_000), sys.stdout)


def _read_sql(given: str | None) -> str:
    is_piped = given == "-" or (given is None and not sys.stdin.isatty())
    text = given or ""
    try:
        if is_piped:
            text = sys.stdin.read().removeprefix("\ufeff")
        elif text.lower().endswith(".sql") and (len(text.split()) == 1 or Path(text).is_file()):
            text = Path(text).read_text("utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot be read: {error.strerror}", given) from None
    except UnicodeDecodeError:
        raise UsageError("the query is not in UTF-8", fix="Save it as UTF-8.") from None
    if not text.strip():
        raise UsageError("there is no query", fix="Give the SQL, name a .sql file, or pipe it in.")
    return text


def diff(
    lake: LakeArgument,
    table: Annotated[str, typer.Argument(metavar="TABLE", help="An Iceberg table.")],
    since: Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or a time in UTC.")],
    until: Annotated[str | None, typer.Argument(metavar="[RUN]", help="Another. By default, now.")] = None,
    style: _FormatOption = "table",
) -> None:
    """Show the rows that were added, removed or, in a table with a key, changed after a run."""
    rows, out = Lake(lake).diff(table, since, until), console()
    if style != "table":
        _WRITERS[style](rows.to_reader(10_000), sys.stdout)
        return
    if len(rows):
        out.print(as_grid(rows.slice(0, _ROWS_SHOWN), out.width))
    counts = {each["values"]: each["counts"] for each in rows["_change"].value_counts().to_pylist()}
    said = ", ".join(f"{counts[change]:,} {word}" for change, word in _COUNTED.items() if change in counts)
    if len(rows) > _ROWS_SHOWN:
        said += f"; the first {_ROWS_SHOWN} rows are shown, and --format csv gives all"
    out.print(said or "No row differs", style="dim")
