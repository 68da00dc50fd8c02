"""Tell how a lake stands, without changing it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import pyarrow as pa
from pyarrow.fs import FileType, LocalFileSystem

from lakewright.diagnostics import Code
from lakewright.engines.choice import open_engine
from lakewright.errors import UsageError
from lakewright.model import RunReport
from lakewright.pipeline.context import Context
from lakewright.pipeline.lateness import gaps, last_delivery, lateness
from lakewright.report.model import ColumnStatus, LakeStatus, Notice, RunSummary, TableStatus
from lakewright.report.models import pending_models
from lakewright.report.pending import PendingChanges, about_to_be_hidden, pending_changes
from lakewright.report.quarantine import QuarantinedFile, quarantined_files
from lakewright.schema.contract import Column, walk
from lakewright.settings.load import read_settings
from lakewright.settings.model import Settings
from lakewright.sources.discover import all_folders, all_models
from lakewright.storage.base import Storage, in_threads
from lakewright.tables.contracts import contract_tables
from lakewright.tables.iceberg import metadata_address
from lakewright.tables.index import TableIndex
from lakewright.tables.ledger import Ledger
from lakewright.tables.runs import last_runs
from lakewright.tables.version import TableVersion, read_consistently, versions_of
from lakewright.zones import CURATED, QUARANTINE

_LAST_RUNS = 20
_TABLES_AT_ONCE = 8


@dataclass(frozen=True)
class Overview:
    """A lake's status, with what it was drawn from."""

    status: LakeStatus = field(compare=False)
    settings: Settings = field(compare=False)
    ledgers: dict[str, Ledger]
    """By folder."""
    runs: Sequence[RunReport] = field(compare=False)
    """The oldest first."""
    versions: dict[tuple[str, str], TableVersion]
    """By zone and name."""
    quarantines: dict[str, list[QuarantinedFile]] = field(compare=False)
    """By table. One whose quarantine cannot be read is missing."""
    secrets: dict[str, set[str]] = field(compare=False)
    """By table, the columns that are still stored as they came, though the settings drop or mask them."""


def status(storage: Storage) -> LakeStatus:
    return read_consistently(
        lambda: overview(storage, _LAST_RUNS),
        lambda found: found,
        is_suspect=lambda found: len(found.quarantines) < len(found.status.tables),
    ).status


def overview(storage: Storage, run_count: int) -> Overview:
    _check_exists(storage)
    settings = read_settings(storage.read)
    folders, models = all_folders(storage, settings), all_models(storage)
    runs = last_runs(storage, run_count)
    with open_engine() as engine:
        known = tuple(contract_tables(storage))
        index = TableIndex(storage, frozenset(folders), frozenset(models.keys() - folders.keys()))
        context = Context(storage, settings, engine, index, contract_tables=known)
        threads = min(storage.calls_at_once, _TABLES_AT_ONCE)
        by_folder = in_threads(
            threads, lambda name: pending_changes(context, folders[name], runs), sorted(folders)
        )
        busy = {changes.folder.name for changes in by_folder if changes.pending}
        by_model = list(pending_models(context, models, busy, runs))
    secrets = {
        name: about_to_be_hidden(record.contract.contract(), changes.ledger.settings_of(name, settings))
        for changes in by_folder
        for name, record in changes.ledger.tables.items()
    }
    by_folder += map(_without_examples, by_model) if any(secrets.values()) else by_model
    ledgers = {changes.folder.name: changes.ledger for changes in by_folder}
    versions = {
        (each.zone, each.name): each for own in ledgers.values() for each in versions_of(storage, own)
    }
    quarantines: dict[str, list[QuarantinedFile]] = {}
    for ledger in ledgers.values():
        for name in ledger.tables:
            with suppress(OSError, pa.ArrowException):
                quarantines[name] = quarantined_files(versions[QUARANTINE, name], ledger)
    tables = (
        _table(context, changes, name, quarantines.get(name, ()))
        for changes in by_folder
        for name in changes.ledger.tables
    )
    overdue = [each for changes in by_folder for each in _overdue(context, changes.ledger)]
    found = LakeStatus(
        lake=storage.address,
        tables=tuple(sorted(tables, key=lambda table: table.name)),
        models=tuple(sorted(models)),
        pending=tuple(each for changes in by_folder for each in changes.pending),
        held_back=tuple(each for changes in by_folder for each in changes.held_back),
        refused=tuple(each for changes in by_folder for each in changes.refused),
        skipped=tuple(each for changes in by_folder for each in changes.skipped),
        cut_off=tuple(
            _cut_off(name, file) for name, files in quarantines.items() for file in files if file.is_cut_off
        ),
        late=tuple(each for each in overdue if each.code == Code.LATE.key),
        gaps=tuple(each for each in overdue if each.code == Code.GAPS.key),
        runs=tuple(map(_summary, reversed(runs))),
    )
    return Overview(found, settings, ledgers, runs, versions, quarantines, secrets)


