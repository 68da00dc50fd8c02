"""Read a large .xlsx worksheet in sections of rows, on a second thread, while its scan goes on.

Calamine reads only whole workbooks, and may see only XML that the scan has checked. So each checked
section is packed as the one sheet of a workbook of its own, in memory.
"""

import io
import math
import re
import zipfile
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from typing import Self

from python_calamine import CalamineSheet, CalamineWorkbook

from lakewright.errors import SourceError
from lakewright.limits import MIB
from lakewright.read.excel.guards import refusing_damage

Parts = Mapping[str, bytes]

_SMALLEST_SECTION, _LARGEST_SECTION = 4 * MIB, 64 * MIB
_BACKLOG = 3
_ROWS_START, _ROWS_END = b"<sheetData>", b"</sheetData>"
_DECLARATION = re.compile(rb"\A[^<]*<\?xml[^>]*>")
# The scan has checked all that lies before a cell's start, and this row does not rely on an earlier one.
_BETWEEN_ROWS = re.compile(rb'</row>\s*(?=<row(?: [^<>]*?)? r="[^<>]*>\s*<c )')
# Calamine goes through a sheet a second time, until it meets this element.
_NO_MERGES = b"<mergeCells></mergeCells>"


def section_bytes(sheet_bytes: int, shared_bytes: int) -> int | None:
    """Return the size of a sheet's sections, if it gains from any. Each parses the shared strings anew."""
    size = max(_SMALLEST_SECTION, 2 * shared_bytes)
    count = sheet_bytes // size
    return math.ceil(sheet_bytes / count) if count > 1 and size <= _LARGEST_SECTION else None


class Sections:
    """Takes a sheet's XML as it is checked.

    `layout` and `strings` have the other parts that calamine needs, by name.
    """

    def __init__(self, layout: Parts, strings: Parts, name: str, part: str, size: int) -> None:
        self._layout, self._strings, self._name, self._part, self._size = layout, strings, name, part, size
        self._helper = ThreadPoolExecutor(1, "lakewright-sheet")
        self._head: bytes | None = None
        """What comes before the rows."""
        self._rows: list[bytes] = []
        self._started = self._bytes_added = 0
        self._running: list[Future[None]] = []
        self._done: dict[int, CalamineSheet] = {}
        self._has_failed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._helper.shutdown(cancel_futures=True)
        self._rows, self._done = [], {}  # The sheet may yet be read whole.

    def add(self, xml: bytes) -> None:
        self._bytes_added += len(xml)
        if self._head is None:
            self._head, found, xml = xml.partition(_ROWS_START)
            self._has_failed = not found or b"mergeCell" in self._head
        if sum(map(len, self._rows)) > 3 * self._size:  # With no place to cut, all its XML would be held.
            self._has_failed = True
        if self._has_failed:
            return
        if self._bytes_added > self._size * (self._started + 1) and (cut := _BETWEEN_ROWS.search(xml)):
            self._rows.append(xml[: cut.end()])
            xml = xml[cut.end() :]
            self._running = [each for each in self._running if not each.done()]
            if len(self._running) >= _BACKLOG:  # The helper is behind, so the scan waits.
                self._read(*self._pack_rows())
            else:
                self._running.append(self._helper.submit(self._read, *self._pack_rows()))
        self._rows.append(xml)

    def finish(self, sheet_bytes: int) -> list[CalamineSheet] | None:
        """Return the sections in order, or None if the sheet must be read in one piece after all.

        The last has the merged ranges, and no cells.
        """
        if self._has_failed or self._bytes_added < sheet_bytes:
            return None
        tail = self._cut_tail()
        self._read(*self._pack_rows())
        self._read(*self._pack(self._layout, [self._head or b"", _ROWS_START, tail]))
        self._helper.shutdown()
        return None if self._has_failed else [self._done[number] for number in range(self._started)]

    def _cut_tail(self) -> bytes:
        """Take off what follows the rows."""
        tail = b""
        while self._rows and _ROWS_END not in tail:
            tail = self._rows.pop() + tail
        rows, end, tail = tail.rpartition(_ROWS_END)
        self._rows.append(rows)
        return end + tail

    def _pack_rows(self) -> tuple[int, io.BytesIO]:
        """Leave out the root, so that calamine fails on a single stray end tag, as in the whole sheet."""
        declaration = b"".join(_DECLARATION.findall(self._head or b""))
        xml, self._rows = [declaration, _NO_MERGES, _ROWS_START, *self._rows, _ROWS_END], []
        return self._pack({**self._layout, **self._strings}, xml)

    def _pack(self, parts: Parts, xml: list[bytes]) -> tuple[int, io.BytesIO]:
        """Return the next section's number and its workbook."""
        book = io.BytesIO()
        with zipfile.ZipFile(book, "w") as archive:
            for part, content in parts.items():
                archive.writestr(part, content)
            with archive.open(self._part, "w") as stream:
                stream.writelines(xml)
        book.seek(0)
        self._started += 1
        return self._started - 1, book

    def _read(self, number: int, book: io.BytesIO) -> None:
        try:
            with refusing_damage():
                with book:
                    opened = CalamineWorkbook.from_filelike(book)
                self._done[number] = opened.get_sheet_by_name(self._name)
        except SourceError:
            self._has_failed = True
        filled = [(each.start, each.end) for _, each in sorted(self._done.copy().items())]
        rows = [range(start[0], end[0] + 1) for start, end in filled if start and end]
        if any(below.start < above.stop for above, below in pairwise(rows)):
            self._has_failed = True
