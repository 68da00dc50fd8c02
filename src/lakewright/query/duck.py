"""Run a user's SQL in DuckDB."""

import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import duckdb
import pyarrow as pa
from pyarrow.fs import FileSystem

from lakewright.derive.duck import add_view, call_given_text, connect, failing_as, message_of, streamed
from lakewright.diagnostics import Code
from lakewright.errors import StorageError, UsageError
from lakewright.tables.version import TableVersion
from lakewright.zones import CURATED, MODELS, QUARANTINE

Result = TypeVar("Result")

_CHANGE = re.compile(r"Can only (?:delete from|update) base table|is not an? table")
_LASTING = re.compile(r"\bcreate\s+(or\s+replace\s+)?(table|view)\b", re.IGNORECASE)


def tables_named(sql: str) -> set[str]:
    """Return the names of the tables that a query reads, in lower case.

    If it reads a quarantine, that word is among them. Where DuckDB gives no tree, as for a PIVOT that finds
    its own columns, every word counts.
    """
    names: set[str] = set()

    def note(node: dict[str, Any]) -> None:
        if node.get("type") == "BASE_TABLE":
            names.add(node["table_name"].lower())
            names.update({node.get("schema_name", "").lower()} & {QUARANTINE})
        elif node.get("error") is True:
            names.update(re.findall(r"\w+", sql.lower()))

    with connect() as connection:
        ((tree,),) = connection.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()
    json.loads(tree, object_hook=note)
    return names


def run_sql(
    sql: str,
    filesystem: FileSystem,
    tables: Sequence[TableVersion],
    consume: Callable[[pa.RecordBatchReader], Result],
) -> Result:
    """Run a query over these tables, and hand its rows to `consume` as they come."""
    worded = partial(_worded, tables=tables)
    with connect() as connection:
        connection.execute(f"CREATE SCHEMA {QUARANTINE}")
        for zone, schema in ((QUARANTINE, QUARANTINE), (CURATED, "main")):
            connection.execute(f"USE {schema}")
            for table in (each for each in tables if each.zone == zone):
                add_view(connection, table, filesystem)
        with failing_as(worded):
            _check_creates_nothing(connection.extract_statements(sql))
            result = connection.sql(sql)
        if result is None:
            return consume(pa.table({}).to_reader())
        with streamed(result, worded) as rows:
            return consume(rows)


def _check_creates_nothing(statements: Sequence[duckdb.Statement]) -> None:
    """Refuse what would seem to last. A macro or a temporary table may serve a later statement."""
    for statement in statements:
        creates = statement.type == duckdb.StatementType.CREATE
        if creates and (statement is statements[-1] or _LASTING.search(statement.query)):
            fix = f"To keep its result as a table, write a model: put the SELECT in {MODELS}/<name>.sql."
            raise UsageError("what a query creates is gone when it ends", fix=fix)


def _worded(error: Exception, tables: Sequence[TableVersion]) -> UsageError | StorageError:
    message = str(error).strip()
    if any(file.path in message for table in tables for file in table.files):
        return StorageError(message, fix="A run restores a missing part from its sources.")
    if isinstance(error, duckdb.CatalogException) and "Table with name" in message:
        names = [table.name for table in tables if table.zone == CURATED]
        fix = f"The tables are {', '.join(names[:40])}." if names else "Run the lake first: it has no tables."
        return UsageError(message_of(error).partition("!")[0], fix=fix)
    if isinstance(error, duckdb.BinderException | duckdb.CatalogException) and _CHANGE.search(message):
        return UsageError("a query cannot change a table", fix="Correct the file in raw/, or forget it.")
    if call := call_given_text(error):
        return UsageError(Code.TEXT_IN_A_CALL(call=call))
    return UsageError(message_of(error))
