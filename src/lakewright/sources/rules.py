"""The rules by which a file is left out, as its content is or was in the lake already.

Each rule is a pure function of one item and the folder's history. The first in RULES that answers decides.
identity.py applies them to a file as a whole, and then to each member of an archive.
"""

import json
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from lakewright.diagnostics import Code, Diagnostic
from lakewright.settings.keys import is_keyed
from lakewright.settings.model import TableSettings
from lakewright.sources.hashing import EMPTY_DIGEST
from lakewright.sources.names import (
    Content,
    date_of,
    differ_in_date,
    is_later_in_series,
    is_marked_as_corrected,
    is_named_after,
    is_named_as_copy,
    keyed_name,
    with_date_as_column,
    without_correction_mark,
)
from lakewright.tables.ledger import FileRecord, Ledger, Member, State


class Item(NamedTuple):
    """A file in raw/, or a member of an archive there."""

    name: str
    """A file's path. A member's name follows that of its archive, as if that were a folder."""
    digest: str
    before: Member | None = None
    """What the last run made of it, if its content is the same."""
    holder: str | None = None
    """The file whose rows already hold this content."""

    @property
    def content(self) -> Content:
        return Content.of(self.name, self.digest)


class Skip(NamedTuple):
    """Why an item is not loaded."""

    state: State
    original: str = ""
    refusal: Diagnostic | None = None


class Correction(NamedTuple):
    """The file and name under which content was loaded, before other content replaced it."""

    file: str
    name: str
    is_readable: bool = True
    """Whether the new content can be loaded."""


@dataclass(frozen=True)
class History:
    """A folder's ledger beside its files as they are now, indexed for the rules."""

    ledger: Ledger
    files: Mapping[str, FileRecord]
    settings: TableSettings
    keeps_snapshots: bool = False
    """The table is keyed and in latest. Its log keeps every snapshot, so `settings` say append."""

    @cached_property
    def before(self) -> Mapping[str, FileRecord]:
        """The files as the last run saw them, also those that it excluded."""
        return {**self.ledger.excluded, **self.ledger.files} if self.ledger.loads else self.ledger.files

    @cached_property
    def rows(self) -> Counter[str]:
        """The number of rows of each loaded source."""
        return self.ledger.rows_by_source()

    @cached_property
    def archives(self) -> Mapping[str, FileRecord]:
        """The archives that the last run saw, by digest."""
        return {record.digest: record for record in self.ledger.files.values() if record.members}

    @cached_property
    def names(self) -> set[str]:
        return {name for path, record in self.files.items() for name, _ in items_of(path, record)}

    @cached_property
    def loaded_digests(self) -> set[str]:
        loads = self.ledger.loads.values()
        return {digest for load in loads for digest in (load.digest, *(load.members or {}).values())}

    @cached_property
    def forgotten(self) -> Mapping[str, list[str]]:
        """The names under which each digest was forgotten."""
        names: dict[str, list[str]] = {}
        for each in self.ledger.forgotten:
            names.setdefault(each.digest, []).append(each.source)
        # A ledger of version 2 did not list a forgotten zip's members.
        for path, record in self.before.items():
            for name, member in items_of(path, record) if record.members and record.digest in names else ():
                names.setdefault(member.digest, []).append(name)
        return names

    @cached_property
    def forgotten_files(self) -> set[str]:
        return {each.source for each in self.ledger.forgotten} - self.ledger.loads.keys()

    @cached_property
    def skipped(self) -> Mapping[Content, dict[str, Member]]:
        """What earlier runs left out for good, by content and then by name."""
        lasting = {State.OUTDATED_COPY: self.skips_duplicates, State.SUPERSEDED: self.is_latest}
        skipped: dict[Content, dict[str, Member]] = {}
        for path, record in self.before.items():
            for name, item in items_of(path, record):
                if lasting.get(item.state):
                    skipped.setdefault(Content.of(name, item.digest), {})[name] = item
        return skipped

    @cached_property
    def overwritten(self) -> Mapping[Content, Correction]:
        """Loaded content whose name now has other content."""
        found = {}
        for path, load in self.ledger.loads.items():
            if (record := self.files.get(path)) and record.digest != load.digest:
                now = dict(items_of(path, record))
                held = {f"{path}/{name}": digest for name, digest in (load.members or {}).items()}
                for name, digest in {path: load.digest, **held}.items():
                    if name in now and now[name].digest != digest:
                        found[Content.of(name, digest)] = Correction(path, name, record.state == State.LOADED)
        return found

    @cached_property
    def corrected(self) -> Mapping[str, Correction]:
        """The digests that earlier runs replaced."""
        return {
            old: Correction(path, path) for path, load in self.ledger.loads.items() for old in load.replaced
        }

    @cached_property
    def edited_duplicates(self) -> Mapping[Content, Correction]:
        """Content that was a duplicate of a file packed otherwise, and whose name now has other content."""
        found = {}
        for path, record in self.files.items():
            before = self.before.get(path)
            if before and before.digest != record.digest and record.state == State.LOADED:
                now = dict(items_of(path, record))
                for name, old in items_of(path, before):
                    if old.state == State.DUPLICATE and name in now and now[name].digest != old.digest:
                        found[Content.of(name, old.digest)] = Correction(path, name)
        return found

    @property
    def skips_duplicates(self) -> bool:
        return self.settings.on_duplicate_file == "skip"

    @property
    def is_latest(self) -> bool:
        return self.settings.mode == "latest"

    def adds(self, name: str) -> bool:
        """Say whether new content under this loaded name is a delivery of its own, and no correction."""
        if self.settings.on_overwrite == "check" and self.keeps_snapshots and self.settings.history:
            return date_of(name) is None  # Each export that overwrites the last is a part of the history.
        return self.settings.mode == "append" and self.settings.on_overwrite == "add"

    @property
    def has_snapshots(self) -> bool:
        return self.is_latest or self.keeps_snapshots

    def item(self, path: str, member: str | None = None) -> Item:
        """Return a file, or one of its members, without a holder."""
        record, before = self.files[path], self.before.get(path)
        name, digest = path, record.digest
        earlier: Member | None = before
        if member is not None:
            archive = before or self.archives.get(record.digest)  # It may have moved.
            name, digest = f"{path}/{member}", (record.members or {})[member].digest
            earlier = (archive.members or {}).get(member) if archive else None
        return Item(name, digest, earlier if earlier and earlier.digest == digest else None)

    def state_before(self, path: str) -> State | None:
        """Return what the last run made of a file, if its content is the same."""
        return before.state if (before := self.item(path).before) else None


