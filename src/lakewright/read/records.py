"""Turns nested Python records into blocks, a column at a time.

A record is made of dicts, lists, None and leaves. The loops over values all run in C (map, chain,
accumulate), unless a column mixes shapes or the records have few keys in common.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import accumulate, chain, count, repeat
from operator import is_
from typing import Any

import pyarrow as pa

from lakewright import limits
from lakewright.diagnostics import Code
from lakewright.errors import SourceError
from lakewright.read.sheet import BLOCK_BYTES, VALUE_FIELD, BadRow, Block

Row = tuple[Any, int, int]
"""A record, the line where it starts, and roughly its size in the file."""

Leaves = Callable[[list[Any]], pa.Array]
"""Makes the array for a column of leaves."""

_Path = tuple[str, ...]

# As Python objects, records take over ten times their size in the file.
_BATCH_BYTES = BLOCK_BYTES // 4
# Rows with few keys in common make far more cells than values, so a block's cells are capped too.
BLOCK_CELLS = 8_000_000
_SPARSE_RATIO = 8  # cells to values
_FEWEST_SPARSE_CELLS = 250_000
_SPARSE_CELLS_TO_ONE = 64  # as they count towards the cap

_ID = re.compile(r"(?i:(?:.*[_.-])?(?:id|uuid|guid))|.*[a-z](?:Id|ID)")
_ID_OF_A_REPLY = re.compile(
    "request|response|trace|correlation|message|batch|first|last|next|scroll|since|max|min", re.I
)


def names_an_id(name: str) -> bool:
    """Say whether a field identifies a record, as `id` and `orderId` do, and `request_id` does not."""
    return bool(_ID.fullmatch(name)) and not _ID_OF_A_REPLY.search(name)


def too_deep(line: int | None = None) -> SourceError:
    return SourceError(Code.NESTED_TOO_DEEPLY(at_line(line), limit=limits.NESTING))


def too_large(line: int | None, code: Code = Code.ROW_TOO_LARGE) -> SourceError:
    return SourceError(code(at_line(line), limit=limits.ROW_BYTES))


def too_wide() -> SourceError:
    return SourceError(Code.TOO_MANY_FIELDS(limit=limits.COLUMNS))


def at_line(line: int | None) -> str | None:
    return f"line {line}" if line else None


def free_name(name: str, taken: Container[str]) -> str:
    """Return `name`, or else the first of name_2, name_3, ... that is not taken."""
    numbered = (f"{name}_{number}" for number in count(2))
    return next(candidate for candidate in chain([name], numbered) if candidate not in taken)


def storable(text: str) -> str:
    """Write each half of a surrogate pair, which UTF-8 cannot hold, as its JSON escape."""
    return text.encode("utf-8", "backslashreplace").decode()


def to_blocks(rows: Iterable[Row | BadRow], leaves: Leaves, may_be_sparse: bool = False) -> Iterator[Block]:
    return BlockBuilder(leaves, may_be_sparse).blocks(rows)


class _TooSparseError(Exception):
    """These records would make too many cells for one block."""


class BlockBuilder:
    """Builds the blocks of one file, and counts its columns over all of them."""

    def __init__(self, leaves: Leaves, may_be_sparse: bool) -> None:
        self._leaves, self._may_be_sparse = leaves, may_be_sparse
        self._paths: set[_Path] = set()
        self._parents: dict[_Path, str] = {}
        """The paths that have fields, each with its first."""
        self._cells_left = 0
        self.is_sparse = False
        """Then a block's cost is mostly that of its many columns, so blocks should be large."""

    def blocks(self, rows: Iterable[Row | BadRow], is_one_batch: bool = False) -> Iterator[Block]:
        records: list[Any] = []
        lines: list[int] = []
        bad_rows: list[BadRow] = []
        size = 0
        for row in rows:
            if isinstance(row, BadRow):
                bad_rows.append(row)
                size += len(row.text)
            else:
                records.append(row[0])
                lines.append(row[1])
                size += row[2]
            if size >= (BLOCK_BYTES if self.is_sparse else _BATCH_BYTES) and not is_one_batch:
                yield from self._blocks(records, lines, bad_rows)
                records, lines, bad_rows, size = [], [], [], 0
        if records or bad_rows:
            yield from self._blocks(records, lines, bad_rows)

    def _blocks(self, records: list[Any], lines: list[int], bad_rows: list[BadRow]) -> Iterator[Block]:
        self._cells_left = BLOCK_CELLS
        try:
            fields = self._fields(_as_dicts(records), (), 0, self._may_be_sparse)
        except _TooSparseError:
            if len(records) == 1:
                raise too_large(lines[0]) from None
        else:
            rows = _struct(fields) if fields else pa.repeat(pa.scalar({}, pa.struct([])), len(records))
            yield Block(pa.RecordBatch.from_struct_array(rows), lambda: lines, bad_rows)
            return
        half = len(records) // 2
        yield from self._blocks(records[:half], lines[:half], bad_rows)
        yield from self._blocks(records[half:], lines[half:], [])

    def _column(self, values: list[Any], path: _Path, depth: int, may_be_sparse: bool) -> pa.Array:
        kinds = set(map(type, values))
        if list not in kinds and dict not in kinds:
            return self._leaves(values)
        if depth >= limits.NESTING:
            raise too_deep()
        nulls = None
        if len(kinds) > 1:
            if str in kinds:
                values = [None if value == "" else value for value in values]
            nulls = pa.array(list(map(is_, values, repeat(None))), pa.bool_())
        if list in kinds:
            lists = values if len(kinds) == 1 else _as_lists(values)
            offsets = pa.array(list(accumulate(map(len, lists), initial=0)), pa.int32())
            items = self._column(list(chain.from_iterable(lists)), path, depth + 1, may_be_sparse)
            return pa.ListArray.from_arrays(offsets, items, mask=nulls)
        fields = self._fields(
            values if len(kinds) == 1 else _as_dicts(values), path, depth + 1, may_be_sparse
        )
        if not fields and path in self._parents:
            fields = {self._parents[path]: self._leaves([None] * len(values))}
        # Parquet cannot store a struct without fields.
        return _struct(fields, nulls) if fields else self._leaves([None] * len(values))

    def _fields(
        self, records: list[dict[str, Any]], path: _Path, depth: int, may_be_sparse: bool
    ) -> dict[str, pa.Array]:
        keys = dict.fromkeys(chain.from_iterable(records))
        self._count_columns(path, keys)
        cells = len(keys) * len(records)
        is_sparse = may_be_sparse and cells > max(
            _FEWEST_SPARSE_CELLS, _SPARSE_RATIO * sum(map(len, records))
        )
        runs = _runs_of_rare_keys(records) if is_sparse else {}
        self.is_sparse |= bool(runs)
        self._cells_left -= cells - len(runs) * (len(records) - len(records) // _SPARSE_CELLS_TO_ONE)
        if self._cells_left < 0:
            raise _TooSparseError

        def field(key: str) -> pa.Array:
            if key not in runs:
                return self._column(
                    list(map(dict.get, records, repeat(key))), (*path, key), depth, may_be_sparse
                )
            ends, values = runs[key]
            column = self._column(values, (*path, key), depth, may_be_sparse=False)
            return pa.RunEndEncodedArray.from_arrays(pa.array(ends, pa.int32()), column)

        return {key: field(key) for key in keys}

    def _count_columns(self, path: _Path, keys: dict[str, None]) -> None:
        if path and keys:
            self._parents.setdefault(path, next(iter(keys)))
        self._paths.update((*path, key) for key in keys)
        if len(self._paths) - len(self._parents) > limits.COLUMNS:
            raise too_wide()


def _runs_of_rare_keys(records: list[dict[str, Any]]) -> dict[str, tuple[list[int], list[Any]]]:
    """Return where each run ends, and its value, for the keys that few of the records have."""
    runs: dict[str, tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))
    for row, record in enumerate(records):
        for key, value in record.items():
            ends, values = runs[key]
            if row > (ends[-1] if ends else 0):
                ends.append(row)
                values.append(None)
            ends.append(row + 1)
            values.append(value)
    for ends, values in runs.values():
        if ends[-1] < len(records):
            ends.append(len(records))
            values.append(None)
    return {key: own for key, own in runs.items() if 2 * len(own[0]) < len(records)}


def _as_lists(values: list[Any]) -> list[list[Any]]:
    return [value if type(value) is list else [] if value is None else [value] for value in values]


def _as_dicts(values: list[Any]) -> list[dict[str, Any]]:
    return [
        value if type(value) is dict else {} if value is None else {VALUE_FIELD: value} for value in values
    ]


def _struct(fields: dict[str, pa.Array], nulls: pa.Array | None = None) -> pa.StructArray:
    return pa.StructArray.from_arrays(list(fields.values()), list(map(storable, fields)), mask=nulls)
