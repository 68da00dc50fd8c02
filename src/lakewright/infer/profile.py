"""Profiles of a file, its sheets and their columns: enough to name and type the columns without the rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Self

import pyarrow as pa

from lakewright.diagnostics import Diagnostic
from lakewright.infer.nodes import VALUE_KEY, Key, Node
from lakewright.read.sheet import JSON_LEAF, TYPED_TEXT, VALUE_FIELD, Sheet
from lakewright.schema.names import safe_name
from lakewright.schema.types import BIGINT, BOOLEAN, DATE, DOUBLE, STRING, Scalar
from lakewright.settings.model import TableSettings
from lakewright.values.cells import Cells
from lakewright.values.dotted_codes import dotted_code
from lakewright.values.shapes import stray_trait
from lakewright.values.traits import DOTTED_CODE, Trait

FEW_STRAYS = 10


@dataclass
class ValueCounts:
    """How many of a column's values have each trait, with an example. It adds up over blocks and files."""

    by_trait: dict[Trait, int] = field(default_factory=dict)
    examples: dict[Trait, str] = field(default_factory=dict)

    @classmethod
    def merged(cls, parts: Iterable["ValueCounts"]) -> Self:
        total = cls()
        for part in parts:
            for trait, count in part.by_trait.items():
                total.add(trait, count, part.examples[trait])
        return total

    def add(self, trait: Trait, count: int, example: str) -> None:
        self.by_trait[trait] = self.by_trait.get(trait, 0) + count
        self.examples.setdefault(trait, example)

    def observe(self, cells: Cells) -> None:
        """Count the traits of these cells."""
        for trait, count in cells.count().items():
            self.add(trait, count, self.examples.get(trait) or cells.example(trait))

    def __iter__(self) -> Iterator[Trait]:
        return iter(self.by_trait)

    def __bool__(self) -> bool:
        return bool(self.by_trait)

    def count(self, test: Callable[[Trait], object]) -> int:
        return sum(count for trait, count in self.by_trait.items() if test(trait))

    @property
    def has_short_years(self) -> bool:
        return any(trait.short_year for trait in self)

    @property
    def strays(self) -> int:
        """How many values fit no type but text."""
        return self.count(lambda trait: trait.is_text)

    @property
    def may_have_typos(self) -> bool:
        """Whether a few values differ from the rest in kind, or some in their unit."""
        kinds = {trait.kind for trait in self if not trait.is_null}
        units = {trait.unit for trait in self if trait.unit}
        return max(len(kinds), len(units)) > 1 and self.strays <= FEW_STRAYS

    @property
    def is_mostly_typed(self) -> bool:
        return self.count(lambda trait: not trait.is_text and not trait.is_null) > self.strays


_PROBED_VALUES = 32
_OWN_TYPES = {
    TYPED_TEXT: STRING,
    pa.int64(): BIGINT,
    pa.float64(): DOUBLE,
    pa.bool_(): BOOLEAN,
    pa.date32(): DATE,
}


def _own_type(kind: pa.DataType) -> Scalar | None:
    return (
        Scalar("decimal", kind.precision, kind.scale) if pa.types.is_decimal(kind) else _OWN_TYPES.get(kind)
    )


