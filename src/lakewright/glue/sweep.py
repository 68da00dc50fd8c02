"""The sweep: a Lambda function that starts the Glue workflow when work is waiting, and counts late tables."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal

from lakewright import aws
from lakewright.glue.metrics import send_tables_late
from lakewright.storage.base import Storage
from lakewright.storage.lakes import open_storage
from lakewright.tables.backlog import fingerprint_of_inputs, is_caught_up, read_deadlines

if TYPE_CHECKING:
    from mypy_boto3_glue import GlueClient
    from mypy_boto3_glue.type_defs import WorkflowRunTypeDef

_RUNS_LISTED = 20
_INPUTS = "lakewright:inputs"
_PAUSES = (timedelta(minutes=20), timedelta(hours=2), timedelta(hours=6), timedelta(days=1))
"""The waits between tries at the same files, as a held-back table fails every run until someone acts."""

Finding = Literal["running", "too soon", "idle", "pausing", "started"]


class Workflow:
    """The runs of a Glue workflow, and the crawler that goes with it."""

    def __init__(self, glue: "GlueClient", name: str, curated_crawler: str) -> None:
        self.glue, self.name, self._curated_crawler = glue, name, curated_crawler

    def runs(self) -> Sequence["WorkflowRunTypeDef"]:
        """Return the latest runs. Glue answers with an error if it remembers none."""
        with suppress(self.glue.exceptions.EntityNotFoundException):
            return self.glue.get_workflow_runs(Name=self.name, MaxResults=_RUNS_LISTED).get("Runs", [])
        return []

    def is_busy(self, runs: Sequence["WorkflowRunTypeDef"]) -> bool:
        """Say whether a run must wait. The curated crawler could take a half-moved table for a new one."""
        if any(map(is_running, runs)):
            return True
        return self.glue.get_crawler(Name=self._curated_crawler)["Crawler"]["State"] == "RUNNING"

    def start(self, properties: Mapping[str, str]) -> str | None:
        """Return the id of the new run, or None if another has just begun."""
        with suppress(self.glue.exceptions.ConcurrentRunsExceededException):
            return self.glue.start_workflow_run(Name=self.name, RunProperties=properties)["RunId"]
        return None


def is_running(run: "WorkflowRunTypeDef") -> bool:
    return run["Status"] in ("RUNNING", "STOPPING")


def handle(event: dict[str, Any], context: object) -> dict[str, Any]:
    """Sweep once. If uploads must wait, leave one of their messages in the queue, which then calls again."""
    workflow = Workflow(
        aws.glue(), os.environ["LAKEWRIGHT_WORKFLOW"], os.environ["LAKEWRIGHT_CURATED_CRAWLER"]
    )
    spacing = timedelta(minutes=int(os.environ["LAKEWRIGHT_MINUTES_BETWEEN_RUNS"]))
    lake, now = os.environ["LAKEWRIGHT_LAKE"], datetime.now(UTC)
    storage = open_storage(lake)
    finding = sweep(storage, workflow, spacing, now)
    if (late := late_tables(storage, now)) is not None:
        send_tables_late(lake.rstrip("/"), len(late))
    kept = event.get("Records", [])[-1:] if finding in ("running", "too soon") else []
    return {"batchItemFailures": [{"itemIdentifier": message["messageId"]} for message in kept]}


def late_tables(storage: Storage, now: datetime) -> list[str] | None:
    """Return the tables that are past their deadlines, or None if the lake has never had `expect_every`."""
    deadlines = read_deadlines(storage)
    return None if deadlines is None else [table for table, due in deadlines.items() if due < now]


def sweep(storage: Storage, workflow: Workflow, spacing: timedelta, now: datetime) -> Finding:
    """Start a run if raw/, models/ or the settings have changed, but not within `spacing` of the last."""
    runs = workflow.runs()
    if workflow.is_busy(runs):
        return "running"
    if any(now < run["StartedOn"] + spacing for run in runs):
        return "too soon"
    inputs = fingerprint_of_inputs(storage)  # It lists raw/, which costs, so it comes after the rest.
    # A workflow that never ran has an empty database, even if the lake is old.
    if inputs is None or (runs and is_caught_up(storage, inputs)):
        return "idle"
    tries = [run["StartedOn"] for run in runs if run.get("WorkflowRunProperties", {}).get(_INPUTS) == inputs]
    if tries and now < max(tries) + _PAUSES[: len(tries)][-1]:
        return "pausing"
    return "started" if workflow.start({_INPUTS: inputs}) else "running"
