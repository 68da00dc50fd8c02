"""Classify a row: by its own form, and by how it compares with a table's ordinary rows."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, pairwise

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.batching import batched
from lakewright.diagnostics import Diagnostic
from lakewright.values.shapes import kind_of
from lakewright.values.traits import Kind

Cells = Sequence[str]

VALUE_KINDS = frozenset({"number", "temporal", "boolean"})
PAIR = 2
"""The cells of a line such as "Account, 12345"."""
DIGIT = re.compile(r"[0-9]")
YEAR = re.compile(r"\b(?:1[89]|2[01])[0-9][0-9]\b")
NOTES_HEADING = re.compile(
    r"(?:\w+ )?(?:(?:foot)?notes|legend|symbols|key|zeichenerklärung) ?:?", re.IGNORECASE
)
STAMP = re.compile(
    r"(?:report |last |file |data )?(?:generated|exported|printed|updated|created|extracted)"
    r"(?::| (?:on|at|by|from)\b| \d)",
    re.IGNORECASE,
)

NAME_OF_VALUES = re.compile(
    r"(?!no |not |unknown )(?:\w+[ _]){0,2}(?:date|day|time|timestamp|year|month|amount|qty|quantity"
    r"|count|price|value|id|number|age|score|cost|balance|rate|datum|betrag|anzahl|montant|fecha|importe)"
    r"(?: ?[(\[].*)?",
    re.IGNORECASE,
)

_TIME_OF_DAY = re.compile(r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?(?: ?[AaPp][Mm])?")
_STAND_INS = frozenset({"pending", "unknown", "missing", "none", "nil", "tbd", "tba", "tbc", "error"})
_IDENTIFIER = re.compile(
    r"[\w.+-]+@[\w-]+\.[\w.]+$|\w+://\S+$|(?:\d{1,3}\.){3}\d|[0-9a-f-]{32,}$|.{0,30}\d\d:\d\d:\d\d"
    r"|\W?\d{4}-\d\d-\d\d[ T]|(?=\D{1,5}\d{4})[A-Z]+[-_]?\d{5,}$"
)
_QUALIFIED_NUMBER = re.compile(r"[<>≤≥~≈]=? ?[-.,]?[0-9]|[0-9]{1,3}(?:[.,][0-9]+)? ?[A-Za-z*]{1,3}$")
_COMMENT = re.compile(r"(?:##?|//) |#[A-Z][\w-]*: ")
_RULER = re.compile(r"[-=+:| ]*(?:----|====)[-=+:| ]*")
_SAMPLE_ROWS = 7
_CLOSING_LINES = 6
_MOST_DETAILS = 12
_FEW_ROWS = 12


def kind(cell: str) -> Kind:
    """Like `kind_of`, but codes count as numbers, times as temporal and "pending" as a placeholder."""
    text = cell.strip()
    if len(text) > len("unknown") and not DIGIT.search(text):
        return "text"
    if text.lower() in _STAND_INS:
        return "placeholder"
    if ":" in text and _TIME_OF_DAY.fullmatch(text):
        return "temporal"
    found = kind_of(text)
    return "number" if found == "code" else found


def where(mask: pa.BooleanArray | None) -> list[int]:
    return pc.indices_nonzero(mask).to_pylist() if mask is not None and mask.true_count else []


def is_habit(count: int, rows: int) -> bool:
    return count >= 2 and count * 10 > rows


def is_comment(text: str) -> bool:
    """Say whether a line starts as a comment does. "#fff" and "#12" are values."""
    return bool(_COMMENT.match(text))


def is_spaced(row: Cells) -> bool:
    """Say whether a space follows a delimiter, as it follows a comma in a sentence."""
    return "\0 " in "\0".join(row) and any(cell.startswith(" ") and cell.strip() for cell in row[1:])


class Row:
    """A row's filled cells by position, each classified once. A blank row is false."""

    def __init__(self, raw: Cells) -> None:
        self.raw = raw
        self.cells = dict(enumerate(map(str.strip, raw)))
        if "" in self.cells.values():
            self.cells = {position: text for position, text in self.cells.items() if text}
        self.first = next(iter(self.cells.values()), "")

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def kinds(self) -> dict[int, Kind]:
        """Here a `code` is text that names nothing, such as an address, a hash or a line of a log."""
        return {
            position: "code" if (found := kind(text)) == "text" and _IDENTIFIER.match(text[:80]) else found
            for position, text in self.cells.items()
        }

    @cached_property
    def values(self) -> dict[int, str]:
        return {at: text for at, text in self.cells.items() if self.kinds[at] in VALUE_KINDS}

    @cached_property
    def words(self) -> dict[int, str]:
        """The cells that could name a column, which "<0.5" and "5 kg" could not."""
        texts = ((at, text) for at, text in self.cells.items() if self.kinds[at] in ("text", "code"))
        return {at: text for at, text in texts if not _QUALIFIED_NUMBER.match(text)}

    @property
    def has_spans(self) -> bool:
        """Whether a label fills neighbouring cells, as a merged one does."""
        return any(self.cells.get(position + 1) == text for position, text in self.cells.items())

    @property
    def is_caption(self) -> bool:
        """Whether it is like "Account:, 12345", and not like "Name:, City:"."""
        return self.first.endswith((":", "=")) and not all(text[-1] in ":=" for text in self.cells.values())

    @property
    def is_fact(self) -> bool:
        """Whether it is like "Account, 12345". A year would rather name a column."""
        is_pair = len(self) == PAIR and len(self.values) == 1 and min(self.cells) in self.words
        return is_pair and not any(map(YEAR.fullmatch, self.values.values()))

    @property
    def is_sentence(self) -> bool:
        """Whether it is a phrase that was cut at its commas."""
        if not is_spaced(self.raw) or min(self.cells) not in self.words:
            return False
        return " " in self.first or len(YEAR.findall(" ".join(self.raw))) == 1

    @property
    def is_ruler(self) -> bool:
        """Whether it is a line that database shells draw. Shorter dashes are placeholders."""
        if "".join(self.raw).strip("-=+:| "):
            return False
        return any(map(_RULER.fullmatch, self.cells.values())) or list(self.raw[:2]) == ["", "---"]


