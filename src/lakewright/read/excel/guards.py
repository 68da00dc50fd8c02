"""Keep a damaged or hostile workbook from taking the process down."""

from collections.abc import Iterator
from contextlib import contextmanager

from lakewright import limits
from lakewright.diagnostics import Code
from lakewright.errors import SourceError

_CELLS_ALWAYS_ALLOWED = 2_000_000
_CELLS_PER_BYTE = 2  # real workbooks take several bytes for each cell
_AREA_ALWAYS_ALLOWED = 20_000_000  # an empty cell within the used range costs 32 bytes


class Allowance:
    """Counts a workbook's bytes, text and cells against limits that grow with the size of the file."""

    def __init__(self, stored_bytes: int) -> None:
        self._most_bytes = min(limits.WORKBOOK_UNPACKED_BYTES, limits.unpacked_bytes(stored_bytes))
        self.most_text = self._most_bytes // 2  # text is copied several times on its way
        self.most_cells = min(
            limits.WORKBOOK_CELLS, max(_CELLS_ALWAYS_ALLOWED, _CELLS_PER_BYTE * stored_bytes)
        )
        self._text = self._cells = self._area = 0

    def check_unpacked(self, size: int) -> None:
        if size > self._most_bytes:
            raise SourceError(Code.WORKBOOK_UNPACKS_TOO_FAR(limit=self._most_bytes))

    def spend_text(self, size: int) -> None:
        """Count text that is stored once and shown in many cells."""
        self._text += size
        if self._text > self.most_text:
            raise SourceError(Code.WORKBOOK_TOO_MUCH_TEXT(limit=self.most_text))

    def spend_cells(self, count: int) -> None:
        self.check_cells(count)
        self._cells += count

    def check_cells(self, count: int) -> None:
        if self._cells + count > self.most_cells:
            raise SourceError(Code.WORKBOOK_TOO_MANY_CELLS(limit=self.most_cells))

    def spend_area(self, rows: int, columns: int) -> None:
        """Count a used range, which is laid out in full however few of its cells are filled."""
        if not self.has_room(rows, columns):
            raise SourceError(Code.SHEET_TOO_LARGE(rows=rows, columns=columns))
        self._area += rows * columns

    def has_room(self, rows: int, columns: int) -> bool:
        most = min(max(_AREA_ALWAYS_ALLOWED, self.most_cells), limits.WORKBOOK_CELLS - self._area)
        return rows * columns <= most and columns <= limits.COLUMNS


def damaged(cause: str) -> SourceError:
    return SourceError(Code.DAMAGED_WORKBOOK(cause=cause))


def encrypted() -> SourceError:
    return SourceError(Code.ENCRYPTED_WORKBOOK())


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Turn any failure of a parser into a refusal, even a Rust panic, which is not an Exception.

    The parser's message is left out, because it may quote a cell.
    """
    try:
        yield
    except (SourceError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:
        raise damaged("its contents cannot be parsed") from error
