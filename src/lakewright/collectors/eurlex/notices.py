"""Download and check notices, and record which are stored or owed and how far the feed has been read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from http import HTTPStatus
from typing import IO
from urllib.parse import quote, unquote

from lxml import etree
from pydantic import AwareDatetime

from lakewright.collectors.client import CutOffError, HttpClient, RefusedError
from lakewright.collectors.eurlex.feed import CELLAR_ID, Item
from lakewright.collectors.records import STATE, LakeRecords, Record, Records, raw_path
from lakewright.errors import ServiceError, UsageError
from lakewright.limits import MIB
from lakewright.storage.base import Storage

FOLDER = f"{STATE}/eurlex"
MISSING_DAYS = 30
"""For how long a work that Cellar does not find is asked for again, in case it is only late."""
NOTICE_BYTES = 256 * MIB

# A branch notice has one language, and there is none for a work that was never put into it.
_HEADERS = {"Accept": "application/xml;notice=tree"}
_CELEX = re.compile(r"[0-9CE][0-9A-Z()/_-]{3,63}")
_GONE = (HTTPStatus.NOT_FOUND, HTTPStatus.GONE)
_SUBJECTS = ("WORK", "DOSSIER", "EVENT", "AGENT")


class NoticeRecord(Record):
    cellar_id: str
    created: str | int
    """When it was stored. Nothing reads it, so a table from another harvester may have it in any form."""
    updated: AwareDatetime | None = None
    """The last change that the stored notice is known to include."""


class _Owed(Record):
    reason: str


class _Missing(Record):
    since: date


class _Bookmark(Record):
    resume_on: date
    is_followed: bool = False
    """A run without dates has resumed from it. From then on, a window given by hand may not skip days."""


def is_held(records: Records[NoticeRecord], item: Item) -> bool:
    """Say whether an item's notice is stored, with its last announced change."""
    record = None if item.retry else records.get(item.cellar_id)
    if record is None:
        return False
    return item.updated is None or (record.updated is not None and record.updated >= item.updated)


class HarvestState:
    """The records of held, owed and missing notices, and the bookmark from which the next window starts."""

    def __init__(self, storage: Storage, records: Records[NoticeRecord] | None = None) -> None:
        self.records = records or LakeRecords(storage, f"{FOLDER}/held", NoticeRecord)
        self._storage = storage
        self._owed = LakeRecords(storage, f"{FOLDER}/owed", _Owed)
        self._missing = LakeRecords(storage, f"{FOLDER}/missing", _Missing)
        self._bookmarks = LakeRecords(storage, FOLDER, _Bookmark)

    def window(self, start: date | None, end: date | None) -> tuple[date, date]:
        """Return the first and last day to read. They default to the bookmark and to today."""
        bookmark = self._bookmarks.get("bookmark")
        first = start or (bookmark.resume_on if bookmark else _today() - timedelta(days=1))
        last = end or _today()
        if first > last:
            fix = "Swap the dates." if start and end else "Give both dates."
            raise UsageError(f"The window starts on {first}, after its end on {last}", fix=fix)
        return first, last

    def open_window(self, start: date, resumes: bool) -> None:
        """Bookmark the start of a lake's first window, so that one which is cut short is read again."""
        bookmark = self._bookmarks.get("bookmark")
        if bookmark is None or (resumes and not bookmark.is_followed):
            resume_on = min(start, _today())
            self._bookmarks.put("bookmark", _Bookmark(resume_on=resume_on, is_followed=resumes))

    def close_window(self, start: date, end: date) -> None:
        """Move the bookmark to the window's last day, which may not be over yet, unless that skips days."""
        bookmark, last_day = self._bookmarks.get("bookmark") or _Bookmark(resume_on=start), min(end, _today())
        leaves_a_gap = start > (bookmark.resume_on if bookmark.is_followed else _today())
        if bookmark.resume_on < last_day and not leaves_a_gap:
            self._bookmarks.put("bookmark", bookmark.model_copy(update={"resume_on": last_day}))

    def owed(self) -> list[str]:
        """List the Cellar ids whose last download failed."""
        return list(filter(CELLAR_ID.fullmatch, self._owed.keys()))

    def to_retry(self) -> list[Item]:
        """List the owed and the missing works, in the order of their ids."""
        cellar_ids = {*self.owed(), *filter(CELLAR_ID.fullmatch, self._missing.keys())}
        return [Item(cellar_id=each, retry=True) for each in sorted(cellar_ids)]

    def record_missing(self, cellar_id: str) -> bool:
        """Record that Cellar does not find a work, and say whether that is news. If not, it is not owed."""
        missing = self._missing.get(cellar_id)
        if missing is None:
            self._missing.put(cellar_id, _Missing(since=_today()))
        elif (_today() - missing.since).days < MISSING_DAYS:
            self._storage.delete([self._owed.path(cellar_id)])
        else:
            self.stop_retrying([cellar_id])
        return missing is None

    def record_failure(self, cellar_id: str, reason: str) -> None:
        self._owed.put(cellar_id, _Owed(reason=reason))

    def record_download(self, item: Item) -> None:
        earlier = None if item.updated else self.records.get(item.cellar_id)
        created = datetime.now(UTC).isoformat(timespec="seconds")
        updated = earlier.updated if earlier else item.updated
        self.records.put(
            item.cellar_id, NoticeRecord(cellar_id=item.cellar_id, created=created, updated=updated)
        )
        self.stop_retrying([item.cellar_id])

    def stop_retrying(self, cellar_ids: Iterable[str]) -> None:
        self._storage.delete(kind.path(each) for each in cellar_ids for kind in (self._owed, self._missing))


