"""A trait is all that typing needs to know about a value. Many values share one."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from lakewright.convert.values.layouts import Layout

Kind = Literal["blank", "placeholder", "boolean", "number", "moment", "code", "text"]
Fineness = Literal["day", "millisecond", "microsecond"]


class Size(NamedTuple):
    """The digits that a number needs before and after its decimal mark."""

    whole: int
    fraction: int


@dataclass(frozen=True, slots=True)
class Trait:
    kind: Kind
    plain: bool = False
    """Arrow can cast the text as it stands."""

    point: Size | None = None
    """A number's size if its decimal mark is a point; None if it cannot be read that way."""
    comma: Size | None = None
    unit: str = ""
    """A currency sign or %."""
    exponent: bool = False
    fits_bigint: bool = True
    survives_double: bool = True
    quoted: bool = False
    """A JSON string, which is a number only if the settings say so."""

    layout: Layout | None = None
    short_year: bool = False
    day_first: bool = True
    """The date is in the calendar if its day comes first."""
    month_first: bool = True
    order_matters: bool = False
    fineness: Fineness = "day"


BLANK = Trait("blank")
PLACEHOLDER = Trait("placeholder")
FLAG = Trait("boolean")
CODE = Trait("code")
"""Digits that a number would change: 007, +4915100000001, 12E3."""
TEXT = Trait("text")
