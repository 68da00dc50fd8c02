"""Keyed tables, as a user meets them."""

import itertools
import json
from datetime import date

import pytest

from lakewright.derive import tasks
from lakewright.errors import SettingsError, StorageError
from lakewright.tables.ledger import read_ledger
from lakewright.tables.version import versions_of
from tests.commands import lakewright
from tests.faults import Crash, run_with_fault
from tests.lakes import TrialLake, said, workbook

LOG = "_lakewright/log"
FIRST = {"t/2026-01-01.csv": "id,v,state\n1,1,new\n2,1,new\n3,1,new\n"}
SECOND = {"t/2026-01-02.csv": "id,v,state\n1,2,new\n2,2,paid\n3,2,gone\n4,2,new\n,2,lost\n"}
SETTINGS = {"key": ["id"], "order_by": "v", "delete_when": {"state": "gone"}, "history": True}


def states(lake, table="t"):
    return sorted((row["id"], row["state"]) for row in lake.rows(table))


def counts(report):
    run = report.tables[0]
    return run.rows_inserted, run.rows_updated, run.rows_deleted, run.rows_unchanged


def test_a_run_counts_the_keys_that_changed_and_names_its_files(any_lake):
    any_lake.configure(**SETTINGS)
    assert counts(any_lake.load(FIRST)) == (3, 0, 0, 0)
    report = any_lake.load(SECOND)
    assert counts(report) == (1, 1, 1, 1)
    assert report.tables[0].sources == tuple(SECOND)
    assert states(any_lake) == [(1, "new"), (2, "paid"), (4, "new")]
    assert [(row["code"], "lost" in row["row_text"]) for row in any_lake.quarantined()] == [
        ("null_key", True)
    ]
    assert counts(any_lake.forget(*SECOND)) == (1, 1, 1, 0)
    assert states(any_lake) == [(1, "new"), (2, "new"), (3, "new")]
    assert any_lake.quarantined() == []


def test_the_summary_shows_the_counts_and_a_dry_run_changes_nothing(lake):
    lake.configure(**SETTINGS)
    lake.load(FIRST)
    lake.put(SECOND)
    before = lake.everything()
    assert (
        "1 inserted, 1 updated, 1 deleted, 1 unchanged" in lakewright("run", lake.address, "--dry-run").stdout
    )
    assert lake.everything() == before


def test_a_key_is_set_changed_and_removed_after_the_sources_have_gone(lake):
    lake.configure(partition_by=["state"], on_duplicate_file="load")
    lake.load(FIRST | SECOND)
    every_row = sorted(map(str, lake.rows()))
    lake.remove(*FIRST, *SECOND)
    for key, rows in ((["id"], 4), (["id", "state"], 6), (["v"], 2), ([], 8)):
        lake.configure(partition_by=["state"], on_duplicate_file="load", key=key)
        assert lake.run().ok
        assert len(lake.rows()) == rows
    assert sorted(map(str, lake.rows())) == every_row
    assert lake.quarantined() == lake.parts(zone=LOG) == []


@pytest.mark.parametrize("options", [{}, {"rebuild": True}])
def test_a_key_that_goes_missing_from_the_settings_brings_no_older_row_back(lake, options):
    lake.configure(key=["id"])
    lake.load(FIRST | SECOND)
    lake.write_settings("")
    (refusal,) = lake.run(**options).refusals
    assert (refusal.code, refusal.diagnostic.values["rows"]) == ("key_removed", 3)
    assert sorted(lake.column("id")) == [1, 2, 3, 4]
    lake.forget(*FIRST)
    assert lake.run().ok


@pytest.mark.parametrize("before", [{}, {"partition_by": ["state"]}, {"key": ["id", "v"]}])
def test_the_first_run_with_a_key_counts_against_the_rows_that_were_there(lake, before):
    lake.configure(**before)
    lake.load(FIRST | {"t/2026-01-02.csv": "id,v,state\n1,2,paid\n"})
    lake.configure(**before | {"key": ["id"]})
    report = lake.load({"t/2026-01-03.csv": "id,v,state\n1,2,paid\n2,1,new\n3,2,paid\n4,1,new\n"})
    assert counts(report) == (1, 1, 1, 2)
    assert states(lake) == [(1, "paid"), (2, "new"), (3, "paid"), (4, "new")]


