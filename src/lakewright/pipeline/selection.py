"""Read what is pending, and refuse files until those that are left fit their tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from lakewright.convert.planning import admission
from lakewright.convert.planning.blueprint import Blueprint, Brief
from lakewright.convert.planning.planner import draw
from lakewright.convert.planning.routing import route
from lakewright.convert.survey import SheetSurvey
from lakewright.errors import SourceError
from lakewright.ledger.changes import Changes, plan_changes
from lakewright.ledger.records import FileRecord
from lakewright.pipeline.context import Context
from lakewright.pipeline.conversion import Conversion
from lakewright.pipeline.discover import discover, root_of
from lakewright.pipeline.standing import Standing, unreadable
from lakewright.zones import OWNERS

_TOLERATED_BAD_ROWS = 5

_Refusals = Iterator[tuple[str, SourceError]]


@dataclass(frozen=True)
class Selection:
    changes: Changes
    brief: Brief
    sheets: Sequence[SheetSurvey]
    blueprint: Blueprint


def select(context: Context, standing: Standing, conversion: Conversion) -> Selection:
    """Each refusal changes the question, as a refused file must not widen a type or replace a row."""
    files, ledger = dict(standing.files), standing.ledger
    while True:
        changes = plan_changes(ledger, files, context.settings.of(ledger.folder), standing.stale)
        brief = standing.brief(context.settings, changes)
        conversion.survey({source: files[source].size for source in changes.read}, brief)
        sheets = [sheet for source in changes.read for sheet in conversion.surveys[source].sheets]
        refused = dict(_unread(conversion, changes)) or _strangers(context, brief, sheets, changes)
        if not refused:
            blueprint = draw(brief, sheets)
            conversion.settle(brief, blueprint, changes.read)
            refused = dict(_unread(conversion, changes)) or dict(
                _spoilt(conversion, brief, blueprint, sheets)
            )
        unsteady = _changed_meanwhile(context, {source: files[source] for source in changes.read})
        if not refused and not unsteady:
            return Selection(changes, brief, sheets, blueprint)
        for source, refusal in refused.items():
            files[source] = files[source].model_copy(update={"state": "refused", "detail": str(refusal)})
        for source in unsteady:
            reason = "changed while it was being read. Run again once it is complete."
            files[source] = unreadable(files[source].size, ledger.files.get(source), reason)


def _unread(conversion: Conversion, changes: Changes) -> _Refusals:
    for source in changes.read:
        survey = conversion.surveys[source]
        if survey.refusal:
            yield source, survey.refusal
        elif not survey.sheets and source in changes.replacing:
            fix = "To remove those, use lakewright forget."
            yield source, SourceError("has no rows, but would replace rows that are loaded", fix=fix)


def _strangers(
    context: Context, brief: Brief, sheets: Sequence[SheetSurvey], changes: Changes
) -> dict[str, SourceError]:
    routes, _ = route(brief, sheets)
    taken = {
        table
        for table in set(routes.values()) - {brief.folder, *brief.contracts}
        if _is_taken(context, brief, table)
    }
    clashing = {
        sheet.source: SourceError(
            f"sheet {sheet.worksheet!r} and another folder claim the same table name, {routes[sheet.id]}",
            fix="Rename one of them.",
        )
        for sheet in sheets
        if routes[sheet.id] in taken
    }
    return clashing or admission.refusals(brief, sheets, changes.trusted)


def _is_taken(context: Context, brief: Brief, table: str) -> bool:
    return table in context.folders or context.storage.read(f"{OWNERS}/{table}") not in (
        None,
        brief.folder.encode(),
    )


def _spoilt(
    conversion: Conversion, brief: Brief, blueprint: Blueprint, sheets: Sequence[SheetSurvey]
) -> _Refusals:
    bad_rows, recipes = conversion.bad_rows, blueprint.recipes
    for sheet in sheets:
        bad = bad_rows[sheet.id]
        if (
            bad > _TOLERATED_BAD_ROWS
            and bad > (limit := brief.settings_of(recipes[sheet.id].table).max_bad_rows) * sheet.rows
        ):
            first = conversion.first_bad(sheet.id)
            column = f", column {first.column}" if first.column else ""
            problem = f"{bad:,} of its {sheet.rows:,} rows are bad, more than max_bad_rows ({limit:g}) allows"
            yield (
                sheet.source,
                SourceError(f"{problem}. Line {first.line}{column}: {first.reason}", sheet.label),
            )


def _changed_meanwhile(context: Context, read: Mapping[str, FileRecord]) -> list[str]:
    folders = discover(context.storage, context.settings, set(map(root_of, read)))
    now = {
        source: (entry.size, entry.stamp)
        for folder in folders.values()
        for source, entry in folder.sources.items()
    }
    return [source for source, record in read.items() if now.get(source) != (record.size, record.stamp)]
