"""Stage one table: judge its expectations, work out its new parts, and account for its rows."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from lakewright.convert.parquet import curated_sources
from lakewright.convert.rewrite import Input, TableUpdate
from lakewright.derive.history import history_table
from lakewright.derive.keyed import KeyRules
from lakewright.diagnostics import SET_ASIDE, Code, Diagnostic
from lakewright.errors import HeldBackError
from lakewright.infer.profile import SheetProfile
from lakewright.model import Refusal, TableRun
from lakewright.pipeline import notes
from lakewright.pipeline.attempt import Attempt
from lakewright.pipeline.checks import rival_folder
from lakewright.pipeline.keys import Derived, check_key_removal, check_keying, derive_tables, sources_in_order
from lakewright.pipeline.masks import check_erased_keys, check_masks
from lakewright.pipeline.parts import PartsBuilder
from lakewright.quality.earlier import Earlier
from lakewright.quality.gates import columns_named
from lakewright.quality.task import GateResult, GateTask, run_gates
from lakewright.settings.keys import Keying
from lakewright.settings.model import Expectation
from lakewright.tables.contracts import ContractFile
from lakewright.tables.folders import missing_parts
from lakewright.tables.ledger import Part, TableRecord
from lakewright.tables.version import part_file
from lakewright.zones import CURATED, LOG, QUARANTINE


@dataclass(frozen=True)
class StagedTable:
    record: TableRecord
    run: TableRun
    staged: dict[str, str]
    """Where each new part lies now, by its final path."""
    holds: Sequence[Refusal]
    """Why it must not be published."""


def stage_table(attempt: Attempt, name: str) -> list[StagedTable]:
    """Stage a table that files feed, and its history if it has one."""
    context, state, changes = attempt.context, attempt.state, attempt.changes
    plan, settings = attempt.plan.tables[name], attempt.plan_input.settings_of(name)
    old = state.ledger.tables.get(name)
    if old is None:
        missing_parts(context.storage, state.ledger, name)  # Its folder must be empty.
    update, old_parts = attempt.update(name), old.loaded_parts if old else ()
    _check_no_column_splits(attempt, update)
    check_masks(update, plan.keying, state.carried(name, changes))
    if old_parts:
        check_erased_keys(update, attempt.plan_input.erasures_of(name))
    if plan.keying:
        check_keying(name, plan.keying, plan)
        _check_history_is_free(attempt, name, plan.keying)
    elif old and "key" not in settings.model_fields_set:
        check_key_removal(name, old, changes.loads.keys() | changes.renamed.keys())
    stored = list(_present(attempt, update, old_parts))
    incoming = [part for part in attempt.output.parts if part.table == name]
    zone = LOG if plan.keying else CURATED
    builder = PartsBuilder(context, state.ledger, update, stored, incoming, attempt.conversion.staging, zone)

    is_rekeyed = (old.keying if old else None) != plan.keying
    is_touched = incoming or state.reads_all_again or any(update.touches(part.rows) for part in stored)
    expectations = _expectations(attempt, update) if is_touched or is_rekeyed else ()
    # A keyed table's other expectations wait for its current rows.
    early = [each for each in expectations if not plan.keying or each.on_fail == "quarantine"]
    gates = _judge(attempt, early, builder, stored)
    parts = () if gates.holds else builder.build(gates.rejects)
    is_emptied = curated_sources(old_parts) and not curated_sources(parts) and not gates.holds
    if is_emptied and settings.mode == "mirror" and changes.removed - changes.files.keys():
        raise HeldBackError(Code.MIRROR_WOULD_EMPTY(name))

    samples = {source: dict(own) for source, own in plan.samples.items()}
    contract = ContractFile.of(state.ledger.folder, plan.contract)
    record = TableRecord(contract=contract, parts=parts, samples=samples, keying=plan.keying)
    derived = Derived({name: record})
    if not gates.holds:
        derived = derive_tables(context, state.ledger, builder, record, attempt.loads, state.missing_parts)
        late = [each for each in expectations if each not in early]
        gates = gates.followed_by(_judge_current(attempt, late, update, derived))
    all_rows_fail = (curated_sources(incoming) & changes.replacing) - curated_sources(parts)
    holds = [check.diagnostic for check in gates.holds]
    holds = holds or [Code.ALL_ROWS_FAIL(source=source) for source in sorted(all_rows_fail)]
    run = _account(attempt, update, old_parts, derived.records[name])
    run = run.model_copy(update={"checks": gates.checks, **derived.counts})
    refusals = [Refusal.of_table(name, why) for why in holds]
    histories = derived.history_runs(state.ledger)
    met = gates.met if expectations else _still_met(old, derived.records[name])
    return [
        StagedTable(derived.records[name].model_copy(update={"met": met}), run, derived.staged, refusals),
        *(StagedTable(derived.records[each.table], each, {}, ()) for each in histories),
    ]


def _check_history_is_free(attempt: Attempt, name: str, keying: Keying) -> None:
    ledger, history = attempt.state.ledger, history_table(name)
    if not keying.history:
        return
    is_new = history not in ledger.tables
    rival = rival_folder(attempt.context, history, ledger.folder) if is_new else None
    if rival or history in attempt.plan.tables:
        raise HeldBackError(Code.HISTORY_TABLE_TAKEN(name, history=history, folder=rival or ledger.folder))
    if is_new:
        missing_parts(attempt.context.storage, ledger, history)  # Its folder must be empty.


def _check_no_column_splits(attempt: Attempt, update: TableUpdate) -> None:
    """Hold the table back if a joined column is parted: stored rows do not tell which header they had."""
    homes = {heading.header: each.name for each in update.after.columns for heading in each.headings}
    for column in update.before.published:
        is_split = len({homes.get(heading.header) for heading in column.headings}) > 1
        if is_split and (carried := attempt.state.carried(update.table, attempt.changes)):
            raise HeldBackError(Code.COLUMN_WOULD_SPLIT(update.table, column=column.name, sources=carried))


def _present(attempt: Attempt, update: TableUpdate, parts: Sequence[Part]) -> Iterator[Part]:
    """Give the stored parts that are there. A missing one holds the table back, unless its rows go anyway."""
    for part in parts:
        if part.path not in attempt.state.missing_parts:
            yield part
        elif part.zone != QUARANTINE and (lost := [each for each in part.rows if each not in update.removed]):
            raise HeldBackError(Code.PART_MISSING(update.table, path=part.path, sources=lost))


def _expectations(attempt: Attempt, update: TableUpdate) -> tuple[Expectation, ...]:
    """Return the table's expectations. One that it only inherits applies if the table has its columns."""
    own, names = attempt.context.settings.tables.get(update.table), set(update.after.schema.names)
    return tuple(
        each
        for each in (update.settings.expectations if update.after.columns else ())
        if (own and each in own.expectations) or names.issuperset(columns_named(each))
    )


