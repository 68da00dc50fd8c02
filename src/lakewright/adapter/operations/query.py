"""Query and Scan, which read one page of a key range."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from pydantic_core import from_json

from lakewright.adapter.errors import KeyMismatchError, invalid, invalid_parameter
from lakewright.adapter.expressions import legacy
from lakewright.adapter.expressions.nodes import Call, Node, Path, matches, paths_in, project
from lakewright.adapter.operations.context import Context, Reply
from lakewright.adapter.operations.metrics import CapacityMeter
from lakewright.adapter.operations.requests import Paging, Query, Scan
from lakewright.adapter.schema import Index, Table, TableOrIndex
from lakewright.adapter.store.base import Transaction
from lakewright.adapter.store.catalog import load_table
from lakewright.adapter.values import keys
from lakewright.adapter.values.attributes import Item, Value, canonical_item, item_size
from lakewright.batching import batched

_PAGE_BYTES = 1 << 20
_FETCHED_AT_ONCE = 32
_MIRRORED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


def query(context: Context, request: Query) -> Reply:
    parser = request.parser()
    expression = parser.condition("KeyConditionExpression", request.key_condition_expression)
    condition = expression or legacy.condition(request.key_conditions)
    if condition is None:
        raise invalid(
            "Either the KeyConditions or KeyConditionExpression parameter must be specified in the request."
        )
    page = _Page(request, request.filter(parser, request.query_filter), request.projection(parser))
    parser.check_all_used()

    def key_range(source: TableOrIndex) -> keys.KeyRange:
        filtered = {path[0] for path in paths_in(page.filter)}
        if key := next((key.name for key in source.keys if key.name in filtered), None):
            raise invalid(
                f"Filter Expression can only contain non-primary key attributes: Primary key attribute: {key}"
            )
        return key_range_of(condition, source)

    return page.read(context, key_range, backwards=not request.scan_index_forward)


def scan(context: Context, request: Scan) -> Reply:
    parser = request.parser()
    segment = _segment(request.segment, request.total_segments)
    page = _Page(request, request.filter(parser, request.scan_filter), request.projection(parser))
    parser.check_all_used()
    return page.read(context, lambda _: segment)


def _segment(number: int | None, total: int | None) -> keys.KeyRange:
    missing = "parameter is required but was not present in the request when"
    if total is None:
        if number is None:
            return keys.KeyRange()
        raise invalid(f"The TotalSegments {missing} Segment parameter is present")
    if number is None:
        raise invalid(f"The Segment {missing} parameter TotalSegments is present")
    if number >= total:
        raise invalid(
            "The Segment parameter is zero-based and must be less than parameter TotalSegments: "
            f"Segment: {number} is not less than TotalSegments: {total}"
        )
    return keys.segment(number, total)


@dataclass(frozen=True)
class _Page:
    request: Paging
    filter: Call | None
    paths: list[Path] | None

    def read(
        self, context: Context, range_of: Callable[[TableOrIndex], keys.KeyRange], backwards: bool = False
    ) -> Reply:
        limit = self.request.limit or context.query_limit
        name = context.resolve(self.request.table_name)
        self._check_select()

        def read(transaction: Transaction) -> Reply:
            table = load_table(transaction, name)
            table.check_paths([*paths_in(self.filter), *(self.paths or ())])
            index = self._index(table)
            key_range = self._resumed(range_of(index or table), table, index, backwards)
            entries = transaction.page((index or table).space, key_range, limit, _PAGE_BYTES, backwards)
            scanned: list[Item] = from_json(f"[{','.join(entry.body for entry in entries)}]")
            returned, size = scanned, sum(entry.size for entry in entries)
            meter = CapacityMeter(self.request.return_consumed_capacity)
            if index and self._needs_whole_items(table, index):
                returned, fetched = _whole_items(transaction, table, scanned)
                size = max(size, fetched)
                for item in returned:
                    meter.read(name, item, self.request.consistent_read)
            scanned_bytes = sum(entry.size for entry in entries[: len(returned)])
            meter.read_bytes(name, scanned_bytes, self.request.consistent_read, index)
            reply = self._reply(scanned, returned) | meter.of_one_table()
            if len(returned) == limit or size >= _PAGE_BYTES:
                reply["LastEvaluatedKey"] = table.key_of(returned[-1], index)
            return reply

        return context.databases.of(name).read(read)

    def _check_select(self) -> None:
        select = self.request.select
        if select and (select == "SPECIFIC_ATTRIBUTES") != bool(self.paths):
            raise invalid("A projection goes with Select SPECIFIC_ATTRIBUTES, and with no other")
        if select == "ALL_PROJECTED_ATTRIBUTES" and not self.request.index_name:
            raise invalid("ALL_PROJECTED_ATTRIBUTES can be used only with an IndexName")

    def _index(self, table: Table) -> Index | None:
        name = self.request.index_name
        if name is None:
            return None
        if (index := table.index(name)) is None:
            raise invalid(f"The table does not have the specified index: {name}")
        if index.filling:
            raise invalid(f"Cannot read from backfilling global secondary index: {name}")
        if not index.local and self.request.consistent_read:
            raise invalid("Consistent reads are not supported on global secondary indexes")
        if not index.local and index.projection != "ALL" and self.request.select == "ALL_ATTRIBUTES":
            raise invalid_parameter(
                f"Select type ALL_ATTRIBUTES is not supported for global secondary index {name} "
                "because its projection type is not ALL"
            )
        if not index.local and (missing := _unprojected(table, index, self.paths or ())):
            raise invalid_parameter(f"Global secondary index {name} does not project [{missing}]")
        # A scan takes such a filter, and finds the attribute absent.
        if isinstance(self.request, Query) and (missing := _unprojected(table, index, paths_in(self.filter))):
            raise invalid_parameter(
                f"Secondary index {name} does not project one or more filter attributes: [{missing}]"
            )
        return index

    def _resumed(
        self, key_range: keys.KeyRange, table: Table, index: Index | None, backwards: bool
    ) -> keys.KeyRange:
        if self.request.exclusive_start_key is None:
            return key_range
        start = canonical_item(self.request.exclusive_start_key)
        try:
            table.check_key(start, index)
        except KeyMismatchError as error:
            detail = "" if index or isinstance(self.request, Query) else f": {error.problem}"
            raise invalid(f"The provided starting key is invalid{detail}") from None
        key = index.entry_key(start, table.encode(start)) if index else table.encode(start)
        if not key_range.holds(key):
            raise invalid(
                "The provided starting key is outside query boundaries based on provided conditions"
            )
        return key_range.after(key, backwards)

    def _needs_whole_items(self, table: Table, index: Index) -> bool:
        """Say whether a read of a local index must fetch unprojected attributes from the table."""
        if not index.local or index.projection == "ALL":
            return False
        return self.request.select == "ALL_ATTRIBUTES" or bool(_unprojected(table, index, self.paths or ()))

    def _reply(self, scanned: list[Item], returned: list[Item]) -> Reply:
        kept = returned
        if self.filter:
            kept = [
                item for entry, item in zip(scanned, returned, strict=False) if matches(entry, self.filter)
            ]
        reply: Reply = {"Count": len(kept), "ScannedCount": len(returned)}
        if self.request.select == "COUNT":
            return reply
        return reply | {"Items": [project(item, self.paths) for item in kept] if self.paths else kept}


def _unprojected(table: Table, index: Index, paths: Iterable[Path]) -> str:
    """List the attributes that the index does not hold."""
    if index.projection == "ALL":
        return ""
    held = {*index.included, *(key.name for key in table.keys + index.keys)}
    return ", ".join(sorted({str(path[0]) for path in paths} - held))


def _whole_items(transaction: Transaction, table: Table, entries: list[Item]) -> tuple[list[Item], int]:
    """Fetch the items of index entries until a page is full. Return them and their total size."""
    items: list[Item] = []
    size = 0
    for some in batched(entries, _FETCHED_AT_ONCE):
        entry_ids = [(table.space, table.encode(entry)) for entry in some]
        bodies = transaction.get_all(entry_ids)
        for entry_id in entry_ids:
            items.append(from_json(bodies[entry_id]))
            size += item_size(items[-1])
            if size >= _PAGE_BYTES:
                return items, size
    return items, size


def key_range_of(condition: Call, source: TableOrIndex) -> keys.KeyRange:
    tests: dict[str, tuple[str, list[Value]]] = {}
    for name, operator, values in _tests(condition):
        if name in tests:
            raise invalid("KeyConditionExpressions must only contain one condition per key")
        tests[name] = operator, values
    if source.partition.name not in tests:
        raise invalid(f"Query condition missed key schema element: {source.partition.name}")
    if source.sort and len(tests) > 1 and source.sort.name not in tests:
        raise invalid(f"Query condition missed key schema element: {source.sort.name}")
    if tests[source.partition.name][0] != "=" or tests.keys() - {key.name for key in source.keys}:
        raise invalid("Query key condition not supported")
    for key in source.keys:
        for value in tests[key.name][1] if key.name in tests else ():
            if key.kind not in value:
                raise invalid_parameter("Condition parameter type does not match schema type")
            source.check_length(key, value)
    (partition,) = tests.pop(source.partition.name)[1]
    return keys.matching(partition, *next(iter(tests.values()), (None, [])))


def _tests(condition: Node) -> Iterator[tuple[str, str, list[Value]]]:
    assert isinstance(condition, Call)
    operator, operands = condition.name, condition.operands
    if operator == "AND":
        for each in operands:
            yield from _tests(each)
        return
    if operator not in (*_MIRRORED, "BETWEEN", "begins_with"):
        raise invalid(f"Invalid operator used in KeyConditionExpression: {operator}")
    if operator in _MIRRORED and isinstance(operands[0], dict):
        operator, operands = _MIRRORED[operator], operands[::-1]
    path, *rest = operands
    values = [each for each in rest if isinstance(each, dict)]
    if not isinstance(path, tuple) or len(path) > 1 or len(values) < len(rest):
        raise invalid("Invalid condition in KeyConditionExpression: it must compare a key with values")
    yield str(path[0]), operator, values
