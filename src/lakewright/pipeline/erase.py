"""Take the rows that hold one value out of a table, and keep them out for good."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from secrets import token_hex

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.catalog.link import is_on_s3
from lakewright.convert import quarantine
from lakewright.convert.parquet import curated_sources
from lakewright.convert.rewrite import TableUpdate
from lakewright.diagnostics import Code, Diagnostic
from lakewright.engines.choice import open_engine
from lakewright.errors import HeldBackError, UsageError
from lakewright.infer.erasures import (
    DISTINCTIVE_LENGTH,
    ErasedField,
    Erasure,
    Trace,
    erased_rows,
    joined_texts,
    other_cases,
)
from lakewright.infer.nodes import Node
from lakewright.infer.spelling import standard_spelling
from lakewright.model import Receipt, TableRun
from lakewright.pipeline.context import Context, open_catalog
from lakewright.pipeline.keys import derive_tables
from lakewright.pipeline.masks import check_key, read_key
from lakewright.pipeline.models import purge_models
from lakewright.pipeline.parts import PartsBuilder
from lakewright.pipeline.samples import resampled
from lakewright.schema.contract import Column, Contract, walk
from lakewright.schema.names import SOURCE_COLUMN, identity
from lakewright.schema.types import STRING
from lakewright.settings.formats import FIXED_TABLES
from lakewright.settings.load import read_settings
from lakewright.settings.model import TableSettings
from lakewright.sources.discover import all_models
from lakewright.storage.base import Storage
from lakewright.tables.folders import missing_parts
from lakewright.tables.index import TableIndex
from lakewright.tables.ledger import Ledger, Part, State, ledger_folders, read_ledger
from lakewright.tables.runs import save_run
from lakewright.tables.version import part_file, read_consistently
from lakewright.values.casting import Target
from lakewright.values.masks import REDACT, Mask
from lakewright.words import listed, suggestion
from lakewright.zones import CURATED, LOG, QUARANTINE


def erase(
    storage: Storage, table: str, column: str, value: str, wait_seconds: float, dry_run: bool
) -> Receipt:
    """One commit removes the rows and records the erasure. Models follow, now or else in the next run."""
    if not value.strip():
        raise UsageError("the value to erase is empty")
    settings, index = read_settings(storage.read), TableIndex(storage, frozenset(ledger_folders(storage)))
    folder, table = _locate(index, table)
    if dry_run:
        return read_consistently(
            lambda: read_ledger(storage, folder),
            lambda ledger: _Search(storage, ledger, table, column, value).receipt(),
        )
    with open_engine() as engine:
        context = Context(storage, settings, engine, index, catalog=open_catalog(storage))
        with context.leased(folder, wait_seconds) as (lease, ledger):
            assert lease
            search = _Search(storage, ledger, table, column, value)
            receipt = search.receipt()
            after, runs = _without(context, ledger, search)
            context.commit(lease, ledger, after, purge=True)
        built, refusals = purge_models(context, wait_seconds)
    report = context.report([*runs, *built], refusals)
    save_run(storage, report)
    return receipt.model_copy(update={"report": report})


def _locate(index: TableIndex, table: str) -> tuple[str, str]:
    """Return the folder and the loaded table. A history stands for its table."""
    ledger = read_ledger(index.storage, index.owner(table) or index.folder_of(table) or "none")
    if ledger.model:
        fix = f"Erase from what it reads: {listed(list(ledger.model.inputs), 10)}."
        raise UsageError("is a model, which follows its inputs", table, fix)
    if table not in ledger.tables:
        raise UsageError(f"there is no table {table}", fix=suggestion(table, index.folders))
    return ledger.folder, ledger.tables[table].history_of or table


class _Search:
    """Finds the stored rows that an erasure removes."""

    def __init__(self, storage: Storage, ledger: Ledger, table: str, column: str, value: str) -> None:
        self._storage, self._ledger, self.table, self._column = storage, ledger, table, column
        self._record = ledger.tables[table]
        self._contract = self._record.loaded_contract.contract()
        self._value, self._found = value, _column(self._contract, table, column)
        spellings = _spellings(f"{table}.{column}", self._found, value)
        kind = replace(self._found, lists=0).arrow_type
        hides = bool(self._found.mask) or not (kind == pa.string() or pa.types.is_integer(kind))
        erasure = self._erasure([column]).with_values(spellings, is_sought_in_text=True)
        self.erasures = [replace(erasure, hides_in_text=hides)]
        if self._record.keying and (keys := self._keys(key := self._record.keying.key)):
            start = self.erasures.pop() if key == (column,) else self._erasure(key)
            if key != (column,) and any(each.mask for each in self._contract.columns if each.name in key):
                start = replace(start, has_masked_keys=True)
            self.erasures.append(start.with_values(keys, is_sought_in_text=False))
        self.rows = self._count(part for part in self._record.loaded_parts if part.zone != QUARANTINE)
        self.traces: Counter[Trace] = Counter()
        self.sources, self._holders = set(self.rows), set(self.rows)
        for batch in self._batches(self._record.parts_in(QUARANTINE), None):
            traces = quarantine.traces(batch, self.erasures)
            self.traces.update(traces)
            pairs = list(zip(batch[SOURCE_COLUMN].to_pylist(), traces, strict=True))
            self._holders.update(source for source, trace in pairs if trace == Trace.CERTAIN)
            self.sources.update(source for source, trace in pairs if trace)

    def receipt(self) -> Receipt:
        storage, ledger, record = self._storage, self._ledger, self._record
        histories = (own for own in ledger.tables.values() if own.history_of == self.table)
        models = {name: read_ledger(storage, each.folder).model for name, each in all_models(storage).items()}
        files = ledger.files | ledger.excluded
        holding = [
            name for name, each in files.items() if not self._holders.isdisjoint((name, each.original))
        ]
        unread = (
            name
            for name, each in files.items()
            if each.state not in (State.LOADED, State.DUPLICATE) or name in self.sources
        )
        return Receipt(
            table=self.table,
            column=self._column,
            rows=(self._count(record.parts_in(CURATED)) if record.keying else self.rows).total(),
            rows_in_log=self.rows.total() if record.keying else 0,
            rows_in_history=sum(self._count(own.parts).total() for own in histories),
            rows_in_quarantine=self.traces[Trace.CERTAIN],
            rows_blanked=self.traces[Trace.DOUBTFUL],
            models=tuple(name for name, own in models.items() if own and ledger.folder in own.purges),
            raw_files=tuple(sorted(holding)),
            raw_files_not_searched=tuple(sorted(set(unread).difference(holding))),
            other_copies=(
                *map(str, self._other_places()),
                *([str(Code.COPIES_IN_OLD_VERSIONS())] if is_on_s3(storage) else []),
                *([str(Code.COPIES_IN_DYNAMODB())] if self.table in FIXED_TABLES else []),
            ),
        )

    def _other_places(self) -> Iterator[Diagnostic]:
        """Say where else in the lake the person is, or may be."""
        for column, rows in self._in_other_columns().items():
            yield Code.COPIES_IN_COLUMN(column=column, rows=rows)
        ledgers = (read_ledger(self._storage, folder) for folder in ledger_folders(self._storage))
        tables = [
            name
            for ledger in ledgers
            if not ledger.model and self._column != "id"  # Each table has ids of its own.
            for name, table in ledger.loaded_tables.items()
            if name != self.table
            and not any(each.table == name for each in ledger.erasures if each.knows(self._value))
            if any(each.name == self._column for each in table.contract.contract().published)
        ]
        if tables:
            yield Code.COPIES_IN_TABLES(tables=sorted(tables))
        if self._found.mask:
            yield Code.COPIES_UNDER_OTHER_HASHES()

    def _in_other_columns(self) -> Counter[str]:
        """Count the rows that stay and have the value in another column, as under a former header."""
        value, rows = self._value.strip().lower(), Counter[str]()
        names = {each.name for each in self._contract.published if each.arrow_type == pa.string()}
        parts = (part for part in self._record.loaded_parts if part.zone != QUARANTINE)
        for batch in self._batches(parts, names | self._names()) if len(value) >= DISTINCTIVE_LENGTH else ():
            for name in names.intersection(batch.schema.names) - {self._column}:
                texts = pc.utf8_lower(pc.utf8_trim_whitespace(batch[name].cast(pa.string())))
                if len(found := batch.filter(pc.equal(texts, value))):
                    rows[name] += len(found) - len(erased_rows(self.erasures, found))
        return +rows

    def _erasure(self, paths: Sequence[str]) -> Erasure:
        """Go on with an earlier erasure in these columns, so that a load hashes each value only once."""
        new = Erasure(
            self.table, tuple(_fields(self._contract.columns, path) for path in paths), token_hex(8)
        )
        earlier = (
            each for each in self._ledger.erasures if (each.table, each.columns) == (new.table, new.columns)
        )
        return next(earlier, new)

    def _keys(self, key: Sequence[str]) -> set[str]:
        """Return the keys that go whole, as an older row would otherwise take the erased one's place.

        A key stays if its current row is about something else, as when an order has passed to another person.
        """
        names = {*key, *self._names()}

        def keys_in(zone: str, only_erased: bool) -> Iterator[str]:
            for batch in self._batches(self._record.parts_in(zone), names):
                rows = (
                    batch.take(pa.array(erased_rows(self.erasures, batch), "int64")) if only_erased else batch
                )
                if set(key) <= set(rows.schema.names):
                    yield from joined_texts([rows[name] for name in key]).drop_null().to_pylist()

        deleted = set(keys_in(LOG, only_erased=True))
        deleted.difference_update(keys_in(CURATED, only_erased=False) if deleted else ())
        return deleted.union(keys_in(CURATED, only_erased=True))

    def _names(self) -> set[str]:
        return {path[0].name for erasure in self.erasures for path in erasure.columns}

    def _count(self, parts: Iterable[Part]) -> Counter[str]:
        """Count the rows that go, by source."""
        rows: Counter[str] = Counter()
        for batch in self._batches(parts, {SOURCE_COLUMN, *self._names()}):
            erased = pa.array(erased_rows(self.erasures, batch), pa.int64())
            rows.update(batch[SOURCE_COLUMN].take(erased).to_pylist())
        return rows

    def _batches(self, parts: Iterable[Part], names: set[str] | None) -> Iterator[pa.RecordBatch]:
        for part in parts:
            file = part_file(self._storage, self._ledger, part)
            try:
                yield from file.batches(self._contract.schema, [SOURCE_COLUMN, *names] if names else None)
            except FileNotFoundError:
                raise HeldBackError(Code.ERASE_PART_MISSING(self.table, path=part.path)) from None


def _column(contract: Contract, table: str, path: str) -> Column:
    columns = {name: each for name, each in walk(contract.columns) if not (each.dropped or each.fields)}
    if path not in columns:
        fix = suggestion(path, columns) or f"Its columns are {listed(list(columns), 30)}."
        raise UsageError(f"table {table} has no such column", fix=fix)  # It may be the value, mistyped.
    return columns[path]


def _fields(columns: Sequence[Column], path: str) -> tuple[ErasedField, ...]:
    column = next((each for each in columns if each.name == path), None) or next(
        (each for each in columns if each.fields and path.startswith(f"{each.name}.")), None
    )
    if column is None:
        return (ErasedField(path),)
    shared = {identity(heading.header) for each in columns if each is not column for heading in each.headings}
    own = ErasedField(
        column.name, tuple(h.header for h in column.headings if identity(h.header) not in shared)
    )
    return (own,) if column.name == path else (own, *_fields(column.fields, path[len(column.name) + 1 :]))


def _spellings(place: str, column: Column, value: str) -> set[str]:
    """Return the value as it was given, and as the table holds it."""
    given = pa.array([value.strip()])
    if column.mask == REDACT:
        raise UsageError("is redacted, so its values cannot be told apart", place, "Erase by another column.")
    if column.mask:
        check_key(key := read_key(), place, column)
        spellings = [value, value.strip(), *other_cases(value.strip())]
        if target := Target.of(column.type, column.type.votes.unanimous, None):
            spellings += standard_spelling(Node(given, TableSettings()), target).to_pylist()
        return {value, *Mask(key).apply(pa.array(spellings)).to_pylist()}
    if column.type.scalar == STRING:
        return {value}
    try:
        typed = given.cast(replace(column, lists=0).arrow_type)
    except pa.ArrowInvalid:
        fix = "Write it as `lakewright query` shows it."
        raise UsageError(f"the value is no {column.type.scalar}", place, fix) from None
    return {value, *joined_texts([typed]).to_pylist()}


def _without(context: Context, ledger: Ledger, search: _Search) -> tuple[Ledger, list[TableRun]]:
    """Return the ledger without the rows and with the erasure, with its rewritten parts staged."""
    name, storage = search.table, context.storage
    table = ledger.tables[name]
    missing_parts(storage, ledger, name)  # A part that the ledger does not know could hold the value too.
    contract = table.loaded_contract.contract()
    update = replace(
        TableUpdate.removal(name, contract, ()),
        erasures=tuple(search.erasures),
        with_erased_rows=frozenset(search.sources),
    )
    staging = context.staging(ledger.folder)
    builder = PartsBuilder(context, ledger, update, table.loaded_parts, [], staging, table.loaded_zone)
    parts = builder.build({})
    files = (builder.file_of(part) for part in parts if part.zone != QUARANTINE)
    samples = resampled(table.samples, files, contract.schema, context.settings.of(ledger.folder, name))
    record = table.model_copy(update={"contract": table.loaded_contract, "parts": parts, "samples": samples})
    emptied = search.rows.keys() - curated_sources(parts)
    loads = ledger.loads | {source: ledger.loads[source].emptied(name) for source in emptied}
    derived = derive_tables(context, ledger, builder, record, loads, afresh=True)

    renewed = {each.salt for each in search.erasures}
    erasures = (*(each for each in ledger.erasures if each.salt not in renewed), *search.erasures)
    tables = ledger.tables | derived.records
    after = ledger.model_copy(update={"tables": tables, "loads": loads, "erasures": erasures})
    left = derived.records[name].rows(CURATED)
    run = TableRun(
        table=name, rows_removed=table.rows(CURATED) - left, rows_total=left, diagnostics=(Code.ERASED_NOW(),)
    )
    return after.replacing(ledger, derived.staged), [run, *derived.history_runs(ledger)]
