"""Stage all that a run would publish for one folder, without publishing it."""

from collections.abc import Sequence
from dataclasses import dataclass

from lakewright.ledger.changes import Changes, plan_changes
from lakewright.ledger.records import Ledger
from lakewright.model import Refusal, TableRun
from lakewright.pipeline import notes
from lakewright.pipeline.context import Context
from lakewright.pipeline.conversion import Conversion
from lakewright.pipeline.discover import Folder
from lakewright.pipeline.named_columns import check_columns
from lakewright.pipeline.selection import Selection, select
from lakewright.pipeline.staging import Stager
from lakewright.pipeline.standing import Standing, fingerprint, refusal_context, take_stock
from lakewright.zones import CURATED


@dataclass(frozen=True)
class Proposal:
    ledger: Ledger | None
    """None if there is nothing to commit."""
    runs: Sequence[TableRun] = ()
    refusals: Sequence[Refusal] = ()


def propose(context: Context, folder: Folder, ledger: Ledger) -> Proposal:
    standing = take_stock(context, folder, ledger)
    changes = plan_changes(ledger, standing.files, context.settings.of(folder.name), standing.stale)
    if not (changes.read or changes.fates or standing.reads_all_again or standing.missing_parts):
        return _conclude(context, ledger, ledger, changes, idle_runs(ledger), [])
    staging = context.staging(folder.name)
    conversion = Conversion(context, folder.name, staging)
    selection = select(context, standing, conversion)
    _check_named_columns(context, standing, selection, conversion)
    stager = Stager(context, standing, selection, conversion, staging)
    plans = selection.blueprint.tables
    tables = {name: stager.stage(name) for name in plans}
    changes = selection.changes
    if holds := [hold for table in tables.values() for hold in table.holds]:
        totals = {run.table: run.rows_total for run in idle_runs(ledger)}
        runs = [
            TableRun(table=name, rows_total=totals.get(name, 0), checks=tables[name].run.checks)
            for name in tables
        ]
        return Proposal(None, runs, [*holds, *notes.refusals(ledger, changes.files)])

    records = {
        name: table.record
        for name, table in tables.items()
        if table.record.contract.columns or table.record.parts
    }
    staged = {final: path for table in tables.values() for final, path in table.staged.items()}
    after = ledger.model_copy(update={"tables": records, "worksheets": dict(selection.blueprint.worksheets)})
    after = after.replacing(ledger, staged)
    fed = {sheet.source for sheet in selection.sheets}
    rowless = [
        (source, note)
        for source in changes.read
        if source not in fed
        for note in conversion.surveys[source].notes or ["no rows"]
    ]
    return _conclude(context, ledger, after, changes, [table.run for table in tables.values()], rowless)


def idle_runs(ledger: Ledger) -> list[TableRun]:
    return [TableRun(table=name, rows_total=table.rows(CURATED)) for name, table in ledger.tables.items()]


def _conclude(
    context: Context,
    before: Ledger,
    after: Ledger,
    changes: Changes,
    runs: list[TableRun],
    said: list[tuple[str, str]],
) -> Proposal:
    grounds = refusal_context(context.settings, after)
    files = {
        source: record.model_copy(update={"context": grounds}) if record.state == "refused" else record
        for source, record in changes.files.items()
    }
    update = {"files": files, "loads": dict(changes.loads), "settings": fingerprint(context.settings, after)}
    after = after.model_copy(update=update)
    if remarks := notes.by_source([*notes.about_files(before, changes), *said]):
        runs = sorted(runs, key=lambda run: run.table) or [TableRun(table=before.folder)]
        runs[0] = runs[0].model_copy(update={"notes": (*runs[0].notes, *remarks)})
    return Proposal(after if after != before else None, runs, notes.refusals(before, files))


def _check_named_columns(
    context: Context, standing: Standing, selection: Selection, conversion: Conversion
) -> None:
    contracts = [(name, plan.contract) for name, plan in selection.blueprint.tables.items()]
    contracts += [(name, table.contract.contract()) for name, table in standing.ledger.tables.items()]
    folder = standing.ledger.folder
    for table in {folder, *selection.blueprint.tables}:
        # A folder's settings reach the tables of its worksheets too.
        own = [contract for name, contract in contracts if table in (name, folder)]
        check_columns(context.settings, table, own, conversion.surveys.values())
