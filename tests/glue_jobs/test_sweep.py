"""No upload waits for ever, and an idle lake starts nothing."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from lakewright import Lake
from lakewright.errors import HeldBackError
from lakewright.glue.arguments import Arguments
from lakewright.glue.job import curate
from lakewright.glue.sweep import Workflow, late_tables, sweep
from tests.faults import Crash
from tests.glue_jobs.workflows import SteeredGlue

PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(100)


class SweptWorkflow(SteeredGlue):
    """A workflow on a lake, on a clock that the test moves."""

    def __init__(self, lake):
        super().__init__()
        self.lake = lake

    def finish(self, **arguments):
        with suppress(HeldBackError):
            curate(Arguments(self.lake.address, **arguments), lambda line: None, "local")
        self.runs[0]["Status"] = "COMPLETED"

    def sweep(self, minutes_later=15, spacing=15):
        self.now += timedelta(minutes=minutes_later)
        return sweep(self.lake.storage, Workflow(self, "w", "curated"), timedelta(minutes=spacing), self.now)


@pytest.fixture
def workflow(lake):
    """One that has loaded a first file."""
    made = SweptWorkflow(lake)
    assert made.sweep() == "idle"
    lake.put({"t/a.csv": "n\n1\n"})
    made.start_workflow_run()
    made.finish()
    return made


def test_an_idle_lake_starts_nothing_and_nor_do_files_that_are_no_sources(lake, workflow):
    lake.put({"t/.DS_Store": "x"})
    assert (workflow.sweep(), len(workflow.runs)) == ("idle", 1)


def test_a_late_table_is_found_without_a_run_until_its_setting_goes(lake, workflow):
    today, next_week = datetime.now(UTC), datetime.now(UTC) + timedelta(weeks=1)
    assert late_tables(lake.storage, next_week) is None
    lake.configure(expect_every="1d")
    workflow.finish()
    assert (late_tables(lake.storage, today), late_tables(lake.storage, next_week)) == ([], ["t"])
    assert workflow.sweep(7 * 24 * 60) == "idle"
    lake.configure()
    workflow.finish()
    assert late_tables(lake.storage, next_week) == []


def test_an_upload_during_a_run_gets_a_run_of_its_own(lake, workflow, monkeypatch):
    run = Lake.run
    with monkeypatch.context() as patch:
        patch.setattr(
            Lake, "run", lambda *given, **named: (run(*given, **named), lake.put({"t/c.csv": "n\n3\n"}))[0]
        )
        lake.put({"t/b.csv": "n\n2\n"})
        workflow.start_workflow_run()
        assert workflow.sweep() == "running"
        workflow.finish()
    assert workflow.sweep() == "started"
    workflow.finish()
    assert (lake.column("n"), workflow.sweep()) == ([1, 2, 3], "idle")


@pytest.mark.parametrize(
    "change",
    [
        lambda lake: lake.put({"t/a.csv": "n\n22\n"}),
        lambda lake: lake.move("t/a.csv", "t/b.csv"),
        lambda lake: lake.configure(drop=["n"]),
        lambda lake: lake.forget("t/a.csv"),
    ],
)
def test_every_kind_of_change_starts_a_run(lake, workflow, change):
    change(lake)
    assert workflow.sweep() == "started"


def test_a_rebuild_that_died_is_finished_though_no_file_has_changed(lake, workflow, monkeypatch):
    def die(*_):
        raise Crash

    with monkeypatch.context() as patch, suppress(Crash):
        patch.setattr(type(lake.storage), "move", die)
        lake.run(rebuild=True)
    assert (lake.rows(), workflow.sweep()) == ([], "started")
    workflow.finish()
    assert (lake.column("n"), workflow.sweep()) == ([1], "idle")


def test_new_settings_reach_a_lake_whose_sources_have_all_expired(lake, workflow):
    lake.remove("t/a.csv")
    workflow.start_workflow_run()
    workflow.finish()
    assert workflow.sweep() == "idle"
    lake.configure(drop=["n"])
    assert workflow.sweep() == "started"


def test_a_refused_file_starts_one_run_only(lake, workflow):
    lake.put({"t/b.png": PICTURE})
    assert workflow.sweep() == "started"
    workflow.finish()
    assert {workflow.sweep() for _ in range(200)} == {"idle"}


def test_a_file_that_could_not_be_read_is_tried_again(lake, workflow, monkeypatch):
    lake.put({"t/b.csv": "n\n2\n"})
    workflow.start_workflow_run()
    with monkeypatch.context() as patch:
        patch.setattr("lakewright.sources.scan.joined", lambda _: OSError("timed out"))
        workflow.finish()
    assert (lake.column("n"), workflow.sweep()) == ([1], "started")


def test_a_run_of_some_tables_leaves_the_others_waiting(lake, workflow):
    lake.put({"u/a.csv": "n\n2\n"})
    workflow.start_workflow_run()
    workflow.finish(tables=("t",))
    assert workflow.sweep() == "started"


def test_a_table_that_stays_held_back_is_tried_less_and_less_often_but_new_files_at_once(lake, workflow):
    lake.storage.write("curated/t/stray.parquet", b"")
    lake.put({"t/b.csv": "n\n2\n"})
    for _ in range(4 * 24 * 3):
        if workflow.sweep() == "started":
            workflow.finish()
    times = [run["StartedOn"] for run in workflow.runs[-2::-1]]
    assert [(each - times[0]) / timedelta(hours=1) for each in times] == [0, 0.5, 2.5, 8.5, 32.5, 56.5]
    lake.put({"u/a.csv": "n\n1\n"})
    assert workflow.sweep() == "started"


def test_a_new_workflow_runs_once_on_an_old_lake(workflow):
    workflow.runs.clear()
    assert workflow.sweep() == "started"


@pytest.mark.parametrize(("spacing", "runs"), [(15, 4), (60, 1), (0, 12)])
def test_constant_uploads_buy_no_more_runs_in_an_hour_than_the_spacing_allows(lake, workflow, spacing, runs):
    for n in range(12):
        lake.put({f"t/{n}.csv": f"n\n{n + 2}\n"})
        if workflow.sweep(5, spacing) == "started":
            workflow.finish()
    assert (len(workflow.runs) - 1, len(lake.rows())) == (runs, 13)


def test_no_run_starts_under_the_curated_crawler(lake, workflow):
    lake.put({"t/b.csv": "n\n2\n"})
    workflow.crawlers["curated"] = {"State": "RUNNING"}
    assert workflow.sweep() == "running"
    workflow.crawlers["curated"] = {"State": "STOPPING"}
    assert workflow.sweep() == "started"
