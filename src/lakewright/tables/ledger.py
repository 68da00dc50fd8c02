"""The ledger of one raw folder: its files, whose rows are loaded, and the parts of its tables."""

import json
from collections import Counter
from datetime import datetime
from enum import StrEnum
from typing import Any, Final, Literal, Self

from pydantic import ConfigDict, Field

from lakewright.diagnostics import Diagnostic
from lakewright.errors import HeldBackError
from lakewright.infer.erasures import Erasure
from lakewright.infer.plan import Ambiguity, Sample
from lakewright.model import Frozen
from lakewright.settings.keys import Keying
from lakewright.settings.model import Settings, TableSettings
from lakewright.storage.base import Storage
from lakewright.storage.records import parse_record, record_names
from lakewright.tables.contracts import ContractFile, contract_path
from lakewright.zones import CURATED, ICEBERG, LEDGERS, LOG, Partition

_VERSION: Final = 3
MODEL_SUFFIX = ".sql"
"""Follows a model's name, in place of a raw folder's, in the names of its ledger and its lease."""
_UNHASHED = "unhashed"
"""Stands for the hash of a new refusal until the run's own contracts are known."""


def _stored_as(key: str, default: Any) -> Any:
    return Field(default, validation_alias=key, serialization_alias=key)


class State(StrEnum):
    """What became of a file. The values are stored."""

    LOADED = "loaded"
    DUPLICATE = "twin"
    OUTDATED_COPY = "stale"
    """A copy of a file from before that was corrected."""
    SUPERSEDED = "superseded"
    FORGOTTEN = "forgotten"
    REFUSED = "refused"


class Member(Frozen):
    """A file within an archive."""

    model_config = ConfigDict(populate_by_name=True)

    digest: str
    state: State = State.LOADED
    original: str = _stored_as("detail", "")
    """The file that it is a copy of."""


class FileRecord(Member):
    """A file as the last run found it in raw/."""

    size: int
    stamp: str
    is_ascii: bool = False
    is_intact: bool = Field(default=False, exclude=True)
    """It is compressed, and this run has unpacked it to its end to hash it."""
    refusal: Diagnostic | None = None
    settings_hash: str = _stored_as("context", "")
    """A refusal stands until the settings or contracts with this hash change."""
    format: str = ""
    """The name of its format if that is one of FIXED_FORMATS, once a run has read it."""
    members: dict[str, Member] | None = None
    """Of an archive, by name."""

    @classmethod
    def refused_for_now(cls, size: int, earlier: "FileRecord | None", why: Diagnostic) -> Self:
        """Make a record without a stamp, which the next run takes for a changed file."""
        digest = earlier.digest if earlier else ""
        return cls(size=size, stamp="", digest=digest, state=State.REFUSED, refusal=why)

    def marked(self, state: State, original: str = "", refusal: Diagnostic | None = None) -> Self:
        """Return it with another state, which holds for this run only."""
        update = {"state": state, "original": original, "refusal": refusal, "settings_hash": ""}
        return self.model_copy(update=update)

    def refused(self, why: Diagnostic) -> Self:
        """Refuse it until it, the settings or the contracts change. `refused_under` completes this."""
        return self.marked(State.REFUSED, refusal=why).model_copy(update={"settings_hash": _UNHASHED})

    def refused_under(self, settings_hash: str) -> Self:
        is_new = self.settings_hash == _UNHASHED
        return self.model_copy(update={"settings_hash": settings_hash}) if is_new else self

    @property
    def held(self) -> dict[str, str] | None:
        """The digests of the members that are loaded, by name."""
        members = self.members or {}
        return (
            {name: each.digest for name, each in members.items() if each.state == State.LOADED}
            if members
            else None
        )

    @property
    def left_out(self) -> frozenset[str]:
        """The members that are not loaded."""
        return frozenset(name for name, each in (self.members or {}).items() if each.state != State.LOADED)


