"""The six mutations. They use no transactions, so the order of their writes keeps the table consistent."""

from collections.abc import Mapping
from typing import Any
from unicodedata import category

from lakewright.profiles import journal
from lakewright.profiles.api import views
from lakewright.profiles.api.errors import ConflictError, NotFoundError, RequestError
from lakewright.profiles.api.views import View
from lakewright.profiles.items import (
    BY_API,
    DIGEST,
    LEVELS,
    Item,
    Key,
    Provenance,
    baseline_of,
    name_fault,
    profile_fault,
    skill_fault,
    to_item,
)
from lakewright.profiles.table import ProfileTable

Given = Mapping[str, Any]

_INVISIBLE = ("Zs", "Zl", "Zp", "Cc", "Cf")  # Unicode's spaces, line breaks, controls and format characters


class Mutations:
    def __init__(self, table: ProfileTable) -> None:
        self._table = table

    def create_profile(self, given: Given, with_skills: bool) -> View:
        key = _profile_key(given)
        _refuse(name_fault(given["Name"]) or _blank_fault(given, "ProfileID", "Name"))
        return self._profile_view(self._create(key, given), with_skills)

    def update_profile(self, given: Given, with_skills: bool) -> View:
        key = _profile_key(given)
        if "Name" in given:
            _refuse(name_fault(given["Name"]) or _blank_fault(given, "Name"))
        return self._profile_view(_update(self._table, self._existing(key), given), with_skills)

    def delete_profile(self, given: Given, with_skills: bool) -> View:
        """Delete a profile's skills and then the profile, so that a call which broke off can be repeated."""
        key = _profile_key(given)
        journal.record_deletions(self._table, [self._existing(key)])
        skills = self._delete_skills(key)
        profile = self._delete(key)
        skills += self._delete_skills(key)  # Those that were added meanwhile.
        return views.profile_with_skills(profile, skills if with_skills else ())

    def create_skill(self, given: Given, _with_profiles: bool) -> View:
        key, given = _skill_key(given), _with_skill_name(given, is_required=True)
        _refuse(_blank_fault(given, "ID", "SkillName") or _level_fault(given))
        self._existing(key.profile)
        skill = self._create(key, given)
        if profile := self._table.get(key.profile):
            return _skill_view(profile, skill)
        self._table.delete_all([key])  # The profile was deleted meanwhile.
        raise NotFoundError

    def update_skill(self, given: Given, _with_profiles: bool) -> View:
        key, given = _skill_key(given), _with_skill_name(given, is_required=False)
        _refuse(_blank_fault(given, "SkillName") or _level_fault(given))
        skill = _update(self._table, self._existing(key), given)
        return _skill_view(self._table.get(key.profile), skill)

    def delete_skill(self, given: Given, _with_profiles: bool) -> View:
        key = _skill_key(given)
        journal.record_deletions(self._table, [self._existing(key)])
        return _skill_view(self._table.get(key.profile), self._delete(key))

    def _existing(self, key: Key) -> Item:
        return _found(self._table.get(key))

    def _create(self, key: Key, given: Given) -> Item:
        """Write a new item. In the place of a deleted one it keeps that one's digest, as an edit would."""
        levels = () if key.is_profile else map((given.get("Levels") or {}).get, LEVELS)
        provenance = Provenance(BY_API, journal.digest_at_deletion(self._table, key))
        item = to_item(key, (*map(given.get, key.texts), *levels)) | provenance.attributes()
        if not self._table.add(item):
            raise ConflictError(f"The {key} exists already.")
        journal.record_creation(self._table, key)
        return item

    def _delete(self, key: Key) -> Item:
        return _found(self._table.delete_if(key, "attribute_exists(ID)"))

    def _delete_skills(self, profile: Key) -> list[Item]:
        skills = [item for item in self._table.partition(profile.id) if Key.of(item) != profile]
        journal.record_deletions(self._table, skills, with_profile=True)
        self._table.delete_all(map(Key.of, skills))
        return skills

    def _profile_view(self, profile: Item, with_skills: bool) -> View:
        return views.profile_with_skills(
            profile, self._table.partition(Key.of(profile).id) if with_skills else ()
        )


