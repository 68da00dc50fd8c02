"""The Lambda functions of the state machine in infra/eurlex.py."""

import json
import os
from contextlib import suppress
from datetime import date
from functools import cache
from typing import Any

from pydantic import ConfigDict

from lakewright.collectors.client import HttpClient, base_address
from lakewright.collectors.eurlex.feed import CELLAR, Feed, FeedChanges, Item, malformed_items_error
from lakewright.collectors.eurlex.notices import Downloader, HarvestState, NoticeRecord, is_held
from lakewright.collectors.records import DynamoRecords, Message
from lakewright.errors import ServiceError
from lakewright.storage.base import Storage
from lakewright.storage.lakes import open_storage
from lakewright.words import counted, listed

Event = dict[str, Any]

OWED_PER_BATCH = 1000
"""As many as a page of the feed has, which is about half of what a state's payload may hold."""
BATCHES_PER_EXECUTION = 500
"""A batch adds under 30 events to a history that may hold 25,000."""

_REASON_LENGTH = 500


class _Position(Message):
    """Where the next batch starts: first come the notices that are owed, and then the feed's pages."""

    model_config = ConfigDict(extra="forbid")

    start_date: date | None = None
    end_date: date | None = None
    keep_all: bool | None = None
    owed_after: str = ""
    page: int | None = None
    batches: int = 0
    not_legal: int = 0
    malformed: int = 0


def alerter(event: Event, context: object) -> Event:
    """List the next batch: from {startDate, endDate} to {items}. If `more`, call again with `position`."""
    position, state = _Position.model_validate(event), HarvestState(_lake())
    start, end = state.window(position.start_date, position.end_date)
    state.open_window(start, resumes=position.start_date is None)
    keep_all = os.environ.get("INGEST_KEEP_ALL") == "true" if position.keep_all is None else position.keep_all
    owed = (
        [] if position.page else [each for each in state.to_retry() if each.cellar_id > position.owed_after]
    )
    moved: dict[str, Any]
    if items := owed[:OWED_PER_BATCH]:
        more, moved = True, {"owed_after": items[-1].cellar_id}
    else:
        found, page = FeedChanges(), position.page or 1
        feed = Feed(_client(), _base_url(), start, end, keep_all)
        more = feed.read_page(page, found)
        state.stop_retrying(found.deleted)
        items = list(found.items.values())
        moved = {
            "page": page + 1,
            "not_legal": position.not_legal + found.skipped["not legal"],
            "malformed": position.malformed + found.skipped["malformed"],
        }
    after = position.model_copy(
        update=moved | {"start_date": start, "end_date": end, "batches": position.batches + 1}
    )
    return {
        "items": [item.as_json() for item in items],
        "more": more,
        "handOver": after.batches % BATCHES_PER_EXECUTION == 0,
        "position": after.as_json(),
    }


def alert_filter(event: Event, context: object) -> Event:
    """Add `exists` to an item, which says whether its notice is stored and up to date."""
    return event | {"exists": is_held(_records(), Item.model_validate(event))}


def downloader(event: Event, context: object) -> Event:
    """Download an item's notice, and add `downloaded`. The state machine skips this if it `exists`."""
    lake = _lake()
    notices = Downloader(_client(), _base_url(), lake, HarvestState(lake, _records()))
    return event | {"downloaded": notices.by_cellar_id(Item.model_validate(event))}


def bookkeeper(event: Event, context: object) -> Event:
    """Record an item's failure; or, given a position, close the window and fail if a notice is owed."""
    state = HarvestState(_lake())
    if "failure" in event:
        cellar_id = Item.model_validate(event).cellar_id
        state.record_failure(cellar_id, _reason(event["failure"]))
        return {"cellarId": cellar_id, "downloaded": False}
    position = _Position.model_validate(event)
    assert position.start_date
    assert position.end_date
    state.close_window(position.start_date, position.end_date)
    if owed := state.owed():
        problem = f"Could not download {counted(len(owed), 'notice')}: {listed(owed)}"
        raise ServiceError(problem, fix="The next execution tries again.")
    if position.malformed:
        raise malformed_items_error(position.malformed)
    return position.model_dump(mode="json", by_alias=True, include={"start_date", "end_date", "not_legal"})


def _reason(failure: dict[str, str]) -> str:
    """Return the message of a failed state. Its cause is Lambda's JSON if a function raised, else text."""
    cause = failure.get("Cause") or failure.get("Error", "")
    with suppress(ValueError, KeyError, TypeError):
        cause = json.loads(cause)["errorMessage"]
    return cause[:_REASON_LENGTH]


def _base_url() -> str:
    return base_address(os.environ.get("INGEST_BASE_URL", CELLAR))


@cache
def _client() -> HttpClient:
    return HttpClient()


@cache
def _lake() -> Storage:
    return open_storage(
        f"s3://{os.environ['INGEST_S3_BUCKET_NAME']}/{os.environ.get('INGEST_S3_PREFIX', '')}"
    )


@cache
def _records() -> DynamoRecords[NoticeRecord]:
    return DynamoRecords(os.environ["INGEST_DYNAMODB_TABLE_NAME"], ("cellarId",), NoticeRecord)
