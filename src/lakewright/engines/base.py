"""What a run needs of whatever does its work."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


class Engine(Protocol):
    """Any number of threads may call `map` at once; they share the workers."""

    @property
    def workers(self) -> int: ...

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
        """Give the results in order. A task may run more than once, and only one of its results is given."""

    def stop(self) -> None:
        """Drop the tasks that wait, and let go of what the engine started."""
