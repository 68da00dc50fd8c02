"""Find a text file's encoding, and give its content as UTF-8."""

import codecs
import io
import re
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, BinaryIO

from lakewright.convert.readers.sheet import Source
from lakewright.errors import SourceError
from lakewright.limits import MIB

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp932", "gb18030", "cp949"),
)
UTF8 = ("utf-8", "utf-8-sig")

_CHUNK_BYTES = 4 * MIB
_SAMPLE_BYTES = 64 << 10
_HIGH_BYTE = re.compile(rb"[\x80-\xff]")
_CONTEXT = 40
_BLANK_CONTROLS = bytes.maketrans(bytes(range(32)), b" " * 32)
# No encoding of ours uses a byte below "0" within a character, so text can be cut there.
_WORD = re.compile(rb"[0-\xff]*")


def detect_encoding(source: Source) -> str:
    """Return the codec that the settings name, or else the likeliest one."""
    if source.settings.encoding:
        return source.settings.encoding
    import chardet

    with source.open() as stream:
        sample = _telling_bytes(stream)
    guess = chardet.detect(sample, include_encodings=ENCODINGS, compat_names=False)["encoding"]
    if guess is None:
        raise SourceError("holds binary data, not text", fix="If it is text, set `encoding`.")
    if guess not in UTF8:
        source.note(f"read as {guess}, a best guess; set `encoding` if letters look wrong")
    return guess


def open_utf8(source: Source, encoding: str) -> BinaryIO:
    """Open the source as valid UTF-8, without a byte order mark. It cannot seek."""
    return io.BufferedReader(_ChunkStream(utf8_chunks(source, encoding)), MIB)


def utf8_chunks(
    source: Source, encoding: str, start: int = 0, end: int | None = None, size: int = _CHUNK_BYTES
) -> Generator[bytes, None, None]:
    """Give the stored bytes from `start` to `end` as UTF-8, cut between characters."""
    is_utf8 = encoding in UTF8
    decoder = codecs.getincrementaldecoder("utf-8" if is_utf8 else encoding)()
    mark = b"" if start else codecs.BOM_UTF8
    try:
        for chunk in stored_chunks(source, start, end, size):
            is_ready = is_utf8 and chunk.isascii() and not decoder.getstate()[0]
            if text := chunk if is_ready else decoder.decode(chunk).encode():
                yield text.removeprefix(mark)
                mark = b""
        if text := decoder.decode(b"", final=True).encode():
            yield text
    except UnicodeError:
        raise SourceError(
            f"holds bytes that are not valid {encoding}",
            place=f"line {_first_undecodable_line(source, encoding)}",
            fix="Correct them, or set `encoding` to the file's real one.",
        ) from None


def stored_chunks(
    source: Source, start: int = 0, end: int | None = None, size: int = _CHUNK_BYTES
) -> Iterator[bytes]:
    with source.open() as stream:
        if start:
            stream.seek(start)
        while chunk := stream.read(size if end is None else min(size, end - start)):
            start += len(chunk)
            yield chunk


def is_wide(head: bytes) -> bool:
    """Say whether the bytes may be UTF-16 or UTF-32, where even ASCII letters come with NULs."""
    return head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or head.count(0) * 10 > len(head)


def count_line_ends(text: bytes) -> int:
    feeds = text.count(b"\n")
    return feeds + text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else feeds


def _telling_bytes(stream: BinaryIO) -> bytes:
    """Gather the stretches that are not ASCII, wherever they lie: only they tell encodings apart."""
    chunk = stream.read(_CHUNK_BYTES)
    if is_wide(chunk[:_SAMPLE_BYTES]) or chunk.startswith(codecs.BOM_UTF8):
        return chunk[:_SAMPLE_BYTES]
    sample = bytearray()
    while chunk:
        following = stream.read(_CHUNK_BYTES)
        cut = _word_end(following, 0)
        if not (chunk.isascii() and following[:cut].isascii()):
            for excerpt in _excerpts(chunk + following[:cut]):
                sample += b"\n" + excerpt.translate(_BLANK_CONTROLS)  # Ctrl-A would pass for binary
                if len(sample) >= _SAMPLE_BYTES:
                    return bytes(sample)
        chunk = following[cut:] or (following and stream.read(_CHUNK_BYTES))
    return bytes(sample)


def _excerpts(text: bytes) -> Iterator[bytes]:
    end = 0
    for start in range(0, len(text), _SAMPLE_BYTES):
        stop = start + _SAMPLE_BYTES
        if text[start:stop].isascii():  # many times as fast as the search
            continue
        while found := _HIGH_BYTE.search(text, max(start, end), stop):
            begin, end = max(end, found.start() - _CONTEXT), _word_end(text, found.end() + _CONTEXT)
            yield text[begin:end]


def _word_end(text: bytes, position: int) -> int:
    word = _WORD.match(text, position)
    return word.end() if word else len(text)


def _first_undecodable_line(source: Source, encoding: str) -> int:
    decoder = codecs.getincrementaldecoder(encoding)()
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    line = 1
    try:
        for chunk in stored_chunks(source, size=_SAMPLE_BYTES):
            state = decoder.getstate()
            try:
                line += newlines.decode(decoder.decode(chunk)).count("\n")
            except UnicodeError:
                decoder.setstate(state)
                for byte in chunk:
                    line += newlines.decode(decoder.decode(bytes([byte]))).count("\n")
                break
    except UnicodeError:
        pass
    return line + newlines.decode("", final=True).count("\n")


class _ChunkStream(io.RawIOBase):
    def __init__(self, chunks: Generator[bytes, None, None]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        target = memoryview(buffer)
        self._rest = self._rest or memoryview(next(filter(None, self._chunks), b""))
        count = min(len(target), len(self._rest))
        target[:count], self._rest = self._rest[:count], self._rest[count:]
        return count

    def close(self) -> None:
        self._chunks.close()
        super().close()
