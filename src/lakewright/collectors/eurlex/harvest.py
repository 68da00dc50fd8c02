"""Collect notices in one process, on a few threads."""

import itertools
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date
from queue import SimpleQueue
from threading import Thread
from typing import Literal, TypeVar

from lakewright.collectors.client import HttpClient, base_address
from lakewright.collectors.eurlex.feed import CELLAR, Feed, FeedChanges, Item, malformed_items_error
from lakewright.collectors.eurlex.notices import FOLDER, Downloader, HarvestState, celex_number, is_held
from lakewright.errors import LakewrightError, ServiceError
from lakewright.model import Frozen
from lakewright.storage.base import WAIT_SECONDS, Storage

T = TypeVar("T")
R = TypeVar("R")
_Outcome = Literal["stored", "held", "missing"] | LakewrightError


class Harvest(Frozen):
    """The counts and failures of one collection."""

    start: date | None = None
    end: date | None = None
    stored: int = 0
    held: int = 0
    missing: int = 0
    not_legal: int = 0
    deleted: int = 0
    failures: tuple[str, ...] = ()


@dataclass(frozen=True)
class Harvester:
    storage: Storage
    base_url: str | None = None
    workers: int = 4
    on_progress: Callable[[int, int], None] = lambda done, due: None

    def window(
        self, start: date | None = None, end: date | None = None, keep_all: bool = False, again: bool = False
    ) -> Harvest:
        """Collect what the feed announces, and what earlier runs failed to get."""
        resumes = start is None
        start, end = HarvestState(self.storage).window(start, end)
        with self._downloader() as downloader:
            state = downloader.state
            state.open_window(start, resumes)
            found = FeedChanges({item.cellar_id: item for item in state.to_retry()})
            broken = _read(Feed(downloader.client, downloader.base_url, start, end, keep_all), found)
            state.stop_retrying(found.deleted)
            items = list(found.items.values())
            outcomes = map_in_threads(
                lambda item: _collect(downloader, item, again), items, self.workers, self.on_progress
            )
            if not broken:
                state.close_window(start, end)
        if malformed := found.skipped["malformed"]:
            broken.append(malformed_items_error(malformed))
        facts = {"start": start, "end": end, "not_legal": found.skipped["not legal"]}
        return _summarise([*broken, *outcomes]).model_copy(update=facts | {"deleted": len(found.deleted)})

    def acts(self, celex_numbers: Collection[str]) -> Harvest:
        """Download these acts' notices as they are now, held or not."""
        numbers = list(dict.fromkeys(map(celex_number, celex_numbers)))

        def collect(number: str) -> _Outcome:
            try:
                downloader.by_celex(number)
            except ServiceError as error:
                return error
            return "stored"

        with self._downloader() as downloader:
            return _summarise(map_in_threads(collect, numbers, self.workers, self.on_progress))

    @contextmanager
    def _downloader(self) -> Iterator[Downloader]:
        base_url = CELLAR if self.base_url is None else base_address(self.base_url)
        with self.storage.lease(f"{FOLDER}/hold", WAIT_SECONDS), closing(HttpClient()) as client:
            yield Downloader(client, base_url, self.storage, HarvestState(self.storage))


def _read(feed: Feed, found: FeedChanges) -> list[LakewrightError]:
    """Read the feed's pages into `found`, and return the error that stopped it, if any."""
    pages = itertools.count(1)
    try:
        while feed.read_page(next(pages), found):
            pass
    except ServiceError as error:
        return [error]
    return []


def _collect(downloader: Downloader, item: Item, again: bool) -> _Outcome:
    try:
        if not again and is_held(downloader.state.records, item):
            return "held"
        return "stored" if downloader.by_cellar_id(item) else "missing"
    except LakewrightError as error:
        downloader.state.record_failure(item.cellar_id, str(error))
        return error


def _summarise(outcomes: Sequence[_Outcome]) -> Harvest:
    failures = tuple(str(each) for each in outcomes if isinstance(each, LakewrightError))
    return Harvest(
        stored=outcomes.count("stored"),
        held=outcomes.count("held"),
        missing=outcomes.count("missing"),
        failures=failures,
    )


def map_in_threads(
    work: Callable[[T], R], items: Sequence[T], workers: int, on_progress: Callable[[int, int], None]
) -> list[R]:
    """Apply `work` to the items on daemon threads, and return the results in the items' order.

    ThreadPoolExecutor joins its threads at exit, so Ctrl-C would wait for a stalled download and its retries.
    """
    due = deque(enumerate(items))
    results: dict[int, R] = {}
    endings: SimpleQueue[BaseException | None] = SimpleQueue()

    def serve() -> None:
        while True:
            try:
                index, item = due.popleft()
            except IndexError:
                return
            try:
                results[index] = work(item)
                endings.put(None)
            except BaseException as error:
                due.clear()
                endings.put(error)

    threads = [Thread(target=serve, name="lakewright-download", daemon=True) for _ in range(workers)]
    try:
        for thread in threads:
            thread.start()
        for done in range(1, len(items) + 1):
            if error := endings.get():
                for thread in threads:
                    thread.join()
                raise error
            on_progress(done, len(items))
    finally:
        due.clear()
    return [results[index] for index in range(len(items))]
