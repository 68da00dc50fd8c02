"""Place the blocks of a byte range within their file."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from lakewright.errors import SourceError
from lakewright.read.charset import stored_chunks
from lakewright.read.sheet import Block, CannotSplitError, Source


def within_file(blocks: Iterator[Block], source: Source, start: int) -> Iterator[Block]:
    """Number a span's lines from the start of the file. Those before it are counted only if needed."""

    @cache
    def before() -> int:
        return sum(chunk.count(b"\n") for chunk in stored_chunks(source, end=start))

    def moved(block: Block) -> Block:
        bad_rows = [replace(row, line=row.line + before()) for row in block.bad_rows]
        return Block(block.cells, lambda: list(map(before().__add__, block.lines())), bad_rows)

    try:
        yield from map(moved, blocks)
    except SourceError:
        raise CannotSplitError("only the whole file shows whether it is refused, and where") from None
