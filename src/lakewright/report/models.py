"""Whether each model is behind, worked out as a run does, but with no lease and no query."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from lakewright.errors import HeldBackError
from lakewright.model import RunReport
from lakewright.pipeline.context import Context
from lakewright.pipeline.models import (
    definition_hash,
    find_table,
    fingerprint,
    holds_purged_values,
    reads_the_clock,
)
from lakewright.report.model import Notice, Pending
from lakewright.report.pending import PendingChanges
from lakewright.sources.discover import Folder, Model
from lakewright.tables.folders import missing_parts
from lakewright.tables.ledger import Ledger, read_ledger


def pending_models(
    context: Context, models: Mapping[str, Model], busy: Collection[str], runs: Sequence[RunReport]
) -> Iterator[PendingChanges]:
    """`busy` names the raw folders that have work pending."""
    judge = _Judge(context, models, busy)

    for name, model in models.items():
        ledger = Ledger(folder=model.folder)
        try:
            ledger = read_ledger(context.storage, model.folder)
            why = judge.why_behind(model)
        except HeldBackError as error:
            notice = Notice.of(name, None, error.diagnostic.within(model.path))
            yield PendingChanges(Folder(model.folder), ledger, held_back=[notice])
            continue
        pending = [Pending(table=name, change="model", detail=why)] if why else []
        yield PendingChanges(Folder(model.folder), ledger, pending, _last_holds(name, runs) if why else ())


@dataclass(frozen=True)
class _Judge:
    context: Context
    models: Mapping[str, Model]
    busy: Collection[str]
    reasons: dict[str, str | None] = field(default_factory=dict)

    def why_behind(self, model: Model) -> str | None:
        if model.name not in self.reasons:
            self.reasons[model.name] = None  # This ends a circle.
            self.reasons[model.name] = self._first_reason(model)
        return self.reasons[model.name]

    def _first_reason(self, model: Model) -> str | None:
        storage, settings = self.context.storage, self.context.settings
        ledger = read_ledger(storage, model.folder)
        if not model.paths:
            return f"{model.path} is gone, so the next run removes it"
        if not (ledger.tables and ledger.model):
            return f"{model.path} is not built yet"
        if ledger.settings != definition_hash(settings, model.name, sql := model.read_sql(storage)):
            return f"{model.path}{', the date' if reads_the_clock(sql) else ''} or its settings have changed"
        if ledger.intent or missing_parts(storage, ledger, model.name):
            return "its last publish is unfinished, or a part is missing"
        for name, known in ledger.model.inputs.items():
            found = find_table(self.context.index, name)
            if not found or fingerprint(found[0]) != known:
                return f"it is behind {name}, which has changed"
            if found[1].folder in self.busy or (name in self.models and self.why_behind(self.models[name])):
                return f"it reads {name}, which has work pending"
        return "values were removed from its inputs" if holds_purged_values(storage, ledger) else None


def _last_holds(name: str, runs: Sequence[RunReport]) -> list[Notice]:
    """Return what the latest run that looked at this model held against it."""
    for run in reversed(runs):
        refusals = [each for each in run.refusals if each.table == name and each.file is None]
        if refusals or any(each.table == name for each in run.tables):
            return [Notice.of(name, None, each.diagnostic) for each in refusals]
    return []
