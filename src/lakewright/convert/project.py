"""Apply a projection: turn a tree of text, or of stored values, into typed columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.diagnostics import Code
from lakewright.infer.nodes import VALUE_KEY, Key, Node
from lakewright.infer.plan import ColumnMapping
from lakewright.infer.spelling import standard_spelling
from lakewright.read.sheet import RowError, RowErrors
from lakewright.schema.contract import Convention, arrow_type
from lakewright.schema.types import STRING
from lakewright.values.arrays import nulls
from lakewright.values.casting import cast
from lakewright.values.sparse import dense


def project(
    nodes: Mapping[Key, Node], mappings: Sequence[ColumnMapping], rows: int, prefix: str = ""
) -> tuple[dict[str, pa.Array], RowErrors]:
    """Return the columns by name, and the rows in which a value does not fit."""
    columns: dict[str, pa.Array] = {}
    errors: RowErrors = {}
    for mapping in mappings:
        path = prefix + mapping.name
        node = nodes.get(mapping.key) if mapping.key else None
        array, bad = (
            _column(node, mapping, mapping.lists, path) if node else (nulls(rows, _type(mapping)), {})
        )
        if mapping.name in columns:
            earlier, array = dense(columns[mapping.name]), dense(array)
            both = pc.indices_nonzero(pc.and_(pc.is_valid(earlier), pc.is_valid(array)))
            clash = RowError(path, Code.RENAMED_COLUMNS_CLASH(column=path))
            bad = dict.fromkeys(both.to_pylist(), clash) | bad
            array = pc.coalesce(earlier, array)
        columns[mapping.name] = array
        errors = bad | errors
    return columns, errors


def _type(mapping: ColumnMapping, lists: int | None = None) -> pa.DataType:
    members = {inner.name: _type(inner) for inner in mapping.fields}
    result = pa.struct(members) if members else arrow_type(mapping.target.scalar)
    for _ in range(mapping.lists if lists is None else lists):
        result = pa.list_(result)
    return result


def _column(node: Node, mapping: ColumnMapping, lists: int, path: str) -> tuple[pa.Array, RowErrors]:
    if node.runs:
        values, errors = _column(node.runs, mapping, lists, path)
        ends = node.array.run_ends
        by_row = {ends[run].as_py() - 1: error for run, error in errors.items()}
        return pa.RunEndEncodedArray.from_arrays(ends, values), by_row
    present = node.array if node.values is None else node.values
    if present.null_count == len(present):
        return pa.nulls(len(present), _type(mapping, lists)), {}
    absent = pc.is_null(present) if present.null_count else None
    if node.items:
        items, errors = _column(node.items, mapping, lists - 1, path)
        lengths = pc.fill_null(pc.list_value_length(node.array), 0)
        parents = pc.list_parent_indices(node.array).to_pylist() if errors else []
        return _lists(items, lengths, absent), {parents[item]: error for item, error in errors.items()}
    if mapping.fields:
        children, errors = project(node.fields or {VALUE_KEY: node}, mapping.fields, len(present), f"{path}.")
        array = pa.StructArray.from_arrays(list(children.values()), list(children), mask=absent)
    else:
        array, errors = _leaf(node, mapping, path)
    for _ in range(lists):
        # A lone value in a column of lists is a list of one.
        array = _lists(dense(array).drop_null(), pc.cast(pc.is_valid(array), pa.int32()), pc.is_null(array))
    return array, errors


def _lists(items: pa.Array, lengths: pa.Array, absent: pa.Array | None) -> pa.Array:
    offsets = pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum(lengths)])
    return pa.ListArray.from_arrays(offsets, items, mask=absent)


def _leaf(node: Node, mapping: ColumnMapping, path: str) -> tuple[pa.Array, RowErrors]:
    assert node.values is not None
    if mapping.mask:
        read_as = mapping.mask.read_as
        return mapping.mask.apply(standard_spelling(node, read_as) if read_as else node.values), {}
    target = mapping.target
    wanted = arrow_type(target.scalar)
    if node.values.type == wanted or target.scalar == STRING:
        return pc.cast(node.values, wanted), {}
    if node.values.type != pa.string():
        # Stored values change type by way of their text, so that the same proofs hold.
        target = replace(target, unit="", convention=Convention("."))
    if pa.types.is_timestamp(node.values.type):
        target = replace(target, timezone=None, zoned=None)  # They were converted when they were stored.
    values, reasons = cast(node.cells(target.declared and target.scalar.is_temporal), target, path)
    return values, {row: RowError(path, reason) for row, reason in reasons.items()}
