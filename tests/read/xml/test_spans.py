"""A file that is read in spans gives what it gives in one piece, or else is not split."""

import random

import pytest

from lakewright.read.formats import byte_ranges, read_sheets
from lakewright.read.sheet import CannotSplitError
from lakewright.read.xml import reader
from tests.read.nested import Reading, read_with, source_of

ROWS = [f'<o id="{n}">\n <a>é{n}</a><b>x</b>\n</o>\n' for n in range(60)]


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(reader, "_SAMPLE_BYTES", 1)


def document(opening="<r>\n", closing="</r>\n", **others):
    """`at40` takes the place of row 40."""
    return opening + "".join(others.get(f"at{n}", row) for n, row in enumerate(ROWS)) + closing


def outcome(reading):
    rows = [{name: value for name, value in row.items() if value is not None} for row in reading.rows]
    return rows, reading.lines, list(dict.fromkeys(reading.notes)), reading.sheet.facts


def in_spans(content, count=3, **settings):
    """Return the outcome, or None if the file must be read whole."""
    notes, blocks = [], []
    source = source_of(content, lambda note: notes.append(str(note)), **settings)
    spans = byte_ranges(source_of(content, lambda _: None, **settings), count)
    try:
        for span in spans:
            (sheet,) = read_sheets(source, span)
            blocks += sheet.blocks
    except CannotSplitError:
        return None
    return outcome(Reading(sheet, blocks, notes)) if spans else None


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        (document(), {}),
        (document(), {"row_tag": "o"}),
        (document("<?xml version='1.0'?>\n<e v='2'><by>x</by>\n<r>", "</r >\n</e>"), {}),
        (document("<x:r xmlns:x='u' xmlns='v'>", "</x:r>").replace("<o", "<x:o").replace("</o", "</x:o"), {}),
        (document("<?xml version='1.0' encoding='latin1'?><r>").encode("latin1"), {}),
        (document(at50="<o><late>1</late></o><!-- note -->", at59="<o id='59'/>"), {}),
    ],
    ids=["plain", "row_tag", "wrapped", "prefixes", "latin1", "late field"],
)
def test_spans_give_the_same_rows_lines_and_notes(content, settings):
    found = in_spans(content, **settings)
    assert len(found[0]) == len(ROWS)
    assert found == outcome(read_with(reader, content, **settings))


@pytest.mark.parametrize(
    "content",
    [
        document(at28=f"<!--{ROWS[0] * 60}-->"),
        document(at28=f"<o><a><![CDATA[{ROWS[0] * 60}]]></a></o>"),
        document(at0=f"<!--{ROWS[0]}-->"),
        document(at28=f"<o>{ROWS[0] * 60}</o>"),
        document(at40="<p><q>1</q></p>"),
        document(at40="stray text"),
        document("<e><r>", "</r></e>", at40="</r><r>"),
        document(at30="<o late='1'/>", at58="<o><late>2</late></o>"),
        document(closing="<sum>3</sum></r>"),
        document(closing=""),
        document(at40="<o>"),
        document("<!DOCTYPE r [<!ENTITY e 'x'>]><r>"),
        document().encode("utf-16"),
    ],
    ids=lambda _: "",
)
def test_a_file_that_could_come_out_differently_is_read_whole(content):
    assert in_spans(content) is None


def test_spans_never_differ_from_the_whole_file():
    chance, split = random.Random(1), 0
    pieces = ["<!--", "-->", "<![CDATA[", "]]>", "<?p ", "?>", "<o>", "</o>", "<p/>", "x", "<o/>", "</r><r>"]
    pieces += ["<o>t</o>", "<o><value>1</value></o>", "<o a='1'/>", "<o><id>1</id></o>", "<!-- <o> -->"]
    for _ in range(300):
        content = document(**{f"at{chance.randrange(60)}": chance.choice(pieces) for _ in range(2)})
        if found := in_spans(content, chance.randint(2, 9)):
            split += 1
            assert found == outcome(read_with(reader, content))
    assert split > 10


@pytest.mark.parametrize("row", ["<o>\n<a>1</a></o>\n", "<o><a>1\n</a></o>\n", "<o a='1'/>\n\n"])
def test_lines_stay_true_in_a_long_file(row):
    gap = "\n" * 70_000
    assert read_with(reader, f"<r>{row}{gap}{row * 2}</r>").lines == [1, 70_003, 70_005]
