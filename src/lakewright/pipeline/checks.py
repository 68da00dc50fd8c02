"""The checks that can refuse a file once it is read. The first in CHECKS that refuses any ends an attempt."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise

from lakewright.convert.parquet import curated_sources
from lakewright.diagnostics import Code, Diagnostic
from lakewright.infer.mismatches import mismatches
from lakewright.infer.plan import SheetId
from lakewright.infer.routing import route
from lakewright.pipeline.attempt import Attempt
from lakewright.pipeline.context import Context
from lakewright.pipeline.guards import overlapping_files, overwritten_files
from lakewright.settings.formats import FIXED_FORMATS, FIXED_TABLES
from lakewright.sources.discover import discover, root_of
from lakewright.sources.names import deliveries
from lakewright.tables.ledger import read_ledger

_TOLERATED_BAD_ROWS = 5

Refusals = Iterator[tuple[str, Diagnostic]]
"""Sources, each with the reason to refuse it."""


def unreadable(attempt: Attempt) -> Refusals:
    """Refuse what a reader refused, and a file without rows that would replace some."""
    changes = attempt.changes
    for source in changes.read:
        profile = attempt.conversion.profiles[source]
        had_rows = source in changes.reread and attempt.stored_rows[source] > 0
        if profile.refusal:
            yield source, profile.refusal
        elif not profile.sheets and (
            source in changes.replacing or (had_rows and not changes.files[source].left_out)
        ):
            yield source, Code.NO_ROWS_TO_REPLACE_WITH()


def lost_format(attempt: Attempt) -> Refusals:
    """Refuse an ordinary file that would replace one of a fixed format, as after a sheet was renamed."""
    ledger, changes = attempt.state.ledger, attempt.changes
    if attempt.context.settings.of(ledger.folder).format:
        return
    for source in changes.replacing if any(ledger.loads[path].format for path in changes.removed) else ():
        before = ledger.loads.get(source) or ledger.files.get(source)
        if before and before.format and not changes.files[source].format:
            yield source, Code.LACKS_FORMAT(noun=FIXED_FORMATS[before.format].noun)


def table_name_conflicts(attempt: Attempt) -> Refusals:
    """Refuse a sheet that wants a table which belongs to another folder."""
    context, folder = attempt.context, attempt.state.ledger.folder
    routes, _ = route(attempt.plan_input, attempt.sheets)
    new = set(routes.values()) - {folder, *attempt.plan_input.contracts}
    rivals = {table: rival for table in new if (rival := rival_folder(context, table, folder))}
    for sheet in (sheet for sheet in attempt.sheets if routes[sheet.id] in rivals):
        table = routes[sheet.id]
        loads = read_ledger(context.storage, rivals[table]).loads if sheet.table else {}
        if sources := [source for source, load in loads.items() if load.format]:
            yield (
                sheet.source,
                Code.FORMAT_TABLE_FED(table=table, sources=sources, folder=FIXED_TABLES[table].folder),
            )
        elif sheet.table:
            yield sheet.source, Code.FORMAT_TABLE_TAKEN(table=table, folder=rivals[table])
        else:
            yield sheet.source, Code.SHEET_TABLE_TAKEN(sheet=sheet.worksheet, table=table)


def mixed_formats(attempt: Attempt) -> Refusals:
    """Keep the tables of a fixed format to one file of that format at a time, and to no other files."""
    counts = Counter((sheet.source, sheet.table) for sheet in attempt.sheets if sheet.table)
    for (source, table), count in counts.items():
        if count > 1:
            yield source, Code.FORMAT_REPEATED(noun=FIXED_TABLES[table].noun)
    routes, _ = route(attempt.plan_input, attempt.sheets)
    for table in FIXED_TABLES.keys() & set(routes.values()):
        own = [sheet for sheet in attempt.sheets if routes[sheet.id] == table]
        carried = attempt.state.carried(table, attempt.changes)
        stored = [attempt.state.ledger.loads[source].format for source in carried]
        is_fixed = any(stored or [sheet.table for sheet in own])
        for sheet in own:
            if bool(sheet.table) != is_fixed:
                yield sheet.source, Code.FORMATS_MIXED(table=table, noun=FIXED_TABLES[table].noun)


def schema_mismatches(attempt: Attempt) -> Refusals:
    """Refuse files whose columns do not belong in their table."""
    yield from mismatches(attempt.plan_input, attempt.sheets, attempt.changes.reread).items()


def missing_keys(attempt: Attempt) -> Refusals:
    """Refuse a new file that lacks a column of its table's key: as a snapshot, it would delete every row."""
    for plan in attempt.plan.tables.values():
        key = plan.keying.key if plan.keying and not plan.keying.keeps_null_keys else ()
        needed = [column.name for column in plan.contract.published if column.name in key]
        for (source, _), projection in plan.projections.items() if needed else ():
            lacking = set(needed) - {mapping.name for mapping in projection.mappings}
            if lacking and source not in attempt.changes.reread:
                yield source, Code.LACKS_KEY_COLUMN(column=min(lacking))


