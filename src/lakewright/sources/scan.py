"""Make a record of each file in a folder, hashing only those that may have changed."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import accumulate

from lakewright.diagnostics import Code
from lakewright.engines.base import Engine
from lakewright.errors import StorageError
from lakewright.limits import MIB
from lakewright.sources.discover import Folder
from lakewright.sources.hashing import (
    SEGMENT_BYTES,
    Digest,
    DigestTask,
    Hashed,
    InMemory,
    Segment,
    digest_segments,
    joined,
)
from lakewright.storage.base import Entry, Storage, side_by_side
from lakewright.storage.read_only import ReadOnlyStorage, WorkFound
from lakewright.tables.ledger import FileRecord, Ledger, Member, State
from lakewright.zones import RAW

_SMALL_BYTES = MIB // 4
_FETCHED_BYTES = 128 * MIB
_SENT_BYTES = 64 * MIB  # One task may get them all, and Spark refuses a task of 128 MiB.


def scan(
    storage: Storage,
    engine: Engine,
    folder: Folder,
    ledger: Ledger,
    exclude: tuple[str, ...],
    refusal_hash: str | None,
    fetched: dict[str, bytes],
) -> dict[str, FileRecord]:
    """Return every file as if it were to be loaded, but for those refused under this hash of the settings.

    Small files on S3 are added to `fetched`, so that reading takes no second request.
    """
    files, unknown = {}, {}
    for source, entry in folder.sources.items():
        record = ledger.files.get(source)
        is_same = record is not None and (record.size, record.stamp) == (entry.size, entry.stamp)
        if record and record.state == State.REFUSED and record.settings_hash != refusal_hash:
            is_same = False  # It may be packed in a way that could not be hashed when it was refused.
        if entry.path != f"{RAW}/{source}":
            files[source] = FileRecord.refused_for_now(entry.size, None, Code.NAME_NOT_UTF8())
        elif "//" in entry.path:  # S3 admits such a key, but Arrow cannot open it.
            files[source] = FileRecord.refused_for_now(entry.size, None, Code.NAME_HAS_DOUBLE_SLASH())
        elif record and is_same and (record.members is None or ledger.exclude == exclude):
            files[source] = record
        else:
            unknown[source] = entry
    if unknown and isinstance(storage, ReadOnlyStorage):
        raise WorkFound
    most = _FETCHED_BYTES if engine.is_local else _SENT_BYTES
    small = _fetch_small(storage, unknown, most - sum(map(len, fetched.copy().values())))
    fetched |= small
    digests = {
        source: _digest_of(content, storage.locate(unknown[source].path), exclude)
        for source, content in small.items()
    }
    digests |= _digests(
        storage, engine, {source: unknown[source] for source in unknown if source not in small}, exclude
    )
    for source in unknown:
        digest = digests[source]
        files[source] = _record(unknown[source], digest, ledger.files.get(source))
    for source, record in files.items():
        if record.state != State.LOADED and record.stamp and record.settings_hash != refusal_hash:
            files[source] = record.marked(State.LOADED)
    return files


def _fetch_small(storage: Storage, entries: Mapping[str, Entry], room: int) -> dict[str, bytes]:
    """Download small files side by side, as many as there is room for. Tasks read the rest."""

    def fetch(source: str) -> bytes | None:
        with suppress(StorageError):  # A task tries again, and refuses only that file.
            return storage.read(entries[source].path)
        return None

    if storage.calls_at_once == 1:
        return {}
    small = [source for source, entry in entries.items() if entry.size <= _SMALL_BYTES]
    totals = accumulate(entries[source].size for source in small)
    small = [source for source, total in zip(small, totals, strict=True) if total <= room]
    contents = zip(small, side_by_side(storage, fetch, small), strict=True)
    return {
        source: content for source, content in contents if content and len(content) == entries[source].size
    }


def _digest_of(content: bytes, path: str, exclude: tuple[str, ...]) -> Digest | OSError:
    return joined(digest_segments(DigestTask(InMemory(content), [Segment(path, 0, exclude)])))


def _record(entry: Entry, digest: Digest | OSError, earlier: FileRecord | None) -> FileRecord:
    if isinstance(digest, OSError):
        return FileRecord.refused_for_now(entry.size, earlier, Code.UNREADABLE(cause=str(digest)))
    members = (
        None
        if digest.members is None
        else {name: Member(digest=each) for name, each in digest.members.items()}
    )
    if earlier and earlier.digest == digest.text:
        found = {"size": entry.size, "stamp": entry.stamp, "is_ascii": digest.is_ascii, "members": members}
        return earlier.model_copy(update=found)
    return FileRecord(
        size=entry.size,
        stamp=entry.stamp,
        digest=digest.text,
        is_ascii=digest.is_ascii,
        is_intact=digest.is_intact,
        members=members,
    )


def _digests(
    storage: Storage, engine: Engine, entries: Mapping[str, Entry], exclude: tuple[str, ...]
) -> dict[str, Digest | OSError]:
    """Hash the files' segments, dealt out in turn to two tasks a worker."""
    segments = [
        (source, Segment(storage.locate(entry.path), start, exclude))
        for source, entry in entries.items()
        for start in range(0, entry.size or 1, SEGMENT_BYTES)
    ]
    count = min(len(segments), 2 * engine.workers) if segments else 0
    tasks = [
        DigestTask(storage.filesystem, [each for _, each in segments[turn::count]]) for turn in range(count)
    ]
    results = list(engine.map(digest_segments, tasks))
    parts: dict[str, list[Hashed | OSError]] = {}
    for index, (source, _) in enumerate(segments):
        parts.setdefault(source, []).append(results[index % count][index // count])
    return {source: joined(own) for source, own in parts.items()}
