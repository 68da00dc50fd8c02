"""Reads JSON: Lines, an array, or objects one after another."""

import io
import json
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

from lakewright import limits
from lakewright.convert.readers.encoding import detect_encoding, open_utf8
from lakewright.convert.readers.json_cursor import JsonCursor, KeyPath
from lakewright.convert.readers.json_lines import is_json_lines, line_rows
from lakewright.convert.readers.json_values import JsonValues
from lakewright.convert.readers.records import Row, in_brief, storable, to_blocks
from lakewright.convert.readers.sheet import BadRow, Sheet, Source

# Checks the syntax and finds the keys, but builds no numbers.
_SKIMMER = json.JSONDecoder(parse_int=len, parse_float=len, strict=False)


def read(source: Source) -> Iterator[Sheet]:
    encoding = detect_encoding(source)
    with _open_text(source, encoding) as stream:
        by_line = is_json_lines(stream)
    wrapped = None
    if not by_line:
        with _open_text(source, encoding) as stream:
            wrapped = _wrapped_array(JsonCursor(stream, _SKIMMER), source)

    values = JsonValues(source.note)
    facts = {"format": "JSON Lines" if by_line else "JSON", "encoding": encoding}
    if wrapped:
        facts["rows"] = _dotted(wrapped)

    def rows() -> Iterator[Row | BadRow]:
        with _open_text(source, encoding) as stream:
            if by_line:
                yield from line_rows(stream, values.decoder)
            elif wrapped:
                yield from _wrapped_rows(JsonCursor(stream, values.decoder), wrapped)
            else:
                yield from _document_rows(JsonCursor(stream, values.decoder))

    yield Sheet(to_blocks(rows(), values.leaves), facts, decimal_mark=".")


def _open_text(source: Source, encoding: str) -> TextIO:
    return io.TextIOWrapper(open_utf8(source, encoding), "utf-8", newline="\n")


def _document_rows(cursor: JsonCursor) -> Iterator[Row]:
    while start := cursor.peek():
        if start == "[":
            yield from cursor.items()
        else:
            yield cursor.row()
        cursor.skip(",")


def _wrapped_rows(cursor: JsonCursor, wrapped: KeyPath) -> Iterator[Row]:
    for path in cursor.members():
        if path == wrapped and cursor.peek() == "[":
            yield from cursor.items()
        else:
            _skim(cursor)


def _wrapped_array(cursor: JsonCursor, source: Source) -> KeyPath | None:
    """Find the array that holds the rows, in a file that is one object.

    An object with anything else in it may be a record itself, such as an order with its lines.
    It stays one row, so that nothing is lost, unless `row_tag` names the array.
    """
    if cursor.peek() != "{":
        return None
    members = [(path, _skim(cursor)) for path in islice(cursor.members(), limits.COLUMNS)]
    if len(members) == limits.COLUMNS or cursor.peek():
        return None
    arrays = [path for path, holds_records in members if holds_records]
    if named := next((path for path in arrays if source.settings.row_tag in (path[-1], _dotted(path))), None):
        if others := [_dotted(path) for path, _ in members if path != named]:
            source.note(f"left out what lies outside the rows: {in_brief(others)}")
        return named
    if len(members) == len(arrays) == 1:
        source.note(f"the rows are the items of {_dotted(arrays[0])}, as the object holds nothing else")
        return arrays[0]
    if len(arrays) == 1:
        source.note(f"read as one row; for a row per item, set row_tag: {_dotted(arrays[0])}")
    return None


def _skim(cursor: JsonCursor) -> bool:
    """Pass over the next value, and tell whether it is an array of nothing but objects."""
    if cursor.peek() != "[":
        cursor.row()
        return False
    return {type(item) for item, _, _ in cursor.items()} <= {dict}


def _dotted(path: KeyPath) -> str:
    return storable(".".join(path))
