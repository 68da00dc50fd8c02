"""What the run reports tell of one table."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from lakewright.model import Check, RunReport, TableRun

_MOST_BARS = 40
_FEWEST_SLOTS = 6
_BAR_SHARE = 0.8


@dataclass(frozen=True)
class Event:
    started: datetime
    run: TableRun


@dataclass(frozen=True)
class Bar:
    """Its measures are percentages of the chart's."""

    event: Event
    left: float
    width: float
    height: float


@dataclass(frozen=True)
class History:
    events: Sequence[Event]
    """The oldest first."""

    @classmethod
    def of(cls, table: str, runs: Sequence[RunReport]) -> "History":
        return cls([Event(run.started, each) for run in runs for each in run.tables if each.table == table])

    @property
    def bars(self) -> list[Bar]:
        """One for each of the latest runs that changed the table's rows."""
        changes = [each for each in self.events if each.run.files or each.run.rows_removed][-_MOST_BARS:]
        slot = 100 / max(len(changes), _FEWEST_SLOTS)
        most = max((each.run.rows_total for each in changes), default=0) or 1
        return [
            Bar(each, slot * number, slot * _BAR_SHARE, 100 * each.run.rows_total / most)
            for number, each in enumerate(changes)
        ]

    @property
    def schema_changes(self) -> list[tuple[datetime, str]]:
        """The latest first."""
        return [
            (each.started, change) for each in reversed(self.events) for change in each.run.schema_changes
        ]

    @property
    def last_checks(self) -> tuple[datetime | None, Sequence[Check]]:
        judged = ((each.started, each.run.checks) for each in reversed(self.events) if each.run.checks)
        return next(judged, (None, ()))
