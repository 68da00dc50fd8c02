"""Find the sheets whose columns do not belong in their table."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from lakewright import limits
from lakewright.diagnostics import Code, Diagnostic
from lakewright.infer.columns import ColumnResolver, ResolvedColumn
from lakewright.infer.erasures import Erasure
from lakewright.infer.plan import PlanInput, SheetId
from lakewright.infer.profile import SheetProfile, representatives
from lakewright.infer.routing import by_table
from lakewright.schema.contract import Contract
from lakewright.schema.names import worksheet_key
from lakewright.settings.formats import KEY_DEFAULTS, KeyDefaults
from lakewright.settings.model import TableSettings


def mismatches(
    plan_input: PlanInput, sheets: Sequence[SheetProfile], reread: Collection[str]
) -> dict[str, Diagnostic]:
    """Return the reason to refuse each such source. Those in `reread` were admitted before, and pass."""
    refused = {} if plan_input.combines_sheets else dict(_clashing_worksheets(sheets))
    for table, own in by_table(plan_input, sheets)[0].items():
        contract = replace(plan_input.contracts.get(table, Contract()), provisional=False)
        check = _SchemaCheck(table, contract, plan_input.settings_of(table), own)
        for sheet, why in check.failures(reread, plan_input.erasures_of(table)):
            refused.setdefault(sheet.source, why.within(sheet.label))
    return refused


def _clashing_worksheets(sheets: Sequence[SheetProfile]) -> Iterator[tuple[str, Diagnostic]]:
    claimed: dict[tuple[object, str], str] = {}
    for sheet in sheets:
        if sheet.worksheet is not None:
            first = claimed.setdefault((sheet.workbook, worksheet_key(sheet.worksheet)), sheet.worksheet)
            if first != sheet.worksheet:
                yield sheet.source, Code.SHEETS_SHARE_TABLE(first=first, second=sheet.worksheet)


class _SchemaCheck:
    def __init__(
        self, table: str, contract: Contract, settings: TableSettings, sheets: Sequence[SheetProfile]
    ) -> None:
        self._table, self._settings, self._sheets = table, settings, sheets
        self._has_columns = bool(contract.published)
        self._representatives = representatives(sheets)
        firsts = {sheet.id: sheet.columns for sheet in sheets if self._representatives[sheet.id] is sheet}
        self._resolved = ColumnResolver(contract, settings, frozenset()).resolve(firsts)
        self._named = {*settings.rename.values(), *settings.types, *settings.partition_columns}
        self._dropped = {column.path for column in self._resolved if column.dropped}
        self._named |= self._dropped | {column.path for column in self._resolved if column.mask}
        # A source's columns change unannounced, and a file without a header would shift its values.
        self._is_changes = bool(KEY_DEFAULTS.get(settings.format or "", KeyDefaults()).operation)
        paths: dict[SheetId, list[str]] = {sheet: [] for sheet in firsts}
        for column in self._resolved:
            for sheet in column.incoming:
                paths[sheet].append(column.path)
        self._columns = {sheet: paths[first.id] for sheet, first in self._representatives.items()}

    def failures(
        self, reread: Collection[str], erasures: Sequence[Erasure]
    ) -> Iterator[tuple[SheetProfile, Diagnostic]]:
        """Check the sheets in order. The columns of one that passes count as known for the next."""
        known = {column.path for column in self._resolved if column.stored and not column.dropped}
        known.update(
            name for sheet in self._sheets if sheet.source in reread for name in self._columns[sheet.id]
        )
        if not known and self._columns:
            # A new table starts from the commonest columns, so that one stray file cannot shut out the rest.
            known.update(Counter(map(frozenset, self._columns.values())).most_common(1)[0][0])
        erased = {".".join(step.name for step in path) for each in erasures for path in each.columns}
        erased |= {self._settings.rename.get(name, name) for name in erased}
        suspects = dict(self._may_hold_dropped_columns(self._resolved, erased))
        for sheet in self._sheets:
            columns = self._columns[sheet.id]
            if sheet.source not in reread and (
                why := self._mismatch(sheet, known) or suspects.get(self._representatives[sheet.id].id)
            ):
                yield sheet, why
            else:
                known.update(columns)

    def _mismatch(self, sheet: SheetProfile, known: set[str]) -> Diagnostic | None:
        columns = self._columns[sheet.id]
        new = [name for name in columns if name not in known and name not in self._named]
        if (
            self._is_changes
            and ("col0", 0) in sheet.columns
            and known - self._dropped != {*columns} - self._dropped
        ):
            return Code.DMS_WIDTH_DIFFERS(found=len(columns) - 1, columns=len(known | self._dropped) - 1)
        if len(new) * 2 > len(columns):
            if not any(column.header for column in sheet.columns.values()):
                return Code.HEADER_MISSING(table=self._table)
            why = Code.UNKNOWN_COLUMNS(examples=new[:100], table=self._table)
            return (
                why.without_examples() if self._settings.secret_columns else why
            )  # With no header, names are values.
        if len(known) + len(new) > limits.COLUMNS:
            return Code.TABLE_TOO_WIDE(table=self._table, limit=limits.COLUMNS)
        if new and self._has_columns and self._settings.on_new_column == "refuse":
            return Code.NEW_COLUMN_REFUSED(columns=new)
        return None

    def _may_hold_dropped_columns(
        self, columns: Sequence[ResolvedColumn], erased: Collection[str]
    ) -> Iterator[tuple[SheetId, Diagnostic]]:
        """Find new columns that never stood beside a secret one, and so may be it under another name."""
        for column in columns:
            yield from self._may_hold_dropped_columns(column.fields, erased)
        for dropped in (
            column for column in columns if column.dropped or column.mask or column.path in erased
        ):
            for column in columns:
                is_known = column.stored or column.dropped or column.mask or column.path in self._named
                if not is_known and column.incoming.keys().isdisjoint(dropped.incoming):
                    code = Code.MAY_HOLD_MASKED_COLUMN if dropped.mask else Code.MAY_HOLD_ERASED_COLUMN
                    code = Code.MAY_HOLD_DROPPED_COLUMN if dropped.dropped else code
                    why = code(dropped=dropped.path, column=column.path)
                    yield from ((sheet, why) for sheet in column.incoming)
