"""Make the plan for a folder's tables from the profiles of its sheets."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from lakewright.diagnostics import Code, Diagnostic
from lakewright.infer.columns import ColumnResolver, ResolvedColumn, leaves
from lakewright.infer.inferrer import Assumption, TypeInferrer
from lakewright.infer.nodes import Key
from lakewright.infer.plan import (
    Ambiguity,
    ColumnMapping,
    Plan,
    PlanInput,
    Projection,
    Sample,
    SheetId,
    TablePlan,
)
from lakewright.infer.profile import FEW_STRAYS, ColumnProfile, SheetProfile, representatives
from lakewright.infer.routing import by_table
from lakewright.schema.contract import METADATA, Column, ColumnType, Contract, Convention, usable_partitioning
from lakewright.schema.types import STRING
from lakewright.settings.keys import keying_of
from lakewright.values.casting import Target
from lakewright.values.masks import REDACT, Mask
from lakewright.values.traits import DOTTED_CODE


def make_plan(plan_input: PlanInput, sheets: Sequence[SheetProfile]) -> Plan:
    fed, worksheets = by_table(plan_input, sheets)
    return Plan({table: _Planner(plan_input, table, fed[table]).plan() for table in fed}, worksheets)


class _Planner:
    def __init__(self, plan_input: PlanInput, table: str, sheets: Sequence[SheetProfile]) -> None:
        self._table, self._mask_key = table, plan_input.mask_key
        self._representatives = representatives(sheets)
        self._sheets = sheets = [sheet for sheet in sheets if self._representatives[sheet.id] is sheet]
        self._settings = plan_input.settings_of(table)
        samples = plan_input.samples.get(table, {})
        sampled = frozenset(path for columns in samples.values() for path in columns)
        contract = plan_input.contracts.get(table, Contract())
        resolver = ColumnResolver(contract, self._settings, sampled)
        self._resolved = resolver.resolve({sheet.id: sheet.columns for sheet in sheets})
        self._leaves = list(leaves(self._resolved))
        self._inferrer = TypeInferrer(
            self._resolved, sheets, samples, self._settings, not contract.provisional
        )
        self._decisions = {leaf.path: self._inferrer.decide(leaf) for leaf in self._leaves}
        self._stored_samples = {leaf.path: self._inferrer.stored_samples(leaf) for leaf in self._leaves}

    def plan(self) -> TablePlan:
        columns = tuple(map(self._column, self._resolved))
        partition_by = usable_partitioning(self._settings.partition_by, columns)
        wanted = {*self._settings.metadata, *(["sheet"] if self._settings.combine_sheets else [])}
        taken = {column.name for column in columns}
        metadata = tuple(key for key, (name, _) in METADATA.items() if key in wanted and name not in taken)
        with_own_convention = {
            source
            for path, samples in self._stored_samples.items()
            for source, sample in samples.items()
            if self._decisions[path].type.settled and sample.convention != Convention()
        }
        projections = {sheet.id: self._projection(sheet.id) for sheet in self._sheets}
        return TablePlan(
            contract=Contract(columns, self._settings.header_style, partition_by, metadata),
            projections={sheet: projections[first.id] for sheet, first in self._representatives.items()},
            stored=self._stored_projection(None),
            stored_by_source={source: self._stored_projection(source) for source in with_own_convention},
            samples=self._samples(),
            decisions=self._decisions,
            notes=tuple(self._notes()),
            conventions={leaf.path: self._inferrer.convention(leaf, Convention()) for leaf in self._leaves},
            ambiguities=self._ambiguities(),
            keying=keying_of(self._settings, Contract(columns)) if columns else None,
        )

    def _type_of(self, column: ResolvedColumn) -> ColumnType:
        return self._decisions[column.path].type if column.path in self._decisions else ColumnType()

    def _column(self, column: ResolvedColumn) -> Column:
        fields = tuple(map(self._column, column.fields))
        headings, column_type, mask = tuple(column.headings), self._type_of(column), self._mask(column)
        name = mask.name if mask else ""
        return Column(column.name, headings, column_type, fields, column.lists, column.dropped, name)

    def _mask(self, column: ResolvedColumn) -> Mask | None:
        if not column.mask or column.fields or column.dropped:
            return None
        if column.mask == REDACT:
            return Mask()
        kind, convention = self._type_of(column), self._inferrer.convention(column, Convention())
        return Mask(self._mask_key, Target.of(kind, convention, self._settings.timezone))

    def _mapping(
        self, column: ResolvedColumn, key: Key | None, convention: Convention, fields: Sequence[ColumnMapping]
    ) -> ColumnMapping:
        column_type = self._type_of(column)
        timezone = self._settings.timezone if column_type.scalar.name == "timestamp" else None
        target = Target(
            column_type.scalar,
            column_type.unit,
            column_type.declared,
            convention,
            timezone,
            column_type.zoned,
        )
        return ColumnMapping(
            column.name,
            key,
            column.lists,
            Target(STRING) if column_type.scalar == STRING else target,
            tuple(fields),
            self._mask(column),
        )

    def _projection(self, sheet: SheetId) -> Projection:
        mappings = [
            mapping
            for column in self._resolved
            if sheet in column.incoming
            for mapping in self._mappings(column, sheet)
        ]
        return Projection(self._table, tuple(mappings), frozenset(_dropped(self._resolved, sheet, ())))

    def _mappings(self, column: ResolvedColumn, sheet: SheetId) -> list[ColumnMapping]:
        if column.dropped:
            return []
        fields = [mapping for inner in column.fields for mapping in self._mappings(inner, sheet)]
        mappings = [
            self._mapping(
                column,
                key,
                Convention() if fields else self._needed_convention(column, sheet, profile),
                fields,
            )
            for key, profile in column.incoming.get(sheet, ())
        ]
        return mappings or [self._mapping(column, None, Convention(), fields)]

    def _needed_convention(self, leaf: ResolvedColumn, sheet: SheetId, profile: ColumnProfile) -> Convention:
        """Return only the conventions that the values depend on, so that more tasks agree with the driver."""
        scalar, counts = self._type_of(leaf).scalar, profile.counts
        is_partial = counts.strays > FEW_STRAYS
        needs_mark = scalar.is_number and (is_partial or any(trait.point != trait.comma for trait in counts))
        needs_order = scalar.is_temporal and (is_partial or any(trait.order_matters for trait in counts))
        if not (needs_mark or needs_order):
            return Convention()
        full = self._inferrer.convention(leaf, self._inferrer.own_convention(sheet, profile))
        return Convention(full.decimal_mark if needs_mark else None, full.day_first if needs_order else None)

    def _stored_projection(self, source: str | None) -> Projection:
        columns = [column for column in self._resolved if column.stored]
        return Projection(
            self._table,
            tuple(mapping for column in columns for mapping in self._stored_mappings(column, source)),
        )

    def _stored_mappings(self, column: ResolvedColumn, source: str | None) -> list[ColumnMapping]:
        if column.dropped:
            return []
        fields = [mapping for inner in column.fields for mapping in self._stored_mappings(inner, source)]
        convention = Convention()
        if not fields:
            sample = self._stored_samples[column.path].get(source or "")
            convention = self._inferrer.convention(column, sample.convention if sample else Convention())
        mappings = []
        for _, stored in column.stored:
            mapping = self._mapping(column, (stored.name, 0), convention, fields)
            is_masked = mapping.mask and mapping.mask.name == stored.mask
            mappings.append(replace(mapping, mask=None) if is_masked else mapping)
        return mappings or [replace(self._mapping(column, None, convention, fields), mask=None)]

    def _samples(self) -> dict[str, dict[str, Sample]]:
        """Return sample values of the unsettled columns, by source."""
        samples: dict[str, dict[str, Sample]] = {}
        for leaf in self._leaves:
            if self._type_of(leaf).settled:
                continue
            for source, sample in self._stored_samples[leaf.path].items():
                samples.setdefault(source, {})[leaf.path] = sample
            for sheet, profile in leaf.profiles:
                if profile.counts:
                    own = samples.setdefault(sheet[0], {})
                    earlier = own.get(leaf.path, Sample(())).texts
                    texts = tuple(dict.fromkeys((*earlier, *profile.counts.examples.values())))
                    own[leaf.path] = Sample(texts, self._inferrer.own_convention(sheet, profile))
        for (source, _), first in self._representatives.items():
            if first.source in samples:
                samples.setdefault(source, samples[first.source])
        return samples

    def _ambiguities(self) -> dict[str, frozenset[Ambiguity]]:
        """Return, by source, the settings that would free its ambiguous values from quarantine."""
        found: dict[SheetId, set[Ambiguity]] = {}
        for leaf in self._leaves:
            scalar = self._type_of(leaf).scalar
            setting = "day_first" if scalar.is_temporal else "decimal_mark"
            for sheet, profile in leaf.profiles if scalar.is_temporal or scalar.is_number else ():
                convention = self._inferrer.convention(leaf, self._inferrer.own_convention(sheet, profile))
                if any(trait.missing_setting(convention) == setting for trait in profile.counts):
                    found.setdefault(sheet, set()).add(Ambiguity(self._table, leaf.path, setting))
        by_source: dict[str, frozenset[Ambiguity]] = {}
        for (source, _), first in self._representatives.items() if found else ():
            by_source[source] = by_source.get(source, frozenset()).union(found.get(first.id, ()))
        return by_source

    def _notes(self) -> Iterator[Diagnostic]:
        """Give the notes on assumptions and on columns that stay text. A shared fix is given once."""
        texts: dict[str, list[str]] = {}
        assumed: dict[Assumption, tuple[dict[str, None], dict[str, None]]] = {}
        for leaf in self._leaves:
            decision = self._decisions[leaf.path]
            codes = (profile.counts.examples.get(DOTTED_CODE) for _, profile in leaf.profiles)
            is_inferred_number = decision.type.scalar.is_number and not decision.type.declared
            if is_inferred_number and (code := next(filter(None, codes), None)):
                yield Code.CODES_AMONG_NUMBERS(column=leaf.path, example=code)
            if decision.reason.fix:
                texts.setdefault(decision.reason.fix, []).append(leaf.path)
            for (source, _), assumption in self._inferrer.assumptions(leaf, decision.type.scalar):
                sources, columns = assumed.setdefault(assumption, ({}, {}))
                sources[source] = columns[leaf.path] = None
        for assumption, (sources, columns) in assumed.items():
            yield assumption.diagnostic(list(sources), list(columns))
        for paths in sorted(texts.values(), key=len):
            for path in paths:
                note = self._decisions[path].reason.within(f"column {path} stays text")
                yield note if path == paths[0] else replace(note, fix=None)


def _dropped(
    columns: Sequence[ResolvedColumn], sheet: SheetId, above: tuple[Key, ...]
) -> Iterator[tuple[Key, ...]]:
    for column in columns:
        for key, _ in column.incoming.get(sheet, ()):
            is_secret = column.dropped or column.mask
            yield from [(*above, key)] if is_secret else _dropped(column.fields, sheet, (*above, key))
