"""Turns an XML element into a record: attributes and children by name, and its own text."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from lxml import etree

from lakewright import limits
from lakewright.diagnostics import Code, Diagnostic
from lakewright.read.records import free_name, too_deep, too_wide
from lakewright.read.sheet import VALUE_FIELD
from lakewright.read.xml.parsing import (
    SCHEMA_HINTS,
    Element,
    data_attributes,
    line_of,
    local_name,
    own_texts,
    written_name,
)

_EMPHASIS = frozenset({"em", "strong"})  # markup even with no text around it
_MARKUP = _EMPHASIS | {"b", "i", "u", "br", "span", "sub", "sup"}
_INLINE = _MARKUP | {"a", "italic", "bold", "emphasis", "hi", "ht", "sc", "font", "mi", "mo", "mn"}
_BLOCKS = frozenset(
    {
        *(
            "p",
            "div",
            "li",
            "ul",
            "ol",
            "dl",
            "dt",
            "dd",
            "table",
            "tr",
            "td",
            "th",
            "pre",
            "blockquote",
            "hr",
        ),
        *(
            "h1",
            "h2",
            "h3",
            "h4",
            "h5",
            "h6",
            "caption",
            "section",
            "title",
            "para",
            "paragraph",
            "list",
            "item",
        ),
        *(
            "listitem",
            "list-item",
            "row",
            "cell",
            "entry",
            "sec",
            "head",
            "note",
            "lb",
            "line",
            "alinea",
            "np",
            "txt",
        ),
    }
)
_TEXT_KEY = "#text"
_SAMPLED_ELEMENTS = 200


class _Field(NamedTuple):
    """A child, an attribute or the text of an element, with the names that its column can have."""

    key: str
    """A tag, "@" and an attribute, or _TEXT_KEY."""
    short_name: str
    full_name: str


class _Names(dict[str, str]):
    """The names of the fields of one kind of element, by key. They hold for the whole file."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self.sampled = 0
        """How many of the fields the sample showed."""

    def add(self, fields: Iterable[_Field]) -> None:
        """Give each new field its short name, unless that clashes."""
        new = {field.key: field for field in fields if field.key not in self}.values()
        wanted = Counter(field.short_name for field in new)
        for key, short_name, full_name in sorted(new, key=lambda field: field.key != _TEXT_KEY):
            clashes = wanted[short_name] > 1 or short_name in self._taken
            self[key] = free_name(full_name if clashes else short_name, self._taken)
            self._taken.add(self[key])
        if len(self) > limits.COLUMNS:
            raise too_wide()

    def depend_on_order(self, tag: str) -> bool:
        """Say whether a field that came after the sample might have vied with another for its name."""
        namespace = tag.removesuffix(local_name(tag))
        return not all(
            name == VALUE_FIELD if key == _TEXT_KEY else key == namespace + name and name != VALUE_FIELD
            for key, name in islice(self.items(), self.sampled, None)
        )

    def of(self, key: str, element: Element) -> str:
        if key not in self:
            self.add(_fields(element))
        return self[key]


