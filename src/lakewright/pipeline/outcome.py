"""Put together what a run makes of one folder: the ledger to commit, and what to report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lakewright.diagnostics import Code, Diagnostic
from lakewright.infer.erasures import Erasure, trace_in
from lakewright.model import Refusal, TableRun
from lakewright.pipeline import notes
from lakewright.pipeline.attempt import Attempt
from lakewright.pipeline.check_settings import check_partition_sizes
from lakewright.pipeline.context import Context
from lakewright.pipeline.stage import StagedTable
from lakewright.pipeline.state import FolderState, reading_hash, refusal_hash
from lakewright.sources.diff import Changes
from lakewright.sources.discover import mount_points
from lakewright.tables.ledger import FileRecord, Ledger, Load, State
from lakewright.zones import CURATED, is_source

_SUPERSEDED_KEPT = 1000


@dataclass(frozen=True)
class Outcome:
    ledger: Ledger | None
    """None if there is nothing to commit."""
    runs: Sequence[TableRun] = ()
    refusals: Sequence[Refusal] = ()
    notes: Sequence[Diagnostic] = ()
    """For the run as a whole, as they are no news about a table's rows."""


def unchanged(context: Context, state: FolderState) -> Outcome:
    """Return the outcome for a folder whose rows stay. Its ledger may still learn of a skipped file."""
    ledger = state.ledger
    runs = [TableRun(table=name, rows_total=table.rows(CURATED)) for name, table in ledger.tables.items()]
    return _with_files(context, ledger, ledger, state.changes, runs, [])


def conclude(attempt: Attempt, tables: Sequence[StagedTable], named_columns: tuple[str, ...]) -> Outcome:
    """Return the outcome for a folder whose tables are staged. One that is held back holds back all."""
    ledger, changes = attempt.state.ledger, attempt.changes
    if holds := [hold for table in tables for hold in table.holds]:
        totals = {name: table.rows(CURATED) for name, table in ledger.tables.items()}
        runs = [
            TableRun(table=each.run.table, rows_total=totals.get(each.run.table, 0), checks=each.run.checks)
            for each in tables
        ]
        waiting = _with_arrivals_noted(ledger, changes, holds[0].diagnostic) if changes.competing else None
        return Outcome(waiting, runs, [*holds, *notes.refusals(ledger, changes.files)])

    records = {
        each.run.table: each.record for each in tables if each.record.contract.columns or each.record.parts
    }
    for name, record in records.items():
        check_partition_sizes(ledger, name, record)
    staged = {final: path for table in tables for final, path in table.staged.items()}
    update = {"tables": records, "worksheets": dict(attempt.plan.worksheets), "named_columns": named_columns}
    after = ledger.model_copy(update=update).replacing(ledger, staged)
    profiles = ((source, attempt.conversion.profiles[source]) for source in changes.read)
    said = [
        (source, note)
        for source, each in profiles
        if not each.sheets
        for note in each.notes or [Code.NO_ROWS()]
    ]
    said += notes.alike_sheets(
        ledger.folder, attempt.sheets, attempt.plan, records.keys() - ledger.tables.keys()
    )
    changes = replace(changes, loads=_with_ambiguities(attempt))
    return _with_files(attempt.context, ledger, after, changes, [table.run for table in tables], said)


def _with_files(
    context: Context,
    before: Ledger,
    after: Ledger,
    changes: Changes,
    runs: list[TableRun],
    said: list[tuple[str, Diagnostic]],
) -> Outcome:
    """Record the files and loads in the new ledger, and tell what became of those that were not read."""
    settings, exclude = context.settings, context.settings.of(before.folder).exclude
    stamp = refusal_hash(settings, after.model_copy(update={"files": changes.files}))
    files = {source: record.refused_under(stamp) for source, record in changes.files.items()}
    if erasures := before.erasures:
        files |= {
            source: record.model_copy(update={"refusal": _discreet(record.refusal, erasures)})
            for source, record in files.items()
            if record.refusal
        }
        said = [(source, _discreet(note, erasures)) for source, note in said]
        runs = [
            run.model_copy(
                update={"diagnostics": tuple(_discreet(each, erasures) for each in run.diagnostics)}
            )
            for run in runs
        ]
    update = {
        "files": files,
        "loads": changes.loads,
        "accepted": {
            source: digest
            for source, digest in before.accepted.items()
            if source in files and files[source].digest == digest
        },
        "mounts": mount_points(context.storage, files) if settings.of(before.folder).mode == "mirror" else (),
        "excluded": _excluded(before, changes, exclude),
        "exclude": exclude if any(record.members is not None for record in files.values()) else (),
    }
    after = after.model_copy(update=update)
    after = after.model_copy(update={"settings": reading_hash(settings, after)})
    if remarks := notes.by_source([*notes.about_files(before, changes), *said]):
        runs = sorted(runs, key=lambda run: run.table) or [TableRun(table=before.folder)]
        runs[0] = runs[0].model_copy(update={"diagnostics": (*runs[0].diagnostics, *remarks)})
    return Outcome(after if after != before else None, runs, notes.refusals(before, files))


def _discreet(diagnostic: Diagnostic, erasures: Sequence[Erasure]) -> Diagnostic:
    """Blank examples that hold an erased value. One can stand outside the rows, as in a title."""
    examples = (str(value) for name, value in diagnostic.values.items() if "example" in name)
    return diagnostic.without_examples() if trace_in(erasures, *examples) else diagnostic


def _with_ambiguities(attempt: Attempt) -> dict[str, Load]:
    """Return the loads, with what keeps rows of the sources just read in quarantine as ambiguous."""
    loads = dict(attempt.loads)
    for source in attempt.changes.read:
        found = {each for plan in attempt.plan.tables.values() for each in plan.ambiguities.get(source, ())}
        if found or loads[source].ambiguities:
            loads[source] = loads[source].model_copy(update={"ambiguities": tuple(sorted(found))})
    return loads


def _with_arrivals_noted(ledger: Ledger, changes: Changes, why: Diagnostic) -> Ledger:
    """Record the files that arrived for a table that is held back, so that the next one counts as later."""
    files = {
        source: record
        for source, record in changes.files.items()
        if record.state == State.SUPERSEDED and source not in ledger.loads
    }
    for source in changes.competing.intersection(changes.read) - changes.reread:
        files[source] = changes.files[source].marked(State.REFUSED, refusal=why)
    return ledger.model_copy(update={"files": ledger.files | files})


def _excluded(before: Ledger, changes: Changes, exclude: Sequence[str]) -> dict[str, FileRecord]:
    """Return the files to remember that are no sources now: the excluded, and the superseded."""
    winners = changes.competing.intersection(changes.read) - changes.reread
    formats = {changes.files[source].format for source in winners}
    absent = {
        source: record.marked(State.SUPERSEDED) if record.format in formats else record
        for source, record in (before.excluded | before.files).items()
        if source not in changes.files and source not in changes.renamed
    }
    superseded = [source for source, record in absent.items() if record.state == State.SUPERSEDED]
    remembered = set(superseded[-_SUPERSEDED_KEPT:])
    return {
        source: each
        for source, each in absent.items()
        if source in remembered or not is_source(source, exclude)
    }
