"""The table format of plain folders: a table's parts lie under curated/<table>/, and nothing else does."""

from collections.abc import Sequence

import pyarrow as pa

from lakewright.diagnostics import Code
from lakewright.errors import HeldBackError
from lakewright.storage.base import Storage, side_by_side
from lakewright.tables.formats import Placement, TableChange
from lakewright.tables.ledger import Intent, Ledger, Part
from lakewright.zones import CURATED, ICEBERG, LOG, QUARANTINE, is_hidden, partition_folders

MARKER = "try_again_shortly.parquet"
"""It is no Parquet file, so a query that lists its folder fails, and shows this name."""


class Folders:
    def place(self, change: TableChange) -> Placement:
        """The stages write parts for this format, so only those of another one are written again."""

        def folder_of(part: Part) -> str:
            return "/".join((CURATED, change.name, *partition_folders(part.partition)))

        if not (others := [part for part in change.parts if not part.path.startswith(f"{CURATED}/")]):
            return Placement(change.parts)
        contract = change.contract
        schema = pa.schema(each for each in contract.schema if each.name not in contract.partition_names)
        return change.transcoded(others, folder_of, schema, deltas=True)

    def release(self, storage: Storage, table: str) -> Sequence[str]:
        return ()


def markers_for(intent: Intent) -> tuple[str, ...]:
    """Return a marker for each folder that changes, in each table that loses a part.

    A folder cannot swap files in one step, so a query that listed it meanwhile would miss rows.
    """
    losing = {path.split("/")[1] for path in intent.delete if path.startswith(f"{CURATED}/")}
    tables = tuple(f"{CURATED}/{table}/" for table in losing)
    changing = (path for path in (*intent.delete, *intent.staged) if path.startswith(tables))
    return tuple(sorted({f"{path.rpartition('/')[0]}/{MARKER}" for path in changing}))


def missing_parts(storage: Storage, ledger: Ledger, table: str) -> set[str]:
    """Return the parts that are gone or damaged.

    An unknown one could double rows, so it holds the table back.
    """
    if ledger.intent:
        return set()
    sizes = {part.path: part.size for part in ledger.tables[table].parts} if table in ledger.tables else {}
    folders = [f"{zone}/{table}" for zone in (CURATED, QUARANTINE, LOG)]
    found = {
        entry.path: entry.size
        for folder, entries in zip(folders, side_by_side(storage, storage.entries, folders), strict=True)
        for entry in entries
        if not is_hidden(entry.path.removeprefix(f"{folder}/"))
    }
    if unknown := [path for path in found if path not in sizes]:
        raise HeldBackError(Code.UNKNOWN_PART(table, path=unknown[0]))
    if table in ledger.iceberg:  # Its metadata names its files, so others beside them do no harm.
        found |= {entry.path: entry.size for entry in storage.entries(f"{ICEBERG}/{table}/data")}
    return {path for path, size in sizes.items() if found.get(path) != size}
