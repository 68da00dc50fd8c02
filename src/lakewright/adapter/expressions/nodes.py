"""Parsed expressions, and what they do to an item: paths, projections, conditions and updates."""

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

from lakewright.adapter.errors import invalid, item_too_large
from lakewright.adapter.values import numbers
from lakewright.adapter.values.attributes import (
    ITEM_BYTES,
    SCALARS,
    SETS,
    Item,
    Value,
    canonical,
    kind_of,
    sortable,
    value_size,
)

Path = tuple[str | int, ...]
_MaybeValue = Value | None


@dataclass(frozen=True, slots=True)
class Call:
    """A function or an operator, by its name in the expression."""

    name: str
    operands: "list[Node]"


Node = Path | Value | Call


@dataclass(frozen=True, slots=True)
class Action:
    verb: str
    """set, remove, add or delete"""
    path: Path
    operand: Node = ()


def paths_in(node: Node | None) -> Iterator[Path]:
    waiting = [node]
    while waiting:
        each = waiting.pop()
        if isinstance(each, Call):
            waiting += each.operands
        elif isinstance(each, tuple):
            yield each


def find(item: Item, path: Path) -> Value | None:
    value: Value | None = {"M": item}
    for step in path:
        if value is None:
            break
        value = _child(value, step)
    return value


def project(item: Item, paths: Iterable[Path] | None) -> Item:
    if paths is None:
        return item
    wanted: dict[Any, Any] = {}
    for path in paths:
        if (value := find(item, path)) is not None:
            branch = wanted
            for step in path[:-1]:
                branch = branch.setdefault(step, {})
            branch[path[-1]] = (value,)
    return {name: _assemble(branch) for name, branch in wanted.items()}


def check_no_overlap(paths: list[Path]) -> None:
    """Refuse paths of which one holds another, or that take one value for both a list and a map."""
    ordered = sorted(paths, key=lambda path: [(isinstance(step, int), step) for step in path])
    for one, two in pairwise(ordered):
        fork = next(((a, b) for a, b in zip(one, two, strict=False) if a != b), None)
        if fork is None or type(fork[0]) is not type(fork[1]):
            one, two = sorted((one, two), key=paths.index)
            raise invalid(
                f"Two document paths {'conflict' if fork else 'overlap'} with each other; must remove or "
                f"rewrite one of these paths; path one: {format_path(one)}, path two: {format_path(two)}"
            )


def format_path(path: Path) -> str:
    return f"[{', '.join(step if isinstance(step, str) else f'[{step}]' for step in path)}]"


def _child(value: Value, step: str | int) -> Value | None:
    if isinstance(step, str):
        members: Item = value.get("M", {})
        return members.get(step)
    elements: list[Value] = value.get("L", [])
    return elements[step] if step < len(elements) else None


def _assemble(branch: dict[Any, Any] | tuple[Value]) -> Value:
    if isinstance(branch, tuple):
        return branch[0]
    if isinstance(next(iter(branch)), int):
        return {"L": [_assemble(branch[position]) for position in sorted(branch)]}
    return {"M": {name: _assemble(child) for name, child in branch.items()}}


def matches(item: Item, condition: Node) -> bool:
    assert isinstance(condition, Call)
    if condition.name == "NOT":
        return not matches(item, condition.operands[0])
    if condition.name in ("AND", "OR"):
        combine = all if condition.name == "AND" else any
        return combine(matches(item, each) for each in condition.operands)
    return _TESTS[condition.name](*(_operand(item, each) for each in condition.operands))


def _operand(item: Item, node: Node) -> _MaybeValue:
    if isinstance(node, Call):
        return _size(_operand(item, node.operands[0]))
    return find(item, node) if isinstance(node, tuple) else node


