"""Take a query from its submission to raw/, a step at a time, by notifications or by polling."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from typing import IO, Any, NamedTuple
from uuid import uuid4

from lakewright.collectors.client import RefusedError
from lakewright.collectors.datakiosk.api import ID, DataKiosk, QueryStatus, count_rows
from lakewright.collectors.datakiosk.query import Query
from lakewright.collectors.datakiosk.results import (
    FOLDER,
    Page,
    Queue,
    Request,
    Results,
    State,
    TooLargeError,
    queues,
    result_path,
    window_in,
)
from lakewright.collectors.records import LakeRecords, Records
from lakewright.errors import LakewrightError, UsageError
from lakewright.storage.base import WAIT_SECONDS, Lease, Storage

_FINISHED_OR_GONE = (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND)
_RETENTION = timedelta(days=30)
_ERROR_BYTES = 64_000
_ERROR_LENGTH = 2000
_FIRST_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 30.0


class Collector:
    """Sends an account's queries, one at a time, and stores their results.

    Each step can be repeated after a crash, because a page stays `waiting` until its step is complete.
    """

    def __init__(
        self, storage: Storage, api: DataKiosk, account_id: str, records: Records[Page] | None = None
    ) -> None:
        self.api, self.account_id = api, account_id
        self.storage, self.results, self._queues = storage, Results(storage), queues(storage)
        self._records = records or LakeRecords(storage, f"{FOLDER}/queries", Page)

    def submit(self, *requests: Request) -> Page | None:
        """Queue windows of one query. If it is the first one's turn, send it at once and return its page.

        If that one is refused, none is queued.
        """
        with self._lock_queue():
            queue = self.queue()
            self._check(requests, queue)
            page = None if queue.requests or self._is_busy(queue) else self._send(requests[0])
            due = (*queue.requests, *requests[1 if page else 0 :])
            once_each = tuple({(each.table, each.stem): each for each in due}.values())
            last_query_id = page.query_id if page else queue.last_query_id
            self._queues.put(self.account_id, Queue(requests=once_each, last_query_id=last_query_id))
        return page

    def queue(self) -> Queue:
        return self._queues.get(self.account_id) or Queue()

    def send_next(self) -> Page | None:
        """Send the first queued request if it is its turn. One that Amazon finds invalid is a failed page."""
        with self._lock_queue():
            queue = self.queue()
            if not queue.requests or self._is_busy(queue):
                return None
            try:
                page = self._send(queue.requests[0])
            except RefusedError as refusal:
                if refusal.status != HTTPStatus.BAD_REQUEST:
                    raise
                page = _first_page(queue.requests[0], f"refused-{uuid4().hex[:12]}", datetime.now(UTC))
                page = self._save(_changed(page, state="failed", error=refusal.problem))
            if page:
                self._queues.put(
                    self.account_id, Queue(requests=queue.requests[1:], last_query_id=page.query_id)
                )
        return page

    def clear_queue(self) -> int:
        """Drop the requests that are not sent yet, and return their number."""
        with self._lock_queue():
            queue = self.queue()
            self._queues.put(self.account_id, Queue(last_query_id=queue.last_query_id))
        return len(queue.requests)

    def find(self, query_id: str) -> Page | None:
        return self._records.get(f"{self.account_id}/{query_id}") if ID.fullmatch(query_id) else None

    def pages(self) -> list[Page]:
        return sorted(self._records.under(self.account_id), key=lambda page: (page.submitted, page.number))

    def waiting(self) -> list[Page]:
        return [page for page in self.pages() if page.state == "waiting"]

    def current_page(self, query_id: str) -> Page:
        """Return the last page of a query's result that has been asked for so far."""
        page = self.find(query_id)
        if page is None:
            fix = "`lakewright collect datakiosk status` lists those that were."
            raise UsageError("No such query was submitted for this lake and account", query_id, fix)
        while page.state != "waiting" and page.next_query_id and (following := self.find(page.next_query_id)):
            page = following
        return page

    def chain(self, last: Page) -> list[Page]:
        """Return a result's pages up to this one."""
        pages = [last]
        while (previous := pages[-1].previous_query_id) and (page := self.find(previous)):
            pages.append(page)
        return pages[::-1]

    def advance(self, page: Page) -> Page:
        """Act on a page if Amazon has finished it, and return it as it now stands."""
        with self._lock(page.window_key) as lease:
            page = self._records.get(page.key) or page
            if page.state != "waiting":
                return page
            try:
                return self._record_next_page(page) if page.next_query_id else self._act(page, lease)
            except RefusedError as refusal:
                if refusal.status not in _FINISHED_OR_GONE:
                    raise
                if refusal.status == HTTPStatus.NOT_FOUND and datetime.now(UTC) - page.submitted < _RETENTION:
                    # Ids belong to an account and a region, so a wrong call must not end the query.
                    refusal.amend(fix="Check the region and the credentials, or cancel the query.")
                    raise
                return self._finish(_changed(page, error=str(refusal)), "failed")

    def cancel(self, query_id: str) -> Page:
        with self._lock(self.current_page(query_id).window_key):
            page = self.current_page(query_id)
            if page.state == "waiting":
                if self.results.has_begun(page):
                    raise UsageError(
                        "It is too late to cancel this query", query_id, "Run fetch to finish it."
                    )
                try:
                    self.api.cancel_query(page.query_id)
                except RefusedError as refusal:
                    if refusal.status not in _FINISHED_OR_GONE:
                        raise
                    page = _changed(page, error=refusal.problem)
                return self._finish(page, "cancelled")
        if page.state != "cancelled":
            raise UsageError(f"It is too late to cancel this query: its state is '{page.state}'", query_id)
        return page

    def _send(self, request: Request) -> Page | None:
        submitted = datetime.now(UTC)
        query_id = self.api.create_query(request.query)
        return self._save(_first_page(request, query_id, submitted)) if query_id else None

    def _is_busy(self, queue: Queue) -> bool:
        """Say whether Amazon is still at work on the last query, or has further pages of it."""
        if queue.last_query_id is None or self.find(queue.last_query_id) is None:
            return False
        page = self.current_page(queue.last_query_id)
        if page.state != "waiting":
            return False
        try:
            status = self.api.get_query(page.query_id)
        except RefusedError as refusal:
            if refusal.status not in _FINISHED_OR_GONE:
                raise
            return False
        return status.is_open or status.next_token is not None

    def _check(self, requests: Sequence[Request], queue: Queue) -> None:
        """Refuse windows that Amazon would shrink, or whose days another file of the same name would hold."""
        table, name = requests[0].table, requests[0].name
        pending: list[Request | Page] = [*queue.requests, *self.waiting()]
        coming = {each.stem for each in pending if each.table == table}
        stems = coming.union(self.results.stems(self.account_id, table))
        others = {stem: window for stem in sorted(stems) if (window := window_in(stem, name))}

        def is_taken(stem: str) -> bool:
            return stem in coming or self.results.has_rows(f"{self.account_id}/{table}/{stem}")

        for request in requests:
            query = Query.parse(request.query)
            query.check_window()
            window = query.window
            taken = [
                other
                for stem, other in others.items()
                if window and window.overlaps(other) and is_taken(stem)
            ]
            if taken and window not in taken:
                problem = f"{window} overlaps this query's window {taken[0]}, so days would count twice"
                raise UsageError(problem, table, "Ask for those same dates, or use another --table.")

    def _lock(self, name: str) -> AbstractContextManager[Lease]:
        """Keep other processes from a window or a queue, so that a repeated message acts only once."""
        return self.storage.lease(f"{FOLDER}/holds/{name}", WAIT_SECONDS)

    def _lock_queue(self) -> AbstractContextManager[Lease]:
        return self._lock(f"{self.account_id}.queue")

    def _act(self, page: Page, lease: Lease) -> Page:
        status = self.api.get_query(page.query_id)
        if status.is_open:
            return page
        if status.processing_status == "CANCELLED":
            return self._finish(page, "cancelled")
        if status.processing_status == "FATAL" or status.error_document_id:
            return self._finish(self._keep_error(page, status), "failed")
        page = self._stage(_changed(page, document_id=status.data_document_id))
        lease.confirm()
        if not status.next_token:
            return self._publish(page)
        if next_query_id := self.api.create_query(status.query, status.next_token):
            return self._record_next_page(self._save(_changed(page, next_query_id=next_query_id)))
        return page

    def _stage(self, page: Page) -> Page:
        """Download a page's document, unless it is staged already."""

        def stage(document: IO[bytes]) -> Page:
            rows = count_rows(document)
            return _changed(page, rows=rows, chunks=self.results.stage(page, document) if rows else 0)

        if page.document_id is None or page.chunks is not None:
            return page
        return self._save(self.api.read_document(page.document_id, stage))

    def _publish(self, last: Page) -> Page:
        """Put a complete result into raw/. An empty one may only mean a delay, so it replaces nothing."""
        pages = [self._stage(page) for page in self.chain(last)]
        if not any(page.rows for page in pages):
            return self._finish(last, "no data")
        try:
            return self._finish(last, "stored" if self.results.publish(pages) else "superseded")
        except TooLargeError as error:
            return self._finish(_changed(last, error=str(error)), "failed")

    def _record_next_page(self, page: Page) -> Page:
        assert page.next_query_id
        if self.find(page.next_query_id) is None:
            shared = page.model_dump(exclude={"document_id", "rows", "chunks", "next_query_id"})
            own = {
                "query_id": page.next_query_id,
                "number": page.number + 1,
                "previous_query_id": page.query_id,
            }
            self._save(Page.model_validate(shared | own))
        return self._save(_changed(page, state="staged"))

    def _keep_error(self, page: Page, status: QueryStatus) -> Page:
        if status.error_document_id is None:
            return _changed(page, error="Amazon gave no reason")
        path = f"{FOLDER}/errors/{page.key}.json"

        def keep(document: IO[bytes]) -> str:
            self.storage.upload(path, document)
            document.seek(0)
            return _error_message(document.read(_ERROR_BYTES))

        error = self.api.read_document(status.error_document_id, keep)
        return _changed(page, document_id=status.error_document_id, path=path, error=error)

    def _finish(self, last: Page, state: State) -> Page:
        """Give all pages of a result their final state. The last is saved last, as that ends the work."""
        for page in self.chain(last):
            path = result_path(page) if state == "stored" else page.path
            page = self._save(_changed(page, state=state, path=path))
        self.results.discard(last)
        return page

    def _save(self, page: Page) -> Page:
        self._records.put(page.key, page)
        return page


