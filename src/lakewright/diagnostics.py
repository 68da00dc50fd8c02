"""Everything that a run can say about a file, a row or a table: as data, and worded here alone.

Calling a code makes a diagnostic, as in `Code.TOO_MANY_CELLS(found=5, columns=4)`. Other code goes by its
`code` and `values`, never by its text. A value that quotes a user's cells has a name that ends in `example`
or `examples`, so that it can be blanked.

Beside Python's own format specs there are `count NOUN`, `list`, `list N` (at most N) and `MiB`.
"""

import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum, unique
from string import Formatter
from typing import Any, Self

from lakewright.limits import MIB
from lakewright.words import counted, listed

_BLANK = "…"


@dataclass(frozen=True)
class Diagnostic:
    code: str
    text: str
    place: str | None = None
    fix: str | None = None
    values: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @classmethod
    def of_text(cls, text: str) -> Self:
        """Wrap what was stored as bare text, before diagnostics had codes."""
        return cls("unknown", text)

    def __str__(self) -> str:
        """Word it as a clause, for a note or for the reason of a quarantined row."""
        return "; ".join(filter(None, (": ".join(filter(None, (self.place, self.text))), self.fix)))

    @property
    def sentence(self) -> str:
        """Word it as sentences, for an error."""
        where = f"{self.place}: " if self.place else ""
        return " ".join(filter(None, (f"{where}{self.text.rstrip('.')}.", self.fix)))

    def is_a(self, *codes: "Code") -> bool:
        return any(self.code == code.key for code in codes)

    def within(self, outer: str | None, separator: str = ", ") -> Self:
        """Put a wider place, such as a file or a sheet, before its own."""
        return replace(self, place=separator.join(filter(None, (outer, self.place))) or None)

    def naming(self, lake: str) -> "Diagnostic":
        """Put a lake's address into the commands of its fix. It is not stored, as a lake can move."""
        code = Code.__members__.get(self.code.upper())
        if code and "lake" in self.values:
            with suppress(KeyError):  # An earlier release gave this code other values.
                return code(self.place, **{**self.values, "lake": shlex.quote(lake)})
        return self

    def without_examples(self) -> "Diagnostic":
        """Blank what it quotes of a user's cells. If its code is unknown, that is all of its text."""
        code = Code.__members__.get(self.code.upper())
        values = {
            name: ([_BLANK] if isinstance(value, list) else _BLANK)
            if name.endswith(("example", "examples"))
            else value
            for name, value in self.values.items()
        }
        try:
            blanked = code(self.place, **values) if code else Code.WITHHELD()
        except KeyError:  # An earlier release gave this code other values.
            return Code.WITHHELD()
        return blanked if self.fix else replace(blanked, fix=None)


class _Wording(Formatter):
    def format_field(self, value: Any, format_spec: str) -> Any:
        match format_spec.split(" ", 1):
            case ["count", noun]:
                return counted(value, noun)
            case ["list", *most]:
                return listed(value, *map(int, most))
            case ["MiB"]:
                return f"{value // MIB:,} MiB"
        return format(value, format_spec)


_word = _Wording().format
_FORGET = "To remove those, use lakewright forget."
_UNPACK = "Unpack it into the raw zone."
_SPLIT = "Split it, or save it as CSV."
_EXPORT_AGAIN = "Export or copy the file again."
_CORRECT = (
    "correct the line and run again, or if the column is really text, set `types: {{{column}: string}}`"
)
_IF_RENAMED = (
    "If they are one, set `rename: {{{column}: {dropped}}}`. "
    "If not, name the new column under drop or mask, or under types to publish it."
)
_ACCEPT = "lakewright run {lake} --accept {file_argument}"
_FORGET_OTHER = "lakewright forget {lake} {other_argument}"


def _setting(line: str) -> str:
    return f"{line}    # in lakewright.yaml, under tables, {{table}}"


def _ways_out(*ways: tuple[str, str], lead: str = "Choose one:") -> str:
    """Word a fix as a choice, with each command or setting on a line of its own."""
    return lead + "".join(f"\n{when}:\n    {line}" for when, line in ways)


_KEY = "If a column identifies a record, keep the newest row of each", _setting("key: [{key}]")
_LATEST = (
    "If each file is the whole table, keep only the last and drop all other rows",
    _setting("mode: latest"),
)
_PATH_COLUMNS = "If each is a snapshot to keep, make its name a column", _setting("path_columns: {pattern}")
_OVERWRITE = _ways_out(
    ("If it is meant to replace them", _ACCEPT),
    ("If each content under this name is a new delivery", _setting("on_overwrite: add")),
    ("If new content always replaces the old", _setting("on_overwrite: replace")),
)


