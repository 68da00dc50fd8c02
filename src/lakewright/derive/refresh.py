"""Bring a keyed table and its history up to date with the log, doing as little as the change allows."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.convert.parquet import StagedPart, Staging
from lakewright.convert.rewrite import TableUpdate
from lakewright.derive.keyed import KeyRules
from lakewright.derive.shuffle import Buckets, Spill
from lakewright.derive.tasks import (
    File,
    KeyScanTask,
    MergeTask,
    Role,
    ScatterTask,
    greatest,
    merge,
    scan_keys,
    scatter,
)
from lakewright.engines.base import Engine
from lakewright.limits import MIB

_BUCKET_BYTES = 48 * MIB
"""In memory. A bucket becomes one part, which is the least that a later change must write again."""
_TASK_ROWS = 500_000
_MOST_KEYS = 1_000_000
"""Every task holds the changing keys. With more, all keys are worked out again."""
_SAMPLED_KEYS = 20_000


@dataclass(frozen=True)
class Stored:
    """What the last run derived, where the new tables can be made from it."""

    sources: Sequence[Sequence[str]]
    """Those that stay, under their new names, and by delivery in the order that they had."""
    log: Sequence[File]
    history: Sequence[File]
    keyless_sources: Collection[str]
    """Those with rows in quarantine for lack of a key."""


@dataclass(frozen=True)
class Refresh:
    """A change to a keyed table."""

    rules: KeyRules
    sources: Sequence[Sequence[str]]
    """By delivery, the oldest first."""
    log: Sequence[File]
    """As it is after the change."""
    added: frozenset[str]
    removed: frozenset[str]
    """The sources whose rows came into the log, and went. One that was corrected is in both."""
    current: Sequence[File]
    """The stored table, unless a part of it is lost."""
    stored: Stored | None
    renamed: Mapping[str, str]
    retyping: TableUpdate | None = None
    has_new_key: bool = False

    @cached_property
    def is_incremental(self) -> bool:
        """Whether the rows of the other keys, and the stored rows without a key, stay as they are."""
        if self.stored is None or not self.removed.isdisjoint(self.stored.keyless_sources):
            return False
        before = [source for group in self.stored.sources for source in group]
        return before == [source for group in self.sources for source in group if source not in self.added]

    @cached_property
    def builds_on_current(self) -> bool:
        """Whether the stored tables can stand for the stored log, which then is not read.

        They do not show deletes, nor the versions that repeated another, so nothing may come before those.
        """
        if self.stored is None or self.removed or not self.is_incremental:
            return False
        keying = self.rules.keying
        comes_last = list(self.sources[: len(self.stored.sources)]) == list(self.stored.sources)
        if keying.snapshots:
            return comes_last
        return not keying.history and (not keying.delete_when or (comes_last and not keying.order_by))

    @cached_property
    def changed_rows(self) -> int:
        gone = _rows(self.stored.log, self.removed) if self.stored else 0
        return _rows(self.log, self.added) + gone

    @cached_property
    def selects_keys(self) -> bool:
        """Whether only the keys of the rows that came and went are worked out again."""
        is_few = self.changed_rows <= _MOST_KEYS
        return self.is_incremental and is_few and not self.rules.keying.snapshots


@dataclass(frozen=True)
class Refreshed:
    parts: list[StagedPart]
    """New parts of the table, its history and its quarantine."""
    kept: set[str]
    """The paths of the files of the stored table and history that stay."""
    keeps_quarantine: bool
    """Whether the stored rows without a key stay."""
    inserted: int
    updated: int
    unchanged: int


def refresh(engine: Engine, staging: Staging, change: Refresh) -> Refreshed:
    rules, stored = change.rules, change.stored
    if stored and stored.sources == change.sources and not (change.added or change.removed):
        return Refreshed([], {each.file.path for each in (*change.current, *stored.history)}, True, 0, 0, 0)
    buckets, keys = _scan_keys(engine, staging, change)
    is_partial = change.builds_on_current or change.selects_keys
    history = stored.history if stored and (keys is not None or change.builds_on_current) else ()
    log = _holding(change.log, change.added) if change.builds_on_current else change.log
    tasks = [
        ScatterTask(
            rules,
            Role.LOG,
            bundle,
            buckets,
            staging,
            None if change.builds_on_current else keys,
            sources=change.added if change.builds_on_current else None,
            quarantines=change.added if is_partial else None,
        )
        for bundle in _bundles(log)
    ]
    tasks += [
        ScatterTask(
            rules, role, bundle, buckets, staging, keys, retyping=change.retyping, renamed=change.renamed
        )
        for role, files in ((Role.CURRENT, change.current), (Role.HISTORY, history))
        for bundle in _bundles(files)
    ]
    scattered = list(engine.map(scatter, tasks))

    spills: dict[int, dict[Role, list[Spill]]] = {}
    for task, result in zip(tasks, scattered, strict=True):
        for bucket, spill in result.spills.items():
            spills.setdefault(bucket, {}).setdefault(task.role, []).append(spill)
    times = _snapshot_times(change, [table for result in scattered for table in result.times])
    merges = [
        MergeTask(
            rules, spills[bucket], staging, change.added, change.builds_on_current, times, change.has_new_key
        )
        for bucket in sorted(spills)
    ]
    merged = list(engine.map(merge, merges))
    replaced = {path for result in scattered for path in result.replaced}
    return Refreshed(
        parts=[part for results in (scattered, merged) for result in results for part in result.parts],
        kept={each.file.path for each in (*change.current, *history)} - replaced,
        keeps_quarantine=is_partial,
        inserted=sum(each.inserted for each in merged),
        updated=sum(each.updated for each in merged),
        unchanged=sum(each.unchanged for each in merged),
    )


def _scan_keys(engine: Engine, staging: Staging, change: Refresh) -> tuple[Buckets, tuple[Spill, ...] | None]:
    """Choose buckets that fit in memory, and stage the keys that change if only those are worked out."""
    current = _rows(change.current)
    scanned: list[tuple[Sequence[File], frozenset[str] | None]]
    if change.stored and change.selects_keys:
        scanned = [
            (_holding(change.log, change.added), change.added),
            (_holding(change.stored.log, change.removed), change.removed),
        ]
        rows = change.changed_rows
        versions = 1 if change.builds_on_current else _rows(change.log) / max(current, 1)
        expected = min(rows * (1 + versions), _rows(change.log) + current)
    else:
        log = _holding(change.log, change.added) if change.builds_on_current else change.log
        files = [*log, *(() if change.retyping else change.current)]
        scanned, rows = [(files, None)], _rows(files)
        earlier = _rows(change.stored.history) if change.stored and change.builds_on_current else 0
        expected = _rows(log) + current + earlier
    tasks = [
        KeyScanTask(change.rules, bundle, sources, rows // _SAMPLED_KEYS + 1, staging)
        for files, sources in scanned
        for bundle in _bundles(files)
    ]
    results = list(engine.map(scan_keys, tasks))
    keys = tuple(spill for each in results for spill in each.keys) if change.selects_keys else None
    if not results:
        return Buckets(), keys
    count = math.ceil(expected * max(each.row_bytes for each in results) / _BUCKET_BYTES)
    return Buckets.of(pa.concat_tables(each.sample for each in results), count), keys


def _snapshot_times(change: Refresh, by_source: Sequence[pa.Table]) -> pa.Array | None:
    """Return the greatest `order_by` of each snapshot that was read, if a history needs them."""
    rules = change.rules
    if not (rules.keying.snapshots and rules.keying.history):
        return None
    first = len(change.stored.sources) if change.stored and change.builds_on_current else 0
    wanted = pa.array(range(first, len(change.sources)), pa.int32())
    if not by_source:
        return pa.nulls(len(wanted), rules.contract.schema.field(rules.keying.order_by).type)
    found = pa.concat_tables(by_source)
    found = greatest(rules.deliveries.take(found["group"]), found["value"])
    # A snapshot that `erase` has emptied has the time of the one before it.
    places = pc.fill_null_forward(pc.index_in(wanted, found["group"].combine_chunks()))
    return found["value"].combine_chunks().take(places)


def _rows(files: Iterable[File], sources: Collection[str] | None = None) -> int:
    counts = (each for file in files for each in file.rows.items())
    return sum(rows for source, rows in counts if sources is None or source in sources)


def _holding(files: Iterable[File], sources: frozenset[str]) -> list[File]:
    return [each for each in files if not sources.isdisjoint(each.rows)]


def _bundles(files: Iterable[File]) -> Iterator[list[File]]:
    """Join neighbouring small parts into the work of one task."""
    bundle: list[File] = []
    rows = 0
    for each in files:
        if bundle and rows + _rows([each]) > _TASK_ROWS:
            yield bundle
            bundle, rows = [], 0
        bundle.append(each)
        rows += _rows([each])
    if bundle:
        yield bundle
