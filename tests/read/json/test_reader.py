import json
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lakewright import limits
from lakewright.errors import SourceError
from lakewright.read import records
from lakewright.read.json import parsing, reader
from lakewright.read.sheet import JSON_LEAF
from tests.read.nested import Bare, read_with

read = partial(read_with, reader)
TWO_ROWS = [{"a": "x"}, {"a": "y"}]


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ('{"a":"x"}\n{"a":"y"}\n', [1, 2]),
        ('\ufeff{"a":"x"}\r\n\r\n{"a":"y"}', [1, 3]),
        ('{"a":"x"},\n{"a":"y"},\n', [1, 2]),
        ('{"a":"x"}{"a":"y"}', [1, 1]),
        ('[{"a":"x"},{"a":"y"}]', [1, 1]),
        ('[\n{"a":"x"},\n{"a":"y"}\n]\n', [2, 3]),
        ('{\n "a": "x"\n}\n{\n "a": "y"\n}\n', [1, 4]),
        ('{"a":"x"}\n{\n "a": "y"\n}\n', [1, 2]),
        ('{"reply": {"data": [\n{"a":"x"},\n{"a":"y"}]}}', [2, 3]),
        ('{"a":"x"}\n{"a":"y"}\n'.encode("utf-16"), [1, 2]),
    ],
)
def test_every_layout_gives_the_same_rows(content, lines):
    reading = read(content)
    assert (reading.rows, reading.lines, reading.bad_rows) == (TWO_ROWS, lines, [])


def test_lines_of_files_that_were_joined_without_a_line_break_are_rows():
    assert read('{"a":"x"}{"a":"y"}\n{"a":"x"}\n').rows == [*TWO_ROWS, {"a": "x"}]


def test_leaves_keep_their_text_and_whether_they_were_quoted():
    long = "9" * 5000
    cells = [
        row["value"] for row in read(f'[1.10, -0, {long}, 12E3, 1e-2, "12E3", true, "true", "", null]').rows
    ]
    bare = map(Bare, ["1.10", "-0", long, "12E+3", "1e-2"])
    assert cells == [*bare, "12E3", Bare("true"), "true", None, None]


@pytest.mark.parametrize(
    ("given_cells", "cells"),
    [
        (["x", ["y"], [], None, ""], [["x"], ["y"], [], None, None]),
        (["x", {"b": "y"}], [{"value": "x", "b": None}, {"value": None, "b": "y"}]),
        ([{"b": "x"}, [{"b": "y"}]], [[{"b": "x"}], [{"b": "y"}]]),
        ([["x"], [["y"]]], [[["x"]], [["y"]]]),
        (["x", {"value": ["y"]}], [{"value": ["x"]}, {"value": ["y"]}]),
        (["", {"b": "y"}, {}], [None, {"b": "y"}, {"b": None}]),
    ],
)
def test_differing_shapes_are_unified_without_loss(given_cells, cells):
    assert [row["a"] for row in read(json.dumps([{"a": cell} for cell in given_cells])).rows] == cells


def test_what_never_holds_a_value_is_a_null_leaf():
    schema = read('[{"a": {}, "b": [], "c": null}]').blocks[0].cells.schema
    assert schema.field("a").type == schema.field("b").type.value_type == schema.field("c").type == JSON_LEAF


def test_empty_objects_still_count_as_rows():
    assert read("[{}, {}]").blocks[0].cells.num_rows == 2


def test_a_repeated_key_keeps_all_its_values():
    reading = read('{"a": "x", "a": "y", "a_2": "z"}')
    assert sorted(reading.rows[0].values()) == ["x", "y", "z"]
    assert reading.says("repeats a key")


def test_half_a_surrogate_pair_is_kept_as_its_escape():
    reading = read(r'{"k\udc00": "cut \ud83d", "whole": "\ud83d\ude00"}')
    assert reading.rows == [{r"k\udc00": r"cut \ud83d", "whole": "😀"}]
    assert reading.says("surrogate")


@pytest.mark.parametrize("broken", ['{"a": ', '{"a": "secret', "2024-01-01 secret", '{"a":"z"} secret', "}"])
@pytest.mark.parametrize("position", [0, 1])
def test_a_broken_line_costs_that_row_alone(broken, position):
    lines = list(map(json.dumps, TWO_ROWS))
    lines.insert(position, broken)
    reading = read("\n".join(lines))
    [bad] = reading.bad_rows
    assert (reading.rows, bad.line, bad.text) == (TWO_ROWS, position + 1, broken)
    assert "secret" not in str(bad.reason)


