"""Commit a change, and bring the zones in line with it.

Writing the ledger with an intent is the commit. Every step after it can be repeated, so
whoever holds the folder next finishes what a dead run left.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from lakewright.diagnostics import Code, Diagnostic
from lakewright.errors import HeldBackError, ServiceError, StorageError
from lakewright.storage.base import Lease, Storage, side_by_side
from lakewright.tables.backlog import mark_behind
from lakewright.tables.contracts import contract_path
from lakewright.tables.folders import Folders, markers_for
from lakewright.tables.formats import Run, TableChange, TableFormat
from lakewright.tables.iceberg import Iceberg
from lakewright.tables.index import TableIndex
from lakewright.tables.ledger import Intent, Ledger, read_ledger, write_ledger
from lakewright.tables.runs import blank_examples
from lakewright.tables.summaries import delete_summaries
from lakewright.zones import COPIES, CURATED, ICEBERG, LEASES, STAGING

_FORMATS: dict[str, TableFormat] = {"folders": Folders(), "iceberg": Iceberg()}
_MARKER_TEXT = b"Lakewright is replacing this folder's files. If it died, its next run finishes that.\n"


class Catalog(Protocol):
    """What tells other readers where a table's files are."""

    def follow(self, ledger: Ledger) -> None:
        """Show the tables as the zones now hold them. An intent tells which have just changed or gone."""


def staging_folder(folder: str) -> str:
    return f"{STAGING}/{folder}"


@contextmanager
def leased(
    storage: Storage, folder: str, wait_seconds: float, catalog: Catalog | None
) -> Iterator[tuple[Lease, Ledger]]:
    """Take a folder's lease. Finish what an earlier run committed, and discard what it only staged."""
    with storage.lease(f"{LEASES}/{folder}.lock", wait_seconds) as lease:
        ledger = _finish(storage, lease, read_ledger(storage, folder), catalog)
        storage.clear(staging_folder(folder))
        try:
            yield lease, ledger
        finally:
            with suppress(HeldBackError, StorageError):  # The next run tidies up otherwise.
                _tidy(storage, lease, folder)


def commit(
    run: Run,
    lease: Lease,
    before: Ledger,
    after: Ledger,
    catalog: Catalog | None,
    *,
    purge: bool = False,
) -> list[Diagnostic]:
    """Write the new ledger, which is the commit, and then publish what it says. Return notes for the report.

    Each table also takes the format that the settings give it, and its history expires by them.
    That can be all there is to do. If there is nothing, nothing is written.

    Set `purge` if the change removes values for good: the ledger's tables then keep no earlier snapshot,
    and no statistics of one. A newly dropped or masked column implies it.
    """
    storage, dropping = run.storage, after.drops_more_than(before)
    if purge or dropping:
        delete_summaries(storage, before.tables)
    after = after.model_copy(update={"purges": before.purges + bool(purge or dropping)})
    after, notes = _in_their_formats(run, before, after)
    if after == before:
        return notes
    blank_examples(storage, after.folder, {after.folder, *before.tables} if purge else dropping)
    if purge:
        after = after.without_examples()
    elif dropping:  # This run has just worded the other refusals anew.
        after = after.model_copy(update={"excluded": after.without_examples().excluded})
    if catalog and after.intent:
        marked = after.intent.model_copy(update={"markers": markers_for(after.intent)})
        after = after.model_copy(update={"intent": marked})
    index = TableIndex(storage)
    # In one order, or two folders could each win one of a pair of tables, and block each other for good.
    for table in sorted(after.tables.keys() - before.tables.keys() - {after.folder}):
        index.claim(table, after.folder)
    if after.intent:
        storage.flush(after.intent.staged.values())
        mark_behind(storage)  # If this run dies, the sweep must have it finished.
    lease.confirm()
    write_ledger(storage, after)
    try:
        _finish(storage, lease, after, catalog)
    except (StorageError, ServiceError) as error:
        fix = f"{error.fix or ''} The change is recorded, and the next run completes it."
        raise type(error)(error.problem, error.place, fix.lstrip()) from None
    index.release(before.tables.keys() - after.tables.keys())
    return notes


def _in_their_formats(run: Run, before: Ledger, after: Ledger) -> tuple[Ledger, list[Diagnostic]]:
    """Have each table's format place its parts, and add what that takes to the intent."""
    intent = after.intent or Intent()
    tables, iceberg, staged = {}, {}, dict(intent.staged)
    retire: list[str] = []
    notes: list[Diagnostic] = []
    for name in before.tables.keys() - after.tables.keys():
        retire += _FORMATS[before.format_of(name)].release(run.storage, name)
    for name, table in after.tables.items():
        own = after.settings_of(name, run.settings)
        was = before.format_of(name)
        wanted = own.table_format
        placed = _FORMATS[wanted].place(TableChange(run, name, before, after, own.keep_history))
        if wanted != was and name in before.tables:
            retire += _FORMATS[was].release(run.storage, name)
            notes.append(Code.TABLE_FORMAT_CHANGED(name, format=wanted))
        curated = iter(placed.parts)
        parts = tuple(next(curated) if part.zone == CURATED else part for part in table.parts)
        for path in {part.path for part in table.parts} - {part.path for part in parts}:
            staged.pop(path, None)
        tables[name] = table.model_copy(update={"parts": parts})
        if placed.iceberg:
            iceberg[name] = placed.iceberg
        staged |= placed.staged
        retire += placed.retire
        notes += placed.notes
    placed_ledger = after.model_copy(update={"tables": tables, "iceberg": iceberg})
    if not (after.intent or staged or retire):
        return placed_ledger, notes
    replaced = placed_ledger.replacing(before, staged).intent or Intent()
    # Iceberg's parts stay for as long as a snapshot has them.
    delete = dict.fromkeys(
        path for path in (*intent.delete, *replaced.delete) if not path.startswith(f"{ICEBERG}/")
    )
    intent = intent.model_copy(update={"delete": tuple(delete), "staged": staged, "retire": tuple(retire)})
    return placed_ledger.model_copy(update={"intent": intent}), notes


def _finish(storage: Storage, lease: Lease, ledger: Ledger, catalog: Catalog | None) -> Ledger:
    """Carry out the ledger's intent, if it has one, and bring the catalog in line."""
    intent = ledger.intent
    if intent:
        side_by_side(storage, lambda path: storage.write(path, _MARKER_TEXT), intent.markers)
        # Old parts go first: a reader of unmarked folders may miss rows, but never sees one twice.
        storage.delete(intent.delete)
        storage.move({staged: final for final, staged in intent.staged.items()})
    if catalog:
        catalog.follow(ledger)
    if not intent:
        return ledger
    storage.delete((*intent.markers, *intent.retire))
    storage.clear(f"{COPIES}/{ledger.folder}")  # A run of 0.2.0 that died may have left rows there.
    for name, table in ledger.tables.items():
        storage.write(contract_path(name), table.contract.to_yaml())
    finished = ledger.model_copy(update={"intent": None})
    lease.confirm()
    write_ledger(storage, finished)
    return finished


def _tidy(storage: Storage, lease: Lease, folder: str) -> None:
    """Clear staging, unless the stored ledger needs it: a write that seemed to fail may have taken effect."""
    if not storage.entries(staging_folder(folder)) or not read_ledger(storage, folder).intent:
        lease.confirm()
        storage.clear(staging_folder(folder))
