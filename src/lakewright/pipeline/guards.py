"""The guards: refuse a file that would double rows of its table, or wipe some out.

They go by typed values, which they read from staged and stored parts, and never from an old source.
"""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import islice
from typing import NamedTuple, TypeVar

import pyarrow as pa

from lakewright.convert.parquet import PartFile, StagedPart
from lakewright.convert.rewrite import Input
from lakewright.convert.samples import Range, RowSample, SampleTask, row_samples, value_ranges
from lakewright.diagnostics import Code, Diagnostic
from lakewright.errors import HeldBackError
from lakewright.pipeline.attempt import Attempt
from lakewright.pipeline.state import reading_hash
from lakewright.schema.names import LOADED_AT_COLUMN, SOURCE_COLUMN, STAGING_COLUMNS
from lakewright.settings.keys import is_keyed
from lakewright.sources.deliveries import in_order
from lakewright.sources.names import Content, keyed_name, natural_order
from lakewright.sources.rules import ways_out_values
from lakewright.tables.summaries import SourceSummary, StoredSample, read_summaries, write_summaries
from lakewright.tables.version import part_file
from lakewright.zones import CURATED

_FEWEST_SHARED = 3
_SHARE = 0.1
_FEW_ROWS = 20
_DISTINCT_SHARE = 0.95
_RANGES_TRIED = 4
_HOLDERS_COMPARED = 8
_COLUMNS_COMPARED = 30
_LAYOUTS_COMPARED = 4

_Refusals = Iterator[tuple[str, Diagnostic]]
_Summary = TypeVar("_Summary", Range, RowSample)


class Overlap(NamedTuple):
    """The shares of two files' rows that the other has too."""

    of_new: float
    of_old: float


def overlap(new: RowSample, old: RowSample) -> Overlap | None:
    """Say how far two files overlap, if by at least 3 rows, a tenth of one, and more than is natural."""
    limit = min(new.limit, old.limit)
    both = new.up_to(limit), old.up_to(limit)
    shared = sum(min(count, both[1].get(key, 0)) for key, count in both[0].items())
    if shared < _FEWEST_SHARED:
        return None
    rows = [sum(counts.values()) for counts in both]
    # Rows that repeat within a file meet their like in another file about as often, give or take chance.
    natural = max(
        sum(n for n in each.counts.values() if n > 1) / sum(each.counts.values()) for each in (new, old)
    )
    chance = 3 * math.sqrt(3 * natural * (1 - natural) / min(rows))
    if shared / min(rows) < natural + max(_SHARE, chance):
        return None
    return Overlap(shared / rows[0], shared / rows[1])


def overlapping_files(attempt: Attempt) -> _Refusals:
    """Refuse a new file that repeats rows of another, in a table that has no key."""
    guarded = _guarded(attempt)
    for name in attempt.plan.tables if guarded else ():
        settings = attempt.plan_input.settings_of(name)
        if is_keyed(settings, attempt.plan.tables[name].contract) or settings.on_duplicate_file == "load":
            continue
        table = _TableRows(attempt, name)
        new = (guarded & table.rows.keys()) - attempt.changes.competing
        if new:
            repeated = list(_repeated_deliveries(attempt, name, new))
            yield from (
                repeated or list(_overlapping_members(attempt, table, new)) or _overlaps(attempt, table, new)
            )


def overwritten_files(attempt: Attempt) -> _Refusals:
    """In append, refuse new content under a loaded name if it is far shorter, or about other records."""
    changes, guarded = attempt.changes, _guarded(attempt)
    long_enough: dict[str, str] = {}
    for source, old in changes.corrections.items():
        settings = attempt.plan_input.settings_of(attempt.state.ledger.folder)
        if source not in guarded or source in changes.competing or settings.mode != "append":
            continue
        # An archive that is read again without the corrected member keeps its other rows.
        now, kept = (_rows_read(attempt, each) for each in (source, old))
        before = attempt.stored_rows[old] - (kept if old in changes.reread else 0)
        if before <= _FEW_ROWS or settings.on_overwrite != "check":
            continue
        if 2 * now < before:
            ways_out = ways_out_values(attempt.state.ledger.folder, source, old)
            yield source, Code.OVERWRITTEN_BY_FEWER_ROWS(rows=now, loaded=before, **ways_out)
        elif old not in changes.reread:
            long_enough[source] = old
    for source, column in _about_other_records(attempt, long_enough).items():
        old = long_enough[source]
        ways_out = ways_out_values(attempt.state.ledger.folder, source, old)
        loaded = attempt.stored_rows[old]
        yield source, Code.OVERWRITTEN_BY_OTHER_RECORDS(column=column, loaded=loaded, **ways_out)


