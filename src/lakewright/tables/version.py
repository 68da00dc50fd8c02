"""A table as one ledger has it. Everything that reads a table goes through here."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import pyarrow as pa
from pyarrow.fs import LocalFileSystem

from lakewright.convert import quarantine
from lakewright.convert.parquet import PartFile, conform
from lakewright.errors import LakewrightError
from lakewright.limits import MIB
from lakewright.schema.names import SOURCE_COLUMN
from lakewright.storage.base import Storage
from lakewright.tables.ledger import Ledger, Part
from lakewright.zones import CURATED, ICEBERG, QUARANTINE

_ATTEMPTS = 20
_PARTS_AHEAD, _SMALL_PART = 32, 2 * MIB

Version = TypeVar("Version")
Result = TypeVar("Result")


@dataclass(frozen=True)
class TableVersion:
    """The schema and the files of a table, or of its quarantine. No later publish changes it."""

    name: str
    zone: str
    schema: pa.Schema
    files: tuple[PartFile, ...]
    rows: int

    @classmethod
    def of(cls, storage: Storage, ledger: Ledger, name: str, zone: str = CURATED) -> Self:
        table = ledger.tables[name]
        contract = table.contract.contract()
        # Iceberg hides the columns that its partitions derive.
        own = contract.schema if name in ledger.iceberg else contract.query_schema
        schema = quarantine.SCHEMA if zone == QUARANTINE else own
        files = tuple(part_file(storage, ledger, part) for part in table.parts_in(zone))
        return cls(name, zone, schema, files, table.rows(zone))

    def scan(self, columns: Collection[str] | None = None) -> Iterator[pa.RecordBatch]:
        """Read the rows in order, with their source and all or some of their columns."""
        wanted = pa.schema(
            field for field in self.schema if columns is None or field.name in (*columns, SOURCE_COLUMN)
        )
        found = 0
        for file in _read_ahead(self.files):
            for batch in file.batches(self.schema, wanted.names):
                found += batch.num_rows
                yield conform(batch, wanted)
        if found != self.rows:
            raise OSError(f"the parts of {self.name} have {found:,} rows, but the ledger says {self.rows:,}")


def _read_ahead(files: Sequence[PartFile]) -> Iterator[PartFile]:
    """Give the parts in order, with the small ones on S3 downloaded side by side."""

    def downloaded(file: PartFile) -> PartFile:
        if file.size and file.size > _SMALL_PART:
            return file
        with file.filesystem.open_input_file(file.path) as stream:
            return replace(file, content=stream.read_buffer()) if stream.size() <= _SMALL_PART else file

    if len(files) < 2 or isinstance(files[0].filesystem, LocalFileSystem):
        yield from files
        return
    with ThreadPoolExecutor(_PARTS_AHEAD) as pool:
        coming = deque(pool.submit(downloaded, file) for file in files[:_PARTS_AHEAD])
        for file in files[_PARTS_AHEAD:]:
            yield coming.popleft().result()
            coming.append(pool.submit(downloaded, file))
        while coming:
            yield coming.popleft().result()


def versions_of(storage: Storage, ledger: Ledger) -> list[TableVersion]:
    """Return each of a folder's tables, and the quarantine of each."""
    zones = (CURATED, QUARANTINE)
    return [TableVersion.of(storage, ledger, name, zone) for name in ledger.tables for zone in zones]


def part_file(storage: Storage, ledger: Ledger, part: Part) -> PartFile:
    """Return a part where it can be read now, which is in staging until its publish is finished."""
    staged = ledger.intent.staged.get(part.path) if ledger.intent else None
    path = staged if staged and storage.entry(staged) else part.path
    is_iceberg = part.path.startswith(f"{ICEBERG}/")
    partition = () if is_iceberg else part.partition
    return PartFile(
        storage.filesystem, storage.locate(path), partition, is_iceberg, max(part.size, 0) or None
    )


def read_consistently(
    current: Callable[[], Version],
    read: Callable[[Version], Result],
    is_suspect: Callable[[Result], bool] = lambda _: False,
) -> Result:
    """Read the current version, and read again if a publish took its files away meanwhile.

    Readers take no lease. So an error, or a suspect result, stands only if the version is still current.
    """
    version = current()
    for _ in range(_ATTEMPTS):
        used = version
        try:
            result = read(used)
        except (LakewrightError, OSError, pa.ArrowException):
            if (version := current()) == used:
                raise
        else:
            if not is_suspect(result) or (version := current()) == used:
                return result
    return read(version)
