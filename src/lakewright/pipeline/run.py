"""A run. `_run_folder` shows its stages, which each raw folder goes through on its own."""

from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from pyarrow import ArrowException
from pyarrow.fs import FileType, LocalFileSystem

from lakewright.catalog.link import is_on_s3
from lakewright.convert.parquet import Staging
from lakewright.diagnostics import Code
from lakewright.engines.base import Result, Task
from lakewright.engines.choice import open_engine
from lakewright.errors import HeldBackError, LakewrightError, ServiceError, StorageError, UsageError
from lakewright.model import Refusal, RunReport
from lakewright.pipeline.admit import admit
from lakewright.pipeline.check_settings import check_columns, check_tables, names_columns
from lakewright.pipeline.context import Context, OnProgress, new_run_id, open_catalog
from lakewright.pipeline.lateness import with_lateness
from lakewright.pipeline.masks import key_for_run
from lakewright.pipeline.models import build_models
from lakewright.pipeline.outcome import Outcome, conclude, unchanged
from lakewright.pipeline.stage import stage_table
from lakewright.pipeline.state import load_state
from lakewright.settings.load import read_settings
from lakewright.sources.discover import Folder, Model, all_folders, all_models, match_sources
from lakewright.storage.base import Storage
from lakewright.storage.read_only import ReadOnlyStorage, WorkFound, find_work
from lakewright.tables import iceberg
from lakewright.tables.commit import staging_folder
from lakewright.tables.contracts import contract_tables
from lakewright.tables.index import TableIndex
from lakewright.tables.runs import save_run
from lakewright.words import suggestion
from lakewright.zones import RAW, SETTINGS

_FOLDERS_AT_ONCE = 8
_HOLDS_BACK_A_FOLDER = (HeldBackError, StorageError, ServiceError, OSError, ArrowException)

_Stages = Generator[Outcome | None, None, None]


@dataclass(frozen=True)
class RunOptions:
    wait_seconds: float
    tables: Collection[str] = ()
    engine: str = "local"
    dry_run: bool = False
    rebuild: bool = False
    on_progress: OnProgress | None = None
    accept: Collection[str] = ()


def _run_folder(context: Context, folder: Folder, wait_seconds: float) -> _Stages:
    """Take one folder from raw/ to curated/. Pause before the commit, and then give the outcome."""
    with context.leased(folder.name, wait_seconds) as (lease, ledger):
        # sources/: list and hash the files, and compare them with the ledger by the rules on copies.
        state = load_state(context, folder.listed_again(context.storage, context.settings, ledger), ledger)
        if state.is_idle:
            outcome = unchanged(context, state)
        else:
            # read/, infer/ and convert/: tasks write Parquet, and checks refuse what does not fit.
            admitted = admit(context, state)
            named = check_columns(context, ledger, admitted.plan, admitted.conversion.profiles.values())
            # quality/ and convert/: judge the expectations, and rewrite the stored parts that change.
            tables = [table for name in admitted.plan.tables for table in stage_table(admitted, name)]
            outcome = conclude(admitted, tables, named)
        outcome = with_lateness(context, ledger, outcome)
        yield None
        # tables/ and catalog/: write the ledger, move the parts into place, and tell Glue.
        if lease and (outcome.ledger or state.is_idle) and not context.interrupted.is_set():
            context.commit(lease, ledger, outcome.ledger or ledger)
    yield outcome


def run(storage: Storage, options: RunOptions) -> RunReport:
    """Run the chosen folders and then the models, and save the report if it has news."""
    started, settings = datetime.now(UTC), read_settings(storage.read)
    folders, models = all_folders(storage, settings), all_models(storage)
    index = TableIndex(storage, frozenset(folders), frozenset(models))
    notes = check_tables(settings, index)
    if any(each.table_format == "iceberg" for each in (settings.defaults, *settings.tables.values())):
        iceberg.check_is_installed()
    if not folders and not models:
        _check_is_a_lake(storage)
        notes.append(Code.NO_SOURCES())
    chosen = [folders[name] for name in _chosen(index, options.tables)]
    present = [source for folder in chosen for source in folder.sources]
    accepted = match_sources(storage, options.accept, present, f"there is no such file in {RAW}/")
    with ExitStack() as stack:
        scratch = stack.enter_context(_scratch(storage, options.engine)) if options.dry_run else None
        engine = stack.enter_context(open_engine(options.engine))
        context = Context(
            storage,
            settings,
            engine,
            index,
            on_progress=options.on_progress,
            contract_tables=tuple(contract_tables(storage)),
            rebuild=options.rebuild,
            accept=frozenset(accepted),
            mask_key=key_for_run(storage, settings, folders, options.rebuild),
            scratch=scratch,
            catalog=None if options.dry_run else open_catalog(storage),
            started=started,
        )
        idle = (
            _if_idle(context, chosen, models, options) if is_on_s3(storage) and not options.dry_run else None
        )
        context, outcomes = idle or (context, _run_all(context, chosen, models, options))
    runs = [each for outcome in outcomes for each in outcome.runs]
    notes += [each for outcome in outcomes for each in outcome.notes]
    report = context.report(runs, [each for outcome in outcomes for each in outcome.refusals], notes)
    if report.is_news and not options.dry_run:
        try:
            save_run(storage, report)
        except StorageError as error:
            unsaved = Code.REPORT_NOT_SAVED(cause=str(error))
            return report.model_copy(update={"diagnostics": (*report.diagnostics, unsaved)})
    return report


