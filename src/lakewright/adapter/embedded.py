"""The adapter within the caller's process, on a SQLite file."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lakewright import aws
from lakewright.adapter.operations.context import Context
from lakewright.adapter.operations.time_to_live import expire_items
from lakewright.adapter.operations.transactions import delete_expired_tokens
from lakewright.adapter.protocol import answer
from lakewright.adapter.store.catalog import Databases
from lakewright.adapter.store.items import run_jobs
from lakewright.adapter.store.sqlite import SqliteDatabase

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient


@contextmanager
def open_client(path: Path) -> Iterator[DynamoDBClient]:
    """Give a boto3 client that opens no socket. Threads may share it, and processes the file.

    The file and its folder are made if need be. If SQLite fails, a call raises ServiceError.
    """
    with closing(Databases(SqliteDatabase(path))) as databases:
        databases.prepare()
        run_jobs(databases.default)
        delete_expired_tokens(databases.default)
        for _ in expire_items(databases):
            pass
        with closing(aws.dynamodb_in_process(partial(answer, Context(databases)))) as client:
            yield client
