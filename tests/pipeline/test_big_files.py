"""Files that are split over tasks and row groups, at a scale made small."""

import gzip
from decimal import Decimal

import pyarrow.parquet as pq
import pytest

from lakewright.convert import parquet
from lakewright.convert import task as kernel
from lakewright.pipeline import conversion
from lakewright.read import unpack
from lakewright.read.delimited import chunks, reader
from tests.lakes import said

ROWS = 3_000


@pytest.fixture(autouse=True)
def tasks(monkeypatch):
    """Record each task that runs."""
    monkeypatch.setattr(conversion, "_SMALLEST_TASK", 12_000)
    monkeypatch.setattr(conversion, "_LARGEST_TASK", 12_000)
    monkeypatch.setattr(conversion, "_FILE_OVERHEAD", 0)
    for module in (reader, chunks):
        monkeypatch.setattr(module, "BLOCK_BYTES", 2_000)
    monkeypatch.setattr(kernel, "ROW_GROUP_BYTES", 3_000)
    ran = []
    monkeypatch.setattr(conversion, "convert", lambda task: ran.append(task) or kernel.convert(task))
    return ran


def numbered(last="", cell="plain"):
    return "n,v,text\n" + "".join(f"{n},{n},{cell}\n" for n in range(ROWS)) + last


def test_a_clean_file_is_read_once_in_spans_and_keeps_its_order(lake, tasks):
    lake.load({"t/a.csv": numbered()})
    assert len(tasks) > 2
    assert all(task.splits[0].span and task.write_plan is None for task in tasks)
    assert lake.column("n") == list(range(ROWS))


@pytest.mark.parametrize(("last", "kind"), [("0.5", Decimal), ("007", str)])
def test_a_last_value_that_proves_the_guess_wrong_retypes_every_part(lake, last, kind):
    lake.load({"t/a.csv": numbered(f"{ROWS},{last},x\n")})
    assert lake.types()
    assert lake.column("v") == [*map(kind, range(ROWS)), kind(last)]


def test_quoted_line_breaks_and_a_closing_total_survive_splitting(lake):
    total = sum(range(ROWS))
    lake.load({"t/a.csv": numbered(f"Total,{total},\n", '"1,2,a\n3,4,b"')})
    assert set(lake.column("text")) == {"1,2,a\n3,4,b"}
    assert lake.column("n") == list(range(ROWS))
    assert [row["line"] for row in lake.quarantined()] == [2 * ROWS + 2]


def test_bad_rows_in_late_spans_have_their_true_lines(lake):
    lake.load({"t/first.csv": "n,v,text\n1,1,x\n"})
    lake.load({"t/a.csv": numbered("1,lots,x\n1,2,3,4\n5,5,x\n")})
    assert [row["line"] for row in lake.quarantined()] == [ROWS + 2, ROWS + 3]


def test_a_file_that_breaks_off_after_rows_were_written_leaves_none_behind(lake):
    lake.load({"t/a.csv": "n,v,text\n1,1,x\n", "t/b.csv.gz": gzip.compress(numbered().encode())[:-20]})
    assert lake.column("_source_file") == ["t/a.csv"]


def test_a_large_compressed_file_is_unpacked_once_to_hash_it_and_once_to_read_it(lake, monkeypatch):
    monkeypatch.setattr(unpack, "MIB", 100)
    monkeypatch.setattr(reader, "_WORTH_A_THREAD", 100)
    monkeypatch.setattr(kernel, "BLOCK_BYTES", 100)
    verified = []
    real = unpack._verified
    monkeypatch.setattr(unpack, "_verified", lambda *given: verified.append(given[0].name) or real(*given))
    packed = gzip.compress(numbered().encode())
    report = lake.load({"t/a.csv.gz": packed, "u/cut.csv.gz": packed[:-20]})
    assert lake.column("n") == list(range(ROWS))
    assert set(verified) == {"u/cut.csv.gz"}
    assert "damaged" in said(report)


@pytest.mark.parametrize(
    "settings",
    [{}, {"key": ["n"]}, {"expectations": [{"type": "expect_column_values_to_be_unique", "column": "n"}]}],
)
def test_rows_that_scatter_over_many_partitions_end_in_one_gzip_part_each(lake, monkeypatch, settings):
    monkeypatch.setattr(parquet, "_OPEN_FILES", 2)
    lake.configure(partition_by=["shop"], **settings)
    text = "n,shop\n" + "".join(f"{n},s{n % 5}\n" for n in range(ROWS)) + f"{ROWS},alone\n"
    report = lake.load({"t/a.csv": text})
    assert report.ok
    found = {row["n"]: row["shop"] for row in lake.rows()}
    assert found == {n: f"s{n % 5}" for n in range(ROWS)} | {ROWS: "alone"}
    footers = [pq.read_metadata(lake.storage.locate(path)) for path in lake.parts()]
    assert [each.row_group(0).column(0).compression for each in footers] == ["GZIP"] * 6
    if "key" not in settings:
        assert report.tables[0].bytes_out == sum(len(lake.storage.read(path)) for path in lake.parts())
