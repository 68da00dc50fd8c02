"""Parse a request's body, and validate it against botocore's model of the DynamoDB API.

A wrong JSON type is a SerializationException. Broken constraints are listed in one ValidationException,
worded as DynamoDB words it. Attribute values are checked later, in values/attributes.py.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import botocore.session
from botocore.model import ServiceModel
from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_pascal
from pydantic_core import from_json

from lakewright.adapter.errors import RequestError, invalid, item_too_large, malformed, too_deep
from lakewright.adapter.expressions.parser import MAX_OPERATORS
from lakewright.adapter.values.attributes import ITEM_BYTES, SETS

_REPORTED_VIOLATIONS = 10
_SHOWN_CHARACTERS = 2000
_JSON_TYPES = {"structure": dict, "map": dict, "list": list, "boolean": bool, "integer": int, "long": int}
_INTEGER_BITS = {"integer": 32, "long": 64}
_NAME_REQUIRED = ("CreateTable", "DescribeTable", "UpdateTable", "DeleteTable", "DescribeTimeToLive")
# DynamoDB reports these members without their value, and with capitals in their path.
_REPORTED_BRIEFLY = {"Query": "limit", "BatchGetItem": "keys"}

# Limits that the model lacks, and the order in which DynamoDB lists an enum's values.
_OVERRIDES: dict[str, dict[str, Any]] = {
    "CreateTableInput": {"required": ["AttributeDefinitions", "KeySchema"]},
    "KeySchema": {"max": 2},
    "AttributeNameList": {"max": 2048},  # As many as the longest projection can name.
    "ExpectedAttributeMap": {"max": MAX_OPERATORS},
    "FilterConditionMap": {"max": MAX_OPERATORS},
    "KeyConditions": {"max": MAX_OPERATORS},
    "ConditionalOperator": {"enum": ["OR", "AND"]},
    "ProjectionType": {"enum": ["ALL", "INCLUDE", "KEYS_ONLY"]},
    "ReturnValue": {"enum": ["ALL_NEW", "UPDATED_OLD", "ALL_OLD", "NONE", "UPDATED_NEW"]},
    "ScalarAttributeType": {"enum": ["B", "N", "S"]},
    "Select": {"enum": ["SPECIFIC_ATTRIBUTES", "COUNT", "ALL_ATTRIBUTES", "ALL_PROJECTED_ATTRIBUTES"]},
}


class Request(BaseModel):
    """Typed access to a request that `parse_request` has validated. Its smallest parts stay dicts."""

    model_config = ConfigDict(alias_generator=to_pascal, frozen=True, defer_build=True)


class _Violation(NamedTuple):
    path: str
    value: str
    """As the message shows it."""
    rule: str

    def message(self, operation: str) -> str:
        subject = f"Value {self.value} at '{self.path}'"
        steps = self.path.split(".")
        if steps[-1] == _REPORTED_BRIEFLY.get(operation):
            for end in (0, -1):
                steps[end] = steps[end][0].upper() + steps[end][1:]
            subject = f"Value at '{'.'.join(steps)}'"
        return f"{subject} failed to satisfy constraint: {self.rule}"


def parse_request(operation: str, body: bytes) -> dict[str, Any]:
    """Return the valid request, without its null and unknown members."""
    _refuse_huge_items(body)
    try:
        request = from_json(body, allow_inf_nan=False)
    except ValueError as error:
        raise too_deep() if "recursion limit" in str(error) else malformed(f"The body: {error}") from None
    shape = _input_shape(operation)
    if type(request) is dict:
        _check_target(operation, shape, request)
    violations: list[_Violation] = []
    valid: dict[str, Any] = _validate(shape, request, "", violations)
    if violations:
        raise _report(operation, violations)
    return valid


def _refuse_huge_items(body: bytes) -> None:
    """Refuse an item that has more values than it may have bytes, without building it.

    As Python objects, 16 MB of tiny values take hundreds of megabytes. This pass keeps only their counts.
    """

    def count_values(members: dict[str, Any]) -> int:
        total = 1
        for name, member in members.items():
            if type(member) is list:
                count = sum(each if type(each) is int else 1 for each in member)
                in_one_item = name == "L" or name in SETS
            else:
                count = member if type(member) is int else 0
                in_one_item = name in ("M", "Item", "Key")
            if in_one_item and count > ITEM_BYTES:
                raise item_too_large()
            total += count
        return total

    if body.count(b"{") + body.count(b",") > ITEM_BYTES:
        with suppress(ValueError):  # The real parse reports it.
            json.loads(body, object_hook=count_values, parse_int=str)


def _check_target(operation: str, shape: Any, request: dict[str, Any]) -> None:
    """Check the table's name, or that a batch names any. DynamoDB reports this first, and alone."""
    if "RequestItems" in shape.members and request.get("RequestItems") in (None, {}):
        raise invalid(f"The requestItems parameter is required for {operation}")
    if "TableName" not in shape.members:
        return
    name = request.get("TableName")
    if name is None and operation in _NAME_REQUIRED:
        raise invalid("The parameter 'TableName' is required but was not present in the request")
    violations: list[_Violation] = []
    _validate(shape.members["TableName"], name, "tableName", violations)
    if violations:
        raise _report(operation, violations)


