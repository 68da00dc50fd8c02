"""Time the load of 200 rows into a large table, under several sets of expectations. Check each result."""

import argparse
import sys
import tempfile
from pathlib import Path

import workloads
import yaml
from keys import Measurement, run
from pyarrow import csv

from lakewright import Lake

_ADDED_ROWS = 200
_SINGLE_ROWS = [
    {"type": "expect_column_values_to_not_be_null", "column": "customer_id"},
    {"type": "expect_column_values_to_be_between", "column": "amount", "min_value": 0},
]
_UNIQUE = {"type": "expect_column_values_to_be_unique", "column": "order_id"}
_IN_SET = {"type": "expect_column_values_to_be_in_set", "column": "paid", "value_set": [True, False]}
_PATTERN = {"type": "expect_column_values_to_match_regex", "column": "zip", "regex": r"^\d{5}$"}
_CASES = {
    "None": [],
    "Not null, between, in a set": [*_SINGLE_ROWS, _IN_SET],
    "Not null, between, unique": [*_SINGLE_ROWS, _UNIQUE],
    "Not null, between, a regular expression": [*_SINGLE_ROWS, _PATTERN],
}


def add_rows(lake: Path, expectations: list[dict[str, object]], rows: int) -> Measurement:
    raw = lake / "raw" / "t"
    raw.mkdir(parents=True)
    (lake / "lakewright.yaml").write_text(yaml.safe_dump({"tables": {"t": {"expectations": expectations}}}))
    workloads.delimited(raw, 1, rows)
    run(lake)
    added = workloads.orders(rows, _ADDED_ROWS)
    csv.write_csv(added, raw / "more.csv", csv.WriteOptions(quoting_style="none"))
    measured = run(lake)
    if (found := Lake(lake).status().tables[0].rows) != rows + _ADDED_ROWS:
        sys.exit(f"{lake} has {found:,} rows, not {rows + _ADDED_ROWS:,}")
    return measured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000, help="rows that the table has already")
    rows = parser.parse_args().rows
    print("| Expectations | Seconds | CPU seconds | Peak MB |\n| --- | --: | --: | --: |")
    for title, expectations in _CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            seconds, cpu_seconds, peak_mb = add_rows(Path(folder), expectations, rows)
        print(f"| {title} | {seconds:.1f} | {cpu_seconds:.1f} | {peak_mb:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
