"""Decodes JSON values without changing them, and stores their leaves as text.

A string is decoded to `str` and a number to the `bytes` that spell it. That keeps every digit and
tells the two apart, with no Python call for either.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import repeat
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lakewright import limits
from lakewright.diagnostics import Code, Diagnostic
from lakewright.read.records import Row, free_name, storable, too_deep
from lakewright.read.sheet import JSON_LEAF, BadRow
from lakewright.schema.names import clean, identity
from lakewright.schema.types import STRING
from lakewright.settings.model import TableSettings
from lakewright.values.arrays import empty_as_null

_encode = json.JSONEncoder(ensure_ascii=False).encode


class JsonValues:
    """The decoder for one file. It mentions each kind of oddity once."""

    def __init__(self, note: Callable[[Diagnostic], None]) -> None:
        self._note = cache(note)
        self.decoder = json.JSONDecoder(
            object_pairs_hook=self._object,
            parse_int=str.encode,
            parse_float=str.encode,
            parse_constant=str.encode,
            strict=False,  # a raw tab in a string can mean only one thing
        )

    def leaves(self, values: list[Any]) -> pa.Array:
        kinds = set(map(type, values)) - {type(None)}
        if kinds == {bool}:
            text = pa.array(values, pa.bool_()).cast(pa.string())
        elif bool in kinds:
            text = self._text([json.dumps(value) if type(value) is bool else value for value in values])
        else:
            text = self._text(values)
        if str in kinds and len(kinds) > 1:
            return leaf_column(text, kinds, pa.array(list(map(isinstance, values, repeat(str))), pa.bool_()))
        return leaf_column(text, kinds)

    def _text(self, values: list[Any]) -> pa.Array:
        try:
            return pa.array(values, pa.string())
        except UnicodeEncodeError:
            self._note(Code.JSON_HALF_SURROGATE())
            return pa.array([storable(v) if type(v) is str else v for v in values], pa.string())

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members = dict(pairs)
        return members if len(members) == len(pairs) else self._number_repeated_keys(pairs)

    def _number_repeated_keys(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        self._note(Code.JSON_REPEATED_KEY())
        taken = {key for key, _ in pairs}
        seen: Counter[str] = Counter()
        members = {}
        for key, value in pairs:
            seen[key] += 1
            name = key if seen[key] == 1 else free_name(f"{key}_{seen[key]}", taken)
            taken.add(name)
            members[name] = value
        return members


def leaf_column(text: pa.Array, kinds: set[type], quoted: pa.Array | None = None) -> pa.Array:
    """Make JSON_LEAFs of the text of values of these kinds. Strings among other kinds need `quoted`."""
    quoted = pa.repeat(str in kinds, len(text)) if quoted is None else quoted
    if str in kinds:
        text = empty_as_null(text)
    if bytes in kinds:
        text = _sign_exponents(text, quoted)
    return pa.StructArray.from_arrays([text, quoted], fields=list(JSON_LEAF), mask=text.is_null())


def to_json(value: Any, depth: int = 0) -> str:
    """Write a decoded value as compact JSON, with each number as it was spelt."""
    if type(value) is bytes:
        return value.decode()
    if depth > limits.NESTING:
        raise too_deep()
    if type(value) is list:
        return f"[{','.join([to_json(item, depth + 1) for item in value])}]"
    if type(value) is dict:
        members = [f"{to_json(key)}:{to_json(member, depth + 1)}" for key, member in value.items()]
        return f"{{{','.join(members)}}}"
    return storable(_encode(value))


def keeping_json(rows: Iterator[Row | BadRow], settings: TableSettings) -> Iterator[Row | BadRow]:
    """Replace the objects and arrays in fields that are declared `string` by their JSON."""
    # JSON text would hide a field within it from `drop` and `mask`.
    holds_secret = {
        identity(name.rsplit(".", up)[0])
        for name in settings.secret_columns
        for up in range(1, name.count(".") + 1)
    }
    declared = {path for path, kind in settings.types.items() if kind == str(STRING)}
    kept = {path for path in declared if identity(path) not in holds_secret}
    if not kept:
        return rows
    parents = {path.rsplit(".", up)[0] for path in kept for up in range(1, path.count(".") + 1)}

    @lru_cache(maxsize=limits.COLUMNS)
    def path_of(prefix: str, key: str) -> str:
        cleaned = clean(key, "safe" if prefix else settings.header_style, 0)
        return prefix + settings.rename.get(prefix + cleaned, cleaned)

    def keep(value: Any, prefix: str) -> Any:
        if type(value) is list:
            return [keep(item, prefix) for item in value]
        for key, member in value.items() if type(value) is dict else ():
            if type(member) in (dict, list):
                if (path := path_of(prefix, key)) in kept:
                    value[key] = to_json(member)
                elif path in parents:
                    value[key] = keep(member, f"{path}.")
        return value

    return (row if isinstance(row, BadRow) else (keep(row[0], ""), row[1], row[2]) for row in rows)


def _sign_exponents(text: pa.Array, quoted: pa.Array) -> pa.Array:
    """Write the number 12E3 as 12E+3, because without a sign it would be taken for a code."""
    characters = text.buffers()[2].to_pybytes()
    if b"e" not in characters and b"E" not in characters:
        return text
    return pc.if_else(quoted, text, pc.replace_substring_regex(text, r"([eE])(\d)", r"\1+\2"))
