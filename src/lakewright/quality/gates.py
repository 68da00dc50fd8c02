"""Validate a table's expectations as settings, and evaluate them on its rows."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.errors import SettingsError
from lakewright.quality import wording
from lakewright.quality.builtin import Builtin, is_builtin
from lakewright.quality.conditions import parse_condition
from lakewright.quality.inputs import exact_input
from lakewright.quality.library import Library, great_expectations
from lakewright.quality.ranks import CannotJudgeError
from lakewright.quality.validation import errors_in, library_arguments, value_errors
from lakewright.settings.model import Expectation

_ABOUT_THE_HEADER = ("expect_table_column", "expect_column_to_exist")
_EXAMPLE_ROWS = 20

_Evaluator = Builtin | Library


@dataclass(frozen=True)
class Verdict:
    expectation: Expectation
    passed: bool
    detail: str
    """How many rows failed, with examples; or the observed value; or why it could not be judged."""
    failing_rows: pa.Array = field(default_factory=lambda: pa.array([], pa.int64()))
    """Row positions, for `on_fail: quarantine`. A failure without any could not be judged."""


def validate(expectations: Sequence[Expectation], place: str) -> None:
    """Raise SettingsError for the first expectation that is written wrongly or cannot run."""
    for expectation in expectations:
        with nullcontext() if is_builtin(expectation) else great_expectations() as library:
            errors = errors_in(expectation, library) if library else value_errors(expectation.arguments)
            for problem, fix in errors:
                raise SettingsError(problem, f"{place}, {expectation.type}", fix)


def columns_named(expectation: Expectation) -> tuple[str, ...]:
    """Return the columns whose values an expectation needs. One about column names needs none."""
    names = subjects(expectation)
    with suppress(ValueError):  # There is no condition, or `validate` refuses it.
        names += parse_condition(expectation.arguments.get("row_condition")).columns
    return tuple(dict.fromkeys(names))


def judge(
    expectations: Sequence[Expectation], rows: pa.Table, all_columns: Sequence[str], noun: str = "rows"
) -> list[Verdict]:
    """Give each expectation's verdict, in order. `rows` needs only the columns that they name.

    `noun` is what the verdicts call these rows.
    """
    verdicts = []
    for expectation in expectations:
        with nullcontext(Builtin()) if is_builtin(expectation) else great_expectations() as library:
            verdicts.append(_verdict(library, expectation, rows, all_columns, noun))
    return verdicts


def subjects(expectation: Expectation) -> tuple[str, ...]:
    """Return the columns that an expectation judges, without those of its condition."""
    if expectation.type.startswith(_ABOUT_THE_HEADER):
        return ()
    arguments = expectation.arguments
    names = [arguments.get(key) for key in ("column", "column_A", "column_B")]
    if isinstance(listed := arguments.get("column_list"), list | tuple):
        names += listed
    return tuple(dict.fromkeys(str(name) for name in names if name is not None))


def _verdict(
    library: _Evaluator, expectation: Expectation, rows: pa.Table, header: Sequence[str], noun: str
) -> Verdict:
    try:
        if missing := [name for name in columns_named(expectation) if name not in rows.column_names]:
            raise CannotJudgeError(f"the table has no column {missing[0]!r}")
        if expectation.type.startswith(_ABOUT_THE_HEADER):
            return _judge_header(library, expectation, header)
        return _judge_values(library, expectation, rows, noun)
    except Exception as error:  # An expectation that cannot be evaluated counts as failed.
        reason = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        return Verdict(expectation, False, f"it could not be judged: {reason}")


def _judge_header(library: _Evaluator, expectation: Expectation, header: Sequence[str]) -> Verdict:
    empty = pa.table({name: pa.nulls(0) for name in header})
    passed, result = library.validate(
        expectation.type, library_arguments(expectation), empty, all_failures=False
    )
    observed = {"observed_value": result.get("observed_value", list(header))}
    return Verdict(expectation, passed, wording.about_aggregate(observed, lambda name: name))


def _judge_values(library: _Evaluator, expectation: Expectation, rows: pa.Table, noun: str) -> Verdict:
    kind = expectation.type
    positions = _positions_meeting(expectation.arguments.get("row_condition"), rows)
    values = rows.select(subjects(expectation))
    if not values.columns:
        values = pa.table({"row": positions})  # to be counted
    elif len(positions) < rows.num_rows:
        values = values.take(positions)

    exact = exact_input(kind, library_arguments(expectation), values)
    quarantines = expectation.on_fail == "quarantine"
    passed, result = library.validate(kind, exact.arguments, exact.rows, all_failures=quarantines)
    if not library.is_row_level(kind):
        return Verdict(expectation, passed, wording.about_aggregate(result, exact.restore))

    listed = result.get("unexpected_index_list" if quarantines else "partial_unexpected_index_list")
    failing = pa.array(listed or [], pa.int64())
    examples = values.take(failing[:_EXAMPLE_ROWS])
    detail = wording.about_rows(result["unexpected_count"], len(positions), examples, noun)
    if quarantines and not passed:
        return Verdict(expectation, passed, detail, positions.take(failing))
    return Verdict(expectation, passed, detail)


def _positions_meeting(condition: object, rows: pa.Table) -> pa.Array:
    if condition is None:
        return pa.arange(0, rows.num_rows)
    selected = parse_condition(condition).selects(rows).combine_chunks()
    return pc.indices_nonzero(selected).cast(pa.int64())
