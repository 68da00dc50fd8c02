"""Records with few keys in common must give the same table whether their columns are sparse or dense."""

import json
import random
from dataclasses import replace

import pyarrow.parquet as pq
import pytest

from lakewright.convert import parquet
from lakewright.read import records
from lakewright.read.json import reader
from lakewright.values import sparse
from tests.lakes import TrialLake
from tests.read.nested import source_of

KINDS = [
    [1, 22, None],
    ["x", "", "007"],
    ["2026-01-02", 1.5, True],
    [[1, 2], [], 3],
    [{"n": 1}, {}, 4, [{"n": [5]}]],
    [1, 2, 3, 4, "many"],
]
SETTINGS = {
    "types": {"k5": "bigint", "at.k5": "bigint", "items.k5": "bigint"},
    "rename": {"k6": "k0"},
    "drop": ["k7"],
    "max_bad_rows": 1,
}


def any_lines(rng):
    def some():
        return {f"k{key}": rng.choice(KINDS[key % len(KINDS)]) for key in rng.sample(range(20), 2)}

    def record(number):
        items = rng.choice([None, [], [some(), None, some()], some()])
        return {"id": number, **some(), "at": rng.choice([None, some(), some()]), "items": items}

    return "".join(json.dumps(record(number)) + "\n" for number in range(120))


@pytest.mark.parametrize("seed", range(3))
def test_sparse_columns_give_the_rows_and_the_quarantine_of_dense_ones(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    files = {"t/a.jsonl": any_lines(rng), "t/b.jsonl": '{"id":-1,"at":[{"new":1}]}\n' * seed}

    def load(name):
        (tmp_path / name).mkdir()
        lake = TrialLake(tmp_path / name)
        lake.configure(**SETTINGS)
        lake.load(files)
        return lake.types(), lake.rows(), lake.quarantined()

    expected = load("dense")
    monkeypatch.setattr(records, "_FEWEST_SPARSE_CELLS", 0)
    monkeypatch.setattr(records, "_SPARSE_RATIO", 2)
    monkeypatch.setattr(sparse, "DENSE_BYTES", 20_000)
    assert load("sparse") == expected
    assert len(expected[1]) > 80
    assert expected[2]


def test_a_part_ends_before_its_footer_grows_too_large(lake, monkeypatch):
    monkeypatch.setattr(sparse, "DENSE_BYTES", 5_000)
    monkeypatch.setattr(parquet, "_PART_CHUNKS", 60)
    lake.load({"t/a.jsonl": "".join(f'{{"id":{n},"at":{{"k{n % 30}":1}}}}\n' for n in range(100))})
    footers = [pq.read_metadata(lake.storage.locate(path)) for path in lake.parts()]
    assert max(footer.num_row_groups for footer in footers) == 2
    assert sorted(lake.column("id")) == list(range(100))


def test_an_erased_value_stays_out_of_a_column_that_few_rows_have(lake, monkeypatch):
    monkeypatch.setenv("LAKEWRIGHT_MASK_KEY", "a key for these tests alone")
    monkeypatch.setattr(records, "_FEWEST_SPARSE_CELLS", 0)
    rare = "".join(f'{{"k{number}":1}}\n' for number in range(30))
    lake.load({"t/a.jsonl": rare + '{"email":"ann@example.org"}\n{"email":"bo@example.org"}\n'})
    lake.erase("t", "email", "ann@example.org")
    lake.load({"t/b.jsonl": rare.replace(":1", ":2") + '{"email":"ann@example.org"}\n'})
    assert (len(lake.rows()), lake.traces("ann@example.org")) == (61, [])


@pytest.mark.parametrize("line", ['{{"k{}":1}}\n', '{{"at":[{{"k{}":1}}]}}\n'])
def test_a_block_takes_memory_for_its_values_and_not_for_keys_times_rows(line):
    content = "".join(line.format(number % 500) for number in range(20_000))
    sheets = reader.read(replace(source_of(content), may_be_sparse=True))
    [block] = [block for sheet in sheets for block in sheet.blocks]
    assert block.cells.num_rows == 20_000
    assert block.cells.get_total_buffer_size() < 3 * len(content)
