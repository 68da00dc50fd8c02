"""The operations of Data Kiosk (version 2023-11-15), and the subscription to its notifications."""

import json
import re
from collections.abc import Callable
from http import HTTPStatus
from typing import IO, Annotated, Literal, TypeVar

from pydantic import StringConstraints

from lakewright.collectors.client import CutOffError, RefusedError, is_confidential
from lakewright.collectors.datakiosk.session import Operation, Session
from lakewright.collectors.records import Message
from lakewright.errors import ServiceError
from lakewright.limits import MIB, ROW_BYTES

T = TypeVar("T")

DOCUMENT_BYTES = 2048 * MIB
ID = re.compile(r"^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$")
"""The id of a query or a document. It is safe within a path."""
Id = Annotated[str, StringConstraints(pattern=ID.pattern)]

_ROOT = "/dataKiosk/2023-11-15"
CREATE_QUERY = Operation("POST", f"{_ROOT}/queries", 0.0167, 15)
GET_QUERY = Operation("GET", f"{_ROOT}/queries/{{}}", 2, 15)
CANCEL_QUERY = Operation("DELETE", f"{_ROOT}/queries/{{}}", 0.0222, 10)
GET_DOCUMENT = Operation("GET", f"{_ROOT}/documents/{{}}", 0.0167, 15)

_EXPIRED = (400, 403)  # what S3 says to a URL, or to the role that signed it, past its time
_FRESH_URLS = 2

FINISHED = "DATA_KIOSK_QUERY_PROCESSING_FINISHED"

_SCOPE = "sellingpartnerapi::notifications"
_GET_DESTINATIONS = Operation("GET", "/notifications/v1/destinations", 1, 5, _SCOPE)
_CREATE_DESTINATION = Operation("POST", "/notifications/v1/destinations", 1, 5, _SCOPE)
_GET_SUBSCRIPTION = Operation("GET", f"/notifications/v1/subscriptions/{FINISHED}", 1, 5)
_CREATE_SUBSCRIPTION = Operation("POST", f"/notifications/v1/subscriptions/{FINISHED}", 1, 5)


class _Pagination(Message):
    next_token: str | None = None


class QueryStatus(Message):
    query: str
    processing_status: Literal["IN_QUEUE", "IN_PROGRESS", "DONE", "FATAL", "CANCELLED"]
    data_document_id: Id | None = None
    error_document_id: Id | None = None
    pagination: _Pagination | None = None

    @property
    def is_open(self) -> bool:
        return self.processing_status in ("IN_QUEUE", "IN_PROGRESS")

    @property
    def next_token(self) -> str | None:
        return self.pagination.next_token if self.pagination else None


class _Created(Message):
    query_id: Id


class _Document(Message):
    document_url: str


class DataKiosk:
    def __init__(self, session: Session) -> None:
        self._session = session

    def create_query(self, text: str, token: str | None = None) -> str | None:
        """Return the new query's id, or None if Amazon takes no further query of this account for now."""
        body = {"query": text} | ({"paginationToken": token} if token else {})
        try:
            return self._session.call(CREATE_QUERY, _Created, body=body).query_id
        except RefusedError as refusal:
            if refusal.status == HTTPStatus.TOO_MANY_REQUESTS:
                return None
            if refusal.status == HTTPStatus.FORBIDDEN:
                refusal.amend(fix="Check the region, and that the application has the role for this dataset.")
            raise

    def get_query(self, query_id: str) -> QueryStatus:
        return self._session.call(GET_QUERY, QueryStatus, query_id)

    def cancel_query(self, query_id: str) -> None:
        self._session.call(CANCEL_QUERY, Message, query_id)

    def read_document(self, document_id: str, read: Callable[[IO[bytes]], T]) -> T:
        """Download a document and return what `read` makes of it. No token is sent to its host."""
        for _ in range(1 + _FRESH_URLS):
            url = self._session.call(GET_DOCUMENT, _Document, document_id).document_url
            is_local = self._session.base_url.startswith("http:")
            if not is_confidential(url) or not (is_local or url.lower().startswith("https:")):
                raise ServiceError("Its address is not an HTTPS URL", f"document {document_id}")
            try:
                return self._session.client.request("GET", url, read, most_bytes=DOCUMENT_BYTES)
            except RefusedError as refusal:
                problem = refusal.problem
                if refusal.status not in _EXPIRED:
                    break
        raise ServiceError(f"Cannot download it. {problem}", f"document {document_id}")


def count_rows(document: IO[bytes]) -> int:
    """Count a document's rows, and fail unless each line is a JSON object."""
    rows = 0
    while line := document.readline(ROW_BYTES + 1):
        if len(line) > ROW_BYTES:
            raise ServiceError(f"Row {rows + 1:,} of the document is longer than {ROW_BYTES // MIB} MiB")
        if line.strip():
            rows += 1
            if not _is_object(line):
                raise CutOffError(f"Row {rows:,} of the document is cut off, or is not a JSON object")
    return rows


def _is_object(line: bytes) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False


class _Destination(Message):
    destination_id: str
    resource: dict[str, dict[str, object] | None]


class _Destinations(Message):
    payload: list[_Destination]


class _Subscription(Message):
    subscription_id: str
    destination_id: str


class _Subscribed(Message):
    payload: _Subscription


def subscribe(session: Session, queue_arn: str) -> str:
    """Have Amazon notify a queue of finished queries, and return the subscription's id. Idempotent."""
    if (destination := _destination(session, queue_arn)) is None:
        queue = {"name": queue_arn.rpartition(":")[2], "resourceSpecification": {"sqs": {"arn": queue_arn}}}
        _create(session, _CREATE_DESTINATION, queue)
        destination = _destination(session, queue_arn)
    if destination is None:
        raise ServiceError(
            "The application has a destination of this queue's name for another queue", queue_arn
        )
    _create(session, _CREATE_SUBSCRIPTION, {"payloadVersion": "2023-11-15", "destinationId": destination})
    subscription = session.call(_GET_SUBSCRIPTION, _Subscribed).payload
    if subscription.destination_id != destination:
        problem = f"This account's notifications already go to the destination {subscription.destination_id}"
        fix = f"Delete the subscription {subscription.subscription_id} if nothing else needs it."
        raise ServiceError(problem, fix=fix)
    return subscription.subscription_id


def _destination(session: Session, queue_arn: str) -> str | None:
    destinations = session.call(_GET_DESTINATIONS, _Destinations).payload
    ours = (each for each in destinations if (each.resource.get("sqs") or {}).get("arn") == queue_arn)
    return next((each.destination_id for each in ours), None)


def _create(session: Session, operation: Operation, body: object) -> None:
    try:
        session.call(operation, Message, body=body)
    except RefusedError as refusal:
        if refusal.status != HTTPStatus.CONFLICT:
            raise
