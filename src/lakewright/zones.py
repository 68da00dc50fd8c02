"""Where things lie in a lake."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import quote, unquote

SETTINGS = "lakewright.yaml"
RAW = "raw"
MODELS = "models"
CURATED = "curated"
ICEBERG = "iceberg"
QUARANTINE = "quarantine"
LOG = "_lakewright/log"
LEDGERS = "_lakewright/ledger"
CONTRACTS = "_lakewright/contracts"
OWNERS = "_lakewright/owners"
LEASES = "_lakewright/holds"
STAGING = "_lakewright/staging"
COPIES = "_lakewright/copies"
SUMMARIES = "_lakewright/summaries"
RUNS = "_lakewright/runs"
CATALOG = "_lakewright/catalog.json"
CAUGHT_UP = "_lakewright/caught_up.json"
DEADLINES = "_lakewright/deadlines.json"
CRAWLED = "_lakewright/crawled.json"

Partition = tuple[tuple[str, str | None], ...]
"""Column names with their values as text."""

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_CLUTTER = ("/thumbs.db", "/desktop.ini")
_UNFINISHED = (".part", ".partial", ".filepart", ".crdownload", ".download", ".opdownload", ".tmp", ".temp")
_BACKUPS = ("~", ".bak", ".orig", ".old", ".swp")

_PATH_TOKEN = re.compile(r"\{([^{}/]+)\}|\*\*/|\*|.", re.DOTALL)
_PACKING_SUFFIX = r"(?:\.(?:gz|bz2|xz|zst|zip))?"
_WHOLE_DATE = re.compile(r"\d{4}(?:[-_.]?\d\d){1,2}")


def is_hidden(path: str) -> bool:
    """Say whether a file, or a folder above it, has a name that marks it as no data."""
    return any(name.startswith((".", "_", "~$")) for name in path.split("/"))


def is_source(path: str, exclude: Iterable[str]) -> bool:
    """Judge a path under raw/ or within an archive. A pattern may match from any of its slashes on."""
    rooted = f"/{path.lower()}"
    patterns = (f"*/{pattern.lower()}{'*' * pattern.endswith('/')}" for pattern in exclude)
    is_junk = is_hidden(path) or rooted.endswith((*_CLUTTER, *_UNFINISHED, *_BACKUPS))
    return not is_junk and not any(fnmatchcase(rooted, pattern) for pattern in patterns)


def is_model(path: str) -> bool:
    """Judge a path under models/."""
    return path.lower().endswith(".sql") and not is_hidden(path)


def partition_folders(partition: Partition) -> list[str]:
    return [
        f"{quote(name, safe='')}={NULL_PARTITION if value is None else quote(value, safe='')}"
        for name, value in partition
    ]


def folder_keys(source: str) -> dict[str, str | None]:
    """Return the columns that the key=value folders above a source give it."""
    pairs = (folder.partition("=") for folder in source.split("/")[1:-1])
    return {
        unquote(key): None if value in ("", NULL_PARTITION) else unquote(value)
        for key, equals, value in pairs
        if key and equals
    }


def check_path_pattern(pattern: str) -> str:
    """Raise ValueError unless a `path_columns` pattern names each of its columns once, apart from others."""
    names = pattern_columns(pattern)
    if not names or not pattern.count("{") == pattern.count("}") == len(names):
        raise ValueError("needs names of columns in braces, as in stock_{day}.csv")
    if len(set(names)) < len(names):
        raise ValueError("names a column twice")
    if re.search(r"\}[{*]|\*\{", pattern):
        raise ValueError("needs some text between a column and the next column or *")
    return pattern


def path_columns(source: str, pattern: str | None, member: str | None = None) -> dict[str, str] | None:
    """Return the columns that a `path_columns` pattern gives a source, or None if it does not match.

    A member of an archive is tried as if it were unpacked beside the archive, and then into a folder of the
    archive's name. Failing both, the archive's own path counts.
    """
    if pattern is None:
        return {}
    path = source.partition("/")[2] or source
    unpacked = ["".join((*path.rpartition("/")[:2], member)), f"{path}/{member}"] if member else []
    return next(filter(None, (_match_path(each, pattern) for each in (*unpacked, path))), None)


def path_keys(source: str, pattern: str | None, member: str | None = None) -> dict[str, str | None]:
    """Return all the columns that a path gives: those of key=value folders, and those of `path_columns`."""
    return folder_keys(source) | (path_columns(source, pattern, member) or {})


def pattern_columns(pattern: str) -> list[str]:
    return [token[1] for token in _PATH_TOKEN.finditer(pattern) if token[1]]


def _match_path(path: str, pattern: str) -> dict[str, str] | None:
    """Match a path. If it can be cut in two ways, the one that keeps more dates whole wins, or neither."""
    matches = (_path_regex(pattern, lazy).fullmatch(path) for lazy in ("?", ""))
    cuts = {match.groups() for match in matches if match}
    dates = {cut: sum(bool(_WHOLE_DATE.fullmatch(value)) for value in cut) for cut in cuts}
    best = [cut for cut in cuts if dates[cut] == max(dates.values())]
    return dict(zip(pattern_columns(pattern), best[0], strict=True)) if len(best) == 1 else None


@lru_cache
def _path_regex(pattern: str, lazy: str) -> re.Pattern[str]:
    wildcards = {"**/": "(?:[^/]+/)*", "*": f"[^/]*{lazy}"}
    pieces = [
        f"([^/]+{lazy})" if token[1] else wildcards.get(token[0], re.escape(token[0]))
        for token in _PATH_TOKEN.finditer(pattern)
    ]
    return re.compile("".join(pieces) + _PACKING_SUFFIX, re.IGNORECASE)
