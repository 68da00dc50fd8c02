"""Group rows into blocks, each a would-be table, and find the header of one by the rules in HEADER_RULES."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from itertools import pairwise, takewhile

from lakewright.read.locate.names import are_marks, are_units, is_property, join_labels
from lakewright.read.locate.rows import (
    DIGIT,
    NAME_OF_VALUES,
    NOTES_HEADING,
    PAIR,
    STAMP,
    YEAR,
    Columns,
    Row,
    is_comment,
    is_spaced,
)
from lakewright.read.locate.totals import total_label
from lakewright.schema.names import identity

ROWS_AHEAD = 12
"""How many rows after a gap are enough to tell whether a table starts there."""
MOST_PAIRS = 12
"""More lines of two cells than this are data, and no titles."""

_DEEPEST_HEADER = 12
_VARIABLE = re.compile(r"[A-Z]+\d\w{3,}")


class Block:
    """Consecutive rows that hold at most one table. `known` are the headers in the table's contract."""

    def __init__(self, rows: Sequence[Row], known: Collection[str] = ()) -> None:
        self.rows, self.known, self.columns = rows, known, Columns(rows)
        self.lead = range(next(filter(self._is_plain_data, range(len(rows))), len(rows)))
        """The rows above the first that is plainly data."""
        self.labels = [index for index in self.lead if self.columns.is_labels(rows[index])]
        self.rule, self.header = next(
            ((name, found) for name, rule in HEADER_RULES if (found := rule(self))), ("no header", range(0))
        )

    def _is_plain_data(self, index: int) -> bool:
        row, columns = self.rows[index], self.columns
        if not columns.typed:
            return index > MOST_PAIRS and all(len(each) > PAIR for each in self.rows[index - 2 : index])
        may_be_title = index < MOST_PAIRS and (row.is_fact or 2 * len(row) <= len(columns.used))
        is_like_data = columns.matches(row) and not columns.strays(row) and not columns.is_labels(row)
        return bool(is_like_data) and not (may_be_title or row.is_caption or is_comment(row.first))

    def at(self, index: int) -> Row:
        return self.rows[index] if 0 <= index < len(self.rows) else Row(())

    @cached_property
    def size(self) -> int:
        """How many rows of data it has. The totals and balances in a statement's summary are none."""
        width, rows = PAIR if len(self.columns.used) > 1 else 1, self.rows[self.header.stop :]
        sums = (row.is_fact and bool(total_label(row)) for row in rows)
        return sum(len(row.cells) >= width for row in rows) - sum(sums) * (len(rows) <= MOST_PAIRS)

    def title_rule(self, index: int) -> str | None:
        """Name the form that makes a row a title, should a header follow it."""
        row, width = self.rows[index], len(self.columns.used)
        below = next(filter(None, self.rows[index + 1 :]), Row(()))
        is_narrow = len(row) < width
        if is_comment(row.first):
            has_company = is_comment(below.first) or is_comment(self.at(index - 1).first)
            return "comment" if is_narrow or row.is_sentence or (width == 1 and has_company) else None
        is_short = len(row) <= PAIR < width and (len(below) <= PAIR or 0 < len(self.at(index - 1)) <= PAIR)
        is_strewn = len(row) == PAIR and 0 in row.cells and 1 not in row.cells
        forms = {
            "ruler": row.is_ruler,
            "lone cell": len(row) == 1
            and (is_narrow or len(below) > PAIR)
            and (width, *row.cells) != (PAIR, 1),
            "label and value": row.is_caption or (row.is_fact and (is_narrow or bool(self.columns.typed))),
            "sentence": not is_spaced(below.raw) and (row.is_sentence or (is_spaced(row.raw) and is_narrow)),
            "short line": is_short or (2 * len(row) <= width and (bool(self.columns.typed) or is_strewn)),
        }
        return next((name for name, applies in forms.items() if applies), None)

    def names_the_values(self, index: int) -> bool:
        """Say whether words stand over nearly all columns of values, and are found in them nowhere else."""
        row, columns = self.rows[index], self.columns
        words = columns.strays(row)
        wanted = columns.typed.keys() - ({columns.corner} - row.cells.keys())
        if not words or 5 * len(words) < 4 * len(wanted) or columns.matches(row):
            return False
        others = (other.cells for other in self.rows[index + 1 :])
        recurs = any(cells != row.cells and cells.items() >= words.items() for cells in others)
        return not recurs and all(row.cells != other.cells for other in self.rows[:index])

    def cannot_be_data(self, index: int) -> bool:
        """Say whether a row names the values, and no faulty row of data would look like that."""
        if not self.names_the_values(index):
            return False
        row, columns = self.rows[index], self.columns
        words = columns.strays(row)
        distinct, corner = len(set(words.values())), columns.corner
        follows_a_gap = index > 0 and not self.at(index - 1) and self.at(index + 1)
        if self.has_usual_names(row) or (follows_a_gap and 2 * len(row) > len(columns.used)):
            return True
        if corner in row.cells and corner not in words:  # it has a label, as the rows of data have
            return distinct > 2 and 4 * distinct >= 3 * len(words)
        has_dates = "temporal" in map(columns.typed.get, words)
        is_plain = has_dates or corner not in row.cells or sum(map(columns.holds_measures, words)) > 1
        return distinct > 2 or (distinct == 2 and is_plain)

    def has_usual_names(self, row: Row) -> bool:
        return any(NAME_OF_VALUES.fullmatch(word) for word in self.columns.strays(row).values())

    @property
    def is_in_doubt(self) -> bool:
        """Whether several rows of words end in one that may be the real header."""
        words = [index for index in self.labels if index >= self.header.stop and self.names_the_values(index)]
        if not 1 < len(words) <= _DEEPEST_HEADER or self.size < len(words) + 2:
            return False
        is_run = words == list(range(self.header.stop, words[-1] + 1))
        return is_run and not any(map(DIGIT.search, self.rows[words[-1]].raw))

    def widened(self, index: int) -> range:
        """Return the header that has this row: with the labels of groups above it, and of parts below."""
        header = range(index, index + 1)
        while True:
            above = header.start - (1 if self.at(header.start - 1) else 2)
            if header.stop < len(self.rows) - 1 and self._continues(header):
                header = range(header.start, header.stop + 1)
            elif above >= 0 and self._heads(above, header):
                header = range(above, header.stop)
            else:
                return header

    def _continues(self, header: range) -> bool:
        """Say whether the next row is more header. In doubt it is data, which loses nothing."""
        row, upper, columns = self.rows[header.stop], self.rows[header.stop - 1], self.columns
        if row.cells == upper.cells:
            return False
        if are_units(row, columns) or self.adds_no_names(header.stop):
            return True
        if not columns.is_labels(row):
            return False
        if self._asks_questions(row, upper) or self._explains_codes(header.stop):
            return True
        named = {position for index in header for position in self.rows[index].cells}
        parted = [at for at, text in upper.cells.items() if upper.cells.get(at + 1) == text]
        parted = [at for at in parted if row.cells.get(at) != row.cells.get(at + 1)]
        if parted and any(row.cells.get(at) == text for at, text in upper.cells.items()):
            return True  # a label is merged down both rows
        if not columns.typed or len(row.words) + len(columns.matches(row)) < len(row):
            return False
        over_values = row.cells.keys() & columns.typed.keys()
        unnamed = row.cells.keys() - named
        is_unlabelled = min(row.cells) > columns.corner
        if len(row) == 1:  # pandas names the row labels on a line of their own
            is_heading = any(len(other) == 1 for other in self.rows[header.stop + 1 : -3])
            return len(header) > 1 and not (is_unlabelled or is_heading) and bool(over_values or unnamed)
        if not over_values and len(unnamed) == len(row):  # so does a pivot table
            return True
        splits_values = any({at, at + 1} <= over_values for at in parted) or (
            bool(unnamed & over_values) and over_values >= columns.typed.keys() and min(columns.typed) > 0
        )
        # Survey tools leave the columns of the id and the dates empty, and head the answers.
        is_new = unnamed or not any(text in columns.texts(at) for at, text in row.cells.items())
        heads_answers = bool(is_new) and len(columns.used & columns.typed.keys() - row.cells.keys()) > 1
        return splits_values or (is_unlabelled and heads_answers)

    def adds_no_names(self, index: int) -> bool:
        """Say whether a row below a header belongs to it, though the names show nothing of it."""
        return are_marks(self.at(index), self.columns) or self._is_in_properties(index)

    def _is_in_properties(self, index: int) -> bool:
        above, own, below = (is_property(self.at(index + step), self.columns) for step in (-1, 0, 1))
        return own and (above or below)

    def _asks_questions(self, row: Row, upper: Row) -> bool:
        """Say whether a row has a survey's questions, in columns that hold none further down."""
        asked = {at for at, text in row.cells.items() if text.endswith("?")}
        below = (text for other in self.columns.sample if other is not row for text in other.cells.values())
        is_survey = len(asked) > 1 and (self.columns.typed or any(map(DIGIT.search, upper.raw)))
        return bool(is_survey or asked & self.columns.typed.keys()) and "?" not in "".join(below)

    def _explains_codes(self, index: int) -> bool:
        """Say whether a row puts into words the names above it, which are codes such as B01001_001E."""
        row, codes = self.rows[index], self.rows[index - 1].cells
        are_codes = all(_VARIABLE.fullmatch(codes.get(at, "")) for at in self.columns.typed)
        lacks_a_key = not DIGIT.search(row.first) and DIGIT.search(self.at(index + 1).first)
        return are_codes and bool(lacks_a_key) and self.names_the_values(index)

    def _heads(self, index: int, header: range) -> bool:
        """Say whether a row above the header belongs to it."""
        row, lower, columns = self.rows[index], self.rows[header.start], self.columns
        if row and self._is_in_properties(header.start):
            return True
        if not columns.is_labels(row) or _has_own_mark(row) or min(row.cells) > max(lower.cells):
            return False
        is_dated = len(YEAR.findall(" ".join(row.raw))) == 1 and self.has_usual_names(lower)
        has_amounts = not all(map(YEAR.fullmatch, columns.matches(row).values()))
        is_listed = self.at(index - 1).cells.keys() == {0, 1} or len(row.raw) < len(lower.raw) - 1
        is_listed = is_listed and row.cells.keys() == {0, 1} and len(columns.used) > PAIR
        if is_dated or is_listed or has_amounts or len(row.values) == 1 < len(row):
            return False
        names = [tuple(each) for each in join_labels(self.rows[header.start : header.stop], columns) if each]
        is_needed = len(set(names)) < len(names) or are_units(lower, columns) or are_marks(lower, columns)
        if len(row) == 1:
            is_over_names = min(row.cells) in lower.cells and min(row.cells) > columns.corner
            return is_needed and index + 1 == header.start and (is_over_names or len(lower) == 1)
        if is_needed or index + 1 < header.start:
            return is_needed
        if len(columns.used) <= PAIR and not row.has_spans:  # a pair heads two series, or is a title
            are_series = list(columns.typed.values()) == ["number"] * 2 and not self.has_usual_names(lower)
            return (are_series and len(self.at(index - 1)) < PAIR) or self.has_usual_names(row)
        ends = pairwise([*row.cells, max(lower.cells) + 1])
        groups = all(end - at > 1 or lower.cells.get(at) in (None, row.cells[at]) for at, end in ends)
        is_wide = len(row) > PAIR and 4 * len(row) > 3 * len(columns.used) and bool(columns.typed)
        return groups or is_wide or row.has_spans or self.cannot_be_data(index)


