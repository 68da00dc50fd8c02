import subprocess
import sys
from random import Random

import pytest

from lakewright.errors import SettingsError
from lakewright.quality.earlier import Earlier
from tests.lakes import TrialLake, said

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


def test_great_expectations_is_not_imported_for_the_commonest_expectations(lake):
    lake.configure(expectations=[UNIQUE, POSITIVE | {"column": "id"}])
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


def details(report):
    return [check.detail for table in report.tables for check in table.checks]


@pytest.mark.parametrize("settings", [{}, {"table_format": "iceberg"}, {"partition_by": ["qty"]}])
def test_rules_about_single_rows_judge_only_new_rows_and_a_share_all(lake, settings):
    pattern = {"type": "expect_column_values_to_match_regex", "column": "id", "regex": r"\d"}
    rules = [POSITIVE | {"on_fail": "quarantine"}, pattern, UNIQUE, POSITIVE | {"mostly": 0.9}]
    lake.configure(expectations=rules, **settings)
    lake.load({"t/a.csv": "id,qty\n1,1\n2,1\n3,-1\n"})
    assert details(lake.load({"t/b.csv": "id,qty\n4,-2\n5,1\n"})) == [
        "1 of 2 new rows failed, such as -2",
        "0 of 1 new rows failed",
        "0 of 1 new or matching rows failed",
        "0 of 3 rows failed",
    ]
    assert [(row["_source_file"], row["line"]) for row in lake.quarantined()] == [
        ("t/a.csv", 4),
        ("t/b.csv", 2),
    ]


def test_a_changed_rule_judges_stored_rows_whose_file_has_gone(lake):
    lake.configure(expectations=[POSITIVE])
    lake.load({"t/a.csv": "id,qty\n1,1\n"})
    lake.remove("t/a.csv")
    lake.configure(expectations=[POSITIVE | {"min_value": 2}])
    assert "1 of 2 rows failed" in said(lake.load({"t/b.csv": "id,qty\n2,5\n"}))


def test_an_inherited_rule_judges_the_stored_rows_when_its_column_first_comes(lake):
    lake.write_settings("defaults: {expectations: [{type: expect_column_values_to_not_be_null, column: n}]}")
    assert lake.load({"t/a.csv": "id,qty\n1,1\n"}).ok
    assert "1 of 2 rows failed" in said(lake.load({"t/b.csv": "id,qty,n\n2,5,1\n"}))


def test_stored_rows_are_judged_again_when_their_type_widens(lake):
    short = {"type": "expect_column_value_lengths_to_be_between", "column": "qty", "max_value": 3}
    lake.configure(expectations=[short])
    assert lake.load({"t/a.csv": "id,qty\n1,100\n"}).ok
    assert "such as 100.0" in said(lake.load({"t/b.csv": "id,qty\n2,0.5\n"}))


def test_a_warning_lasts_as_long_as_its_rows(lake):
    lake.configure(expectations=[POSITIVE | {"on_fail": "warn"}])
    lake.load({"t/a.csv": "id,qty\n1,1\n"})
    assert details(lake.load({"t/b.csv": "id,qty\n2,-1\n"})) == ["1 of 1 new rows failed, such as -1"]
    assert details(lake.load({"t/c.csv": "id,qty\n3,1\n"})) == ["1 of 3 rows failed, such as -1"]
    assert details(lake.load({"t/b.csv": "id,qty\n2,1\n"})) == ["0 of 3 rows failed"]


def test_mostly_is_a_share_of_the_whole_table_also_after_a_forget(lake):
    lake.configure(expectations=[POSITIVE | {"mostly": 0.5}])
    lake.load({"t/a.csv": "id,qty\n1,1\n2,1\n"})
    assert lake.load({"t/b.csv": "id,qty\n3,-1\n4,-1\n"}).ok
    lake.forget("t/a.csv")
    assert not lake.load({"t/c.csv": "id,qty\n5,1\n"}).ok


@pytest.mark.parametrize("way", ["forget", "correction", "no key"])
def test_an_older_row_of_a_key_is_judged_when_it_comes_back(lake, way):
    lake.configure(key=["id"], expectations=[POSITIVE])
    assert lake.load({"t/1.csv": "id,qty\n1,-1\n", "t/2.csv": "id,qty\n1,1\n"}).ok
    assert details(lake.load({"t/3.csv": "id,qty\n3,1\n"})) == ["0 of 1 new rows failed"]
    if way == "forget":
        lake.forget("t/2.csv")
    elif way == "correction":
        lake.put({"t/2.csv": "id,qty\n2,1\n"})
    else:
        lake.configure(key=[], expectations=[POSITIVE])
    assert "such as -1" in said(lake.load({"t/4.csv": "id,qty\n4,1\n"}))


def test_a_failing_row_that_a_stored_one_supersedes_is_not_quarantined(lake):
    lake.configure(key=["id"], order_by="v", expectations=[POSITIVE | {"on_fail": "quarantine"}])
    lake.load({"t/1.csv": "id,v,qty\n1,5,1\n"})
    assert details(lake.load({"t/2.csv": "id,v,qty\n2,5,1\n"})) == ["0 of 1 new rows failed"]
    assert lake.load({"t/3.csv": "id,v,qty\n1,4,-1\n2,6,-1\n"}).ok
    assert [row["line"] for row in lake.quarantined()] == [3]


def history(lake, seed):
    """Give what a lake holds and reports after each of some random loads, corrections, forgets and rules."""
    random = Random(seed)
    keys = random.choice([{}, {}, {"key": ["id"]}, {"key": ["id"], "order_by": "v"}])
    for step in range(9):
        if step == 0 or random.random() < 0.1:
            rules = [POSITIVE, UNIQUE | {"column": "code"}]
            rules = [each | {"on_fail": random.choice(["hold", "warn", "quarantine"])} for each in rules]
            lake.configure(expectations=rules, on_duplicate_file="load", **keys)
        name, rows = f"t/{random.randrange(5)}.csv", random.randint(1, 3)
        cells = ([random.randrange(*span) for span in ((6,), (4,), (-1, 9), (25,))] for _ in range(rows))
        report = lake.load(
            {name: "id,v,qty,code\n" + "".join(f"{str(row)[1:-1]}\n" for row in cells).replace(" ", "")}
        )
        if not report.ok:
            lake.remove(name)
        elif random.random() < 0.2:
            lake.forget(name)
        checks = [check.passed for table in report.tables for check in table.checks]
        yield report.ok, checks, sorted(map(repr, lake.rows())), sorted(map(repr, lake.quarantined()))


@pytest.mark.parametrize("seed", range(4))
def test_judging_only_new_rows_gives_what_judging_all_gives(tmp_path, monkeypatch, seed):
    found = list(history(TrialLake(tmp_path / "new"), seed))
    monkeypatch.setattr(Earlier, "covers", lambda *_: False)
    assert found == list(history(TrialLake(tmp_path / "all"), seed))
