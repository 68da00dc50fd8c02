"""Tell which files repeat each other's rows more than chance explains.

Samples show a large overlap. A small one counts if it is where rows would come twice: in the whole of a much
smaller file, in the ids or dates at which one file ends and the next begins, or under the same ids.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from statistics import median

import pyarrow as pa

from lakewright.convert.samples import (
    Range,
    RowSample,
    Window,
    matching_rows,
    row_samples,
)
from lakewright.pipeline.table_rows import Summaries, TableRows
from lakewright.sources.names import date_of

FEWEST_SHARED = 3
_SHARE = 0.1
_MOST = 0.5
_WHOLE_LIST = 0.8
_NEARLY_ALL = 0.9
_DEVIATIONS = 4
_MUCH_LARGER = 10
_HOLDERS_COMPARED = 8
_PAIRS_COMPARED = 1000
_COLUMNS_TRIED_FIRST = 3

_Pair = tuple[str, str]
_LookUp = Callable[[Mapping[_Pair, Window | None]], list[tuple[_Pair, RowSample, int]]]


def overlapping_pairs(
    order: Sequence[str],
    samples: Mapping[str, RowSample],
    new: Collection[str],
    small: Mapping[_Pair, float],
    is_judged: Callable[[str, str], bool] = lambda first, second: True,
) -> Iterator[tuple[str, dict[str, float]]]:
    """Give each new file that overlaps earlier ones which pass, with the rows that it shares with each.

    `small` has the overlaps that the samples do not show.
    """
    known: dict[str, dict[str, float]] = {}
    for (first, second), rows in small.items():
        if is_judged(first, second):
            known.setdefault(first, {})[second] = known.setdefault(second, {})[first] = rows
    holders: dict[int, list[str]] = {}
    passed: dict[str, int] = {}
    for place, source in enumerate(order):
        sample = samples[source]
        if source in new:
            found = {other: rows for other, rows in known.get(source, {}).items() if other in passed}
            met = [other for other in _met(sample, holders) if is_judged(source, other)]
            if found or any(_shared_rows(sample, samples[other]) for other in met[:_HOLDERS_COMPARED]):
                found = {
                    other: rows for other in met if (rows := _shared_rows(sample, samples[other]))
                } | found
                yield source, {other: found[other] for other in sorted(found, key=passed.__getitem__)}
                continue
        passed[source] = place
        for row in sample.counts:
            holders.setdefault(row, []).append(source)


def small_overlaps(
    table: TableRows,
    cache: Summaries,
    samples: Mapping[str, RowSample],
    new: Collection[str],
    columns: Sequence[str],
) -> dict[_Pair, float]:
    """Return the pairs of files that share few rows, but not by chance, with the number of those."""
    samples = {source: each for source, each in samples.items() if _has_records(each)}
    look_up = partial(_looked_up, table, sorted(columns, key=lambda name: name != table.id_column))
    ranges = {each: cache.ranges(samples, each) for each in table.advancing_columns if each in columns}
    found = _within_larger_files(table.rows, ranges.values(), samples, new, look_up)
    if table.id_column in columns:
        found = _under_the_same_ids(cache, [str(table.id_column)], samples, new) | found
    for column, own in ranges.items():
        found = _at_the_edges(own, column, samples, new, look_up) | found
    return found


def beyond_chance(
    table: TableRows, cache: Summaries, samples: Mapping[str, RowSample]
) -> Callable[[str, str], bool]:
    """Return a test of whether two files share more rows than two days' sales would.

    Where only the files' names have the date, rows meet across files as often as they do within one,
    apart from an id that each day uses again, such as a product's or a receipt's.
    """
    others = [field.name for field in table.fields if field.name != table.id_column]
    small = {source: each for source, each in samples.items() if each.is_whole and date_of(source)}
    if not small or not others or any(pa.types.is_temporal(field.type) for field in table.fields):
        return lambda first, second: True
    ids = cache.samples(small, [table.id_column]) if table.id_column else {}
    if ids and (_are_snapshots(ids) or _equal_pairs(small.values()) >= _MOST * _equal_pairs(ids.values())):
        return lambda first, second: True
    rest = cache.samples(small, others).values()
    rate = sum(_equal_pairs([each]) for each in rest) / max(sum(math.comb(each.size, 2) for each in rest), 1)

    def is_beyond(first: str, second: str) -> bool:
        if first not in small or second not in small or date_of(first) == date_of(second):
            return True
        own, other = small[first], small[second]
        meetings = own.size * other.size
        if ids:
            meetings = sum(n * ids[second].counts.get(key, 0) for key, n in ids[first].counts.items())
        shared, expected = _in_both(own.counts, other.counts), rate * meetings
        is_copy = shared >= max(FEWEST_SHARED, _NEARLY_ALL * max(own.size, other.size))
        return is_copy or shared > expected + _DEVIATIONS * math.sqrt(expected)

    return is_beyond


def _are_snapshots(ids: Mapping[str, RowSample]) -> bool:
    """Say whether the usual file has most ids that any has."""
    known = set[int]().union(*(each.counts for each in ids.values()))
    return median(len(each.counts) for each in ids.values()) >= _WHOLE_LIST * len(known)


def _equal_pairs(samples: Iterable[RowSample]) -> int:
    counts = Counter[int]()
    for each in samples:
        counts.update(each.counts)
    return sum(math.comb(count, 2) for count in counts.values())


def _met(sample: RowSample, holders: Mapping[int, list[str]]) -> list[str]:
    """Return the files that hold rows of a sample, and first the one that holds most."""
    rows = sample.counts.keys() & holders.keys()
    met = Counter(other for row in rows for other in holders[row][-_HOLDERS_COMPARED:])
    return [other for other, _ in met.most_common()]


def _compared(first: RowSample, second: RowSample) -> tuple[int, int, float]:
    """Return the rows that two samples share, the fewer of their rows, and how many each row stands for."""
    limit = min(first.limit, second.limit)
    own, other = first.up_to(limit), second.up_to(limit)
    coarser = first if first.limit == limit else second
    return _in_both(own, other), min(sum(own.values()), sum(other.values())), coarser.scale


def _in_both(own: Mapping[int, int], other: Mapping[int, int]) -> int:
    return sum(min(count, other.get(key, 0)) for key, count in own.items())


def _shared_rows(first: RowSample, second: RowSample) -> float:
    """Return about how many rows two files share, or 0 if their samples show no overlap."""
    shared, rows, scale = _compared(first, second)
    is_all = shared == rows > 0 and all(each.is_whole and _has_records(each) for each in (first, second))
    is_enough = shared >= FEWEST_SHARED or is_all
    return shared * scale if is_enough and _is_unnatural(shared, rows, _SHARE, first, second) else 0


def _has_records(sample: RowSample) -> bool:
    """A lone value may well come twice."""
    return len(sample.filled) > 1


def _is_unnatural(shared: int, rows: int, least: float, *files: RowSample) -> bool:
    """Rows that repeat within a file meet their like in another file about as often, give or take chance."""
    natural = max(each.repeated for each in files)
    chance = 3 * math.sqrt(3 * natural * (1 - natural) / rows)
    return shared / rows >= natural + max(least, chance)


def _under_the_same_ids(
    cache: Summaries, id_columns: Sequence[str], samples: Mapping[str, RowSample], new: Collection[str]
) -> dict[_Pair, float]:
    """Find files in which each id occurs once, and most ids that both have come with the same row."""
    holders: dict[int, list[str]] = {}
    pairs: list[_Pair] = []
    most = max(_HOLDERS_COMPARED, _PAIRS_COMPARED // len(new))
    for source in sorted((each for each in samples if not samples[each].repeated), key=new.__contains__):
        if source in new:
            pairs += [(source, other) for other in _met(samples[source], holders)[:most]]
        for row in samples[source].counts:
            holders.setdefault(row, []).append(source)
    ids = cache.samples(samples if pairs else (), id_columns)
    # A customer's id comes again in many files, and by chance with the same row in some.
    if pairs and _seen_again(samples) < _MOST * _seen_again(ids):
        return {}
    found = {}
    for first, second in pairs:
        if not ids[first].repeated and not ids[second].repeated:
            shared, _, scale = _compared(samples[first], samples[second])
            if shared >= _MOST * _compared(ids[first], ids[second])[0] and shared:
                found[first, second] = shared * scale
    return found


def _seen_again(samples: Mapping[str, RowSample]) -> int:
    hashes = [each.counts.keys() for each in samples.values()]
    return sum(map(len, hashes)) - len(set[int]().union(*hashes))


def _within_larger_files(
    rows: Mapping[str, int],
    ranges: Collection[Mapping[str, Range]],
    samples: Mapping[str, RowSample],
    new: Collection[str],
    look_up: _LookUp,
) -> dict[_Pair, float]:
    """Find files that overlap a much larger one, whose sample holds too few of their rows."""
    arrived = samples.keys() & new
    pairs = {
        (small, large): None
        for large in samples
        if not samples[large].is_whole
        for small in (samples if large in new else arrived)
        if _MUCH_LARGER * rows[small] <= rows[large]
        if all(each[small].meets(each[large]) for each in ranges)
    }
    return {
        pair: shared * own.scale
        for pair, own, shared in look_up(pairs)
        if shared >= min(FEWEST_SHARED, own.size)
        if _is_unnatural(shared, own.size, _SHARE, own, samples[pair[1]])
    }


def _at_the_edges(
    ranges: Mapping[str, Range],
    column: str,
    samples: Mapping[str, RowSample],
    new: Collection[str],
    look_up: _LookUp,
) -> dict[_Pair, float]:
    """Find neighbours whose ids or dates meet narrowly, if one has mostly the other's rows there."""
    spans = sorted((a, b, source) for source, (a, b, _) in ranges.items() if a is not None and b is not None)
    windows: dict[_Pair, Window] = {}
    for (start, end, first), (least, greatest, second) in pairwise(spans):
        window = Window(column, least, min(end, greatest))
        longest = max(end - start, greatest - least)
        is_narrow = 0 <= window.greatest - least <= _MOST * longest and longest > 0
        both = samples[first], samples[second]
        may_share = not all(each.is_whole for each in both) or both[0].counts.keys() & both[1].counts.keys()
        if is_narrow and may_share and (first in new or second in new):
            windows[first, second] = window
    return {
        pair: shared * own.scale
        for pairs in (windows, {(second, first): each for (first, second), each in windows.items()})
        for pair, own, shared in look_up(pairs)
        if _is_unnatural(shared, own.size, _MOST, own, samples[pair[0]], samples[pair[1]])
    }


def _looked_up(
    table: TableRows, names: Sequence[str], pairs: Mapping[_Pair, Window | None]
) -> list[tuple[_Pair, RowSample, int]]:
    """Seek a sample of each pair's first file among all rows of the second, within any window.

    Return the pairs that share rows, with the sample and the number of its rows that were found.
    """
    found: list[tuple[_Pair, RowSample, int]] = []
    # A few columns clear most pairs, for far less reading.
    few = 1 if table.id_column in names else _COLUMNS_TRIED_FIRST
    for columns in dict.fromkeys([tuple(names[:few]), tuple(names)]):
        sought, searched = ({pair[side]: each for pair, each in pairs.items() if each} for side in (0, 1))
        own = table.summarise(row_samples, {first for first, _ in pairs}, columns, sought)
        wanted = pa.array({row for each in own.values() for row in each.counts}, pa.uint64())
        others = {second for first, second in pairs if first in own}
        matches = table.summarise(partial(matching_rows, wanted), others, columns, searched)
        found = [
            ((first, second), own[first], shared)
            for first, second in pairs
            if first in own and second in matches
            if (shared := _in_both(own[first].counts, matches[second].counts))
        ]
        pairs = {pair: pairs[pair] for pair, _, _ in found}
    return found
