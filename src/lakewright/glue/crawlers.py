"""Start a crawler only when its zone has a new table or changed columns. A crawl costs more than a run."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

from lakewright import aws
from lakewright.catalog.definitions import columns_of, is_owned, types_of
from lakewright.errors import StorageError
from lakewright.model import Frozen
from lakewright.sources.discover import folder_name
from lakewright.storage.base import Storage
from lakewright.storage.records import parse_record
from lakewright.zones import CRAWLED, CURATED, RAW, is_source

if TYPE_CHECKING:
    from mypy_boto3_glue import GlueClient

NOT_CRAWLED = (
    *("xls", "xlsx", "xlsm", "xlsb", "ods", "fods", "xml", "htm", "html", "mht", "mhtml"),
    *("zip", "xz", "zst", "tar", "tar.gz", "tar.bz2", "tgz", "pdf"),
)
"""The endings that crawlers/raw.json excludes."""
_NOT_CRAWLED_ENDINGS = tuple(f".{ending}" for ending in NOT_CRAWLED)

_Tables = Mapping[str, list[tuple[str, str]]]
"""The names and types of each table's columns."""


class _Crawled(Frozen):
    version: Literal[1] = 1
    crawlers: dict[str, str]
    """For each, a fingerprint of its zone's tables when it was last started."""


def crawl_on_change(storage: Storage, database: str, crawlers: Mapping[str, str]) -> list[str]:
    """Start each zone's crawler if its tables have changed, and return the names of those started.

    Comparing with the last start, and not with the last run, also finds what a run elsewhere changed.
    """
    content = storage.read(CRAWLED)
    seen = parse_record(_Crawled, content, CRAWLED, StorageError, "Delete it.").crawlers if content else {}
    fix = "The run is done. Its role needs iam/start-crawlers.json."
    started = []
    with aws.asking_aws("start the crawlers", "Glue", fix):
        glue = aws.glue()
        curated = _curated_tables(glue, database, storage.address)
        for zone, name in crawlers.items():
            tables = curated if zone == CURATED else _raw_tables(storage, curated)
            if not tables and name not in seen:
                continue
            # A crawler that was deployed anew has an empty database to fill.
            created = glue.get_crawler(Name=name)["Crawler"]["CreationTime"].timestamp()
            fingerprint = hashlib.sha256(json.dumps([created, tables], sort_keys=True).encode()).hexdigest()
            if seen.get(name) == fingerprint:
                continue
            with suppress(glue.exceptions.CrawlerRunningException):  # It stays due for the next run.
                glue.start_crawler(Name=name)
                started.append(name)
                seen[name] = fingerprint
                storage.write(CRAWLED, _Crawled(crawlers=seen).model_dump_json().encode())
    return started


def _curated_tables(glue: "GlueClient", database: str, lake: str) -> _Tables:
    """Return the tables that the job keeps, without other people's tables and views."""
    pages = glue.get_paginator("get_tables").paginate(DatabaseName=database)
    return {
        table["Name"]: types_of(columns_of(dict(table)))
        for page in pages
        for table in page["TableList"]
        if is_owned(dict(table), lake)
    }


def _raw_tables(storage: Storage, curated: _Tables) -> _Tables:
    """Return the folders that the raw crawler reads. The job has read their columns already."""
    sources = (entry.path.removeprefix(f"{RAW}/") for entry in storage.entries(RAW))
    folders = {
        source.partition("/")[0]
        for source in sources
        if "/" in source and is_source(source, ()) and not source.lower().endswith(_NOT_CRAWLED_ENDINGS)
    }
    return {folder: curated.get(folder_name(f"{folder}/"), []) for folder in folders}
