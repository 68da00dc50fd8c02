"""Match the files in raw/ with the sources that the ledger has loaded.

Each of IDENTITY_RULES is a pure function that takes what the rules before it found, and adds one kind of
finding. They compare contents, so a loose file and a member of an archive are treated alike.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from lakewright.diagnostics import Code
from lakewright.settings.keys import is_keyed
from lakewright.sources.hashing import EMPTY_DIGEST
from lakewright.sources.names import (
    Content,
    date_of,
    differ_in_date,
    in_order,
    keyed_name,
    natural_order,
    uncompressed,
    unpacked_name,
)
from lakewright.sources.rules import History, Item, Skip, first_skip, is_next_snapshot
from lakewright.tables.ledger import FileRecord, Load, Member, State
from lakewright.zones import path_columns


@dataclass(frozen=True)
class Match:
    """What became of each loaded source, and what each new file is. A source goes by its loaded name."""

    history: History
    files: Mapping[str, FileRecord]
    """The files in raw/, with the states that the rules have given them."""
    due: frozenset[str] = frozenset()
    """The loaded sources to read again."""
    places: Mapping[str, str] = field(default_factory=dict)
    """Where each loaded source is in raw/ now."""
    new: Sequence[str] = ()
    """The files that are no loaded source, in natural order."""
    repacked: frozenset[str] = frozenset()
    """Loaded sources that are gone or overwritten, and all of whose content is in other files."""
    inherited: Mapping[str, int] = field(default_factory=dict)
    """The arrival of each file that only holds repacked content, in a keyed table."""
    corrections: Mapping[str, str] = field(default_factory=dict)
    """The loaded source that each new file corrects, where their names differ."""
    outdated: frozenset[str] = frozenset()
    """The loaded files and members that a correction to a copy of them replaces."""

    def lost(self) -> dict[str, Load]:
        """Return the loaded sources with rows that have no place in raw/."""
        loads, rows = self.history.ledger.loads, self.history.rows
        return {path: load for path, load in loads.items() if path not in self.places and rows[path]}

    def is_loadable(self, path: str) -> bool:
        return self.files[path].state == State.LOADED

    def keeps(self, path: str) -> bool:
        """Say whether a loaded source's rows stay, if no later file supersedes them."""
        history = self.history
        if path in self.places:
            return self.places[path] not in self.outdated
        if path in self.repacked:
            return False
        if path not in self.files:
            is_corrected = any(old == path and self.is_loadable(new) for new, old in self.corrections.items())
            return history.settings.mode != "mirror" and bool(history.rows[path]) and not is_corrected
        if history.adds(path) and history.rows[path] and not keyed_name(path):
            return True
        state = self.files[path].state
        is_replaced = state == State.LOADED or (state == State.DUPLICATE and not history.is_latest)
        return not is_replaced and path not in self.places.values()


def unchanged(match: Match) -> Match:
    """A file with the content that was loaded under its name is that source. All others are new."""
    loads, files = match.history.ledger.loads, match.files
    places = {path: path for path in loads if path in files and files[path].digest == loads[path].digest}
    return replace(match, places=places, new=sorted(files.keys() - places.keys(), key=natural_order))


def moved(match: Match) -> Match:
    """A new file with a lost source's content is that source. With other path columns it is read again."""
    history, lost, places, due = match.history, match.lost(), dict(match.places), set(match.due)
    digests, pattern = {load.digest for load in lost.values()}, history.settings.path_columns
    targets: dict[str, list[Item]] = {}
    for item in (history.item(path) for path in match.new if match.files[path].digest in digests):
        skip = first_skip(item, history)
        if skip is None or skip.state == State.SUPERSEDED:
            targets.setdefault(item.digest, []).append(item)
    for path, load in lost.items():
        content, found = Content.of(path, load.digest), targets.get(load.digest, [])
        alike = [item for item in found if not differ_in_date(path, item.name)]
        if load.gone:
            alike = [item for item in alike if not is_next_snapshot(item, path, history)]
        same = [item for item in alike if item.content == content]
        refiled = [item for item in alike if content.is_refiled_as(item.content)]
        if target := min(same or refiled, key=lambda item: len(item.name), default=None):
            places[path] = target.name
            found.remove(target)
            if not same or path_columns(path, pattern) != path_columns(target.name, pattern):
                due.add(path)
    taken = set(places.values())
    new = [path for path in match.new if path not in taken]
    return replace(match, places=places, due=frozenset(due), new=new)


def repacked(match: Match) -> Match:
    """Files that hold all of a lost source, zipped or unpacked, take it over, so that they can be corrected.

    But if that would make old rows of a keyed table its newest, a source that is gone keeps its rows.
    """
    history, takers = match.history, _takers(match)
    if not takers or not is_keyed(history.settings):
        return replace(match, repacked=frozenset(takers))
    inherited = _inherited_arrivals(match, takers)
    if history.settings.mode == "append" and not _keeps_order(match, takers, inherited):
        takers = {path: files for path, files in takers.items() if path in match.files}
        inherited = _inherited_arrivals(match, takers)
    return replace(match, repacked=frozenset(takers), inherited=inherited)


