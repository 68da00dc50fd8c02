"""Derive a keyed table, and its history, from the log that a run or a `forget` has just staged."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain

from lakewright.convert.parquet import PartFile
from lakewright.convert.rewrite import TableUpdate
from lakewright.derive.history import VALID_FROM, VALID_TO, history_contract, history_table
from lakewright.derive.keyed import KeyRules, ordered_sources, published_contract
from lakewright.derive.refresh import Refresh, Refreshed, Stored, refresh
from lakewright.derive.tasks import File
from lakewright.diagnostics import Code
from lakewright.errors import HeldBackError
from lakewright.infer.plan import TablePlan
from lakewright.model import TableRun
from lakewright.pipeline.context import Context
from lakewright.pipeline.parts import PartsBuilder
from lakewright.schema.contract import Contract
from lakewright.schema.types import STRING
from lakewright.settings.keys import Keying
from lakewright.tables.contracts import ContractFile
from lakewright.tables.ledger import Ledger, Load, Part, TableRecord
from lakewright.tables.version import part_file
from lakewright.zones import CURATED, LOG, QUARANTINE


@dataclass(frozen=True)
class Derived:
    records: dict[str, TableRecord]
    """The table's, and its history's."""
    staged: dict[str, str] = field(default_factory=dict)
    """Where each new part lies now, also of the log, by its final path."""
    counts: dict[str, int] = field(default_factory=dict)
    """Fields of the table's TableRun."""
    current: tuple[PartFile, ...] = ()
    """Where the table's parts can be read now."""

    def history_runs(self, ledger: Ledger) -> list[TableRun]:
        """Tell by how many rows the history grew or shrank."""
        runs = []
        for name, record in self.records.items():
            if record.history_of:
                total = record.rows(CURATED)
                more = total - (ledger.tables[name].rows(CURATED) if name in ledger.tables else 0)
                runs.append(
                    TableRun(
                        table=name, rows_total=total, rows_inserted=max(more, 0), rows_deleted=max(-more, 0)
                    )
                )
        return runs


def check_keying(table: str, keying: Keying, plan: TablePlan) -> None:
    """Hold a table back if its columns cannot serve as its settings ask."""
    columns = {column.name: column for column in (*plan.contract.published, *plan.contract.metadata_columns)}
    named = {
        "key": keying.key,
        "order_by": filter(None, [keying.order_by]),
        "delete_when": keying.delete_when,
    }
    for setting, name in ((setting, name) for setting, names in named.items() for name in names):
        if name not in columns or columns[name].fields or columns[name].lists:
            raise HeldBackError(Code.KEY_COLUMN_UNUSABLE(table, setting=setting, column=name))
    if keying.order_by and keying.order_by in plan.decisions:
        kind, reason = columns[keying.order_by].type, plan.decisions[keying.order_by].reason
        if kind.scalar == STRING and not kind.declared and not reason.is_a(Code.EMPTY_COLUMN):
            raise HeldBackError(Code.ORDER_BY_TEXT(table, column=keying.order_by))
    if keying.history and (taken := sorted(columns.keys() & {VALID_FROM, VALID_TO})):
        raise HeldBackError(Code.HISTORY_COLUMN_TAKEN(table, column=taken[0]))


def check_key_removal(table: str, old: TableRecord, staying: Collection[str]) -> None:
    """Hold back a table whose key is no longer set, if rows that newer ones replaced would come back."""
    shown = (*old.parts_in(CURATED), *(part for part in old.parts_in(QUARANTINE) if part.is_derived))
    logged, current = (
        sum(rows for part in parts for source, rows in part.rows.items() if source in staying)
        for parts in (old.parts_in(LOG), shown)
    )
    if old.keying and logged > current:
        key = ", ".join(old.keying.key)
        raise HeldBackError(Code.KEY_REMOVED(table, rows=logged - current, key=key, table=table))


def sources_in_order(
    table: str, keying: Keying, loads: Mapping[str, Load], with_rows: Collection[str]
) -> list[list[str]]:
    emptied = (source for source, load in loads.items() if keying.snapshots and table in load.emptied_in)
    arrivals = {source: load.arrival for source, load in loads.items()}
    return ordered_sources(keying, arrivals, {*with_rows, *emptied})


