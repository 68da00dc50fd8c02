"""Work out a file's dialect by trying each candidate on its first lines."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import dropwhile, groupby, islice, pairwise, takewhile

from lakewright.diagnostics import Code
from lakewright.errors import SourceError
from lakewright.read.delimited.dialect import Dialect
from lakewright.read.delimited.fixed_width import detect_columns
from lakewright.read.delimited.records import Record, Scanner
from lakewright.read.locate.footer import NOTE_MARKER
from lakewright.read.locate.names import are_units
from lakewright.read.locate.rows import (
    NAME_OF_VALUES,
    PAIR,
    VALUE_KINDS,
    Columns,
    Row,
    is_comment,
    is_spaced,
    kind,
)

_SAMPLE_RECORDS = 120
_TYPED_ROWS = 8
_LINE_BYTES = 16 << 10
NEARLY_ALL = 0.95
_ROWS_THAT_RULE_OUT_QUOTES = 3
DELIMITERS = "\x01\x1f\t,;|"
"""In order of preference, where the evidence is even."""
RARE_DELIMITERS = "~^"
"""These occur in ordinary text, so they need stronger evidence."""

_COLUMN_NAME = re.compile(rb"[a-z][a-z0-9_]*")
_COMMENTS = re.compile(rb'((?:[^"\n]*+\n){0,4}?)((?:(?:##?|//|#[A-Z][\w-]*:) [^\r\n]*+[\r\n]++)++)')
_PHRASE = re.compile(r"[A-Z][a-z]+(?: [a-z]+)+")
_UNUSUAL_DELIMITER = re.compile(r"[|~^*#@:!$%&<>=+]{2,5}|[§¦¬¶·•¤þ‖│，；\x02-\x08\x14\x1c-\x1e]")
_DRAWN_TABLE = re.compile(rb"\s*(?:\+[-+]+\r?\n)?[^\n]* \| [^\n]*\n(?=[^\n]*---)[-+|: ]+\r?\n")
_LOG_LINE = re.compile(
    rb"\[?\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d,\d{3}\]? "
)  # its comma starts the milliseconds
_QUOTED = re.compile(rb'"[^"\r\n]*"')
_NULL_CELL = re.compile(rb"(?<![^\t,;|\x01\n])\\N(?![^\t,;|\x01\r\n])")
_MOST_TITLES = 12
_MOST = 0.8


class Candidate:
    """The first records, as one dialect reads them."""

    def __init__(self, head: bytes, dialect: Dialect) -> None:
        self.head = head
        self.dialect = dialect

    @cached_property
    def records(self) -> list[Record]:
        records = Scanner(self.head, self.dialect).records()
        return list(islice((record for record in records if record.text.strip()), _SAMPLE_RECORDS))

    @cached_property
    def divided(self) -> list[Record]:
        return list(filter(is_divided, self.records))

    @cached_property
    def regular(self) -> list[Sequence[str]]:
        """The rows of the commonest width, above one."""
        widths = Counter(len(record.cells) for record in self.divided)
        width = max(widths, key=widths.__getitem__, default=0)
        return [record.cells for record in self.divided if len(record.cells) == width]

    @cached_property
    def typed(self) -> list[int]:
        """The columns in which the later rows hold numbers or dates."""
        later = (self.regular[1:] or self.regular)[-_TYPED_ROWS:]
        columns = zip(*dropwhile(lambda row: VALUE_KINDS.isdisjoint(map(kind, row)), later), strict=True)
        kinds = [set(map(kind, column)) - {"blank", "placeholder"} for column in columns]
        return [position for position, found in enumerate(kinds) if found and found <= VALUE_KINDS]

    def share(self, rows: Sequence[object]) -> float:
        return len(rows) / max(len(self.records), 1)


def best_candidate(head: bytes, delimiter: str, quote: str | None) -> Candidate:
    dialect = Dialect(delimiter, _detect_quote(head, delimiter) if quote is None else quote)
    if dialect.quote == delimiter:
        dialect = replace(dialect, quote="")
    if _is_padded(head, dialect):
        dialect = replace(dialect, padded=True)
    if _escapes_with_backslash(head, dialect):
        dialect = replace(dialect, backslash=True)
    if _is_dump(head, dialect):
        dialect = replace(dialect, backslash=True, is_dump=True)
    return Candidate(
        head, replace(dialect, null="\\N") if b"\\N" in head and _NULL_CELL.search(head) else dialect
    )


def _is_dump(head: bytes, dialect: Dialect) -> bool:
    """Say whether every backslash is an escape, and nulls or mended rows show a database's dump."""
    escapes = set(re.findall(rb"\\(.)", head, re.DOTALL)) - {b"N"}
    known = b"\\nrt\r\n\t\"'" + dialect.delimiter.encode()
    if not escapes or not all(each in known for each in escapes) or re.search(rb"\b[A-Z]:\\[a-z]", head):
        return False
    plain, dump = Candidate(head, dialect), Candidate(head, replace(dialect, backslash=True, is_dump=True))
    return bool(_NULL_CELL.search(head)) or dump.share(dump.regular) == 1 > plain.share(plain.regular)


