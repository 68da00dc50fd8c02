"""Entries in Cloud Spanner, in the GoogleSQL dialect. Google's client runs an aborted transaction again."""

import json
import random
import re
import time
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from decimal import Decimal
from functools import cached_property, partial
from typing import Any

from google.api_core.datetime_helpers import DatetimeWithNanoseconds
from google.api_core.exceptions import GoogleAPIError, ResourceExhausted, ServiceUnavailable
from google.api_core.retry import exponential_sleep_generator
from google.auth.exceptions import GoogleAuthError
from google.cloud.spanner_v1 import Client, KeySet, TypeCode, _helpers, param_types
from google.cloud.spanner_v1.database import Database as GoogleDatabase

from lakewright.adapter.store import deadline
from lakewright.adapter.store.base import (
    ENTRIES,
    Column,
    Database,
    EntryId,
    Space,
    T,
    Transaction,
    in_key_order,
)
from lakewright.adapter.values.keys import starting_with
from lakewright.batching import batched
from lakewright.errors import ServiceError

_COLUMNS = ("space", "entry_key", "item_size", "body")
_TYPES = {
    int: param_types.INT64,
    str: param_types.STRING,
    bytes: param_types.BYTES,
    bool: param_types.BOOL,
    float: param_types.FLOAT64,
    Decimal: param_types.NUMERIC,
    date: param_types.DATE,
    DatetimeWithNanoseconds: param_types.TIMESTAMP,
}
_SCHEMA_SECONDS, _ROLLBACK_SECONDS = 600, 2
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 2
_KEYS_AT_ONCE = 500  # A statement may have 950 parameters.
_PAGE_ROWS = 200
_CASTS = {"S": "{}", "BOOL": "SAFE_CAST({} AS BOOL)", "B": "FROM_BASE64({})"}

# Every request on a table reads its entries in these spaces, and one row is served by one Spanner server.
# So each has replicas, which are written with it. A transaction reads any one of them.
_REPLICATED = (Space.TABLES, Space.STREAMS)
_REPLICAS = 16


class _BoundedApi:
    """Wraps Google's gRPC client, so that each call ends by the current deadline and pauses between tries.

    Left alone, the client repeats an unavailable query at once and for ever, and a commit for an hour.
    """

    def __init__(self, api: Any, address: str) -> None:
        self._api = api
        self._address = address

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._api, name)
        return partial(self._call, member) if callable(member) else member

    def execute_streaming_sql(self, **arguments: Any) -> Iterator[Any]:
        """Read the whole result within the call, as a stream fails only while it is read."""
        return iter(self._call(lambda **each: list(self._api.execute_streaming_sql(**each)), **arguments))

    def rollback(self, **arguments: Any) -> None:
        """Try once, even after the deadline. Spanner drops an idle transaction by itself."""
        with suppress(GoogleAPIError):
            self._api.rollback(**arguments, retry=None, timeout=_ROLLBACK_SECONDS)

    def _call(self, method: Callable[..., T], **arguments: Any) -> T:
        pauses = exponential_sleep_generator(_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS)
        limit = deadline.Deadline(deadline.TIMEOUT_SECONDS)
        while True:
            deadline.check_deadline(self._address)
            try:
                return method(**arguments | {"retry": None, "timeout": limit.seconds_left()})
            except (ServiceUnavailable, ResourceExhausted) as error:
                time.sleep(max(0, min(next(pauses), limit.seconds_left())))
                if limit.seconds_left() <= 0:  # As Google's own error, this would be retried again.
                    raise ServiceError(f"Spanner is unavailable: {error.message}", self._address) from error


class _BoundedDatabase(GoogleDatabase):
    @cached_property
    def spanner_api(self) -> _BoundedApi:
        return _BoundedApi(super().spanner_api, f"spanner://{self.name}")


