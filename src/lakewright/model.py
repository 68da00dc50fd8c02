"""The report of a run, which `run` and `forget` return and the lake stores."""

from dataclasses import replace
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, computed_field, model_validator

from lakewright.diagnostics import Code, Diagnostic


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Refusal(Frozen):
    """A file that was refused, or with no `file`, a table that was held back."""

    table: str
    file: str | None = None
    diagnostic: Diagnostic
    is_new: bool = True
    """False if an earlier run refused the same content for the same reason."""

    @classmethod
    def of_table(cls, table: str, why: Diagnostic) -> Self:
        return cls(table=table, diagnostic=replace(why, place=None) if why.place == table else why)

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, stored: Any) -> Any:
        return (
            stored
            if not isinstance(stored, dict) or "diagnostic" in stored
            else stored | {"diagnostic": Diagnostic.of_text(stored.get("message", ""))}
        )

    @computed_field  # type: ignore[prop-decorator]
    @property
    def code(self) -> str:
        return self.diagnostic.code

    @computed_field  # type: ignore[prop-decorator]
    @property
    def message(self) -> str:
        return self.diagnostic.sentence


class _WithNotes(Frozen):
    diagnostics: tuple[Diagnostic, ...] = ()
    """What was assumed or skipped."""

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, stored: Any) -> Any:
        if not isinstance(stored, dict):
            return stored
        return {"diagnostics": tuple(map(Diagnostic.of_text, stored.get("notes", ()))), **stored}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def notes(self) -> tuple[str, ...]:
        """The diagnostics in words."""
        return tuple(map(str, self.diagnostics))


class Check(Frozen):
    """The outcome of one expectation."""

    expectation: str
    columns: tuple[str, ...]
    on_fail: str
    passed: bool
    detail: str

    @property
    def diagnostic(self) -> Diagnostic:
        subject = ", ".join(self.columns) or "the table"
        return Code.EXPECTATION_FAILS(expectation=self.expectation, subject=subject, examples=self.detail)


class TableRun(_WithNotes):
    """What one run did to one table. rows_read = rows_published + rows_quarantined + rows_erased."""

    table: str
    is_built: bool = False
    """It is a model, and this run built it."""
    files: int = 0
    sources: tuple[str, ...] = ()
    """The files that it loaded, by their paths under raw/."""
    rows_read: int = 0
    rows_published: int = 0
    rows_quarantined: int = 0
    rows_erased: int = 0
    """Rows of its files that were kept out, as they hold an erased value."""
    rows_set_aside: int = 0
    """Those of rows_quarantined that are no faults: totals, notes and other tables."""
    rows_removed: int = 0
    """Curated rows that were replaced or taken out."""
    rows_inserted: int = 0
    rows_updated: int = 0
    rows_deleted: int = 0
    rows_unchanged: int = 0
    """These four count the keys of a keyed table. Unchanged ones came again, and nothing changed."""
    rows_total: int = 0
    bytes_in: int = 0
    bytes_out: int = 0
    schema_changes: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()

    @property
    def rows_bad(self) -> int:
        """The quarantined rows that need a look."""
        return self.rows_quarantined - self.rows_set_aside

    @property
    def is_idle(self) -> bool:
        return self == TableRun(table=self.table, rows_total=self.rows_total)


class RunReport(_WithNotes):
    version: Literal[1, 2] = 2
    id: str
    started: datetime
    seconds: float
    dry_run: bool = False
    tables: tuple[TableRun, ...] = ()
    refusals: tuple[Refusal, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether all that was pending is published."""
        return not self.refusals

    @property
    def files_refused(self) -> int:
        return sum(each.file is not None for each in self.refusals)

    @property
    def tables_held_back(self) -> int:
        return len({each.table for each in self.refusals if each.file is None})

    @property
    def tables_late(self) -> int:
        return sum(each.is_a(Code.LATE) for each in self.diagnostics)

    @property
    def is_news(self) -> bool:
        """Whether it tells anything that the run before did not."""
        return any(each.is_new for each in self.refusals) or not all(each.is_idle for each in self.tables)


class Receipt(Frozen):
    """What `erase` removed or would remove, and where copies remain. It never holds the value."""

    table: str
    column: str
    rows: int
    rows_in_log: int
    rows_in_history: int
    rows_in_quarantine: int
    rows_blanked: int
    """Quarantined rows that may be somebody else's. They lose their text, and keep their place."""
    models: tuple[str, ...]
    raw_files: tuple[str, ...]
    """Those in raw/ that hold the rows."""
    raw_files_not_searched: tuple[str, ...]
    """Those that are refused, superseded or forgotten, or have a row that was blanked."""
    other_copies: tuple[str, ...]
    report: RunReport | None = None
    """None after a dry run."""

    @property
    def ok(self) -> bool:
        """Whether every model could be built again."""
        return self.report is None or self.report.ok
