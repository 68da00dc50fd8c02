"""Sparse columns: run-end encoded arrays in which each value is a run of one, and each gap a run of null.

One may be a column, or a field at any depth within one, but never lies within another.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.limits import MIB
from lakewright.values.arrays import without_rows

DENSE_BYTES = 128 * MIB
_OFFSET_BITS = 32


def is_sparse(kind: pa.DataType) -> bool:
    """Say whether a type is sparse, or has a sparse field within it."""
    if isinstance(kind, pa.RunEndEncodedType):
        return True
    return any(is_sparse(kind.field(index).type) for index in range(kind.num_fields))


def dense(array: pa.Array) -> pa.Array:
    """Give every cell a place of its own."""
    if isinstance(array, pa.RunEndEncodedArray):
        if not array.type.value_type.num_fields:
            return pc.run_end_decode(array)
        # Some releases cannot decode lists and structs.
        runs = pa.RunEndEncodedArray.from_arrays(array.run_ends, pa.arange(0, len(array.values)))
        return array.values.take(pc.run_end_decode(runs.slice(array.offset, len(array))))
    if not is_sparse(array.type):
        return array
    if isinstance(array, pa.ListArray):
        offsets = pc.subtract(array.offsets, array.offsets[0])
        return pa.ListArray.from_arrays(offsets, dense(array.flatten()), mask=array.is_null())
    fields = [dense(array.field(index)) for index in range(array.type.num_fields)]
    return pa.StructArray.from_arrays(fields, array.type.names, mask=array.is_null())


def _dense_slices(rows: pa.RecordBatch) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Give the rows as dense slices of about DENSE_BYTES at most, each with the number of its first row."""
    columns, names = rows.columns, rows.schema.names
    count = sum(map(_dense_bits, columns)) // (8 * DENSE_BYTES) + 1
    step = rows.num_rows // count + 1
    if count == 1 and not any(map(is_sparse, rows.schema.types)):
        yield 0, rows
        return
    for start in range(0, rows.num_rows, step):
        yield start, pa.RecordBatch.from_arrays([dense(each.slice(start, step)) for each in columns], names)


def dense_tables(batches: list[tuple[pa.RecordBatch, set[int]]]) -> Iterator[pa.Table]:
    """Join batches, without the rows to leave out, into as few dense tables as memory allows."""
    group: list[pa.RecordBatch] = []
    size = 0
    while batches:
        typed, left_out = batches.pop(0)
        for start, rows in _dense_slices(typed):
            group.append(
                without_rows(rows, [row - start for row in left_out if 0 <= row - start < len(rows)])
            )
            size += group[-1].get_total_buffer_size()
            if size > DENSE_BYTES or len(rows) < len(typed):
                yield pa.Table.from_batches(group)
                group, size = [], 0
            del rows
    if group:
        yield pa.Table.from_batches(group)


def dense_rows(rows: pa.RecordBatch, indices: Sequence[int]) -> Iterator[pa.RecordBatch]:
    """Give the rows with these numbers, which are in order."""
    for start, own in _dense_slices(rows):
        if wanted := indices[bisect_left(indices, start) : bisect_left(indices, start + own.num_rows)]:
            yield own.take([index - start for index in wanted])


def _dense_bits(array: pa.Array) -> int:
    """Return the room that its cells take when they are dense, even if all are null."""
    if isinstance(array, pa.ListArray):
        return _OFFSET_BITS * len(array) + _dense_bits(array.values)
    if isinstance(array, pa.StructArray):
        return sum(_dense_bits(array.field(index)) for index in range(array.type.num_fields))
    return len(array) * _cell_bits(array.type)


def _cell_bits(kind: pa.DataType) -> int:
    if isinstance(kind, pa.RunEndEncodedType):
        return _cell_bits(kind.value_type)
    if isinstance(kind, pa.StructType):
        return sum(_cell_bits(field.type) for field in kind)
    return int(kind.bit_width) if pa.types.is_primitive(kind) or pa.types.is_decimal(kind) else _OFFSET_BITS