def _without_examples(model: PendingChanges) -> PendingChanges:
    """A model's error may quote any column of any table."""
    held = [Notice.of(each.table, None, each.diagnostic.without_examples()) for each in model.held_back]
    return replace(model, held_back=held)


def _cut_off(table: str, file: QuarantinedFile) -> Notice:
    why = Code.MAY_BE_CUT_OFF()
    return Notice(table=table, file=file.source, code=why.code, reason=str(why), diagnostic=why)


def _overdue(context: Context, ledger: Ledger) -> list[Notice]:
    """Tell whether a folder is late, and which dates its files skip."""
    if not (every := context.settings.of(ledger.folder).expect_every):
        return []
    last = last_delivery(context.storage, ledger, context.started)
    found = (lateness(last, every, context.started), gaps(ledger, every))
    return [Notice.of(ledger.folder, None, why) for why in found if why]


def _check_exists(storage: Storage) -> None:
    """Refuse a folder that does not exist. On S3 an empty lake cannot be told from none."""
    filesystem = storage.filesystem
    is_local = isinstance(filesystem, LocalFileSystem)
    if is_local and filesystem.get_file_info(storage.locate("")).type != FileType.Directory:
        raise UsageError("there is no such folder", storage.address, "Name the folder that holds raw/.")


def _table(
    context: Context, changes: PendingChanges, name: str, quarantine: Sequence[QuarantinedFile]
) -> TableStatus:
    record, loads = changes.ledger.tables[name], changes.ledger.loads
    contract = record.contract.contract()
    model = changes.ledger.model
    is_loaded = not (model or record.history_of)
    curated = record.parts_in(CURATED)
    sources = {source for part in record.parts for source in part.rows}
    moved = {each.file for each in changes.pending if each.change == "moved"}
    present = moved | changes.folder.sources.keys()
    return TableStatus(
        name=name,
        folder=changes.folder.name,
        rows=record.rows(CURATED),
        rows_quarantined=record.rows(QUARANTINE),
        rows_bad=record.rows(QUARANTINE) - sum(file.rows_set_aside for file in quarantine),
        parts=len(curated),
        bytes=sum(part.size for part in curated),
        table_format=changes.ledger.format_of(name),
        metadata=metadata_address(context.storage, changes.ledger, name),
        sources=len(sources),
        sources_gone=sum(source not in present or loads[source].gone for source in sources if not model),
        partition_by=contract.partition_by,
        columns=_columns((*contract.columns, *contract.metadata_columns, *contract.derived_columns), ""),
        dropped=tuple(path for path, column in walk(contract.columns) if column.dropped),
        key=record.keying.key if record.keying else (),
        history_of=record.history_of or None,
        expect_every=context.settings.of(changes.folder.name).expect_every if is_loaded else None,
        reads=tuple(model.inputs) if model else None,
        is_behind=bool(model and changes.pending),
    )


def _columns(columns: Sequence[Column], prefix: str) -> tuple[ColumnStatus, ...]:
    return tuple(
        ColumnStatus(
            name=prefix + column.name,
            type=column.type_name,
            headers=tuple(heading.header for heading in column.headings),
            unit=column.type.unit,
            unsettled=not (column.type.settled or column.fields),
            mask=column.mask.partition(":")[0],
            fields=_columns(column.fields, f"{prefix}{column.name}."),
        )
        for column in columns
        if not column.dropped
    )


def _summary(run: RunReport) -> RunSummary:
    tables = {each.table for each in run.tables if not each.is_idle} | {each.table for each in run.refusals}
    return RunSummary(
        id=run.id,
        started=run.started,
        seconds=run.seconds,
        tables=tuple(sorted(tables)),
        rows_published=sum(each.rows_published for each in run.tables),
        rows_quarantined=sum(each.rows_quarantined for each in run.tables),
        rows_removed=sum(each.rows_removed for each in run.tables),
        files_refused=run.files_refused,
        tables_held_back=run.tables_held_back,
    )
