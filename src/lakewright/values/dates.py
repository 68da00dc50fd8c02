"""Recognise and parse dates and times in the layouts that people write."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.settings.date_formats import MONTHS, date_pattern

SPACES = " \t\r\n\u00a0\u202f\u2009"

_SECONDS = r"(?P<second>\d{2})(?:[.,](?P<fraction>\d{1,9}))?"
_HALF_AND_ZONE = (
    "(?:[ \u202f]?(?P<half>[ap])[.]?m[.]?)?"
    r" ?(?:(?P<utc>utc|gmt|z)|(?:utc|gmt)?(?P<zone>[+-]\d{2}(?::?\d{2})?))?"
)
_TIME = rf"(?:(?:t|,? +| at )(?P<hour>\d{{1,2}}):(?P<minute>\d{{2}})(?::{_SECONDS})?{_HALF_AND_ZONE})?"
_DOTTED_TIME = rf"[- ](?P<hour>\d{{1,2}})\.(?P<minute>\d{{2}})\.{_SECONDS}{_HALF_AND_ZONE}"
"""As Oracle and Db2 write it."""
_WEEKDAY = (
    r"(?:(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?"
    r"|(?:mon|diens|donners|frei|sams|sonn)tag|mittwoch|(?:lun|mar|mercre|jeu|vendre|same)di|dimanche"
    r"|lunes|martes|miércoles|jueves|viernes|sábado|domingo),? )?"
)
_YEAR, _MONTH, _DAY = r"(?P<year>\d{4})", r"(?P<month>\d{1,2})", r"(?P<day>\d{1,2})"
_RECENT_YEAR = r"(?P<recent_year>\d\d)"
_NAME = rf"(?P<month_name>{'|'.join(MONTHS)})\.?"
_ORDINAL = rf"{_DAY}(?:st|nd|rd|th|er|\.)?"


@dataclass(frozen=True, slots=True)
class DateFormat:
    pattern: str
    either_order: bool = False
    """The groups `day` and `month` may be the other way round."""
    usually_day_first: bool = False
    arrow_reads: Literal["local", "zoned"] | None = None
    """Arrow's own ISO 8601 parser takes the text, which is far quicker than the pattern."""


YEAR_FIRST = DateFormat(rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}{_TIME}")
_ISO_TIME = r"[T ]99:99(:99(\.9{1,6})?)?"
_ISO_SHAPES = {
    DateFormat(YEAR_FIRST.pattern, arrow_reads="local"): re.compile(rf"9999-99-99({_ISO_TIME})?"),
    DateFormat(YEAR_FIRST.pattern, arrow_reads="zoned"): re.compile(rf"9999-99-99{_ISO_TIME}(Z|[+-]99:99)"),
}
DOTTED_SHORT_YEAR = DateFormat(rf"(?P<day>\d\d)\.(?P<month>\d\d)\.{_RECENT_YEAR}{_TIME}")
"""Never month first, as 10.15.20 is more often a time or a version."""
_BUILT_IN = (
    YEAR_FIRST,
    DateFormat(rf"{_DAY}[-/]{_MONTH}[-/]{_YEAR}{_TIME}", either_order=True),
    DateFormat(rf"{_DAY}\. ?{_MONTH}\. ?{_YEAR}\.?{_TIME}", either_order=True, usually_day_first=True),
    DateFormat(rf"{_WEEKDAY}{_ORDINAL}(?:[-/ ]| de | of )?{_NAME}(?:[-/ ]|, | de )?{_YEAR}{_TIME}"),
    DateFormat(rf"{_WEEKDAY}{_NAME}[-/ ]{_ORDINAL}(?:[-/ ]|, ?){_YEAR}{_TIME}"),
    DateFormat(rf"{_WEEKDAY}{_NAME} +{_DAY}{_TIME} {_YEAR}"),
    DateFormat(rf"{_YEAR}\. ?{_MONTH}\. ?{_DAY}\.{_TIME}"),
    DateFormat(rf"{_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}{_TIME}"),
    DateFormat(rf"{_YEAR}[年년] ?{_MONTH}[月월] ?{_DAY}[日일]{_TIME}"),
    DateFormat(rf"{_DAY}[-/]{_MONTH}[-/]{_RECENT_YEAR}{_TIME}", either_order=True),
    DOTTED_SHORT_YEAR,
    DateFormat(rf"{_DAY}[- ]{_NAME}[- ]{_RECENT_YEAR}{_TIME}"),
    DateFormat(rf"{_DAY}-{_NAME}-{_YEAR}{_DOTTED_TIME}"),
    DateFormat(rf"{_DAY}-{_NAME}-{_RECENT_YEAR}{_DOTTED_TIME}"),
    DateFormat(rf"{_YEAR}-{_MONTH}-{_DAY}{_DOTTED_TIME}"),
)