class Load(Frozen):
    """The content whose rows the tables hold under one source name."""

    model_config = ConfigDict(populate_by_name=True)

    digest: str
    arrival: int
    gone: bool = False
    """A run saw the name vanish from raw/."""
    replaced: tuple[str, ...] = ()
    """The digests of what it corrected."""
    is_due: bool = _stored_as("outdated", False)
    """It was to be read again and could not be, so it is read when it can."""
    format: str = ""
    members: dict[str, str] | None = None
    """Of an archive, the digests of the members whose rows it holds, by name."""
    ambiguities: tuple[Ambiguity, ...] = _stored_as("questions", ())
    """The unsettled conventions that keep some of its rows in quarantine."""
    emptied_in: tuple[str, ...] = ()
    """The tables in which an erasure has left it no rows. It still counts as a snapshot there."""

    def emptied(self, table: str) -> Self:
        return self.model_copy(update={"emptied_in": tuple(sorted({*self.emptied_in, table}))})

    def contents(self, source: str) -> list[tuple[str, str]]:
        """Return the name and digest of the file, or of each member whose rows it holds."""
        if self.members is None:
            return [(source, self.digest)]
        return [(f"{source}/{name}", digest) for name, digest in self.members.items()]


class Delivery(Frozen):
    """A loaded file, and when it was written."""

    source: str
    arrival: int
    stamp: str | None = None
    time: datetime


class Forgotten(Frozen):
    """Content that `forget` took out, and that is never loaded again."""

    source: str
    digest: str


class Part(Frozen):
    """One Parquet file of a table, of its quarantine or of its log."""

    zone: str
    path: str
    order: int
    """Rows keep their order when a partition's parts are read by this."""
    partition: Partition = ()
    rows: dict[str, int]
    """By source."""
    size: int
    is_derived: bool = False
    """It was made from a keyed table's log, and can be made again."""


class TableRecord(Frozen):
    contract: ContractFile
    parts: tuple[Part, ...] = ()
    samples: dict[str, dict[str, Sample]] = {}
    keying: Keying | None = None
    """With it, the files' rows are in the log, and the curated ones follow from them by these rules."""
    log_contract: ContractFile | None = None
    """Set only if the log has a column that is not published."""
    history_of: str = ""
    """The keyed table whose history this is. No file feeds it."""
    met: tuple[str, ...] = ()
    """The fingerprints of the expectations that its rows are known to meet, and would after any removal."""

    @property
    def loaded_zone(self) -> str:
        """The zone that holds every good row of every loaded file."""
        return LOG if self.keying else CURATED

    @property
    def loaded_parts(self) -> list[Part]:
        """The parts that hold each row of each loaded file once."""
        return [part for part in self.parts if not part.is_derived]

    @property
    def loaded_contract(self) -> ContractFile:
        return self.log_contract or self.contract

    def parts_in(self, zone: str) -> list[Part]:
        return [part for part in self.parts if part.zone == zone]

    def rows(self, zone: str) -> int:
        return sum(sum(part.rows.values()) for part in self.parts_in(zone))


class ModelRecord(Frozen):
    """What a model was built from."""

    inputs: dict[str, str] = {}
    """The fingerprint of each table that it read."""
    purges: dict[str, int] = {}
    """The `purges` of each raw folder that its rows or snapshots come from, also by way of other models."""


class IcebergSnapshot(Frozen):
    """One version of an Iceberg table."""

    id: int
    run: str
    at: datetime

    def manifest(self, table: str) -> str:
        return f"{ICEBERG}/{table}/metadata/{self.id}-m0.avro"

    def manifest_list(self, table: str) -> str:
        return f"{ICEBERG}/{table}/metadata/snap-{self.id}.avro"


class IcebergRecord(Frozen):
    location: str
    """The table's absolute address, as its metadata spells it. In a moved lake it is the old one."""
    metadata: str
    """The current metadata file, within the lake."""
    field_ids: dict[str, int]
    """By path and type, of every field that the table has had."""
    snapshots: tuple[IcebergSnapshot, ...] = ()
    """The oldest first."""


class Intent(Frozen):
    """What is left to do before the zones match the ledger."""

    delete: tuple[str, ...] = ()
    staged: dict[str, str] = {}
    """Where each new part lies until it is moved, by its final path."""
    markers: tuple[str, ...] = ()
    """Files that make queries fail while the folders that they lie in are between two states."""
    retire: tuple[str, ...] = ()
    """Files to delete last, as readers may need them until the catalog has followed."""


