"""Time whole processes side by side on seeded workloads, check their output, and draw the chart."""

import argparse
import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil
import pyarrow.compute as pc
import pyarrow.dataset as ds
import workloads
from chart import draw

_PEERS = Path(__file__).with_name("peers.py")
_POLL_SECONDS = 0.1
_TITLES = {
    "lakewright": "Lakewright",
    "lakewright+spark": "Lakewright on Spark",
    "spark": "Spark recipe",
    "duckdb": "DuckDB",
    "polars": "Polars",
    "pandas+calamine": "pandas with calamine",
    "pandas+lxml": "pandas with lxml",
    "lxml": "Bare lxml parse",
}


class Workload(NamedTuple):
    title: str
    make: Callable[[Path], int]
    peers: Sequence[str]
    settings: str = ""


class Measurement(NamedTuple):
    seconds: float
    peak_mb: float
    written_mb: float


def _delimited(files: int, rows: int, **options: object) -> Callable[[Path], int]:
    return partial(workloads.delimited, files=files, rows=rows, **options)


WORKLOADS = {
    "four": Workload(
        "4 CSV files of 1M rows", _delimited(4, 10**6), ("polars", "duckdb", "lakewright+spark", "spark")
    ),
    "one": Workload("1 CSV file of 4M rows", _delimited(1, 4 * 10**6), ("polars", "duckdb")),
    "floats": Workload(
        "CSV with long floats and text ids",
        _delimited(4, 10**6, make=workloads.readings),
        ("polars", "duckdb"),
    ),
    "german": Workload(
        "CSV with semicolons and decimal commas",
        _delimited(1, 2_150_000, make=workloads.german_orders, delimiter=";"),
        ("polars+german", "duckdb+german"),
    ),
    "gzip": Workload(
        "1 .csv.gz of 2M rows", partial(workloads.gzipped, rows=2 * 10**6), ("polars", "duckdb")
    ),
    "wide": Workload(
        "CSV of 2,000 columns", _delimited(1, 10_000, make=workloads.measurements), ("polars", "duckdb")
    ),
    "partitions": Workload(
        "2M rows into 472 partitions",
        _delimited(1, 2 * 10**6, make=workloads.orders_by_store),
        ("duckdb+partitioned",),
        "tables: {t: {partition_by: [store]}}",
    ),
    "small": Workload("3,000 CSV files of 100 rows", _delimited(3_000, 100), ("duckdb",)),
    "jsonl": Workload(
        "JSON Lines of 1M rows", partial(workloads.json_lines, rows=10**6), ("polars+json", "duckdb+json")
    ),
    "xml": Workload("XML of 200,000 rows", partial(workloads.xml, rows=200_000), ("pandas+lxml",)),
    "workbook": Workload(
        "A workbook of 200,000 rows",
        partial(workloads.workbook, rows=200_000),
        ("pandas+calamine",),
    ),
    "notices": Workload("500 EUR-Lex notices", partial(workloads.notices, files=500), ("lxml",)),
    "tenfold": Workload("4 CSV files of 10M rows", _delimited(4, 10**7), ()),
}


def measure(command: Sequence[object]) -> tuple[float, float]:
    """Return seconds, and the peak of the memory that the process and its children hold together."""
    environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    with tempfile.TemporaryFile() as log, ThreadPoolExecutor(1) as watcher:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=environment)
        peak = watcher.submit(_peak_memory, process)
        status, seconds = process.wait(), time.perf_counter() - started
        if status:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read().decode(errors='replace')[-2000:]}")
    return seconds, peak.result() / 1e6


def _peak_memory(process: subprocess.Popen[bytes]) -> int:
    peak = 0
    while process.returncode is None:
        with suppress(psutil.Error):
            root = psutil.Process(process.pid)
            peak = max(peak, sum(each.memory_info().rss for each in (root, *root.children(recursive=True))))
        time.sleep(_POLL_SECONDS)
    return peak


