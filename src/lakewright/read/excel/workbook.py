"""Read the worksheets of a workbook that hold data."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from lakewright import limits
from lakewright.diagnostics import Code, Diagnostic
from lakewright.errors import SourceError
from lakewright.read.charset import utf8_chunks
from lakewright.read.excel import html, ods, xml2003
from lakewright.read.excel.grid import Book, ParsedBook, Worksheet
from lakewright.read.excel.guards import Allowance, refusing_damage
from lakewright.read.excel.package import Package
from lakewright.read.excel.table import Table
from lakewright.read.excel.xls import XlsBook
from lakewright.read.excel.xlsb import WORKBOOK_PART, XlsbBook
from lakewright.read.excel.xlsx import XlsxBook
from lakewright.read.sheet import Sheet, Source
from lakewright.read.skills import reader as skills
from lakewright.read.sniff import workbook_kind
from lakewright.read.unpack import HEAD_BYTES
from lakewright.settings.formats import SKILL_PROFILES
from lakewright.words import listed

_NAMES_LISTED = 10
_READ_ME = re.compile(r"read[ _-]?me|about|cover(?: page| sheet)?|instructions", re.IGNORECASE)


def read(source: Source) -> Iterator[Sheet]:
    allowance = Allowance(source.size)
    book = _open(source, allowance)
    is_open = not source.settings.format and source.settings.sheets is None
    if source.settings.format == SKILL_PROFILES or (is_open and skills.holds_profiles(book)):
        yield from skills.read(book, source, allowance)
        return
    names = _choose(book.worksheets, source)
    for name in names:
        try:
            sheet = _read_sheet(book, name, source, allowance, is_one_of_many=len(names) > 1)
        except SourceError as error:
            raise SourceError(replace(error.diagnostic, place=f'sheet "{name}"')) from error
        if sheet:
            yield sheet


def _open(source: Source, allowance: Allowance) -> Book:
    """Open the workbook in memory, because the parsers seek a lot."""
    buffer = io.BytesIO()
    with source.open() as stream:
        while piece := stream.read(limits.MIB):
            buffer.write(piece)
            allowance.check_unpacked(buffer.tell())
    content = buffer.getvalue()
    with refusing_damage():
        match workbook_kind(content[:HEAD_BYTES]):
            case "zip":
                return _open_package(content, allowance)
            case "xls":
                return XlsBook(content, allowance)
            case "html":
                return html.open_html(content, source, allowance)
            case "mhtml":
                return html.open_mhtml(content, source, allowance)
            case "xml":
                encoding = source.settings.encoding
                chunks = utf8_chunks(source, encoding) if encoding else _chunks(content.lstrip())
                return ParsedBook(
                    "XML Spreadsheet 2003", xml2003.sheets_of(chunks, encoding and "utf-8", allowance)
                )
            case "fods":
                return ParsedBook("fods", ods.sheets_of(_chunks(content), allowance))
    raise SourceError(Code.NOT_A_WORKBOOK())


def _open_package(content: bytes, allowance: Allowance) -> Book:
    package = Package(content, allowance)
    if "content.xml" in package:
        return ods.open_ods(package, allowance)
    return (XlsbBook if WORKBOOK_PART in package else XlsxBook)(content, package, allowance)


def _chunks(content: bytes) -> Iterator[bytes]:
    return (content[start : start + limits.MIB] for start in range(0, len(content), limits.MIB))


def _choose(worksheets: Sequence[Worksheet], source: Source) -> list[str]:
    names = [sheet.name for sheet in worksheets]
    if source.settings.sheets is None:
        if hidden := [sheet.name for sheet in worksheets if sheet.hidden]:
            sheets = "sheet" if len(hidden) == 1 else "sheets"
            source.note(Code.HIDDEN_SHEETS(noun=sheets, sheets=_listed(hidden)))
        return [sheet.name for sheet in worksheets if not sheet.hidden]
    # Excel itself does not tell sheet names apart by case.
    known = {name.casefold() for name in names}
    if missing := [name for name in source.settings.sheets if name.casefold() not in known]:
        raise SourceError(Code.NO_SUCH_SHEET(missing=_listed(missing), sheets=_listed(names)))
    wanted = {name.casefold() for name in source.settings.sheets}
    return [name for name in names if name.casefold() in wanted]


def _read_sheet(
    book: Book, name: str, source: Source, allowance: Allowance, is_one_of_many: bool
) -> Sheet | None:
    notes: list[Diagnostic] = []
    settings = source.sheet_settings(name) if source.sheet_settings else source.settings
    header_row = settings.header_row
    with refusing_damage():
        grid = book.grid(name)
        is_read_me = grid.width == 1 and _READ_ME.fullmatch(name.strip())
        if is_read_me and is_one_of_many and source.settings.sheets is None:
            source.note(Code.SHEET_OF_TEXT(sheet=name))
            return None
        is_too_short = is_one_of_many and header_row and 0 < grid.height < header_row
        table = (
            None
            if is_too_short
            else Table(grid, settings, source.known_headers(name), allowance, notes.append)
        )
    if table and table.has_data:
        facts = {"format": book.format, "sheet": name, "header row": _describe(table.header_rows)}
        native = frozenset(table.native_numbers)
        return Sheet(
            table.blocks(),
            facts,
            worksheet=name,
            native_numbers=native,
            notes=notes,
            roles=table.header.roles,
        )
    if grid.height and is_one_of_many:
        notes.append(Code.SHEET_WITHOUT_DATA() if table else Code.SHEET_ENDS_ABOVE_HEADER())
    for note in notes:
        source.note(note.within(f'sheet "{name}"'))
    return None


def _describe(rows: range) -> str:
    if len(rows) > 1:
        return f"{rows.start + 1} to {rows.stop}"
    return str(rows.stop) if rows else "none"


def _listed(names: Sequence[str]) -> str:
    return listed([f'"{name}"' for name in names], _NAMES_LISTED)
