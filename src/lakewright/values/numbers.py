"""Turn numbers as people write them into text that Arrow can cast, and check which fit a type."""

import re
from collections.abc import Collection
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.schema.types import INTEGER_BITS, MAX_DIGITS, Scalar
from lakewright.values.arrays import byte_table, translated
from lakewright.values.dates import SPACES
from lakewright.values.shapes import MINUS_SIGNS

_NEGATIVE = rf"^[^0-9]*[({MINUS_SIGNS[1:]}-]|-[^0-9]*$"
_BODY = r"^[^0-9]*?(?P<body>[.,]?[0-9](?:[^eE]*[0-9])?(?:[eE][+-]?[0-9]+)?)"
_ONLY_PADDED = re.compile(rf"[{SPACES}$€£¥]*-?[09.,'’{SPACES}$€£¥]+")
"""A shape whose value is its minus, digits and decimal mark, whatever stands around them."""
_MOST_PADDING = 6
_COMMA_AS_POINT = byte_table(b",", b".")
_WIDEST = pa.decimal256(2 * MAX_DIGITS, MAX_DIGITS)


def plain_text(text: pa.Array, mark: str, shapes: Collection[str]) -> pa.Array:
    """Rewrite ($1.234,50) as -1234.50, and 12.5% as 12.5e-2.

    Every value must be a number, and `shapes` are those of the values that Arrow cannot cast as they are.
    """
    padding = {each for shape in shapes for each in shape if each not in f"09-{mark}"}
    if len(padding) <= _MOST_PADDING and all(map(_ONLY_PADDED.fullmatch, shapes)):
        for each in padding:  # Each of these passes takes a twentieth of the time of the patterns below.
            text = pc.replace_substring(text, each, "")
        return translated(text, _COMMA_AS_POINT) if mark == "," else text
    body = pc.struct_field(pc.extract_regex(pc.replace_substring(text, "kr.", ""), _BODY), 0)
    digits = pc.replace_substring_regex(body, f"[^0-9eE{mark}+-]", "")
    sign = pc.if_else(pc.match_substring_regex(text, _NEGATIVE), "-", "")
    shift = pc.if_else(pc.match_substring(text, "%"), "e-2", "")
    return pc.binary_join_element_wise(sign, pc.replace_substring(digits, ",", "."), shift, "")


def at_most(plain: pa.Array, bound: int) -> pa.Array:
    """Say which whole numbers lie from -bound - 1 to bound."""
    values = pc.cast(plain, pa.decimal128(MAX_DIGITS))
    return pc.and_(pc.less_equal(values, Decimal(bound)), pc.greater_equal(values, Decimal(-bound - 1)))


def survives_double(plain: pa.Array, doubles: pa.Array) -> pa.Array:
    """Say which numbers their doubles print back with the same digits."""
    printed = pc.cast(doubles, pa.string())
    same = pc.equal(plain, printed)
    if not same.false_count:
        return same
    differs = pc.fill_null(pc.invert(same), False)
    same_digits = pc.equal(_significant(plain.filter(differs)), _significant(printed.filter(differs)))
    return pc.replace_with_mask(same, differs, same_digits)


def _significant(plain: pa.Array) -> pa.Array:
    return pc.ascii_trim(pc.replace_substring_regex(plain, r"[eE].*|[.-]", ""), "0")


def exactly_as(plain: pa.Array, scalar: Scalar) -> pa.Array:
    """Cast to a whole or decimal type value by value, with null for what it cannot hold."""
    values = pc.cast(plain, _WIDEST)
    if scalar.name == "decimal":
        high = Decimal((0, (9,) * scalar.precision, -scalar.scale))
        low = high.copy_negate()
    else:
        high = Decimal(2 ** (INTEGER_BITS[scalar.name] - 1) - 1)
        low = -high - 1
    in_range = pc.and_(
        pc.greater_equal(values, pa.scalar(low, _WIDEST)), pc.less_equal(values, pa.scalar(high, _WIDEST))
    )
    unrounded = pc.equal(values, pc.round(values, scalar.scale, round_mode="towards_zero"))
    return pc.if_else(pc.and_(in_range, unrounded), values, None)
