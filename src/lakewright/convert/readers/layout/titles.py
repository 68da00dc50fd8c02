"""Look past the titles for the row that names the columns."""

from collections.abc import Sequence
from itertools import takewhile

from lakewright.convert.readers.layout.body import Body, Cells, filled, has_values, kind
from lakewright.convert.readers.layout.labels import is_labels
from lakewright.convert.readers.layout.stacking import (
    Labels,
    are_units,
    cannot_be_data,
    divides,
    groups,
    has_spans,
    is_caption,
)

_PAIR = 2
_MOST_FULL_TITLES = 12
_ROWS_OF_A_TABLE = 3


def find_names(rows: Sequence[Cells], body: Body) -> int | None:
    """Return the index of the header's main row, or None if the table has no header."""
    above: dict[int, Labels] = {}
    candidates: list[int] = []
    for index, row in enumerate(rows):
        if not (cells := filled(row)):
            continue
        if not is_labels(cells, body):
            if not _may_be_title(cells, body):
                break
        elif _may_follow(above, index, rows, body):
            if _names_every_column(cells, body) and not _yields_to_next(index, rows, body):
                return _last_of_preamble(index, rows, body)
            candidates.append(index)
        above[index] = cells
    best = max(candidates, key=lambda index: (len(above[index]), index), default=None)
    return None if best is None or _is_no_header(rows[best], body) else best


def count_titles(rows: Sequence[Cells], body: Body) -> int:
    """Count the rows above the data of a table that has no header."""
    for index, row in enumerate(rows):
        cells = filled(row)
        stands_apart = len(row) == 1 or not any(map(filled, rows[index + 1 : index + 2]))
        is_lone_text = len(cells) == 1 < len(body.used) and not has_values(row)
        if cells and not (is_lone_text and (stands_apart or body.strays(cells))):
            return index
    return len(rows)


def _may_be_title(cells: Labels, body: Body) -> bool:
    """A thin row or a label with its value. It is a title only if a header follows."""
    is_pair = len(cells) <= _PAIR and kind(next(iter(cells.values()))) == "text"
    return is_pair or is_caption(cells) or 2 * len(cells) <= len(body.used)


def _may_follow(above: dict[int, Labels], index: int, rows: Sequence[Cells], body: Body) -> bool:
    """Whether this row is so plainly a header that all the rows above it can be given up."""
    if not above:
        return True
    if _is_a_table(list(above.values()), body):
        return False
    cells = filled(rows[index])
    set_apart = index - 1 not in above
    words = body.strays(cells)
    if not body.typed:
        thin = all(
            len(title) == 1 or is_caption(title) or _is_split_prose(rows[at]) for at, title in above.items()
        )
        apart = set_apart and all(2 * len(title) <= len(cells) for title in above.values())
        rows_below_are_wide = 2 * sum(len(row) > 1 for row in rows[index:]) > sum(map(any, rows[index:]))
        return ((thin or apart) and rows_below_are_wide) or divides(above.get(index - 1, {}), cells, body)
    if _has_rival(above, index, rows, body):
        is_grouped = len(words) > 1 and groups(above[index - 1], cells)
        return is_grouped or cannot_be_data(cells, body) or has_values(rows[index])
    if all(_is_thin(title, body) or is_caption(title) for title in above.values()):
        return bool(words) or has_values(rows[index]) or all(len(title) == 1 for title in above.values())
    if all(_is_split_prose(rows[at]) or len(title) == 1 for at, title in above.items()):
        return _names_the_values(cells, body) or has_values(rows[index])
    if all(is_labels(title, body) for title in above.values()):
        return (
            len(words) > 1
            or (set_apart and _names_the_values(cells, body))
            or has_values(rows[index])
            or _leaves_gaps(above, cells)
        )
    all_like_data = not any(is_labels(title, body) for title in above.values())
    follows_a_gap = set_apart and len(words) == len(body.typed) > all_like_data
    return follows_a_gap or cannot_be_data(cells, body, measures=1)


def _has_rival(above: dict[int, Labels], index: int, rows: Sequence[Cells], body: Body) -> bool:
    """Whether the row just above could be the header itself, with a name or two left out."""
    upper = above.get(index - 1)
    if not upper or 2 * len(upper) <= len(body.used) or len(rows[index - 1]) <= max(body.used):
        return False
    return not (is_caption(upper) or _is_split_prose(rows[index - 1]) or has_values(rows[index - 1]))


