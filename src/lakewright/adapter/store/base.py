"""The storage model: one SQL table of entries, ordered by space and key.

Each DynamoDB table and each index has a space of its own, and so has each kind of bookkeeping. Creating a
table or an index is therefore an ordinary transaction, also on Spanner, and every read is a range of the
primary key.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from typing import Any, NamedTuple, TypeVar

from lakewright.adapter.values.keys import KeyRange

T = TypeVar("T")
EntryId = tuple[int, bytes]
"""A space and a key."""

ENTRIES = "lakewright_entries"
EVERYTHING = KeyRange()

_FIRST_FETCH, _LARGEST_FETCH = 32, 512
_SELECT = f"SELECT entry_key, item_size, body FROM {ENTRIES} WHERE space = ?"
_IN_RANGE = "entry_key >= ? AND entry_key < ?"
_RANGE = f"{_SELECT} AND {_IN_RANGE} ORDER BY entry_key"


class Space(IntEnum):
    FORMAT = 1
    TABLES = 2
    VIEWS = 3
    JOBS = 4
    TOKENS = 5
    STREAMS = 6
    CHANGES = 7
    LEASES = 8
    IMPORTS = 9
    REPLICAS = 10


class Entry(NamedTuple):
    key: bytes
    size: int
    body: str


class Column(NamedTuple):
    """A column of a table's view. `attribute` is arbitrary user text, and must be escaped in SQL."""

    name: str
    attribute: str
    kind: str
    sql_type: str = ""


class Transaction(ABC):
    """One database transaction. Its reads need not see its own writes."""

    @abstractmethod
    def rows(self, sql: str, *parameters: int | str | bytes) -> Sequence[Any]:
        """Run a query that has a `?` for each parameter."""

    def execute(self, sql: str, *parameters: int | str | bytes) -> None:
        """Run a statement that returns nothing. A backend may hold it back until its next query."""
        self.rows(sql, *parameters)

    def put(self, space: int, key: bytes, body: str, size: int = 0) -> None:
        self.execute(
            f"INSERT INTO {ENTRIES} (space, entry_key, item_size, body) VALUES (?, ?, ?, ?) "
            "ON CONFLICT (space, entry_key) "
            "DO UPDATE SET item_size = excluded.item_size, body = excluded.body",
            int(space),
            key,
            size,
            body,
        )

    def delete(self, space: int, key: bytes) -> None:
        self.execute(f"DELETE FROM {ENTRIES} WHERE space = ? AND entry_key = ?", int(space), key)

    def lock(self, entry_ids: Iterable[EntryId], shared: bool = False) -> None:  # noqa: B027
        """Lock these entries, present or not, until the commit. Serializable backends do nothing."""

    def get(self, space: int, key: bytes) -> str | None:
        found = self.rows(f"{_SELECT} AND entry_key = ?", int(space), key)
        return found[0][2] if found else None

    def get_all(self, entry_ids: Sequence[EntryId]) -> dict[EntryId, str]:
        """Return the bodies of the entries that exist. Remote backends fetch them in one round trip."""
        return {entry_id: body for entry_id in entry_ids if (body := self.get(*entry_id)) is not None}

    def get_locked(self, space: int, key: bytes) -> str | None:
        self.lock([(space, key)])
        return self.get(space, key)

    def page(
        self,
        space: int,
        key_range: KeyRange = EVERYTHING,
        count: int | None = None,
        size: int | None = None,
        backwards: bool = False,
    ) -> list[Entry]:
        """Read entries in order, until there are `count` of them or they have reached `size`."""
        sql = f"{_RANGE}{' DESC' if backwards else ''} LIMIT ?"
        entries: list[Entry] = []
        total, fetch = 0, _FIRST_FETCH
        while True:
            fetch = min(fetch, count - len(entries)) if count else fetch
            found = self.rows(sql, int(space), *key_range, fetch)
            for entry in map(Entry._make, found):
                entries.append(entry)
                total += entry.size
                if len(entries) == count or (size and total >= size):
                    return entries
            if len(found) < fetch:
                return entries
            key_range = key_range.after(entries[-1].key, backwards)
            # Ask for about as many as will fit, so that large items are not fetched in vain.
            fitting = (size - total) * len(entries) // total + 1 if size and total else _LARGEST_FETCH
            fetch = min(fitting, _LARGEST_FETCH)

    def count_and_size(self, space: int, key_range: KeyRange = EVERYTHING) -> tuple[int, int]:
        """Return the number and the total size of the entries."""
        sql = f"SELECT COUNT(*), SUM(item_size) FROM {ENTRIES} WHERE space = ? AND {_IN_RANGE}"
        ((count, size),) = self.rows(sql, space, *key_range)
        return count, int(size or 0)


