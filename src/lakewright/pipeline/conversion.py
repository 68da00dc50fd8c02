"""Convert a folder's sources in tasks, and redo those whose output does not agree with the plan."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from lakewright.convert.parquet import StagedPart
from lakewright.convert.splits import Split, SplitTask, split_source
from lakewright.convert.task import Converted, ConvertTask, Output, WritePlan, convert
from lakewright.diagnostics import Code
from lakewright.infer.plan import Plan, PlanInput, Projection, SheetId
from lakewright.infer.profile import FileProfile, SheetProfile
from lakewright.limits import COLUMNS, MIB
from lakewright.pipeline.context import Context
from lakewright.schema.contract import Contract
from lakewright.schema.names import SOURCE_COLUMN, STAGING_COLUMNS
from lakewright.tables.ledger import FileRecord
from lakewright.zones import CURATED, RAW

_SMALLEST_TASK, _LARGEST_TASK = 8 * MIB, 128 * MIB
_FILE_OVERHEAD = 32 << 10  # opening a file costs about as much as converting this many bytes


class Conversion:
    """Remembers every task's result, so that a refusal or a wider type redoes only what it must."""

    def __init__(self, context: Context, folder: str) -> None:
        self._context, self._folder = context, folder
        self.staging = context.staging(folder)
        self._done: list[tuple[ConvertTask, Converted]] = []
        self._left_out: dict[str, frozenset[str]] = {}
        self._coalesces = True
        self._bytes_done = self._bytes_due = 0
        self.profiles: dict[str, FileProfile] = {}

    def profile(self, files: Mapping[str, FileRecord], plan_input: PlanInput) -> None:
        """Read the sources that were not read yet, writing them by each task's own guess."""
        storage = self._context.storage
        if any(self._left_out.get(source, file.left_out) != file.left_out for source, file in files.items()):
            self._done, self.profiles = [], {}
        self._left_out |= {source: file.left_out for source, file in files.items()}
        if self._shares_a_profile_with_others(files):
            self._done, self.profiles, self._coalesces = [], {}, False
        whole = [
            Split(
                source,
                storage.locate(f"{RAW}/{source}"),
                file.size,
                file.is_ascii,
                file.is_intact,
                left_out=file.left_out,
                content=self._context.fetched.pop(source, None),
            )
            for source, file in files.items()
            if source not in self.profiles
        ]
        if not whole:
            return
        target = self._task_bytes(whole)
        results = self._profile(self._split(whole, target, plan_input), target, plan_input)
        unsplittable = {source for result in results for source in result.unsplittable}
        spans: dict[str, list[FileProfile]] = {}
        self._done = [done for done in self._done if not _is_span_of(done[0], unsplittable)]
        results += self._profile(
            [split for split in whole if split.source in unsplittable], target, plan_input
        )
        for result in results:
            for split, profile in result.profiles.items():
                if not (split.span and split.source in unsplittable):
                    spans.setdefault(split.source, []).append(profile)
        self.profiles |= {source: _joined(profiles) for source, profiles in spans.items()}

    def write(self, plan_input: PlanInput, plan: Plan, sources: Collection[str]) -> Output:
        """Return the output for these sources, after redoing the tasks that did not write it by the plan."""
        write_plan = WritePlan.of(plan)
        wanted = set(sources)
        redo = {}
        for index, (task, result) in enumerate(self._done):
            splits = tuple(split for split in task.splits if split.source in wanted)
            names = {split.source for split in splits}
            projections = {
                sheet: projection for sheet, projection in write_plan.projections.items() if sheet[0] in names
            }
            if splits and not (_follows(task, result, projections) and _fits(result, write_plan.contracts)):
                redo[index] = replace(
                    task,
                    splits=splits,
                    plan_input=plan_input,
                    write_plan=replace(write_plan, projections=projections),
                )
        for index, result in zip(redo, self._run(list(redo.values())), strict=True):
            self._done[index] = self._done[index][0], result
        output = Output()
        for task, result in self._done:
            if any(split.source in wanted for split in task.splits):
                output.add(result)
        return output

    def by_member(self, plan_input: PlanInput, plan: Plan, archives: Collection[str]) -> list[StagedPart]:
        """Write these archives once more, with each member as a source. These parts are never published."""
        splits = {split for task, _ in self._done for split in task.splits if split.source in archives}
        filesystem, write_plan = self._context.storage.filesystem, WritePlan.of(plan)
        tasks = [
            ConvertTask((split,), filesystem, plan_input, self.staging, write_plan, names_members=True)
            for split in splits
        ]
        return [part for result in self._run(tasks) for part in result.parts]

    def _shares_a_profile_with_others(self, sources: Collection[str]) -> bool:
        """Say whether one of these was coalesced with a refused file, whose values must not count."""
        roots: tuple[set[int], set[int]] = set(), set()
        for source, profile in self.profiles.items():
            roots[source in sources].update(id(sheet.root) for sheet in profile.sheets)
        return not roots[0].isdisjoint(roots[1])

    def _profile(self, splits: Sequence[Split], target: int, plan_input: PlanInput) -> list[Converted]:
        filesystem = self._context.storage.filesystem
        bundles = list(_bundles(splits, target))
        tasks = [
            ConvertTask(
                bundle,
                filesystem,
                plan_input,
                self.staging,
                coalesces=self._coalesces,
                is_alone=len(bundles) == 1,
                loaded_at=self._context.started,
            )
            for bundle in bundles
        ]
        results = self._run(tasks)
        self._done += zip(tasks, results, strict=True)
        return results

    def _run(self, tasks: Sequence[ConvertTask]) -> list[Converted]:
        sizes = [sum(split.bytes for split in task.splits) for task in tasks]
        self._bytes_due += sum(sizes)
        self._advance(0)
        results = []
        for result, size in zip(self._context.engine.map(convert, tasks), sizes, strict=True):
            results.append(result)
            self._advance(size)
        return results

    def _advance(self, size: int) -> None:
        self._bytes_done += size
        if self._bytes_due and self._context.on_progress:
            self._context.on_progress(self._folder, self._bytes_done, self._bytes_due)

    def _task_bytes(self, splits: Sequence[Split]) -> int:
        """Size the tasks so that every core gets the same number of them."""
        total, workers = sum(map(_weight, splits)), self._context.engine.workers
        rounds = math.ceil(total / (workers * _LARGEST_TASK)) or 1
        return max(math.ceil(total / (workers * rounds)), _SMALLEST_TASK)

    def _split(self, splits: Sequence[Split], target: int, plan_input: PlanInput) -> list[Split]:
        filesystem = self._context.storage.filesystem
        counts = {split: count for split in splits if (count := round(split.size / target)) > 1}
        tasks = [SplitTask(split, count, filesystem, plan_input) for split, count in counts.items()]
        spans = dict(zip(counts, self._context.engine.map(split_source, tasks), strict=True))
        return [part for split in splits for part in spans.get(split, [split])]


