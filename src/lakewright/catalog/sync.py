"""Keep a lake's Glue database in step with its ledgers.

A table changes in such an order that a query between any two steps is right, or fails.
"""

import time

from lakewright.catalog import definitions
from lakewright.catalog.database import Database, DefinitionRefusedError
from lakewright.catalog.definitions import Definition, Shape
from lakewright.catalog.link import Link
from lakewright.diagnostics import Code, Diagnostic
from lakewright.errors import HeldBackError
from lakewright.model import Refusal
from lakewright.storage.base import Storage
from lakewright.storage.read_only import ReadOnlyStorage
from lakewright.tables.iceberg import is_our_metadata, location_of, metadata_address
from lakewright.tables.ledger import Ledger
from lakewright.zones import CONTRACTS, CURATED

PLANNING_SECONDS = 3.0
"""How long markers outlast a change, so that a query which began before it meets one."""


class CatalogSync:
    """Updates Glue in a publish. Each step goes by what the catalog holds, so it can be repeated."""

    def __init__(self, storage: Storage, link: Link) -> None:
        self._storage = storage
        self._database = Database(link.database, link.region, isinstance(storage, ReadOnlyStorage))
        self._refusals: dict[str, Refusal] = {}
        self._notes: dict[str, tuple[Diagnostic, ...]] = {}

    @property
    def refusals(self) -> list[Refusal]:
        return list(self._refusals.values())

    @property
    def notes(self) -> list[Diagnostic]:
        return [note.within(table) for table, notes in sorted(self._notes.items()) for note in notes]

    def follow(self, ledger: Ledger) -> None:
        deleted, markers = (ledger.intent.delete, ledger.intent.markers) if ledger.intent else ((), ())
        contracts = (path for path in deleted if path.startswith(f"{CONTRACTS}/"))
        gone = [path.removeprefix(f"{CONTRACTS}/").removesuffix(".yaml") for path in contracts]
        for name in gone:
            if (table := self._database.table(name)) and definitions.is_owned(table, self._storage.address):
                self._database.delete_table(name)
        redefined = [self._show(ledger, name) for name in ledger.tables]
        # One folder is listed in one step. Several, or a folder and its definition, are not.
        if len(markers) > 1 or (markers and (gone or any(redefined))):
            time.sleep(PLANNING_SECONDS)

    def _show(self, ledger: Ledger, name: str) -> bool:
        """Define one table in Glue, and say whether its definition changed."""
        shape, table = self._shape(ledger, name), _Table(self._database, self._storage, name)
        if shape is None:
            return False
        if table.is_foreign:
            why = Code.FOREIGN_CATALOG_TABLE(database=self._database.name)
            self._refusals[name] = Refusal(table=name, diagnostic=why)
            return False
        self._notes[name] = shape.notes
        return table.show(shape)

    def _shape(self, ledger: Ledger, name: str) -> Shape | None:
        """Return a table's shape, or None for an Iceberg table that still has a moved lake's address."""
        table, storage = ledger.tables[name], self._storage
        contract = table.contract.contract()
        if name not in ledger.iceberg:
            partitions = (part.partition for part in table.parts_in(CURATED))
            return Shape.of(name, f"{storage.address}/{CURATED}/{name}", contract, partitions)
        metadata = metadata_address(storage, ledger, name)
        return Shape.of_iceberg(name, location_of(storage, name), contract, metadata) if metadata else None


class _Table:
    """One table, as the catalog had it when this was made."""

    def __init__(self, database: Database, storage: Storage, name: str) -> None:
        self._database, self._storage, self._lake, self._name = database, storage, storage.address, name
        self._current = database.table(name)
        self.is_foreign = bool(self._current and not definitions.is_owned(self._current, self._lake))

    def show(self, shape: Shape) -> bool:
        """Make the entry and its partitions match a shape. Say whether the entry had to change."""
        before = self._current
        self._check_has_no_other_writer(before)
        is_same_format = before and bool(definitions.metadata_of(before)) == bool(shape.metadata)
        if not (before and is_same_format and definitions.has_keys(before, shape.keys)):
            self._change_keys(shape)
        surplus = self._ready_partitions(shape)
        self._put(shape)
        self._database.drop_partitions(self._name, surplus)
        return self._current != before

    def _change_keys(self, shape: Shape) -> None:
        """Change the partition keys behind a fence, as no single call changes them with the partitions."""
        if self._current and (stale := list(self._database.partitions(self._name))):
            self._current = self._database.put_table(self._name, self._current, definitions.fenced)
            self._database.drop_partitions(self._name, stale)
        try:
            self._put(shape, is_fenced=bool(shape.partitions))
        except DefinitionRefusedError:  # The keys of a partition index cannot change, so it must go.
            if not self._current:
                raise
            anew = definitions.fenced(definitions.table_input(shape, self._lake, self._current))
            self._database.delete_table(self._name)
            self._current = self._database.put_table(self._name, None, lambda _: anew)

    def _ready_partitions(self, shape: Shape) -> list[tuple[str, ...]]:
        """Add missing partitions, and mend those to which a crawler gave columns. Return the surplus ones."""
        if not (self._current and self._current.get("PartitionKeys")):
            return []
        current = self._database.partitions(self._name)
        types = [(column.name, column.type) for column in shape.columns]

        def fits(partition: Definition, location: str) -> bool:
            own = definitions.types_of(definitions.columns_of(partition))
            return own in ([], types) and definitions.location_of(partition) == location

        surplus = [values for values in current if values not in shape.partitions]
        locations = shape.partitions | {
            values: definitions.location_of(current[values]) for values in surplus
        }
        missing, unfit = [], []
        for values, location in locations.items():
            if values not in current:
                missing.append(definitions.partition_input(values, location))
            elif not fits(current[values], location):
                unfit.append(definitions.partition_input(values, location))
        self._database.add_partitions(self._name, missing)
        self._database.replace_partitions(self._name, unfit)
        return surplus

    def _put(self, shape: Shape, is_fenced: bool = False) -> None:
        def define(current: Definition | None) -> Definition:
            self._check_has_no_other_writer(current)
            wanted = definitions.table_input(shape, self._lake, current)
            return definitions.fenced(wanted) if is_fenced else wanted

        self._current = self._database.put_table(self._name, self._current, define)

    def _check_has_no_other_writer(self, current: Definition | None) -> None:
        """Refuse to point away from another program's commit, unless its file was deleted to discard it."""
        metadata = definitions.metadata_of(current or {})
        if metadata and not is_our_metadata(metadata):
            path = metadata.removeprefix(f"{self._lake}/")
            if path == metadata or self._storage.entry(path):
                raise HeldBackError(Code.ICEBERG_OTHER_WRITER(self._name, paths=[path]))
