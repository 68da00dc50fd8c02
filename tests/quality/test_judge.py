from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
import yaml

from lakewright.quality.gates import columns_named, judge, validate
from lakewright.settings.model import Expectation

BIG = 2**53
ROWS = pa.table(
    {
        "id": [BIG, BIG + 1, None, BIG + 2],
        "qty": [1, 2, 2, -5],
        "price": pa.array([Decimal("0.10"), Decimal("0.20"), None, Decimal("9.99")], pa.decimal128(18, 2)),
        "rest": pa.array([Decimal("0.2"), Decimal("0.1"), None, Decimal("0.3")], pa.decimal128(38, 4)),
        "ratio": [0.1, -0.0, 0.0, None],
        "day": [date(1, 1, 1), date(2024, 2, 29), None, date(9999, 12, 31)],
        "at": pa.array(
            [datetime(1, 1, 1), datetime(2024, 2, 29, 12), None, datetime(9999, 12, 31)],
            pa.timestamp("ms", "UTC"),
        ),
        "paid": [True, None, False, True],
        "code": ["a", "7", None, "a"],
        "blank": pa.nulls(4, pa.string()),
        "tags": [["x"], [], None, ["y"]],
    }
)

ROW_CASES = [
    ("column_values_to_be_unique", "column: id", []),
    ("column_values_to_be_unique", "column: code", [0, 3]),
    ("column_values_to_be_unique", "column: ratio", [1, 2]),
    ("column_values_to_be_between", f"column: id, min_value: {BIG + 1}, max_value: {BIG + 1}", [0, 3]),
    ("column_values_to_be_in_set", f"column: id, value_set: [{BIG + 1}]", [0, 3]),
    ("column_values_to_be_between", "column: qty, min_value: 1.2, max_value: 1.7", [0, 1, 2, 3]),
    ("column_values_to_be_between", "column: qty, min_value: 0, mostly: 0.75", []),
    ("column_values_to_be_between", "column: price, min_value: 0.1, max_value: 9.99", []),
    ("column_values_to_be_between", "column: price, min_value: 0.1, strict_min: true, max_value: 9", [0, 3]),
    ("column_values_to_be_in_set", "column: price, value_set: [9.99, 0.1, null]", [1]),
    ("column_values_to_not_be_in_set", "column: price, value_set: [9.99, 3]", [3]),
    ("column_values_to_be_between", "column: ratio, max_value: 0.1", []),
    ("column_values_to_be_between", "column: day, min_value: 0001-01-02, max_value: '2024-02-29'", [0, 3]),
    ("column_values_to_be_in_set", "column: day, value_set: [9999-12-31, '0001-01-01']", [1]),
    ("column_values_to_be_between", "column: at, min_value: 2024-02-29", [0]),
    ("column_values_to_be_between", "column: at, max_value: '2024-02-29T13:00:00+02:00'", [1, 3]),
    (
        "column_values_to_be_between",
        "column: at, min_value: 2024-01-01, max_value: 2024-02-29 12:00:00",
        [0, 3],
    ),
    ("column_values_to_be_in_set", "column: paid, value_set: [true]", [2]),
    ("column_values_to_be_in_set", "column: code, value_set: [7]", [0, 3]),
    ("column_values_to_not_be_null", "column: paid", [1]),
    ("column_values_to_not_be_null", "column: tags", [2]),
    ("column_values_to_not_be_null", "column: blank", [0, 1, 2, 3]),
    ("column_values_to_be_null", "column: id", [0, 1, 3]),
    ("column_values_to_be_between", "column: blank, min_value: 0, max_value: 5", []),
    ("column_values_to_match_regex", "column: blank, regex: x", []),
    ("column_values_to_match_regex", "column: id, regex: '3$'", [0, 3]),
    ("column_values_to_match_regex", "column: code, regex: '^(?!a)'", [0, 3]),
    ("column_values_to_not_match_regex_list", "column: code, regex_list: [a]", [0, 3]),
    ("column_value_lengths_to_equal", "column: qty, value: 1", [3]),
    ("column_value_lengths_to_be_between", "column: qty, max_value: 1", [3]),
    ("column_values_to_match_strftime_format", "column: day, strftime_format: '%Y-%m-%d'", []),
    ("column_values_to_be_json_parseable", "column: code", [0, 3]),
    ("column_values_to_be_increasing", "column: id, strictly: true", []),
    ("column_value_z_scores_to_be_less_than", "column: price, threshold: 1, double_sided: true", [3]),
    ("column_pair_values_to_be_equal", "column_A: day, column_B: at", [1]),
    ("column_pair_values_a_to_be_greater_than_b", "column_A: qty, column_B: price", [2, 3]),
    (
        "column_pair_values_to_be_in_set",
        "column_A: code, column_B: price, value_pairs_set: [[a, 0.1]]",
        [1, 3],
    ),
    ("compound_columns_to_be_unique", "column_list: [code, paid]", [0, 3]),
    ("multicolumn_sum_to_equal", "column_list: [price, rest], sum_total: 0.3", [3]),
]