def _by_contract(block: Block) -> range | None:
    """Find the rows whose joined labels are most like the contract's headers."""

    def may_start(index: int) -> bool:
        texts = list(block.at(index).cells.values()) if block.known else []
        starts = tuple(map(identity, texts[:: len(texts) // _DEEPEST_HEADER + 1]))
        return any(header.startswith(starts) for header in block.known)

    best, found = 0.5, None
    for top in filter(lambda top: best < 1 and may_start(top), block.lead[: 4 * _DEEPEST_HEADER] or range(1)):
        for end in range(top + 1, min(top + _DEEPEST_HEADER, len(block.rows)) + 1):
            if best == 1 or (end > top + 1 and block.rows[end - 1] and end - 1 not in block.labels):
                break
            labels = join_labels(block.rows[top:end], block.columns)
            names = {identity(" ".join(each)) for each in labels if each}
            if (likeness := len(names.intersection(block.known)) / len(names.union(block.known))) > best:
                best, found = likeness, range(top, end)
    while found and block.adds_no_names(found.stop):
        found = range(found.start, found.stop + 1)
    return found


def _by_values_below(block: Block) -> range | None:
    """Find the last row above the data that cannot be data itself."""
    proven = [index for index in block.labels if block.cannot_be_data(index)]
    return block.widened(proven[-1]) if 0 < len(proven) <= _DEEPEST_HEADER else None


def _by_first_labels(block: Block) -> range | None:
    """Find the first row that is no title, if it is labels."""
    first = next((index for index in block.lead if block.rows[index] and not block.title_rule(index)), None)
    return block.widened(first) if first in block.labels and first is not None else None


def _by_only_labels(block: Block) -> range | None:
    """Find a header that looks like a title, as it names few of the columns."""
    columns = block.columns

    def may_be_header(index: int) -> bool:
        row = block.rows[index]
        if len(row) > 1:
            is_full = len(row) >= len(columns.used)
            return block.title_rule(index) == "short line" or (row.is_sentence and is_full)
        is_placed = min(row.cells) > columns.corner or len(columns.used) <= min(len(row.raw), PAIR)
        return is_placed and bool(columns.strays(row) or columns.matches(row))

    index = max(filter(may_be_header, block.labels), key=lambda index: len(block.rows[index]), default=None)
    return None if index is None else block.widened(index)


HEADER_RULES: tuple[tuple[str, Callable[[Block], range | None]], ...] = (
    ("contract", _by_contract),
    ("names over values", _by_values_below),
    ("first labels", _by_first_labels),
    ("only labels", _by_only_labels),
)


def count_opening(rows: Sequence[Row]) -> int:
    """Count the rows down to the last gap above which there are only titles and pairs, and no table."""
    count = 0
    for index, row in enumerate(rows[:-1]):
        if row and index and not rows[index - 1] and not row.is_fact and not is_comment(row.first):
            above = rows[:index]
            pairs = [each for each in above if len(each) > 1 and not _has_own_mark(each)]
            if len(pairs) > 1 and _are_a_table(pairs, Columns(rows[index:])):
                break
            has_facts = any(each.is_fact or each.is_caption or STAMP.match(each.first) for each in above)
            is_wide = len(row) > 1 or not pairs or len(rows[index + 1]) > PAIR
            is_labels = is_wide and all(map(YEAR.fullmatch, row.values.values()))
            if is_labels and (has_facts or (len(pairs) > 1 and len(row) > PAIR)):
                count = index
        if len(row) > PAIR and not _has_own_mark(row):
            break
    return count


def _has_own_mark(row: Row) -> bool:
    return row.is_caption or row.is_sentence or is_comment(row.first)


def _are_a_table(pairs: Sequence[Row], below: Columns) -> bool:
    """Say whether pairs are rows of one kind: several of them, or a header and rows like those below."""
    kinds = {tuple(row.kinds.values()) for row in pairs[1:] if "placeholder" not in row.kinds.values()}
    is_like_below = all(below.matches(row) and not below.strays(row) for row in pairs[1:])
    enough = 3 if pairs[1].values and not pairs[0].values else 4
    is_even = len(kinds) == 1 and (len(pairs) >= enough or (is_like_below and len(below.used) <= PAIR))
    return is_even or len(pairs) > MOST_PAIRS or any(min(row.cells) in row.values for row in pairs)


def find_next_table(rows: Sequence[Row], above: Columns, earlier: Sequence[Row]) -> int | None:
    """Return the index of another table's header among the rows after a gap. `earlier` has the last one."""
    index = len(list(takewhile(lambda row: len(row) == 1, rows)))
    if index == len(rows) or not (row := rows[index]) or row.is_caption or row.is_sentence:
        return None
    if any(NOTES_HEADING.fullmatch(each.first) for each in rows[:index]):
        return None
    years = [text for text in row.values.values() if YEAR.fullmatch(text) or not above.matches(row)]
    is_labels = len(row.words) + len(years) == len(row) and len(years) != 1
    if not is_labels or any(_folded(row) == _folded(each) for each in earlier):
        return None
    rest = list(takewhile(bool, rows[index + 2 : index + ROWS_AHEAD]))
    rest = [each for each in (*rows[index + 1 : index + 2], *rest) if len(each) > 1]
    below = Columns(rest)
    stack = [row, *takewhile(lambda each: below.typed and below.is_labels(each), rest)]
    named = {position for each in stack for position in each.cells}
    wanted = sorted(below.used)[1:] if rest else range(min(named), max(named))
    is_distinct = len(stack) > 1 or len(set(row.cells.values())) == len(row)
    if not (below.is_labels(row) and is_distinct and named.issuperset(wanted)):
        return None
    strays = {text for each in stack for text in above.strays(each).values()}
    ends = {max(each.cells) for each in (row, *rest)}
    own_ends = [max(each.cells) for each in (*above.sample, *earlier) if each]
    is_other_shape = min(ends) > max(own_ends) or (len(rest) > 1 and max(ends) < min(own_ends))
    has_new_values = is_other_shape or bool(below.strays(row).keys() - above.typed.keys())
    has_digits = any(map(DIGIT.search, row.raw))
    return index if years or len(strays) > 1 or ((strays or has_new_values) and not has_digits) else None


def _folded(row: Row) -> dict[int, str]:
    return {position: text.casefold() for position, text in row.cells.items()}


def find_gaps(rows: Sequence[Row]) -> set[int] | None:
    """Return the rows that follow a blank one, or None if those are too many to set anything apart."""
    gaps = {index for index in range(1, len(rows)) if not rows[index - 1].cells and rows[index]}
    return None if len(gaps) > 3 and 2 * len(gaps) > sum(map(bool, rows)) + 1 else gaps


def rearranges(row: Row, header: Sequence[Row]) -> bool:
    """Say whether a row has most of a header's names, but not as a repeat of it has."""
    own, words = list(map(_folded, header)), set(_folded(row).values())
    shared = len(words.intersection(name for cells in own for name in cells.values()))
    return shared > 1 and 2 * shared > len(words) and _folded(row) not in own


def split_blocks(rows: Sequence[Row], start: int) -> list[range]:
    """Cut the rows from `start` on wherever another table starts: after a gap, or with like names."""
    starts, gaps = [start], find_gaps(rows) or set()
    earlier: list[Row] = []
    for index, row in enumerate(rows[start:], start):
        found = None
        if len(earlier) > 1 and row.first in earlier[0].cells.values() and earlier[-1].values:
            found = 0 if not earlier[0].values and rearranges(row, earlier[:1]) else None
        if earlier and index in gaps and found is None:
            above = Columns(earlier)
            if len(earlier) > 3 or not all(map(above.is_labels, earlier)):
                found = find_next_table(rows[index : index + 2 * ROWS_AHEAD], above, earlier)
        if found is not None:
            starts, earlier = [*starts, index + found], []
        earlier += [row] if len(row.cells) > 1 else []
    return [range(start, stop) for start, stop in pairwise([*starts, len(rows)])]
