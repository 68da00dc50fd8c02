"""Listing a folder on disk. Paths stay plain strings here, as pathlib would triple the time."""

import errno
import os
import stat
import time
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path

from lakewright.storage.base import Entry

UNFINISHED_SUFFIX = ".lakewright-tmp"
"""Ends the name of a file that is still being written, and so is never listed."""

_CLOCK_TICK_SECONDS = 0.012
_NOTHING_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)

Identity = tuple[int, int]


def list_files(folder: Path, prefix: str) -> list[Entry]:
    """List the regular files below `folder`, each named by `prefix` and its path from there."""
    if folder.is_symlink():
        folder.stat()  # A link to a disk that is not mounted must not look like an empty folder.
    if (status := _status(folder)) is None or not stat.S_ISDIR(status.st_mode):
        return []
    above = {_identity(parent.stat()) for parent in (folder, *folder.resolve().parents)}
    found = list(_walk(str(folder), prefix, above))
    _let_the_clock_tick(max((status.st_ctime for _, status in found), default=0))
    return sorted((_entry(path, status) for path, status in found), key=attrgetter("path"))


def describe_file(file: Path, path: str) -> Entry | None:
    if (status := _status(file)) is None or not stat.S_ISREG(status.st_mode):
        return None
    _let_the_clock_tick(status.st_ctime)
    return _entry(path, status)


def _walk(folder: str, prefix: str, above: set[Identity]) -> Iterator[tuple[str, os.stat_result]]:
    try:
        with os.scandir(folder) as scan:
            children = list(scan)
    except FileNotFoundError:
        return  # It was removed since its parent was listed.
    for child in children:
        # Windows leaves a listed folder's identity blank, so folders are asked by name.
        if (status := _status(Path(child) if child.is_dir(follow_symlinks=False) else child)) is None:
            continue
        if stat.S_ISREG(status.st_mode) and not child.name.endswith(UNFINISHED_SUFFIX):
            yield prefix + child.name, status
        elif stat.S_ISDIR(status.st_mode) and (identity := _identity(status)) not in above:
            yield from _walk(child.path, f"{prefix}{child.name}/", above | {identity})


def _status(file: Path | os.DirEntry[str]) -> os.stat_result | None:
    try:
        return file.stat()
    except OSError as error:
        if error.errno in _NOTHING_THERE:
            return None
        raise


def _identity(status: os.stat_result) -> Identity:
    return status.st_dev, status.st_ino


def _entry(path: str, status: os.stat_result) -> Entry:
    # A program can restore the modification time, but not the time of the last change.
    return Entry(path, status.st_size, f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}")


def _let_the_clock_tick(last_change: float) -> None:
    """File times advance in ticks. Within the tick of a change, a second one would keep the stamp."""
    remaining = last_change + _CLOCK_TICK_SECONDS - time.time()
    if 0 < remaining <= _CLOCK_TICK_SECONDS:
        time.sleep(remaining)
