import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from threading import Barrier
from types import SimpleNamespace

import psutil
import pytest

from lakewright.engines import local, workers
from lakewright.engines.choice import open_engine
from lakewright.engines.memory import memory_bytes
from lakewright.errors import HeldBackError, UsageError
from lakewright.limits import MIB
from lakewright.pipeline import conversion
from lakewright.read.formats import held_bytes
from tests.engines.local_tasks import Meeting, dawdle, meet

UNGUARDED_SCRIPT = """
import os, pathlib, sys
sys.path.insert(0, {root!r})
from lakewright.cli.terminal import stop_on_sigterm
from lakewright.engines.choice import open_engine
from lakewright.pipeline import conversion
from lakewright.read.formats import held_bytes
from tests.engines.local_tasks import Meeting, meet

print("started", flush=True)
stop_on_sigterm()
with open_engine() as engine:
    list(engine.map(meet, [Meeting(pathlib.Path({folder!r}), os.getpid(), "hang")] * 2))
"""


@pytest.fixture
def engine(monkeypatch):
    monkeypatch.setattr(local.pa, "cpu_count", lambda: 2)
    before = set(psutil.Process().children())
    with open_engine() as engine:
        yield engine
    assert set(psutil.Process().children()) <= before


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_tasks_that_hold_the_gil_get_a_process_each_and_their_errors_come_back(engine, tmp_path):
    pids = set(engine.map(meet, [Meeting(tmp_path, os.getpid())] * 2))
    assert len(pids) == 2
    assert os.getpid() in pids
    (second := tmp_path / "second").mkdir()
    with pytest.raises(UsageError, match="Put it right"):
        list(engine.map(meet, [Meeting(second, os.getpid(), "raise")] * 2))
    assert {int(file.name) for file in second.iterdir()} == pids


def test_other_tasks_and_a_lone_one_start_no_process(engine, tmp_path):
    before = psutil.Process().children()
    list(engine.map(dawdle, [1, 2, Meeting(tmp_path, 0)]))
    assert set(psutil.Process().children()) <= set(before)


def test_a_worker_that_dies_holds_the_table_back_and_later_tasks_still_run(engine, tmp_path):
    with pytest.raises(HeldBackError, match="ended with status 9"):
        list(engine.map(meet, [Meeting(tmp_path, os.getpid(), "die")] * 2))
    assert set(engine.map(dawdle, [Meeting(tmp_path, 0)] * 2)) == {os.getpid()}


@pytest.mark.parametrize("executable", ["/no/such/python", "false"])
def test_tasks_run_here_if_no_worker_can_start(engine, tmp_path, monkeypatch, executable):
    monkeypatch.setattr(sys, "executable", executable)
    assert list(engine.map(dawdle, [Meeting(tmp_path, 0)] * 2)) == [os.getpid()] * 2


def test_a_program_that_embeds_python_is_never_started_as_a_worker(tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr(local.pa, "cpu_count", lambda: 2)
    monkeypatch.setattr(sys, "executable", "/usr/bin/uwsgi")
    monkeypatch.setattr(workers, "_Worker", started.append)
    with open_engine() as engine:
        assert list(engine.map(dawdle, [Meeting(tmp_path, 0)] * 2)) == [os.getpid()] * 2
    assert not started


def test_a_worker_loads_the_spans_of_an_xml_file(any_lake, monkeypatch):
    def in_a_worker(interpreters, function, task):
        with interpreters._lock:
            if not interpreters._workers:
                interpreters._workers.append(workers._Worker(function.__module__))
                assert interpreters._workers[0].wait_until_ready()
            return interpreters._workers[0].run(function, task)

    monkeypatch.setattr(local.pa, "cpu_count", lambda: 2)
    monkeypatch.setattr(workers.Interpreters, "run", in_a_worker)
    monkeypatch.setattr(conversion, "_SMALLEST_TASK", 1_000)
    monkeypatch.setattr(conversion.ConvertTask, "holds_the_gil", property(lambda task: task.splits[0].span))
    any_lake.load({"t/first.xml": "<r><o><n>-2</n></o><o><n>-1</n><note>a</note></o></r>"})
    rows = "".join(f"<o><n>{n}</n><note>{'x' * 40}</note></o>\n" for n in range(3_000))
    any_lake.load({"t/second.xml": f"<r>\n{rows}<o><n>many</n><late>y</late></o></r>"})
    assert sorted(any_lake.column("n")) == list(range(-2, 3_000))
    assert list(any_lake.types())[:3] == ["n", "note", "late"]
    assert [row["line"] for row in any_lake.quarantined()] == [3_002]


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_busy_worker_ends_with_its_script_and_never_runs_that_again(tmp_path, name):
    script, folder = tmp_path / "script.py", tmp_path / "pids"
    folder.mkdir()
    script.write_text(UNGUARDED_SCRIPT.format(root=str(Path(__file__).parents[2]), folder=str(folder)))
    with subprocess.Popen(
        [sys.executable, script],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"OMP_NUM_THREADS": "2"},
    ) as parent:
        wait_until(lambda: len(list(folder.iterdir())) == 2)
        (worker,) = psutil.Process(parent.pid).children()
        parent.send_signal(getattr(signal, name))
        assert parent.communicate(timeout=20)[0] == b"started\n"
    wait_until(lambda: has_ended(worker))


@pytest.mark.parametrize(("megabytes", "count"), [(300, 1), (1024, 2), (4096, 10), (65536, 16)])
def test_the_workers_follow_the_memory_up_to_the_cores(monkeypatch, megabytes, count):
    monkeypatch.setattr(local.pa, "cpu_count", lambda: 16)
    monkeypatch.setattr(local, "memory_bytes", lambda: megabytes * MIB)
    with open_engine() as engine:
        assert engine.workers == count


def test_tasks_that_hold_much_take_turns_and_one_too_large_still_runs(monkeypatch):
    monkeypatch.setattr(local.pa, "cpu_count", lambda: 4)
    monkeypatch.setattr(local, "memory_bytes", lambda: 4096 * MIB)
    running = set()

    def count_running(task):
        running.add(task.held_bytes)
        time.sleep(0.05)
        count = len(running)
        running.remove(task.held_bytes)
        return count

    sizes = [held_bytes("t/a.XLSX", megabytes * MIB) for megabytes in (90, 100, 900, 110)]
    with open_engine() as engine:
        assert set(engine.map(count_running, [SimpleNamespace(held_bytes=size) for size in sizes])) == {1}


@pytest.mark.parametrize(
    ("groups", "files", "limit"),
    [
        ("0::/", {"memory.max": "1000\n"}, 1000),
        ("0::/pod/app", {"pod/memory.max": "2000\n", "pod/app/memory.max": "max\n"}, 2000),
        ("4:memory:/docker/1f\n3:cpu,cpuacct:/\n0::/", {"memory/memory.limit_in_bytes": "3000\n"}, 3000),
        ("4:memory:/", {"memory/memory.limit_in_bytes": "9223372036854771712\n"}, None),
        (None, {}, None),
    ],
    ids=["version 2", "set on a parent", "version 1", "no limit", "not Linux"],
)
def test_a_containers_limit_counts(tmp_path, groups, files, limit):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory_bytes(tmp_path) == (limit or psutil.virtual_memory().total)


def test_tasks_that_mostly_wait_run_side_by_side_beyond_the_cores(engine):
    barrier = Barrier(6, timeout=30)
    tasks = [SimpleNamespace(mostly_waits=True)] * 6
    assert sorted(engine.map(lambda _: barrier.wait(), tasks)) == list(range(6))