def corrected_when_compressed(match: Match) -> Match:
    """A new jan.csv.gz corrects a jan.csv that vanished in the same run, and vice versa."""
    history, corrections = match.history, dict(match.corrections)
    vanished = {
        uncompressed(path): path
        for path, load in match.lost().items()
        if not (path in match.files or path in match.repacked or load.gone or history.adds(path))
    }
    if history.is_latest or not vanished:
        return match
    for path in filter(match.is_loadable, match.new):
        if path not in history.ledger.loads and uncompressed(path) in vanished:
            corrections[path] = vanished.pop(uncompressed(path))
    return replace(match, corrections=corrections)


def corrected_when_unpacked(match: Match) -> Match:
    """An edit to jan.csv corrects the loaded all.zip or jan.csv.gz that it came from, and vice versa."""
    history = match.history
    if history.is_latest or history.settings.on_overwrite == "add" or not history.edited_duplicates:
        return match
    files, corrections, outdated = dict(match.files), dict(match.corrections), set(match.outdated)
    for path, place in match.places.items():
        for name, digest in history.ledger.loads[path].contents(place):
            edited = _edited_duplicate(Item(name, digest), history)
            if edited and not first_skip(history.item(edited), history):
                corrections[edited] = path
                outdated.add(name)
                files[place] = _with_outdated(files[place], place, name, edited)
    return replace(match, files=files, corrections=corrections, outdated=frozenset(outdated))


def skipped(match: Match) -> Match:
    """New files and all members are judged by the RULES on copies. An archive whose choice changes is due.

    Of equal files, one that replaces rows is the original, or else a loose one, or the shortest name.
    """
    loads, files, due = match.history.ledger.loads, dict(match.files), set(match.due)
    judged, holders = replace(match, files=files), _Holders(match.history)
    overwritten = match.lost().keys() & set(match.new)
    for path in sorted(loads.keys() - overwritten):
        holders.add_if_kept(judged, path)
    for path in sorted(match.new, key=lambda path: (path not in loads, bool(files[path].members), len(path))):
        files[path] = _judged_file(match, path, holders, path in overwritten)
        if path in overwritten:
            holders.add_if_kept(judged, path)
    for path, place in sorted(match.places.items()):
        if files[place].members:
            held = (loads[path].members or {}).keys()
            files[place], _ = _judged_members(match, place, holders, held)
            if (files[place].held or {}).keys() != held:
                due.add(path)
    return replace(judged, due=frozenset(due))


IDENTITY_RULES: tuple[Callable[[Match], Match], ...] = (
    unchanged,
    moved,
    repacked,
    corrected_when_compressed,
    corrected_when_unpacked,
    skipped,
)


def identify(history: History, due: Collection[str] = ()) -> Match:
    """Apply the rules in their order. The loaded sources in `due` are to be read again in any case."""
    waiting = (path for path, load in history.ledger.loads.items() if load.is_due)
    match = Match(history, history.files, frozenset([*due, *waiting]))
    for rule in IDENTITY_RULES:
        match = rule(match)
    return match


