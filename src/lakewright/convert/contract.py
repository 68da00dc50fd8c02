"""A table's contract: its columns, their types, and the headers that own them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from lakewright.convert.names import SOURCE_COLUMN, Heading
from lakewright.convert.values.casting import arrow_type
from lakewright.convert.values.conventions import Votes
from lakewright.convert.values.inference import Typing
from lakewright.scalars import STRING


@dataclass(frozen=True)
class Column:
    """A column, or a field within one: `lists` lists around a struct of `fields` or else a scalar."""

    name: str
    headings: tuple[Heading, ...]
    """More than one where `rename` joins several headers."""
    typing: Typing = field(default_factory=Typing)
    fields: tuple["Column", ...] = ()
    lists: int = 0
    dropped: bool = False
    """It is stored nowhere, and remembered only to recognise its header."""

    @property
    def arrow_type(self) -> pa.DataType:
        inner = pa.struct(arrow_fields(self.fields)) if self.fields else arrow_type(self.typing.scalar)
        for _ in range(self.lists):
            inner = pa.list_(inner)
        return inner

    @property
    def type_name(self) -> str:
        members = ",".join(f"{each.name}:{each.type_name}" for each in self.fields if not each.dropped)
        inner = f"struct<{members}>" if self.fields else str(self.typing.scalar)
        return "array<" * self.lists + inner + ">" * self.lists


@dataclass(frozen=True)
class Contract:
    columns: tuple[Column, ...] = ()
    header_style: str = "safe"
    partition_by: tuple[str, ...] = ()
    provisional: bool = False
    """All sources are being read again, so a column that none of them has goes."""

    @property
    def published(self) -> list[Column]:
        return [column for column in self.columns if not column.dropped]

    @property
    def schema(self) -> pa.Schema:
        """The whole table's, partition columns included."""
        return pa.schema([*arrow_fields(self.columns), pa.field(SOURCE_COLUMN, pa.string())])

    @property
    def dropped_headers(self) -> set[str]:
        return {column.headings[0].header for _, column in walk(self.columns) if column.dropped}

    def without_votes(self) -> "Contract":
        return replace(self, columns=_retyped(self.columns, lambda typing: replace(typing, votes=Votes())))

    def secrets_only(self) -> "Contract":
        """Start afresh, but for knowing the dropped columns."""
        return replace(self, columns=tuple(each for each in self.columns if each.dropped), provisional=True)

    def loosened(self, every_type: bool) -> "Contract":
        """Let go of every type, or of those that changed settings could change: text and declared."""

        def loosen(typing: Typing) -> Typing:
            return Typing() if every_type or typing.declared or typing.scalar == STRING else typing

        return replace(self, columns=_retyped(self.columns, loosen, every_type), provisional=True)


def arrow_fields(columns: Sequence[Column]) -> list[pa.Field]:
    return [pa.field(column.name, column.arrow_type) for column in columns if not column.dropped]


def walk(columns: Sequence[Column], prefix: str = "") -> Iterator[tuple[str, Column]]:
    """Give every column and nested field with its dotted path."""
    for column in columns:
        yield prefix + column.name, column
        yield from walk(column.fields, f"{prefix}{column.name}.")


def _retyped(
    columns: Sequence[Column], retype: Callable[[Typing], Typing], unlist: bool = False
) -> tuple[Column, ...]:
    return tuple(
        replace(
            column,
            typing=retype(column.typing),
            fields=_retyped(column.fields, retype, unlist),
            lists=0 if unlist else column.lists,
        )
        for column in columns
    )
