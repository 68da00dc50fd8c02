"""Refuse files that do not belong in their table."""

from collections import Counter
from collections.abc import Collection, Sequence

from lakewright import limits
from lakewright.convert.contract import Contract
from lakewright.convert.names import clean, identity
from lakewright.convert.planning.blueprint import Brief
from lakewright.convert.planning.routing import route, worksheet_key
from lakewright.convert.survey import SheetSurvey
from lakewright.errors import SourceError
from lakewright.settings.model import TableSettings
from lakewright.words import listed

_Columns = dict[str, str]
"""Names, by what is left of them without case, spacing and punctuation."""


def refusals(brief: Brief, sheets: Sequence[SheetSurvey], trusted: Collection[str]) -> dict[str, SourceError]:
    """Judge the sheets' sources. The `trusted` ones were loaded before and are only being read again."""
    routes, _ = route(brief, sheets)
    fed: dict[str, list[SheetSurvey]] = {}
    for sheet in sheets:
        fed.setdefault(routes[sheet.id], []).append(sheet)
    refused = _clashing_worksheets(sheets)
    for table, own in fed.items():
        door = _Door(table, brief.contracts.get(table, Contract()), brief.settings_of(table))
        refused = door.judge(own, trusted) | refused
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
    def __init__(self, table: str, contract: Contract, settings: TableSettings) -> None:
        self._table, self._settings = table, settings
        self._is_established = bool(contract.columns) and not contract.provisional
        kept = contract.columns if self._is_established else ()
        headings = [(heading, column) for column in kept for heading in column.headings]
        self._owners = {identity(heading.header): heading.cleaned for heading, _ in headings}
        self._known = {self._likeness(heading.header, heading.cleaned) for heading, _ in headings}
        self._dropped = {identity(name) for name in settings.drop}
        named = (*settings.rename.values(), *settings.types, *settings.drop, *settings.partition_by)
        self._named = {identity(name) for name in named}

    def judge(self, sheets: Sequence[SheetSurvey], trusted: Collection[str]) -> dict[str, SourceError]:
        columns = {sheet.id: self._columns(sheet) for sheet in sheets}
        self._known.update(key for sheet in sheets if sheet.source in trusted for key in columns[sheet.id])
        if not self._known:
            # The commonest columns found the table, so that one stray file cannot shut out the rest.
            self._known.update(Counter(map(frozenset, columns.values())).most_common(1)[0][0])
        refused = {}
        for sheet in sheets:
            if refusal := self._objection(columns[sheet.id], sheet.source in trusted):
                refused[sheet.source] = SourceError(refusal.problem, sheet.label, refusal.fix)
            else:
                self._known.update(columns[sheet.id])
        return refused

    def _likeness(self, header: str, cleaned: str) -> str:
        return identity(self._settings.rename.get(cleaned, header))

    def _columns(self, sheet: SheetSurvey) -> _Columns:
        columns = {}
        for seen in sheet.columns.values():
            header = seen.header.strip() or f"col{seen.position}"
            cleaned = self._owners.get(identity(header)) or clean(
                seen.header, self._settings.header_style, seen.position
            )
            columns[self._likeness(header, cleaned)] = cleaned
        return columns

    def _objection(self, columns: _Columns, is_trusted: bool) -> SourceError | None:
        new = [name for key, name in columns.items() if key not in self._known]
        if is_trusted or not new:
            return None
        strange = [name for key, name in columns.items() if key not in self._known and key not in self._named]
        if len(strange) * 2 > len(columns):
            problem = f"most of its columns ({listed(strange)}) are unknown to table {self._table}"
            return SourceError(
                problem, fix="Move it to a folder of its own, or name them under rename or types."
            )
        if len(self._known) + len(new) > limits.COLUMNS:
            return SourceError(
                f"it would take table {self._table} past the limit of {limits.COLUMNS:,} columns"
            )
        if strange and (lacking := sorted(self._dropped & self._known - columns.keys())):
            problem = f"it lacks the dropped column {listed(lacking)} but brings {listed(strange)}"
            return SourceError(problem, fix="Name the new column under drop, rename or types.")
        if strange and self._is_established and self._settings.on_new_column == "refuse":
            problem = f"it brings the new column {listed(strange)}, and on_new_column is refuse"
            return SourceError(problem, fix="Name the column under types, rename or drop to admit it.")
        return None
