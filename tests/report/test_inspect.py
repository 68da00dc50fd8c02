"""The whole file is the oracle for what `inspect` shows of a large file's start."""

import gzip
import json
from random import Random

import pytest

from lakewright import inspect
from lakewright.errors import SourceError
from lakewright.report import excerpt
from lakewright.settings.model import TableSettings
from tests.read.excel.workbooks import xlsx, zipped

ROWS = [{"id": n, "text": f'é{n} "]}},\n<b>', "tags": [{"k": "a"}, {"k": "b"}]} for n in range(300)]
CSV = "Sales\n\nid,text\n" + "".join(f'{n},"é\n""{n}""\n\n\n."\n' for n in range(500))
ITEM = "<größe id='{}' a='/>'><!-- <x> --><t><![CDATA[</t>]]></t><e/><l><k>a</k><k>b</k></l></größe>"
SHEET = [["Shop", "Sold", None], [None, "2023", "2024"], *([f"s{n}", n, n + 0.5] for n in range(200))]
FILES = {
    "a.csv": lambda: CSV.encode(),
    "wide.csv": lambda: CSV.replace("\n", "\r\n").encode("utf-16"),
    "a.csv.gz": lambda: gzip.compress(CSV.encode()),
    "a.zip": lambda: zipped({"a.csv": CSV.encode()}),
    "a.jsonl": lambda: "\n".join(map(json.dumps, ROWS)).encode("utf-8-sig"),
    "array.json": lambda: json.dumps(ROWS).encode(),
    "within.json": lambda: json.dumps({"result": {"data": ROWS}}, indent=1, ensure_ascii=False).encode(),
    "a.xml": lambda: f"<?xml version='1.0'?><a><b>{''.join(map(ITEM.format, range(300)))}</b></a>".encode(),
    "a.xlsx": lambda: xlsx({"Sales": SHEET, "Small": [["a", "b"], [1, 2]]}, merges=["A1:A2", "B1:C1"]),
}


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(excerpt, "WHOLE_BYTES", 6000)
    monkeypatch.setattr(excerpt, "EXCERPT_BYTES", 3001)


def written(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    return tmp_path / name


@pytest.mark.parametrize("name", FILES)
def test_the_start_of_a_large_file_shows_what_the_whole_does(tmp_path, name):
    file = written(tmp_path, name, FILES[name]())
    start, whole = inspect(file, rows=300), inspect(file, rows=300, whole=True)
    assert (start.is_whole, whole.is_whole) == (False, True)
    assert "only the start" in start.notes[-1]
    assert 5 < start.tables[0].rows_read < whole.tables[0].rows_read / 2
    for own, full in zip(start.tables, whole.tables, strict=True):
        assert (own.table, own.facts, own.rows_quarantined) == (full.table, full.facts, 0)
        assert own.first_rows == full.first_rows[: own.rows_read]


@pytest.mark.parametrize(
    "content", [{"a": list(range(700)), "b": list(range(700))}, {"a": {"0": 1}}, [{"a": "x" * 9000}]]
)
def test_a_file_that_is_small_or_has_no_place_to_cut_is_read_whole(tmp_path, content):
    found = inspect(written(tmp_path, "a.json", json.dumps(content).encode()))
    assert found.is_whole
    assert not any("only the start" in note for note in found.notes)


def test_a_refusal_is_about_the_file_and_not_its_excerpt(tmp_path):
    with pytest.raises(SourceError, match=r"broken\.xml"):
        inspect(written(tmp_path, "broken.xml", b"<a>" + b"<b>&</b>" * 1000))


@pytest.mark.parametrize("name", FILES)
def test_cutting_a_damaged_file_raises_nothing_and_adds_little(tmp_path, name):
    random, content, target = Random(name), FILES[name](), tmp_path / "excerpt"
    for _ in range(30):
        damaged = bytearray(content)
        for _ in range(random.choice([1, 20])):
            damaged[random.randrange(len(damaged))] = random.choice(b'<>/[]{}"\\\n\0\xff')
        if excerpt.write_excerpt(written(tmp_path, name, damaged), target, TableSettings()):
            assert target.stat().st_size < (30_000 if name == "a.xlsx" else 4000)