def _rows_read(attempt: Attempt, source: str) -> int:
    profile = attempt.conversion.profiles.get(source)
    return sum(sheet.rows for sheet in profile.sheets) if profile else 0


def _guarded(attempt: Attempt) -> set[str]:
    """Return the new content that the guards judge.

    That leaves out what was accepted, what only changes its packing, and keyed names, whose writer vouches
    for them.
    """
    changes, ledger = attempt.changes, attempt.state.ledger
    leaving = {digest for old in changes.removed for _, digest in ledger.loads[old].contents(old)}
    return {
        source
        for source in changes.read
        if source not in changes.reread and not keyed_name(source)
        if ledger.accepted.get(source) != changes.files[source].digest
        if not leaving.issuperset(digest for _, digest in changes.loads[source].contents(source))
    }


class _TableRows:
    """The rows that a table would have after the run, or with `before`, those that it has now."""

    def __init__(self, attempt: Attempt, name: str, before: bool = False) -> None:
        self._engine, self.name, ledger = attempt.context.engine, name, attempt.state.ledger
        update = attempt.update(name)
        self._update = update = replace(update, renamed={}, removed=frozenset()) if before else update
        self._inputs: list[tuple[Input, Collection[str]]] = []
        self.rows: Counter[str] = Counter()
        """By source."""
        old = ledger.tables.get(name)
        for part in old.parts_in(old.loaded_zone) if old else ():
            if part.path not in attempt.state.missing_parts:
                rows = {
                    update.renamed.get(each, each): n
                    for each, n in part.rows.items()
                    if each not in update.removed
                }
                self._add(Input(part_file(attempt.context.storage, ledger, part), is_stored=True), rows)
        self.add_staged(attempt, () if before else attempt.output.parts)
        # Where a row came from, and when, does not make it another row.
        self.fields = [
            field
            for field in update.after.schema
            if field.name not in (SOURCE_COLUMN, *STAGING_COLUMNS, LOADED_AT_COLUMN)
        ]

    def add_staged(self, attempt: Attempt, parts: Iterable[StagedPart]) -> None:
        for part in parts:
            if (part.table, part.zone) == (self.name, CURATED):
                file = PartFile(attempt.conversion.staging.filesystem, part.path, part.partition)
                self._add(Input(file, is_stored=False), part.rows)

    def _add(self, each: Input, rows: Mapping[str, int]) -> None:
        self._inputs.append((each, rows.keys()))
        self.rows.update(rows)

    def summarise(
        self,
        task: Callable[[SampleTask], dict[str, _Summary]],
        sources: Collection[str],
        columns: Sequence[str],
    ) -> dict[str, _Summary]:
        wanted = frozenset(sources)
        if not wanted:
            return {}
        tasks = [
            SampleTask(each, self._update, own, tuple(columns))
            for each, held in self._inputs
            if (own := wanted.intersection(held))
        ]
        merged: dict[str, _Summary] = {}
        for result in self._engine.map(task, tasks) if tasks else ():
            merged |= {
                source: merged[source].merged(own) if source in merged else own
                for source, own in result.items()
            }
        return merged


def _repeated_deliveries(attempt: Attempt, table: str, new: Collection[str]) -> _Refusals:
    """Refuse the same content under another date, however few its rows. Under no other date it is a copy."""
    loads = attempt.changes.loads
    with_rows = {sheet.name for sheet in attempt.sheets}
    holders: dict[Content, str] = {}
    for source in _oldest_first(attempt, loads):
        for name, digest in loads[source].contents(source):
            content = Content.of(name, digest, attempt.plan_input.settings_of(table).path_columns)
            if content in holders and source in new and name in with_rows:
                yield source, Code.REPEATED_DELIVERY(**ways_out_values(table, source, holders[content]))
                break
            holders.setdefault(content, source)


def _oldest_first(attempt: Attempt, sources: Collection[str]) -> list[str]:
    """Order sources so that of two that overlap, the one to refuse comes later: the loaded ones go first."""
    changes = attempt.changes
    arrivals = set(changes.read) - changes.reread
    return sorted(
        in_order({source: changes.loads[source].arrival for source in sources}), key=arrivals.__contains__
    )