def items_of(path: str, record: FileRecord) -> Iterator[tuple[str, Member]]:
    """Give a file, and then its members, each under its item's name."""
    yield path, record
    yield from ((f"{path}/{name}", member) for name, member in (record.members or {}).items())


def forgotten(item: Item, history: History) -> Skip | None:
    """Forgotten content stays out under any name, unless it is still loaded under another."""
    if item.digest == EMPTY_DIGEST:
        return None
    for source in history.forgotten.get(item.digest, ()):
        earlier, now = (
            Content.of(name, item.digest, history.settings.path_columns) for name in (source, item.name)
        )
        is_same = earlier == now or earlier.is_refiled_as(now)
        is_same = is_same and not differ_in_date(source, item.name)
        if is_same and (source == item.name or item.digest not in history.loaded_digests):
            return Skip(State.FORGOTTEN)
    was_copy = item.before is not None and item.before.state in (State.DUPLICATE, State.FORGOTTEN)
    if item.before and was_copy and item.before.original in history.forgotten_files:
        return Skip(State.FORGOTTEN, item.before.original)
    return None


def reused_name(item: Item, history: History) -> Skip | None:
    """In append, new content under a name that had vanished may add to its rows or replace them."""
    load = history.ledger.loads.get(item.name)
    is_reused = load is not None and load.gone and load.digest != item.digest
    is_checked = (history.settings.mode, history.settings.on_overwrite) == ("append", "check")
    if not (is_reused and is_checked) or history.keeps_snapshots:
        return None
    if keyed_name(item.name) or history.ledger.accepted.get(item.name) == item.digest:
        return None
    why = Code.NAME_REUSED(**ways_out_values(history.ledger.folder, item.name, item.name))
    return Skip(State.REFUSED, refusal=why)


