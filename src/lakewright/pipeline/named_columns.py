"""Settings that name a table or a column must name one that exists."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from difflib import get_close_matches

from lakewright.convert.contract import Column, Contract, walk
from lakewright.convert.names import clean, identity, safe_name
from lakewright.convert.survey import Survey
from lakewright.errors import SettingsError
from lakewright.quality.gates import columns_named, validate
from lakewright.settings.load import suggestion
from lakewright.settings.model import Settings, TableSettings
from lakewright.zones import SETTINGS


def check_tables(settings: Settings, folders: Collection[str]) -> list[str]:
    """Refuse a misspelt table, whose settings would silently not apply. Note one that has no files yet."""
    validate(settings.defaults.expectations, f"{SETTINGS}, defaults")
    notes = []
    for table, own in settings.tables.items():
        place = f"{SETTINGS}, tables.{table}"
        validate(own.expectations, place)
        if table != safe_name(table):
            raise SettingsError("tables go by their cleaned names", place, f"Write it as {safe_name(table)}.")
        if table in folders or any(table.startswith(f"{folder}_") for folder in folders):
            continue
        others = [
            name for name in folders if name not in settings.tables and _letters(name) != _letters(table)
        ]
        if nearest := get_close_matches(table, others, 1, cutoff=0.8):
            fix = f"Did you mean {nearest[0]}? If not, add '{nearest[0]}: {{}}' under tables."
            raise SettingsError("there is no such table", place, fix)
        notes.append(f"the settings name table {table}, which has no files yet")
    return notes


def names_columns(settings: Settings, folder: str) -> bool:
    own = (own for table, own in settings.tables.items() if table == folder or table.startswith(f"{folder}_"))
    return any(any(_named(each)) for each in own)


def check_columns(
    settings: Settings, table: str, contracts: Sequence[Contract], surveys: Iterable[Survey]
) -> None:
    """`contracts` are the table's, old and new. `surveys` add the columns of refused files."""
    own, merged = settings.tables.get(table), settings.of(table)
    columns = [pair for contract in contracts for pair in walk(contract.columns)]
    if own is None or not columns:
        return
    seen = (seen for survey in surveys for sheet in survey.sheets for seen in sheet.columns.values())
    cleaned = {clean(each.header, merged.header_style, each.position) for each in seen}
    cleaned |= {name for contract in contracts for name in _cleaned_paths(contract.columns, "")}
    final = {merged.rename.get(name, name) for name in cleaned} | {path for path, _ in columns}
    nested = {
        path for path, column in columns if column.fields or column.lists or column.dropped or "." in path
    }
    structs = {path for path, column in columns if column.fields}
    for setting, name in _named(own):
        place = f"{SETTINGS}, tables.{table}.{setting}"
        known = {"rename": cleaned, "drop": cleaned | final}.get(setting, final)
        if name not in known and not (setting == "drop" and identity(name) in map(identity, known)):
            renamed = (
                f"It is renamed to {merged.rename[name]}." if name in merged.rename.keys() & cleaned else None
            )
            fix = renamed or suggestion(name, known) or f"Its columns are {', '.join(sorted(known)[:30])}."
            raise SettingsError(f"table {table} has never had a column {name}", place, fix)
        if setting == "partition_by" and (name in nested or name.startswith("_")):
            raise SettingsError(
                f"{name} is nested, dropped or starts with _, so it cannot name a folder", place
            )
        if setting == "types" and name in structs:
            raise SettingsError(f"{name} has fields", place, f"Name one of them, as {name}.<field>.")


def _named(settings: TableSettings) -> Iterator[tuple[str, str]]:
    for setting in ("rename", "types", "drop", "partition_by"):
        yield from ((setting, name) for name in getattr(settings, setting))
    for expectation in settings.expectations:
        yield from (("expectations", name) for name in columns_named(expectation))


def _cleaned_paths(columns: Sequence[Column], prefix: str) -> Iterator[str]:
    for column in columns:
        yield from (prefix + heading.cleaned for heading in column.headings)
        yield from _cleaned_paths(column.fields, f"{prefix}{column.name}.")


def _letters(name: str) -> str:
    return re.sub(r"\d", "", name)
