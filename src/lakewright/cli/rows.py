"""Print an Arrow table as a grid, as CSV or as JSON, with every value exact."""

from __future__ import annotations

import csv
import json
import math
import re
from collections.abc import Iterator
from datetime import date, time
from decimal import Decimal
from typing import TYPE_CHECKING, TextIO

from rich.table import Table
from rich.text import Text

from lakewright.cli.terminal import grid, plain

if TYPE_CHECKING:
    import pyarrow as pa

# A sign before nothing but digits and their marks, as in a phone number, runs no function.
_FORMULA = re.compile(r"\s*([=@]|[+-](?![\d\s.,()/+-]*$))")
_NARROWEST = 20


def as_grid(table: pa.Table, width: int) -> Table:
    """Where the columns cannot stand side by side, give each value a line."""
    rows = list(_rows(table))
    cells = [[Text("NULL", "dim") if value is None else plain(_text(value)) for value in row] for row in rows]
    names = table.column_names
    least = (
        max([len(name), *(min(len(row[n]), _NARROWEST) for row in cells)]) + 2 for n, name in enumerate(names)
    )
    if sum(least) <= width or not rows:
        return grid(names, cells, [n for n in range(len(names)) if any(_is_number(row[n]) for row in rows)])
    lines = (
        ("" if position else str(number), name, cell)
        for number, row in enumerate(cells, 1)
        for position, (name, cell) in enumerate(zip(names, row, strict=True))
    )
    return grid(("Row", "Column", "Value"), lines, [0])


def write_csv(table: pa.Table, out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_inert, table.column_names))
    writer.writerows(map(_inert, row) for row in _rows(table))


def write_json(table: pa.Table, out: TextIO) -> None:
    names: dict[str, None] = {}
    for name in table.column_names:
        while name in names:
            name += "_"
        names[name] = None
    out.write("[")
    for number, row in enumerate(_rows(table)):
        out.write(f"{',' if number else ''}\n  {_json(dict(zip(names, row, strict=True)))}")
    out.write("\n]\n")


def _rows(table: pa.Table) -> Iterator[tuple[object, ...]]:
    for batch in table.to_batches(10_000):
        yield from zip(*map(_values, batch.columns), strict=True)


def _values(column: pa.Array) -> list[object]:
    if str(column.type) == "month_day_nano_interval":
        return [
            span and f"P{span.months}M{span.days}DT{span.nanoseconds / 1e9:.15g}S"
            for span in column.to_pylist()
        ]
    try:
        return list(column.to_pylist())
    except (OverflowError, ValueError):  # a date that Python has no year for
        return list(column.cast("string").to_pylist())


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _inert(value: object) -> str:
    """Keep a spreadsheet from running text as a formula."""
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return "" if value is None else _text(value)


def _text(value: object) -> str:
    return _json(value) if isinstance(value, bool | Decimal | list | dict) else str(value)


def _json(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_json(key)}: {_json(member)}" for key, member in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_json, value)) + "]"
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, date | time):
        return f'"{value.isoformat()}"'
    is_unwritable = isinstance(value, float) and not math.isfinite(value)
    return json.dumps(str(value) if is_unwritable else value, ensure_ascii=False, default=str)
