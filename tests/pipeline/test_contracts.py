"""Columns and types over time."""

from datetime import date, datetime
from decimal import Decimal as D  # noqa: N817

import pytest

from lakewright.errors import SettingsError
from tests.lakes import TrialLake, said, workbook

CONTRACT = "_lakewright/contracts/t.yaml"


def values(*texts):
    return "k;v\n" + "".join(f"x;{text}\n" for text in texts)


@pytest.mark.parametrize(
    ("old", "new", "kind", "both"),
    [
        ("10", "0.25", "decimal128(18, 2)", [10, D("0.25")]),
        ("10", "0.123456", "double", [10.0, 0.123456]),
        ("9007199254740993", "0.123456", "decimal128(38, 6)", [9007199254740993, D("0.123456")]),
        ("0.25", "0.123456", "decimal128(18, 6)", [D("0.25"), D("0.123456")]),
        ("0.25", "1" * 20, "decimal128(38, 2)", [D("0.25"), int("1" * 20)]),
        ("$5", "$0.50", "decimal128(18, 2)", [5, D("0.5")]),
        ("5%", "0.5%", "decimal128(18, 3)", [D("0.05"), D("0.005")]),
        ("0001-01-05", "2024-01-06 10:00", "timestamp[ms]", [datetime(1, 1, 5), datetime(2024, 1, 6, 10)]),
        (
            "2024-01-05 10:00",
            "2024-01-06 10:00:00.000001",
            "timestamp[us]",
            [datetime(2024, 1, 5, 10), datetime(2024, 1, 6, 10, 0, 0, 1)],
        ),
        ("NA", "5", "int64", [None, 5]),
        ("03/02/2024", "25/02/2024", "date32[day]", [date(2024, 2, 3), date(2024, 2, 25)]),
        ("1.500", "2,5", "decimal128(18, 2)", [1500, D("2.5")]),
        ("03/02/2024", "soon", "string", ["03/02/2024", "soon"]),
    ],
)
def test_a_type_widens_or_settles_even_when_the_older_file_is_gone(lake, old, new, kind, both):
    lake.load({"t/a.csv": values(old)})
    lake.remove("t/a.csv")
    assert lake.load({"t/b.csv": values(new)}).ok
    assert (lake.types()["v"], lake.column("v")) == (kind, both)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("5", "lots"),
        ("5", "007"),
        ("$5", "€5"),
        ("5", "5%"),
        ("0.123456", "9007199254740993"),
        ("true", "1"),
        ("0.25", "1" * 38),
    ],
)
def test_a_value_that_would_cost_the_type_goes_to_quarantine(lake, old, new):
    lake.load({"t/a.csv": values(old)})
    before = lake.types()
    lake.load({"t/b.csv": values(old, new).replace("x", "y", 1)})
    (row,) = lake.quarantined()
    assert (row["line"], row["column_name"], row["row_text"]) == (3, "v", f"x;{new}")
    assert "types: {v: string}" in row["reason"]
    assert lake.types() == before


def test_unsettled_text_settles_by_the_conventions_of_its_own_file(lake):
    lake.load({"t/a.csv": 'k,v\ny,"1,500"\n', "t/b.csv": values("1,500")})
    assert lake.column("v") == ["1,500", "1,500"]
    lake.move("t/a.csv", "t/moved.csv")
    lake.load({"t/c.csv": values("2,5")})
    assert lake.column("v") == [1500, D("1.5"), D("2.5")]


def test_a_refused_file_widens_nothing(lake):
    lake.load({"t/a.csv": values(1)})
    report = lake.load({"t/b.csv": values(2), "t/c.csv": values("0.5", *"abcdef")})
    assert "6 of its 7 rows are bad" in said(report)
    assert (lake.types()["v"], lake.column("v"), lake.quarantined()) == ("int64", [1, 2], [])