class _Holders:
    """Which file's rows hold each content. Equal content of different dates is not the same."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._by_date: dict[Content, dict[str, str]] = {}

    def add(self, path: str, contents: Iterable[tuple[str, str]]) -> None:
        for name, digest in contents:
            if digest != EMPTY_DIGEST:
                content = Content.of(name, digest, self._history.settings.path_columns)
                self._by_date.setdefault(content, {}).setdefault(date_of(name) or "", path)

    def add_if_kept(self, match: Match, path: str) -> None:
        """Add the content of a loaded source if its rows stay."""
        history = self._history
        if history.rows[path] and match.keeps(path) and (path in match.places or not history.is_latest):
            place, load = match.places.get(path, path), history.ledger.loads[path]
            contents = [(place, load.digest), *load.contents(place)]
            self.add(place, [each for each in contents if each[0] not in match.outdated])

    def find(self, name: str, digest: str) -> str | None:
        by_date = self._by_date.get(Content.of(name, digest, self._history.settings.path_columns), {})
        if date := date_of(name):
            return by_date.get(date) or by_date.get("")
        return next(iter(by_date.values()), None)

    def skip(self, item: Item) -> Skip | None:
        """Apply the rules on copies to an item, with its holder."""
        return first_skip(item._replace(holder=self.find(item.name, item.digest)), self._history)


def _takers(match: Match) -> dict[str, list[str]]:
    """Return each lost source all of whose content is in other files, with those files."""
    history, lost = match.history, match.lost()
    records: list[Load | FileRecord] = [*lost.values(), *match.files.values()]
    if history.is_latest or not lost or not any(each.members for each in records):
        return {}
    holders = _Holders(history)
    for path in filter(match.is_loadable, match.files):
        if path in match.places or not first_skip(history.item(path), history):
            for item in (history.item(path, member) for member in match.files[path].members or [None]):
                if not first_skip(item, history):
                    holders.add(path, [(item.name, item.digest)])
    found = {path: [holders.find(*each) for each in load.contents(path)] for path, load in lost.items()}
    return {path: list(filter(None, files)) for path, files in found.items() if all(files)}


def _inherited_arrivals(match: Match, takers: Mapping[str, list[str]]) -> dict[str, int]:
    """Give a file without new content the arrival of the first source that it holds in full."""
    loads, inherited = match.history.ledger.loads, dict[str, int]()
    for path in sorted(takers, key=lambda path: loads[path].arrival):
        taker, *others = set(takers[path])
        is_free = not others and taker not in inherited and taker not in match.places
        if is_free and match.history.loaded_digests.issuperset(_digests_in(match.files[taker])):
            inherited[taker] = loads[path].arrival
    return inherited


def _keeps_order(match: Match, takers: Mapping[str, list[str]], inherited: Mapping[str, int]) -> bool:
    """Say whether repacking leaves the loaded contents in their order, and snapshots apart."""
    loads = match.history.ledger.loads
    held = {path: [digest for _, digest in load.contents(path)] for path, load in loads.items()}
    arrivals = {path: load.arrival for path, load in loads.items()}
    before = [held[path] for path in in_order(arrivals)]
    moving = {digest for path in takers for digest in held.pop(path)}
    last, files = max(arrivals.values()), {file for each in takers.values() for file in each}
    arrivals = {path: arrivals[path] for path in held} | {
        path: inherited.get(path, arrival)
        for arrival, path in enumerate(match.new, last + 1)
        if path in files
    }
    for path in files:
        own = set(held.get(path, ()))
        held[path] = [each for each in _digests_in(match.files[path]) if each in moving or each in own]
    after = [held[path] for path in in_order(arrivals)]
    if match.history.keeps_snapshots:
        return before == after
    return list(chain(*before)) == list(chain(*after))


def _digests_in(record: FileRecord) -> list[str]:
    return [each.digest for each in record.members.values()] if record.members else [record.digest]


def _edited_duplicate(item: Item, history: History) -> str | None:
    """Return the file in which a duplicate of this item, of its name but packed otherwise, was edited."""
    edit = history.edited_duplicates.get(item.content)
    if edit and unpacked_name(edit.name) == unpacked_name(item.name):
        are_both_loose = item.name in history.files and edit.name == edit.file
        if not are_both_loose or uncompressed(item.name) == uncompressed(edit.name):
            return edit.file
    return None


def _with_outdated(record: FileRecord, path: str, name: str, original: str) -> FileRecord:
    """Mark the file, or its member of this name, as an outdated copy."""
    if name == path:
        return record.marked(State.OUTDATED_COPY, original)
    member, members = name.removeprefix(f"{path}/"), dict(record.members or {})
    members[member] = Member(digest=members[member].digest, state=State.OUTDATED_COPY, original=original)
    return record.model_copy(update={"members": members})


def _judged_file(match: Match, path: str, holders: _Holders, is_overwritten: bool) -> FileRecord:
    """Return a new file with its state, and add what it will load to the holders."""
    history, record = match.history, match.files[path]
    skip = holders.skip(history.item(path))
    if match.is_loadable(path) and not skip:
        record, skip = _judged_members(match, path, holders, ())
    if skip and skip.state == State.DUPLICATE:
        if not match.is_loadable(path):
            return record  # Its refusal says more.
        would_only_remove = is_overwritten and history.settings.mode == "append" and not history.adds(path)
        if would_only_remove and path not in match.repacked:
            skip = Skip(State.REFUSED, refusal=Code.OVERWRITTEN_BY_DUPLICATE(original=skip.original))
    if skip:
        return record.marked(*skip)
    if match.is_loadable(path) and not history.is_latest:
        holders.add(path, [(path, record.digest)])
    return record


def _judged_members(
    match: Match, path: str, holders: _Holders, held: Collection[str]
) -> tuple[FileRecord, Skip | None]:
    """Return a file with the states of its members, and why to skip it if all are. Those in `held` stay."""
    history, record, members, skips = match.history, match.files[path], {}, []
    if not record.members:
        return record, None
    if history.is_latest:  # Each archive replaces all other files, so it must be whole.
        holders = _Holders(history)
    for name, member in record.members.items():
        item = history.item(path, name)
        if item.name in match.outdated:
            members[name] = member
        elif name not in held and (skip := holders.skip(item)):
            members[name] = Member(digest=item.digest, state=skip.state, original=skip.original)
            skips.append(skip)
        else:
            members[name] = Member(digest=item.digest)
            holders.add(path, [(item.name, item.digest)])
    why = max(skips, key=lambda skip: skip.state == State.DUPLICATE) if len(skips) == len(members) else None
    return record.model_copy(update={"members": members}), why
