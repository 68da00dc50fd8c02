"""Tell the notes, legends and trailers below a table from its last rows of data."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from lakewright.diagnostics import Code, Diagnostic
from lakewright.read.locate.header import Header
from lakewright.read.locate.rows import NOTES_HEADING, PAIR, STAMP, Row
from lakewright.read.locate.totals import may_sum_all, total_label

_STATISTIC = re.compile(r"(?:average|avg|mean|median|count|min(?:imum)?|max(?:imum)?)\b", re.IGNORECASE)
_AVERAGE = re.compile(r"(?:average|avg|mean|median):?", re.IGNORECASE)
NOTE_MARKER = re.compile(
    r"(?:data )?(?:sources?|(?:foot)?notes?|n\.?b\.?|quellen?|hinweis|fuente|fonte|bron|notas?|legend|key)"
    rf"(?:\(s\)| \d+)? ?:|(?:trailer|trl|eof)$|{NOTES_HEADING.pattern}$|{STAMP.pattern}"
    r"|copyright\b|©|end of (?:report|file|data)|[*†‡#]+ ?[^\W\d]+ |[-=_*+]{4,}$|[(\[]\w{1,2}[)\]] \w"
    r"|\(?\d+ (?:rows?|records?)\b|(?:(?:row|record) count|total (?:rows|records))\b|total: "
    r"|(?:注|出典|資料|来源)[:：]|※",
    re.IGNORECASE,
)
_WORDS_OF_A_PHRASE, _WORDS_OF_A_SENTENCE = 3, 6
_TELLING_ROWS = 10


def may_be_footer(row: Row, width: int, has_values: bool) -> bool:
    """Say whether a row could be a total or a note. If a table's last row could not, it has no footer."""
    if NOTE_MARKER.match(row.first) or _STATISTIC.match(row.first) or total_label(row):
        return True
    is_pair = len(row) <= PAIR < width and (row.is_caption or max(row.cells, default=0) not in row.values)
    is_remark = is_pair or (row.is_sentence and not row.values)
    return is_remark or ((width > 1 or has_values) and _is_thin_text(row, width))


