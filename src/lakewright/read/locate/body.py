"""Follow the rows below a header to the table's end, and set aside those that are not its data."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain, count, islice, pairwise, takewhile
from typing import Generic, NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.diagnostics import Code, Diagnostic
from lakewright.errors import SourceError
from lakewright.read.locate.blocks import ROWS_AHEAD, find_next_table, rearranges
from lakewright.read.locate.footer import Footer
from lakewright.read.locate.header import Header
from lakewright.read.locate.rows import PAIR, Cells, Chunk, Row, is_habit, where
from lakewright.read.locate.totals import (
    Reader,
    Totals,
    find_labels,
    find_thin,
    has_rare_subtotals,
    may_sum_all,
)
from lakewright.read.sheet import CannotSplitError

CLOSING_ROWS = 100
"""How many of a table's last rows may be its footer."""
_TOP_ROWS = 1_000
"""How many of its first rows show whether it has frequent subtotals."""
_GAPS_SEARCHED = 100

C = TypeVar("C", bound=Chunk)


def find_filler(cells: pa.RecordBatch, header: Header) -> set[int]:
    """Find the blank rows, and the repeats of the header. In a lone column of text, those are values."""
    repeatable = header.rows if cells.num_columns > 1 or header.columns.typed else ()
    patterns = ((), *(row.raw for row in repeatable if row)) if cells.num_rows and cells.num_columns else ()
    masks = [mask for row in patterns if (mask := _rows_like(row, cells)) is not None]
    return set(where(reduce(pc.or_, masks))) if masks else set()


def _rows_like(row: Cells, cells: pa.RecordBatch) -> pa.BooleanArray | None:
    """Mark the rows that equal this one. The first columns nearly always rule out all of them."""
    mask = None
    for position in range(cells.num_columns):
        text, column = row[position] if position < len(row) else "", cells[position]
        if text.strip():  # files that were joined end to end keep their byte order marks
            spellings = [text] if position else [text, f"\ufeff{text}", f'\ufeff"{text}"']
            same = reduce(pc.or_, (pc.equal(column, each) for each in spellings)).fill_null(False)
        else:
            same = pc.or_kleene(pc.is_null(column), pc.ascii_is_space(column))
        mask = same if mask is None else pc.and_(mask, same)
        if not mask.true_count:
            return None
    return mask


class _Placed(NamedTuple):
    row: Row
    chunk: Chunk
    at: int
    follows_a_gap: bool


