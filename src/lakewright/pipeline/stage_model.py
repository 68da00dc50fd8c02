"""Stage one model: run its query, write its parts, and judge its expectations."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace

from lakewright.convert.parquet import StagedPart
from lakewright.convert.rewrite import TableUpdate
from lakewright.derive.results import ResultWriter
from lakewright.diagnostics import Code
from lakewright.engines.choice import open_engine
from lakewright.errors import HeldBackError, UsageError
from lakewright.extras import needing
from lakewright.model import Refusal, TableRun
from lakewright.pipeline import notes
from lakewright.pipeline.check_settings import check_partition_sizes
from lakewright.pipeline.context import Context
from lakewright.pipeline.parts import PartsBuilder
from lakewright.pipeline.stage import StagedTable
from lakewright.quality.gates import columns_named
from lakewright.quality.task import GateResult, GateTask, run_gates
from lakewright.schema.contract import Contract
from lakewright.settings.model import TableSettings
from lakewright.sources.discover import Model
from lakewright.tables.contracts import ContractFile
from lakewright.tables.ledger import Ledger, TableRecord
from lakewright.tables.version import TableVersion
from lakewright.zones import CURATED, QUARANTINE


def stage_model(
    context: Context, model: Model, ledger: Ledger, sql: str, find_table: Callable[[str], TableVersion]
) -> StagedTable:
    name, settings = model.name, context.settings.of(model.name)
    own = context.settings.tables.get(name, TableSettings())
    writer = ResultWriter(name, model.path, settings, context.staging(model.folder))
    contract, incoming = (_in_spark if settings.engine == "spark" else _in_duckdb)(
        context, sql, find_table, writer
    )
    _check_settings_fit(own, contract)
    update = replace(TableUpdate.removal(name, contract, ()), settings=settings)
    builder = PartsBuilder(context, ledger, update, [], incoming, writer.staging)

    # As on a loaded table, an expectation that is only inherited applies if the model has its columns.
    expectations = tuple(
        each
        for each in settings.expectations
        if each in own.expectations or set(contract.schema.names).issuperset(columns_named(each))
    )
    tasks = [GateTask(expectations, builder.curated_inputs, update, ())] if expectations else []
    (gates,) = list(context.engine.map(run_gates, tasks)) or [GateResult()]
    parts = tuple(
        part.model_copy(update={"rows": {model.path: sum(part.rows.values())}})
        for part in (() if gates.holds else builder.build(gates.rejects))
    )
    record = TableRecord(contract=ContractFile.of(model.folder, contract), parts=parts)
    check_partition_sizes(ledger, name, record)
    before = ledger.tables[name].contract.contract() if name in ledger.tables else Contract()
    run = TableRun(
        table=name,
        is_built=True,
        rows_read=record.rows(CURATED) + record.rows(QUARANTINE),
        rows_published=record.rows(CURATED),
        rows_quarantined=record.rows(QUARANTINE),
        rows_total=record.rows(CURATED),
        bytes_out=sum(part.size for part in record.parts_in(CURATED)),
        schema_changes=tuple(notes.schema_changes(before, contract)),
        checks=gates.checks,
    )
    holds = [Refusal.of_table(name, check.diagnostic.within(model.path)) for check in gates.holds]
    return StagedTable(record, run, builder.staged, holds)


def _in_duckdb(
    context: Context, sql: str, find_table: Callable[[str], TableVersion], writer: ResultWriter
) -> tuple[Contract, list[StagedPart]]:
    from lakewright.derive.duck import select  # A run that builds nothing does not load DuckDB.

    with select(sql, find_table, context.storage.filesystem) as reader:
        contract = writer.contract(reader.schema)
        return contract, writer.write(reader, contract)


def _in_spark(
    context: Context, sql: str, find_table: Callable[[str], TableVersion], writer: ResultWriter
) -> tuple[Contract, list[StagedPart]]:
    try:
        with needing("spark", "A model with `engine: spark`"):
            from lakewright.derive.spark import build
            from lakewright.engines.spark import SparkEngine
        is_shared = isinstance(context.engine, SparkEngine)
        with nullcontext(context.engine) if is_shared else open_engine("spark") as engine:
            assert isinstance(engine, SparkEngine)
            return build(engine, sql, find_table, writer)
    except UsageError as error:  # Other tables are published by now, so this holds back only the model.
        raise HeldBackError(error.diagnostic) from None


def _check_settings_fit(own: TableSettings, contract: Contract) -> None:
    flat = {column.name for column in contract.columns if not column.fields}
    unfit = [("types", name) for name in own.types if name not in flat]
    unfit += [("partition_by", each) for each in own.partition_by if each not in contract.partition_by]
    for setting, entry in unfit:
        columns = [f"{column.name} {column.type_name}" for column in contract.columns]
        raise HeldBackError(Code.MODEL_SETTING_UNFIT(setting=setting, entry=entry, columns=columns))
