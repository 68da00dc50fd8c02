"""Run tasks on threads. Arrow does the work outside the interpreter's lock."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from types import TracebackType
from typing import Self, TypeVar

import pyarrow as pa

Task = TypeVar("Task")
Result = TypeVar("Result")


class LocalEngine:
    """Any number of threads may call `map` at once; they share the cores."""

    def __init__(self, workers: int | None = None) -> None:
        self.workers: int = workers or pa.cpu_count()
        self._pool = ThreadPoolExecutor(self.workers, "lakewright-task")

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.stop()

    def stop(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
        """Give the results in order. After a failure, no task is left running."""
        futures = [self._pool.submit(function, task) for task in tasks]
        try:
            for future in futures:
                yield future.result()
        finally:
            wait([future for future in futures if not future.cancel()])
