"""Quality gates: a table's expectations, checked as settings and then judged on its rows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.errors import SettingsError
from lakewright.quality import wording
from lakewright.quality.conditions import parse_condition
from lakewright.quality.library import Library, great_expectations
from lakewright.quality.mistakes import mistakes_in, own_arguments
from lakewright.quality.questions import restate
from lakewright.quality.ranks import CannotJudgeError
from lakewright.settings.model import Expectation

_ABOUT_THE_HEADER = ("expect_table_column", "expect_column_to_exist")
_EXAMPLE_ROWS = 20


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
    if not expectations:
        return
    with great_expectations() as library:
        for expectation in expectations:
            for problem, fix in mistakes_in(expectation, library):
                raise SettingsError(problem, f"{place}, {expectation.type}", fix)


def columns_named(expectation: Expectation) -> tuple[str, ...]:
    """The columns whose values it needs. One that is about the table's column names needs none."""
    names = _subjects(expectation)
    with suppress(ValueError):  # There is no condition, or `validate` refuses it.
        names += parse_condition(expectation.arguments.get("row_condition")).columns
    return tuple(dict.fromkeys(names))


def judge(expectations: Sequence[Expectation], rows: pa.Table, all_columns: Sequence[str]) -> list[Verdict]:
    """Give each expectation's verdict, in order. `rows` needs only the columns that they name."""
    if not expectations:
        return []
    with great_expectations() as library:
        return [_verdict(library, expectation, rows, all_columns) for expectation in expectations]


def _subjects(expectation: Expectation) -> tuple[str, ...]:
    if expectation.type.startswith(_ABOUT_THE_HEADER):
        return ()
    arguments = expectation.arguments
    names = [arguments.get(key) for key in ("column", "column_A", "column_B")]
    if isinstance(listed := arguments.get("column_list"), list | tuple):
        names += listed
    return tuple(dict.fromkeys(str(name) for name in names if name is not None))


def _verdict(library: Library, expectation: Expectation, rows: pa.Table, header: Sequence[str]) -> Verdict:
    try:
        if missing := [name for name in columns_named(expectation) if name not in rows.column_names]:
            raise CannotJudgeError(f"the table has no column {missing[0]!r}")
        if expectation.type.startswith(_ABOUT_THE_HEADER):
            return _judge_header(library, expectation, header)
        return _judge_values(library, expectation, rows)
    except Exception as error:  # Whatever went wrong, the gate stays shut.
        reason = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        return Verdict(expectation, False, f"it could not be judged: {reason}")


def _judge_header(library: Library, expectation: Expectation, header: Sequence[str]) -> Verdict:
    empty = pa.table({name: pa.nulls(0) for name in header})
    passed, particulars = library.ask(expectation.type, own_arguments(expectation), empty, all_failures=False)
    observed = {"observed_value": particulars.get("observed_value", list(header))}
    return Verdict(expectation, passed, wording.about_whole(observed, lambda name: name))


def _judge_values(library: Library, expectation: Expectation, rows: pa.Table) -> Verdict:
    kind = expectation.type
    positions = _positions_meeting(expectation.arguments.get("row_condition"), rows)
    subjects = rows.select(_subjects(expectation))
    if not subjects.columns:
        subjects = pa.table({"row": positions})  # to be counted
    elif len(positions) < rows.num_rows:
        subjects = subjects.take(positions)

    question = restate(kind, own_arguments(expectation), subjects)
    quarantines = expectation.on_fail == "quarantine"
    passed, particulars = library.ask(kind, question.arguments, question.rows, all_failures=quarantines)
    if not library.judges_rows(kind):
        return Verdict(expectation, passed, wording.about_whole(particulars, question.restore))

    listed = particulars.get("unexpected_index_list" if quarantines else "partial_unexpected_index_list")
    failing = pa.array(listed or [], pa.int64())
    examples = subjects.take(failing[:_EXAMPLE_ROWS])
    detail = wording.about_rows(particulars["unexpected_count"], len(positions), examples)
    if quarantines and not passed:
        return Verdict(expectation, passed, detail, positions.take(failing))
    return Verdict(expectation, passed, detail)


def _positions_meeting(condition: object, rows: pa.Table) -> pa.Array:
    if condition is None:
        return pa.arange(0, rows.num_rows)
    selected = parse_condition(condition).selects(rows).combine_chunks()
    return pc.indices_nonzero(selected).cast(pa.int64())
