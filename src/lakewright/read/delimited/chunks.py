"""Cut a file's text at row ends, and parse each chunk as fast as is safe."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import zip_longest

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.diagnostics import Code, Diagnostic
from lakewright.read.charset import count_line_ends
from lakewright.read.delimited import fast
from lakewright.read.delimited.dialect import Dialect
from lakewright.read.delimited.layout import FileLayout
from lakewright.read.delimited.records import Lookahead, Record, Scanner
from lakewright.read.locate.body import find_filler
from lakewright.read.locate.rows import Chunk, Row, where
from lakewright.read.sheet import BLOCK_BYTES

_CAREFUL_BYTES = 64 << 10
_NARROW_TABLE = 24
_MOST_CELLS = 16 << 20
_LINES_SEARCHED_FOR_A_ROW_END = 200

Places = tuple[Sequence[int], Sequence[bytes]]
"""The line on which each record starts, and its text."""


@dataclass(kw_only=True)
class TextChunk(Chunk):
    """Consecutive records, each laid under the header as well as it can be."""

    dialect: Dialect
    faults: Mapping[int, Diagnostic]
    """Why rows cannot be used."""
    short: Sequence[int]
    width_of: Callable[[int], int]
    places: Callable[[], Places]
    is_unfinished: bool
    """Its last record ends the file, with no line end."""

    def rows(self, indices: Sequence[int]) -> Iterator[tuple[int, Row]]:
        """Give the cells that these records really had, be they too few or too many."""
        for index, row in super().rows(indices):
            if index in self.faults and self.width_of(index) > len(row.raw):
                yield index, Row(next(Scanner(self.places()[1][index], self.dialect).records()).cells)
            else:
                yield index, Row(row.raw[: self.width_of(index)])


def read_chunks(ahead: Lookahead, layout: FileLayout) -> Iterator[TextChunk]:
    """Parse a block at a time with the fast parser, and the small parts that it declines carefully."""
    while ahead.fill():
        text = _next_rows(ahead, layout, BLOCK_BYTES)
        if chunk := _read_fast(ahead, layout, text):
            yield chunk
            continue
        for _ in range(len(text) // _CAREFUL_BYTES + 1):
            if not ahead.fill():
                return
            part = _next_rows(ahead, layout, _CAREFUL_BYTES)
            chunk = _read_fast(ahead, layout, part) if len(part) < len(text) else None
            yield chunk or _read_carefully(ahead, layout, max(len(part), 1))


def _next_rows(ahead: Lookahead, layout: FileLayout, size: int) -> bytes:
    """Return the lines within `size` bytes, up to what is likely a row end."""
    text, start = ahead.text, ahead.start
    end = len(text) if len(text) - start <= size else _line_start(text, start, start + size)
    # Short and blank rows take up a whole row of cells.
    if (end - start) * layout.width > _MOST_CELLS < _lines_in(text, start, end, layout.width) * layout.width:
        return _next_rows(ahead, layout, (end - start) // 2)
    return text[start : _outside_quotes(text, start, end, layout.dialect)]


def _lines_in(text: bytes, start: int, end: int, width: int) -> int:
    """Count the lines. In a narrow table an estimate will do, as an error costs little memory."""
    step = 61 if width <= _NARROW_TABLE else 1
    return count_line_ends(text[start:end:step]) * step


def _line_start(text: bytes, start: int, position: int) -> int:
    """Return the start of the last line that begins at or before `position`."""
    if text.startswith(b"\r\n", position - 1):
        position -= 1
    feed = text.rfind(b"\n", start, position)
    return max(feed + 1, text.rfind(b"\r", max(feed, start), position) + 1, start)


def _outside_quotes(text: bytes, start: int, end: int, dialect: Dialect) -> int:
    """Step back over lines until the quotes pair up, which only stray ones can prevent."""
    quote = dialect.quote.encode()
    if not quote or text.find(quote, start, end) < 0:
        return end
    quotes, cut = text.count(quote, start, end), end
    for _ in range(_LINES_SEARCHED_FOR_A_ROW_END):
        if quotes % 2 == 0:
            return cut if cut > start else end
        cut, later = _line_start(text, start, cut - 1), cut
        quotes -= text.count(quote, cut, later)
    return end


def _read_fast(ahead: Lookahead, layout: FileLayout, text: bytes) -> TextChunk | None:
    grid = fast.parse(text, layout.dialect, layout.width) if text else None
    if not grid:
        return None
    first, rows, is_unfinished = ahead.line, len(grid.columns[0]), not text.endswith((b"\n", b"\r"))
    lines = rows - is_unfinished if grid.is_line_by_line else count_line_ends(text)
    ahead.skip(len(text))
    ahead.line += lines

    def places() -> Places:
        if rows == lines + is_unfinished:
            return range(first, first + rows), text.splitlines()
        return _places(list(Scanner(text, layout.dialect, layout.width).records(line=first)))

    filled_surplus = [_is_filled(column) for column in grid.columns[len(layout.header.names) :]]
    overfull = where(reduce(pc.or_, filled_surplus)) if filled_surplus else []
    return _lay_out(grid, dict.fromkeys(overfull), layout, cache(places), is_unfinished)


def _read_carefully(ahead: Lookahead, layout: FileLayout, size: int) -> TextChunk:
    records = ahead.records(layout.dialect, layout.width, size)
    count = len(layout.header.names)
    nulls, broken = (
        ("", "" if layout.dialect.is_dump else layout.dialect.null),
        Code.NOT_LINED_UP if layout.dialect.widths else Code.STRAY_QUOTE,
    )
    columns = zip_longest(*(record.cells[:count] for record in records))
    grid = fast.Grid(
        [pa.array([None if cell in nulls else cell for cell in column], pa.string()) for column in columns],
        pa.array([len(record.cells) for record in records], pa.int64()),
    )
    unusable = {
        index: broken() if record.quoting == "broken" else None
        for index, record in enumerate(records)
        if record.quoting == "broken" or "".join(record.cells[count:]).strip()
    }
    places = _places(records)
    is_unfinished = ahead.start >= len(ahead.text) and not ahead.text.endswith((b"\n", b"\r"))
    return _lay_out(grid, unusable, layout, lambda: places, is_unfinished)


def _lay_out(
    grid: fast.Grid,
    unusable: Mapping[int, Diagnostic | None],
    layout: FileLayout,
    places: Callable[[], Places],
    is_unfinished: bool,
) -> TextChunk:
    """Lay the cells under the header. `unusable` rows have a reason, or values in surplus cells."""
    names, rows = layout.header.names, len(grid.columns[0])
    columns = grid.columns[: len(names)] + [pa.nulls(rows, pa.string())] * (len(names) - len(grid.columns))
    cells = pa.RecordBatch.from_arrays(columns, names=list(names))
    filler = find_filler(cells, layout.header) - unusable.keys()
    widths = grid.widths.to_pylist() if grid.widths is not None else None
    usual = len(grid.columns)

    def width_of(index: int) -> int:
        return widths[index] if widths else usual

    def ends_as_others_do(index: int) -> bool:
        """Say whether the row differs only in empty last cells. If the file ends in it, it may be cut off."""
        last, is_long = layout.last_filled, width_of(index) > len(names)
        if last is None or not (layout.is_last_always_filled if is_long else index + is_unfinished < rows):
            return False
        return columns[last][index].is_valid and not any(each[index].is_valid for each in columns[last + 1 :])

    odd = where(pc.invert(pc.is_in(grid.widths, pa.array(layout.whole_widths)))) if widths else []
    odd = [index for index in odd if not (index in filler or index in unusable or ends_as_others_do(index))]
    long = [index for index in odd if width_of(index) > len(names)]
    faults = {
        index: unusable.get(index) or Code.TOO_MANY_CELLS(found=width_of(index), columns=len(names))
        for index in (*unusable, *long)
    }
    return TextChunk(
        cells=cells,
        filler=filler,
        lines=lambda: places()[0],
        dialect=layout.dialect,
        faults=faults,
        short=[index for index in odd if index not in faults],
        width_of=width_of,
        places=places,
        is_unfinished=is_unfinished,
    )


def _is_filled(column: pa.Array) -> pa.BooleanArray:
    return pc.fill_null(pc.not_equal(pc.utf8_trim_whitespace(column), ""), False)


def _places(records: Sequence[Record]) -> Places:
    return [record.line for record in records], [record.text for record in records]
