"""A trait is all that typing needs to know about a value. Many values share one."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from lakewright.convert.values.layouts import Layout

Kind = Literal["blank", "placeholder", "boolean", "number", "moment", "code", "text"]
"""A code is digits that a number would change: 007, +4915100000001, 12E3."""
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
    fits_bigint: bool | None = True
    """None, here and below, while the digits have not been looked at."""
    survives_double: bool | None = True
    address: bool = False
    """Four groups of digits between dots, which may as well be an IP address."""
    quoted: bool = False
    """A JSON string, which is a number only if the settings say so."""

    layout: Layout | None = None
    short_year: bool = False
    day_first: bool = True
    """The date is in the calendar if its day comes first."""
    month_first: bool = True
    order_matters: bool = False
    fineness: Fineness = "day"

    @property
    def is_null(self) -> bool:
        """Null in a typed column, though kept in a column of text."""
        return self.kind in ("blank", "placeholder")

    @property
    def has_two_readings(self) -> bool:
        """As 1.234 has, by the decimal mark."""
        return bool(self.point and self.comma) and self.point != self.comma

    @property
    def is_text(self) -> bool:
        return self.kind in ("text", "code") or self.quoted


BLANK = Trait("blank")
PLACEHOLDER = Trait("placeholder")
FLAG = Trait("boolean")
TEXT = Trait("text")
