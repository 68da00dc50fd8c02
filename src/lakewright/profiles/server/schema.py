"""Run GraphQL as AppSync does: limit a query's size, resolve it, and pass mutations on to subscribers."""

import asyncio
import logging
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

from ariadne import unwrap_graphql_error
from graphql import (
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLError,
    GraphQLResolveInfo,
    GraphQLSchema,
    InlineFragmentNode,
    OperationDefinitionNode,
    SelectionNode,
    SelectionSetNode,
    build_schema,
    get_directive_values,
    parse,
)

from lakewright.errors import LakewrightError
from lakewright.profiles.api import limits
from lakewright.profiles.api.errors import ReadOnlyError, RequestError
from lakewright.profiles.api.resolvers import SCHEMA_FILE, Resolvers
from lakewright.profiles.api.views import View

BACKLOG = 1000

_APPSYNC_DIRECTIVES = """
directive @aws_api_key on OBJECT | FIELD_DEFINITION
directive @aws_iam on OBJECT | FIELD_DEFINITION
directive @aws_subscribe(mutations: [String]) on FIELD_DEFINITION
"""


class Subscriber:
    """The events of one subscription. They queue up from the moment it is made, not from its first read."""

    def __init__(
        self, peers: "set[Subscriber]", mutations: Collection[str], arguments: Mapping[str, Any]
    ) -> None:
        self._peers, self._mutations, self._arguments = peers, mutations, arguments
        self._loop = asyncio.get_running_loop()
        self._waiting: asyncio.Queue[View | None] = asyncio.Queue()
        peers.add(self)

    def offer(self, mutation: str, result: View) -> None:
        """Queue a mutation's result if the subscription matches it. May be called from any thread."""
        is_wanted = all(result.get(field) == value for field, value in self._arguments.items())
        if mutation in self._mutations and is_wanted:
            self._loop.call_soon_threadsafe(self._enqueue, result)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> View:
        result = await self._waiting.get()
        if result is None:
            raise RequestError(f"The subscriber fell {BACKLOG:,} events behind. Subscribe again.")
        return result

    async def aclose(self) -> None:
        self._peers.discard(self)

    def _enqueue(self, result: View) -> None:
        if self._waiting.qsize() < BACKLOG:
            self._waiting.put_nowait(result)
        else:
            self._peers.discard(self)
            self._waiting.put_nowait(None)


def plain_schema() -> GraphQLSchema:
    return build_schema(_APPSYNC_DIRECTIVES + SCHEMA_FILE.read_text("utf-8"))


def bound_schema(resolvers: Resolvers) -> GraphQLSchema:
    subscribers: set[Subscriber] = set()

    def query(_root: None, info: "GraphQLResolveInfo[Any]", **arguments: Any) -> View:
        places = (node.selection_set.loc for node in info.field_nodes if node.selection_set)
        selection = " ".join(place.source.body[place.start : place.end] for place in places if place)
        return resolvers.resolve(info.field_name, arguments, selection)

    def mutate(_root: None, info: "GraphQLResolveInfo[Any]", **arguments: Any) -> View:
        if not info.context.may_write:
            raise ReadOnlyError
        result = resolvers.resolve(info.field_name, arguments)  # Whole, as subscribers may ask for more.
        for subscriber in subscribers.copy():
            subscriber.offer(info.field_name, result)
        return result

    def subscribe(mutations: Sequence[str], _root: None, _info: object, **arguments: Any) -> Subscriber:
        return Subscriber(subscribers, mutations, arguments)

    schema = plain_schema()
    aws_subscribe = schema.get_directive("aws_subscribe")
    assert schema.query_type
    assert schema.mutation_type
    assert schema.subscription_type
    assert aws_subscribe
    for field in schema.query_type.fields.values():
        field.resolve = query
    for field in schema.mutation_type.fields.values():
        field.resolve = mutate
    for field in schema.subscription_type.fields.values():
        tie = get_directive_values(aws_subscribe, field.ast_node) or {}
        field.subscribe = partial(subscribe, tie["mutations"])
        field.resolve = lambda result, _info, **_arguments: result
    return schema


def format_error(error: GraphQLError, _debug: bool = False) -> dict[str, Any]:
    """Give an error AppSync's shape, with an errorType beside the message."""
    cause = unwrap_graphql_error(error)
    if isinstance(cause, RequestError):
        kind, message = cause.kind, cause.problem
    elif cause is None or error.path is None:
        kind, message = (RequestError.kind if error.path is None else "BadData"), error.message
    else:
        kind = "InternalFailure"
        message = str(cause) if isinstance(cause, LakewrightError) else f"Unexpected {cause!r}"
        logging.getLogger(__name__).error("%s", message)
    return {**error.formatted, "message": message, "errorType": kind}


class _Size(NamedTuple):
    """The depth and the numbers of fields of a selection, with its fragments expanded."""

    depth: int = 0
    fields: int = 0
    outermost: int = 0


def parse_within_limits(_context: object, request: Mapping[str, Any]) -> DocumentNode:
    try:
        document = parse(request["query"], max_tokens=limits.TOKENS)
        measure = _Sizer(document)
        extents = [
            (definition, measure.of(definition.selection_set))
            for definition in document.definitions
            if isinstance(definition, OperationDefinitionNode | FragmentDefinitionNode)
        ]
    except RecursionError:
        raise _too_many("levels", limits.DEPTH) from None
    for definition, extent in extents:
        if extent.depth > limits.DEPTH:
            raise _too_many("levels", limits.DEPTH)
        if extent.fields > limits.FIELDS:
            raise _too_many("fields", limits.FIELDS)
        if isinstance(definition, OperationDefinitionNode) and extent.outermost > limits.ROOT_FIELDS:
            raise _too_many("fields at its top", limits.ROOT_FIELDS)
    return document


class _Sizer:
    def __init__(self, document: DocumentNode) -> None:
        self._fragments = {
            each.name.value: each for each in document.definitions if isinstance(each, FragmentDefinitionNode)
        }
        self._known: dict[str, _Size] = {}

    def of(self, selections: SelectionSetNode | None) -> _Size:
        parts = [_Size(), *map(self._of_one, selections.selections if selections else ())]
        depths, fields, outermost = zip(*parts, strict=True)
        return _Size(max(depths), sum(fields), sum(outermost))

    def _of_one(self, selection: SelectionNode) -> _Size:
        if isinstance(selection, FieldNode):
            inner = self.of(selection.selection_set)
            return _Size(inner.depth + 1, inner.fields + 1, 1)
        if isinstance(selection, InlineFragmentNode):
            return self.of(selection.selection_set)
        assert isinstance(selection, FragmentSpreadNode)
        name = selection.name.value
        if name not in self._known:
            self._known[name] = _Size()  # A cycle or an unknown name is for validation to report.
            if name in self._fragments:
                self._known[name] = self.of(self._fragments[name].selection_set)
        return self._known[name]


def _too_many(what: str, most: int) -> GraphQLError:
    return GraphQLError(f"The query has more than {most} {what}.")