def test_the_last_line_of_a_file_wins_whatever_its_partition(lake):
    lake.configure(key="id", partition_by=["state"])
    lake.load({"t/a.csv": "id,state\n1,a\n2,b\n1,b\n2,a\n1,a\n2,b\n"})
    assert states(lake) == [(1, "a"), (2, "b")]


def test_a_small_change_opens_no_old_part_of_the_log_and_leaves_other_parts_alone(lake, monkeypatch):
    lake.configure(key=["id"], order_by="v")
    lake.load(FIRST)
    lake.load({"t/2026-01-02.csv": "id,v,state\n7,1,new\n8,1,new\n"})
    old_log, (untouched, _) = lake.parts(zone=LOG), lake.parts()
    opened, batches = [], tasks.PartFile.batches
    monkeypatch.setattr(
        tasks.PartFile, "batches", lambda file, *more: opened.append(file.path) or batches(file, *more)
    )
    lake.load({"t/2026-01-03.csv": "id,v,state\n8,2,paid\n"})
    assert opened
    assert not [path for path in opened if path.endswith((*old_log, untouched))]
    assert untouched in lake.parts()


def test_snapshots_give_the_present_and_its_history(lake):
    lake.configure(key=["id"], mode="latest", path_columns="{day}.csv", order_by="day", history=True)
    for month, rows in ((1, "1,a\n2,a\n"), (2, "1,a\n2,a\n"), (4, "1,b\n2,a\n"), (3, "1,b\n")):
        assert lake.load({f"t/2026-0{month}-01.csv": f"id,state\n{rows}"}).ok
    assert states(lake) == [(1, "b"), (2, "a")]
    spans = lake.query("SELECT id, month(_valid_from), month(_valid_to) FROM t_history ORDER BY ALL")
    assert [tuple(row.values()) for row in spans.to_pylist()] == [
        (1, 1, 3),
        (1, 3, None),
        (2, 1, 3),
        (2, 4, None),
    ]
    lake.configure(mode="latest", path_columns="{day}.csv")
    assert [each.change for each in lake.status().pending if not each.file] == ["settings"]
    assert lake.run().ok
    assert lake.column("day") == [date(2026, 4, 1)] * 2


def test_snapshots_that_overwrite_one_name_all_count(lake):
    lake.configure(key=["id"], mode="latest", order_by="v", history=True, on_overwrite="add")
    for rows in ("1,1,a\n2,1,a\n", "1,2,b\n2,1,a\n", "1,3,c\n"):
        assert lake.load({"t/all.csv": f"id,v,state\n{rows}"}).ok
    assert states(lake) == [(1, "c")]
    assert len(set(lake.column("_source_file", "t_history"))) == 3
    assert states(lake, "t_history") == [(1, "a"), (1, "b"), (1, "c"), (2, "a")]


@pytest.mark.parametrize("content", ["state,v\nnew,2\nnew,3\n", "id,v,state\n,2,new\n,3,new\n"])
def test_a_snapshot_without_keys_deletes_nothing(lake, content):
    lake.configure(key=["id"], mode="latest")
    lake.load(FIRST)
    assert not lake.load({"t/2026-01-02.csv": content}).ok
    assert len(lake.rows()) == 3


def test_the_history_compares_nested_values_and_may_go_by_the_time_of_loading(lake):
    lake.configure(key=["id"], metadata=["loaded_at"], order_by="_loaded_at", history=True)
    values = [[{"a": 1}], [{"a": 1}], [{"a": 2}], [{"a": 2}, {"a": None}], [{"a": 2}, {"a": None}], None]
    for number, tags in enumerate(values):
        lake.load(
            {
                f"t/{number}.jsonl": "\n".join(
                    json.dumps({"id": id_, "tags": tags}) for id_ in (1, 10 + number)
                )
            }
        )
    found = lake.query("SELECT tags FROM t_history WHERE id = 1 ORDER BY _valid_from")["tags"].to_pylist()
    assert found == [values[0], values[2], values[3], None]


def test_the_history_goes_with_its_setting_and_shares_no_name(lake):
    lake.configure(**SETTINGS)
    lake.load(FIRST)
    assert "claim the same table name" in said(lake.load({"t_history/a.csv": "id,state\n9,other\n"}))
    lake.configure(key=["id"])
    lake.run(tables=["t"])
    assert lake.run().ok
    assert states(lake, "t_history") == [(9, "other")]
    lake.configure(**SETTINGS)
    assert [each.code for each in lake.run().refusals] == ["history_table_taken"]


