"""One run as a Glue job: a log line for each table, metrics, crawls, and an error if someone should look."""

import json
import os
from collections.abc import Callable, Sequence
from typing import Literal

from lakewright.api import Lake
from lakewright.diagnostics import Code
from lakewright.errors import HeldBackError
from lakewright.glue.arguments import Arguments
from lakewright.glue.crawlers import crawl_on_change
from lakewright.glue.metrics import TableOutcome, outcomes_of, send_metrics
from lakewright.model import Refusal, RunReport
from lakewright.pipeline.lateness import deadlines
from lakewright.pipeline.masks import SECRET_VARIABLE
from lakewright.settings.load import read_settings
from lakewright.storage.base import Storage
from lakewright.storage.lakes import open_storage
from lakewright.tables.backlog import fingerprint_of_inputs, mark_behind, mark_caught_up, write_deadlines
from lakewright.zones import CURATED

_REFUSALS_NAMED = 5
_REFUSALS_LOGGED = 100  # CloudWatch Logs cuts an overlong line, which then is no longer JSON


def curate(
    arguments: Arguments, log: Callable[[str], None], engine: Literal["local", "spark"] = "spark"
) -> RunReport:
    """Publish all that can be. Then raise if a table was held back, or a file refused for the first time."""
    storage = open_storage(arguments.lake)
    report = _run(storage, arguments, engine)
    outcomes = outcomes_of(report)
    for outcome in outcomes:
        log(_table_line(report, outcome))
    for note in report.notes:
        log(json.dumps({"event": "lakewright.note", "run": report.id, "note": note}))
    try:
        if arguments.sends_metrics:
            send_metrics(arguments.lake.rstrip("/"), outcomes)
        for crawler in _crawl(storage, arguments, report):
            log(json.dumps({"event": "lakewright.crawl", "run": report.id, "crawler": crawler}))
    finally:
        # Even if those failed: no later run will raise this alarm.
        if news := [refusal for refusal in report.refusals if refusal.is_new]:
            raise HeldBackError(_summary(news), fix="The rest is published.")
    return report


def _run(storage: Storage, arguments: Arguments, engine: Literal["local", "spark"]) -> RunReport:
    """Run the lake, and tell the sweep which files it dealt with. Those that arrive meanwhile stay due."""
    lake = Lake(storage)
    if arguments.mask_key_secret:
        os.environ[SECRET_VARIABLE] = arguments.mask_key_secret
    if arguments.database:
        lake.link(arguments.database, arguments.workgroup)
    inputs = fingerprint_of_inputs(storage)
    report = lake.run(arguments.tables, engine=engine, rebuild=arguments.rebuild, accept=arguments.accept)
    write_deadlines(storage, dict(deadlines(storage, read_settings(storage.read))))
    if any(each.file is None or each.diagnostic.is_a(Code.UNREADABLE) for each in report.refusals):
        mark_behind(storage)
    elif inputs and not arguments.tables:
        mark_caught_up(storage, inputs)
    return report


def _crawl(storage: Storage, arguments: Arguments, report: RunReport) -> list[str]:
    """Start the crawlers that are due, and return their names."""
    crawlers = dict(arguments.crawlers)
    if report.tables_held_back:  # It may be half moved, which a crawler could take for a new table.
        crawlers.pop(CURATED, None)
    return crawl_on_change(storage, arguments.database, crawlers) if crawlers and arguments.database else []


def _table_line(report: RunReport, outcome: TableOutcome) -> str:
    newest_first = sorted(outcome.refusals, key=lambda refusal: not refusal.is_new)
    # A table that was held back keeps its rows, but the run may not have come to count them.
    unknown = {"rows_total"} if outcome.is_held_back else set()
    return json.dumps(
        {
            "event": "lakewright.table",
            "run": report.id,
            "status": outcome.status,
            **outcome.run.model_dump(mode="json", exclude=unknown),
            "files_refused": outcome.files_refused,
            "refusals": [each.model_dump(exclude={"table"}) for each in newest_first[:_REFUSALS_LOGGED]],
        }
    )


def _summary(refusals: Sequence[Refusal]) -> str:
    named = [f"{each.file or each.table}: {each.message.rstrip('.')}" for each in refusals[:_REFUSALS_NAMED]]
    more = len(refusals) - len(named)
    return "; ".join([*named, f"and {more:,} more"] if more else named)
