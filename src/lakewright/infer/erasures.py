"""Recognise erased values by their salted hashes, in a row's columns or in its bare text."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property, reduce
from hashlib import sha256
from itertools import chain, zip_longest
from operator import or_
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.infer.nodes import Key, Node
from lakewright.infer.spelling import typed_values
from lakewright.schema.contract import ColumnType, Contract, Convention, Votes, walk
from lakewright.schema.names import identity
from lakewright.settings.model import TableSettings
from lakewright.values.casting import Target

_WORD = re.compile(r"\w+(?:[.@+-]\w+)*")
_DIGIT, _SPACES = re.compile(r"\d"), re.compile(r"[ \t\xa0]+")
_JSON_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
DISTINCTIVE_LENGTH = 6
_SEPARATOR = "\x1f"
_AS_STORED = TableSettings()


class Trace(IntEnum):
    """Whether a text holds an erased value."""

    NONE = 0
    DOUBTFUL = 1
    """It has a value as short as an id of 7, which could as well be somebody else's quantity."""
    CERTAIN = 2


@dataclass(frozen=True)
class ErasedField:
    name: str
    headers: tuple[str, ...] = ()
    """Those that only it has. They find it in a file, also once it is renamed or dropped."""

    def find(self, nodes: Mapping[Key, Node], is_stored: bool) -> Node | None:
        if is_stored:
            return nodes.get((self.name, 0))
        wanted = set(map(identity, self.headers))
        found = [
            node
            for position, ((header, _), node) in enumerate(nodes.items())
            if identity(header.strip() or f"col{position}") in wanted
        ]
        return found[0] if len(found) == 1 else None


@dataclass(frozen=True)
class Erasure:
    """The values that were erased from one column of a table, or from the columns of its key."""

    table: str
    columns: tuple[tuple[ErasedField, ...], ...]
    """Each is a path, as it may lie within a struct."""
    salt: str
    digests: tuple[str, ...] = ()
    lengths: tuple[int, ...] = ()
    """Of the values to look for in bare text. Keys are not looked for there."""
    has_masked_keys: bool = False
    """It knows some keys only as `mask` hashed them."""
    hides_in_text: bool = False
    """A row's bare text may not show its values, as the column is masked or they have many spellings."""
    targets: tuple[Target | None, ...] = ()
    """How each column was read when it last had a type, to know its values in any spelling after that."""

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(self.digests)

    def with_values(self, texts: Collection[str], is_sought_in_text: bool) -> "Erasure":
        digests = tuple(sorted(self._known.union(self._digest(_folded(text)) for text in texts)))
        lengths = {len(_tidy(text)) for text in texts if is_sought_in_text}
        return replace(self, digests=digests, lengths=tuple(sorted(lengths.union(self.lengths))))

    def with_types_of(self, contract: Contract, settings: TableSettings) -> "Erasure":
        """Remember the types that its columns have now."""
        types = {path: column.type for path, column in walk(contract.columns)}
        of_table = reduce(or_, (each.votes for each in types.values()), Votes()).unanimous
        given = Convention(settings.decimal_mark, settings.day_first)
        targets = []
        for path, earlier in zip_longest(self.columns, self.targets):
            kind = types.get(".".join(step.name for step in path), ColumnType())
            convention = given.or_else(kind.votes.unanimous, of_table)
            targets.append(Target.of(kind, convention, settings.timezone) or earlier)
        return replace(self, targets=tuple(targets) if any(targets) else ())

    def rows(self, nodes: Mapping[Key, Node], is_stored: bool) -> list[int]:
        """Return the rows that hold one of its values. Stored rows go by name, and a file's by header."""
        return self._rows([_leaf(nodes, path, is_stored) for path in self.columns], ())

    def respelt_rows(self, nodes: Mapping[Key, Node], columns: Mapping[str, pa.Array]) -> list[int]:
        """Return a file's rows that hold a value in any spelling, if `columns` have lost its type."""
        names = {path[0].name for path in self.columns}.intersection(columns)
        stored = {(name, 0): Node(columns[name], _AS_STORED) for name in names}
        now = (
            _leaf(stored, path, True)
            for path, target in zip(self.columns, self.targets, strict=False)
            if target
        )
        if all(leaf and leaf.node.array.type != pa.string() for leaf in now):
            return []
        return self._rows([_leaf(nodes, path, False) for path in self.columns], self.targets)

    def _rows(self, found: Sequence["_Leaf | None"], targets: Sequence[Target | None]) -> list[int]:
        leaves = [each for each in found if each]
        if len(leaves) < len(found) or (len(leaves) > 1 and any(parents for _, parents in leaves)):
            return []
        values = [
            typed_values(leaf.node, target) if target else leaf.node.values
            for leaf, target in zip_longest(leaves, targets)
        ]
        texts = pc.dictionary_encode(joined_texts(values))
        is_erased = pa.array(map(self.knows, texts.dictionary.to_pylist()), pa.bool_())
        positions = pc.indices_nonzero(is_erased.take(texts.indices))
        return list(reduce(lambda inner, outer: outer.take(inner), leaves[0].parents, positions).to_pylist())

    def trace_in(self, text: str) -> Trace:
        """Look for its values as whole words, so that ann@x.org is not found in jo.ann@x.org."""
        if not self.lengths:
            return Trace.NONE
        unescaped = _JSON_ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)
        return max(map(self._trace_in, {text, _tidy(unescaped)}))

    def _trace_in(self, text: str) -> Trace:
        inside = set(chain.from_iterable(range(w.start() + 1, w.end()) for w in _WORD.finditer(text)))
        edges = {position for position in range(len(text) + 1) if position not in inside}
        pieces = (text[start : start + n] for start in edges for n in self.lengths if start + n in edges)
        longest = max((len(each.strip()) for each in pieces if self.knows(each)), default=0)
        return Trace((longest > 0) + (longest >= DISTINCTIVE_LENGTH))

    def knows(self, text: str) -> bool:
        if self._digest(folded := _folded(text)) in self._known:
            return True
        # An erasure of 0.3.0 knows a name only as it was written.
        written = text.strip().lower() if "@" in text else text.strip()
        return written != folded and self._digest(written) in self._known

    def _digest(self, text: str) -> str:
        return sha256((self.salt + text).encode(errors="replace")).hexdigest()[:24]


