"""The Spark engine on a cluster. The local engine says what is right."""

from functools import partial

import pytest

from lakewright.derive import refresh, tasks
from lakewright.engines.choice import open_engine
from lakewright.engines.spark import SparkEngine
from lakewright.errors import HeldBackError, SettingsError
from lakewright.pipeline import conversion
from tests.engines import mishaps
from tests.lakes import TrialLake, said, workbook

pytestmark = pytest.mark.usefixtures("cluster")

POSITIVE = {"type": "expect_column_values_to_be_between", "column": "qty", "min_value": 0}
BIG = "id,qty,note\n" + "".join(f'{n},{n % 7},"line {n}\nand more"\n' for n in range(40_000)) + "1,2,3,4\n"
FIRST_LOAD = {
    "big/all.csv": BIG,
    **{f"t/shop={n % 2}/{n:02}.csv": f"id,qty,day\n{n},{n},2024-01-02\n" for n in range(30)},
    "t/picture.png": b"\x89PNG\r\n\x1a\n" + bytes(100),
    "stock/count.xlsx": workbook(
        north=[["Item", "Qty"], ["lamp", 3]], south=[["Code", "Price"], ["007", 1.5]]
    ),
}
TABLES = ("big", "t", "stock_north", "stock_south")


def history(lake, engine):
    """Give each step's report."""
    yield lake.load(FIRST_LOAD, engine=engine)
    yield lake.load({"t/shop=1/01.csv": "id,qty,day\n1,100,2024-01-03\n1,lots,2024-01-03\n"}, engine=engine)
    yield lake.load({"t/shop=0/wider.csv": "id,qty,day\n50,0.5,2024-01-02 10:30:00\n"}, engine=engine)
    lake.configure(expectations=[POSITIVE | {"on_fail": "quarantine"}])
    yield lake.load({"t/shop=0/gated.csv": "id,qty,day\n60,-1,2024-01-05\n61,1,2024-01-05\n"}, engine=engine)
    lake.put({"t/shop=0/pending.csv": "id,qty,day\n70,0.125,2024-01-06\n"})
    before = lake.everything()
    yield lake.run(engine=engine, dry_run=True)
    assert lake.everything() == before


def told(report):
    """Sizes are left out, as they depend on how the work was shared."""
    return [run.model_dump(exclude={"bytes_out"}) for run in report.tables], report.refusals


def held(lake):
    return {table: (lake.types(table), lake.rows(table), lake.quarantined(table)) for table in TABLES}


@pytest.fixture(autouse=True)
def _small_tasks(monkeypatch):
    monkeypatch.setattr(conversion, "_SMALLEST_TASK", 400_000)
    monkeypatch.setattr(conversion, "_LARGEST_TASK", 400_000)


@pytest.fixture
def mapped(monkeypatch):
    """Record each task that goes to Spark, with its function."""
    calls, real = [], SparkEngine.map

    def record(engine, function, tasks):
        calls.extend((function, task) for task in tasks)
        return real(engine, function, tasks)

    monkeypatch.setattr(SparkEngine, "map", record)
    return calls


@pytest.fixture
def befall(monkeypatch):
    real = SparkEngine.map

    def install(mishap):
        monkeypatch.setattr(
            SparkEngine, "map", lambda engine, function, tasks: real(engine, partial(mishap, function), tasks)
        )

    return install


class ForExecutorsOnly:
    """Has none of a filesystem's methods, until it is unpickled."""

    def __init__(self, filesystem):
        self._filesystem = filesystem

    def __reduce__(self):
        return self._filesystem.__reduce__()


def keep_data_from_the_driver(lake, monkeypatch):
    storage = lake._storage
    read = storage.read

    def read_no_data(path):
        assert not path.endswith(".parquet")
        content = read(path)
        # Small files on S3 go along with their tasks, which saves a second request for each.
        assert not path.startswith("raw/") or (lake.address.startswith("s3://") and len(content) < len(BIG))
        return content

    monkeypatch.setattr(storage, "read", read_no_data)
    sealed = ForExecutorsOnly(storage.filesystem)
    if lake.address.startswith("s3://"):
        monkeypatch.setattr(storage._access, "filesystem", lambda: sealed)
    else:
        monkeypatch.setattr(storage, "filesystem", sealed)


def test_tasks_run_in_separate_executors_and_results_keep_their_order():
    with open_engine("spark") as engine:
        assert engine.workers == 2
        assert list(engine.map(abs, range(0, -5, -1))) == [0, 1, 2, 3, 4]
        assert len(set(engine.map(mishaps.executor_process, range(4)))) == 2


def test_a_history_gives_what_the_local_engine_gives_and_the_driver_opens_no_table(
    any_lake, tmp_path, mapped, monkeypatch
):
    twin = TrialLake(tmp_path / "twin")
    keep_data_from_the_driver(any_lake, monkeypatch)
    for on_spark, locally in zip(history(any_lake, "spark"), history(twin, "local"), strict=True):
        assert told(on_spark) == told(locally)
        assert held(any_lake) == held(twin)
        assert [refusal.file for refusal in on_spark.refusals] == ["t/picture.png"]
    assert {"convert", "rewrite", "run_gates"} <= {function.__name__ for function, _ in mapped}
    assert any(task.splits[0].span for function, task in mapped if function.__name__ == "convert")
    assert any_lake.types()["qty"].startswith("decimal")
    assert len(any_lake.quarantined()) == 2