def test_new_and_missing_columns_rewrite_nothing(lake):
    lake.load({"t/a.csv": "a,b\n1,2\n"})
    before = lake.parts()
    words = said(lake.load({"t/b.csv": "a,c\n3,4\n"}))
    assert "new column c" in words
    assert "no column b" in words
    assert lake.parts()[:1] == before
    assert lake.query("SELECT b, c FROM t").to_pydict() == {"b": [2, None], "c": [None, 4]}


def test_a_stray_file_that_sorts_first_does_not_define_the_table(lake):
    report = lake.load({"t/0.csv": "x,y\n1,2\n", "t/a.csv": values(1), "t/b.csv": values(2)})
    assert [refusal.file for refusal in report.refusals] == ["t/0.csv"]


def test_a_spoilt_file_does_not_shut_out_a_good_one(lake):
    report = lake.load({"t/0.csv": "x,y\n" + "1,2\n" * 9 + "1,2,3,4\n" * 6, "t/a.csv": values(1)})
    assert [refusal.file for refusal in report.refusals] == ["t/0.csv"]
    assert lake.column("v") == [1]


def test_on_new_column_refuse_holds_the_file_until_the_settings_name_the_column(lake):
    lake.configure(on_new_column="refuse")
    lake.load({"t/a.csv": "a,b\n1,2\n"})
    assert "new column c" in said(lake.load({"t/b.csv": "a,b,c\n3,4,5\n"}))
    lake.configure(on_new_column="refuse", types={"c": "int"})
    assert lake.run().ok
    assert lake.column("c") == [None, 5]


def test_rebuild_infers_anew_once_text_is_corrected(lake):
    lake.load({"t/a.csv": values(1, "2x", "3x")})
    lake.load({"t/a.csv": values(1, 2, 3)})
    assert lake.column("v") == ["1", "2", "3"]
    lake.run(rebuild=True)
    assert lake.column("v") == [1, 2, 3]


def test_changing_another_setting_does_not_turn_numbers_into_text(lake):
    lake.load({"t/a.csv": values(1)})
    lake.load({"t/b.csv": values(2, "lots")})
    lake.configure(day_first=True)
    lake.run()
    assert lake.column("v") == [1, 2]


def test_rows_whose_source_is_gone_follow_changed_settings(any_lake):
    any_lake.load({"t/a.csv": "Qty,Pin,Unit Price,Shop\n1,s3cret,2,x\nlots,s3cret,3,x,y\n"})
    any_lake.load({"t/b.csv": "Menge,Pin,Unit Price,Shop\n2.5,s3cret,4,y\n"})
    any_lake.remove("t/a.csv", "t/b.csv")
    any_lake.configure(
        rename={"menge": "qty"}, drop=["pin"], types={"unit_price": "string"}, partition_by=["shop"]
    )
    assert any_lake.run().ok
    assert any_lake.query("SELECT * EXCLUDE _source_file FROM t ORDER BY 1").to_pydict() == {
        "qty": [1, D("2.5")],
        "unit_price": ["2", "4"],
        "shop": ["x", "y"],
    }
    assert [row["line"] for row in any_lake.quarantined()] == [3]
    assert "s3cret" not in str(any_lake.rows() + any_lake.quarantined())


def test_rows_that_cannot_be_carried_over_hold_the_table_and_name_their_source(lake):
    lake.load({"t/a.csv": values("x")})
    lake.remove("t/a.csv")
    lake.configure(types={"v": "bigint"})
    assert "t/a.csv cannot be carried over" in said(lake.run())
    assert lake.column("v") == ["x"]


@pytest.mark.parametrize(
    "setting", [{"drop": ["vv"]}, {"types": {"vv": "int"}}, {"rename": {"vv": "w"}}, {"partition_by": ["vv"]}]
)
def test_a_setting_that_names_no_column_stops_the_run_before_any_table_is_published(lake, setting):
    lake.configure(**setting)
    with pytest.raises(SettingsError, match=r"never had a column vv\. Did you mean v\?"):
        lake.load({"a/a.csv": values(1), "t/a.csv": values(1)})
    assert lake.storage.entries("curated") == lake.storage.entries("_lakewright/staging") == []


