"""What earlier runs have proven of a table's stored rows, so that those need not be judged again."""

import hashlib
from dataclasses import dataclass

import pyarrow as pa

from lakewright.convert.rewrite import Input
from lakewright.quality.gates import columns_named
from lakewright.settings.model import Expectation

UNIQUENESS = ("expect_column_values_to_be_unique", "expect_compound_columns_to_be_unique")
# Not among them are increasing, decreasing, z-scores and outliers, which compare a row with others.
_ABOUT_SINGLE_ROWS = """
    column_values_to_be_between column_values_to_be_in_set column_values_to_not_be_in_set
    column_values_to_be_null column_values_to_not_be_null
    column_value_lengths_to_be_between column_value_lengths_to_equal
    column_values_to_match_regex column_values_to_match_regex_list
    column_values_to_not_match_regex column_values_to_not_match_regex_list
    column_values_to_match_strftime_format column_values_to_be_dateutil_parseable
    column_values_to_be_json_parseable column_values_to_match_json_schema
    column_pair_values_a_to_be_greater_than_b column_pair_values_to_be_equal column_pair_values_to_be_in_set
    multicolumn_sum_to_equal multicolumn_values_to_be_equal select_column_values_to_be_unique_within_record"""


@dataclass(frozen=True)
class Earlier:
    """The rows of these parts together meet each of these expectations."""

    paths: frozenset[str] = frozenset()
    """Within their filesystem."""
    met: frozenset[str] = frozenset()
    """The expectations' fingerprints."""

    def has(self, each: Input) -> bool:
        return each.file.path in self.paths

    def covers(self, expectation: Expectation, schema: pa.Schema) -> bool:
        return bool(self.paths) and fingerprint(expectation, schema) in self.met


def outlasts_removals(expectation: Expectation) -> bool:
    """Say whether rows that meet it together still do when any of them go. `mostly` spoils that."""
    is_of_each_row = expectation.type.removeprefix("expect_") in _ABOUT_SINGLE_ROWS.split()
    return (is_of_each_row or expectation.type in UNIQUENESS) and expectation.arguments.get("mostly", 1) == 1


def fingerprint(expectation: Expectation, schema: pa.Schema) -> str:
    """Hash an expectation with the types of its columns, which decide how values compare."""
    types = [str(each.type) for each in schema if each.name in columns_named(expectation)]
    described = (expectation.type, expectation.on_fail, sorted(expectation.arguments.items()), types)
    return hashlib.sha256(repr(described).encode()).hexdigest()[:16]