def failed_to_convert(attempt: Attempt) -> Refusals:
    """Have all files written by the plan, and refuse those that fail when they are read for that."""
    refusals = attempt.output.refusals
    yield from ((source, refusals[source]) for source in attempt.changes.read if source in refusals)


def cut_off_replacements(attempt: Attempt) -> Refusals:
    """Refuse a download that broke off, if it would replace more rows than it has."""
    changes, rows = attempt.changes, attempt.stored_rows
    for sheet, code in attempt.output.reasons:
        if code != Code.CUT_OFF_ROW.key or (source := sheet[0]) in changes.reread:
            continue
        sizes, keying = [], attempt.plan.tables[attempt.plan.projections[sheet].table].keying
        if source in changes.replacing:
            replaced = changes.removed if source in changes.competing else [source]
            sizes.append((attempt.rows_of(source), sum(rows[each] for each in replaced)))
        if keying and keying.snapshots:
            sizes += _snapshot_sizes(attempt, source)
        for own, loaded in sizes:
            if own < loaded and attempt.state.ledger.accepted.get(source) != changes.files[source].digest:
                yield source, Code.CUT_OFF_REPLACEMENT(rows=own, loaded=loaded)


def _snapshot_sizes(attempt: Attempt, source: str) -> Iterator[tuple[int, int]]:
    """Give the rows of a source's snapshot and of the one before it, if there is one."""
    loads = attempt.changes.loads
    groups = deliveries({each: load.arrival for each, load in loads.items() if attempt.rows_of(each)})
    for earlier, own in pairwise(groups):
        if source in own:
            yield sum(map(attempt.rows_of, own)), sum(map(attempt.rows_of, earlier))


def too_many_bad_rows(attempt: Attempt) -> Refusals:
    output, projections = attempt.output, attempt.plan.projections
    for sheet in attempt.sheets:
        if (bad := output.bad_rows[sheet.id]) <= _TOLERATED_BAD_ROWS:
            continue
        limit = attempt.plan_input.settings_of(projections[sheet.id].table).max_bad_rows
        if bad / sheet.rows > limit:
            values = _first_bad_row(attempt, sheet.id)
            yield (
                sheet.source,
                Code.TOO_MANY_BAD_ROWS(sheet.label, bad=bad, rows=sheet.rows, limit=limit, **values),
            )


def _first_bad_row(attempt: Attempt, sheet: SheetId) -> dict[str, object]:
    first = attempt.output.first_bad[sheet]
    return {
        "where": f"Line {first.line}" + (f", column {first.column}" if first.column else ""),
        "example": str(first.reason),
        "reasons": [code for own, code in attempt.output.reasons if own == sheet],
    }


def no_valid_rows(attempt: Attempt) -> Refusals:
    """Refuse a file without a good row, if it has bad ones or would replace good ones."""
    published = curated_sources(attempt.output.parts)
    for source in attempt.changes.replacing - published:
        if not attempt.loads[source].emptied_in:
            yield source, Code.NO_VALID_ROWS()
    for sheet in attempt.sheets:
        is_new = sheet.source not in published and sheet.source not in attempt.changes.replacing
        if is_new and attempt.output.bad_rows[sheet.id]:
            yield sheet.source, Code.NO_GOOD_ROWS(sheet.label, **_first_bad_row(attempt, sheet.id))


CHECKS: tuple[Callable[[Attempt], Refusals], ...] = (
    table_name_conflicts,
    mixed_formats,
    unreadable,
    lost_format,
    schema_mismatches,
    missing_keys,
    failed_to_convert,
    cut_off_replacements,
    too_many_bad_rows,
    no_valid_rows,
    overwritten_files,
    overlapping_files,
)


def changed_while_read(attempt: Attempt) -> Refusals:
    """Refuse files that changed since they were hashed. This overrides any other reason."""
    context, changes = attempt.context, attempt.changes
    folders = discover(context.storage, context.settings, set(map(root_of, changes.read))).values()
    now = {source: (entry.size, entry.stamp) for each in folders for source, entry in each.sources.items()}
    for source in changes.read:
        if now.get(source) != (changes.files[source].size, changes.files[source].stamp):
            yield source, Code.CHANGED_WHILE_READ()


def rival_folder(context: Context, table: str, folder: str) -> str | None:
    """Return the other folder that has this table, or has files for it."""
    if table in context.index.folders and (
        read_ledger(context.storage, table).tables or table in discover(context.storage, context.settings)
    ):
        return table
    owner = context.index.owner(table)
    return None if owner == folder else owner
