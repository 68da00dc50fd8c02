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

from lakewright.cli.terminal import grid

if TYPE_CHECKING:
    import pyarrow as pa

# A sign before nothing but digits and their marks, as in a phone number, runs no function.
_FORMULA = re.compile(r"\s*([=@]|[+-](?![\d\s.,()/+-]*$))")


def as_grid(table: pa.Table) -> Table:
    rows = list(_rows(table))
    numeric = [n for n in range(table.num_columns) if any(_is_number(row[n]) for row in rows)]
    cells = ([Text("NULL", "dim") if value is None else _text(value) for value in row] for row in rows)
    return grid(table.column_names, cells, numeric)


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
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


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