def _earlier(attempt: Attempt, update: TableUpdate, zone: str) -> Earlier:
    """Return the parts of a zone whose rows stay as they were judged, and the expectations that they met."""
    ledger = attempt.state.ledger
    old = ledger.tables.get(update.table)
    if not old or not old.met or update.changes_every_part(zone):
        return Earlier()
    is_rekeyed = old.keying != attempt.plan.tables[update.table].keying
    # Of a log only the current rows were judged, and older ones come back when a source goes.
    if zone == LOG and (is_rekeyed or update.removed or update.renamed):
        return Earlier()
    kept = (part for part in old.parts_in(zone) if not update.touches(part.rows))
    paths = (part_file(attempt.context.storage, ledger, part).path for part in kept)
    return Earlier(frozenset(paths), frozenset(old.met))


def _still_met(old: TableRecord | None, new: TableRecord) -> tuple[str, ...]:
    """Return what a table that was not judged in this run is still known to meet."""
    return old.met if old and old.parts == new.parts else ()


def _judge(
    attempt: Attempt, expectations: Sequence[Expectation], builder: PartsBuilder, stored: Sequence[Part]
) -> GateResult:
    """Judge the stored and the incoming rows together: of a keyed table, those that would be current."""
    if not expectations:
        return GateResult()
    context, update, loads = attempt.context, builder.update, attempt.loads
    outgoing = tuple(
        Input(part_file(context.storage, attempt.state.ledger, part), is_stored=True)
        for part in stored
        if part.zone != QUARANTINE and not attempt.changes.reread.isdisjoint(part.rows)
    )
    rules = None
    if keying := attempt.plan.tables[update.table].keying:
        kept = {update.renamed.get(each, each) for each in curated_sources(stored) - update.removed}
        new = curated_sources(part for part in attempt.output.parts if part.table == update.table)
        sources = sources_in_order(update.table, keying, loads, kept | new)
        rules = KeyRules.of(update.table, keying, update.after, sources)
    earlier = _earlier(attempt, update, LOG if keying else CURATED)
    task = GateTask(tuple(expectations), builder.curated_inputs, update, outgoing, rules, earlier)
    (result,) = context.engine.map(run_gates, [task])
    return result


