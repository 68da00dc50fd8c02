"""Which raw folder a table belongs to.

A folder feeds the table of its own name, those of its worksheets, and those that its files' format fixes.
Two folders can want one name: sheet 'b c' in a/ and sheet 'c' in a_b/ both give a_b_c. So a table that is
not named as its folder has an owner record, and the first folder to write that record keeps the table.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from lakewright.diagnostics import Code
from lakewright.errors import HeldBackError
from lakewright.model import Frozen
from lakewright.settings.formats import FIXED_TABLES
from lakewright.storage.base import Storage
from lakewright.storage.records import parse_record
from lakewright.zones import OWNERS


class _Owner(Frozen):
    version: Literal[1] = 1
    folder: str


def is_named_for(table: str, folder: str) -> bool:
    """Say whether a table has the name of a folder, or of a worksheet in it."""
    return table == folder or table.startswith(f"{folder}_")


def may_feed(folder: str, table: str) -> bool:
    """Say whether a folder's files could feed a table, going by the names alone."""
    return is_named_for(table, folder) or table in FIXED_TABLES


@dataclass(frozen=True)
class TableIndex:
    storage: Storage
    folders: frozenset[str] = frozenset()
    """All that are in raw/ or have a ledger."""
    models: frozenset[str] = frozenset()

    def owner(self, table: str) -> str | None:
        """Return the folder in a table's owner record. A table that is named as its folder has none."""
        if not (content := self.storage.read(_path(table))):
            return None
        return parse_record(_Owner, content, _path(table), HeldBackError, "Restore it from a backup.").folder

    def folder_of(self, table: str) -> str | None:
        """Return the folder that feeds a table or, if none does yet, the one that its name points to."""
        if table in self.folders and table not in FIXED_TABLES:
            return table
        named = (folder for folder in self.folders if is_named_for(table, folder))
        return self.owner(table) or max(named, key=len, default=None)

    def claim(self, table: str, folder: str) -> None:
        content = _Owner(folder=folder).model_dump_json().encode()
        if not self.storage.create(_path(table), content) and self.owner(table) != folder:
            raise HeldBackError(Code.TABLE_CLAIMED(folder, table=table))

    def release(self, tables: Iterable[str]) -> None:
        self.storage.delete(map(_path, tables))


def _path(table: str) -> str:
    return f"{OWNERS}/{table}.json"
