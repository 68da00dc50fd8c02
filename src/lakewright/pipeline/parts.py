"""Work out a table's parts after a run: which stay, which are rewritten, and which are compacted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

from lakewright.convert.parquet import PartFile, StagedPart, Staging
from lakewright.convert.rewrite import Input, RewriteTask, TableUpdate, rewrite
from lakewright.diagnostics import Code
from lakewright.errors import HeldBackError
from lakewright.limits import MIB
from lakewright.pipeline.context import Context
from lakewright.read.sheet import RowErrors
from lakewright.tables.ledger import Ledger, Part
from lakewright.tables.version import part_file
from lakewright.zones import CURATED, LOG, QUARANTINE, Partition, partition_folders

_SMALL_PART = 8 * MIB
_JOINED_PART = 64 * MIB
_SMALL_PARTS_IN_A_ROW = 4
_LONGEST_FOLDER_NAME = 255


@dataclass(frozen=True)
class _Candidate:
    part: Part | StagedPart
    order: int
    input: Input
    must_be_rewritten: bool


class PartsBuilder:
    """Makes a table's new list of parts from its stored and its incoming ones."""

    def __init__(
        self,
        context: Context,
        ledger: Ledger,
        update: TableUpdate,
        stored: Sequence[Part],
        incoming: Sequence[StagedPart],
        staging: Staging,
        zone: str = CURATED,
        is_derived: bool = False,
    ) -> None:
        """`zone` is where the rows outside quarantine go: to the table itself, or to its log."""
        self._context, self.update, self._staging = context, update, staging
        self._ledger, self._zone, self._is_derived = ledger, zone, is_derived
        self._files: dict[str, PartFile] = {}
        self.incoming_sources = {source for part in incoming for source in part.rows}
        self._staging_path = context.staging_path(ledger.folder)
        self._numbers = count()
        self.staged: dict[str, str] = {}
        """Where each new part lies now, by its final path."""
        every_part = {zone: update.changes_every_part(zone) for zone in (CURATED, QUARANTINE, LOG)}
        self._candidates = [
            _Candidate(
                part,
                part.order,
                Input(part_file(context.storage, ledger, part), is_stored=True),
                every_part[part.zone] or part.zone != self._zone_of(part) or update.touches(part.rows),
            )
            for part in stored
            if update.keeps_rows_of(part.rows)
        ]
        for order, new in enumerate(incoming, max((part.order for part in stored), default=0) + 1):
            file = staging.file_of(new)
            may_lose_rows = new.zone == CURATED and update.settings.quarantines_failures
            self._candidates.append(
                _Candidate(new, order, Input(file, is_stored=False), may_lose_rows or new.is_draft)
            )

    @property
    def curated_inputs(self) -> tuple[Input, ...]:
        return tuple(each.input for each in self._candidates if each.part.zone != QUARANTINE)

    def file_of(self, part: Part) -> PartFile:
        """Return where a stored part, or one that `build` gave, can be read now."""
        return self._files.get(part.path) or part_file(self._context.storage, self._ledger, part)

    def build(self, rejects: Mapping[str, RowErrors]) -> tuple[Part, ...]:
        """Rewrite the parts that change or are compacted, and return all parts in order."""
        groups = list(self._groups())
        changing = [group for group in groups if len(group) > 1 or group[0].must_be_rewritten]
        tasks = [
            RewriteTask(
                self._zone_of(group[0].part),
                tuple(replace(each.input, rejects=rejects.get(each.input.file.path, {})) for each in group),
                self.update,
                self._staging,
            )
            for group in changing
        ]
        written = dict(
            zip((id(group) for group in changing), self._context.engine.map(rewrite, tasks), strict=True)
        )
        parts = [
            part if isinstance(part, Part) else self._placed(part, group[0].order)
            for group in groups
            for part in written.get(id(group), [group[0].part])
        ]
        return tuple(sorted(parts, key=lambda part: part.order))

    def _groups(self) -> Iterator[list[_Candidate]]:
        """Group the parts that become one.

        Only neighbours within a partition do, which keeps the rows in order. Derived rows have no order, and
        their parts stay smaller, as a change to one row has its whole part written again.
        """
        least, joined = (
            (_SMALL_PART // 8, _JOINED_PART // 16) if self._is_derived else (_SMALL_PART, _JOINED_PART)
        )
        by_partition: dict[tuple[str, Partition], list[_Candidate]] = {}
        for each in sorted(self._candidates, key=lambda each: self._is_derived and each.part.size < least):
            zone = self._zone_of(each.part)
            by_partition.setdefault((zone, () if zone == LOG else each.part.partition), []).append(each)
        for neighbours in by_partition.values():
            small: list[_Candidate] = []
            for each in neighbours:
                if each.part.size >= least or sum(each.part.size for each in small) > joined:
                    yield from _compacted(small)
                    small = []
                if each.part.size >= least:
                    yield [each]
                else:
                    small.append(each)
            yield from _compacted(small)

    def _zone_of(self, part: Part | StagedPart) -> str:
        return QUARANTINE if part.zone == QUARANTINE else self._zone

    def _placed(self, new: StagedPart, order: int) -> Part:
        """Give a staged part its final path."""
        folders = partition_folders(new.partition)
        if any(len(folder) > _LONGEST_FOLDER_NAME for folder in folders):
            raise HeldBackError(Code.PARTITION_VALUE_TOO_LONG(new.table))
        zone, kind = self._zone_of(new), "keyed" if self._is_derived else "part"
        name = f"{kind}-{order:06}-{self._context.id}-{next(self._numbers):04}.parquet"
        path = "/".join((zone, new.table, *folders, name))
        self._files[path] = self._staging.file_of(new)
        self.staged[path] = f"{self._staging_path}/{new.path.rpartition('/')[2]}"
        return Part(
            zone=zone,
            path=path,
            order=order,
            partition=new.partition,
            rows=new.rows,
            size=new.size,
            is_derived=self._is_derived,
        )


def _compacted(small: list[_Candidate]) -> list[list[_Candidate]]:
    """Join a run of small parts if it is long, or several must be rewritten or are new in a partition."""
    due = sum(
        each.must_be_rewritten or bool(each.part.partition and not each.input.is_stored) for each in small
    )
    if len(small) > _SMALL_PARTS_IN_A_ROW or due > 1:
        return [small]
    return [[each] for each in small]
