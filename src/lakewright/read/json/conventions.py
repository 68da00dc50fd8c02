"""Turn rows that follow a well-known convention into plain records. The first row shows which."""

import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from lakewright.diagnostics import Code
from lakewright.read.json.layout import is_keyed_by_position
from lakewright.read.json.values import to_json
from lakewright.read.records import Row, free_name
from lakewright.read.sheet import BadRow, Source
from lakewright.schema.names import identity

Rows = Iterator[Row | BadRow]

_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][+-]?\d+)?")
_VALUE = re.compile(r"[-+]?\d[\d\s.,:/TZ+-]*")
_YEAR = re.compile(r"(19|20)\d\d")
_DYNAMODB_TYPES = {"S": str, "N": str, "B": str, "BOOL": bool, "NULL": bool, "M": dict} | dict.fromkeys(
    ("L", "SS", "NS", "BS"), list
)


def to_records(rows: Rows, headers: list[str] | None, source: Source) -> Rows:
    """Give plain records. Objects that `row_tag` names are left as they are."""
    for row in rows:
        if isinstance(row, BadRow):
            yield row
            continue
        first, rest = row[0], chain([row], rows)
        if type(first) is list and first and type(first[0]) is not dict:
            yield from _from_arrays(row, rows, headers, source)
        elif source.settings.row_tag or _has_secret_fields(first, source):
            yield from rest
        elif _is_feature(first) and not _holds_whole_features(source):
            yield from _mapped(_from_feature, rest)
        elif _is_dynamodb_item(first):
            yield from _mapped(_from_dynamodb_item, rest)
        else:
            yield from rest


def is_plain(first: Any) -> bool:
    """Say whether `to_records` surely leaves rows that start with this one as they are."""
    return type(first) is dict and not (_is_feature(first) or _is_dynamodb_item(first))


def from_columns(document: Any) -> list[dict[str, Any]] | None:
    """Return the records of an object of columns, each keyed by the row numbers, or None if it is not one."""
    columns = list(document.values()) if type(document) is dict else []
    if not columns or any(type(column) is not dict for column in columns):
        return None
    if not is_keyed_by_position(list(map(list, columns))):
        return None
    return [{name: column[position] for name, column in document.items()} for position in columns[0]]


def _has_secret_fields(record: Any, source: Source) -> bool:
    """Say whether `drop` or `mask` names a field within this record, which must then keep its path."""
    parents = {identity(name.partition(".")[0]) for name in source.settings.secret_columns if "." in name}
    return type(record) is dict and not parents.isdisjoint(map(identity, record))


def _holds_whole_features(source: Source) -> bool:
    """Say whether rows that stay in the table have a feature's properties in one column."""
    return bool(source.contract and not source.contract.provisional) and source.fits_contract(["properties"])


def _mapped(convert: Callable[[Any], Any], rows: Rows) -> Rows:
    return (row if isinstance(row, BadRow) else (convert(row[0]), row[1], row[2]) for row in rows)


def _from_arrays(first: Row, rest: Rows, headers: list[str] | None, source: Source) -> Rows:
    """Name the items of each array: by the file's list of columns, `columns`, its first row or position."""
    if headers is None and source.settings.columns:
        headers = list(source.settings.columns)
    if headers is None and _is_header(first[0]):
        headers = first[0]
    else:
        rest = chain([first], rest)
    if headers is None:
        source.note(Code.JSON_ARRAYS_UNNAMED())
    names: dict[str, None] = {}
    for header in headers or ():
        names[free_name(header, names)] = None
    for row in rest:
        if isinstance(row, BadRow) or type(cells := row[0]) is not list:
            yield row
        elif headers is None:
            yield {f"col{position}": cell for position, cell in enumerate(cells)}, row[1], row[2]
        elif len(cells) > len(names):
            yield BadRow(row[1], Code.TOO_MANY_CELLS(found=len(cells), columns=len(names)), to_json(cells))
        elif cells and cells != headers:  # Some APIs leave out the empty cells at the end of a row.
            yield dict(zip(names, cells, strict=False)), row[1], row[2]


def _is_header(cells: list[Any]) -> bool:
    if any(type(cell) is not str for cell in cells):
        return False
    values = [cell for cell in cells if _VALUE.fullmatch(cell)]
    return not values or (len(values) > 1 and all(map(_YEAR.fullmatch, values)))


def _is_feature(record: Any) -> bool:
    if type(record) is not dict or record.get("type") != "Feature":
        return False
    return "geometry" in record and type(record.get("properties") or {}) is dict


def _from_feature(feature: Any) -> Any:
    """Make columns of a GeoJSON feature's properties. Its geometry stays JSON, as its depth varies."""
    if not _is_feature(feature):
        return feature
    record = dict(feature.get("properties") or {})
    for key, value in feature.items():
        if key not in ("type", "properties"):
            name = free_name(f"feature_{key}", record) if key in record else key
            record[name] = to_json(value) if key == "geometry" and value is not None else value
    return record


def _is_dynamodb_item(record: Any) -> bool:
    item = _item_of(record)
    if type(item) is not dict or not (item is not record or len(item) > 1):
        return False
    return bool(item) and all(map(_is_dynamodb_value, item.values()))


def _item_of(record: Any) -> Any:
    return record["Item"] if type(record) is dict and record.keys() == {"Item"} else record


def _is_dynamodb_value(value: Any) -> bool:
    if type(value) is not dict or len(value) != 1:
        return False
    [(kind, content)] = value.items()
    return type(content) is _DYNAMODB_TYPES.get(kind)


def _from_dynamodb_item(record: Any) -> Any:
    item = _item_of(record)
    return _from_dynamodb({"M": item}) if type(item) is dict else record


def _from_dynamodb(value: Any) -> Any:
    if not _is_dynamodb_value(value):
        return value
    [(kind, content)] = value.items()
    if kind == "M":
        return {name: _from_dynamodb(member) for name, member in content.items()}
    if type(content) is list:
        return [_from_dynamodb({"N": item} if kind == "NS" else item) for item in content]
    if kind == "N" and _NUMBER.fullmatch(content):
        return content.encode()
    return None if kind == "NULL" else content
