import pyarrow as pa
import pytest

from lakewright.read.locate.totals import to_numbers
from tests.read.excel.workbooks import load, xlsx
from tests.read.reading import read

TOTAL, WRONG_TOTAL, FOOTNOTE = "total_row", "wrong_total_row", "footnote"
STOCK = "item;qty;price|nut;10;1.50|bolt;20;2.25"
FIRMS = "firm;city;staff|Acme;Ulm;5|Bolt;Pau;6"
NUMBERED = "id;name;qty|1;ann;5|2;bo;6"


def footer_of(text):
    """Return why rows are set aside, which is the same in text and in a worksheet. Rows are parted by "|"."""
    in_text = read(text.replace("|", "\n") + "\n", delimiter=";").bad_rows
    in_sheet = load(
        xlsx({"S": [[cell or None for cell in row.split(";")] for row in text.split("|")]})
    ).bad_rows
    reasons, others = ([row.reason.code for row in rows if row.footer] for rows in (in_text, in_sheet))
    assert reasons == others
    return reasons


@pytest.mark.parametrize(
    ("text", "reasons"),
    [
        (f"{STOCK}|Total;30;3.75", [TOTAL]),
        (f"{STOCK}|Grand total:;30;1.88", [TOTAL]),
        (f"{STOCK}|TOTAL;30", [TOTAL]),
        (f"{STOCK}|cog;30;3.00|pin;10;1.00|;70;1.94", [TOTAL]),
        (f"{STOCK}|Total;;3.8", [TOTAL]),
        (f"{STOCK}|Subtotal;30;|Total;30;|Average;15;", [TOTAL] * 3),
        (f"{STOCK}|Total;30;||Source: stock count", [TOTAL, FOOTNOTE]),
        ("Ware;Betrag|a;1.234,50 €|b;-4,50 €|Summe;1.230,00 €", [TOTAL]),
        (f"{NUMBERED}|;Total;11", [TOTAL]),
        (f"{FIRMS}|Total;;11|Cog;Ulm;1|Total;;1|Grand total;;12", [TOTAL] * 3),
        (f"{FIRMS}|North total;;11||Cog;Ulm;1|Dyn;Pau;3|South total;;5", [TOTAL, WRONG_TOTAL]),
        (f"{NUMBERED}|Grand total:;;12||Source: a count", [WRONG_TOTAL, FOOTNOTE]),
        (f"{FIRMS}|TOTAL;;12", [WRONG_TOTAL]),
        (f"{STOCK}|* provisional figures;;", [FOOTNOTE]),
        (f"{STOCK}||All prices include tax|Draft", [FOOTNOTE, FOOTNOTE]),
        (f"{STOCK}|Generated on;2024-03-01", [FOOTNOTE]),
        (f"{NUMBERED}|(2 rows)", [FOOTNOTE]),
        (f"{NUMBERED}|Figures are rounded", [FOOTNOTE]),
        ("n|1|2||Source: a count", [FOOTNOTE]),
        (f"{STOCK}|;;|", []),
        ("a;b;c;d;e;f|x;y;1;2;3;4|u;v;5;6;7;9|some|;people;;;;|;;write;;here;", [FOOTNOTE] * 3),
    ],
)
def test_closing_rows_get_a_reason(text, reasons):
    assert footer_of(text) == reasons


@pytest.mark.parametrize(
    "text",
    [
        STOCK,
        f"{STOCK}|Total;31;9.99",
        f"{STOCK}|Total;;",
        "item;price|Tea;5|Total Care;5|Soap;2",
        "series;n|Pay, total;4|Hours, total;4|Staff, total;4|Leave, total;4",
        f"{FIRMS}|Total;Paris;12",
        f"{FIRMS}|Total Energies;;12",
        f"{FIRMS}|Cog;;1|Total;;13",
        f"{STOCK}|washer;30;3.75",
        f"{STOCK}|washer;;",
        f"{STOCK}|washer",
        f"{STOCK}||washer;;",
        f"{STOCK}|large steel washer;;",
        f"{STOCK}|Note: special;5;1.00",
        f"{STOCK}|Average;15;1.88",
        f"{NUMBERED}|3;;",
        f"{NUMBERED}|A7;;",
        f"{NUMBERED}|;;lots",
        f"{NUMBERED}|;Ann Marie de Vries;",
        "name;qty|a;0|b;0|Total;0",
        "remark|All is well|Note: call back",
        "title;year|The Old Man and the Sea;1952|One Hundred Years of Solitude and More;",
        "remark;who|Note: call back;|fine;bo|Note: paid;",
    ],
)
def test_a_last_row_that_may_be_data_is_data(text):
    assert footer_of(text) == []