def test_partition_values_are_typed_for_queries_and_escaped_in_paths(any_lake):
    any_lake.configure(partition_by=["k", "v"])
    any_lake.load({"t/a.csv": "k,v,n\n../a b/é,1,1\n,2,2\n"})
    any_lake.load({"t/b.csv": "k,v,n\nz,0.5,3\n"})
    assert any_lake.query("SELECT k, v FROM t ORDER BY n").to_pydict() == {
        "k": ["../a b/é", None, "z"],
        "v": [1, 2, D("0.5")],
    }
    assert all(path.count("/") == 4 for path in any_lake.parts())


def test_a_partition_value_too_long_for_a_folder_holds_the_table(lake):
    lake.configure(partition_by=["v"])
    assert "too long" in said(lake.load({"t/a.csv": values("x" * 300)}))
    assert lake.load({"t/a.csv": values("x")}).ok


def test_a_contract_from_git_types_a_new_lake(lake, tmp_path):
    lake.load({"t/a.csv": values("007")})
    fresh = TrialLake(tmp_path / "fresh")
    fresh.storage.write(CONTRACT, lake.storage.read(CONTRACT))
    fresh.load({"t/b.csv": values(5)})
    assert fresh.column("v") == ["5"]


def test_an_edited_contract_is_applied(lake):
    lake.load({"t/a.csv": values(5)})
    lake.storage.write(CONTRACT, lake.storage.read(CONTRACT).replace(b"bigint", b"string"))
    assert lake.run().ok
    assert lake.column("v") == ["5"]


def test_a_sheet_keeps_the_table_that_it_has(lake):
    staff, roles = [["id", "name"], [1, "a"]], [["role", "n"], ["cook", 2]]
    lake.load({"t/1.xlsx": workbook(Staff=staff, Roles=roles), "u/1.csv": "id,name\n0,z\n"})
    lake.load(
        {"t/2.xlsx": workbook(STAFF=[staff[0], [2, "b"]]), "u/2.xlsx": workbook(Staff=staff, Roles=roles)}
    )
    counts = {
        table: len(lake.rows(table)) for table in ("t", "t_staff", "t_roles", "u", "u_staff", "u_roles")
    }
    assert counts == {"t": 0, "t_staff": 2, "t_roles": 1, "u": 2, "u_staff": 0, "u_roles": 1}


def test_a_sheet_cannot_take_a_folders_table_until_that_is_renamed(lake):
    book = workbook(A=[["id", "n"], [1, 9]], B=[["role", "n"], ["cook", 2]])
    assert "claim the same table name" in said(lake.load({"t/1.xlsx": book, "t_a/1.csv": b"\0\1"}))
    lake.remove("t_a/1.csv")
    lake.run()
    assert lake.run().ok
    assert "claim the same table name" in said(lake.load({"t_b/1.csv": values(1)}))
    assert len(lake.rows("t_a")) == len(lake.rows("t_b")) == 1


def test_forgetting_a_workbook_frees_the_names_of_its_sheets(lake):
    lake.load({"t/1.xlsx": workbook(A=[["id", "n"], [1, 9]], B=[["role", "n"], ["cook", 2]])})
    lake.forget("t/1.xlsx")
    assert lake.load({"t_a/1.csv": values(1)}).ok


@pytest.mark.parametrize(
    ("settings", "stranger"), [({"on_new_column": "refuse"}, "k,v,w"), ({"mode": "latest"}, "p,q,r")]
)
def test_reading_a_table_again_does_not_let_a_refused_file_in(lake, settings, stranger):
    lake.configure(**settings)
    lake.load({"t/a.csv": values(1)})
    lake.load({"t/b.csv": f"{stranger}\nx,2,3\n"})
    lake.configure(day_first=True, **settings)
    assert not lake.run(rebuild=True).ok
    assert lake.column("v") == [1]


