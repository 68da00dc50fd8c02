"""Three months of orders, each exported a little differently, and the list of their products."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal
from random import Random
from typing import NamedTuple

PRICES = {
    "Desk lamp": Decimal("34.90"),
    "Café table": Decimal("189.00"),
    "Shelf, oak": Decimal("249.50"),
    'Monitor arm 27"': Decimal("79.99"),
    "Door mat": Decimal("12.45"),
}
_POSTCODES = {"Musterstadt": "01234", "Übungsdorf": "04321", "Großbeispiel": "54321", "Probenmühle": "98765"}
_HEADER = ["Order No.", "Order Date", "City", "Postcode", "Product", "Qty", "Amount"]
_ORDERS_PER_MONTH = 400
_GERMAN_MARKS = str.maketrans(",.", ".,")


class _Order(NamedTuple):
    number: int
    day: date
    city: str
    product: str
    quantity: int

    @property
    def amount(self) -> Decimal:
        return PRICES[self.product] * self.quantity

    def cells(self, day_format: str, amount: str) -> list[object]:
        day = self.day.strftime(day_format)
        return [self.number, day, self.city, _POSTCODES[self.city], self.product, self.quantity, amount]


def order_files(chance: Random) -> dict[str, bytes]:
    return {
        "2024-01.csv": _printed_report(_orders(chance, month=1)),
        "2024-02.csv": _german_export(_orders(chance, month=2)),
        "2024-03.csv": _edited_by_hand(_orders(chance, month=3)),
    }


def _orders(chance: Random, month: int) -> list[_Order]:
    days = sorted(date(2024, month, chance.randint(1, 28)) for _ in range(_ORDERS_PER_MONTH))
    return [
        _Order(number, day, chance.choice([*_POSTCODES]), chance.choice([*PRICES]), chance.randint(1, 6))
        for number, day in enumerate(days, start=10_000 + 1_000 * month)
    ]


def _printed_report(orders: list[_Order]) -> bytes:
    """A title above the header, and totals below the rows."""
    title = [["Example Furniture: orders in January (made-up data)"], []]
    rows = [order.cells("%d/%m/%Y", f"€{order.amount:,}") for order in orders]
    quantity, amount = sum(order.quantity for order in orders), sum(order.amount for order in orders)
    totals = ["Total", "", "", "", "", quantity, f"€{amount:,}"]
    return _as_csv([*title, _HEADER, *rows, totals]).encode("utf-8-sig")


def _german_export(orders: list[_Order]) -> bytes:
    """Semicolons, decimal commas and a Windows code page."""
    rows = [order.cells("%d.%m.%Y", f"{order.amount:,} €".translate(_GERMAN_MARKS)) for order in orders]
    return _as_csv([[name.upper() for name in _HEADER], *rows], delimiter=";").encode("cp1252")


def _edited_by_hand(orders: list[_Order]) -> bytes:
    """A remark typed beside one row."""
    rows = [order.cells("%Y-%m-%d", f"€{order.amount}") for order in orders]
    rows[len(rows) // 2].append("check this one")
    return _as_csv([_HEADER, *rows]).encode()


def _as_csv(rows: Iterable[Sequence[object]], delimiter: str = ",") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def product_files() -> dict[str, bytes]:
    """All products, and a later file with only those that changed: a keyed table."""
    header = ["Item Code", "Product", "Supplier", "Updated"]
    listed = [
        [f"{code:05}", name, "Example Works", "2024-01-01"] for code, name in enumerate(PRICES, start=41)
    ]
    changed = [[code, name, "Sample & Sons", "2024-03-01"] for code, name, *_ in listed[:2]]
    return {
        "2024-01-01.csv": _as_csv([header, *listed]).encode(),
        "2024-03-01.csv": _as_csv([header, *changed]).encode(),
    }