def test_a_worksheet_named_history_holds_the_table_back(lake):
    lake.configure(**SETTINGS)
    lake.load(FIRST)
    rows = [["id", "v", "state"], [1, 2, "paid"]]
    assert "history" in said(report := lake.load({"t/a.xlsx": workbook(main=rows, history=rows)}))
    assert not report.ok


def test_dropping_a_column_takes_its_values_out_of_the_log_and_the_history(lake):
    lake.configure(key=["id"], order_by="v", history=True)
    lake.load(FIRST | SECOND)
    lake.remove(*FIRST, *SECOND)
    lake.configure(key=["id"], order_by="v", history=True, drop=["state"])
    assert lake.run().ok
    stored = [lake.rows(), lake.rows("t_history"), lake.rows(zone=LOG), lake.quarantined()]
    assert all(stored)
    assert not any(word in str(stored) for word in ("paid", "lost"))


@pytest.mark.parametrize("folder", ["curated/t", "curated/t_history", "quarantine/t"])
def test_a_lost_part_is_made_again_from_the_log(lake, folder):
    lake.configure(**SETTINGS)
    lake.load(FIRST | SECOND)
    before = bare(lake)
    lake.remove(*FIRST, *SECOND)
    lake.storage.clear(folder)
    assert lake.run().ok
    assert bare(lake) == before


def test_a_lost_part_of_the_log_is_read_again_or_holds_the_table_back(lake):
    lake.configure(**SETTINGS)
    lake.load(FIRST | SECOND)
    before = bare(lake)
    lake.storage.clear(LOG)
    assert lake.run().ok
    assert bare(lake) == before
    lake.storage.clear(LOG)
    lake.remove(*FIRST)
    assert [each.code for each in lake.run().refusals] == ["part_missing"]
    assert bare(lake)[:3] == before[:3]


@pytest.mark.parametrize(
    ("cells", "given"), [("TRUE false", "true"), ("1 0", "1"), ("NO YES", "NO"), ("07 7", "07")]
)
def test_delete_when_is_read_as_a_cell_of_its_column(lake, cells, given):
    lake.write_settings(f"tables: {{t: {{key: id, delete_when: {{flag: {given}}}}}}}")
    assert lake.load({"t/a.csv": "id,flag\n1,{}\n2,{}\n".format(*cells.split())}).ok
    assert lake.column("id") == [2]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"key": ["idd"]}, "Did you mean id"),
        ({"order_by": "v"}, "order_by needs a key"),
        ({"key": ["id"], "history": True}, "history needs order_by"),
        ({"key": ["id"], "delete_when": {"state": "a", "v": "1"}}, "delete_when"),
    ],
)
def test_settings_that_cannot_work_are_errors(lake, settings, words):
    lake.configure(**settings)
    with pytest.raises(SettingsError, match=words):
        lake.load(FIRST)


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ("defaults: {key: [sku]}", "key_column_unusable"),
        ("tables: {t: {key: [id], drop: [id]}}", "key_column_unusable"),
        ("tables: {t: {key: [id], order_by: state}}", "order_by_text"),
        ("tables: {t: {key: [id], delete_when: {v: D}}}", "delete_value_unfit"),
    ],
)
def test_columns_that_cannot_serve_hold_the_table_back(lake, settings, code):
    lake.write_settings(settings)
    assert [each.code for each in lake.load(FIRST).refusals] == [code]
    assert lake.rows() == []


def test_a_bad_row_leaves_the_older_one_and_the_run_says_so(lake):
    lake.configure(key=["id"])
    lake.load(FIRST)
    assert "keeps its older one" in said(lake.load({"t/2026-01-02.csv": "id,v,state\n1,x,paid\n2,2,paid\n"}))
    assert states(lake) == [(1, "new"), (2, "paid"), (3, "new")]


def test_expectations_judge_neither_older_rows_nor_deletes(lake):
    known = {"type": "expect_column_values_to_be_in_set", "column": "state", "value_set": ["new", "paid"]}
    lake.configure(**SETTINGS, expectations=[known])
    assert lake.load({"t/0.csv": "id,v,state\n1,0,odd\n"} | FIRST | SECOND).ok
    assert not lake.load({"t/1.csv": "id,v,state\n1,9,odd\n"}).ok
    assert states(lake) == [(1, "new"), (2, "paid"), (4, "new")]


