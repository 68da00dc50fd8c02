import pytest

from lakewright import Lake
from lakewright.demo.lake import demo_files
from lakewright.read import formats
from tests.read.nested import source_of

FILES = demo_files()


def shapes(content):
    """Count the rows and the bad rows of each sheet."""
    sheets = [list(sheet.blocks) for sheet in formats.read_sheets(source_of(content))]
    return [
        (sum(block.cells.num_rows for block in blocks), sum(len(block.bad_rows) for block in blocks))
        for blocks in sheets
    ]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("orders/2024-01.csv", [(400, 1)]),
        ("orders/2024-02.csv", [(400, 0)]),
        ("orders/2024-03.csv", [(399, 1)]),
        ("stock/Stock count Q1.xlsm", [(20, 0), (4, 0)]),
        ("skills/Skill profiles v1.xlsm", [(5, 0), (20, 0)]),
        ("notices/32099R0003.xml", [(1, 0)]),
    ],
)
def test_each_file_is_read_with_only_its_planted_faults(path, expected):
    assert shapes(FILES[f"raw/{path}"]) == expected


def test_the_orders_are_the_same_every_time():
    assert demo_files()["raw/orders/2024-01.csv"] == FILES["raw/orders/2024-01.csv"]


def test_the_notices_span_several_years_and_kinds_of_act():
    numbers = [path.removeprefix("raw/notices/") for path in FILES if path.startswith("raw/notices/")]
    assert len({number[1:5] for number in numbers}) == 5
    assert {number[5] for number in numbers} == {"R", "L", "D"}


def test_the_keyed_table_and_the_models_agree_with_their_inputs(tmp_path):
    lake = Lake.demo(tmp_path)
    assert lake.run().ok
    sql = """SELECT (SELECT count(*) FROM products), (SELECT count(*) FROM products_history),
    (SELECT sum(revenue) FROM monthly_revenue) - (SELECT sum(amount) FROM orders),
    (SELECT count(*) FROM monthly_stock),
    (SELECT sum(on_hand) FROM monthly_stock WHERE month = '2024-02-01')
    - (SELECT sum(on_hand_feb) FROM stock_counts)"""
    assert list(lake.query(sql).to_pylist()[0].values()) == [5, 7, 0, 60, 0]
