"""The operations on tables: create, update, delete, describe, list and tag."""

import re
import time
import uuid
from collections.abc import Callable
from functools import partial

from lakewright.adapter.errors import RequestError, invalid, not_found
from lakewright.adapter.operations.context import Context, Reply
from lakewright.adapter.operations.definitions import CreateTable, Tag, UpdateTable, with_tags
from lakewright.adapter.schema import Index, Table, TableOrIndex
from lakewright.adapter.store.base import Space, Transaction
from lakewright.adapter.store.catalog import find_table, lock_tables, save_table
from lakewright.adapter.store.items import run_jobs, schedule_backfill, schedule_purge
from lakewright.adapter.validation import Request

_ALWAYS_COUNTED = 10_000
_RECOUNT_SECONDS = 6 * 3600  # As in DynamoDB.
_TABLE_ARN = re.compile(r"arn:aws[\w-]*:dynamodb:[\w-]+:\d+:table/([\w.-]{3,255})", re.ASCII)


class NamedTable(Request):
    table_name: str

    def load(self, context: Context) -> Table:
        return context.databases.of(self.table_name).read(partial(existing_table, name=self.table_name))


class ListTables(Request):
    exclusive_start_table_name: str = ""
    limit: int = 100


def create_table(context: Context, request: CreateTable) -> Reply:
    table = request.table()

    def create(transaction: Transaction) -> Table:
        if find_table(transaction, table.name) or table.name in context.aliases:
            raise RequestError("ResourceInUseException", f"Table already exists: {table.name}")
        return table

    change_table(context, table.name, create)
    return {"TableDescription": _describe(context, table)}


def update_table(context: Context, request: UpdateTable) -> Reply:
    name = request.table_name
    request.check()
    change_table(context, name, lambda transaction: request.applied_to(existing_table(transaction, name)))
    updated = context.databases.of(name).read(partial(existing_table, name=name))
    return {"TableDescription": _describe(context, updated)}


def delete_table(context: Context, request: NamedTable) -> Reply:
    description = _describe(context, request.load(context))

    def delete(transaction: Transaction) -> None:
        if existing_table(transaction, request.table_name).protected:
            raise invalid("Resource cannot be deleted as it is currently protected against deletion")

    change_table(context, request.table_name, delete)
    return {"TableDescription": description | {"TableStatus": "DELETING"}}


def describe_table(context: Context, request: NamedTable) -> Reply:
    return {"Table": _describe(context, request.load(context))}


def list_tables(context: Context, request: ListTables) -> Reply:
    start, limit = request.exclusive_start_table_name, request.limit
    names = [table.name for table in context.databases.tables() if table.name > start]
    more = {"LastEvaluatedTableName": names[limit - 1]} if len(names) > limit else {}
    return {"TableNames": names[:limit], **more}


def change_table(context: Context, name: str, define: Callable[[Transaction], Table | None]) -> None:
    """Store the definition that `define` returns (None deletes it), then update the view and run jobs."""

    def change(transaction: Transaction) -> None:
        lock_tables(transaction, [name], exclusive=True)
        old, new = find_table(transaction, name), define(transaction)
        for space in _spaces_of(old) - _spaces_of(new):
            schedule_purge(transaction, space)
        if new is None:
            transaction.delete(Space.TABLES, name.encode())
            return
        save_table(transaction, new)
        for index in new.indexes:
            if index.filling and index.space not in _spaces_of(old):
                schedule_backfill(transaction, name, index.space)

    database = context.databases.of(name)
    database.write(change)
    context.refresh_view(name)
    run_jobs(database, context.wait_seconds)


def _spaces_of(table: Table | None) -> set[int]:
    return {table.space, table.sequence_space, *(index.space for index in table.indexes)} if table else set()


def existing_table(transaction: Transaction, name: str) -> Table:
    """Load a definition for an operation on tables. Unlike `load_table`, its error names the table."""
    if table := find_table(transaction, name):
        return table
    raise not_found(f"Table: {name}")


def table_arn(name: str) -> str:
    return f"arn:aws:dynamodb:local:000000000000:table/{name}"


