"""A run's outcome table by table, and its counts for CloudWatch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from string import punctuation
from typing import TYPE_CHECKING
from urllib.parse import quote

from lakewright import aws
from lakewright.batching import batched
from lakewright.model import Refusal, RunReport, TableRun

if TYPE_CHECKING:
    from mypy_boto3_cloudwatch.type_defs import DimensionTypeDef, MetricDatumTypeDef

NAMESPACE = "Lakewright"
TABLES_LATE = "TablesLate"

_COUNTS: dict[str, Callable[["TableOutcome"], int]] = {
    "RowsRead": lambda outcome: outcome.run.rows_read,
    "RowsPublished": lambda outcome: outcome.run.rows_published,
    "RowsQuarantined": lambda outcome: outcome.run.rows_bad,  # It raises an alarm, so totals stay out.
    "FilesRefused": lambda outcome: outcome.files_refused,
    "TablesHeldBack": lambda outcome: outcome.is_held_back,
}
_PER_REQUEST = 200  # CloudWatch takes 1,000, but only 1 MB, and with the longest names each has 4 KB
_LONGEST_DIMENSION = 1024


@dataclass(frozen=True)
class TableOutcome:
    run: TableRun
    refusals: tuple[Refusal, ...]

    @property
    def files_refused(self) -> int:
        """The newly refused files. One that an earlier run refused has raised its alarm already."""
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


def outcomes_of(report: RunReport) -> list[TableOutcome]:
    """Return each table's outcome, also of one that has only refusals in the report."""
    runs = {refusal.table: TableRun(table=refusal.table) for refusal in report.refusals}
    runs |= {run.table: run for run in report.tables}
    return [
        TableOutcome(runs[table], tuple(refusal for refusal in report.refusals if refusal.table == table))
        for table in sorted(runs)
    ]


def send_metrics(lake: str, outcomes: Sequence[TableOutcome]) -> None:
    """Send the lake's totals, which the alarms watch, and the counts of each changed table."""
    data = list(_counts(outcomes, Lake=lake))
    for outcome in outcomes:
        if outcome.status != "unchanged":  # Each metric is billed for the hours in which it is sent.
            data += _counts([outcome], Lake=lake, Table=outcome.run.table)
    _send(data, "The run is done. Allow cloudwatch:PutMetricData, or pass --lakewright_metrics false.")


def send_tables_late(lake: str, count: int) -> None:
    _send([_datum(TABLES_LATE, count, Lake=lake)], "Allow cloudwatch:PutMetricData.")


def _send(data: Sequence["MetricDatumTypeDef"], fix: str) -> None:
    with aws.asking_aws("send the metrics", "CloudWatch", fix):
        client = aws.cloudwatch()
        for batch in batched(data, _PER_REQUEST):
            client.put_metric_data(Namespace=NAMESPACE, MetricData=batch)


def _counts(outcomes: Sequence[TableOutcome], **names: str) -> Iterator["MetricDatumTypeDef"]:
    return (_datum(metric, sum(map(count, outcomes)), **names) for metric, count in _COUNTS.items())


def _datum(metric: str, count: int, **names: str) -> "MetricDatumTypeDef":
    # A dimension's value must be printable ASCII, which a table's name need not be.
    dimensions: list[DimensionTypeDef] = [
        {"Name": name, "Value": quote(value, safe=punctuation)[:_LONGEST_DIMENSION]}
        for name, value in names.items()
    ]
    return {"MetricName": metric, "Dimensions": dimensions, "Value": count, "Unit": "Count"}
