"""Describe the result of an expectation in one short clause."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pyarrow as pa

_EXAMPLES = 3
_NAMES = 12
_LONGEST_VALUE = 40


def about_rows(failed: int, judged: int, examples: pa.Table, noun: str) -> str:
    if not failed:
        return f"0 of {judged:,} {noun} failed"
    values = (tuple(row.values()) for row in examples.to_pylist())
    shown = dict.fromkeys(_show(value[0]) if len(value) == 1 else f"({_list(value)})" for value in values)
    return f"{failed:,} of {judged:,} {noun} failed, such as {', '.join(list(shown)[:_EXAMPLES])}"


def about_aggregate(result: Mapping[str, Any], restore: Callable[[Any], object]) -> str:
    observed = result.get("observed_value")
    if isinstance(observed, Mapping):  # quantiles
        observed = observed["values"]
    if isinstance(observed, list):
        return f"observed {_list(map(restore, observed), _NAMES) or 'no values'}"
    if observed is not None and observed == observed:  # Only NaN differs from itself.
        return f"observed {_show(restore(observed))}"
    clauses = [
        f"{word} {_list(map(restore, values))}"
        for word in ("unexpected", "missing")
        if (values := result.get(f"partial_{word}_list"))
    ]
    is_about_sets = result.keys() & {"unexpected_count", "missing_count"}
    return "; ".join(clauses) or ("as expected" if is_about_sets else "there are too few values to judge")


def _list(values: Iterable[object], limit: int = _EXAMPLES) -> str:
    shown = [_show(value) for value in values]
    more = " and more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + more


def _show(value: object) -> str:
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.15g}"
    text = str(value)
    text = text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "…"
    return repr(text) if isinstance(value, str) else text
