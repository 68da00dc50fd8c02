"""Compare a folder's files with its ledger: what to read, what moved, and whose rows go."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from lakewright.ledger.records import FileRecord, Ledger, Load, State
from lakewright.settings.model import TableSettings
from lakewright.zones import folder_keys

_Content = tuple[str, frozenset[tuple[str, str | None]]]


@dataclass(frozen=True)
class Changes:
    read: tuple[str, ...]
    fates: Mapping[str, str | None]
    """Loaded sources that get a new name, or None for those whose stored rows go."""
    files: Mapping[str, FileRecord]
    loads: Mapping[str, Load]
    """The ledger's, once all this is done."""
    trusted: frozenset[str]
    """Read again, though their content is loaded."""
    replacing: frozenset[str]
    """Sources whose rows take the place of others."""


def natural_order(path: str) -> tuple[list[object], str]:
    """Sort v2 before v10, whatever the case."""
    pieces = re.split(r"(\d+)", path.casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], path


def plan_changes(
    ledger: Ledger, found: Mapping[str, FileRecord], settings: TableSettings, stale: Collection[str]
) -> Changes:
    """`found` is the folder now, with any refusals marked. Loaded sources in `stale` are read again."""
    return _Comparison(ledger, found, settings).changes(stale)


def _content(path: str, digest: str) -> _Content:
    return digest, frozenset(folder_keys(path).items() if "=" in path else ())


