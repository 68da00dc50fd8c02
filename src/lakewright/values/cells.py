"""Label every value of a text column with its trait, with no Python per value."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.schema.contract import Convention
from lakewright.values import numbers
from lakewright.values.arrays import byte_table, translated
from lakewright.values.dates import DOTTED_SHORT_YEAR, MICROS, DateFormat, parse_temporals
from lakewright.values.shapes import trait_of
from lakewright.values.traits import PLACEHOLDER, TEXT, UNREADABLE_SHORT_YEAR, Trait

Test = Callable[[Trait], object]

_NINES = byte_table(b"012345678", b"9" * 9)
_ADDRESS = r"^\s*((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(\.|\s*$)){4}$"
_PROBED_VALUES = 256
_NO_MONTH_OR_DAY = r"^\s*\d+[-/.](0+|3[2-9]|[4-9]\d)[-/.]"
_RECENT_YEAR_AND_MONTH = r"^\s*[0-2]\d[-/.](0?[1-9]|1[0-2])[-/.]"
_ZERO_DATE = r"^\s*(0000[-/.]00[-/.]00|00[-/.]00[-/.]0000)([ T][0:.]+Z?)?\s*$"


class _Group(NamedTuple):
    shape: str
    trait: Trait


class Cells:
    """A column of text with each value's trait.

    Values are grouped by shape, and a group is split where their digits give them different traits.
    """

    def __init__(
        self,
        text: pa.Array,
        date_formats: tuple[str, ...] = (),
        placeholders: bool = True,
        quoted: pa.Array | None = None,
    ) -> None:
        self.text = text = unsliced(text)
        self._temporals: dict[bool, pa.Array] = {}
        self._examples: pa.Array | None = None
        self._numbers: dict[str, tuple[pa.Array, pa.Array]] = {}
        shapes, self._labels = _distinct(translated(text, _NINES))
        self._groups = []
        for shape in shapes:
            trait = trait_of(shape, date_formats)
            self._groups.append(_Group(shape, TEXT if trait is PLACEHOLDER and not placeholders else trait))
        self._check_calendar(placeholders)
        self._check_short_years()
        self._find_leading_zeros()
        self._read_exponents()
        self._check_long_numbers()
        if self.has(lambda trait: trait.address):
            self._set_field(lambda trait: trait.address, "address", pc.match_substring_regex(text, _ADDRESS))
        if quoted is not None and quoted.true_count:
            self._set_field(_is_number, "quoted", quoted)

    @property
    def traits(self) -> list[Trait]:
        return [group.trait for group in self._groups]

    def has(self, test: Test) -> bool:
        return any(test(group.trait) for group in self._groups)

    def count(self) -> Counter[Trait]:
        if len(self._groups) == 1:
            return Counter({self._groups[0].trait: len(self.text) - self.text.null_count})
        counts: Counter[Trait] = Counter()
        labels, sizes = (part.to_pylist() for part in pc.value_counts(self._labels).flatten())
        for label, size in zip(labels, sizes, strict=True):
            if label is not None:
                counts[self._groups[label].trait] += size
        return counts

    def example(self, trait: Trait) -> str:
        label = next(label for label, group in enumerate(self._groups) if group.trait == trait)
        if not self._examples:
            firsts = pc.index_in(pa.arange(0, len(self._groups)).cast(pa.int32()), self._labels)
            self._examples = self.text.take(firsts)
        return str(self._examples[label].as_py())

    def traits_at(self, rows: pa.Array) -> list[Trait]:
        return [self._groups[label].trait for label in self._labels.take(rows).to_pylist()]

    def where(self, test: Test) -> pa.Array:
        """Say which values have a trait that passes the test. A null does not."""
        verdicts = pa.array([bool(test(group.trait)) for group in self._groups], pa.bool_())
        passes = pc.take(verdicts, self._labels, boundscheck=False)
        return pc.fill_null(passes, False) if passes.null_count else passes

    def only(self, test: Test) -> pa.Array:
        """Return the text, with null for the values whose trait fails the test."""
        return self._only(test, self.text)

    def _only(self, test: Test, values: pa.Array) -> pa.Array:
        if all(test(group.trait) for group in self._groups):
            return values
        validity = self.where(test).buffers()[1]  # and the values need no copy
        return pa.Array.from_buffers(values.type, len(values), [validity, *values.buffers()[1:]])

    def plain_numbers(self, test: Test, mark: str) -> pa.Array:
        """Return the numbers that pass the test as text that Arrow can cast, and null for the rest."""

        def needs_rewriting(trait: Trait) -> object:
            return test(trait) and not (trait.plain and (mark == "." or trait.point == trait.comma))

        text = self.only(test)
        shapes = {shape for shape, trait in self._groups if needs_rewriting(trait)}
        return numbers.plain_text(text, mark, shapes) if shapes else text

    def doubles(self, test: Test, mark: str) -> pa.Array:
        """Return the numbers that pass the test as doubles, and null for the rest."""
        return self._only(test, self._all_numbers(mark)[1])

    def _all_numbers(self, mark: str) -> tuple[pa.Array, pa.Array]:
        """Return the numbers with this decimal mark as plain text and as doubles, for proving and casting."""
        if mark not in self._numbers:
            plain = self.plain_numbers(lambda trait: trait.size(Convention(mark)), mark)
            self._numbers[mark] = plain, pc.cast(plain, pa.float64())
        return self._numbers[mark]

    def booleans(self) -> pa.Array:
        """Return true and false, and null for the rest."""
        truths = ["t" in shape.lower() if trait.kind == "boolean" else None for shape, trait in self._groups]
        return pa.array(truths, pa.bool_()).take(self._labels)

    def timestamps(self, day_first: bool) -> pa.Array:
        """Return the dates and times in this order of day and month, and null for the rest."""
        if day_first not in self._temporals:
            formats = {group.trait.date_format for group in self._groups if group.trait.date_format}
            parsed = [self._parse(date_format, day_first) for date_format in formats]
            if len(parsed) != 1:
                parsed = [pc.coalesce(*parsed, pa.nulls(len(self.text), MICROS))]
            self._temporals[day_first] = parsed[0]
            if not any(date_format.either_order for date_format in formats):
                self._temporals[not day_first] = parsed[0]
        return self._temporals[day_first]

    def _parse(self, date_format: DateFormat, day_first: bool) -> pa.Array:
        return parse_temporals(
            self.only(lambda trait: trait.date_format == date_format), date_format, day_first
        )

    def _split(self, test: Test, keys: pa.Array, refine: Callable[[_Group, Any], _Group]) -> None:
        """Split the groups by a key, and refine the new groups whose trait passes the test."""
        values, indices = _encoded(keys)
        pairs = list(range(len(self._groups)))
        if len(values) > 1:
            width = pa.scalar(len(values), pa.int32() if len(values) * len(pairs) < 2**31 else pa.int64())
            pairs, self._labels = _renumbered(pc.add(pc.multiply(self._labels, width), indices))
        groups = []
        for pair in pairs:
            group = self._groups[pair // len(values)]
            groups.append(refine(group, values[pair % len(values)]) if test(group.trait) else group)
        self._groups = groups

    def _set_field(self, test: Test, fact: str, values: pa.Array) -> None:
        """Set one field of the traits that pass the test, from a value for each cell."""
        self._split(
            test, values, lambda group, value: group._replace(trait=replace(group.trait, **{fact: value}))
        )

    def _restore_digits(self, test: Test, keys: pa.Array, restore: Callable[[str, Any], str]) -> None:
        """Put real digits back into the shapes whose trait passes the test."""

        def refine(group: _Group, key: Any) -> _Group:
            shape = restore(group.shape, key)
            return _Group(shape, trait_of(shape))

        self._split(test, keys, refine)

    def _check_calendar(self, placeholders: bool) -> None:
        """Find the dates that do not exist, and in which orders of day and month the others do."""
        if not self.has(lambda trait: trait.date_format):
            return
        day_first, month_first = self.timestamps(True), self.timestamps(False)
        either = day_first if day_first is month_first else pc.coalesce(day_first, month_first)
        if either.null_count > self.text.null_count:
            if placeholders:
                is_zero = pc.match_substring_regex(self.text, _ZERO_DATE)
                self._split(lambda trait: trait.date_format, is_zero, _null_if_zero)
            self._split(lambda trait: trait.date_format, pc.is_valid(either), _unless_impossible)
        if day_first is not month_first:
            self._set_field(_has_either_order, "day_first", pc.is_valid(day_first))
            self._set_field(_has_either_order, "month_first", pc.is_valid(month_first))
            differs = pc.fill_null(pc.not_equal(day_first, month_first), True)
            self._set_field(_has_either_order, "order_matters", differs)
        if self.has(_is_fine):
            coarse = pc.equal(either, pc.floor_temporal(either, unit="millisecond"))
            self._set_field(_is_fine, "precision", pc.if_else(coarse, "millisecond", "microsecond"))

    def _check_short_years(self) -> None:
        """Find the two-digit years that could come first, and what is no date in any order, as 18.00.00."""
        if self.has(lambda trait: trait.short_year):
            is_no_date = pc.match_substring_regex(self.text, _NO_MONTH_OR_DAY)
            self._split(lambda trait: trait.short_year, is_no_date, _text_if)
            year_first = pc.match_substring_regex(self.text, _RECENT_YEAR_AND_MONTH)
            self._split(lambda trait: trait.short_year and trait.date_format, year_first, _with_year_first)

    def _find_leading_zeros(self) -> None:
        if not self.has(_is_number):
            return
        spelt_out = (shape for shape, trait in self._groups if _is_number(trait) and not trait.plain)
        if not all(shape.startswith(("9", "-9")) for shape in spelt_out):
            zero_led = pc.match_substring_regex(self.text, "^[^0-9]*0")
        else:
            zero_led = pc.starts_with(self.text, "0")
            if any(shape.startswith("-") for shape, _ in self._groups):
                zero_led = pc.or_(zero_led, pc.starts_with(self.text, "-0"))
        if zero_led.true_count:
            self._restore_digits(_is_number, zero_led, lambda shape, led: shape.replace("9", "0", int(led)))

    def _read_exponents(self) -> None:
        if self.has(lambda trait: trait.exponent):
            exponents = pc.struct_field(pc.extract_regex(self.text, "[eE][+-]?(?P<digits>[0-9]{1,3})"), 0)
            self._restore_digits(
                lambda trait: trait.exponent,
                exponents,
                lambda shape, real: re.sub(r"9+(?=\D*$)", real, shape),
            )

    def _check_long_numbers(self) -> None:
        """Work out from their digits which long numbers fit a bigint, and which a double holds exactly."""
        for mark in ".,":
            self._prove(mark, "fits_bigint", self._fit_bigint)
            self._prove(mark, "survives_double", self._survive_double)

    def _fit_bigint(self, test: Test, mark: str) -> pa.Array:
        return numbers.at_most(self.plain_numbers(test, mark), 2**63 - 1)

    def _survive_double(self, test: Test, mark: str) -> pa.Array:
        plain, _ = self._all_numbers(mark)
        return numbers.survives_double(plain, self.doubles(test, mark))

    def _prove(self, mark: str, claim: str, check: Callable[[Test, str], pa.Array]) -> None:
        """Set the field `claim` by `check`, for the numbers with this decimal mark where it is unknown."""

        def in_doubt(trait: Trait) -> bool:
            return getattr(trait, claim) is None and (mark == ".") == bool(trait.point)

        if self.has(in_doubt):
            self._set_field(in_doubt, claim, pc.fill_null(check(in_doubt, mark), True))


def unsliced(text: pa.Array) -> pa.Array:
    """Copy a slice of strings, so that it starts where its buffers do.

    On a slice, if_else with a null also gives garbage in pyarrow 22 and 23.
    """
    return pa.concat_arrays([text]) if text.offset else text


def _is_number(trait: Trait) -> bool:
    return trait.kind in ("number", "code")


def _has_either_order(trait: Trait) -> bool:
    return trait.date_format is not None and trait.date_format.either_order


def _is_fine(trait: Trait) -> bool:
    return trait.precision == "microsecond"


def _unless_impossible(group: _Group, in_calendar: bool) -> _Group:
    """Reclassify a date that does not exist: as text, or as a number if it only matched %Y%m%d."""
    if in_calendar:
        return group
    if group.trait.short_year:
        return group._replace(trait=UNREADABLE_SHORT_YEAR)
    trait = trait_of(group.shape)
    return group._replace(trait=trait if _is_number(trait) else TEXT)


def _null_if_zero(group: _Group, is_zero: bool) -> _Group:
    return group._replace(trait=PLACEHOLDER) if is_zero else group


def _text_if(group: _Group, is_text: bool) -> _Group:
    return group._replace(trait=TEXT) if is_text else group


def _with_year_first(group: _Group, year_first: bool) -> _Group:
    trait = replace(group.trait, year_first=True, order_matters=True) if year_first else group.trait
    if trait.date_format is DOTTED_SHORT_YEAR:
        trait = replace(trait, month_first=False, order_matters=True)
    return group._replace(trait=trait)


def _encoded(keys: pa.Array) -> tuple[list[Any], pa.Array | None]:
    """Return the distinct keys and, if there are several, which of them each value has."""
    if keys.type == pa.bool_():
        if keys.true_count in (0, len(keys)):
            return [bool(keys.true_count)], None
        return [False, True], pc.cast(pc.fill_null(keys, False) if keys.null_count else keys, pa.int32())
    encoded = pc.dictionary_encode(keys, null_encoding="encode")
    return encoded.dictionary.to_pylist(), encoded.indices


def _renumbered(labels: pa.Array) -> tuple[list[int], pa.Array]:
    """Return the labels that occur, and for each value the position of its own among them."""
    used = [label for label in pc.unique(labels).to_pylist() if label is not None]
    if not used or max(used) > len(labels):
        return used, pc.index_in(labels, pa.array(used, labels.type))
    # Looking them up is five times as quick as hashing them again.
    positions = [0] * (max(used) + 1)
    for position, label in enumerate(used):
        positions[label] = position
    return used, pc.take(pa.array(positions, pa.int32()), labels, boundscheck=False)


def _distinct(shapes: pa.Array) -> tuple[list[str], pa.Array]:
    """Return the shapes, and which of them each value has. Dates and codes often have just one."""
    probe = shapes[:_PROBED_VALUES]
    is_promising = len(shapes) > len(probe) and not shapes.null_count and len(pc.unique(probe)) == 1
    if is_promising and not pc.equal(shapes, shapes[0]).false_count:
        return [shapes[0].as_py()], pa.repeat(pa.scalar(0, pa.int32()), len(shapes))
    encoded = pc.dictionary_encode(shapes)
    return encoded.dictionary.to_pylist(), encoded.indices
