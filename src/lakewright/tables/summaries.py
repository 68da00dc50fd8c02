"""A cache of what the overlap guard has worked out about each source's rows.

All of it can be worked out again from the table's parts. So it is kept beside the ledger, which every query
reads, and it is deleted whenever values must leave the lake.
"""

from array import array
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from lakewright.convert.samples import Range, RowSample
from lakewright.storage.base import Storage
from lakewright.zones import SUMMARIES


class StoredSample(BaseModel):
    hashes: str
    """64-bit integers, little-endian, in Base64."""
    repeats: dict[int, int] = {}
    """How often a row occurs if that is more than once, by its position."""
    empty: tuple[int, ...]
    """The positions of the sampled columns that have no value."""

    @classmethod
    def of(cls, sample: RowSample, columns: Sequence[str]) -> Self:
        repeats = {position: count for position, count in enumerate(sample.counts.values()) if count > 1}
        empty = tuple(position for position, name in enumerate(columns) if name not in sample.filled)
        return cls(hashes=b64encode(array("Q", sample.counts)).decode(), repeats=repeats, empty=empty)

    def sample(self, columns: Sequence[str]) -> RowSample:
        hashes = array("Q", b64decode(self.hashes))
        repeats = {hashes[position]: count for position, count in self.repeats.items()}
        filled = frozenset(columns).difference(columns[position] for position in self.empty)
        return RowSample(dict.fromkeys(hashes, 1) | repeats, filled)


class SourceSummary(BaseModel):
    basis: str
    """A hash of the content, settings and columns that it was made from."""
    ranges: dict[str, Range] = {}
    """By column."""
    samples: dict[str, StoredSample] = {}
    """By a hash of the sampled columns' names."""


class _Summaries(BaseModel):
    version: Literal[1] = 1
    sources: dict[str, SourceSummary]


def read_summaries(storage: Storage, table: str) -> dict[str, SourceSummary]:
    """Return a table's summaries by source. A damaged file, or that of a later release, counts as empty."""
    try:
        return _Summaries.model_validate_json(storage.read(_path(table)) or b"").sources
    except ValidationError:
        return {}


def write_summaries(storage: Storage, table: str, sources: dict[str, SourceSummary]) -> None:
    storage.write(_path(table), _Summaries(sources=sources).model_dump_json().encode())


def delete_summaries(storage: Storage, tables: Iterable[str]) -> None:
    storage.delete(map(_path, tables))


def _path(table: str) -> str:
    return f"{SUMMARIES}/{table}.json"
