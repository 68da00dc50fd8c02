"""What goes wrong in a series of exports, and what the run says of it."""

import pytest

from lakewright import Lake
from lakewright.errors import UsageError
from tests.lakes import said, workbook


def export(*numbers, header="invoice,customer,amount"):
    return f"{header}\n" + "".join(f'INV-{number},Acme,"1,00{number}.50"\n' for number in numbers)


@pytest.mark.parametrize(
    "content",
    [
        export(1, 2) + "TOTAL,,9999.00\n",
        workbook(
            S=[["invoice", "customer", "amount"], ["INV-1", "a", 1], ["INV-2", "b", 2], ["TOTAL", None, 9]]
        ),
    ],
    ids=["csv", "workbook"],
)
def test_a_total_that_an_edit_left_stale_is_still_no_row(lake, content):
    report = lake.load({"t/jan": content})
    assert lake.column("invoice") == ["INV-1", "INV-2"]
    assert [row["reason"] for row in lake.quarantined()] == ["a row of totals that do not add up"]
    assert "t/jan: a total in it is not the sum" in said(report)


@pytest.mark.parametrize("rest", ["INV-2", "INV-2,Ac", 'INV-2,Acme,"1,0'])
@pytest.mark.parametrize(("mode", "name"), [("append", "t/a.csv"), ("latest", "t/b.csv")])
def test_a_download_that_broke_off_does_not_replace_a_whole_one(lake, rest, mode, name):
    lake.configure(mode=mode)
    lake.load({"t/a.csv": export(1, 2, 3)})
    assert "its 2 rows would replace 3" in said(lake.load({name: export(1) + rest}))
    assert lake.column("invoice") == ["INV-1", "INV-2", "INV-3"]
    assert lake.load({name: f"{export(1)}{rest}\n"}).ok
    assert lake.column("invoice") == ["INV-1"]


def test_a_shorter_correction_needs_no_last_line_break(lake):
    lake.load({"t/a.csv": export(1, 2, 3)})
    assert lake.load({"t/a.csv": export(1).rstrip()}).ok
    assert lake.column("invoice") == ["INV-1"]


def test_a_new_file_that_broke_off_is_named(lake):
    assert "t/a.csv: ends in the middle of a row" in said(lake.load({"t/a.csv": export(1, 2) + "INV-3,A"}))
    assert lake.column("invoice") == ["INV-1", "INV-2"]


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("name", ["t/Jan (corrected).csv", "t/REVISED_jan.csv"])
def test_a_correction_under_a_new_name_waits_until_the_original_is_forgotten(lake, name, together):
    lake.put({"t/jan.csv": export(1, 2)})
    if not together:
        lake.run()
    assert f"{name}: is named as a correction of t/jan.csv" in said(lake.load({name: export(1, 3)}))
    assert [each.is_new for each in lake.run().refusals] == [False]
    assert lake.column("invoice") == ["INV-1", "INV-2"]
    lake.forget("t/jan.csv")
    assert lake.run().ok
    assert lake.column("invoice") == ["INV-1", "INV-3"]


@pytest.mark.parametrize("mode", ["mirror", "latest"])
def test_a_correction_that_displaces_its_original_is_loaded(lake, mode):
    lake.configure(mode=mode)
    lake.load({"t/jan.csv": export(1, 2)})
    lake.remove("t/jan.csv")
    assert lake.load({"t/jan corrected.csv": export(1, 3)}).ok
    assert lake.column("invoice") == ["INV-1", "INV-3"]


def test_a_correction_of_a_broken_file_or_of_none_is_loaded(lake):
    lake.load({"t/jan.csv": b"\0\1\2", "t/jan corrected.csv": export(1), "t/feb revised.csv": export(2)})
    assert sorted(lake.column("invoice")) == ["INV-1", "INV-2"]


