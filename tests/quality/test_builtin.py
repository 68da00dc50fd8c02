"""Great Expectations is the oracle for the expectations that are evaluated without it."""

from itertools import product
from random import Random

import pytest
import yaml

from lakewright.errors import SettingsError
from lakewright.quality import gates
from lakewright.quality.builtin import is_builtin
from lakewright.settings.model import Expectation
from tests.quality.test_judge import ROWS

COLUMNS = {
    "column_values_to_be_between": [
        "qty, min_value: 1.5",
        "qty, min_value: 1, max_value: 2, strict_min: true",
        "price, max_value: 0.2, strict_max: true, strict_min: false",
        "ratio, min_value: 0, max_value: 0",
        "at, min_value: 2024-02-29",
        "code, min_value: 0",
        "blank, min_value: 0, max_value: 1",
    ],
    "column_value_lengths_to_be_between": ["code, min_value: 2", "price, min_value: 1, max_value: 4"],
    "column_values_to_be_in_set": [
        "code, value_set: [a, 8]",
        "paid, value_set: [true]",
        "qty, value_set: [x]",
    ],
    "column_values_to_not_be_in_set": ["day, value_set: [2024-02-29]", "ratio, value_set: [0, 7.5]"],
    "column_values_to_be_unique": ["id", "code", "ratio", "blank", "tags"],
    "column_values_to_be_null": ["id", "blank"],
    "column_values_to_not_be_null": ["tags", "blank"],
}
EXTRAS = [
    "on_fail: hold",
    "on_fail: quarantine, mostly: 0.5",
    "on_fail: quarantine, row_condition: qty > 1",
    "mostly: 0.667",
]
CASES = [
    *((kind, f"column: {each}") for kind, own in COLUMNS.items() for each in own),
    ("table_row_count_to_equal", "value: 4"),
    ("table_row_count_to_be_between", "min_value: 1, max_value: 4"),
    ("table_row_count_to_be_between", "max_value: 3, row_condition: qty > 1"),
]


def expect(kind, arguments):
    return Expectation(type=f"expect_{kind}", **yaml.safe_load(f"{{{arguments}}}"))


@pytest.mark.parametrize(("kind", "arguments"), CASES)
def test_the_verdict_is_that_of_great_expectations(kind, arguments, monkeypatch):
    random = Random(arguments)
    extras = EXTRAS if kind.startswith("column") else ["on_fail: warn"] * 4
    sizes = random.sample([0, 1, 4, 30], 4)
    trials = [
        ([expect(kind, f"{arguments}, {extra}")], ROWS.take(random.choices(range(4), k=size) or [0])[:size])
        for extra, size in zip(extras, sizes, strict=True)
    ]
    assert all(is_builtin(rule) for (rule,), _ in trials)
    own = [gates.judge(rules, rows, []) for rules, rows in trials]
    monkeypatch.setattr(gates, "is_builtin", lambda _: False)
    assert own == [gates.judge(rules, rows, []) for rules, rows in trials]


def test_no_mistake_in_the_settings_gets_past_without_great_expectations(monkeypatch):
    values = ["0", "2", "-1", "0.5", ".nan", "true", "a", "''", "2024-01-01", "null", "[]", "[1, a]", "[[1]]"]
    names = ["column", "mostly", "min_value", "max_value", "strict_min", "value", "value_set", "on_fial"]
    rules = [
        expect(kind, f"{arguments}, {name}: {value}")
        for (kind, arguments), name, value in product(dict(reversed(CASES)).items(), names, values)
    ]
    rules += [expect(kind, each) for kind in dict(CASES) for each in ("", "column: a", "on_fail: quarantine")]
    taken = list(filter(is_builtin, rules))
    assert 30 < len(taken) < len(rules) / 2
    monkeypatch.setattr(gates, "is_builtin", lambda _: False)
    gates.validate(taken, "tables.t")
    with pytest.raises(SettingsError):
        gates.validate(rules, "tables.t")
