"""Scan the XML of an .xlsx worksheet for what calamine does not report, and for sizes that would crash it.

A regular expression steps over the ordinary cells, so that Python sees only the others.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile

from lakewright import limits
from lakewright.diagnostics import Code
from lakewright.errors import SourceError
from lakewright.read.excel.grid import Cell, Currencies, Value, column_letters
from lakewright.read.excel.guards import Allowance, damaged
from lakewright.read.excel.number_formats import (
    BUILT_IN_MOMENTS,
    ZeroPadding,
    currency_sign,
    shows_moment,
    zero_padding,
)
from lakewright.read.excel.package import Package

_BUILT_IN_MOMENTS = frozenset(map(str, BUILT_IN_MOMENTS))

_NOTHING = "(?!)"
_PREFIXED = re.compile(rb":(?:c|v|si|sst)[\s>/]")
_PREFIX = re.compile(rb"(</?)[^\s<>:/]+:")
_CELL_REST = rb"(?P<attributes>[^<>]*)>(?P<content>(?:[^<]++|<(?!/?c[\s>/]|/?row\b))*+)"
_CELL = re.compile(rb"<c(?=[\s>/])" + _CELL_REST)
_ROW_OR_CELL = re.compile(rb"<(?:c|(?P<row>row))(?=[\s>/])" + _CELL_REST)
_ATTRIBUTE = re.compile(rb"""\s([rst])\s*=\s*["']([^"']*)""")
_REFERENCE = re.compile(rb"([A-Za-z]{1,7})([0-9]{1,10})")
_VALUE = re.compile(rb"<is\b|<v\b[^<>/]*>(?!</)")
_NUMBER = re.compile(rb"<v>(-?[0-9]+(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+)?)</v>")
_SHARED_STRING = re.compile(
    rb"""t\s*=\s*["']s["'][^<>]*>(?:[^<]++|<(?!v\b|/?c\b))*+<v[^<>]*>\s*([0-9]{1,10})"""
)
_STRING_START = re.compile(rb"<si[\s>/]")
_CLAIMED_STRINGS = re.compile(rb"""uniqueCount\s*=\s*["']\+?([0-9]+)""")


@dataclass(frozen=True)
class Styles:
    """The cell styles that change a value, by their number in the XML."""

    paddings: Mapping[bytes, ZeroPadding]
    moments: frozenset[bytes]
    """Dates and times. Calamine makes a negative one a time of day, which loses its value."""
    currencies: Mapping[bytes, str]
    """Only formats that spell out their sign. The built-in ones show that of whoever opens the file."""


def read_styles(package: Package, part: str) -> Styles:
    elements = package.elements(part, "numFmt", "cellXfs", "xf", "cellStyleXfs", "dxfs")
    names = [name for name, _ in elements]
    start = names.index("cellXfs") if "cellXfs" in names else len(names)
    formats = {
        found.get("numFmtId"): found.get("formatCode", "")
        for name, found in elements[:start]
        if name == "numFmt"
    }
    paddings = {key: padding for key, text in formats.items() if (padding := zero_padding(text))}
    moments = (_BUILT_IN_MOMENTS - formats.keys()) | {
        key for key, text in formats.items() if shows_moment(text)
    }
    signs = {
        key: sign for key, text in formats.items() if key not in moments and (sign := currency_sign(text))
    }
    styles = takewhile(lambda element: element[0] == "xf", elements[start + 1 :])
    keys = {str(number).encode(): style.get("numFmtId") for number, (_, style) in enumerate(styles)}
    return Styles(
        {style: paddings[key] for style, key in keys.items() if key in paddings},
        frozenset(style for style, key in keys.items() if key in moments),
        {style: signs[key] for style, key in keys.items() if key in signs},
    )


@dataclass
class SheetScan:
    height: int = 0
    width: int = 0
    errors: list[Cell] = field(default_factory=list)
    unsaved: list[Cell] = field(default_factory=list)
    corrections: dict[int, list[tuple[int, Value]]] = field(default_factory=dict)
    """By row, the columns and values to take in place of calamine's."""
    currencies: Currencies = field(default_factory=dict)
    formulas: int = 0
    formulas_at_zero: int = 0


class SheetScanner:
    def __init__(self, package: Package, strings_part: str, styles: Styles, allowance: Allowance) -> None:
        self._package, self._styles, self._allowance = package, styles, allowance
        self._string_sizes = self._measure_strings(strings_part) if strings_part in package else []
        self._longest_string = max(self._string_sizes, default=0)
        if self._longest_string > limits.ROW_BYTES:
            raise _too_long()

    def scan(self, part: str, on_checked: Callable[[bytes], None] = lambda _: None) -> SheetScan:
        """Scan a sheet. As long as its XML is safe, hand on each read, checked up to its last cell."""

        def reads() -> Iterator[bytes]:
            for read in self._package.read(part):
                yield read
                if has_references and self._allowance.has_room(scan.height, scan.width):
                    on_checked(read)

        scan = SheetScan()
        # Counting takes time, so it is done only where the workbook's size leaves room for too much.
        most_cells = self._package.unpacked_size // len(b"<c/>")
        most_text = self._package.unpacked_size // len(b"<c><v>0</v></c>") * self._longest_string
        has_references = True
        for xml in _pieces(reads(), b"<c "):
            if most_cells > self._allowance.most_cells:
                self._allowance.spend_cells(xml.count(b"<c") + xml.count(b"<row"))
            if most_text > self._allowance.most_text:
                self._allowance.spend_text(_total(self._string_sizes, _SHARED_STRING.findall(xml)))
            if b"f" in xml:  # finding one byte is many times faster than counting a tag
                scan.formulas += xml.count(b"</f>")
                scan.formulas_at_zero += xml.count(b"</f><v>0</v>")
            self._find_currencies(xml, scan)
            has_references = has_references and self._visit_unusual_cells(xml, scan)
        if not has_references:
            scan = self._visit_every_cell(part)
        self._allowance.spend_area(scan.height, scan.width)
        return scan

    def scan_uncalculated(self, part: str) -> SheetScan:
        """Scan a sheet, and count each formula whose saved value is 0 as having none."""
        return self._visit_every_cell(part, trusts_formulas=False)

    def _measure_strings(self, part: str) -> list[int]:
        sizes: list[int] = []
        for xml in _pieces(self._package.read(part), b"<si>"):
            preamble, *strings = _STRING_START.split(xml)
            claimed = _CLAIMED_STRINGS.search(preamble)  # calamine sets memory aside for that many
            sizes.extend(map(len, strings))
            if max(len(sizes), int(claimed[1]) if claimed else 0) > self._allowance.most_cells:
                raise damaged("it claims more strings than it can hold")
        return sizes

    def _visit_unusual_cells(self, xml: bytes, scan: SheetScan) -> bool:
        """Record the cells that need attention. Return False if one of them has no address."""
        # Stretch the known range to the last value first, so that the cells before it are ordinary.
        last_value = max(xml.rfind(b"</v>"), 0)
        last_value = max(last_value, xml.rfind(b"</is>", last_value))
        if last := _CELL.match(xml, max(xml.rfind(b"<c ", 0, last_value), 0)):
            reference = dict(_ATTRIBUTE.findall(last["attributes"])).get(b"r")
            scan.height = max(scan.height, _cell_at(reference).row + 1 if reference else 0)
        for match in _unusual_cells(scan.height, scan.width, self._styles).finditer(xml):
            attributes = dict(_ATTRIBUTE.findall(match["attributes"]))
            if b"r" not in attributes:
                return False
            self._visit(_cell_at(attributes[b"r"]), attributes, match["content"], scan)
        return True

    def _find_currencies(self, xml: bytes, scan: SheetScan) -> None:
        """Find the numbers that have a currency format, with one search, as whole columns have them."""
        if signs := self._styles.currencies:
            styles = b"|".join(signs)
            number = (
                rb'<c r="([A-Z]{1,3})([0-9]{1,7})" s="(%b)"(?: t="n")?>(?:<f[^<]*+(?:</f>)?)?<v>[^<]' % styles
            )
            for letters, row, style in re.findall(number, xml):
                scan.currencies.setdefault((_column_number(letters), signs[style]), []).append(int(row) - 1)

    def _visit_every_cell(self, part: str, trusts_formulas: bool = True) -> SheetScan:
        scan, row, column = SheetScan(), -1, -1
        for xml in _pieces(self._package.read(part), b"<c "):
            for match in _ROW_OR_CELL.finditer(xml):
                attributes = dict(_ATTRIBUTE.findall(match["attributes"]))
                reference = attributes.get(b"r")
                if match["row"]:
                    row, column = int(reference) - 1 if reference else row + 1, -1
                else:
                    cell = _cell_at(reference) if reference else Cell(row, column + 1)
                    column = cell.column
                    content = match["content"]
                    if not trusts_formulas and b"<f" in content:
                        content = content.replace(b"<v>0</v>", b"")
                    self._visit(cell, attributes, content, scan)
        return scan

    def _visit(self, cell: Cell, attributes: dict[bytes, bytes], content: bytes, scan: SheetScan) -> None:
        if b"<" not in content:
            return
        kind = attributes.get(b"t", b"n")
        if not _VALUE.search(content):
            is_empty_text = kind == b"str" and b"<v" in content
            if b"<f" in content and not is_empty_text:
                scan.unsaved.append(cell)
        elif kind == b"e":
            scan.errors.append(cell)
        elif kind == b"n" and (value := self._correct(attributes.get(b"s", b"0"), content)) is not None:
            scan.corrections.setdefault(cell.row, []).append((cell.column, value))
        if (
            kind == b"n"
            and (sign := self._styles.currencies.get(attributes.get(b"s", b"0")))
            and _NUMBER.search(content)
        ):
            scan.currencies.setdefault((cell.column, sign), []).append(cell.row)
        scan.height, scan.width = max(scan.height, cell.row + 1), max(scan.width, cell.column + 1)

    def _correct(self, style: bytes, content: bytes) -> Value | None:
        if not (number := _NUMBER.search(content)):
            return None
        if padding := self._styles.paddings.get(style):
            return padding.show(float(number[1]))
        return float(number[1]) if style in self._styles.moments and number[1].startswith(b"-") else None


def _pieces(reads: Iterable[bytes], tag: bytes) -> Iterator[bytes]:
    """Cut XML just before a tag, so that no such element is split, and drop namespace prefixes."""
    rest = b""
    for read in reads:
        xml = rest + read
        if b":" in xml and _PREFIXED.search(xml):
            xml = _PREFIX.sub(rb"\1", xml)
        cut = max(xml.rfind(tag), 0) or max(xml.rfind(b"<row"), 0)
        yield xml[:cut]
        rest = xml[cut:]
        if len(rest) > limits.ROW_BYTES:
            raise _too_long()
    yield rest


def _unusual_cells(height: int, width: int, styles: Styles) -> re.Pattern[bytes]:
    """Match the cells outside the known range, and those with an error, no value or one to correct."""
    columns = _at_most(column_letters(width - 1), "A", "Z") if width else _NOTHING
    address = f' r="(?:{columns})(?:{_at_most(str(height), "0", "9")})"'
    padded, moments = (
        b"|".join(sorted(found)).decode() or _NOTHING for found in (styles.paddings, styles.moments)
    )
    style = f'(?: s="(?!(?:{padded})"|(?:{moments})"[^<]*+(?:<f[^<]*+(?:</f>)?)?<v>-)[0-9]++"|)'
    kind = '(?: t="(?!e")[a-zA-Z]++"|)'
    ordinary = f"{address}{style}{kind}>(?:<v>|<is>|<f[^<>]*+>(?:[^<]++</f>|)<v>[^<])"
    empty = r' r="[A-Z]++[0-9]++"(?: s="[0-9]++"|)(?: t="[a-zA-Z]++"|) ?/>'
    return re.compile(rf"<c(?!{ordinary}|{empty})(?=[\s>/])".encode() + _CELL_REST)


def _at_most(limit: str, low: str, high: str) -> str:
    """Write a pattern for the numerals up to `limit`, whose digits run from `low` to `high`."""
    digit = f"[{low}-{high}]"
    shorter = [f"{digit}{{1,{len(limit) - 1}}}+(?!{digit})"] if len(limit) > 1 else []
    smaller = [
        f"{limit[:place]}[{low}-{chr(ord(character) - 1)}]{digit * (len(limit) - place - 1)}"
        for place, character in enumerate(limit)
        if character > low
    ]
    return "|".join([*shorter, *smaller, limit])


def _cell_at(reference: bytes) -> Cell:
    match = _REFERENCE.fullmatch(reference)
    if not match:
        raise damaged("a cell has no valid address")
    return Cell(int(match[2]) - 1, _column_number(match[1]))


@lru_cache(maxsize=limits.COLUMNS)
def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters.upper()[::-1])) - 1


def _total(sizes: Sequence[int], indexes: Iterable[bytes]) -> int:
    return sum(sizes[index] for index in map(int, indexes) if index < len(sizes))


def _too_long() -> SourceError:
    return SourceError(Code.CELL_TOO_LONG(limit=limits.ROW_BYTES))
