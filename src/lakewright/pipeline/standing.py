"""Take stock of a folder before anything is converted: its files, contracts and stored parts."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

from lakewright.convert.contract import Contract
from lakewright.convert.planning.blueprint import Brief
from lakewright.errors import HeldBackError
from lakewright.ledger.changes import Changes
from lakewright.ledger.contracts import ContractFile, contract_path, read_contract
from lakewright.ledger.owners import owner_of
from lakewright.ledger.records import FileRecord, Ledger
from lakewright.pipeline.context import Context
from lakewright.pipeline.discover import Folder, digest
from lakewright.settings.model import Settings
from lakewright.zones import CURATED, QUARANTINE, RAW, is_hidden

_POLICIES = {"exclude", "mode", "on_new_column", "on_duplicate_file", "max_bad_rows"}
"""Settings that decide which files load, but not how their rows come out."""


@dataclass(frozen=True)
class Standing:
    ledger: Ledger
    files: Mapping[str, FileRecord]
    agreed: Mapping[str, ContractFile]
    """The contract files that the ledger does not know: edited ones, and those of a new lake."""
    missing_parts: frozenset[str]
    settings_changed: bool
    rebuild: bool

    @property
    def reads_all_again(self) -> bool:
        return self.settings_changed or self.rebuild or bool(self.agreed.keys() & self.ledger.tables.keys())

    @property
    def stale(self) -> set[str]:
        """The loaded sources that must be read again, if they can be."""
        if self.reads_all_again:
            return set(self.ledger.loads)
        parts = (part for table in self.ledger.tables.values() for part in table.parts)
        return {source for part in parts if part.path in self.missing_parts for source in part.rows}

    def carried(self, table: str, changes: Changes) -> list[str]:
        """Return the sources whose stored rows stay in a table."""
        parts = self.ledger.tables[table].parts if table in self.ledger.tables else ()
        sources = dict.fromkeys(source for part in parts if part.zone == CURATED for source in part.rows)
        return [source for source in sources if changes.fates.get(source, source)]

    def brief(self, settings: Settings, changes: Changes) -> Brief:
        contracts = {table: self._start(table, changes) for table in {**self.ledger.tables, **self.agreed}}
        samples = {
            name: {
                fate: own
                for source, own in table.samples.items()
                if (fate := changes.fates.get(source, source))
            }
            for name, table in self.ledger.tables.items()
        }
        return Brief(self.ledger.folder, settings, contracts, self.ledger.worksheets, samples)

    def _start(self, table: str, changes: Changes) -> Contract:
        carried = self.carried(table, changes) if self.reads_all_again else None
        if table in self.agreed and not self.rebuild:
            if carried:
                problem = f"was edited, but the rows of {carried[0]} cannot be read again"
                raise HeldBackError(
                    problem, contract_path(table), "Delete it, and set types in the settings."
                )
            return self.agreed[table].contract()
        stored = self.ledger.tables[table].contract if table in self.ledger.tables else self.agreed[table]
        is_free = (self.settings_changed or self.rebuild) and not carried
        return stored.contract().loosened(self.rebuild) if is_free else stored.contract()


def take_stock(context: Context, folder: Folder, ledger: Ledger) -> Standing:
    folder.check_is_unclaimed()
    if folder.sources and not ledger.tables and (owner := owner_of(context.storage, folder.name)):
        problem = f"{RAW}/{min(folder.roots)} and a worksheet in {owner} claim the same table name"
        raise HeldBackError(problem, folder.name, "Rename the folder.")
    prefix = f"{folder.name}_"
    names = [name for name in context.contract_tables if name == folder.name or name.startswith(prefix)]
    on_file = {name: read_contract(context.storage, name) for name in {*names, *ledger.tables}}
    agreed = {
        name: contract
        for name, contract in sorted(on_file.items())
        if contract and contract.folder == folder.name and not ledger.intent
        if name not in ledger.tables or contract != ledger.tables[name].contract
    }
    settings_changed = bool(ledger.tables) and ledger.settings != fingerprint(context.settings, ledger)
    retries = context.rebuild or bool(agreed)
    files = _identify(
        context, folder, ledger, "retry" if retries else refusal_context(context.settings, ledger)
    )
    missing = frozenset(path for table in ledger.tables for path in missing_parts(context, ledger, table))
    return Standing(ledger, files, agreed, missing, settings_changed, context.rebuild)


def missing_parts(context: Context, ledger: Ledger, table: str) -> set[str]:
    """Return the table's parts that are gone. One that the ledger does not know could double rows."""
    if ledger.intent:
        return set()
    expected = {part.path for part in ledger.tables[table].parts} if table in ledger.tables else set()
    listed = (
        entry.path for zone in (CURATED, QUARANTINE) for entry in context.storage.entries(f"{zone}/{table}")
    )
    found = {path for path in listed if path in expected or not is_hidden(path.split("/", 2)[2])}
    if strangers := sorted(found - expected):
        problem = f"{strangers[0]} lies among its parts, but the ledger does not know it"
        raise HeldBackError(problem, table, "Move it out of the lake, or restore _lakewright/.")
    return expected - found


