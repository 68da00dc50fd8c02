"""Make column names of a header's rows, so that no dropped column hides behind another name."""

import re
from collections.abc import Sequence
from itertools import combinations, dropwhile, pairwise

from lakewright.diagnostics import Code
from lakewright.errors import SourceError
from lakewright.read.locate.rows import PAIR, Columns, Row
from lakewright.schema.names import assign, clean, identity, safe_name
from lakewright.settings.model import TableSettings

_UNIT = re.compile(
    r"\(\D.*\)|\[.+\]|#[a-z]\w*(?: ?\+\w+)*|.{0,8}[%‰°µ²³].{0,8}"
    r"|(?:in )?[$€£¥] ?(?:'?000s?|[kmb]n?|\w+ions?)?"
    r"|(?:[kcmnMG]?(?:m|g|s|l|L|V|W|Wh|Hz|Pa|J|mol|bar)|mA|kN|hPa|h|min|sec|deg ?[CF]?|ppm|ppb|rpm|dB|ft|lbs?"
    r"|mph|USD|EUR|GBP|CHF|JPY)(?:/\w{1,4}|-1|\^?[23])?"
    r"|(?i:(?:in )?(?:thousand|million|billion|per ?cent|tonne|second|minute|hour|degree)s?)"
)
_TYPE = re.compile(
    r"(?i:string|text|(?:var)?char|(?:big)?int(?:eger)?|float|double|decimal|numeric|number|date(?:time)?"
    r'|timestamp|bool(?:ean)?)(?:\d+|\([\d, ]+\))?|\d+[sdn]|\{"ImportId":.*'
)
_PROPERTY = re.compile(
    r"cdid|(?:pre)?units?|release date|next release|important notes|source(?: dataset id)?|frequency|scale",
    re.IGNORECASE,
)
_LETTER = re.compile("[ABCАБВ]")
_WORD = re.compile(r"[^\W\d]{4}")


def are_units(row: Row, columns: Columns) -> bool:
    """Say whether a row gives the units of the columns of values."""
    if len(columns.used) == 1 and len(row.first) == 1 and row.first.isalpha():
        return False  # a size or a grade, just as well
    over_values = [text for position, text in row.cells.items() if position in columns.typed and text != "-"]
    units = sum(bool(_UNIT.fullmatch(text)) and text in row.words.values() for text in over_values)
    has_text = any(not _UNIT.fullmatch(row.cells[at]) for at in row.cells.keys() - columns.typed.keys())
    return units >= (2 if has_text else 1) and 2 * units > len(over_values)


def are_marks(row: Row, columns: Columns) -> bool:
    """Say whether a row gives each column its type, or its number as in (1), (2), (3) or A, 1, 2."""
    texts = list(row.cells.values())
    numbers = list(dropwhile(_LETTER.fullmatch, texts))
    counted = [str(number + 1) for number in range(max(len(numbers), PAIR))]
    if len(texts) > PAIR and [text.strip("()") for text in numbers] == counted:
        # Bare numbers are data, unless the rows below start with quite another kind of label.
        labels = [other.first for other in columns.sample if other is not row]
        return numbers[0] == "(1)" or (any(map(_WORD.search, labels)) and min(map(len, labels)) > 1)
    is_full = len(row) > 1 and row.cells.keys() >= columns.used and bool(columns.typed)
    return is_full and all(map(_TYPE.fullmatch, texts))


def is_property(row: Row, columns: Columns) -> bool:
    """Say whether a row describes each series, as "Release date" and "Frequency" do in official tables."""
    return bool(columns.typed and _PROPERTY.fullmatch(row.first)) and not columns.matches(row)


def join_labels(stack: Sequence[Row], columns: Columns) -> list[list[str]]:
    """Give each column its labels from the top down. A row of marks or of a property gives none."""
    width = max(len(row.raw) for row in stack)
    naming = (row for row in stack[1:] if not (are_marks(row, columns) or is_property(row, columns)))
    stack = [stack[0], *naming]
    levels = [_spread(stack, level, width, columns) for level in range(len(stack))]
    return [list(dict.fromkeys(cells[at] for cells in levels if at in cells)) for at in range(width)]


def _spread(stack: Sequence[Row], level: int, width: int, columns: Columns) -> dict[int, str]:
    """Carry each label to the right over the names below, up to the next one on its row or a higher one."""
    row, below = stack[level], {position for row in stack[level + 1 :] for position in row.cells}
    if not below or row.has_spans or are_units(row, columns):  # merged cells say how far they reach
        return row.cells
    upper = (each.cells for each in stack[: level + 1])
    starts = sorted({at for cells in upper for at, text in cells.items() if cells.get(at - 1) != text})
    return row.cells | {
        position: row.cells[start]
        for start, end in pairwise([*starts, width])
        if start in row.cells and start in below
        for position in below.intersection(range(start, end))
    }


def choose_name(labels: Sequence[str], position: int, settings: TableSettings) -> str:
    """Join a column's labels. If `drop` knows some of them, they are its name."""
    name, hidden = " ".join(labels), _hidden(settings)
    named = {*settings.rename, *settings.types, *settings.partition_columns}
    if not hidden or _is_among(name, hidden) or clean(name, settings.header_style, position) in named:
        return name
    runs = (" ".join(labels[start:end]) for start, end in combinations(range(len(labels) + 1), 2))
    return next((run for run in runs if _is_among(run, hidden)), name)


def dropped_positions(names: Sequence[str], settings: TableSettings) -> set[int]:
    """Return the columns that may be dropped. Which repeat of a header gets which suffix is not known yet."""
    if not settings.secret_columns:
        return set()
    hidden = _hidden(settings) | _hidden(settings, suffix=r"_\d+$")
    cleaned = assign([(name, position) for position, name in enumerate(names)], [], settings.header_style)
    return {
        position
        for position, name in enumerate(names)
        if not hidden.isdisjoint((identity(cleaned[position]), identity(safe_name(name))))
    }


def check_neighbours(names: Sequence[str], rows: Sequence[Row], settings: TableSettings) -> None:
    """Refuse a file if a row that was taken for a title or for data names a dropped column."""
    hidden = _hidden(settings)
    if not hidden or hidden <= {identity(safe_name(name)) for name in names}:
        return
    dropped = dropped_positions(names, settings)
    for row in (row for row in rows if not row.values and not row.is_caption):
        if any(_is_among(text, hidden) and at not in dropped for at, text in row.cells.items()):
            raise SourceError(Code.DROPPED_NAME_BESIDE_HEADER())


def _hidden(settings: TableSettings, suffix: str = "") -> set[str]:
    """Return the identities of the dropped columns, and of those that are renamed to one, less a suffix."""
    dropped = set(map(identity, settings.secret_columns))
    renamed = (old for old, new in settings.rename.items() if identity(new) in dropped)
    return {identity(re.sub(suffix, "", name)) for name in (*settings.secret_columns, *renamed)}


def _is_among(label: str, hidden: set[str]) -> bool:
    return bool(label) and identity(safe_name(label)) in hidden