class Ledger(Frozen):
    version: Literal[2, 3] = _VERSION
    folder: str
    settings: str = ""
    """A hash of the settings that the rows were read by."""
    exclude: tuple[str, ...] = ()
    """The setting by which the archives' members were listed."""
    files: dict[str, FileRecord] = {}
    excluded: dict[str, FileRecord] = {}
    """Files that `exclude` came to hide, and superseded ones that left raw/. Their return is no arrival."""
    loads: dict[str, Load] = {}
    forgotten: tuple[Forgotten, ...] = ()
    accepted: dict[str, str] = {}
    """The digests that `--accept` let past the guards, by source."""
    mounts: tuple[str, ...] = ()
    """In mirror, the folders under raw/ where another disk was mounted."""
    erasures: tuple[Erasure, ...] = ()
    """What `erase` took out, as salted hashes."""
    named_columns: tuple[str, ...] = ()
    """Each table.setting.column that was found to exist, and so stays valid if the column goes."""
    worksheets: dict[str, str] = {}
    last_delivery: Delivery | None = None
    """Kept while the folder has `expect_every`."""
    tables: dict[str, TableRecord] = {}
    iceberg: dict[str, IcebergRecord] = {}
    """The tables that are in that format. Only a commit changes this."""
    purges: int = 0
    """How many commits have purged the tables' history."""
    model: ModelRecord | None = None
    """Only in the ledger of a model."""
    intent: Intent | None = None

    @property
    def loaded_tables(self) -> dict[str, TableRecord]:
        """The tables that files feed, which leaves out histories."""
        return {name: table for name, table in self.tables.items() if not table.history_of}

    def settings_of(self, table: str, settings: Settings) -> TableSettings:
        """Return the settings that a table is stored by. A history follows its table."""
        return settings.of(self.folder, self.tables[table].history_of or table, table)

    def format_of(self, table: str) -> str:
        return "iceberg" if table in self.iceberg else "folders"

    def rows_by_source(self) -> Counter[str]:
        """Count the loaded rows, good and quarantined together."""
        rows: Counter[str] = Counter()
        for table in self.tables.values():
            for part in table.loaded_parts:
                rows.update(part.rows)
        return rows

    def drops_more_than(self, before: "Ledger") -> set[str]:
        """Return the tables that have a newly dropped or masked column."""
        return {
            name
            for name in self.tables.keys() & before.tables.keys()
            if self.tables[name].contract.contract().secrets - before.tables[name].contract.contract().secrets
        }

    def without_examples(self) -> "Ledger":
        """Blank the cells that its refusals quote. The next run tries those files again."""

        def blanked(files: dict[str, FileRecord]) -> dict[str, FileRecord]:
            return files | {
                source: each.marked(each.state, each.original, plain)
                for source, each in files.items()
                if each.refusal and (plain := each.refusal.without_examples()) != each.refusal
            }

        return self.model_copy(update={"files": blanked(self.files), "excluded": blanked(self.excluded)})

    def replacing(self, before: "Ledger", staged: dict[str, str]) -> "Ledger":
        """Add the intent that leads from the earlier ledger's files to this one's."""
        kept = {part.path for table in self.tables.values() for part in table.parts}
        delete = [
            part.path for table in before.tables.values() for part in table.parts if part.path not in kept
        ]
        delete += [contract_path(name) for name in before.tables if name not in self.tables]
        return self.model_copy(update={"intent": Intent(delete=tuple(delete), staged=staged)})


def ledger_path(folder: str) -> str:
    return f"{LEDGERS}/{folder}.json"


def ledger_folders(storage: Storage) -> list[str]:
    return record_names(storage, LEDGERS, ".json")


def read_ledger(storage: Storage, folder: str) -> Ledger:
    path = ledger_path(folder)
    content = storage.read(path)
    if content is None:
        return Ledger(folder=folder)
    repair = "Restore it from a backup or an earlier version."
    ledger = parse_record(Ledger, content, path, HeldBackError, repair)
    return ledger if ledger.version == _VERSION else _from_version_2(ledger)


def write_ledger(storage: Storage, ledger: Ledger) -> None:
    content = ledger.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude={"version"})
    storage.write(ledger_path(ledger.folder), json.dumps({"version": _VERSION} | content).encode())


def _from_version_2(ledger: Ledger) -> Ledger:
    """Upgrade a ledger whose refusals are bare text. Those files are tried again, to get a code."""

    def migrated(files: dict[str, FileRecord]) -> dict[str, FileRecord]:
        refused = {source: each for source, each in files.items() if each.state == State.REFUSED}
        return files | {
            source: each.marked(State.REFUSED, refusal=Diagnostic.of_text(each.original))
            for source, each in refused.items()
        }

    update = {"version": _VERSION, "files": migrated(ledger.files), "excluded": migrated(ledger.excluded)}
    return ledger.model_copy(update=update)
