"""GetItem, PutItem, UpdateItem and DeleteItem. Batches and transactions use the same reads and writes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lakewright.adapter.errors import RequestError, invalid, invalid_parameter, item_too_large
from lakewright.adapter.expressions import legacy
from lakewright.adapter.expressions.nodes import Action, Call, Path, matches, project, updated
from lakewright.adapter.operations import requests
from lakewright.adapter.operations.context import Context, Reply
from lakewright.adapter.operations.metrics import CapacityMeter, Written, item_collections
from lakewright.adapter.schema import Table
from lakewright.adapter.store.base import Database, EntryId, Space, Transaction
from lakewright.adapter.store.catalog import lock_tables
from lakewright.adapter.store.items import Found, load_items, save_item
from lakewright.adapter.streams.outbox import is_recording, record_change, stream_entry_id
from lakewright.adapter.values.attributes import ITEM_BYTES, Item, canonical_item, item_size


@dataclass(frozen=True)
class Write:
    verb: str
    """put, update, delete or check"""
    table: str
    given: Item
    """The item of a put, or else the key."""
    condition: Call | None = None
    actions: list[Action] = field(default_factory=list)
    returns_old_on_failure: bool = False
    may_create: bool = True

    def __post_init__(self) -> None:
        if self.verb == "put" and item_size(self.given) > ITEM_BYTES:
            raise item_too_large()

    def locate(self, table: Table) -> bytes:
        (table.check_item if self.verb == "put" else table.check_key)(self.given)
        table.check_paths(action.path for action in self.actions)
        for action in self.actions:
            if action.path[0] in self.given:
                raise invalid_parameter(
                    f"Cannot update attribute {action.path[0]}. This attribute is part of the key"
                )
            if action.verb == "set" and isinstance(action.operand, dict) and len(action.path) == 1:
                for index in table.indexes:
                    index.check_keys_present_in({str(action.path[0]): action.operand})
        return table.encode(self.given)


@dataclass(frozen=True)
class LockedWrite:
    """A write with its current item, which is locked until the commit."""

    write: Write
    table: Table
    key: bytes
    old: Item | None
    streamed: bool

    def new_item(self) -> Item | None:
        write = self.write
        if write.condition and not matches(self.old or {}, write.condition):
            returned = {"Item": self.old} if self.old and write.returns_old_on_failure else {}
            raise RequestError(
                "ConditionalCheckFailedException", "The conditional request failed", 400, **returned
            )
        if write.verb != "update":
            return {"put": write.given, "delete": None, "check": self.old}[write.verb]
        if self.old is None and not write.may_create:
            return None
        new = updated(self.old or write.given, write.actions)
        self.table.check_item(new, before=self.old)
        if item_size(new) > ITEM_BYTES:
            raise item_too_large(updating=True)
        return new

    def save(self, transaction: Transaction, new: Item | None) -> Written:
        if new != self.old:
            save_item(transaction, self.table, self.key, self.old, new)
            if self.streamed:
                record_change(transaction, self.table, self.key, self.old, new)
        return Written(self.table, self.write.given[self.table.partition.name], self.old, new)


def plan(
    context: Context, request: requests.Put | requests.Update | requests.Delete | requests.Check
) -> Write:
    """Validate a request to write one item, and parse its expressions."""
    parser = request.parser()
    given = canonical_item(request.item if isinstance(request, requests.Put) else request.key)
    if not isinstance(request, requests.Update) and request.return_values not in ("NONE", "ALL_OLD"):
        raise invalid("ReturnValues can only be ALL_OLD or NONE")
    actions: list[Action] = []
    may_create = True
    if isinstance(request, requests.Update):
        actions = parser.update(request.update_expression) or legacy.actions(request.attribute_updates)
        # In the older form alone, deletions from a missing item do not create it.
        may_create = {each.action for each in (request.attribute_updates or {}).values()} != {"DELETE"}
    condition = request.condition(parser)
    parser.check_all_used()
    returns_old = request.return_values_on_condition_check_failure == "ALL_OLD"
    verb = type(request).__name__.lower()
    return Write(
        verb, context.resolve(request.table_name), given, condition, actions, returns_old, may_create
    )


def lock_items(transaction: Transaction, writes: Sequence[Write]) -> list[LockedWrite]:
    """Lock and read the items that are to be written."""
    streams = {write.table: stream_entry_id(write.table) for write in writes}
    streamed: dict[str, bool] = {}

    def get_locked(entry_ids: Sequence[EntryId]) -> dict[EntryId, str]:
        transaction.lock(entry_id for entry_id in entry_ids if entry_id[0] != Space.TABLES)
        bodies = transaction.get_all([*entry_ids, *streams.values()])
        streamed.update((name, is_recording(bodies.get(entry_id))) for name, entry_id in streams.items())
        return bodies

    lock_tables(transaction, streams)
    found = load_items(get_locked, [(write.table, write.locate) for write in writes])
    return [
        LockedWrite(write, *each, streamed[write.table]) for write, each in zip(writes, found, strict=True)
    ]


class Read(NamedTuple):
    table: str
    key: Item
    paths: list[Path] | None

    @classmethod
    def of(cls, context: Context, request: requests.Get) -> "Read":
        return cls(
            context.resolve(request.table_name), canonical_item(request.key), request.parse_projection()
        )

    def locate(self, table: Table) -> bytes:
        table.check_key(self.key)
        table.check_paths(self.paths or [])
        return table.encode(self.key)


def get_item(context: Context, request: requests.Get) -> Reply:
    read = Read.of(context, request)
    ((_, _, item),) = fetch(context.databases.of(read.table), [read])
    meter = CapacityMeter(request.return_consumed_capacity)
    meter.read(read.table, item, request.consistent_read)
    return ({} if item is None else {"Item": project(item, read.paths)}) | meter.of_one_table()


def write_item(context: Context, request: requests.Put | requests.Update | requests.Delete) -> Reply:
    write = plan(context, request)

    def apply(transaction: Transaction) -> Written:
        (locked,) = lock_items(transaction, [write])
        return locked.save(transaction, locked.new_item())

    written = context.databases.of(write.table).write(apply)
    extent, _, age = request.return_values.partition("_")
    item = {"OLD": written.old, "NEW": written.new}.get(age)
    if item and extent == "UPDATED":
        item = project(item, [each.path for each in write.actions if age == "OLD" or each.verb != "remove"])
    meter = CapacityMeter(request.return_consumed_capacity)
    meter.write(written)
    reply = ({"Attributes": item} if item else {}) | meter.of_one_table()
    for member, by_table in item_collections(context, request, [written]).items():
        (reply[member],) = by_table[write.table]
    return reply


def fetch(database: Database, reads: Sequence[Read]) -> list[Found]:
    """Read whole items from one snapshot."""
    return load_items(database.get_all, [(read.table, read.locate) for read in reads])


def has_duplicates(items: Sequence[Found | LockedWrite]) -> bool:
    return len({(each.table.space, each.key) for each in items}) < len(items)
