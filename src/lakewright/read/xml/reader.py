"""Reads XML: a row for each repeated element, with its attributes and children as columns."""

from collections.abc import Callable, Generator, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import pyarrow as pa

from lakewright.diagnostics import Code
from lakewright.errors import SourceError
from lakewright.read.records import Row, to_blocks
from lakewright.read.sheet import CannotSplitError, Sheet, Source
from lakewright.read.spans import within_file
from lakewright.read.xml import eurlex
from lakewright.read.xml.layout import Outline, find_rows, repeated_record
from lakewright.read.xml.parsing import (
    Element,
    RowStream,
    TagPath,
    data_attributes,
    line_of,
    local_name,
    own_texts,
    parse_head,
    written_name,
)
from lakewright.read.xml.records import XmlRecords
from lakewright.read.xml.spans import ElementSpan, cut
from lakewright.values.arrays import empty_as_null

_GLANCE_BYTES = 1 << 12
_SAMPLE_BYTES = 1 << 18


class _Layout(NamedTuple):
    sample: Element
    is_row: Callable[[TagPath], bool]
    facts: dict[str, str]


def read(source: Source) -> Iterator[Sheet]:
    if (head := _head_of_notices(source)) is not None:
        yield eurlex.read_notices(source, head)
        return
    layout = _find_layout(source)
    rows = _rows(source, layout, XmlRecords(layout.sample, source.note))
    yield Sheet(to_blocks(rows, _leaves), layout.facts, decimal_mark=".")


def split(source: Source, count: int) -> list[ElementSpan]:
    """Cut a file that, past its opening, seems to be one list of records."""
    if source.settings.encoding or _head_of_notices(source) is not None:
        return []
    sample, is_row, _ = _find_layout(source, trusts_sample=True)
    first = next((each for each in sample.iter() if is_row(tuple(one.tag for one in _lineage(each)))), None)
    about: Any = sample.getroottree().docinfo
    # The guard against entities that expand too far must see the whole file.
    if first is None or about.doctype or not (len(first) or data_attributes(first)):
        return []
    *parents, _ = lineage = _lineage(first)
    is_one_list = {each.tag for each in first.itersiblings()} == {first.tag}
    if not is_one_list or any(each.getnext() is not None for each in parents):
        return []
    return cut(source, count, [written_name(each) for each in reversed(lineage)])


def read_span(source: Source, span: ElementSpan) -> Iterator[Sheet]:
    """Read rows as the whole file would give them, or else raise CannotSplitError."""
    layout = _find_layout(source, trusts_sample=True)
    blocks = to_blocks(_rows_of_span(source, span, layout), _leaves)
    yield Sheet(within_file(blocks, source, span.start), layout.facts, decimal_mark=".")


def _head_of_notices(source: Source) -> Element | None:
    settings = source.settings
    if settings.format == "eurlex" or not (settings.format or settings.row_tag):
        head, _ = parse_head(source, _GLANCE_BYTES)
        if settings.format == "eurlex" or eurlex.holds_notices(head):
            return head
    return None


def _find_layout(source: Source, trusts_sample: bool = False) -> _Layout:
    """Find the rows. The sample shows the right ones if only more of them follow."""
    settings = source.settings
    sample, is_whole = parse_head(source, _SAMPLE_BYTES)
    if settings.row_tag:
        row_name, is_row = settings.row_tag, _named(settings.row_tag)
    else:
        rows = find_rows(source, sample, is_whole or trusts_sample)
        row_name, is_row = "/".join(map(local_name, rows.path)), rows.path.__eq__
        _note_layout(source, rows)
    about: Any = sample.getroottree().docinfo
    if about.system_url:
        source.note(Code.XML_EXTERNAL_DTD())
    facts = {"format": "XML", "encoding": settings.encoding or about.encoding or "UTF-8", "rows": row_name}
    return _Layout(sample, is_row, facts)


def _lineage(element: Element) -> list[Element]:
    return [*reversed(list(element.iterancestors())), element]


def _named(row_tag: str) -> Callable[[TagPath], bool]:
    """Match `order`, `ns:order` or `orders/order` at any depth. Prefixes are not compared."""
    steps = [local_name(row_tag)] if "}" in row_tag else row_tag.strip("/").split("/")
    wanted = [step.rpartition(":")[2] for step in steps]
    return lru_cache(lambda path: [local_name(tag) for tag in path[-len(wanted) :]] == wanted)


def _note_layout(source: Source, rows: Outline) -> None:
    """Note which element is a row, unless it is simply the repeated child of the root."""
    if rows.count == 1 and (inner := repeated_record(rows)):
        source.note(Code.XML_ONE_ROW(tag=rows.name, inner=inner.name))
    elif len(rows.path) > 2:
        source.note(Code.XML_ROWS(tag=rows.name, parent=local_name(rows.path[-2])))


def _rows_of_span(source: Source, span: ElementSpan, layout: _Layout) -> Iterator[Row]:
    frame = RowStream(span.frame(source), layout.sample.tag, layout.is_row)
    if list(frame):
        raise CannotSplitError("the opening has rows")
    records, above = XmlRecords(layout.sample, source.note), span.opening.count(b"\n")
    stream = yield from _rows(span.document(source), layout, records, above)
    if not stream.has_the_frame_of(frame):
        raise CannotSplitError("what lies between the rows may be the true table")
    if records.names_depend_on_order:
        raise CannotSplitError("another span may give a late field's name to another")


def _rows(
    source: Source, layout: _Layout, records: XmlRecords, lines_above: int = 0
) -> Generator[Row, None, RowStream]:
    sample, is_row, _ = layout
    row_tag = source.settings.row_tag
    is_empty_list = not (row_tag or len(sample) or own_texts(sample))
    stream = RowStream(source, sample.tag, (lambda _: False) if is_empty_list else is_row)
    found = False
    for element, size in stream:
        found = True
        yield records.of_row(element), line_of(element) - lines_above, size
    left_out = stream.left_out()
    if row_tag and not found and left_out and len(sample):
        raise SourceError(Code.XML_NO_SUCH_ELEMENT(tag=row_tag, elements=left_out))
    if left_out:
        source.note(Code.XML_OUTSIDE_ROWS(elements=left_out))
    return stream


def _leaves(values: list[str | None]) -> pa.Array:
    return empty_as_null(pa.array(values, pa.string()))