@pytest.mark.parametrize(
    ("above", "below", "groups"),
    [("Total,,9000\n", "", 1), ("Total,,9000\n", "Total,,9000\n", 1), ("", "Total,,9000\n", 1)]
    + [(label, "", 30) for label in ("Subtotal,,300\n", "north,,300\n")]
    + [("", label, 30) for label in ("Subtotal,,300\n", ",,300\n")],
)
def test_totals_are_found_in_a_table_of_many_chunks(above, below, groups, monkeypatch):
    monkeypatch.setattr("lakewright.read.delimited.layout._HEAD_BYTES", 4 << 10)
    monkeypatch.setattr("lakewright.read.delimited.reader._CHUNK_BYTES", 4 << 10)
    reading = read("area,shop,qty\n" + (above + "north,mill,3\n" * (3000 // groups) + below) * groups)
    assert (len(reading.rows), {row.reason.code for row in reading.bad_rows}) == (3000, {TOTAL})


def test_subtotals_are_found_though_the_first_rows_have_none(monkeypatch):
    monkeypatch.setattr("lakewright.read.delimited.layout._HEAD_BYTES", 4 << 10)
    monkeypatch.setattr("lakewright.read.delimited.reader._CHUNK_BYTES", 8 << 10)
    reading = read("area,shop,qty\n" + ("north,mill,3\n" * 4000 + "Subtotal,,12000\n") * 3 + "web,web,1\n")
    assert (len(reading.rows), [row.reason.code for row in reading.bad_rows]) == (12001, [TOTAL] * 3)


@pytest.mark.parametrize(
    "text",
    [
        "metric;value|Total deposits;500|Loans;300|Branches;12",
        "item;2023;2024|Opening balance;10;15|Receipts;20;30|Payments;15;5|Closing balance;15;40",
        "date;text;amount|2024-01-13;Invoice;100|2024-01-14;Final balance for kitchen;60|2024-01-15;Part;45",
        "date;line;amount"
        + "|2024-01-13;Opening balance;10|2024-01-13;Paid in;7|2024-01-13;Closing balance;17" * 2,
        "date;text;amount|2024-01-13;Tea;10|2024-01-14;Cake;20|2024-01-15;Total Wine;30|2024-01-16;Bun;3",
        "date;text;amount|2024-01-13;Tea;12.50|2024-01-14;Cake;30.25|2024-01-15;;42.75|2024-01-16;Bun;3.00",
        "id;text;amount|1;Tea;10|2;Cake;20|3;Colgate Total 75ml;30|4;Bun;3",
        "id;note;n|1;axle;76|2;cog;|3;Total Wine;|4;pin;23",
        "id;note;n|1;;13|2;rod;19|3;cap;4|4;;3|;Dim Sum House;3",
        "brand;price|All;5|Tide;2|Gain;3",
        "item;qty|;3|clip;1|;0|;2|;2|hose;2|;1|seal;1",
    ],
)
def test_a_row_that_only_sounds_like_a_total_or_adds_up_by_chance_is_data(text):
    assert footer_of(text) == []


def test_a_sparse_row_above_a_footnote_is_data():
    assert footer_of(f"{STOCK}|washer;;|Source: stock count") == [FOOTNOTE]


@pytest.mark.parametrize(
    ("cells", "total"),
    [
        (["1", None, "2.5", "n/a"], 3.5),
        (["$1,234.50", "($7.25)", "-"], 1227.25),
        (["1.234,5", "1 000", "−0,5"], 2234),
        (["1,234", "1,000"], 2234),
        (["1.5e+3", "1"], 1501),
        (["2024-01-01", "x"], 0),
    ],
)
def test_a_column_is_summed_whatever_its_number_style(cells, total):
    assert sum(filter(None, to_numbers(pa.array(cells)).to_pylist())) == total


def test_a_lone_column_of_text_may_hold_its_own_name():
    assert read("word\ncat\nword\n").rows == [["cat"], ["word"]]
    assert read("id\n1\nid\n2\n").rows == [["1"], ["2"]]


def test_a_repeat_of_the_header_may_have_a_byte_order_mark():
    assert read("id,name\n1,ann\n\ufeffid,name\n2,bo\n").lines == [2, 4]