def _is_thin_text(row: Row, width: int) -> bool:
    texts = len(set(row.cells.values())) if 2 * len(row) <= width else len(row)  # a merged cell counts once
    return texts <= max(width // 3, 1) and not row.values


def _words(row: Row) -> int:
    return sum(len(text.split()) for text in set(row.cells.values()))


class Footer:
    """A table's last rows, each with whether it follows a gap. Those from `start` on may be its footer."""

    def __init__(self, header: Header, rows: Sequence[tuple[Row, bool]]) -> None:
        self._columns = columns = header.columns
        self._width = max(sum(map(bool, header.names)), len(columns.used)) or len(header.names)
        closing = takewhile(lambda each: self._may_close(each[0]), reversed(rows))
        self.start = len(rows) - len(list(closing))
        self._rows, self._table = rows[self.start :], [row for row, _ in rows[: self.start]]
        self._has_gaps = 4 * sum(gap for _, gap in rows[1 : self.start]) <= self.start
        self._has_thin_rows = any(_is_thin_text(row, self._width) for row in self._table[1:])

    def _may_close(self, row: Row) -> bool:
        is_figures = may_sum_all(row, self._columns) or self._is_figure(row)
        return is_figures or may_be_footer(row, self._width, bool(self._columns.typed))

    def _is_figure(self, row: Row) -> bool:
        """Say whether a row is only a label and its figures, as "VAT, 12.00" is."""
        return bool(row.values) and len(row.words) == 1 and bool(self._columns.used - row.cells.keys())

    def _is_summary(self, row: Row, is_apart: bool, is_annex: bool) -> bool:
        """Say whether such a figure does not fit the columns, or is in an annex below a total and a gap."""
        if not self._is_figure(row):
            return False
        is_offset = is_apart or " " in row.first or min(row.cells) > self._columns.corner
        is_thinnest = all(len(row) < len(each) for each in self._table if each.values)
        is_alien = is_apart and row.is_fact and not self._columns.matches(row)
        return (self._is_stray(row) and is_offset) or (is_annex and is_thinnest) or is_alien

    def explain(self, known: Sequence[Diagnostic | None]) -> Iterator[Diagnostic | None]:
        """Give each row from `start` on its reason to be set aside, if any. Totals are `known` already."""
        in_notes = follows_total = is_below_a_gap = False
        for index, (row, follows_a_gap) in enumerate(self._rows):
            is_apart = follows_total or (follows_a_gap and self._has_gaps)
            is_below_a_gap |= follows_a_gap and self._has_gaps
            if reason := known[index]:
                in_notes = reason.is_a(Code.HEADING_ROW)
                follows_total |= not in_notes
                yield Code.FOOTNOTE() if in_notes else reason
            elif is_apart and (_STATISTIC.match if follows_total else _AVERAGE.fullmatch)(row.first):
                follows_total = True
                yield Code.TOTAL_ROW()
            else:
                in_notes &= not self._columns.matches(row) or row.is_caption or _words(row) > 2 * len(row)
                if row and not in_notes:
                    rest = [each for each, _ in self._rows[index:]]
                    rule = self._is_marked_note if self._is_marked(row) else self._is_plain_note
                    is_summary = self._is_summary(row, is_apart, follows_total and is_below_a_gap)
                    in_notes = is_summary or bool(follows_total and total_label(row)) or rule(rest, is_apart)
                yield Code.FOOTNOTE() if in_notes and row else None

    def _is_marked(self, row: Row) -> bool:
        is_labelled = row.is_caption or re.match(r"[\w ]{,30}\w: .*\d", row.first)
        stands_out = len(row) < self._width and not self._has_thin_rows
        return bool(NOTE_MARKER.match(row.first) or (is_labelled and stands_out))

    def _is_marked_note(self, rest: Sequence[Row], is_apart: bool) -> bool:
        """Say whether a row such as "Source: ..." is a note, and not one more value of that kind."""
        row, width = rest[0], self._width
        is_habit = any(NOTE_MARKER.match(each.first) and 2 * len(each) <= width for each in self._table)
        is_thin = len(row) <= min(max(width // 2, PAIR), width - 1) and not self._columns.matches(row)
        is_trailer = row.first.lower() in ("trailer", "trl", "eof") and len(rest) == 1
        if width == 1 and total_label(row) and not any(map(total_label, self._table)):
            return bool(self._table)
        return self._is_stray(row) or (
            bool(self._table) and (is_apart or is_trailer or row.is_sentence or (is_thin and not is_habit))
        )

    def _is_plain_note(self, rest: Sequence[Row], is_apart: bool) -> bool:
        """Say whether words start the notes: by their column, their length, or the gap above them."""
        row, words = rest[0], _words(rest[0])
        if self._width == 1:  # a blank row is just an empty value here, and a word or two a faulty one
            return self._is_stray(row) and words > (_WORDS_OF_A_PHRASE if is_apart else _WORDS_OF_A_SENTENCE)
        if row.values or not (is_apart or row.is_sentence or _is_thin_text(row, self._width)):
            return False
        if self._is_stray(row):
            return is_apart or words >= _WORDS_OF_A_PHRASE or len(rest) > PAIR
        longest = max((len(each.cells.get(min(row.cells), "").split()) for each in self._table), default=0)
        if self._has_thin_rows or not self._table:
            return is_apart and words >= max(_WORDS_OF_A_SENTENCE, 2 * longest)
        is_wordy = max(map(_words, rest)) > min(longest, _WORDS_OF_A_PHRASE) + 1
        if is_apart and (is_wordy or any(each.is_caption for each in rest)):
            return True
        is_strewn = len({at for each in rest for at in each.cells}) > PAIR < len(rest)
        is_scattered = is_strewn and any(map(self._columns.strays, rest))
        # A few short labels do not show that a long one is no label.
        is_telling = len(self._table) >= _TELLING_ROWS or row.first.endswith(".") or row.is_sentence
        return is_scattered or (is_telling and words >= _WORDS_OF_A_SENTENCE and longest < _WORDS_OF_A_PHRASE)

    def _is_stray(self, row: Row) -> bool:
        return min(row.cells) in self._columns.strays(row)
