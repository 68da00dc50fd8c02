"""A SQL view for each table, which shows its declared attributes as typed columns."""

import json
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, count

from lakewright.adapter.schema import Table
from lakewright.adapter.store.base import Column, Database, Space, Transaction
from lakewright.adapter.store.catalog import find_table, sql_name
from lakewright.adapter.values.attributes import to_json
from lakewright.errors import ServiceError

ColumnMap = Mapping[str, Sequence[Column]]
"""The columns that dynamodb_adapter_table_ddl gives to each table, by the table's SQL name."""

_NAME_LENGTH = 52  # PostgreSQL keeps 63 characters, and there may be a suffix.
_log = logging.getLogger(__name__)


def tables_with_views(database: Database) -> set[str]:
    return {entry.key.decode() for entry in database.read(lambda transaction: transaction.page(Space.VIEWS))}


def sync_view(database: Database, name: str, column_map: ColumnMap) -> None:
    """Make, renew or drop a table's view. Requests do not depend on it, so a failure is only logged."""
    try:
        _sync(database, name, column_map.get(sql_name(name), ()))
    except ServiceError as error:
        _log.warning("The SQL view of %s is out of date. %s", name, error)


def _sync(database: Database, name: str, mapped: Sequence[Column]) -> None:
    key = name.encode()
    table, stored = database.read(lambda reading: (find_table(reading, name), reading.get(Space.VIEWS, key)))
    if table is None:
        if stored:
            database.drop_view(json.loads(stored)["name"])
            database.write(lambda transaction: transaction.delete(Space.VIEWS, key))
        return
    view = json.loads(stored)["name"] if stored else _reserve_name(database, name)
    columns = _columns(table, mapped)
    wanted = to_json({"name": view, "space": table.space, "columns": columns})
    if wanted != stored:
        database.replace_view(view, table.space, columns)
        database.write(lambda transaction: transaction.put(Space.VIEWS, key, wanted))


def _reserve_name(database: Database, table: str) -> str:
    def reserve(transaction: Transaction, view: str) -> str | None:
        transaction.lock([(Space.VIEWS, b"")])
        names = {entry.key: json.loads(entry.body)["name"] for entry in transaction.page(Space.VIEWS)}
        if table.encode() in names:
            return str(names[table.encode()])
        if view in names.values():
            return None
        transaction.put(Space.VIEWS, table.encode(), to_json({"name": view}))
        return view

    free = (view for view in _candidates(f"{_identifier(table).lower()}_view") if not database.has(view))
    return next(filter(None, (database.write(partial(reserve, view=view)) for view in free)))


def _columns(table: Table, mapped: Sequence[Column]) -> list[Column]:
    by_attribute = {column.attribute: column for column in mapped}
    kinds = table.key_kinds | {column.attribute: column.kind for column in mapped} | table.declared
    taken = {"item_json"}
    columns = {}
    # Mapped columns have the first pick of names.
    for attribute in sorted(kinds, key=lambda attribute: attribute not in by_attribute):
        column = by_attribute.get(attribute) or Column(attribute, attribute, "")
        name = next(name for name in _candidates(_identifier(column.name)) if name.lower() not in taken)
        taken.add(name.lower())
        columns[attribute] = column._replace(name=name, kind=table.key_kinds.get(attribute, kinds[attribute]))
    return [columns[attribute] for attribute in kinds]


def _identifier(text: str) -> str:
    word = re.sub(r"[^A-Za-z0-9_]", "_", text)
    is_usable = word[:1].isalpha() and not word.lower().startswith("sqlite_")
    return (word if is_usable else f"x{word}")[:_NAME_LENGTH]


def _candidates(name: str) -> Iterator[str]:
    return chain([name], (f"{name}_{number}" for number in count(2)))
