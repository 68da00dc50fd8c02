"""The scripts, run as Glue runs them: as __main__, among arguments of its own."""

import json
import runpy
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from lakewright.errors import HeldBackError

pytest.importorskip("awsglue", reason="AWS builds its Glue library for Python 3.11 and 3.13 only")
pytestmark = pytest.mark.usefixtures("cluster")

SCRIPTS = Path(__file__).parents[2] / "glue_jobs"
GLUES_OWN = ["--JOB_NAME", "j", "--JOB_RUN_ID", "jr_1", "--job-bookmark-option", "job-bookmark-disable"]


@pytest.fixture
def run_script(monkeypatch, capsys):
    def run(name, **arguments):
        own = [word for key, value in arguments.items() for word in (f"--lakewright_{key}", str(value))]
        monkeypatch.setattr(sys, "argv", [name, *GLUES_OWN, *own, "--tenant-internal", "glue"])
        runpy.run_path(str(SCRIPTS / name), run_name="__main__")
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return run


def test_curate_serves_the_named_tables_or_all_and_rebuilds_on_request(any_lake, run_script):
    def published(**arguments):
        lines = run_script("curate.py", lake=any_lake.address, **arguments)
        return {line["table"]: line["rows_published"] for line in lines}

    any_lake.put({"t/a.csv": "n\n1\n", "u/a.csv": "n\n2\n3\n"})
    assert published(tables="t") == {"t": 1}
    assert published() == {"t": 0, "u": 2}
    assert published(tables="u", rebuild="true") == {"u": 2}


def test_curate_raises_when_a_file_is_refused(lake, run_script):
    lake.put({"t/a.png": b"\x89PNG\r\n\x1a\n" + bytes(100)})
    with pytest.raises(HeldBackError, match=r"t/a\.png"):
        run_script("curate.py", lake=lake.address)


def test_the_example_sees_late_columns_and_keeps_a_partitions_leading_zeros(lake, run_script, tmp_path):
    lake.configure("orders", partition_by=["postcode"])
    lake.load({"orders/a.csv": "order_date,postcode,amount\n2024-01-02,01234,1.10\n2024-01-20,01234,2.20\n"})
    lake.load({"orders/b.csv": "order_date,postcode,amount,city\n2024-02-03,54321,5.00,Graz\n"})
    run_script("example_revenue.py", lake=lake.address, output=tmp_path / "revenue")
    rows = pq.read_table(tmp_path / "revenue").sort_by("month").to_pylist()
    assert [tuple(row.values()) for row in rows] == [
        (date(2024, 1, 1), None, "01234", 2, Decimal("3.30")),
        (date(2024, 2, 1), "Graz", "54321", 1, Decimal("5.00")),
    ]
