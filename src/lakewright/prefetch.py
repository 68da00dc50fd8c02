"""Run an iterator ahead on a thread of its own."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def prefetched(items: Iterator[T], ahead: int = 1) -> Generator[T, None, None]:
    """Give each item while up to `ahead` more are made. Closing waits for the one that is being made."""
    thread = ThreadPoolExecutor(1, "lakewright-prefetch")
    try:
        coming = deque(thread.submit(list, islice(items, 1)) for _ in range(ahead))
        while made := coming.popleft().result():
            coming.append(thread.submit(list, islice(items, 1)))
            yield made.pop()
    finally:
        thread.shutdown(cancel_futures=True)