def _describe(context: Context, table: Table) -> Reply:
    count, size = _count_and_size(context, table, table)
    description = {
        "TableName": table.name,
        "TableArn": table_arn(table.name),
        "TableId": str(uuid.UUID(int=table.space << 64 | table.sequence_space)),
        "TableStatus": "ACTIVE",
        "CreationDateTime": table.created,
        "AttributeDefinitions": [
            {"AttributeName": name, "AttributeType": kind} for name, kind in table.key_kinds.items()
        ],
        "KeySchema": _key_schema(table),
        "ProvisionedThroughput": _throughput(table),
        "BillingModeSummary": {"BillingMode": "PROVISIONED" if table.capacity else "PAY_PER_REQUEST"},
        "DeletionProtectionEnabled": table.protected,
        "ItemCount": count,
        "TableSizeBytes": size,
    }
    for member, local in (("LocalSecondaryIndexes", True), ("GlobalSecondaryIndexes", False)):
        if indexes := [
            _describe_index(context, table, index) for index in table.indexes if index.local == local
        ]:
            description[member] = indexes
    return description


def _describe_index(context: Context, table: Table, index: Index) -> Reply:
    count, size = _count_and_size(context, table, index)
    included = {"NonKeyAttributes": index.included} if index.included else {}
    description: Reply = {
        "IndexName": index.name,
        "IndexArn": f"{table_arn(table.name)}/index/{index.name}",
        "KeySchema": _key_schema(index),
        "Projection": {"ProjectionType": index.projection, **included},
        "ItemCount": count,
        "IndexSizeBytes": size,
    }
    if index.local:
        return description
    status = {"IndexStatus": "CREATING", "Backfilling": True} if index.filling else {"IndexStatus": "ACTIVE"}
    return {**description, **status, "ProvisionedThroughput": _throughput(index)}


def _key_schema(source: TableOrIndex) -> list[Reply]:
    roles = zip(source.keys, ("HASH", "RANGE"), strict=False)
    return [{"AttributeName": key.name, "KeyType": role} for key, role in roles]


def _throughput(source: TableOrIndex) -> Reply:
    reads, writes = source.capacity or (0, 0)
    return {"ReadCapacityUnits": reads, "WriteCapacityUnits": writes, "NumberOfDecreasesToday": 0}


def _count_and_size(context: Context, table: Table, source: TableOrIndex) -> tuple[int, int]:
    """Return the number and size of the items. Counting reads them all, so large results are cached."""
    measured, count, size = context.cached_counts.get(source.space, (0.0, 0, 0))
    if time.time() - measured > _RECOUNT_SECONDS:
        count, size = context.databases.of(table.name).read(
            lambda reading: reading.count_and_size(source.space)
        )
        if count > _ALWAYS_COUNTED:
            context.cached_counts[source.space] = time.time(), count, size
    return count, size


class Tagging(Request):
    resource_arn: str
    tags: tuple[Tag, ...] = ()
    tag_keys: tuple[str, ...] = ()

    @property
    def table_name(self) -> str:
        if not (parts := _TABLE_ARN.fullmatch(self.resource_arn)):
            raise invalid(f"Invalid TableArn: Invalid ResourceArn provided as input {self.resource_arn}")
        return parts[1]

    def load(self, transaction: Transaction) -> Table:
        table = find_table(transaction, self.table_name)
        if table is None or table_arn(table.name) != self.resource_arn:
            raise RequestError("AccessDeniedException", f"Access is denied to resource: {self.resource_arn}")
        return table


def tag_resource(context: Context, request: Tagging) -> Reply:
    name = request.table_name
    if not request.tags:
        raise invalid("Atleast one Tag needs to be provided as Input.")
    change_table(context, name, lambda transaction: with_tags(request.load(transaction), request.tags))
    return {}


def untag_resource(context: Context, request: Tagging) -> Reply:
    name = request.table_name
    if not request.tag_keys:
        raise invalid("Atleast one Tag Key needs to be provided as Input.")

    def untag(transaction: Transaction) -> Table:
        table = request.load(transaction)
        return table.changed(
            tags={key: tag for key, tag in table.tags.items() if key not in request.tag_keys}
        )

    change_table(context, name, untag)
    return {}


def list_tags_of_resource(context: Context, request: Tagging) -> Reply:
    table = context.databases.of(request.table_name).read(request.load)
    return {"Tags": [{"Key": key, "Value": value} for key, value in sorted(table.tags.items())]}
