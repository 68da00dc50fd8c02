"""What a reader takes and gives."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import BinaryIO, NamedTuple

import pyarrow as pa

from lakewright.diagnostics import Diagnostic
from lakewright.schema.contract import Contract
from lakewright.schema.names import identity
from lakewright.schema.types import Scalar
from lakewright.settings.model import TableSettings

BLOCK_BYTES = 8 << 20

JSON_LEAF = pa.struct([("\0text", pa.string()), ("\0quoted", pa.bool_())])
"""A JSON scalar: its text, and whether it was a string, which must never become a number."""

TYPED_TEXT = pa.large_string()
"""Text that the file itself declares to be text, so that no other type is inferred from it."""

VALUE_FIELD = "value"
"""Holds the text of something that also has named fields."""


@dataclass(frozen=True)
class Source:
    """A file, or the unpacked content of one, with the settings to read it by."""

    open: Callable[[], BinaryIO]
    """Opens it from the start, any number of times. Seeking is cheap unless it is `packed`."""
    size: int
    """Its bytes as stored, so before unpacking."""
    settings: TableSettings
    note: Callable[[Diagnostic], None]
    """Tells the user what was assumed or skipped. Callers add the name of the file."""
    sheet_settings: Callable[[str], TableSettings] | None = None
    """The settings for a worksheet of this name, where they may differ from `settings`."""
    table_settings: Callable[[str], TableSettings] | None = None
    """Likewise for a table whose name the format fixes."""
    recognise: Callable[[str], None] = lambda _: None
    """Reports that the file is in one of FIXED_FORMATS, even if it is then refused."""
    packed: bool = False
    is_ascii: bool = False
    """Its text is known to be ASCII throughout, which spares a search for other bytes."""
    is_intact: bool = False
    """It is compressed, and known to unpack to its end within the limit."""
    left_out: frozenset[str] = frozenset()
    """The members of the outermost archive that are not to be read, by their whole names."""
    name: str = ""
    """Its path. Only a hint, for what the content cannot tell."""
    contract: Contract | None = None
    """That of its folder's table, if there is one yet."""
    may_be_sparse: bool = False
    """Its blocks may have sparse columns, as values/sparse.py describes them."""

    def fits_contract(self, headers: Collection[str]) -> bool:
        """Say whether most of these headers are columns of the table."""
        columns = self.contract.columns if self.contract else ()
        known = {identity(heading.header) for column in columns for heading in column.headings}
        return 2 * sum(identity(header) in known for header in headers) > len(headers)

    known_headers: Callable[[str | None], Collection[str]] = lambda _: ()
    """The identities of the headers in the contract of the file's table, or of a worksheet's."""

    def settings_of_table(self, table: str) -> TableSettings:
        return self.table_settings(table) if self.table_settings else self.settings


@dataclass(frozen=True)
class BadRow:
    """A row that cannot be laid under the header."""

    line: int
    reason: Diagnostic
    """Never quotes a cell, because the cell may belong to a dropped column."""
    text: str
    footer: bool = False
    """It is a total, a note or a row of another table, and does not count against `max_bad_rows`."""
    column: str | None = None


class Role(StrEnum):
    TITLE = "title"
    HEADER = "header"
    OTHER_TABLE = "other table"


class RowRole(NamedTuple):
    """What a row above the data was taken for, and by which rule."""

    line: int
    role: Role
    rule: str
    cells: Sequence[str]


class RowError(NamedTuple):
    """Why a row that was laid under its header goes to quarantine."""

    column: str | None
    reason: Diagnostic


RowErrors = dict[int, RowError]
"""By row."""


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a sheet, about BLOCK_BYTES of them."""

    cells: pa.RecordBatch
    """Fields carry the original headers, which may repeat; a missing header is "".

    A column is `string` or JSON_LEAF, or structs and lists of those. An empty cell is null.
    A typed format also gives TYPED_TEXT, int64, float64, decimal128, bool and date32.
    Blocks of a nested sheet may differ in their columns and shapes.
    """
    lines: Callable[[], Sequence[int]]
    """The line or worksheet row, from 1, where each row starts. Called only for rows that go bad."""
    bad_rows: Sequence[BadRow] = ()


@dataclass(frozen=True)
class Sheet:
    """One table's worth of a file. Its blocks are read to the end before the next sheet is."""

    blocks: Iterator[Block]
    facts: Mapping[str, str]
    """How it is read, for `inspect`: format, encoding, delimiter, header row and the like."""
    worksheet: str | None = None
    table: str | None = None
    """The name of its table, if the format fixes it."""
    member: str | None = None
    """Its name within an archive."""
    delimiter: str = ","
    decimal_mark: str | None = None
    """What the format suggests where neither a column nor the rest of the file settles it."""
    native_numbers: frozenset[int] = frozenset()
    """Positions of columns with fractions that the reader itself wrote out, with a point."""
    types: Mapping[str, Scalar] = field(default_factory=dict)
    """Types that the format fixes, by dotted path, or by header for all other leaves in a column."""
    notes: Sequence[Diagnostic] = ()
    """Notes on this sheet alone."""
    roles: Sequence[RowRole] = ()
    has_formula_quotes: bool = False
    """A cell such as ="007" stands for the text within its quotes."""


class CannotSplitError(Exception):
    """A byte range cannot be read on its own, so the file must be read in one piece."""
