"""Judge `expect_every`: whether a folder's next delivery is overdue, and which dates its files skip."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from lakewright.diagnostics import Code, Diagnostic
from lakewright.errors import HeldBackError
from lakewright.pipeline.context import Context
from lakewright.pipeline.outcome import Outcome
from lakewright.settings.durations import MONTH, parse_duration
from lakewright.settings.model import Settings
from lakewright.sources.names import date_of, in_order
from lakewright.storage.base import Storage
from lakewright.tables.ledger import Delivery, Ledger, ledger_folders, read_ledger
from lakewright.zones import RAW

_DAY = timedelta(days=1)
_DIGITS_OF_A_DAY = len("20260131")
_JITTER = 1.5  # The times in names are never quite regular.


def with_lateness(context: Context, before: Ledger, outcome: Outcome) -> Outcome:
    """Record a folder's last delivery in the outcome of its run, and add notes on lateness and gaps."""
    if not (every := context.settings.of(before.folder).expect_every):
        return outcome
    ledger = outcome.ledger or before
    last = last_delivery(context.storage, ledger, context.started)
    after = ledger.model_copy(update={"last_delivery": last})
    notes = (lateness(last, every, context.started), gaps(ledger, every))
    said = [note.within(f"table {ledger.folder}") for note in notes if note]
    return replace(outcome, ledger=outcome.ledger if after == ledger else after, notes=said)


def last_delivery(storage: Storage, ledger: Ledger, now: datetime) -> Delivery | None:
    """Return the last loaded file in the order of deliveries, with the time when it was written.

    So a backfill does not count, and nor does moving a file, which on S3 writes it anew.
    """
    known = ledger.last_delivery
    if not ledger.loads:
        return known
    source = in_order({source: load.arrival for source, load in ledger.loads.items()})[-1]
    load, file = ledger.loads[source], ledger.files.get(source)
    stamp = file.stamp if file and file.digest == load.digest else None
    if known and known.arrival == load.arrival and (known.source != source or stamp in (None, known.stamp)):
        return known
    written = storage.filesystem.get_file_info(storage.locate(f"{RAW}/{source}")).mtime if stamp else None
    time = min(written, now) if written else known.time if known else now
    return Delivery(source=source, arrival=load.arrival, stamp=stamp, time=time)


def lateness(last: Delivery | None, every: str, now: datetime) -> Diagnostic | None:
    """Say that a table is late, if it is."""
    if last is None or now <= last.time + parse_duration(every):
        return None
    return Code.LATE(every=every, source=last.source, time=f"{last.time.astimezone(UTC):%Y-%m-%d %H:%M}")


def deadlines(storage: Storage, settings: Settings) -> Iterator[tuple[str, datetime]]:
    """Give each folder that expects deliveries, with the time after which it is late."""
    for folder in ledger_folders(storage):
        if every := settings.of(folder).expect_every:
            with suppress(HeldBackError):  # A damaged ledger has raised its own alarm.
                if last := read_ledger(storage, folder).last_delivery:
                    yield folder, last.time + parse_duration(every)


def gaps(ledger: Ledger, every: str) -> Diagnostic | None:
    """Name the dates between a folder's dated files that no file has, the latest first."""
    missing = missing_dates(filter(None, map(date_of, {*ledger.loads, *ledger.files})), parse_duration(every))
    return Code.GAPS(dates=missing[::-1]) if missing else None


def missing_dates(dates: Iterable[str], interval: timedelta) -> list[str]:
    """Return the gaps among dates in `date_of`'s digits, counted in months, days or minutes as they allow."""
    dates = set(dates)
    digits = min(map(len, dates), default=0)
    if digits < _DIGITS_OF_A_DAY or not interval % MONTH:
        months = sorted({int(date[:4]) * 12 + int(date[4:6]) - 1 for date in dates})
        skipped = _skipped(months, max(round(interval / MONTH), 1))
        return [_range(f"{month // 12}-{month % 12 + 1:02}" for month in gap) for gap in skipped]
    if digits == _DIGITS_OF_A_DAY or interval >= _DAY:
        days = sorted({datetime.strptime(date[:_DIGITS_OF_A_DAY], "%Y%m%d").toordinal() for date in dates})
        skipped = _skipped(days, max(interval.days, 1))
        return [_range(f"{datetime.fromordinal(day):%Y-%m-%d}" for day in gap) for gap in skipped]
    times = sorted({datetime.strptime(date.ljust(12, "0")[:12], "%Y%m%d%H%M") for date in dates})
    step = max(interval, timedelta(minutes=1))
    return [
        _range(f"{time:%Y-%m-%d %H:%M}" for time in (before + step, max(before + step, after - step)))
        for before, after in pairwise(times)
        if after - before > _JITTER * step
    ]


def _skipped(numbers: list[int], step: int) -> Iterator[tuple[int, int]]:
    """Give the first and the last number that was due within each gap."""
    for before, after in pairwise(numbers):
        if after - before > step:
            yield before + step, max(before + step, after - step)


def _range(ends: Iterable[str]) -> str:
    return " to ".join(dict.fromkeys(ends))
