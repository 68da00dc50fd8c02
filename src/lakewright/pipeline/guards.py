"""The guards: refuse a file that would double rows of its table, or wipe some out."""

import json
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import islice
from typing import Any

import pyarrow as pa

from lakewright.convert.samples import SAMPLE_SIZE, RowSample, row_samples, value_ranges
from lakewright.diagnostics import Code, Diagnostic
from lakewright.errors import HeldBackError
from lakewright.pipeline.attempt import Attempt
from lakewright.pipeline.overlaps import FEWEST_SHARED, beyond_chance, overlapping_pairs, small_overlaps
from lakewright.pipeline.table_rows import Summaries, TableRows
from lakewright.schema.names import identity
from lakewright.settings.keys import is_keyed
from lakewright.sources.names import Content, in_order, keyed_name, natural_order, without_version
from lakewright.sources.rules import ways_out_values
from lakewright.words import counted
from lakewright.zones import pattern_columns

_SHARE = 0.1
_FEW_ROWS = 20
_DISTINCT_SHARE = 0.95
_COLUMNS_COMPARED = 30
_LAYOUTS_COMPARED = 4
_LAYOUT_PAIRS = 1000

_Refusals = Iterator[tuple[str, Diagnostic]]


def overlapping_files(attempt: Attempt) -> _Refusals:
    """Refuse a new file that repeats rows of another, in a table that has no key."""
    guarded = _guarded(attempt)
    for name in attempt.plan.tables if guarded else ():
        settings = attempt.plan_input.settings_of(name)
        if is_keyed(settings, attempt.plan.tables[name].contract) or settings.on_duplicate_file == "load":
            continue
        table = TableRows(attempt, name)
        new = (guarded & table.rows.keys()) - attempt.changes.competing
        if new:
            repeated = list(_repeated_deliveries(attempt, name, new))
            yield from (
                repeated
                or list(_overlapping_members(attempt, table, new))
                or list(_overlaps(attempt, table, new))
                or _versions(attempt, table, new)
            )


def overwritten_files(attempt: Attempt) -> _Refusals:
    """In append, refuse new content under a loaded name if it is far shorter, or about other records."""
    changes, guarded = attempt.changes, _guarded(attempt)
    replacing: dict[str, str] = {}
    for source, old in changes.corrections.items():
        settings = attempt.plan_input.settings_of(attempt.state.ledger.folder)
        if source not in guarded or source in changes.competing or settings.mode != "append":
            continue
        # An archive that is read again without the corrected member keeps its other rows.
        now, kept = attempt.rows_read(source), attempt.rows_read(old)
        before = attempt.stored_rows[old] - (kept if old in changes.reread else 0)
        if settings.on_overwrite != "check":
            continue
        if before > _FEW_ROWS and 2 * now < before:
            ways_out = ways_out_values(attempt.state.ledger.folder, source, old)
            yield source, Code.OVERWRITTEN_BY_FEWER_ROWS(rows=now, loaded=before, **ways_out)
        elif old not in changes.reread:
            replacing[source] = old
    yield from _about_other_records(attempt, replacing)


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


def _overlaps(attempt: Attempt, table: TableRows, new: Collection[str]) -> _Refusals:
    """Refuse new files that overlap in all columns, or else in those that both of two files fill."""
    if len(table.rows) < 2:
        return
    cache, columns = Summaries(attempt, table), [field.name for field in table.fields]
    samples = cache.samples(cache.suspects(new), columns)
    order = _oldest_first(attempt, samples)
    small = small_overlaps(table, cache, samples, new, columns)
    if found := dict(overlapping_pairs(order, samples, new, small)):
        found = dict(overlapping_pairs(order, samples, new, small, beyond_chance(table, cache, samples)))
    filled, pattern = {each: samples[each].filled for each in order}, table.settings.path_columns
    for layout in _common_layouts(list(filled.values())):
        wider = [source for source in order if filled[source] >= layout]
        # Rows that were carried over lack the columns from paths, which tell the files apart.
        lacks_paths = pattern and not set(map(identity, layout)) >= set(
            map(identity, pattern_columns(pattern))
        )
        if not found and not lacks_paths and any(source in new for source in wider):
            common = [name for name in columns if name in layout]
            narrow, is_judged = cache.samples(wider, common), partial(_have_in_common, filled, layout)
            small = small_overlaps(table, cache, narrow, new, common)
            found = dict(overlapping_pairs(wider, narrow, new, small, is_judged))
    cache.save()
    key = _likely_key(table, table.rows.keys() - found.keys(), next(iter(found))) if found else ""
    for source, shared in found.items():
        about = "" if all(samples[each].is_whole for each in (source, *shared)) else "about "
        yield source, _overlap(attempt, table, source, shared, key, about)