@pytest.mark.parametrize(
    "mishap", [mishaps.fail_once_after_writing, mishaps.die_once_after_writing, mishaps.run_twice_at_once]
)
def test_a_task_that_runs_more_than_once_doubles_no_rows(any_lake, befall, mishap):
    befall(mishap)
    assert any_lake.load({"t/a.csv": "n\n1\n2\n"}, engine="spark").ok
    assert any_lake.load({"t/b.csv": "n\n2.5\nlots\n3\n"}, engine="spark").ok
    assert any_lake.column("n") == [1, 2, 2.5, 3]
    assert len(any_lake.quarantined()) == 1
    assert any_lake.storage.entries("_lakewright/staging") == []


def test_an_attempt_that_outlives_its_run_adds_no_rows_and_is_cleared_away(bucket, mapped):
    lake = TrialLake(f"s3://{bucket}/lake")
    lake.load({"t/a.csv": "n\n1\n"}, engine="spark")
    for function, task in mapped:
        function(task)
    assert lake.storage.entries("_lakewright/staging")
    lake.load({"t/b.csv": "n\n2\n"}, engine="spark")
    assert lake.column("n") == [1, 2]
    assert lake.storage.entries("_lakewright/staging") == []


def test_a_task_that_keeps_failing_holds_back_its_table_alone_and_says_why(lake, befall):
    lake.load({"t/a.csv": "n\n1\n"})
    befall(mishaps.keep_failing_on_doomed_files)
    report = lake.load({"t/doomed.csv": "n\n2\n", "u/a.csv": "n\n3\n"}, engine="spark")
    assert [(each.table, each.file, each.message) for each in report.refusals] == [
        ("t", None, "a Spark task failed: OSError: the disk is on fire. Spark's log has the details.")
    ]
    assert (lake.column("n"), lake.column("n", "u")) == ([1], [3])
    assert lake.run().ok
    assert lake.column("n") == [1, 2]


def test_wrong_settings_that_a_task_finds_are_a_settings_error(lake):
    lake.configure(expectations=[POSITIVE | {"mostli": 1}])
    with pytest.raises(SettingsError, match="Did you mean"):
        lake.load({"t/a.csv": "qty\n1\n"}, engine="spark")


def test_a_worker_that_keeps_dying_is_told_in_one_line():
    with open_engine("spark") as engine, pytest.raises(HeldBackError) as caught:
        list(engine.map(mishaps.die, [1]))
    assert caught.match(r"\Aa Spark task failed: Python worker exited unexpectedly.* out of memory.*\Z")


def test_a_callers_session_is_used_and_left_as_it_was(lake, cluster):
    context = cluster.session.sparkContext
    jobs = len(context.statusTracker().getJobIdsForGroup())
    lake.load({"t/a.csv": "n\n1\n"}, engine="spark")
    assert not context.getJobTags()
    assert len(context.statusTracker().getJobIdsForGroup()) > jobs
    assert cluster.session.range(3).count() == 3


def test_a_stopped_engine_takes_no_more_work():
    with open_engine("spark") as engine:
        pass
    with pytest.raises(HeldBackError, match="stopped"):
        list(engine.map(abs, [1]))


def test_neither_keys_nor_dropped_values_reach_a_log(bucket, cluster, befall, monkeypatch, capfd, caplog):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hush-key")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "hush-token")
    caplog.set_level("INFO")
    lake = TrialLake(f"s3://{bucket}/lake")
    lake.write_settings("tables: {t: {drop: [pin]}, u: {drop: [pin]}}")
    befall(mishaps.keep_failing_on_doomed_files)
    rows = "n,pin\n1,hush-pin\n"
    report = lake.load({"t/doomed.csv": rows, "u/a.csv": rows}, engine="spark")
    assert "the disk is on fire" in cluster.logs()
    assert "hush" not in "".join([cluster.logs(), said(report), caplog.text, *capfd.readouterr()])


def test_a_keyed_table_and_its_history_are_derived_in_tasks_as_they_are_locally(
    tmp_path, mapped, monkeypatch
):
    monkeypatch.setattr(refresh, "_BUCKET_BYTES", 1000)
    first = "id,v,op\n" + "".join(f"{n},1,I\n" for n in range(100))
    found = []
    for engine in ("local", "spark"):
        lake = TrialLake(tmp_path / engine)
        lake.configure(key=["id"], order_by="v", delete_when={"op": "D"}, history=True)
        lake.load({"t/1.csv": first}, engine=engine)
        report = lake.load({"t/2.csv": "id,v,op\n1,2,U\n99,2,D\n100,2,I\n,2,I\n"}, engine=engine)
        found.append((told(report), lake.rows(), lake.rows("t_history"), lake.quarantined()))
    assert found[0] == found[1]
    assert [len(rows) for rows in found[1][1:]] == [100, 102, 1]
    assert sum(function is tasks.merge for function, _ in mapped) > 2