class Database(ABC):
    """A storage backend, safe to share between threads. Failures are raised as ServiceError."""

    address: str
    """The URL or path for messages, without any password."""

    @abstractmethod
    def read(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` on one snapshot."""

    def get_all(self, entry_ids: Sequence[EntryId]) -> dict[EntryId, str]:
        """Return the bodies of the entries that exist, from one snapshot."""
        return self.read(lambda transaction: transaction.get_all(entry_ids))

    @abstractmethod
    def write(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` and commit durably, unless it raises or the deadline passes. An abort runs it again."""

    @abstractmethod
    def has(self, name: str) -> bool:
        """Say whether there is a SQL table or view of this name."""

    @abstractmethod
    def create_entries(self) -> None: ...

    def sync_replicas(self) -> None:  # noqa: B027
        """Bring any replicas in line with their entries, which 0.2.0 wrote alone. Only Spanner has them."""

    @abstractmethod
    def create_text_table(self, name: str, columns: Sequence[str], key: Sequence[str]) -> None: ...

    @abstractmethod
    def all_rows(
        self, name: str, key: Sequence[str] = (), after: Sequence[Any] = ()
    ) -> Iterator[dict[str, Any]]:
        """Read a SQL table in the order of its `key` columns, past `after`. A large one needs a key."""

    @abstractmethod
    def replace_view(self, name: str, space: int, columns: Sequence[Column]) -> None: ...

    @abstractmethod
    def drop_view(self, name: str) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


def in_key_order(key: Sequence[str], after: Sequence[Any], nulls: str = "") -> tuple[str, list[Any]]:
    """Return the clauses, and their parameters, that select the rows whose key is greater than `after`.

    `key` holds quoted column names. Nulls must sort first, and `nulls` is the SQL for that, if any is needed.
    """
    condition = ""
    parameters: list[Any] = []
    for column, value in reversed(list(zip(key, after, strict=False))):
        if value is None:
            greater, equal, own = f"{column} IS NOT NULL", f"{column} IS NULL", []
        else:
            greater, equal, own = f"{column} > ?", f"{column} = ?", [value]
        parameters = own * 2 + parameters if condition else own
        condition = f"({greater} OR ({equal} AND {condition}))" if condition else greater
    order = ", ".join(f"{column}{nulls}" for column in key)
    return (f" WHERE {condition}" if condition else "") + (f" ORDER BY {order}" if order else ""), parameters


class StandardDatabase(Database):
    """The statements that SQLite and PostgreSQL share."""

    bytes_type: str

    @abstractmethod
    def define(self, *statements: str) -> None:
        """Change the schema, in one transaction."""

    @abstractmethod
    def extract(self, column: Column) -> str:
        """Return the SQL that takes an attribute out of `body`."""

    def create_entries(self) -> None:
        self.define(
            f"CREATE TABLE IF NOT EXISTS {ENTRIES} (space BIGINT NOT NULL, entry_key {self.bytes_type} "
            "NOT NULL, item_size BIGINT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (space, entry_key))"
        )

    def create_text_table(self, name: str, columns: Sequence[str], key: Sequence[str]) -> None:
        # In lower case, PostgreSQL finds the names however a user spells them without quotes.
        listed = "".join(f"{quoted(column.lower())} TEXT, " for column in columns)
        primary = ", ".join(quoted(column.lower()) for column in key)
        self.define(f"CREATE TABLE IF NOT EXISTS {quoted(name)} ({listed}PRIMARY KEY ({primary}))")

    def replace_view(self, name: str, space: int, columns: Sequence[Column]) -> None:
        listed = "".join(f"{self.extract(column)} AS {quoted(column.name)}, " for column in columns)
        self.define(
            f"DROP VIEW IF EXISTS {quoted(name)}",
            f"CREATE VIEW {quoted(name)} AS SELECT {listed}body AS item_json "
            f"FROM {ENTRIES} WHERE space = {space:d}",
        )

    def drop_view(self, name: str) -> None:
        self.define(f"DROP VIEW IF EXISTS {quoted(name)}")


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
