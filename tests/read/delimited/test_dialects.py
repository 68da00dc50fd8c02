import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.read.reading import read

PEOPLE = [["id", "name"], ["1", "ann"], ["2", "bo"]]


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|", "\x01", ", ", "~"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\r\r\n"])
def test_delimiters_and_line_ends_are_found(delimiter, line_end):
    assert read(line_end.join(map(delimiter.join, PEOPLE))).table == PEOPLE


@pytest.mark.parametrize(
    ("text", "last_row"),
    [
        ("a;b\n1,5;2,5\n", ["1,5", "2,5"]),
        ("1,5;2,5\n3,5;4,5\n", ["3,5", "4,5"]),
        ("id,tags\n1,a;b;c\n2,d;e;f\n", ["2", "d;e;f"]),
        ("Name;Sum, EUR\nA;1,5\nB;2,5\n", ["B", "2,5"]),
        ("unit,geo\t2008\t2009\nA,AD\t5\t6\n", ["A,AD", "5", "6"]),
        ("Report, 2024\na;b\n1;2\n", ["1", "2"]),
        ("Towns\n\ncity;country\nOslo;Norway\nLima;Peru\n", ["Lima", "Peru"]),
        ("id name age\n1 ann 3\n2 bo 4\n", ["2", "bo", "4"]),
        ('"a" "b"\n"x y" "z"\n', ["x y", "z"]),
        ('a, b\n1, "x, y"\n', ["1", "x, y"]),
        ("a,b\n1, x\n", ["1", " x"]),
        ("sep=:\na:b\n1,5:2\n", ["1,5", "2"]),
    ],
)
def test_the_delimiter_is_told_from_text(text, last_row):
    assert read(text).rows[-1] == last_row


@pytest.mark.parametrize(
    "lines",
    [
        ["price", "1,5", "2,25"],
        ["amount", "1.234,50", "7,05", "3"],
        ["Name", "Lee, Ann", "Vries, Bo"],
        ["tags", "a;b", "c;d"],
        ["full name", "Ann Lee", "Bo Li"],
        ["Weight, kg", "1", "2"],
        ["seen at", "2024-01-01 10:00", "2024-01-02 11:00"],
        ["Address", "12 Main St, Springfield, 12345", "3 Elm, Town, 22222"],
    ],
)
def test_a_lone_column_stays_whole(lines):
    assert read("\n".join(lines)).table == [[line] for line in lines]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (['"a, b"', '"say ""hi"""', '"two\r\nlines"', '""'], ["a, b", 'say "hi"', "two\r\nlines", None]),
        (
            ['12" pipe', '"Big" Jim', '"say "hi" there"', '"a" '],
            ['12" pipe', '"Big" Jim', 'say "hi" there', "a"],
        ),
        (['"C:\\temp\\"', '"\\\\host"'], ["C:\\temp\\", "\\\\host"]),
        (['"a \\"b\\", c"', '"x\\\\y\\z"'], ['a "b", c', "x\\y\\z"]),
        (["'a, b'", "'c'", "'it''s'", "'Kids' bike'"], ["a, b", "c", "it's", "Kids' bike"]),
        (["'tis", "'a'", "b"], ["'tis", "'a'", "b"]),
        (['"x', '"y', '"z'], ['"x', '"y', '"z']),
    ],
)
def test_quotes_are_read_as_they_were_meant(cells, values):
    reading = read("id,text\n" + "".join(f"{number},{cell}\n" for number, cell in enumerate(cells)))
    assert [row[1] for row in reading.rows] == values


def test_settings_override_what_is_detected():
    text = 'x,y\n\n"a:b\n"1,5:2\n'
    assert read(text, delimiter=":", quote="", header_row=3).table == [['"a', "b"], ['"1,5', "2"]]
    assert read("a,b\nc,d\n", header_row=0).table == [["", ""], ["a", "b"], ["c", "d"]]


@pytest.mark.parametrize(
    ("settings", "row"),
    [
        ({"delimiter": " "}, ["Pixel", "8"]),
        ({"columns": ["a", "b"]}, ["Pixel", "8"]),
        ({"columns": ["a"]}, ["Pixel 8"]),
    ],
)
def test_settings_say_whether_a_space_divides_a_word_from_a_value(settings, row):
    assert read("iPhone 15\nPixel 8\n", **settings).rows[-1] == row


def test_a_lone_column_that_spaces_might_part_is_noted():
    assert "same number of words" in read("name city\nann Oslo\nbo Lima\n").notes[0]
    assert read("name city\nann Oslo\nbo Lima\n", columns=["name city"]).notes == []
    assert read("full name\nAnn Lee\nBo van Dam\n").notes == []


def test_header_row_counts_lines_and_not_records():
    assert read('sep=;\n"two\nlines"\na;b\n1;2\n', header_row=4).table == [["a", "b"], ["1", "2"]]


@pytest.mark.parametrize(("text", "mark"), [("a,b\n1,2", "."), ("a;b\n1;2", None), ("a\n1,500\n2,250", None)])
def test_only_a_comma_between_cells_suggests_a_decimal_point(text, mark):
    assert read(text).sheets[0].decimal_mark == mark


@given(
    st.lists(st.lists(st.text('a1|~§" \n', max_size=4), min_size=2, max_size=2), min_size=1, max_size=5),
    st.sampled_from(["~|~", "||", "§"]),
)
def test_quoted_cells_come_back_between_delimiters_of_several_bytes(cells, delimiter):
    rows = [["id", "a", "b"], *([str(n), *row] for n, row in enumerate(cells))]
    text = "".join(delimiter.join('"' + cell.replace('"', '""') + '"' for cell in row) + "\n" for row in rows)
    assert read(text, delimiter=delimiter).table == [[cell or None for cell in row] for row in rows]


@given(st.lists(st.text("an\\\t\nN", min_size=1, max_size=5), min_size=1, max_size=5), st.booleans())
def test_cells_come_back_from_a_database_dump(cells, spells_them):
    escapes = str.maketrans(
        {"\\": "\\\\", "\t": "\\t" if spells_them else "\\\t", "\n": "\\n" if spells_them else "\\\n"}
    )
    cells = [*cells, "a\tn"]
    text = "id\tnote\tn\n" + "".join(f"{n}\t{cell.translate(escapes)}\t\\N\n" for n, cell in enumerate(cells))
    assert read(text).rows == [[str(n), cell, None] for n, cell in enumerate(cells)]
