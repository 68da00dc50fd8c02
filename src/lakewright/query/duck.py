"""Run SQL in DuckDB over the parts that a ledger names."""

from collections.abc import Sequence
from dataclasses import dataclass
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
from pyarrow.fs import FileSystem

from lakewright.errors import StorageError, UsageError
from lakewright.zones import CURATED, QUARANTINE, Partition

_OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}


@dataclass(frozen=True)
class TableFiles:
    zone: str
    name: str
    schema: pa.Schema
    files: Sequence[tuple[str, Partition]]


def run_sql(sql: str, filesystem: FileSystem, tables: Sequence[TableFiles]) -> pa.Table:
    with (
        TemporaryDirectory() as spill,
        duckdb.connect(config={**_OFFLINE, "temp_directory": spill}) as connection,
    ):
        connection.execute("SET enable_progress_bar = false; SET python_enable_replacements = false")
        connection.execute(f"CREATE SCHEMA {QUARANTINE}")
        for table in tables:
            # No table's own name has a space in it.
            name = table.name if table.zone == CURATED else f"{QUARANTINE} {table.name}"
            connection.register(name, _dataset(table, filesystem))
            if table.zone == QUARANTINE:
                connection.execute(f"CREATE VIEW {QUARANTINE}.{_quoted(table.name)} AS FROM {_quoted(name)}")
        try:
            result = connection.sql(sql)
            return pa.table({}) if result is None else pa.table(result)
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            raise _worded(error, tables) from None


def _dataset(table: TableFiles, filesystem: FileSystem) -> ds.Dataset:
    def condition(partition: Partition) -> ds.Expression:
        result = ds.scalar(True)
        for name, text in partition:
            value = pa.scalar(text, pa.string()).cast(table.schema.field(name).type)
            result &= ds.field(name).is_null() if text is None else ds.field(name) == value
        return result

    return ds.FileSystemDataset.from_paths(
        [path for path, _ in table.files],
        schema=table.schema,
        format=ds.ParquetFileFormat(),
        filesystem=filesystem,
        partitions=[condition(partition) for _, partition in table.files],
    )


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _worded(error: Exception, tables: Sequence[TableFiles]) -> UsageError | StorageError:
    message = str(error).strip()
    if any(path in message for table in tables for path, _ in table.files):
        return StorageError(message, fix="A run restores a missing part from its sources.")
    if isinstance(error, duckdb.CatalogException) and "Table with name" in message:
        names = [table.name for table in tables if table.zone == CURATED]
        fix = f"The tables are {', '.join(names[:40])}." if names else "Run the lake first: it has no tables."
        return UsageError(message.partition("!")[0].removeprefix("Catalog Error: "), fix=fix)
    return UsageError(message)
