"""The two sheets of a skill-profile workbook: each column's known headers, and its usual place."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lakewright.read.locate.rows import kind
from lakewright.settings.formats import PROFILE_SKILLS, PROFILES, SoughtColumn

LEVELS: tuple[SoughtColumn, ...] = ("junior", "specialist", "expert", "senior", "principal")


def is_code(text: str) -> bool:
    return len(text.split()) == 1 and any(map(str.isdigit, text))


def is_words(text: str) -> bool:
    return kind(text) == "text"


def shape(key: str) -> str:
    """Replace each digit by 9 and each word by a, so that SKILL_0018 and LANG_0020 compare equal."""
    return re.sub(r"[^\W\d_]+", "a", re.sub(r"\d", "9", key))


def _is_level(text: str) -> bool:
    return bool(re.fullmatch(r"\s*\d+\s*", text)) or kind(text) == "placeholder"


@dataclass(frozen=True)
class Field:
    name: SoughtColumn
    letter: str
    """Its column in the usual layout."""
    fits: Callable[[str], bool]
    headers: Sequence[str]
    """The most specific first. Case, spacing and punctuation do not count."""

    @property
    def position(self) -> int:
        return ord(self.letter) - ord("A")


@dataclass(frozen=True)
class Layout:
    worksheet: str
    table: str
    header_row: int
    key: Field
    label: Field
    """The profile's name. Every row needs it, and the key."""
    details: Sequence[Field]

    @property
    def fields(self) -> list[Field]:
        return [self.key, self.label, *self.details]


def _described(subject: str) -> list[str]:
    return [f"{subject} Description EN", f"{subject} Description", "Description EN", "Description"]


PROFILE_SHEET = Layout(
    "Mapping SSP",
    PROFILES,
    header_row=3,
    key=Field(
        "profile_id", "B", is_code, ["Profile ID", "Skill Profile ID", "SSP ID", "Job Profile ID", "ID"]
    ),
    label=Field(
        "name",
        "C",
        is_words,
        [
            "Profile Name EN",
            "Profile Name",
            "Skill Profile Name",
            "SSP Name",
            "Name EN",
            "Name",
            "Skill Profile",
            "Skill Profiles",
            "Job Profile",
            "Profile",
        ],
    ),
    details=[
        Field("description", "E", is_words, _described("Profile")),
        Field("family", "Q", is_words, ["Family", "Job Family", "Profile Family"]),
        Field("cluster", "R", is_words, ["Cluster", "Job Cluster", "Profile Cluster"]),
    ],
)
SKILL_SHEET = Layout(
    "Skill Profiles",
    PROFILE_SKILLS,
    header_row=11,
    key=Field("skill_id", "F", is_code, ["Skill-ID", "ID"]),
    label=Field(
        "profile_name", "E", is_words, ["Skill-Profiles", "Skill Profile", "Profile Name", "Profile"]
    ),
    details=[
        Field("category", "G", is_words, ["Skill-Category", "Category"]),
        Field("skill_name", "J", is_words, ["Skillname EN", "Skill Name", "Skill"]),
        Field("description", "K", is_words, _described("Skill")),
        *(
            Field(level, letter, _is_level, [level, f"{level} level", f"level {level}"])
            for level, letter in zip(LEVELS, "LMNOP", strict=True)
        ),
    ],
)