class XmlRecords:
    """Reads the rows of one file. The sample shows early which names clash and which tags are markup."""

    def __init__(self, sample: Element, note: Callable[[Diagnostic], None]) -> None:
        self._sample = sample
        self._note = cache(note)
        self._names: dict[str, _Names] = {}
        mixed: Any = sample.xpath("//*[* and text()[normalize-space()]]/*")
        self._markup = {(child.getparent().tag, child.tag) for child in mixed}
        self._prose_tags = {parent for parent, _ in self._markup}

    def of_row(self, row: Element) -> Any:
        """Return a row's record. Its children are columns even if it has text of its own."""
        record, has_text = self._children(row, row, depth=0)
        if not has_text:
            return record
        texts = own_texts(row) or [row.text or ""]
        fields = [child for child in row if local_name(child.tag) not in _MARKUP]
        if len(fields) < len(row):
            record, _ = self._children(row, fields, depth=0)
        is_prose = len(texts) > 1 or len(fields) < len(row)
        return self._with_text(record, row, self._prose(row) if is_prose else texts[0])

    @property
    def names_depend_on_order(self) -> bool:
        return any(names.depend_on_order(tag) for tag, names in self._names.items())

    def _cell(self, element: Element, depth: int) -> Any:
        if depth > limits.NESTING:
            raise too_deep(line_of(element))
        record, has_text = self._children(element, element, depth)
        if not len(element):
            return self._with_text(record, element, element.text) if has_text else record or None
        if has_text or self._is_all_markup(element):
            return self._with_text(self._children(element, (), depth)[0], element, self._prose(element))
        return record

    def _children(
        self, element: Element, children: Iterable[Element], depth: int
    ) -> tuple[dict[str, Any], bool]:
        """Return the attributes and these children by name, and whether there is text among them."""
        names = self._names.get(element.tag) or self._learn_names(element.tag)
        record: dict[str, Any] = {}
        for key, value in element.items():
            if key not in SCHEMA_HINTS:
                record[names.of(f"@{key!s}", element)] = value
        has_text = bool((text := element.text) and not text.isspace())
        for child in children:
            name = names.get(child.tag) or names.of(child.tag, element)
            if len(child) or child.keys():
                cell = self._cell(child, depth + 1)
            elif (cell := child.text) and cell.isspace() and "\n" in cell:
                cell = None  # the indentation in an empty container
            if name not in record:
                record[name] = cell
            elif type(earlier := record[name]) is list:
                earlier.append(cell)
            else:
                record[name] = [earlier, cell]
            if (text := child.tail) and not text.isspace():
                has_text = True
        return record, has_text

    def _with_text(self, record: dict[str, Any], element: Element, text: str | None) -> Any:
        names = self._names[element.tag]
        if _TEXT_KEY not in names:
            names.add([_Field(_TEXT_KEY, VALUE_FIELD, VALUE_FIELD)])
        if not record and names[_TEXT_KEY] == VALUE_FIELD:
            return text
        record[names[_TEXT_KEY]] = text
        return record

    def _is_all_markup(self, element: Element) -> bool:
        """Tell <p><b>Wholly bold</b></p> from a struct, by how the file uses these tags elsewhere."""
        if element.tag not in self._prose_tags and local_name(element[0].tag) not in _EMPHASIS:
            return False
        return all(
            (element.tag, child.tag) in self._markup or local_name(child.tag) in _EMPHASIS
            for child in element
        )

    def _prose(self, element: Element) -> str:
        if any(map(data_attributes, element.iterdescendants())):
            self._note(Code.XML_MARKUP_ATTRIBUTES(tag=local_name(element.tag)))
        return text_of(element)

    def _learn_names(self, tag: str) -> _Names:
        if tag not in self._names:
            alike = islice(self._sample.iter(tag), _SAMPLED_ELEMENTS)
            self._names[tag] = _Names()
            self._names[tag].add(field for element in alike for field in _fields(element))
            self._names[tag].sampled = len(self._names[tag])
        return self._names[tag]


def text_of(element: Element) -> str:
    """Join all the text in an element. A line break keeps a block's words apart from those around it."""
    pieces: list[str] = []
    at_edge = False
    for event, inner in etree.iterwalk(element, ("start", "end")):
        name = local_name(inner.tag).lower()
        text = inner.text if event == "start" else None if inner is element else inner.tail
        if event == "start" and name == "br":
            pieces.append("\n")
        at_edge = at_edge or name in _BLOCKS or _adjoins_a_field(inner, event)
        if text:
            if at_edge and pieces and not (pieces[-1][-1].isspace() or text[0].isspace()):
                pieces.append("\n")
            pieces.append(text)
            at_edge = False
    return "".join(pieces)


def _adjoins_a_field(element: Element, event: str) -> bool:
    """Say whether an element that is not known as inline markup starts right where another such ends."""
    before = element.getprevious() if event == "start" else None
    if before is None or before.tail:
        return False
    return _INLINE.isdisjoint(local_name(each.tag).lower() for each in (before, element))


def _fields(element: Element) -> Iterator[_Field]:
    if own_texts(element):
        yield _Field(_TEXT_KEY, VALUE_FIELD, VALUE_FIELD)
    for key in data_attributes(element):
        name = local_name(key)
        prefixes = (prefix for prefix, uri in element.nsmap.items() if prefix and key == f"{{{uri}}}{name}")
        prefix = next(prefixes, "xml") if key != name else None
        yield _Field(f"@{key}", name, f"{prefix}:{name}" if prefix else f"{name}_attribute")
    for child in element:
        yield _Field(child.tag, local_name(child.tag), written_name(child))
