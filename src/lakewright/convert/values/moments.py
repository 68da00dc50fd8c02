"""Parse dates and times of one layout, with null for what is not in the calendar."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.convert.values.layouts import MONTHS, SPACES, Layout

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


def parse_moments(text: pa.Array, layout: Layout, day_first: bool) -> pa.Array:
    """Return timestamps in microseconds, turned to UTC where they have an offset."""
    if layout.arrow_reads:
        # One impossible date fails the whole cast; the pattern then finds which.
        with suppress(pa.ArrowInvalid):
            return _within_years(pc.cast(text, _ZONED if layout.arrow_reads == "zoned" else MICROS))
    distinct = pc.dictionary_encode(text)
    iso = _iso_text(distinct.dictionary, layout, day_first)
    real = pc.if_else(pc.match_substring_regex(iso, _CALENDAR), iso, None)
    return _within_years(pc.cast(real, _ZONED)).take(distinct.indices)


def _within_years(moments: pa.Array) -> pa.Array:
    micros = moments.view(pa.int64())
    low, high = (bound.as_py() for bound in pc.min_max(micros).values())
    if low is not None and (low < _FIRST or high > _LAST):
        micros = pc.if_else(
            pc.and_(pc.greater_equal(micros, _FIRST), pc.less_equal(micros, _LAST)), micros, None
        )
    return micros.view(MICROS)


def _iso_text(text: pa.Array, layout: Layout, day_first: bool) -> pa.Array:
    found = pc.extract_regex(pc.utf8_lower(pc.utf8_trim(text, SPACES)), f"^(?:{layout.pattern})$")
    parts = dict(zip((field.name for field in found.type), found.flatten(), strict=True))

    def part(name: str, absent: str = "") -> pa.Array:
        return parts[name] if name in parts else pa.repeat(absent, len(text))

    def two_digits(name: str, absent: str = "") -> pa.Array:
        return pc.ascii_lpad(part(name, absent), 2, "0")

    year = parts["year"] if "year" in parts else _look_up(parts["short_year"], _CENTURIES)
    day, month = two_digits("day", "1"), two_digits("month")
    if "month_name" in parts:
        month = _look_up(parts["month_name"], {name: f"{number:02}" for name, number in MONTHS.items()})
    if layout.either_order and not day_first:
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