@dataclass(kw_only=True)
class Chunk:
    """Consecutive rows, laid under the header. Blank rows are among them."""

    cells: pa.RecordBatch
    filler: set[int]
    """The blank rows and repeats of the header."""
    lines: Callable[[], Sequence[int]]
    set_aside: dict[int, Diagnostic] = field(default_factory=dict)
    first: int = 0
    """How many rows come before it, filler included."""

    def __len__(self) -> int:
        return len(self.cells)

    def rows(self, indices: Sequence[int]) -> Iterator[tuple[int, Row]]:
        """Give these rows, each with its index. They are taken a few at a time, as callers stop early."""
        for some in batched(indices, 100):
            columns = (column.to_pylist() for column in self.cells.take(pa.array(some, pa.int64())).columns)
            for at, *cells in zip(some, *columns, strict=True):
                yield at, Row([cell or "" for cell in cells])

    def head(self, stop: int) -> "Chunk":
        """Return those of its rows that are among the table's first `stop`."""
        cells = self.cells[: stop - self.first]
        skipped = {at for at in (*self.filler, *self.set_aside) if at < len(cells)}
        return Chunk(cells=cells, filler=skipped, lines=self.lines, first=self.first)

    @property
    def size(self) -> int:
        """How many of its rows are the table's, good or bad."""
        return len(self) - len(self.filler) - len(self.set_aside)


