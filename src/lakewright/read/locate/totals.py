"""Find the totals, subtotals and balances among a table's rows, by the rules in `Totals.find`."""

import re
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain, filterfalse, islice, pairwise, takewhile
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.diagnostics import Code, Diagnostic
from lakewright.read.locate.rows import DIGIT, PAIR, Chunk, Columns, Row, where

_WORDS = (
    "(?:sub|grand)?-?totals?|sum|(?:zwischen)?summe|gesamt[a-z]*|insgesamt|totale|totaux|(?:sub|eind)?totaal"
    "|totalt|totales|suma|soma|somme|summa|razem|celkem|toplam|yhteensä|итого?|всего|(?:teil)?ergebnis"
)
_SIGNS = "合計|合计|総計|总计|小計|小计|합계|소계"
_OPENING = "(?:opening|beginning|starting) balance|brought forward|anfangssaldo|(?:solde|saldo) ini[ct]ial"
_CLOSING = "(?:closing|ending|final) balance|carried forward|(?:end|schluss)saldo|(?:solde|saldo) final"
_HINTS = f"{_WORDS}|{_OPENING}|{_CLOSING}|balance [bc]/f|amount due|net (?:amount|movement)"
_LABEL = re.compile(rf"\b(?:{_HINTS})\b|{_SIGNS}", re.IGNORECASE)
_BARE_LABEL = re.compile(rf"\W*(?:grand |sub )?(?:{_WORDS}|{_SIGNS})(?:\W*|: .*\d.*)", re.IGNORECASE)
_LAST_WORD = re.compile(rf".*(?:\b(?:{_WORDS})|{_SIGNS})(?: ?\(.*\)| debits| credits)?\W*", re.IGNORECASE)
_BALANCE = re.compile(rf"(?:balance )?(?:(?P<opening>{_OPENING}|b/f)|{_CLOSING}|c/f)\b", re.IGNORECASE)
ALL = re.compile(r"all(?: \w+s)?|overall|ytd|(?:full )?year(?: to date)?", re.IGNORECASE)
"""These are often categories, so they label a total only in the first or the last row."""
_EMPTY = (None, " ", "-", "--", "NULL", "null")
_NUMBER = r"^[^0-9]{0,6}[0-9][0-9.,'’ \x{a0}\x{202f}\x{2009}]*[^0-9]{0,6}$"
_PROVES_MARK = {
    ".": r"\.([0-9]{1,2}|[0-9]{4,})([^0-9.,]|$)|,[0-9]{3}[.,]",
    ",": r",([0-9]{1,2}|[0-9]{4,})([^0-9.,]|$)|\.[0-9]{3}[.,]",
}
_LONGEST_LABEL, _LABEL_COLUMNS, _SUMMED_COLUMNS, _DEEPEST_OUTLINE = 60, 3, 24, 6
_STARTS_TRIED, _MOST_MISSES, _MOST_SUSPECTS = 50, 20, 1_000  # these bound the work on tables without totals
_SOME_WEIGHT, _MUCH_WEIGHT = 3, 5
_RARE = 200  # one row in so many
_ROUNDING_SHARE = 0.002

Reader = Callable[[], Iterable[Chunk]]
"""Gives a table's chunks, each time anew."""


def total_label(row: Row) -> str:
    """Return the text that calls a row a total or a balance, if any does."""
    texts = row.words.values()
    return next((t for t in texts if (_LABEL.search if len(t) <= _LONGEST_LABEL else _LABEL.match)(t)), "")


def may_sum_all(row: Row, columns: Columns) -> bool:
    """Say whether a first or last row calls itself a total, or is figures with no label at all."""
    is_unlabelled = min(row.cells, default=0) > columns.corner and not row.words
    return bool(is_unlabelled or total_label(row) or ALL.fullmatch(row.first))


def find_thin(cells: pa.RecordBatch, columns: Columns) -> set[int]:
    """Find the rows that lack half of the texts and dates that tell rows apart, or their indent."""
    lacking = reduce(pc.add, (pc.is_in(cells[at], pa.array(_EMPTY)).cast("int8") for at in columns.details))
    is_outdented = pc.invert(pc.starts_with(cells[columns.corner], columns.indent))
    return set(where(pc.or_kleene(pc.greater_equal(lacking, len(columns.details) / 2), is_outdented)))


