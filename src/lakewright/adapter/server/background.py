"""The server's background threads, which reload settings, deliver changes and run stored jobs."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from lakewright.adapter.operations.context import Context
from lakewright.adapter.operations.time_to_live import expire_items
from lakewright.adapter.operations.transactions import delete_expired_tokens
from lakewright.adapter.original.config import read_column_map, read_stream_targets
from lakewright.adapter.store.catalog import find_table
from lakewright.adapter.store.deadline import Deadline
from lakewright.adapter.store.items import run_jobs
from lakewright.adapter.store.views import tables_with_views
from lakewright.adapter.streams.outbox import Dispatcher, set_streams, streams_in
from lakewright.errors import LakewrightError

_POLL_SECONDS = 1.0
_TOKEN_SECONDS = 300.0
_REST_PER_SCAN = 50
_SHUTDOWN_SECONDS = 10.0  # To finish the jobs under way, and deliver the pending changes.
_log = logging.getLogger(__name__)


class Background:
    def __init__(self, context: Context, dispatcher: Dispatcher) -> None:
        self._context = context
        self._dispatcher = dispatcher
        self._stopping = threading.Event()
        self._failures: dict[str, str] = {}
        self._stream_messages: set[str] = set()

    @contextmanager
    def running(self) -> Iterator[None]:
        self._reload_streams()
        self._sync_views()
        jobs: dict[str, tuple[Callable[[], bool | None], float]] = {
            "Reloading streams": (self._reload_streams, _POLL_SECONDS),
            "Reloading column names": (self._reload_columns, 5 * _POLL_SECONDS),
            "Delivering changes": (self._deliver, _POLL_SECONDS),
            "Backfilling and purging": (self._run_jobs, _POLL_SECONDS),
            "Deleting expired items": (self._expire_items, _POLL_SECONDS),
            "Deleting old request tokens": (self._delete_tokens, _TOKEN_SECONDS),
        }
        limit = Deadline()
        loops = (partial(self._repeat, name, *job) for name, job in jobs.items())
        threads = [threading.Thread(target=limit.run, args=[loop]) for loop in loops]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            limit.shorten(_SHUTDOWN_SECONDS)
            for thread in threads:
                thread.join()
            deliver = partial(self._attempt, "Delivering changes", self._deliver)
            while limit.seconds_left() > 0 and limit.run(deliver):
                pass

    def _repeat(self, name: str, job: Callable[[], bool | None], pause: float) -> None:
        """Run a job until the server stops. Pause between runs, unless it returns true for more work."""
        busy = False
        while not self._stopping.wait(0 if busy else pause):
            busy = self._attempt(name, job)

    def _attempt(self, name: str, job: Callable[[], bool | None]) -> bool:
        try:
            busy = bool(job())
        except Exception as error:  # The thread must outlive any failure, and logs each only once.
            reason = str(error) if isinstance(error, LakewrightError) else repr(error)
            if self._failures.get(name) != reason:
                _log.warning("%s failed, and will be tried again. %s", name, reason)
            self._failures[name] = reason
            return False
        self._failures.pop(name, None)
        return busy

    def _reload_streams(self) -> None:
        databases = self._context.databases
        targets = read_stream_targets(databases)
        set_streams(databases, {table: target for table, target in targets.items() if target})
        messages = {self._state_of_stream(table, target) for table, target in targets.items()}
        for line in sorted(messages - self._stream_messages):
            _log.warning("%s", line)
        self._stream_messages = messages

    def _state_of_stream(self, table: str, target: str) -> str:
        if not target:
            return f"The changes of {table} are not recorded, as its stream has no pubsubTopic."
        if self._context.databases.of(table).read(partial(find_table, name=table)) is None:
            return f"A stream to {target} waits for a table named {table}, and there is none."
        return f"Streaming the changes of {table} to {target}."

    def _reload_columns(self) -> None:
        column_map = read_column_map(self._context.databases)
        if column_map != self._context.column_map:
            self._context.column_map = column_map
            self._sync_views()

    def _sync_views(self) -> None:
        databases = self._context.databases
        names = {table.name for table in databases.tables()}.union(*map(tables_with_views, databases.all()))
        for name in sorted(names):
            self._context.refresh_view(name)

    def _deliver(self) -> bool:
        sent = [
            self._attempt(
                f"Delivering the changes of {table}",
                partial(self._dispatcher.deliver, database, table, stream.target, self._stopping.is_set()),
            )
            for database in self._context.databases.all()
            for table, stream in streams_in(database).items()
        ]
        return any(sent)

    def _run_jobs(self) -> bool:
        done = [run_jobs(database, _POLL_SECONDS) for database in self._context.databases.all()]
        return not all(done)

    def _expire_items(self) -> None:
        """Delete the expired items, then rest so that large tables are not scanned all the time."""
        start = time.monotonic()
        for _ in expire_items(self._context.databases):
            if self._stopping.is_set():
                return
        self._stopping.wait(_REST_PER_SCAN * (time.monotonic() - start))

    def _delete_tokens(self) -> None:
        for database in self._context.databases.all():
            delete_expired_tokens(database)
