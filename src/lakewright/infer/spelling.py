"""Spell text cells as their typed values, for a column that had a type before it was masked or dropped."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.infer.conventions import proven_by, usual_for
from lakewright.infer.nodes import Node
from lakewright.infer.profile import ValueCounts
from lakewright.schema.contract import Convention
from lakewright.values.casting import Target, cast


def typed_values(node: Node, target: Target) -> pa.Array:
    """Read a leaf's cells as the target's type. Those that do not fit are null."""
    cells, counts = node.cells(target.declared and target.scalar.is_temporal), ValueCounts()
    counts.observe(cells)
    convention = proven_by(counts).or_else(target.convention, usual_for(counts), Convention("."))
    return cast(cells, replace(target, convention=convention), "")[0]


def standard_spelling(node: Node, target: Target) -> pa.Array:
    """Spell a leaf's cells as a query would show them. Those that do not fit the type stay as they are."""
    return pc.coalesce(typed_values(node, target).cast(pa.string()), pc.cast(node.values, pa.string()))
