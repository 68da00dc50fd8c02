"""Entries in a SQLite file, which several processes may share."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lakewright.adapter.store.base import Column, StandardDatabase, T, Transaction, in_key_order, quoted
from lakewright.adapter.store.deadline import check_deadline
from lakewright.errors import ServiceError

_WAIT_SECONDS = 30


class _Transaction(Transaction):
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def rows(self, sql: str, *parameters: int | str | bytes) -> Sequence[Any]:
        return self._connection.execute(sql, parameters).fetchall()


class SqliteDatabase(StandardDatabase):
    bytes_type = "BLOB"

    def __init__(self, path: Path) -> None:
        self.address = str(path)
        self._path = path.absolute()
        self._idle: list[sqlite3.Connection] = []
        self._writing = threading.Lock()  # SQLite makes waiting writers poll; a lock wakes them at once.

    def read(self, work: Callable[[Transaction], T]) -> T:
        return self._transact("BEGIN", work)

    def write(self, work: Callable[[Transaction], T]) -> T:
        with self._writing:
            return self._transact("BEGIN IMMEDIATE", work)

    def define(self, *statements: str) -> None:
        self.write(lambda transaction: [transaction.rows(statement) for statement in statements])

    def has(self, name: str) -> bool:
        sql = "SELECT 1 FROM sqlite_master WHERE name = ? COLLATE NOCASE"
        return bool(self.read(lambda transaction: transaction.rows(sql, name)))

    def all_rows(
        self, name: str, key: Sequence[str] = (), after: Sequence[Any] = ()
    ) -> Iterator[dict[str, Any]]:
        clauses, parameters = in_key_order(list(map(quoted, key)), after)
        with self._connection() as connection:
            cursor = connection.execute(f"SELECT * FROM {quoted(name)}{clauses}", parameters)
            try:
                names = [column[0] for column in cursor.description]
                for row in cursor:
                    yield dict(zip(names, row, strict=True))
            finally:
                cursor.close()

    def extract(self, column: Column) -> str:
        content = f"json_extract(value, '$.{column.kind}')"
        if column.kind == "N":  # One that SQLite would round stays text.
            number = f"CAST({content} AS NUMERIC)"
            exact = f"length({content}) <= 15 OR CAST({number} AS TEXT) = {content}"
            content = f"CASE WHEN {exact} THEN {number} ELSE {content} END"
        attribute = f"CAST(X'{column.attribute.encode().hex()}' AS TEXT)"
        return f"(SELECT {content} FROM json_each(body) WHERE key = {attribute})"

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _transact(self, begin: str, work: Callable[[Transaction], T]) -> T:
        with self._connection() as connection, connection:
            connection.execute(begin)
            result = work(_Transaction(connection))
            check_deadline(self.address)
            return result

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._connect()
            try:
                yield connection
            finally:
                self._idle.append(connection)
        except (sqlite3.Error, OSError) as error:
            raise ServiceError(f"SQLite failed: {error}", self.address) from error

    def _connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(
            self._path, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        deadline = time.monotonic() + _WAIT_SECONDS
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                connection.execute("PRAGMA synchronous = FULL")
                return connection
            except sqlite3.Error as error:
                # Where two processes set up a new file at once, SQLite refuses one without waiting.
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    connection.close()
                    raise
                time.sleep(0.01)
