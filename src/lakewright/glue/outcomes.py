"""A run's report, table by table."""

from dataclasses import dataclass

from lakewright.model import Refusal, RunReport, TableRun


@dataclass(frozen=True)
class Outcome:
    run: TableRun
    refusals: tuple[Refusal, ...]

    @property
    def files_refused(self) -> int:
        """A file that an earlier run refused has raised its alarm already."""
        return sum(refusal.is_new for refusal in self.refusals if refusal.file is not None)

    @property
    def is_held_back(self) -> bool:
        return any(refusal.file is None for refusal in self.refusals)

    @property
    def status(self) -> str:
        if self.is_held_back:
            return "held_back"
        if self.files_refused:
            return "files_refused"
        return "unchanged" if self.run.is_idle else "published"


def outcomes_of(report: RunReport) -> list[Outcome]:
    """A table that was held back, or whose only file was refused, may have no run in the report."""
    runs = {refusal.table: TableRun(table=refusal.table) for refusal in report.refusals}
    runs |= {run.table: run for run in report.tables}
    return [
        Outcome(runs[table], tuple(refusal for refusal in report.refusals if refusal.table == table))
        for table in sorted(runs)
    ]
