"""The usual recipes, with only the options that a shape needs. Usage: peers.py NAME[+SHAPE] RAW OUT"""

import sys
from pathlib import Path


def spark(raw: Path, out: Path) -> None:
    from pyspark.sql import SparkSession

    session = SparkSession.builder.master("local[*]").config("spark.ui.enabled", "false").getOrCreate()
    rows = session.read.csv(str(raw), header=True, inferSchema=True)
    rows.write.parquet(str(out), mode="overwrite", compression="gzip")
    session.stop()


def duckdb(raw: Path, out: Path, shape: str = "csv") -> None:
    import duckdb

    if shape == "json":
        rows = duckdb.read_json(f"{raw}/*")
    elif shape == "german":
        rows = duckdb.sql(f"from read_csv('{raw}/*', decimal_separator = ',')")
    else:
        rows = duckdb.read_csv(f"{raw}/*")
    if shape == "partitioned":
        rows.write_parquet(str(out), compression="gzip", partition_by=["store"])
    else:
        rows.write_parquet(str(out / "rows.parquet"), compression="gzip")


def polars(raw: Path, out: Path, shape: str = "csv") -> None:
    import polars

    if shape == "json":
        rows = polars.scan_ndjson(raw / "*")
    elif shape == "german":
        rows = polars.scan_csv(raw / "*", try_parse_dates=True, separator=";", decimal_comma=True)
    else:
        rows = polars.scan_csv(raw / "*", try_parse_dates=True)
    rows.sink_parquet(out / "rows.parquet", compression="gzip")


def pandas(raw: Path, out: Path, engine: str) -> None:
    import pandas

    file = next(raw.iterdir())
    rows = pandas.read_xml(file) if engine == "lxml" else pandas.read_excel(file, engine=engine)
    rows.to_parquet(out / "rows.parquet", compression="gzip")


def lxml(raw: Path, out: Path) -> None:
    from lxml import etree

    for file in sorted(raw.iterdir()):
        etree.parse(file)


if __name__ == "__main__":
    name, *options = sys.argv[1].split("+")
    globals()[name](Path(sys.argv[2]), Path(sys.argv[3]), *options)