WHOLE_CASES = [
    ("column_max_to_be_between", f"column: id, max_value: {BIG + 1}", False, f"observed {BIG + 2}"),
    ("column_min_to_be_between", "column: day, min_value: 1900-01-01", False, "observed 0001-01-01"),
    ("column_sum_to_be_between", "column: rest, min_value: 0.6, max_value: 0.6", True, "observed 0.6000"),
    ("column_sum_to_be_between", f"column: id, max_value: {3 * BIG + 2}", False, f"observed {3 * BIG + 3}"),
    ("column_mean_to_be_between", "column: rest, min_value: 0.2, max_value: 0.2", True, "observed 0.2"),
    ("column_median_to_be_between", "column: price, min_value: 1", False, "observed 0.2"),
    ("column_mean_to_be_between", "column: blank, min_value: 1", False, "there are too few values to judge"),
    ("column_max_to_be_between", "column: blank, min_value: 1", False, "there are too few values to judge"),
    (
        "column_quantile_values_to_be_between",
        "column: price, quantile_ranges: {quantiles: [0.5], value_ranges: [[0.2, 0.2]]}",
        True,
        "observed 0.2",
    ),
    ("column_unique_value_count_to_be_between", "column: id, min_value: 3", True, "observed 3"),
    ("column_most_common_value_to_be_in_set", "column: code, value_set: [a]", True, "observed 'a'"),
    (
        "column_distinct_values_to_be_in_set",
        "column: price, value_set: [0.1, 0.2, 9.99]",
        True,
        "as expected",
    ),
    ("column_distinct_values_to_contain_set", "column: code, value_set: [a, b]", False, "missing 'b'"),
    (
        "column_distinct_values_to_equal_set",
        "column: code, value_set: [a, b]",
        False,
        "unexpected '7'; missing 'b'",
    ),
    (
        "column_proportion_of_non_null_values_to_be_between",
        "column: tags, min_value: 1",
        False,
        "observed 0.75",
    ),
    ("table_row_count_to_equal", "value: 4", True, "observed 4"),
    ("table_row_count_to_equal", "value: 4, row_condition: qty > 1", False, "observed 2"),
    ("table_column_count_to_equal", "value: 11", True, "observed 11"),
]


def verdict_on(kind, arguments, rows=ROWS):
    expectation = Expectation(type=f"expect_{kind}", **yaml.safe_load(f"{{{arguments}}}"))
    validate([expectation], "tables.t")
    (verdict,) = judge([expectation], rows.select(columns_named(expectation)), rows.column_names)
    return verdict


@pytest.mark.parametrize(("kind", "arguments", "failing"), ROW_CASES)
def test_exactly_the_failing_rows_are_found(kind, arguments, failing):
    verdict = verdict_on(kind, f"{arguments}, on_fail: quarantine")
    assert (verdict.passed, verdict.failing_rows.to_pylist()) == (not failing, failing), verdict.detail


@pytest.mark.parametrize(("kind", "arguments"), {kind: arguments for kind, arguments, _ in ROW_CASES}.items())
def test_no_row_fails_in_an_empty_table(kind, arguments):
    verdict = verdict_on(kind, arguments, ROWS.schema.empty_table())
    assert verdict.passed, verdict.detail