@pytest.mark.parametrize(
    "rule",
    [
        {"type": "expect_column_values_to_be_in_set", "value_set": ["a", "b", "c"]},
        {"type": "expect_column_values_to_be_unique"},
    ],
)
def test_a_quarantined_row_gives_way_to_the_last_good_one(lake, rule):
    rule = rule | {"column": "state", "on_fail": "quarantine"}
    bad = "odd" if "value_set" in rule else "a"
    lake.configure(key=["id"], delete_when={"state": "gone"}, expectations=[rule])
    lake.load({"t/1.csv": "id,state\n1,a\n2,b\n"})
    assert lake.load({"t/2.csv": f"id,state\n2,c\n2,{bad}\n2,{bad}\n3,gone\n4,gone\n"}).ok
    assert states(lake) == [(1, "a"), (2, "c")]
    assert [row["line"] for row in lake.quarantined()] == [3, 4]


def notice(cellar_id, modified, celex):
    uri = f"<URI><IDENTIFIER>{cellar_id}</IDENTIFIER></URI>" if cellar_id else ""
    return (
        f'<NOTICE decoding="eng"><WORK>{uri}<ID_CELEX><VALUE>{celex}</VALUE></ID_CELEX>'
        f"<LASTMODIFICATIONDATE><VALUE>{modified}T10:00:00.000+01:00</VALUE></LASTMODIFICATIONDATE></WORK></NOTICE>"
    )


def test_two_harvests_of_a_notice_give_the_later_one_and_a_notice_without_an_id_stays(lake):
    lake.load({"t/a.xml": notice("x", "2026-02-01", "later"), "t/b.xml": notice("", "2026-01-01", "one")})
    report = lake.load(
        {"t/c.xml": notice("x", "2026-01-01", "earlier"), "t/d.xml": notice("", "2026-01-01", "two")}
    )
    assert counts(report) == (1, 0, 0, 1)
    assert sorted(lake.column("celex")) == ["later", "one", "two"]
    lake.forget("t/b.xml")
    assert sorted(lake.column("celex")) == ["later", "two"]
    lake.remove("t/a.xml", "t/b.xml", "t/c.xml", "t/d.xml")
    lake.configure(rename={"cellar_id": "id"})
    assert lake.run().ok
    assert sorted(lake.column("celex")) == ["later", "two"]
    lake.configure(key=[], rename={"cellar_id": "id"})
    lake.run()
    assert sorted(lake.column("celex")) == ["earlier", "later", "two"]


def bare(lake):
    zones = (lake.rows(), lake.rows("t_history"), lake.quarantined(), lake.rows(zone=LOG))
    return [sorted(map(str, rows)) for rows in zones]


def queried(lake):
    """The tables as their readers see them."""
    tables = versions_of(lake.storage, read_ledger(lake.storage, "t"))
    return [sorted(str(row) for batch in each.scan() for row in batch.to_pylist()) for each in tables]


@pytest.mark.parametrize(
    ("before", "after", "error"),
    [(SETTINGS, SETTINGS, Crash), ({}, {"key": ["id"]}, StorageError)],
    ids=["a crash in a change", "a full disk when a key is set"],
)
def test_after_a_fault_at_any_write_the_next_run_gives_the_tables_of_an_undisturbed_one(
    tmp_path, before, after, error
):
    calm = TrialLake(tmp_path / "calm")
    calm.configure(**before)
    calm.load(FIRST)
    calm.configure(**after)
    calm.put(SECOND)
    start, old = calm.everything(), queried(calm)
    assert calm.run().ok
    new, wanted, seen = queried(calm), bare(calm), []
    for moment in itertools.count(0, 2 if error is Crash else 1):
        lake = TrialLake(tmp_path / str(moment))
        for path, content in start.items():
            lake.storage.write(path, content)
        if not run_with_fault(lake, moment, error):
            break
        seen.append([old, new].index(queried(lake)))
        assert lake.run(wait_seconds=0).ok
        assert bare(lake) == wanted
        assert lake.storage.entries("_lakewright/staging") == []
    assert seen == sorted(seen)
    assert set(seen) == {0, 1}