def _detect_quote(head: bytes, delimiter: str) -> str:
    """Choose double quotes, unless single ones wrap the cells, or the double ones wrap nothing."""
    double, unclosed = _count_quoted(head, delimiter, '"')
    single, apostrophes = _count_quoted(head, delimiter, "'")
    if single > max(double, 2 * apostrophes, 1) and _single_quotes_are_a_habit(head, delimiter):
        return "'"
    return "" if unclosed >= _ROWS_THAT_RULE_OUT_QUOTES and not double else '"'


def _count_quoted(head: bytes, delimiter: str, quote: str) -> tuple[int, int]:
    """Count the cells that open with the quote: those that close with it, and the others."""
    if quote.encode() not in head:
        return 0, 0
    ends = re.escape(delimiter) + r"\r\n"
    rest = rf"(?:\\{quote}(?![{ends}])|[^{quote}]|{quote}{quote}|(?<=\w){quote}(?=\w))*+"
    rest += rf"{quote}[ \t]*?(?![^{ends}])"
    opening = rf"{quote}(?:(?<![^{ends}]{quote})|(?<=[{ends}] {quote}))"
    closings = re.findall(f"{opening}({rest})?".encode(), head)
    return len(closings) - closings.count(b""), closings.count(b"")


def _single_quotes_are_a_habit(head: bytes, delimiter: str) -> bool:
    """Say whether single quotes are used in most rows, or make the rows more even."""
    bare, quoted = Candidate(head, Dialect(delimiter, "")), Candidate(head, Dialect(delimiter, "'"))
    starts = re.compile(rf"(?:^|{re.escape(delimiter or chr(0))} ?)'".encode())
    using = [record for record in quoted.records if starts.search(record.text)]
    return quoted.share(using) >= 0.5 or quoted.share(quoted.regular) > bare.share(bare.regular)


def _is_padded(head: bytes, dialect: Dialect) -> bool:
    """Say whether a space follows every delimiter, also in the header."""
    delimiter = dialect.delimiter
    if delimiter not in (",", ";") or f"{delimiter} ".encode() not in head:
        return False
    tight = re.compile(f'{delimiter}[^ "\r\n]'.encode())  # some leave it out before a quote
    lines = re.sub(rb'"[^"]*"', b'""', head).splitlines()[:_SAMPLE_RECORDS]
    divided = [line for line in lines if delimiter.encode() in line]
    padded = [line for line in divided if not tight.search(line)]
    starts_padded = bool(padded) and padded[0] is divided[0] and f'{delimiter}"'.encode() not in padded[0]
    return starts_padded and len(padded) >= NEARLY_ALL * len(divided)


def _escapes_with_backslash(head: bytes, dialect: Dialect) -> bool:
    """Say whether reading backslashes as escapes mends rows. `"C:\\temp\\"` is no evidence."""
    if not dialect.quote or f"\\{dialect.quote}".encode() not in head:
        return False
    plain, escaped = (
        sum(record.quoting != "sound" for record in Scanner(head, each).records())
        for each in (dialect, replace(dialect, backslash=True))
    )
    return escaped < plain


def is_divided(record: Record) -> bool:
    return len(record.cells) > 1


