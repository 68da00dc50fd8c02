"""What is known of a folder before anything is converted: its files, contracts and stored parts."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from lakewright.diagnostics import Code
from lakewright.errors import HeldBackError
from lakewright.infer.plan import PlanInput
from lakewright.pipeline.context import Context
from lakewright.schema.contract import Contract
from lakewright.settings.formats import FIXED_TABLES
from lakewright.settings.keys import KEY_SETTINGS, keying_of
from lakewright.settings.model import Settings
from lakewright.sources.diff import Changes, diff
from lakewright.sources.discover import Folder, check_is_reachable
from lakewright.sources.rules import items_of
from lakewright.sources.scan import scan
from lakewright.tables.contracts import ContractFile, contract_path, read_contract
from lakewright.tables.folders import missing_parts
from lakewright.tables.index import is_named_for, may_feed
from lakewright.tables.ledger import MODEL_SUFFIX, FileRecord, Ledger, State
from lakewright.zones import RAW

_POLICIES = {
    *KEY_SETTINGS,
    "table_format",
    "keep_history",
    "engine",
    "mode",
    "on_new_column",
    "on_duplicate_file",
    "on_overwrite",
    "max_bad_rows",
    "expect_every",
}
"""Settings that decide which files load and which rows are current, but not how a file is read."""


@dataclass(frozen=True)
class FolderState:
    settings: Settings
    ledger: Ledger
    files: Mapping[str, FileRecord]
    edited_contracts: Mapping[str, ContractFile]
    """The contract files that differ from the ledger's copies, or that were put into a new lake."""
    missing_parts: frozenset[str]
    settings_changed: bool
    rebuild: bool
    mask_key: bytes | None = field(repr=False)

    @property
    def reads_all_again(self) -> bool:
        is_edited = bool(self.edited_contracts.keys() & self.ledger.tables.keys())
        return self.settings_changed or self.rebuild or is_edited

    @property
    def due(self) -> set[str]:
        """The loaded sources that must be read again, if they can be."""
        if self.reads_all_again:
            return set(self.ledger.loads)
        parts = (part for table in self.ledger.tables.values() for part in table.loaded_parts)
        return {source for part in parts if part.path in self.missing_parts for source in part.rows}

    @cached_property
    def changes(self) -> Changes:
        """What a run would do if it refused no further file."""
        return diff(self.ledger, self.files, self.settings, self.due)

    @property
    def keys_changed(self) -> bool:
        return any(
            keying_of(self.settings.of(self.ledger.folder, name), table.loaded_contract.contract())
            != table.keying
            for name, table in self.ledger.loaded_tables.items()
            if table.contract.columns
        )

    @property
    def is_idle(self) -> bool:
        changes = self.changes
        if self.keys_changed:
            return False
        return not (
            changes.read or changes.renamed or changes.removed or self.reads_all_again or self.missing_parts
        )

    def carried(self, table: str, changes: Changes) -> list[str]:
        """Return the sources whose stored rows stay in a table."""
        record = self.ledger.tables.get(table)
        parts = record.parts_in(record.loaded_zone) if record else ()
        sources = dict.fromkeys(source for part in parts for source in part.rows)
        return [source for source in sources if source not in changes.removed]

    def plan_input(self, changes: Changes) -> PlanInput:
        tables = {**self.ledger.loaded_tables, **self.edited_contracts}
        contracts = {table: self._contract_to_start_from(table, changes) for table in tables}
        samples = {
            name: {
                changes.renamed.get(source, source): own
                for source, own in table.samples.items()
                if source not in changes.removed
            }
            for name, table in self.ledger.tables.items()
        }
        ledger = self.ledger
        return PlanInput(
            ledger.folder,
            self.settings,
            contracts,
            ledger.worksheets,
            samples,
            self.mask_key,
            ledger.erasures,
        )

    def _contract_to_start_from(self, table: str, changes: Changes) -> Contract:
        """Return the edited or the stored contract. Its types may change only if no stored row stays."""
        carried = self.carried(table, changes) if self.reads_all_again else None
        if table in self.edited_contracts and not self.rebuild:
            if carried:
                raise HeldBackError(Code.CONTRACT_EDITED(contract_path(table), source=carried[0]))
            return self.edited_contracts[table].contract()
        record = self.ledger.tables.get(table)
        stored = (record.loaded_contract if record else self.edited_contracts[table]).contract()
        if self.rebuild and not (record and record.parts):
            return stored.only_dropped_columns()
        is_free = (self.settings_changed or self.rebuild) and not carried
        return stored.with_types_reset(self.rebuild) if is_free else stored