class Columns:
    """What a table's ordinary rows hold, judged by the later of the fuller ones."""

    def __init__(self, rows: Sequence[Row]) -> None:
        ranked = sorted((len(row.cells) for row in rows if row.cells), reverse=True) or [0]
        full = ranked[1] if len(ranked) > 3 else ranked[0]  # the fullest row may be a damaged one
        for end in range(len(rows), 1, -1)[:_CLOSING_LINES]:  # thinner rows at the end may be totals or notes
            if all(len(row) >= full and row.values for row in rows[end - 2 : end]):
                rows = rows[:end]
                break
        fuller = [row for row in rows if 2 * len(row.cells) > full]
        later = fuller[len(fuller) // 2 :]
        if len(fuller) <= _FEW_ROWS and sum(len(row.values) > 1 for row in fuller) < 4:
            # The header may be the larger half.
            start = max((index for index, row in enumerate(later, 1) if len(row.values) < 2), default=0)
            later = later[start:] if start < len(later) and not later[start - 1].values else later
        self.sample = later[:: len(later) // _SAMPLE_ROWS + 1]
        self.used: set[int] = set()
        """The columns that most rows fill."""
        self.typed: dict[int, Kind] = {}
        """The columns of numbers, dates, booleans or codes."""
        for position in sorted({position for row in self.sample for position in row.cells}):
            kinds = [row.kinds[position] for row in self.sample if position in row.cells]
            values = [found for found in kinds if found not in ("text", "placeholder")]
            if 2 * len(kinds) > len(self.sample):
                self.used.add(position)
            if values and len(values) >= kinds.count("text"):
                self.typed[position] = max(values, key=values.count)
        self.corner = min(self.used, default=0)
        """The table's first column."""
        others = (at for at in sorted(self.used) if self.typed.get(at) != "number")
        self.details = {self.corner, *islice(others, _MOST_DETAILS)}
        """The columns that tell rows apart: the first, and the first few of texts and dates."""
        labels = (row.raw[self.corner] for row in self.sample if self.corner in row.words)
        self.indent = max((text[: -len(text.lstrip())] for text in labels), key=len, default="")

    def texts(self, position: int) -> list[str]:
        return [row.cells[position] for row in self.sample if position in row.cells]

    def holds_measures(self, position: int) -> bool:
        """Say whether it holds dates or fractions. Whole numbers may be codes, as may a word among them."""
        if self.typed.get(position) != "number":
            return self.typed.get(position) == "temporal"
        texts = self.texts(position)
        return 2 * sum("." in text or "," in text for text in texts) > len(texts)

    def matches(self, row: Row) -> dict[int, str]:
        """Return the row's values that are of their column's kind."""
        return {at: text for at, text in row.cells.items() if self.typed.get(at) == row.kinds[at]}

    def strays(self, row: Row) -> dict[int, str]:
        """Return the row's words that stand in columns of values."""
        return {
            at: text for at, text in row.words.items() if self.typed.get(at, row.kinds[at]) != row.kinds[at]
        }

    def is_labels(self, row: Row) -> bool:
        """Say whether a row could be a header: it has no values like those below, or they are labels too."""
        if not (alike := self.matches(row)):
            lacks_only_values = all(
                row.kinds.get(at) == "placeholder" and row.cells[at].lower() not in _STAND_INS
                for at in self.typed
            )
            return bool(row) and not row.is_ruler and not (self.typed and lacks_only_values)
        is_outnumbered = len(set(self.strays(row).values())) > 2 * len(alike)
        return is_outnumbered or self._are_years(alike, row) or self._are_a_scale(alike, row)

    def _are_years(self, alike: dict[int, str], row: Row) -> bool:
        years = list(alike.values())
        if not all(map(YEAR.fullmatch, years)):
            return False
        below = [other.cells.get(at, "") for other in self.sample if other is not row for at in alike]
        if len(years) == 1 and (min(row.cells) in alike or years[0].endswith("00")):
            return False
        if len(set(years)) == 1:
            return bool(below) and not any(re.fullmatch(r"[0-9]{4}(?:[.,][0-9]+)?", text) for text in below)
        if _step(years) in (1, -1):
            return not (below and self._count_too(alike) and all(map(YEAR.fullmatch, below)))
        in_order = years in (sorted(years), sorted(years, reverse=True)) or len(set(years)) < len(years)
        return in_order and 2 * sum(bool(YEAR.fullmatch(text)) for text in below) < len(below)

    def _are_a_scale(self, alike: dict[int, str], row: Row) -> bool:
        """Say whether numbers count the columns (0, 1, 2), or are steps (36, 38, 40) or shares."""
        numbers = list(alike.values())
        if numbers == ["0"]:  # as pandas names a lone column, beside its index
            return list(row.raw) == ["", "0"]
        step, over_fractions = _step(numbers), all(map(self.holds_measures, alike))
        if step != 1 or numbers[0] not in ("0", "1"):
            below = [[other.cells.get(at, "") for at in alike] for other in self.sample]
            are_shares = all(text[-1] == "%" for text in numbers) and "%" not in "".join(map("".join, below))
            is_even = bool(step) and (over_fractions or (len(numbers) > 3 and not any(map(_step, below))))
            return (is_even or are_shares) and len(numbers) > 2 and min(row.cells) not in alike
        has_corner = bool(self.strays(row)) or min(row.cells) > self.corner
        enough = 2 if has_corner and numbers[0] == "0" else 3 if has_corner or over_fractions else 5
        return len(numbers) >= enough and not self._count_too(alike)

    def _count_too(self, alike: dict[int, str]) -> bool:
        return all(_step([row.cells.get(at, "") for at in alike]) in (1, -1) for row in self.sample)


def _step(numbers: Sequence[str]) -> int | None:
    """Return the difference between whole numbers that are evenly spaced."""
    if not all(text.isdecimal() and len(text) <= 6 for text in numbers):
        return None
    steps = {int(after) - int(before) for before, after in pairwise(numbers)}
    return steps.pop() if len(steps) == 1 else None