def find_labels(cells: pa.RecordBatch, columns: Columns) -> set[int]:
    """Find the rows that may have the label of a total in one of the first columns of text."""
    texts = [at for at in range(cells.num_columns) if at not in columns.typed]
    labels = pa.concat_arrays([cells.column(at) for at in {columns.corner, *texts[:_LABEL_COLUMNS]}])
    pattern = f"(?i)(?:^|[^a-z])(?:{_HINTS})(?:$|[^a-z])|{_SIGNS}"
    return {index % len(cells) for index in where(_matches(labels, pattern))}


def has_rare_subtotals(chunk: Chunk, columns: Columns) -> bool:
    """Say whether a row that lacks a detail is called a total, where few rows lack it. This is cheap."""
    details = (chunk.cells[at] for at in columns.details)
    gaps = (where(each.is_null()) for each in details if 0 < each.null_count * _RARE <= len(chunk))
    return any(_LAST_WORD.fullmatch(total_label(row)) for _, row in chunk.rows(sorted(set().union(*gaps))))


def to_numbers(column: pa.Array, decimal_mark: str | None = None) -> pa.Array:
    """Read numbers in any style, to about 15 digits, with null for other text."""
    other = "." if decimal_mark == "," else ","
    mark = other if _matches(column, _PROVES_MARK[other]).true_count else decimal_mark or "."
    digits = pc.replace_substring(pc.replace_substring_regex(column, f"[^0-9{mark}]", ""), mark, ".")
    is_number = pc.and_(_matches(column, _NUMBER), _matches(digits, r"^[0-9]{0,99}\.?[0-9]{1,99}\.?$"))
    sizes = pc.if_else(is_number, pc.utf8_rtrim(digits, "."), None).cast(pa.float64())
    exponents = pc.if_else(_matches(column, r"^-?[0-9]+(\.[0-9]+)?[eE][+-][0-9]{1,2}$"), column, None)
    signed = pc.if_else(_matches(column, "[-−–(]"), pc.negate(sizes), sizes)
    return pc.coalesce(signed, exponents.cast(pa.float64()))


def _matches(column: pa.Array, pattern: str) -> pa.BooleanArray:
    return pc.match_substring_regex(column, pattern)


@dataclass(eq=False)
class _Entry:
    """A row that may be a total, a row without numbers (a gap or a heading), or a run of other rows."""

    sums: dict[int, float]
    """By column."""
    count: int
    """How many of its rows have numbers."""
    index: int = -1
    row: Row = field(default_factory=lambda: Row(()))
    label: str = ""
    is_closing: bool = False
    """No ordinary row follows it."""
    reason: Diagnostic | None = None


class _Sum(NamedTuple):
    rows: int
    weight: int
    """How unlikely it is by chance: its significant digits, and more if many rows or most figures agree."""


