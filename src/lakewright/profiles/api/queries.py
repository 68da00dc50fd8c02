"""getProfile, listProfiles and getSkill, with their filter and their page tokens."""

import hmac
import json
import operator
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from lakewright.batching import batched
from lakewright.errors import ServiceError
from lakewright.profiles.api import limits, views
from lakewright.profiles.api.errors import NotFoundError, RequestError
from lakewright.profiles.api.views import View
from lakewright.profiles.items import KEY_BYTES, RESERVED, Item, Key, fits_a_key, profile_fault, text_in
from lakewright.profiles.table import ProfileTable, TableDescription, describe

_READERS = 8
_OF_ANY_VALUE: dict[str, Callable[[str | None, Any], bool]] = {"eq": operator.eq, "ne": operator.ne}
_OF_A_TEXT: dict[str, Callable[[str, Any], bool]] = {
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
    "between": lambda text, ends: ends[0] <= text <= ends[1],
    "beginsWith": str.startswith,
    "contains": operator.contains,
    "notContains": lambda text, part: part not in text,
}

_VERSION = "1"

_INDEX_READS = 5
_FILTERED_READ = 1000
_HOPS = 250
_LAST_ID = "\U0010ffff" * (KEY_BYTES // 4)


class Queries:
    def __init__(self, table: ProfileTable) -> None:
        self._table = table

    @cached_property
    def _description(self) -> TableDescription:
        return describe(self._table)

    def get_profile(self, arguments: Mapping[str, Any], with_skills: bool) -> View:
        key = Key.of_profile(arguments["ProfileID"])
        if profile_fault(key.id):
            raise NotFoundError
        items = list(self._table.partition(key.id)) if with_skills else self._profile(key.id)
        for item in items:
            if Key.of(item) == key:
                return views.profile_with_skills(item, items)
        raise NotFoundError

    def list_profiles(self, arguments: Mapping[str, Any], with_skills: bool) -> View:
        wanted, limit = Filter(arguments.get("filter")), _page_size(arguments.get("limit"))
        index = self._description.profile_index
        tokens = PageTokens(
            self._description.identity, f"listProfiles {index} {json.dumps(wanted.conditions)}"
        )
        start = tokens.start(arguments.get("nextToken"))
        if wanted.profile_id is not None and not start:
            found = ProfilePage(list(filter(wanted.admits, self._profile(wanted.profile_id))), None)
        elif index:
            found = scan_index(self._table, index, start, wanted, limit)
        else:
            found = scan_partitions(self._table, start, wanted, limit)
        whole = self._with_skills(found.profiles) if with_skills else map(views.fields, found.profiles)
        page, end = list(views.within_a_page(whole)), found.end
        if len(page) < len(found.profiles):
            end = index_key(found.profiles[len(page) - 1])
        return {"items": page, "nextToken": tokens.after(end) if end else None}

    def get_skill(self, arguments: Mapping[str, Any], with_profiles: bool) -> View:
        skill_id = arguments["ID"]
        tokens = PageTokens(self._description.identity, f"getSkill {skill_id}")
        start = tokens.start(arguments.get("nextToken"))
        size = limits.PROFILES_OF_A_SKILL if with_profiles else 1
        # One too many, so that the last page is known to be the last.
        skills = self._occurrences(skill_id, start, size + 1)
        described = skills or (self._occurrences(skill_id, None, 1) if start else [])
        if not described:
            raise NotFoundError
        taken, page = skills[:size], []
        if with_profiles:
            profiles = self._table.get_all(Key.of(skill).profile for skill in taken)
            pairs = [(profiles[key], skill) for skill in taken if (key := Key.of(skill).profile) in profiles]
            page = list(views.within_a_page(views.profile_skill(*pair) for pair in pairs))
            if len(page) < len(pairs):
                taken = taken[: taken.index(pairs[len(page)][1])]
        token = tokens.after(Key.of(taken[-1]).attributes()) if len(taken) < len(skills) else None
        return views.skill_profile(described[0], page) | {
            "ProfileID": None,
            "Levels": None,
            "nextToken": token,
        }

    def _profile(self, profile_id: str) -> list[Item]:
        item = None if profile_fault(profile_id) else self._table.get(Key.of_profile(profile_id))
        return [item] if item else []

    def _with_skills(self, profiles: Sequence[Item]) -> Iterator[View]:
        """Yield each profile with its skills, reading a few at a time, as the page may fill up early."""

        def complete(profile: Item) -> View:
            return views.profile_with_skills(profile, self._table.partition(Key.of(profile).id))

        with ThreadPoolExecutor(_READERS, "lakewright-skills") as readers:
            for some in batched(profiles, _READERS):
                yield from list(readers.map(complete, some))

    def _occurrences(self, skill_id: str, start: Item | None, most: int) -> list[Item]:
        if not self._description.skill_index:
            fix = "Add a global index with the partition key ID that projects all attributes."
            raise ServiceError("it has no index on ID", self._table.name, fix)
        if not fits_a_key(skill_id):
            return []
        items = self._table.items(
            "query",
            IndexName=self._description.skill_index,
            KeyConditionExpression="ID = :id",
            ExpressionAttributeValues={":id": {"S": skill_id}},
            Limit=most,
            **({"ExclusiveStartKey": start} if start else {}),
        )
        skills = (item for item in items if Key.of(item).profile_id not in (skill_id, *RESERVED))
        return list(islice(skills, most))


def _page_size(limit: int | None) -> int:
    """Return the page size. A larger limit is lowered, not refused: the original counted skills too."""
    if limit is not None and limit < 1:
        raise RequestError("limit must be at least 1.")
    return min(limit or limits.PROFILES_LISTED, limits.PROFILES_LISTED)


class Filter:
    """The filter of listProfiles, with the meaning that DynamoDB gives its operators.

    It is applied here, so that no client's text comes near an expression. DynamoDB would charge for the
    filtered items anyway. Python orders text by code point, which is the order of its UTF-8 bytes.
    """

    def __init__(self, given: Mapping[str, Mapping[str, Any] | None] | None) -> None:
        self.conditions = [
            (field, name, operand)
            for field, operators in sorted((given or {}).items())
            for name, operand in sorted((operators or {}).items())
            if operand is not None or name in _OF_ANY_VALUE
        ]
        for field, name, ends in self.conditions:
            if name == "between" and (len(ends) != 2 or None in ends or ends[0] > ends[1]):
                raise RequestError(f"between on {field} takes two texts, the lower one first.")

    @property
    def profile_id(self) -> str | None:
        """The one profile that can match, if the filter names it."""
        return next((each[2] for each in self.conditions if each[:2] == ("ProfileID", "eq")), None)

    def admits(self, item: Item) -> bool:
        return all(_holds(text_in(item, field), name, operand) for field, name, operand in self.conditions)


def _holds(text: str | None, name: str, operand: Any) -> bool:
    if name in _OF_ANY_VALUE:
        return _OF_ANY_VALUE[name](text, operand)
    return name == "notContains" if text is None else _OF_A_TEXT[name](text, operand)


@dataclass(frozen=True)
class PageTokens:
    """Makes and checks nextToken: a key in a listing, signed so that only an issued token is accepted."""

    secret: str
    listing: str
    """A token is good for this listing only."""

    def after(self, key: Item) -> str:
        place = json.dumps({name: value["S"] for name, value in key.items()}, separators=(",", ":"))
        return self._signed(urlsafe_b64encode(place.encode()).decode())

    def start(self, token: str | None) -> Item | None:
        if not token:
            return None
        place = token.partition(".")[0]
        if not hmac.compare_digest(token.encode(), self._signed(place).encode()):
            raise RequestError("This nextToken was not issued for this query. Start again without one.")
        return {name: {"S": text} for name, text in json.loads(urlsafe_b64decode(place)).items()}

    def _signed(self, place: str) -> str:
        seal = hmac.digest(
            self.secret.encode(), json.dumps([_VERSION, self.listing, place]).encode(), "sha256"
        )
        return f"{place}.{seal[:16].hex()}"


@dataclass(frozen=True)
class ProfilePage:
    profiles: list[Item]
    end: Item | None
    """The key from which to go on, if the table has more."""


def scan_index(
    table: ProfileTable, index: str, start: Item | None, wanted: Filter, limit: int
) -> ProfilePage:
    """Find the next profiles in the profile index. One more is read, to tell whether this page is last."""
    onward = {"ExclusiveStartKey": start} if start else {}
    size = _FILTERED_READ if wanted.conditions else limit + 1
    done = start and Key.of(start)  # If it was renamed since, the index has it further on.
    profiles: list[Item] = []
    for page in islice(table.pages("scan", IndexName=index, Limit=size, **onward), _INDEX_READS):
        profiles += (
            item
            for item in page["Items"]
            if (key := Key.of(item)).is_profile and key != done and wanted.admits(item)
        )
        if len(profiles) > limit:
            return ProfilePage(profiles[:limit], index_key(profiles[limit - 1]))
    return ProfilePage(profiles, page.get("LastEvaluatedKey"))


def scan_partitions(table: ProfileTable, start: Item | None, wanted: Filter, limit: int) -> ProfilePage:
    """Find the next profiles without an index: read one key of each partition, and jump to its end."""
    keys: list[Key] = []
    for _ in range(_HOPS if wanted.conditions else limit):
        onward = {"ExclusiveStartKey": Key.of(start)._replace(id=_LAST_ID).attributes()} if start else {}
        found = table.request("scan", Limit=1, ProjectionExpression="ProfileID, ID", **onward)["Items"]
        start = found[0] if found else None
        if not start:
            break
        keys.append(Key.of(start).profile)
    items = table.get_all(keys)
    profiles = [items[key] for key in keys if key in items and wanted.admits(items[key])]
    return ProfilePage(profiles[:limit], index_key(profiles[limit - 1]) if len(profiles) > limit else start)


def index_key(profile: Item) -> Item:
    """Return a profile's key in the index."""
    return {name: profile[name] for name in ("ProfileID", "ID", "Name") if "S" in profile.get(name, {})}
