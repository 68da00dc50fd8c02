"""The settings of a lake. The descriptions feed the JSON Schema that editors use."""

import codecs
import re
from datetime import timedelta
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from lakewright.schema.names import MetadataName
from lakewright.schema.partitions import PartitionField
from lakewright.schema.types import Scalar
from lakewright.settings.date_formats import check_date_format
from lakewright.settings.durations import Duration, Interval
from lakewright.settings.formats import Format, Mode, SoughtColumn
from lakewright.zones import check_path_pattern


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"{name!r} is not a known text encoding") from None
    return codecs.lookup(name).name


def _known_timezone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a known time zone, such as Europe/Berlin or UTC") from None


def _one_character(text: str) -> str:
    character = "\t" if text in ("\\t", "tab") else text
    if len(character) != 1 or not character.isascii() or character in "\r\n\0":
        raise ValueError("must be one ASCII character, and no line break")
    return character


def _delimiter(text: str) -> str:
    if not text or re.search(r"[\r\n\0]", text):
        raise ValueError("must be one or more characters, and no line break")
    return "\t" if text in ("\\t", "tab") else text


def _column_name(name: str) -> str:
    if name != name.lower() or not re.fullmatch(r"[^\s.,;{}()=]+", name) or len(name.encode()) > 255:
        raise ValueError(
            f"{name!r} must be in lower case, without spaces or any of .,;{{}}()=, within 255 bytes"
        )
    if name.startswith("_source_"):
        raise ValueError("names that start with _source_ are reserved")
    return name


def _as_list(given: object) -> object:
    return [given] if isinstance(given, str) else given


Character = Annotated[str, AfterValidator(_one_character)]
TypeName = Annotated[str, AfterValidator(lambda name: str(Scalar.parse(name)))]


