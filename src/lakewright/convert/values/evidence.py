"""What has been seen of a column's values, in a form that adds up over blocks and files."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Self

from lakewright.convert.values.cells import Cells
from lakewright.convert.values.traits import Trait

FEW_STRAYS = 10


@dataclass
class Evidence:
    counts: dict[Trait, int] = field(default_factory=dict)
    examples: dict[Trait, str] = field(default_factory=dict)

    @classmethod
    def merged(cls, parts: Iterable["Evidence"]) -> Self:
        total = cls()
        for part in parts:
            for trait, count in part.counts.items():
                total.add(trait, count, part.examples[trait])
        return total

    def add(self, trait: Trait, count: int, example: str) -> None:
        self.counts[trait] = self.counts.get(trait, 0) + count
        self.examples.setdefault(trait, example)

    def observe(self, cells: Cells) -> None:
        for trait, count in cells.count().items():
            self.add(trait, count, self.examples.get(trait) or cells.example(trait))

    def __iter__(self) -> Iterator[Trait]:
        return iter(self.counts)

    def __bool__(self) -> bool:
        return bool(self.counts)

    def count(self, test: Callable[[Trait], object]) -> int:
        return sum(count for trait, count in self.counts.items() if test(trait))

    @property
    def strays(self) -> int:
        return self.count(lambda trait: trait.is_text)

    @property
    def is_mostly_typed(self) -> bool:
        return self.count(lambda trait: not trait.is_text and not trait.is_null) > self.strays