@pytest.mark.parametrize(
    "content",
    ['{"a":1}\n{"a":', '{"a":1}\n{"a":"x\n\n', '{"a":1}\n{"a":tr', '[{"a":1},\n{"a":2}', '[{"a":1},\n{"a'],
)
def test_a_cut_off_file_is_refused_with_its_line(content):
    with pytest.raises(SourceError, match=r"line 2: .*cut off"):
        read(content)


@pytest.mark.parametrize("content", ['[{"a":1},\n]', '{"rows":[{"a":1}],\n}', '[{"a":1,}]'])
def test_a_trailing_comma_is_named_as_the_cause(content):
    with pytest.raises(SourceError, match="trailing comma"):
        read(content)


def test_a_corrupt_array_is_refused_with_its_line():
    with pytest.raises(SourceError, match=r"line 3: .*corrupt"):
        read('[\n{"a":1},\n{"a" 2},\n{"a":3}]')


def test_an_object_with_fields_beside_its_array_stays_one_row_until_row_tag_names_the_array():
    content = json.dumps({"id": "7", "lines": TWO_ROWS})
    whole, split = read(content), read(content, row_tag="lines")
    assert whole.rows == [{"id": "7", "lines": TWO_ROWS}]
    assert whole.says("row_tag: lines")
    assert split.rows == TWO_ROWS
    assert split.says("outside the rows: id")


@pytest.mark.parametrize("count", [0, 1, 2, 150])
@pytest.mark.parametrize(
    "page",
    [
        '{"object": "list", "has_more": false, "data": %s}',
        '{"links": [{"rel": "a"}, {"rel": "b"}, {"rel": "c"}], "reply": {"results": %s}}',
        '{"nextToken": null, "orders": %s}',
    ],
)
def test_a_page_gives_its_records_however_many_they_are(page, count):
    reading = read(page % json.dumps([{"a": "x"}] * count))
    assert reading.rows == [{"a": "x"}] * count
    assert reading.says("outside the rows")


@pytest.mark.parametrize(
    "content",
    [
        '{"asked": [{"q": 1}], "found": [{"a": "x"}, {"a": "y"}]}',
        '{"info": {"data": []}, "found": [{"a": "x"}, {"a": "y"}]}',
        '{"facets": {"data": [{}, {}, {}]}, "rows": [{"a": "x"}, {"a": "y"}]}',
        '{"result": {"resource_id": "r", "records": [{"a": "x"}, {"a": "y"}]}}',
        '[["a"], ["x"], ["y"]]',
        '["a"]\n["x"]\n["y"]\n',
        '{"data": [["x"], ["y"]], "columns": ["a"]}',
        '{"meta": {"columns": [{"name": "a"}]}, "data": [["x"], ["y"]]}',
        '{"a": {"0": "x", "1": "y"}}',
        '[{"page": 1}, [{"a": "x"}, {"a": "y"}]]',
        '[[{"a": "x"}], [{"a": "y"}]]',
        '{"Item": {"a": {"S": "x"}}}\n{"Item": {"a": {"S": "y"}}}\n',
    ],
)
def test_every_convention_gives_the_same_rows(content):
    assert read(content).rows == TWO_ROWS


@pytest.mark.parametrize(
    "record",
    [
        {"name": "x", "page": "3", "tags": []},
        {"orderId": "7", "items": TWO_ROWS},
        {"name": "x", "city": "y", "mail": "z", "phones": [{"a": "x"}]},
        {"billing": {"a": "x"}, "shipping": {"a": "y"}},
        {"name": "x", "to": {"address1": {"a": "x"}, "address2": {"a": "y"}}},
    ],
)
def test_a_lone_record_stays_one_row(record):
    assert read(json.dumps(record)).rows == [record]


@pytest.mark.parametrize("count", [1, 150])
def test_the_keys_of_an_object_keyed_by_id_are_a_column(count):
    rows = read(json.dumps({f"u{n}": {"a": "x"} for n in range(count)})).rows
    assert rows == [{"key": f"u{n}", "a": "x"} for n in range(count)]


def test_arrays_without_a_header_lose_no_row_and_a_long_one_is_bad():
    assert read('[["2024-01-01", "x"]]').rows == [{"col0": "2024-01-01", "col1": "x"}]
    reading = read('[["a", "a"], ["x"], [1, 2, 3]]')
    assert (reading.rows, [row.text for row in reading.bad_rows]) == ([{"a": "x"}], ["[1,2,3]"])


def test_geojson_gives_properties_as_columns_and_the_geometry_as_json():
    point = '{"type":"Point","coordinates":[1.10,2]}'
    feature = f'{{"type": "Feature", "id": "f", "properties": {{"id": "p"}}, "geometry": {point}}}'
    content = f'{{"type": "FeatureCollection", "features": [{feature}]}}'
    assert read(content).rows == [{"id": "p", "feature_id": "f", "geometry": point}]
    assert read(content, row_tag="features").rows[0]["properties"] == {"id": "p"}


