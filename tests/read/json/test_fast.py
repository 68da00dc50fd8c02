"""The fast parser must give what the general one gives, or leave the text to it."""

import json
import random

import pytest

from lakewright.errors import SourceError
from lakewright.read.formats import byte_ranges, read_sheets
from lakewright.read.json import bulk, fast, reader
from lakewright.read.sheet import CannotSplitError
from tests.read.nested import Bare, Reading, read_with, source_of

NUMBERS = [
    "0",
    "NaN",
    "-0",
    "7",
    "1.10",
    "-0.0",
    "12E3",
    "1e-2",
    "2.5E+10",
    "1e999",
    "9" * 30,
    "0.1" + "0" * 40,
]
STRINGS = ["", "x", "12", "é", "a, 1", '":1', "\\", '\\"', "2026-01-02", "}\n{", "\0", "😀", "1e5", "{" * 70]
LEAVES = {
    "number": NUMBERS,
    "string": [json.dumps(text, ensure_ascii=is_ascii) for text in STRINGS for is_ascii in (True, False)],
    "flag": ["true", "false"],
    "mixed": [*NUMBERS, '"n/a"', '""', '"7"', '"1e5"'],
}
KEYS = ["a", "NaN", "b", "1", "é", "", "value", 'q"']
DAMAGE = [
    *'"\\{}[]:,-+.e01 \t\r\n\0\ufeff/',
    "",
    "\\udc00",
    "\\ud800",
    "NaN",
    "N",
    "\\u0000",
    "null",
    '"a":1,',
    "}{",
    "[]",
]


def any_shape(rng, depth):
    kind = rng.choice([*LEAVES, *(["list", "object"] if depth < 3 else [])]) if depth else "object"
    if kind == "object":
        return {key: any_shape(rng, depth + 1) for key in rng.sample(KEYS, rng.randint(not depth, 4))}
    return [any_shape(rng, depth + 1)] if kind == "list" else kind


def any_value(rng, shape, gap):
    def inner(own):
        return "null" if rng.random() < 0.1 else any_value(rng, own, gap)

    if isinstance(shape, dict):
        keys = [key for key in rng.sample(list(shape), len(shape)) if rng.random() < 0.9]
        return "{" + f",{gap}".join(f"{json.dumps(key)}:{gap}{inner(shape[key])}" for key in keys) + "}"
    if isinstance(shape, list):
        return "[" + f",{gap}".join(inner(shape[0]) for _ in range(rng.randint(0, 3))) + "]"
    return rng.choice(LEAVES[shape])


def any_file(seed):
    rng = random.Random(seed)
    shape, gap, end = any_shape(rng, 0), rng.choice(["", " "]), rng.choice(["\n", "\r\n", " \n\t"])
    text = end.join(any_value(rng, shape, gap) for _ in range(60)) + rng.choice(["", end])
    for _ in range(rng.choice([0, 1, 1, 3])):
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(DAMAGE) + text[at + rng.choice([0, 1, 1, 9]) :]
    return text


def outcome(content, **settings):
    try:
        reading = read_with(reader, content, encoding="utf-8", **settings)
    except SourceError as error:
        return str(error)
    return list(map(without_nulls, reading.rows)), reading.lines, reading.bad_rows, sorted(reading.notes)


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(field) for key, field in value.items() if field is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


@pytest.fixture
def taken(monkeypatch):
    """Lets the fast parser try small files, and lists how many rows it took each time."""
    counts, parse = [], fast.FastParser.parse

    def counting(self, text, count):
        cells = parse(self, text, count)
        counts.append(0 if cells is None else count)
        return cells

    monkeypatch.setattr(fast.FastParser, "parse", counting)
    monkeypatch.setattr(bulk, "_SAMPLE_BYTES", 500)
    monkeypatch.setattr(bulk, "_FEWEST_SAMPLES", 0)
    return counts


def general_outcome(content, **settings):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "is_plain", lambda _: False)
        return outcome(content, **settings)


def test_both_parsers_agree_on_any_records_however_damaged(taken):
    for seed in range(250):
        content = any_file(seed)
        assert outcome(content) == general_outcome(content), seed
    assert sum(map(bool, taken)) > 60


