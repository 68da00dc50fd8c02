"""Read what is pending, and refuse files until those that are left fit their tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from lakewright.convert.parquet import StagedPart
from lakewright.convert.planning import admission
from lakewright.convert.planning.blueprint import Blueprint, Brief
from lakewright.convert.planning.planner import draw
from lakewright.convert.planning.routing import route
from lakewright.convert.survey import SheetSurvey
from lakewright.errors import SourceError
from lakewright.ledger.changes import Changes, plan_changes
from lakewright.ledger.owners import owner_of
from lakewright.ledger.records import FileRecord, Part, read_ledger
from lakewright.pipeline.context import Context
from lakewright.pipeline.conversion import Conversion
from lakewright.pipeline.digests import refused_for_now
from lakewright.pipeline.discover import discover, root_of
from lakewright.pipeline.standing import Standing
from lakewright.zones import CURATED

FRESH = "fresh"
"""Stands for the context of a refusal until the run's own contracts are known."""

_TOLERATED_BAD_ROWS = 5
_FORGET = "To remove those, use lakewright forget."

_Refusals = Iterator[tuple[str, SourceError]]


@dataclass(frozen=True)
class Selection:
    changes: Changes
    brief: Brief
    sheets: Sequence[SheetSurvey]
    blueprint: Blueprint


def select(context: Context, standing: Standing, conversion: Conversion) -> Selection:
    """Each refusal changes the question, as a refused file must not widen a type or replace a row."""
    ledger, rows = standing.ledger, standing.ledger.rows_by_source()
    faulty: dict[str, FileRecord] = {}
    strangers: dict[str, FileRecord] = {}
    while True:
        files = {**standing.files, **strangers, **faulty}
        changes = plan_changes(ledger, files, context.settings.of(ledger.folder), standing.stale)
        brief = standing.brief(context.settings, changes)
        conversion.survey({source: files[source] for source in changes.read}, brief)
        sheets = [sheet for source in changes.read for sheet in conversion.surveys[source].sheets]
        faults = dict(_unread(conversion, changes, rows))
        passing = dict(_clashing(context, brief, sheets))
        if not faults and not passing:
            if turned_away := admission.refusals(brief, sheets, changes.trusted):
                strangers |= {source: _refused(files[source], why) for source, why in turned_away.items()}
                continue
            blueprint = draw(brief, sheets)
            conversion.settle(brief, blueprint, changes.read)
            faults = dict(_barren(conversion, changes)) | dict(_spoilt(conversion, brief, blueprint, sheets))
            faults = dict(_unread(conversion, changes, rows)) or faults
        passing |= _changed_meanwhile(context, {source: files[source] for source in changes.read})
        if not faults and not passing:
            return Selection(changes, brief, sheets, blueprint)
        faulty |= {source: _refused(files[source], why) for source, why in faults.items()}
        for source, why in passing.items():
            faulty[source] = refused_for_now(files[source].size, ledger.files.get(source), str(why))
        strangers.clear()  # They may have been strange only beside a file that is now refused.


def curated_sources(parts: Sequence[Part | StagedPart]) -> set[str]:
    return {source for part in parts if part.zone == CURATED for source in part.rows}


def _refused(record: FileRecord, why: SourceError) -> FileRecord:
    return record.model_copy(update={"state": "refused", "detail": str(why), "context": FRESH})


def _unread(conversion: Conversion, changes: Changes, rows: Mapping[str, int]) -> _Refusals:
    """`rows` are the stored ones, by source."""
    for source in changes.read:
        survey = conversion.surveys[source]
        if survey.refusal:
            yield source, survey.refusal
        elif not survey.sheets and (
            source in changes.replacing or (source in changes.trusted and rows[source])
        ):
            yield source, SourceError("has no rows, but would replace rows that are loaded", fix=_FORGET)


def _barren(conversion: Conversion, changes: Changes) -> _Refusals:
    """A file of an error message, or one cut off after its header, must not replace good rows."""
    for source in changes.replacing - curated_sources(conversion.parts):
        yield source, SourceError("has no good rows, but would replace rows that are loaded", fix=_FORGET)


def _clashing(context: Context, brief: Brief, sheets: Sequence[SheetSurvey]) -> _Refusals:
    routes, _ = route(brief, sheets)
    new_tables = set(routes.values()) - {brief.folder, *brief.contracts}
    taken = {table for table in new_tables if _is_taken(context, table, brief.folder)}
    for sheet in sheets:
        if (table := routes[sheet.id]) in taken:
            problem = f"sheet {sheet.worksheet!r} and another folder claim the same table name, {table}"
            yield sheet.source, SourceError(problem, fix="Rename one of them.")


def _is_taken(context: Context, table: str, folder: str) -> bool:
    if table in context.folders:
        other = read_ledger(context.storage, table)
        if other.tables or table in discover(context.storage, context.settings):
            return True
    return owner_of(context.storage, table) not in (None, folder)


def _spoilt(
    conversion: Conversion, brief: Brief, blueprint: Blueprint, sheets: Sequence[SheetSurvey]
) -> _Refusals:
    bad_rows, recipes = conversion.bad_rows, blueprint.recipes
    for sheet in sheets:
        if (bad := bad_rows[sheet.id]) <= _TOLERATED_BAD_ROWS:
            continue
        limit = brief.settings_of(recipes[sheet.id].table).max_bad_rows
        if bad / sheet.rows > limit:
            first = conversion.first_bad(sheet.id)
            example = f"Line {first.line}{f', column {first.column}' if first.column else ''}: {first.reason}"
            problem = f"{bad:,} of its {sheet.rows:,} rows are bad, more than max_bad_rows ({limit:g}) allows"
            yield sheet.source, SourceError(f"{problem}. {example}", sheet.label)


def _changed_meanwhile(context: Context, read: Mapping[str, FileRecord]) -> dict[str, SourceError]:
    folders = discover(context.storage, context.settings, set(map(root_of, read))).values()
    now = {
        source: (entry.size, entry.stamp) for folder in folders for source, entry in folder.sources.items()
    }
    why = SourceError("changed while it was being read", fix="Run again once it is complete.")
    return {source: why for source, record in read.items() if now.get(source) != (record.size, record.stamp)}
