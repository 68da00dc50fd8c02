"""The reports of past runs."""

from collections.abc import Collection
from contextlib import suppress

from pydantic import ValidationError

from lakewright.model import RunReport, TableRun
from lakewright.storage.base import Storage, side_by_side
from lakewright.zones import MODELS, RUNS, is_hidden


def save_run(storage: Storage, report: RunReport) -> None:
    storage.write(f"{RUNS}/{report.id}.json", report.model_dump_json(indent=1).encode())


def last_runs(storage: Storage, count: int | None = None) -> list[RunReport]:
    """Return the latest reports, oldest first. One that cannot be read is passed over."""
    paths = [
        entry.path for entry in storage.entries(RUNS) if not is_hidden(entry.path.removeprefix(f"{RUNS}/"))
    ]
    reports = []
    for content in side_by_side(storage, storage.read, paths[-(count or 0) :]):
        with suppress(ValidationError):
            reports.append(RunReport.model_validate_json(content or b""))
    return reports


def blank_examples(storage: Storage, folder: str, tables: Collection[str]) -> None:
    """Blank the cells that past reports quote of these tables, which belong to this folder, and of models.

    A report does not tell what a model read, least of all one that failed.
    """
    for report in last_runs(storage) if tables else ():
        failed = (each for each in report.refusals if (each.diagnostic.place or "").startswith(f"{MODELS}/"))
        names = {
            *tables,
            *(each.table for each in failed),
            *(run.table for run in report.tables if run.is_built),
        }
        runs = tuple(_without_examples(run) if run.table in names else run for run in report.tables)
        refusals = tuple(
            each.model_copy(update={"diagnostic": each.diagnostic.without_examples()})
            if each.table in (folder, *names)
            else each
            for each in report.refusals
        )
        if (runs, refusals) != (report.tables, report.refusals):
            save_run(storage, report.model_copy(update={"version": 2, "tables": runs, "refusals": refusals}))


def _without_examples(run: TableRun) -> TableRun:
    diagnostics = tuple(dict.fromkeys(each.without_examples() for each in run.diagnostics))
    changes = () if run.is_built else run.schema_changes  # A PIVOT names columns after values.
    return run.model_copy(update={"diagnostics": diagnostics, "checks": (), "schema_changes": changes})
