"""Find the errors in an expectation's settings, which needs no data."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from lakewright.quality.conditions import parse_condition
from lakewright.quality.library import Library
from lakewright.settings.model import Expectation
from lakewright.words import suggestion

Problem = tuple[str, str | None]
"""A problem and its fix."""

_CANNOT_RUN = {
    r"like_pattern": "It needs a SQL database. Use expect_column_values_to_match_regex or its relatives.",
    r"query_results|unexpected_rows|other_table": "It needs a SQL database or a second table.",
    r"of_type|type_list|type_to_be": "A column keeps its type anyway. Choose it with the `types` setting.",
}
_UNSUPPORTED_ARGUMENTS = {
    "batch_id",
    "catch_exceptions",
    "id",
    "library_metadata",
    "rendered_content",
    "result_format",
    "severity",
    "windows",
}
_NEEDED = {"partition_object", "regex", "threshold"}
_MAPPINGS = {"json_schema", "meta", "partition_object", "quantile_ranges", "row_condition"}
_CONDITION_FORMS = """Compare columns with values, as in: country == "DE" and (qty > 0 or note.notnull())."""


def errors_in(expectation: Expectation, library: Library) -> Iterator[Problem]:
    """Give the expectation's errors. Take only the first, as each check relies on the earlier ones."""
    kind, arguments = expectation.type, expectation.arguments
    if kind not in library.kinds:
        yield "There is no such expectation", suggestion(kind, library.kinds, cutoff=0)
    for pattern, reason in _CANNOT_RUN.items():
        if re.search(pattern, kind):
            yield "This expectation cannot run on a lake", reason
    known = library.kinds[kind].__fields__.keys() - _UNSUPPORTED_ARGUMENTS
    for name in arguments:
        if name not in known:
            fix = suggestion(name, [*known, "on_fail"]) or f"It takes: {', '.join(sorted(known))}."
            yield f"There is no argument {name!r}", fix
    if expectation.on_fail == "quarantine" and not library.is_row_level(kind):
        yield "It does not judge single rows, so it cannot quarantine any", "Use on_fail: hold or warn."
    yield from _argument_errors(library.kinds[kind], library_arguments(expectation))
    # Great Expectations accepts the rest, to pass every table or to fail in mid-run.
    given = {name: value for name, value in arguments.items() if value is not None}
    if kind.endswith("to_be_between") and "min_value" in known:
        yield from _bound_errors(given.get("min_value"), given.get("max_value"))
    for name in sorted((_NEEDED & known) - given.keys()):
        yield f"The argument {name!r} is missing", None
    yield from value_errors(arguments)


def library_arguments(expectation: Expectation) -> dict[str, Any]:
    """Return the arguments to pass to Great Expectations. The row condition is applied before it."""
    return {
        name: value
        for name, value in expectation.arguments.items()
        if name not in ("row_condition", "condition_parser")
    }


def _argument_errors(kind: Any, arguments: Mapping[str, Any]) -> Iterator[Problem]:
    try:
        kind(**arguments)
    except Exception as error:  # Its validators raise errors of many unrelated classes.
        first = error.errors()[0] if hasattr(error, "errors") else {"loc": ["__root__"], "msg": str(error)}
        name = first["loc"][0]
        if name == "__root__":
            yield f"Its arguments do not fit: {first['msg']}", None
        elif name in arguments:
            yield f"{name} cannot be {arguments[name]!r}: {first['msg']}", None
        else:
            yield f"The argument {name!r} is missing", None


def _bound_errors(least: Any, most: Any) -> Iterator[Problem]:
    if least is None and most is None:
        yield "It needs min_value, max_value or both", None
    with suppress(TypeError):  # Bounds of two kinds, or in quotes, have an order only beside their column.
        if not isinstance(least, str) and least > most:
            yield "min_value is above max_value", None


def value_errors(given: Mapping[str, Any]) -> Iterator[Problem]:
    """Give the errors that can be found without Great Expectations, whatever the kind of expectation."""
    given = {name: value for name, value in given.items() if value is not None}
    for name, value in given.items():
        if isinstance(value, Mapping) and name not in _MAPPINGS:
            yield f"{name} cannot be a mapping", "Write the value itself; a list goes in [square brackets]."
    for regex in [given["regex"]] if "regex" in given else given.get("regex_list", ()):
        try:
            re.compile(regex)
        except (re.error, TypeError) as error:
            yield f"{regex!r} is not a regular expression: {error}", None
    if "row_condition" in given:
        try:
            parse_condition(given["row_condition"])
        except ValueError:
            yield f"The row_condition {given['row_condition']!r} is not understood", _CONDITION_FORMS
