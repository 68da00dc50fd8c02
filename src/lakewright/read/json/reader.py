"""Read JSON: Lines, an array, an object that holds the rows, or objects one after another."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any, TextIO

from lakewright.diagnostics import Code
from lakewright.errors import SourceError
from lakewright.read.charset import UTF8, detect_encoding, open_utf8, utf8_chunks
from lakewright.read.json import spans
from lakewright.read.json.bulk import CHUNK_BYTES, BulkReader
from lakewright.read.json.conventions import Rows, from_columns, is_plain, to_records
from lakewright.read.json.layout import Candidate, find_rows
from lakewright.read.json.parsing import JsonCursor, is_json_lines, line_rows
from lakewright.read.json.spans import LineSpan
from lakewright.read.json.values import JsonValues, keeping_json, to_json
from lakewright.read.records import Row, free_name, to_blocks
from lakewright.read.sheet import BadRow, Block, Sheet, Source
from lakewright.read.spans import within_file

_WHOLE = "$"
"""As `row_tag`, makes each value at the top of the file a row, as it is."""

# Checks the syntax and finds the keys, but builds no numbers.
_SKIMMER = json.JSONDecoder(parse_int=len, parse_float=len, strict=False)
_PEEKER = JsonValues(lambda _: None).decoder
_FIRST_ROWS = 100
_LINES_NAME = re.compile(r"\.(jsonl|ndjson)(\.\w+)?$", re.IGNORECASE)


def read(source: Source) -> Iterator[Sheet]:
    encoding, row_tag = detect_encoding(source), source.settings.row_tag
    with _open_text(source, encoding) as stream:
        by_line = is_json_lines(stream)
    if by_line and _has_plain_lines(source, encoding):
        yield _sheet(_line_blocks(source, encoding), "JSON Lines", encoding)
        return
    holder = None
    # Only its name tells JSON Lines of one line from a document.
    if not by_line and row_tag != _WHOLE and (row_tag or not _LINES_NAME.search(source.name)):
        with _open_text(source, encoding) as stream:
            holder = find_rows(JsonCursor(stream, _SKIMMER), source)
    values = JsonValues(source.note)

    def rows() -> Rows:
        with _open_text(source, encoding) as stream:
            cursor = JsonCursor(stream, values.decoder)
            if holder:
                yield from _rows_within(cursor, holder)
                return
            found = line_rows(stream, values.decoder) if by_line else _document_rows(cursor, source)
            yield from _tagged_rows(found, row_tag) if row_tag and row_tag != _WHOLE else found

    records = rows() if row_tag == _WHOLE else to_records(rows(), holder.headers if holder else None, source)
    blocks = to_blocks(keeping_json(records, source.settings), values.leaves, source.may_be_sparse)
    yield _sheet(blocks, "JSON Lines" if by_line else "JSON", encoding, holder)


def split(source: Source, count: int) -> list[LineSpan]:
    """Cut JSON Lines of plain records in UTF-8 into at most `count` spans. Other JSON gives none."""
    if (encoding := detect_encoding(source)) not in UTF8:
        return []
    with _open_text(source, encoding) as stream:
        by_line = is_json_lines(stream)
    return spans.split(source, count, encoding) if by_line and _has_plain_lines(source, encoding) else []


def read_span(source: Source, span: LineSpan) -> Iterator[Sheet]:
    blocks = _line_blocks(source, span.encoding, span.start, span.end)
    yield _sheet(within_file(blocks, source, span.start), "JSON Lines", span.encoding)


def _sheet(blocks: Iterator[Block], name: str, encoding: str, holder: Candidate | None = None) -> Sheet:
    facts = {"format": name, "encoding": encoding}
    if holder and holder.path:
        facts["rows"] = holder.dotted
    return Sheet(blocks, facts, decimal_mark=".")


def _has_plain_lines(source: Source, encoding: str) -> bool:
    """Say whether each line is a record as it stands, so that no line depends on another."""
    if source.settings.row_tag:
        return source.settings.row_tag == _WHOLE
    with _open_text(source, encoding) as stream:
        rows = islice(line_rows(stream, _PEEKER), _FIRST_ROWS)
        return is_plain(next((row[0] for row in rows if not isinstance(row, BadRow)), None))


def _line_blocks(source: Source, encoding: str, start: int = 0, end: int | None = None) -> Iterator[Block]:
    with closing(utf8_chunks(source, encoding, start, end, CHUNK_BYTES)) as chunks:
        yield from BulkReader(source).line_blocks(chunks)


def _open_text(source: Source, encoding: str) -> TextIO:
    return io.TextIOWrapper(open_utf8(source, encoding), "utf-8", newline="\n")


def _document_rows(cursor: JsonCursor, source: Source) -> Iterator[Row]:
    """Give the items of each array at the top of the file, and any other value there."""
    is_first, as_is = True, source.settings.row_tag is not None
    while start := cursor.peek():
        if start == "[":
            yield from cursor.items() if as_is else _paged_rows(cursor.items(), source)
        else:
            row = cursor.row()
            yield from _shared(from_columns(row[0]) or [row[0]], row) if is_first and not as_is else [row]
        is_first = False
        cursor.skip(",")


def _paged_rows(items: Iterator[Row], source: Source) -> Iterator[Row]:
    """Join an array of pages, where a page is an array of objects. Facts about the page may come first."""
    head = list(islice(items, 3))
    if len(head) == 2 and type(head[0][0]) is dict and _is_page(head[1][0]):
        source.note(Code.JSON_OUTSIDE_ROWS(paths=["the first item"]))
        del head[0]
    if not (head and _is_page(head[0][0])):
        return chain(head, items)
    return (row for item in chain(head, items) for row in _shared(_as_list(item[0]), item))


def _is_page(value: Any) -> bool:
    return type(value) is list and set(map(type, value)) == {dict}


def _as_list(value: Any) -> list[Any]:
    return value if type(value) is list else [] if value is None else [value]


def _shared(records: list[Any], whole: Row) -> Iterator[Row]:
    """Make rows of the records in one decoded value, each with its line and a share of its size."""
    return ((record, whole[1], whole[2] // len(records)) for record in records)


def _rows_within(cursor: JsonCursor, holder: Candidate, depth: int = 0) -> Iterator[Row]:
    if depth < len(holder.path):
        for key in cursor.members():
            wanted = "{" if holder.is_keyed or depth + 1 < len(holder.path) else "["
            if key == holder.path[depth] and cursor.peek() == wanted:
                yield from _rows_within(cursor, holder, depth + 1)
            else:
                cursor.pass_over()
    elif holder.is_keyed:
        for key in cursor.members():
            record, line, size = cursor.row()
            yield {free_name("key", record or ()): key, **(record or {})}, line, size
    else:
        yield from cursor.items()


def _tagged_rows(documents: Rows, row_tag: str) -> Rows:
    """Give the items under `row_tag` in each of several documents, such as one page on each line."""
    count = found = 0
    for document in documents:
        if isinstance(document, BadRow):
            yield document
            continue
        value, count = document[0], count + 1
        for key in [row_tag] if type(value) is dict and row_tag in value else row_tag.split("."):
            value = value.get(key, ...) if type(value) is dict else ...
        if value is ...:
            yield BadRow(document[1], Code.JSON_ROW_LACKS_KEY(key=row_tag), to_json(document[0]))
        else:
            found += 1
            yield from _shared(_as_list(value), document)
    if count and not found:
        raise SourceError(Code.JSON_NO_SUCH_KEY(key=row_tag))