def test_dynamodb_values_keep_their_kinds():
    item = {"s": {"S": "007"}, "n": {"NS": ["1.50"]}, "m": {"M": {"l": {"L": [{"NULL": True}]}}}}
    content = json.dumps({"Items": [item], "Count": 1})
    assert read(content).rows == [{"s": "007", "n": [Bare("1.50")], "m": {"l": [None]}}]


def test_row_tag_reaches_into_each_line_and_a_dollar_takes_values_as_they_are():
    page = {"reply": {"data": TWO_ROWS}}
    assert read(f"{json.dumps(page)}\n" * 2, row_tag="reply.data").rows == TWO_ROWS * 2
    assert read(json.dumps(page), row_tag="$").rows == [page]


@pytest.mark.parametrize("content", ['{"data": [{"a": 1}]}', '{"a": 1}\n{"a": 2}', '[{"a": 1}]'])
def test_a_row_tag_that_matches_nothing_is_refused(content):
    with pytest.raises(SourceError, match="under the key dta"):
        read(content, row_tag="dta")


@pytest.mark.parametrize("depth", [limits.NESTING + 2, 100_000])
def test_deep_nesting_is_refused(depth):
    with pytest.raises(SourceError, match="nested"):
        read('{"a":' * depth + "1" + "}" * depth)


def test_endless_keys_are_refused_even_when_no_block_has_too_many(monkeypatch):
    monkeypatch.setattr(limits, "COLUMNS", 50)
    monkeypatch.setattr(records, "_BATCH_BYTES", 100)
    with pytest.raises(SourceError, match="more than 50 columns"):
        read("\n".join(json.dumps({"by_id": {n: 1}}) for n in range(60)))


def test_rows_with_few_keys_in_common_make_smaller_blocks(monkeypatch):
    monkeypatch.setattr(records, "BLOCK_CELLS", 100)
    reading = read(json.dumps([{n: "x"} for n in range(40)]))
    assert all(block.cells.num_rows * block.cells.num_columns <= 100 for block in reading.blocks)
    assert [row[str(n)] for n, row in enumerate(reading.rows)] == ["x"] * 40


@pytest.mark.parametrize("layout", ['[{"a":"%s"}]', '{"a":""}\n{"a":"%s"}\n'])
def test_an_oversized_row_is_refused(monkeypatch, layout):
    monkeypatch.setattr(limits, "ROW_BYTES", limits.MIB)
    with pytest.raises(SourceError, match="larger than 1 MiB"):
        read(layout % ("é" * 600_000))


LEAVES = (
    st.text(min_size=1) | st.integers() | st.booleans() | st.floats(allow_nan=False, allow_infinity=False)
)
KEYS = st.sampled_from(["a", "b", "é", "", "value"])
VALUES = st.recursive(
    LEAVES | st.none(), lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=8
)


def leaves(value, path=()):
    """List the leaves under their keys. Unifying may add only lists and `value` on the way to one."""
    if isinstance(value, dict):
        return [leaf for key in sorted(value) for leaf in leaves(value[key], (*path, key))]
    if isinstance(value, list):
        return [leaf for item in value for leaf in leaves(item, path)]
    if value is None:
        return []
    leaf = value if isinstance(value, str | Bare) else Bare(json.dumps(value))
    return [([key for key in path if key != "value"], leaf)]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.dictionaries(KEYS, VALUES), min_size=2, max_size=4), st.booleans(), st.integers(1, 40))
def test_any_nested_rows_come_back_with_every_leaf(rows, by_line, chunk):
    content = "\n".join(map(json.dumps, rows)) if by_line else json.dumps(rows, indent=1, ensure_ascii=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parsing, "_CHUNK", chunk)
        reading = read(content, encoding="utf-8")
    assert list(map(leaves, reading.rows)) == list(map(leaves, rows))


def test_a_secret_field_keeps_the_path_that_the_settings_know_it_by():
    feature = {"type": "Feature", "properties": {"owner": "x"}, "geometry": None}
    assert read(json.dumps([feature]), drop=["properties.owner"]).rows == [feature]


def test_the_columns_setting_names_arrays():
    assert (
        read('[["x"], ["y"]]', columns=["a"]).rows
        == read('[["a"], ["x"], ["y"]]', columns=["a"]).rows
        == TWO_ROWS
    )


def test_a_document_with_many_sections_of_one_kind_is_one_row():
    sections = {name: {"kind": "text"} for name in ("name", "city", "team", "role", "note")}
    document = {"title": "Staff", "host": "h", "owner": "o", "definitions": sections}
    assert read(json.dumps(document)).rows == [document]
