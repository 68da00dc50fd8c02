"""DuckDB over versions of tables: what queries and models share, and how a model's SQL is run."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa
from pyarrow.fs import FileSystem

from lakewright.diagnostics import Code
from lakewright.errors import HeldBackError, LakewrightError
from lakewright.tables.dataset import dataset
from lakewright.tables.version import TableVersion

_Wording = Callable[[Exception], LakewrightError]

_BATCH_ROWS = 1 << 16
_OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_TEXT_IN_A_CALL = re.compile(r"No function matches .* types '([^'(]+\((?:[^']*, )?VARCHAR[,)][^']*)'")
_MISSING_TABLE = re.compile(r"Catalog Error: Table with name (.+) does not exist!")
_KIND_OF_ERROR = re.compile(r"^\w[\w ]* Error: ")
_QUERY_TYPES = ("SELECT", "MULTI")  # A PIVOT that finds its own columns is several statements to DuckDB.


@contextmanager
def connect() -> Iterator[duckdb.DuckDBPyConnection]:
    """Open an empty database that downloads nothing, and spills to a temporary folder."""
    with (
        TemporaryDirectory() as spill,
        duckdb.connect(config={**_OFFLINE, "temp_directory": spill}) as connection,
    ):
        with suppress(duckdb.InvalidInputException):  # Jupyter without widgets has no bar, nor this setting.
            connection.execute("SET enable_progress_bar = false")
        connection.execute("SET python_enable_replacements = false")
        connection.execute("SET TimeZone = 'UTC'")  # The tables' times are in UTC.
        yield connection


@contextmanager
def failing_as(worded: _Wording) -> Iterator[None]:
    """Raise what `worded` makes of a failure of DuckDB, or of the files that it reads."""
    try:
        yield
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        raise worded(error) from None


@contextmanager
def streamed(query: duckdb.DuckDBPyRelation, worded: _Wording) -> Iterator[pa.RecordBatchReader]:
    """Give a query's rows as they come. Those that nobody asks for are not worked out."""

    def batches() -> Iterator[pa.RecordBatch]:
        with failing_as(worded):
            yield from reader

    with failing_as(worded):
        reader = query.to_arrow_reader(_BATCH_ROWS)
    with reader:
        yield pa.RecordBatchReader.from_batches(reader.schema, batches())


def message_of(error: Exception) -> str:
    """Return DuckDB's message without its opening, such as `Binder Error:`."""
    return _KIND_OF_ERROR.sub("", str(error).strip())


def call_given_text(error: Exception) -> str | None:
    """Return the call, such as `sum(VARCHAR)`, if DuckDB knows no such function for text."""
    found = _TEXT_IN_A_CALL.search(str(error))
    return found[1] if found else None


def add_view(connection: duckdb.DuckDBPyConnection, table: TableVersion, filesystem: FileSystem) -> None:
    connection.from_arrow(dataset(table, filesystem)).create_view(table.name)


@contextmanager
def select(
    sql: str, find_table: Callable[[str], TableVersion], filesystem: FileSystem
) -> Iterator[pa.RecordBatchReader]:
    """Run a model, which sees tables and nothing else. `find_table` is called once for each that it reads."""
    with connect() as connection:
        connection.execute("SET enable_external_access = false")
        connection.execute("SET lock_configuration = true")
        with failing_as(_model_failure):
            statements = connection.extract_statements(sql)
        if len(statements) != 1 or statements[0].type.name not in _QUERY_TYPES:
            raise HeldBackError(Code.MODEL_IS_NO_QUERY())
        added: set[str] = set()
        # DuckDB lists the tables of only some queries. But it names each one that it misses.
        while isinstance(result := _bind(connection, sql, added), str):
            add_view(connection, find_table(result), filesystem)
            added.add(result)
        with streamed(result, _model_failure) as rows:
            yield rows


def _bind(connection: duckdb.DuckDBPyConnection, sql: str, added: set[str]) -> duckdb.DuckDBPyRelation | str:
    """Return the query, ready to run, or else the name of a table that it still lacks."""
    with failing_as(_model_failure):
        try:
            relation = connection.sql(sql)
        except duckdb.CatalogException as error:
            if (missing := _MISSING_TABLE.match(str(error))) and missing[1].lower() not in added:
                return missing[1].lower()
            raise
    if relation is None:
        raise HeldBackError(Code.MODEL_IS_NO_QUERY())
    return relation


def _model_failure(error: Exception) -> HeldBackError:
    if isinstance(error, duckdb.PermissionException):
        return HeldBackError(Code.MODEL_READS_FILES())
    message, _, quoted = message_of(error).partition("\n\nLINE ")
    line = f"line {quoted.partition(':')[0]}" if quoted else None
    if call := call_given_text(error):
        return HeldBackError(Code.TEXT_IN_A_CALL(line, call=call))
    return HeldBackError(Code.MODEL_FAILED(line, example=" ".join(message.split())))
