"""Choose the narrowest type that holds all of a column's values, and widen a settled one."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from lakewright.diagnostics import Code, Diagnostic
from lakewright.infer.profile import FEW_STRAYS, ValueCounts
from lakewright.schema.contract import ColumnType, Convention
from lakewright.schema.types import (
    BIGINT,
    BOOLEAN,
    DATE,
    DOUBLE,
    MAX_DIGITS,
    STRING,
    Scalar,
)
from lakewright.values.casting import TEMPORAL_TYPES, has_unit
from lakewright.values.shapes import DOUBLE_DIGITS
from lakewright.values.traits import Size, Trait

_BY_PRECISION = list(TEMPORAL_TYPES.values())
_MONEY_SCALE = 4
_INT64_DIGITS = 18
_SPARE_DIGITS = 2


class Decision(NamedTuple):
    type: ColumnType
    reason: Diagnostic
    """It has a fix where the type may not be the one that the user wants."""


class Value(NamedTuple):
    """Values that share a trait and the convention that they are read by."""

    trait: Trait
    convention: Convention
    times: int
    example: str

    @property
    def family(self) -> str:
        """Its trait's kind if it can be read, and otherwise "ambiguous" or "text"."""
        if self.trait.is_text:
            return "text"
        readable = self.trait.size(self.convention) or self.trait.is_readable_date(self.convention)
        if readable or self.trait.kind == "boolean":
            return self.trait.kind
        return "ambiguous" if self.trait.missing_setting(self.convention) else "text"


def values_of(observed: Iterable[tuple[ValueCounts, Convention]]) -> list[Value]:
    by_convention: dict[Convention, list[ValueCounts]] = {}
    for counts, convention in observed:
        by_convention.setdefault(convention, []).append(counts)
    merged = {convention: ValueCounts.merged(parts) for convention, parts in by_convention.items()}
    return [
        Value(trait, convention, count, counts.examples[trait])
        for convention, counts in merged.items()
        for trait, count in counts.by_trait.items()
        if not trait.is_null
    ]


def declare(scalar: Scalar, stored_type: ColumnType | None, values: Sequence[Value]) -> Decision:
    """Give a column its declared type, with the unit of its values."""
    numbers = [value for value in values if value.trait.size(value.convention)] if scalar.is_number else []
    unit = _unit(
        numbers, stored_type if stored_type and stored_type.scalar.is_number and scalar.is_number else None
    )
    bare = sum(value.times if not value.trait.unit else -value.times for value in numbers)
    if unit == "%" and bare > 0 and not (stored_type and stored_type.unit):
        unit = ""  # a stray percentage must not shut out all the plain numbers
    digits = scalar.precision - scalar.scale if scalar.name == "decimal" else 19
    return Decision(ColumnType(scalar, True, True, unit, digits if scalar.is_number else 0), Code.DECLARED())


def infer(values: Sequence[Value], timezone: str | None) -> Decision:
    """Type a column that has no contract yet."""
    families = {value.family for value in values}
    kinds = {value.trait.kind for value in values}
    if not values:
        return Decision(ColumnType(), Code.EMPTY_COLUMN())
    if all(value.trait.address for value in values):
        return Decision(ColumnType(STRING, True), Code.IP_ADDRESSES())
    if "text" in families or len(kinds) > 1:
        return _as_text(values)
    if "ambiguous" in families:
        value = next(value for value in values if value.family == "ambiguous")
        setting = value.trait.missing_setting(value.convention)
        return Decision(ColumnType(), Code.AMBIGUOUS_VALUE(example=value.example, setting=setting))
    if families == {"boolean"}:
        return Decision(ColumnType(BOOLEAN, True), Code.BOOLEANS())
    if families == {"temporal"}:
        return _as_temporal(values, timezone)
    return _as_number(values)


def widen(stored_type: ColumnType, values: Sequence[Value]) -> Decision:
    """Widen a settled type to hold as many of the values as it can without loss."""
    column_type = replace(stored_type, declared=False)
    if stored_type.scalar.is_temporal:
        column_type = replace(
            column_type, scalar=_finest(stored_type.scalar, [v for v in values if v.family == "temporal"])
        )
    elif stored_type.scalar.is_number:
        numbers = [value for value in values if value.family == "number"]
        unit = _unit(numbers, stored_type)
        extent = _Extent.of_contract(stored_type)
        for value in sorted(numbers, key=lambda value: sum(_size(value))):
            wider = extent.including(value)
            if has_unit(value.trait, unit) and wider.narrowest(stored_type.scalar):
                extent = wider
        scalar = extent.narrowest(stored_type.scalar) or stored_type.scalar
        column_type = replace(column_type, scalar=scalar, unit=unit, digits=min(extent.whole, MAX_DIGITS))
    return Decision(column_type, Code.FIXED_BY_CONTRACT())


def clashes(stored_type: ColumnType, values: Sequence[Value]) -> bool:
    """Say whether some values are of another kind than a settled type, such as text among numbers."""
    scalar = stored_type.scalar
    family = "number" if scalar.is_number else "temporal" if scalar.is_temporal else scalar.name
    return scalar != STRING and any(value.family not in (family, "ambiguous") for value in values)


