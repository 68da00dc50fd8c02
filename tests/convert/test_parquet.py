import random

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from lakewright.convert.parquet import writer_options

ROWS = 120_000


def test_each_column_is_encoded_by_its_values_and_another_reader_agrees(lake):
    numbers = random.Random(0)
    rows = [
        (n, numbers.randrange(10**9), f"shop {n % 7}", f"a long remark on order {n}") for n in range(ROWS)
    ]
    lake.load({"t/a.csv": "id,noise,shop,remark\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)})
    (path,) = map(lake.storage.locate, lake.parts())
    group = pq.read_metadata(path).row_group(0)
    ids, noise, shop, remark, source = map(group.column, range(5))
    assert {chunk.compression for chunk in (ids, noise, shop, remark, source)} == {"GZIP"}
    assert "DELTA_BINARY_PACKED" in ids.encodings
    assert [chunk.has_dictionary_page for chunk in (shop, remark, source)] == [True, False, True]
    assert noise.total_compressed_size > noise.total_uncompressed_size
    assert remark.total_compressed_size < remark.total_uncompressed_size / 4
    assert duckdb.read_parquet(path).select("id, noise, shop, remark").fetchall() == rows


def test_a_column_that_starts_empty_is_still_deflated(lake):
    lines = (f"{n},{f'a long remark on order {n}' if n > ROWS / 2 else ''}\n" for n in range(ROWS))
    lake.load({"t/a.csv": "id,remark\n" + "".join(lines)})
    (path,) = map(lake.storage.locate, lake.parts())
    remark = pq.read_metadata(path).row_group(0).column(1)
    assert remark.total_compressed_size < remark.total_uncompressed_size / 4


def test_fields_within_structs_and_lists_are_encoded_as_columns_are():
    rows = [{"at": {"id": n, "x": f"w{n}"}, "at.x": n, "tags": ["a", "b"]} for n in range(100)]
    options = writer_options(pa.Table.from_pylist(rows))
    assert options["use_dictionary"] == ["tags.list.element"]
    assert options["column_encoding"] == {"at.id": "DELTA_BINARY_PACKED"}
