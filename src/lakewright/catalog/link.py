"""The record of which Glue database shows a lake. With it, every writer keeps that database right."""

from typing import Literal

from lakewright.errors import SettingsError, UsageError
from lakewright.model import Frozen
from lakewright.storage.base import Storage
from lakewright.storage.records import parse_record
from lakewright.zones import CATALOG


class Link(Frozen):
    version: Literal[1] = 1
    lake: str
    """The lake's address, so that a copy elsewhere is not taken to be linked."""
    region: str
    database: str
    workgroup: str | None = None


def is_on_s3(storage: Storage) -> bool:
    return storage.address.startswith("s3://")


def read_link(storage: Storage) -> Link | None:
    content = storage.read(CATALOG) if is_on_s3(storage) else None
    if content is None:
        return None
    link = parse_record(Link, content, CATALOG, SettingsError, "Delete it, and link the lake again.")
    return link if link.lake == storage.address else None


def write_link(storage: Storage, database: str, workgroup: str | None) -> None:
    if not is_on_s3(storage):
        raise UsageError("only a lake on S3 can be in a Glue database", storage.address)
    from lakewright.catalog.database import region_of

    current, database = read_link(storage), database.lower()
    if current and current.database == database and workgroup in (None, current.workgroup):
        return
    link = Link(lake=storage.address, region=region_of(database), database=database, workgroup=workgroup)
    storage.write(CATALOG, link.model_dump_json(indent=1).encode())
