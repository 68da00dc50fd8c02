"""The fast parser: Arrow's, for objects whose keys and kinds of value the general parser has seen.

Arrow refuses any other key or kind, a repeated key and broken syntax. It would lose the spelling of a
number, so it is given each number's position in a list of them instead.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json

from lakewright.read.json.scanning import Scan
from lakewright.read.json.values import leaf_column
from lakewright.read.records import BLOCK_CELLS
from lakewright.read.sheet import JSON_LEAF

_NUMBER = r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?"
_NUMBERS = f"^({_NUMBER}(,|$))*$"
_LEAF_TYPES = {str: pa.string(), bytes: pa.int64(), bool: pa.bool_()}


class FastParser:
    def __init__(self) -> None:
        self._schema: pa.Schema | None = None

    @property
    def has_schema(self) -> bool:
        return self._schema is not None

    def learn(self, records: list[Any]) -> None:
        """Add the keys and kinds of these records. If a field has two kinds, forget all."""
        known = [] if self._schema is None else [self._schema]
        try:
            kind = _type_of(records)
            self._schema = pa.unify_schemas([*known, pa.schema(kind)], promote_options="permissive")
        except (TypeError, ValueError):
            self._schema = None

    def suits(self, text: bytes, count: int) -> bool:
        """Say whether it has a schema, by which so many objects would not make too many cells."""
        return bool(self._schema) and _most_cells(self._schema, text, count) <= BLOCK_CELLS

    def parse(self, text: bytes, count: int) -> pa.RecordBatch | None:
        """Parse so many objects, or return None if they need the general parser."""
        if not (count and self.suits(text, count)) or b"\0" in text:  # To Arrow, a NUL may end the text.
            return None
        between, numbers = Scan(text).around_numbers()
        if not _are_numbers(numbers):
            return None
        numbered = _joined_by_positions(between)
        try:
            table = json.read_json(
                pa.BufferReader(numbered),
                json.ReadOptions(use_threads=False, block_size=numbered.size + 1),
                json.ParseOptions(self._schema, newlines_in_values=True, unexpected_field_behavior="error"),
            )
            if b"\\" in text:  # Some releases turn half a surrogate pair into invalid UTF-8.
                table.validate(full=True)
        except pa.ArrowInvalid:
            return None
        if table.num_rows != count:
            return None
        [batch] = table.combine_chunks().to_batches()
        return pa.RecordBatch.from_arrays(
            [_cells(each, numbers) for each in batch.columns], batch.schema.names
        )


def _type_of(values: Iterable[Any]) -> pa.DataType:
    """Return the type by which Arrow is to read these decoded values. They must be of one kind."""
    present = [value for value in values if value is not None]
    if not present:
        return pa.null()
    [kind] = set(map(type, present))
    if kind is list:
        return pa.list_(_type_of(chain.from_iterable(present)))
    if kind is not dict:
        return _LEAF_TYPES[kind]
    members = defaultdict(list)
    for key, member in chain.from_iterable(map(dict.items, present)):
        members[key].append(member)
    return pa.struct({key: _type_of(own) for key, own in members.items()})


def _most_cells(schema: pa.Schema, text: bytes, count: int) -> int:
    """Return a bound on the cells of structs, since Arrow makes one even for a key that is left out."""
    fields = in_lists = 0
    waiting = [(field.type, False) for field in schema]
    while waiting:
        kind, is_in_list = waiting.pop()
        if pa.types.is_list(kind):
            waiting.append((kind.value_type, True))
            continue
        if pa.types.is_struct(kind):
            waiting += [(field.type, is_in_list) for field in kind]
            in_lists += is_in_list * kind.num_fields
        fields += 1
    return fields * count + (in_lists and in_lists * (text.count(b"{") + text.count(b"null")))


def _are_numbers(texts: pa.Array) -> bool:
    listed = pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), ",")
    return bool(pc.match_substring_regex(listed, _NUMBERS).true_count)


def _joined_by_positions(pieces: pa.Array) -> pa.Buffer:
    """Join the pieces, with 0 after the first, 1 after the second, and so on."""
    positions = pa.concat_arrays([pa.arange(0, len(pieces) - 1).cast(pa.string()), pa.array([""])])
    return pc.binary_join_element_wise(pieces, positions, "").buffers()[2]


def _cells(values: pa.Array, numbers: pa.Array) -> pa.Array:
    """Turn what Arrow read into the column that the general parser would give."""
    kind = values.type
    if pa.types.is_list(kind):
        items = _cells(values.values, numbers)
        return pa.ListArray.from_arrays(values.offsets, items, mask=values.is_null())
    if pa.types.is_struct(kind) and kind.num_fields:
        fields = [_cells(field, numbers) for field in values.flatten()]
        return pa.StructArray.from_arrays(fields, [field.name for field in kind], mask=values.is_null())
    if kind == pa.string():
        return leaf_column(values, {str})
    if kind == pa.int64():
        return leaf_column(numbers.take(values), {bytes})
    if kind == pa.bool_():
        return leaf_column(values.cast(pa.string()), {bool})
    return pa.nulls(len(values), JSON_LEAF)