def _first_page(request: Request, query_id: str, submitted: datetime) -> Page:
    shared = request.model_dump(exclude={"name"})
    return Page(**shared, query_id=query_id, first_query_id=query_id, stem=request.stem, submitted=submitted)


def _changed(page: Page, **changes: Any) -> Page:
    return page.model_copy(update=changes)


def _error_message(document: bytes) -> str:
    text = document.decode(errors="replace")
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        text = str(json.loads(text)["errorMessage"])
    return " ".join(text.split())[:_ERROR_LENGTH]


class Polled(NamedTuple):
    """The last page that a query reached. It is still waiting after an error, or if the time ran out."""

    page: Page
    error: LakewrightError | None = None


def poll(collector: Collector, query_ids: Sequence[str], wait_seconds: float) -> Iterator[Polled]:
    """Yield each query's outcome once it is known. With no ids, take all that are waiting, then the queue.

    Each query that is sent from the queue gets `wait_seconds` anew.
    """
    pages = [*map(collector.current_page, query_ids)] or collector.waiting()
    has_failed = False
    while True:
        for outcome in _wait_for(collector, pages, wait_seconds):
            has_failed |= outcome.error is not None
            yield outcome
            if outcome.error is None and outcome.page.state == "waiting":
                wait_seconds = 0  # The time is used up.
        page = None if query_ids else _take_turn(collector, 0 if has_failed else wait_seconds)
        if page is None:
            return
        pages = [page]


