"""Judge a table's expectations on the table as it would be after the run."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.convert.parquet import conform
from lakewright.convert.rewrite import Input, TableUpdate, input_rows
from lakewright.diagnostics import Code
from lakewright.errors import HeldBackError
from lakewright.model import Check
from lakewright.quality.earlier import UNIQUENESS, Earlier, fingerprint, outlasts_removals
from lakewright.quality.gates import Verdict, columns_named, judge, subjects
from lakewright.read.sheet import RowError, RowErrors
from lakewright.schema.names import SOURCE_COLUMN
from lakewright.settings.model import Expectation
from lakewright.storage.base import in_threads
from lakewright.values.arrays import without_rows

_PARTS_AT_ONCE = 8
_MOST_ROWS_TO_MATCH = 100_000  # Their values are hashed anew for each stored batch.


class Keys(Protocol):
    """What tells the current rows of a keyed table's log."""

    @property
    def columns(self) -> set[str]: ...
    @property
    def key(self) -> tuple[str, ...]: ...
    def current_rows(self, log: pa.Table) -> pa.Array: ...
    def other_versions(self, log: pa.Table, numbers: pa.Array) -> pa.Array: ...


@dataclass(frozen=True)
class GateTask:
    expectations: tuple[Expectation, ...]
    inputs: tuple[Input, ...]
    update: TableUpdate
    outgoing: tuple[Input, ...]
    """The stored parts of sources that are being read again."""
    keys: Keys | None = None
    """If the inputs are a log. Then all expectations must be ones that quarantine."""
    earlier: Earlier = field(default_factory=Earlier)

    @property
    def header(self) -> list[str]:
        return [column.name for column in self.update.after.published]


@dataclass(frozen=True)
class GateResult:
    checks: tuple[Check, ...] = ()
    rejects: dict[str, RowErrors] = field(default_factory=dict)
    """The rows to quarantine, by the path of their incoming part."""
    holds: tuple[Check, ...] = ()
    """The checks that hold the table back."""
    met: tuple[str, ...] = ()
    """The fingerprints of the expectations that later runs may take as met by the rows that stay."""

    def followed_by(self, later: "GateResult") -> "GateResult":
        return GateResult(
            self.checks + later.checks,
            self.rejects | later.rejects,
            self.holds + later.holds,
            self.met + later.met,
        )


class _Rows:
    """Some inputs as one table, with the columns that some expectations need."""

    def __init__(
        self,
        task: GateTask,
        inputs: Sequence[Input],
        expectations: Sequence[Expectation],
        matching: pa.Table | None = None,
    ) -> None:
        """With `matching`, a part that was judged earlier gives only rows whose values are all in that."""
        named = {name for expectation in expectations for name in columns_named(expectation)}
        named |= {SOURCE_COLUMN, *(task.keys.columns if task.keys else ())}
        schema = pa.schema(each for each in task.update.after.schema if each.name in named)

        def read(each: Input) -> pa.Table:
            return _read(each, task.update, schema, matching if task.earlier.has(each) else None)

        tables = in_threads(_PARTS_AT_ONCE, read, inputs)
        self._inputs, self._starts = inputs, [0, *accumulate(map(len, tables))]
        self.table = pa.concat_tables(tables or [schema.empty_table()])

    def place_of(self, row: int) -> tuple[Input, int]:
        """Return a row's input, and its number among the rows taken from that."""
        index = bisect_right(self._starts, row) - 1
        return self._inputs[index], row - self._starts[index]

    def without(self, rejects: Mapping[str, RowErrors]) -> pa.Table:
        starts = zip(self._inputs, self._starts, strict=False)
        rows = [start + row for each, start in starts for row in rejects.get(each.file.path, ())]
        return without_rows(self.table, rows)


def run_gates(task: GateTask) -> GateResult:
    """Judge the expectations. Those that quarantine go first, and the others do not see their rows."""
    rejects: dict[str, RowErrors] = {}
    verdicts, holds, met = [], [], []
    for verdict, rows in _judge(task, [each for each in task.expectations if each.on_fail == "quarantine"]):
        verdicts.append(verdict)
        if not verdict.passed and not len(verdict.failing_rows):  # It could not be judged.
            holds.append(verdict)
        elif _reject(task, verdict, rows, rejects):
            met.append(verdict.expectation)
    others = [each for each in task.expectations if each.on_fail != "quarantine"]
    for verdict, _ in _judge(task, others, rejects):
        verdicts.append(verdict)
        if verdict.passed:
            met.append(verdict.expectation)
        elif verdict.expectation.on_fail == "hold":
            holds.append(verdict)
    fingerprints = (fingerprint(each, task.update.after.schema) for each in met if outlasts_removals(each))
    return GateResult(_checks(verdicts), rejects, _checks(holds), tuple(fingerprints))


def _judge(
    task: GateTask, expectations: Sequence[Expectation], rejects: Mapping[str, RowErrors] = {}
) -> list[tuple[Verdict, _Rows]]:
    """Give each verdict with the rows that it judged, which are all unless fewer are enough."""
    found = {
        id(verdict.expectation): (verdict, rows) for verdict, rows in _judge_new(task, expectations, rejects)
    }
    if rest := [each for each in expectations if id(each) not in found]:
        whole = _Rows(task, task.inputs, rest)
        rows, header = whole.without(rejects), task.header
        for verdict in _judge_log(rest, rows, header, task.keys) if task.keys else judge(rest, rows, header):
            found[id(verdict.expectation)] = verdict, whole
    return [found[id(each)] for each in expectations]