def _today() -> date:
    return datetime.now(UTC).date()


def celex_number(text: str) -> str:
    number = unquote(text).strip().upper().removeprefix("CELEX:")
    if not _CELEX.fullmatch(number):
        raise UsageError("is not a CELEX number", text, "One looks like 32016R0679.")
    return number


@dataclass(frozen=True)
class Downloader:
    client: HttpClient
    base_url: str
    storage: Storage
    state: HarvestState

    def by_cellar_id(self, item: Item) -> bool:
        """Store a work's notice. If Cellar does not find it, fail the first time, and later return False."""
        try:
            self._download(f"cellar/{item.cellar_id}", item.cellar_id)
        except RefusedError as refusal:
            if refusal.status not in _GONE or self.state.record_missing(item.cellar_id):
                raise
            return False
        self.state.record_download(item)
        return True

    def by_celex(self, number: str) -> None:
        try:
            cellar_id = self._download(f"celex/{quote(number, safe='')}", None)
        except RefusedError as refusal:
            if refusal.status == HTTPStatus.NOT_FOUND:
                refusal.amend(fix="Check the CELEX number.")
            raise
        self.state.record_download(Item(cellar_id=cellar_id))

    def _download(self, resource: str, wanted: str | None) -> str:
        def store(body: IO[bytes]) -> str:
            cellar_id = (_subject_id(body) or wanted or "").lower()
            if not CELLAR_ID.fullmatch(cellar_id):
                raise ServiceError("The notice does not give its Cellar id")
            if wanted not in (None, cellar_id):
                raise ServiceError(f"The reply is the notice of another work, {cellar_id}")
            self.storage.upload(raw_path("eurlex", cellar_id, "xml"), body)
            return cellar_id

        url = f"{self.base_url}/resource/{resource}"
        return self.client.request(
            "GET", url, store, most_bytes=NOTICE_BYTES, headers=_HEADERS, params={"language": "eng"}
        )


def _subject_id(body: IO[bytes]) -> str:
    """Return the Cellar id of a notice's subject. All of it is parsed, part by part, to detect a cut."""
    if _root_name(body) != "NOTICE":
        raise ServiceError("The reply is not a NOTICE, but perhaps an error page or a bot challenge")
    body.seek(0)
    ids: dict[str, str] = {}
    tags = (*_SUBJECTS, "EMBEDDED_NOTICE", "EXPRESSION", "MANIFESTATION")
    try:
        for _, part in etree.iterparse(body, tag=tags, resolve_entities=False):
            if part.getparent() is part.getroottree().getroot():
                ids.setdefault(part.tag, part.findtext("URI/IDENTIFIER", "").strip())
            part.clear()
    except etree.XMLSyntaxError:
        raise CutOffError("The notice is cut off, or is not well-formed XML") from None
    subject = next((name for name in _SUBJECTS if name in ids), None)
    if subject is None:
        raise ServiceError("The NOTICE describes no work")
    return ids[subject]


def _root_name(body: IO[bytes]) -> str | None:
    try:
        _, root = next(etree.iterparse(body, events=("start",), resolve_entities=False))
    except (etree.XMLSyntaxError, StopIteration):
        return None
    return str(root.tag)
