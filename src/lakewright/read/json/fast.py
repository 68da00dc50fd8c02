"""The fast parser: Arrow's, for objects whose keys and kinds of value the general parser has seen.

Arrow refuses any other key or kind, a repeated key and broken syntax. It would lose the spelling of a
number, so it is given each number's position in a list of them instead. If a field has both numbers and
strings, the positions are given as marked strings, which is slower.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json

from lakewright.read.json.scanning import ESCAPED_NUL, Scan
from lakewright.read.json.values import leaf_column
from lakewright.read.records import BLOCK_CELLS
from lakewright.read.sheet import JSON_LEAF

_NUMBER = r"(-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?|NaN)"
_NUMBERS = f"^({_NUMBER}(,|$))*$"
_LEAF_TYPES: dict[type, pa.DataType] = {str: pa.string(), bytes: pa.int64(), bool: pa.bool_()}


class FastParser:
    def __init__(self) -> None:
        self._schema: pa.Schema | None = None
        self._quotes_numbers = False

    @property
    def has_schema(self) -> bool:
        return self._schema is not None

    def learn(self, records: list[Any]) -> None:
        """Add the keys and kinds of these records. If Arrow cannot read a field's kinds, forget all."""
        known = [] if self._schema is None else [self._schema]
        try:
            kind = _type_of(
                records, _LEAF_TYPES | {bytes: pa.string()} if self._quotes_numbers else _LEAF_TYPES
            )
            self._schema = pa.unify_schemas([*known, pa.schema(kind)], promote_options="permissive")
        except (TypeError, ValueError):
            self._schema = None
            if not self._quotes_numbers:
                self._quotes_numbers = True
                self.learn(records)

    def suits(self, text: bytes, count: int) -> bool:
        """Say whether it has a schema, by which so many objects would not make too many cells."""
        return bool(self._schema) and _most_cells(self._schema, text, count) <= BLOCK_CELLS

    def parse(self, text: bytes, count: int) -> pa.RecordBatch | None:
        """Parse so many objects, or return None if they need the general parser."""
        if not (count and self.suits(text, count)) or b"\0" in text:  # To Arrow, a NUL may end the text.
            return None
        if self._quotes_numbers and ESCAPED_NUL.encode() in text:
            return None
        numbered, numbers = Scan(text).with_numbers_listed(self._quotes_numbers)
        if not _are_numbers(numbers):
            return None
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
        columns = [_cells(each, numbers, self._quotes_numbers) for each in batch.columns]
        return pa.RecordBatch.from_arrays(columns, batch.schema.names)


def _type_of(values: Iterable[Any], leaf_types: dict[type, pa.DataType]) -> pa.DataType:
    """Return the type by which Arrow is to read these decoded values. It must be the same for all."""
    present = [value for value in values if value is not None]
    if not present:
        return pa.null()
    [kind] = {leaf_types.get(each, each) for each in set(map(type, present))}
    if kind is list:
        return pa.list_(_type_of(chain.from_iterable(present), leaf_types))
    if kind is not dict:
        return kind
    members = defaultdict(list)
    for key, member in chain.from_iterable(map(dict.items, present)):
        members[key].append(member)
    # A key with a NUL could be mistaken for a marked position.
    return pa.struct({key: _type_of(own, leaf_types) for key, own in members.items() if "\0" not in key})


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


def _cells(values: pa.Array, numbers: pa.Array, are_quoted: bool) -> pa.Array:
    """Turn what Arrow read into the column that the general parser would give."""
    kind = values.type
    if pa.types.is_list(kind):
        items = _cells(values.values, numbers, are_quoted)
        return pa.ListArray.from_arrays(values.offsets, items, mask=values.is_null())
    if pa.types.is_struct(kind) and kind.num_fields:
        fields = [_cells(field, numbers, are_quoted) for field in values.flatten()]
        return pa.StructArray.from_arrays(fields, [field.name for field in kind], mask=values.is_null())
    if kind == pa.string() and are_quoted and (is_number := pc.starts_with(values, "\0")).true_count:
        positions = pc.ascii_ltrim(values.filter(is_number), "\0").cast(pa.int64())
        text = pc.replace_with_mask(values, is_number, numbers.take(positions))
        return leaf_column(text, {str, bytes}, pc.invert(pc.fill_null(is_number, True)))
    if kind == pa.string():
        return leaf_column(values, {str})
    if kind == pa.int64():
        return leaf_column(numbers.take(values), {bytes})
    if kind == pa.bool_():
        return leaf_column(values.cast(pa.string()), {bool})
    return pa.nulls(len(values), JSON_LEAF)