def _found(item: Item | None) -> Item:
    if not item:
        raise NotFoundError
    return item


def _skill_view(profile: Item | None, skill: Item) -> View:
    return views.skill_profile(skill, [views.profile_skill(profile, skill)] if profile else [])


def _profile_key(given: Given) -> Key:
    _refuse(profile_fault(given["ProfileID"]))
    return Key.of_profile(given["ProfileID"])


def _skill_key(given: Given) -> Key:
    key = Key(given["ProfileID"], given["ID"])
    _refuse(skill_fault(key))
    return key


def _with_skill_name(given: Given, *, is_required: bool) -> Given:
    """Return the input with its SkillName, which the original's inputs call Name."""
    names = [given[field] for field in ("SkillName", "Name") if field in given]
    if not names and not is_required:
        return given
    texts = set(names) - {None}
    if len(texts) != 1 or "" in texts:
        raise RequestError("A skill needs one name, given as SkillName or as Name.")
    return {**given, "SkillName": texts.pop()}


def _blank_fault(given: Given, *fields: str) -> str | None:
    """Say which of these fields shows nothing. Only new values are checked, so old items can be mended."""
    for field in fields:
        if field in given and all(category(each) in _INVISIBLE for each in given[field]):
            return f"{field} must not be blank"
    return None


def _level_fault(given: Given) -> str | None:
    levels = given.get("Levels") or {}
    negative = next((name for name, level in levels.items() if level is not None and level < 0), None)
    return negative and f"the level {negative} must not be negative"


def _refuse(fault: str | None) -> None:
    if fault:
        raise RequestError(f"{fault[0].upper()}{fault[1:]}.")


def _update(table: ProfileTable, old: Item, given: Mapping[str, Any]) -> Item:
    """Change the given fields in one conditional write, so that concurrent edits of others are not lost.

    Only the schema's own names reach the expression, and every value is a parameter.
    """
    key = Key.of(old)
    changes = {f"#{name}": _typed("S", given[name]) for name in key.texts if name in given}
    if "Levels" in given:
        levels = dict.fromkeys(LEVELS) if given["Levels"] is None else given["Levels"]
        changes |= {f"#Levels.#{name}": _typed("N", levels[name]) for name in LEVELS if name in levels}
        if "M" not in old.get("Levels", {}):
            _add_levels(table, key)
    if not changes:
        return old
    values = {f":{path.rpartition('#')[2]}": value for path, value in changes.items() if value}
    assignments = [f"{path} = :{path.rpartition('#')[2]}" for path, value in changes.items() if value]
    # Note what an unmarked item held, or the next load could not tell an edit from old data.
    if not any(Provenance.of(old)):
        assignments.append(f"{DIGEST} = if_not_exists({DIGEST}, :baseline)")
        values[":baseline"] = {"S": str(baseline_of(old))}
    clauses = {"SET": assignments, "REMOVE": [path for path, value in changes.items() if not value]}
    update = " ".join(f"{verb} {', '.join(parts)}" for verb, parts in clauses.items() if parts)
    names = {name: name[1:] for path in changes for name in path.split(".")}
    return _found(
        table.update_if(key, update, "attribute_exists(ID)", values, ExpressionAttributeNames=names)
    )


def _add_levels(table: ProfileTable, key: Key) -> None:
    condition = "attribute_exists(ID) AND NOT attribute_type(#Levels, :map)"
    values: Item = {":none": {"M": {}}, ":map": {"S": "M"}}
    table.update_if(
        key, "SET #Levels = :none", condition, values, ExpressionAttributeNames={"#Levels": "Levels"}
    )


def _typed(kind: str, value: str | int | None) -> dict[str, str] | None:
    return None if value is None else {kind: str(value)}
