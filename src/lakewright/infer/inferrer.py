"""Settle the conventions and the type of each column, from all the sheets of a table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import NamedTuple

import pyarrow as pa

from lakewright.diagnostics import Code, Diagnostic
from lakewright.infer.columns import ResolvedColumn, leaves
from lakewright.infer.conventions import proven_by, usual_for
from lakewright.infer.plan import Sample, Samples, SheetId
from lakewright.infer.profile import ColumnProfile, SheetProfile, ValueCounts
from lakewright.infer.types import Decision, clashes, declare, has_offsets, infer, values_of, widen
from lakewright.schema.contract import ColumnType, Convention, Votes
from lakewright.schema.types import STRING, Scalar
from lakewright.settings.model import TableSettings
from lakewright.values.cells import Cells
from lakewright.words import listed


class Assumption(NamedTuple):
    """How ambiguous values were read, where their own column did not settle it."""

    reading: str
    setting: str | None = None
    """The setting that would change it. None if the table's files disagree."""

    def diagnostic(self, sources: list[str], columns: list[str]) -> Diagnostic:
        code = Code.READ_LIKE_OTHER_FILES if self.setting else Code.READ_UNLIKE_OTHER_FILES
        return code(listed(sources), columns=columns, reading=self.reading, setting=self.setting)


