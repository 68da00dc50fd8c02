"""Cut a big file of JSON Lines into byte ranges that can be read side by side."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

from lakewright.errors import SourceError
from lakewright.read.charset import stored_chunks
from lakewright.read.sheet import Block, CannotSplitError, Source

_PROBE_BYTES = 1 << 20


@dataclass(frozen=True)
class LineSpan:
    """A byte range of whole lines."""

    start: int
    end: int
    encoding: str


def split(source: Source, count: int, encoding: str) -> list[LineSpan]:
    cuts = {0, source.size}
    with source.open() as stream:
        for target in (source.size * number // count for number in range(1, count)):
            stream.seek(target)
            if length := stream.read(_PROBE_BYTES).find(b"\n") + 1:
                cuts.add(target + length)
    spans = [LineSpan(start, end, encoding) for start, end in pairwise(sorted(cuts))]
    return spans if len(spans) > 1 else []


def within_file(blocks: Iterator[Block], source: Source, span: LineSpan) -> Iterator[Block]:
    """Number a span's lines from the start of the file. Those before it are counted only if needed."""

    @cache
    def before() -> int:
        return sum(chunk.count(b"\n") for chunk in stored_chunks(source, end=span.start))

    def moved(block: Block) -> Block:
        bad_rows = [replace(row, line=row.line + before()) for row in block.bad_rows]
        return Block(block.cells, lambda: list(map(before().__add__, block.lines())), bad_rows)

    try:
        yield from map(moved, blocks)
    except SourceError:
        raise CannotSplitError("only the whole file shows whether it is refused, and where") from None
