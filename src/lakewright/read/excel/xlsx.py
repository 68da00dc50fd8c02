"""Workbooks in Office Open XML: .xlsx and .xlsm. Calamine reads the values."""

import io
import posixpath
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from python_calamine import CalamineSheet, CalamineWorkbook

from lakewright.diagnostics import Code
from lakewright.errors import SourceError
from lakewright.read.excel.grid import Cell, Grid, Row, Worksheet
from lakewright.read.excel.guards import Allowance, damaged
from lakewright.read.excel.package import Package, links_part
from lakewright.read.excel.scan import SheetScan, SheetScanner, read_styles
from lakewright.read.excel.sections import Sections, section_bytes


class XlsxBook:
    def __init__(self, content: bytes, package: Package, allowance: Allowance) -> None:
        main = _main_part(package)
        folder, links = posixpath.dirname(main), package.links(main)
        elements = package.elements(main, "sheet", "calcPr")
        sheets = [attributes for name, attributes in elements if name == "sheet"]
        if len({sheet["name"] for sheet in sheets}) < len(sheets):
            raise damaged("two of its sheets have one name")
        sheets = [sheet for sheet in sheets if links.get(sheet["id"], ("", ""))[0] == "worksheet"]
        styles_part, strings_part = (
            posixpath.join(folder, f"{name}.xml") for name in ("styles", "sharedStrings")
        )
        styles = read_styles(package, styles_part)

        self.format = "xlsm" if posixpath.join(folder, "vbaProject.bin") in package else "xlsx"
        self.worksheets: Sequence[Worksheet] = [
            Worksheet(sheet["name"], sheet.get("state", "visible") != "visible") for sheet in sheets
        ]
        self._parts = {sheet["name"]: links[sheet["id"]][1] for sheet in sheets}
        self._awaits_calculation = any(found.get("fullCalcOnLoad") in ("1", "true") for _, found in elements)
        self._scanner = SheetScanner(package, strings_part, styles, allowance)
        self._content, self._package = content, package
        self._layout_parts = {links_part(""), main, links_part(main), styles_part, *_linked(links, "styles")}
        self._strings_parts = {strings_part, *_linked(links, "sharedStrings")}
        shared = self._layout_parts | self._strings_parts
        self._shared_bytes = sum(package.size(part) for part in shared if part in package)
        self._whole = None if section_bytes(package.unpacked_size, self._shared_bytes) else self._open()

    def grid(self, name: str) -> Grid:
        scan, sections = self._read(name, self._parts[name])
        merges = [(Cell(*first), Cell(*last)) for first, last in sections[-1].merged_cell_ranges or ()]
        # Libraries that cannot calculate save a 0, and ask Excel to calculate on opening.
        if self._awaits_calculation and 0 < scan.formulas == scan.formulas_at_zero:
            scan = self._scanner.scan_uncalculated(self._parts[name])
        return grid_of(sections, scan, merges)

    def _read(self, name: str, part: str) -> tuple[SheetScan, list[CalamineSheet]]:
        package = self._package
        if part in package and (size := section_bytes(package.size(part), self._shared_bytes)):
            layout, strings = (
                {each: b"".join(package.read(each)) for each in parts if each in package}
                for parts in (self._layout_parts, self._strings_parts)
            )
            with Sections(layout, strings, name, part, size) as sections:
                scan = self._scanner.scan(part, sections.add)
                if sheets := sections.finish(package.size(part)):
                    return scan, sheets
        else:
            scan = self._scanner.scan(part)
        self._whole = self._whole or self._open()
        return scan, [self._whole.get_sheet_by_name(name)]

    def _open(self) -> CalamineWorkbook:
        return CalamineWorkbook.from_filelike(io.BytesIO(self._content))


class _Section(NamedTuple):
    first: Cell
    last: Cell
    values: CalamineSheet


def grid_of(sheets: Sequence[CalamineSheet], scan: SheetScan, merges: Sequence[tuple[Cell, Cell]]) -> Grid:
    """Put together calamine's values, for a sheet or each of its sections, and what the scan found."""
    sections = [
        _Section(Cell(*each.start), Cell(*each.end), each) for each in sheets if each.start and each.end
    ]
    left = min((each.first.column for each in sections), default=0)
    right = max((each.last.column + 1 for each in sections), default=0)
    rows = _rows(deque(sections), left, right)
    return Grid(
        _corrected(rows, scan, left) if scan.corrections else rows,
        left=left,
        width=right - left,
        height=sections[-1].last.row + 1 if sections else 0,
        merges=merges,
        errors=scan.errors,
        unsaved=scan.unsaved,
        currencies=scan.currencies,
    )


def _linked(links: Mapping[str, tuple[str, str]], wanted: str) -> list[str]:
    return [part for kind, part in links.values() if kind == wanted]


def _main_part(package: Package) -> str:
    for part in (*_linked(package.links(""), "officeDocument"), "xl/workbook.xml"):
        if part in package and posixpath.basename(part).lower().startswith("workbook"):
            return part
    raise SourceError(Code.ZIP_WITHOUT_WORKBOOK())


def _rows(sections: deque[_Section], left: int, right: int) -> Iterator[Row]:
    """Give the rows at their full width, and free each section once it is read."""
    number = 0
    while sections:
        first, last, values = sections.popleft()
        yield from ([] for _ in range(number, first.row))
        # Iterating saves memory, but first goes through all the empty rows above.
        rows = values.to_python() if number else islice(values.iter_rows(), first.row, last.row + 1)
        before, after = [""] * (first.column - left), [""] * (right - last.column - 1)
        yield from ([*before, *row, *after] for row in rows) if before or after else rows
        number = last.row + 1


def _corrected(rows: Iterator[Row], scan: SheetScan, left: int) -> Iterator[Row]:
    for number, row in enumerate(rows):
        for column, value in scan.corrections.get(number, ()):
            row[column - left] = value
        yield row