def _run_all(
    context: Context, folders: list[Folder], models: Mapping[str, Model], options: RunOptions
) -> list[Outcome]:
    outcomes = _run_folders(context, folders, options.wait_seconds)
    # derive/: build each model whose inputs or SQL have changed, through the same gates and commit.
    return outcomes + build_models(context, models, options.tables, outcomes, options.wait_seconds)


class _NoEngine:
    is_local = True
    workers = 1

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
        return find_work() if tasks else iter(())

    def stop(self) -> None:
        """It has started nothing."""


def _if_idle(
    context: Context, folders: list[Folder], models: Mapping[str, Model], options: RunOptions
) -> tuple[Context, list[Outcome]] | None:
    """Go through the run without leases, up to its first task or write. On S3 even a lease is a write."""
    storage = ReadOnlyStorage(context.storage)
    trial = replace(
        context,
        storage=storage,
        engine=_NoEngine(),
        index=replace(context.index, storage=storage),
        catalog=open_catalog(storage),
        interrupted=Event(),
        commit_notes=[],
    )
    with suppress(WorkFound):
        outcomes = _run_all(trial, folders, models, options)
        # Without a lease, another run's publish can look like a reason to hold a table back.
        if all(refusal.file for outcome in outcomes for refusal in outcome.refusals):
            return trial, outcomes
    return None


def _run_folders(context: Context, folders: list[Folder], wait_seconds: float) -> list[Outcome]:
    """Run folders side by side, but first stage all whose settings name columns.

    Such a setting may turn out to be wrong, and then nothing may have been published.
    """

    def run_alone(folder: Folder) -> Outcome:
        with closing(_run_folder(context, folder, wait_seconds)) as stages:
            return _finish(folder, stages)

    first = [folder for folder in folders if names_columns(context.settings, folder.name)]
    with ExitStack() as stack:
        started = [stack.enter_context(closing(_run_folder(context, each, wait_seconds))) for each in first]
        failures = list(map(_advance, first, started))
        outcomes = [
            failure or _finish(folder, stages)
            for folder, stages, failure in zip(first, started, failures, strict=True)
        ]
    with ThreadPoolExecutor(_FOLDERS_AT_ONCE, "lakewright-table") as drivers:
        try:
            return [*outcomes, *drivers.map(run_alone, [each for each in folders if each not in first])]
        except BaseException:
            context.interrupted.set()
            drivers.shutdown(wait=False, cancel_futures=True)
            context.engine.stop()
            raise


def _advance(folder: Folder, stages: _Stages) -> Outcome | None:
    """Go on to the next pause. A failure holds back this folder, and lets the others go on."""
    try:
        return next(stages)
    except _HOLDS_BACK_A_FOLDER as error:
        why = error.diagnostic if isinstance(error, LakewrightError) else Code.FILES_FAILED(cause=str(error))
        return Outcome(None, refusals=[Refusal.of_table(folder.name, why)])


def _finish(folder: Folder, stages: _Stages) -> Outcome:
    return _advance(folder, stages) or _finish(folder, stages)


def _check_is_a_lake(storage: Storage) -> None:
    marks = storage.filesystem.get_file_info([storage.locate(RAW), storage.locate(SETTINGS)])
    if all(mark.type == FileType.NotFound for mark in marks):
        fix = f"Put files in {RAW}/<table>/."
        if RAW in storage.address.split("/"):
            fix = f"Name the lake, which is the folder that holds {RAW}/."
        raise UsageError(f"there is no {RAW}/ in it", storage.address, fix)


@contextmanager
def _scratch(storage: Storage, engine: str) -> Iterator[Staging]:
    """Give a dry run its staging folder: outside the lake, unless other machines must reach it."""
    if engine == "local":
        with TemporaryDirectory() as folder:
            yield Staging(LocalFileSystem(), Path(folder).as_posix())
        return
    folder = staging_folder(f".dry-run-{new_run_id()}")
    storage.prepare(folder)
    try:
        yield Staging(storage.filesystem, storage.locate(folder))
    finally:
        storage.clear(folder)


def _chosen(index: TableIndex, tables: Collection[str]) -> list[str]:
    """Return the folders of these tables, or all folders. A folder's tables are published together."""
    chosen = set()
    for table in tables:
        folder = table if table in index.folders else index.owner(table)
        if folder is not None and folder in index.folders:
            chosen.add(folder)
        elif table not in index.models:
            fix = suggestion(table, index.folders | index.models)
            raise UsageError(f"there is no table {table}", fix=fix)
    return sorted(chosen if tables else index.folders)
