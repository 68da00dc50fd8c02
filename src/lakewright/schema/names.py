"""Turn headers into column names, and tell when two headers are the same."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from typing import Literal, NamedTuple

SOURCE_COLUMN = "_source_file"
LINE_COLUMN = "_source_line"
SHEET_COLUMN = "_source_sheet"
LOADED_AT_COLUMN = "_loaded_at"
STAGING_COLUMNS = (SHEET_COLUMN, LINE_COLUMN)
MetadataName = Literal["line", "sheet", "loaded_at"]
_MAX_BYTES = 255
_UNACCENTED = str.maketrans(
    {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "đ": "d", "ð": "d", "þ": "th", "ł": "l", "ħ": "h", "ı": "i"}
)


class Heading(NamedTuple):
    """A header, and the cleaned name that it owns."""

    header: str
    cleaned: str


@lru_cache(maxsize=1 << 14)
def safe_name(text: str) -> str:
    """Return the `safe` name, which is empty if the text has no letter or digit."""
    name = "_".join(_words(text))
    return _shorten(f"_{name}" if name[:1].isdigit() else name)


def worksheet_key(worksheet: str) -> str:
    return safe_name(worksheet).lstrip("_") or "sheet"


def worksheet_table(folder: str, worksheet: str) -> str:
    return safe_name(f"{folder}_{worksheet_key(worksheet)}")


def clean(header: str, style: str, position: int) -> str:
    if style == "minimal" and header.strip():
        return _shorten(re.sub(r"[ ,;{}()=\t\r\n]+", "_", header.lower()))
    return safe_name(header) or f"col{position}"


@lru_cache(maxsize=1 << 16)
def identity(header: str) -> str:
    """Return what is left of a header without case, spacing and punctuation."""
    # Digits stay apart, so that "Q1 1" is not "Q11".
    letters = re.sub(r"(?<!\d)_|_(?!\d)", "", "_".join(_words(header)))
    signs = sorted({sign for sign in header if sign in "%‰" or unicodedata.category(sign) == "Sc"})
    return letters + "".join(signs) or header.strip()


def assign(headers: Sequence[tuple[str, int]], owners: list[Heading], style: str) -> list[str]:
    """Give a sheet's headers, with their positions, their cleaned names. New owners join `owners`."""
    shown = [header if header.strip() else f"col{position}" for header, position in headers]
    names: dict[int, str] = {}
    taken: set[str] = set()
    for likeness in (str, identity):
        free: dict[str, list[str]] = {}
        for owner in reversed(owners):
            if owner.cleaned not in taken:
                free.setdefault(likeness(owner.header), []).append(owner.cleaned)
        for index, header in enumerate(shown):
            if index not in names and (candidates := free.get(likeness(header))):
                names[index] = candidates.pop()
                taken.add(names[index])

    wanted = {
        index: clean(shown[index], style, headers[index][1])
        for index in range(len(shown))
        if index not in names
    }
    taken = {owner.cleaned for owner in owners} | {SOURCE_COLUMN, LOADED_AT_COLUMN, *STAGING_COLUMNS}
    natural = set(wanted.values())
    suffixes = {name: count(2) for name in natural}
    for index, name in wanted.items():
        chosen = name
        while chosen in taken or (chosen != name and chosen in natural):
            suffix = f"_{next(suffixes[name])}"
            chosen = _shorten(name, _MAX_BYTES - len(suffix)) + suffix
        names[index] = chosen
        taken.add(chosen)
        owners.append(Heading(shown[index], chosen))
    return [names[index] for index in range(len(shown))]


def _words(text: str) -> list[str]:
    kept = []
    after_latin = False
    # Symbols go first, because ™ and № would decompose into letters.
    lettered = "".join(" " if unicodedata.category(each)[0] == "S" else each for each in text)
    for character in unicodedata.normalize("NFKD", lettered).lower().translate(_UNACCENTED):
        category = unicodedata.category(character)
        if category == "Cf" or (category[0] == "M" and after_latin):
            continue
        after_latin = character.isascii()
        kept.append(character if category[0] in "LMN" else " ")
    return unicodedata.normalize("NFC", "".join(kept)).split()


def _shorten(name: str, size: int = _MAX_BYTES) -> str:
    encoded = name.encode()
    return name if len(encoded) <= size else encoded[:size].decode(errors="ignore").rstrip("_")
