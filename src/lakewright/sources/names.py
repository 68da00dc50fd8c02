"""What the names of files say: their dates, their order, and which is a copy of which."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from lakewright.schema.names import identity
from lakewright.settings.date_formats import MONTHS
from lakewright.zones import folder_keys, path_columns

_COPY_MARK = re.compile(r"\(\d+\)|(?<![a-z])(?:copy(?: of)?|kopie|copie|copia|bak|backup)(?![a-z])(?: \d+)?")
_CORRECTION_MARK = re.compile(r"(?<![a-z])(?:corrected|revised|amended|korrigiert)(?![a-z])")
_VERSION_MARK = re.compile(r"(?: ?\(\d+\)|[-_ ]+(?:v\d+|final|new|updated|fixed|copy))+\Z")
_COMPRESSION = re.compile(r"\.(?:gz|bz2|zst|xz)\Z", re.IGNORECASE)
_ENDINGS = re.compile(r"(?:\.[a-z]\w{0,6})+\Z")
_WITHIN_ARCHIVE = re.compile(r"(.*?\.(?:zip|tgz|tar(?:\.\w+)?))/(.+)", re.IGNORECASE)
_SPELT_DATE = re.compile(
    rf"(?<![^\W_])(?:(?P<before>\d\d?)[-_. ]*)?(?P<month>{'|'.join(MONTHS)})(?![^\W\d_])"
    r"(?:[-_. ]*(?P<after>\d\d?)(?!\d))?(?:[-_., ]*(?P<year>\d{4})(?!\d))?"
)
_KEYED_NAME = re.compile(r"([^/]+)\.keyed\b[^/]*\Z")
_YEAR, _MONTH, _DAY = r"((?:19[7-9]|20\d)\d)", r"(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_ANOTHER_DATE = r"20[0-4]\d(?:[-_.]\d\d[-_.]|0[1-9]|1[0-2])[0-3]\d(?!\d)"
_CLOCK = r"(?:[01]\d|2[0-3])(?:[-_:.h]?[0-5]\d){1,2}(?:[._]?\d{1,9})?"
_TIME = rf"(?:[-_ T]?(?!{_ANOTHER_DATE})({_CLOCK})|/(?:hour=)?([01]\d|2[0-3])(?=/))?"
_NO_YEAR_BEFORE_A_TIME = r"(?<!\d[-.]\d\d[-.](?=\d{4}_))"  # 15-01-2026_10-30 is not the 30th of October.
_DATE = re.compile(
    rf"(?<!\d){_NO_YEAR_BEFORE_A_TIME}{_YEAR}"
    rf"(?:{_MONTH}{_DAY}|(?:[-_./]|/month=){_MONTH}(?:(?:[-_./]|/day=){_DAY})?){_TIME}(?!\d)"
)
_DAY_FIRST = re.compile(rf"(?<![\d.]){_DAY}\.{_MONTH}\.{_YEAR}(?!\d)")
_PART = re.compile(r"(?<![a-z])(?:part|page|chunk)[-_ ]?\d+", re.IGNORECASE)


def keyed_name(source: str) -> str:
    """Return the `x` of "x.keyed.csv", a name that always stands for the same rows. Others have none."""
    keyed = _KEYED_NAME.match(source.rpartition("/")[2])
    return keyed[1] if keyed else ""


class Content(NamedTuple):
    """What makes two files the same: their bytes, the columns that their paths give, and any keyed name."""

    digest: str
    columns: tuple[tuple[str, str | None], ...]
    keyed_name: str

    @classmethod
    def of(cls, source: str, digest: str, pattern: str | None = None) -> "Content":
        """The columns are those of key=value folders, and of the `path_columns` pattern if it is given."""
        columns = list(folder_keys(source).items() if "=" in source else ())
        if pattern:
            within = _WITHIN_ARCHIVE.match(source)
            path, member = within.groups() if within else (source, None)
            columns += (path_columns(path, pattern, member) or {}).items()
        in_order = sorted(((identity(name), value) for name, value in columns), key=str)
        return cls(digest, tuple(in_order), keyed_name(source))

    def is_refiled_as(self, other: "Content") -> bool:
        """Say whether the other is this content with other columns, such as year=2024/ where it had none."""
        is_equal = (self.digest, self.keyed_name) == (other.digest, other.keyed_name)
        return is_equal and dict(self.columns).keys() != dict(other.columns).keys()


def natural_order(source: str) -> tuple[list[object], str]:
    """Sort v2 before v10, and jan.csv before "jan v2.csv" and feb.csv, whatever the case."""
    pieces = re.split(r"(\d+)", _SPELT_DATE.sub(_in_digits, _ENDINGS.sub("", source.casefold())))
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], source


def _in_digits(spelt: re.Match[str]) -> str:
    """Rewrite "5 jan 2026" so that it sorts. A number on each side of the month is a day and a year."""
    before, after = spelt["before"], spelt["after"]
    return f"{spelt['year'] or (before and after) or 0}-{MONTHS[spelt['month']]}-{before or after or 0}"


def without_version(source: str) -> str:
    """Return what "jan.csv", "jan v2.csv" and "jan_final (1).xlsx" have in common."""
    return _VERSION_MARK.sub("", _ENDINGS.sub("", source.casefold()))


def is_named_as_copy(source: str, original: str) -> bool:
    """Say whether a name is such as "jan (1).csv", "jan - Copy.csv" or "backup/jan.csv" beside "jan.csv"."""
    if len(_COPY_MARK.findall(source.casefold())) <= len(_COPY_MARK.findall(original.casefold())):
        return False
    return _bare_name(source) == _bare_name(original)


def is_marked_as_corrected(source: str) -> bool:
    return bool(_CORRECTION_MARK.search(source.rpartition("/")[2].casefold()))


def without_correction_mark(source: str) -> tuple[str, str]:
    """Return what "t/jan.csv" and "t/Jan (corrected).xlsx" have in common."""
    folder, _, name = source.rpartition("/")
    return folder, _stem_words(_CORRECTION_MARK.sub("", name.casefold()))


def uncompressed(source: str) -> str:
    """Return "jan.csv" for "jan.csv.gz"."""
    return _COMPRESSION.sub("", source)


def unpacked_name(name: str) -> str:
    """Return the name that a file or a member has once it is unpacked, without its folders."""
    return uncompressed(name).rpartition("/")[2]


def is_later_in_series(source: str, earlier: str) -> bool:
    """Say whether a name is a later one of the same series, as "v10.csv" is of "v2.csv"."""
    is_alike = re.sub(r"\d+", "0", source) == re.sub(r"\d+", "0", earlier)
    return is_alike and natural_order(source) > natural_order(earlier)


def is_named_after(source: str, original: str) -> bool:
    """Say whether a name is such as "archive/jan.csv" or "jan_resent.csv" beside "jan.csv"."""
    return _stem_words(original) in _stem_words(source)


def _stem_words(source: str) -> str:
    stem = PurePosixPath(source.casefold()).stem
    return re.sub(r"[\W_]+", " ", f" {stem} ")


def _bare_name(source: str) -> str:
    return re.sub(r"[\W_]", "", _COPY_MARK.sub("", source.rpartition("/")[2].casefold()))


@lru_cache(maxsize=1 << 16)
def date_of(source: str) -> str | None:
    """Return the last date in a path under raw/, as digits that sort: year, month, any day and any time."""
    # Dates with dots are day-first, as they are in cells. 01-02-2026 could be either.
    below_folder = _DAY_FIRST.sub(r"\3-\2-\1", source.partition("/")[2] or source)
    for match in reversed(list(_DATE.finditer(below_folder))):
        year, month, day = match[1], match[2] or match[4], match[3] or match[5]
        with suppress(ValueError):
            date(int(year), int(month), int(day or 1))
            return year + month + (day + re.sub(r"\D", "", match[6] or match[7] or "") if day else "")
    return None


def with_date_as_column(source: str) -> str:
    """Return a value for `path_columns` that makes a column of a source's date, or else of its name."""
    below_folder = source.partition("/")[2] or source
    if dates := [*_DATE.finditer(below_folder), *_DAY_FIRST.finditer(below_folder)]:
        return f"{below_folder[: dates[-1].start()]}{{day}}{below_folder[dates[-1].end() :]}"
    return "{file}" + PurePosixPath(below_folder).suffix


def differ_in_date(first: str, second: str) -> bool:
    """Say whether two files are different deliveries, whatever they hold."""
    dates = date_of(first), date_of(second)
    return None not in dates and dates[0] != dates[1]


def in_order(arrivals: Mapping[str, int]) -> list[str]:
    """Order sources, the oldest first: by date where both have one, and otherwise by arrival.

    A file without a date follows all that arrived before it, and so a backfill never gets past it.
    """
    keys, newest = {}, ""
    for source in sorted(arrivals, key=arrivals.__getitem__):
        own = date_of(source)
        newest = max(newest, own or "")
        keys[source] = own or newest
    return sorted(keys, key=keys.__getitem__)


def deliveries(arrivals: Mapping[str, int]) -> list[list[str]]:
    """Group sources into deliveries, the oldest first. Files of one date that are named as parts are one."""
    groups: dict[object, list[str]] = {}
    for source in in_order(arrivals):
        is_part = date_of(source) and _PART.search(source.rpartition("/")[2])
        groups.setdefault((date_of(source),) if is_part else source, []).append(source)
    return list(groups.values())
