from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lakewright.adapter.errors import RequestError
from lakewright.adapter.expressions.nodes import matches, project, updated
from lakewright.adapter.expressions.parser import ExpressionParser
from lakewright.adapter.values.attributes import canonical_item
from tests.adapter.tables import typed

ITEM = canonical_item(
    typed({"n": 1, "t": "", "l": [1, {"k": {"a", "b"}}], "m": {"k": {"a", "b"}}, "notes": 1})
)
VALUES = typed({":zero": 0, ":one": 1, ":yes": True, ":l": [1], ":t": "x"})
VALUES[":m"] = {"M": {"k": {"SS": ["b", "a"]}}}


def parser():
    return ExpressionParser({"#n": "n"}, VALUES)


def holds(text):
    return matches(ITEM, parser().condition("ConditionExpression", text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("m = :m AND l[1] = m AND contains(l, :m)", True),
        ("l = :l", False),
        ("absent = lacking", False),
        ("absent <> :one", True),
        ("size(t) = :zero", True),
        ("m >= l[1]", False),
        ("n = :one OR n = :zero AND n = :zero", True),
        ("NOT n = :zero AND n = :zero", False),
        ("notes between :zero And (#n)", True),
        ("NOT " * 299 + "n = :zero", True),
    ],
    ids=lambda each: str(each)[:40],
)
def test_conditions_are_judged_as_dynamodb_documents(text, expected):
    assert holds(text) is expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ("name = :one", "reserved keyword"),
        ("n < :yes", "operand type: BOOL"),
        ("n = n", "distinct"),
        ("size(n)", "not allowed"),
        ("if_not_exists(n, :one) = :one", "not allowed"),
        ("n BETWEEN :one AND :zero", "upper bound"),
        ("n = :one" + " " * 4096, "maximum allowed size"),
        (f"n IN ({', '.join([':one'] * 101)})", "too many operands"),
        ("NOT " * 1000 + "n = :one", "too many operators"),
        ("(" * 2000 + "n = :one" + ")" * 2000, "redundant parentheses"),
        ("m" + ".k" * 32 + " = :one", "nesting"),
    ],
    ids=lambda each: each[:30],
)
def test_conditions_past_dynamodbs_rules_are_refused(text, words):
    with pytest.raises(RequestError, match=words):
        holds(text)


def test_values_past_two_megabytes_are_refused():
    with pytest.raises(RequestError, match="2 MB"):
        ExpressionParser(None, typed({":v": "x" * (2 << 20)}))


def test_an_update_copies_the_value_that_it_also_changes():
    after = updated(ITEM, parser().update("ADD n :one SET c = n, m.k = m"))
    assert (after["n"], after["c"], after["m"]) == ({"N": "2"}, {"N": "1"}, {"M": {"k": ITEM["m"]}})


WORDS = "n l m.k l[1] l[1].k #n :one :l :t :m ( ) , = < + AND NOT IN BETWEEN size( contains( list_append( "
WORDS += "if_not_exists( attribute_type( SET REMOVE ADD DELETE [ é"
SOUND = [
    "NOT ( size( l ) BETWEEN :one AND n ) AND contains( m.k , :t ) AND n IN ( :one , #n )",
    "SET l = list_append( if_not_exists( l , :l ) , :l ) , n = n + :one REMOVE m.k ADD x :one",
    "l[1].k , m.k , n",
]


@settings(max_examples=500)
@given(
    st.sampled_from(SOUND),
    st.dictionaries(st.integers(0, 25), st.sampled_from(["", *WORDS.split()]), max_size=3),
)
def test_a_damaged_expression_works_or_is_refused_and_never_changes_its_item(sound, damage):
    text = " ".join(damage.get(place, word) for place, word in enumerate(sound.split()))
    before = repr(ITEM)
    with suppress(RequestError):
        assert holds(text) in (True, False)
    with suppress(RequestError):
        after = updated(ITEM, parser().update(text))
        assert canonical_item(after) == after
    with suppress(RequestError):
        assert project(ITEM, parser().projection(text)).keys() <= ITEM.keys()
    assert repr(ITEM) == before