def _follows(task: ConvertTask, result: Converted, projections: Mapping[SheetId, Projection]) -> bool:
    """Say whether a task wrote by these projections."""
    is_empty_span = task.splits[0].span is not None and result.projections == {}
    return is_empty_span or result.projections == projections


def _fits(result: Converted, contracts: Mapping[str, Contract]) -> bool:
    """Say whether a task's parts have the contracts' types and partitions."""
    return all(
        {field for field in part.schema if field.name not in (SOURCE_COLUMN, *STAGING_COLUMNS)}
        <= set(contracts[part.table].schema)
        and tuple(dict(part.partition)) == contracts[part.table].partition_names
        for part in result.parts
        if part.zone == CURATED
    )


def _weight(split: Split) -> int:
    return split.bytes + _FILE_OVERHEAD


def _bundles(splits: Sequence[Split], target: int) -> Iterator[tuple[Split, ...]]:
    """Join whole files up to about the target size. A span is a task of its own."""
    bundle: list[Split] = []
    weight = 0
    for split in splits:
        if bundle and (split.span or bundle[-1].span or weight + _weight(split) / 2 > target):
            yield tuple(bundle)
            bundle, weight = [], 0
        bundle.append(split)
        weight += _weight(split)
    if bundle:
        yield tuple(bundle)


def _is_span_of(task: ConvertTask, sources: Collection[str]) -> bool:
    return task.splits[0].span is not None and task.splits[0].source in sources


def _joined(spans: Sequence[FileProfile]) -> FileProfile:
    """Join the profiles of a file's byte ranges."""
    if len(spans) == 1:
        return spans[0]
    sheets: dict[SheetId, SheetProfile] = {}
    for sheet in (sheet for span in spans for sheet in span.sheets):
        earlier = sheets.get(sheet.id)
        sheets[sheet.id] = (
            replace(earlier, root=earlier.root.merged(sheet.root), rows=earlier.rows + sheet.rows)
            if earlier
            else sheet
        )
    notes = list(dict.fromkeys(note for span in spans for note in span.notes))
    if any(sum(not each.fields for each in sheet.root.all_within()) > COLUMNS for sheet in sheets.values()):
        return FileProfile([], notes, Code.TOO_MANY_FIELDS(limit=COLUMNS))
    return FileProfile(
        list(sheets.values()), notes, next((span.refusal for span in spans if span.refusal), None)
    )
