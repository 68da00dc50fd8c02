"""Collect notices in one process, on a few threads."""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date
from multiprocessing.pool import ThreadPool
from typing import Literal, TypeVar

from lakewright.collectors.client import HttpClient, base_address
from lakewright.collectors.eurlex.feed import CELLAR, Feed, FeedChanges, Item, malformed_items_error
from lakewright.collectors.eurlex.notices import FOLDER, Downloader, HarvestState, celex_number, is_held
from lakewright.errors import LakewrightError, ServiceError
from lakewright.model import Frozen
from lakewright.storage.base import WAIT_SECONDS, Storage

T = TypeVar("T")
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
            outcomes = self._map(lambda item: _collect(downloader, item, again), items)
            if not broken:
                state.close_window(start, end)
        if malformed := found.skipped["malformed"]:
            broken.append(malformed_items_error(malformed))
        not_legal, deleted = found.skipped["not legal"], len(found.deleted)
        return _summarise([*broken, *outcomes], start=start, end=end, not_legal=not_legal, deleted=deleted)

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
            return _summarise(self._map(collect, numbers))

    def _map(self, work: Callable[[T], _Outcome], items: Sequence[T]) -> list[_Outcome]:
        """Apply `work` to the items on daemon threads, and return the outcomes in the items' order.

        ThreadPoolExecutor joins its threads at exit, so Ctrl-C would wait for a stalled download.
        """
        results: dict[int, _Outcome] = {}
        failures: list[BaseException] = []

        def attempt(index: int) -> None:
            try:
                if not failures:
                    results[index] = work(items[index])
            except BaseException as error:  # Raised once all threads rest, as the lease ends with it.
                failures.append(error)

        with ThreadPool(self.workers) as pool:
            for _ in pool.imap_unordered(attempt, range(len(items))):
                self.on_progress(len(results), len(items))
        if failures:
            raise failures[0]
        return [results[index] for index in range(len(items))]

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


def _summarise(outcomes: Sequence[_Outcome], **facts: object) -> Harvest:
    failures = tuple(str(each) for each in outcomes if isinstance(each, LakewrightError))
    counts = {kind: outcomes.count(kind) for kind in ("stored", "held", "missing")}
    return Harvest.model_validate({**counts, **facts, "failures": failures})
