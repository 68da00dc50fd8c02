"""Gather, for each column of a table, the stored column and the sheets' columns that feed it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from lakewright.convert.contract import Column, Contract
from lakewright.convert.names import Heading, assign, identity, safe_name
from lakewright.convert.nodes import Key
from lakewright.convert.planning.blueprint import SheetId
from lakewright.convert.readers.sheet import VALUE_FIELD
from lakewright.convert.survey import Seen
from lakewright.settings.model import TableSettings


class Stored(NamedTuple):
    path: str
    """Its dotted name before this run."""
    column: Column


@dataclass
class Draft:
    name: str
    path: str
    headings: list[Heading] = field(default_factory=list)
    stored: list[Stored] = field(default_factory=list)
    seen: dict[SheetId, list[tuple[Key, Seen]]] = field(default_factory=dict)
    fields: list["Draft"] = field(default_factory=list)
    dropped: bool = False

    @property
    def all_seen(self) -> Iterator[tuple[SheetId, Seen]]:
        return ((sheet, seen) for sheet, found in self.seen.items() for _, seen in found)

    @cached_property
    def lists(self) -> int:
        return max(
            [stored.column.lists for stored in self.stored] + [seen.lists for _, seen in self.all_seen]
        )


def leaves(drafts: Sequence[Draft]) -> Iterator[Draft]:
    for draft in drafts:
        if not draft.dropped:
            yield from leaves(draft.fields) if draft.fields else [draft]


@dataclass(frozen=True)
class Drafter:
    contract: Contract
    settings: TableSettings
    sampled: frozenset[str]
    """The unsettled columns that hold stored values."""

    def draft(self, sheets: Mapping[SheetId, Mapping[Key, Seen]]) -> list[Draft]:
        return self._draft([Stored(column.name, column) for column in self.contract.columns], sheets, "")

    def _draft(
        self, known: Sequence[Stored], sheets: Mapping[SheetId, Mapping[Key, Seen]], prefix: str
    ) -> list[Draft]:
        style = "safe" if prefix else self.settings.header_style
        owners = [heading for stored in known for heading in stored.column.headings]
        holders = {stored.column.headings[0]: stored for stored in known}
        stored_by_owner = [holders.get(owner) for owner in owners]
        if not prefix and style != self.contract.header_style:
            headers, owners = [(owner.header, position) for position, owner in enumerate(owners)], []
            assign(headers, owners, style)

        found: dict[str, list[tuple[SheetId, Key, Seen]]] = {}
        assigned: dict[tuple[tuple[str, int], ...], list[str]] = {}
        for sheet, columns in sheets.items():
            row = tuple((seen.header, seen.position) for seen in columns.values())
            if row not in assigned:
                assigned[row] = assign(row, owners, style)
            for cleaned, (key, seen) in zip(assigned[row], columns.items(), strict=True):
                found.setdefault(cleaned, []).append((sheet, key, seen))

        drafts: dict[str, Draft] = {}
        order = {cleaned: index for index, cleaned in enumerate(found)} if self.contract.provisional else {}
        stored_by_owner += [None] * (len(owners) - len(stored_by_owner))
        pairs = sorted(
            zip(owners, stored_by_owner, strict=True), key=lambda pair: order.get(pair[0].cleaned, 0)
        )
        for owner, stored in pairs:
            is_secret = stored is not None and stored.column.dropped and bool(self.settings.drop)
            if self.contract.provisional and owner.cleaned not in found and not is_secret:
                continue
            name = self.settings.rename.get(prefix + owner.cleaned, owner.cleaned)
            draft = drafts.setdefault(name, Draft(name, prefix + name))
            draft.headings.append(owner)
            draft.stored += [stored] if stored else []
            for sheet, key, seen in found.get(owner.cleaned, ()):
                draft.seen.setdefault(sheet, []).append((key, seen))
        for draft in drafts.values():
            self._finish(draft, prefix)
        return [draft for draft in drafts.values() if draft.stored or draft.seen]

    def _finish(self, draft: Draft, prefix: str) -> None:
        # Spelling must not let a secret through, so `drop` matches as loosely as headers do.
        spellings = {draft.name, *(heading.cleaned for heading in draft.headings)}
        dropped = {
            identity(name.removeprefix(prefix)) for name in self.settings.drop if name.startswith(prefix)
        }
        if draft.path not in (*self.settings.rename.values(), *self.settings.types):
            spellings.update(safe_name(heading.header) for heading in draft.headings)
        draft.dropped = any(identity(spelling) in dropped for spelling in spellings)
        is_struct = any(each.column.fields for each in draft.stored) or any(
            seen.fields for _, seen in draft.all_seen
        )
        if is_struct and not draft.dropped:
            known = [inner for stored in draft.stored for inner in self._stored_fields(stored)]
            sheets: dict[SheetId, dict[Key, Seen]] = {}
            for sheet, seen in draft.all_seen:
                sheets.setdefault(sheet, {}).update(seen.as_struct())
            draft.fields = self._draft(known, sheets, f"{draft.path}.")
            draft.dropped = bool(draft.fields) and all(inner.dropped for inner in draft.fields)

    def _stored_fields(self, stored: Stored) -> list[Stored]:
        path, column = stored
        if column.fields or not (column.typing.settled or path in self.sampled):
            return [Stored(f"{path}.{inner.name}", inner) for inner in column.fields]
        heading = Heading(VALUE_FIELD, VALUE_FIELD)
        return [Stored(path, replace(column, name=VALUE_FIELD, headings=(heading,), lists=0))]
