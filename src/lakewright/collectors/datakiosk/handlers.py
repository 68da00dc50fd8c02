"""The Lambda functions of infra/datakiosk.py. An SQS message comes again if its handler raises."""

import logging
import os
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, Literal

from lakewright.collectors.client import HttpClient
from lakewright.collectors.datakiosk.api import DataKiosk, Id
from lakewright.collectors.datakiosk.collector import Collector, poll
from lakewright.collectors.datakiosk.deployment import Deployment
from lakewright.collectors.datakiosk.results import Page, queues
from lakewright.collectors.datakiosk.schedules import read_firing
from lakewright.collectors.datakiosk.session import Session, account_id, from_secret
from lakewright.collectors.records import Message
from lakewright.errors import HeldBackError, LakewrightError, ServiceError, UsageError
from lakewright.storage.base import Storage
from lakewright.storage.lakes import open_storage
from lakewright.words import listed

_log = logging.getLogger(__name__)

WINDOW_MISSED = "WindowMissed"
"""An alarm watches the log for this word."""

_OVERDUE = timedelta(days=1)


class _Finished(Message):
    account_id: str
    query_id: Id


class _Notification(Message):
    notification_type: Literal["DATA_KIOSK_QUERY_PROCESSING_FINISHED"]
    payload: _Finished


def on_notification(event: dict[str, Any], context: object) -> None:
    """Advance the query that a notification names, and send the next. Its status is asked of Amazon."""
    for message in event["Records"]:
        finished = _Notification.model_validate_json(message["body"]).payload
        account = account_id(finished.account_id)
        page = _deployment().records().get(f"{account}/{finished.query_id}")
        if page is None:  # If it only outran its record, the sweep fetches it.
            _log.warning("Query %s of %s is not on record, and is left alone.", finished.query_id, account)
        elif page.state == "waiting":
            collector = _collector(account)
            _report_if_missed(collector, collector.advance(page))
            if following := collector.send_next():
                _report_if_missed(collector, following)


def on_firing(event: dict[str, Any], context: object) -> None:
    """Submit the windows of a schedule's firing."""
    for message in event["Records"]:
        requests = read_firing(message["body"])
        collector = _collector(requests[0].account_id)
        for request in requests:
            try:
                collector.submit(request)
            except UsageError as error:  # Trying again would not help, and the other windows may be fine.
                _log.error("%s: %s: %s", WINDOW_MISSED, request.stem, error)


def on_sweep(event: dict[str, Any], context: object) -> None:
    """Fetch what is waiting or queued, in case no notification comes, and fail if that does not work."""
    problems: list[str] = []
    for account in queues(_lake()).keys():  # noqa: SIM118
        try:
            problems += _sweep(account)
        except HeldBackError:
            continue  # Another function is at work on the queue.
        except LakewrightError as error:
            problems.append(f"{account}: {error}")
    if problems:
        raise ServiceError(f"Cannot fetch all queries: {listed(problems)}")


def _sweep(account: str) -> Iterator[str]:
    """Advance an account's queries as far as they go now, and yield what is wrong with them."""
    queue = queues(_lake()).get(account)
    is_waiting = any(page.state == "waiting" for page in _deployment().records().under(account))
    if not is_waiting and not (queue and queue.requests):
        return  # The secret of an account that is no longer collected may be gone.
    collector = _collector(account)
    for page, error in poll(collector, (), wait_seconds=0):
        _report_if_missed(collector, page)
        if error and not isinstance(error, HeldBackError):
            yield f"{page.key}: {error}"
        elif page.state == "waiting" and datetime.now(UTC) - page.submitted > _OVERDUE:
            yield f"{page.key}: Amazon has not finished it within a day"
    if collector.queue().requests and not collector.waiting():
        yield f"{account}: Amazon takes no query, though none from this lake is open"


def _report_if_missed(collector: Collector, page: Page) -> None:
    """Log the word that raises the alarm, if a query has ended and left a gap."""
    if page.state in ("failed", "cancelled"):
        why = page.error or "Amazon cancelled it"
    elif page.state == "no data" and page.is_final and not collector.results.has_rows(page.window_key):
        why = "Amazon had no data for it, and the schedule will not ask again"
    else:
        return
    _log.error("%s: %s, query %s: %s", WINDOW_MISSED, page.window_key, page.query_id, why)


def _collector(account: str) -> Collector:
    """Make an account's collector. The secret is read each time, as it may have been rotated."""
    deployment = _deployment()
    credentials = from_secret(deployment.secret(account))
    session = Session(_client(), credentials, os.environ.get("SP_API_BASE_URL"))
    return Collector(_lake(), DataKiosk(session), account, deployment.records())


def _lake() -> Storage:
    return open_storage(os.environ["LAKEWRIGHT_LAKE"])


def _deployment() -> Deployment:
    return Deployment(os.environ["LAKEWRIGHT_DEPLOYMENT"])


@cache
def _client() -> HttpClient:
    return HttpClient()