def fingerprint(settings: Settings, ledger: Ledger) -> str:
    return _hash(_relevant(settings, ledger, _POLICIES))


def refusal_context(settings: Settings, ledger: Ledger) -> str:
    contracts = [table.contract.model_dump_json(exclude_defaults=True) for table in ledger.tables.values()]
    own = [name for name in settings.tables if name.startswith(f"{ledger.folder}_")]
    others = [settings.of(name).model_dump_json(exclude_defaults=True) for name in own]
    return _hash([*_relevant(settings, ledger, set()), *others, *contracts])


def _relevant(settings: Settings, ledger: Ledger, ignored: set[str]) -> list[str]:
    """A worksheet's own settings count even while it feeds the folder's table."""
    sheets = (f"{ledger.folder}_{sheet}" for sheet in ledger.worksheets)
    tables = [ledger.folder, *sorted(name for name in sheets if name in settings.tables)]
    return [
        settings.of(ledger.folder, table).model_dump_json(exclude=ignored, exclude_defaults=True)
        for table in tables
    ]


def _hash(texts: list[str]) -> str:
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:16]


def _identify(context: Context, folder: Folder, ledger: Ledger, current: str) -> dict[str, FileRecord]:
    """Hash the files that may have changed. A refusal stands if nothing that led to it has."""
    storage = context.storage
    files = {}
    unknown = []
    for source, entry in folder.sources.items():
        record = ledger.files.get(source)
        if record and (record.size, record.stamp) == (entry.size, entry.stamp):
            files[source] = record
        else:
            unknown.append(source)
    located = [(storage.filesystem, storage.locate(f"{RAW}/{source}")) for source in unknown]
    for source, outcome in zip(unknown, context.engine.map(digest, located), strict=True):
        entry, earlier = folder.sources[source], ledger.files.get(source)
        if not isinstance(outcome, str):
            files[source] = refused_for_now(entry.size, earlier, f"cannot be read: {outcome}.")
        elif earlier and earlier.digest == outcome:
            files[source] = earlier.model_copy(update={"size": entry.size, "stamp": entry.stamp})
        else:
            files[source] = FileRecord(size=entry.size, stamp=entry.stamp, digest=outcome)
    for source, record in files.items():
        # A name that is held for a vanished file is freed by other files, so it is judged each time.
        is_held_name = source in ledger.loads and ledger.loads[source].gone
        stands = record.state == "refused" and record.context == current and not is_held_name
        if record.state != "loaded" and record.stamp and not stands:
            files[source] = FileRecord(size=record.size, stamp=record.stamp, digest=record.digest)
    return files


def refused_for_now(size: int, earlier: FileRecord | None, reason: str) -> FileRecord:
    """With no stamp, the next run tries again."""
    return FileRecord(
        size=size, stamp="", digest=earlier.digest if earlier else "", state="refused", detail=reason
    )
