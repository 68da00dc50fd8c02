"""Open compressed files and archives, within the limits on what they may unpack to."""

import bz2
import io
import lzma
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, NamedTuple, Self, cast

import pyarrow as pa
from isal import igzip, isal_zlib

from lakewright import limits
from lakewright.diagnostics import Code, Diagnostic
from lakewright.errors import SourceError
from lakewright.limits import MIB
from lakewright.read.sheet import Source
from lakewright.read.sniff import SAVE_AS, ZIP_SIGNATURE, unreadable
from lakewright.zones import is_source

HEAD_BYTES = 16 << 10

_KEPT_IN_MEMORY = 32 * MIB
_DEEPEST_PACKING = 3
_ENCRYPTED_FLAG = 1
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "xl/_rels/workbook.xml.rels"}
_OPENDOCUMENT_PARTS = {"content.xml", "meta-inf/manifest.xml"}
_DOCUMENT_PARTS = {
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "index/document.iwa": "an Apple Numbers or Pages document",
}
_SIGNATURES = {
    "gzip": re.compile(rb"\x1f\x8b"),
    "bzip2": re.compile(rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)"),
    "xz": re.compile(rb"\xfd7zXZ\x00"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
    "zip": ZIP_SIGNATURE,
    "tar": re.compile(rb".{257}ustar(?:\x0000|  \x00)", re.DOTALL),
}
DECOMPRESSORS: dict[str, Callable[[BinaryIO], io.BufferedIOBase]] = {
    "gzip": lambda stored: igzip.IGzipFile(fileobj=stored, mode="rb"),  # type: ignore[no-untyped-call]
    "bzip2": bz2.BZ2File,
    "xz": lzma.LZMAFile,
    "zstd": lambda stored: pa.CompressedInputStream(stored, "zstd"),
}

DAMAGE: tuple[type[Exception], ...] = (
    EOFError,
    OSError,
    ValueError,
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    cast(type[Exception], isal_zlib.error),
    lzma.LZMAError,
)
"""What the libraries raise for a damaged or cut-off file."""

_Members = Generator[tuple[str, Callable[[], Source]], None, None]
"""The sources in an archive, in its order: each one's name, and how to extract it."""


class Content(NamedTuple):
    """A file that is not packed, or no longer."""

    source: Source
    head: bytes
    member: str | None
    """Its path through the archives that hold it."""


def packing_of(head: bytes) -> str | None:
    return next((name for name, start in _SIGNATURES.items() if start.match(head)), None)


def head_of(source: Source) -> bytes:
    with source.open() as stream:
        return stream.read(HEAD_BYTES)


def decompressed(opened: Callable[[], BinaryIO], packing: str) -> BinaryIO:
    """Open the content of a compressed file. It is read in large pieces, as on S3 each is a request."""
    stored = io.BufferedReader(cast(io.RawIOBase, opened()), MIB)
    return _Owning(DECOMPRESSORS[packing](stored), stored)


def unpack(source: Source) -> Generator[Content, None, None]:
    """Yield the file itself or else the files within it. Each can be opened until the next is asked for."""
    return _walk(source, None, _Budget(source.size), depth=0)


@contextmanager
def naming(member: str | None) -> Iterator[None]:
    """Add a member's name to the place of a refusal."""
    try:
        yield
    except SourceError as error:
        raise SourceError(error.diagnostic.within(member)) from None


class _Budget:
    """Counts the bytes and members that one file unpacks to, nested archives included."""

    def __init__(self, packed_bytes: int) -> None:
        self._limit = limits.unpacked_bytes(packed_bytes)
        self._bytes = 0
        self._members = 0

    def spend(self, count: int) -> None:
        self.check(count)
        self._bytes += count

    def check(self, count: int) -> None:
        self.check_size(self._bytes + count)

    def check_size(self, size: int) -> None:
        if size > self._limit:
            raise SourceError(Code.UNPACKS_TOO_FAR(limit=self._limit))

    def admit(self, members: int) -> None:
        self._members += members
        if self._members > limits.ARCHIVE_MEMBERS:
            raise SourceError(Code.TOO_MANY_MEMBERS(limit=limits.ARCHIVE_MEMBERS))


def _walk(source: Source, member: str | None, budget: _Budget, depth: int) -> Generator[Content, None, None]:
    head = head_of(source)
    packing = packing_of(head)
    if packing and depth > _DEEPEST_PACKING:
        raise SourceError(Code.PACKED_TOO_DEEPLY())
    if packing in DECOMPRESSORS:
        yield from _walk(_decompress(source, packing, budget), member, budget, depth + 1)
    elif not packing or (packing == "zip" and _is_workbook(source)):
        yield Content(source, head, member)
    else:
        with closing((_zip_members if packing == "zip" else _tar_members)(source, budget)) as members:
            for name, extract in members:
                path = f"{member}/{name}" if member else name
                if path not in source.left_out:
                    with naming(name):
                        inner = replace(extract(), name=name, note=partial(_note_within, source, name))
                        yield from _walk(inner, path, budget, depth + 1)


def _note_within(archive: Source, member: str, note: Diagnostic) -> None:
    archive.note(note.within(member, ": "))


def _decompress(source: Source, packing: str, budget: _Budget) -> Source:
    """Return the content of a compressed file. A large one that hashing has unpacked needs no new proof."""
    content = replace(source, open=partial(decompressed, source.open, packing), packed=True)
    return content if source.is_intact and source.size > MIB else _verified(content, packing, budget)


@contextmanager
def _open_zip(source: Source) -> Iterator[zipfile.ZipFile]:
    with source.open() as stream:
        with _refusing_damage("zip"):
            archive = zipfile.ZipFile(stream)
        with archive:
            yield archive


def _is_workbook(source: Source) -> bool:
    with _open_zip(source) as archive:
        return holds_workbook(archive)


def holds_workbook(archive: zipfile.ZipFile) -> bool:
    parts = _part_names(archive)
    return not _WORKBOOK_PARTS.isdisjoint(parts) or parts >= _OPENDOCUMENT_PARTS


def _zip_members(source: Source, budget: _Budget) -> _Members:
    def extract(info: zipfile.ZipInfo) -> Source:
        opened = cast(Callable[[], BinaryIO], partial(archive.open, info))
        return _verified(replace(source, open=opened, size=info.compress_size), "zip", budget)

    with _open_zip(source) as archive:
        for part in _DOCUMENT_PARTS.keys() & _part_names(archive):
            raise unreadable(_DOCUMENT_PARTS[part], SAVE_AS)
        budget.admit(len(archive.infolist()))
        members = [info for info in archive.infolist() if _is_source(info.filename, source)]
        if any(info.flag_bits & _ENCRYPTED_FLAG for info in members):
            raise SourceError(Code.ENCRYPTED_ZIP())
        budget.check(sum(info.file_size for info in members))
        yield from ((info.filename, partial(extract, info)) for info in members)


def _tar_members(source: Source, budget: _Budget) -> _Members:
    """Go through a tar once, as seeking in a compressed one starts over. A large member waits on disk."""

    def extract(info: tarfile.TarInfo) -> Source:
        member = replace(source, size=min(info.size, source.size), packed=True)
        if info.issparse():  # The others have been counted, or lie in the file as they are.
            budget.spend(info.size)
        with _refusing_damage("tar"), cast(BinaryIO, archive.extractfile(info)) as content:
            if info.size <= _KEPT_IN_MEMORY:
                return replace(member, open=partial(io.BytesIO, content.read()))
            spooled = Path(stack.enter_context(TemporaryDirectory()), "member")
            with spooled.open("wb") as copy:
                shutil.copyfileobj(content, copy, MIB)
        return replace(member, open=lambda: spooled.open("rb"))

    names: set[str] = set()
    with (
        source.open() as stream,
        _refusing_damage("tar"),
        tarfile.open(None, "r|", stream, MIB // 16, tarinfo=_StrictTarInfo, errors="replace") as archive,
    ):
        for info in archive:
            budget.admit(1)
            budget.check_size(info.size)
            if info.isdir() or not _is_source(info.name, source):
                continue
            if (name := _path_of(info.name)) in names:
                raise SourceError(Code.MEMBER_REPEATED(member=name))
            names.add(name)
            if info.isfile():
                with ExitStack() as stack:
                    yield name, partial(extract, info)
            else:
                source.note(Code.MEMBER_IS_LINK(name))


class _StrictTarInfo(tarfile.TarInfo):
    """tarfile takes a damaged or missing header for the end of the archive, and so loses the rest."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except tarfile.HeaderError as error:
            raise tarfile.ReadError(str(error)) from None


def _is_source(member: str, archive: Source) -> bool:
    return bool(path := _path_of(member)) and is_source(path, archive.settings.exclude)


def _verified(content: Source, packing: str, budget: _Budget) -> Source:
    """Unpack it once before any row is read, so that a bomb or a cut-off file is refused quickly."""
    kept: list[bytes] = []
    size = 0
    with _refusing_damage(packing), content.open() as stream:
        while chunk := stream.read(MIB):
            budget.spend(len(chunk))
            size += len(chunk)
            if size <= _KEPT_IN_MEMORY:
                kept.append(chunk)
    if size > _KEPT_IN_MEMORY:
        return replace(content, packed=True)
    return replace(content, open=partial(io.BytesIO, b"".join(kept)), packed=True)


@contextmanager
def _refusing_damage(packing: str) -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise SourceError(Code.UNSUPPORTED_ZIP(cause=str(error))) from None
    except DAMAGE as error:
        raise SourceError(Code.DAMAGED_ARCHIVE(packing=packing, cause=str(error))) from None


def _part_names(archive: zipfile.ZipFile) -> set[str]:
    return {name.replace("\\", "/").lower() for name in archive.namelist()}


def _path_of(member: str) -> str:
    """Return a file's path, however its archiver spelt it. A folder has none."""
    *folders, name = member.replace("\\", "/").split("/")
    return name and "/".join([*(folder for folder in folders if folder not in ("", ".", "..")), name])


class _Owning(io.BufferedReader):
    """Unpacked content that closes the stored file along with itself."""

    def __init__(self, content: io.BufferedIOBase, stored: BinaryIO) -> None:
        super().__init__(cast(io.RawIOBase, content))
        self._stored = stored

    def close(self) -> None:
        with self._stored:
            super().close()
