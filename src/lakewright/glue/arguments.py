"""The curate job's arguments. Their prefix keeps them apart from Glue's own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from lakewright.errors import UsageError
from lakewright.settings.load import suggestion

_PREFIX = "lakewright"
_LAKE, _TABLES, _REBUILD, _METRICS = _NAMES = tuple(
    f"{_PREFIX}_{name}" for name in ("lake", "tables", "rebuild", "metrics")
)


def names_in(argv: Sequence[str]) -> list[str]:
    """Say what to ask getResolvedOptions for: it requires all that it is asked for, and ignores the rest."""
    given = {word[2:].partition("=")[0] for word in argv if word.startswith(f"--{_PREFIX}")}
    if unknown := sorted(given.difference(_NAMES)):
        raise UsageError(f"there is no argument --{unknown[0]}", fix=suggestion(unknown[0], _NAMES))
    if _LAKE not in given:
        raise UsageError(f"--{_LAKE} is missing", fix="Name a folder, or an address like s3://bucket/prefix.")
    return sorted(given)


@dataclass(frozen=True)
class Arguments:
    lake: str
    tables: tuple[str, ...] = ()
    rebuild: bool = False
    sends_metrics: bool = False

    @classmethod
    def of(cls, resolved: Mapping[str, str]) -> Self:
        lake = resolved[_LAKE]
        return cls(
            lake,
            tuple(filter(None, map(str.strip, resolved.get(_TABLES, "").split(",")))),
            _switch(resolved, _REBUILD, default=False),
            _switch(resolved, _METRICS, default=lake.lower().startswith("s3://")),
        )


def _switch(resolved: Mapping[str, str], name: str, *, default: bool) -> bool:
    text = resolved.get(name, str(default)).lower()
    if text not in ("true", "false"):
        raise UsageError(f"--{name} cannot be '{resolved[name]}'", fix="Use true or false.")
    return text == "true"
