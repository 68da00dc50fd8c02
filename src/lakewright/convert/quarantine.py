"""The rows that are set aside, with where they came from and why."""

import csv
import io
import json
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.convert.parquet import conform
from lakewright.diagnostics import Code, Diagnostic
from lakewright.infer.erasures import Erasure, Trace, trace_in
from lakewright.infer.nodes import Key, keys_of
from lakewright.read.sheet import JSON_LEAF
from lakewright.schema.names import SOURCE_COLUMN

SCHEMA = pa.schema(
    {
        SOURCE_COLUMN: pa.string(),
        "sheet": pa.string(),
        "line": pa.int64(),
        "column_name": pa.string(),
        "reason": pa.string(),
        "row_text": pa.string(),
        "code": pa.string(),
    }
)
_TEXT, _QUOTED = (field.name for field in JSON_LEAF)


class QuarantinedRow(NamedTuple):
    source: str
    sheet: str | None
    line: int
    column: str | None
    reason: Diagnostic
    text: str | None


def to_table(rows: Iterable[QuarantinedRow]) -> pa.Table:
    cells = ((*place, str(reason), text, reason.code) for *place, reason, text in rows)
    batch = pa.RecordBatch.from_pylist([dict(zip(SCHEMA.names, row, strict=True)) for row in cells], SCHEMA)
    return pa.Table.from_batches([conform(batch, SCHEMA)])


def without_values(columns: dict[str, pa.Array]) -> dict[str, pa.Array]:
    """Keep only the place of rows that were set aside before one of their columns was dropped."""
    reason = pa.repeat(str(Code.QUARANTINED_BEFORE_DROP()), len(columns["line"]))
    return {name: values for name, values in columns.items() if name != "row_text"} | {"reason": reason}


def traces(rows: pa.RecordBatch, erasures: Sequence[Erasure]) -> list[Trace]:
    """Say of each stored row whether it holds an erased value. Its columns are not known, so any counts."""
    least = Trace.DOUBTFUL if any(each.hides_in_text for each in erasures) else Trace.NONE
    texts = rows["row_text"].to_pylist()
    return [max(trace_in(erasures, text), least) if text else Trace.NONE for text in texts]


def without_traces(rows: pa.RecordBatch, erasures: Sequence[Erasure]) -> pa.RecordBatch:
    """Remove the rows that hold an erased value. One that only may keeps its place, and loses its text."""
    found = pa.array(traces(rows, erasures), pa.int8())
    is_doubtful = pc.equal(found, Trace.DOUBTFUL.value)
    for name, blank in (("row_text", None), ("reason", str(Code.MAY_HOLD_ERASED_VALUE()))):
        rows = rows.set_column(
            rows.schema.get_field_index(name), name, pc.if_else(is_doubtful, blank, rows[name])
        )
    return rows.filter(pc.not_equal(found, Trace.CERTAIN.value))


def row_texts(cells: pa.RecordBatch, delimiter: str, dropped: Collection[tuple[Key, ...]] = ()) -> list[str]:
    """Write rows out again without their dropped values: flat text as delimited, the rest as JSON."""
    keys = keys_of(cells.schema.names)
    kept = [(key, column) for key, column in zip(keys, cells.columns, strict=True) if (key,) not in dropped]
    rows = zip(*(column.to_pylist() for _, column in kept), strict=True) if kept else [()] * cells.num_rows
    if all(column.type == pa.string() for _, column in kept):
        return [_delimited(row, delimiter) for row in rows]
    headers = [key[0] for key, _ in kept]
    return [_json(dict(zip(headers, row, strict=True)), (), dropped) for row in rows]


def _delimited(row: Iterable[object], delimiter: str) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter[0]).writerow(row)
    return text.getvalue().removesuffix("\r\n")


def _json(value: object, path: tuple[Key, ...], dropped: Collection[tuple[Key, ...]]) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_json(item, path, dropped) for item in value)}]"
    if not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if _TEXT in value:
        return (
            _json(value[_TEXT], path, dropped)
            if value[_QUOTED] or value[_TEXT] is None
            else str(value[_TEXT])
        )
    members = (
        f"{_json(name, path, ())}: {_json(member, (*path, (name, 0)), dropped)}"
        for name, member in value.items()
        if member is not None and (*path, (name, 0)) not in dropped
    )
    return f"{{{', '.join(members)}}}"
