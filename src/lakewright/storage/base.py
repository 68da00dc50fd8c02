"""The interface of a lake's storage."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Protocol, TypeVar

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem

WAIT_SECONDS = 90.0
"""How long to wait for a lease: longer than that of a dead process lasts on S3."""

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True, slots=True)
class Entry:
    path: str
    """Relative to the lake, with forward slashes."""
    size: int
    stamp: str
    """Changes whenever the content may have."""


class Lease(Protocol):
    def confirm(self) -> None:
        """Raise HeldBackError unless the lease is still ours, and will be for a while."""


class Storage(Protocol):
    """A lake's files. Paths are relative to the lake, and failures are raised as StorageError."""

    @property
    def address(self) -> str:
        """The lake as the user would name it."""

    @property
    def calls_at_once(self) -> int:
        """How many calls are worth making concurrently."""

    @property
    def filesystem(self) -> "FileSystem":
        """The Arrow filesystem through which tasks read and write. It can be pickled."""

    def locate(self, path: str) -> str:
        """Return the name of `path` within `filesystem`."""

    def entries(self, folder: str) -> list[Entry]:
        """List every file below a folder, at any depth, by path. A missing folder has none."""

    def entry(self, path: str) -> Entry | None: ...

    def read(self, path: str) -> bytes | None:
        """Return a small file's content, or None if there is no such file."""

    def write(self, path: str, content: bytes) -> None:
        """Replace a small file atomically and durably."""

    def upload(self, path: str, content: IO[bytes]) -> None:
        """Replace a file atomically and durably, from a seekable stream of up to 5 GB."""

    def create(self, path: str, content: bytes) -> bool:
        """Write a small file atomically, unless it exists. Say whether it was written."""

    def prepare(self, folder: str) -> None:
        """Make a folder, so that tasks can write files in it through `filesystem`."""

    def flush(self, paths: Iterable[str]) -> None:
        """Sync files that tasks wrote to the disk."""

    def move(self, targets: Mapping[str, str]) -> None:
        """Move files durably, each key to its value, in any order.

        Each target appears atomically, and a finished or interrupted call can be repeated.
        """

    def delete(self, paths: Iterable[str]) -> None:
        """Delete files durably, and the folders that this empties. A missing file is fine."""

    def clear(self, folder: str) -> None:
        """Delete a folder with all that it holds."""

    def lease(self, path: str, wait_seconds: float) -> AbstractContextManager[Lease]:
        """Take the exclusive lease of this name. It expires if its process dies.

        After `wait_seconds`, raise HeldBackError, saying who has it and since when.
        """


def side_by_side(storage: Storage, call: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Make a storage call for each item concurrently, and return the results in order.

    After a failure no further call starts, and those under way end before it is raised.
    """
    return in_threads(storage.calls_at_once, call, items)


def in_threads(threads: int, call: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    items = list(items)
    if min(threads, len(items)) <= 1:
        return list(map(call, items))
    with ThreadPoolExecutor(threads, "lakewright-storage") as pool:
        return list(pool.map(call, items))