class Totals:
    """Finds totals by two of three signs: a label, a lack of details, and a sum.

    A total sums the rows above or below it, up to a gap, a heading, another total or the table's end.
    """

    def __init__(self, columns: Columns, decimal_mark: str | None) -> None:
        self._columns, self._mark = columns, decimal_mark
        self._summed = [at for at, kind in columns.typed.items() if kind == "number"][-_SUMMED_COLUMNS:]

    def find(self, read: Reader, start: int = 0, are_many: bool = True) -> dict[int, Diagnostic]:
        """Give each total from row `start` on its reason.

        Unless totals `are_many`, a chunk's many labels or empty cells are taken for a habit of its data.
        """
        entries = [entry for chunk in read() for entry in self._entries(chunk, start, are_many)]
        for entry in takewhile(lambda entry: entry.row or not entry.count, reversed(entries)):
            entry.is_closing = True
        self._balances(entries)
        self._labelled_sums(entries)
        self._unlabelled_sums(entries)
        self._labelled_sums(entries)  # a grand total adds up only once its subtotals are known
        outline = self._outline(entries, read) if not start else {}
        self._wrong_totals(entries)
        return outline | {entry.index: entry.reason for entry in entries if entry.reason}

    def _balances(self, entries: Sequence[_Entry]) -> None:
        """A statement's balances: thin rows, or a pair around dated ones. A lone opening one is an entry."""
        found = {entry: match for entry in entries if (match := _BALANCE.match(entry.label))}
        closing = [entry for entry, match in found.items() if not match["opening"]]
        is_pair = len(found) == PAIR and len(closing) == 1 and any(entry.is_closing for entry in found)
        for entry in found if closing else ():
            if "temporal" in self._columns.typed.values():
                is_balance = is_pair or "temporal" not in entry.row.kinds.values()
            else:
                is_balance = entry.is_closing and len(entry.row) < len(self._columns.used)
            entry.reason = Code.BALANCE_ROW() if is_balance else None

    def _labelled_sums(self, entries: Sequence[_Entry]) -> None:
        """A row that is called a total and adds up. A label that seldom adds up is a name, as of a firm."""
        for order in (entries, entries[::-1]):
            sums = self._add_up(order, lambda entry: bool(entry.label) and not _BALANCE.match(entry.label))
            votes = Counter((entry.label, bool(found)) for entry, found in sums.items())
            for entry, found in sums.items():
                lead = votes[entry.label, True] - votes[entry.label, False]
                if found and (lead > 0 or (lead == 0 and _LAST_WORD.fullmatch(entry.label))):
                    entry.reason = Code.TOTAL_ROW()

    def _unlabelled_sums(self, entries: Sequence[_Entry]) -> None:
        """Rows that lack details and nearly all add up: a bare one at an end, or several beyond chance."""
        ways = (self._add_up(order, lambda entry: not entry.label) for order in (entries, entries[::-1]))
        sums = max(ways, key=lambda sums: sum(map(bool, sums.values())))
        hits = {entry: found for entry, found in sums.items() if found}
        bare = {entry: found for entry, found in hits.items() if may_sum_all(entry.row, self._columns)}
        is_last = any(e.is_closing and (s.rows > 3 or s.weight >= _SOME_WEIGHT) for e, s in bare.items())
        is_pattern = sum(found.rows > 1 for found in hits.values()) > 1 or any(not e.index for e in bare)
        weight = sum(found.weight for entry, found in hits.items() if max(map(abs, entry.sums.values())) > 9)
        if (is_last or (is_pattern and weight >= _MUCH_WEIGHT)) and 4 * len(hits) >= 3 * len(sums):
            for entry in hits:
                entry.reason = Code.TOTAL_ROW()

    def _outline(self, entries: Sequence[_Entry], read: Reader) -> dict[int, Diagnostic]:
        """The groups of a pivot table, which look like its rows, but make them a multiple of its total."""
        rest = [entry for entry in entries if entry.count and not entry.reason]
        for total in (entry for entry in (*rest[-1:], *rest[:1]) if entry.label):
            taken = {total.index, *(entry.index for entry in entries if entry.reason)}
            for at, value in total.sums.items():
                times = sum(entry.sums.get(at, 0) for entry in rest) / value - 1 if value else 0
                if 1 < (depth := round(times)) <= _DEEPEST_OUTLINE and abs(times - depth) < _ROUNDING_SHARE:
                    cells = chain.from_iterable(self._numbers(chunk)[at].to_pylist() for chunk in read())
                    rows = [(index, each) for index, each in enumerate(cells) if each and index not in taken]
                    slack = 2 * _slack(value, total.row.cells[at])
                    if groups := _groups(rows, depth, slack) or _groups(rows[::-1], depth, slack):
                        total.reason = Code.TOTAL_ROW()
                        return dict.fromkeys(groups, total.reason)
        return {}

    def _wrong_totals(self, entries: Sequence[_Entry]) -> None:
        """A row that is called a total and does not add up, but is laid out as no row of data is."""
        rest = [entry for entry in entries if entry.row and not entry.reason]
        rows = (*self._columns.sample, *(entry.row for entry in rest))
        data = [set(row.cells) for row in rows if not total_label(row)]
        always = set.intersection(*data) if data else set()
        left = [entry for entry in rest if entry.label and not _BALANCE.match(entry.label)]
        has_others = len(left) > 1 or any(entry.reason for entry in entries)
        for entry in left if len(left) <= _MOST_MISSES else left[-1:]:
            row, is_expected = entry.row, entry.is_closing or has_others
            if entry.label in self._columns.strays(row).values():
                is_total = is_expected or bool(_BARE_LABEL.fullmatch(entry.label))
            else:
                lacks = {self._columns.typed.get(at) for at in always - row.cells.keys()} - {"number"}
                is_named = (_LAST_WORD if is_expected else _BARE_LABEL).fullmatch(entry.label)
                is_total = bool(lacks and is_named) and ("temporal" in lacks or len(row.words) == 1)
            if is_total:  # what is no number, such as a duration, cannot be checked
                entry.reason = Code.WRONG_TOTAL_ROW() if entry.sums else Code.TOTAL_ROW()

    def _add_up(self, order: Sequence[_Entry], tries: Callable[[_Entry], bool]) -> dict[_Entry, _Sum | None]:
        """Say of each row that it `tries` whether it is a sum of the rows before it."""
        origin = so_far = _Entry(dict.fromkeys(self._summed, 0.0), 0)
        starts, found, hits = deque([origin], _STARTS_TRIED), dict[_Entry, _Sum | None](), 0
        for entry in order:
            is_hopeless = len(found) > 2 * hits + _MOST_MISSES and not entry.is_closing
            if entry.row and not entry.reason and tries(entry) and not is_hopeless:
                match = self._match(entry, so_far, (*reversed(starts), origin), bool(hits))
                found[entry] = match if match and self._is_no_chance(entry, match, bool(hits)) else None
                hits += bool(found[entry])
            if entry.count and not (entry.reason or found.get(entry)):
                sums = {at: total + entry.sums.get(at, 0) for at, total in so_far.sums.items()}
                so_far = _Entry(sums, so_far.count + entry.count)
            is_boundary = entry.reason or entry.label or entry in found or not entry.count
            if is_boundary and so_far is not starts[-1]:
                starts.append(so_far)
        return found

    def _is_no_chance(self, entry: _Entry, found: _Sum, follows_a_total: bool) -> bool:
        """Say whether a sum shows enough. The less a label is like "Total", the more the row must show."""
        row, label, is_long = entry.row, entry.label, found.rows > 1 or follows_a_total
        if not label or _BARE_LABEL.fullmatch(label):
            return True
        if _LAST_WORD.fullmatch(label):
            return is_long or len(row) < len(self._columns.used)
        lacks_a_detail = not self._columns.details <= row.cells.keys()
        if "temporal" in row.kinds.values():  # such as a bill from "Total Wine"
            return lacks_a_detail and found.weight >= _MUCH_WEIGHT
        if _LABEL.match(label):
            return is_long or (lacks_a_detail and len(row.words) == 1)
        if lacks_a_detail and len(row.words) == 1:
            return follows_a_total or found.weight >= _SOME_WEIGHT
        return found.weight >= _MUCH_WEIGHT

    def _match(self, entry: _Entry, end: _Entry, starts: Iterable[_Entry], may_be_zero: bool) -> _Sum | None:
        """Find the start since which half of a row's figures are sums. The others may be means or rates."""
        cells = entry.row.cells
        label = next((at for at in cells if cells[at] == entry.label), self._columns.corner)
        after = {at: value for at, value in entry.sums.items() if at > label}
        stated = after or (entry.sums if _LAST_WORD.fullmatch(entry.label) else {})
        slack = {at: _slack(stated[at], cells.get(at, "")) + 1e-11 * abs(end.sums[at]) for at in stated}
        for start in starts if stated else ():
            agreeing = [v for at, v in stated.items() if abs(end.sums[at] - start.sums[at] - v) <= slack[at]]
            is_telling = any(agreeing) or (may_be_zero and not any(stated.values()))
            if is_telling and 2 * len(agreeing) >= len(stated) and (rows := end.count - start.count):
                digits = sum(len(f"{abs(value):.12g}".replace(".", "").strip("0")) for value in agreeing)
                weight = digits + (rows > 2) + (1 if 2 * len(agreeing) > len(stated) else -1)
                return _Sum(rows, weight if rows > 1 else 0)
        return None

    def _entries(self, chunk: Chunk, start: int, are_many: bool) -> Iterator[_Entry]:
        """Reduce a chunk to the rows that may be totals, the gaps near those, and the sums in between."""
        numbers = self._numbers(chunk)
        has_numbers = reduce(pc.or_, map(pc.is_valid, numbers.values()), pa.repeat(False, len(chunk)))
        gaps = where(pc.invert(has_numbers))
        suspects = self._suspects(chunk, set(gaps), are_many) if chunk.first >= start else {}
        cuts = {*suspects, len(chunk) - 1}
        for near in {bisect_left(gaps, at) for at in (0, *cuts)}:
            cuts.update(gaps[max(near - _STARTS_TRIED, 0) : near + _STARTS_TRIED])
        for after, index in pairwise([-1, *sorted(cuts)]):
            if count := has_numbers[after + 1 : index].true_count:
                run = {at: column[after + 1 : index].sum(min_count=0) for at, column in numbers.items()}
                yield _Entry({at: total.as_py() for at, total in run.items()}, count)
            sums = {at: column[index].as_py() for at, column in numbers.items() if column[index].is_valid}
            yield _Entry(sums, int(bool(sums)), chunk.first + index, *suspects.get(index, (Row(()), "")))

    def _suspects(self, chunk: Chunk, gaps: set[int], are_many: bool) -> dict[int, tuple[Row, str]]:
        """Find the rows with figures that have the label of a total or lack details, with their labels."""
        labelled, thin = find_labels(chunk.cells, self._columns), find_thin(chunk.cells, self._columns) - gaps
        rows = range(len(chunk))
        ends = {at for way in (rows, rows[::-1]) for at in islice(filterfalse(gaps.__contains__, way), 1)}
        most = min(2 * chunk.size // 3 + 1, len(chunk) if are_many else _MOST_SUSPECTS)
        few = ends.union(*(each for each in (labelled, thin) if len(each) <= most))
        suspects = {}
        for at, row in chunk.rows(sorted(few.difference(chunk.filler, chunk.set_aside))):
            label = total_label(row) or (row.first if at in ends and ALL.fullmatch(row.first) else "")
            has_figures = any(DIGIT.search(text) for text in row.cells.values() if text != label)
            if has_figures and (label or at in thin):
                suspects[at] = row, label
        return suspects

    def _numbers(self, chunk: Chunk) -> dict[int, pa.Array]:
        skipped = pa.array([*chunk.filler, *chunk.set_aside], pa.int64())
        is_out = pc.is_in(pa.array(range(len(chunk)), pa.int64()), skipped)
        return {at: pc.if_else(is_out, None, to_numbers(chunk.cells[at], self._mark)) for at in self._summed}


def _slack(value: float, text: str) -> float:
    """Return how far a total may be off, since it and its rows are rounded."""
    fraction = re.search(r"[.,](\d+)\D*$", text) if value % 1 else None
    rounding: float = 0.5 * 10 ** -len(fraction[1] if fraction else "")
    return max(rounding if fraction else 0, min(10 * rounding, _ROUNDING_SHARE * abs(value)))


def _groups(rows: Sequence[tuple[int, float]], depth: int, slack: float) -> list[int]:
    """Return the rows that head groups, if all rows form a tree of this depth in which each group adds up."""
    groups, owed = [], [0.0]
    for index, number in rows:
        owed[-1] -= number
        if len(owed) < depth:
            groups.append(index)
            owed.append(number)
        while len(owed) > 1 and index != groups[-1] and abs(owed[-1]) <= min(slack, abs(number) / 2):
            owed.pop()
    return groups if len(owed) == 1 and len(groups) < len(rows) * (depth - 1) / depth else []
