"""Load the workbook: compare it with what the table holds, and write and delete the difference.

A load keeps no state outside the items, so the next one completes one that was killed.
No write may undo what the API did since the table was read. A batch has no conditions, so it carries only
rows that the workbook changed, which win over an edit anyway. Every other write is conditional.
"""

import time
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from lakewright.batching import batched
from lakewright.errors import HeldBackError
from lakewright.model import Frozen
from lakewright.profiles import journal
from lakewright.profiles.items import (
    BY_API,
    BY_LOAD,
    DIGEST,
    DIGEST_VERSION,
    ORIGIN,
    RESERVED,
    Item,
    Key,
    Provenance,
    Values,
    baseline_of,
    digest_of,
    to_item,
)
from lakewright.profiles.load.curated import Workbook, ledgers_of_profiles, read_workbook
from lakewright.profiles.location import TableLocation
from lakewright.profiles.table import WRITES_PER_BATCH, ProfileTable, TableDescription, describe
from lakewright.settings.formats import PROFILE_SKILLS
from lakewright.storage.base import Lease
from lakewright.words import counted, listed

_ITEMS_AT_ONCE = 1000
OnProgress = Callable[[int, int], None]
"""Takes the number of items dealt with so far, and the number in all."""
_Act = Callable[[Sequence[Key]], None]
_Step = tuple[_Act, Sequence[Key]]

_WRITERS = 8


@dataclass(frozen=True)
class _TableState:
    """The provenance of each stored item, and the deletions that the API made."""

    stored: dict[Key, Provenance]
    deleted: dict[Key, journal.Deletion]


def _read_state(table: ProfileTable, wanted: Container[Key]) -> _TableState:
    scanned = table.items(
        "scan", ProjectionExpression=f"ProfileID, ID, {ORIGIN}, {DIGEST}", ConsistentRead=True
    )
    stored = {
        key: Provenance.of(item) for item in scanned if (key := Key.of(item)).profile_id not in RESERVED
    }
    unmarked = [key for key, provenance in stored.items() if not any(provenance) and key in wanted]
    for keys in batched(unmarked, _ITEMS_AT_ONCE):
        items = table.get_all(keys)
        for key in keys:
            if key in items:
                stored[key] = Provenance(Provenance.of(items[key]).origin, baseline_of(items[key]))
            else:
                del stored[key]
    deleted = journal.read_deletions(table)  # Last, so that it explains every item that was missed.
    digests = (each.digest for found in (stored, deleted) for each in found.values())
    if any(digest and not digest.startswith(DIGEST_VERSION) for digest in digests):
        raise HeldBackError("a newer release has loaded this table", table.name, "Upgrade Lakewright.")
    return _TableState(stored, deleted)


@dataclass(frozen=True)
class _Plan:
    write: list[Key]
    adopt: list[Key]
    """Items from before Lakewright that match the workbook, and only lack the marks."""
    delete: list[Key]
    release: list[Key]
    """Items that the API made, and that the workbook had but has no longer."""
    lapsed: list[Key]
    """Deletions through the API that no longer hold, as the workbook's row has changed."""
    left_deleted: list[Key]
    needed: list[Key]
    """Profiles that left the workbook, but hold skills that are not a load's to delete."""
    loaded_before: int


def _plan_load(digests: Mapping[Key, str], is_spared: Callable[[Key], bool], found: _TableState) -> _Plan:
    stored = found.stored
    in_force = _deletions_in_force(digests, found)
    absent = in_force - stored.keys()
    left_deleted = [key for key in digests if key in absent or key.profile in absent] if absent else []
    wanted = dict(digests)
    for key in left_deleted:
        del wanted[key]
    write = [key for key, digest in wanted.items() if key not in stored or stored[key].digest != digest]
    unowned = (key for key, provenance in stored.items() if provenance.origin is None and key in wanted)
    loaded = [key for key, provenance in stored.items() if provenance.origin == BY_LOAD]
    unwanted = {key for key in loaded if key not in wanted and not is_spared(key)}
    inhabited = {key.profile_id for key in stored if not key.is_profile and key not in unwanted}
    needed = {key for key in unwanted if key.is_profile and key.profile_id in inhabited}
    shared = (key for key, provenance in stored.items() if provenance.origin == BY_API and provenance.digest)
    return _Plan(
        write,
        adopt=[key for key in unowned if stored[key].digest == wanted[key]],
        delete=sorted(unwanted - needed),
        release=[key for key in shared if key not in digests and not is_spared(key)],
        lapsed=[key for key in found.deleted if key not in in_force and not is_spared(key)],
        left_deleted=left_deleted,
        needed=sorted(needed),
        loaded_before=len(loaded),
    )


def _deletions_in_force(digests: Mapping[Key, str], found: _TableState) -> set[Key]:
    """Return the deleted keys whose rows are unchanged. A profile's change also restores its skills."""
    unchanged = {key for key, deletion in found.deleted.items() if deletion.digest == digests.get(key)}
    return {key for key in unchanged if not found.deleted[key].with_profile or key.profile in unchanged}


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
            found = _read_state(table, book.rows)
            plan = _plan_load(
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
    table: ProfileTable, book: Workbook, found: _TableState, plan: _Plan, deleted: list[Key]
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


def _notes(book: Workbook, plan: _Plan, description: TableDescription) -> Iterator[str]:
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
    """Mark an item from before Lakewright as loaded."""
    condition = f"attribute_exists(ID) AND attribute_not_exists({ORIGIN})"
    values = {":load": {"S": BY_LOAD}, ":digest": {"S": digest}}
    table.update_if(key, f"SET {ORIGIN} = :load, {DIGEST} = :digest", condition, values)


def _release(table: ProfileTable, key: Key) -> None:
    """Remove the digest from an item that the API made, so that its row counts as new if it returns."""
    table.update_if(key, f"REMOVE {DIGEST}", f"{ORIGIN} = :api", {":api": {"S": BY_API}})


def _delete(table: ProfileTable, key: Key) -> bool:
    """Delete an item that a load wrote, and say whether it is gone."""
    old = table.delete_if(key, f"{ORIGIN} = :load", {":load": {"S": BY_LOAD}})
    if old and key.is_profile and any(table.partition(key.profile_id)):
        table.add(old)  # The API has just given it a skill, which needs it.
        return False
    return bool(old)


def _replacing(old: Item, key: Key, values: Values) -> Item:
    """Return a row's item, keeping the old item's foreign attributes and, if the API made it, its origin."""
    others = {name: value for name, value in old.items() if name not in key.texts}
    provenance = Provenance(BY_API if Provenance.of(old).origin == BY_API else BY_LOAD, digest_of(values))
    return others | to_item(key, values) | provenance.attributes()
