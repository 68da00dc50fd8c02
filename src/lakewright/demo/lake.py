"""A small lake that is as messy as real ones. Everything in it is made up."""

from random import Random

from lakewright.demo.notices import notice_files
from lakewright.demo.orders import order_files, product_files
from lakewright.demo.workbooks import skill_workbook, stock_workbook
from lakewright.errors import UsageError
from lakewright.storage.base import Storage

DEMO_QUERY = """\
SELECT city, postcode, count(*) AS orders, sum(amount) AS revenue, max(order_date) AS last_order
FROM orders
GROUP BY city, postcode
ORDER BY revenue DESC"""

_SETTINGS = """\
tables:
  products:
    key: [item_code]    # keep the newest row of each product
    order_by: updated
    history: true       # and every version in products_history
"""
_MONTHLY_REVENUE = """\
SELECT date_trunc('month', order_date)::DATE AS month, product, count(*) AS orders, sum(amount) AS revenue
FROM orders
GROUP BY ALL
ORDER BY ALL
"""
_MONTHLY_STOCK = """\
-- The workbook has a column for each month. This gives each a row, also a month that is added later.
SELECT item_code, product, depot, strptime(month || ' 2024', 'on_hand_%b %Y')::DATE AS month, on_hand
FROM (UNPIVOT stock_counts ON COLUMNS('^on_hand_') INTO NAME month VALUE on_hand)
ORDER BY ALL
"""
_MARKER = "_lakewright/demo"


def demo_files() -> dict[str, bytes]:
    """Return the files by their path in the lake, with the same values on every call."""
    chance = Random(2024)
    return {
        **{f"raw/orders/{name}": content for name, content in order_files(chance).items()},
        "raw/stock/Stock count Q1.xlsm": stock_workbook(chance),
        "raw/skills/Skill profiles v1.xlsm": skill_workbook(chance),
        **{f"raw/notices/{name}": content for name, content in notice_files(chance).items()},
        **{f"raw/products/{name}": content for name, content in product_files().items()},
        "models/monthly_revenue.sql": _MONTHLY_REVENUE.encode(),
        "models/monthly_stock.sql": _MONTHLY_STOCK.encode(),
        "lakewright.yaml": _SETTINGS.encode(),
    }


def fill(storage: Storage) -> None:
    """Write the sample files into an empty lake, or those that an earlier demo lacks."""
    files = demo_files()
    present = {entry.path for entry in storage.entries("")}
    own = ("_lakewright/", "curated/", "iceberg/", "quarantine/") if _MARKER in present else ()
    others = sorted(path for path in present if not (own and (path in files or path.startswith(own))))
    if others:
        raise UsageError(
            f"holds other files, such as {others[0]}", storage.address, "Name a new or empty folder."
        )
    storage.write(_MARKER, b"")
    for path in sorted(files.keys() - present):
        storage.write(path, files[path])
