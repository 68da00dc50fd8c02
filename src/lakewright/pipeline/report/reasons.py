"""Group quarantined rows by the kind of their reason, whatever value it quotes."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.convert import quarantine
from lakewright.convert.quarantine import SetAside

_EXAMPLES = 3
_PARTICULARS = (
    (r"""^('([^'\\]|\\.)*'|"([^"\\]|\\.)*")""", "a value"),
    (r"^the formula in \S+", "a formula"),
    (r"(?s)[:;] .*", ""),
)


@dataclass
class Reason:
    kind: str
    column: str
    rows: int = 0
    examples: list[SetAside] = field(default_factory=list)


def group_reasons(batches: Iterable[pa.RecordBatch]) -> list[Reason]:
    """Return the commonest first."""
    reasons: dict[tuple[str, str], Reason] = {}
    for batch in batches:
        kinds, columns = _kinds(batch["reason"]), batch["column_name"].fill_null("")
        keys = pa.table({"kind": kinds, "column": columns})
        for group in keys.group_by(keys.column_names).aggregate([([], "count_all")]).to_pylist():
            kind, column = group["kind"], group["column"]
            reason = reasons.setdefault((kind, column), Reason(kind, column))
            reason.rows += group["count_all"]
            if wanted := _EXAMPLES - len(reason.examples):
                own = batch.filter(pc.and_(pc.equal(kinds, kind), pc.equal(columns, column)))
                rows = own.select(quarantine.SCHEMA.names).slice(0, wanted).to_pylist()
                reason.examples += [SetAside(*row.values()) for row in rows]
    return sorted(reasons.values(), key=lambda reason: (-reason.rows, reason.kind, reason.column))


def _kinds(reasons: pa.Array) -> pa.Array:
    for pattern, replacement in _PARTICULARS:
        reasons = pc.replace_substring_regex(reasons, pattern, replacement, max_replacements=1)
    return reasons
