"""Cut a big XML file between its rows, into byte ranges that can be read side by side.

A range is read as a document of its own, within the file's opening and closing tags. If that is well-formed,
the range ends between two elements, and so the next one starts there.
"""

import io
import re
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from lakewright.read.charset import ChunkStream, stored_chunks
from lakewright.read.sheet import Source

_PROBE_BYTES = 1 << 18


@dataclass(frozen=True)
class ElementSpan:
    """A byte range that likely holds nothing but whole rows."""

    start: int
    end: int
    opening: bytes = field(repr=False)
    """All that comes before the file's first row."""
    closing: bytes = field(repr=False)
    """The end tags that follow its last row."""

    def document(self, source: Source) -> Source:
        def chunks() -> Generator[bytes, None, None]:
            yield self.opening
            yield from stored_chunks(source, self.start, self.end)
            yield self.closing

        return replace(source, open=lambda: io.BufferedReader(ChunkStream(chunks())))

    def frame(self, source: Source) -> Source:
        """Return its document without any rows."""
        return replace(self, end=self.start).document(source)


def cut(source: Source, count: int, tags: Sequence[str]) -> list[ElementSpan]:
    """Cut a file that ends with its rows. `tags` lead from a row up to the root, with their prefixes."""
    row, *parents = (re.escape(tag.encode()) for tag in tags)
    row_start = re.compile(rb"<%b[\s/>]" % row)
    ending = re.compile(
        rb"(?:</%b\s*|/)>\s*(%b)\Z" % (row, b"".join(rb"</%b\s*>\s*" % tag for tag in parents))
    )
    with source.open() as stream:

        def probe(offset: int) -> bytes:
            stream.seek(offset)
            return stream.read(_PROBE_BYTES)

        first, last = row_start.search(probe(0)), ending.search(probe(max(source.size - _PROBE_BYTES, 0)))
        if not first or not last:
            return []
        start, end = first.start(), source.size - len(last[1])
        targets = (start + (end - start) * number // count for number in range(1, count))
        cuts = {target + found.start() for target in targets if (found := row_start.search(probe(target)))}
    bounds = sorted({start, *cuts, end})
    spans = [ElementSpan(*each, first.string[:start], last[1]) for each in pairwise(bounds)]
    return spans if len(spans) > 1 else []
