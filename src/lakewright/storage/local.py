"""A lake in a folder."""

import errno
import io
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING

from filelock import FileLock, Timeout

from lakewright.storage.base import Entry, Lease, in_threads
from lakewright.storage.disk import (
    describe_file,
    explained,
    in_folder,
    link_if_absent,
    list_files,
    sync_file,
    sync_folder,
    temporary_beside,
)
from lakewright.storage.holder import Holder, held_by, lease_lost

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem

_SYNCS_AT_ONCE = 32
_SYNCS_WORTH_A_THREAD = 8


class LocalStorage:
    calls_at_once = 1

    def __init__(self, folder: Path) -> None:
        self.address = str(folder)
        self._root = folder.resolve()
        self._prepared: set[Path] = set()
        """Folders that stay even when empty, since a task may be about to write there."""

    @cached_property
    def filesystem(self) -> "FileSystem":
        from pyarrow.fs import LocalFileSystem  # A collector has no use for pyarrow.

        return LocalFileSystem()

    def locate(self, path: str) -> str:
        return (self._root / path).as_posix()

    def entries(self, folder: str) -> list[Entry]:
        folder = folder.strip("/")
        with explained("list", self._root / folder):
            return list_files(self._root / folder, f"{folder}/" if folder else "")

    def entry(self, path: str) -> Entry | None:
        with explained("read", self._root / path):
            return describe_file(self._root / path, path)

    def read(self, path: str) -> bytes | None:
        file = self._root / path
        with explained("read", file), suppress(FileNotFoundError):
            return file.read_bytes() if file.is_file() else None
        return None

    def write(self, path: str, content: bytes) -> None:
        self.upload(path, io.BytesIO(content))

    def upload(self, path: str, content: IO[bytes]) -> None:
        def fill(temporary: Path) -> None:
            content.seek(0)
            with temporary.open("wb") as opened:
                shutil.copyfileobj(content, opened)

        file = self._root / path
        with explained("write", file):
            with temporary_beside(file, fill) as temporary:
                temporary.replace(file)
            self._sync_folders([file])

    def create(self, path: str, content: bytes) -> bool:
        file = self._root / path
        with explained("write", file):
            with temporary_beside(file, lambda temporary: temporary.write_bytes(content)) as temporary:
                created = link_if_absent(temporary, file)
            self._sync_folders([file])
            return created

    def prepare(self, folder: str) -> None:
        place = self._root / folder
        self._prepared.add(place)
        with explained("make the folder", place):
            in_folder(place, place.stat)

    def flush(self, paths: Iterable[str]) -> None:
        files = [self._root / path for path in paths]
        _sync_all(sync_file, files)
        self._sync_folders(files)

    def move(self, targets: Mapping[str, str]) -> None:
        olds, news = ([self._root / path for path in paths] for paths in (targets, targets.values()))
        for source, old, new in zip(targets, olds, news, strict=True):
            with explained(f"move {source} here", new):
                if old.exists():
                    self._relocate(old, new)
                else:
                    new.stat()  # An earlier attempt moved it, or this raises.
        self._sync_folders(news)  # The new names must last before the old ones go for good.
        self._remove_emptied(olds)
        self._sync_folders(olds)

    def delete(self, paths: Iterable[str]) -> None:
        files = [self._root / path for path in paths]
        for file in files:
            with explained("delete", file):
                file.unlink(missing_ok=True)
        self._remove_emptied(files)
        self._sync_folders(files)

    def clear(self, folder: str) -> None:
        place = self._root / folder
        self._prepared.difference_update(
            [kept for kept in self._prepared.copy() if kept.is_relative_to(place)]
        )
        with explained("delete", place):
            if place.is_symlink():
                place.unlink()
            elif place.exists():
                shutil.rmtree(place)
        self._remove_emptied([place])
        self._sync_folders([place])

    @contextmanager
    def lease(self, path: str, wait_seconds: float) -> Iterator[Lease]:
        """Lock a file. The system releases it when the process ends, however it ends."""
        file = self._root / path
        note = file.with_name(f".{file.name}.holder")  # Windows lets nobody read a locked file.
        with ExitStack() as held:
            with explained("lock", file):
                lock = FileLock(file, thread_local=False)
                try:
                    held.enter_context(in_folder(file.parent, lambda: lock.acquire(max(wait_seconds, 0))))
                except Timeout:
                    raise held_by(_holder_in(note)) from None
                holder = Holder.this_process()
                note.write_bytes(holder.record())
            yield _FileLease(note, holder)

    def _relocate(self, old: Path, new: Path) -> None:
        try:
            in_folder(new.parent, lambda: old.replace(new))
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            # A zone is linked to another disk.
            with temporary_beside(new, lambda temporary: shutil.copyfile(old, temporary)) as temporary:
                temporary.replace(new)
            self._sync_folders([new])
            old.unlink()

    def _folders_above(self, files: Iterable[Path]) -> list[Path]:
        """Return the folders from these files up to the lake's own, deepest first."""
        depth = len(self._root.parts)
        parents = {file.parent for file in files}
        folders = {up for parent in parents for up in (parent, *parent.parents) if len(up.parts) >= depth}
        return sorted(folders, reverse=True)

    def _remove_emptied(self, files: Iterable[Path]) -> None:
        for folder in self._folders_above(files):
            if folder != self._root and folder not in self._prepared:
                with suppress(OSError):  # Only an empty folder can be removed, which is the test.
                    folder.rmdir()

    def _sync_folders(self, files: Iterable[Path]) -> None:
        """Sync every folder above these files, without which their names may not survive a power cut."""
        _sync_all(sync_folder, self._folders_above(files))


def _sync_all(sync: Callable[[Path], None], places: Sequence[Path]) -> None:
    """Sync side by side, as a disk serves the syncs that wait with one write of its journal."""

    def sync_one(place: Path) -> None:
        with explained("write", place):
            sync(place)

    in_threads(min(len(places) // _SYNCS_WORTH_A_THREAD, _SYNCS_AT_ONCE), sync_one, places)


@dataclass(frozen=True)
class _FileLease:
    note: Path
    holder: Holder

    def confirm(self) -> None:
        if _holder_in(self.note) != self.holder:
            raise lease_lost("its lock file was removed")


def _holder_in(note: Path) -> Holder | None:
    with explained("read", note), suppress(FileNotFoundError):
        return Holder.parse(note.read_bytes())
    return None
