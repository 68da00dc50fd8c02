"""Know each file by its content, reading only those that may have changed."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa
from pyarrow.fs import FileSystem

from lakewright import limits
from lakewright.convert.readers.sniff import packing_of
from lakewright.ledger.records import FileRecord, Ledger
from lakewright.pipeline.context import Context
from lakewright.pipeline.discover import Folder
from lakewright.zones import RAW

_HEAD_BYTES = 64
_FILES_PER_TASK = 64
_CODECS = {"gzip": "gzip", "bzip2": "bz2"}


def identify(context: Context, folder: Folder, ledger: Ledger, grounds: str | None) -> dict[str, FileRecord]:
    """Return every file as if it were to be loaded, but for the refusals that rest on these grounds."""
    files = {}
    unknown = []
    for source, entry in folder.sources.items():
        record = ledger.files.get(source)
        if entry.path != f"{RAW}/{source}":
            files[source] = refused_for_now(entry.size, None, "its name is not valid UTF-8. Rename it.")
        elif record and (record.size, record.stamp) == (entry.size, entry.stamp):
            files[source] = record
        else:
            unknown.append(source)
    for source, outcome in zip(unknown, _digests(context, unknown), strict=True):
        entry, earlier = folder.sources[source], ledger.files.get(source)
        if isinstance(outcome, OSError):
            files[source] = refused_for_now(entry.size, earlier, f"cannot be read: {outcome}.")
        elif earlier and earlier.digest == outcome:
            files[source] = earlier.model_copy(update={"size": entry.size, "stamp": entry.stamp})
        else:
            files[source] = FileRecord(size=entry.size, stamp=entry.stamp, digest=outcome)
    for source, record in files.items():
        if record.state != "loaded" and record.stamp and record.context != grounds:
            files[source] = FileRecord(size=record.size, stamp=record.stamp, digest=record.digest)
    return files


def refused_for_now(size: int, earlier: FileRecord | None, reason: str) -> FileRecord:
    """With no stamp, the next run tries again."""
    return FileRecord(
        size=size, stamp="", digest=earlier.digest if earlier else "", state="refused", detail=reason
    )


def _digests(context: Context, sources: Sequence[str]) -> list[str | OSError]:
    storage = context.storage
    paths = [storage.locate(f"{RAW}/{source}") for source in sources]
    step = max(min(len(paths) // (4 * context.engine.workers), _FILES_PER_TASK), 1)
    tasks = [(storage.filesystem, paths[start : start + step]) for start in range(0, len(paths), step)]
    return [outcome for outcomes in context.engine.map(digest_all, tasks) for outcome in outcomes]


def digest_all(task: tuple[FileSystem, Sequence[str]]) -> list[str | OSError]:
    """Return each file's SHA-256, or the reason why it cannot be read."""
    filesystem, paths = task
    outcomes: list[str | OSError] = []
    for path in paths:
        try:
            outcomes.append(digest(filesystem, path))
        except OSError as error:
            outcomes.append(error)
    return outcomes


def digest(filesystem: FileSystem, path: str) -> str:
    """Compressing a file does not make it another. One that does not unpack goes by its stored bytes."""
    with filesystem.open_input_file(path) as file:
        first = file.read_buffer(limits.MIB)
        if codec := _CODECS.get(packing_of(first[:_HEAD_BYTES].to_pybytes()) or ""):
            with suppress(OSError), filesystem.open_input_stream(path, compression=codec) as unpacked:
                return _sha256(pa.py_buffer(b""), unpacked, limits.unpacked_bytes(file.size()))
        return _sha256(first, file, file.size())


def _sha256(first: pa.Buffer, rest: pa.NativeFile, most_bytes: int) -> str:
    hashed, size = hashlib.sha256(first), len(first)
    while size <= most_bytes and (chunk := rest.read_buffer(limits.MIB)):
        hashed.update(chunk)
        size += len(chunk)
    return hashed.hexdigest()