class TypeInferrer:
    """Decides each column's type.

    A decimal mark or an order of day and month comes from the settings, else from the column, its file or
    the table.
    """

    def __init__(
        self,
        columns: Sequence[ResolvedColumn],
        sheets: Sequence[SheetProfile],
        samples: Samples,
        settings: TableSettings,
        carries_rows: bool = False,
    ) -> None:
        self._carries_rows = carries_rows
        self._sheets = {sheet.id: sheet for sheet in sheets}
        self._samples = samples
        self._settings = settings
        self._given = Convention(settings.decimal_mark, settings.day_first)
        self._votes: dict[str, Votes] = {}
        self._stored: dict[str, list[tuple[ValueCounts, Convention]]] = {}
        self._with_short_years: set[str] = set()
        proofs: dict[SheetId, list[Convention]] = {sheet.id: [] for sheet in sheets}
        for leaf in leaves(columns):
            stored = self._stored[leaf.path] = self._stored_counts(set(self.stored_samples(leaf).values()))
            own = [] if self._is_text(leaf) else [(sheet, _vote(profile)) for sheet, profile in leaf.profiles]
            for sheet, vote in own:
                proofs[sheet].append(vote)
            remembered = (stored.column.type.votes for stored in leaf.stored)
            votes = reduce(or_, remembered, Votes.of(vote for _, vote in own))
            earlier = _before_rebuild(leaf)
            self._votes[leaf.path] = earlier.votes if earlier and votes == Votes() else votes
            all_counts = (*(counts for counts, _ in stored), *(each.counts for _, each in leaf.profiles))
            if any(counts.has_short_years for counts in all_counts):
                self._with_short_years.add(leaf.path)
        self._of_file = {sheet: Votes.of(votes).unanimous for sheet, votes in proofs.items()}
        self._of_table = reduce(or_, self._votes.values(), Votes()).unanimous

    def own_convention(self, sheet: SheetId, profile: ColumnProfile) -> Convention:
        """Return the conventions that follow from the settings and from this one sheet."""
        native = Convention("." if profile.native else None)
        usual = Convention(self._sheets[sheet].decimal_mark)
        counts = profile.counts
        of_file = _borrowed(self._of_file[sheet], counts.has_short_years)
        return native.or_else(self._given, proven_by(counts), usual_for(counts), of_file, usual)

    def convention(self, leaf: ResolvedColumn, own: Convention) -> Convention:
        """Complete a sheet's own conventions with those of the column, and then of the table."""
        of_table = _borrowed(self._of_table, leaf.path in self._with_short_years)
        return own.or_else(self._given, self._votes[leaf.path].unanimous, of_table)

    def stored_samples(self, leaf: ResolvedColumn) -> dict[str, Sample]:
        paths = [stored.path for stored in leaf.stored if not stored.column.type.settled]
        return {
            source: kept[path] for path in paths for source, kept in self._samples.items() if path in kept
        }

    def decide(self, leaf: ResolvedColumn) -> Decision:
        if leaf.mask:
            return Decision(self._masked_type(leaf), Code.MASKED(mask=leaf.mask))
        observed = [(profile.counts, self.own_convention(sheet, profile)) for sheet, profile in leaf.profiles]
        observed += self._stored[leaf.path]
        values = values_of((counts, self.convention(leaf, own)) for counts, own in observed)
        stored_type = _settled_type(leaf)
        if declared := self._declared(leaf):
            is_fixed = leaf.path not in self._settings.types  # what a format counts has no unit
            decision = declare(declared, stored_type, [] if is_fixed else values)
            decision = decision._replace(reason=Code.FIXED_BY_FORMAT()) if is_fixed else decision
        elif not self._settings.infer_types:
            decision = Decision(ColumnType(STRING, True, True), Code.INFERENCE_OFF())
        elif not stored_type and not self._stored[leaf.path] and (scalar := _type_in_files(leaf)):
            decision = widen(ColumnType(scalar, True), values)._replace(reason=Code.FIXED_BY_FORMAT())
        else:
            decision = widen(stored_type, values) if stored_type else infer(values, self._settings.timezone)
            if decision.type.scalar == STRING and (earlier := _before_rebuild(leaf)):
                stored_type, decision = earlier, widen(earlier, values)
            if stored_type and "." in leaf.path and _is_json(leaf) and clashes(stored_type, values):
                # A nested field of an event log means something else in each kind of event.
                decision = Decision(ColumnType(STRING, True), Code.TEXT())
        needs_one_kind = decision.type.scalar.name == "timestamp" and not self._settings.timezone
        is_text = decision.type.settled and decision.type.scalar == STRING
        return decision._replace(
            type=replace(
                decision.type,
                votes=Votes() if is_text else self._votes[leaf.path],
                zoned=has_offsets(stored_type, values) if needs_one_kind else None,
            )
        )

    def assumptions(self, leaf: ResolvedColumn, scalar: Scalar) -> Iterator[tuple[SheetId, Assumption]]:
        """Give the sheets whose ambiguous values were read by a convention that the user should hear of."""
        elsewhere = self._votes[leaf.path]
        for sheet, profile in leaf.profiles:
            has_open_order = scalar.is_temporal and any(trait.order_matters for trait in profile.counts)
            has_open_mark = (
                scalar.is_number
                and not profile.native
                and any(trait.has_two_readings for trait in profile.counts)
            )
            if not (has_open_order or has_open_mark):
                continue
            used = self.convention(leaf, self.own_convention(sheet, profile))
            proven = proven_by(profile.counts)
            usual = usual_for(profile.counts).or_else(Convention(self._sheets[sheet].decimal_mark))
            if has_open_order and used.day_first is not None and self._given.day_first is None:
                reading = "day first" if used.day_first else "month first"
                if elsewhere.day_first - {used.day_first}:
                    yield sheet, Assumption(reading)
                elif proven.or_else(usual).day_first != used.day_first:
                    yield sheet, Assumption(reading, "day_first")
            if has_open_mark and used.decimal_mark and not (self._given.decimal_mark or proven.decimal_mark):
                reading = f"with the decimal mark {used.decimal_mark!r}"
                if elsewhere.decimal_marks - {used.decimal_mark}:
                    yield sheet, Assumption(reading)
                elif usual.decimal_mark != used.decimal_mark:
                    yield sheet, Assumption(reading, "decimal_mark")

    def _masked_type(self, leaf: ResolvedColumn) -> ColumnType:
        """A key whose stored rows are hashed as typed values goes on being hashed so, or it would split."""
        if hashed := next((each.column.type for each in leaf.stored if each.column.type.hashed_as), None):
            return replace(hashed, settled=True)
        stored = _settled_type(leaf)
        if stored and stored.scalar != STRING and self._carries_rows and leaf.path in self._settings.key:
            return replace(stored, scalar=STRING, hashed_as=stored.scalar)
        return ColumnType(STRING, True, True)

    def _is_text(self, leaf: ResolvedColumn) -> bool:
        """Say whether a column is bound to be text, so that a "38,40" in it proves no convention."""
        if leaf.mask:
            return True
        if declared := self._declared(leaf):
            return declared == STRING
        if stored_type := _settled_type(leaf):
            return stored_type.scalar == STRING
        counts = (*(each for each, _ in self._stored[leaf.path]), *(each.counts for _, each in leaf.profiles))
        return not _before_rebuild(leaf) and any(each.strays for each in counts)

    def _declared(self, leaf: ResolvedColumn) -> Scalar | None:
        if name := self._settings.types.get(leaf.path):
            return Scalar.parse(name)
        top = leaf.path.partition(".")[0]
        fixed = (_fixed_types(self._sheets[sheet].types, self._settings) for sheet in leaf.incoming)
        return next((types.get(leaf.path) or types.get(top) for types in fixed), None)

    def _stored_counts(self, samples: set[Sample]) -> list[tuple[ValueCounts, Convention]]:
        if not any(sample.texts for sample in samples):
            return []
        texts = pa.array(sorted({text for sample in samples for text in sample.texts}), pa.string())
        cells = Cells(texts, self._settings.date_formats, self._settings.null_values is None)
        traits = dict(zip(texts.to_pylist(), cells.traits_at(pa.array(range(len(texts)))), strict=True))
        observed = []
        for sample in sorted(samples, key=lambda sample: sample.texts):
            counts = ValueCounts()
            for text in set(sample.texts) - set(self._settings.null_values or ()):
                counts.add(traits[text], 1, text)
            observed.append((counts, sample.convention))
        return observed