class _Transaction(Transaction):
    """Sends its writes as mutations with the commit. The client takes and gives BYTES as Base64."""

    def __init__(self, handle: Any) -> None:
        self._handle = handle
        self._replica = random.randrange(_REPLICAS)

    def rows(self, sql: str, *parameters: int | str | bytes) -> Sequence[Any]:
        found = _execute(self._handle, sql, parameters)
        return [[b64decode(cell) if isinstance(cell, bytes) else cell for cell in row] for row in found]

    def get(self, space: int, key: bytes) -> str | None:
        return self.get_all([(space, key)]).get((space, key))

    def get_all(self, entry_ids: Sequence[EntryId]) -> dict[EntryId, str]:
        wanted = {
            _replica_id(self._replica, space, key) if space in _REPLICATED else (space, key): (space, key)
            for space, key in entry_ids
        }
        return {wanted[stored]: body for stored, body in self._select(list(wanted)).items()}

    def _select(self, entry_ids: Sequence[EntryId]) -> dict[EntryId, str]:
        bodies: dict[EntryId, str] = {}
        for space in dict.fromkeys(space for space, _ in entry_ids):
            keys = [key for within, key in entry_ids if within == space]
            for some in batched(keys, _KEYS_AT_ONCE):
                marks = ", ".join("?" * len(some))
                sql = f"SELECT entry_key, body FROM {ENTRIES} WHERE space = ? AND entry_key IN ({marks})"
                bodies |= {(space, key): body for key, body in self.rows(sql, int(space), *some)}
        return bodies

    def put(self, space: int, key: bytes, body: str, size: int = 0) -> None:
        rows = [(*stored, size, body) for stored in _primary_keys(space, key)]
        self._handle.insert_or_update(ENTRIES, _COLUMNS, rows)

    def delete(self, space: int, key: bytes) -> None:
        keys = KeySet(keys=_primary_keys(space, key))  # type: ignore[no-untyped-call]
        self._handle.delete(ENTRIES, keys)


class SpannerDatabase(Database):
    def __init__(self, project: str, instance: str, database: str) -> None:
        self.address = f"spanner://projects/{project}/instances/{instance}/databases/{database}"
        # Unless it knows a region, the client asks the metadata server for one, to label its traces.
        _helpers._cloud_region = "global"
        with self._failures():
            client: Any = Client(project=project, disable_builtin_metrics=True)
            self._database: Any = _BoundedDatabase(database, client.instance(instance))  # type: ignore[no-untyped-call]

    def read(self, work: Callable[[Transaction], T]) -> T:
        return self._on_snapshot(lambda snapshot: work(_Transaction(snapshot)))

    def write(self, work: Callable[[Transaction], T]) -> T:
        def transact() -> T:
            result: T = self._database.run_in_transaction(
                lambda handle: work(_Transaction(handle)), timeout_secs=deadline.check_deadline(self.address)
            )
            return result

        with self._failures():
            return deadline.Deadline(deadline.TIMEOUT_SECONDS).run(transact)

    def has(self, name: str) -> bool:
        sql = "SELECT 1 FROM information_schema.tables WHERE table_schema = '' AND LOWER(table_name) = ?"
        return bool(self.read(lambda transaction: transaction.rows(sql, name.lower())))

    def create_entries(self) -> None:
        self._define(
            f"CREATE TABLE IF NOT EXISTS {ENTRIES} (space INT64 NOT NULL, entry_key BYTES(MAX) NOT NULL, "
            "item_size INT64 NOT NULL, body STRING(MAX) NOT NULL) PRIMARY KEY (space, entry_key)"
        )

    def sync_replicas(self) -> None:
        for space, key in self.read(_badly_replicated):
            self.write(partial(_rewrite, space=space, key=key))

    def create_text_table(self, name: str, columns: Sequence[str], key: Sequence[str]) -> None:
        listed = ", ".join(f"{_quoted(column)} STRING(MAX)" for column in columns)
        primary = ", ".join(map(_quoted, key))
        self._define(f"CREATE TABLE IF NOT EXISTS {_quoted(name)} ({listed}) PRIMARY KEY ({primary})")

    def all_rows(
        self, name: str, key: Sequence[str] = (), after: Sequence[Any] = ()
    ) -> Iterator[dict[str, Any]]:
        """Read a SQL table. With a key, each page is a query, so that none outlasts the deadline."""
        while True:
            clauses, parameters = in_key_order(list(map(_quoted, key)), after)
            sql = f"SELECT * FROM {_quoted(name)}{clauses}{f' LIMIT {_PAGE_ROWS}' if key else ''}"
            rows = self._on_snapshot(partial(_named_rows, sql=sql, parameters=parameters))
            yield from rows
            if not key or len(rows) < _PAGE_ROWS:
                return
            last = {column.lower(): cell for column, cell in rows[-1].items()}
            after = [last[column.lower()] for column in key]

    def replace_view(self, name: str, space: int, columns: Sequence[Column]) -> None:
        listed = "".join(f"{_extract(column)} AS {_quoted(column.name)}, " for column in columns)
        self._define(
            f"CREATE OR REPLACE VIEW {_quoted(name)} SQL SECURITY INVOKER AS "
            f"SELECT {listed}e.body AS item_json FROM {ENTRIES} AS e WHERE e.space = {space:d}"
        )

    def drop_view(self, name: str) -> None:
        if self.has(name):
            self._define(f"DROP VIEW {_quoted(name)}")

    def close(self) -> None:
        self._database.close()

    def _on_snapshot(self, work: Callable[[Any], T]) -> T:
        def read() -> T:
            with self._database.snapshot(multi_use=True) as snapshot:
                return work(snapshot)

        with self._failures():
            return deadline.Deadline(deadline.TIMEOUT_SECONDS).run(read)

    def _define(self, statement: str) -> None:
        with self._failures():
            self._database.update_ddl([statement]).result(_SCHEMA_SECONDS)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except GoogleAuthError as error:
            fix = "Run: gcloud auth application-default login"
            raise ServiceError(f"Google's credentials failed: {error}", self.address, fix) from error
        except (GoogleAPIError, TimeoutError) as error:
            raise ServiceError(f"Spanner failed: {error}", self.address) from error


