"""Which folder a worksheet's table belongs to: sheet 'b c' in a/ and sheet 'c' in a_b/ both want a_b_c."""

import json
from collections.abc import Iterable

from lakewright.errors import HeldBackError
from lakewright.storage.base import Storage
from lakewright.zones import OWNERS


def owner_of(storage: Storage, table: str) -> str | None:
    content = storage.read(_path(table))
    return str(json.loads(content)["folder"]) if content else None


def claim(storage: Storage, table: str, folder: str) -> None:
    content = json.dumps({"version": 1, "folder": folder}).encode()
    if not storage.create(_path(table), content) and owner_of(storage, table) != folder:
        raise HeldBackError(f"two folders claim the same table name, {table}", folder, "Rename one of them.")


def release(storage: Storage, tables: Iterable[str]) -> None:
    storage.delete(map(_path, tables))


def _path(table: str) -> str:
    return f"{OWNERS}/{table}.json"
