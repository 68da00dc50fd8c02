"""Run one load. It keeps no state outside the items, so the next load completes one that was killed.

No write may undo what the API did since the table was read. A batch has no conditions, so it carries only
rows that the workbook changed, which win over an edit anyway. Every other write is conditional.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from lakewright.batching import batched
from lakewright.errors import HeldBackError
from lakewright.model import Frozen
from lakewright.profiles import journal
from lakewright.profiles.items import (
    BY_API,
    BY_LOAD,
    DIGEST,
    ORIGIN,
    Item,
    Key,
    Provenance,
    Values,
    digest_of,
    to_item,
)
from lakewright.profiles.load.curated import Workbook, ledgers_of_profiles, read_workbook
from lakewright.profiles.load.plan import Plan, TableState, plan_load, read_state
from lakewright.profiles.location import TableLocation
from lakewright.profiles.table import WRITES_PER_BATCH, ProfileTable, TableDescription, describe
from lakewright.settings.formats import PROFILE_SKILLS
from lakewright.storage.base import Lease
from lakewright.words import counted, listed

OnProgress = Callable[[int, int], None]
"""Takes the number of items dealt with so far, and the number in all."""
_Act = Callable[[Sequence[Key]], None]
_Step = tuple[_Act, Sequence[Key]]

_WRITERS = 8


class MassDeleteError(HeldBackError):
    """A load would delete over half of what loads have written."""


class LoadReport(Frozen):
    table: str
    profiles: int
    skills: int
    written: int
    deleted: int
    adopted: int
    seconds: float
    notes: tuple[str, ...]
    refusals: tuple[str, ...]
    """Curated rows that cannot become items."""


def load(
    location: TableLocation,
    wait_seconds: float,
    *,
    allow_mass_delete: bool = False,
    on_progress: OnProgress | None = None,
) -> LoadReport:
    """Make the table match the curated profiles, and report what was written and deleted."""
    clock = time.monotonic()
    ledgers_of_profiles(location.storage)  # Leave no lease or table behind where there is nothing to load.
    with location.lease(wait_seconds) as lease:
        book = read_workbook(location.storage)
        with location.open() as table:
            description = describe(table)
            journal.restore_origins(table)
            found = read_state(table, book.rows)
            plan = plan_load(
                {key: digest_of(row) for key, row in book.rows.items()}, book.is_silent_on, found
            )
            if 2 * len(plan.delete) > plan.loaded_before and not allow_mass_delete:
                problem = (
                    f"this load would delete {len(plan.delete):,} of the {plan.loaded_before:,} loaded items"
                )
                raise MassDeleteError(f"{problem}, so nothing was changed", table.name)
            deleted: list[Key] = []
            _run_steps(list(_steps(table, book, found, plan, deleted)), lease, on_progress)
    profiles = sum(key.is_profile for key in book.rows)
    return LoadReport(
        table=str(location),
        profiles=profiles,
        skills=len(book.rows) - profiles,
        written=len(plan.write),
        deleted=len(deleted),
        adopted=len(plan.adopt),
        seconds=round(time.monotonic() - clock, 3),
        notes=tuple(_notes(book, plan, description)),
        refusals=tuple(f"{key}: {reason}" for key, reason in book.unfit.items()),
    )


def _steps(
    table: ProfileTable, book: Workbook, found: TableState, plan: Plan, deleted: list[Key]
) -> Iterator[_Step]:
    """Yield each action with its keys. Skills go first, so that no profile is seen without its skills."""

    def delete(key: Key) -> None:
        if _delete(table, key):
            deleted.append(key)

    write = partial(_write, table, book.rows, is_first=not found.stored)
    for act, keys in (
        (write, plan.write),
        (_one_by_one(delete), plan.delete),
        (_one_by_one(lambda key: _adopt(table, key, digest_of(book.rows[key]))), plan.adopt),
        (_one_by_one(partial(_release, table)), plan.release),
        (_one_by_one(lambda key: journal.discard_deletion(table, key, found.deleted[key])), plan.lapsed),
    ):
        yield act, [key for key in keys if not key.is_profile]
        yield act, [key for key in keys if key.is_profile]


def _one_by_one(act: Callable[[Key], None]) -> _Act:
    def on_each(keys: Sequence[Key]) -> None:
        for key in keys:
            act(key)

    return on_each


def _run_steps(steps: Sequence[_Step], lease: Lease, on_progress: OnProgress | None) -> None:
    done, due = 0, sum(len(keys) for _, keys in steps)
    writers = ThreadPoolExecutor(_WRITERS, "lakewright-load")
    try:
        for act, keys in (step for step in steps if step[1]):
            lease.confirm()
            work = batched(keys, WRITES_PER_BATCH)
            for batch, _ in zip(work, writers.map(act, work), strict=True):
                done += len(batch)
                if on_progress:
                    on_progress(done, due)
    finally:
        writers.shutdown(cancel_futures=True)


def _notes(book: Workbook, plan: Plan, description: TableDescription) -> Iterator[str]:
    if not book.has_skills:
        yield f"there is no curated table {PROFILE_SKILLS}, so all skills were left as they are"
    if book.quarantined:
        yield f"left out, as they are in quarantine: {counted(book.quarantined, 'row')}"
    if plan.left_deleted:
        yield f"left out, as the API deleted them: {counted(len(plan.left_deleted), 'item')}"
    if plan.needed:
        names = listed([key.profile_id for key in plan.needed])
        yield f"gone from the workbook, but kept for skills that no load wrote: {names}"
    if not description.profile_index:
        yield "listProfiles would be quicker with an index on ProfileID and Name; see docs/profiles.md"


def _write(table: ProfileTable, rows: Mapping[Key, Values], keys: Sequence[Key], *, is_first: bool) -> None:
    stored = {} if is_first else table.get_all(keys)
    table.put_all(_replacing(stored.get(key, {}), key, rows[key]) for key in keys)


def _adopt(table: ProfileTable, key: Key, digest: str) -> None:
    table.write_if(
        "update_item",
        Key=key.attributes(),
        UpdateExpression=f"SET {ORIGIN} = :load, {DIGEST} = :digest",
        ConditionExpression=f"attribute_exists(ID) AND attribute_not_exists({ORIGIN})",
        ExpressionAttributeValues={":load": {"S": BY_LOAD}, ":digest": {"S": digest}},
    )


def _release(table: ProfileTable, key: Key) -> None:
    """Remove the digest from an item that the API made, so that its row counts as new if it returns."""
    table.write_if(
        "update_item",
        Key=key.attributes(),
        UpdateExpression=f"REMOVE {DIGEST}",
        ConditionExpression=f"{ORIGIN} = :api",
        ExpressionAttributeValues={":api": {"S": BY_API}},
    )


def _delete(table: ProfileTable, key: Key) -> bool:
    reply = table.write_if(
        "delete_item",
        Key=key.attributes(),
        ConditionExpression=f"{ORIGIN} = :load",
        ExpressionAttributeValues={":load": {"S": BY_LOAD}},
        ReturnValues="ALL_OLD" if key.is_profile else "NONE",
    )
    if reply is not None and key.is_profile and any(table.partition(key.profile_id)):
        table.add(reply["Attributes"])  # The API has just given it a skill, which needs it.
        return False
    return reply is not None


def _replacing(old: Item, key: Key, values: Values) -> Item:
    """Return a row's item, keeping the old item's foreign attributes and, if the API made it, its origin."""
    others = {name: value for name, value in old.items() if name not in key.texts}
    provenance = Provenance(BY_API if Provenance.of(old).origin == BY_API else BY_LOAD, digest_of(values))
    return others | to_item(key, values) | provenance.attributes()
