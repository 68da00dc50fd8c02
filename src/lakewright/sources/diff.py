"""Compare a folder's files with its ledger: what to read, what moved, and whose rows go."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, fields
from itertools import count
from typing import NamedTuple, TypeVar

from lakewright.settings.formats import FIXED_FORMATS
from lakewright.settings.keys import is_keyed
from lakewright.settings.model import Settings
from lakewright.sources.identity import Match, identify
from lakewright.sources.names import date_of, deliveries, keyed_name, natural_order
from lakewright.sources.rules import History
from lakewright.tables.ledger import FileRecord, Ledger, Load, State

_CORRECTIONS_KEPT = 20
_Record = TypeVar("_Record")


@dataclass(frozen=True)
class Changes:
    """What a run must do to a folder."""

    files: dict[str, FileRecord] = field(default_factory=dict)
    loads: dict[str, Load] = field(default_factory=dict)
    """The ledger's files and loads, once all this is done."""
    read: tuple[str, ...] = ()
    """The sources to convert, in the order of their arrival."""
    renamed: dict[str, str] = field(default_factory=dict)
    removed: frozenset[str] = frozenset()
    """Loaded sources whose stored rows go, which includes those that are read again."""
    reread: frozenset[str] = frozenset()
    """Those in `read` whose content is loaded already."""
    replacing: frozenset[str] = frozenset()
    """Those in `read` whose rows take the place of others."""
    corrections: dict[str, str] = field(default_factory=dict)
    """Those in `read` that replace one loaded source whose content is nowhere else, with that source."""
    competing: frozenset[str] = frozenset()
    """The files of which only the latest is loaded."""

    def __or__(self, other: "Changes") -> "Changes":
        pairs = ((getattr(self, each.name), getattr(other, each.name)) for each in fields(self))
        return Changes(*(own + more if isinstance(own, tuple) else own | more for own, more in pairs))


def diff(
    ledger: Ledger, found: Mapping[str, FileRecord], settings: Settings, due: Collection[str]
) -> Changes:
    """Compare the files that were found, with any refusals marked. Loaded ones in `due` are read again.

    Files of a format that has a mode of its own are compared apart from the others in their folder.
    """
    changes = Changes()
    for format, paths in _by_format(ledger, found, settings.of(ledger.folder).format).items():
        fixed = FIXED_FORMATS.get(format)
        own = settings.of(ledger.folder, *(fixed.tables if fixed else ()))
        if fixed and "mode" not in own.model_fields_set:
            own = own.model_copy(update={"mode": fixed.mode})
        if keeps_snapshots := own.mode == "latest" and is_keyed(own):
            own = own.model_copy(update={"mode": "append"})
        share = {name: _only(getattr(ledger, name), paths) for name in ("files", "loads", "excluded")}
        history = History(ledger.model_copy(update=share), _only(found, paths), own, keeps_snapshots)
        changes |= _changes(identify(history, due))
    return changes


def _by_format(ledger: Ledger, found: Mapping[str, FileRecord], given: str | None) -> dict[str, set[str]]:
    """Group all known names by the fixed format that they have or had. The others come first, under ""."""
    records = [
        (path, record.digest, record.format)
        for group in (found, ledger.files, ledger.excluded, ledger.loads)
        for path, record in group.items()
    ]
    of_digest = {digest: format for _, digest, format in records if format}
    of_path = {path: of_digest[digest] for path, digest, _ in records if digest in of_digest}
    groups: dict[str, set[str]] = {"": set()}
    for path, _, _ in records:
        groups.setdefault(given or of_path.get(path, ""), set()).add(path)
    return groups


def _only(records: Mapping[str, _Record], paths: Collection[str]) -> dict[str, _Record]:
    return {path: record for path, record in records.items() if path in paths}


class _Selection(NamedTuple):
    """Whose rows the tables will hold."""

    arriving: list[str]
    """New files, in the order of their arrival."""
    kept: list[str]
    """Loaded sources."""
    superseded: Collection[str] = ()
    """New files that a later one makes needless."""


