"""Refuse files that do not belong in their table."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from lakewright import limits
from lakewright.convert.contract import Contract
from lakewright.convert.names import worksheet_key
from lakewright.convert.planning.blueprint import Brief, SheetId
from lakewright.convert.planning.drafts import Draft, Drafter
from lakewright.convert.planning.routing import by_table
from lakewright.convert.survey import SheetSurvey, stand_ins
from lakewright.errors import SourceError
from lakewright.settings.model import TableSettings
from lakewright.words import listed


def refusals(brief: Brief, sheets: Sequence[SheetSurvey], trusted: Collection[str]) -> dict[str, SourceError]:
    """Judge the sheets' sources. The `trusted` ones were loaded before and are only being read again."""
    refused = _clashing_worksheets(sheets)
    for table, own in by_table(brief, sheets)[0].items():
        contract = replace(brief.contracts.get(table, Contract()), provisional=False)
        for sheet, why in _Door(table, contract, brief.settings_of(table), own).objections(trusted):
            refused.setdefault(sheet.source, SourceError(why.problem, sheet.label, why.fix))
    return refused


def _clashing_worksheets(sheets: Sequence[SheetSurvey]) -> dict[str, SourceError]:
    refused = {}
    claimed: dict[tuple[object, str], str] = {}
    for sheet in sheets:
        if sheet.worksheet is not None:
            first = claimed.setdefault((sheet.workbook, worksheet_key(sheet.worksheet)), sheet.worksheet)
            if first != sheet.worksheet:
                problem = f"sheets {first!r} and {sheet.worksheet!r} claim the same table name"
                refused[sheet.source] = SourceError(problem, fix="Rename one of them.")
    return refused


class _Door:
    def __init__(
        self, table: str, contract: Contract, settings: TableSettings, sheets: Sequence[SheetSurvey]
    ) -> None:
        self._table, self._settings, self._sheets = table, settings, sheets
        self._is_established = bool(contract.published)
        self._stand_ins = stand_ins(sheets)
        firsts = {sheet.id: sheet.columns for sheet in sheets if self._stand_ins[sheet.id] is sheet}
        self._drafts = Drafter(contract, settings, frozenset()).draft(firsts)
        self._named = {*settings.rename.values(), *settings.types, *settings.partition_by}
        self._named.update(draft.path for draft in self._drafts if draft.dropped)
        columns: dict[SheetId, list[str]] = {sheet: [] for sheet in firsts}
        for draft in self._drafts:
            for sheet in draft.seen:
                columns[sheet].append(draft.path)
        self._columns = {sheet: columns[first.id] for sheet, first in self._stand_ins.items()}

    def objections(self, trusted: Collection[str]) -> Iterator[tuple[SheetSurvey, SourceError]]:
        known = {draft.path for draft in self._drafts if draft.stored and not draft.dropped}
        known.update(
            name for sheet in self._sheets if sheet.source in trusted for name in self._columns[sheet.id]
        )
        if not known and self._columns:
            # The commonest columns found the table, so that one stray file cannot shut out the rest.
            known.update(Counter(map(frozenset, self._columns.values())).most_common(1)[0][0])
        suspects = dict(self._may_hide_secrets(self._drafts))
        for sheet in self._sheets:
            columns = self._columns[sheet.id]
            if sheet.source not in trusted and (
                why := self._objection(columns, known) or suspects.get(self._stand_ins[sheet.id].id)
            ):
                yield sheet, why
            else:
                known.update(columns)

    def _objection(self, columns: Sequence[str], known: set[str]) -> SourceError | None:
        strange = [name for name in columns if name not in known and name not in self._named]
        if len(strange) * 2 > len(columns):
            # In a file without a header, these names are values.
            names = "" if self._settings.drop else f" ({listed(strange, 5)})"
            fix = "Move it to a folder of its own, or name them under rename or types."
            return SourceError(f"most of its columns{names} are unknown to table {self._table}", fix=fix)
        if len(known) + len(strange) > limits.COLUMNS:
            return SourceError(
                f"it would take table {self._table} past the limit of {limits.COLUMNS:,} columns"
            )
        if strange and self._is_established and self._settings.on_new_column == "refuse":
            problem = f"it brings the new column {listed(strange)}, and on_new_column is refuse"
            return SourceError(problem, fix="Name the column under types, rename or drop to admit it.")
        return None

    def _may_hide_secrets(self, drafts: Sequence[Draft]) -> Iterator[tuple[SheetId, SourceError]]:
        """A column that never stood beside a dropped one may be that one under another name."""
        for draft in drafts:
            yield from self._may_hide_secrets(draft.fields)
        for secret in (draft for draft in drafts if draft.dropped):
            for draft in drafts:
                is_known = draft.stored or draft.dropped or draft.path in self._named
                if not is_known and draft.seen.keys().isdisjoint(secret.seen):
                    problem = f"it lacks the dropped column {secret.path} but brings {draft.path}"
                    why = SourceError(problem, fix="Name the new column under drop, rename or types.")
                    yield from ((sheet, why) for sheet in draft.seen)
