"""Read many small files with the same header line as if they were one.

Detecting a dialect and a header costs far more than parsing a hundred rows. A file is read this
way only if there is nothing in it for that detection to find.
"""

import io
import re
from bisect import bisect_right
from collections.abc import Collection, Sequence
from functools import cache
from itertools import accumulate, compress, count

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.diagnostics import Diagnostic
from lakewright.errors import SourceError
from lakewright.read.delimited import reader
from lakewright.read.delimited.dialect import Dialect
from lakewright.read.delimited.layout import FileLayout, detect_layout
from lakewright.read.delimited.spans import Span
from lakewright.read.formats import is_plain_csv
from lakewright.read.locate.footer import NOTE_MARKER
from lakewright.read.locate.rows import VALUE_KINDS, Columns, kind
from lakewright.read.locate.totals import ALL, find_labels, find_thin
from lakewright.read.sheet import Block, Sheet, Source
from lakewright.read.unpack import HEAD_BYTES
from lakewright.settings.model import TableSettings

_FEWEST_FILES = 8
_CELLS_JUDGED = 3
_CAPTION = re.compile(r": |[:=]$")
_OTHER_QUOTING = re.compile(rb"""\\|[\n,;\t|] ?'""")


def read_small_files(
    contents: Sequence[bytes], settings: TableSettings, known: Collection[str]
) -> list[Sheet | None]:
    """Give each file's sheet, or None for a file that must be read on its own."""
    sheets: list[Sheet | None] = [None] * len(contents)
    bodies: dict[bytes, dict[int, bytes]] = {}
    for index, content in enumerate(contents if len(contents) >= _FEWEST_FILES else ()):
        header, _, body = content.partition(b"\n")
        if (body := body.rstrip(b"\r\n")) and _has_plain_lines(header, body):
            bodies.setdefault(header, {})[index] = body
    for header, own in bodies.items():
        if len(own) >= _FEWEST_FILES and is_plain_csv(contents[next(iter(own))][:HEAD_BYTES], settings):
            for index, sheet in zip(own, _read(header, list(own.values()), settings, known), strict=True):
                sheets[index] = sheet
    return sheets


def _has_plain_lines(header: bytes, body: bytes) -> bool:
    has_lone_returns = b"\r" in body and body.count(b"\r") != body.count(b"\r\n")
    may_quote_otherwise = (b"'" in body or b"\\" in body) and _OTHER_QUOTING.search(b"\n" + body)
    return not (has_lone_returns or may_quote_otherwise or b"\0" in header)


def _read(
    header: bytes, bodies: Sequence[bytes], settings: TableSettings, known: Collection[str]
) -> Sequence[Sheet | None]:
    """Read the files as one. If that fails, try each half, until only the odd files are left."""
    if len(bodies) < _FEWEST_FILES:
        return [None] * len(bodies)
    ends = list(accumulate(body.count(b"\n") + 1 for body in bodies))
    joined = _read_if_clean(b"\n".join([header, *bodies, b""]), ends[-1], settings, known)
    if joined is None:
        half = len(bodies) // 2
        return [
            *_read(header, bodies[:half], settings, known),
            *_read(header, bodies[half:], settings, known),
        ]
    found, cells = joined
    starts = [0, *ends[:-1]]
    facts, columns = found.facts(), found.header.columns
    edges = [*starts, *(end - 1 for end in ends)]
    odd = find_labels(cells, columns) | {edges[at] for at in _find_odd(cells.take(edges), columns)}
    alone = {starts[bisect_right(ends, row)] for row in odd}

    def sheet(start: int, end: int) -> Sheet:
        block = Block(cells.slice(start, end - start), lambda: range(2, 2 + end - start))
        return Sheet(
            iter([block]),
            facts,
            delimiter=found.dialect.delimiter,
            decimal_mark=found.decimal_mark,
            has_formula_quotes=not found.dialect.widths,
        )

    return [None if start in alone else sheet(start, end) for start, end in zip(starts, ends, strict=True)]


def _read_if_clean(
    text: bytes, lines: int, settings: TableSettings, known: Collection[str]
) -> tuple[FileLayout, pa.RecordBatch] | None:
    """Return the rows if each line below a plain header is one, with nothing assumed on the way."""
    notes: list[Diagnostic] = []
    source = Source(
        lambda: io.BytesIO(text), len(text), settings, notes.append, known_headers=lambda _: known
    )
    try:
        found = detect_layout(source)
        if found.notes or not _is_plain(found):
            return None
        (sheet,) = reader.read(source, Span(0, len(text), is_last=True, layout=found))
        cells = pa.concat_batches([block.cells for block in sheet.blocks])
    except SourceError:
        return None
    return (found, cells) if cells.num_rows == lines and not notes else None


def _is_plain(found: FileLayout) -> bool:
    header = found.header
    is_one_line_of_names = (found.header_line, found.body_line) == (1, 2) and not header.rows[0].values
    is_common_dialect = found.dialect == Dialect(found.dialect.delimiter[:1]) and len(header.names) > 1
    return is_one_line_of_names and is_common_dialect and bool(header.columns.typed)


def _find_odd(rows: pa.RecordBatch, columns: Columns) -> set[int]:
    """Find the first or last rows of files that may be totals, notes, or more rows of the header."""
    judged = [at for at, held in columns.typed.items() if held != "code"][:_CELLS_JUDGED]
    texts = (rows[at].fill_null("") for at in (columns.corner, *judged))
    shapes = (pc.replace_substring_regex(each, "[0-9]", "9").to_pylist() for each in texts)  # these recur
    return find_thin(rows, columns).union(compress(count(), map(cache(_is_odd), *shapes)))


def _is_odd(first: str, *values: str) -> bool:
    kinds, label = set(map(kind, values)), first.strip()
    is_marked = not label or NOTE_MARKER.match(label) or ALL.fullmatch(label) or _CAPTION.search(label)
    return bool(is_marked) or "text" in kinds or kinds.isdisjoint(VALUE_KINDS)