def _changes(match: Match) -> Changes:
    """Turn what the identity rules found into the ledger's next files and loads, and the work to do."""
    history, before = match.history, match.history.ledger.loads
    loadable = list(filter(match.is_loadable, match.new))
    everything = _Selection(loadable, list(filter(match.keeps, before)))
    arriving, kept, superseded = _last_delivery(match, everything.kept) if history.is_latest else everything
    dropped = before.keys() - set(kept)
    left_behind = {match.places[path] for path in dropped & match.places.keys()} - match.outdated
    files = dict(match.files)
    files |= {path: files[path].marked(State.SUPERSEDED) for path in (*superseded, *left_behind)}

    places, taken = _only(match.places, set(kept)), {*arriving, *match.places.values()}
    again = {path: place for path, place in places.items() if path in match.due and match.is_loadable(place)}
    # With on_overwrite: add, earlier content makes way for the new under a name of its own.
    names = {path: f"{path}@{before[path].arrival}" if path in taken else path for path in kept} | places
    loads = {names[path]: _carried(match, path, names[path], path in again) for path in kept}
    loads |= dict(_arrived(match, arriving, dropped))
    read = sorted([*again.values(), *arriving], key=lambda path: loads[path].arrival)
    for path in read:
        loads[path] = loads[path].model_copy(
            update={"format": files[path].format, "members": files[path].held}
        )

    lost = {path for path in dropped if history.rows[path] and path not in match.repacked}
    corrections = {
        path: old
        for path, old in ((path, match.corrections.get(path, path)) for path in arriving)
        # An empty file under a keyed name is meant to take its rows away.
        if (old in lost or old in again) and (files[path].size or not keyed_name(path))
    }
    is_contest = history.is_latest and (lost or len(loadable) > 1)
    return Changes(
        files=files,
        loads=loads,
        read=tuple(read),
        renamed={path: name for path, name in names.items() if name != path and path not in again},
        removed=frozenset([*dropped, *again]),
        reread=frozenset(again.values()),
        replacing=frozenset(arriving if is_contest else corrections),
        corrections=corrections,
        competing=frozenset(files if history.is_latest else ()),
    )


def _last_delivery(match: Match, kept: list[str]) -> _Selection:
    """Select the new files and the loaded sources that make up the last delivery.

    A duplicate arrives too: if it is the last, what is loaded stays.
    """
    history = match.history
    duplicates = {path for path in match.new if match.files[path].state == State.DUPLICATE}
    retried = {path for path in match.new if history.state_before(path) == State.REFUSED}
    loadable = set(filter(match.is_loadable, match.new))
    arrived = loadable | {path for path in duplicates if not history.state_before(path)}
    loaded = sorted(kept, key=lambda path: (bool(history.rows[path]), history.ledger.loads[path].arrival))
    names = {match.places.get(path, path): path for path in loaded}
    earlier = [path for path, each in history.before.items() if each.state == State.SUPERSEDED]
    order = [*earlier, *names, *sorted(arrived, key=lambda path: (path not in retried, natural_order(path)))]
    groups = deliveries({path: arrival for arrival, path in enumerate(order)})
    present = ([each for each in group if each in names or each in arrived] for group in reversed(groups))
    last = next(filter(None, present), [])
    winners = [path for path in last if path in loadable]
    losers = loadable | (duplicates if winners else set())
    if arrived.intersection(last) - retried:
        losers |= retried
    staying = (path for path in last if path not in duplicates or path not in losers)
    originals = dict.fromkeys(match.files[path].original if path in duplicates else path for path in staying)
    return _Selection(winners, [names[path] for path in originals if path in names], losers - set(winners))


def _carried(match: Match, path: str, name: str, is_read_again: bool) -> Load:
    """Return the load of a source whose rows stay, under the name that it has from now on."""
    load = match.history.ledger.loads[path]
    gone = path not in match.places and (load.gone or name not in match.files)
    is_due = path in match.due and not is_read_again
    if (gone, is_due) == (load.gone, load.is_due):
        return load
    return load.model_copy(update={"gone": gone, "is_due": is_due})


def _arrived(match: Match, arriving: list[str], dropped: Collection[str]) -> Iterator[tuple[str, Load]]:
    """Give the loads of new content.

    A correction keeps its file's place in the order, unless it is a snapshot without a date or a key.
    Files that were superseded while the mode was latest come before all that are loaded.
    """
    history, loads = match.history, match.history.ledger.loads
    known = [load.arrival for load in loads.values()]
    older = [path for path in arriving if known and history.state_before(path) == State.SUPERSEDED]
    places = {**match.inherited, **dict(zip(older, count(min(known, default=0) - len(older)), strict=False))}
    for arrival, path in enumerate(arriving, max(known, default=0) + 1):
        old = match.corrections.get(path, path)
        is_correction = old in dropped and old not in match.places and old not in match.repacked
        replaced = (*loads[old].replaced[-_CORRECTIONS_KEPT:], loads[old].digest) if is_correction else ()
        is_dated = history.keeps_snapshots and date_of(path) is not None
        keeps_place = is_correction and (is_dated or not history.has_snapshots)
        place = loads[old].arrival if keeps_place else places.get(path, arrival)
        yield path, Load(digest=match.files[path].digest, arrival=place, replaced=replaced)
