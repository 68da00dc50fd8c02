"""Read the start of a file, and settle how all of it is read."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import dropwhile

from lakewright import limits
from lakewright.diagnostics import Code, Diagnostic
from lakewright.errors import SourceError
from lakewright.read.charset import count_line_ends, detect_encoding, utf8_chunks
from lakewright.read.delimited.detect import count_titles, detect_dialect
from lakewright.read.delimited.dialect import Dialect
from lakewright.read.delimited.fixed_width import look_like_records
from lakewright.read.delimited.records import Lookahead, Record
from lakewright.read.locate.header import SEARCHED_ROWS, Header, find_header
from lakewright.read.locate.names import dropped_positions
from lakewright.read.locate.rows import Columns, Row, is_comment, is_habit
from lakewright.read.sheet import BadRow, Source
from lakewright.read.sniff import is_sql_script
from lakewright.settings.model import TableSettings

_HEAD_BYTES = 64 << 10
_STEP_BYTES = 4 << 10
_SAMPLE_BYTES = 4 * limits.MIB
_FEWEST_ROWS = 8
_MOST_RECORDS = 100_000
_ROWS_THAT_OUTVOTE_A_HEADER = 3
_NAME_OF_A_KEY = re.compile(r"(?:\b|_)(?:id|name|key|code|item|date)$", re.IGNORECASE)
# Only quotes and delimiters. A lone quote counts unless the next one closes a cell that it opens.
_EMPTY_LINE = re.compile(
    rb'(?:(?:[,;|\t ]|"")*+|[,;|\t ]*+"[,;|\t "]*+(?![^"]*+(?<![,;|\t\n])"[,;|\t\r\n]))(?:\r\n?|\n)'
)
_FIELDS = b"#Fields: "
_SEP_LINE = re.compile(rb'("?)sep=([^\r\n\x80-\xff]|\\t)\1[,;\t]*(?:\r\n?|\n|\Z)', re.IGNORECASE)


@dataclass(frozen=True)
class FileLayout:
    encoding: str
    dialect: Dialect
    header: Header
    header_line: int | None
    body_start: int
    """Where the data starts, in bytes of UTF-8."""
    body_line: int
    has_rows: bool
    width: int
    """The cells in a usual row, which may differ from the header's by trailing delimiters."""
    whole_widths: frozenset[int]
    """The widths at which a row is neither short nor long."""
    may_pad: bool
    """False where a missing cell could move a dropped column's value into one that is kept."""
    last_filled: int | None
    """The last column that the first rows fill. A row that ends there may lack the cells after it."""
    is_last_always_filled: bool
    """Then a row that ends there may also have empty cells too many."""
    rows_above: tuple[BadRow, ...]
    """The rows above the header that go to quarantine."""
    decimal_mark: str | None
    notes: tuple[Diagnostic, ...]

    def facts(self) -> dict[str, str]:
        return {
            "format": "fixed-width text" if self.dialect.widths else "delimited text",
            "encoding": self.encoding,
            **self.dialect.facts(),
            "header row": str(self.header_line or "none"),
        }