@pytest.mark.parametrize(("kind", "arguments", "passed", "detail"), WHOLE_CASES)
def test_a_whole_column_is_judged_exactly(kind, arguments, passed, detail):
    verdict = verdict_on(kind, arguments)
    assert (verdict.passed, verdict.detail) == (passed, detail)


@pytest.mark.parametrize(
    ("condition", "selected"),
    [
        ("""'code == "a" & qty > 0'""", [0]),
        ("""'col("price") <= 0.1', condition_parser: great_expectations""", [0]),
        ("""'day > date("2024-01-01") or id.isnull()'""", [1, 2, 3]),
        ("""'code not in ["a"]'""", [1]),
        ("paid == true", [0, 3]),
        ("qty > price", [0, 1]),
        ("qty > 100", []),
        (f"{{type: comparison, column: {{name: id}}, operator: '==', parameter: {BIG + 1}}}", [1]),
        ("{type: and, conditions: [{type: nullity, column: paid, is_null: false}]}", [0, 2, 3]),
    ],
)
def test_a_condition_selects_rows_and_keeps_their_positions(condition, selected):
    arguments = f"column: blank, on_fail: quarantine, row_condition: {condition}"
    verdict = verdict_on("column_values_to_not_be_null", arguments)
    assert (verdict.passed, verdict.failing_rows.to_pylist()) == (not selected, selected), verdict.detail


@pytest.mark.parametrize(
    ("kind", "arguments", "says"),
    [
        ("column_values_to_be_between", "column: code, min_value: 0", "is text"),
        ("column_values_to_be_between", "column: day, min_value: 0", "0 cannot be compared"),
        ("column_values_to_not_be_in_set", "column: code, value_set: [NO]", "in quotes"),
        ("column_values_to_be_unique", "column: tags", "lists and structs"),
        ("column_mean_to_be_between", "column: code, min_value: 0", "needs numbers"),
        (
            "column_values_to_match_json_schema",
            "column: code, json_schema: {type: object}",
            "Expecting value",
        ),
    ],
)
def test_what_cannot_be_judged_fails_and_says_why(kind, arguments, says):
    verdict = verdict_on(kind, arguments)
    assert not verdict.passed
    assert verdict.detail.startswith("it could not be judged: ")
    assert says in verdict.detail


def test_a_failure_shows_the_values_as_the_table_holds_them():
    verdict = verdict_on("column_values_to_be_between", "column: price, min_value: 1")
    assert (verdict.detail, len(verdict.failing_rows)) == ("2 of 4 rows failed, such as 0.10, 0.20", 0)


def test_the_header_is_judged_without_reading_a_column():
    assert verdict_on("column_to_exist", "column: tags").passed
    assert not verdict_on("column_to_exist", "column: other").passed
    assert verdict_on("table_columns_to_match_ordered_list", f"column_list: {ROWS.column_names}").passed


def test_every_failing_row_of_a_long_table_is_listed():
    rows = pa.table({"n": pa.chunked_array([range(-3000, 0), range(3000)])})
    verdict = verdict_on("column_values_to_be_between", "column: n, min_value: 0, on_fail: quarantine", rows)
    assert verdict.failing_rows.to_pylist() == list(range(3000))


def test_duplicates_are_found_across_files():
    rows = pa.table({"id": pa.chunked_array([["a", "b"], ["c", None, "b"]])})
    verdict = verdict_on("column_values_to_be_unique", "column: id, on_fail: quarantine", rows)
    assert verdict.failing_rows.to_pylist() == [1, 4]


def test_threads_get_their_own_verdicts_in_order():
    expectations = [Expectation(type="expect_table_row_count_to_equal", value=count) for count in range(4)]
    with ThreadPoolExecutor(4) as pool:
        judged = list(pool.map(lambda count: judge(expectations, ROWS.slice(0, count), []), range(4)))
    assert [[verdict.passed for verdict in verdicts].index(True) for verdicts in judged] == [0, 1, 2, 3]
