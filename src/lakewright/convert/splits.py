"""Read a task's splits block by block, and profile them on the way."""

import builtins
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice, zip_longest
from typing import BinaryIO, cast

from pyarrow import ArrowException
from pyarrow.fs import FileSystem

from lakewright.convert.batches import Batch, Coalescer, SheetBlock
from lakewright.diagnostics import Code
from lakewright.errors import SourceError
from lakewright.infer.plan import PlanInput, Projection, SheetId
from lakewright.infer.profile import FileProfile, SheetProfile
from lakewright.read.delimited.small_files import read_small_files
from lakewright.read.formats import Span, byte_ranges, read_sheets
from lakewright.read.sheet import BLOCK_BYTES, CannotSplitError, Sheet, Source
from lakewright.zones import path_columns

_SMALL_FILE_BYTES = BLOCK_BYTES // 4


@dataclass(frozen=True)
class Split:
    """A source, or a byte range of it."""

    source: str
    """Its path under raw/."""
    path: str
    """Its path within the filesystem."""
    size: int
    is_ascii: bool = False
    is_intact: bool = False
    span: Span | None = None
    left_out: frozenset[str] = frozenset()
    """Members of an archive."""
    content: builtins.bytes | None = field(default=None, compare=False, repr=False)
    """Of a small file that the driver has downloaded."""

    @property
    def bytes(self) -> int:
        return self.span.end - self.span.start if self.span else self.size

    @property
    def is_small(self) -> bool:
        return self.size <= _SMALL_FILE_BYTES and not self.span


@dataclass(frozen=True)
class SplitTask:
    split: Split
    count: int
    filesystem: FileSystem
    plan_input: PlanInput


def split_source(task: SplitTask) -> list[Split]:
    """Cut a source into byte ranges if its format allows it."""
    spans = byte_ranges(source_of(task.split, task.filesystem, task.plan_input, FileProfile()), task.count)
    return [replace(task.split, span=span) for span in spans] or [task.split]


def source_of(
    split: Split,
    filesystem: FileSystem,
    plan_input: PlanInput,
    profile: FileProfile,
    content: bytes | None = None,
) -> Source:
    return Source(
        open=partial(_open, filesystem, split.path) if content is None else partial(io.BytesIO, content),
        size=split.size,
        settings=plan_input.settings_of(plan_input.folder),
        note=profile.notes.append,
        sheet_settings=plan_input.settings_of_worksheet,
        table_settings=plan_input.settings_of,
        recognise=partial(setattr, profile, "format"),
        is_ascii=split.is_ascii,
        is_intact=split.is_intact,
        left_out=split.left_out,
        name=split.source,
        contract=plan_input.contracts.get(plan_input.folder),
        known_headers=plan_input.known_headers,
        may_be_sparse=not plan_input.erasures,  # Erased values are sought row by row.
    )


def _open(filesystem: FileSystem, path: str) -> BinaryIO:
    return cast(BinaryIO, filesystem.open_input_file(path))


class SplitReader:
    """Reads splits as batches. Given `projections`, it does not profile them, as that is done."""

    def __init__(
        self,
        filesystem: FileSystem,
        plan_input: PlanInput,
        projections: Mapping[SheetId, Projection] | None,
        coalesces: bool,
    ) -> None:
        self._filesystem, self._plan_input, self._coalesces = filesystem, plan_input, coalesces
        self._coalescer = Coalescer(plan_input, projections)
        self.profiles: dict[Split, FileProfile] = {}
        self.unsplittable: set[str] = set()
        self.failed: set[str] = set()
        """Sources whose rows so far must be thrown away."""

    def read(self, splits: Sequence[Split]) -> Iterator[Batch]:
        settings = self._plan_input.settings_of(self._plan_input.folder)
        known = self._plan_input.known_headers(None)
        for group in _groups(splits):
            # A small file is fetched once, however often its readers open it.
            contents = [self._fetch(split) for split in group if split.is_small]
            sheets = read_small_files(contents, settings, known)
            for split, content, sheet in zip_longest(group, contents, sheets):
                blocks = self._sheet_blocks(split, content, sheet)
                head = list(islice(blocks, 2 if split.is_small else 0))
                if len(head) == 1 and self._coalesces and split.source not in self.failed:
                    yield from self._coalescer.add(head[0])
                    continue
                yield from self._coalescer.flush()
                yield from map(self._coalescer.alone, chain(head, blocks))
        yield from self._coalescer.flush()

    def _fetch(self, split: Split) -> bytes:
        """Read a small file whole.

        One that has vanished reads as empty, and the driver sees that it changed.
        """
        if split.content is not None:
            return split.content
        with suppress(FileNotFoundError), _open(self._filesystem, split.path) as stream:
            return stream.read()
        return b""

    def _sheet_blocks(self, split: Split, content: bytes | None, known: Sheet | None) -> Iterator[SheetBlock]:
        profile = self.profiles[replace(split, content=None)] = FileProfile()  # not to be sent back
        source = source_of(split, self._filesystem, self._plan_input, profile, content)
        try:
            for index, sheet in enumerate([known] if known else read_sheets(source, split.span)):
                found = SheetProfile.of(split.source, index, sheet)
                _check_path(found, self._plan_input.settings_of_sheet(found).path_columns)
                for block in sheet.blocks:
                    if rows := block.cells.num_rows + len(block.bad_rows):
                        if not found.rows:
                            profile.sheets.append(found)
                        found.rows += rows
                        yield SheetBlock(found, block, sheet.delimiter, sheet.native_numbers)
        except FileNotFoundError:
            profile.refusal = Code.VANISHED()
        except CannotSplitError:
            self.unsplittable.add(split.source)
        except SourceError as refusal:
            profile.refusal = refusal.diagnostic
        except (
            ArrowException,
            ArithmeticError,
            EOFError,
            LookupError,
            RecursionError,
            TypeError,
            ValueError,
        ) as error:
            # One file that trips a reader must not stop the others. The error's text could quote a cell.
            profile.refusal = Code.READER_FAILED(error=type(error).__name__)
        if profile.refusal or split.source in self.unsplittable:
            profile.sheets.clear()
            self.failed.add(split.source)


def _check_path(sheet: SheetProfile, pattern: str | None) -> None:
    if path_columns(sheet.source, pattern, sheet.member) is None:
        raise SourceError(Code.PATH_DOES_NOT_MATCH(sheet.member, pattern=pattern))


def _groups(splits: Sequence[Split]) -> Iterator[list[Split]]:
    """Give runs of small files that make up about a block, and every other piece on its own."""
    group: list[Split] = []
    size = 0
    for split in splits:
        if group and (size > BLOCK_BYTES // 2 or not split.is_small or not group[0].is_small):
            yield group
            group, size = [], 0
        group.append(split)
        size += split.size
    if group:
        yield group
