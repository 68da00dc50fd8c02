"""The curate job's arguments. Their prefix keeps them apart from Glue's own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from lakewright.errors import UsageError
from lakewright.words import suggestion
from lakewright.zones import CURATED, RAW

_PREFIX = "lakewright"
_LAKE, _TABLES, _ACCEPT, _REBUILD, _METRICS, _DATABASE, _WORKGROUP = _PLAIN = tuple(
    f"{_PREFIX}_{name}"
    for name in ("lake", "tables", "accept", "rebuild", "metrics", "database", "workgroup")
)
_CRAWLERS = {zone: f"{_PREFIX}_{zone}_crawler" for zone in (RAW, CURATED)}
_MASK_KEY_SECRET = f"{_PREFIX}_mask_key_secret"
_NAMES = (*_PLAIN, _MASK_KEY_SECRET, *_CRAWLERS.values())


def names_in(argv: Sequence[str], own: Sequence[str] = _NAMES) -> list[str]:
    """Return the names to ask getResolvedOptions for: it requires each of those, and ignores all others."""
    given = {word[2:].partition("=")[0] for word in argv if word.startswith(f"--{_PREFIX}")}
    if unknown := sorted(given.difference(own)):
        raise UsageError(f"there is no argument --{unknown[0]}", fix=suggestion(unknown[0], own))
    if _LAKE not in given:
        raise UsageError(f"--{_LAKE} is missing", fix="Name a folder, or an address like s3://bucket/prefix.")
    return sorted(given)


@dataclass(frozen=True)
class Arguments:
    lake: str
    tables: tuple[str, ...] = ()
    rebuild: bool = False
    sends_metrics: bool = False
    database: str | None = None
    workgroup: str | None = None
    crawlers: Mapping[str, str] = field(default_factory=dict)
    """The crawler of each zone, to be started when its tables change."""
    accept: tuple[str, ...] = ()
    """At most one file or pattern, as a name may hold a comma."""
    mask_key_secret: str | None = None
    """The name or ARN of the secret, never the key."""

    @classmethod
    def of(cls, resolved: Mapping[str, str]) -> Self:
        lake = resolved[_LAKE]
        crawlers = {zone: resolved[name] for zone, name in _CRAWLERS.items() if name in resolved}
        if crawlers and _DATABASE not in resolved:
            raise UsageError(f"--{_DATABASE} is missing", fix="Its tables tell when a crawler is due.")
        return cls(
            lake,
            tuple(filter(None, map(str.strip, resolved.get(_TABLES, "").split(",")))),
            switch(resolved, _REBUILD, default=False),
            switch(resolved, _METRICS, default=lake.lower().startswith("s3://")),
            resolved.get(_DATABASE),
            resolved.get(_WORKGROUP),
            crawlers,
            tuple(filter(None, [resolved.get(_ACCEPT)])),
            mask_key_secret=resolved.get(_MASK_KEY_SECRET),
        )


def switch(resolved: Mapping[str, str], name: str, *, default: bool) -> bool:
    text = resolved.get(name, str(default)).lower()
    if text not in ("true", "false"):
        raise UsageError(f"--{name} cannot be '{resolved[name]}'", fix="Use true or false.")
    return text == "true"