def _versions(attempt: Attempt, table: TableRows, new: Collection[str]) -> _Refusals:
    """Refuse a file that is named as a version of another and has its ids, even if every row has changed."""
    firsts: dict[str, str] = {}
    named = {
        each: firsts.setdefault(without_version(each), each) for each in _oldest_first(attempt, table.rows)
    }
    pairs = {source: first for source, first in named.items() if source in new and source != first}
    if table.id_column and not table.settings.path_columns:
        for source, old, now in _identifying_values(table, table, pairs, table.id_column):
            is_alike = len(old & now) >= max(FEWEST_SHARED, len(old | now) / 2)
            if is_alike and not _is_next_period(table, table, pairs[source], source):
                ways_out = ways_out_values(table.name, source, pairs[source])
                yield source, Code.NAMED_AS_VERSION(column=table.id_column, **ways_out)


def _have_in_common(filled: Mapping[str, frozenset[str]], layout: frozenset[str], *sources: str) -> bool:
    return frozenset.intersection(*(filled[source] for source in sources)) == layout


def _overlap(
    attempt: Attempt, table: TableRows, source: str, shared: Mapping[str, float], key: str, about: str
) -> Diagnostic:
    """Name all files that one overlaps. Offer to forget those that it mostly holds, or else the first."""
    rows, both = table.rows, sum(shared.values())
    if all(each < _SHARE * min(rows[source], rows[other]) for other, each in shared.items()):
        values = ways_out_values(table.name, source, next(iter(shared)))
        return Code.SMALL_OVERLAP(about=about, rows=round(both), others=list(shared), key=key, **values)
    shares = (min(both / each, 1) for each in (rows[source], sum(rows[other] for other in shared)))
    share, other_share = (f"{about}{each:.0%}" if each >= 0.01 else "under 1%" for each in shares)
    replaced = [other for other in shared if 2 * shared[other] >= rows[other]] or [next(iter(shared))]
    lost = round(sum(max(rows[other] - shared[other], 0) for other in replaced))
    # A file's earlier content gets a name of its own only once the new is loaded.
    names = shlex.join(
        source if other == attempt.changes.renamed.get(source) else other for other in replaced
    )
    return Code.OVERLAP(
        share=share,
        others=list(shared),
        other_share=f"{other_share} of {'that file' if len(shared) == 1 else 'those files'}",
        replaced=replaced,
        loss=f", which loses {about}{counted(lost, 'row')} that it lacks or has changed" if lost else "",
        key=key,
        **ways_out_values(table.name, source, replaced[0]) | {"other_argument": names},
    )


def _overlapping_members(attempt: Attempt, table: TableRows, new: Collection[str]) -> _Refusals:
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
            if sum(own.counts.values()) - len(own.counts) >= FEWEST_SHARED
        ]
    if not archives:
        return
    apart = TableRows(attempt, table.name, before=True)
    apart.add_staged(attempt, attempt.conversion.by_member(attempt.plan_input, attempt.plan, archives))
    for archive in archives:
        samples = apart.summarise(row_samples, members[archive], columns)
        order = in_order({name: place for place, name in enumerate(sorted(samples, key=natural_order))})
        for name, shared in islice(overlapping_pairs(order, samples, samples, {}), 1):
            other = next(iter(shared))
            first, second = (each.removeprefix(f"{archive}/") for each in (other, name))
            ways_out = ways_out_values(table.name, archive, archive)
            share, exclude = (
                f"{min(shared[other] / apart.rows[name], 1):.0%}",
                json.dumps(first, ensure_ascii=False),
            )
            yield (
                archive,
                Code.MEMBERS_OVERLAP(share=share, member=second, first=first, exclude=exclude, **ways_out),
            )


def _common_layouts(layouts: Sequence[frozenset[str]]) -> list[frozenset[str]]:
    """Return the last few sets of columns that two unlike files fill: all of one, or most of each."""
    distinct = list(dict.fromkeys(reversed(layouts)))
    common = (
        both
        for first in distinct
        for second in distinct
        if first != second and (both := first & second)
        if both in (first, second) or 2 * len(both) > max(len(first), len(second))
    )
    return list(dict.fromkeys(islice(common, _LAYOUT_PAIRS)))[:_LAYOUTS_COMPARED]


def _likely_key(table: TableRows, passing: Collection[str], refused: str) -> str:
    """Name the id or first column, if no value repeats in the refused file nor among those that pass.

    A wrong guess would be copied, and cost rows.
    """
    first = next((each for each in table.fields if each.name == table.id_column), table.fields[0])
    if pa.types.is_integer(first.type) or first.type == pa.string():
        samples = table.summarise(row_samples, [*passing, refused], [first.name])
        own = samples.pop(refused)
        whole = reduce(RowSample.merged, samples.values()) if samples else own
        if max([*own.counts.values(), *whole.counts.values()]) == 1:
            return str(first.name)
    return "COLUMN"


