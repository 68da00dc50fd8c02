"""Steps on a disk that must survive a crash, a race or a fault."""

import errno
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from lakewright.errors import StorageError
from lakewright.storage.local_listing import UNFINISHED_SUFFIX

T = TypeVar("T")

_FIXES = {
    errno.ENOSPC: "The disk is full. Free some space and run again.",
    errno.EDQUOT: "The disk quota is used up. Free some space and run again.",
    errno.EACCES: "Check its permissions and those of the folders above it.",
    errno.EPERM: "Check its permissions and those of the folders above it.",
    errno.EROFS: "Keep the lake on a disk that can be written.",
}
_NO_HARD_LINKS = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS, errno.EINVAL)
_FOLDER_ATTEMPTS = 100


@contextmanager
def explained(action: str, file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # A listing fails at some folder deep within, and that is the one to name.
        place = error.filename if action == "list" and error.filename else file
        printable = os.fsencode(place).decode(errors="backslashreplace")
        problem = f"Cannot {action}: {error.strerror or error}"
        raise StorageError(problem, printable, _FIXES.get(error.errno or 0)) from error


def within(folder: Path, act: Callable[[], T]) -> T:
    """Make a folder and act in it. Another thread or run may remove it, still empty, in between."""
    for _ in range(_FOLDER_ATTEMPTS):
        with suppress(FileNotFoundError, FileExistsError):
            folder.mkdir(parents=True, exist_ok=True)
            return act()
    folder.mkdir(parents=True, exist_ok=True)
    return act()


@contextmanager
def draft_beside(file: Path, fill: Callable[[Path], object]) -> Iterator[Path]:
    """Yield a complete, synced file under a name that readers skip."""
    draft = file.with_name(f".{uuid.uuid4().hex}{UNFINISHED_SUFFIX}")
    try:
        within(file.parent, lambda: fill(draft))
        sync_file(draft)
        yield draft
    finally:
        with suppress(OSError):
            draft.unlink()


def name_unless_taken(draft: Path, file: Path) -> bool:
    try:
        file.hardlink_to(draft)
    except FileExistsError:
        return False
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        # Memory sticks and some network shares have no hard links.
        with FileLock(file.with_name(UNFINISHED_SUFFIX)):
            if file.exists():
                return False
            draft.replace(file)
    return True


def sync_file(file: Path) -> None:
    with file.open("r+b") as opened:
        os.fsync(opened.fileno())


def sync_folder(folder: Path) -> None:
    if os.name == "nt":
        return  # Windows cannot open a folder.
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except FileNotFoundError:
        return  # It was emptied and removed, which its parent records.
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Network shares cannot sync a folder.
            raise
    finally:
        os.close(descriptor)
