"""Count and time whole commands on S3, played by moto with 30 ms added to each request.

moto answers in this process, one request at a time and on the same cores, so the seconds are upper bounds.
Its CPU time is given apart from that of the commands, which are child processes.
"""

import argparse
import logging
import operator
import os
import subprocess
import sys
import threading
import time
from tempfile import TemporaryDirectory

from moto.server import create_backend_app
from werkzeug.serving import make_server

from lakewright.storage.base import side_by_side
from lakewright.storage.s3 import S3Storage
from lakewright.zones import RUNS as RUN_REPORTS

LATENCY = 0.030
FILES, PARTITIONS, RUNS = 1000, 200, 200


def serve(methods):
    moto = create_backend_app("s3")

    def application(environment, start_response):
        methods.append(environment["REQUEST_METHOD"])
        time.sleep(LATENCY)
        return moto(environment, start_response)

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, application, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{server.port}",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ACCESS_KEY_ID="testing",
        AWS_SECRET_ACCESS_KEY="testing",
        AWS_DEFAULT_REGION="us-east-1",
    )


def lake_of(name, files):
    storage = S3Storage(name, "")
    storage.client.create_bucket(Bucket=name)
    side_by_side(storage, lambda path: storage.write(path, files[path].encode()), files)
    return storage


def repeat_run_report(storage):
    (report,) = storage.entries(RUN_REPORTS)
    content = storage.read(report.path)
    side_by_side(storage, lambda n: storage.write(f"{RUN_REPORTS}/{n}.json", content), range(1, RUNS))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spark", action="store_true", help="also load the small files on Spark")
    on_spark = parser.parse_args().spark
    methods = []
    serve(methods)

    def measure(label, command, lake, *arguments):
        methods.clear()
        before = os.times()
        line = [sys.executable, "-m", "lakewright", command, lake.address, *arguments]
        output = subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout
        user, system, children_user, children_system, seconds = map(operator.sub, os.times(), before)
        own, motos = children_user + children_system, user + system
        print(f"| {label} | {seconds:.1f} | {len(methods):,} | {own:.1f} | {motos:.1f} |", flush=True)
        return output

    print("| Command | Seconds | Requests | Lakewright's CPU seconds | moto's CPU seconds |")
    print("| --- | --: | --: | --: | --: |")
    files = {f"raw/t/{n}.csv": f"id,name\n{n},x{n}\n" for n in range(FILES)}
    small = lake_of("small", files)
    measure(f"`run`, {FILES:,} small files", "run", small)
    measure("`run`, with nothing to do", "run", small)
    if on_spark:
        measure(f"`run` on Spark, {FILES:,} small files", "run", lake_of("spark", files), "--engine", "spark")
    ids = range(100 * PARTITIONS)
    rows = "".join(f"{n},k{n % PARTITIONS}\n" for n in ids)
    wide = lake_of(
        "wide", {"raw/t/a.csv": f"id,k\n{rows}", "lakewright.yaml": "defaults: {partition_by: [k]}"}
    )
    measure(f"`run`, {PARTITIONS} partitions", "run", wide)
    if str(sum(ids)) not in measure("`query` of all of them", "query", wide, "SELECT sum(id) FROM t"):
        sys.exit("The query gave a wrong sum")
    measure("`status`", "status", wide)
    with TemporaryDirectory() as folder:
        measure("`report`", "report", wide, "-o", f"{folder}/report.html")
        repeat_run_report(wide)
        measure(f"`report`, after {RUNS} runs", "report", wide, "-o", f"{folder}/report.html")
    wide.write("raw/t/b.csv", f"id,k\n{rows.replace(',', '.5,')}".encode())
    measure("`run`, writing every partition again", "run", wide)


if __name__ == "__main__":
    main()
