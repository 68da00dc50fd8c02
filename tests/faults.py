"""Make a lake's storage fail at a chosen write."""

from contextlib import contextmanager

from lakewright.convert import parquet
from lakewright.errors import StorageError
from lakewright.pipeline.run import RunOptions, run

WRITES = ("write", "create", "prepare", "flush", "clear")


class Crash(BaseException):
    """The process dies: nothing catches this, and no later write happens."""


class Faulty:
    """Counts the moments before and after each write, and fails at one of them."""

    def __init__(self, storage, at, error=Crash):
        self._storage, self._at, self._error = storage, at, error
        self.moments = 0

    @property
    def has_failed(self):
        return self.moments > self._at

    def __getattr__(self, name):
        found = getattr(self._storage, name)
        return self.around(found) if name in WRITES else found

    def delete(self, paths):
        for path in paths:
            self.around(self._storage.delete)([path])

    def move(self, targets):
        for source, target in targets.items():
            self.around(self._storage.move)({source: target})

    def around(self, write):
        def faulty(*arguments):
            self._pass_a_moment()
            result = write(*arguments)
            self._pass_a_moment()
            return result

        return faulty

    def _pass_a_moment(self):
        is_dead = self.has_failed and self._error is Crash
        self.moments += 1
        if is_dead or self.moments == self._at + 1:
            raise self._error("no space left") if self._error is StorageError else Crash


@contextmanager
def _faulty_parts(storage):
    write = parquet.PartWriter.write
    parquet.PartWriter.write = storage.around(write)
    try:
        yield
    finally:
        parquet.PartWriter.write = write


def run_with_fault(lake, at, error=Crash, act=None):
    """Return whether the run, or what `act` does with the storage, got as far as the fault."""
    storage = Faulty(lake.storage, at, error)
    try:
        with _faulty_parts(storage):
            act(storage) if act else run(storage, RunOptions(wait_seconds=0))
    except Crash:
        assert error is Crash
    return storage.has_failed
