"""What the lake keeps of a query: its request, its pages and its result.

To Data Kiosk, every page is a query of its own. Pages are staged outside raw/ and published as one file, so
that a run sees all or none.
"""

import re
from collections.abc import Sequence
from datetime import date
from functools import cached_property, partial
from tempfile import TemporaryFile
from typing import IO, Literal

from pydantic import AwareDatetime

from lakewright.collectors.datakiosk.query import Query, Window
from lakewright.collectors.records import STATE, LakeRecords, Message, Record, raw_path
from lakewright.errors import ServiceError, StorageError, UsageError
from lakewright.limits import MIB
from lakewright.storage.base import Storage

FOLDER = f"{STATE}/datakiosk"
KEY_NAMES = ("accountId", "queryId")

State = Literal["waiting", "staged", "stored", "no data", "superseded", "failed", "cancelled"]

_TABLE = re.compile(r"[a-z][a-z0-9_]{0,99}")
_STEM = re.compile(r"(.+)_(\d{4}-\d\d-\d\d)_(\d{4}-\d\d-\d\d)")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
RESULT_BYTES = 4096 * MIB
"""Below what one upload to S3 can carry."""
_CHUNK_BYTES = 64 * MIB  # A staged file is read back whole.


class Request(Message):
    """A query to submit, with the account, table and name under which its result is stored."""

    account_id: str
    table: str
    name: str
    query: str
    is_final: bool | None = None
    """A schedule asks for this window for the last time."""

    @classmethod
    def of(
        cls, account_id: str, query: Query, table: str | None = None, name: str | None = None
    ) -> "Request":
        table, name = table or query.subject, name or query.fingerprint
        if not _TABLE.fullmatch(table):
            raise UsageError(
                "is not a table's name", table, "Use up to 100 of a-z, 0-9 and _, a letter first."
            )
        if not _NAME.fullmatch(name):
            raise UsageError("is not a query's name", name, "Use up to 64 letters, digits, - and _.")
        return cls(account_id=account_id, table=table, name=name, query=query.text)

    @cached_property
    def stem(self) -> str:
        """The name and the window: what the name of the result's file starts with."""
        window = Query.parse(self.query).window
        return f"{self.name}_{window.start}_{window.end}" if window else self.name

    def over(self, window: Window, is_final: bool | None = None) -> "Request":
        """Return the same request for other dates."""
        query = Query.parse(self.query).over(window).text
        return Request.model_validate(self.model_dump() | {"query": query, "is_final": is_final})


class Queue(Record):
    """An account's requests that wait their turn, as Amazon limits how many queries may be open."""

    requests: tuple[Request, ...] = ()
    last_query_id: str | None = None
    """The query that was sent last."""


class Page(Record):
    account_id: str
    query_id: str
    query: str
    table: str
    stem: str
    """The query's name and its window: as `Request.stem` gives them."""
    submitted: AwareDatetime
    """When the first page was asked for. Of two answers for one window, the later one counts."""
    first_query_id: str
    number: int = 1
    previous_query_id: str | None = None
    next_query_id: str | None = None
    state: State = "waiting"
    document_id: str | None = None
    rows: int = 0
    chunks: int | None = None
    """In how many files its document is staged. None until it is."""
    is_final: bool | None = None
    path: str | None = None
    """Where its document is in the lake: in raw/, or outside it for an error document."""
    error: str | None = None

    @property
    def key(self) -> str:
        return f"{self.account_id}/{self.query_id}"

    @property
    def window_key(self) -> str:
        return f"{self.account_id}/{self.table}/{self.stem}"


def queues(storage: Storage) -> LakeRecords[Queue]:
    """Return the lake's queues, by account."""
    return LakeRecords(storage, f"{FOLDER}/queues", Queue)


def window_in(stem: str, name: str) -> Window | None:
    """Return a stem's window, if it has one and this name."""
    found = _STEM.fullmatch(stem)
    return Window(*map(date.fromisoformat, found.group(2, 3))) if found and found[1] == name else None


class TooLargeError(ServiceError):
    """A result's pages do not fit into one file."""


class _Published(Record):
    submitted: AwareDatetime
    pages: int
    """How many of the window's names may have rows in the table. Version 0.2.0 wrote a file for each page."""


class Results:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._published = LakeRecords(storage, f"{FOLDER}/windows", _Published)

    def stage(self, page: Page, document: IO[bytes]) -> int:
        """Keep a page's document until the last page has come, and return its number of chunks."""
        document.seek(0)
        chunks = 0
        for chunk in iter(partial(document.read, _CHUNK_BYTES), b""):
            self._storage.write(_chunk_path(page, chunks), chunk)
            chunks += 1
        return chunks

    def discard(self, page: Page) -> None:
        """Delete all that is staged of a page's result."""
        self._storage.clear(_staging(page))

    def stems(self, account_id: str, table: str) -> list[str]:
        """List the stems of the results that were published to a table."""
        return [key.rpartition("/")[2] for key in self._published.keys(f"{account_id}/{table}")]

    def has_rows(self, window_key: str) -> bool:
        published = self._published.get(window_key)
        return published is not None and published.pages > 0

    def has_begun(self, page: Page) -> bool:
        """Say whether this page's result may be in raw/ already."""
        published = self._published.get(page.window_key)
        return published is not None and published.submitted == page.submitted

    def publish(self, pages: Sequence[Page]) -> bool:
        """Replace the window's rows with these pages, unless a later answer is there. It can be repeated."""
        last = pages[-1]
        before = self._published.get(last.window_key)
        if before and before.submitted > last.submitted:
            return False
        names = max(1, before.pages if before else 0)
        try:
            with TemporaryFile() as whole:
                self._join(pages, whole)
                self._published.put(last.window_key, _Published(submitted=last.submitted, pages=names))
                self._storage.upload(result_path(last), whole)
        except OSError as error:
            raise StorageError(f"Cannot join the pages in the temporary folder: {error.strerror}") from error
        if names > 1:
            for number in range(2, names + 1):
                # A run keeps the rows of a deleted file, but takes away those of an emptied one.
                self._storage.write(result_path(last, number), b"")
            self._published.put(last.window_key, _Published(submitted=last.submitted, pages=1))
        return True

    def _join(self, pages: Sequence[Page], whole: IO[bytes]) -> None:
        for page in pages:
            chunk: bytes | None = b"\n"
            for path in (_chunk_path(page, number) for number in range(page.chunks or 0)):
                chunk = self._storage.read(path)
                if chunk is None:
                    raise StorageError("is missing", path, "Cancel the query, and submit it again.")
                if whole.tell() + len(chunk) > RESULT_BYTES:
                    problem = f"The result holds more than the limit of {RESULT_BYTES // MIB:,} MiB"
                    raise TooLargeError(problem, fix="Ask for shorter windows.")
                whole.write(chunk)
            if chunk and not chunk.endswith(b"\n"):
                whole.write(b"\n")


def result_path(page: Page, number: int = 1) -> str:
    return raw_path(f"{page.table}/account={page.account_id}", f"{page.stem}_page{number}", "jsonl")


def _staging(page: Page) -> str:
    return f"{FOLDER}/staging/{page.account_id}/{page.first_query_id}"


def _chunk_path(page: Page, number: int) -> str:
    return f"{_staging(page)}/{page.number}-{number}"
