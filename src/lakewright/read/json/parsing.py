"""Decode JSON of any size one row at a time: a document with a cursor, and JSON Lines line by line."""

import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any, TextIO

from lakewright import limits
from lakewright.diagnostics import Code
from lakewright.errors import SourceError
from lakewright.read.records import Row, at_line, too_deep, too_large
from lakewright.read.sheet import BadRow

_CHUNK = 1 << 18
_LONGEST_TOKEN = len("\\ud83d\\ude00")
_NOT_SPACE = re.compile(r"[^ \t\r\n\ufeff]")

KeyPath = tuple[str, ...]

_SPACE = " \t\r\n\ufeff"
_SAMPLE_LINES = 40
_BETWEEN_OBJECTS = re.compile(r"(?<=\})[ \t,]*(?=\{)")


def _ran_out(error: json.JSONDecodeError, margin: int = 0) -> bool:
    """Tell whether the text ended before the value did."""
    return error.msg.startswith("Unterminated") or error.pos >= len(error.doc.rstrip()) - margin


def _cause(error: json.JSONDecodeError) -> str:
    # Python names this cause only from 3.13 on.
    rest = error.doc[error.pos : error.pos + 1]
    if rest.startswith(("]", "}")) and error.doc[: error.pos].rstrip().endswith(","):
        return "illegal trailing comma before end of " + ("array" if rest[0] == "]" else "object")
    return error.msg[0].lower() + error.msg[1:].removesuffix(" at").removesuffix(" starting")


def _cut_off(line: int) -> SourceError:
    return SourceError(Code.JSON_CUT_OFF(at_line(line)))


def _is_too_large(text: str) -> bool:
    return len(text) > limits.ROW_BYTES // 4 and len(text.encode()) > limits.ROW_BYTES


class JsonCursor:
    """Moves through a document, and holds only the current value in memory."""

    def __init__(self, stream: TextIO, decoder: json.JSONDecoder) -> None:
        self._stream = stream
        self._decode = decoder.raw_decode
        self._text = ""
        self._position = 0
        self._line = 1
        self._counted = 0  # the position that `_line` refers to

    def peek(self) -> str:
        """Move to the next character that is not white space and return it, or "" at the end."""
        while not (found := _NOT_SPACE.search(self._text, self._position)):
            self._position = len(self._text)
            if not self._read_more():
                return ""
        self._position = found.start()
        return found[0]

    def skip(self, character: str) -> bool:
        """Step over this character if it comes next."""
        is_next = self.peek() == character
        self._position += is_next
        return is_next

    def row(self) -> Row:
        """Decode the next value."""
        self.peek()
        line = self._current_line()
        while True:
            try:
                value, end = self._decode(self._text, self._position)
            except RecursionError:
                raise too_deep(line) from None
            except json.JSONDecodeError as error:
                if not (_ran_out(error, _LONGEST_TOKEN) and self._read_more()):
                    raise self._refusal(error) from None
            else:
                # A number at the very end of the text may go on in the next chunk.
                if len(self._text) - end > _LONGEST_TOKEN or not self._read_more():
                    break
        size = end - self._position
        if size > _CHUNK and _is_too_large(self._text[self._position : end]):
            raise too_large(line, Code.JSON_ROW_TOO_LARGE)
        self._position = end
        return value, line, size

    def items(self) -> Iterator[Row]:
        """Decode the items of the array that comes next."""
        self._expect("[")
        if self.skip("]"):
            return
        yield self.row()
        while self.skip(","):
            yield self.row()
        self._expect("]")

    def members(self) -> Iterator[str]:
        """Yield each key of the object that comes next. The caller must read its value."""
        self._expect("{")
        more = self.peek() != "}"
        while more:
            if self.peek() != '"':
                raise self._unexpected("a key in double quotes")
            key = self.row()[0]
            self._expect(":")
            yield key
            more = self.skip(",")
        self._expect("}")

    def pass_over(self, depth: int = 0) -> None:
        """Read the next value and forget it. A large array in it is never held whole."""
        start = self.peek()
        if start == "[":
            deque(self.items(), maxlen=0)
        elif start == "{" and depth < limits.NESTING:
            for _ in self.members():
                self.pass_over(depth + 1)
        else:
            self.row()

    def _expect(self, character: str) -> None:
        if not self.skip(character):
            raise self._unexpected(f"',' or '{character}'" if character in "]}" else f"'{character}'")

    def _unexpected(self, wanted: str) -> SourceError:
        return self._refusal(json.JSONDecodeError(f"Expecting {wanted}", self._text, self._position))

    def _refusal(self, error: json.JSONDecodeError) -> SourceError:
        self._position = error.pos
        if _ran_out(error):
            return _cut_off(self._current_line())
        return SourceError(Code.JSON_CORRUPT(at_line(self._current_line()), cause=_cause(error)))

    def _current_line(self) -> int:
        self._line += self._text.count("\n", self._counted, self._position)
        self._counted = self._position
        return self._line

    def _read_more(self) -> bool:
        line = self._current_line()
        held = len(self._text) - self._position
        if held > limits.ROW_BYTES + _LONGEST_TOKEN:
            raise too_large(line, Code.JSON_ROW_TOO_LARGE)
        # Doubling keeps the repeated attempts at one large value linear in its size.
        more = self._stream.read(max(_CHUNK, min(held, limits.ROW_BYTES - held)))
        if more:
            self._text = self._text[self._position :] + more
            self._position = self._counted = 0
        return bool(more)


