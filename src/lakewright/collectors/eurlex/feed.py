"""Read Cellar's notification feed, a page at a time."""

import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from typing import IO, Annotated, Literal, NamedTuple

from lxml import etree
from pydantic import AwareDatetime, StringConstraints

from lakewright.collectors.client import CutOffError, HttpClient
from lakewright.collectors.records import Message
from lakewright.errors import ServiceError
from lakewright.limits import MIB
from lakewright.words import counted

CELLAR = "https://publications.europa.eu"
PAGE_BYTES = 32 * MIB
CELLAR_ID = re.compile(r"^[0-9a-z][0-9a-z-]{0,63}$")
"""In practice a UUID. It is safe within a path."""

_DAY = timedelta(days=1)
_REQUEST = "{http://publications.europa.eu/rss/notificationRequest}"
_ENTRY = "{http://publications.europa.eu/rss/notificationEntry}"

Skip = Literal["not legal", "malformed"]


class Item(Message):
    """A work whose notice is wanted."""

    cellar_id: Annotated[str, StringConstraints(pattern=CELLAR_ID.pattern)]
    updated: AwareDatetime | None = None
    """When it last changed, if the feed tells of a change and not only of its creation."""
    retry: bool | None = None
    """An earlier download failed, so it is fetched whatever is on record."""


@dataclass
class FeedChanges:
    """The works that some pages of the feed announce as changed or deleted, each work once."""

    items: dict[str, Item] = field(default_factory=dict)
    deleted: set[str] = field(default_factory=set)
    skipped: Counter[Skip] = field(default_factory=Counter)

    def want(self, item: Item) -> None:
        earlier = self.items.get(item.cellar_id, item)
        updated = max(filter(None, (earlier.updated, item.updated)), default=None)
        self.items[item.cellar_id] = earlier.model_copy(update={"updated": updated})
        self.deleted.discard(item.cellar_id)

    def drop(self, cellar_id: str) -> None:
        self.items.pop(cellar_id, None)
        self.deleted.add(cellar_id)


class _Page(NamedTuple):
    entries: list[etree._Element]
    has_more: bool


@dataclass
class Feed:
    client: HttpClient
    base_url: str
    start: date
    end: date
    keep_all: bool = False

    def read_page(self, number: int, into: FeedChanges) -> bool:
        """Add a page's entries, and say whether another page follows."""
        # Cellar's window ends as its endDate begins, so the day after is asked for.
        after = min(self.end, date.max - _DAY) + _DAY
        page = self.client.request(
            "GET",
            f"{self.base_url}/webapi/notification/ingestion",
            lambda body: _parsed(body, number),
            most_bytes=PAGE_BYTES,
            headers={"Accept": "application/rss+xml"},
            params={"startDate": self.start, "endDate": after, "wemiClasses": "work", "page": number},
        )
        for entry in page.entries:
            if not _text(entry, "date").startswith(str(after)):
                self._add(entry, into)
        return page.has_more

    def _add(self, entry: etree._Element, into: FeedChanges) -> None:
        cellar_id = _text(entry, "cellarId").lower().removeprefix("cellar:")
        change = _text(entry, "type").lower()
        if not CELLAR_ID.fullmatch(cellar_id):
            into.skipped["malformed"] += 1
        elif change == "delete":
            into.drop(cellar_id)
        elif not (self.keep_all or _has_celex(entry)):
            into.skipped["not legal"] += 1
        else:
            into.want(Item(cellar_id=cellar_id, updated=None if change == "create" else _change_time(entry)))


def malformed_items_error(malformed: int) -> ServiceError:
    return ServiceError(f"Left out {counted(malformed, 'feed item')} with no usable Cellar id")


def _parsed(body: IO[bytes], number: int) -> _Page:
    parser = etree.XMLParser(resolve_entities=False)
    try:
        channel = etree.parse(body, parser).find("channel")
    except etree.XMLSyntaxError:
        raise CutOffError(f"Page {number} of the feed is cut off, or is not XML") from None
    more = "" if channel is None else channel.findtext(f"{_REQUEST}moreEntries", "").strip().lower()
    if channel is None or more not in ("true", "false"):
        raise ServiceError(f"The reply is not page {number} of the notification feed")
    entries = channel.findall("item")
    # Either would have the reader go on for ever.
    if channel.findtext(f"{_REQUEST}page", str(number)).strip() != str(number):
        raise ServiceError(f"The feed answered with another page than {number}")
    if more == "true" and not entries:
        raise ServiceError(f"Page {number} of the feed is empty, but promises more")
    return _Page(entries, more == "true")


def _text(entry: etree._Element, name: str) -> str:
    return entry.findtext(f"{_ENTRY}{name}", "").strip()


def _has_celex(entry: etree._Element) -> bool:
    return any((each.text or "").strip().startswith("celex:") for each in entry.iter(f"{_ENTRY}identifier"))


def _change_time(entry: etree._Element) -> datetime:
    """Return the time of a change, or now if it is unreadable, so that the notice is downloaded again."""
    try:
        moment = datetime.fromisoformat(_text(entry, "date"))
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        return datetime.now(UTC)
