"""Small operations on Arrow arrays, shared by reading and conversion."""

from collections.abc import Collection
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

_NO_TEXT = pa.scalar(None, pa.string())
_FORMULA_QUOTED = r'^="([^"]|"")*"$'


@lru_cache(maxsize=16)
def nulls(count: int, kind: pa.DataType) -> pa.Array:
    """Return nulls, which are shared so that thousands of missing columns take the memory of a few."""
    return pa.nulls(count, kind)


def without_rows(rows: pa.RecordBatch | pa.Table, indices: Collection[int]) -> pa.RecordBatch | pa.Table:
    if not indices:
        return rows
    keep = bytearray(b"\1") * rows.num_rows
    for index in indices:
        keep[index] = 0
    return rows.filter(
        pa.Array.from_buffers(pa.uint8(), len(keep), [None, pa.py_buffer(keep)]).cast(pa.bool_())
    )


def byte_table(before: bytes, after: bytes) -> pa.Array:
    """Return a table for `translated`, which turns each byte of `before` into that of `after`."""
    return pa.Array.from_buffers(pa.uint8(), 256, [None, pa.py_buffer(bytes.maketrans(before, after))])


def translated(texts: pa.StringArray, table: pa.Array) -> pa.StringArray:
    """Replace bytes in all the texts, in one pass over their buffer."""
    if texts.null_count == len(texts):
        return texts
    validity, offsets, data = texts.buffers()
    used = memoryview(offsets).cast("B")[: 4 * (texts.offset + len(texts) + 1)].cast("i")[-1]
    new = pc.take(table, pa.Array.from_buffers(pa.uint8(), used, [None, data]), boundscheck=False)
    buffers = [validity, offsets, new.buffers()[1]]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers, texts.null_count, texts.offset)


def empty_as_null(texts: pa.StringArray) -> pa.StringArray:
    empty = pc.equal(texts, "")
    return pc.if_else(empty, _NO_TEXT, texts) if empty.true_count else texts


def without_formula_quotes(texts: pa.StringArray) -> tuple[pa.StringArray, pa.BooleanArray | None]:
    """Unwrap ="00123", which exports write so that Excel keeps it as text. Also say which were wrapped."""
    data = texts.buffers()[2]
    # Searching the bytes is several times quicker than testing each value.
    if data is None or b'"' not in data.to_pybytes() or not pc.starts_with(texts, '="').true_count:
        return texts, None
    wrapped = pc.match_substring_regex(texts, _FORMULA_QUOTED)
    inner = pc.replace_substring(pc.utf8_slice_codeunits(texts, 2, -1), '""', '"')
    return empty_as_null(pc.if_else(wrapped, inner, texts)), wrapped
