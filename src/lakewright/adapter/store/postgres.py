"""Entries in PostgreSQL.

Writers take advisory locks, which also cover keys that have no row yet. Under contention they queue, where
serializable transactions would abort one another.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from decimal import Decimal
from functools import partial
from itertools import count
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import DeadlockDetected, SerializationFailure
from psycopg.rows import dict_row
from psycopg.types.json import set_json_loads
from psycopg_pool import ConnectionPool

from lakewright.adapter.store.base import (
    ENTRIES,
    Column,
    EntryId,
    StandardDatabase,
    T,
    Transaction,
    in_key_order,
    quoted,
)
from lakewright.adapter.store.deadline import check_deadline
from lakewright.adapter.values.keys import digest
from lakewright.errors import ServiceError, UsageError

_CONNECTIONS = 16
_ATTEMPTS = 10
_WAIT_SECONDS = 10

# PostgreSQL's JSON operators fail on a document with a zero character anywhere in it.
_DOCUMENT = r"replace(replace(body, E'\\\\', E'\\u005c'), E'\\u0000', E'\\ufffd')::json"
_CASTS = {"S": "{}", "N": "({})::numeric", "BOOL": "({})::boolean", "B": "decode({}, 'base64')"}


class _Transaction(Transaction):
    """Buffers statements that return nothing, and sends them with the next query in one round trip."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._cursor = connection.cursor(binary=True)
        self._waiting: list[tuple[str, Sequence[int | str | bytes]]] = []

    def rows(self, sql: str, *parameters: int | str | bytes) -> Sequence[Any]:
        statements, self._waiting = [*self._waiting, (sql, parameters)], []
        with self._cursor.connection.pipeline() if len(statements) > 1 else nullcontext():
            for text, values in statements:
                self._cursor.execute(text.replace("?", "%s") if values else text, values or None)
        return [] if self._cursor.rownumber is None else self._cursor.fetchall()

    def execute(self, sql: str, *parameters: int | str | bytes) -> None:
        self._waiting.append((sql, parameters))

    def get_all(self, entry_ids: Sequence[EntryId]) -> dict[EntryId, str]:
        # With IN or a join, the planner may walk through a space that it takes for small.
        body = f"SELECT body FROM {ENTRIES} WHERE space = s AND entry_key = k"
        listed = ", ".join(["(?, ?)"] * len(entry_ids))
        sql = f"SELECT s, k, ({body}) FROM (VALUES {listed}) AS wanted (s, k)"
        found = self.rows(sql, *(part for space, key in entry_ids for part in (int(space), key)))
        return {(space, key): body for space, key, body in found if body is not None}

    def lock(self, entry_ids: Iterable[EntryId], shared: bool = False) -> None:
        locks = sorted(
            int.from_bytes(digest(space.to_bytes(8) + key)[:8], signed=True) for space, key in entry_ids
        )
        call = "pg_advisory_xact_lock_shared(?)" if shared else "pg_advisory_xact_lock(?)"
        if locks:
            self.execute(f"SELECT {', '.join([call] * len(locks))}", *locks)