@unique
class Code(Enum):
    """Each code with its text and its fix. The fix of an error is a sentence, and of a note a clause."""

    def __init__(self, text: str, fix: str = "") -> None:
        self.key, self.text, self.fix = self.name.lower(), text, fix

    def __call__(self, place: str | None = None, /, **values: Any) -> Diagnostic:
        return Diagnostic(
            self.key, _word(self.text, **values), place, _word(self.fix, **values) or None, values
        )

    WITHHELD = "the reason is withheld, as it may quote a column that is now dropped"

    # ---- Files that are refused: their packing and format

    UNREADABLE = "cannot be read: {cause}"
    READER_FAILED = "could not be read, because of an unexpected {error}"
    VANISHED = "vanished while it was being read"
    CHANGED_WHILE_READ = "changed while it was being read", "Run again once it is complete."
    NAME_NOT_UTF8 = "its name is not valid UTF-8", "Rename it."
    NAME_HAS_DOUBLE_SLASH = "its key has two slashes in a row", "Rename it."
    UNKNOWN_FORMAT = (
        "is {kind}, not delimited text, a workbook, Parquet, JSON or XML",
        "{advice}. If it holds no data, name it in `exclude`.",
    )
    FORMAT_DIFFERS = (
        "is {kind}, but `format` is {format}",
        "Remove that setting, or name the file in `exclude`.",
    )
    UNPACKS_TOO_FAR = (
        "unpacks to more than {limit:MiB}, the limit for a file of its size",
        "If it is genuine, unpack it into the raw zone.",
    )
    TOO_MANY_MEMBERS = "holds more than {limit:,} files, the limit for an archive", _UNPACK
    PACKED_TOO_DEEPLY = "holds archives nested too deeply", _UNPACK
    ENCRYPTED_ZIP = "is an encrypted zip archive", "Pack it again without a password."
    UNSUPPORTED_ZIP = (
        "uses a zip feature that cannot be read ({cause})",
        "Pack it again with ordinary (deflate) compression.",
    )
    MEMBER_REPEATED = "holds two versions of {member}, which could double its rows", _UNPACK
    MEMBER_IS_LINK = "skipped, as it is a link or a device, and not a file"
    DAMAGED_ARCHIVE = "is a damaged or cut-off {packing} file ({cause})", "Replace it with a complete copy."

    # ---- Encodings

    BINARY_DATA = "holds binary data, not text", "If it is text, set `encoding`."
    INVALID_BYTES = (
        "holds bytes that are not valid {encoding}",
        "Correct them, or set `encoding` to the file's real one.",
    )
    ENCODING_GUESSED = (
        "read as {encoding}, a best guess, which gives {example!r}",
        "set `encoding` if letters look wrong",
    )

    # ---- Delimited text

    LINE_TOO_LONG = "a row is longer than the limit of {limit:MiB}", "Shorten or remove it."
    TOO_MANY_COLUMNS = (
        "has more than {limit:,} columns, which is the limit",
        "If the delimiter was mistaken, set `delimiter`.",
    )
    SHORT_ROWS_PADDED = "{rows:,} rows lack their last cells, which are read as empty"
    TOO_MANY_CELLS = "too many cells: {found} for {columns} columns"
    TOO_FEW_CELLS = "too few cells: {found} for {columns} columns"
    TOO_FEW_CELLS_TO_PAD = (
        "too few cells: {found} for {columns} columns, and padding could expose a dropped column"
    )
    STRAY_QUOTE = "a quote is out of place, so the cells cannot be told apart"
    NOT_LINED_UP = "a value runs across the edge of its column", "set `widths` if the columns touch"
    FIXED_WIDTH = (
        "its lines all have {length:,} characters and no delimiter, so they look like fixed-width records",
        "Set `widths` and `columns`, or only `columns` if each line is one value.",
    )
    SPACE_IN_DOUBT = (
        "its lines have words and a value between spaces, which may be columns or one text",
        "Set `delimiter: ' '` for columns, or give `columns` one name to keep each line whole.",
    )
    SPACES_KEPT = (
        "read as one column, though every line has the same number of words",
        "Set `delimiter: ' '` if the spaces part columns.",
    )
    CUT_OFF_ROW = "the file ends in the middle of this row"
    COMMENT_LINE = "a comment line"

    # ---- Finding the table in a sheet

    HEADER_ROW_EMPTY = "header_row is {row}, but that row is empty", "Correct header_row."
    HEADER_TOO_SHORT = (
        "every row has one cell more than the header, so the names cannot be matched to columns",
        "Add the missing name, or quote the values that hold the delimiter.",
    )
    DROPPED_NAME_BESIDE_HEADER = (
        "a row beside its header names a dropped column, so it may be part of the header",
        "Set header_row to the row that names the columns.",
    )
    NO_HEADER = "no header was found, so the columns are col0, col1, ... (set `columns`, or header_row)"
    COLUMNS_DO_NOT_FIT = (
        "its rows have {found:count cell}, but `columns` has {names:count name}",
        "Correct `columns`, or move the file to a folder of its own.",
    )
    HEADER_MISSING = (
        "it has no header, but the columns of table {table} have names",
        "Add the header, or set `columns` to their names in the file's order.",
    )
    ROWS_ABOVE_HEADER_ROW = "skipped {rows:count row} above header_row"
    TITLES_SKIPPED = "skipped {rows:count row} of titles above the table"
    TITLES_QUOTED = "skipped {rows:count row} of titles above the table: {examples}"
    TITLES_OF_A_SERIES = "skipped {rows:count row} of titles above the table, such as {examples}"
    HEADER_ROWS_JOINED = "joined {rows} header rows (set header_row to use only one)"
    HEADER_IN_DOUBT = (
        "line {line} may be the header, but so may another line",
        "Set header_row to the line that names the columns.",
    )
    MORE_SET_ASIDE = (
        "it holds several tables, and {others:count row} would be set aside to publish {rows:,}",
        "Save each table on its own, or set header_row to read one, or `sheets` to skip a sheet.",
    )
    SIDE_BY_SIDE = (
        "it seems to hold two tables side by side, with the empty column {column} between them",
        "Save each table on its own, or set header_row to read them as one, or `sheets` to skip a sheet.",
    )
    SQL_SCRIPT = (
        "it is an SQL script, not a table",
        "Load it into its database and export each table as CSV, or set `delimiter` if it is delimited text.",
    )
    EMPTY_HEADER_CELL = "left out an empty header cell that no row has"
    ROW_NAMES = "the header has no name for the first column, which is read as col0"
    TABLE_ABOVE = (
        "set aside {rows:count row} above the table, from line {line}",
        "header_row can choose another table",
    )
    TABLE_BELOW = "a second table starts on line {line} and is set aside", "header_row can choose it"
    SECOND_TABLE = "part of a second table, which has another header"
    ABOVE_TABLE = "a row above the table's header"
    HEADING_ROW = "a heading between the rows"
    TOTAL_ROW = "a row of totals"
    WRONG_TOTAL_ROW = "a row of totals that do not add up"
    BALANCE_ROW = "a balance of a statement"
    FOOTNOTE = "a footnote below the table"

    # ---- Workbooks

    NOT_A_WORKBOOK = "it is not a workbook", "Check the format setting."
    UNSUPPORTED_WORKBOOK = "it is {kind}, which is not supported", "Open it, and save it as .xlsx or CSV."
    PAGE_WITHOUT_TABLE = (
        "is an HTML page that is not mainly a table, such as a login page or an error",
        "Download the data again, or copy its table into a workbook.",
    )
    ZIP_WITHOUT_WORKBOOK = "it is a zip archive that holds no workbook"
    OFFICE_FILE_WITHOUT_WORKBOOK = (
        "it is an Office file that holds no workbook, such as a Word document or an email"
    )
    DAMAGED_WORKBOOK = (
        "the workbook is damaged or cut off ({cause})",
        "Open it in Excel and save it again, or fetch it anew.",
    )
    ENCRYPTED_WORKBOOK = "the workbook is encrypted", "Save a copy without a password."
    WORKBOOK_UNPACKS_TOO_FAR = "the workbook unpacks to more than the limit of {limit:MiB}", _SPLIT
    WORKBOOK_TOO_MUCH_TEXT = "the cells' text comes to more than the limit of {limit:MiB}", _SPLIT
    WORKBOOK_TOO_MANY_CELLS = (
        "the workbook has more than {limit:,} cells, the limit for a file of its size",
        _SPLIT,
    )
    WORKBOOK_TOO_MANY_PARTS = "the workbook has more than the limit of {limit:,} parts"
    WORKBOOK_PART_TOO_LARGE = "the part {part} is past the limit of {limit:MiB}"
    SHEET_TOO_LARGE = (
        "the cells are spread over {rows:,} rows and {columns:,} columns, which is past the limit",
        "Delete any stray cells far from the table, or save it as CSV.",
    )
    CELL_TOO_LONG = "a cell is longer than the limit of {limit:MiB}"
    NO_SUCH_SHEET = "the workbook has no sheet {missing}, only {sheets}", "Correct the `sheets` setting."
    HIDDEN_SHEETS = "skipped the hidden {noun} {sheets} (`sheets` can name any to read)"
    SHEET_OF_TEXT = 'skipped the sheet "{sheet}" as a page of text (`sheets` can name it to be read)'
    SHEET_WITHOUT_DATA = "skipped, as it has no rows of data"
    SHEET_ENDS_ABOVE_HEADER = "skipped, as it ends above header_row"
    ERROR_CELL = "1 error cell is null, in {cell}"
    ERROR_CELLS = "{count:,} error cells are null, the first in {cell}"
    EMPTY_FORMULAS = "formulas with an empty or no saved value are null: {count:,}, the first in {cell}"
    UNSAVED_FORMULA_ABOVE_DATA = "the formula in {cell}, above the data, has no saved value"
    UNSAVED_FORMULA = "the formula in {cell} has no saved value", "open the workbook in Excel and save it"

    # ---- Parquet

    DAMAGED_PARQUET = "the Parquet file is damaged, encrypted or cut off", _EXPORT_AGAIN
    PARQUET_UNPACKS_TOO_FAR = (
        "its values come to more than {limit:MiB}, the limit for a Parquet file of its size",
        "If it is genuine, split it into several files.",
    )
    BINARY_AS_HEX = "column {column} holds bytes that are not text, so they are written in hexadecimal"
    UNKNOWN_PERIOD = (
        "column {column} holds pandas periods of the frequency {frequency}, which are stored as mere counts",
        "Convert it with `.dt.start_time` or `.astype(str)`.",
    )
    BINARY_AMONG_TEXT = (
        "column {column} holds text and then bytes that are not text",
        "Cast it to one of them.",
    )

    # ---- JSON and XML

    NESTED_TOO_DEEPLY = "values are nested more than {limit} levels deep"
    TOO_MANY_FIELDS = (
        "there are more than {limit:,} columns, counting nested fields",
        "If names are used as data, such as one key for each id, export a list of records.",
    )
    ROW_TOO_LARGE = "a row is larger than {limit:MiB}"
    JSON_ROW_TOO_LARGE = (
        "a row is larger than {limit:MiB}",
        "If the rows are in an array within it, set row_tag to that array's key.",
    )
    XML_ROW_TOO_LARGE = "a row is larger than {limit:MiB}", "Set row_tag to the element that is one row."
    JSON_BELOW_COMMENT = (
        "is JSON below a comment or a Markdown fence, which JSON does not allow",
        "Remove those lines, or set `format: csv` if it is delimited text.",
    )
    JSON_CUT_OFF = "the JSON is cut off: the file ends in the middle of a value", _EXPORT_AGAIN
    JSON_CORRUPT = "the JSON is corrupt: {cause}"
    INVALID_JSON = "not valid JSON: {cause}"
    JSON_ONE_ROW = "read as one row", "for a row per item, set row_tag: {path}"
    JSON_ROWS = "each item of {path} is a row", "row_tag can name another key, or $ for one row"
    JSON_OUTSIDE_ROWS = "left out what lies outside the rows: {paths:list 8}"
    JSON_NO_SUCH_KEY = "there is no array of rows under the key {key}", "Correct row_tag."
    JSON_ROW_LACKS_KEY = "it has no key {key}, which row_tag names"
    JSON_ARRAYS_UNNAMED = (
        "the rows are arrays without a header, so the columns are col0, col1, ...",
        "`columns` names them",
    )
    JSON_HALF_SURROGATE = "half of a surrogate pair is no character, so it is kept as its \\u escape"
    JSON_REPEATED_KEY = "an object repeats a key, so its later values are kept as <key>_2, <key>_3, ..."
    XML_EXTERNAL_ENTITY = (
        "the entity &{entity}; is external or not declared, and no external entity or DTD is loaded",
        "Put its text in its place.",
    )
    XML_ENTITIES_EXPAND = "the XML's entities expand to many times the size of the file"
    XML_WRONG_ENCODING = "the XML's encoding is wrong: {cause}", "Set the table's encoding."
    XML_CUT_OFF = "the XML is cut off: {cause}", _EXPORT_AGAIN
    XML_CORRUPT = "the XML is corrupt: {cause}"
    XML_NO_SUCH_ELEMENT = "there is no <{tag}> element, only {elements:list 8}", "Correct row_tag."
    XML_EXTERNAL_DTD = "its external DTD is not loaded"
    XML_ROWS = "each <{tag}> in <{parent}> is a row", "row_tag can name another element"
    XML_ONE_ROW = "<{tag}> is read as one row", "for finer rows, set row_tag: {inner}"
    XML_OUTSIDE_ROWS = (
        "left out what lies outside the rows: {elements:list 8}",
        "row_tag can name a wider row",
    )
    XML_MARKUP_ATTRIBUTES = "kept the text of the markup in <{tag}>, but not its attributes"
    NO_NOTICE = "there is no EUR-Lex NOTICE in it", "Set format: xml, or exclude the file."

    # ---- Skill-profile workbooks

    NO_PROFILES = "no row holds a profile"
    PROFILE_SHEET_MISSING = (
        'the workbook has no sheet "{sheet}", but `format` is {format}',
        "Restore the sheet's name, or name the file in `exclude`.",
    )
    PROFILE_COLUMN_TWICE = "columns {letters} could each be {column}", "Reword a header."
    PROFILE_COLUMN_MISSING = (
        "no header is known for {column}, and {cause}",
        'Head it "{header}", or give its header as headers: {{{column}: [...]}} for table {table}.',
    )
    PROFILE_COLUMNS_ASSUMED = (
        "took {columns:list 99}: the headers are not known, and the values fit these usual positions "
        "(`headers` can name them)"
    )
    PROFILE_COLUMNS_ABSENT = "no column {columns:list 99}, which is left null"
    KEY_MISSING = "it has no {key}"
    PROFILE_NAME_MISSING = "it has no profile name"
    KEY_REPEATED = "a duplicate of the key in row {line}"
    KEY_OF_ITS_PROFILE = "a duplicate of its profile's own key"
    UNKNOWN_PROFILE = 'an unknown profile on sheet "{sheet}"'
    PROFILE_NAME_REPEATED = 'more than one profile has that name on sheet "{sheet}"'

    # ---- Why a column has its type

    DECLARED = "declared"
    FIXED_BY_FORMAT = "fixed by the format"
    FIXED_BY_CONTRACT = "the contract"
    INFERENCE_OFF = "infer_types is off"
    EMPTY_COLUMN = "empty so far"
    BOOLEANS = "true or false"
    DATES = "dates"
    TIMESTAMPS = "dates with times"
    INTEGERS = "whole numbers"
    DECIMALS = "exact numbers with up to {scale} fraction digits"
    DOUBLES = "long fractions or exponents that all survive a double"
    TEXT = "text"
    IP_ADDRESSES = "they look like IP addresses"
    CODES = "a number would change codes such as {example!r}"
    BRACKETED_LABELS = (
        "nothing shows that {example!r} is a negative amount",
        "if it is one, set types to a number",
    )
    MIXED_OFFSETS = "{example!r} has an offset, and {other_example!r} has none", "set timezone"
    CODES_AMONG_NUMBERS = (
        "column {column} holds numbers, but {example!r} looks like a code",
        "to keep it as written, set `types: {{{column}: string}}`",
    )
    MIXED_UNITS = "{example!r} and {other_example!r} differ in unit", "give all its values one unit"
    TOO_MANY_DIGITS = (
        "no number type holds all its digits, past {limit}",
        "set types to double to round them",
    )
    STRAY_VALUES = (
        "{count:count stray value} among its {others} ({examples})",
        "correct them and run again, or if the column is really text, declare it `string` under types",
    )
    READ_UNLIKE_OTHER_FILES = "column {columns:list} is read {reading}, unlike in some other files"
    READ_LIKE_OTHER_FILES = (
        "column {columns:list} is read {reading}, as elsewhere in the table",
        "set {setting} otherwise",
    )

    # ---- Values that send their row to quarantine

    AMBIGUOUS_VALUE = "{example!r} can be read in more than one way", "set {setting}"
    NO_SINGLE_UTC_TIME = (
        "{example!r} in {timezone} is not exactly one time in UTC, as happens when the clocks change",
        "write its offset in the file",
    )
    WRONG_UNIT = "{example!r} is not in the column's unit ({unit})", _CORRECT
    WRONG_TYPE = "{example!r} does not fit {type}", _CORRECT
    RENAMED_COLUMNS_CLASH = "two columns are renamed to {column}, and both have a value"
    FAILED_EXPECTATION = "fails {expectation}"
    QUARANTINED_BEFORE_DROP = "set aside before a column was dropped"

    # ---- Files that are skipped or refused for what the lake already holds

    DUPLICATE = "it has the same content as {original}"
    OUTDATED_COPY = "it is a copy of {original} from before that was corrected"
    SUPERSEDED = "mode is latest and there is a later file"
    FORGOTTEN = "its content was forgotten"
    NAME_REUSED = (
        "a file of this name was loaded and then left raw/, and its rows are still kept",
        _OVERWRITE,
    )
    NAMED_AS_CORRECTION = (
        "is named as a correction of {other}, so adding it could double rows",
        _ways_out(("If it replaces that file", _FORGET_OTHER), ("If both count", _ACCEPT)),
    )
    NAMED_AS_VERSION = (
        "is named like {other} and has mostly the same ids in {column}, so adding it could double records",
        _ways_out(("If it replaces that file", _FORGET_OTHER), ("If both count", _ACCEPT)),
    )
    OVERLAP = (
        "{share} of its rows are also in {others:list 8} ({other_share}), so they would count twice",
        _ways_out(
            ("If it replaces {replaced:list}{loss}", _FORGET_OTHER),
            _KEY,
            _LATEST,
            _PATH_COLUMNS,
            ("If the rows really occur twice", _ACCEPT),
        ),
    )
    SMALL_OVERLAP = (
        "it repeats {about}{rows:count row} of {others:list 8}, which would count twice",
        _ways_out(_KEY, ("If the rows really occur twice", _ACCEPT), lead="Take them out, or choose one:"),
    )
    MEMBERS_OVERLAP = (
        "{share} of the rows of its member {member} are also in {first}, so they would count twice",
        _ways_out(
            ("If one is a new version of the other, leave out the old", _setting("exclude: [{exclude}]")),
            ("If a column identifies a record, keep the newest row of each", _setting("key: [COLUMN]")),
            ("If the rows really occur twice", _ACCEPT),
        ),
    )
    REPEATED_DELIVERY = (
        "has the same rows as {other} under another date, so they would count twice",
        _ways_out(
            _PATH_COLUMNS,
            _LATEST,
            ("If the other file has the wrong date", _FORGET_OTHER),
            ("If the rows really occur twice", _ACCEPT),
        ),
    )
    OVERWRITTEN_BY_FEWER_ROWS = (
        "has {rows:count row}, which would replace the {loaded:,} of {other}",
        _OVERWRITE,
    )
    OVERWRITTEN_BY_OTHER_RECORDS = (
        "has hardly any {column} of the {loaded:,} rows of {other} that it would replace",
        _OVERWRITE,
    )
    OVERWRITTEN_BY_LATER_RECORDS = (
        "has moved on in {column}, so records among its {loaded:,} old rows would be lost",
        _ways_out(
            ("If each export has only new rows, as a monthly statement does", _setting("on_overwrite: add")),
            (
                "If exports overlap, keep the older records and the newest row of each, with both",
                _setting("on_overwrite: add") + "\n    key: [{key}]",
            ),
            ("If it is a correction", _ACCEPT),
            ("If it is always the whole list", _setting("on_overwrite: replace")),
        ),
    )
    OVERWRITTEN_BY_DUPLICATE = (
        "now has the same content as {original}, so it would only take rows away",
        "To do that, forget it.",
    )
    NO_ROWS_TO_REPLACE_WITH = "has no rows, but would replace rows that are loaded", _FORGET
    NO_GOOD_ROWS = "none of its rows is good. {where}: {example}"
    NO_VALID_ROWS = "has no good rows, but would replace rows that are loaded", _FORGET
    CUT_OFF_REPLACEMENT = (
        "ends in the middle of a row, and its {rows:,} rows would replace {loaded:,}",
        "Copy it again. If it is whole, end it with a line break.",
    )
    LACKS_FORMAT = "lacks the sheets of a {noun}, but would replace one", _FORGET

    # ---- Files that are refused as they do not fit their table

    TOO_MANY_BAD_ROWS = (
        "{bad:,} of its {rows:,} rows are bad, more than max_bad_rows ({limit:g}) allows. {where}: {example}"
    )
    UNKNOWN_COLUMNS = (
        "most of its columns ({examples:list 5}) are unknown to table {table}",
        "Move it to a folder of its own, or name them under rename or types.",
    )
    TABLE_TOO_WIDE = "it would take table {table} past the limit of {limit:,} columns"
    NEW_COLUMN_REFUSED = (
        "it brings the new column {columns:list}, and on_new_column is refuse",
        "Name the column under types, rename or drop to admit it.",
    )
    MAY_HOLD_DROPPED_COLUMN = (
        "it lacks the dropped column {dropped} but brings {column}",
        _IF_RENAMED,
    )
    PATH_DOES_NOT_MATCH = (
        "its path does not match path_columns, {pattern!r}, in exactly one way",
        "Rename it, change the pattern, or name the file in `exclude`.",
    )
    SHEETS_SHARE_TABLE = "sheets {first!r} and {second!r} claim the same table name", "Rename one of them."
    SHEET_TABLE_TAKEN = (
        "sheet {sheet!r} and another folder claim the same table name, {table}",
        "Rename one of them.",
    )
    FORMAT_TABLE_FED = (
        "table {table} already comes from {sources:list}",
        "To replace it, forget it. Versions in one folder, like raw/{folder}/, need no such step.",
    )
    FORMAT_TABLE_TAKEN = "its table {table} is claimed by the folder {folder}", "Rename that folder."
    FORMAT_REPEATED = "holds more than one {noun}", "Unpack it."
    FORMATS_MIXED = (
        "table {table} cannot hold both a {noun} and other files",
        "Move the other files to another folder.",
    )

    # ---- Keyed tables

    NULL_KEY = "the key column {column} is empty"
    LACKS_KEY_COLUMN = (
        "has no column {column}, which is in the table's key",
        "Add it, or if it has another header there, set `rename`.",
    )
    KEY_COLUMN_UNUSABLE = (
        "{setting} names {column}, which this table lacks, drops, or has as a nested column",
        "Name a plain column. If the table needs no key and only inherits one, give it `key: []`.",
    )
    KEY_REMOVED = (
        "its `key` is no longer set, which would bring back {rows:count row} that newer ones replaced",
        _ways_out(
            ("To keep the newest row of each record", _setting("key: [{key}]")),
            ("To hold every row of every file, so that a record counts once for each", _setting("key: []")),
        ),
    )
    ORDER_BY_TEXT = (
        "order_by names {column}, which is text, so 10 would come before 9",
        "Give it a type, as in `types: {{{column}: timestamp}}`, or `string` if it sorts as text.",
    )
    DELETE_VALUE_UNFIT = (
        "delete_when has {value!r}, which column {column} cannot hold, as it is {type}",
        "Correct the value, or set `types: {{{column}: string}}`.",
    )
    HISTORY_COLUMN_TAKEN = "its history would add {column}, but it has such a column", "Set `rename` for it."
    HISTORY_TABLE_TAKEN = (
        "its history would be {history}, but files in {folder} feed a table of that name",
        "Rename that folder or sheet.",
    )
    SNAPSHOT_WITHOUT_KEYS = (
        "no row of the last snapshot, {source}, has a key, so it would delete every row",
        "Correct that file, or take it out of raw/.",
    )
    DMS_WIDTH_DIFFERS = (
        "has no header and {found:count column} beside the operation, but its table has {columns}",
        "If the source's columns have changed, have DMS write headers (AddColumnName), or add one.",
    )
    DMS_ROW_MISSHAPEN = "has {found:count cell}, but the first row has {usual}", _EXPORT_AGAIN
    DMS_ROW_UNENDING = "has a quote that is not closed, or a row of more than {limit:MiB}", _EXPORT_AGAIN
    DMS_OPERATION_UNKNOWN = "its operation is not I, U or D", "Remove `format: dms` if DMS did not write it."
    OLDER_ROWS_SHOW = "where a key's newest row is in quarantine, the table keeps its older one"
    KEYS_LEFT_OUT = "a key whose row in the last snapshot is in quarantine is not in the table"

    # ---- Notes on a run
    ONLY_START_INSPECTED = (
        "only the start of this large file was read; the rest may change the encoding and the types, "
        "and have bad rows, totals or other tables (--all reads it whole)"
    )

    NO_SOURCES = "there are no sources yet", "put them in raw/<table>/"
    TABLE_WITHOUT_FILES = "the settings name table {table}, which has no files yet"
    REPORT_NOT_SAVED = "this report was not saved: {cause}"
    LATE = "late, as no delivery has come within {every}: the last was {source}, at {time} UTC"
    GAPS = "no file is dated {dates:list 8}"
    NO_ROWS = "no rows"
    MOVED = "moved to {target}"
    KEPT_AS = "has new content, so its earlier rows are kept as {target}"
    REPACKED = "is gone, and its rows now come from the files that have its content"
    GONE_AND_REMOVED = "is gone or excluded, so its stored rows are taken out"
    GONE_AND_KEPT = "is gone or excluded, and its rows are kept until you forget it"
    FORGOTTEN_NOW = "forgotten"
    WOULD_BE_FORGOTTEN = "would be forgotten"
    CARRIED_OVER = "not read again, so its stored values are carried over"
    MAY_BE_CUT_OFF = (
        "ends in the middle of a row, so it may be cut off",
        "a whole copy will replace its rows",
    )
    WRONG_TOTAL = "a total in it is not the sum of its rows, so some may be missing or changed"
    MISSING_COLUMNS = "no column {columns:list}, which is left null"
    MAY_BE_RENAMED = "{new} stands where {old} did", "if they are one, set `rename: {{{new}: {old}}}`"
    SHEETS_ALIKE = (
        "its worksheets have the same columns, but feed separate tables: {tables:list}",
        "if they are one, set `combine_sheets: true` for {folder}",
    )
    FOLDER_KEY_SHADOWED = "its own column {column} is used, not its path's"
    KEY_IS_TEXT_IN_ATHENA = "{column} is text in Athena, as one of its partitions is null"
    MICROSECONDS_IN_ATHENA = "Athena has {columns:list} as a bigint of {unit}"
    NOT_IN_ATHENA = "Athena has no way to spell {columns:list}, so it goes without"

    # ---- Models

    MODEL_FAILED = "{example}"
    TEXT_IN_A_CALL = (
        "there is no function {call}",
        "VARCHAR is text. If that column should hold numbers or dates, correct its stray values and run "
        "again, with --rebuild if they were many, or give it a type under types.",
    )
    MODEL_IS_NO_QUERY = "must be one SELECT and nothing else", "The file's name is the table's."
    MODEL_NOT_UTF8 = "is not in UTF-8", "Save it as UTF-8."
    MODEL_READS_FILES = "a model reads tables, and no file, address or extension", "Put the file in raw/."
    MODEL_INPUT_UNKNOWN = "there is no table or model {input}", "{hint}"
    MODEL_WAITS = "waits for {input}, which is held back"
    MODELS_IN_A_CIRCLE = "models read each other in a circle: {circle}"
    MODELS_SHARE_TABLE = "claims the same table name as {other}", "Rename one of them."
    MODEL_NAME_TAKEN = "table {table} comes from the raw folder {folder}", "Rename the model."
    FOLDER_NAMED_AS_MODEL = "{root} and the model {model} claim the same table name", "Rename one of them."
    MODEL_WITHOUT_COLUMNS = "selects no column beside _source_file", "Give that one another name with AS."
    MODEL_TYPE = (
        "column {column} has the type {type}, which a table cannot hold",
        "Cast it, as in CAST({column} AS {wanted}).",
    )
    MODEL_TIME_TOO_FINE = (
        "column {column} has times finer than the milliseconds that Athena reads",
        "Write date_trunc('millisecond', {column}), or set `types: {{{column}: timestamp(6)}}`.",
    )
    MODEL_VALUE_DOES_NOT_FIT = "column {column} does not fit {type}: {example}", "Cast it in the SQL."
    MODEL_SETTING_UNFIT = "{entry} under {setting} fits none of its columns, which are {columns:list 30}"
    MODEL_NOT_TRIED = "would be built from its new inputs, which a dry run does not publish"
    MODEL_DELETED = "removed, as {path} is gone"
    MODEL_PURGED = "removed until it can be built again, as it may hold values that its inputs have lost"

    # ---- Table formats

    TABLE_FORMAT_CHANGED = "its table format is now {format}"
    ICEBERG_PURGED = "its history starts anew, so that no snapshot keeps what was removed"
    ICEBERG_MOVED = "its history starts anew, as the lake has another address"
    ICEBERG_REPARTITIONED = "its history starts anew, as its partitions or their types changed"
    ICEBERG_REPAIRED = "its history starts anew, as its metadata was missing or damaged"
    ICEBERG_ADDRESS_UNFIT = (
        "Iceberg's readers cannot open an address on S3 that has # or ? in it",
        "Move the lake, or set `table_format: folders`.",
    )
    ICEBERG_OTHER_WRITER = (
        "another program has committed to it, and the next publish would undo that",
        "Save what it wrote, if you need it. Then delete {paths:list 9} to go on.",
    )

    # ---- Personal data

    MASKED = "masked: {mask}"
    MAY_HOLD_MASKED_COLUMN = (
        "it lacks the masked column {dropped} but brings {column}",
        _IF_RENAMED,
    )
    MAY_HOLD_ERASED_COLUMN = (
        "it lacks the column {dropped}, by which a person was erased, but brings {column}",
        _IF_RENAMED,
    )
    MASK_ON_KEY = (
        "masked like this, {column} cannot tell which row is a key's newest",
        "A key may be hashed. Mask neither order_by nor delete_when.",
    )
    MASK_CANNOT_CHANGE = (
        "the mask of {column} or its key has changed, but {sources:list} cannot be read again",
        "Restore the mask and its key, put those files back, or forget them.",
    )
    MASK_HIDES_ERASED_KEYS = (
        "erased keys are known only by their hashes in {column}, so this change would bring their rows back",
        "Restore its name, its mask and the mask's key. Or take the erased records out of the files, "
        "and load those into a new table.",
    )
    ERASED_NOW = "rows were erased"
    ERASED_ROWS_KEPT_OUT = "kept out {rows:count row} with an erased value"
    MAY_HOLD_ERASED_VALUE = "its text is withheld, as it may hold an erased value"
    ERASE_PART_MISSING = "{path} is missing", "Run the lake to restore it, and erase again."
    COPIES_IN_OLD_VERSIONS = (
        "in the bucket's old versions, if it keeps any, and in Athena's results, until they expire"
    )
    COPIES_IN_COLUMN = "in column {column}, in {rows:count other row}", "erase by that column too"
    COPIES_IN_TABLES = "perhaps in {tables:list 9}, with a column of the same name", "erase there too"
    COPIES_UNDER_OTHER_HASHES = (
        "perhaps in rows that spell it otherwise, as a hash hides that",
        "run with --rebuild before you delete the files in raw/",
    )
    COPIES_IN_DYNAMODB = "in DynamoDB until the next `lakewright profiles load`, and in its backups"

    # ---- Tables that are held back

    EXPECTATION_FAILS = "{expectation} fails on {subject}: {examples}"
    ALL_ROWS_FAIL = "{source} fails the expectations in every row, but would replace rows that are loaded"
    MIRROR_WOULD_EMPTY = "mirroring raw/ would leave it empty", "To empty it, use lakewright forget."
    SOURCE_UNREACHABLE = (
        "{path} is a link that leads nowhere, or a disk that is not mounted, so its files seem gone",
        "Restore it. If they are gone for good, remove that link or folder.",
    )
    FOLDERS_SHARE_TABLE = "{roots} claim the same table name", "Rename or join them."
    FOLDER_TABLE_TAKEN = "{root} and a worksheet in {owner} claim the same table name", "Rename the folder."
    TABLE_CLAIMED = "two folders claim the same table name, {table}", "Rename one of them."
    CONTRACT_INVALID = "{cause}", "Correct it, or delete it to have it written again."
    CONTRACT_EDITED = (
        "was edited, but the rows of {source} cannot be read again",
        "Delete it, and set types in the settings.",
    )
    COLUMN_WOULD_SPLIT = (
        "column {column} would split, but {sources:list} cannot be read again",
        "Restore the rename, or put those files back.",
    )
    CANNOT_CARRY_OVER = (
        "the stored rows of {source} cannot be carried over: in column {column}, {example}",
        "Put that file back in raw/, forget it, or undo the setting.",
    )
    PART_MISSING = (
        "{path} is missing, and {sources:list} cannot be read again",
        "Restore one or the other, or forget those files.",
    )
    UNKNOWN_PART = (
        "{path} lies among its parts, but the ledger does not know it",
        "Move it out of the lake, or restore _lakewright/.",
    )
    TOO_MANY_PARTITIONS = (
        "partition_by gives more than {limit:,} partitions",
        "Set `partition_by: [{better}]`.",
    )
    PARTITIONS_TOO_SMALL = (
        "partition_by would spread {rows:,} rows over {partitions:,} new partitions, which slows queries",
        "Set `partition_by: [{better}]`.",
    )
    PARTITION_VALUE_TOO_LONG = (
        "a value in a partition_by column is too long to name a folder",
        "Partition by another column.",
    )
    SETTINGS_CHANGED = "the settings changed while this run waited", "Run again."
    RECORD_DAMAGED = "is damaged", "{repair}"
    RECORD_TOO_NEW = "has format version {version}, which this release does not know", "Upgrade Lakewright."
    FILES_FAILED = "its files could not be read or written: {cause}"
    LEASE_TAKEN = "Another run has the lease{holder}", "Run again when it has finished."
    LEASE_MAY_LAPSE = (
        "Another run has the lease{holder}",
        "Run again when it has finished. If it has died, its lease lapses within {seconds:g} seconds.",
    )
    LEASE_LOST = "This run lost its lease: {cause}", "Run again to finish the work."
    WORKER_DIED = (
        "a worker process ended with status {status} before its task was done",
        "Run again. If memory ran out, set OMP_NUM_THREADS to run fewer tasks at once.",
    )
    SPARK_TASK_FAILED = "a Spark task failed: {cause}", "Spark's log has the details."
    SPARK_MODULE_MISSING = (
        "a Spark task failed: {cause}",
        "Install Lakewright and its dependencies on every executor.",
    )
    SPARK_WORKER_DIED = (
        "a Spark task failed: {cause}",
        "It may have run out of memory. Spark's log has the details.",
    )
    FOREIGN_CATALOG_TABLE = (
        "is published, but {database} has a table of this name that is not ours",
        "Rename or drop one of the two.",
    )


SET_ASIDE = frozenset(
    code.key
    for code in (
        Code.TOTAL_ROW,
        Code.BALANCE_ROW,
        Code.FOOTNOTE,
        Code.HEADING_ROW,
        Code.COMMENT_LINE,
        Code.SECOND_TABLE,
        Code.ABOVE_TABLE,
    )
)
"""The reasons for which rows go to quarantine by design, and raise no alarm."""