def detect_dialect(head: bytes, delimiter: str | None, quote: str | None, columns: int = 0) -> Dialect:
    """Detect the delimiter and the quoting, unless they are given. `columns` is their number, if known."""
    table = _without_comments(head)
    if delimiter is not None:
        return best_candidate(table, delimiter, quote).dialect
    if _DRAWN_TABLE.match(table):
        return Dialect("|", "", is_trimmed=True)
    if _LOG_LINE.match(table):
        return Dialect("", "")
    return (
        detect_columns(table)
        or _unusual_delimiter(table, quote)
        or _log_records(table, quote)
        or _best_of(table, DELIMITERS, quote, _is_credible)
        or _best_of(table, RARE_DELIMITERS, quote, _is_unmistakable)
        or (_spaces(table, quote, columns) if columns != 1 else None)
        or best_candidate(head, " " if b"#Fields: " in head else "", quote).dialect
    )


def _best_of(
    head: bytes, delimiters: str, quote: str | None, is_credible: Callable[[Candidate], bool]
) -> Dialect | None:
    tried = [best_candidate(head, each, quote) for each in delimiters if each.encode() in head]
    if not (credible := list(filter(is_credible, tried))):
        return None
    best = credible[0] if len(credible) == 1 else max(credible, key=_score)
    return None if _cuts_quoted_cells(best) else best.dialect


def _spaces(head: bytes, quote: str | None, columns: int) -> Dialect | None:
    """Find spaces between quoted cells, or an even grid with values, which may have titles and notes."""
    whole = best_candidate(head, " ", quote)
    if not whole.regular or _is_quoted_throughout(whole):
        return whole.dialect if whole.regular else None
    titles = count_titles(whole.records, len(whole.regular[0]))
    notes = list(takewhile(_is_note, reversed(whole.records[titles + 1 :])))
    grid = Candidate(head[whole.records[titles].start : notes[-1].start if notes else None], whole.dialect)
    if not (_is_grid(grid) and grid.typed):
        return None
    if all(kind(record.text.decode()) in VALUE_KINDS for record in grid.records[1:] or grid.records):
        return None  # each line is one value, such as 1 200 or 3 May 2024
    return grid.dialect if len(grid.typed) > 1 or columns or _are_columns(grid, titles) else None


def _is_note(record: Record) -> bool:
    return bool(NOTE_MARKER.match(record.text.decode()))


def count_titles(records: Sequence[Record], width: int) -> int:
    """Count the titles and comments above a space-delimited header. Their spaces divide no cells."""
    top = [Row(record.cells) for record in records[: _MOST_TITLES + _TYPED_ROWS]]
    texts = [" ".join(row.raw) for row in top]
    full = [index for index, row in enumerate(top) if len(row.raw) == width and not is_comment(texts[index])]
    below = Columns([top[index] for index in full])
    names = list(takewhile(lambda index: below.typed and below.is_labels(top[index]), full))
    for index, after in pairwise(names):
        is_title = _PHRASE.fullmatch(texts[index]) or (texts[index][0].isupper() and texts[after].islower())
        if not is_title or are_units(top[after], below):
            return index
    if not names and width > PAIR and all(map(below.holds_measures, range(width))):
        return full[0]
    return names[-1] if names else int(texts[0].startswith("# "))


def _are_columns(grid: Candidate, titles: int) -> bool:
    """Tell "nut 10" under "item qty" from "Room 101" under "Meeting room", or refuse to guess."""
    (at,), (names, *rows) = grid.typed, grid.regular
    header, has_header = " ".join(names), _has_header_over_values(grid)
    if len(names) > 2 and (not titles or (has_header and header.islower())):
        return has_header
    are_words_alike = len(rows) > 1 and len({(*row[:at], *row[at + 1 :]) for row in rows}) == 1
    is_measure = has_header and (NAME_OF_VALUES.fullmatch(names[at]) or all("." in row[at] for row in rows))
    is_phrase = _PHRASE.fullmatch(header)
    if (is_phrase and not titles) or (are_words_alike and not is_measure):
        return False
    if is_phrase or are_words_alike or not is_measure:
        raise SourceError(Code.SPACE_IN_DOUBT())
    return True