class PostgresDatabase(StandardDatabase):
    bytes_type = "BYTEA"

    def __init__(self, url: str) -> None:
        given = _parse(url)
        server = ":".join(str(given[part]) for part in ("host", "port") if part in given)
        self.address = f"postgresql://{server}/{given.get('dbname', '')}"
        options: dict[str, Any] = {"connect_timeout": _WAIT_SECONDS, **given}
        options |= {"autocommit": True, "client_encoding": "UTF8"}
        # A pool only logs why it cannot connect, and keeps trying.
        with self._failures(), psycopg.connect(**options) as first:
            if first.info.parameter_status("server_encoding") != "UTF8":
                raise UsageError("The database's encoding is not UTF8", self.address, "Name one whose is.")
        self._pool = ConnectionPool(
            configure=_plan_by_key,
            kwargs=options,
            min_size=1,
            max_size=_CONNECTIONS,
            timeout=_WAIT_SECONDS,
            open=True,
        )

    def read(self, work: Callable[[Transaction], T]) -> T:
        return self._transact("REPEATABLE READ READ ONLY", work)

    def get_all(self, entry_ids: Sequence[EntryId]) -> dict[EntryId, str]:
        with self._failures(), self._connection() as connection:
            return _Transaction(connection).get_all(entry_ids)  # One statement has one snapshot.

    def write(self, work: Callable[[Transaction], T]) -> T:
        return self._transact("READ COMMITTED", work)

    def define(self, *statements: str) -> None:
        def run(transaction: _Transaction) -> None:
            transaction.lock([(0, b"")])  # IF NOT EXISTS is not safe against a server that starts beside us.
            # A DROP makes psycopg discard its prepared statements, which is not safe within a pipeline.
            transaction.rows("SELECT 1")
            for statement in statements:
                transaction.rows(statement)

        self._transact("READ COMMITTED", run)

    def has(self, name: str) -> bool:
        return self._relation(name) is not None

    def all_rows(
        self, name: str, key: Sequence[str] = (), after: Sequence[Any] = ()
    ) -> Iterator[dict[str, Any]]:
        relation = self._relation(name) or quoted(name)
        with (
            self._failures(),
            self._connection() as connection,
            connection.transaction(),
            connection.cursor("all_rows", row_factory=dict_row) as cursor,
        ):
            set_json_loads(partial(json.loads, parse_float=Decimal), cursor)
            columns = connection.execute(f"SELECT * FROM {relation} LIMIT 0").description or ()
            spelled = {column.name.lower(): quoted(column.name) for column in columns}
            ordered = [spelled.get(column.lower(), quoted(column)) for column in key]
            clauses, parameters = in_key_order(ordered, after, " NULLS FIRST")
            sql = f"SELECT * FROM {relation}{clauses}"
            yield from cursor.execute(sql.replace("%", "%%").replace("?", "%s"), parameters)

    def extract(self, column: Column) -> str:
        attribute = f"convert_from(decode('{column.attribute.encode().hex()}', 'hex'), 'UTF8')"
        return _CASTS.get(column.kind, "({})::json").format(f"{_DOCUMENT} -> {attribute} ->> '{column.kind}'")

    def close(self) -> None:
        self._pool.close()

    def _relation(self, name: str) -> str | None:
        """Find the SQL name of a table or view, as given or in lower case."""
        sql = "SELECT coalesce(to_regclass(?), to_regclass(?))::text"
        rows = self.read(lambda reading: reading.rows(sql, quoted(name), quoted(name.lower())))
        found: str | None = rows[0][0]
        return found

    def _transact(self, isolation: str, work: Callable[[_Transaction], T]) -> T:
        attempts = count(1)
        with self._failures():
            while True:
                try:
                    with self._connection() as connection:
                        transaction = _Transaction(connection)
                        transaction.execute(f"BEGIN ISOLATION LEVEL {isolation}")
                        result = work(transaction)
                        check_deadline(self.address)
                        transaction.rows("COMMIT")
                        return result
                except (DeadlockDetected, SerializationFailure):
                    if next(attempts) == _ATTEMPTS:
                        raise

    @contextmanager
    def _connection(self) -> Iterator[psycopg.Connection[Any]]:
        with self._pool.connection() as connection:
            try:
                yield connection
            except psycopg.OperationalError:
                # After a restart the idle ones are dead too, and each would fail a retry.
                if connection.closed:
                    self._pool.check()
                raise

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            reason = error.diag.message_primary or str(error).partition("\n")[0]
            raise ServiceError(f"PostgreSQL failed: {reason}", self.address) from error


def _plan_by_key(connection: psycopg.Connection[Any]) -> None:
    """Make the planner use the primary key, which it may avoid when its statistics are out of date."""
    connection.execute(
        "SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off; "
        "SET plan_cache_mode = force_generic_plan"
    )


def _parse(url: str) -> dict[str, Any]:
    """Parse a URL. Refuse an unescaped / or @ in the password, which libpq would leak in its errors."""
    try:
        given = conninfo_to_dict(url)
    except psycopg.Error:  # Its message quotes the URL.
        given = None
    ports = str((given or {}).get("port", ""))
    if given is None or "@" in f"{given.get('host')}{given.get('dbname')}" or ports.strip("0123456789,"):
        raise UsageError(
            "The PostgreSQL URL cannot be read",
            fix="Write postgresql://USER@HOST:PORT/DATABASE, with the password in PGPASSWORD or ~/.pgpass.",
        )
    return given
