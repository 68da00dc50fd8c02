"""Evaluate the commonest expectations in Arrow, as importing Great Expectations takes seconds.

Only plainly written ones are taken, so Great Expectations still finds every mistake in the settings.
The tests compare each kind's results with its.
"""

import math
from collections.abc import Callable, Mapping
from datetime import date
from functools import reduce
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.settings.model import Expectation

Arguments = Mapping[str, Any]
_LISTED_FAILURES = 20


def _outside_bounds(values: pa.ChunkedArray, arguments: Arguments) -> pa.ChunkedArray:
    below = pc.less_equal if arguments.get("strict_min") else pc.less
    above = pc.greater_equal if arguments.get("strict_max") else pc.greater
    tests = (("min_value", below), ("max_value", above))
    return reduce(pc.or_, (test(values, arguments[bound]) for bound, test in tests if bound in arguments))


def _length_outside_bounds(values: pa.ChunkedArray, arguments: Arguments) -> pa.ChunkedArray:
    return _outside_bounds(pc.utf8_length(values), arguments)


def _in_set(values: pa.ChunkedArray, arguments: Arguments) -> pa.ChunkedArray:
    return pc.is_in(values, pa.array(arguments["value_set"], values.type))


def _not_in_set(values: pa.ChunkedArray, arguments: Arguments) -> pa.ChunkedArray:
    return pc.invert(_in_set(values, arguments))


def _repeated(values: pa.ChunkedArray, _: Arguments) -> pa.ChunkedArray:
    ordered = values.drop_null().combine_chunks().sort()  # It takes less memory than a hash table.
    return pc.is_in(values, ordered[1:].filter(pc.equal(ordered[1:], ordered[:-1])))


def _is_count(value: object) -> bool:
    return type(value) is int and 0 <= value < 2**53


def _is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _is_bound(value: object) -> bool:
    return _is_number(value) or type(value) is date


def _is_set(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(type(each) in _MEMBERS for each in value)


def _is_flag(value: object) -> bool:
    return type(value) is bool


_MEMBERS = (str, int, float, bool, date)
_Forms = Mapping[str, Callable[[Any], bool]]
_OF_ANY_COLUMN: _Forms = {
    "column": lambda name: isinstance(name, str) and bool(name),
    "mostly": lambda share: _is_number(share) and 0 <= share <= 1,
}
_RANGE: _Forms = {
    "min_value": _is_bound,
    "max_value": _is_bound,
    "strict_min": _is_flag,
    "strict_max": _is_flag,
}
_COUNTS: _Forms = {"min_value": _is_count, "max_value": _is_count}


class _Kind(NamedTuple):
    fails: Callable[[pa.ChunkedArray, Arguments], pa.ChunkedArray] | None
    """Marks the values that fail. None if the expectation is about the number of rows."""
    forms: _Forms
    """Its own arguments, each with a test for a plain value. At least one must be given that is no flag."""
    judges_nulls: bool = False


_KINDS = {
    "expect_column_values_to_be_between": _Kind(_outside_bounds, _RANGE),
    "expect_column_value_lengths_to_be_between": _Kind(_length_outside_bounds, _COUNTS),
    "expect_column_values_to_be_in_set": _Kind(_not_in_set, {"value_set": _is_set}),
    "expect_column_values_to_not_be_in_set": _Kind(_in_set, {"value_set": _is_set}),
    "expect_column_values_to_be_unique": _Kind(_repeated, {}),
    "expect_column_values_to_be_null": _Kind(lambda values, _: pc.is_valid(values), {}, judges_nulls=True),
    "expect_column_values_to_not_be_null": _Kind(lambda values, _: pc.is_null(values), {}, judges_nulls=True),
    "expect_table_row_count_to_be_between": _Kind(None, _COUNTS),
    "expect_table_row_count_to_equal": _Kind(None, {"value": _is_count}),
}


def is_builtin(expectation: Expectation) -> bool:
    """Say whether it is of a kind that is evaluated here, and its arguments are beyond doubt."""
    if not (kind := _KINDS.get(expectation.type)):
        return False
    arguments = expectation.arguments
    arguments.pop("row_condition", None)  # It is checked and applied before any evaluation.
    forms = {**kind.forms, **(_OF_ANY_COLUMN if kind.fails else {})}
    if not all(name in forms and forms[name](value) for name, value in arguments.items()):
        return False
    bounds = [arguments[name] for name in ("min_value", "max_value") if name in arguments]
    return (
        ("column" in arguments if kind.fails else expectation.on_fail != "quarantine")
        and (not kind.forms or any(kind.forms.get(name, _is_flag) is not _is_flag for name in arguments))
        and len(set(map(_is_number, bounds))) < 2
        and bounds == sorted(bounds)
    )


class Builtin:
    """Answers as `Library` does, for the expectations that `is_builtin` takes."""

    def is_row_level(self, kind: str) -> bool:
        return _KINDS[kind].fails is not None

    def validate(
        self, kind: str, arguments: Arguments, rows: pa.Table, *, all_failures: bool
    ) -> tuple[bool, dict[str, Any]]:
        fails, _, judges_nulls = _KINDS[kind]
        if fails is None:
            least = arguments.get("min_value", arguments.get("value", 0))
            most = arguments.get("max_value", arguments.get("value", math.inf))
            return least <= len(rows) <= most, {"observed_value": len(rows)}
        values = rows[arguments["column"]]
        marked, judged = fails(values, arguments), len(values)
        if not judges_nulls:
            marked, judged = pc.and_kleene(marked, pc.is_valid(values)), judged - values.null_count
        failing = pc.indices_nonzero(marked.combine_chunks())
        listed = (failing if all_failures else failing[:_LISTED_FAILURES]).to_pylist()
        passed = not judged or (judged - len(failing)) / judged >= arguments.get("mostly", 1)
        name = "unexpected_index_list" if all_failures else "partial_unexpected_index_list"
        return passed, {"unexpected_count": len(failing), name: listed}