def _unusual_delimiter(head: bytes, quote: str | None) -> Dialect | None:
    """Find a run of signs, or a sign outside ASCII, that divides nearly every line evenly."""
    lines = head[:_LINE_BYTES].decode(errors="ignore").split("\n", _MOST_TITLES)[:_MOST_TITLES]
    found = Counter(sign for line in lines for sign in set(_UNUSUAL_DELIMITER.findall(line)))
    for delimiter, count in found.most_common(3):
        if count < 2:
            break
        candidate = best_candidate(head, delimiter, quote)
        if len(candidate.regular) < max(2, _MOST * len(candidate.records)):
            continue
        first = candidate.divided[0]
        bare = _QUOTED.sub(b"", first.text).replace(delimiter.encode(), b"")
        has_rival = any(each.encode() in bare for each in DELIMITERS)
        is_grid = len(first.cells) > 2 and len(candidate.typed) > 0 and delimiter[0] not in DELIMITERS
        if (
            all(first.cells[1:-1])
            and sum(map(bool, first.cells)) > 1
            and (is_grid if has_rival else first is candidate.records[0] or bool(candidate.typed))
        ):
            return candidate.dialect
    return None


def _log_records(head: bytes, quote: str | None) -> Dialect | None:
    """Find spaces between bare and quoted cells, where other delimiters stand only within cells."""
    first = head.partition(b"\n")[0]
    if not re.search(rb' "[^"]*"(?: |\r?$)', first) or re.search(
        rb'[,;|\t] ?"[^" ]', _QUOTED.sub(b'"x"', first)
    ):
        return None
    candidate = best_candidate(head, " ", quote)
    is_even = candidate.share(candidate.regular) >= _MOST and len(candidate.typed) > 1
    is_record = is_even and len(candidate.regular[0]) > 4 * len(
        re.findall(rb"[,;|\t]", _QUOTED.sub(b"", first))
    )
    return candidate.dialect if is_record else None


def _without_comments(head: bytes) -> bytes:
    """Leave out the comments at the top or below its titles. A lone first one may be "# of items"."""
    match = _COMMENTS.match(head)
    if not match or not head[match.end() :].strip() or len(match[0].strip().splitlines()) == 1:
        return head
    return match[1] + head[match.end() :]


def _is_credible(candidate: Candidate) -> bool:
    """Tell a delimiter from a character in the text of a lone column."""
    if not candidate.divided:
        return False
    if candidate.divided[0] is candidate.records[0] and not _is_punctuation(candidate):
        return True
    if _has_header_over_values(candidate) or _has_a_block(candidate):
        return True
    is_regular = (
        len(candidate.regular) >= max(2, _MOST * len(candidate.divided))
        and candidate.share(candidate.divided) > 0.5
    )
    return (
        is_regular
        and _stays_divided(candidate)
        and not (_is_within_numbers(candidate) or _is_prose(candidate))
    )


def _has_a_block(candidate: Candidate) -> bool:
    """Say whether a run of even rows stands among titles and footnotes, and is set apart or wide."""
    runs = (
        list(run) for width, run in groupby(candidate.records, lambda record: len(record.cells)) if width > 1
    )
    block = next((run for run in reversed(list(runs)) if len(run) > 1), None)
    if not block or block[0] is candidate.records[0]:
        return False
    first, start = block[0], candidate.records.index(block[0])
    above, below = candidate.records[:start], candidate.records[start + len(block) :]
    if (
        max(len(above), 4 * len(below)) > _MOST_TITLES
        or _is_within_numbers(candidate)
        or _is_prose(candidate)
    ):
        return False
    is_set_apart = first.line > above[-1].line + 1
    has_titles = b" " in above[0].text or is_divided(above[0])
    return not is_spaced(first.cells) and (is_set_apart or (has_titles and len(first.cells) > 2))


def _is_prose(candidate: Candidate) -> bool:
    """Say whether the divided rows are text under one name, such as "Lee, Ann" under `name`."""
    heading, first = candidate.records[0], candidate.divided[0]
    is_named = first.line == heading.line + 1 and bool(_COLUMN_NAME.fullmatch(heading.text))
    return heading is not first and (candidate.dialect.padded or is_named)


