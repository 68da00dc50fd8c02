"""Read delimited or fixed-width text as one sheet."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import cache

import pyarrow as pa

from lakewright.diagnostics import Code, Diagnostic
from lakewright.prefetch import prefetched
from lakewright.read.charset import count_line_ends, stored_chunks, utf8_chunks
from lakewright.read.delimited.chunks import TextChunk, read_chunks
from lakewright.read.delimited.layout import detect_layout
from lakewright.read.delimited.records import Lookahead
from lakewright.read.delimited.spans import Span
from lakewright.read.locate.body import Body
from lakewright.read.locate.rows import is_comment, is_habit
from lakewright.read.sheet import BLOCK_BYTES, BadRow, Block, CannotSplitError, Sheet, Source
from lakewright.values.arrays import without_rows

_CHUNK_BYTES = BLOCK_BYTES - BLOCK_BYTES // 16  # leaves room for the end of the chunk before
_WORTH_A_THREAD = BLOCK_BYTES
# Each column of a block costs as much as labelling 2,000 values, so a wide table gets larger blocks.
_WIDE, _FEWEST_ROWS, _LARGEST_BLOCK_BYTES = 100, 8_000, 12 * BLOCK_BYTES


def read(source: Source, span: Span | None = None) -> Iterator[Sheet]:
    span = span or Span(0, source.size, is_last=True, layout=detect_layout(source))
    layout = span.layout
    if not layout.header.names:
        return
    if span.is_first:
        for note in layout.notes:
            source.note(note)
    blocks = _SpanReader(source, span).blocks()
    if span.is_whole and source.size > _WORTH_A_THREAD:  # It would keep only one core busy.
        blocks = prefetched(blocks)
    yield Sheet(
        blocks,
        layout.facts(),
        delimiter=layout.dialect.delimiter if len(layout.dialect.delimiter) == 1 else ",",
        decimal_mark=layout.decimal_mark,
        roles=layout.header.roles,
        has_formula_quotes=not layout.dialect.widths,
    )


class _SpanReader:
    def __init__(self, source: Source, span: Span) -> None:
        self._source, self._span, self._layout = source, span, span.layout
        self._names = span.layout.header.names
        # Both read the file again. Python 3.11's cached_property would make all threads wait for that.
        self._pads_short_rows = cache(self._judge_short_rows)
        self._lines_before = cache(self._count_lines_before)

    def blocks(self) -> Iterator[Block]:
        """Give at least one block, so that even a file without rows shows its header."""
        waiting = [self._rows_above()] if self._span.is_first and self._layout.rows_above else []
        size = rows = short = 0
        for chunk in self._body(self._source.note) if self._layout.has_rows else ():
            rows, short = rows + chunk.size, short + len(_short_rows(chunk))
            if short * 10 > rows and not self._span.is_whole:
                raise CannotSplitError("short rows may be the file's habit")
            is_tall = sum(block.cells.num_rows for block in waiting) >= _FEWEST_ROWS
            if size >= (BLOCK_BYTES // 2 if is_tall or len(self._names) < _WIDE else _LARGEST_BLOCK_BYTES):
                yield _join(waiting)
                waiting, size = [], 0
            waiting.append(self._block(chunk))
            size += chunk.cells.get_total_buffer_size()
        yield _join(waiting) if waiting else self._rows_above()

    def _body(self, note: Callable[[Diagnostic], None]) -> Iterator[TextChunk]:
        span, layout = self._span, self._layout
        body = Body(layout.header, self._chunks, note, layout.decimal_mark, span.is_first, span.is_last)
        for chunk in body.chunks():
            short = _short_rows(chunk)  # only a row that is too short can be a comment
            for index, row in chunk.rows(short):
                if is_comment(row.raw[0]):
                    chunk.set_aside[index] = Code.COMMENT_LINE()
            yield chunk

    def _chunks(self) -> Iterator[TextChunk]:
        """Parse the span. Lines are counted from 1 at its start."""
        span, layout = self._span, self._layout
        end = None if span.is_last else span.end
        with closing(utf8_chunks(self._source, layout.encoding, span.start, end, _CHUNK_BYTES)) as texts:
            ahead = Lookahead(texts, layout.body_line if span.is_first else 1, span.is_first, span.is_last)
            if span.is_first:
                ahead.skip(layout.body_start)
            yield from read_chunks(ahead, layout)

    def _rows_above(self) -> Block:
        columns = [pa.array([], pa.string())] * len(self._names)
        above = self._layout.rows_above if self._span.is_first else ()
        return Block(pa.RecordBatch.from_arrays(columns, names=list(self._names)), tuple, above)

    def _block(self, chunk: TextChunk) -> Block:
        reasons = dict(chunk.faults)
        if (short := _short_rows(chunk)) and not self._pads_short_rows():
            columns = len(self._names) if self._layout.may_pad else self._layout.width
            code = Code.TOO_FEW_CELLS if self._layout.may_pad else Code.TOO_FEW_CELLS_TO_PAD
            reasons |= {index: code(found=chunk.width_of(index), columns=columns) for index in short}
        last = len(chunk) - 1
        if (
            chunk.is_unfinished
            and last in reasons
            and (last in short or reasons[last].is_a(Code.STRAY_QUOTE))
        ):
            reasons[last] = Code.CUT_OFF_ROW()
        reasons |= chunk.set_aside
        left_out, places = {*chunk.filler, *reasons}, chunk.places

        def bad_row(index: int) -> BadRow:
            lines, texts = places()
            line = self._lines_before() + lines[index]
            return BadRow(line, reasons[index], texts[index].decode(), footer=index in chunk.set_aside)

        def lines() -> Sequence[int]:
            before = self._lines_before()
            return [before + line for index, line in enumerate(places()[0]) if index not in left_out]

        return Block(without_rows(chunk.cells, left_out), lines, list(map(bad_row, sorted(reasons))))

    def _judge_short_rows(self) -> bool:
        """Say whether short rows are the whole file's habit. A span gives up before they could be."""
        if not (self._span.is_whole and self._layout.may_pad):
            return False
        rows = short = 0
        for chunk in self._body(lambda _: None):
            rows, short = rows + chunk.size, short + len(_short_rows(chunk))
        if pads := is_habit(short, rows):
            self._source.note(Code.SHORT_ROWS_PADDED(rows=short))
        return pads

    def _count_lines_before(self) -> int:
        count, ended_in_return = 0, False
        for chunk in stored_chunks(self._source, end=self._span.start) if self._span.start else ():
            count += count_line_ends(chunk) - (ended_in_return and chunk.startswith(b"\n"))
            ended_in_return = chunk.endswith(b"\r")
        return count


def _short_rows(chunk: TextChunk) -> list[int]:
    return [index for index in chunk.short if index not in chunk.set_aside]


def _join(blocks: Sequence[Block]) -> Block:
    finders: list[Callable[[], Sequence[int]]] = [block.lines for block in blocks]
    return Block(
        pa.concat_batches([block.cells for block in blocks]) if len(blocks) > 1 else blocks[0].cells,
        cache(lambda: [line for find in finders for line in find()]),
        [row for block in blocks for row in block.bad_rows],
    )