def test_numbers_keep_their_spelling(taken):
    rows = outcome('{"a":[1]}\n' * 60 + '{"a":[1.10,-0,12E3,18446744073709551616]}')[0]
    assert rows[-1] == {"a": list(map(Bare, ["1.10", "-0", "12E+3", "18446744073709551616"]))}
    assert taken == [61]


def test_a_field_of_numbers_and_strings_keeps_them_apart(taken):
    content = '{"a":1.10}\n{"a":"1.10"}\n{"a":NaN}\n' * 30
    assert outcome(content)[0] == [{"a": Bare("1.10")}, {"a": "1.10"}, {"a": Bare("NaN")}] * 30
    assert taken == [90]
    assert outcome(content + '{"a":"\\u00000"}')[0][-1] == {"a": "\x000"}


@pytest.mark.parametrize(
    "line",
    [
        '{"a":null,"a":2}',
        '{"a":"1"}',
        '{"a":01}',
        '{"a":1.}',
        '{"a":Na}',
        '{"a":-NaN}',
        '{"a":-Infinity}',
        '{"a":1}{"a":2}',
        '{"a":1},',
        '{"s":"\\udc00"}',
        '{"s":"\t"}',
        '{"new":1}',
        '{"o":\n{"a":1}}{"a":2}',
        "null",
    ],
)
def test_an_odd_line_is_left_to_the_general_parser(taken, line):
    content = '{"a":1,"s":"x","o":{"a":1}}\n' * 60 + line + '\n{"a":1}\n'
    assert outcome(content) == general_outcome(content)


def test_blank_and_broken_lines_do_not_slow_down_the_others(taken):
    content = '{"a":1}\n' * 80 + '\n{"a":\n{"a":2}\n'
    _, lines, [bad], _ = outcome(content)
    assert (lines[-1], bad.line, bad.text, taken) == (83, 82, '{"a":', [81])


@pytest.mark.parametrize("chunk", [300, 1500])
def test_chunks_may_end_anywhere_and_new_keys_are_learnt(monkeypatch, taken, chunk):
    monkeypatch.setattr(reader, "CHUNK_BYTES", chunk)
    monkeypatch.setattr(bulk, "CHUNK_BYTES", chunk)
    content = '{"a":"é","o":{"b":1}}\n' * 99 + '{"a":\n{"a":1 2}\n' + '{"o":{},"c":[true]}\n' * 300
    assert outcome(content) == general_outcome(content)
    assert sum(taken) > 300
    assert "line 402" in outcome(content + '{"a":\n\n\n')


def test_the_fast_parser_is_tried_less_often_while_it_fails_and_then_takes_over_again(monkeypatch, taken):
    monkeypatch.setattr(reader, "CHUNK_BYTES", 1000)
    monkeypatch.setattr(bulk, "CHUNK_BYTES", 1000)
    content = '{"a":1,"a":2}\n' * 1400 + '{"a":1}\n' * 4000
    assert outcome(content) == general_outcome(content)
    assert taken.count(0) < 30
    assert sum(taken) > 2000


def test_a_field_that_is_declared_string_stays_json(taken):
    content = '{"a":"x"}\n' * 60 + '{"a":{"b":1.10}}\n'
    assert outcome(content, types={"a": "string"})[0][-1] == {"a": '{"b":1.10}'}


def read_spans(content, count):
    source = source_of(content)
    spans = byte_ranges(source, count)
    assert len(spans) == count
    return Reading(
        None, [block for span in spans for each in read_sheets(source, span) for block in each.blocks], []
    )


def test_spans_give_the_rows_and_lines_of_the_whole_file():
    content = "\ufeff" + '{"a":"é"}\r\n\n{"a" 1}\n{"a":"x"}\n' * 30
    whole, parts = read_with(reader, content), read_spans(content, 4)
    assert (parts.rows, parts.lines, parts.bad_rows) == (whole.rows, whole.lines, whole.bad_rows)


def test_a_span_leaves_a_refusal_to_the_whole_file():
    with pytest.raises(CannotSplitError):
        read_spans('{"a":1}\n' * 30 + '{"a":', 2)


@pytest.mark.parametrize("line", ['["a","b"]\n', '{"Item":{"a":{"S":"x"}}}\n', '{\n"a":1\n}\n'])
def test_rows_that_depend_on_the_first_or_span_lines_are_not_split(line):
    assert not byte_ranges(source_of(line * 50), 2)