def load_state(context: Context, folder: Folder, ledger: Ledger) -> FolderState:
    """Hash the folder's new files, and look at its contracts and stored parts."""
    storage, settings = context.storage, context.settings
    folder.check_has_one_root()
    if folder.sources and not ledger.tables and (owner := context.index.owner(folder.name)):
        root = f"{RAW}/{min(folder.roots)}"
        if owner.endswith(MODEL_SUFFIX):
            raise HeldBackError(Code.FOLDER_NAMED_AS_MODEL(folder.name, root=root, model=owner))
        raise HeldBackError(Code.FOLDER_TABLE_TAKEN(folder.name, root=root, owner=owner))
    names = {name for name in context.contract_tables if may_feed(folder.name, name)} | ledger.tables.keys()
    edited = {
        name: contract
        for name in sorted(names - (ledger.tables.keys() - ledger.loaded_tables.keys()))
        if (contract := read_contract(storage, name)) and contract.folder == folder.name and not ledger.intent
        if name not in ledger.tables or contract != ledger.tables[name].contract
    }
    settings_changed = bool(ledger.tables) and ledger.settings != reading_hash(settings, ledger)
    refusals_under = None if context.rebuild or edited else refusal_hash(settings, ledger)
    files = scan(
        storage,
        context.engine,
        folder,
        ledger,
        settings.of(folder.name).exclude,
        refusals_under,
        context.fetched,
    )
    if settings.of(folder.name).mode == "mirror":
        check_is_reachable(storage, ledger.loads.keys() - files.keys(), ledger.mounts)
    if accepted := {source: files[source] for source in context.accept & files.keys()}:
        ledger = _accepting(ledger, accepted)
        files |= {source: files[source].marked(State.LOADED) for source in accepted if files[source].stamp}
    ledger = _with_erased_types(ledger, settings)
    missing = frozenset(path for table in ledger.tables for path in missing_parts(storage, ledger, table))
    state = FolderState(
        settings, ledger, files, edited, missing, settings_changed, context.rebuild, context.mask_key
    )
    # A file that was refused for overlapping another gets a new chance when that one's rows go.
    waiting = {source: each.refusal.values.get("other") for source, each in files.items() if each.refusal}
    retried = [source for source, other in waiting.items() if other in ledger.loads and other != source]
    retried = [
        source for source in retried if waiting[source] in state.changes.removed and files[source].stamp
    ]
    return (
        replace(state, files=files | {source: files[source].marked(State.LOADED) for source in retried})
        if retried
        else state
    )


def _accepting(ledger: Ledger, accepted: Mapping[str, FileRecord]) -> Ledger:
    """Return the ledger with these contents accepted, and no longer forgotten."""
    digests = {item.digest for source, record in accepted.items() for _, item in items_of(source, record)}
    forgotten = tuple(each for each in ledger.forgotten if each.digest not in digests)
    now = {source: record.digest for source, record in accepted.items()}
    return ledger.model_copy(update={"accepted": ledger.accepted | now, "forgotten": forgotten})


def _with_erased_types(ledger: Ledger, settings: Settings) -> Ledger:
    """Note the types of the columns with erased values, as this run may mask or drop them."""
    erasures = tuple(
        each.with_types_of(table.loaded_contract.contract(), settings.of(ledger.folder, each.table))
        if (table := ledger.tables.get(each.table))
        else each
        for each in ledger.erasures
    )
    return ledger.model_copy(update={"erasures": erasures})


def reading_hash(settings: Settings, ledger: Ledger) -> str:
    """Hash the settings that rows are read by. `exclude` is one only where it can reach into an archive."""
    has_archives = any(
        load.members or source.lower().endswith(".zip") for source, load in ledger.loads.items()
    )
    tables = {f"{ledger.folder}_{sheet}" for sheet in ledger.worksheets}
    tables.update(FIXED_TABLES.keys() & ledger.tables.keys())
    return short_hash(
        _dumps(settings, ledger.folder, tables, _POLICIES if has_archives else {*_POLICIES, "exclude"})
    )


def refusal_hash(settings: Settings, ledger: Ledger) -> str:
    """Hash the settings and contracts that a refusal rests on. When they change, the file is tried again."""
    contracts = [table.contract.model_dump_json(exclude_defaults=True) for table in ledger.tables.values()]
    tables = {name for name in settings.tables if is_named_for(name, ledger.folder)}
    if any(record.format for record in ledger.files.values()):
        tables.update(FIXED_TABLES)
    return short_hash([*_dumps(settings, ledger.folder, tables, set()), *contracts])


def _dumps(settings: Settings, folder: str, tables: set[str], ignored: set[str]) -> list[str]:
    names = [folder, *sorted(tables & settings.tables.keys() - {folder})]
    return [
        settings.of(folder, name).model_dump_json(exclude=ignored, exclude_defaults=True) for name in names
    ]


def short_hash(texts: Iterable[str]) -> str:
    """Hash texts for the ledger, which stores the result to tell later whether they changed."""
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:16]