def derive_tables(
    context: Context,
    ledger: Ledger,
    log: PartsBuilder,
    record: TableRecord,
    loads: Mapping[str, Load],
    missing: Collection[str] = (),
    afresh: bool = False,
) -> Derived:
    """Complete a table's new record, which has the contract of its log and the parts that `log` has built.

    `loads` are the ledger's after the change, and `missing` the paths of stored parts that are gone.
    Set `afresh` if rows of the log have changed other than by whole sources coming and going.
    """
    name, keying, update = log.update.table, record.keying, log.update
    if keying is None:
        return Derived({name: record}, log.staged)
    parts = [part for part in record.parts_in(LOG) if part.path not in missing]
    sources = sources_in_order(name, keying, loads, _sources(parts))
    rules = KeyRules.of(name, keying, update.after, sources)

    old = ledger.tables.get(name) or TableRecord(contract=record.contract)
    past = ledger.tables[history_table(name)].parts if old.keying and old.keying.history else ()
    is_whole = not any(part.path in missing for part in (*old.parts, *past))
    is_retyped = update.changes_every_part(CURATED)
    keyless = [part for part in old.parts_in(QUARANTINE) if part.is_derived]

    def files(own: Iterable[Part]) -> list[File]:
        return [File(part_file(context.storage, ledger, part), part.rows) for part in own]

    stored = None
    before = sources_in_order(name, keying, ledger.loads, _sources(old.parts_in(LOG)))
    # A snapshot that `erase` has emptied comes and goes without a change to the log.
    is_emptied = set(chain(*sources)) - _sources(parts) or set(chain(*before)) - _sources(old.parts_in(LOG))
    if old.keying == keying and is_whole and not (afresh or is_retyped or is_emptied):
        kept = ([update.renamed.get(s, s) for s in group if s not in update.removed] for group in before)
        stored = Stored(list(filter(None, kept)), files(old.parts_in(LOG)), files(past), _sources(keyless))
    change = Refresh(
        rules,
        sources,
        log=[File(log.file_of(part), part.rows) for part in parts],
        added=frozenset(_sources(parts) & log.incoming_sources),
        removed=frozenset(_sources(old.parts_in(LOG)) & update.removed),
        renamed=update.renamed,
        current=files(old.parts_in(CURATED)) if is_whole else (),
        stored=stored,
        retyping=update if is_retyped else None,
        has_new_key=old.keying is None or old.keying.key != keying.key,
    )
    staging = context.staging(ledger.folder)
    done = refresh(context.engine, staging, change)

    def placed(table: str, contract: Contract, own: Iterable[Part]) -> PartsBuilder:
        kept = [part for part in own if _stays(part, part_file(context.storage, ledger, part), done)]
        new = [part for part in done.parts if part.table == table]
        renaming = replace(TableUpdate.removal(table, contract, ()), renamed=update.renamed)
        return PartsBuilder(context, ledger, renaming, kept, new, staging, is_derived=True)

    builder = placed(name, rules.published, [part for part in old.parts if part.is_derived])
    derived = builder.build({})
    fields = {
        "contract": ContractFile.of(ledger.folder, published_contract(record.contract.contract(), keying)),
        "log_contract": record.contract if keying.hidden else None,
        "parts": (*record.parts, *derived),
        "met": (),  # Older rows may have come back, which no expectation has judged.
    }
    records, staged = {name: record.model_copy(update=fields)}, log.staged | builder.staged
    if keying.history:
        contract = history_contract(rules)
        history = placed(history_table(name), contract, past)
        records[history_table(name)] = TableRecord(
            contract=ContractFile.of(ledger.folder, contract), parts=history.build({}), history_of=name
        )
        staged |= history.staged
    _check_snapshot_has_keys(name, records[name], change)
    growth = records[name].rows(CURATED) - old.rows(CURATED)
    # If a part was lost, no row is matched with an old one, but that does not make all of those deleted.
    inserted = done.inserted if change.current else max(growth, 0)
    deleted = inserted - growth
    counts = {
        "rows_inserted": inserted,
        "rows_updated": done.updated,
        "rows_unchanged": done.unchanged,
        "rows_deleted": deleted,
        "rows_removed": deleted,
    }
    return Derived(records, staged, counts, tuple(builder.file_of(p) for p in derived if p.zone == CURATED))


def _check_snapshot_has_keys(name: str, record: TableRecord, change: Refresh) -> None:
    last = change.sources[-1] if change.rules.keying.snapshots and change.sources else ()
    keyless = (part for part in record.parts_in(QUARANTINE) if part.is_derived)
    with_keys = sum(each.rows.get(source, 0) for each in change.log for source in last)
    with_keys -= sum(part.rows.get(source, 0) for part in keyless for source in last)
    if change.added.intersection(last) and not with_keys:
        raise HeldBackError(Code.SNAPSHOT_WITHOUT_KEYS(name, source=last[-1]))


def _stays(part: Part, file: PartFile, done: Refreshed) -> bool:
    return done.keeps_quarantine if part.zone == QUARANTINE else file.path in done.kept


def _sources(parts: Iterable[Part]) -> set[str]:
    return {source for part in parts for source in part.rows}
