"""The reports of past runs."""

from contextlib import suppress

from pydantic import ValidationError

from lakewright.model import RunReport
from lakewright.storage.base import Storage
from lakewright.zones import RUNS, is_hidden


def save_run(storage: Storage, report: RunReport) -> None:
    storage.write(f"{RUNS}/{report.id}.json", report.model_dump_json(indent=1).encode())


def last_runs(storage: Storage, count: int) -> list[RunReport]:
    """Return the latest reports, oldest first. One that cannot be read is passed over."""
    paths = [
        entry.path for entry in storage.entries(RUNS) if not is_hidden(entry.path.removeprefix(f"{RUNS}/"))
    ]
    reports = []
    for path in paths[-count:]:
        with suppress(ValidationError):
            reports.append(RunReport.model_validate_json(storage.read(path) or b""))
    return reports
