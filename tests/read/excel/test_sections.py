"""A sheet that is read in sections gives what it gives in one piece."""

import random
import re
from datetime import date, datetime

import pytest

from lakewright.errors import SourceError
from lakewright.read.excel import package, sections
from lakewright.read.excel import xlsx as reader
from tests.read.excel.test_guards import mutated
from tests.read.excel.workbooks import SHEET_PART, from_xml, load, parts_of, xlsx, zipped

ROWS = [
    [None, "id", "name", "day", "at", "zip"],
    *([None, n, f"n{n % 7}", date(2024, 1, 1 + n % 28), datetime(2024, 1, 1, n % 24), n] for n in range(60)),
]


def numbered(numbers, cell='<c r="A{n}"><v>{n}</v></c>'):
    return "".join(f'<row r="{n}">{cell.format(n=n)}</row>' for n in numbers)


def outcome(content):
    try:
        result = load(content)
    except SourceError as error:
        return str(error)
    return result.tables, result.lines, result.bad_rows, result.notes


@pytest.fixture
def in_sections(monkeypatch):
    """Read a workbook in small sections. Also give how many were used, and 0 if it was read whole."""

    def read(content):
        used, finish = [], sections.Sections.finish
        with monkeypatch.context() as patch:
            patch.setattr(reader, "section_bytes", lambda *_: 2_000)
            patch.setattr(package, "_FIRST_READ", 700)
            patch.setattr(package, "_LARGEST_READ", 700)
            patch.setattr(
                sections.Sections, "finish", lambda *given: used.extend(finish(*given) or ()) or used
            )
            return outcome(content), len(used)

    return read


@pytest.mark.parametrize(
    "content",
    [
        xlsx({"S": ROWS}, merges=["C3:C50"], formats={"F40": "00000", "B50": '0.00 "€"'}, from_1904=True),
        xlsx({"S": [*ROWS, ["left"], *[[]] * 9, *ROWS[1:], [None, 1, "#N/A", "=A1", None, None, "right"]]}),
        from_xml(numbered(range(5, 99)) + numbered(range(99, 300), '<c r="A{n}" s="0"/>')),
        from_xml(numbered(range(1, 200)).replace("<row ", '<row ht="12.8" ')),
    ],
    ids=["merges and formats", "gaps and widths", "empty sections", "a row's number last"],
)
def test_sections_give_the_same_table(in_sections, content):
    found, count = in_sections(content)
    assert count > 3
    assert found == outcome(content)
    assert found[0]["S"]


@pytest.mark.parametrize(
    "rows",
    [
        numbered([*range(100, 200), *range(1, 100)]),
        numbered(range(1, 100)) + numbered(range(100, 200), "<c><v>{n}</v></c>"),
        f"{numbered(range(1, 9))}<!--{numbered(range(9, 200))}-->{numbered(range(200, 209))}",
        re.sub('<row r="[0-9]+"', "<row", numbered(range(1, 300))),
    ],
    ids=["out of order", "no addresses", "in a comment", "no row numbers"],
)
def test_a_sheet_that_cannot_be_cut_is_read_whole(in_sections, rows):
    assert in_sections(from_xml(rows)) == (outcome(from_xml(rows)), 0)


def test_calamine_never_sees_a_cell_that_lies_too_far_out(in_sections, monkeypatch):
    seen = []
    monkeypatch.setattr(sections.Sections, "_read", lambda _, number, book: seen.append(book.getvalue()))
    far = '<row r="200"><c r="XFD1048576"><v>1</v></c></row>'
    assert (
        "spread over" in in_sections(from_xml(numbered(range(1, 200)) + far + numbered(range(201, 400))))[0]
    )
    assert seen
    assert b"XFD" not in b"".join(seen)


def test_mutated_xml_gives_the_same_table_or_refusal(in_sections):
    parts, chance = parts_of(xlsx({"S": ROWS[:30]}, merges=["C3:C20"])), random.Random(1)
    for _ in range(40):
        content = zipped(parts | {SHEET_PART: mutated(parts[SHEET_PART], chance)})
        assert in_sections(content)[0] == outcome(content)


def test_a_cell_that_lost_its_start_tag_is_damage(in_sections):
    rows = numbered(range(1, 200), '<c r="A{n}"><v>1</v></c><c r="B{n}"><v>2</v></c>')
    assert "damaged" in in_sections(from_xml(rows.replace('<c r="B90"', 'c r="B90"')))[0]
