"""Worker processes, for tasks that would otherwise take turns at one interpreter's lock.

A worker is a new interpreter that imports only Lakewright. `multiprocessing` would either fork a process
that has threads, or run the caller's script again. Tasks and results go through pipes, so no secret is in
an argument. A worker ends as soon as its pipe closes, however its parent ended.
"""

import os
import pickle
import subprocess
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import IO, NoReturn, cast

from lakewright.diagnostics import Code
from lakewright.engines.base import Result, Task
from lakewright.engines.process import start_arrow_without_pandas, tune_process
from lakewright.errors import HeldBackError

_READY = b"lakewright worker\n"
_PATIENCE_SECONDS = 0.05


class Interpreters:
    """Gives each task an interpreter to itself: this process's, or that of one of up to `most` workers.

    A task that has to wait starts a worker, and takes whichever interpreter is free first.
    So short tasks never wait for a start, and if no worker can start, all tasks run here.
    """

    def __init__(self, most: int) -> None:
        # In a frozen program, or one that embeds Python, sys.executable is that program.
        is_python = "python" in Path(sys.executable or "").name.lower()
        self._most = most if is_python and not getattr(sys, "frozen", False) else 0
        self._free: SimpleQueue[_Worker | None] = SimpleQueue()
        self._free.put(None)  # this process
        self._workers: list[_Worker] = []
        self._lock = Lock()
        self._is_stopped = False

    def run(self, function: Callable[[Task], Result], task: Task) -> Result:
        try:
            worker = self._free.get(timeout=_PATIENCE_SECONDS)
        except Empty:
            self._start(function.__module__)
            worker = self._free.get()
        try:
            if self._is_stopped:
                raise HeldBackError("the run was stopped")
            return worker.run(function, task) if worker else function(task)
        finally:
            if worker is None or worker.is_alive:
                self._free.put(worker)

    def stop(self) -> None:
        """End the workers, even within a task."""
        with self._lock:
            self._is_stopped = True
            workers, self._workers = self._workers, []
        for worker in workers:
            worker.kill()

    def _start(self, module: str) -> None:
        with self._lock, suppress(OSError):
            if not self._is_stopped and len(self._workers) < self._most:
                self._workers.append(worker := _Worker(module))
                Thread(target=self._offer, args=[worker], name="lakewright-worker", daemon=True).start()

    def _offer(self, worker: "_Worker") -> None:
        if worker.wait_until_ready():
            self._free.put(worker)


class _Worker:
    def __init__(self, module: str) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({module!r})"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            # Ctrl-C reaches only the parent, which then ends the worker.
            process_group=0 if os.name == "posix" else None,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._tasks = cast(IO[bytes], self._process.stdin)
        self._results = cast(IO[bytes], self._process.stdout)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def wait_until_ready(self) -> bool:
        with suppress(ValueError):  # It was killed meanwhile, and its pipe is closed.
            return any(line.endswith(_READY) for line in self._results)
        return False

    def run(self, function: Callable[[Task], Result], task: Task) -> Result:
        message = pickle.dumps((function, task))
        try:
            _send(self._tasks, message)
            reply = pickle.load(self._results)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self.kill()
            raise HeldBackError(Code.WORKER_DIED(status=self._process.returncode)) from None
        result, error = pickle.loads(reply)
        if error:
            raise error
        return cast(Result, result)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(OSError):  # Part of a task may be unsent.
            self._tasks.close()
        self._results.close()


def serve(module: str) -> NoReturn:
    """Be a worker: import the tasks' module, and then run each task that the parent sends."""
    tasks, results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # What a library reads or prints must not touch the pipes.
    for descriptor in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    messages: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_receive, args=[tasks, messages], daemon=True).start()
    tune_process()
    start_arrow_without_pandas()
    import_module(module)
    results.write(_READY)
    results.flush()
    while True:
        _send(results, _attempt(messages.get()))


def _receive(tasks: IO[bytes], messages: SimpleQueue[bytes]) -> NoReturn:
    try:
        while True:
            messages.put(pickle.load(tasks))
    finally:
        os._exit(0)  # The parent is gone, so a running task is of no use.


def _attempt(message: bytes) -> bytes:
    try:
        function, task = pickle.loads(message)
        return pickle.dumps((function(task), None))
    except Exception as error:
        error.add_note("In a worker process:\n" + "".join(traceback.format_tb(error.__traceback__)))
        return pickle.dumps((None, error))


def _send(pipe: IO[bytes], message: bytes) -> None:
    pickle.dump(message, pipe)
    pipe.flush()
