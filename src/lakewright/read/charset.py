"""Find a text file's encoding, and give its content as UTF-8."""

import codecs
import io
import re
from collections.abc import Generator
from contextlib import suppress
from itertools import repeat, takewhile
from typing import TYPE_CHECKING, BinaryIO

from lakewright.diagnostics import Code
from lakewright.errors import SourceError
from lakewright.limits import MIB
from lakewright.read.sheet import Source

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "iso8859-15", "cp850", "mac-roman"),
    *("cp1250", "iso8859-2", "cp852", "cp1257", "iso8859-13", "cp1254"),
    *("cp1251", "cp866", "koi8-r", "koi8-u", "iso8859-5", "cp1253", "iso8859-7"),
    *("cp1255", "iso8859-8", "cp1256", "iso8859-6", "cp874"),
    *("gb18030", "big5hkscs", "cp932", "euc_jis_2004", "iso2022_jp_2", "cp949"),
)
UTF8 = ("utf-8", "utf-8-sig")

_CHUNK_BYTES = 4 * MIB
_SAMPLE_BYTES = 64 << 10
_SAMPLE_WORDS = 5_000
# A byte from "0" up may be the end of a character, in the encodings of East Asia.
_NON_ASCII_WORD = re.compile(rb"(?<![A-Za-z])[A-Za-z]*+(?:[\x80-\xff]++[0-~]?[A-Za-z]*+)++")
# A sign such as the pound, a dash or a no-break space. Alone, these tell nothing of the language.
_SIGN = re.compile(
    rb"\w*+(?:[\x96\x97\xa0]\w*|[\x80\x99\xa2\xa3\xa5\xa7\xa9\xae\xb0-\xb5\xb7\xbc-\xbe\xd7][0-z]?)"
)
# A word or two may fit several encodings. English beside them tips such a tie to the commonest.
_WESTERN_LEAD = b"id name date total the description of"


def detect_encoding(source: Source) -> str:
    """Return the codec that the settings name, or else the likeliest one."""
    if source.settings.encoding:
        return source.settings.encoding
    import chardet

    with source.open() as stream:
        head = stream.read(_SAMPLE_BYTES)
    # These encodings show in the first bytes: by a mark, by NULs, or by an escape.
    is_marked = is_wide(head) or head.startswith(codecs.BOM_UTF8) or b"\x1b$B" in head
    words = [] if is_marked or source.is_ascii else _non_ascii_words(source)
    telling = (word for word in words if not _SIGN.fullmatch(word) or re.search(rb"[A-Za-z]", word))
    sample = b"" if all(map(_SIGN.fullmatch, words)) else b" ".join([_WESTERN_LEAD, *telling])
    guess = chardet.detect(
        head if is_marked else sample,
        include_encodings=ENCODINGS,
        compat_names=False,
        empty_input_encoding="cp1252" if words else "utf-8",
    )["encoding"]
    if guess is None:
        raise SourceError(Code.BINARY_DATA())
    if guess not in UTF8:
        example = (max(words[:20], key=len) if words else head[:80]).decode(guess, "ignore")
        note = Code.ENCODING_GUESSED(encoding=guess, example=example.partition("\n")[0][:30])
        source.note(note.without_examples() if source.settings.secret_columns else note)
    return guess


def open_utf8(source: Source, encoding: str) -> BinaryIO:
    """Open the source as valid UTF-8, without a byte order mark. It cannot seek."""
    return io.BufferedReader(ChunkStream(utf8_chunks(source, encoding)), MIB)


def utf8_chunks(
    source: Source, encoding: str, start: int = 0, end: int | None = None, size: int = _CHUNK_BYTES
) -> Generator[bytes, None, None]:
    """Give the stored bytes from `start` to `end` as UTF-8, cut between characters."""
    is_utf8 = encoding in UTF8
    decoder = codecs.getincrementaldecoder("utf-8" if is_utf8 else encoding)()
    mark = b"" if start else codecs.BOM_UTF8
    try:
        for chunk in stored_chunks(source, start, end, size):
            if text := _validated(chunk, decoder) if is_utf8 else decoder.decode(chunk).encode():
                yield text.removeprefix(mark)
                mark = b""
        if text := decoder.decode(b"", final=True).encode():
            yield text
    except UnicodeError:
        raise SourceError(
            Code.INVALID_BYTES(f"line {_first_undecodable_line(source, encoding)}", encoding=encoding)
        ) from None


def _validated(chunk: bytes, decoder: codecs.IncrementalDecoder) -> bytes:
    """Return UTF-8 up to its last whole character. Encoding it again would take longer than checking it."""
    text = decoder.getstate()[0] + chunk
    if not text.isascii():
        decoder.decode(chunk)
    return text.removesuffix(decoder.getstate()[0])


def stored_chunks(
    source: Source, start: int = 0, end: int | None = None, size: int = _CHUNK_BYTES
) -> Generator[bytes, None, None]:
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


def _non_ascii_words(source: Source) -> list[bytes]:
    """Gather the words that tell encodings apart, wherever they lie. Numbers would drown them out.

    If many are valid UTF-8, the others are left out, so that decoding refuses them and nothing is garbled.
    """
    words: list[bytes] = []
    with io.BufferedReader(ChunkStream(stored_chunks(source))) as stream:
        while len(words) < _SAMPLE_WORDS and (chunk := stream.read(_SAMPLE_BYTES)):
            end_of_word = takewhile(b"0".__le__, map(stream.read, repeat(1, _SAMPLE_BYTES)))
            if not (chunk := chunk + b"".join(end_of_word)).isascii():
                words += _NON_ASCII_WORD.findall(chunk)
    valid = [word for word in words if word.decode(errors="ignore").encode() == word]
    return list(dict.fromkeys(valid if 3 * len(valid) >= len(words) else words))


def _first_undecodable_line(source: Source, encoding: str) -> int:
    line = 1
    stored = io.BufferedReader(ChunkStream(stored_chunks(source)))
    with io.TextIOWrapper(stored, encoding, "surrogateescape") as stream, suppress(UnicodeError):
        while text := stream.readline(_SAMPLE_BYTES):
            text.encode()  # fails on a byte that was escaped
            line += text.endswith("\n")
    return line


class ChunkStream(io.RawIOBase):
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
