"""The usual recipes, each with its defaults. Usage: peers.py NAME RAW_FOLDER OUTPUT_FOLDER"""

import sys
from pathlib import Path


def spark(raw: Path, out: Path) -> None:
    from pyspark.sql import SparkSession

    session = SparkSession.builder.master("local[*]").config("spark.ui.enabled", "false").getOrCreate()
    rows = session.read.csv(str(raw), header=True, inferSchema=True)
    rows.write.parquet(str(out), mode="overwrite", compression="gzip")
    session.stop()


def duckdb(raw: Path, out: Path) -> None:
    import duckdb

    duckdb.read_csv(f"{raw}/*.csv").write_parquet(str(out / "rows.parquet"), compression="gzip")


def polars(raw: Path, out: Path) -> None:
    import polars

    polars.scan_csv(raw / "*.csv", try_parse_dates=True).sink_parquet(
        out / "rows.parquet", compression="gzip"
    )


def pandas(raw: Path, out: Path, engine: str) -> None:
    import pandas

    pandas.read_excel(next(raw.iterdir()), engine=engine).to_parquet(out / "rows.parquet", compression="gzip")


def lxml(raw: Path, out: Path) -> None:
    from lxml import etree

    for file in sorted(raw.iterdir()):
        etree.parse(file)


if __name__ == "__main__":
    name, *options = sys.argv[1].split("+")
    globals()[name](Path(sys.argv[2]), Path(sys.argv[3]), *options)
