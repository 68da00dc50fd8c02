import json
from datetime import date
from decimal import Decimal

from tests.lakes import said


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_shapes_widen_across_runs_and_the_older_rows_follow(lake):
    lake.load({"t/a.jsonl": lines({"id": 1, "tag": "a", "at": {"City": "X"}, "later": None, "size": 5})})
    lake.remove("t/a.jsonl")
    newer = {"id": 2, "tag": ["b", "c"], "at": {"city": "Y", "lat": 1.5}, "later": {"on": "2024-01-05"}}
    lake.load({"t/b.jsonl": lines(newer | {"size": {"unit": "kg", "value": 0.5}})})
    assert lake.column("tag") == [["a"], ["b", "c"]]
    assert lake.column("at") == [{"city": "X", "lat": None}, {"city": "Y", "lat": Decimal("1.5")}]
    assert lake.column("later") == [None, {"on": date(2024, 1, 5)}]
    assert lake.column("size") == [{"value": 5, "unit": None}, {"value": Decimal("0.5"), "unit": "kg"}]
    assert lake.types()


def test_a_misfit_deep_in_a_list_costs_its_row(lake):
    lake.load({"t/a.jsonl": lines({"id": 1, "items": [{"n": 1}]})})
    lake.load({"t/b.jsonl": lines({"items": None}, {"items": [{"n": 2}, {"n": "x"}]}, {"items": []})})
    assert lake.column("items") == [[{"n": 1}], None, []]
    assert [(row["line"], row["column_name"]) for row in lake.quarantined()] == [(2, "items.n")]


def test_settings_reach_nested_fields_by_their_dotted_names(lake):
    lake.configure(drop=["user.pin"], types={"user.age": "int"}, rename={"user.years": "age"})
    report = lake.load(
        {"t/a.jsonl": lines({"user": {"pin": "s3", "years": 7}}, {"user": {"pin": "s3", "years": "x"}})}
    )
    assert lake.column("user") == [{"age": 7}]
    assert [row["row_text"] for row in lake.quarantined()] == ['{"user": {"years": "x"}}']
    assert "s3" not in said(report)
