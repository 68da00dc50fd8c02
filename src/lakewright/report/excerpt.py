"""Cut the start out of a large file, as a well-formed file of its own, for `inspect` to read in its place."""

import io
import json
import re
import shutil
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, BinaryIO, cast

from lakewright import limits
from lakewright.errors import SourceError
from lakewright.read.charset import is_wide
from lakewright.read.formats import format_of
from lakewright.read.json.parsing import is_json_lines
from lakewright.read.unpack import DAMAGE, DECOMPRESSORS, HEAD_BYTES, holds_workbook, packing_of
from lakewright.settings.model import TableSettings

WHOLE_BYTES = 16 * limits.MIB
"""Content up to this size is not cut."""
EXCERPT_BYTES = 2 * limits.MIB

_JSON_TOKEN = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[\[\]{}]', re.DOTALL)
_XML_TOKEN = re.compile(
    r"""<!--.*?(?:-->|\Z) | <!\[CDATA\[.*?(?:]]>|\Z)
    | <(?P<slash>/?) (?P<name>[^\s/<>!?]{1,200}+) (?:[^"'<>]++ | "[^"<]*+" | '[^'<]*+')*+ >""",
    re.DOTALL | re.VERBOSE | re.ASCII,
)
_DEEPEST = 2 * limits.NESTING
_WORKSHEET = re.compile(r"xl/worksheets/[^/]+\.xml", re.IGNORECASE)
_ROW_END = re.compile(rb"</(?:\w+:)?row>")
_ROWS_END = re.compile(rb"</(?:\w+:)?sheetData>")
_OVERLAP = 64  # longer than that end tag

_Cut = tuple[int, str]
"""Where a text may end, and what then closes it."""


def write_excerpt(file: Path, target: Path, settings: TableSettings) -> bool:
    """Write the excerpt and say so. There is none of a small or damaged file, nor of every format."""
    with file.open("rb") as stored, suppress(*DAMAGE, RuntimeError, SourceError):
        packing = packing_of(stored.read(HEAD_BYTES))
        stored.seek(0)
        if packing == "zip":
            with zipfile.ZipFile(stored) as archive:
                return _write_zip(archive, file.stat().st_size, target, settings)
        content = DECOMPRESSORS[packing](stored) if packing in DECOMPRESSORS else stored
        if excerpt := _of_text(cast(BinaryIO, content), settings):
            target.write_bytes(excerpt)
            return True
    return False


def _write_zip(archive: zipfile.ZipFile, size: int, target: Path, settings: TableSettings) -> bool:
    """Copy an archive with its large members cut, or a workbook with its large worksheets."""
    members, has_sheets = archive.infolist(), holds_workbook(archive)
    if sum(each.file_size for each in members) > limits.unpacked_bytes(size):
        return False
    large = [each for each in members if each.file_size > WHOLE_BYTES]
    if not (large := [each for each in large if not has_sheets or _WORKSHEET.fullmatch(each.filename)]):
        return False
    is_cut = False
    with zipfile.ZipFile(target, "w") as copy:
        for each in members:
            with archive.open(each) as content, copy.open(each.filename, "w", force_zip64=True) as written:
                if each in large and (
                    excerpt := _of_rows(content) if has_sheets else _of_text(content, settings)
                ):
                    written.write(excerpt)
                    is_cut = True
                else:
                    content.seek(0)
                    shutil.copyfileobj(content, written)
    return is_cut


def _of_rows(worksheet: IO[bytes]) -> bytes | None:
    """Keep a worksheet's first rows and what follows its last one, where the merged cells are listed."""
    rest = worksheet.read(EXCERPT_BYTES)
    if not (ends := [match.end() for match in _ROW_END.finditer(rest)]):
        return None
    start, rest = rest[: ends[-1]], rest[ends[-1] :]
    while not (b"sheetData>" in rest and (end := _ROWS_END.search(rest))):
        if not (more := worksheet.read(limits.MIB)):
            return None
        rest = rest[-_OVERLAP:] + more
    return start + rest[end.start() :] + worksheet.read()


def _of_text(content: IO[bytes], settings: TableSettings) -> bytes | None:
    start = content.read(WHOLE_BYTES + 1)
    head = start[:HEAD_BYTES]
    if len(start) <= WHOLE_BYTES or packing_of(head) or not (cut := _CUTS.get(format_of(head, settings))):
        return None
    codec = json.detect_encoding(head) if is_wide(head) else "latin-1"  # Latin-1 keeps every byte.
    text = start[:EXCERPT_BYTES].decode(codec, "ignore")
    # The cut with the least to close lies between two rows, and not within one.
    late = [each for each in cut(text) if each[0] > len(text) // 2]
    if not late:
        return None
    end, closing = min(reversed(late), key=lambda each: len(each[1]))
    return (text[:end] + closing).encode(codec)


def _between_lines(text: str) -> list[_Cut]:
    return [(match.end(), "") for match in re.finditer(r"\r?\n|\r(?=[^\n])", text)]


def _between_records(text: str) -> list[_Cut]:
    """Prefer the line ends that are not within quotes. After a stray quote there may be none."""
    lines, outside = _between_lines(text), []
    quotes = start = 0
    for end, _ in lines:
        quotes, start = quotes + text.count('"', start, end), end
        if quotes % 2 == 0 and end > len(text) // 2:
            outside.append((end, ""))
    return outside or lines


def _between_json_rows(text: str) -> Iterator[_Cut]:
    """Cut after the objects in an array, or the items at the top. Other arrays may be whole columns."""
    if is_json_lines(io.StringIO(text.removeprefix("\xef\xbb\xbf"))):
        yield from _between_lines(text)
        return
    closing = ""
    for match in _JSON_TOKEN.finditer(text):
        if len(closing) > _DEEPEST:
            return
        if (token := match[0]) in ("[", "{"):
            closing = ("]" if token == "[" else "}") + closing
        elif token in ("]", "}"):
            closing = closing[1:]
            if closing in ("", "]") or (token == "}" and closing[0] == "]"):
                yield match.end(), closing


def _between_elements(text: str) -> Iterator[_Cut]:
    closings = [""]
    for match in _XML_TOKEN.finditer(text):
        if len(closings) > _DEEPEST:
            return
        if not match["name"]:
            continue
        if match["slash"]:
            closings = closings[:-1] or [""]
            continue
        yield match.start(), closings[-1]
        if not match[0].endswith("/>"):
            closings.append(f"</{match['name']}>{closings[-1]}")


_CUTS: dict[str, Callable[[str], Iterable[_Cut]]] = {
    "csv": _between_records,
    "json": _between_json_rows,
    "xml": _between_elements,
}