def run_once(tool: str, lake: Path, rows: int, lakewright: Path) -> Measurement:
    for earlier in ("curated", "_lakewright"):
        shutil.rmtree(lake / earlier, ignore_errors=True)
    out = lake / "curated" / "t"
    if tool == "lakewright":
        command = [lakewright, "run", lake]
    elif tool == "lakewright+spark":
        command = [sys.executable, "-m", "lakewright", "run", lake, "--engine", "spark"]
    else:
        out.mkdir(parents=True)
        command = [sys.executable, _PEERS, tool, lake / "raw" / "t", out]
    os.sync()
    seconds, peak = measure(command)
    files = sorted(out.rglob("*.parquet"))
    if tool != "lxml":
        _verify(tool, files, rows)
    return Measurement(seconds, peak, sum(file.stat().st_size for file in files) / 1e6)


def _verify(tool: str, files: Sequence[Path], rows: int) -> None:
    """Every row must be there once: the keys are distinct, and as many as the rows."""
    dataset = ds.dataset(files)
    keys = dataset.to_table([dataset.schema.names[0]])[0]
    if not len(keys) == pc.count_distinct(keys).as_py() == rows:
        sys.exit(f"{tool} wrote {len(keys):,} rows, not {rows:,} distinct ones")


def compare(workload: Workload, lake: Path, lakewright: Path, repeats: int) -> dict[str, Measurement]:
    """The tools take turns, so that a slow spell of the machine falls on all of them."""
    (lake / "raw" / "t").mkdir(parents=True)
    rows = workload.make(lake / "raw" / "t")
    if workload.settings:
        (lake / "lakewright.yaml").write_text(workload.settings)
    tools = ("lakewright", *workload.peers)
    rounds = [[run_once(tool, lake, rows, lakewright) for tool in tools] for _ in range(repeats)]
    return {
        _TITLES.get(tool) or _TITLES[tool.partition("+")[0]]: Measurement(
            statistics.median(each.seconds for each in own),
            max(each.peak_mb for each in own),
            own[0].written_mb,
        )
        for tool, own in zip(tools, zip(*rounds, strict=True), strict=True)
    }


def time_at_rest(lake: Path, lakewright: Path, repeats: int) -> None:
    raw = lake / "raw" / "t"
    raw.mkdir(parents=True)
    workloads.delimited(raw, files=10_000, rows=10)
    first, _ = measure([lakewright, "run", lake])
    idle = statistics.median(measure([lakewright, "run", lake])[0] for _ in range(repeats))
    (raw / "new.csv").write_text("order_id,quantity\n0,1\n")
    one_more, _ = measure([lakewright, "run", lake])
    print(f"\n10,000 sources: first {first:.1f} s, nothing to do {idle:.2f} s, one more {one_more:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)}, rest; default: all")
    parser.add_argument(
        "--lakewright", type=Path, default=shutil.which("lakewright"), help="the command to time"
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--chart", type=Path, help="where to save an SVG chart")
    options = parser.parse_args()
    chosen = options.workloads or [*WORKLOADS, "rest"]
    # An installed package has its bytecode, but an editable one may not.
    compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=1)
    results = {}
    print("| Workload | Tool | Seconds | Ratio | Peak MB | Written MB |")
    print("| --- | --- | --: | --: | --: | --: |")
    for workload in (WORKLOADS[name] for name in chosen if name != "rest"):
        with tempfile.TemporaryDirectory() as lake:
            measured = compare(workload, Path(lake), options.lakewright, options.repeats)
        for position, (tool, each) in enumerate(measured.items()):
            ratio = f"{each.seconds / measured['Lakewright'].seconds:.1f}×" if position else ""
            written = f"{each.written_mb:,.1f}" if each.written_mb else ""
            cells = (
                "" if position else workload.title,
                tool,
                f"{each.seconds:.2f}",
                ratio,
                f"{each.peak_mb:,.0f}",
                written,
            )
            print(f"| {' | '.join(cells)} |", flush=True)
        if workload.peers:
            results[workload.title] = {tool: each.seconds for tool, each in measured.items()}
    if "rest" in chosen:
        with tempfile.TemporaryDirectory() as lake:
            time_at_rest(Path(lake), options.lakewright, options.repeats)
    if options.chart:
        draw(results, options.chart)


if __name__ == "__main__":
    main()