def skipped_before(item: Item, history: History) -> Skip | None:
    """An outdated copy or a superseded file stays one, wherever it is moved or copied."""
    for old, earlier in history.skipped.get(item.content, {}).items():
        if _comes_from(item.name, old, history):
            return Skip(earlier.state, earlier.original)
    return None


def outdated_copy(item: Item, history: History) -> Skip | None:
    """A copy of a file must not bring back the rows that a correction replaces.

    A new archive/jan.csv beside a new jan.csv is a rotation. One that was there before is a copy.
    """
    correction = history.overwritten.get(item.content) or history.corrected.get(item.digest)
    if (
        not (correction and history.skips_duplicates)
        or history.settings.on_overwrite == "add"
        or differ_in_date(item.name, correction.name)
    ):
        return None
    was_duplicate = item.before is not None and item.before.state == State.DUPLICATE
    if is_named_as_copy(item.name, correction.name) or (
        was_duplicate and is_named_after(item.name, correction.name)
    ):
        return Skip(State.OUTDATED_COPY if correction.is_readable else State.DUPLICATE, correction.file)
    return None


def replaced_snapshot(item: Item, history: History) -> Skip | None:
    """In latest, what a name held before does not come back under another name."""
    correction = history.corrected.get(item.digest)
    if history.has_snapshots and correction and _comes_from(item.name, correction.name, history):
        return Skip(State.SUPERSEDED) if item.name != correction.name else None
    return None


def duplicate(item: Item, history: History) -> Skip | None:
    """The same content loads once, but a snapshot may equal an earlier one."""
    if not (item.holder and history.skips_duplicates) or is_next_snapshot(item, item.holder, history):
        return None
    return Skip(State.DUPLICATE, item.holder)


def named_as_correction(item: Item, history: History) -> Skip | None:
    """A new "jan corrected.csv" must not be added to "jan.csv".

    The overlap guard would miss a correction that changes every row.
    """
    ledger, is_marked = history.ledger, item.name in history.files and is_marked_as_corrected(item.name)
    is_known = (
        item.name in ledger.loads or item.digest in history.loaded_digests or item.name in ledger.accepted
    )
    if not is_marked or is_known or history.is_latest or keyed_name(item.name) or is_keyed(history.settings):
        return None
    present = [path for path, each in history.files.items() if each.state == State.LOADED]
    unmarked = without_correction_mark(item.name)
    for path in (*present, *(ledger.loads if history.settings.mode == "append" else ())):
        if without_correction_mark(path) != unmarked or is_marked_as_corrected(path):
            continue
        if path in ledger.loads or not forgotten(Item(path, history.files[path].digest), history):
            why = Code.NAMED_AS_CORRECTION(**ways_out_values(ledger.folder, item.name, path))
            return Skip(State.REFUSED, refusal=why)
    return None


RULES: tuple[Callable[[Item, History], Skip | None], ...] = (
    forgotten,
    reused_name,
    skipped_before,
    outdated_copy,
    replaced_snapshot,
    duplicate,
    named_as_correction,
)


def ways_out_values(table: str, source: str, other: str) -> dict[str, str]:
    """Return the values of the commands and settings that a refusal offers."""
    return {
        "table": table,
        "other": other,
        "lake": "LAKE",
        "file_argument": shlex.quote(source),
        "other_argument": shlex.quote(other),
        "pattern": json.dumps(with_date_as_column(source), ensure_ascii=False),
    }


def first_skip(item: Item, history: History) -> Skip | None:
    return next((skip for rule in RULES if (skip := rule(item, history))), None)


def is_next_snapshot(item: Item, equal: str, history: History) -> bool:
    """Say whether content that a keyed table's log holds comes anew: under a loaded name, or in a series."""
    if not history.keeps_snapshots or (item.before and item.before.state == State.DUPLICATE):
        return False
    return (item.name in history.ledger.loads and item.name != equal) or is_later_in_series(item.name, equal)


def _comes_from(name: str, old: str, history: History) -> bool:
    """Say whether a file is an older one of equal content, and not the next snapshot in a series."""
    if name == old or name in history.ledger.loads:
        return name == old
    if differ_in_date(name, old):
        return False
    if history.has_snapshots:
        return not any(is_later_in_series(name, loaded) for loaded in history.ledger.loads)
    return old not in history.names or is_named_as_copy(name, old)