def test_an_emptied_table_takes_other_columns_on_a_rebuild(lake):
    lake.load({"t/a.csv": values(1)})
    lake.forget("t/a.csv")
    assert lake.load({"t/b.csv": "p,q\n1,2\n"}, rebuild=True).ok
    assert list(lake.types()) == ["p", "q"]


def test_a_setting_stays_valid_when_its_column_goes(lake):
    lake.configure(types={"w": "int"})
    lake.load({"t/a.csv": "k,v,w\nx,1,2\n"})
    lake.load({"t/a.csv": values(1)}, rebuild=True)
    assert lake.load({"t/b.csv": values(2)}).ok


def test_a_source_that_missed_a_change_of_settings_is_read_when_it_returns(lake):
    lake.configure(day_first=False)
    lake.load({"t/a.csv": values("01/02/2024")})
    lake.remove("t/a.csv")
    lake.configure(day_first=True)
    lake.run()
    lake.load({"t/a.csv": values("01/02/2024")})
    assert lake.column("v") == [date(2024, 2, 1)]


def test_a_joined_column_cannot_split_while_it_carries_rows(lake):
    lake.configure(rename={"cost": "price"})
    lake.load({"t/a.csv": "id,price\n1,2\n", "t/b.csv": "id,cost\n3,4\n"})
    lake.remove("t/b.csv")
    lake.configure()
    assert "would split" in said(lake.run())


def test_carried_text_is_the_same_before_and_after_parts_are_joined(lake):
    lake.load({"t/a.csv": values("none", "some")})
    lake.remove("t/a.csv")
    lake.configure(null_values=["none"])
    for number in range(6):
        lake.load({f"t/{number}.csv": values(f"w{number}")})
        assert lake.column("v")[0] == "none"


def test_a_forgotten_table_no_longer_settles_the_order_of_dates(lake):
    lake.load({"t/a.csv": values("01/25/2024")})
    lake.forget("t/a.csv")
    assert "set day_first" in said(lake.load({"t/b.csv": values("01/02/2024")}))


def test_a_file_that_is_read_unlike_the_others_is_named(lake):
    lake.load({"t/a.csv": values("01.25.2024")})
    assert "t/b.csv: column v is read day first, unlike" in said(lake.load({"t/b.csv": values("01.02.2024")}))


def test_a_query_does_not_round_a_literal_to_milliseconds(lake):
    lake.load({"t/a.csv": values("2024-01-31 12:00:00", "2024-02-01 00:00:00")})
    assert len(lake.query("FROM t WHERE v <= '2024-01-31 23:59:59.999999'")) == 1


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(
    ("good", "typo", "kind"),
    [
        ("1.200,50", "4O,00", "decimal128(18, 2)"),
        ("25.01.2026", "32.01.2026", "date32[day]"),
        ("5 €", "5 $", "int64"),
    ],
)
def test_correcting_a_typo_of_the_first_load_gives_the_column_its_type(lake, together, good, typo, kind):
    files = {"t/a.csv": f"id;v\n1;{good}\n2;{typo}\n", "t/b.csv": f"id;v\n3;{good}\n4;N/A\n"}
    for some in [files] if together else [dict([each]) for each in files.items()]:
        assert (lake.load(some).ok, lake.types()["v"]) == (True, "string")
    lake.remove("t/b.csv")
    assert lake.load({"t/a.csv": f"id;v\n1;{good}\n2;{good}\n"}).ok
    assert (lake.types()["v"], lake.quarantined()) == (kind, [])
    assert lake.query("SELECT count(v) AS n, count(DISTINCT v) AS kinds FROM t").to_pylist() == [
        {"n": 3, "kinds": 1}
    ]


def test_a_json_string_among_numbers_stays_text_when_more_rows_come(lake):
    lake.load({"t/a.jsonl": '{"v": 1}\n{"v": 2}\n{"v": "3"}\n'})
    assert (lake.load({"t/b.jsonl": '{"v": 4}\n'}).ok, lake.types()["v"]) == (True, "string")
