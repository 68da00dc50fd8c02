"""The Python API: the command line's verbs. Each loads its libraries when it is first used."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from lakewright.errors import UsageError
from lakewright.extras import needing
from lakewright.storage.base import WAIT_SECONDS, Storage

if TYPE_CHECKING:
    from datetime import datetime

    import pyarrow as pa
    from pyspark.sql import DataFrame, SparkSession

    from lakewright.model import Receipt, RunReport
    from lakewright.profiles.load.run import LoadReport
    from lakewright.report.inspect import Inspection
    from lakewright.report.model import LakeStatus

Result = TypeVar("Result")


class Lake:
    """A lake in a folder, or at an s3://bucket/prefix address."""

    def __init__(self, address: str | os.PathLike[str] | Storage) -> None:
        from lakewright.storage.lakes import open_storage

        self._storage = open_storage(address) if isinstance(address, str | os.PathLike) else address

    def __repr__(self) -> str:
        return f"Lake({self._storage.address!r})"

    @classmethod
    def demo(cls, address: str | os.PathLike[str]) -> Lake:
        """Fill an empty lake's raw zone with messy sample files, ready to be run."""
        from lakewright.demo.lake import fill

        lake = cls(address)
        fill(lake._storage)
        return lake

    def run(
        self,
        tables: Collection[str] = (),
        *,
        engine: Literal["local", "spark"] = "local",
        dry_run: bool = False,
        rebuild: bool = False,
        accept: Collection[str] = (),
        wait_seconds: float = WAIT_SECONDS,
        on_progress: Callable[[str, int, int], None] | None = None,
    ) -> RunReport:
        """Convert what is new or changed, and publish it. Refusals are reported, not raised."""
        from lakewright.pipeline.run import RunOptions, run

        chosen = [tables] if isinstance(tables, str) else tables
        accepted = [accept] if isinstance(accept, str) else accept
        options = RunOptions(wait_seconds, chosen, engine, dry_run, rebuild, on_progress, accepted)
        return run(self._storage, options)

    def query(
        self, sql: str, *, athena: bool = False, limit: int | None = None, as_of: str | datetime | None = None
    ) -> pa.Table:
        """Run DuckDB's SQL over the curated tables and quarantine.<table>, or Athena's over the curated.

        `as_of` is a run's id or a time, at which to read Iceberg tables.
        """
        from lakewright.query.lake import first_rows

        return self._query(sql, athena, partial(first_rows, limit=limit), as_of)

    def export(
        self,
        sql: str,
        file: str | os.PathLike[str],
        *,
        athena: bool = False,
        as_of: str | datetime | None = None,
    ) -> int:
        """Write a query's rows to a .csv, .json, .parquet or .xlsx file, and return their number."""
        from lakewright.query.export import file_writer

        return self._query(sql, athena, file_writer(Path(file)), as_of)

    def _query(
        self,
        sql: str,
        athena: bool,
        consume: Callable[[pa.RecordBatchReader], Result],
        as_of: str | datetime | None,
    ) -> Result:
        from lakewright.query.lake import query, query_athena

        if athena and as_of is not None:
            raise UsageError(
                "Athena has its own way to read the past", fix="Write FOR TIMESTAMP AS OF in the query."
            )
        if athena:
            return consume(query_athena(self._storage, sql).to_reader())
        return query(self._storage, sql, consume, as_of)

    def diff(self, table: str, since: str | datetime, until: str | datetime | None = None) -> pa.Table:
        """Return the rows of an Iceberg table that differ between two runs or times, or since one."""
        from lakewright.query.history import diff

        return diff(self._storage, table, since, until)

    def dataframe(self, spark: SparkSession, table: str) -> DataFrame:
        """Give a table or a model to your own PySpark, as it is published now and with its exact types."""
        with needing("spark", "A DataFrame"):
            from lakewright.derive.spark import dataframe
        from lakewright.query.lake import table_version

        return dataframe(spark, table_version(self._storage, table))

    def link(self, database: str, workgroup: str | None = None) -> None:
        """Have every later run keep this Glue database in step with the lake, which must be on S3."""
        from lakewright.catalog.link import write_link

        write_link(self._storage, database, workgroup)

    def status(self) -> LakeStatus:
        """Return the state of the tables, what is pending or refused, and what the last runs did."""
        from lakewright.report.status import status

        return status(self._storage)

    def report(self) -> str:
        """Return one self-contained HTML page on the lake's health."""
        from lakewright.report.page import render

        return render(self._storage)

    def forget(self, *files: str, dry_run: bool = False, wait_seconds: float = WAIT_SECONDS) -> RunReport:
        """Remove the rows of the sources that these names or patterns match, and never load them again."""
        from lakewright.pipeline.forget import forget

        return forget(self._storage, files, wait_seconds, dry_run)

    def erase(
        self,
        table: str,
        column: str,
        value: object,
        *,
        dry_run: bool = False,
        wait_seconds: float = WAIT_SECONDS,
    ) -> Receipt:
        """Remove the rows that hold this value from a table and all that is made from it, for good."""
        from lakewright.pipeline.erase import erase

        return erase(self._storage, table, column, str(value), wait_seconds, dry_run)

    def load_profiles(
        self, endpoint_url: str | None = None, *, allow_mass_delete: bool = False
    ) -> LoadReport:
        """Make the DynamoDB table match the curated profiles."""
        with needing("graphql", "Loading profiles"):
            from lakewright.profiles.items import TABLE_NAME
            from lakewright.profiles.load.run import load
            from lakewright.profiles.location import TableLocation

        return load(
            TableLocation(self._storage, TABLE_NAME, endpoint_url),
            WAIT_SECONDS,
            allow_mass_delete=allow_mass_delete,
        )


def inspect(file: str | os.PathLike[str], rows: int = 5, whole: bool = False) -> Inspection:
    """Show how a file on this disk would be read, without changing any lake.

    Of a large file only the start is read, unless `whole` is set.
    """
    from lakewright.report.inspect import inspect_file

    return inspect_file(Path(file), rows, whole)
