"""A view of an array as a tree of lists, fields and leaves, which labels each leaf at most once."""

from collections import Counter
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.read.sheet import JSON_LEAF, TYPED_TEXT, VALUE_FIELD
from lakewright.settings.model import TableSettings
from lakewright.values.arrays import without_formula_quotes
from lakewright.values.cells import Cells, unsliced
from lakewright.values.sparse import is_sparse

Key = tuple[str, int]
"""A header, and how often it came before in its sheet."""

VALUE_KEY: Key = (VALUE_FIELD, 0)
_PACKED_DATES = ("%Y%m%d", "%Y%m%d%H%M%S")
_PACKED_ZERO_DATE = "00000000"


def keys_of(headers: Iterable[str]) -> list[Key]:
    before: Counter[str] = Counter()
    keys = []
    for header in headers:
        keys.append((header, before[header]))
        before[header] += 1
    return keys


class Node:
    """An array as one of: a list of `items`, a struct of `fields`, a leaf of `values`, or sparse `runs`."""

    def __init__(self, array: pa.Array, settings: TableSettings, has_formula_quotes: bool = False) -> None:
        self.array = array
        self.items: Node | None = None
        self.fields: dict[Key, Node] | None = None
        self.values: pa.Array | None = None
        self.runs: Node | None = None
        self._settings = settings
        self._quoted = None
        self._reads_packed_dates = False
        self._cells: Cells | None = None
        if array.type == JSON_LEAF:
            text, self._quoted = array.flatten()
            self.values = self._without_nulls(text)
        elif pa.types.is_list(array.type):
            self.items = Node(array.flatten(), settings)
        elif pa.types.is_struct(array.type):
            keys = keys_of(field.name for field in array.type)
            # A sparse field cannot take on its parent's nulls, but then all fields have them already.
            children = map(array.field, range(len(keys))) if is_sparse(array.type) else array.flatten()
            self.fields = {key: Node(child, settings) for key, child in zip(keys, children, strict=True)}
        elif pa.types.is_run_end_encoded(array.type):
            self.runs = Node(array.values, settings)
        elif array.type == pa.string():
            text, self._quoted = without_formula_quotes(array) if has_formula_quotes else (array, None)
            self.values = self._without_nulls(text)
        else:
            self.values = self._without_nulls(array) if array.type == TYPED_TEXT else array

    def cells(self, is_declared_temporal: bool = False) -> Cells:
        """Label the values. Only a column that is declared to hold dates reads 20240131 as one."""
        if self._cells and (self._reads_packed_dates or not is_declared_temporal):
            return self._cells
        self._reads_packed_dates = is_declared_temporal
        formats = self._settings.date_formats + (_PACKED_DATES if is_declared_temporal else ())
        placeholders = self._settings.null_values is None
        text = pc.cast(self.values, pa.string())
        if is_declared_temporal and placeholders:
            text = pc.if_else(pc.equal(text, _PACKED_ZERO_DATE), None, unsliced(text))
        self._cells = Cells(text, formats, placeholders, self._quoted)
        return self._cells

    def _without_nulls(self, text: pa.Array) -> pa.Array:
        if not self._settings.null_values:
            return text
        nulls = pa.array([value.strip() for value in self._settings.null_values], text.type)
        return pc.if_else(pc.is_in(pc.utf8_trim_whitespace(text), nulls), None, unsliced(text))