@dataclass
class Body(Generic[C]):
    """The rows below a header, or a byte range of them. `read` gives their chunks, each time anew."""

    header: Header
    read: Callable[[], Iterator[C]]
    note: Callable[[Diagnostic], None]
    decimal_mark: str | None = None
    is_first: bool = True
    is_last: bool = True
    _totals: dict[int, Diagnostic] | None = None
    """By row, once the whole table has been added up."""

    def chunks(self) -> Iterator[C]:
        """Give the chunks, each with its `set_aside` filled in."""
        chunks, held = self._numbered(), deque[C]()  # the last rows may yet turn out to be a footer
        ahead: list[C] = []
        rows, others = 0, sum(len(Row(each.cells)) > 1 for each in self.header.other_rows)
        after_gap, end = not self.is_first, None
        while end is None and (chunk := ahead.pop(0) if ahead else next(chunks, None)) is not None:
            if (end := self._find_end(chunk, after_gap, lambda: _peek(ahead, chunks))) is not None:
                self._need_whole_file("another table may start within the span")
                self.note(Code.TABLE_BELOW(line=chunk.lines()[end]))
                others += _cut_off(chunk, end) - 1
            after_gap = len(chunk) - 1 in chunk.filler
            held += [chunk] if len(chunk) > len(chunk.filler) else []
            while chunk.first > _TOP_ROWS and sum(c.size for c in islice(held, 1, None)) >= CLOSING_ROWS:
                self._add_up(held, self._numbered)
                self._mark_totals(held[0])
                rows += held[0].size
                yield held.popleft()
        if self.is_last and not self.is_first and rows + sum(each.size for each in held) < CLOSING_ROWS:
            raise CannotSplitError("the footer may start before the span")
        if held:
            self._mark_footer(held)
        rows += sum(chunk.size for chunk in held)
        yield from held
        for chunk in chain(ahead, chunks):
            others += _cut_off(chunk, 0)
            yield chunk
        if end is not None and others > rows and not self.header.is_placed:
            raise SourceError(Code.MORE_SET_ASIDE(rows=rows, others=others))

    def _numbered(self) -> Iterator[C]:
        first = 0
        for chunk in self.read():
            chunk.first, first = first, first + len(chunk)
            if len(chunk):
                yield chunk

    def _need_whole_file(self, why: str) -> None:
        if not (self.is_first and self.is_last):
            raise CannotSplitError(why)

    def _add_up(self, held: Sequence[C], read: Reader, last: Sequence[Row] = ()) -> None:
        """Add up the table, once, if the chunks in hand show subtotals, or an end row may sum all rows."""
        if self._totals is not None:
            return
        columns, totals = self.header.columns, Totals(self.header.columns, self.decimal_mark)
        top = [each.head(_TOP_ROWS) for each in held if each.first < _TOP_ROWS and self.is_first]
        first = (row for each in top[:1] for _, row in each.rows(range(len(each))[:3]) if row.values)
        is_hinted = any(find(each.cells, columns) for each in top for find in (find_thin, find_labels))
        are_many = is_hinted and bool(totals.find(lambda: top))  # which costs more than reading a small file
        are_rare = any(has_rare_subtotals(each, columns) for each in held)
        if are_many or are_rare or any(may_sum_all(row, columns) for row in (*islice(first, 1), *last)):
            self._need_whole_file("a total must be summed")
            self._totals = totals.find(read, held[0].first, are_many)

    def _mark_totals(self, chunk: C) -> None:
        if totals := self._totals:
            own = {at: totals[chunk.first + at] for at in range(len(chunk)) if chunk.first + at in totals}
            chunk.set_aside = own | chunk.set_aside

    def _mark_footer(self, held: Sequence[C]) -> None:
        for most in (1, CLOSING_ROWS):  # the last row nearly always shows that there is none
            last = _last_rows(held, most * self.is_last)
            footer = Footer(self.header, [(each.row, each.follows_a_gap) for each in last])
            if footer.start == len(last):
                break
        figures = [each.row for each in last[max(footer.start - 1, 0) :] if each.row.values]

        def read() -> Iterator[C]:
            start = held[0].first
            return chain(takewhile(lambda each: each.first < start, self._numbered() if start else ()), held)

        self._add_up(held, read, figures)
        for chunk in held:
            self._mark_totals(chunk)
        closing = last[footer.start :]
        reasons = footer.explain([each.chunk.set_aside.get(each.at) for each in closing])
        for each, reason in zip(closing, reasons, strict=True):
            if reason:
                each.chunk.set_aside[each.at] = reason

    def _find_end(self, chunk: C, after_gap: bool, later: Callable[[], Iterator[C]]) -> int | None:
        """Return the index of another table's header. Headings between gaps are set aside on the way."""
        header, columns = self.header, self.header.columns
        if len(header.names) < PAIR:
            return None
        spellings = pa.array([text for row in header.rows for text in row.cells.values()], pa.string())
        familiar = set(where(pc.is_in(chunk.cells.column(columns.corner), spellings))) - chunk.filler
        end = next((at for at, row in chunk.rows(sorted(familiar)) if rearranges(row, header.rows)), None)
        is_top = self.is_first and not chunk.first
        top = next(at for at in count() if at not in chunk.filler) if is_top else -1
        gaps = sorted(({at + 1 for at in chunk.filler} | ({0} if after_gap else set())) - chunk.filler)
        gaps = [at for at in gaps if at < (len(chunk) if end is None else end) and header.has_gaps]
        if is_habit(len(gaps), len(chunk)):  # they part groups of rows, and looking at all would be slow
            del gaps[_GAPS_SEARCHED:-_GAPS_SEARCHED]
        for at, row in chunk.rows(gaps):
            if at == top or _has_amounts(row):
                continue
            following = _following(chunk, at, later)
            if (found := find_next_table(following, columns, header.rows)) is not None:
                end = min(at + found, len(chunk) - 1)
                chunk.set_aside |= dict.fromkeys(range(at, end), Code.SECOND_TABLE())
                break
            stands_out = columns.strays(row) or not any(following[1:2])
            if len(row) == 1 < len(columns.used) and stands_out and any(map(columns.matches, following[1:])):
                chunk.set_aside[at] = Code.HEADING_ROW()
        return end


def _last_rows(held: Sequence[Chunk], most: int) -> list[_Placed]:
    """Return the table's last rows that are neither filler nor another table's."""
    rows: list[_Placed] = []
    for before, chunk in reversed(list(pairwise([None, *held]))):
        assert chunk
        cut = {at for at, why in chunk.set_aside.items() if why.is_a(Code.SECOND_TABLE)} | chunk.filler
        indices = list(islice((at for at in reversed(range(len(chunk))) if at not in cut), most - len(rows)))
        gaps = {at + 1 for at in chunk.filler}
        if before and (len(before) - 1 in before.filler or before.first + len(before) < chunk.first):
            gaps.add(0)
        rows += (_Placed(row, chunk, at, at in gaps) for at, row in chunk.rows(indices))
    return rows[::-1]


def _has_amounts(row: Row) -> bool:
    """Say whether a row has a number that is no year, which rules it out as a header."""
    return any(row.kinds[at] == "number" and len(text) != len("2024") for at, text in row.values.items())


def _peek(ahead: list[C], chunks: Iterator[C]) -> Iterator[C]:
    """Give the chunks to come, and keep them in `ahead`."""
    for index in count():
        ahead += islice(chunks, index == len(ahead))
        if index == len(ahead):
            return
        yield ahead[index]


def _following(chunk: C, start: int, later: Callable[[], Iterator[C]]) -> list[Row]:
    rows: list[Row] = []
    for each in chain([chunk], later()):
        first = start if each is chunk else 0
        indices = range(first, min(first + 2 * ROWS_AHEAD - len(rows), len(each)))
        rows += (Row(()) if at in each.filler else row for at, row in each.rows(indices))
        if len(rows) == 2 * ROWS_AHEAD:
            break
    return rows


def _cut_off(chunk: Chunk, start: int) -> int:
    """Set aside all rows from `start` on as another table's, and count those of more than one cell."""
    rows = [at for at in range(start, len(chunk)) if at not in chunk.filler]
    chunk.set_aside |= dict.fromkeys(rows, Code.SECOND_TABLE())
    filled = reduce(pc.add, (pc.is_valid(column).cast(pa.int32()) for column in chunk.cells.columns))
    return len(set(where(pc.greater(filled, 1))).intersection(rows))
