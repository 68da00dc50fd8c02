"""Properties of a whole run, from the bytes of a file to the values in Parquet."""

import csv
import io
import tempfile
from datetime import datetime
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.lakes import TrialLake, said

# A guess at an encoding needs some words of a language to go by.
PHRASES = {
    "utf-8": "naïve 名前 €",
    "utf-8-sig": "naïve 名前 €",
    "utf-16": "naïve 名前 €",
    "cp1252": "crème brûlée près du château, déjà très chère",
    "cp1250": "Příliš žluťoučký kůň úpěl ďábelské ódy",
    "cp1251": "Съешь же ещё этих мягких французских булок",
    "shift_jis": "これは日本語のテキストです。東京都の天気",
}
WORDS = st.text("abc xyz,;|\t\"'\n\\019", max_size=8).map(lambda text: f"w{text}")
MONEY = st.decimals(-(10**12), 10**12, places=2)
COLUMNS = [
    (st.integers(-(2**63), 2**63 - 1), str),
    (st.integers(-(10**30), 10**30), str),
    (MONEY, str),
    (MONEY, lambda value: f"{value:,}"),
    (MONEY, lambda value: f"{value:,}".translate(str.maketrans(",.", ".,"))),
    (st.floats(allow_nan=False, allow_infinity=False), repr),
    (st.booleans(), lambda value: str(value).upper()),
    (st.dates(), lambda value: value.isoformat()),
    (st.dates(), lambda value: f"{value:%d.%m}.{value.year:04}"),
    (st.datetimes(), datetime.isoformat),
    (st.integers(0, 9999).map("0{:04}".format), str),
    (WORDS, str),
]


@st.composite
def tables(draw):
    rows = draw(st.integers(1, 12))
    kinds = draw(st.lists(st.sampled_from(COLUMNS), min_size=1, max_size=5))
    return [
        (draw(st.lists(st.none() | values, min_size=rows, max_size=rows)), spell) for values, spell in kinds
    ]


DIALECTS = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t|"),
        "lineterminator": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    }
)


def as_csv(table, dialect, phrase):
    texts = [["" if value is None else spell(value) for value in values] for values, spell in table]
    header = ["id", "phrase", *(f"Column {letter}" for letter in "ABCDE"[: len(table)])]
    lines = []
    for row in [header, *((n, phrase, *row) for n, row in enumerate(zip(*texts, strict=True)))]:
        line = io.StringIO()
        csv.writer(line, **dialect | {"lineterminator": "\r\n"}).writerow(row)
        lines.append(line.getvalue()[:-2] + dialect["lineterminator"])
    return "".join(lines)


def exact(value):
    return Decimal(repr(value)) if isinstance(value, float) else value


@settings(max_examples=200)
@given(tables(), DIALECTS, st.sampled_from(sorted(PHRASES)))
def test_any_table_in_any_dialect_and_encoding_comes_back_equal(table, dialect, encoding):
    with tempfile.TemporaryDirectory() as folder:
        lake = TrialLake(folder)
        assert lake.load({"t/a.csv": as_csv(table, dialect, PHRASES[encoding]).encode(encoding)}).ok
        rows = lake.rows()
    assert {row["phrase"] for row in rows} == {PHRASES[encoding]}
    for letter, (values, _) in zip("abcde", table, strict=False):
        assert [exact(row[f"column_{letter}"]) for row in rows] == list(map(exact, values))


CLEAN = "id,day,amount,note\n" + "".join(f'{n},2024-01-{n:02},{n}.50,"note {n}, ok"\n' for n in range(1, 29))
EDITS = st.lists(
    st.tuples(
        st.integers(0, 27), st.integers(0, 40), st.integers(0, 2), st.sampled_from(["", *",\"x;'\\ é-"])
    ),
    max_size=5,
)


@settings(max_examples=200)
@given(EDITS)
def test_each_line_of_a_mutated_file_is_published_or_quarantined(edits):
    header, *lines = CLEAN.splitlines()
    for row, position, removed, inserted in edits:
        lines[row] = lines[row][:position] + inserted + lines[row][position + removed :]
    with tempfile.TemporaryDirectory() as folder:
        lake = TrialLake(folder)
        lake.load({"t/clean.csv": CLEAN.replace("ok", "fine")})
        (run,) = lake.load({"t/mutated.csv": "\n".join([header, *lines, ""])}).tables
        published = [row for row in lake.rows() if row["_source_file"] == "t/mutated.csv"]
        quarantined = lake.quarantined()
    assert (run.rows_published, run.rows_quarantined) == (len(published), len(quarantined))
    assert run.rows_read == len(published) + len(quarantined) == 28
    assert {row["line"] - 2 for row in quarantined} <= {row for row, *_ in edits}


@settings(max_examples=200)
@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 30), st.binary(max_size=3)), max_size=6))
def test_whatever_its_bytes_a_file_is_refused_or_its_rows_add_up(edits):
    content = CLEAN.encode()
    for position, removed, inserted in edits:
        content = content[:position] + inserted + content[position + removed :]
    with tempfile.TemporaryDirectory() as folder:
        lake = TrialLake(folder)
        report = lake.load({"t/a.csv": content})
        assert "unexpected" not in said(report)
        assert sum(run.rows_read for run in report.tables) == len(lake.rows()) + len(lake.quarantined())
        assert [refusal.file for refusal in report.refusals] == ([] if lake.rows() else ["t/a.csv"])


@pytest.mark.parametrize("rows", [2, 200])
@pytest.mark.parametrize("title", ["Orders, January\n", "Orders, January\nMade by: sales, north\n\n"])
@pytest.mark.parametrize("delimiter", ";\t|")
def test_a_comma_in_a_title_does_not_make_decimal_commas_the_delimiter(lake, rows, title, delimiter):
    lake.load({"t/a.csv": title + ("item;price\n" + "nail;9,99\n" * rows).replace(";", delimiter)})
    assert lake.column("price") == [Decimal("9.99")] * rows