def _overlaps(attempt: Attempt, table: _TableRows, new: Collection[str]) -> _Refusals:
    """Refuse new files that overlap in all columns, or else in all those that one of two files fills."""
    if len(table.rows) < 2:
        return
    cache, columns = _Summaries(attempt, table), [field.name for field in table.fields]
    samples = cache.samples(cache.suspects(new), columns)
    order = _oldest_first(attempt, samples)
    found = list(_overlapping_pairs(order, samples, new, judged=samples))
    for layout in _narrower_layouts([samples[source].filled for source in order]):
        wider = [source for source in order if samples[source].filled >= layout]
        if not found and any(source in new for source in wider):
            narrow = cache.samples(wider, [name for name in columns if name in layout])
            exact = {source for source in wider if samples[source].filled == layout}
            found = list(_overlapping_pairs(wider, narrow, new, judged=exact))
    cache.save()
    key = _likely_key(table, table.rows.keys() - {each[0] for each in found}, found[0][0]) if found else ""
    for source, other, shares in found:
        about = "" if samples[source].is_whole and samples[other].is_whole else "about "
        share, other_share = (f"{about}{each:.0%}" if each >= 0.01 else "under 1%" for each in shares)
        ways_out = ways_out_values(table.name, source, other)
        yield source, Code.OVERLAP(share=share, other_share=other_share, key=key, **ways_out)


def _overlapping_members(attempt: Attempt, table: _TableRows, new: Collection[str]) -> _Refusals:
    """Refuse a new archive of which one member overlaps another.

    Rows do not say which member they came from. So an archive in which some repeat is converted again.
    """
    members: dict[str, dict[str, None]] = {}
    for sheet in attempt.sheets:
        if sheet.member and sheet.source in new:
            members.setdefault(sheet.source, {})[sheet.name] = None
    archives = [source for source, names in members.items() if len(names) > 1]
    columns = [field.name for field in table.fields]
    for some in (columns[:1], columns):
        samples = table.summarise(row_samples, archives, some)
        archives = [
            each
            for each, own in samples.items()
            if sum(own.counts.values()) - len(own.counts) >= _FEWEST_SHARED
        ]
    if not archives:
        return
    apart = _TableRows(attempt, table.name, before=True)
    apart.add_staged(attempt, attempt.conversion.by_member(attempt.plan_input, attempt.plan, archives))
    for archive in archives:
        samples = apart.summarise(row_samples, members[archive], columns)
        order = in_order({name: place for place, name in enumerate(sorted(samples, key=natural_order))})
        for name, other, shares in islice(_overlapping_pairs(order, samples, samples, judged=samples), 1):
            first, second = (each.removeprefix(f"{archive}/") for each in (other, name))
            ways_out = ways_out_values(table.name, archive, archive)
            share, exclude = f"{shares.of_new:.0%}", json.dumps(first, ensure_ascii=False)
            yield (
                archive,
                Code.MEMBERS_OVERLAP(share=share, member=second, first=first, exclude=exclude, **ways_out),
            )


def _narrower_layouts(layouts: Sequence[frozenset[str]]) -> list[frozenset[str]]:
    """Return the last few sets of filled columns that are part of another file's."""
    distinct = list(dict.fromkeys(reversed(layouts)))
    narrower = (each for each in distinct if each and any(each < other for other in distinct))
    return list(islice(narrower, _LAYOUTS_COMPARED))


def _overlapping_pairs(
    order: Sequence[str], samples: Mapping[str, RowSample], new: Collection[str], judged: Collection[str]
) -> Iterator[tuple[str, str, Overlap]]:
    """Compare each new file with those before it that pass. One of each pair must be in `judged`."""
    holders: dict[int, list[str]] = {}
    for source in order:
        sample = samples[source]
        if source in new:
            met = Counter(
                other
                for row in sample.counts.keys() & holders.keys()
                for other in holders[row][-_HOLDERS_COMPARED:]
                if source in judged or other in judged
            )
            found = (
                (other, overlap(sample, samples[other])) for other, _ in met.most_common(_HOLDERS_COMPARED)
            )
            if first := next(((source, other, shares) for other, shares in found if shares), None):
                yield first
                continue
        for row in sample.counts:
            holders.setdefault(row, []).append(source)


def _likely_key(table: _TableRows, passing: Collection[str], refused: str) -> str:
    """Name the first column if no value repeats in the refused file, nor among all those that pass.

    A wrong guess would be copied, and cost rows.
    """
    first = table.fields[0]
    if pa.types.is_integer(first.type) or first.type == pa.string():
        samples = table.summarise(row_samples, [*passing, refused], [first.name])
        own = samples.pop(refused)
        whole = reduce(RowSample.merged, samples.values()) if samples else own
        if max([*own.counts.values(), *whole.counts.values()]) == 1:
            return str(first.name)
    return "COLUMN"


