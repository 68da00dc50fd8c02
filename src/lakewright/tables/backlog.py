"""What a job stores for the sweep: the inputs that it has dealt with, and when tables become late."""

import hashlib
import json
from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from lakewright.errors import StorageError
from lakewright.model import Frozen
from lakewright.storage.base import Storage
from lakewright.storage.records import parse_record
from lakewright.zones import CAUGHT_UP, DEADLINES, LEDGERS, MODELS, RAW, SETTINGS, is_model, is_source


def fingerprint_of_inputs(storage: Storage) -> str | None:
    """Hash the listing of raw/, models/ and the settings, or return None for a lake that has nothing yet.

    A lake whose sources have all expired still has tables.
    """
    entries = [each for each in storage.entries(RAW) if is_source(each.path, ())]
    if not entries and not storage.entries(LEDGERS):
        return None
    entries += (each for each in storage.entries(MODELS) if is_model(each.path))
    entries += filter(None, [storage.entry(SETTINGS)])
    return hashlib.sha256(json.dumps([(each.path, each.stamp) for each in entries]).encode()).hexdigest()


def is_caught_up(storage: Storage, inputs: str) -> bool:
    return storage.read(CAUGHT_UP) == _record(inputs)


def mark_caught_up(storage: Storage, inputs: str) -> None:
    if not is_caught_up(storage, inputs):
        storage.write(CAUGHT_UP, _record(inputs))


def mark_behind(storage: Storage) -> None:
    storage.delete([CAUGHT_UP])


def _record(inputs: str) -> bytes:
    return json.dumps({"version": 1, "inputs": inputs}).encode()


class _Deadlines(Frozen):
    version: Literal[1] = 1
    tables: dict[str, datetime]


def read_deadlines(storage: Storage) -> dict[str, datetime] | None:
    """Return when each table with `expect_every` becomes late, or None if the lake never had one."""
    if (content := storage.read(DEADLINES)) is None:
        return None
    return parse_record(_Deadlines, content, DEADLINES, StorageError, "The next job writes it again.").tables


def write_deadlines(storage: Storage, tables: Mapping[str, datetime]) -> None:
    content, stored = _Deadlines(tables=dict(tables)).model_dump_json().encode(), storage.read(DEADLINES)
    if content != stored and (tables or stored is not None):
        storage.write(DEADLINES, content)
