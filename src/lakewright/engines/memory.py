"""How much memory this process may use, and how tasks share it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from threading import Condition

import psutil

# By the controller's name, which is empty in version 2 of Linux's control groups.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


class MemoryBudget:
    """Has a task wait until there is room for it. One that needs more than there is runs alone."""

    def __init__(self, total: int) -> None:
        self._total, self._used = total, 0
        self._changed = Condition()

    @contextmanager
    def reserving(self, size: int) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._used or self._used + size <= self._total)
            self._used += size
        try:
            yield
        finally:
            with self._changed:
                self._used -= size
                self._changed.notify_all()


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
