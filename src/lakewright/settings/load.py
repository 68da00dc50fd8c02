"""Read lakewright.yaml, and word the mistakes in it or in a deployment's settings."""

import json
from collections.abc import Callable, Collection, Hashable
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from lakewright.errors import SettingsError
from lakewright.settings.model import Settings, TableSettings
from lakewright.words import suggestion
from lakewright.zones import SETTINGS

_MISNAMED = "lakewright.yml"
_LISTS = ("sheets", "null_values", "date_formats", "exclude", "drop", "partition_by", "key")


class _Loader(yaml.SafeLoader):
    """Keeps keys and names as they were typed: to YAML 1.1, NO is false and 010 is 8."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        keys = [key for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<"]
        seen = set()
        for key in keys:
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
            _keep_as_text(key)
        for key, value in node.value:
            if key.value in _LISTS and isinstance(value, yaml.SequenceNode):
                _keep_as_text(*value.value)
            elif key.value == "rename" and isinstance(value, yaml.MappingNode):
                _keep_as_text(*(name for _, name in value.value))
            elif key.value == "headers" and isinstance(value, yaml.MappingNode):
                for _, texts in value.value:
                    _keep_as_text(*texts.value if isinstance(texts, yaml.SequenceNode) else ())
            elif key.value == "delete_when" and isinstance(value, yaml.MappingNode):
                for _, given in value.value:
                    texts = given.value if isinstance(given, yaml.SequenceNode) else [given]
                    _keep_as_text(*(each for each in texts if not each.tag.endswith(":null")))
        return super().construct_mapping(node, deep)


def _keep_as_text(*nodes: yaml.Node) -> None:
    for node in nodes:
        if isinstance(node, yaml.ScalarNode):
            node.tag = "tag:yaml.org,2002:str"


def read_settings(read: Callable[[str], bytes | None]) -> Settings:
    """Read a lake's settings with `read`, which gives the content of a file in it."""
    content = read(SETTINGS)
    if content is None and read(_MISNAMED) is not None:
        raise SettingsError("would be ignored", _MISNAMED, f"Rename it to {SETTINGS}.")
    return parse_settings(content)


def parse_settings(content: bytes | None) -> Settings:
    try:
        data = yaml.load(content or b"", _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        is_pattern = "alias" in f"{error.context} {error.problem}"
        fix = 'Write what starts with * in quotes, as in "*.pdf".' if is_pattern else None
        raise SettingsError(f"not valid YAML: {error.problem}", SETTINGS + line, fix) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise SettingsError(f"not valid YAML in UTF-8: {str(error).splitlines()[0]}", SETTINGS) from None
    try:
        return Settings.model_validate(_without_empty_sections(data))
    except ValidationError as error:
        raise _worded_for_a_lake(error.errors()) from None


def _without_empty_sections(data: object) -> object:
    if not isinstance(data, dict):
        return {} if data is None else data
    sections: dict[object, object] = {key: {} if value is None else value for key, value in data.items()}
    if isinstance(tables := sections.get("tables"), dict):
        sections["tables"] = {name: {} if own is None else own for name, own in tables.items()}
    return sections


def _worded_for_a_lake(faults: list[ErrorDetails]) -> SettingsError:
    """Word a fault, with advice on what only a lake's settings can get wrong."""
    first, last = faults[0], faults[-1]
    fault = last if first["loc"][:-1] == last["loc"][:-1] and "[" in str(first["loc"]) else first
    path, given = path_of(fault), fault["input"]
    error = worded(fault, SETTINGS, Settings.model_fields if len(path) == 1 else TableSettings.model_fields)
    fix = None
    if fault["type"] == "extra_forbidden":
        if path[-1] in TableSettings.model_fields:
            fix = "It belongs under defaults, or under a table."
        elif len(path) == 1 and isinstance(given, dict) and TableSettings.model_fields.keys() & given:
            fix = suggestion(path[0], ["defaults"]) or f"If {path[0]} is a table, put it under tables."
    elif "path_columns" in path and isinstance(given, dict):
        fix = 'Write it in quotes, as in "{day}.csv".'
    elif "types" in path and str(given).count("(") > str(given).count(")"):
        fix = 'Within braces, write it in quotes: "decimal(12,2)".'
    return SettingsError(error.problem, error.place, fix or error.fix)


def path_of(fault: ErrorDetails) -> list[str]:
    """Return the keys that lead to it, without the branches of a union."""
    return [str(step) for step in fault["loc"] if "[" not in str(step)]


def worded(fault: ErrorDetails, file: str, known: Collection[str]) -> SettingsError:
    """Word what pydantic found wrong. `known` are the settings that may stand where the fault is."""
    path = path_of(fault)
    place = f"{file}, {'.'.join(path)}" if path else file
    if fault["type"] == "extra_forbidden":
        fix = suggestion(path[-1], known) or f"The known ones are {', '.join(known)}."
        return SettingsError(f"there is no setting {path[-1]}", place, fix)
    if fault["type"] == "tuple_type":
        item = str(fault["input"])
        item = item if item.isidentifier() else json.dumps(item, ensure_ascii=False)
        return SettingsError("must be a list", place, f"Write it as [{item}].")
    if fault["type"] in ("model_type", "dict_type"):
        return SettingsError("must be a set of key: value lines", place)
    return SettingsError(fault["msg"].removeprefix("Value error, ").replace("Input should", "must"), place)
