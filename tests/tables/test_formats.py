"""One suite for both table formats: a table behaves the same in each, and can change between them."""

import pytest

from tests.lakes import said, workbook
from tests.tables.readers import FORMATS, by_others

FILES = {"t/a.csv": "k,at,n\nx,2024-01-02 03:04:05,1\ny,2024-02-03 00:00:00,2\n", "t/b.csv": "k,at,n\nx,,3\n"}
PARTITIONINGS = pytest.mark.parametrize("partition_by", [[], ["k"], ["month(at)"]], ids=str)


@pytest.fixture(params=FORMATS)
def table_format(request):
    return request.param


def numbers(lake, table="t"):
    """The column n, on which Lakewright and other readers must agree."""
    ours = lake.query(f"SELECT n FROM {table} ORDER BY n")["n"].to_pylist()
    assert sorted(row["n"] for row in by_others(lake, table)) == ours
    return ours


@PARTITIONINGS
def test_a_table_follows_its_files(any_lake, table_format, partition_by):
    lake = any_lake
    lake.configure(table_format=table_format, partition_by=partition_by)
    assert (lake.load(FILES).ok, numbers(lake)) == (True, [1, 2, 3])
    assert (lake.load({"t/b.csv": "k,at,n\nz,,4\n"}).ok, numbers(lake)) == (True, [1, 2, 4])
    assert (lake.load({"t/c.csv": "k,at,n,m\nx,,0.5,new\n"}).ok, numbers(lake)) == (True, [0.5, 1, 2, 4])
    assert (lake.forget("t/a.csv").ok, numbers(lake)) == (True, [0.5, 4])
    assert (lake.forget("t/b.csv", "t/c.csv").ok, numbers(lake)) == (True, [])
    assert (lake.load({"t/d.csv": "k,at,n\nx,,5\n"}).ok, numbers(lake)) == (True, [5])


def test_small_parts_are_joined_and_keep_their_order(lake, table_format):
    lake.configure(table_format=table_format)
    for n in range(7):
        lake.load({f"t/{n}.csv": f"at,n\n2024-01-02 03:04:05,{n}\n"})
    assert lake.query("SELECT n FROM t")["n"].to_pylist() == numbers(lake) == list(range(7))
    assert lake.status().tables[0].parts == 3


def test_an_idle_run_changes_nothing(lake, table_format):
    lake.configure(table_format=table_format)
    lake.load(FILES)
    before = [each for each in lake.storage.entries("") if "/holds/" not in each.path]
    assert lake.run().ok
    assert [each for each in lake.storage.entries("") if "/holds/" not in each.path] == before


def test_a_lost_part_is_made_again(lake, table_format):
    lake.configure(table_format=table_format)
    lake.load(FILES)
    lake.storage.delete(lake.parts() + lake.parts("t/data", "iceberg"))
    assert (lake.run().ok, numbers(lake)) == (True, [1, 2, 3])


def test_expectations_judge_the_stored_rows_too(lake, table_format):
    unique = {"type": "expect_column_values_to_be_unique", "column": "at"}
    lake.configure(table_format=table_format, expectations=[unique], partition_by=["k"])
    lake.load(FILES)
    assert not lake.load({"t/c.csv": "k,at,n\nz,2024-01-02 03:04:05,9\n"}).ok
    assert numbers(lake) == [1, 2, 3]


def test_a_model_reads_one_format_and_is_kept_in_it(lake, table_format):
    lake.write_settings(f"defaults: {{table_format: {table_format}}}")
    lake.storage.write("models/m.sql", b'SELECT k, max("at") AS last, sum(n)::bigint AS n FROM t GROUP BY k')
    assert (lake.load(FILES).ok, numbers(lake, "m")) == (True, [2, 4])
    assert (lake.load({"t/b.csv": "k,at,n\ny,,4\n"}).ok, numbers(lake, "m")) == (True, [1, 6])
    assert {each.table_format for each in lake.status().tables} == {table_format}
    assert "<html" in lake.report()
    lake.storage.delete(["models/m.sql"])
    assert (lake.run().ok, lake.parts("m"), lake.parts("m", "iceberg")) == (True, [], [])


@PARTITIONINGS
def test_a_keyed_table_and_its_history_follow_the_log(lake, table_format, partition_by):
    (other,) = set(FORMATS) - {table_format}
    keyed = {"key": ["id"], "order_by": "seen", "history": True, "partition_by": partition_by}
    header = "id,k,at,seen,n\n"
    lake.configure(table_format=table_format, **keyed)
    lake.load({"t/a.csv": f"{header}1,x,2024-01-02,2024-05-01,1\n2,y,2024-02-02,2024-05-01,2\n"})
    assert lake.load({"t/b.csv": f"{header}1,y,2024-02-03,2024-05-02,3\n"}).ok
    assert (numbers(lake), numbers(lake, "t_history")) == ([2, 3], [1, 2, 3])
    assert {each.table_format for each in lake.status().tables} == {table_format}
    lake.remove("t/a.csv")
    lake.configure(table_format=other, **keyed)
    assert (lake.run().ok, numbers(lake), numbers(lake, "t_history")) == (True, [2, 3], [1, 2, 3])
    assert (lake.forget("t/b.csv").ok, numbers(lake), numbers(lake, "t_history")) == (True, [1, 2], [1, 2])


def test_a_key_can_be_set_and_removed_after_the_sources_have_expired(lake, table_format):
    lake.configure(table_format=table_format)
    lake.load(FILES)
    lake.remove(*FILES)
    lake.configure(table_format=table_format, key=["k"])
    assert (lake.run().ok, numbers(lake)) == (True, [2, 3])
    lake.configure(table_format=table_format, key=[])
    assert (lake.run().ok, numbers(lake)) == (True, [1, 2, 3])


def test_a_table_that_leaves_the_lake_leaves_no_file(lake, table_format):
    lake.configure(table_format=table_format)
    lake.load({"t/a.xlsx": workbook(one=[["n"], [1]], two=[["n"], [2]])})
    assert numbers(lake, "t_two") == [2]
    lake.forget("t/a.xlsx")
    assert lake.storage.entries("curated") + lake.storage.entries("iceberg") == []


@PARTITIONINGS
def test_a_change_of_format_keeps_the_rows_of_expired_sources(any_lake, table_format, partition_by):
    lake, (other,) = any_lake, set(FORMATS) - {table_format}
    lake.configure(table_format=table_format, partition_by=partition_by)
    lake.load(FILES)
    sql = 'SELECT k, "at", n, _source_file FROM t ORDER BY n'
    before = lake.query(sql)
    lake.remove(*FILES)
    lake.configure(table_format=other, partition_by=partition_by)
    assert [each.change for each in lake.status().pending] == ["settings"]
    assert f"table format is now {other}" in said(lake.run())
    assert (lake.query(sql), numbers(lake)) == (before, [1, 2, 3])
    assert lake.storage.entries({"folders": "curated", "iceberg": "iceberg"}[table_format]) == []
    assert (lake.load({"t/c.csv": "k,at,n\nx,,0.5\n"}).ok, numbers(lake)) == (True, [0.5, 1, 2, 3])