def _about_other_records(attempt: Attempt, corrections: Mapping[str, str]) -> _Refusals:
    """Refuse new content that has lost records of the old, and has others in their place.

    A correction keeps the values of some column that identified the old rows: a tenth of them, or all if the
    content seems to have moved on.
    """
    tables = attempt.state.ledger.tables.keys() & attempt.plan.tables.keys()
    cleared, reasons = set[str](), dict[str, Diagnostic]()
    for name in sorted(tables) if corrections else ():
        before, after = TableRows(attempt, name, before=True), TableRows(attempt, name)
        pairs = {new: old for new, old in corrections.items() if before.rows[old] and after.rows[new]}
        moved = _moved_on(before, after, pairs)
        pairs = {new: old for new, old in pairs.items() if before.rows[old] > _FEW_ROWS or new in moved}
        kept = _most_kept(before, after, pairs)
        for source, old in pairs.items():
            share, column = kept.get(source, (None, ""))
            values: dict[str, Any] = ways_out_values(attempt.state.ledger.folder, source, old)
            values["loaded"] = attempt.stored_rows[old]
            shown_by, is_beyond = moved.get(source, ("", False))
            # A sample can miss the few ids that a large file has lost.
            is_sure = before.rows[old] >= SAMPLE_SIZE and shown_by == before.id_column
            # Rows that begin with their date are events, and the same payees or items come in each period.
            is_sure |= is_beyond and shown_by == before.fields[0].name and not before.id_column
            if share is not None and share < _SHARE:
                reasons[source] = Code.OVERWRITTEN_BY_OTHER_RECORDS(column=column, **values)
            elif source in moved and (share != 1 or is_sure or _is_next_period(before, after, old, source)):
                keying, others = attempt.plan.tables[name].keying, after.rows.keys() - {source}
                key = ", ".join(keying.key) if keying else _likely_key(after, others, source)
                reasons[source] = Code.OVERWRITTEN_BY_LATER_RECORDS(column=shown_by, key=key, **values)
            elif share is not None:
                cleared.add(source)
    # One sheet that is a correction speaks for its workbook, unless another has moved on.
    for source, why in reasons.items():
        if source not in cleared or why.is_a(Code.OVERWRITTEN_BY_LATER_RECORDS):
            yield source, why


def _is_next_period(before: TableRows, after: TableRows, old: str, new: str) -> bool:
    """Say whether two contents share ids only as each numbers its rows, and one's days follow the other's."""
    if before.id_column not in before.advancing_columns:
        return False
    spans = {}
    for column in before.advancing_columns:
        with suppress(HeldBackError):
            was = before.summarise(value_ranges, [old], [column])[old]
            spans[column] = (*was[:2], *after.summarise(value_ranges, [new], [column])[new][:2])
    return spans.pop(str(before.id_column), ()) == (1, before.rows[old], 1, after.rows[new]) and any(
        start < end < least < greatest
        for start, end, least, greatest in spans.values()
        if start is not None and end is not None and least is not None and greatest is not None
    )


def _most_kept(before: TableRows, after: TableRows, pairs: Mapping[str, str]) -> dict[str, tuple[float, str]]:
    """Return the greatest share of its values that a column which identified the old rows keeps, with it."""
    kept: dict[str, tuple[float, str]] = {}
    flat = [field.name for field in before.fields if not pa.types.is_nested(field.type)]
    for column in flat[:_COLUMNS_COMPARED]:
        undecided = {new: old for new, old in pairs.items() if new not in kept or kept[new][0] < 1}
        for source, old, now in _identifying_values(before, after, undecided, column):
            # Where the new content is far larger, its sample may reach none of the old values.
            share = len(old & now) / len(old) if old else 1
            if source not in kept or share > kept[source][0]:
                kept[source] = share, column
    return kept


def _moved_on(before: TableRows, after: TableRows, pairs: Mapping[str, str]) -> dict[str, tuple[str, bool]]:
    """Return the new contents that seem a later part of a series.

    Their ids or dates both start and end later, or several ids have gone and several have come.
    Each has the column that shows it, and whether it starts there only after the old content ends.
    """
    moved: dict[str, tuple[str, bool]] = {}
    pairs = {new: old for new, old in pairs.items() if before.rows[old] >= FEWEST_SHARED}
    for column in sorted(before.advancing_columns, key=lambda name: name != before.id_column):
        with suppress(HeldBackError):  # Old values that the new types cannot hold are no evidence.
            was = before.summarise(value_ranges, pairs.values(), [column])
            for source, (least, greatest, _) in after.summarise(value_ranges, pairs, [column]).items():
                start, end, _ = was[pairs[source]]
                if start is None or end is None or least is None or greatest is None:
                    continue
                if start < least and end < greatest:
                    moved.setdefault(source, (column, end < least))
    if id_column := before.id_column:
        for source, old, now in _identifying_values(before, after, pairs, id_column):
            if min(len(old - now), len(now - old)) >= FEWEST_SHARED:
                moved.setdefault(source, (id_column, False))
    return moved


def _identifying_values(
    before: TableRows, after: TableRows, pairs: Mapping[str, str], column: str
) -> list[tuple[str, set[int], set[int]]]:
    """Sample a column's old and new values alike, for each new content whose old rows it told apart."""
    try:
        was = before.summarise(row_samples, pairs.values(), [column])
    except HeldBackError:
        return []
    olds = {
        new: was[old] for new, old in pairs.items() if len(was[old].counts) >= _DISTINCT_SHARE * was[old].size
    }
    return [
        (source, set(olds[source].up_to(now.limit)), set(now.up_to(olds[source].limit)))
        for source, now in after.summarise(row_samples, olds, [column]).items()
    ]
