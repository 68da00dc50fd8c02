"""Bring models up to date: each after its inputs, and only if they, its SQL or its settings have changed."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from pyarrow import ArrowException

from lakewright.diagnostics import Code, Diagnostic
from lakewright.errors import HeldBackError, LakewrightError, ServiceError, StorageError
from lakewright.model import Refusal, TableRun
from lakewright.pipeline.context import Context
from lakewright.pipeline.outcome import Outcome
from lakewright.pipeline.stage_model import stage_model
from lakewright.pipeline.state import short_hash
from lakewright.settings.model import MODEL_SETTINGS, Settings
from lakewright.sources.discover import Model, all_models, discover
from lakewright.storage.base import Storage
from lakewright.tables.folders import missing_parts
from lakewright.tables.index import TableIndex
from lakewright.tables.ledger import (
    MODEL_SUFFIX,
    Ledger,
    ModelRecord,
    ledger_folders,
    ledger_path,
    read_ledger,
)
from lakewright.tables.version import TableVersion, versions_of
from lakewright.words import suggestion
from lakewright.zones import CURATED


def build_models(
    context: Context,
    models: Mapping[str, Model],
    tables: Collection[str],
    loaded: Iterable[Outcome],
    wait_seconds: float,
) -> list[Outcome]:
    """Build the models after a run's loads. With `tables`, only those named and those that read one."""
    builder = _Builder(context, models, wait_seconds)
    for outcome in loaded:
        builder.held.update(each.table for each in outcome.refusals if each.file is None)
        if context.scratch and outcome.ledger and outcome.ledger.intent:
            builder.unpublished.update((outcome.ledger.folder, *outcome.ledger.tables))
    for name in _downstream(context.storage, models, tables) if tables else models:
        builder.ensure(name)
    return list(builder.outcomes.values())


def purge_models(context: Context, wait_seconds: float) -> tuple[list[TableRun], list[Refusal]]:
    """Build again, or else take down, each model that may hold values which its inputs lost for good."""
    storage = context.storage
    if not (models := all_models(storage)):
        return [], []
    folders = frozenset(name for name in ledger_folders(storage) if not name.endswith(MODEL_SUFFIX))
    index = TableIndex(storage, folders, frozenset(models))
    builder = _Builder(replace(context, index=index), models, wait_seconds)
    for name, model in models.items():
        # Under the lease, as another run may be building it from the old rows.
        with context.leased(model.folder, wait_seconds) as (_, ledger):
            is_due = holds_purged_values(storage, ledger)
        if is_due:
            builder.ensure(name)
    outcomes = builder.outcomes.values()
    return [run for each in outcomes for run in each.runs], [
        why for each in outcomes for why in each.refusals
    ]


def holds_purged_values(storage: Storage, ledger: Ledger) -> bool:
    purges = ledger.model.purges if ledger.model else {}
    return any(read_ledger(storage, folder).purges != count for folder, count in purges.items())


_CLOCK = re.compile(r"\b(?:current_date|current_timestamp|localtimestamp|(?:now|today)\s*\()", re.IGNORECASE)


def definition_hash(settings: Settings, name: str, sql: str) -> str:
    own = settings.of(name).model_dump_json(include=set(MODEL_SETTINGS), exclude_defaults=True)
    return short_hash([own, sql, *([f"{datetime.now(UTC):%F}"] if reads_the_clock(sql) else [])])


def reads_the_clock(sql: str) -> bool:
    """Say whether a query's result depends on the day, so that it is built again on each."""
    return bool(_CLOCK.search(sql))


def fingerprint(table: TableVersion) -> str:
    """Hash what a table holds. A part's name is never used twice, and stays when the lake is moved."""
    return short_hash([table.schema.to_string(), *(file.path.rpartition("/")[2] for file in table.files)])


def find_table(index: TableIndex, name: str) -> tuple[TableVersion, Ledger] | None:
    """Return a table or a model as it is published, with the ledger that has it."""
    for folder in filter(None, (index.owner(name), index.folder_of(name))):
        ledger = read_ledger(index.storage, folder)
        for table in versions_of(index.storage, ledger):
            if (table.name, table.zone) == (name, CURATED):
                return table, ledger
    return None


class _InputUnpublishedError(Exception):
    """In a dry run, an input of this model would have changed."""


