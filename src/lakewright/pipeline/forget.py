"""Take a source's rows out of a lake for good."""

import time
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from pathlib import Path

from lakewright.convert.rewrite import Amendment
from lakewright.engines.local import LocalEngine
from lakewright.errors import UsageError
from lakewright.ledger.publish import commit, holding
from lakewright.ledger.records import Ledger, read_ledger
from lakewright.ledger.runs import save_run
from lakewright.model import RunReport, TableRun
from lakewright.pipeline.assembly import Assembly
from lakewright.pipeline.context import Context, new_run_id
from lakewright.pipeline.discover import folder_name
from lakewright.settings.load import suggestion
from lakewright.settings.model import Settings
from lakewright.storage.base import Storage
from lakewright.words import listed
from lakewright.zones import CURATED, RAW


def forget(storage: Storage, files: Sequence[str], wait_seconds: float) -> RunReport:
    started, clock = datetime.now(UTC), time.monotonic()
    by_folder: dict[str, list[str]] = {}
    for file in files:
        source = _source(storage, file)
        by_folder.setdefault(folder_name(source), []).append(source)
    runs: list[TableRun] = []
    with LocalEngine() as engine:
        context = Context(new_run_id(), storage, Settings(), engine)
        for folder, sources in by_folder.items():
            with holding(storage, folder, wait_seconds) as (hold, ledger):
                after, done = _without(context, ledger, sources)
                commit(storage, hold, ledger, after)
                runs += done
    report = RunReport(
        id=context.id, started=started, seconds=round(time.monotonic() - clock, 3), tables=tuple(runs)
    )
    save_run(storage, report)
    return report


def _source(storage: Storage, file: str) -> str:
    """A file may be named by its path under raw/, under the lake, or on the disk."""
    absolute = Path(file).absolute().as_posix()
    lake = (storage.locate(RAW), f"{storage.address.rstrip('/')}/{RAW}", RAW)
    spellings = [file, *(name.removeprefix(f"{raw}/") for name in (absolute, file) for raw in lake)]
    known: set[str] = set()
    for source in dict.fromkeys(spellings):
        ledger = read_ledger(storage, folder_name(source))
        record = ledger.files.get(source)
        if source not in ledger.loads and record and record.state == "twin":
            fix = f"To remove those, forget {record.detail}."
            raise UsageError(f"is a copy of {record.detail}, and has no rows of its own", source, fix)
        if source in ledger.loads or record:
            return source
        known |= {*ledger.loads, *ledger.files}
    fix = suggestion(file, known) or f"Name it by its path under {RAW}/, as in orders/jan.csv."
    raise UsageError("no run has seen this file", file, fix)


def _without(context: Context, ledger: Ledger, sources: Collection[str]) -> tuple[Ledger, list[TableRun]]:
    staging = context.staging(ledger.folder)
    tables, runs = dict(ledger.tables), []
    staged: dict[str, str] = {}
    said = (f"{listed(list(sources))}: forgotten",)
    for name, table in ledger.tables.items():
        if any(source in part.rows for part in table.parts for source in sources):
            amendment = Amendment.removal(name, table.contract.contract(), sources)
            assembly = Assembly(context, ledger, amendment, table.parts, [], staging)
            samples = {source: own for source, own in table.samples.items() if source not in sources}
            tables[name] = table.model_copy(update={"parts": assembly.assemble({}), "samples": samples})
            staged |= assembly.staged
            left = tables[name].rows(CURATED)
            runs.append(
                TableRun(table=name, rows_removed=table.rows(CURATED) - left, rows_total=left, notes=said)
            )
    records = (ledger.loads.get(source) or ledger.files.get(source) for source in sources)
    digests = {record.digest for record in records if record}
    forgotten = {"state": "forgotten", "detail": "", "context": ""}
    update = {
        "tables": tables,
        "loads": {source: load for source, load in ledger.loads.items() if source not in sources},
        "files": {
            source: record.model_copy(update=forgotten)
            if source in sources and record.digest in digests
            else record.model_copy(update={"context": ""})
            for source, record in ledger.files.items()
        },
        "forgotten": tuple(sorted({*ledger.forgotten, *digests})),
    }
    after = ledger.model_copy(update=update)
    return after.replacing(ledger, staged), runs or [TableRun(table=ledger.folder, notes=said)]