def _replica_id(number: int, space: int, key: bytes) -> EntryId:
    return Space.REPLICAS, bytes([number, space]) + key


def _primary_keys(space: int, key: bytes) -> list[tuple[int, bytes]]:
    """Return those of an entry and of its replicas, as the client takes them."""
    replicas = (_replica_id(number, space, key) for number in range(_REPLICAS) if space in _REPLICATED)
    return [(int(within), b64encode(stored)) for within, stored in ((space, key), *replicas)]


def _badly_replicated(transaction: Transaction) -> set[EntryId]:
    """Find the entries that differ from their first replica, or that exist only in one of the two forms."""
    entries = {((space, each.key), each.body) for space in _REPLICATED for each in transaction.page(space)}
    first = transaction.page(Space.REPLICAS, starting_with(bytes([0])))
    replicas = {((each.key[1], each.key[2:]), each.body) for each in first}
    return {entry_id for entry_id, _ in entries ^ replicas}


def _rewrite(transaction: Transaction, space: int, key: bytes) -> None:
    if (body := Transaction.get(transaction, space, key)) is None:  # the entry itself, and no replica
        transaction.delete(space, key)
    else:
        transaction.put(space, key, body)


def _execute(handle: Any, sql: str, parameters: Sequence[Any]) -> Any:
    named = {f"p{number}": value for number, value in enumerate(parameters)}
    names = iter(named)
    return handle.execute_sql(
        re.sub(r"\?", lambda _: f"@{next(names, '')}", sql),
        params={name: b64encode(each) if isinstance(each, bytes) else each for name, each in named.items()},
        param_types={name: _TYPES[type(each)] for name, each in named.items()},
    )


def _named_rows(snapshot: Any, sql: str, parameters: Sequence[Any]) -> list[dict[str, Any]]:
    found = _execute(snapshot, sql, parameters)
    return [
        {field.name: _native(cell, field.type_) for field, cell in zip(found.fields, row, strict=True)}
        for row in found
    ]


def _extract(column: Column) -> str:
    attribute = "".join(f"\\U{ord(character):08x}" for character in column.attribute)
    arguments = f"(PARSE_JSON(e.body)['{attribute}'], '$.{column.kind}')"
    text = f"JSON_VALUE{arguments}"
    if column.kind != "N":
        return _CASTS[column.kind].format(text) if column.kind in _CASTS else f"JSON_QUERY{arguments}"
    if column.sql_type in ("INT64", "FLOAT64"):
        return f"SAFE_CAST({text} AS {column.sql_type})"
    # A cast to NUMERIC would round to nine places.
    return f"IF(REGEXP_CONTAINS({text}, '[.][0-9]{{10}}'), NULL, SAFE_CAST({text} AS NUMERIC))"


def _native(cell: Any, declared: Any) -> Any:
    if cell is None:
        return None
    if declared.code == TypeCode.ARRAY:
        return [_native(each, declared.array_element_type) for each in cell]
    if declared.code == TypeCode.JSON:
        return json.loads(cell.serialize() or "null")
    return b64decode(cell) if declared.code == TypeCode.BYTES else cell


def _quoted(name: str) -> str:
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"
