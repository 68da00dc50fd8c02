"""How much memory this process may use."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

# By the controller's name, which is empty in version 2 of Linux's control groups.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def memory_bytes(root: Path = Path("/")) -> int:
    """Return the machine's memory, or a container's limit if that is less."""
    return min([psutil.virtual_memory().total, *_container_limits(root)])


def _container_limits(root: Path) -> Iterator[int]:
    """Yield the limits of this process's control group and of those above it, which psutil does not see."""
    groups = root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller in _LIMIT_FILES:
            group = PurePosixPath(path.lstrip("/"))
            for each in (group, *group.parents):
                limit = root / "sys/fs/cgroup" / controller / each / _LIMIT_FILES[controller]
                with suppress(OSError, ValueError):  # The group is hidden from a container, or has no limit.
                    yield int(limit.read_text())
