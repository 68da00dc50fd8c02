"""BatchGetItem and BatchWriteItem."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from lakewright.adapter.errors import invalid
from lakewright.adapter.expressions.nodes import project
from lakewright.adapter.operations.context import Context, Reply
from lakewright.adapter.operations.items import LockedWrite, Read, Write, fetch, has_duplicates, lock_items
from lakewright.adapter.operations.metrics import CapacityMeter, Written, item_collections
from lakewright.adapter.operations.requests import Metered, Projecting
from lakewright.adapter.store.base import Database, Transaction
from lakewright.adapter.store.items import Found
from lakewright.adapter.validation import Request
from lakewright.adapter.values.attributes import Item, canonical_item, item_size

_READS, _WRITES = 100, 25
_REPLY_BYTES = 16 << 20


class _Keys(Projecting):
    keys: list[dict[str, Any]]


class BatchGet(Metered):
    request_items: dict[str, _Keys]


class _WriteRequest(Request):
    put_request: dict[str, Any] | None = None
    delete_request: dict[str, Any] | None = None

    def plan(self, table: str) -> Write:
        if self.put_request and not self.delete_request:
            return Write("put", table, canonical_item(self.put_request["Item"]))
        if self.delete_request and not self.put_request:
            return Write("delete", table, canonical_item(self.delete_request["Key"]))
        raise invalid("A write request must hold exactly one of PutRequest and DeleteRequest")


class BatchWrite(Metered):
    request_items: dict[str, list[_WriteRequest]]


def batch_get_item(context: Context, request: BatchGet) -> Reply:
    if sum(len(wanted.keys) for wanted in request.request_items.values()) > _READS:
        raise invalid("Too many items requested for the BatchGetItem call")
    responses: dict[str, list[Item]] = {}
    unprocessed: dict[str, Any] = {}
    meter = CapacityMeter(request.return_consumed_capacity)
    size = 0
    for name, wanted in request.request_items.items():
        table, paths = context.resolve(name), wanted.parse_projection()
        reads = [Read(table, canonical_item(key), paths) for key in wanted.keys]
        found = fetch(context.databases.of(table), reads)
        _check_distinct(found)
        responses[name], left = [], []
        for key, (_, _, whole) in zip(wanted.keys, found, strict=True):
            item = project(whole or {}, paths)
            size += item_size(item)
            if size > _REPLY_BYTES:
                left.append(key)
                continue
            meter.read(table, whole, wanted.consistent_read)
            if whole is not None:
                responses[name].append(item)
        if left:
            unprocessed[name] = wanted.model_dump(by_alias=True, exclude_unset=True) | {"Keys": left}
    return {"Responses": responses, "UnprocessedKeys": unprocessed} | meter.of_each_table()


def batch_write_item(context: Context, request: BatchWrite) -> Reply:
    if sum(map(len, request.request_items.values())) > _WRITES:
        raise invalid("Too many items requested for the BatchWriteItem call")
    groups: dict[Database, list[Write]] = {}
    for name, listed in request.request_items.items():
        table = context.resolve(name)
        groups.setdefault(context.databases.of(table), []).extend(each.plan(table) for each in listed)
    for database, writes in list(groups.items())[1:]:  # One bad write refuses all, also across instances.
        _check_distinct(database.write(partial(lock_items, writes=writes)))
    written: list[Written] = []
    for database, writes in groups.items():
        written += database.write(partial(_apply_all, writes=writes))
    meter = CapacityMeter(request.return_consumed_capacity)
    for each in written:
        meter.write(each)
    return {"UnprocessedItems": {}} | meter.of_each_table() | item_collections(context, request, written)


def _apply_all(transaction: Transaction, writes: list[Write]) -> list[Written]:
    locked = lock_items(transaction, writes)
    _check_distinct(locked)
    return [each.save(transaction, each.new_item()) for each in locked]


def _check_distinct(items: Sequence[Found | LockedWrite]) -> None:
    if has_duplicates(items):
        raise invalid("Provided list of item keys contains duplicates")
