"""What a table format does in a commit. folders.py and iceberg.py implement it; commit.py lists them.

The stages write every part as plain folders keep it. A format then says where a table's parts go, and stages
whatever else it needs. It changes nothing that a reader can see: the commit does that, the same way for all.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from secrets import token_hex
from typing import Protocol, TypeVar

import pyarrow as pa

from lakewright.convert.parquet import Staging
from lakewright.convert.transcode import TranscodeTask, transcode
from lakewright.diagnostics import Diagnostic
from lakewright.schema.contract import Contract
from lakewright.settings.model import Settings
from lakewright.storage.base import Storage
from lakewright.tables.ledger import IcebergRecord, Ledger, Part
from lakewright.tables.version import part_file
from lakewright.zones import CURATED

Task = TypeVar("Task")
Result = TypeVar("Result")


class Run(Protocol):
    """What a format may use of the run that commits."""

    @property
    def id(self) -> str: ...

    @property
    def storage(self) -> Storage: ...

    @property
    def settings(self) -> Settings: ...

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]: ...

    def staging(self, folder: str) -> Staging: ...

    def staging_path(self, folder: str) -> str: ...


@dataclass(frozen=True)
class Placement:
    parts: Sequence[Part]
    """The table's curated parts, in the order in which they were given."""
    staged: dict[str, str] = field(default_factory=dict)
    """Where each file that the format wrote lies now, by its final path."""
    retire: Sequence[str] = ()
    """Files to delete once the catalog has followed."""
    iceberg: IcebergRecord | None = None
    notes: Sequence[Diagnostic] = ()


@dataclass(frozen=True)
class TableChange:
    """What a commit does to one table, which may be nothing."""

    run: Run
    name: str
    before: Ledger
    after: Ledger
    keep_history: timedelta

    @property
    def contract(self) -> Contract:
        return self.after.tables[self.name].contract.contract()

    @property
    def parts(self) -> list[Part]:
        return self.after.tables[self.name].parts_in(CURATED)

    @property
    def purges(self) -> bool:
        return self.after.purges != self.before.purges

    def transcoded(
        self, parts: Sequence[Part], folder_of: Callable[[Part], str], schema: pa.Schema, deltas: bool
    ) -> Placement:
        """Return the table's parts, with these of them staged anew in another format's schema."""
        # A part without a size is lost, and waits for the next run to make it again.
        if not (parts := [part for part in parts if part.size >= 0]):
            return Placement(self.parts)
        run, folder, own = self.run, self.after.folder, self.contract.schema
        staging = run.staging(folder)
        tasks = [
            TranscodeTask(part_file(run.storage, self.after, part), own, schema, deltas, staging)
            for part in parts
        ]
        written, staged = {}, {}
        for part, (name, size) in zip(parts, run.map(transcode, tasks), strict=True):
            path = f"{folder_of(part)}/part-{part.order:06}-{token_hex(8)}.parquet"
            written[part.path] = part.model_copy(update={"path": path, "size": size})
            staged[path] = f"{run.staging_path(folder)}/{name}"
        return Placement([written.get(part.path, part) for part in self.parts], staged)


class TableFormat(Protocol):
    def place(self, change: TableChange) -> Placement:
        """Stage what the table needs to be in this format after the change."""

    def release(self, storage: Storage, table: str) -> Sequence[str]:
        """Return the files to delete, beside its parts, when a table leaves this format or the lake."""
