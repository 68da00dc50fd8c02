"""One attempt to load a folder's pending files. Its plan and its parts are made when first asked for."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from lakewright.convert.parquet import curated_sources
from lakewright.convert.rewrite import TableUpdate
from lakewright.convert.task import Output
from lakewright.infer.plan import Plan, PlanInput
from lakewright.infer.planner import make_plan
from lakewright.infer.profile import SheetProfile
from lakewright.pipeline.context import Context
from lakewright.pipeline.conversion import Conversion
from lakewright.pipeline.state import FolderState
from lakewright.schema.contract import Contract
from lakewright.sources.diff import Changes
from lakewright.tables.ledger import Load


@dataclass(frozen=True)
class Attempt:
    context: Context
    state: FolderState
    conversion: Conversion
    changes: Changes

    @cached_property
    def stored_rows(self) -> Counter[str]:
        return self.state.ledger.rows_by_source()

    def rows_read(self, source: str) -> int:
        """Count the rows, good and bad, that this run has read from a source."""
        profile = self.conversion.profiles.get(source)
        return sum(sheet.rows for sheet in profile.sheets) if profile else 0

    def rows_of(self, source: str) -> int:
        """Count the rows, good and bad, that a source will have under its name from now on."""
        if source in self.changes.read:
            return self.rows_read(source)
        return self.stored_rows[self._former_names.get(source, source)]

    @cached_property
    def _former_names(self) -> dict[str, str]:
        return {new: old for old, new in self.changes.renamed.items()}

    @cached_property
    def plan_input(self) -> PlanInput:
        return self.state.plan_input(self.changes)

    @cached_property
    def sheets(self) -> list[SheetProfile]:
        return [sheet for source in self.changes.read for sheet in self.conversion.profiles[source].sheets]

    @cached_property
    def plan(self) -> Plan:
        return make_plan(self.plan_input, self.sheets)

    def update(self, table: str) -> TableUpdate:
        """Return what the plan does to the rows that a table already has."""
        plan, old, changes = self.plan.tables[table], self.state.ledger.tables.get(table), self.changes
        before, settings = (
            old.loaded_contract.contract() if old else Contract(),
            self.plan_input.settings_of(table),
        )
        return TableUpdate(
            table,
            before,
            plan.contract,
            settings,
            plan.stored,
            plan.stored_by_source,
            changes.renamed,
            changes.removed,
        )

    @cached_property
    def output(self) -> Output:
        """The staged parts of the files to read, all written by the plan."""
        return self.conversion.write(self.plan_input, self.plan, self.changes.read)

    @cached_property
    def loads(self) -> dict[str, Load]:
        """The ledger's next loads, which say where an erasure has kept out all good rows."""
        loads = dict(self.changes.loads)
        for sheet in self.sheets:
            if self.output.erased[sheet.id] and not self.output.bad_rows[sheet.id]:
                table = self.plan.projections[sheet.id].table
                if sheet.source not in curated_sources(p for p in self.output.parts if p.table == table):
                    loads[sheet.source] = loads[sheet.source].emptied(table)
        return loads
