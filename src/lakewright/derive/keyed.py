"""The rules of a keyed table, applied to rows in memory: which row is the newest, and which is a delete."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.convert.project import project
from lakewright.derive.compare import any_of, ends, is_among, sort_order, whole, with_column
from lakewright.diagnostics import Code
from lakewright.errors import HeldBackError
from lakewright.infer.nodes import Node
from lakewright.infer.plan import ColumnMapping
from lakewright.schema.contract import Column, Contract, Convention
from lakewright.schema.names import SOURCE_COLUMN
from lakewright.settings.keys import Keying
from lakewright.settings.model import TableSettings
from lakewright.sources.names import deliveries, in_order
from lakewright.values.casting import Target


def published_contract(log: Contract, keying: Keying) -> Contract:
    return replace(log, columns=tuple(each for each in log.columns if each.name not in keying.hidden))


def ordered_sources(
    keying: Keying, arrivals: Mapping[str, int], with_rows: Collection[str]
) -> list[list[str]]:
    """Group the sources that have rows into deliveries, the oldest first. Only snapshots have parts."""
    groups = deliveries(arrivals) if keying.snapshots else [[source] for source in in_order(arrivals)]
    if keying.first_files:
        groups.sort(key=lambda group: not re.match(keying.first_files, group[0].rpartition("/")[2]))
    return [own for group in groups if (own := [source for source in group if source in with_rows])]


@dataclass(frozen=True)
class KeyRules:
    """A table's keying, with all that a task needs to apply it.

    The rows that it works on are *ranked*: their source column holds the source's place in `sources`.
    """

    table: str
    keying: Keying
    contract: Contract
    """The log's."""
    sources: pa.Array
    """The oldest first."""
    deliveries: pa.Array
    """The number of each source's delivery."""
    deletes: Mapping[str, pa.Array]
    """The values that delete, in their columns' types."""

    @classmethod
    def of(cls, table: str, keying: Keying, contract: Contract, groups: Sequence[Sequence[str]]) -> Self:
        sources = pa.array([source for group in groups for source in group], pa.string())
        numbers = pa.array([number for number, group in enumerate(groups) for _ in group], pa.int32())
        deletes = {
            column.name: _typed(table, column, keying.delete_when[column.name])
            for column in contract.published
            if column.name in keying.delete_when
        }
        return cls(table, keying, contract, sources, numbers, deletes)

    @property
    def key(self) -> tuple[str, ...]:
        return self.keying.key

    @property
    def order(self) -> tuple[str, ...]:
        """What orders the rows of one key in one snapshot, or in a table without snapshots."""
        return (*filter(None, [self.keying.order_by]), SOURCE_COLUMN)

    @property
    def columns(self) -> set[str]:
        """The columns that decide which rows are current."""
        return {*self.key, *self.order, *self.deletes}

    @cached_property
    def published(self) -> Contract:
        return published_contract(self.contract, self.keying)

    @property
    def compared(self) -> list[str]:
        """The columns in which two rows of a key must differ to be two versions."""
        ignored = {*self.key, *self.order}
        return [column.name for column in self.published.published if column.name not in ignored]

    @property
    def last_delivery(self) -> int:
        return int(self.deliveries[-1].as_py()) if len(self.deliveries) else 0

    def ranks_of(self, sources: Iterable[str]) -> pa.Array:
        return pc.index_in(pa.array(list(sources), pa.string()), self.sources).drop_null()

    def ranked(self, rows: pa.Table) -> pa.Table:
        """Replace the sources' names by their ranks. That of a source which has gone is null."""
        names = whole(pc.dictionary_encode(rows[SOURCE_COLUMN]))
        return with_column(
            rows, SOURCE_COLUMN, pc.index_in(names.dictionary, self.sources).take(names.indices)
        )

    def named(self, rows: pa.Table) -> pa.Table:
        """Undo `ranked`."""
        ranks = whole(rows[SOURCE_COLUMN]).dictionary_encode()
        names = pa.DictionaryArray.from_arrays(ranks.indices, self.sources.take(ranks.dictionary))
        return with_column(rows, SOURCE_COLUMN, names)

    def lacks_key(self, rows: pa.Table) -> pa.Array:
        return any_of([pc.is_null(rows[name]) for name in self.key if rows[name].null_count], len(rows))

    def is_delete(self, rows: pa.Table) -> pa.Array:
        return any_of([pc.is_in(rows[name], values) for name, values in self.deletes.items()], len(rows))

    def newest(self, rows: pa.Table) -> pa.Array:
        """Return the numbers of the current rows among ranked ones in the order of their lines."""
        deciding = rows.select(sorted(self.columns))
        numbers = pa.arange(0, len(rows))
        if self.keying.snapshots:
            numbers = numbers.filter(
                whole(pc.equal(self.deliveries.take(rows[SOURCE_COLUMN]), self.last_delivery))
            )
            deciding = deciding.take(numbers)
        order = sort_order(deciding, [*self.key, *self.order])
        deciding = deciding.take(order)
        is_newest = pc.and_not(ends(deciding, self.key), self.is_delete(deciding))
        is_current = pc.if_else(self.lacks_key(deciding), self.keying.keeps_null_keys, is_newest)
        return numbers.take(order.filter(is_current))

    def current_rows(self, log: pa.Table) -> pa.Array:
        """Return the numbers of the current rows of a whole log, in its own order."""
        return self.newest(self.ranked(log)).sort()

    def other_versions(self, log: pa.Table, numbers: pa.Array) -> pa.Array:
        """Return the numbers of the other rows that have the keys of these rows, and are no deletes."""
        is_version = pc.and_not(is_among(log, log.take(numbers), self.key), self.is_delete(log))
        found = pc.cast(pc.indices_nonzero(is_version), pa.int64())
        return found.filter(pc.invert(pc.is_in(found, numbers)))


def _typed(table: str, column: Column, texts: Sequence[str]) -> pa.Array:
    """Read the values of `delete_when` as cells of their column, so that `true` matches TRUE."""
    target = Target(column.type.scalar, declared=column.type.declared, convention=Convention("."))
    mapping = ColumnMapping(column.name, (column.name, 0), 0, target)
    cells = Node(pa.array(texts, pa.string()), TableSettings(null_values=()))
    columns, errors = project({(column.name, 0): cells}, [mapping], len(texts))
    if errors:
        value = texts[min(errors)]
        raise HeldBackError(
            Code.DELETE_VALUE_UNFIT(table, value=value, column=column.name, type=column.type_name)
        )
    return columns[column.name].drop_null()
