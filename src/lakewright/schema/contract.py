"""A table's contract: its columns, their types, and the headers that own them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

import pyarrow as pa

from lakewright.schema.names import (
    LINE_COLUMN,
    LOADED_AT_COLUMN,
    SHEET_COLUMN,
    SOURCE_COLUMN,
    Heading,
    MetadataName,
)
from lakewright.schema.partitions import TRANSFORM_TYPES, PartitionField
from lakewright.schema.types import BIGINT, INTEGER_BITS, STRING, TIMESTAMP, TIMESTAMP_MICROS, Scalar

T = TypeVar("T")

_ARROW_NAMES = {"boolean": "bool", "date": "date32", **{name: f"int{n}" for name, n in INTEGER_BITS.items()}}
METADATA: dict[MetadataName, tuple[str, Scalar]] = {
    "line": (LINE_COLUMN, BIGINT),
    "sheet": (SHEET_COLUMN, STRING),
    "loaded_at": (LOADED_AT_COLUMN, TIMESTAMP),
}
"""The column that each entry of the setting `metadata` adds."""


@dataclass(frozen=True)
class Convention:
    """How ambiguous numbers and dates are read. None means that nothing has settled it."""

    decimal_mark: str | None = None
    day_first: bool | None = None

    def or_else(self, *others: "Convention") -> "Convention":
        chain = (self, *others)
        return Convention(
            next((link.decimal_mark for link in chain if link.decimal_mark), None),
            next((link.day_first for link in chain if link.day_first is not None), None),
        )


@dataclass(frozen=True)
class Votes:
    """The conventions that some values prove, such as 25/04/2024 or 1,5."""

    decimal_marks: frozenset[str] = frozenset()
    day_first: frozenset[bool] = frozenset()

    @classmethod
    def of(cls, conventions: Iterable[Convention]) -> Self:
        distinct = set(conventions)
        return cls(
            frozenset(each.decimal_mark for each in distinct if each.decimal_mark),
            frozenset(each.day_first for each in distinct if each.day_first is not None),
        )

    def __or__(self, other: "Votes") -> "Votes":
        return Votes(self.decimal_marks | other.decimal_marks, self.day_first | other.day_first)

    @property
    def unanimous(self) -> Convention:
        return Convention(_only(self.decimal_marks), _only(self.day_first))


def _only(votes: frozenset[T]) -> T | None:
    return next(iter(votes)) if len(votes) == 1 else None


@dataclass(frozen=True)
class ColumnType:
    """A column's type, with what widening it must know."""

    scalar: Scalar = STRING
    settled: bool = False
    declared: bool = False
    """Fixed by the settings or the format, not inferred."""
    unit: str = ""
    digits: int = 0
    """The most digits that any number has had before its decimal mark."""
    votes: Votes = field(default_factory=Votes)
    zoned: bool | None = None
    """Whether its times came with offsets. None if that is not known, or `timezone` reconciles both kinds."""
    hashed_as: Scalar | None = None
    """Of a hashed key: the type that its values are read as first. The fields above describe that type."""
    before_rebuild: "ColumnType | None" = None
    """The type that it keeps if a rebuild would make it text. It is never stored."""


@dataclass(frozen=True)
class Column:
    """A column, or a field within one: `lists` lists around a struct of `fields` or else a scalar."""

    name: str
    headings: tuple[Heading, ...]
    """More than one where `rename` joins several headers."""
    type: ColumnType = field(default_factory=ColumnType)
    fields: tuple["Column", ...] = ()
    lists: int = 0
    dropped: bool = False
    """It is stored nowhere, and remembered only to recognise its header."""
    mask: str = ""
    """The name of the mask that has replaced its values."""

    @property
    def arrow_type(self) -> pa.DataType:
        inner = pa.struct(arrow_fields(self.fields)) if self.fields else arrow_type(self.type.scalar)
        for _ in range(self.lists):
            inner = pa.list_(inner)
        return inner

    @property
    def type_name(self) -> str:
        members = ",".join(f"{each.name}:{each.type_name}" for each in self.fields if not each.dropped)
        inner = f"struct<{members}>" if self.fields else str(self.type.scalar)
        return "array<" * self.lists + inner + ">" * self.lists


