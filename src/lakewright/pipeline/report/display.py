"""The template's filters: how values, counts and times are written."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal

from lakewright.words import counted

# Control codes, marks that reorder the text around them, and halves of characters.
_UNSEEN = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: object) -> object:
    """Spell out what a browser would hide or obey. The template's own markup passes."""
    if type(text) is not str:
        return text
    return _UNSEEN.sub(lambda match: ascii(match[0])[1:-1], text)


def value(cell: object, longest: int = 48) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    text = format(cell, "f") if isinstance(cell, Decimal) else str(cell)
    if not text.strip():
        text = f'"{text}"'
    return text if len(text) <= longest else f"{text[:longest]}…"


def number(count: int) -> str:
    return f"{count:,}"


def share(part: int, whole: int) -> str:
    """Never round to none or to all."""
    text = f"{part / whole:.0%}"
    if 0 < part < whole:
        return {"0%": "<1%", "100%": ">99%"}.get(text, text)
    return text


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M}"


FILTERS: dict[str, Callable[..., str]] = {
    "value": value,
    "number": number,
    "counted": counted,
    "share": share,
    "moment": moment,
}
