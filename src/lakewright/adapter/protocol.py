"""Dispatch a request to its operation, and encode the reply."""

from collections.abc import Callable
from typing import Any

from lakewright.adapter.errors import RequestError, too_deep
from lakewright.adapter.operations import (
    batches,
    definitions,
    items,
    query,
    requests,
    tables,
    time_to_live,
    transactions,
)
from lakewright.adapter.operations.context import Context, Reply
from lakewright.adapter.validation import Request, parse_request
from lakewright.adapter.values.attributes import to_json

REQUEST_BYTES = 16 << 20

OPERATIONS: dict[str, tuple[type[Request], Callable[[Context, Any], Reply]]] = {
    "GetItem": (requests.Get, items.get_item),
    "PutItem": (requests.Put, items.write_item),
    "UpdateItem": (requests.Update, items.write_item),
    "DeleteItem": (requests.Delete, items.write_item),
    "Query": (requests.Query, query.query),
    "Scan": (requests.Scan, query.scan),
    "BatchGetItem": (batches.BatchGet, batches.batch_get_item),
    "BatchWriteItem": (batches.BatchWrite, batches.batch_write_item),
    "TransactGetItems": (transactions.TransactGet, transactions.transact_get_items),
    "TransactWriteItems": (transactions.TransactWrite, transactions.transact_write_items),
    "CreateTable": (definitions.CreateTable, tables.create_table),
    "DescribeTable": (tables.NamedTable, tables.describe_table),
    "ListTables": (tables.ListTables, tables.list_tables),
    "UpdateTable": (definitions.UpdateTable, tables.update_table),
    "DeleteTable": (tables.NamedTable, tables.delete_table),
    "TagResource": (tables.Tagging, tables.tag_resource),
    "UntagResource": (tables.Tagging, tables.untag_resource),
    "ListTagsOfResource": (tables.Tagging, tables.list_tags_of_resource),
    "UpdateTimeToLive": (time_to_live.UpdateTimeToLive, time_to_live.update_time_to_live),
    "DescribeTimeToLive": (tables.NamedTable, time_to_live.describe_time_to_live),
}


def answer(context: Context, operation: str, body: bytes) -> tuple[int, bytes]:
    """Run an operation, and return the HTTP status and body. A database failure raises ServiceError."""
    try:
        if operation not in OPERATIONS:
            raise RequestError(
                "UnknownOperationException", f"This operation is not served: {operation[:100]}"
            )
        check_size(len(body))
        model, perform = OPERATIONS[operation]
        request = model.model_validate(parse_request(operation, body))
        return 200, to_json(perform(context, request)).encode()
    except RequestError as error:
        return error_response(error)
    except RecursionError:
        return error_response(too_deep())


def check_size(size: int) -> None:
    if size > REQUEST_BYTES:
        raise RequestError("RequestEntityTooLarge", f"A request may have at most {REQUEST_BYTES} bytes", 413)


def error_response(error: RequestError) -> tuple[int, bytes]:
    return error.status, to_json(error.reply()).encode()