@dataclass(frozen=True)
class Contract:
    columns: tuple[Column, ...] = ()
    header_style: str = "safe"
    partition_by: tuple[str, ...] = ()
    """As the settings spell them, such as `city` or `month(ordered_at)`."""
    metadata: tuple[MetadataName, ...] = ()
    provisional: bool = False
    """All sources are being read again, so a column that none of them has goes."""

    @property
    def published(self) -> list[Column]:
        return [column for column in self.columns if not column.dropped]

    @property
    def schema(self) -> pa.Schema:
        """The columns of its rows, with the partition columns but without `derived_columns`."""
        source = pa.field(SOURCE_COLUMN, pa.string())
        return pa.schema([*arrow_fields(self.columns), source, *arrow_fields(self.metadata_columns)])

    @property
    def metadata_columns(self) -> list[Column]:
        """The columns that tell where and when each row was read, beside its source."""
        return [
            Column(name, (Heading(name, name),), ColumnType(scalar, True))
            for name, scalar in map(METADATA.__getitem__, self.metadata)
        ]

    @property
    def partition_fields(self) -> list[PartitionField]:
        return list(map(PartitionField.parse, self.partition_by))

    @property
    def partition_names(self) -> tuple[str, ...]:
        """The column names in its key=value folders, the outermost first."""
        return tuple(each.name for each in self.partition_fields)

    @property
    def derived_columns(self) -> list[Column]:
        """The columns, such as `ordered_at_month`, that partition transforms add. Only folders hold them."""
        return [
            Column(each.name, (Heading(str(each), each.name),), ColumnType(TRANSFORM_TYPES[transform], True))
            for each in self.partition_fields
            if (transform := each.transform)
        ]

    @property
    def query_schema(self) -> pa.Schema:
        """The columns that a query sees."""
        return pa.schema([*self.schema, *arrow_fields(self.derived_columns)])

    @property
    def secrets(self) -> set[tuple[str, str]]:
        """The header of each column that is dropped or masked, with its mask."""
        columns = (column for _, column in walk(self.columns) if column.dropped or column.mask)
        return {(column.headings[0].header, column.mask) for column in columns}

    def without_votes(self) -> "Contract":
        return replace(
            self, columns=_retyped(self.columns, lambda column_type: replace(column_type, votes=Votes()))
        )

    def only_dropped_columns(self) -> "Contract":
        """Return an empty contract that still knows the headers of the dropped columns."""
        return replace(self, columns=tuple(each for each in self.columns if each.dropped), provisional=True)

    def with_types_reset(self, every_type: bool) -> "Contract":
        """Unsettle every type, or only those that changed settings could change: text and declared ones."""

        def reset(column_type: ColumnType) -> ColumnType:
            if column_type.hashed_as:
                return replace(column_type, settled=False)
            if column_type.declared or column_type.scalar == STRING:
                return ColumnType()
            return ColumnType(before_rebuild=column_type) if every_type else column_type

        return replace(self, columns=_retyped(self.columns, reset, every_type), provisional=True)


def usable_partitioning(partition_by: Iterable[str], columns: Sequence[Column]) -> tuple[str, ...]:
    """Return the entries that these columns allow: each needs a flat column, and a transform one of dates."""
    names = {column.name for column in columns}
    flat = {
        each.name: each.type.scalar for each in columns if not (each.dropped or each.fields or each.lists)
    }
    return tuple(
        str(each)
        for each in map(PartitionField.parse, dict.fromkeys(partition_by))
        if each.column in flat
        if not each.transform or (flat[each.column].is_temporal and each.name not in names)
    )


def arrow_type(scalar: Scalar) -> pa.DataType:
    if scalar.name == "decimal":
        return pa.decimal128(scalar.precision, scalar.scale)
    if scalar.name == "timestamp":
        return pa.timestamp("us" if scalar == TIMESTAMP_MICROS else "ms")
    return pa.type_for_alias(_ARROW_NAMES.get(scalar.name, scalar.name))


def arrow_fields(columns: Sequence[Column]) -> list[pa.Field]:
    return [pa.field(column.name, column.arrow_type) for column in columns if not column.dropped]


def walk(columns: Sequence[Column], prefix: str = "") -> Iterator[tuple[str, Column]]:
    """Give every column and nested field with its dotted path."""
    for column in columns:
        yield prefix + column.name, column
        yield from walk(column.fields, f"{prefix}{column.name}.")


def _retyped(
    columns: Sequence[Column], retype: Callable[[ColumnType], ColumnType], unlist: bool = False
) -> tuple[Column, ...]:
    return tuple(
        replace(
            column,
            type=retype(column.type),
            fields=_retyped(column.fields, retype, unlist),
            lists=0 if unlist else column.lists,
        )
        for column in columns
    )