class Expectation(BaseModel):
    """A Great Expectations rule. Keys other than `type` and `on_fail` are its own arguments."""

    model_config = ConfigDict(frozen=True, extra="allow", use_attribute_docstrings=True)

    type: str
    """The expectation's name, such as expect_column_values_to_be_unique."""
    on_fail: Literal["hold", "quarantine", "warn"] = "hold"
    """Hold the table back, quarantine the incoming rows that fail, or only say so."""

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class TableSettings(BaseModel):
    """How one table is read, typed and kept."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    format: Format | None = None
    """The files' format. By default it goes by their content."""
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    """The encoding of text files, such as cp1252."""
    delimiter: Annotated[str, AfterValidator(_delimiter)] | None = None
    """The character or characters between cells."""
    quote: Literal[""] | Character | None = None
    """The character around quoted cells, or "" if cells are never quoted."""
    header_row: Annotated[int, Field(ge=0, strict=True)] | None = None
    """The line or worksheet row that holds the header, counted from 1; 0 if there is none."""
    columns: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    """Names for the columns of files without a header. A first row that spells them is a header."""
    widths: tuple[Annotated[int, Field(gt=0, strict=True)], ...] = ()
    """The widths of the columns of fixed-width records, in characters."""
    sheets: tuple[str, ...] | None = None
    """The worksheets to read, hidden or not. By default, every visible one that holds data."""
    row_tag: str | None = None
    """The XML element that is one row, or the JSON key that holds the rows; $ for none."""
    headers: dict[SoughtColumn, tuple[str, ...]] = {}
    """More header texts by which to find the columns of a skill-profile workbook."""
    null_values: tuple[str, ...] | None = None
    """Texts that are null in every column. They replace the built-in placeholders."""
    decimal_mark: Literal[".", ","] | None = None
    """The mark before a number's fraction."""
    date_formats: tuple[Annotated[str, AfterValidator(check_date_format)], ...] = ()
    """Date layouts in strptime's notation, such as %d/%m/%y, tried before the built-in ones."""
    day_first: bool | None = None
    """Whether 01/02/2024 is the first of February."""
    timezone: Annotated[str, AfterValidator(_known_timezone)] | None = None
    """The zone of times that have no offset, such as Europe/Berlin. They are then stored in UTC."""
    exclude: tuple[str, ...] = ()
    """Patterns of files in raw/ that are not sources, such as *.pdf."""
    path_columns: Annotated[str, AfterValidator(check_path_pattern)] | None = None
    """Makes columns of each file's path below the table's folder, as "stock_{day}.csv" does."""
    combine_sheets: bool = False
    """Whether all worksheets feed this table, with the column _source_sheet."""
    metadata: tuple[MetadataName, ...] = ()
    """Adds the columns _source_line, _source_sheet and _loaded_at."""
    infer_types: bool = True
    """False keeps every column as text."""
    header_style: Literal["safe", "minimal"] = "safe"
    """How headers become column names."""
    rename: dict[str, Annotated[str, AfterValidator(_column_name)]] = {}
    """New names for columns. The keys are cleaned names."""
    types: dict[str, TypeName] = {}
    """Athena type names for columns. The keys are names after rename."""
    drop: tuple[str, ...] = ()
    """Columns to leave out. Their values reach neither quarantine nor a report."""
    mask: dict[str, Literal["hash", "redact"]] = {}
    """Columns whose values are replaced before anything is stored: by a keyed hash, or by ***."""
    partition_by: tuple[
        Annotated[str, AfterValidator(lambda text: str(PartitionField.parse(text)))], ...
    ] = ()
    """What names the folders of the curated table: columns, or year(column), month(column) or day(column)."""
    table_format: Literal["folders", "iceberg"] = "folders"
    """Plain folders under curated/, or an Iceberg table under iceberg/, which has a history."""
    keep_history: Duration = timedelta(days=7)
    """How far back an Iceberg table can be queried, such as 7d or 12h."""
    mode: Mode = "append"
    """Keep the rows of every file ever loaded, of the files now in raw/, or of the newest file.

    For skill-profile workbooks the default is latest.
    """
    key: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()
    """The columns that identify a record. The table then holds the newest row of each."""
    order_by: str | None = None
    """The column that says which row of a key is the newest. Ties go by the files' order, then by line."""
    delete_when: Annotated[
        dict[str, Annotated[tuple[str, ...], BeforeValidator(_as_list), Field(min_length=1)]],
        Field(max_length=1),
    ] = {}
    """A column with a value, or a list of values. A newest row that has one removes its key."""
    history: bool = False
    """Also publish <table>_history, with each version of each key. It needs order_by."""
    on_new_column: Literal["add", "refuse"] = "add"
    """What to do with a file that brings a column which the table lacks."""
    on_duplicate_file: Literal["skip", "load"] = "skip"
    """What to do with a copy of a loaded file. load also admits files whose rows overlap."""
    on_overwrite: Literal["check", "replace", "add"] = "check"
    """What new content under a loaded name does in append. check replaces, unless that looks like a loss."""
    expect_every: Interval | None = None
    """The longest time between deliveries, such as 1d or 26h. After it, the table is late."""
    max_bad_rows: Annotated[float, Field(ge=0, le=1)] = 0.1
    """The share of bad rows above which a file with more than 5 of them is refused."""
    expectations: tuple[Expectation, ...] = ()
    """Quality rules, judged on the table as it would be after the run."""
    engine: Literal["duckdb", "spark"] = "duckdb"
    """What runs a model's SQL, in its own dialect."""

    @property
    def quarantines_failures(self) -> bool:
        """Whether an expectation may send incoming rows to quarantine."""
        return any(each.on_fail == "quarantine" for each in self.expectations)

    @property
    def secret_columns(self) -> tuple[str, ...]:
        """The columns whose values must reach neither quarantine nor a report."""
        return (*self.drop, *self.mask)

    @property
    def partition_columns(self) -> list[str]:
        """The columns that `partition_by` names, with or without a transform."""
        return [PartitionField.parse(each).column for each in self.partition_by]


MODEL_SETTINGS = ("engine", "expectations", "keep_history", "partition_by", "table_format", "types")
"""The settings that apply to a model. The others are about files."""


class Settings(BaseModel):
    """The settings of a Lakewright lake."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    defaults: TableSettings = TableSettings()
    """Settings for all tables."""
    tables: dict[str, TableSettings] = {}
    """Settings by table name. They take precedence over the defaults."""

    @property
    def hashes(self) -> bool:
        """Whether any table hashes a column, and so needs the mask key."""
        return any("hash" in each.mask.values() for each in (self.defaults, *self.tables.values()))

    def of(self, *tables: str) -> TableSettings:
        """Lay the named tables' own settings over the defaults, later ones on top.

        `drop` and `mask` add up, so that a table's own list cannot publish what the defaults hide.
        """
        merged = self.defaults
        for own in (self.tables[table] for table in dict.fromkeys(tables) if table in self.tables):
            changes = {key: getattr(own, key) for key in own.model_fields_set}
            changes["drop"] = tuple(dict.fromkeys(merged.drop + own.drop))
            changes["mask"] = merged.mask | own.mask
            merged = merged.model_copy(update=changes)
        return merged
