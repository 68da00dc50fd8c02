"""Read and write items, and keep their indexes in step.

A write does that in its own transaction. Filling a new index, or purging a deleted table or index, is too
large for one, and so is a job: it is stored with its progress, and any process can resume it.
"""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from pydantic_core import from_json

from lakewright.adapter.errors import RequestError
from lakewright.adapter.schema import Stored, Table
from lakewright.adapter.store.base import EVERYTHING, Database, Entry, EntryId, Space, Transaction
from lakewright.adapter.store.catalog import find_table, lock_tables, save_table, table_entry_id, table_from
from lakewright.adapter.values import keys
from lakewright.adapter.values.attributes import Item, item_size, to_json

Lookup = tuple[str, Callable[[Table], bytes]]
"""A table's name, and a function that validates and encodes an item's key, given the definition."""

_CACHED_TABLES = 1024
_table_cache: dict[str, Table] = {}
_STEP_ENTRIES, _STEP_BYTES = 200, 4 << 20


class Found(NamedTuple):
    table: Table
    key: bytes
    item: Item | None


def load_items(
    get_all: Callable[[Sequence[EntryId]], Mapping[EntryId, str]], wanted: Sequence[Lookup]
) -> list[Found]:
    """Read items and their tables' definitions in one round trip.

    A key depends on the definition, so this uses the cached one, and retries if that is out of date.
    """
    names = {name: table_entry_id(name) for name, _ in wanted}
    tables = {name: table for name in names if (table := _table_cache.get(name))}
    while True:
        entry_ids, failure = [], None
        try:
            if len(tables) == len(names):
                entry_ids = [(tables[name].space, locate(tables[name])) for name, locate in wanted]
        except RequestError as error:
            failure = error
        bodies = get_all([*names.values(), *entry_ids])
        current = {name: table_from(bodies.get(entry_id)) for name, entry_id in names.items()}
        if current == tables:
            break
        tables = current
        if len(_table_cache) >= _CACHED_TABLES:
            _table_cache.clear()
        _table_cache.update(current)
    if failure:
        raise failure
    return [
        Found(tables[name], entry_id[1], from_json(bodies[entry_id]) if entry_id in bodies else None)
        for (name, _), entry_id in zip(wanted, entry_ids, strict=True)
    ]


def save_item(transaction: Transaction, table: Table, key: bytes, old: Item | None, new: Item | None) -> None:
    """Replace `old`, which was read under the key's lock. None stands for no item."""
    whole = None if new is None else _stored(new)
    if whole is None:
        transaction.delete(table.space, key)
    else:
        transaction.put(table.space, key, *whole)
    for index in table.indexes:
        old_key, new_key = (
            index.entry_key(item, key) if item and index.can_index(item) else None for item in (old, new)
        )
        if old_key and old_key != new_key:
            transaction.delete(index.space, old_key)
        if new and whole and new_key:
            projected = table.projected(new, index)
            transaction.put(index.space, new_key, *(whole if projected is new else _stored(projected)))


def _stored(item: Item) -> tuple[str, int]:
    return to_json(item), item_size(item)


class _Job(Stored):
    space: int
    table: str | None = None
    """The table whose index to backfill. None means that the space is to be purged."""
    reached: str | None = None


def schedule_backfill(transaction: Transaction, table: str, index_space: int) -> None:
    _save_job(transaction, _Job(space=index_space, table=table))


def schedule_purge(transaction: Transaction, space: int) -> None:
    transaction.lock([(Space.JOBS, space.to_bytes(8))])
    _save_job(transaction, _Job(space=space))


def run_jobs(database: Database, seconds: float | None = None) -> bool:
    """Run stored jobs for about `seconds`, and say whether all are finished."""
    deadline = math.inf if seconds is None else time.monotonic() + seconds
    while waiting := database.read(lambda transaction: transaction.page(Space.JOBS)):
        for entry in waiting:
            if time.monotonic() >= deadline:
                return False
            database.write(partial(_run_step, entry=entry))
    return True


def _run_step(transaction: Transaction, entry: Entry) -> None:
    job = _Job.model_validate_json(entry.body)
    if job.table:
        lock_tables(transaction, [job.table], exclusive=True)
    if transaction.get_locked(Space.JOBS, entry.key) != entry.body:
        return  # Another process has moved it on.
    key_range = EVERYTHING if job.reached is None else EVERYTHING.after(bytes.fromhex(job.reached))
    if job.table:
        done = _backfill(transaction, job.table, job.space, key_range)
    else:
        done = transaction.page(job.space, key_range, _STEP_ENTRIES, _STEP_BYTES)
        for each in done:
            transaction.delete(job.space, each.key)
    if done:
        _save_job(transaction, job.model_copy(update={"reached": done[-1].key.hex()}))
    else:
        transaction.delete(Space.JOBS, entry.key)


def _backfill(transaction: Transaction, name: str, space: int, key_range: keys.KeyRange) -> list[Entry]:
    table = find_table(transaction, name)
    assert table, "Deleting a table or an index replaces its job."
    index = next(index for index in table.indexes if index.space == space)
    entries = transaction.page(table.space, key_range, _STEP_ENTRIES, _STEP_BYTES)
    for entry in entries:
        if index.can_index(item := from_json(entry.body)):
            key = index.entry_key(item, entry.key)
            transaction.put(index.space, key, *_stored(table.projected(item, index)))
    if not entries:
        filled = index.model_copy(update={"filling": False})
        save_table(
            transaction, table.changed(indexes=[filled if each is index else each for each in table.indexes])
        )
    return entries


def _save_job(transaction: Transaction, job: _Job) -> None:
    transaction.put(Space.JOBS, job.space.to_bytes(8), job.model_dump_json())
