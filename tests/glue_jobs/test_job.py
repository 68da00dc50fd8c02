"""The job's arguments, log, metrics and outcome. The engine makes no difference to them."""

import json

import pytest
from botocore.stub import Stubber

from lakewright import aws
from lakewright.errors import HeldBackError, ServiceError, UsageError
from lakewright.glue.arguments import Arguments, names_in
from lakewright.glue.job import curate
from lakewright.glue.metrics import NAMESPACE, TableOutcome, send_metrics
from lakewright.model import TableRun

PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(100)


@pytest.fixture
def lines():
    return []


@pytest.fixture
def job(lake, lines):
    def run(**arguments):
        lines.clear()
        return curate(
            Arguments(lake.address, **arguments), lambda line: lines.append(json.loads(line)), "local"
        )

    return run


@pytest.fixture
def cloudwatch(moto_endpoint, monkeypatch):
    client = aws.cloudwatch()
    monkeypatch.setattr(aws, "cloudwatch", lambda: client)
    return client


@pytest.fixture
def total(cloudwatch, lake):
    """Add up what was sent. Asked itself, moto would count a table's metrics among the lake's."""
    sent = []

    def record(params, **_):
        assert params["Namespace"] == NAMESPACE
        sent.extend(params["MetricData"])

    def add_up(metric, **names):
        dimensions = [{"Name": key, "Value": value} for key, value in {"Lake": lake.address, **names}.items()]
        values = [
            each["Value"] for each in sent if (each["MetricName"], each["Dimensions"]) == (metric, dimensions)
        ]
        return sum(values) if values else None

    cloudwatch.meta.events.register("provide-client-params", record)
    return add_up


def test_only_the_arguments_that_were_given_are_asked_for():
    argv = ["curate.py", "--JOB_NAME", "j", "--lakewright_lake=x", "--lakewright_tables", "a"]
    assert names_in(argv) == ["lakewright_lake", "lakewright_tables"]


@pytest.mark.parametrize("typo", ["--lakewright_table", "--lakewright-tables"])
def test_a_misspelt_argument_is_refused_with_the_nearest(typo):
    with pytest.raises(UsageError, match=r"Did you mean .?lakewright_tables"):
        names_in(["curate.py", "--lakewright_lake", "x", typo, "a"])


def test_the_lake_is_required():
    with pytest.raises(UsageError, match="--lakewright_lake is missing"):
        names_in(["curate.py"])


def test_tables_are_a_list_and_switches_are_true_or_false():
    given = {"lakewright_lake": "x", "lakewright_tables": "a, b,", "lakewright_rebuild": "True"}
    assert Arguments.of(given) == Arguments("x", ("a", "b"), rebuild=True)
    with pytest.raises(UsageError, match="true or false"):
        Arguments.of(given | {"lakewright_rebuild": "yes"})


@pytest.mark.parametrize(("address", "default"), [("s3://bucket/lake", True), ("lake", False)])
def test_metrics_are_sent_for_a_lake_on_s3_unless_an_argument_says_otherwise(address, default):
    given = {"lakewright_lake": address}
    assert Arguments.of(given).sends_metrics is default
    assert Arguments.of(given | {"lakewright_metrics": str(not default)}).sends_metrics is not default


def test_each_table_gets_one_line_and_a_folder_needs_no_aws(lake, job, lines, monkeypatch):
    monkeypatch.delattr(aws.boto3, "Session")
    lake.load({"old/a.csv": "n\n1\n"})
    lake.put({"t/a.csv": "n\n1\n2\n"})
    job()
    assert [
        (line["table"], line["status"], line["rows_published"], line["rows_total"]) for line in lines
    ] == [
        ("old", "unchanged", 0, 1),
        ("t", "published", 2, 2),
    ]


def test_row_counts_are_sent_by_table_and_for_the_lake(lake, job, total):
    lake.load({"idle/a.csv": "n\n1\n", "t/a.csv": "n\n0\n"})
    lake.put({"t/b.csv": "n\n1\nlots\n2\n", "заказы/a.csv": "n\n1\n"})
    job(sends_metrics=True)
    assert [total(f"Rows{kind}", Table="t") for kind in ("Read", "Published", "Quarantined")] == [3, 2, 1]
    assert total("RowsPublished", Table="%D0%B7%D0%B0%D0%BA%D0%B0%D0%B7%D1%8B") == 1
    assert (total("RowsPublished"), total("FilesRefused"), total("RowsRead", Table="idle")) == (3, 0, None)


def test_a_refused_file_fails_the_job_and_counts_only_once(lake, job, lines, total):
    lake.put({"t/a.csv": "n\n1\n", "u/b.png": PICTURE})
    with pytest.raises(HeldBackError, match=r"u/b\.png"):
        job(sends_metrics=True)
    assert [line["status"] for line in lines] == ["published", "files_refused"]
    lake.put({"u/c.csv": "n\n1\n"})
    job(sends_metrics=True)
    assert [(each["file"], each["is_new"]) for each in lines[1]["refusals"]] == [("u/b.png", False)]
    assert (total("FilesRefused"), lake.column("n"), lake.column("n", "u")) == (1, [1], [1])


def test_a_table_that_is_held_back_fails_every_run_until_it_is_published(lake, job, lines, total):
    lake.configure(expectations=[{"type": "expect_column_values_to_be_unique", "column": "n"}])
    lake.put({"t/a.csv": "n\n1\n1\n"})
    for _ in range(2):
        with pytest.raises(HeldBackError, match="t: expect_column_values_to_be_unique"):
            job(sends_metrics=True)
    assert (lines[0]["status"], total("TablesHeldBack", Table="t")) == ("held_back", 2)


@pytest.mark.parametrize(("files", "error"), [({}, ServiceError), ({"t/b.png": PICTURE}, HeldBackError)])
def test_metrics_that_cannot_be_sent_fail_the_job_but_hide_no_refusal(lake, job, cloudwatch, files, error):
    lake.put({"t/a.csv": "n\n1\n"} | files)
    with Stubber(cloudwatch) as stub:
        stub.add_client_error("put_metric_data", "AccessDenied")
        with pytest.raises(error):
            job(sends_metrics=True)
    assert lake.column("n") == [1]


def test_requests_stay_within_cloudwatchs_limits_with_many_tables_of_long_names(cloudwatch):
    counts, sizes = [], []
    cloudwatch.meta.config.disable_request_compression = True
    events = cloudwatch.meta.events
    events.register("provide-client-params", lambda params, **_: counts.append(len(params["MetricData"])))
    events.register("before-send", lambda request, **_: sizes.append(len(request.body)))
    outcomes = [TableOutcome(TableRun(table=f"{'я' * 126}{n}", rows_read=1), ()) for n in range(201)]
    send_metrics(f"s3://bucket/{'я' * 500}", outcomes)
    assert sum(counts) == 5 * 202
    assert max(counts) <= 1000
    assert max(sizes) < 1_000_000