class _Extent(NamedTuple):
    """The digits that some numbers need, and which types hold them all."""

    whole: int = 0
    fraction: int = 0
    exponent: bool = False
    fits_bigint: bool = True
    survives_double: bool = True

    @classmethod
    def of_contract(cls, stored_type: ColumnType) -> "_Extent":
        is_double = stored_type.scalar.name in ("double", "float")
        return cls(
            stored_type.digits,
            stored_type.scalar.scale,
            survives_double=is_double or stored_type.digits <= DOUBLE_DIGITS,
        )

    def including(self, value: Value) -> "_Extent":
        size, trait = _size(value), value.trait
        return _Extent(
            max(self.whole, size.whole),
            max(self.fraction, size.fraction),
            self.exponent or trait.exponent,
            self.fits_bigint and bool(trait.fits_bigint),
            self.survives_double and bool(trait.survives_double),
        )

    def narrowest(self, stored_type: Scalar = BIGINT) -> Scalar | None:
        if stored_type.name in ("double", "float"):
            return DOUBLE if self.survives_double else None
        if stored_type.name != "decimal":
            if not self.fraction and not self.exponent and self.fits_bigint:
                return BIGINT
            if (self.exponent or self.fraction > _MONEY_SCALE) and self.survives_double:
                return DOUBLE
        elif self.fraction == stored_type.scale and self.whole <= stored_type.precision - stored_type.scale:
            return stored_type
        if self.whole + self.fraction > MAX_DIGITS:
            return None
        scale = min(max(self.fraction, 2), MAX_DIGITS - self.whole) if self.fraction else 0
        is_small = (
            self.whole + scale + _SPARE_DIGITS <= _INT64_DIGITS and stored_type.precision <= _INT64_DIGITS
        )
        return Scalar("decimal", _INT64_DIGITS if is_small else MAX_DIGITS, scale)


def has_offsets(stored_type: ColumnType | None, values: Sequence[Value]) -> bool | None:
    """Say whether a column's times have offsets: as its stored ones do, or else as most of these do."""
    if stored_type and stored_type.zoned is not None:
        return stored_type.zoned
    counts = [sum(value.times for value in values if value.trait.zoned is zoned) for zoned in (True, False)]
    return counts[0] >= counts[1] if any(counts) else None


def _as_temporal(values: Sequence[Value], timezone: str | None) -> Decision:
    examples = {value.trait.zoned: value.example for value in values}
    if not timezone and examples.keys() >= {True, False}:
        return Decision(
            ColumnType(), Code.MIXED_OFFSETS(example=examples[True], other_example=examples[False])
        )
    scalar = _finest(DATE, values)
    return Decision(ColumnType(scalar, True), Code.DATES() if scalar == DATE else Code.TIMESTAMPS())


def _as_number(values: Sequence[Value]) -> Decision:
    if all(value.trait.bracketed for value in values):
        return Decision(ColumnType(), Code.BRACKETED_LABELS(example=values[0].example))
    unit = _unit(values, None)
    if other := next((value for value in values if not has_unit(value.trait, unit)), None):
        usual = next(value for value in values if value.trait.unit == unit)
        return Decision(ColumnType(), Code.MIXED_UNITS(example=usual.example, other_example=other.example))
    extent = _Extent()
    for value in values:
        extent = extent.including(value)
    scalar = extent.narrowest()
    if scalar is None:
        return Decision(ColumnType(STRING, True), Code.TOO_MANY_DIGITS(limit=MAX_DIGITS))
    if scalar.name == "decimal":
        reason = Code.DECIMALS(scale=extent.fraction)
    else:
        reason = Code.INTEGERS() if scalar == BIGINT else Code.DOUBLES()
    return Decision(ColumnType(scalar, True, unit=unit, digits=min(extent.whole, MAX_DIGITS)), reason)


def _as_text(values: Sequence[Value]) -> Decision:
    """Leave a column with a few stray values unsettled, so that correcting them gives it its type."""
    text = ColumnType(STRING, True)
    if code := next((value for value in values if value.trait.kind == "code"), None):
        return Decision(text, Code.CODES(example=code.example))
    sizes: Counter[str] = Counter()
    for value in values:
        sizes["text" if value.family == "text" else value.trait.kind] += value.times
    usual, times = max(sizes.items(), key=lambda each: (each[1], each[0] != "text"))
    strays = [value for value in values if value.family == "text" or value.trait.kind != usual]
    count = sum(value.times for value in strays)
    if usual == "text" or count > FEW_STRAYS or count > times:
        return Decision(text, Code.TEXT())
    if not any(value.trait.quoted for value in strays):  # Stored text no longer shows that "5" had quotes.
        text = ColumnType()
    if count == times:
        return Decision(text, Code.TEXT())
    examples = ", ".join(repr(value.example[:40]) for value in strays[:3])
    others = {"number": "numbers", "temporal": "dates", "boolean": "booleans"}[usual]
    return Decision(text, Code.STRAY_VALUES(count=count, others=others, examples=examples))


def _unit(numbers: Sequence[Value], stored_type: ColumnType | None) -> str:
    if stored_type and stored_type.unit:
        return stored_type.unit
    has_bare_numbers = stored_type is not None and (stored_type.digits > 0 or stored_type.scalar != BIGINT)
    units: Counter[str] = Counter()
    for value in numbers:
        if value.trait.unit and not (has_bare_numbers and value.trait.unit == "%"):
            units[value.trait.unit] += value.times
    return max(sorted(units), key=units.__getitem__, default="")


def _finest(stored_type: Scalar, timestamps: Sequence[Value]) -> Scalar:
    return max(
        [stored_type, *(TEMPORAL_TYPES[value.trait.precision] for value in timestamps)],
        key=_BY_PRECISION.index,
    )


def _size(number: Value) -> Size:
    return number.trait.size(number.convention) or Size(0, 0)