@dataclass
class _Builder:
    context: Context
    models: Mapping[str, Model]
    wait_seconds: float
    held: set[str] = field(default_factory=set)
    """The tables, folders and models that this run held back."""
    unpublished: set[str] = field(default_factory=set)
    """Those that a dry run would have changed."""
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    _under_way: list[str] = field(default_factory=list)

    def ensure(self, name: str) -> None:
        """Bring one model up to date, after the models that it turns out to read."""
        if name in self._under_way:
            circle = [*self._under_way[self._under_way.index(name) :], name]
            raise HeldBackError(Code.MODELS_IN_A_CIRCLE(circle=" reads ".join(circle)))
        if name in self.outcomes:
            return
        model = self.models[name]
        self._under_way.append(name)
        try:
            outcome = self._run(model)
        except _FAILURES as error:
            outcome = Outcome(None, refusals=[_refusal(model, error)])
        self._under_way.pop()
        self.outcomes[name] = outcome
        if outcome.refusals:
            self.held.add(name)
        elif outcome.ledger and self.context.scratch:
            self.unpublished.add(name)

    def _run(self, model: Model) -> Outcome:
        context, storage = self.context, self.context.storage
        with context.leased(model.folder, self.wait_seconds) as (lease, ledger):
            purge = holds_purged_values(storage, ledger)
            try:
                outcome = self._stage(model, ledger, purge)
            except _InputUnpublishedError:
                self.unpublished.add(model.name)
                return Outcome(None, [_as_it_is(model, ledger, Code.MODEL_NOT_TRIED())])
            except _FAILURES as error:
                outcome = Outcome(None, [_as_it_is(model, ledger)], [_refusal(model, error)])
            if purge and not outcome.ledger:
                outcome = replace(_taken_down(model, ledger, Code.MODEL_PURGED()), refusals=outcome.refusals)
            if lease and not outcome.ledger and not outcome.refusals:
                context.commit(lease, ledger, ledger)  # Its history may be due to expire.
            if lease and outcome.ledger:
                context.commit(lease, ledger, outcome.ledger, purge=purge)
                if not model.paths:
                    storage.delete([ledger_path(model.folder)])
        return outcome

    def _stage(self, model: Model, ledger: Ledger, purge: bool) -> Outcome:
        context = self.context
        if not model.paths:
            return _taken_down(model, ledger, Code.MODEL_DELETED(path=model.path))
        if not ledger.tables:
            self._check_name_is_free(model)
        sql = model.read_sql(context.storage)
        definition = definition_hash(context.settings, model.name, sql)
        is_whole = not missing_parts(context.storage, ledger, model.name)
        stands = is_whole and ledger.settings == definition and not (purge or context.rebuild)
        if stands and ledger.model and self._are_unchanged(ledger.model.inputs):
            return Outcome(None, [_as_it_is(model, ledger)])

        inputs: dict[str, str] = {}
        # Its earlier snapshots hold rows of what it read then, even if it now reads other tables.
        purges = dict(ledger.model.purges) if ledger.model and ledger.iceberg and not purge else {}

        def find(name: str) -> TableVersion:
            table, own = self._input(name)
            inputs[name] = fingerprint(table)
            for folder, count in (own.model.purges if own.model else {own.folder: own.purges}).items():
                purges[folder] = min(count, purges.get(folder, count))
            return table

        staged = stage_model(context, model, ledger, sql, find)
        if staged.holds:
            run = _as_it_is(model, ledger).model_copy(update={"checks": staged.run.checks})
            return Outcome(None, [run], staged.holds)
        update = {
            "settings": definition,
            "tables": {model.name: staged.record},
            "model": ModelRecord(inputs=dict(sorted(inputs.items())), purges=purges),
        }
        # A PIVOT names columns after values, so the name of one that is gone could be what was purged.
        run = staged.run.model_copy(update={"schema_changes": ()}) if purge else staged.run
        return Outcome(ledger.model_copy(update=update).replacing(ledger, staged.staged), [run])

    def _are_unchanged(self, inputs: Mapping[str, str]) -> bool:
        return all(fingerprint(self._input(name)[0]) == known for name, known in inputs.items())

    def _input(self, name: str) -> tuple[TableVersion, Ledger]:
        if name in self.models:
            self.ensure(name)
        index = self.context.index
        found = find_table(index, name)
        together = {name, found[1].folder, *found[1].tables} if found else {name, index.folder_of(name)}
        if together & self.held:
            raise HeldBackError(Code.MODEL_WAITS(input=name))
        if together & self.unpublished:
            raise _InputUnpublishedError
        if not found:
            raise HeldBackError(Code.MODEL_INPUT_UNKNOWN(input=name, hint=self._hint(name)))
        return found

    def _hint(self, name: str) -> str:
        storage = self.context.storage
        known = [table for folder in ledger_folders(storage) for table in read_ledger(storage, folder).tables]
        return suggestion(name, {*known, *self.models} - {name, *self._under_way}) or ""

    def _check_name_is_free(self, model: Model) -> None:
        context, name = self.context, model.name
        is_a_folder = name in context.index.folders and (
            read_ledger(context.storage, name).tables or name in discover(context.storage, context.settings)
        )
        if (rival := name if is_a_folder else context.index.owner(name)) not in (None, model.folder):
            raise HeldBackError(Code.MODEL_NAME_TAKEN(table=name, folder=rival))


_FAILURES = (HeldBackError, StorageError, ServiceError, OSError, ArrowException)


def _refusal(model: Model, error: Exception) -> Refusal:
    why = error.diagnostic if isinstance(error, LakewrightError) else Code.FILES_FAILED(cause=str(error))
    return Refusal(
        table=model.name, diagnostic=Refusal.of_table(model.name, why).diagnostic.within(model.path)
    )


def _as_it_is(model: Model, ledger: Ledger, *notes: Diagnostic) -> TableRun:
    rows = sum(table.rows(CURATED) for table in ledger.tables.values())
    return TableRun(table=model.name, rows_total=rows, diagnostics=notes)


def _taken_down(model: Model, ledger: Ledger, why: Diagnostic) -> Outcome:
    """Remove a model's table. Emptied, it would give queries a wrong total in silence."""
    record = ModelRecord(inputs=ledger.model.inputs if ledger.model else {})
    after = ledger.model_copy(update={"settings": "", "tables": {}, "model": record}).replacing(ledger, {})
    run = TableRun(table=model.name, rows_removed=_as_it_is(model, ledger).rows_total, diagnostics=(why,))
    return Outcome(after, [run])


def _downstream(storage: Storage, models: Mapping[str, Model], tables: Collection[str]) -> list[str]:
    """Return the models among these tables, and all that were built from one of them."""
    records = {name: read_ledger(storage, model.folder).model for name, model in models.items()}
    reached = {*tables, *(name for table in tables for name in read_ledger(storage, table).tables)}
    while more := {name for name, own in records.items() if own and reached & own.inputs.keys()} - reached:
        reached |= more
    return [name for name in models if name in reached]
