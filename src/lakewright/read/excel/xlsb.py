"""Binary workbooks: .xlsb. Calamine reads the values, after a scan like that of an .xlsx worksheet."""

import io
import struct
from collections.abc import Iterator, Sequence

from python_calamine import CalamineWorkbook

from lakewright.diagnostics import Code
from lakewright.errors import SourceError
from lakewright.read.excel.grid import Cell, Grid, Worksheet
from lakewright.read.excel.guards import Allowance, damaged
from lakewright.read.excel.number_formats import BUILT_IN_MOMENTS, currency_sign, shows_moment, zero_padding
from lakewright.read.excel.package import Package
from lakewright.read.excel.scan import SheetScan
from lakewright.read.excel.xlsx import grid_of

WORKBOOK_PART = "xl/workbook.bin"

# The types of record, as Microsoft's [MS-XLSB] numbers them.
_ROW, _BLANK, _RK, _ERROR, _REAL, _SHARED_STRING, _FORMULA_NUMBER, _FORMULA_ERROR = 0, 1, 2, 3, 5, 7, 9, 11
_STRING_ITEM, _NUMBER_FORMAT, _STYLE, _SHEET, _MERGE, _CELL_STYLES = 19, 44, 47, 156, 176, 617
_RICH_STRING = 62  # which calamine may pass over
_SHORT_CELLS = range(12, 19)  # like the types from _BLANK on, but in the column after the last cell's


class XlsbBook:
    def __init__(self, content: bytes, package: Package, allowance: Allowance) -> None:
        self._package, self._allowance = package, allowance
        self.format = "xlsb"
        links = package.links(WORKBOOK_PART)
        self._parts: dict[str, str] = {}
        sheets = []
        for record in (record for kind, record in self._records(WORKBOOK_PART) if kind == _SHEET):
            link, end = _string(record, 8)
            name, (part_kind, part) = _string(record, end)[0], links[link]
            if name in self._parts:
                raise damaged("two of its sheets have one name")
            self._parts[name] = part
            sheets += [Worksheet(name, hidden=bool(record[0]))] if part_kind == "worksheet" else []
        self.worksheets: Sequence[Worksheet] = sheets
        self._formats = self._read_formats()
        strings = self._records("xl/sharedStrings.bin")
        self._string_sizes = [len(record) // 2 for kind, record in strings if kind == _STRING_ITEM]
        self._values = CalamineWorkbook.from_filelike(io.BytesIO(content))

    def grid(self, name: str) -> Grid:
        scan, merges, row, column = SheetScan(), [], 0, -1
        for kind, record in self._records(self._parts[name]):
            if kind in _SHORT_CELLS:
                kind, record = _BLANK + _SHORT_CELLS.index(kind), struct.pack("<I", column + 1) + record
            if kind == _ROW:
                row, column = struct.unpack_from("<I", record)[0], -1
            elif kind <= _FORMULA_ERROR:
                (column,) = struct.unpack_from("<I", record)
                if kind != _BLANK:
                    self._visit(kind, record, row, scan)
            elif kind == _MERGE:
                top, bottom, left, right = struct.unpack_from("<4I", record)
                merges.append((Cell(top, left), Cell(bottom, right)))
            elif kind == _RICH_STRING:
                raise SourceError(Code.UNSUPPORTED_WORKBOOK(kind="an .xlsb with cells in a rare form"))
        self._allowance.spend_area(scan.height, scan.width)
        return grid_of([self._values.get_sheet_by_name(name)], scan, merges)

    def _visit(self, kind: int, record: bytes, row: int, scan: SheetScan) -> None:
        column, style = struct.unpack_from("<II", record)
        if row < scan.height - 1:  # Calamine would drop the cell.
            raise damaged("its rows are out of order")
        scan.height, scan.width = row + 1, max(scan.width, column + 1)
        if kind in (_ERROR, _FORMULA_ERROR):
            scan.errors.append(Cell(row, column))
        elif kind == _SHARED_STRING:
            self._allowance.spend_text(self._string_sizes[struct.unpack_from("<I", record, 8)[0]])
        elif kind in (_RK, _REAL, _FORMULA_NUMBER) and (shown := self._formats.get(style & 0xFFFFFF)):
            number = _rk_number(record[8:12]) if kind == _RK else struct.unpack_from("<d", record, 8)[0]
            if padding := zero_padding(shown):
                scan.corrections.setdefault(row, []).append((column, padding.show(number)))
            elif shows_moment(shown):
                if number < 0:
                    scan.corrections.setdefault(row, []).append((column, number))
            elif sign := currency_sign(shown):
                scan.currencies.setdefault((column, sign), []).append(row)

    def _read_formats(self) -> dict[int, str]:
        """Return each cell style's number format, if it is spelt out or is a date."""
        formats = dict.fromkeys(BUILT_IN_MOMENTS, "d")
        styles: list[str] | None = None
        for kind, record in self._records("xl/styles.bin"):
            if kind == _NUMBER_FORMAT and styles is None:
                formats[struct.unpack_from("<H", record)[0]] = _string(record, 2)[0]
            elif kind == _CELL_STYLES:
                styles = []
            elif kind == _STYLE and styles is not None:
                styles.append(formats.get(struct.unpack_from("<H", record, 2)[0], ""))
        return dict(enumerate(styles or ()))

    def _records(self, part: str) -> Iterator[tuple[int, bytes]]:
        """Yield the type and content of each record of a part, if the workbook has it."""
        content = b"".join(self._package.read(part)) if part in self._package else b""
        position = 0
        while position < len(content):
            kind, position = _varint(content, position)
            size, position = _varint(content, position)
            if (position := position + size) > len(content):
                raise damaged(f"the part {part} ends early")
            self._allowance.spend_cells(1)
            yield kind, content[position - size : position]


def _varint(content: bytes, position: int) -> tuple[int, int]:
    """Return a number of up to four bytes of seven bits each, and where it ends."""
    value = 0
    for shift in (0, 7, 14, 21):
        byte, position = content[position], position + 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return value, position


def _string(record: bytes, position: int) -> tuple[str, int]:
    end = position + 4 + 2 * struct.unpack_from("<I", record, position)[0]
    return record[position + 4 : end].decode("utf-16-le"), end


def _rk_number(packed: bytes) -> float:
    """Unpack Excel's short form of a number: 30 bits of an integer or a double, perhaps times 100."""
    bits = int.from_bytes(packed, "little", signed=True)
    number: float = bits >> 2 if bits & 2 else struct.unpack("<d", struct.pack("<ii", 0, bits & ~3))[0]
    return number / 100 if bits & 1 else float(number)