def _size(value: _MaybeValue) -> _MaybeValue:
    if value is None or (kind := kind_of(value)) in ("N", "BOOL", "NULL"):
        return None
    if kind == "S":
        return {"N": str(len(value["S"].encode("utf-16-le")) // 2)}
    return {"N": str(value_size(value) if kind == "B" else len(value[kind]))}


def _equal(left: _MaybeValue, right: _MaybeValue) -> bool:
    return left is not None and left == right


def _on_scalars(
    test: Callable[[Any, Any], bool], kinds: tuple[str, ...], left: _MaybeValue, right: _MaybeValue
) -> bool:
    if left is None or right is None or kind_of(left) != kind_of(right):
        return False
    if "S" in left:  # Code points are in the order of their UTF-8 bytes, so nothing need be encoded.
        return test(left["S"], right["S"])
    return kind_of(left) in kinds and test(sortable(left), sortable(right))


def _contains(whole: _MaybeValue, part: _MaybeValue) -> bool:
    if whole is None or part is None:
        return False
    kind = kind_of(whole)
    if kind in SETS:
        return part.get(kind[0]) in whole[kind]
    return part in whole["L"] if kind == "L" else _on_scalars(operator.contains, ("S", "B"), whole, part)


_at_most = partial(_on_scalars, operator.le, SCALARS)

_TESTS: dict[str, Callable[..., bool]] = {
    "=": _equal,
    "<>": lambda left, right: not _equal(left, right),
    "<": partial(_on_scalars, operator.lt, SCALARS),
    "<=": _at_most,
    ">": partial(_on_scalars, operator.gt, SCALARS),
    ">=": partial(_on_scalars, operator.ge, SCALARS),
    "BETWEEN": lambda value, low, high: _at_most(low, value) and _at_most(value, high),
    "IN": lambda value, *choices: value is not None and value in choices,
    "attribute_exists": lambda value: value is not None,
    "attribute_not_exists": lambda value: value is None,
    "attribute_type": lambda value, kind: value is not None and kind["S"] in value,
    "begins_with": partial(_on_scalars, lambda whole, start: whole.startswith(start), ("S", "B")),
    "contains": _contains,
}


def updated(item: Item, actions: list[Action]) -> Item:
    """Return a changed copy. Every operand and list position refers to the item as it was."""
    outcomes: list[tuple[Path, Value | None]] = []
    written = 0
    for action in actions:
        parent = find(item, action.path[:-1])
        if parent is None or ("L" if isinstance(action.path[-1], int) else "M") not in parent:
            raise invalid("The document path provided in the update expression is invalid for update")
        value = _outcome(item, action)
        if value is not None:
            # One value may be named hundreds of times, so do not wait for the whole item to measure it.
            written += value_size(value)
            if written > ITEM_BYTES:
                raise item_too_large(updating=True)
            value = canonical(value, depth=len(action.path))
        outcomes.append((action.path, value))
    result: Item = _rewritten({"M": item}, outcomes)["M"]
    return result


def _rewritten(parent: Value, outcomes: list[tuple[Path, Value | None]]) -> Value:
    children: dict[Any, Any] = dict(parent["M"] if "M" in parent else enumerate(parent["L"]))
    deeper: dict[str | int, list[tuple[Path, Value | None]]] = {}
    for path, value in outcomes:
        if len(path) > 1:
            deeper.setdefault(path[0], []).append((path[1:], value))
        elif value is None:
            children.pop(path[0], None)
        else:
            children[path[0]] = value
    for step, below in deeper.items():
        children[step] = _rewritten(children[step], below)
    return {"M": children} if "M" in parent else {"L": [children[place] for place in sorted(children)]}


def _outcome(item: Item, action: Action) -> Value | None:
    if action.verb == "remove":
        return None
    operand = _evaluate(item, action.operand)
    if action.verb == "set":
        return operand
    present = find(item, action.path)
    if present is None:
        return operand if action.verb == "add" else None
    kind = kind_of(operand)
    held = _content(present, kind)
    if kind == "N":
        return {kind: numbers.add(held, operand[kind])}
    members = {*held, *operand[kind]} if action.verb == "add" else set(held).difference(operand[kind])
    return {kind: list(members)} if members else None


def _evaluate(item: Item, node: Node) -> Value:
    if isinstance(node, tuple):
        if (value := find(item, node)) is None:
            raise invalid("The provided expression refers to an attribute that does not exist in the item")
        return value
    if not isinstance(node, Call):
        return node
    first, second = node.operands
    if node.name == "if_not_exists":
        assert isinstance(first, tuple)
        return find(item, first) or _evaluate(item, second)
    left, right = _evaluate(item, first), _evaluate(item, second)
    if node.name == "list_append":
        joined = _content(left, "L") + _content(right, "L")
        if len(joined) > ITEM_BYTES:
            raise item_too_large(updating=True)
        return {"L": joined}
    calculate = numbers.add if node.name == "+" else numbers.subtract
    return {"N": calculate(_content(left, "N"), _content(right, "N"))}


def _content(value: Value, kind: str) -> Any:
    if kind not in value:
        raise invalid("An operand in the update expression has an incorrect data type")
    return value[kind]
