"""Cast labelled text to a column's type, and say why any value does not fit."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.diagnostics import Code, Diagnostic
from lakewright.schema.contract import ColumnType, Convention, arrow_type
from lakewright.schema.types import (
    BIGINT,
    BOOLEAN,
    DATE,
    MAX_DIGITS,
    STRING,
    TIMESTAMP,
    TIMESTAMP_MICROS,
    Scalar,
)
from lakewright.values import numbers, times
from lakewright.values.cells import Cells
from lakewright.values.dates import SPACES
from lakewright.values.traits import Size, Trait

_DECLARED_TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1"), True)
_DECLARED_TRUTHS |= dict.fromkeys(("false", "f", "no", "n", "0"), False)
_FLOAT_DIGITS = 7
_EPOCH_FRACTION = 9
TEMPORAL_TYPES = {"day": DATE, "millisecond": TIMESTAMP, "microsecond": TIMESTAMP_MICROS}
_SIGNS = {"EUR": "€", "GBP": "£", "USD": "US$", "INR": "₹", "PLN": "zł", "CZK": "Kč"}
"""Currency codes that mean the same as a sign. $ alone is not here, as many currencies use it."""


@dataclass(frozen=True)
class Target:
    """How the text of one column in one sheet becomes values."""

    scalar: Scalar
    unit: str = ""
    declared: bool = False
    """Whether the user asked for this type, so that 007 may be 7 and Y may be true."""
    convention: Convention = field(default_factory=Convention)
    timezone: str | None = None
    """The zone of times that have no offset."""
    zoned: bool | None = None
    """Whether the column's times have offsets, where only one kind may stand in it."""

    @classmethod
    def of(cls, kind: ColumnType, convention: Convention, timezone: str | None) -> "Target | None":
        """Return how a column's values are read, also if they are then hashed. Text has no target."""
        scalar = kind.hashed_as or kind.scalar
        zone = timezone if scalar.name == "timestamp" else None
        return None if scalar == STRING else cls(scalar, kind.unit, kind.declared, convention, zone)


def cast(cells: Cells, target: Target, column: str) -> tuple[pa.Array, dict[int, Diagnostic]]:
    """Return the values, and by position the reason for each one that the type cannot hold."""
    if target.scalar == BOOLEAN:
        values = _booleans(cells, target)
    elif target.scalar.is_temporal:
        values = _temporals(cells, target)
    elif target.scalar.name in ("float", "double"):
        values = _floats(cells, target)
    else:
        values = _exact_numbers(cells, target)
    if values.null_count == cells.text.null_count:
        return values, {}
    rows = pc.indices_nonzero(pc.and_(pc.is_null(values), cells.where(lambda trait: not trait.is_null)))
    errors = zip(rows.to_pylist(), cells.text.take(rows).to_pylist(), cells.traits_at(rows), strict=True)
    return values, {row: _reason(text, trait, target, column) for row, text, trait in errors}


def has_unit(trait: Trait, unit: str) -> bool:
    """Say whether a number may stand in a column of this unit. A bare 7 among percentages is 7% or 700%."""
    is_same = _SIGNS.get(trait.unit, trait.unit) == _SIGNS.get(unit, unit)
    return is_same or (not trait.unit and (unit != "%" or trait.point == Size(0, 0)))


def _booleans(cells: Cells, target: Target) -> pa.Array:
    if not target.declared:
        return cells.booleans()
    words = pc.ascii_lower(pc.utf8_trim(cells.text, SPACES))
    return pa.array(list(_DECLARED_TRUTHS.values())).take(
        pc.index_in(words, pa.array(list(_DECLARED_TRUTHS)))
    )


def _temporals(cells: Cells, target: Target) -> pa.Array:
    timestamps = cells.timestamps(target.convention.day_first is not False)
    if cells.has(lambda trait: trait.date_format and not trait.is_readable_date(target.convention)):
        timestamps = pc.if_else(
            cells.where(lambda trait: trait.is_readable_date(target.convention)), timestamps, None
        )
    if target.zoned is not None and cells.has(lambda trait: _is_other_kind_of_time(trait, target)):
        timestamps = pc.if_else(
            cells.where(lambda trait: _is_other_kind_of_time(trait, target)), None, timestamps
        )
    if target.timezone and cells.has(lambda trait: trait.date_format and not trait.zoned):
        in_utc = times.to_utc(timestamps, target.timezone)
        timestamps = pc.if_else(cells.where(lambda trait: trait.zoned), timestamps, in_utc)
    epochs = list(_epochs(cells)) if target.declared and target.scalar != DATE else []
    timestamps = pc.coalesce(timestamps, *epochs) if epochs else timestamps
    precision = next(name for name, scalar in TEMPORAL_TYPES.items() if scalar == target.scalar)
    finer = list(TEMPORAL_TYPES)[list(TEMPORAL_TYPES).index(precision) + 1 :]
    if epochs or cells.has(lambda trait: trait.precision in finer):
        timestamps = pc.if_else(
            pc.equal(timestamps, pc.floor_temporal(timestamps, unit=precision)), timestamps, None
        )
    return pc.cast(timestamps, arrow_type(target.scalar))