def is_json_lines(stream: TextIO) -> bool:
    """Tell JSON Lines from a document by the first lines. A single line is read as a document."""
    lines = _first_lines(stream)
    if len(lines) < 2 or {"{", "}"} <= set(lines):
        return False
    if _is_whole(lines[0]):
        return True
    # The first line may be the broken one, unless it opens an array with a record on each line.
    whole_objects = sum(line.startswith("{") and _is_whole(line) for line in lines[1:])
    opens_array = lines[0].lstrip().startswith("[") or lines[0].endswith("[")
    return not opens_array and 2 * whole_objects > len(lines) - 1


class LineDecoder:
    """Decodes each line on its own, so that a broken line costs only that row."""

    def __init__(self, decoder: json.JSONDecoder) -> None:
        self._decoder = decoder
        self._unfinished_line = 0

    def rows(self, lines: Iterable[tuple[int, str]]) -> Iterator[Row | BadRow]:
        """Decode lines, which come with their numbers and their line feeds."""
        decode = self._decoder.raw_decode
        for number, line in lines:
            if _is_too_large(line):
                raise too_large(number)
            if not (text := line.strip(_SPACE)):
                continue
            self._unfinished_line = 0
            try:
                value, end = decode(text)
                others = _joined_objects(text, end, self._decoder) if end < len(text) else ()
            except RecursionError:
                raise too_deep(number) from None
            except json.JSONDecodeError as error:
                if _ran_out(error) or (text[0] in "{[" and text[-1] not in "}]" and not line.endswith("\n")):
                    self._unfinished_line = number
                yield BadRow(number, Code.INVALID_JSON(cause=_cause(error)), line.rstrip("\r\n"))
            else:
                yield value, number, len(line)
                for other in others:
                    yield other, number, 0

    def passed(self, number: int) -> None:
        """Take note that another parser has read this line."""
        if number > self._unfinished_line:
            self._unfinished_line = 0

    def finish(self) -> None:
        """Refuse the file if its last line is unfinished."""
        if self._unfinished_line:
            raise _cut_off(self._unfinished_line)


def line_rows(stream: TextIO, decoder: json.JSONDecoder) -> Iterator[Row | BadRow]:
    lines = LineDecoder(decoder)
    yield from lines.rows(enumerate(_lines(stream), 1))
    lines.finish()


def _joined_objects(text: str, end: int, decoder: json.JSONDecoder) -> list[Any]:
    """Decode the objects after the first, as left by joining files that lack a last line break."""
    objects = []
    while gap := _BETWEEN_OBJECTS.match(text, end):
        value, end = decoder.raw_decode(text, gap.end())
        objects.append(value)
    if text[end:] not in ("", ","):
        raise json.JSONDecodeError("More text after the value", text, end)
    return objects


def _lines(stream: TextIO) -> Iterator[str]:
    return iter(partial(stream.readline, limits.ROW_BYTES + 1), "")


def _first_lines(stream: TextIO) -> list[str]:
    lines: list[str] = []
    size = 0
    for line in islice((line for line in _lines(stream) if line.strip(_SPACE)), _SAMPLE_LINES):
        if not lines and len(line) > limits.ROW_BYTES:
            break
        lines.append(line.rstrip(_SPACE).lstrip("\ufeff"))
        size += len(line)
        if size > limits.MIB and len(lines) > 1:
            break
    return lines


def _is_whole(line: str) -> bool:
    try:
        json.loads(line, strict=False, parse_int=len, object_pairs_hook=len)  # only the syntax matters
    except (json.JSONDecodeError, RecursionError):
        return False
    return True
