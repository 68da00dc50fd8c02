"""Honour `drop` in what is shown of a lake, also before a run has applied it."""

import re
from collections.abc import Collection, Iterator, Sequence

from lakewright.convert.contract import Contract, walk
from lakewright.convert.names import identity
from lakewright.convert.planning.drafts import Draft, Drafter
from lakewright.settings.model import TableSettings

WITHHELD = "the reason may quote a column that is now dropped. Run again to see it anew."


def about_to_be_dropped(contract: Contract, settings: TableSettings) -> set[str]:
    """Return the paths of columns that are still stored, though the settings drop them."""
    drafts = Drafter(contract, settings, frozenset()).draft({})
    stored = {path for path, column in walk(contract.columns) if not column.dropped}
    return stored & {*_dropped(drafts), *settings.drop}


def discreet(message: str, dropped: Collection[str]) -> str:
    """Pass on an earlier run's message, unless it is about a dropped column."""
    words = set(map(identity, re.findall(r"[^\s,:;]+", message))) if dropped else set()
    return message if words.isdisjoint(map(identity, dropped)) else WITHHELD


def _dropped(drafts: Sequence[Draft]) -> Iterator[str]:
    for draft in drafts:
        if draft.dropped:
            for stored in draft.stored:
                yield stored.path
                yield from (path for path, _ in walk(stored.column.fields, f"{stored.path}."))
        else:
            yield from _dropped(draft.fields)
