"""Read many small files with the same header line as if they were one.

Detecting a dialect and a header costs far more than parsing a hundred rows. A file is read this
way only if there is nothing in it for that detection to find.
"""

import io
import re
from bisect import bisect_right
from collections.abc import Collection, Sequence
from itertools import accumulate, islice

import pyarrow as pa

from lakewright.diagnostics import Diagnostic
from lakewright.errors import SourceError
from lakewright.read.delimited import reader
from lakewright.read.delimited.dialect import Dialect
from lakewright.read.delimited.layout import FileLayout, detect_layout
from lakewright.read.delimited.spans import Span
from lakewright.read.formats import is_plain_csv
from lakewright.read.locate.footer import may_be_note
from lakewright.read.locate.header import Header
from lakewright.read.locate.rows import Row, kind
from lakewright.read.locate.totals import ALL, find_labels, lacks_details
from lakewright.read.sheet import Block, Sheet, Source
from lakewright.read.unpack import HEAD_BYTES
from lakewright.settings.model import TableSettings

_FEWEST_FILES = 8
_CELLS_JUDGED = 3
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
    firsts, lasts = _rows_at(cells, starts), _rows_at(cells, [end - 1 for end in ends])
    facts, columns = found.facts(), found.header.columns
    labelled = {starts[bisect_right(ends, row)] for row in find_labels(cells, columns)}

    def sheet(start: int, end: int) -> Sheet:
        block = Block(cells.slice(start, end - start), lambda: range(2, 2 + end - start))
        return Sheet(
            iter([block]),
            facts,
            delimiter=found.dialect.delimiter,
            decimal_mark=found.decimal_mark,
            has_formula_quotes=not found.dialect.widths,
        )

    return [
        sheet(start, end)
        if start not in labelled and _is_data(first, found.header) and _is_data(last, found.header)
        else None
        for start, end, first, last in zip(starts, ends, firsts, lasts, strict=True)
    ]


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


def _rows_at(cells: pa.RecordBatch, positions: list[int]) -> list[Row]:
    columns = (column.fill_null("").to_pylist() for column in cells.take(positions).columns)
    return list(map(Row, zip(*columns, strict=True)))


def _is_data(row: Row, header: Header) -> bool:
    """Say whether a first or last row is plainly data: no total, no note and no second row of the header."""
    columns = header.columns
    if columns.corner not in row.cells or lacks_details(row, columns) or ALL.fullmatch(row.first):
        return False
    judged = list(
        islice(
            (at for at, held in columns.typed.items() if held != "code" and at in row.cells), _CELLS_JUDGED
        )
    )
    kinds = {kind(row.cells[at]) for at in judged} - {"placeholder"}
    return bool(kinds) and "text" not in kinds and not may_be_note(row, len(header.names), has_values=True)
