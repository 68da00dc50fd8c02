"""Find the sources in raw/, and the models in models/."""

import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import accumulate
from pathlib import Path, PurePosixPath

from pyarrow.fs import LocalFileSystem

from lakewright.diagnostics import Code
from lakewright.errors import HeldBackError, UsageError
from lakewright.schema.names import safe_name
from lakewright.settings.model import Settings
from lakewright.storage.base import Entry, Storage
from lakewright.tables.ledger import MODEL_SUFFIX, Ledger, ledger_folders
from lakewright.words import listed, suggestion
from lakewright.zones import MODELS, RAW, is_model, is_source

_EXTENSIONS = re.compile(
    r"(\.(snappy|gz|zstd)\.parquet|\.[a-z][a-z0-9]{1,6})?(\.(gz|bz2|xz|zst|zip))?$", re.IGNORECASE
)


@dataclass
class Folder:
    """The sources of one table, or of the tables of its workbooks' sheets."""

    name: str
    sources: dict[str, Entry] = field(default_factory=dict)
    """By path under raw/."""

    @property
    def roots(self) -> set[str]:
        return set(map(root_of, self.sources))

    def listed_again(self, storage: Storage, settings: Settings, ledger: Ledger) -> "Folder":
        """List the folder again, as files may have come and been loaded while a run waited for its lease."""
        roots = self.roots | set(map(root_of, ledger.files))
        return discover(storage, settings, roots).get(self.name, Folder(self.name))

    def check_has_one_root(self) -> None:
        """Hold it back if several folders or loose files in raw/ have this cleaned name."""
        if len(self.roots) > 1:
            names = " and ".join(f"{RAW}/{root}" for root in sorted(self.roots))
            raise HeldBackError(Code.FOLDERS_SHARE_TABLE(self.name, roots=names))


def root_of(source: str) -> str:
    """Return the folder, with its slash, or the loose file that lies directly in raw/."""
    return "".join(source.partition("/")[:2])


def folder_name(source: str) -> str:
    """Return the cleaned name of a source's folder, which is also that of its table."""
    root = root_of(source)
    return _table_name(root if root.endswith("/") else _EXTENSIONS.sub("", root, count=1))


def _table_name(stem: str) -> str:
    # Room is left for the names of the ledger's files and of worksheets.
    return safe_name(stem).encode()[:200].decode(errors="ignore") or "unnamed"


def discover(storage: Storage, settings: Settings, roots: Iterable[str] | None = None) -> dict[str, Folder]:
    """List all of raw/, or only some of the folders and files that lie directly in it."""
    entries = (
        storage.entries(RAW) if roots is None else [each for root in roots for each in _list(storage, root)]
    )
    folders: dict[str, Folder] = {}
    homes: dict[str, tuple[str, tuple[str, ...]]] = {}
    for entry in entries:
        # A name that is not UTF-8 is escaped, so that it can be refused by name.
        source = (
            entry.path.removeprefix(f"{RAW}/")
            .encode(errors="surrogateescape")
            .decode(errors="backslashreplace")
        )
        if (root := root_of(source)) not in homes:
            homes[root] = folder_name(root), settings.of(folder_name(root)).exclude
        name, patterns = homes[root]
        if is_source(source, patterns):
            folders.setdefault(name, Folder(name)).sources[source] = entry
    return folders


def all_folders(storage: Storage, settings: Settings) -> dict[str, Folder]:
    """Return the folders in raw/, and those that have left it but still have a ledger."""
    known = (name for name in ledger_folders(storage) if not name.endswith(MODEL_SUFFIX))
    return {name: Folder(name) for name in known} | discover(storage, settings)


def _list(storage: Storage, root: str) -> list[Entry]:
    if root.endswith("/"):
        return storage.entries(f"{RAW}/{root[:-1]}")
    return [entry] if (entry := storage.entry(f"{RAW}/{root}")) else []


