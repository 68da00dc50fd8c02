"""Decide whether the rows above a would-be header can be given up as titles.

The more they look like a header or like data, the more plainly it must be a header itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from lakewright.convert.readers.layout.body import Body, Cells, filled, has_values, kind
from lakewright.convert.readers.layout.labels import is_labels
from lakewright.convert.readers.layout.stacking import Labels, cannot_be_data, divides, groups, is_caption

PAIR = 2
"""The cells of a line such as "Account, 12345"."""

_ROWS_OF_A_TABLE = 3


@dataclass(frozen=True)
class Candidate:
    """A row of labels that has other rows above it."""

    rows: Sequence[Cells]
    index: int
    above: dict[int, Labels]
    """The rows above that are not blank, by index."""
    body: Body

    def outranks_rows_above(self) -> bool:
        body, titles = self.body, list(self.above.values())
        if is_a_table(titles, body):
            return False
        if not body.typed:
            return self._heads_text()
        if self._has_rival():
            return self._beats_rival()
        if all(_is_thin(title, body) or is_caption(title) for title in titles):
            return bool(self._words) or self._has_years or all(len(title) == 1 for title in titles)
        if all(len(title) == 1 or is_split_prose(self.rows[at]) for at, title in self.above.items()):
            return self._names_the_values or self._has_years
        if all(is_labels(title, body) for title in titles):
            return self._beats_labels()
        return self._beats_values()

    def _heads_text(self) -> bool:
        """With no column of values to go by, only the rows' shapes tell."""
        cells, rest = self._cells, self.rows[self.index :]
        are_titles = all(
            len(title) == 1 or is_caption(title) or is_split_prose(self.rows[at])
            for at, title in self.above.items()
        )
        are_thin = self._follows_a_gap and all(2 * len(title) <= len(cells) for title in self.above.values())
        is_wide_table = 2 * sum(len(row) > 1 for row in rest) > sum(map(any, rest))
        return ((are_titles or are_thin) and is_wide_table) or divides(self._upper, cells, self.body)

    def _has_rival(self) -> bool:
        """Whether the row just above could be the header itself, with a name or two left out."""
        row, used = self.rows[self.index - 1], self.body.used
        if not used or 2 * len(self._upper) <= len(used) or len(row) <= max(used):
            return False
        return not (is_caption(self._upper) or is_split_prose(row) or has_values(row))

    def _beats_rival(self) -> bool:
        is_grouped = len(self._words) > 1 and groups(self._upper, self._cells)
        return is_grouped or self._has_years or cannot_be_data(self._cells, self.body)

    def _beats_labels(self) -> bool:
        cells, upper = self._cells, self.above[max(self.above)]
        leaves_gaps_or_repeats = any(cells.get(position, text) == text for position, text in upper.items())
        starts_afresh = self._follows_a_gap and self._names_the_values
        return len(self._words) > 1 or self._has_years or starts_afresh or leaves_gaps_or_repeats

    def _beats_values(self) -> bool:
        """Some rows above hold values as the data does, so one word after a gap is not always enough."""
        are_all_like_data = not any(is_labels(title, self.body) for title in self.above.values())
        starts_afresh = self._follows_a_gap and self._names_the_values
        if starts_afresh and (len(self._words) > 1 or not are_all_like_data):
            return True
        return cannot_be_data(self._cells, self.body, measures=1)

    @property
    def _cells(self) -> Labels:
        return filled(self.rows[self.index])

    @property
    def _upper(self) -> Labels:
        return self.above.get(self.index - 1, {})

    @property
    def _follows_a_gap(self) -> bool:
        return not self._upper

    @property
    def _words(self) -> list[str]:
        return self.body.strays(self._cells)

    @property
    def _names_the_values(self) -> bool:
        return names_the_values(self._cells, self.body)

    @property
    def _has_years(self) -> bool:
        """Or any other values that were found to be labels."""
        return has_values(self.rows[self.index])


def names_the_values(cells: Labels, body: Body) -> bool:
    """Whether a word stands over each column of values."""
    return len(body.strays(cells)) == len(body.typed) > 0


def is_split_prose(row: Cells) -> bool:
    """A title that was cut at its commas: words, then a cell that starts with a space."""
    has_spaced_cell = any(cell.startswith(" ") and cell.strip() for cell in row[1:])
    return has_spaced_cell and " " in row[0].strip()


def is_a_table(rows: Sequence[Labels], body: Body) -> bool:
    """Whether these rows are a header and its data, whatever table comes after them."""
    if len(rows) <= _ROWS_OF_A_TABLE or len(rows[0]) < PAIR or len(rows[0]) == PAIR < len(body.used):
        return False
    header, *data = (tuple(map(kind, cells.values())) for cells in rows[: _ROWS_OF_A_TABLE + 1])
    data_is_alike = len(set(data)) == 1 and len(data[0]) == len(header)
    return set(header) == {"text"} and data_is_alike and data[0] != header


def _is_thin(cells: Labels, body: Body) -> bool:
    return 2 * len(cells) <= len(body.used) or len(cells) <= PAIR < len(body.used)
