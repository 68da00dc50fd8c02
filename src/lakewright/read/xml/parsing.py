"""Parse XML safely and stream its rows. No external entity or DTD is loaded, and nothing is repaired."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO, TypeAlias, cast

from lxml import etree

from lakewright import limits
from lakewright.diagnostics import Code
from lakewright.errors import SourceError
from lakewright.read.charset import open_utf8
from lakewright.read.records import at_line, too_deep, too_large
from lakewright.read.sheet import Source

Element: TypeAlias = etree._Element

XSI = "{http://www.w3.org/2001/XMLSchema-instance}"
SCHEMA_HINTS = frozenset({f"{XSI}nil", f"{XSI}schemaLocation", f"{XSI}noNamespaceSchemaLocation"})
"""Attributes that are meant for a validator, and are not data."""

_CHUNK_BYTES = 1 << 16
_FIRST_CHUNK_BYTES = 1 << 10
_SAFE: dict[str, Any] = {
    "resolve_entities": "internal",
    "load_dtd": False,
    "no_network": True,
    "remove_comments": True,
    "remove_pis": True,
    # Admits text of over 10 MB. In older versions it also switches off the guard against entity bombs.
    "huge_tree": etree.LIBXML_VERSION >= (2, 12),
}

TagPath = tuple[str, ...]
"""The tags from the root down to an element."""

_NAMES_KEPT = 100
_DEPTH = 256
_LINES_KEPT = 65_535


def local_name(tag: str) -> str:
    return tag.rpartition("}")[2]


def line_of(element: Any) -> int:
    """Past a point, libxml2 gives an element the line on which the next text ends."""
    line: int = element.sourceline or 1
    if line < _LINES_KEPT:
        return line
    while not (text := element.text) and len(element):
        element = element[0]
    return line - (text or element.tail or "").count("\n")


def written_name(element: Element) -> str:
    return ":".join(filter(None, (element.prefix, local_name(element.tag))))


def data_attributes(element: Element) -> list[str]:
    return [key for key in map(str, element.keys()) if key not in SCHEMA_HINTS]


def own_texts(element: Element) -> list[str]:
    """Return the runs of text directly in an element, without the indentation between its children."""
    return [text for text in (element.text, *(child.tail for child in element)) if text and text.strip()]


def parse_head(source: Source, size: int) -> tuple[Element, bool]:
    """Return the tree of about the first `size` bytes, and whether that is the whole document."""
    parser = etree.XMLPullParser(("start",), **_options(source))
    root: Any = None
    with _open(source) as stream:
        # Small steps up to the root, which a long prologue may put past `size`.
        while root is None or size > 0:
            chunk = stream.read(_FIRST_CHUNK_BYTES if root is None else min(size, _CHUNK_BYTES))
            if not chunk:
                return _finish(parser), True
            _feed(parser, chunk)
            size -= len(chunk)
            for _, element in parser.read_events():
                root = element if root is None else root
    return root, False


def parse_growing(source: Source, root_tag: str) -> Iterator[tuple[Element, int]]:
    """Yield the root after each chunk, with the chunk's size, and with 0 once the tree is complete.

    The caller keeps memory flat by deleting what it has read. An element's last child must stay,
    because the parser may still be within it.
    """
    parser = etree.XMLPullParser(("start",), tag=f"{{*}}{local_name(root_tag)}", **_options(source))
    root: Any = None
    with _open(source) as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            _feed(parser, chunk)
            for _, element in parser.read_events():
                root = element if root is None else root
            if root is not None:
                yield root, len(chunk)
    yield _finish(parser), 0


def parse_whole(source: Source, most_bytes: int, unread: str) -> Element | None:
    """Parse a document without mixed content in one call, which frees the GIL throughout.

    The elements named `unread` are checked but left out, which takes under half as long as building them.
    Returns None if it is larger than `most_bytes` or faulty. `parse_growing` names a fault better.
    """
    with _open(source) as stream:
        content = stream.read(most_bytes + 1) if source.packed or source.size > most_bytes else stream.read()
    if len(content) > most_bytes:
        return None
    kept, rest = _without(content, unread)
    try:
        if rest:
            etree.fromstring(rest, etree.XMLParser(target=cast(Any, _Nothing()), **_options(source)))
        parser = etree.XMLParser(remove_blank_text=True, **_options(source))
        root = etree.fromstring(kept, parser)
    except etree.XMLSyntaxError:
        return None
    _refuse_logged_faults(parser.error_log)
    return root


class _Nothing:
    """A parser target that builds no tree."""

    def close(self) -> None:
        pass


def _without(content: bytes, tag: str) -> tuple[bytes, bytes]:
    """Cut these elements out into a document of their own. If both halves parse, so would the whole."""
    opening, closing = f"<{tag}>".encode(), f"</{tag}>".encode()
    declaration = content[: content.find(b"?>") + 2] if content.startswith(b"<?xml") else b""
    kept, cut, view, position = [], [], memoryview(content), 0
    while (start := content.find(opening, position)) >= 0 and (end := content.find(closing, start)) >= 0:
        kept.append(view[position:start])
        position = end + len(closing)
        cut.append(view[start:position])
    outside = b"".join([*kept, view[position:]])
    # In a comment, in CDATA or in an instruction, what looks like a tag is none.
    if not cut or any(_has_markup(outside, mark, len(declaration)) for mark in (b"!", b"?")):
        return content, b""
    return outside, b"".join([declaration, b"<cut>", *cut, b"</cut>"])


def _has_markup(content: bytes, mark: bytes, position: int) -> bool:
    """Look for the rare byte first, which is many times faster than looking for "<"."""
    while (position := content.find(mark, position + 1)) > 0:
        if content.startswith(b"<", position - 1):
            return True
    return False


def _open(source: Source) -> BinaryIO:
    encoding = source.settings.encoding
    return open_utf8(source, encoding) if encoding else source.open()


def _options(source: Source) -> dict[str, Any]:
    return _SAFE | {"encoding": "utf-8" if source.settings.encoding else None}


def _feed(parser: Any, chunk: bytes) -> None:
    with _refusing_faults():
        parser.feed(chunk)
    _refuse_logged_faults(parser.feed_error_log)


def _finish(parser: Any) -> Element:
    with _refusing_faults(at_end=True):
        root: Element = parser.close()
    return root


@contextmanager
def _refusing_faults(at_end: bool = False) -> Iterator[None]:
    try:
        yield
    except etree.XMLSyntaxError as error:
        raise _refusal(error.msg or "", error.lineno, at_end) from None


def _refuse_logged_faults(log: Any) -> None:
    """lxml raises nothing for an unknown entity that an unread DTD might declare. It drops the text."""
    for entry in log:
        if entry.level >= etree.ErrorLevels.ERROR or entry.type_name.endswith("UNDECLARED_ENTITY"):
            raise _refusal(entry.message, entry.line)


def _refusal(message: str, line: int | None, at_end: bool = False) -> SourceError:
    cause = re.sub(r", line \d+, column \d+$", "", message).strip().partition("\n")[0]
    place = at_line(line)
    if entity := re.match(r"Entity '(.*)' not defined", cause):
        return SourceError(Code.XML_EXTERNAL_ENTITY(place, entity=entity[1]))
    if re.search("amplification|entity.* (loop|depth)", cause):
        return SourceError(Code.XML_ENTITIES_EXPAND(place))
    if "depth" in cause:
        return too_deep(line)
    if re.search("encoding|UTF-8", cause):
        return SourceError(Code.XML_WRONG_ENCODING(place, cause=cause))
    if at_end or cause.startswith("Premature end"):
        return SourceError(Code.XML_CUT_OFF(place, cause=cause))
    return SourceError(Code.XML_CORRUPT(place, cause=cause))


class RowStream:
    """Yields each row with its share of the file's bytes. A row is deleted once the next is asked for."""

    def __init__(self, source: Source, root_tag: str, is_row: Callable[[TagPath], bool]) -> None:
        self._source = source
        self._root_tag = root_tag
        self._is_row = is_row
        self._unclaimed_bytes = 0
        self._open_row: Element | None = None
        self._open_row_bytes = 0
        self._wrappers: set[TagPath] = {(root_tag,)}
        self._outside: dict[tuple[TagPath, str], None] = {}
        self._other_elements = 0

    def __iter__(self) -> Iterator[tuple[Element, int]]:
        for root, size in parse_growing(self._source, self._root_tag):
            self._unclaimed_bytes += size
            self._open_row_bytes += size
            yield from self._take(root, (root.tag,), complete=not size)

    def left_out(self) -> list[str]:
        """Name the outermost things that held data outside the rows, once all rows are read."""
        names = []
        for path, detail in self._outside:
            stray = next((tag for n, tag in enumerate(path, 1) if path[:n] not in self._wrappers), None)
            names.append(f"<{local_name(stray)}>" if stray else f"{detail} of <{local_name(path[-1])}>")
        return list(dict.fromkeys(names))

    def has_the_frame_of(self, other: "RowStream") -> bool:
        """Say whether both had as much outside their rows, once all rows are read."""
        return (self._other_elements, self._outside) == (other._other_elements, other._outside)

    def _take(self, element: Element, path: TagPath, complete: bool) -> Iterator[tuple[Element, int]]:
        if not self._is_row(path):
            self._other_elements += complete
            yield from self._take_children(element, path, complete)
        elif complete:
            if path[:-1] not in self._wrappers:
                self._wrappers.update(path[:length] for length in range(len(path)))
            size, self._unclaimed_bytes = self._unclaimed_bytes, 0
            yield element, size
        elif element is not self._open_row:
            self._open_row, self._open_row_bytes = element, 0
        elif self._open_row_bytes > limits.ROW_BYTES:
            raise too_large(line_of(element), Code.XML_ROW_TOO_LARGE)

    def _take_children(self, parent: Element, path: TagPath, complete: bool) -> Iterator[tuple[Element, int]]:
        if len(path) > _DEPTH:
            raise too_deep(line_of(parent))
        for key in data_attributes(parent):
            self._leave_out(path, f"the attribute {local_name(key)}")
        has_text = bool(parent.text and parent.text.strip())
        last = len(parent) - 1
        for position, child in enumerate(parent):
            yield from self._take(child, (*path, child.tag), complete or position < last)
            if (tail := child.tail) and not tail.isspace():
                has_text = True
        if has_text:
            self._leave_out(path, "the text")
        del parent[:-1]

    def _leave_out(self, path: TagPath, detail: str) -> None:
        if len(self._outside) < _NAMES_KEPT:
            self._outside[path, detail] = None


def completed(chunks: Iterable[bytes], tags: Sequence[str], encoding: str | None = None) -> Iterator[Element]:
    """Yield each element with one of these tags once it is complete, and then delete it and all before it."""
    parser = etree.XMLPullParser(("end",), tag=tags, encoding=encoding, **_SAFE)
    pending = 0
    for chunk in chunks:
        _feed(parser, chunk)
        pending += len(chunk)
        for _, element in cast(Iterator[tuple[str, Any]], parser.read_events()):
            yield element
            pending = 0
            element.clear()
            while element.getprevious() is not None:
                del element.getparent()[0]
        if pending > limits.ROW_BYTES:
            raise too_large(None)
    _finish(parser)
