"""Cut a big file of JSON Lines into byte ranges that can be read side by side."""

from dataclasses import dataclass
from itertools import pairwise

from lakewright.read.sheet import Source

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
