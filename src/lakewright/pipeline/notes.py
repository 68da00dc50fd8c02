"""Put into words what a run assumed, skipped and changed."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, pairwise

from lakewright.diagnostics import Code, Diagnostic
from lakewright.infer.plan import Plan, Projection, SheetId, TablePlan
from lakewright.infer.profile import SheetProfile
from lakewright.infer.routing import headers_of
from lakewright.model import Refusal
from lakewright.schema.contract import Contract, walk
from lakewright.schema.types import describe_unit
from lakewright.settings.keys import Keying
from lakewright.sources.diff import Changes
from lakewright.sources.rules import items_of
from lakewright.tables.ledger import FileRecord, Ledger, Member, State
from lakewright.words import listed

_WHY_SKIPPED = {
    State.DUPLICATE: Code.DUPLICATE,
    State.OUTDATED_COPY: Code.OUTDATED_COPY,
    State.SUPERSEDED: Code.SUPERSEDED,
    State.FORGOTTEN: Code.FORGOTTEN,
}
_ABOUT_LAST_ROWS = {Code.CUT_OFF_ROW.key: Code.MAY_BE_CUT_OFF, Code.WRONG_TOTAL_ROW.key: Code.WRONG_TOTAL}
_TITLES_LISTED = 3
_SERIES_SHARE = {Code.TITLES_QUOTED.key: "rows", Code.ENCODING_GUESSED.key: "encoding"}
_LAYOUTS_COMPARED = 20
_RENAMES_SUGGESTED = 5


_Said = tuple[str, Diagnostic]
"""A source, and a note on it."""


def why_skipped(record: Member) -> Diagnostic | None:
    """Say why a file or a member is left out. One that is loaded or refused is not."""
    code = _WHY_SKIPPED.get(record.state)
    return code(original=record.original) if code else None


def by_source(notes: Iterable[_Said]) -> list[Diagnostic]:
    """Say each note once, with the sources that it is about."""
    sources: dict[Diagnostic, dict[str, None]] = {}
    for source, note in notes:
        sources.setdefault(note, {})[source] = None
    return [
        replace(note, values={**note.values, "files": list(names)}).within(listed(list(names)), ": ")
        for note, names in _with_titles_joined(sources).items()
    ]


def _with_titles_joined(sources: Mapping[Diagnostic, dict[str, None]]) -> dict[Diagnostic, dict[str, None]]:
    """Make one note of the titles, or of the encoding, of a series of files whose examples differ."""
    series: dict[object, list[Diagnostic]] = {}
    for note in sources:
        shared = _SERIES_SHARE.get(note.code)
        series.setdefault((note.place, note.values[shared]) if shared else note, []).append(note)
    joined: dict[Diagnostic, dict[str, None]] = {}
    for alike in series.values():
        if len(alike) <= _TITLES_LISTED:
            joined |= {note: sources[note] for note in alike}
        else:
            one = alike[0]
            if one.is_a(Code.TITLES_QUOTED):
                one = Code.TITLES_OF_A_SERIES(one.place, **one.values)
            joined[one] = {name: None for note in alike for name in sources[note]}
    return joined


def about_last_rows(reasons: Iterable[tuple[SheetId, str]]) -> Iterator[_Said]:
    """Warn of files that are cut off, or whose total is wrong, going by their quarantined rows."""
    return ((sheet[0], _ABOUT_LAST_ROWS[code]()) for sheet, code in reasons if code in _ABOUT_LAST_ROWS)


def about_files(ledger: Ledger, changes: Changes) -> Iterator[_Said]:
    """Tell what became of the files that were not read, where that is news."""
    skipped: list[tuple[str, Member]] = [
        (source, record) for source, record in changes.files.items() if _is_news(ledger, source, record)
    ]
    skipped += [item for source in changes.read for item in items_of(source, changes.files[source])]
    for name, record in skipped:
        if why := why_skipped(record):
            yield name, replace(why, text=f"left out, as {why.text}")
    for source, target in sorted(changes.renamed.items()):
        yield source, (Code.MOVED if target in changes.files else Code.KEPT_AS)(target=target)
    present = {digest for source, load in changes.loads.items() for _, digest in load.contents(source)}
    for source in sorted(changes.removed - changes.files.keys()):
        is_repacked = present.issuperset(digest for _, digest in ledger.loads[source].contents(source))
        yield source, Code.REPACKED() if is_repacked else Code.GONE_AND_REMOVED()
    for source, load in changes.loads.items():
        if load.gone and source in ledger.loads and not ledger.loads[source].gone:
            yield source, Code.GONE_AND_KEPT()


def refusals(ledger: Ledger, files: Mapping[str, FileRecord]) -> list[Refusal]:
    return [
        Refusal(
            table=ledger.folder,
            file=source,
            diagnostic=record.refusal,
            is_new=_is_news(ledger, source, record),
        )
        for source, record in sorted(files.items())
        if record.refusal
    ]


def _is_news(ledger: Ledger, source: str, record: FileRecord) -> bool:
    earlier = ledger.files.get(source)
    return earlier is None or (earlier.digest, earlier.state) != (record.digest, record.state)


def schema_changes(before: Contract, after: Contract) -> Iterator[str]:
    if not before.columns:
        return
    if not after.columns:
        yield "removed, as nothing feeds it"
        return
    old = {path: column for path, column in walk(before.columns) if not column.dropped}
    new = {path: column for path, column in walk(after.columns) if not column.dropped}
    homes = {heading.header: each.name for each in after.published for heading in each.headings}
    moved = {
        each.name: home
        for each in before.published
        if each.name not in new and each.headings and (home := homes.get(each.headings[0].header))
    }
    yield from (f"column {name} is now {home}" for name, home in moved.items())
    for path, column in new.items():
        if path not in old:
            if path not in moved.values():
                yield f"new column {path} ({column.type_name})"
        elif old[path].mask != column.mask:
            how = column.mask.partition(":")[0]
            yield f"column {path} is " + (f"masked ({how})" if how else "no longer masked")
        elif old[path].type_name != column.type_name and not (
            old[path].fields and old[path].lists == column.lists
        ):
            yield f"column {path} changes from {old[path].type_name} to {column.type_name}"
        elif old[path].type.unit != column.type.unit and column.type.unit:
            yield f"column {path} is now {describe_unit(column.type.unit)}"
    yield from (f"column {path} is gone" for path in old if path not in new and path not in moved)
    if before.partition_by != after.partition_by:
        yield f"now partitioned by {', '.join(after.partition_by) or 'nothing'}"


def key_changes(before: Keying | None, after: Keying | None) -> Iterator[str]:
    if before and not after:
        yield "no longer keyed, so it holds every row of its files"
    elif after and (not before or before.key != after.key):
        yield f"now keyed by {', '.join(after.key)}"
    elif before != after:
        yield "its current rows follow changed settings"


def missing_columns(before: Contract, plan: TablePlan) -> Iterator[_Said]:
    known = {column.name for column in before.published}
    expected = [column.name for column in plan.contract.published if column.name in known]
    for (source, _), projection in plan.projections.items():
        present = {mapping.name for mapping in projection.mappings}
        if lacking := [name for name in expected if name not in present]:
            yield source, Code.MISSING_COLUMNS(columns=lacking)


def renamed_columns(
    before: Contract, sheets: Iterable[SheetProfile], projections: Mapping[SheetId, Projection]
) -> Iterator[_Said]:
    """Suggest a `rename` where a new column stands in the place of a missing one."""
    layouts: dict[tuple[str, ...], list[str]] = {}
    for sheet in sheets:
        by_key = {mapping.key: mapping.name for mapping in projections[sheet.id].mappings}
        layout = tuple(by_key[key] for key in sheet.root.fields if key in by_key)
        layouts.setdefault(layout, []).append(sheet.source)
    usual = tuple(column.name for column in before.published) or next(iter(layouts), ())
    for names, sources in islice(layouts.items(), _LAYOUTS_COMPARED):
        for old, new in islice(_replacements(usual, names), _RENAMES_SUGGESTED):
            if not any(old in other and new in other for other in layouts):
                note = Code.MAY_BE_RENAMED(new=new, old=old)
                yield from ((source, note) for source in sources)


def alike_sheets(
    folder: str, sheets: Iterable[SheetProfile], plan: Plan, new: Collection[str]
) -> Iterator[_Said]:
    """Suggest `combine_sheets` where a worksheet starts a new table with the columns of another."""
    tables: dict[tuple[str, frozenset[str]], dict[str, None]] = {}
    for sheet in sheets:
        if sheet.worksheet is not None:
            tables.setdefault((sheet.source, headers_of(sheet)), {})[plan.projections[sheet.id].table] = None
    for (source, _), alike in tables.items():
        if len(alike) > 1 and any(each in new for each in alike):
            yield source, Code.SHEETS_ALIKE(tables=list(alike), folder=folder)


def _replacements(usual: Sequence[str], names: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Pair the columns that follow the same neighbour, or the same pair."""
    gone, new = set(usual).difference(names), set(names).difference(usual)
    successors = dict(pairwise(["", *usual]))
    previous = ""
    for name in names:
        old = successors.get(previous, "")
        if name in new and old in gone:
            yield old, name
            previous = old
        else:
            previous = name