class _Comparison:
    def __init__(self, ledger: Ledger, found: Mapping[str, FileRecord], settings: TableSettings) -> None:
        self._ledger, self._settings = ledger, settings
        self._files = dict(found)
        self._rows = ledger.rows_by_source()
        self._places = {path: path for path, load in ledger.loads.items() if self._is_at(path, load.digest)}
        """Where loaded content is in raw/ now, by the name that it was loaded under."""
        self._new = sorted(found.keys() - self._places.keys(), key=natural_order)

    def changes(self, stale: Collection[str]) -> Changes:
        self._set_aside_forgotten()
        self._follow_moves()
        self._set_aside_known()
        arrivals = self._latest_arrival() if self._settings.mode == "latest" else self._distinct_arrivals()
        survivors = self._survivors(arrivals)
        loads = {self._places.get(path, path): self._carried(path) for path in survivors}
        again = {
            self._places[path]
            for path in survivors & self._places.keys()
            if self._files[self._places[path]].state == "loaded"
            and (path in stale or self._was_refused(path))
        }
        first = max((load.arrival for load in self._ledger.loads.values()), default=0) + 1
        loads |= {
            path: Load(digest=self._files[path].digest, arrival=n) for n, path in enumerate(arrivals, first)
        }

        fates: dict[str, str | None] = {}
        for path in self._ledger.loads:
            place = self._places.get(path, path)
            if path not in survivors or place in again:
                fates[path] = None
            elif place != path:
                fates[path] = place
            if path not in survivors and path in self._places:
                self._mark(place, "superseded")
        lost = {path for path in self._ledger.loads.keys() - survivors if self._rows[path]}
        replacing = {path for path in arrivals if path in lost or (lost and self._settings.mode == "latest")}
        replacing |= {
            self._places[path] for path in self._places if self._places[path] in again and self._rows[path]
        }
        read = sorted([*again, *arrivals], key=lambda path: loads[path].arrival)
        return Changes(tuple(read), fates, self._files, loads, frozenset(again), frozenset(replacing))

    def _is_at(self, path: str, digest: str) -> bool:
        return path in self._files and self._files[path].digest == digest

    def _was_refused(self, path: str) -> bool:
        record = self._ledger.files.get(path)
        return record is not None and record.state == "refused" and self._is_at(path, record.digest)

    def _content_at(self, path: str) -> _Content:
        return _content(path, self._files[path].digest)

    def _mark(self, path: str, state: State, detail: str = "") -> None:
        self._files[path] = self._files[path].model_copy(
            update={"state": state, "detail": detail, "context": ""}
        )

    def _pending(self) -> list[str]:
        return [path for path in self._new if self._files[path].state == "loaded"]

    def _set_aside_forgotten(self) -> None:
        forgotten = set(self._ledger.forgotten)
        for path in self._new:
            if self._files[path].digest in forgotten:
                self._mark(path, "forgotten")

    def _follow_moves(self) -> None:
        loads = self._ledger.loads
        candidates: dict[_Content, list[str]] = {}
        for path in self._new:
            if not (path in loads and loads[path].gone and self._settings.mode == "append"):
                candidates.setdefault(self._content_at(path), []).append(path)
        for path, load in loads.items():
            if path not in self._places and self._rows[path]:
                # A copy that was there before its original was corrected is stale, not moved.
                targets = candidates.get(_content(path, load.digest), [])
                fresh = [each for each in targets if path not in self._files or not self._was_twin(each)]
                if fresh:
                    self._places[path] = min(fresh, key=len)
                    targets.remove(self._places[path])
        taken = set(self._places.values())
        self._new = [path for path in self._new if path not in taken]

    def _was_twin(self, path: str) -> bool:
        record = self._ledger.files.get(path)
        return record is not None and record.state == "twin" and self._is_at(path, record.digest)

    def _set_aside_known(self) -> None:
        """Hold back reused names, and skip copies of what is loaded and what was skipped before."""
        skips = self._settings.on_duplicate_file == "skip"
        lasting = {"twin": skips, "superseded": self._settings.mode == "latest"}
        skipped = {path: record for path, record in self._ledger.files.items() if lasting.get(record.state)}
        moved = {
            _content(path, record.digest): record
            for path, record in skipped.items()
            if path not in self._files
        }
        loaded = {self._content_at(place): place for path, place in self._places.items() if self._rows[path]}
        for path in self._pending():
            load = self._ledger.loads.get(path) if path not in self._places else None
            stayed = (
                skipped.get(path) if path in skipped and self._is_at(path, skipped[path].digest) else None
            )
            earlier = stayed or (moved.get(self._content_at(path)) if load is None else None)
            if load and load.gone and self._settings.mode == "append":
                reason = "a file of this name was loaded and then left raw/, and its rows are still kept"
                self._mark(
                    path,
                    "refused",
                    f"{reason}. Rename this file to add it, or forget the old one to replace it.",
                )
            elif skips and self._content_at(path) in loaded:
                self._mark(path, "twin", loaded[self._content_at(path)])
            elif earlier:
                self._mark(path, earlier.state, earlier.detail)

    def _distinct_arrivals(self) -> list[str]:
        pending = self._pending()
        if self._settings.on_duplicate_file == "load":
            return pending
        originals: dict[_Content, str] = {}
        for path in sorted(pending, key=lambda path: (path not in self._ledger.loads, len(path))):
            original = originals.setdefault(self._content_at(path), path)
            if original != path and self._files[path].size:
                self._mark(path, "twin", original)
        return self._pending()

    def _latest_arrival(self) -> list[str]:
        pending = sorted(self._pending(), key=lambda path: not self._was_refused(path))
        outrun = pending[:-1]
        if pending and not self._was_refused(pending[-1]):
            outrun += [path for path in self._new if self._was_refused(path)]
        for path in outrun:
            self._mark(path, "superseded")
        return pending[-1:]

    def _survivors(self, arrivals: Collection[str]) -> set[str]:
        """Return the loaded sources whose content stays in the tables."""
        loads = self._ledger.loads
        taken = set(self._places.values())

        def stays(path: str) -> bool:
            if path in self._places:
                return True
            if path not in self._files:
                return self._settings.mode != "mirror" and bool(self._rows[path])
            return path not in taken and self._files[path].state in ("refused", "forgotten", "superseded")

        survivors = set(filter(stays, loads))
        if self._settings.mode != "latest":
            return survivors
        newest = sorted(survivors, key=lambda path: (bool(self._rows[path]), loads[path].arrival))[-1:]
        return set() if arrivals else set(newest)

    def _carried(self, path: str) -> Load:
        load = self._ledger.loads[path]
        gone = path not in self._places and (load.gone or path not in self._files)
        return load if gone == load.gone else load.model_copy(update={"gone": gone})