def match_date_format(shape: str, date_formats: tuple[str, ...]) -> tuple[DateFormat, re.Match[str]] | None:
    """Find the first layout that a shape has: the user's own, then the built-in ones."""
    if "9" not in shape:
        return None
    lower = shape.strip(SPACES).lower()
    for date_format, pattern in _compiled(date_formats):
        if match := pattern.fullmatch(lower):
            if date_format is YEAR_FIRST:
                return next(
                    (iso for iso, form in _ISO_SHAPES.items() if form.fullmatch(shape)), date_format
                ), match
            return date_format, match
    return None


@cache
def _compiled(date_formats: tuple[str, ...]) -> list[tuple[DateFormat, re.Pattern[str]]]:
    formats = (*(DateFormat(date_pattern(notation)) for notation in date_formats), *_BUILT_IN)
    return [(date_format, re.compile(date_format.pattern, re.ASCII)) for date_format in formats]


MICROS = pa.timestamp("us")
_ZONED = pa.timestamp("us", "UTC")
_FIRST, _LAST = -62_135_596_800_000_000, 253_402_300_799_999_999  # the years 1 to 9999

_LEAP_YEAR = r"(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)"
_CALENDAR = (
    r"^(\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    rf"|{_LEAP_YEAR}-02-29)"
    r"T([01]\d|2[0-3]):[0-5]\d:[0-5]\d\.\d{6}[+-]([01]\d|2[0-3])[0-5]\d$"
)
_HOURS_OF_HALF_DAY = {
    f"{hour:02}{half}": f"{hour % 12 + shift:02}"
    for half, shift in (("a", 0), ("p", 12))
    for hour in range(1, 13)
}
_CENTURIES = {f"{year:02}": str(year + (2000 if year < 69 else 1900)) for year in range(100)}
_RECENT_YEARS = {f"{year:02}": str(2000 + year) for year in range(30)}


def parse_temporals(text: pa.Array, date_format: DateFormat, day_first: bool) -> pa.Array:
    """Return timestamps in microseconds, turned to UTC where they have an offset."""
    if date_format.arrow_reads:
        # One impossible date fails the whole cast; the pattern then finds which.
        with suppress(pa.ArrowInvalid):
            return within_years(pc.cast(text, _ZONED if date_format.arrow_reads == "zoned" else MICROS))
    distinct = pc.dictionary_encode(text)
    iso = _iso_text(distinct.dictionary, date_format, day_first)
    real = pc.if_else(pc.match_substring_regex(iso, _CALENDAR), iso, None)
    return within_years(pc.cast(real, _ZONED)).take(distinct.indices)


def within_years(timestamps: pa.Array) -> pa.Array:
    """Return the timestamps, with null for those outside the years 1 to 9999."""
    micros = timestamps.view(pa.int64())
    low, high = (bound.as_py() for bound in pc.min_max(micros).values())
    if low is not None and (low < _FIRST or high > _LAST):
        micros = pc.if_else(
            pc.and_(pc.greater_equal(micros, _FIRST), pc.less_equal(micros, _LAST)), micros, None
        )
    return micros.view(MICROS)


def _iso_text(text: pa.Array, date_format: DateFormat, day_first: bool) -> pa.Array:
    found = pc.extract_regex(pc.utf8_lower(pc.utf8_trim(text, SPACES)), f"^(?:{date_format.pattern})$")
    parts = dict(zip((field.name for field in found.type), found.flatten(), strict=True))

    def part(name: str, absent: str = "") -> pa.Array:
        return parts[name] if name in parts else pa.repeat(absent, len(text))

    def two_digits(name: str, absent: str = "") -> pa.Array:
        return pc.ascii_lpad(part(name, absent), 2, "0")

    if "recent_year" in parts:
        year = _look_up(parts["recent_year"], _RECENT_YEARS)
    else:
        year = parts["year"] if "year" in parts else _look_up(parts["short_year"], _CENTURIES)
    day, month = two_digits("day", "1"), two_digits("month")
    if "month_name" in parts:
        month = _look_up(parts["month_name"], {name: f"{number:02}" for name, number in MONTHS.items()})
    if date_format.either_order and not day_first:
        day, month = month, day
    hour = pc.if_else(
        pc.equal(part("half"), ""),
        two_digits("hour"),
        _look_up(pc.binary_join_element_wise(two_digits("hour"), part("half"), ""), _HOURS_OF_HALF_DAY),
    )
    # Digits past the sixth stay unless they are zeros, so that nanoseconds fail the calendar.
    fraction = pc.ascii_rpad(pc.ascii_rtrim(part("fraction"), "0"), 6, "0")
    offset = pc.replace_substring(part("zone"), ":", "")
    zone = pc.ascii_rpad(pc.if_else(pc.is_in(offset, pa.array(["", "z"])), "+", offset), 5, "0")
    time = (hour, ":", two_digits("minute"), ":", two_digits("second"), ".", fraction, zone)
    return pc.binary_join_element_wise(year, "-", month, "-", day, "T", *time, "")


def _look_up(keys: pa.Array, table: dict[str, str]) -> pa.Array:
    return pa.array(list(table.values())).take(pc.index_in(keys, pa.array(list(table))))
