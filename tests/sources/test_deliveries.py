import pytest

from lakewright.sources.names import date_of, deliveries, in_order


@pytest.mark.parametrize(
    ("path", "digits"),
    [
        ("t/stock_2026-01-02.csv", "20260102"),
        ("t/20260102-101500123.csv", "20260102101500123"),
        ("t/x_2026-01-02T10:15:00.csv", "20260102101500"),
        ("t/x20260102101500.csv", "20260102101500"),
        ("t/2026/01/02/x.csv", "20260102"),
        ("t/2026/01/02/23/x.csv", "2026010223"),
        ("t/year=2026/month=01/day=02/x.csv", "20260102"),
        ("t/2026-01.csv", "202601"),
        ("t/Bestand 31.01.2026.csv", "20260131"),
        ("t/01-02-2026.csv", None),
        ("t/all_20260402_part1.csv", "20260402"),
        ("t/backup_2026-03-01/2026-01.csv", "202601"),
        ("t/2026-01-01_2026-01-07.csv", "20260107"),
        ("t/2026-01-01_2026-01-07_1.csv", "20260107"),
        ("t/20260101-20260107.csv", "20260107"),
        ("sales_2026-01/jan.csv", None),
        ("t/2026-02-30.csv", None),
        ("t/order_120260102.csv", None),
        ("t/2026.csv", None),
        ("t/stock_15-01-2026_10-30-00.csv", None),
    ],
)
def test_the_date_of_a_path(path, digits):
    assert date_of(path) == digits


def test_dates_go_before_arrival_and_a_backfill_stays_behind_a_file_without_one():
    arrivals = {"t/2026-03.csv": 1, "t/now.csv": 2, "t/2026-01.csv": 3, "t/2026-04.csv": 4}
    assert in_order(arrivals) == ["t/2026-01.csv", "t/2026-03.csv", "t/now.csv", "t/2026-04.csv"]


def test_parts_of_one_date_are_one_delivery():
    names = ["t/20260402_part1.csv", "t/20260402/part-00002.csv", "t/20260403_part1.csv", "t/20260403_b.csv"]
    assert deliveries({name: n for n, name in enumerate(names)}) == [names[:2], names[2:3], names[3:]]
