"""What a run asks of S3."""

import gzip
import json
import urllib.request
import uuid

import pytest

from lakewright.engines.local import LocalEngine
from lakewright.errors import StorageError
from tests.commands import after, lakewright
from tests.lakes import TrialLake


@pytest.fixture
def requests(moto_endpoint, monkeypatch):
    """Give the requests made since the last call, as service, method, path and more."""
    key = f"as-{uuid.uuid4().hex}"
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", key)

    def since():
        with urllib.request.urlopen(f"{moto_endpoint}/recorded/{key}") as reply:
            return json.load(reply)

    return since


@pytest.fixture
def lake(requests, linked_lake):
    return linked_lake


def writes(made):
    def is_read(service, method, _path, _query, headers, _body):
        return ".Get" in headers["x-amz-target"] if service == "glue" else method in ("GET", "HEAD")

    return [each[:3] for each in made if not is_read(*each)]


@pytest.mark.parametrize("is_local", [True, False])
def test_a_small_file_takes_one_request_wherever_tasks_run(lake, requests, monkeypatch, is_local):
    monkeypatch.setattr(LocalEngine, "is_local", is_local)
    lake.put({f"t/{n}.csv": f"n\n{n}\n" for n in range(10)} | {"t/z.csv.gz": gzip.compress(b"n\n10\n")})
    requests()
    assert lake.run().ok
    assert [method for _, method, path, *_ in requests() if "/raw/t/" in path] == ["GET"] * 11
    assert sorted(lake.column("n")) == list(range(11))


def test_a_query_reads_only_its_partitions_and_names_a_part_that_is_gone(lake, requests):
    lake.configure(partition_by=["k"])
    lake.load({"t/a.csv": "k,n\na,1\nb,2\n"})
    assert [method for _, method, *_ in requests()].count("DELETE") == 1  # the lease
    assert lake.query("SELECT n FROM t WHERE k = 'b'").to_pylist() == [{"n": 2}]
    assert {
        (method, "Db/" in path or "=b/" in path) for _, method, path, *_ in requests() if "curated" in path
    } == {("GET", True)}
    lake.storage.delete(lake.parts()[:1])
    with pytest.raises(StorageError, match="k=a"):
        lake.query("SELECT sum(n) FROM t")


def test_a_small_part_is_downloaded_in_one_piece(lake, requests):
    lake.load({"t/a.csv": "n\n1\n"})
    requests()
    assert lake.load({"t/b.csv": "n\n2.5\n"}).ok
    methods = [method for _, method, path, *_ in requests() if path.endswith(".parquet")]
    assert methods.count("GET") == methods.count("HEAD") > 0
    assert sorted(lake.column("n")) == [1, 2.5]


def test_an_idle_run_writes_nothing(lake, requests):
    lake.write_settings("tables: {t: {partition_by: [k]}, u: {table_format: iceberg}}")
    lake.storage.write("models/m.sql", b"SELECT count(*) AS n FROM t")
    assert lake.load({"t/a.csv": "k,n\na,1\nb,2\n", "u/a.csv": "n\n1\n"}).ok
    assert writes(requests())
    report = lake.run()
    assert writes(requests()) == []
    assert (report.ok, {each.table: each.rows_total for each in report.tables}) == (
        True,
        {"m": 1, "t": 2, "u": 1},
    )


def test_a_key_with_a_double_slash_is_refused_and_its_table_goes_on(lake):
    report = lake.load({"t/a.csv": "n\n1\n", "t//b.csv": "n\n2\n"})
    assert [(each.file, each.code) for each in report.refusals] == [("t//b.csv", "name_has_double_slash")]
    assert lake.column("n") == [1]


def test_sigterm_releases_the_lease(bucket):
    lake = TrialLake(f"s3://{bucket}/lake")
    lake.put({"t/a.csv": "n\n1\n"})
    code = (
        "import os, signal\n"
        "from lakewright.pipeline import run\n"
        "admit = run.admit\n"
        "def terminated(context, *rest):\n"
        "    os.kill(os.getpid(), signal.SIGTERM)\n"
        "    context.interrupted.wait(60)\n"
        "    return admit(context, *rest)\n"
        "run.admit = terminated"
    )
    assert lakewright("run", lake.address, command=after(code)).returncode == 143
    assert (lake.storage.entries("_lakewright/holds"), lake.rows()) == ([], [])
