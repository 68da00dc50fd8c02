"""A run may die, or find the disk full, at any write."""

import itertools
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lakewright.errors import StorageError
from lakewright.pipeline import context, conversion
from lakewright.pipeline.forget import forget
from lakewright.query import lake as query
from lakewright.tables.ledger import read_ledger
from tests.commands import after, lakewright
from tests.faults import Crash, run_with_fault
from tests.lakes import TrialLake, said
from tests.tables.readers import FORMATS, by_others, stored_text

JAN, FEB = {"t/jan.csv": "id,qty\n1,10\n2,20\n0,0,0\n"}, {"t/feb.csv": "id,qty\n3,30\n"}
CHANGES = {
    "first load": ([], JAN | FEB),
    "correction": ([JAN | FEB], {"t/jan.csv": "id,qty\n1,11\n4,40\n"}),
    "widening": ([JAN, FEB], {"t/mar.csv": "id,qty\n5,0.5\n"}),
}


def queried(lake):
    if not read_ledger(lake.storage, "t").tables:
        return None
    both = "SELECT t::varchar FROM t UNION ALL SELECT q::varchar FROM quarantine.t q ORDER BY ALL"
    return lake.query(both).to_pylist()


def bare(lake):
    """What other readers find."""
    files = lake.parts("t/data", "iceberg") + lake.parts()
    return sorted(map(repr, by_others(lake))), sorted(map(str, lake.quarantined())), lake.types(), len(files)


def copy_of(files, address):
    lake = TrialLake(address)
    for path, content in files.items():
        lake.storage.write(path, content)
    return lake


def faulted_copies(calm, error, act=None):
    """Give a copy of the lake for each write at which a run can fail, just after it has failed there.

    All lie at one address in turn, as Iceberg's metadata holds it.
    """
    start = {path: content for path, content in calm.everything().items() if "/holds/" not in path}
    # A crash just after one write leaves what a crash just before the next does. An error is handled.
    for moment in itertools.count(0, 2 if error is Crash else 1):
        calm.storage.delete(entry.path for entry in calm.storage.entries(""))
        lake = copy_of(start, calm.address)
        has_failed = run_with_fault(lake, moment, error, act)
        if not has_failed:
            return
        yield lake


def check_every_fault(lake, error):
    old, found = queried(lake), []
    for failed in faulted_copies(lake, error):
        at_first = queried(failed)
        assert len(failed.column("id")) == len(set(failed.column("id")))
        failed.types()  # It fails if the parts disagree.
        assert failed.run(wait_seconds=0).ok
        assert failed.storage.entries("_lakewright/staging") == []
        found.append((at_first, bare(failed)))
    new, wanted = queried(lake), bare(lake)  # The last run met no fault.
    assert [after_repair for _, after_repair in found] == [wanted] * len(found)
    return [[old, new].index(at_first) for at_first, _ in found]


@pytest.mark.parametrize("table_format", FORMATS)
@pytest.mark.parametrize(
    ("lake_address", "change", "error"),
    [
        *(("disk", change, Crash) for change in CHANGES),
        ("disk", "correction", StorageError),
        ("s3", "correction", Crash),
    ],
    indirect=["lake_address"],
)
def test_after_a_fault_at_any_write_the_next_run_gives_the_rows_of_an_undisturbed_one(
    any_lake, change, error, table_format
):
    earlier, arriving = CHANGES[change]
    any_lake.configure(table_format=table_format)
    for files in earlier:
        any_lake.load(files)
    any_lake.put(arriving)
    seen = check_every_fault(any_lake, error)
    assert seen == sorted(seen)
    assert set(seen) == {0, 1}


@pytest.mark.parametrize("formats", [FORMATS, FORMATS[::-1]], ids=" to ".join)
def test_a_change_of_format_that_dies_at_any_write_loses_no_row_of_an_expired_source(lake, formats):
    lake.configure(table_format=formats[0])
    lake.load(JAN | FEB)
    lake.remove(*JAN, *FEB)
    lake.configure(table_format=formats[1])
    assert set(check_every_fault(lake, Crash)) == {0}
    assert (lake.status().tables[0].table_format, len(by_others(lake))) == (formats[1], 3)