def _type_in_files(leaf: ResolvedColumn) -> Scalar | None:
    """Return the type to start from, if the files themselves have types and agree on its kind."""
    filled = [profile for _, profile in leaf.profiles if profile.counts]
    scalars = {scalar for profile in filled for scalar in profile.own_types}
    if STRING in scalars:
        return STRING
    if not all(profile.own_types for profile in filled):
        return None
    if len(scalars) > 1 and not all(scalar.is_number for scalar in scalars):
        return STRING
    return max(scalars, key=lambda each: (each.name == "double", each.scale, each.precision), default=None)


def _is_json(leaf: ResolvedColumn) -> bool:
    return all(profile.native and not profile.own_types for _, profile in leaf.profiles)


def _fixed_types(types: Mapping[str, Scalar], settings: TableSettings) -> dict[str, Scalar]:
    return {settings.rename.get(header, header): scalar for header, scalar in types.items()}


def _vote(profile: ColumnProfile) -> Convention:
    """Return the conventions that a column's values prove, if most of them are typed."""
    if not profile.counts.is_mostly_typed:
        return Convention()
    proven = proven_by(profile.counts)
    return replace(proven, decimal_mark=None) if profile.native else proven


def _borrowed(convention: Convention, has_short_years: bool) -> Convention:
    """Return the conventions that a column may take from others: for two-digit years, no order.

    Other columns cannot show that 24-01-15 ends in its year.
    """
    return replace(convention, day_first=None) if has_short_years else convention


def _before_rebuild(leaf: ResolvedColumn) -> ColumnType | None:
    return next(filter(None, (stored.column.type.before_rebuild for stored in leaf.stored)), None)


def _settled_type(leaf: ResolvedColumn) -> ColumnType | None:
    """Return the settled type, or one that holds them all where `rename` joins stored columns."""
    column_types = [stored.column.type for stored in leaf.stored if stored.column.type.settled]
    if not column_types:
        return None
    scalars = {column_type.scalar for column_type in column_types}
    if len(scalars) > 1 and not any(
        all(getattr(each, kind) for each in scalars) for kind in ("is_number", "is_temporal")
    ):
        return ColumnType(STRING, True)
    widest = max(
        column_types,
        key=lambda each: (
            each.scalar.name == "double",
            each.scalar.scale,
            each.scalar.name != "date",
            each.scalar.precision,
        ),
    )
    return replace(widest, digits=max(column_type.digits for column_type in column_types))
