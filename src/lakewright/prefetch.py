"""Run an iterator one step ahead on a thread of its own."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def prefetched(items: Iterator[T]) -> Generator[T, None, None]:
    """Give each item while the next is being made. Closing waits for that one."""
    with ThreadPoolExecutor(1, "lakewright-prefetch") as thread:
        coming = thread.submit(list, islice(items, 1))
        while made := coming.result():
            coming = thread.submit(list, islice(items, 1))
            yield made.pop()
