from datetime import timedelta

from lakewright.catalog.definitions import Shape
from lakewright.tables.ledger import read_ledger
from tests.lakes import workbook

POSITIVE = {"type": "expect_column_values_to_be_between", "column": "qty", "min_value": 0}


def accounts(amount):
    return [["Account", "Amount"], [4000, amount]]


def amounts(lake):
    return {table.name: lake.column("amount", table.name) for table in lake.status().tables}


def test_a_sheet_keeps_its_table_and_new_ones_beside_it_get_their_own(lake):
    lake.load({"t/a.xlsx": workbook(Jan=accounts(1))})
    lake.load({"t/a.xlsx": workbook(YTD=accounts(3), Jan=accounts(1), Feb=accounts(2))})
    assert amounts(lake) == {"t": [1], "t_feb": [2], "t_ytd": [3]}


def test_lone_sheets_share_the_table_until_they_come_in_one_workbook(lake):
    lake.load({"t/1.xlsx": workbook(Jan=accounts(1)), "t/2.xlsx": workbook(Feb=accounts(2))})
    assert amounts(lake) == {"t": [1, 2]}
    lake.load({"t/3.xlsx": workbook(Feb=accounts(4), Jan=accounts(3))})
    assert amounts(lake) == {"t": [1, 2, 3], "t_feb": [4]}


def test_a_renamed_sheet_follows_its_headers_unless_another_has_them_too(lake):
    lake.load({"t/1.xlsx": workbook(Jan=accounts(1))})
    lake.load({"t/2.xlsx": workbook(Feb=accounts(2), Fees=[["Fee", "Amount"], ["bank", 9]])})
    lake.load({"t/3.xlsx": workbook(Mar=accounts(3), YTD=accounts(6))})
    assert amounts(lake) == {"t": [1, 2], "t_fees": [9], "t_mar": [3], "t_ytd": [6]}


def test_sheets_are_combined_on_request_and_parted_again(lake):
    lake.load({"t/a.xlsx": workbook(Jan=accounts(1), Feb=accounts(2))})
    lake.configure(combine_sheets=True)
    assert lake.run().ok
    assert (amounts(lake), lake.column("_source_sheet")) == ({"t": [1, 2]}, ["Jan", "Feb"])
    lake.configure(combine_sheets=False)
    assert lake.run().ok
    assert amounts(lake) == {"t_jan": [1], "t_feb": [2]}


def test_metadata_tells_where_and_when_a_row_was_read_and_survives_a_rewrite(lake):
    lake.configure(metadata=["loaded_at", "line", "sheet"])
    first = lake.load({"t/a.csv": 'id,note\n1,"two\nlines"\n\n2,x\n', "t/b.csv": "id,note\n3,y\n"})
    before = lake.rows()
    assert [(row["_source_line"], row["_source_sheet"]) for row in before] == [
        (2, None),
        (5, None),
        (2, None),
    ]
    assert abs(before[0]["_loaded_at"] - first.started.replace(tzinfo=None)) < timedelta(milliseconds=1)
    lake.load({"t/c.csv": "id,note\n4.5,z\n"})
    assert lake.rows()[:3] == before
    assert lake.query("SELECT _source_line FROM t WHERE id = 2").to_pylist() == [{"_source_line": 5}]
    shape = Shape.of("t", "s3://b/t", read_ledger(lake.storage, "t").tables["t"].contract.contract(), ())
    assert [column.type for column in shape.columns[-3:]] == ["bigint", "string", "timestamp"]


def test_metadata_is_null_for_sources_that_are_gone_and_can_be_taken_off(lake):
    lake.load({"t/a.csv": "id,qty\n1,1\n"})
    lake.remove("t/a.csv")
    lake.configure(metadata=["line"])
    lake.load({"t/b.csv": "id,qty\n2,2\n"})
    assert lake.query("SELECT _source_line AS n FROM t ORDER BY id")["n"].to_pylist() == [None, 2]
    lake.remove("t/b.csv")
    lake.configure(metadata=[])
    lake.run()
    assert lake.types() == {"id": "int64", "qty": "int64"}


def test_metadata_stays_out_of_the_text_of_a_row_that_fails_an_expectation(lake):
    lake.configure(metadata=["line"], expectations=[POSITIVE | {"on_fail": "quarantine"}])
    lake.load({"t/a.csv": "id,qty\n1,-1\n2,2\n"})
    assert lake.rows() == [{"id": 2, "qty": 2, "_source_file": "t/a.csv", "_source_line": 3}]
    assert [(row["line"], row["row_text"]) for row in lake.quarantined()] == [(2, '{"id": 1, "qty": -1}')]
