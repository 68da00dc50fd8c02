"""Records of what the API created and deleted, which keep a load from undoing it.

Each kind has a partition of its own. A load's batch write has no conditions, so it can overwrite the origin
of an item that the API has just created; the creation's record restores it. A deletion is recorded before
its item goes, so whoever finds an item missing, and reads the records afterwards, finds its record.
"""

import json
from collections.abc import Iterable
from hashlib import sha256
from typing import NamedTuple
from uuid import uuid4

from lakewright.profiles.items import (
    BY_API,
    BY_LOAD,
    CREATIONS,
    DELETIONS,
    DIGEST,
    ORIGIN,
    Item,
    Key,
    baseline_of,
    text_in,
)
from lakewright.profiles.table import ProfileTable


def record_creation(table: ProfileTable, key: Key) -> None:
    """Record that the API created an item. Call it only after the write, which may be refused."""
    table.put_all([Key(CREATIONS, uuid4().hex).attributes() | {"Created": {"M": key.attributes()}}])


def restore_origins(table: ProfileTable) -> None:
    """Mark the recorded items as the API's again, and drop the records. No load may be writing."""
    records = list(table.partition(CREATIONS))
    origins = {":api": {"S": BY_API}, ":load": {"S": BY_LOAD}}
    for each in records:
        key = Key.of(each["Created"]["M"])
        table.update_if(key, f"SET {ORIGIN} = :api", f"{ORIGIN} = :load", origins)
    table.delete_all(map(Key.of, records))


class Deletion(NamedTuple):
    digest: str
    """The digest of the workbook's row when the item was deleted."""
    with_profile: bool
    """The skill went because its profile did."""


def record_deletions(table: ProfileTable, items: Iterable[Item], *, with_profile: bool = False) -> None:
    """Record that the API deletes these items. One that no workbook ever had needs no record."""
    table.put_all(
        _deletion_key(key).attributes()
        | {
            "DeletedProfileID": {"S": key.profile_id},
            "DeletedID": {"S": key.id},
            "WithProfile": {"BOOL": with_profile},
            DIGEST: {"S": digest},
        }
        for key, digest in ((Key.of(item), baseline_of(item)) for item in items)
        if digest
    )


def digest_at_deletion(table: ProfileTable, key: Key) -> str | None:
    return text_in(table.get(_deletion_key(key)) or {}, DIGEST)


def read_deletions(table: ProfileTable) -> dict[Key, Deletion]:
    return {
        Key(item["DeletedProfileID"]["S"], item["DeletedID"]["S"]): Deletion(
            item[DIGEST]["S"], item["WithProfile"]["BOOL"]
        )
        for item in table.partition(DELETIONS)
    }


def discard_deletion(table: ProfileTable, key: Key, deletion: Deletion) -> None:
    """Remove a record, unless the API has written another since it was read."""
    values: Item = {":digest": {"S": deletion.digest}, ":with_profile": {"BOOL": deletion.with_profile}}
    table.delete_if(_deletion_key(key), f"{DIGEST} = :digest AND WithProfile = :with_profile", values)


def _deletion_key(key: Key) -> Key:
    return Key(DELETIONS, sha256(json.dumps(key).encode()).hexdigest())
