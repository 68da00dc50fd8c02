"""What the verbs give back. A run's report is also a stored format."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Refusal(Frozen):
    """A file that was refused, or with no `file`, a table that was held back."""

    table: str
    file: str | None = None
    message: str
    is_new: bool = True
    """False if an earlier run refused the same content for the same reason."""


class Check(Frozen):
    """The outcome of one expectation."""

    expectation: str
    columns: tuple[str, ...]
    on_fail: str
    passed: bool
    detail: str


class TableRun(Frozen):
    """What one run did to one table. rows_read = rows_published + rows_quarantined."""

    table: str
    files: int = 0
    rows_read: int = 0
    rows_published: int = 0
    rows_quarantined: int = 0
    rows_removed: int = 0
    """Curated rows that were replaced or taken out."""
    rows_total: int = 0
    bytes_in: int = 0
    bytes_out: int = 0
    schema_changes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What was assumed or skipped."""
    checks: tuple[Check, ...] = ()

    @property
    def is_idle(self) -> bool:
        return self == TableRun(table=self.table, rows_total=self.rows_total)


class RunReport(Frozen):
    version: Literal[1] = 1
    id: str
    started: datetime
    seconds: float
    dry_run: bool = False
    tables: tuple[TableRun, ...] = ()
    refusals: tuple[Refusal, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether all that was pending is published."""
        return not self.refusals

    @property
    def files_refused(self) -> int:
        return sum(each.file is not None for each in self.refusals)

    @property
    def tables_held_back(self) -> int:
        return len({each.table for each in self.refusals if each.file is None})

    @property
    def is_news(self) -> bool:
        """Whether it tells anything that the run before did not."""
        return any(each.is_new for each in self.refusals) or not all(each.is_idle for each in self.tables)