def _validate(shape: Any, value: Any, path: str, violations: list[_Violation]) -> Any:
    """Add the value's violations to the list, and return it without null and unknown members."""
    if shape.name == "AttributeValue" or len(violations) >= _REPORTED_VIOLATIONS:
        return value
    if value is None and path:
        violations.append(_Violation(path, "null", "Member must not be null"))
        return None
    _check_type(shape, value, path)
    if rule := next(_broken_rules(shape, value), None):
        shown = _show(shape, value)
        if len(shown) > _SHOWN_CHARACTERS:
            shown = f"{shown[:_SHOWN_CHARACTERS]}...{shown[-1]}"
        violations.append(_Violation(path, f"'{shown}'", rule))
        return value
    if shape.type_name == "list":
        return [
            _validate(shape.member, each, f"{path}.{number}.member", violations)
            for number, each in enumerate(value, 1)
        ]
    if shape.type_name == "map" and shape.value.name != "AttributeValue":
        return {
            key: _validate(shape.value, each, f"{path}.{key[:255]}.member", violations)
            for key, each in value.items()
        }
    if shape.type_name == "structure":
        given = {name for name, each in value.items() if each is not None and name in shape.members}
        return {
            name: _validate(shape.members[name], value.get(name), _member_path(path, name), violations)
            for name in sorted(given.union(_constraints(shape).get("required", ())))
        }
    return value


def _check_type(shape: Any, value: Any, path: str) -> None:
    overflows = type(value) is int and value.bit_length() >= _INTEGER_BITS.get(shape.type_name, 0)
    if overflows or type(value) is not _JSON_TYPES.get(shape.type_name, str):
        raise malformed(f"{path or 'The body'} is not a valid {shape.type_name}")


def _broken_rules(shape: Any, value: Any) -> Iterator[str]:
    rules = _constraints(shape)
    if "enum" in rules and value not in rules["enum"]:
        yield f"Member must satisfy enum value set: [{', '.join(rules['enum'])}]"
    measure, size = ("value", value) if isinstance(value, int) else ("length", len(value))
    if size < rules.get("min", size):
        yield f"Member must have {measure} greater than or equal to {rules['min']}"
    if size > rules.get("max", size):
        yield f"Member must have {measure} less than or equal to {rules['max']}"
    if "pattern" in rules and not re.fullmatch(rules["pattern"], value):
        yield f"Member must satisfy regular expression pattern: {rules['pattern']}"
    if shape.name == "TableArn":  # The model allows a name or an ARN, and only names are served.
        yield from _broken_rules(_shape("TableName"), value)
    if shape.type_name == "map" and shape.key.name == "TableArn":
        yield from _broken_batch_rules(shape, value)


def _broken_batch_rules(shape: Any, tables: dict[str, Any]) -> Iterator[str]:
    for name, requests in tables.items():
        for rule in _broken_rules(shape.key, name):
            yield f"Map keys must satisfy constraint: [{rule}]"
        if shape.value.type_name == "list" and type(requests) is list:
            limits = _constraints(shape.value)
            if not limits["min"] <= len(requests) <= limits["max"]:
                yield (
                    "Map value must satisfy constraint: ["
                    f"Member must have length less than or equal to {limits['max']}, "
                    f"Member must have length greater than or equal to {limits['min']}]"
                )


def _show(shape: Any, value: Any) -> str:
    """Format a value as DynamoDB's messages do, which is Java's way."""
    if type(value) is list and shape.type_name == "list":
        return f"[{', '.join(_show(shape.member, each) for each in value)}]"
    if type(value) is dict and shape.type_name == "map":
        return f"{{{', '.join(f'{key}={_show(shape.value, each)}' for key, each in value.items())}}}"
    if type(value) is dict and shape.type_name == "structure":
        known = (name for name in shape.members if name in value)
        members = (f"{_member_path('', name)}={_show(shape.members[name], value[name])}" for name in known)
        return f"{shape.name}({', '.join(members)})"
    return str(value)


def _report(operation: str, violations: list[_Violation]) -> RequestError:
    errors = "errors" if len(violations) > 1 else "error"
    messages = "; ".join(each.message(operation) for each in violations)
    return invalid(f"{len(violations)} validation {errors} detected: {messages}")


def _member_path(path: str, name: str) -> str:
    return f"{path}{'.' if path else ''}{name[0].lower()}{name[1:]}"


@cache
def _constraints(shape: Any) -> Mapping[str, Any]:
    return {**shape.metadata, **_OVERRIDES.get(shape.name, {})}


@cache
def _input_shape(operation: str) -> Any:
    return _model().operation_model(operation).input_shape


@cache
def _shape(name: str) -> Any:
    return _model().shape_for(name)


@cache
def _model() -> ServiceModel:
    return botocore.session.get_session().get_service_model("dynamodb")