class _Summaries:
    """The ranges and samples of a table's sources, each worked out once and then stored."""

    def __init__(self, attempt: Attempt, table: _TableRows) -> None:
        self._context, self._table = attempt.context, table
        self._known, self._is_changed = _cached_summaries(attempt, table), False

    def suspects(self, new: Collection[str]) -> set[str]:
        """Return the sources that could share rows with a new one.

        Hashing rows is slow beside reading one column, and the ids or dates of most files lie apart.
        """
        suspects = set(self._table.rows)
        ordered = [
            field.name
            for field in self._table.fields
            if pa.types.is_integer(field.type) or pa.types.is_temporal(field.type)
        ]
        for column in ordered[:_RANGES_TRIED]:
            lacking = [source for source in suspects if column not in self._known[source].ranges]
            for source, found in self._table.summarise(value_ranges, lacking, [column]).items():
                self._known[source].ranges[column], self._is_changed = found, True
            ranges = {source: self._known[source].ranges[column] for source in suspects}
            if all(each.least is not None for each in ranges.values()):  # A file may lack the column.
                suspects = _meeting(ranges, new)
        return suspects

    def samples(self, sources: Collection[str], columns: Sequence[str]) -> dict[str, RowSample]:
        name = hashlib.sha256(repr(columns).encode()).hexdigest()[:8]
        lacking = [source for source in sources if name not in self._known[source].samples]
        for source, sample in self._table.summarise(row_samples, lacking, columns).items():
            self._known[source].samples[name], self._is_changed = StoredSample.of(sample, columns), True
        return {source: self._known[source].samples[name].sample(columns) for source in sources}

    def save(self) -> None:
        if self._is_changed and not self._context.scratch:
            write_summaries(self._context.storage, self._table.name, self._known)


def _cached_summaries(attempt: Attempt, table: _TableRows) -> dict[str, SourceSummary]:
    """Return a summary for each source: the stored one if it still holds, and otherwise an empty one."""
    stored = read_summaries(attempt.context.storage, table.name)
    shared = (
        reading_hash(attempt.context.settings, attempt.state.ledger),
        [(each.name, str(each.type)) for each in table.fields],
    )
    seed = hashlib.sha256(repr(shared).encode()).hexdigest()
    summaries = {}
    for source, rows in table.rows.items():
        load = attempt.changes.loads[source]
        basis = hashlib.sha256(repr((seed, load.digest, load.members, rows)).encode()).hexdigest()[:16]
        holds = source in stored and stored[source].basis == basis and source not in attempt.changes.reread
        summaries[source] = stored[source] if holds else SourceSummary(basis=basis)
    return summaries


def _meeting(ranges: Mapping[str, Range], new: Collection[str]) -> set[str]:
    """Return the sources whose range meets another's, in groups that have a new source. Nulls meet nulls."""
    groups = [[source for source, each in ranges.items() if each.nulls]]
    end = None
    spans = ((each.least, each.greatest, source) for source, each in ranges.items())
    for least, greatest, source in sorted(
        (a, b, source) for a, b, source in spans if a is not None and b is not None
    ):
        if end is None or least > end:
            groups.append([])
        groups[-1].append(source)
        end = greatest if end is None else max(end, greatest)
    return {
        source
        for group in groups
        if len(group) > 1 and any(each in new for each in group)
        for source in group
    }


def _about_other_records(attempt: Attempt, corrections: Mapping[str, str]) -> dict[str, str]:
    """Return the corrections that are about other records, each with a column that identified the old rows.

    They are those in which no such column keeps a tenth of its values.
    """
    undecided, identifiers = dict(corrections), dict[str, str]()
    tables = attempt.state.ledger.tables.keys() & attempt.plan.tables.keys()
    for name in sorted(tables) if corrections else ():
        before, after = _TableRows(attempt, name, before=True), _TableRows(attempt, name)
        flat = [field.name for field in before.fields if not pa.types.is_nested(field.type)]
        for column in flat[:_COLUMNS_COMPARED]:
            pairs = {
                new: old for new, old in undecided.items() if before.rows[old] > _FEW_ROWS and after.rows[new]
            }
            try:
                was = before.summarise(row_samples, pairs.values(), [column])
            except HeldBackError:  # Old values that the new types cannot hold are no evidence.
                continue
            pairs = {new: old for new, old in pairs.items() if _is_distinct(was[old])}
            for source, now in after.summarise(row_samples, pairs, [column]).items():
                # Where the new content is far larger, its sample may reach none of the old values.
                values = was[pairs[source]].up_to(now.limit).keys()
                if len(values & now.counts.keys()) >= _SHARE * len(values):
                    del undecided[source]
                identifiers.setdefault(source, column)
    return {source: column for source, column in identifiers.items() if source in undecided}


def _is_distinct(sample: RowSample) -> bool:
    return len(sample.counts) >= _DISTINCT_SHARE * sum(sample.counts.values())