def _judge_current(
    attempt: Attempt, expectations: Sequence[Expectation], update: TableUpdate, derived: Derived
) -> GateResult:
    if not expectations:
        return GateResult()
    published = replace(update, after=derived.records[update.table].contract.contract())
    inputs = tuple(Input(file, is_stored=False) for file in derived.current)
    task = GateTask(tuple(expectations), inputs, published, (), earlier=_earlier(attempt, update, CURATED))
    (result,) = attempt.context.engine.map(run_gates, [task])
    return result


def _account(attempt: Attempt, update: TableUpdate, old: Sequence[Part], new: TableRecord) -> TableRun:
    """Count what the run does to a table, and gather its notes."""
    plan, state, changes = attempt.plan.tables[update.table], attempt.state, attempt.changes
    sheets = [sheet for sheet in attempt.sheets if sheet.id in plan.projections]
    sources = dict.fromkeys(sheet.source for sheet in sheets)
    loaded, quarantined = (
        sum(rows for part in parts for source, rows in part.rows.items() if source in sources)
        for parts in (new.loaded_parts, new.parts_in(QUARANTINE))
    )
    reasons = {key: rows for key, rows in attempt.output.reasons.items() if key[0] in plan.projections}
    erased = sum(attempt.output.erased[sheet.id] for sheet in sheets)

    said: list[tuple[str, Diagnostic]] = []
    for source in sources:
        profile = attempt.conversion.profiles[source]
        # Notes on a whole workbook stand under the first table that it feeds.
        said += [(source, note) for note in profile.notes if profile.sheets[0].id in plan.projections]
        said += [
            (source, note) for sheet in profile.sheets if sheet.id in plan.projections for note in sheet.notes
        ]
    if update.settings.secret_columns:  # A title may repeat a secret value, as in "Statement for ...".
        said = [(source, note.without_examples()) for source, note in said]
    if not state.reads_all_again:
        said += notes.missing_columns(update.before, plan)
    said += notes.renamed_columns(update.before, sheets, plan.projections)
    said += notes.about_last_rows(reasons)
    if state.reads_all_again:
        said += [(source, Code.CARRIED_OVER()) for source in state.carried(update.table, changes)]
    old_rows = (pair for part in old if part.zone == CURATED for pair in part.rows.items())
    keyed_before = stored.keying if (stored := state.ledger.tables.get(update.table)) else new.keying
    return TableRun(
        table=update.table,
        files=len(sources),
        sources=tuple(sources),
        rows_read=sum(sheet.rows for sheet in sheets),
        rows_published=loaded - quarantined,
        rows_quarantined=quarantined,
        rows_erased=erased,
        rows_set_aside=sum(rows for (_, code), rows in reasons.items() if code in SET_ASIDE),
        rows_removed=sum(rows for source, rows in old_rows if source in update.removed),
        rows_total=new.rows(CURATED),
        bytes_in=sum(changes.files[source].size for source in sources),
        bytes_out=sum(_share(part, sources) for part in new.loaded_parts if part.zone != QUARANTINE),
        schema_changes=(
            *notes.schema_changes(update.before, update.after),
            *notes.key_changes(keyed_before, new.keying),
        ),
        diagnostics=(
            *notes.by_source(said),
            *(plan.notes if sheets else ()),
            *([Code.ERASED_ROWS_KEPT_OUT(rows=erased)] if erased else ()),
            *_about_bad_versions(attempt, sheets, new),
        ),
    )


def _share(part: Part, sources: Collection[str]) -> int:
    """Return the bytes of a part that these sources' rows account for."""
    own = sum(rows for source, rows in part.rows.items() if source in sources)
    return own and part.size * own // sum(part.rows.values())


def _about_bad_versions(
    attempt: Attempt, sheets: Sequence[SheetProfile], new: TableRecord
) -> Iterator[Diagnostic]:
    """Say what a bad row means for its key. Totals and footnotes have none."""
    sources = {sheet.source for sheet in sheets}
    parts = (part for part in new.parts_in(QUARANTINE) if not part.is_derived)
    set_aside = sum(rows for part in parts for source, rows in part.rows.items() if source in sources)
    ids, output = {sheet.id for sheet in sheets}, attempt.output
    footers = sum(rows for (sheet, _), rows in output.reasons.items() if sheet in ids)
    footers -= sum(output.bad_rows[sheet] for sheet in ids)
    if new.keying and set_aside > footers:
        yield Code.KEYS_LEFT_OUT() if new.keying.snapshots else Code.OLDER_ROWS_SHOW()