def _is_punctuation(candidate: Candidate) -> bool:
    """Say whether the delimiter is punctuation in one column, as in "Weight, kg" or 1,5."""
    if candidate.share(candidate.divided) >= _MOST:
        return False
    is_lone_phrase = len(candidate.divided) == 1 and is_spaced(candidate.divided[0].cells)
    return candidate.dialect.padded or is_lone_phrase or _is_within_numbers(candidate)


def _is_within_numbers(candidate: Candidate) -> bool:
    """Say whether each divided line is one number. Lines of prose are left out."""
    tight = [
        record for record in candidate.divided if not record.cells[1].startswith(" ")
    ] or candidate.divided
    return all(kind(record.text.decode()) in VALUE_KINDS for record in tight)


def _has_header_over_values(candidate: Candidate) -> bool:
    return _starts_with_names(candidate.divided, candidate)


def _starts_with_names(records: Sequence[Record], candidate: Candidate) -> bool:
    rows = [record.cells for record in records]
    names = next(
        (cells for cells in rows if candidate.typed and len(cells) >= len(candidate.regular[0])), None
    )
    return names is not None and all(
        kind(names[at]) == "text" or not (at or names[at]) for at in candidate.typed
    )


def _stays_divided(candidate: Candidate) -> bool:
    """Say whether nearly all rows between the first and the last divided one are divided."""
    first, last = candidate.divided[0].line, candidate.divided[-1].line
    return len(candidate.divided) >= NEARLY_ALL * sum(
        first <= record.line <= last for record in candidate.records
    )


def _is_unmistakable(candidate: Candidate) -> bool:
    return _is_quoted_throughout(candidate) or _is_grid(candidate)


def _is_quoted_throughout(candidate: Candidate) -> bool:
    is_between_quotes = f'"{candidate.dialect.delimiter}"'.encode() in candidate.head
    is_sound = is_between_quotes and all(record.quoting == "sound" for record in candidate.records)
    return is_sound and len(candidate.regular) > 1


def _is_grid(candidate: Candidate) -> bool:
    """Say whether nearly all rows are as wide as the first. A lone row must be all values."""
    if candidate.share(candidate.regular) < NEARLY_ALL:
        return False
    width = len(candidate.regular[0])
    return len(candidate.records[0].cells) == width and (
        len(candidate.regular) > 1 or len(candidate.typed) == width
    )


def _cuts_quoted_cells(candidate: Candidate) -> bool:
    """Say whether the rows are uneven, and most have half a pair of quotes in a cell."""
    return candidate.share(candidate.regular) < _MOST < candidate.share(_with_quotes_left(candidate))


def _with_quotes_left(candidate: Candidate) -> list[Record]:
    def is_cut(record: Record) -> bool:
        return record.quoting != "sound" or (
            b'""' not in record.text and any(cell.count('"') % 2 for cell in record.cells)
        )

    return list(filter(is_cut, candidate.records))


def _body_has_a_head(candidate: Candidate) -> bool:
    """Say whether the longest run of divided rows starts the file at full width, or with names.

    A comma in a title lines up with decimal commas below it, but the header between them has none.
    """
    runs = (list(run) for is_divided, run in groupby(candidate.records, is_divided) if is_divided)
    body, width = max(reversed(list(runs)), key=len), len(candidate.regular[0])
    if body[0] is candidate.records[0] and len(body[0].cells) == width:
        return True
    return _starts_with_names(body, candidate)


def _score(candidate: Candidate) -> float:
    """Score a credible delimiter by how even its rows are, and how whole its values."""
    width = len(candidate.regular[0])
    is_like_prose = candidate.dialect.padded or 2 * sum(map(is_spaced, candidate.regular)) > len(
        candidate.regular
    )
    return (
        candidate.share(candidate.divided)
        + candidate.share(candidate.regular)
        + _body_has_a_head(candidate) / 2
        + len(candidate.typed) / width / 4
        + min(width, 20) / 1000 * (candidate.dialect.delimiter != ",")
        - is_like_prose / 4
        - candidate.share(_with_quotes_left(candidate))
    )
