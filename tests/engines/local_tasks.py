"""Tasks for the local engine's tests, in a module that a worker can import."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from lakewright.errors import UsageError


@dataclass(frozen=True)
class Meeting:
    """Two of these wait for each other, so that one must run in a worker. That one then does `action`."""

    folder: Path
    parent: int
    action: str = "return"
    holds_the_gil: bool = True


def meet(task):
    (task.folder / str(os.getpid())).touch()
    deadline = time.monotonic() + 30
    while len(list(task.folder.iterdir())) < 2 and time.monotonic() < deadline:
        time.sleep(0.01)
    if os.getpid() != task.parent:
        os.write(1, b"a library's chatter\n")
        if task.action == "raise":
            raise UsageError("it is wrong", fix="Put it right.")
        if task.action == "die":
            os._exit(9)
        if task.action == "hang":
            time.sleep(60)
    return os.getpid()


def dawdle(_):
    time.sleep(0.2)
    return os.getpid()
