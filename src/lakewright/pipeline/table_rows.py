"""What the guards know of a table's rows, by source. It comes from parts, and never from an old source."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import pyarrow as pa

from lakewright.convert.parquet import StagedPart
from lakewright.convert.rewrite import Input
from lakewright.convert.samples import (
    Matches,
    Range,
    RowSample,
    SampleTask,
    Window,
    row_samples,
    value_ranges,
)
from lakewright.pipeline.attempt import Attempt
from lakewright.pipeline.state import reading_hash
from lakewright.schema.names import LOADED_AT_COLUMN, SOURCE_COLUMN, STAGING_COLUMNS, identity
from lakewright.tables.summaries import SourceSummary, StoredSample, read_summaries, write_summaries
from lakewright.tables.version import part_file
from lakewright.zones import CURATED, pattern_columns

_RANGES_TRIED = 4
_NAMED_AS_ID = re.compile(r"(?:^|_)(?:id|no|nr|number|key|ref|reference|uuid|guid)$")
_NAMED_AS_STAMP = re.compile(r"(?:export|extract|download)(?:ed|ion)?_?(?:at|on|date|time|timestamp|ts)?")

_Summary = TypeVar("_Summary", Range, RowSample, Matches)


class TableRows:
    """The rows that a table would have after the run, or with `before`, those that it has now."""

    def __init__(self, attempt: Attempt, name: str, before: bool = False) -> None:
        self._engine, self.name, ledger = attempt.context.engine, name, attempt.state.ledger
        update = attempt.update(name)
        self._update = update = replace(update, renamed={}, removed=frozenset()) if before else update
        self.settings = update.settings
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
        from_paths = set(map(identity, pattern_columns(self.settings.path_columns or "")))
        # Where a row came from, and when, does not make it another row.
        self.fields = [
            field
            for field in update.after.schema
            if field.name not in (SOURCE_COLUMN, *STAGING_COLUMNS, LOADED_AT_COLUMN)
            if not (pa.types.is_temporal(field.type) and _NAMED_AS_STAMP.fullmatch(field.name))
            or identity(field.name) in from_paths
        ] or [update.after.schema.field(0)]

    @cached_property
    def id_column(self) -> str | None:
        """The column that may identify a record: a first one of integers, or else one that is named so."""
        for place, field in enumerate(self.fields):
            is_integer, is_named = pa.types.is_integer(field.type), _NAMED_AS_ID.search(field.name)
            if (is_integer and place == 0) or (is_named and (is_integer or field.type == pa.string())):
                return str(field.name)
        return None

    @cached_property
    def advancing_columns(self) -> list[str]:
        """The first few columns whose values may grow from one delivery to the next: the id, and dates."""
        return [
            field.name
            for field in self.fields
            if pa.types.is_temporal(field.type)
            or (field.name == self.id_column and pa.types.is_integer(field.type))
        ][:_RANGES_TRIED]

    def add_staged(self, attempt: Attempt, parts: Iterable[StagedPart]) -> None:
        for part in parts:
            if (part.table, part.zone) == (self.name, CURATED):
                self._add(Input(attempt.conversion.staging.file_of(part), is_stored=False), part.rows)

    def _add(self, each: Input, rows: Mapping[str, int]) -> None:
        self._inputs.append((each, rows.keys()))
        self.rows.update(rows)

    def summarise(
        self,
        task: Callable[[SampleTask], dict[str, _Summary]],
        sources: Collection[str],
        columns: Sequence[str],
        windows: Mapping[str, Window] | None = None,
    ) -> dict[str, _Summary]:
        wanted, within = frozenset(sources), windows or {}
        if not wanted:
            return {}
        tasks = [
            SampleTask(each, self._update, own, tuple(columns), {s: within[s] for s in own if s in within})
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


class Summaries:
    """The ranges and samples of a table's sources, each worked out once and then stored."""

    def __init__(self, attempt: Attempt, table: TableRows) -> None:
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
            ranges = self.ranges(suspects, column)
            if all(each.least is not None for each in ranges.values()):  # A file may lack the column.
                suspects = _meeting(ranges, new)
        return suspects

    def ranges(self, sources: Collection[str], column: str) -> dict[str, Range]:
        lacking = [source for source in sources if column not in self._known[source].ranges]
        for source, found in self._table.summarise(value_ranges, lacking, [column]).items():
            self._known[source].ranges[column], self._is_changed = found, True
        return {source: self._known[source].ranges[column] for source in sources}

    def samples(self, sources: Collection[str], columns: Sequence[str]) -> dict[str, RowSample]:
        name = hashlib.sha256(repr(columns).encode()).hexdigest()[:8]
        lacking = [source for source in sources if name not in self._known[source].samples]
        for source, sample in self._table.summarise(row_samples, lacking, columns).items():
            self._known[source].samples[name], self._is_changed = StoredSample.of(sample, columns), True
        return {source: self._known[source].samples[name].sample(columns) for source in sources}

    def save(self) -> None:
        if self._is_changed and not self._context.scratch:
            write_summaries(self._context.storage, self._table.name, self._known)


def _cached_summaries(attempt: Attempt, table: TableRows) -> dict[str, SourceSummary]:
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
