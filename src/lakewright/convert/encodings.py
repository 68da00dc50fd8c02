"""Choose each column's Parquet encoding and GZIP level from a sample of it."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

_FAST, _STORED = 1, 0  # level 9 takes 12 times as long as 1, for a file a tenth smaller
_SAMPLE_ROWS = 10_000
_DICTIONARY_SHARE = 0.25
_WORTHWHILE_SAVING = 0.2
_ROWS_WORTH_A_TRIAL = 10 * _SAMPLE_ROWS


def writer_options(rows: pa.Table) -> dict[str, Any]:
    """Only encodings that Athena's engine and Spark 3.5 both read are used."""
    sample = rows.slice(0, _SAMPLE_ROWS)
    flat = [column for column in rows.schema if not pa.types.is_nested(column.type)]
    repetitive = {column.name for column in flat if _is_repetitive(sample[column.name])}
    deltas = [column.name for column in flat if column.name not in repetitive and _is_integral(column.type)]
    options = {
        "compression": "gzip",
        "compression_level": _FAST,
        "use_dictionary": sorted(repetitive),
        "column_encoding": dict.fromkeys(deltas, "DELTA_BINARY_PACKED"),
        "data_page_version": "1.0",
        "store_decimal_as_integer": True,
        "store_schema": False,
    }
    if rows.num_rows >= _ROWS_WORTH_A_TRIAL:
        options["compression_level"] = _levels(sample, options)
    return options


def _levels(sample: pa.Table, options: dict[str, Any]) -> dict[str, int]:
    """Deflating is slowest where it gains least, as on numbers that are bit-packed already."""
    written: list[pq.FileMetaData] = []
    pq.write_table(sample, pa.MockOutputStream(), metadata_collector=written, **options)
    chunks = map(written[0].row_group(0).column, range(written[0].num_columns))
    return {
        chunk.path_in_schema: _FAST
        if chunk.total_compressed_size < (1 - _WORTHWHILE_SAVING) * chunk.total_uncompressed_size
        else _STORED
        for chunk in chunks
    }


def _is_repetitive(sample: pa.ChunkedArray) -> bool:
    if pa.types.is_dictionary(sample.type):
        return True
    return sample.type != pa.bool_() and len(pc.unique(sample)) <= max(len(sample) * _DICTIONARY_SHARE, 1)


def _is_integral(type_: pa.DataType) -> bool:
    if pa.types.is_decimal(type_):
        return bool(type_.precision <= 18)
    return bool(pa.types.is_integer(type_) or pa.types.is_temporal(type_))
