"""UpdateTimeToLive and DescribeTimeToLive, and the deletion of expired items."""

import time
from collections.abc import Iterator
from functools import partial

from pydantic_core import from_json

from lakewright.adapter.errors import invalid
from lakewright.adapter.operations.context import Context, Reply
from lakewright.adapter.operations.items import Write, lock_items
from lakewright.adapter.operations.tables import NamedTable, change_table, existing_table
from lakewright.adapter.schema import Table
from lakewright.adapter.store.base import EVERYTHING, Transaction
from lakewright.adapter.store.catalog import Databases, find_table, lock_tables
from lakewright.adapter.validation import Request
from lakewright.adapter.values.attributes import Item

_PAGE_ITEMS, _PAGE_BYTES = 200, 1 << 20
_OLDEST_SECONDS = 5 * 365 * 86_400  # DynamoDB takes an earlier time for a mistake, and keeps the item.


class _Specification(Request):
    enabled: bool
    attribute_name: str


class UpdateTimeToLive(NamedTable):
    time_to_live_specification: _Specification


def update_time_to_live(context: Context, request: UpdateTimeToLive) -> Reply:
    wanted = request.time_to_live_specification

    def update(transaction: Transaction) -> Table:
        table = existing_table(transaction, request.table_name)
        if table.ttl_attribute not in (None, wanted.attribute_name):
            raise invalid(
                "TimeToLive is active on a different AttributeName: "
                f"current AttributeName is {table.ttl_attribute}"
            )
        if wanted.enabled == bool(table.ttl_attribute):
            raise invalid(f"TimeToLive is already {'enabled' if wanted.enabled else 'disabled'}")
        return table.changed(ttl_attribute=wanted.attribute_name if wanted.enabled else None)

    change_table(context, request.table_name, update)
    return {"TimeToLiveSpecification": wanted.model_dump(by_alias=True)}


def describe_time_to_live(context: Context, request: NamedTable) -> Reply:
    attribute = request.load(context).ttl_attribute
    enabled = {"TimeToLiveStatus": "ENABLED", "AttributeName": attribute}
    return {"TimeToLiveDescription": enabled if attribute else {"TimeToLiveStatus": "DISABLED"}}


def expire_items(databases: Databases) -> Iterator[None]:
    """Scan each table that has a TTL, and delete its expired items. Yield after each page."""
    for table in databases.tables():
        database, rest = databases.of(table.name), EVERYTHING
        read_page = partial(Transaction.page, space=table.space, count=_PAGE_ITEMS, size=_PAGE_BYTES)
        while table.ttl_attribute and (entries := database.read(partial(read_page, key_range=rest))):
            items = (from_json(entry.body) for entry in entries)
            if expired := [table.key_of(item) for item in items if _is_expired(table, item)]:
                database.write(partial(_delete_if_expired, scanned=table, keys=expired))
            rest = rest.after(entries[-1].key)
            yield


def _delete_if_expired(transaction: Transaction, scanned: Table, keys: list[Item]) -> None:
    """Check again under locks, as the table or an item may have changed since the scan."""
    lock_tables(transaction, [scanned.name])
    table = find_table(transaction, scanned.name)
    if table and table.space == scanned.space:
        for locked in lock_items(transaction, [Write("delete", table.name, key) for key in keys]):
            if locked.old and _is_expired(table, locked.old):
                locked.save(transaction, None)


def _is_expired(table: Table, item: Item) -> bool:
    seconds = item.get(table.ttl_attribute or "", {}).get("N")
    return seconds is not None and 0 < time.time() - float(seconds) < _OLDEST_SECONDS
