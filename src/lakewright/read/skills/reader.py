"""Read a skill-profile workbook, joining each skill to its profile by name."""

import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import pyarrow as pa

from lakewright.diagnostics import Code
from lakewright.errors import SourceError
from lakewright.read.excel.grid import Book
from lakewright.read.excel.guards import Allowance, refusing_damage
from lakewright.read.sheet import RowError, RowErrors, Sheet, Source
from lakewright.read.skills.layouts import PROFILE_SHEET, SKILL_SHEET, Layout
from lakewright.read.skills.listing import Listing
from lakewright.schema.names import identity
from lakewright.settings.formats import SKILL_PROFILES


def holds_profiles(book: Book) -> bool:
    return all(_worksheet(book, layout) for layout in (PROFILE_SHEET, SKILL_SHEET))


def read(book: Book, source: Source, allowance: Allowance) -> Iterator[Sheet]:
    source.recognise(SKILL_PROFILES)
    format = f"{SKILL_PROFILES} ({book.format})"
    profiles = _listing(book, PROFILE_SHEET, source, allowance)
    directory, faults = _check_profiles(profiles)
    if not directory:
        raise SourceError(Code.NO_PROFILES(f'sheet "{PROFILE_SHEET.worksheet}"'))
    yield profiles.sheet(profiles.columns, faults, format)

    skills = _listing(book, SKILL_SHEET, source, allowance)
    owners, faults = _join_skills(skills, directory)
    details = {name: values for name, values in skills.columns.items() if name != SKILL_SHEET.label.name}
    yield skills.sheet({"profile_id": owners, **details}, faults, format)


def _worksheet(book: Book, layout: Layout) -> str | None:
    names = (sheet.name for sheet in book.worksheets)
    return next((name for name in names if identity(name) == identity(layout.worksheet)), None)


def _listing(book: Book, layout: Layout, source: Source, allowance: Allowance) -> Listing:
    name = _worksheet(book, layout)
    if name is None:
        raise SourceError(Code.PROFILE_SHEET_MISSING(sheet=layout.worksheet, format=SKILL_PROFILES))
    try:
        with refusing_damage():
            return Listing(name, book.grid(name), layout, source.settings_of_table(layout.table), allowance)
    except SourceError as error:
        raise SourceError(replace(error.diagnostic, place=f'sheet "{name}"')) from error


def _check_profiles(profiles: Listing) -> tuple[dict[str, str], RowErrors]:
    """Return the profiles' names by id, and the bad rows. Of rows that share an id, the first is kept."""
    faults: RowErrors = {}
    firsts: dict[str, int] = {}
    directory = {}
    for index, profile_id, name in profiles.keyed(faults):
        if (first := firsts.setdefault(profile_id.strip(), index)) == index:
            directory[profile_id] = name
        else:
            faults[index] = RowError("profile_id", Code.KEY_REPEATED(line=profiles.line(first)))
    return directory, faults


def _join_skills(skills: Listing, directory: dict[str, str]) -> tuple[pa.Array, RowErrors]:
    """Return each row's profile id, and the rows that cannot be joined."""
    namesakes: dict[str, list[str]] = {}
    for profile_id, name in directory.items():
        namesakes.setdefault(_normalised(name), []).append(profile_id)

    @cache
    def profiles_named(name: str) -> list[str]:
        alike = namesakes.get(_normalised(name), [])
        return [each for each in alike if directory[each] == name] or alike

    faults: RowErrors = {}
    firsts: dict[tuple[str, str], int] = {}
    owners: list[str | None] = [None] * len(skills.columns["skill_id"])
    for index, skill_id, name in skills.keyed(faults):
        found = profiles_named(name)
        if len(found) != 1:
            code = Code.PROFILE_NAME_REPEATED if found else Code.UNKNOWN_PROFILE
            faults[index] = RowError("profile_id", code(sheet=PROFILE_SHEET.worksheet))
        elif skill_id == found[0]:
            faults[index] = RowError("skill_id", Code.KEY_OF_ITS_PROFILE())
        elif (first := firsts.setdefault((found[0], skill_id.strip()), index)) != index:
            faults[index] = RowError("skill_id", Code.KEY_REPEATED(line=skills.line(first)))
        else:
            owners[index] = found[0]
    return pa.array(owners, pa.string()), faults


def _normalised(name: str) -> str:
    """Normalise a name's case and spacing. Punctuation stays, as C# is not C++."""
    return "".join(unicodedata.normalize("NFKC", name).upper().casefold().split())
