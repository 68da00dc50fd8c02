"""The ways in which people write dates, as patterns over lower-case text."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Literal

from lakewright.date_formats import date_pattern

SPACES = " \t\r\n\u00a0\u202f\u2009"

_MONTH_NAMES = (
    "january jan januar jänner janvier janv enero ene gennaio gen januari janeiro",
    "february feb februar février fevrier févr fév febrero febbraio februari fevereiro fev",
    "march mar märz mär mrz mars marzo maart mrt março",
    "april apr avril avr abril abr aprile",
    "may mai mayo maggio mag mei maio",
    "june jun juni juin junio giugno giu junho",
    "july jul juli juillet juil julio luglio lug julho",
    "august aug août aout agosto ago augustus",
    "september sep sept septembre septiembre settembre set setembro",
    "october oct oktober okt octobre octubre ottobre ott outubro out",
    "november nov novembre noviembre novembro",
    "december dec dezember dez décembre decembre déc diciembre dic dicembre dezembro",
)
MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}

_TIME = (
    r"(?:(?:t|,? +| at )(?P<hour>\d{1,2}):(?P<minute>\d{2})"
    r"(?::(?P<second>\d{2})(?:[.,](?P<fraction>\d{1,9}))?)?"
    "(?:[ \u202f]?(?P<half>[ap])[.]?m[.]?)?"
    r" ?(?:(?:utc|gmt|z)|(?:utc|gmt)?(?P<zone>[+-]\d{2}(?::?\d{2})?))?)?"
)
_WEEKDAY = (
    r"(?:(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?"
    r"|(?:mon|diens|donners|frei|sams|sonn)tag|mittwoch|(?:lun|mar|mercre|jeu|vendre|same)di|dimanche"
    r"|lunes|martes|miércoles|jueves|viernes|sábado|domingo),? )?"
)
_YEAR, _MONTH, _DAY = r"(?P<year>\d{4})", r"(?P<month>\d{1,2})", r"(?P<day>\d{1,2})"
_NAME = rf"(?P<month_name>{'|'.join(MONTHS)})\.?"
_ORDINAL = rf"{_DAY}(?:st|nd|rd|th|er|\.)?"


@dataclass(frozen=True, slots=True)
class Layout:
    pattern: str
    either_order: bool = False
    """The groups `day` and `month` may be the other way round."""
    usually_day_first: bool = False
    arrow_reads: Literal["local", "zoned"] | None = None
    """Arrow's own ISO 8601 parser takes the text, which is far quicker than the pattern."""


YEAR_FIRST = Layout(rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}{_TIME}")
_ISO_TIME = r"[T ]99:99(:99(\.9{1,6})?)?"
_ISO_SHAPES = {
    Layout(YEAR_FIRST.pattern, arrow_reads="local"): re.compile(rf"9999-99-99({_ISO_TIME})?"),
    Layout(YEAR_FIRST.pattern, arrow_reads="zoned"): re.compile(rf"9999-99-99{_ISO_TIME}(Z|[+-]99:99)"),
}
SHORT_YEAR = Layout(
    rf"(?:\d\d?[-/]\d\d?[-/]|\d\d\.\d\d\.|\d\d?[- ](?:{'|'.join(MONTHS)})[- ])\d\d{_TIME}",
)
_BUILT_IN = (
    YEAR_FIRST,
    Layout(rf"{_DAY}[-/]{_MONTH}[-/]{_YEAR}{_TIME}", either_order=True),
    Layout(rf"{_DAY}\. ?{_MONTH}\. ?{_YEAR}\.?{_TIME}", either_order=True, usually_day_first=True),
    Layout(rf"{_WEEKDAY}{_ORDINAL}(?:[-/ ]| de | of )?{_NAME}(?:[-/ ]|, | de )?{_YEAR}{_TIME}"),
    Layout(rf"{_WEEKDAY}{_NAME}[-/ ]{_ORDINAL}(?:[-/ ]|, ?){_YEAR}{_TIME}"),
    Layout(rf"{_WEEKDAY}{_NAME} +{_DAY}{_TIME} {_YEAR}"),
    Layout(rf"{_YEAR}\. ?{_MONTH}\. ?{_DAY}\.{_TIME}"),
    Layout(rf"{_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}{_TIME}"),
    Layout(rf"{_YEAR}[年년] ?{_MONTH}[月월] ?{_DAY}[日일]{_TIME}"),
    SHORT_YEAR,
)


def match_layout(shape: str, date_formats: tuple[str, ...]) -> tuple[Layout, re.Match[str]] | None:
    """Find the first layout that a shape has: the user's own, then the built-in ones."""
    if "9" not in shape:
        return None
    lower = shape.strip(SPACES).lower()
    for layout, pattern in _compiled(date_formats):
        if match := pattern.fullmatch(lower):
            if layout is YEAR_FIRST:
                return next(
                    (iso for iso, form in _ISO_SHAPES.items() if form.fullmatch(shape)), layout
                ), match
            return layout, match
    return None


@cache
def _compiled(date_formats: tuple[str, ...]) -> list[tuple[Layout, re.Pattern[str]]]:
    layouts = (*(Layout(date_pattern(date_format)) for date_format in date_formats), *_BUILT_IN)
    return [(layout, re.compile(layout.pattern, re.ASCII)) for layout in layouts]
