"""Notice the header of another table further down, whose rows must not be mixed in."""

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.convert.readers.delimited.pieces import Piece, where
from lakewright.convert.readers.delimited.survey import Survey
from lakewright.convert.readers.layout.body import Cells, filled, kind

_MOST_TITLES = 3


class SecondTableWatch:
    """Looks at a table's pieces in order."""

    def __init__(self, survey: Survey, follows_a_gap: bool) -> None:
        self._survey = survey
        self._names = {_plain(cell) for row in survey.header.rows for cell in filled(row).values()}
        self._spellings = pa.array([cell for row in survey.header.rows for cell in row if cell], pa.string())
        self._rows_near_gap = _MOST_TITLES + 1 if follows_a_gap else 0
        self._has_rows = follows_a_gap

    def find(self, piece: Piece) -> int | None:
        """Return the index of the row at which another table's header stands."""
        if len(self._survey.header.names) < 2:
            return None
        filler = set(piece.filler)
        familiar = set(where(pc.is_in(piece.cells.column(0), self._spellings))) - filler
        set_apart = set() if self._survey.is_spaced else self._after_gaps(piece, filler)
        suspects = sorted(familiar | set_apart)
        for index, row in zip(suspects, piece.rows(suspects) if suspects else (), strict=True):
            is_new_header = index in set_apart and self._heads_other_columns(row, piece.width_of(index))
            if is_new_header or (
                index in familiar and self._rearranges_the_header(row, index in piece.faults)
            ):
                return index
        return None

    def _after_gaps(self, piece: Piece, filler: set[int]) -> set[int]:
        """Find each first full row below filler, looking past a few titles."""
        count, found = piece.cells.num_rows, set()
        first = next((index for index in range(count) if index not in filler), count)
        starts = {
            index + 1: _MOST_TITLES + 1
            for index in filler
            if index + 1 not in filler and (self._has_rows or index > first)
        }
        if self._rows_near_gap:
            starts.setdefault(0, self._rows_near_gap)
        self._rows_near_gap, self._has_rows = 0, self._has_rows or first < count
        for start, reach in starts.items():
            for index in range(start, start + reach):
                if index == count:
                    self._rows_near_gap = max(self._rows_near_gap, start + reach - index)
                if index == count or index in filler:
                    break
                if piece.cells.column(1)[index].is_valid:
                    found.add(index)
                    break
        return found

    def _heads_other_columns(self, row: Cells, width: int) -> bool:
        """Distinct words fill the row, where the table has values or another number of cells."""
        words = filled(row)
        is_full = len(words) > 1 and max(words) < len(set(words.values()))
        if not is_full or any(kind(word) != "text" for word in words.values()):
            return False
        strays = [word for position, word in words.items() if position in self._survey.opening_typed]
        has_digits = any(character.isdigit() for word in words.values() for character in word)
        is_other_width = width not in self._survey.opening_widths | self._survey.whole_widths
        return len(strays) > 1 or (not has_digits and (bool(strays) or is_other_width))

    def _rearranges_the_header(self, row: Cells, has_surplus: bool) -> bool:
        """Most of the header's names are there, but not as in a repeat of it."""
        words = {_plain(cell) for cell in filled(row).values()}
        shared = len(words & self._names)
        return shared > 1 and 2 * shared > len(words) and (has_surplus or not self._is_repeat(row))

    def _is_repeat(self, row: Cells) -> bool:
        return any(_plain_cells(row) == _plain_cells(own) for own in self._survey.header.rows)


def _plain(cell: str) -> str:
    return cell.strip().casefold()


def _plain_cells(row: Cells) -> dict[int, str]:
    return {position: _plain(cell) for position, cell in filled(row).items()}