def detect_layout(source: Source) -> FileLayout:
    notes: list[Diagnostic] = []
    encoding = detect_encoding(replace(source, note=notes.append))
    dialect, records = _sample(source, encoding)
    if any(record.quoting != "sound" or b"\n" in record.text for record in records):
        # Where a quote is stray, only the width of a good row tells where its own row ends.
        dialect, records = _sample(source, encoding, dialect, _usual_width(records))
    if max(map(len, (row.cells for row in records)), default=0) > limits.COLUMNS < _usual_width(records):
        raise _too_wide()
    usual_width = _usual_width([record for record in records if not record.text.startswith(b"# ")])
    lines = [record.line for record in records]
    cells = [_cells(records, index, dialect, usual_width) for index in range(len(records))]
    if dialect.delimiter == " " and records and source.settings.header_row is None:
        for index, title in enumerate(records[: count_titles(records, usual_width)]):
            cells[index] = cells[index] if title.text.startswith(b"#") else [title.text.decode()]
    _check_is_no_fixed_width(records, dialect, source.settings)
    placed = _header_position(records, source.settings.header_row)
    header = find_header(cells, lines, source.settings, source.known_headers(None), placed)
    if header.rows:
        header = _fit_header(header, records, dialect, source.settings)
    if len(header.names) > limits.COLUMNS:
        raise _too_wide()
    body = records[header.first_row :]
    rows = [record for record in body if not _is_blank(record)]
    if max(header.columns.used | header.columns.typed.keys(), default=0) >= len(header.names):
        header = replace(header, columns=Columns([Row(row.cells[: len(header.names)]) for row in rows]))
    whole_widths = _whole_widths(rows, header)
    width = _usual_width([row for row in rows if len(row.cells) in whole_widths]) or len(header.names)
    dropped = dropped_positions(header.names, source.settings)
    usual = (row.cells for row in rows if len(row.cells) == width)
    ends = [width - 1 if cells[-1].strip() else max(Row(cells).cells) for cells in usual]
    others = {each.line for each in header.other_rows}
    if not (dialect.delimiter or dialect.widths or source.settings.columns) and _has_even_words(records):
        notes.append(Code.SPACES_KEPT())
    has_bare_commas = not dialect.delimiter and any(b"," in row.text and b'"' not in row.text for row in rows)
    return FileLayout(
        encoding,
        dialect,
        header,
        header_line=records[header.first_row - len(header.rows)].line if header.rows else None,
        body_start=body[0].start if body else 0,
        body_line=body[0].line if body else 0,
        has_rows=bool(body),
        width=width,
        # With two widths, a cell too many or too few could pass unseen and shift a dropped value.
        whole_widths=frozenset({width}) if dropped else whole_widths,
        may_pad=dropped == set(range(len(dropped))),
        last_filled=max(ends) if ends and not dropped and max(ends) < len(header.names) else None,
        is_last_always_filled=len(ends) > 1 and len(set(ends)) == 1,
        rows_above=tuple(
            BadRow(each.line, Code.ABOVE_TABLE(), each.text.decode(), footer=True)
            for each in records[: header.first_row]
            if each.line in others
        ),
        decimal_mark="." if dialect.delimiter in (",", "") and not has_bare_commas else None,
        notes=(*notes, *header.notes),
    )


def _cells(records: Sequence[Record], index: int, dialect: Dialect, width: int) -> list[str]:
    """Web servers and NumPy name the columns in a comment. Any other comment is not cut at its spaces."""
    record = records[index]
    if record.text.startswith(_FIELDS):
        return record.text.decode().split()[1:]
    if dialect.delimiter == " " and is_comment(text := record.text.decode()):
        is_over_data = any(len(Row(each.cells).values) > 1 for each in records[index + 1 : index + 2])
        is_header = is_over_data and len(record.cells) == width + 1 and not Row(record.cells).values
        is_first = is_header and all(each.text.startswith(b"#") for each in records[:index])
        return record.cells[1:] if is_first else [text]
    return record.cells


def _sample(
    source: Source, encoding: str, dialect: Dialect | None = None, width: int = 0
) -> tuple[Dialect, list[Record]]:
    """Read the first records, from the first that is not blank."""
    settings = source.settings
    header_line = settings.header_row or 0
    with closing(utf8_chunks(source, encoding, size=_HEAD_BYTES)) as chunks:
        ahead = Lookahead(chunks)
        ahead.fill(_HEAD_BYTES)
        declared = None
        if sep_line := _SEP_LINE.match(ahead.text):
            declared = sep_line[2].decode().replace("\\t", "\t")
            ahead.skip(sep_line.end())
            ahead.line += 1
        while not header_line and (empty := _EMPTY_LINE.match(ahead.text, ahead.start)):
            ahead.skip(len(empty[0]))
            ahead.line += 1
        if settings.widths:
            dialect = Dialect("", "", widths=settings.widths)
        if not dialect:
            head = _head(ahead, header_line)
            if not settings.delimiter and is_sql_script(head):
                raise SourceError(Code.SQL_SCRIPT())
            dialect = detect_dialect(
                head, settings.delimiter or declared, settings.quote, len(settings.columns)
            )
            dialect = dialect if settings.null_values is None else replace(dialect, null="")
        records: list[Record] = []
        rows = 0
        while not _is_enough(records, rows) and ahead.fill():
            more = ahead.records(dialect, width, _STEP_BYTES)
            records += more if records else dropwhile(lambda row: _is_blank(row) and not header_line, more)
            rows += sum(row.line >= header_line and not _is_blank(row) for row in more)
        return dialect, records


def _is_enough(records: Sequence[Record], rows: int) -> bool:
    if rows < _FEWEST_ROWS:
        return rows > 0 and len(records) > _MOST_RECORDS
    is_big = records[-1].start - records[0].start > _SAMPLE_BYTES or len(records) > _MOST_RECORDS
    return is_big or rows > SEARCHED_ROWS


def _head(ahead: Lookahead, header_line: int) -> bytes:
    """Return whole lines where they fit, from the header on if the settings place it."""
    head = ahead.text[ahead.start : ahead.start + 2 * _HEAD_BYTES].decode(errors="ignore").encode()
    if len(head) > _HEAD_BYTES:
        head = head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1] or head
    if header_line > ahead.line:
        return b"".join(head.splitlines(keepends=True)[header_line - ahead.line :]) or head
    return head


