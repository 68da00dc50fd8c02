"""Run tasks on this machine: on threads where Arrow does the work, and in processes where Python does."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

import pyarrow as pa

from lakewright.engines.base import Result, Task
from lakewright.engines.memory import MemoryBudget, memory_bytes
from lakewright.engines.workers import Interpreters
from lakewright.limits import MIB

_DRIVER_BYTES = 256 * MIB
_WORKER_BYTES = 384 * MIB  # a task on large files, with room for a process of its own
_WAITING_TASKS, _WAITING_BYTES = 16, 64 * MIB


class LocalEngine:
    """Runs a task on each core, as far as the memory goes.

    A task whose `holds_the_gil` is true may run in another process, so it and its result must pickle.
    One that needs more memory than tasks usually do tells that in `held_bytes`.
    One whose `mostly_waits` is true, for S3, needs no core of its own and little memory.
    """

    is_local = True

    def __init__(self) -> None:
        room = memory_bytes() - _DRIVER_BYTES
        self.workers: int = max(min(pa.cpu_count(), room // _WORKER_BYTES), 1)
        self._memory = MemoryBudget(room)
        self._pool = ThreadPoolExecutor(self.workers, "lakewright-task")
        self._waiting_pool = ThreadPoolExecutor(_WAITING_TASKS, "lakewright-waiting")
        self._interpreters = Interpreters(self.workers - 1)

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
        futures = [self._submit(function, task) for task in tasks]
        try:
            for future in futures:
                yield future.result()
        except (KeyboardInterrupt, SystemExit):
            self._interpreters.stop()
            raise
        finally:
            # After a failure, no task may go on writing to a staging folder that is being cleared.
            wait([future for future in futures if not future.cancel()])

    def stop(self) -> None:
        self._interpreters.stop()
        self._waiting_pool.shutdown(wait=False, cancel_futures=True)
        self._pool.shutdown(cancel_futures=True)
        self._waiting_pool.shutdown()

    def _submit(self, function: Callable[[Task], Result], task: Task) -> Future[Result]:
        if getattr(task, "mostly_waits", False):
            return self._waiting_pool.submit(self._run, function, task, _WAITING_BYTES)
        held = max(getattr(task, "held_bytes", 0), _WORKER_BYTES)
        return self._pool.submit(self._run, function, task, held)

    def _run(self, function: Callable[[Task], Result], task: Task, held_bytes: int) -> Result:
        with self._memory.reserving(held_bytes):
            if getattr(task, "holds_the_gil", False):
                return self._interpreters.run(function, task)
            return function(task)
