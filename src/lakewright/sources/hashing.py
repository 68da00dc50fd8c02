"""Hash a file, and each member of an archive.

A digest is the SHA-256 of the SHA-256s of a file's segments, so that many tasks can share the work.
"""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import BinaryIO, NamedTuple

import pyarrow as pa
from pyarrow.fs import FileSystem

from lakewright import limits
from lakewright.errors import SourceError
from lakewright.read.sheet import Source
from lakewright.read.unpack import DAMAGE, DECOMPRESSORS, decompressed, packing_of, unpack
from lakewright.settings.model import TableSettings

SEGMENT_BYTES = 32 * limits.MIB
"""Part of the ledger's format: another size gives other digests."""

EMPTY_DIGEST = hashlib.sha256().hexdigest()

_HEAD_BYTES = 512


class Segment(NamedTuple):
    path: str
    start: int
    exclude: tuple[str, ...] = ()
    """Patterns of an archive's members that are not sources."""


class InMemory(NamedTuple):
    """Stands for a filesystem, for the one file that was already downloaded."""

    content: bytes

    def open_input_file(self, _: str) -> pa.NativeFile:
        return pa.BufferReader(self.content)


class DigestTask(NamedTuple):
    filesystem: FileSystem
    segments: Sequence[Segment]


class Hashed(NamedTuple):
    hashes: bytes
    is_ascii: bool
    is_whole: bool = False
    """It covers all of a compressed file's content, so the other segments do not count."""
    is_intact: bool = False
    members: Mapping[str, str] | None = None


class Digest(NamedTuple):
    text: str
    is_ascii: bool
    is_intact: bool
    """It is compressed once, and unpacked to its end within the limit."""
    members: Mapping[str, str] | None
    """Their digests by name, if it is an archive."""


def digest_segments(task: DigestTask) -> list[Hashed | OSError]:
    outcomes: list[Hashed | OSError] = []
    for segment in task.segments:
        try:
            outcomes.append(hash_segment(task.filesystem, segment))
        except OSError as error:
            outcomes.append(error)
    return outcomes


def joined(segments: Sequence[Hashed | OSError]) -> Digest | OSError:
    """Return a file's digest, or the reason why it cannot be read."""
    parts = []
    for each in segments:
        if isinstance(each, OSError):
            return each
        parts.append(each)
        if each.is_whole:
            break
    hashes = b"".join(part.hashes for part in parts)
    return Digest(
        hashlib.sha256(hashes).hexdigest(),
        all(part.is_ascii for part in parts),
        parts[0].is_intact,
        parts[0].members,
    )


def hash_segment(filesystem: FileSystem, segment: Segment) -> Hashed:
    """Hash a segment.

    A compressed file is hashed whole and unpacked, so that compressing it changes nothing.
    """
    with filesystem.open_input_file(segment.path) as file:
        size = file.size()
        packing = None if segment.start else packing_of(file.read(_HEAD_BYTES))
        if packing in DECOMPRESSORS:
            opened = partial(filesystem.open_input_file, segment.path)
            with suppress(*DAMAGE), decompressed(opened, packing) as content:
                head = content.read(_HEAD_BYTES)
                hashed = _hash_unpacked(content, head, limits.unpacked_bytes(size))
                if packing_of(head) != "tar":
                    return hashed
                return hashed._replace(members=_member_digests(filesystem, segment, size))
        file.seek(min(segment.start, size))
        hashed = _hash_next(file)
    if packing in ("zip", "tar"):
        return hashed._replace(members=_member_digests(filesystem, segment, size))
    return hashed


def _member_digests(filesystem: FileSystem, segment: Segment, size: int) -> dict[str, str]:
    """Return an archive's digests by the names that reading gives. A workbook or a damaged one has none."""
    opened = partial(filesystem.open_input_file, segment.path)
    source = Source(opened, size, TableSettings(exclude=segment.exclude), note=lambda _: None)
    try:
        found = [(each.member, _digest(each.source)) for each in unpack(source) if each.member]
    except SourceError:
        return {}
    digests = dict(found)
    return digests if len(digests) == len(found) else {}


def _digest(member: Source) -> str:
    with member.open() as stream:
        return hashlib.sha256(b"".join(iter(lambda: _hash_next(stream).hashes, b""))).hexdigest()


def _hash_unpacked(stream: BinaryIO, head: bytes, most_bytes: int) -> Hashed:
    parts: list[Hashed] = []
    for start in range(0, most_bytes, SEGMENT_BYTES):
        if not (part := _hash_next(stream, b"" if start else head)).hashes:
            break
        parts.append(part)
    is_intact = len(parts) * SEGMENT_BYTES < most_bytes and not packing_of(head)
    is_ascii = is_intact and all(part.is_ascii for part in parts)
    return Hashed(b"".join(part.hashes for part in parts), is_ascii, is_whole=True, is_intact=is_intact)


def _hash_next(stream: BinaryIO, head: bytes = b"") -> Hashed:
    """Hash the next segment, of which `head` has been read already."""
    hashed, size, is_ascii = hashlib.sha256(head), len(head), head.isascii()
    while size < SEGMENT_BYTES and (chunk := stream.read(min(4 * limits.MIB, SEGMENT_BYTES - size))):
        hashed.update(chunk)
        size, is_ascii = size + len(chunk), is_ascii and chunk.isascii()
    return Hashed(hashed.digest() if size else b"", is_ascii)
