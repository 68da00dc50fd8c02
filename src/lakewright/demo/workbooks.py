"""Two workbooks: a stock count laid out for people to read, and job profiles with their skills."""

import io
import zipfile
from collections.abc import Sequence
from datetime import date
from random import Random

from openpyxl import Workbook
from openpyxl.worksheet.worksheet import Worksheet
from openpyxl.xml.constants import XLSM, XLSX

from lakewright.demo.orders import PRICES

_DEPOTS = ("North", "South", "East", "West")
_PROFILES = (
    ("00089-00", "Process Manager", "Keeps the way we work written down and measured.", "CF", "POQ"),
    ("00104-00", "Quality Auditor", "Checks that what was promised is what is done.", "CF", "POQ"),
    ("00212-00", "Transition & Implementation Manager", "Takes a new service into daily use.", "SV", "DEL"),
    ("00347-00", "Security Operator", "Watches the alarms and answers them.", "IT", "OPS"),
    ("00351-01", "Data Engineer", "Turns dropped files into tables.", "IT", "DEV"),
)
_SKILLS = (
    ("LANG_0018", "Languages", "English", "Holds meetings and writes reports in English."),
    ("SKILL_00020", "Professional", "Process modelling", "Draws who does what, and in which order."),
    ("SKILL_00131", "Professional", "Risk assessment", "Weighs what could go wrong against its cost."),
    ("SKILL_00504", "Professional", "Configuration management", "Knows what runs where, and since when."),
)


def stock_workbook(chance: Random) -> bytes:
    book = Workbook()
    book.remove(book.worksheets[0])
    _fill_counts(book.create_sheet("Counts"), chance)
    _fill_depots(book.create_sheet("Depots"), chance)
    return _save_macro_enabled(book)


def _fill_counts(sheet: Worksheet, chance: Random) -> None:
    """A title, a header of two rows with merged cells, and codes whose zeros are only a format."""
    sheet.append(["Stock count, first quarter (made-up data)"])
    sheet.append([])
    sheet.append(["Item Code", "Product", "Depot", "On Hand", None, None])
    sheet.append([None, None, None, "Jan", "Feb", "Mar"])
    for cells in ("A3:A4", "B3:B4", "C3:C4", "D3:F3"):
        sheet.merge_cells(cells)
    for code, product in enumerate(PRICES, start=41):
        for depot in _DEPOTS:
            sheet.append([code, product, depot, *(chance.randint(0, 250) for _ in range(3))])
            sheet.cell(sheet.max_row, 1).number_format = "00000"


def _fill_depots(sheet: Worksheet, chance: Random) -> None:
    sheet.append(["Depot", "Opened", "Floor Area", "Heated?"])
    for depot in _DEPOTS:
        opened = date(chance.randint(2005, 2022), chance.randint(1, 12), 1)
        sheet.append([depot, opened, chance.randint(4_000, 20_000) / 10, chance.random() < 0.5])


def skill_workbook(chance: Random) -> bytes:
    book = Workbook()
    book.remove(book.worksheets[0])
    profiles = book.create_sheet("Mapping SSP")
    profiles["B1"] = "Job profiles (made-up data)"
    _write(
        profiles, 3, "BCEQR", [("Profile ID", "Profile Name", "Description", "Family", "Cluster"), *_PROFILES]
    )

    skills = book.create_sheet("Skill Profiles")
    skills["E1"], skills["E3"] = "Skills by profile (made-up data)", "Levels run from 0, not needed, to 3."
    header = ("Skill-Profiles", "Skill-ID", "Skill-Category", "Skillname EN", "Skill Description EN")
    rows: list[tuple[str | int, ...]] = [(*header, "Junior", "Specialist", "Expert", "Senior", "Principal")]
    for _, name, *_ in _PROFILES:
        for skill in _SKILLS:
            rows.append((name.upper(), *skill, *sorted([0, 3, *(chance.randint(0, 3) for _ in range(3))])))
    _write(skills, 11, "EFGJKLMNOP", rows)
    return _save_macro_enabled(book)


def _write(sheet: Worksheet, top: int, letters: str, rows: Sequence[Sequence[str | int]]) -> None:
    for number, row in enumerate(rows, top):
        for letter, value in zip(letters, row, strict=True):
            sheet[f"{letter}{number}"] = value


def _save_macro_enabled(book: Workbook) -> bytes:
    """Excel opens an .xlsm only if its content type says that it is one."""
    saved, changed = io.BytesIO(), io.BytesIO()
    book.save(saved)
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(changed, "w") as new:
        for name in old.namelist():
            content = old.read(name).replace(XLSX.encode(), XLSM.encode())
            new.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return changed.getvalue()