def _is_thin(cells: Labels, body: Body) -> bool:
    return 2 * len(cells) <= len(body.used) or len(cells) <= _PAIR < len(body.used)


def _leaves_gaps(above: dict[int, Labels], cells: Labels) -> bool:
    """A row of data would not be empty where the labels above it are, nor repeat them."""
    upper = above[max(above)]
    return any(cells.get(position, text) == text for position, text in upper.items())


def _is_a_table(rows: Sequence[Labels], body: Body) -> bool:
    """Whether these rows are a header and its data, whatever table comes after them."""
    if len(rows) <= _ROWS_OF_A_TABLE or len(rows[0]) < _PAIR or len(rows[0]) == _PAIR < len(body.used):
        return False
    header, *data = (tuple(map(kind, cells.values())) for cells in rows[: _ROWS_OF_A_TABLE + 1])
    return (
        set(header) == {"text"} and len(set(data)) == 1 and len(data[0]) == len(header) and data[0] != header
    )


def _names_every_column(cells: Labels, body: Body) -> bool:
    """The corner above the rows' own labels may be empty."""
    unnamed = body.used - cells.keys()
    return not unnamed or (unnamed == {min(body.used)} and min(cells) > min(body.used))


def _yields_to_next(index: int, rows: Sequence[Cells], body: Body) -> bool:
    """Whether a row that names every column is a title all the same, or the top of a stack."""
    cells = filled(rows[index])
    is_prose = _is_split_prose(rows[index])
    if not (is_prose or len(cells) <= _PAIR or has_spans(cells)):
        return False
    below = next((row for row in rows[index + 1 :] if filled(row)), None)
    if not below or not is_labels(lower := filled(below), body):
        return False
    if is_prose:
        set_apart = not filled(rows[index + 1]) and not body.typed
        return not _is_split_prose(below) and (set_apart or _names_the_values(lower, body))
    if len(cells) == 1 and len(lower) > _PAIR:
        return all(len(filled(row)) < len(lower) for row in body.sample if row is not below)
    if len(cells) <= _PAIR and is_caption(cells) and not list(cells.values())[-1].endswith(":"):
        return len(body.strays(lower)) == len(body.used)
    return divides(cells, lower, body) or (len(cells) <= _PAIR and _precedes_a_table(index, rows, body))


def _precedes_a_table(index: int, rows: Sequence[Cells], body: Body) -> bool:
    """A few lines that hold no data, a gap, and then a header that runs straight into its rows."""
    following = map(filled, rows[index : index + _MOST_FULL_TITLES])
    if not all(is_labels(cells, body) for cells in takewhile(bool, following)):
        return False
    header = next(filter(None, following), {})
    return _names_the_values(header, body) and is_labels(header, body) and bool(next(following, None))


def _names_the_values(cells: Labels, body: Body) -> bool:
    return len(body.strays(cells)) == len(body.typed) > 0


def _is_split_prose(row: Cells) -> bool:
    """A title that was cut at its commas: words, then a cell that starts with a space."""
    has_spaced_cell = any(cell.startswith(" ") and cell.strip() for cell in row[1:])
    return has_spaced_cell and " " in row[0].strip()


def _last_of_preamble(first: int, rows: Sequence[Cells], body: Body) -> int:
    """Instruments and statistics offices put lines that are as wide as the table above its header."""
    preamble: dict[int, Labels] = {}
    for index in range(first, len(rows)):
        if cells := filled(rows[index]):
            if index > first and not body.strays(cells):
                break
            preamble[index] = cells
    lines = list(preamble.values())
    if len(lines) < 3 or lines[-1] == lines[0] or (len(lines) > _MOST_FULL_TITLES and len(body.used) > _PAIR):
        return first
    has_settings = any(has_values(rows[index]) for index in preamble)
    is_header = cannot_be_data(lines[-1], body, 1 if has_settings else 2) and not are_units(lines[-1], body)
    return max(preamble) if is_header and not _is_a_table(lines, body) else first


def _is_no_header(row: Cells, body: Body) -> bool:
    """A lone cell at the left of a wider table is a title or a sparse row."""
    cells = filled(row)
    if len(cells) > 1 or not body.typed:
        return False
    is_wider = len(body.used) > min(len(row), _PAIR)
    return not body.strays(cells) or (is_wider and min(cells) <= min(body.used))
