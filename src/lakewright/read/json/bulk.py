"""Read plain records a chunk at a time: with the fast parser where it takes them, or else the general one."""

import io
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lakewright import limits
from lakewright.read.json.conventions import Rows
from lakewright.read.json.fast import FastParser
from lakewright.read.json.parsing import LineDecoder
from lakewright.read.json.scanning import bytes_of, split_lines
from lakewright.read.json.values import JsonValues, keeping_json
from lakewright.read.records import BlockBuilder
from lakewright.read.sheet import BLOCK_BYTES, BadRow, Block, Source

CHUNK_BYTES = BLOCK_BYTES // 2
_SAMPLE_BYTES = 32 << 10
_FEWEST_SAMPLES = 4  # Less text than this many samples is not worth learning for.
_PIECES = 8
_FAILURES = 2  # After so many pieces in a row, the rest of a chunk is taken as one.


class BulkReader:
    """Reads one file, or one span of it. The fast parser learns from what the general one reads."""

    def __init__(self, source: Source) -> None:
        values = JsonValues(source.note)
        self._decoder, self._settings = values.decoder, source.settings
        self._builder = BlockBuilder(values.leaves, source.may_be_sparse)
        self._fast = FastParser()
        self._lines = LineDecoder(values.decoder)
        self._to_learn: list[Any] = []
        self._slow_chunks = 0

    def line_blocks(self, chunks: Iterable[bytes]) -> Iterator[Block]:
        """Read JSON Lines from UTF-8 that is cut anywhere."""
        first = 1
        for text in _whole_lines(chunks, lambda: BLOCK_BYTES if self._builder.is_sparse else 0):
            lines = split_lines(text)
            # Where the fast parser keeps failing, it is tried after 1, 2, 4, 8... chunks.
            is_due = self._slow_chunks.bit_count() <= 1
            self._slow_chunks += 1
            if is_due and (block := self._fast_lines(text, lines, first)):
                yield block
            elif is_due and self._fast.suits(text, len(lines)) and len(text) > CHUNK_BYTES // 2:
                yield from self._in_pieces(lines, first)
            else:
                yield from self._general_lines(text, first)
            first += len(lines)
        self._lines.finish()

    def _in_pieces(self, lines: pa.Array, first: int) -> Iterator[Block]:
        """Read a chunk that the fast parser refused, so that one odd line slows down few others."""
        step, failures = len(lines) // _PIECES + 1, 0
        for start in range(0, len(lines), step):
            own = lines[start : start + step] if failures < _FAILURES else lines[start:]
            text = bytes_of(own)
            block = self._fast_lines(text, own, first + start)
            yield from [block] if block else self._general_lines(text, first + start)
            if failures == _FAILURES:
                return
            failures = 0 if block else failures + 1

    def _general_lines(self, text: bytes, first: int) -> Iterator[Block]:
        return self._general(self._lines.rows(enumerate(map(bytes.decode, io.BytesIO(text)), first)))

    def _general(self, rows: Rows) -> Iterator[Block]:
        found = list(keeping_json(rows, self._settings))
        self._to_learn = [row[0] for row in found if not isinstance(row, BadRow)]
        return self._builder.blocks(found, is_one_batch=True)

    def _is_ready(self, sample: Rows, size: int) -> bool:
        """Teach the fast parser the latest records, or else a sample of those ahead."""
        self._learn()
        if not self._fast.has_schema and size > _FEWEST_SAMPLES * _SAMPLE_BYTES:
            list(self._general(sample))  # This checks the limits on depth and width.
            self._learn()
        return self._fast.has_schema and size <= limits.ROW_BYTES

    def _learn(self) -> None:
        if self._to_learn:
            self._fast.learn(self._to_learn)
            self._to_learn = []

    def _fast_lines(self, text: bytes, lines: pa.Array, first: int) -> Block | None:
        """Parse the lines that are in braces, if all the others are blank or broken."""
        head = map(bytes.decode, io.BytesIO(text).readlines(_SAMPLE_BYTES))
        if not self._is_ready(LineDecoder(self._decoder).rows(enumerate(head, first)), len(text)):
            return None
        # No value can go on past a line that ends in } before one that starts with {.
        is_object = pc.and_(pc.starts_with(lines, "{"), pc.ends_with(lines, "}\n"))
        if is_object.false_count:
            trimmed = pc.ascii_trim(lines, " \t\r\n")
            is_object = pc.and_(pc.starts_with(trimmed, "{"), pc.ends_with(trimmed, "}"))
        objects = bytes_of(lines.filter(is_object)) if is_object.false_count else text
        if (cells := self._fast.parse(objects, is_object.true_count)) is None:
            return None
        numbers = pa.arange(first, first + len(lines))
        good, others = numbers.filter(is_object), pc.invert(is_object)
        numbered = zip(numbers.filter(others).to_pylist(), lines.filter(others).to_pylist(), strict=True)
        rows = list(self._lines.rows(numbered))
        bad_rows = [row for row in rows if isinstance(row, BadRow)]
        if len(bad_rows) < len(rows):
            return None
        self._lines.passed(good[-1].as_py())
        self._slow_chunks = 0
        return Block(cells, good.to_pylist, bad_rows)


def _whole_lines(chunks: Iterable[bytes], fewest_bytes: Callable[[], int]) -> Iterator[bytes]:
    """Cut text after line feeds. It stops within a line that is too long, which will be refused."""
    text = b""
    for chunk in chunks:
        if (end := text.rfind(b"\n") + 1) > fewest_bytes():
            yield text[:end]
            text = text[end:]
        if len(text) > limits.ROW_BYTES + fewest_bytes():
            break
        text += chunk
    if text:
        yield text