@pytest.mark.parametrize("together", [True, False])
def test_a_renamed_column_comes_with_the_setting_that_joins_it(lake, together):
    lake.put({"t/1.csv": export(1)})
    if not together:
        lake.run()
    report = lake.load({"t/2.csv": export(2, header="invoice,client,amount")})
    assert "t/2.csv: client stands where customer did" in said(report)
    assert "`rename: {client: customer}`" in said(report)
    lake.configure(rename={"client": "customer"})
    assert lake.run().tables[0].schema_changes == ("column client is now customer",)
    assert lake.column("customer") == ["Acme", "Acme"]


def test_columns_that_a_file_has_side_by_side_are_not_taken_for_one(lake):
    files = {"t/1.csv": "n,a,z\n1,x,2\n", "t/2.csv": "n,b,z\n1,x,2\n", "t/3.csv": "n,a,b,z\n1,x,y,2\n"}
    lake.configure(on_duplicate_file="load")
    assert "rename" not in said(lake.load(files))


def test_the_titles_and_totals_of_a_series_take_one_note_and_raise_no_alarm(lake):
    files = {f"t/{n}.csv": f"Sales in month {n}\n\n{export(n)}Total,,100{n}.50\n" for n in range(1, 7)}
    (run,) = lake.load(files | {"t/7.csv": export(7, 8) + "INV-9,a,1,surplus\n"}).tables
    assert (run.rows_quarantined, run.rows_set_aside, run.rows_bad) == (7, 6, 1)
    assert run.notes == (
        "t/1.csv, t/2.csv, t/3.csv and 3 more: "
        'skipped 1 row of titles above the table, such as "Sales in month 1"',
    )


def test_naming_a_folder_within_raw_points_to_the_lake(lake):
    lake.put({"t/a.csv": export(1)})
    with pytest.raises(UsageError, match="the folder that holds raw/"):
        Lake(f"{lake.address}/raw/t").run()


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("DELETE FROM t", "^a query cannot change a table"),
        ("UPDATE t SET amount = 0", "^a query cannot change a table"),
        ("INSERT INTO t FROM t", "^a query cannot change a table"),
        ("SELECT amont FROM t", '^Referenced column "amont"'),
    ],
)
def test_a_wrong_query_is_explained_without_the_engines_jargon(lake, sql, words):
    lake.load({"t/a.csv": export(1)})
    with pytest.raises(UsageError, match=words):
        lake.query(sql)


@pytest.mark.parametrize(
    "names",
    [
        ["Jan", "Feb", "Mar", "April"],
        ["December 2025", "January 2026", "februar_2026"],
        ["30 Jan 2026", "2 Feb 2026", "Feb 10, 2026"],
        ["2025 Dec", "2026 Jan", "2026 Feb"],
    ],
)
def test_files_that_are_named_for_months_go_by_the_calendar(lake, names):
    lake.configure(key=["id"])
    lake.load({f"t/Stock {name}.csv": f"id,qty\n1,{n}\n" for n, name in enumerate(names)})
    assert lake.column("qty") == [len(names) - 1]


def test_a_new_worksheet_with_the_same_columns_is_not_split_off_in_silence(lake):
    jan, feb = ([["account", "eur"], ["Rent", eur]] for eur in (1200, 1250))
    lake.load({"t/costs.xlsx": workbook(Jan=jan)})
    assert "set `combine_sheets: true` for t" in said(lake.load({"t/costs.xlsx": workbook(Jan=jan, Feb=feb)}))
    lake.configure(combine_sheets=True)
    assert said(lake.run()) == "removed, as nothing feeds it"
    assert lake.column("eur") == [1200, 1250]


@pytest.mark.parametrize(
    ("name", "more"),
    [("t/b.csv", {}), ("t/a.csv", {}), ("t/a.csv", {"on_overwrite": "add"})],
)
def test_a_snapshot_that_broke_off_deletes_no_key(lake, name, more):
    lake.configure(mode="latest", key=["invoice"], **more)
    lake.load({"t/a.csv": export(1, 2, 3)})
    assert "its 2 rows would replace 3" in said(lake.load({name: export(1) + "INV-2,A"}))
    assert len(lake.rows()) == 3
    assert lake.load({name: export(1, 2)}).ok
    assert len(lake.rows()) == 2