def _wait_for(collector: Collector, pages: Sequence[Page], wait_seconds: float) -> Iterator[Polled]:
    # After a crash, two pages of one result may both be waiting. The earlier leads to the later.
    waiting = list({page.first_query_id: page for page in reversed(pages)}.values())[::-1]
    for _ in _attempts(wait_seconds):
        due, waiting = waiting, []
        for page in due:
            outcome = _advance_all_pages(collector, page)
            if outcome.error or outcome.page.state != "waiting":
                yield outcome
            else:
                waiting.append(outcome.page)
        if not waiting:
            return
    yield from map(Polled, waiting)


def _take_turn(collector: Collector, wait_seconds: float) -> Page | None:
    """Send the next queued request once Amazon takes it. Return None if there is none, or time runs out."""
    for _ in _attempts(wait_seconds):
        if not collector.queue().requests:
            break
        if page := collector.send_next():
            return page
    return None


def _attempts(wait_seconds: float) -> Iterator[None]:
    """Yield at once, and then after ever longer pauses until the time is over."""
    deadline, pause = time.monotonic() + wait_seconds, _FIRST_PAUSE_SECONDS
    yield
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        yield


def _advance_all_pages(collector: Collector, page: Page) -> Polled:
    try:
        page = collector.advance(page)
        while page.state != "waiting" and (reached := collector.current_page(page.query_id)) != page:
            page = reached
            page = collector.advance(page)
    except LakewrightError as error:
        return Polled(page, error)
    return Polled(page)