def _is_other_kind_of_time(trait: Trait, target: Target) -> bool:
    """Say whether a time has an offset where the column's have none, or the other way round."""
    return {trait.zoned, target.zoned} == {True, False}


def _epochs(cells: Cells) -> Iterator[pa.Array]:
    """Read the numbers as times since 1970. Give one array for each length, which tells their unit."""

    def digits(trait: Trait) -> int:
        is_plain = trait.kind == "number" and trait.plain and not trait.exponent
        return (
            trait.point.whole if is_plain and trait.point and trait.point.fraction <= _EPOCH_FRACTION else 0
        )

    for length in times.EPOCH_SHIFTS.keys() & set(map(digits, cells.traits)):
        alike = {trait for trait in cells.traits if digits(trait) == length}
        yield times.from_epoch(cells.only(alike.__contains__), length)


def _is_readable_number(trait: Trait, target: Target) -> bool:
    is_number = target.declared or not trait.is_text
    return is_number and trait.size(target.convention) is not None and has_unit(trait, target.unit)


def _floats(cells: Cells, target: Target) -> pa.Array:
    def fits(trait: Trait) -> bool:
        size = trait.size(target.convention)
        if not size or not _is_readable_number(trait, target):
            return False
        # Whoever asks for a float asks for its fractions to be rounded, but not its whole numbers.
        if target.declared and (size.fraction or trait.exponent):
            return True
        return size.whole <= _FLOAT_DIGITS if target.scalar.name == "float" else bool(trait.survives_double)

    mark = target.convention.decimal_mark or "."
    if target.scalar.name == "double" and not target.declared:
        return cells.doubles(fits, mark)
    plain = cells.plain_numbers(fits, mark)
    values = pc.cast(plain, arrow_type(target.scalar))
    if not target.declared:
        return values
    vanishes = pc.and_(pc.equal(values, 0), pc.match_substring_regex(plain, "^[^eE]*[1-9]"))
    return pc.if_else(pc.and_not(pc.is_finite(values), vanishes), values, None)


def _exact_numbers(cells: Cells, target: Target) -> pa.Array:
    scalar, mark = target.scalar, target.convention.decimal_mark or "."

    def surely_fits(trait: Trait) -> bool:
        size = trait.size(target.convention)
        if not size or not _is_readable_number(trait, target) or size.fraction > scalar.scale:
            return False
        if scalar.name == "decimal":
            return size.whole <= scalar.precision - scalar.scale
        return scalar == BIGINT and bool(trait.fits_bigint) and not trait.exponent

    def may_fit(trait: Trait) -> bool:
        size = trait.size(target.convention)
        is_small = size is not None and max(size) <= MAX_DIGITS
        return is_small and _is_readable_number(trait, target) and not surely_fits(trait)

    values = pc.cast(cells.plain_numbers(surely_fits, mark), arrow_type(scalar))
    if not cells.has(may_fit):
        return values
    return pc.coalesce(
        values, pc.cast(numbers.exactly_as(cells.plain_numbers(may_fit, mark), scalar), values.type)
    )


def _reason(text: str, trait: Trait, target: Target, column: str) -> Diagnostic:
    example = text if len(text) <= 60 else text[:60] + "…"
    is_of_kind = trait.kind == ("temporal" if target.scalar.is_temporal else "number")
    if is_of_kind and target.scalar != BOOLEAN and (setting := trait.missing_setting(target.convention)):
        return Code.AMBIGUOUS_VALUE(example=example, setting=setting)
    if _is_other_kind_of_time(trait, target):
        return Code.AMBIGUOUS_VALUE(example=example, setting="timezone")
    is_local = trait.zoned is False and trait.is_readable_date(target.convention)
    if (
        target.timezone
        and is_local
        and (trait.precision != "microsecond" or target.scalar == TIMESTAMP_MICROS)
    ):
        return Code.NO_SINGLE_UTC_TIME(example=example, timezone=target.timezone)
    if target.scalar.is_number and trait.kind == "number" and not has_unit(trait, target.unit):
        return Code.WRONG_UNIT(example=example, unit=target.unit or "none", column=column)
    return Code.WRONG_TYPE(example=example, type=str(target.scalar), column=column)