@dataclass
class ColumnProfile:
    """One column of a sheet, or a field within one."""

    header: str
    position: int
    lists: int = 0
    fields: dict[Key, "ColumnProfile"] = field(default_factory=dict)
    counts: ValueCounts = field(default_factory=ValueCounts)
    native: bool = False
    """Whether its format writes numbers with a decimal point, as JSON and Excel do."""
    own_types: frozenset[Scalar] = frozenset()
    """The types of its values in a format that has types."""

    def observe(self, node: Node, settings: TableSettings, counts_all: bool) -> None:
        """Add a block's values. Unless `counts_all`, stop looking at a column once it is surely text."""
        node, lists = node.runs or node, 0
        while node.items:
            node, lists = node.items, lists + 1
        self.lists = max(self.lists, lists)
        if node.fields is not None:
            for key, child in node.fields.items():
                self.child(key).observe(child, settings, counts_all)
            return
        self.native |= node.array.type == JSON_LEAF
        if node.values is None or node.values.null_count == len(node.values):
            return
        if scalar := _own_type(node.values.type):
            self.own_types, self.native = self.own_types | {scalar}, True
            counts_all = counts_all or scalar != STRING
        if not counts_all and self.counts.strays <= FEW_STRAYS:
            self._probe(node.values[:_PROBED_VALUES].to_pylist(), settings)
        if counts_all or self.counts.strays <= FEW_STRAYS:
            self.counts.observe(node.cells())
            is_json = node.array.type == JSON_LEAF  # Its numbers are numbers by the format.
            if not (is_json or scalar) and (code := dotted_code(safe_name(self.header), node.cells())):
                self.counts.add(DOTTED_CODE, 1, code)

    def _probe(self, texts: list[str | None], settings: TableSettings) -> None:
        """Count the first values if many are free text. The rest, which is slow to label, is skipped."""
        strays = (
            (trait, text) for text in texts if text and (trait := stray_trait(text, settings.date_formats))
        )
        found = list(islice(strays, FEW_STRAYS + 1))
        if len(found) > FEW_STRAYS:
            for trait, text in found:
                self.counts.add(trait, 1, text)

    def all_within(self) -> Iterator["ColumnProfile"]:
        for inner in self.fields.values():
            yield inner
            yield from inner.all_within()

    def child(self, key: Key) -> "ColumnProfile":
        if key not in self.fields:
            self.fields[key] = ColumnProfile(key[0], len(self.fields))
        return self.fields[key]

    def merged(self, other: "ColumnProfile") -> "ColumnProfile":
        fields = dict(self.fields)
        for key, theirs in other.fields.items():
            fields[key] = fields[key].merged(theirs) if key in fields else theirs
        counts = ValueCounts.merged([self.counts, other.counts])
        lists = max(self.lists, other.lists)
        native, own_types = self.native or other.native, self.own_types | other.own_types
        return ColumnProfile(self.header, self.position, lists, fields, counts, native, own_types)

    def as_struct(self) -> dict[Key, "ColumnProfile"]:
        """Return the fields, with any bare values among them as the field `value`."""
        if not self.counts:
            return self.fields
        bare = replace(self, header=VALUE_FIELD, position=len(self.fields), lists=0, fields={})
        return self.fields | {
            VALUE_KEY: self.fields[VALUE_KEY].merged(bare) if VALUE_KEY in self.fields else bare
        }

    @property
    def is_empty(self) -> bool:
        """Say whether it has neither a name nor a value."""
        return not (self.header.strip() or self.fields or any(trait.kind != "blank" for trait in self.counts))


@dataclass
class SheetProfile:
    """How one sheet was read, and the profiles of its columns."""

    source: str
    index: int
    worksheet: str | None = None
    member: str | None = None
    facts: Mapping[str, str] = field(default_factory=dict)
    decimal_mark: str | None = None
    types: Mapping[str, Scalar] = field(default_factory=dict)
    notes: Sequence[Diagnostic] = ()
    table: str | None = None
    """Its table, if the format fixes that."""
    has_formula_quotes: bool = False
    root: ColumnProfile = field(default_factory=lambda: ColumnProfile("", 0))
    """Sheets that were coalesced into one batch share it."""
    rows: int = 0
    """All that were read, bad ones included."""

    @classmethod
    def of(cls, source: str, index: int, sheet: Sheet) -> Self:
        return cls(
            source,
            index,
            sheet.worksheet,
            sheet.member,
            sheet.facts,
            sheet.decimal_mark,
            sheet.types,
            sheet.notes,
            sheet.table,
            sheet.has_formula_quotes,
        )

    @property
    def id(self) -> tuple[str, int]:
        return self.source, self.index

    @property
    def name(self) -> str:
        """The path of its file, followed by that of any member within it."""
        return f"{self.source}/{self.member}" if self.member else self.source

    @property
    def workbook(self) -> tuple[str, str | None]:
        return self.source, self.member

    @property
    def label(self) -> str | None:
        """Where it lies within its file."""
        return "/".join(filter(None, (self.member, self.worksheet))) or None

    @property
    def columns(self) -> dict[Key, ColumnProfile]:
        return {key: profile for key, profile in self.root.fields.items() if not profile.is_empty}


@dataclass
class FileProfile:
    """The profiles of the sheets of one file, or of one byte range of it."""

    sheets: list[SheetProfile] = field(default_factory=list)
    notes: list[Diagnostic] = field(default_factory=list)
    refusal: Diagnostic | None = None
    format: str = ""
    """Its name if it is one of FIXED_FORMATS."""


def representatives(sheets: Sequence[SheetProfile]) -> dict[tuple[str, int], SheetProfile]:
    """Map each sheet to the first that shares its profile, so that planning looks at that one only."""
    firsts: dict[int, SheetProfile] = {}
    return {sheet.id: firsts.setdefault(id(sheet.root), sheet) for sheet in sheets}
