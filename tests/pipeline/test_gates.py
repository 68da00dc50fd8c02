import subprocess
import sys

import pytest

from lakewright.errors import SettingsError
from tests.lakes import said

UNIQUE = {"type": "expect_column_values_to_be_unique", "column": "id"}
POSITIVE = {"type": "expect_column_values_to_be_between", "column": "qty", "min_value": 0}


def test_a_failed_expectation_holds_the_table_until_a_correction_passes(any_lake):
    any_lake.configure(expectations=[UNIQUE])
    any_lake.load({"t/a.csv": "id,qty\n1,1\n2,2\n"})
    report = any_lake.load({"t/b.csv": "id,qty\n2,0.5\n", "u/a.csv": "id\n1\n1\n"})
    assert "expect_column_values_to_be_unique fails on id" in said(report)
    assert (any_lake.column("id"), any_lake.types()["qty"], len(any_lake.rows("u"))) == ([1, 2], "int64", 2)
    assert any_lake.load({"t/a.csv": "id,qty\n1,1\n"}).ok
    assert sorted(any_lake.column("id")) == [1, 2]


def test_only_incoming_rows_are_quarantined_and_they_keep_their_lines(lake):
    lake.configure(expectations=[UNIQUE | {"on_fail": "quarantine"}], partition_by=["shop"])
    lake.load({"t/a.csv": "id,shop\n1,x\n"})
    (run,) = lake.load({"t/b.csv": "id,shop\n2,x\n3,y\n1,y\n4,x\n"}).tables
    assert sorted(lake.column("id")) == [1, 2, 3, 4]
    assert list(lake.types()) == ["id"]
    assert [(row["_source_file"], row["line"], row["column_name"]) for row in lake.quarantined()] == [
        ("t/b.csv", 4, "id")
    ]
    assert (run.rows_read, run.rows_published, run.rows_quarantined) == (4, 3, 1)


def test_a_hold_looks_at_the_table_without_the_quarantined_rows(lake):
    lake.configure(expectations=[UNIQUE, POSITIVE | {"on_fail": "quarantine"}])
    assert lake.load({"t/a.csv": "id,qty\n1,-1\n1,5\n"}).ok
    assert lake.column("qty") == [5]


def test_a_warning_publishes_and_is_reported(lake):
    lake.configure(
        expectations=[POSITIVE | {"on_fail": "warn"}, {"type": "expect_table_row_count_to_equal", "value": 1}]
    )
    report = lake.load({"t/a.csv": "id,qty\n1,-1\n"})
    assert report.ok
    assert [check.passed for check in report.tables[0].checks] == [False, True]


@pytest.mark.parametrize(
    "mistake", [{"column": "idd"}, {"type": "expect_column_values_to_be_uniq"}, {"mostli": 1}]
)
def test_a_misspelt_expectation_argument_or_column_is_a_settings_error(lake, mistake):
    lake.configure(expectations=[UNIQUE | mistake])
    with pytest.raises(SettingsError, match="Did you mean"):
        lake.load({"t/a.csv": "id,qty\n1,1\n"})
    assert lake.rows() == []


def test_great_expectations_is_not_imported_without_expectations(lake):
    lake.put({"t/a.csv": "id\n1\n"})
    code = "import sys, lakewright\nlakewright.Lake(sys.argv[1]).run()\n"
    code += "print('great_expectations' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, lake.address], text=True) == "False\n"


def test_reading_a_table_again_keeps_the_row_that_was_unique_when_it_arrived(lake):
    sifting = [UNIQUE | {"on_fail": "quarantine"}]
    lake.configure(expectations=sifting)
    lake.load({"t/z.csv": "id,qty\n1,1\n7,1\n7,2\n"})
    lake.load({"t/a.csv": "id,qty\n1,2\n2,2\n"})
    before = lake.rows()
    lake.configure(expectations=sifting, day_first=True)
    lake.run()
    assert lake.rows() == before
    assert [(row["id"], row["qty"]) for row in before] == [(1, 1), (2, 2)]


def test_reading_a_table_again_does_not_swap_a_published_row_for_its_duplicate(lake):
    lake.configure(expectations=[UNIQUE | {"on_fail": "quarantine"}])
    for files in ({"t/a.csv": "id,qty\n1,1\n"}, {"t/b.csv": "id,qty\n1,5\n"}, {"t/a.csv": "id,qty\n1,7\n"}):
        lake.load(files)
    assert lake.run(rebuild=True).ok
    assert lake.column("qty") == [7]


def test_a_correction_that_fails_in_every_row_replaces_nothing(lake):
    lake.configure(expectations=[POSITIVE | {"on_fail": "quarantine"}])
    lake.load({"t/a.csv": "id,qty\n1,1\n"})
    assert "in every row" in said(lake.load({"t/a.csv": "id,qty\n1,-1\n"}))
    assert lake.column("qty") == [1]


def test_in_mode_latest_a_good_file_follows_one_that_was_held(lake):
    lake.configure(mode="latest", expectations=[POSITIVE])
    lake.load({"t/jan.csv": "id,qty\n1,1\n"})
    lake.put({"t/mar.csv": "id,qty\n1,-3\n"})
    assert [lake.run().ok, lake.run().ok] == [False, False]
    assert lake.load({"t/apr.csv": "id,qty\n1,4\n"}).ok
    assert lake.column("qty") == [4]
