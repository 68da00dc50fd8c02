"""The interface of an engine."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


class Engine(Protocol):
    """Runs tasks in parallel. Several threads may call `map` at once, and share the workers."""

    is_local: bool
    """Whether tasks run on this machine, so that handing them what the driver downloaded costs little."""

    @property
    def workers(self) -> int: ...

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
        """Run the tasks and give their results in order. A task may run twice, but gives one result."""

    def stop(self) -> None:
        """Cancel the waiting tasks, and shut down what the engine started."""
