import io
from datetime import date, datetime, timedelta

import pyarrow as pa
import pytest
from pyarrow.fs import LocalFileSystem

from lakewright import limits
from lakewright.catalog.definitions import Shape
from lakewright.convert.parquet import PartWriter, Staging, conform
from lakewright.errors import SettingsError
from lakewright.tables.ledger import read_ledger
from tests.lakes import said

TIMES = "id,seen\n1,2026-01-31 23:59:59\n2,2026-02-01 00:00:00\n3,1969-12-31 12:00:00\n4,\n"


def hourly(rows):
    hours = (datetime(2026, 1, 1) + timedelta(hours=n) for n in range(rows))
    return "id,shop,seen\n" + "".join(f"{n},s{n % 2},{at}\n" for n, at in enumerate(hours))


@pytest.mark.parametrize(
    ("transform", "values", "athena_type"),
    [
        ("year", [2026, 2026, 1969], "int"),
        ("month", ["2026-01", "2026-02", "1969-12"], "string"),
        ("day", [date(2026, 1, 31), date(2026, 2, 1), date(1969, 12, 31)], "date"),
    ],
)
def test_a_transform_names_the_folders_and_its_column_stays_in_the_files(
    lake, transform, values, athena_type
):
    name = f"seen_{transform}"
    lake.configure(partition_by=[f"{transform.upper()}( seen )"])
    assert lake.load({"t/a.csv": TIMES}).ok
    assert lake.types() == {"id": "int64", "seen": "timestamp[ms]"}
    assert {row["id"]: row[name] for row in lake.rows()} == dict(enumerate([*map(str, values), None], 1))
    assert lake.query(f"SELECT {name} FROM t ORDER BY id")[name].to_pylist() == [*values, None]
    (table,) = lake.status().tables
    assert (table.partition_by, table.columns[-1].name) == ((f"{transform}(seen)",), name)
    shape = Shape.of("t", "s3://b/t", read_ledger(lake.storage, "t").tables["t"].contract.contract(), ())
    assert [key[:2] for key in shape.keys] == [(name, athena_type)]
    assert [column.name for column in shape.columns] == ["id", "seen", "_source_file"]


def test_rows_whose_source_is_gone_follow_a_new_transform_and_a_correction_replaces_its_rows(lake):
    lake.configure(partition_by=["day(seen)"])
    lake.load({"t/a.csv": "id,seen\n1,2026-01-30\n2,2026-01-31\n"})
    lake.remove("t/a.csv")
    lake.configure(partition_by=["month(seen)"])
    lake.load({"t/b.csv": "id,seen\n3,2026-01-05\n"})
    assert lake.load({"t/b.csv": "id,seen\n3,2026-02-05\n"}).ok
    assert {row["id"]: row["seen_month"] for row in lake.rows()} == {1: "2026-01", 2: "2026-01", 3: "2026-02"}
    assert lake.types() == {"id": "int64", "seen": "date32[day]"}


def test_a_column_that_is_empty_so_far_is_partitioned_once_it_has_dates(lake):
    lake.configure(partition_by=["year(seen)"])
    assert lake.load({"t/a.csv": "id,seen\n1,\n"}).ok
    assert lake.load({"t/b.csv": "id,seen\n2,2026-03-04\n"}).ok
    assert {row["id"]: row["seen_year"] for row in lake.rows()} == {1: None, 2: "2026"}


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ("month(id)", "needs dates, but id is bigint"),
        ("hour(seen)", r"month\(column\)"),
        ("month(sen)", "never had a column sen"),
        ("year(seen)", "the table has such a column"),
    ],
)
def test_a_transform_that_cannot_work_is_an_error_in_the_settings(lake, entry, problem):
    lake.configure(partition_by=[entry])
    with pytest.raises(SettingsError, match=problem):
        lake.load({"t/a.csv": "id,seen,seen_year\n1,2026-01-02,7\n"})
    assert not lake.parts()


@pytest.mark.parametrize(
    ("chosen", "better"),
    [(["seen"], "[month(seen)]"), (["shop", "seen"], "[shop, month(seen)]"), (["id"], "[]")],
)
def test_many_partitions_of_a_few_rows_are_refused_with_a_better_choice(lake, monkeypatch, chosen, better):
    monkeypatch.setattr(limits, "SMALL_PARTITIONS", 100)
    lake.configure(partition_by=chosen)
    report = lake.load({"t/a.csv": hourly(240)})
    assert "240 rows over 240 new partitions" in said(report)
    assert f"partition_by: {better}" in said(report)
    assert not lake.parts()


def test_small_partitions_that_came_over_time_can_be_rebuilt(lake, monkeypatch):
    lake.configure(partition_by=["id"])
    lake.load({"t/a.csv": hourly(20)})
    monkeypatch.setattr(limits, "SMALL_PARTITIONS", 10)
    assert lake.run(rebuild=True).ok


def test_past_the_limit_no_file_is_written(lake, monkeypatch):
    monkeypatch.setattr("lakewright.convert.parquet._File.start", None)
    lake.configure(partition_by=["seen"])
    assert "10,000 partitions. Set `partition_by: [month(seen)]`" in said(
        lake.load({"t/a.csv": hourly(25_000)})
    )


def test_a_writer_leaves_one_part_a_partition_and_keeps_no_closed_files_buffer(tmp_path):
    writer = PartWriter(Staging(LocalFileSystem(), str(tmp_path)), "curated", "t")
    before = pa.total_allocated_bytes()
    for start in (0, 200):
        batch = pa.record_batch(
            {"k": range(200), "n": range(start, start + 200), "_source_file": ["a"] * 200}
        )
        writer.write(pa.table(conform(batch, batch.schema)), ["k"])
    parts = writer.close()
    assert [part.rows for part in parts] == [{"a": 2}] * 200
    assert pa.total_allocated_bytes() - before < limits.MIB


def test_a_failed_upload_fails_the_writer_even_among_many():
    class Full(io.BytesIO):
        def close(self):
            super().close()
            raise OSError("the upload failed")

    class Remote:
        sinks = iter([*(io.BytesIO() for _ in range(29)), Full()])

        def open_output_stream(self, *_, **__):
            return pa.PythonFile(next(self.sinks), "w")

    writer = PartWriter(Staging(Remote(), "staging"), "curated", "t")
    writer.write(pa.table({"k": range(30), "_source_file": pa.array(["a"] * 30).dictionary_encode()}), ["k"])
    with pytest.raises(OSError, match="upload failed"):
        writer.close()