def _tidy(text: str) -> str:
    """Leave out what does not show: extra spaces, and how an accent is encoded."""
    text = text.strip()
    if text.isascii() and "  " not in text and "\t" not in text:
        return text
    return unicodedata.normalize("NFC", _SPACES.sub(" ", text))


def _folded(text: str) -> str:
    """The case of a name or an address does not count. That of a code with digits may tell two apart."""
    return _tidy(text).lower() if "@" in text or not _DIGIT.search(text) else _tidy(text)


def other_cases(text: str) -> set[str]:
    """Return the usual ways to write a value whose case does not count."""
    cases = {text.lower(), text.upper(), text.title(), text.capitalize()}
    return {each for each in cases if _folded(each) == _folded(text)}


def erased_rows(erasures: Iterable[Erasure], columns: Mapping[str, pa.Array] | pa.RecordBatch) -> set[int]:
    """Return those of a table's typed rows that hold an erased value."""
    names = columns.schema.names if isinstance(columns, pa.RecordBatch) else columns.keys()
    rows: set[int] = set()
    for erasure in erasures:
        wanted = {path[0].name for path in erasure.columns}.intersection(names)
        rows.update(erasure.rows({(name, 0): Node(columns[name], _AS_STORED) for name in wanted}, True))
    return rows


def trace_in(erasures: Iterable[Erasure], *texts: str | None) -> Trace:
    return max((each.trace_in(text) for each in erasures for text in texts if text), default=Trace.NONE)


def joined_texts(columns: Sequence[pa.Array]) -> pa.Array:
    """Spell each row's values as one text, which stays the same when a column's type widens."""
    return pc.binary_join_element_wise(*map(_spelt, columns), _SEPARATOR)


def _spelt(values: pa.Array) -> pa.Array:
    texts = pc.cast(values, pa.string())
    if pa.types.is_decimal(values.type) or pa.types.is_timestamp(values.type):
        texts = pc.replace_substring_regex(texts, r"(\.\d*[1-9])0+$|\.0+$", r"\1")
        return pc.replace_substring(texts, " 00:00:00", "")
    return texts


class _Leaf(NamedTuple):
    node: Node
    parents: list[pa.Array]
    """For each list around the values, from the innermost, the parent of each item."""


def _leaf(nodes: Mapping[Key, Node], path: Sequence[ErasedField], is_stored: bool) -> _Leaf | None:
    parents: list[pa.Array] = []
    node = None
    for step in path:
        if (node := step.find(nodes, is_stored)) is None:
            return None
        while node.items:
            parents.insert(0, pc.list_parent_indices(node.array))
            node = node.items
        nodes = node.fields or {}
    return None if node is None or node.values is None else _Leaf(node, parents)