def match_sources(storage: Storage, given: Iterable[str], known: Collection[str], problem: str) -> list[str]:
    """Return the known sources that these names or patterns stand for. One that matches none is an error.

    A file may be named by its path under raw/, under the lake, or on the disk.
    """
    found: list[str] = []
    prefixes = (storage.locate(RAW), f"{storage.address.rstrip('/')}/{RAW}", RAW)
    for file in given:
        absolute = Path(file).absolute().as_posix()
        spellings = [file, *(name.removeprefix(f"{raw}/") for name in (absolute, file) for raw in prefixes)]
        matches = [name for name in spellings if name in known][:1] or [
            source for source in sorted(known) if any(fnmatchcase(source, name) for name in spellings)
        ]
        if not matches:
            namesakes = [source for source in sorted(known) if source.endswith(f"/{file}")]
            hint = f"Did you mean {listed(namesakes)}?" if namesakes else suggestion(file, known)
            raise UsageError(
                problem, file, hint or f"Name it by its path under {RAW}/, as in orders/jan.csv."
            )
        found += matches
    return list(dict.fromkeys(found))


def mount_points(storage: Storage, sources: Iterable[str]) -> tuple[str, ...]:
    """Return the folders above these sources that are, or link to, the root of another disk."""
    if not isinstance(storage.filesystem, LocalFileSystem):
        return ()
    return tuple(
        each for each in _folders_above(sources) if os.path.ismount(_on_disk(storage, each).resolve())
    )


def check_is_reachable(storage: Storage, vanished: Collection[str], mounts: Collection[str]) -> None:
    """Hold a table back if its sources only seem to be gone, behind a broken link or a missing mount."""
    if not isinstance(storage.filesystem, LocalFileSystem):
        return
    for name in (*_folders_above(vanished), *sorted(vanished)):
        path = _on_disk(storage, name)
        is_unmounted = name in mounts and path.is_dir() and not os.path.ismount(path.resolve())
        if is_unmounted or (path.is_symlink() and not path.exists()):
            raise HeldBackError(Code.SOURCE_UNREACHABLE(path=f"{RAW}/{name}"))


def _folders_above(sources: Iterable[str]) -> list[str]:
    folders = {source.rpartition("/")[0] for source in sources} - {""}
    return sorted({above for each in folders for above in accumulate(each.split("/"), "{}/{}".format)})


def _on_disk(storage: Storage, name: str) -> Path:
    return Path(storage.locate(f"{RAW}/{name}"))


@dataclass(frozen=True)
class Model:
    name: str
    paths: tuple[str, ...] = ()
    """The files that claim this name. None is left of a model that was deleted."""

    @property
    def folder(self) -> str:
        """The name of its ledger and its lease. No raw folder's has a dot."""
        return self.name + MODEL_SUFFIX

    @property
    def path(self) -> str:
        return self.paths[0] if self.paths else f"{MODELS}/{self.folder}"

    def read_sql(self, storage: Storage) -> str:
        if len(self.paths) > 1:
            raise HeldBackError(Code.MODELS_SHARE_TABLE(other=self.paths[1]))
        try:
            return (storage.read(self.path) or b"").decode("utf-8-sig")
        except UnicodeDecodeError:
            raise HeldBackError(Code.MODEL_NOT_UTF8()) from None


def all_models(storage: Storage) -> dict[str, Model]:
    """Return the models in models/, at any depth, and those that have left it but still have a ledger."""
    built = (name for name in ledger_folders(storage) if name.endswith(MODEL_SUFFIX))
    paths: dict[str, list[str]] = {name.removesuffix(MODEL_SUFFIX): [] for name in built}
    for entry in storage.entries(MODELS):
        if is_model(entry.path):
            paths.setdefault(_table_name(PurePosixPath(entry.path).stem), []).append(entry.path)
    return {name: Model(name, tuple(paths[name])) for name in sorted(paths)}