def _judge_new(
    task: GateTask, expectations: Sequence[Expectation], rejects: Mapping[str, RowErrors]
) -> Iterator[tuple[Verdict, _Rows]]:
    """Give the verdicts that the new rows settle, as the others are known to meet the expectation."""
    if not (known := [each for each in expectations if task.earlier.covers(each, task.update.after.schema)]):
        return
    new = _Rows(task, [each for each in task.inputs if not task.earlier.has(each)], known)
    single = [each for each in known if each.type not in UNIQUENESS]
    for verdict in judge(single, new.without(rejects), task.header, "new rows"):
        if verdict.passed or not task.keys:  # Only the whole log tells whether a failing row is current.
            yield verdict, new
    for expectation in (each for each in known if each.type in UNIQUENESS and not task.keys):
        values = new.table.select(subjects(expectation))
        if len(values) <= _MOST_ROWS_TO_MATCH and all(map(_matches_exactly, values.schema.types)):
            rivals = _Rows(task, task.inputs, [expectation], values)
            yield (
                judge([expectation], rivals.without(rejects), task.header, "new or matching rows")[0],
                rivals,
            )


def _matches_exactly(kind: pa.DataType) -> bool:
    """Floats do not, as -0.0 repeats 0.0."""
    return not (pa.types.is_floating(kind) or pa.types.is_nested(kind) or pa.types.is_dictionary(kind))


def _reject(task: GateTask, verdict: Verdict, rows: _Rows, rejects: dict[str, RowErrors]) -> bool:
    """Add the incoming rows that fail to `rejects`, and say whether the rows that stay are sure to pass."""
    columns = columns_named(verdict.expectation)
    reason = Code.FAILED_EXPECTATION(expectation=verdict.expectation.type)
    error = RowError(columns[0] if columns else None, reason)
    already_published = _published_copies(verdict, rows.table, task)
    is_covered = not task.keys and task.earlier.covers(verdict.expectation, task.update.after.schema)
    rest_passes = True
    for row in verdict.failing_rows.to_pylist():
        each, number = rows.place_of(row)
        if not each.is_stored and row not in already_published:
            rejects.setdefault(each.file.path, {}).setdefault(number, error)
        elif not (is_covered and task.earlier.has(each)):
            rest_passes = False
    return rest_passes


def _judge_log(
    expectations: Sequence[Expectation], log: pa.Table, header: Sequence[str], keys: Keys
) -> list[Verdict]:
    """Judge the current rows. An older row would take a failing one's place, so it is judged too."""
    current = keys.current_rows(log)
    verdicts = judge(expectations, log.take(current), header)
    failing = [current.take(verdict.failing_rows) for verdict in verdicts]
    older = keys.other_versions(log, pa.concat_arrays(failing))
    for index, expectation in enumerate(expectations if len(older) else ()):
        if expectation.type in UNIQUENESS:
            values = log.select(list({*keys.key, *columns_named(expectation)}))
            bad = set(map(repr, values.take(failing[index]).to_pylist()))
            also = older.filter([repr(row) in bad for row in values.take(older).to_pylist()])
        else:
            also = older.take(judge([expectation], log.take(older), header)[0].failing_rows)
        failing[index] = pa.concat_arrays([failing[index], also])
    return [replace(verdict, failing_rows=rows) for verdict, rows in zip(verdicts, failing, strict=True)]


def _published_copies(verdict: Verdict, rows: pa.Table, task: GateTask) -> set[int]:
    """Return the failing rows that are published already: reading a table again must not cost it those."""
    if verdict.passed or not task.outgoing or verdict.expectation.type not in UNIQUENESS:
        return set()
    names = [*columns_named(verdict.expectation), SOURCE_COLUMN]
    schema = pa.schema(field for field in task.update.after.schema if field.name in names)
    failing = rows.select(schema.names).take(verdict.failing_rows).to_pylist()
    candidates = dict(
        zip(map(repr, reversed(failing)), reversed(verdict.failing_rows.to_pylist()), strict=True)
    )
    published: set[int] = set()
    with suppress(HeldBackError):  # Values that the new type cannot hold have no copy to match.
        for each in task.outgoing:
            stored = map(
                repr, _read(each, replace(task.update, renamed={}, removed=frozenset()), schema).to_pylist()
            )
            published.update(candidates[row] for row in stored if row in candidates)
    return published


def _read(each: Input, update: TableUpdate, schema: pa.Schema, matching: pa.Table | None = None) -> pa.Table:
    def matches(batch: pa.RecordBatch) -> pa.RecordBatch:
        if matching is not None:
            for name in matching.column_names:
                batch = batch.filter(pc.is_in(batch[name], matching[name]))
        return batch

    empty = conform(pa.RecordBatch.from_pylist([], schema), schema)
    return pa.Table.from_batches(map(matches, input_rows(each, update, schema)), empty.schema)


def _checks(verdicts: Sequence[Verdict]) -> tuple[Check, ...]:
    return tuple(
        Check(
            expectation=verdict.expectation.type,
            columns=columns_named(verdict.expectation),
            on_fail=verdict.expectation.on_fail,
            passed=verdict.passed,
            detail=verdict.detail,
        )
        for verdict in verdicts
    )
