import pytest

from lakewright.prefetch import prefetched


def test_items_come_in_order_and_an_error_comes_in_its_place():
    items = prefetched(1 // n for n in (1, -1, 0))
    assert [next(items), next(items)] == [1, -1]
    with pytest.raises(ZeroDivisionError):
        next(items)


def test_it_stays_one_item_ahead_and_stops_when_closed():
    numbers = iter(range(10))
    items = prefetched(numbers)
    assert next(items) == 0
    items.close()
    assert next(numbers) == 2
