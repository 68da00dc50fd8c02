"""Load and save table definitions, and find the database that holds each table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from lakewright.adapter.errors import invalid, not_found
from lakewright.adapter.schema import Table
from lakewright.adapter.store.base import ENTRIES, Database, EntryId, Space, Transaction
from lakewright.errors import UsageError

FORMAT_VERSION = 1
_VERSION_KEY = b"version"


@dataclass(frozen=True)
class Databases:
    """One database, or with Spanner one for each instance."""

    default: Database
    by_table: Mapping[str, Database] = field(default_factory=dict)
    """The database of each table that has its own, by the table's SQL name."""

    def of(self, table: str) -> Database:
        return self.by_table.get(sql_name(table), self.default)

    def shared_by(self, tables: Iterable[str]) -> Database:
        database, *others = set(map(self.of, tables))
        if others:
            raise invalid("The tables of one transaction must lie on the same Spanner instance")
        return database

    def all(self) -> list[Database]:
        return list(dict.fromkeys([self.default, *self.by_table.values()]))

    def tables(self) -> list[Table]:
        found = (
            table
            for database in self.all()
            for table in database.read(all_tables)
            if self.of(table.name) is database
        )
        return sorted(found, key=lambda table: table.name)

    def prepare(self) -> None:
        """Make the table of entries where there is none, and check its version."""
        for database in self.all():
            _prepare(database)

    def close(self) -> None:
        for database in self.all():
            database.close()


def sql_name(table: str) -> str:
    """Return the name under which the original keeps a table."""
    return table.replace("-", "_")


def all_tables(transaction: Transaction) -> list[Table]:
    return [_parse(entry.body) for entry in transaction.page(Space.TABLES)]


def table_entry_id(name: str) -> EntryId:
    return Space.TABLES, name.encode()


def find_table(transaction: Transaction, name: str) -> Table | None:
    body = transaction.get(*table_entry_id(name))
    return None if body is None else _parse(body)


def load_table(transaction: Transaction, name: str) -> Table:
    """Read a table's current definition, or raise ResourceNotFoundException."""
    return table_from(transaction.get(*table_entry_id(name)))


def table_from(body: str | None) -> Table:
    if body is None:
        raise not_found()
    return _parse(body)


def lock_tables(transaction: Transaction, names: Iterable[str], exclusive: bool = False) -> None:
    """Lock table definitions: shared to write items, exclusive to change the definition."""
    transaction.lock(map(table_entry_id, names), shared=not exclusive)


def save_table(transaction: Transaction, table: Table) -> None:
    transaction.put(*table_entry_id(table.name), table.model_dump_json())


@lru_cache(maxsize=1024)
def _parse(body: str) -> Table:
    return Table.model_validate_json(body)


def _prepare(database: Database) -> None:
    if not database.has(ENTRIES):
        database.create_entries()
    version = database.read(lambda transaction: transaction.get(Space.FORMAT, _VERSION_KEY))
    if version is None:
        database.write(lambda transaction: transaction.put(Space.FORMAT, _VERSION_KEY, str(FORMAT_VERSION)))
    elif version != str(FORMAT_VERSION):
        raise UsageError(
            f"The data has format version {version}, and this Lakewright reads version {FORMAT_VERSION}",
            database.address,
            "Upgrade Lakewright.",
        )
    database.sync_replicas()
