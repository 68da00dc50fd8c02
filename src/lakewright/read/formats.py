"""The table of formats, and the way from a source to the reader of its format."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from importlib import import_module
from typing import NamedTuple

from lakewright.diagnostics import Code
from lakewright.errors import SourceError
from lakewright.read import sniff
from lakewright.read.delimited import reader as delimited
from lakewright.read.delimited import spans
from lakewright.read.json.spans import LineSpan
from lakewright.read.sheet import Block, Sheet, Source
from lakewright.read.unpack import head_of, naming, packing_of, unpack
from lakewright.read.xml.spans import ElementSpan
from lakewright.settings.formats import Format
from lakewright.settings.model import TableSettings

Span = spans.Span | LineSpan | ElementSpan


class Reader(NamedTuple):
    module: str
    """It has `read(source) -> Iterator[Sheet]`, and is imported only when a file needs it."""
    recognises: Callable[[bytes], bool] = lambda _: False
    """Tells the format by a file's first bytes."""
    is_text: bool = True


# Unless `format` is set, a file goes to the first reader that recognises it.
READERS: dict[Format, Reader] = {
    "excel": Reader("lakewright.read.excel.workbook", sniff.is_workbook, is_text=False),
    "skill-profiles": Reader("lakewright.read.excel.workbook", is_text=False),
    "parquet": Reader("lakewright.read.parquet", sniff.is_parquet, is_text=False),
    "xml": Reader("lakewright.read.xml.reader", sniff.is_xml),
    "eurlex": Reader("lakewright.read.xml.reader"),
    "json": Reader("lakewright.read.json.reader", sniff.is_json),
    "dms": Reader("lakewright.read.dms", is_text=False),
    "csv": Reader("lakewright.read.delimited.reader", lambda _: True),
}

_PYTHON_WIDTH = 1_000  # Each column takes some thirty calls a block, however few its rows.
_PYTHON_FORMATS = frozenset({"excel", "skill-profiles", "xml", "eurlex"})
_PYTHON_SUFFIX = re.compile(r"\.(xml|json|xls[xmb]?|f?ods|html?)(\.(gz|bz2|xz|zst|zip))?$", re.IGNORECASE)
_ZIPPED_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".ods")
_MEMORY_PER_WORKBOOK_BYTE = 25


def held_bytes(name: str, size: int) -> int:
    """Guess the memory that it takes to read a file, if that grows with its size."""
    return size * _MEMORY_PER_WORKBOOK_BYTE if name.lower().endswith(_ZIPPED_WORKBOOKS) else 0


def is_read_in_python(name: str, settings: TableSettings, span: Span | None) -> bool:
    """Guess whether Python, and not Arrow, does most of a file's reading. A wrong guess only costs time."""
    if isinstance(span, spans.Span):
        return span.layout.width >= _PYTHON_WIDTH
    return settings.format in _PYTHON_FORMATS or bool(_PYTHON_SUFFIX.search(name))


def read_sheets(source: Source, span: Span | None = None) -> Iterator[Sheet]:
    """Read a whole source, or one of the spans that `byte_ranges` gave for it."""
    if isinstance(span, LineSpan | ElementSpan):
        name: Format = "json" if isinstance(span, LineSpan) else "xml"
        yield from import_module(READERS[name].module).read_span(source, span)
        return
    if span:
        yield from delimited.read(source, span)
        return
    with closing(unpack(source)) as contents:
        for content, head, member in (each for each in contents if each.head):
            with naming(member):
                for sheet in import_module(READERS[format_of(head, source.settings)].module).read(content):
                    yield replace(sheet, member=member, blocks=_blocks_of(member, sheet.blocks))


def format_of(head: bytes, settings: TableSettings) -> Format:
    """Name the format of content that is not packed, or refuse it."""
    name = settings.format or next(name for name, reader in READERS.items() if reader.recognises(head))
    if READERS[name].is_text:
        if sniff.ZIP_SIGNATURE.match(head) or sniff.is_parquet(head):
            kind = "a Parquet file" if sniff.is_parquet(head) else "a workbook"
            raise SourceError(Code.FORMAT_DIFFERS(kind=kind, format=name))
        sniff.refuse_binary(head)
    return name


def is_plain_csv(head: bytes, settings: TableSettings) -> bool:
    """Say whether a file is delimited text that is not packed."""
    with suppress(SourceError):  # reading it will give the refusal
        return not packing_of(head) and format_of(head, settings) == "csv"
    return False


def byte_ranges(source: Source, count: int) -> Sequence[Span]:
    """Cut delimited text, JSON Lines or XML into at most `count` spans. With none, read it whole."""
    if count > 1 and not source.packed and not packing_of(head := head_of(source)):
        with suppress(SourceError):
            name = format_of(head, source.settings)
            if name == "csv":
                return spans.split(source, count)
            if name in ("json", "xml"):
                return list(import_module(READERS[name].module).split(source, count))
    return []


def _blocks_of(member: str | None, blocks: Iterator[Block]) -> Iterator[Block]:
    with naming(member):
        yield from blocks
