"""Read one piece of a file block by block, surveying it on the way."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO, cast

import pyarrow as pa
from pyarrow.fs import FileSystem

from lakewright.convert.contract import walk
from lakewright.convert.names import clean, identity
from lakewright.convert.nodes import Key, Node, keys_of
from lakewright.convert.planning.blueprint import Brief
from lakewright.convert.planning.routing import worksheet_table
from lakewright.convert.readers.formats import Span, read_sheets
from lakewright.convert.readers.sheet import Block, Sheet, Source
from lakewright.convert.survey import SheetSurvey, Survey
from lakewright.scalars import STRING
from lakewright.settings.model import TableSettings
from lakewright.zones import folder_keys


@dataclass(frozen=True)
class Piece:
    """A source, or a span of it."""

    source: str
    """Its path under raw/."""
    path: str
    """Its path within the filesystem."""
    size: int
    span: Span | None = None

    @property
    def bytes(self) -> int:
        return self.span.end - self.span.start if self.span else self.size


@dataclass(frozen=True)
class Surveyed:
    sheet: SheetSurvey
    block: Block
    nodes: dict[Key, Node]
    delimiter: str


def source_of(piece: Piece, filesystem: FileSystem, brief: Brief, notes: list[str]) -> Source:
    return Source(
        open=partial(_open, filesystem, piece.path),
        size=piece.size,
        settings=brief.settings_of(brief.folder),
        note=notes.append,
        sheet_settings=partial(_sheet_settings, brief),
    )


def _open(filesystem: FileSystem, path: str) -> BinaryIO:
    return cast(BinaryIO, filesystem.open_input_file(path))


def _sheet_settings(brief: Brief, worksheet: str | None) -> TableSettings:
    return brief.settings_of(brief.folder if worksheet is None else worksheet_table(brief.folder, worksheet))


class Intake:
    def __init__(self, filesystem: FileSystem, brief: Brief, surveying: bool) -> None:
        self._filesystem, self._brief, self._surveying = filesystem, brief, surveying
        self._typed = {
            identity(heading.header)
            for contract in brief.contracts.values()
            for column in contract.columns
            if any(inner.typing.scalar != STRING for _, inner in walk([column]))
            for heading in column.headings
        }

    def read(self, piece: Piece, survey: Survey) -> Iterator[Surveyed]:
        source = source_of(piece, self._filesystem, self._brief, survey.notes)
        for index, sheet in enumerate(read_sheets(source, piece.span)):
            found = SheetSurvey(
                piece.source,
                index,
                sheet.worksheet,
                sheet.member,
                sheet.facts,
                sheet.decimal_mark,
                sheet.types,
                sheet.notes,
            )
            for block in sheet.blocks:
                if rows := block.cells.num_rows + len(block.bad_rows):
                    if not found.rows:
                        survey.sheets.append(found)
                    found.rows += rows
                    yield Surveyed(found, block, self._survey(sheet, block, found), sheet.delimiter)

    def _survey(self, sheet: Sheet, block: Block, found: SheetSurvey) -> dict[Key, Node]:
        settings = _sheet_settings(self._brief, sheet.worksheet)
        headers, arrays = list(block.cells.schema.names), list(block.cells.columns)
        for header, value in folder_keys(found.source).items():
            if identity(header) not in map(identity, headers):
                headers.append(header)
                arrays.append(pa.repeat(pa.scalar(value, pa.string()), block.cells.num_rows))
        nodes = {key: Node(array, settings) for key, array in zip(keys_of(headers), arrays, strict=True)}
        if self._surveying:
            for position, (key, node) in enumerate(nodes.items()):
                seen = found.root.child(key)
                seen.native |= position in sheet.native_numbers
                seen.observe(node, settings, self._may_be_typed(key[0], position, settings))
        return nodes

    def _may_be_typed(self, header: str, position: int, settings: TableSettings) -> bool:
        """Say whether stray text would go to quarantine here, and not make the column text."""
        if identity(header) in self._typed:
            return True
        if not settings.types:
            return False
        cleaned = clean(header, settings.header_style, position)
        return settings.types.get(settings.rename.get(cleaned, cleaned), "string") != "string"
