"""Write cells as text that the typing layer reads back exactly."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.read.excel.grid import Value
from lakewright.values.arrays import empty_as_null

_DIGITS = 15
_ROUNDED = f"%.{_DIGITS}g"
_WRITTEN_OUT = range(-9, 21)  # powers of ten that need no exponent


def text_of(value: Value) -> str:
    return _WRITERS[type(value)](value)


def column_text(values: Sequence[Value]) -> tuple[pa.StringArray, bool]:
    """Convert a column, in one step where it is uniform. Also say whether it had fractions."""
    types = set(map(type, values))
    if types == {str}:
        texts = (
            empty_as_null(pa.array(values, pa.string()))
            if any(values)
            else pa.nulls(len(values), pa.string())
        )
        return texts, False
    cells: Sequence[Value | None] = values
    if str in types and not any(value for value in values if type(value) is str):
        cells = [None if type(value) is str else value for value in values]
        types.remove(str)
    if types <= {float, int}:
        return _numbers(pa.array(cells, pa.float64()) if int not in types else _as_floats(cells))
    if types == {date}:
        return pa.array(cells, pa.date32()).cast(pa.string()), False
    if types == {datetime}:
        with suppress(pa.ArrowInvalid):  # One has a fraction of a second.
            return pa.array(cells, pa.timestamp("us")).cast(pa.timestamp("s")).cast(pa.string()), False
    if types <= {date, datetime, time}:
        return _moments(values), False
    if types == {bool}:
        return pa.array(cells, pa.bool_()).cast(pa.string()), False
    has_fractions = float in types and any(type(value) is float and value % 1 for value in values)
    return empty_as_null(pa.array(list(map(text_of, values)), pa.string())), has_fractions


def with_sign(texts: pa.StringArray, where: pa.BooleanArray, sign: str) -> pa.StringArray:
    """Append a currency sign to the chosen numbers, except to rounding residue such as 5.7e-14."""
    signed = pc.and_not(where, pc.match_substring(texts, "e")).fill_null(False)
    return pc.if_else(signed, pc.binary_join_element_wise(texts, sign, " "), texts)


def _as_floats(cells: Sequence[Any]) -> pa.DoubleArray:
    return pa.array([None if cell is None else float(cell) for cell in cells], pa.float64())


def _numbers(numbers: pa.DoubleArray) -> tuple[pa.StringArray, bool]:
    has_fractions = bool(pc.not_equal(pc.floor(numbers), numbers).true_count)
    if not has_fractions and pc.max(pc.abs(numbers)).as_py() < 10**_DIGITS:
        return numbers.cast(pa.int64()).cast(pa.string()), False
    # Arrow writes the shortest text that reads back, which is Excel's too unless it is long.
    texts = pc.add(numbers, 0.0).cast(pa.string())  # adding zero drops the sign of -0
    texts = _rewrite(texts, pc.greater(pc.binary_length(texts), _DIGITS), numbers, _ROUNDED.__mod__)
    return _rewrite(texts, pc.match_substring(texts, "e"), numbers, _number), has_fractions


def _rewrite(
    texts: pa.StringArray, where: pa.BooleanArray, numbers: pa.DoubleArray, write: Callable[[float], str]
) -> pa.StringArray:
    if not where.true_count:
        return texts
    rewritten = pa.array(list(map(write, numbers.filter(where).to_pylist())), pa.string())
    return pc.replace_with_mask(texts, where.fill_null(False), rewritten)


def _moments(values: Sequence[Value]) -> pa.StringArray:
    texts = empty_as_null(pa.array(list(map(str, values)), pa.string()))
    if pc.match_substring(texts, ".").true_count:
        return pc.replace_substring_regex(texts, r"(\.\d{3})000$", r"\1")
    return texts


def _number(value: float) -> str:
    text = _ROUNDED % (value + 0.0)
    if "e" in text and Decimal(text).adjusted() in _WRITTEN_OUT:
        return f"{Decimal(text):f}"
    return text


def _timespec(moment: datetime | time) -> Literal["auto", "milliseconds"]:
    return "milliseconds" if moment.microsecond and not moment.microsecond % 1000 else "auto"


def _duration(span: timedelta) -> str:
    """Write a duration as hh:mm:ss. Hours run past 24, as in Excel."""
    seconds, milliseconds = divmod(round(abs(span) / timedelta(milliseconds=1)), 1000)
    sign = "-" if span < timedelta() else ""
    fraction = f".{milliseconds:03}" if milliseconds else ""
    return f"{sign}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{fraction}"


_WRITERS: dict[type, Callable[[Any], str]] = {
    str: str,
    float: _number,
    int: _number,
    bool: lambda flag: "true" if flag else "false",
    date: date.isoformat,
    datetime: lambda moment: moment.isoformat(" ", _timespec(moment)),
    time: lambda moment: moment.isoformat(_timespec(moment)),
    timedelta: _duration,
}