def test_a_purge_that_dies_after_its_commit_is_finished_by_the_next_run(lake):
    lake.configure(table_format="iceberg")
    lake.load({"t/a.csv": "id,mail\n1,secret@example.org\n", "t/b.csv": "id,mail\n2,b@example.org\n"})
    lake.load({"t/a.csv": "id,mail\n1,secret@example.com\n"})
    outcomes = set()
    for failed in faulted_copies(lake, Crash, lambda storage: forget(storage, ["t/a.csv"], 0)):
        assert failed.run(wait_seconds=0).ok
        outcomes.add((len(by_others(failed)), "secret@" in stored_text(failed)))
    assert outcomes == {(2, True), (1, False)}


def test_a_process_that_is_killed_mid_publish_leaves_no_hold_and_loses_nothing(lake):
    lake.load(JAN)
    lake.put({"t/mar.csv": "id,qty\n5,0.5\n"})
    code = (
        "import os, sys, lakewright, lakewright.storage.local as local\n"
        "local.LocalStorage.move = lambda *_: os.kill(os.getpid(), 9)\n"
        "lakewright.Lake(sys.argv[1]).run()"
    )
    assert subprocess.run([sys.executable, "-c", code, lake.address]).returncode == -9
    assert lake.query("SELECT id FROM t")["id"].to_pylist() == [1, 2, 5]
    assert lake.run(dry_run=True).ok
    assert lake.run(wait_seconds=0).ok
    assert lake.column("id") == [1, 2, 5]


def test_of_two_runs_at_once_one_publishes_and_the_other_waits_or_names_the_holder(any_lake, monkeypatch):
    any_lake.put(JAN)
    busy, go_on = threading.Event(), threading.Event()
    convert = conversion.convert

    def slowly(task):
        busy.set()
        assert go_on.wait(60)
        return convert(task)

    monkeypatch.setattr(conversion, "convert", slowly)
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(any_lake.run)
        assert busy.wait(60)
        patient = pool.submit(TrialLake(any_lake.address).run)
        hasty = TrialLake(any_lake.address).run(wait_seconds=0)
        go_on.set()
    assert "process" in said(hasty)
    assert [[table.files for table in each.result().tables] for each in (first, patient)] == [[1], [0]]
    assert any_lake.column("id") == [1, 2]


def test_a_query_that_a_publish_overtakes_gives_the_new_table(any_lake, monkeypatch):
    any_lake.load(JAN)
    run_sql = query.run_sql

    def overtaken(*arguments):
        any_lake.load({"t/mar.csv": "id,qty\n5,0.5\n"})
        return run_sql(*arguments)

    monkeypatch.setattr(query, "run_sql", overtaken)
    assert any_lake.query("SELECT sum(qty)::double AS s FROM t")["s"].to_pylist() == [30.5]


def test_a_run_does_not_publish_by_settings_that_changed_while_it_waited(lake, monkeypatch):
    lake.put(JAN)
    leased = context.leased
    monkeypatch.setattr(
        context, "leased", lambda *arguments: lake.configure(drop=["qty"]) or leased(*arguments)
    )
    assert "settings changed" in said(lake.run())
    assert lake.rows() == []


def test_ctrl_c_stops_a_run_before_it_publishes(lake):
    lake.put(JAN)
    code = (
        "import os, signal\n"
        "from lakewright.pipeline import run\n"
        "admit = run.admit\n"
        "def interrupted(context, *rest):\n"
        "    admitted = admit(context, *rest)\n"
        "    os.kill(os.getpid(), signal.SIGINT)\n"
        "    context.interrupted.wait(60)\n"
        "    return admitted\n"
        "run.admit = interrupted\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)"
    )
    done = lakewright("run", lake.address, command=after(code))
    assert (done.returncode, "interrupted" in done.stderr, lake.rows()) == (130, True, [])
