"""Settle a column's decimal mark and its order of day and month."""

from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

from lakewright.infer.profile import ValueCounts
from lakewright.schema.contract import Convention

T = TypeVar("T")


def proven_by(counts: ValueCounts) -> Convention:
    """Return what a column's own values prove. Where they disagree, the most of them win."""
    marks: Counter[str] = Counter()
    orders: Counter[bool] = Counter()
    may_be_year_first = all(trait.year_first for trait in counts if trait.date_format)
    for trait, count in counts.by_trait.items():
        if (
            trait.kind == "number"
            and not (trait.point and trait.comma)
            and not (trait.quoted or trait.address)
        ):
            marks["." if trait.point else ","] += count
        elif trait.day_first != trait.month_first and not may_be_year_first:
            orders[trait.day_first] += count
    return Convention(_commonest(marks), _commonest(orders))


def usual_for(counts: ValueCounts) -> Convention:
    """Return the convention that the layout suggests: dates with dots are day-first."""
    formats = {trait.date_format for trait in counts if trait.date_format and trait.order_matters}
    return Convention(day_first=True if formats and all(each.usually_day_first for each in formats) else None)


def reads_alike(
    columns: Sequence[tuple[ValueCounts, bool]], given: Convention, usual_mark: str | None
) -> bool:
    """Say whether every subset of these columns' rows would get the conventions and strays of all.

    Each column comes with whether its format writes numbers with a point.
    """
    if any(counts.may_have_typos for counts, _ in columns):
        return False
    traits = {trait for counts, native in columns for trait in counts if not (native and trait.point)}
    marks = {"." if trait.point else "," for trait in traits if bool(trait.point) != bool(trait.comma)}
    orders = {trait.day_first for trait in traits if trait.day_first != trait.month_first}
    if any(trait.has_two_readings for trait in traits):
        marks.add(usual_mark or "open")
    for trait in traits:
        if trait.date_format and trait.day_first and trait.month_first and trait.order_matters:
            orders |= {True} if trait.date_format.usually_day_first else {True, False}
    has_one_mark = given.decimal_mark is not None or (len(marks) < 2 and "open" not in marks)
    has_one_order = given.day_first is not None or len(orders) < 2
    return has_one_mark and has_one_order and not any(trait.short_year for trait in traits)


def _commonest(votes: Counter[T]) -> T | None:
    return max(sorted(votes, key=str, reverse=True), key=votes.__getitem__, default=None)