def _check_is_no_fixed_width(records: Sequence[Record], dialect: Dialect, settings: TableSettings) -> None:
    is_settled = settings.delimiter or settings.header_row or len(settings.columns) == 1 or dialect.widths
    lines = [record.text.decode() for record in records if record.text and dialect.delimiter in ("", " ")]
    is_undivided = not dialect.delimiter or (dialect.delimiter == " " and "  " in lines[0].strip())
    if is_undivided and not is_settled and look_like_records(lines):
        raise SourceError(Code.FIXED_WIDTH(length=len(lines[0])))


def _has_even_words(records: Sequence[Record]) -> bool:
    """Say whether the header and all rows have as many words, so that spaces might part columns."""
    counts = [len(record.text.split()) for record in records if record.text]
    return len(counts) > 2 and min(counts) == max(counts) > 1


def _header_position(records: Sequence[Record], line: int | None) -> int | None:
    """Turn the line that `header_row` names into an index of the records."""
    if not line:
        return None
    if records and line > records[-1].line + count_line_ends(records[-1].text):
        return len(records)
    return max(sum(record.line <= line for record in records) - 1, 0)


def _fit_header(
    header: Header, records: Sequence[Record], dialect: Dialect, settings: TableSettings
) -> Header:
    """Mend a header that is one cell off, where all the rows agree on their length."""
    names, rows = header.names, [row for row in records[header.first_row :] if len(row.cells) > 1]
    rows = [row for row in rows if any(row.cells)]
    lengths, is_sure = {len(row.cells) for row in rows}, len(rows) >= _ROWS_THAT_OUTVOTE_A_HEADER
    if lengths == {len(names) + 1}:
        if not any(row.cells[-1].strip() for row in rows):
            return replace(header, names=[*names, ""])
        if _has_row_names(header, rows, dialect) and not dropped_positions(names, settings):
            return replace(header, names=["", *names], notes=[*header.notes, Code.ROW_NAMES()])
        if is_sure:  # A missing name may belong to any column, and an unquoted 9,50 looks just the same.
            raise SourceError(Code.HEADER_TOO_SHORT())
    if is_sure and lengths == {len(names) - 1} and names.count("") == 1 and names[-1]:
        return replace(
            header, names=list(filter(None, names)), notes=[*header.notes, Code.EMPTY_HEADER_CELL()]
        )
    return header


def _has_row_names(header: Header, rows: Sequence[Record], dialect: Dialect) -> bool:
    """Say whether each row starts with its own name, as R writes it: a count, or text before numbers."""
    firsts = {row.cells[0] for row in rows}
    if len(firsts) < len(rows) or "" in firsts or "" in header.names:
        return False
    if all(row.text.startswith(b'"%d"' % number) for number, row in enumerate(rows, 1)):
        return not _NAME_OF_A_KEY.search(header.names[0]) or rows[0].text.count(b'"') < 2 * len(rows[0].cells)
    # With a comma between bare cells, the surplus may be the fraction in 9,50.
    are_whole = dialect.delimiter != "," or all(
        row.text.endswith(b'"') or "." in row.cells[-1] for row in rows
    )
    is_matrix = 0 not in header.columns.typed and 1 in header.columns.typed
    is_matrix = is_matrix and (
        rows[0].text.startswith(b'"') or len(header.columns.typed) == len(header.names)
    )
    return is_matrix and are_whole and not _NAME_OF_A_KEY.search(header.names[0])


def _whole_widths(rows: Sequence[Record], header: Header) -> frozenset[int]:
    """Return the widths of whole rows: the header's, and common ones that differ by empty last cells."""
    columns = len(header.names)
    named = max((position for position, name in enumerate(header.names, 1) if name), default=columns)
    others = (row.cells for row in rows if columns != len(row.cells) >= named)
    widths = Counter(len(cells) for cells in others if not "".join(cells[columns:]).strip())
    habitual = {
        width for width, count in widths.items() if is_habit(count, len(rows)) or 2 * count > len(rows)
    }
    return frozenset({columns, *habitual})


def _usual_width(records: Sequence[Record]) -> int:
    widths = Counter(len(row.cells) for row in records if row.quoting != "broken" and not _is_blank(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _is_blank(record: Record) -> bool:
    return not (record.cells[0].strip() or "".join(record.cells).strip())


def _too_wide() -> SourceError:
    return SourceError(Code.TOO_MANY_COLUMNS(limit=limits.COLUMNS))
