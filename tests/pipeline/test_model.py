"""Random histories of a lake, against a model that computes the table afresh from its deliveries."""

import gzip
import shutil
import tempfile
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from functools import cache
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests.faults import run_with_fault
from tests.lakes import TrialLake, workbook
from tests.read.excel.workbooks import zipped

AMOUNTS = st.sampled_from(["1", "20", "0.5", "0.125", ""])
IDS = st.one_of(st.sets(st.integers(1, 8), min_size=1, max_size=4), st.just(set(range(1, 25))))
PACKINGS = st.sampled_from(["csv", "csv.gz", "zip"])
PICK = st.integers(0, 100)
SETTINGS = [
    *({"mode": mode} for mode in ("append", "mirror")),
    *({"key": key} for key in (["id"], [])),
    *({"partition_by": columns} for columns in (["shop"], [])),
    *({"rename": names} for names in ({"amount": "total"}, {})),
]


@dataclass
class Delivery:
    """The rows of one date, wherever they lie. A row is its id, its amount and a version of its own."""

    day: date
    rows: tuple
    paths: set = field(default_factory=set)
    seen: tuple = ()
    """Its rows and paths at the last run."""

    @property
    def is_as_seen(self):
        return self.seen == (self.rows, self.paths)


class LakeHistory(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.lake = TrialLake(tempfile.mkdtemp())
        self.numbers, self.checked = count(1), None
        self.deliveries, self.forgotten = [], set()
        self.loaded, self.table = {}, []
        """The rows that the lake holds, by date, and the table that they made at the last run."""

    def teardown(self):
        shutil.rmtree(self.lake.address)

    @initialize(mode=st.sampled_from(["append", "mirror", "latest"]), key=st.sampled_from([[], ["id"]]))
    def start(self, mode, key):
        self.settings = {"mode": mode, "key": key}
        self.lake.configure(**self.settings)
        self.add({1, 2, 3}, "1", "csv", is_backfill=False)
        self.run()

    # The model

    def loaded_after_a_run(self):
        present = {
            each.day: each.rows for each in self.deliveries if each.paths and each.rows not in self.forgotten
        }
        loaded = present if self.settings["mode"] == "mirror" else self.loaded | present
        return dict(sorted(loaded.items())[-1:]) if self.is_latest and not self.settings["key"] else loaded

    def table_of(self, loaded, is_keyed):
        days = sorted(loaded)[-1 if self.is_latest else 0 :]
        rows = [row for day in days for row in loaded[day]]
        rows = {row[0]: row for row in rows}.values() if is_keyed else rows
        return sorted(
            (version, n, Decimal(amount) if amount else None, f"s{n % 2}") for n, amount, version in rows
        )

    @property
    def is_latest(self):
        return self.settings["mode"] == "latest"

    # What people do in raw/

    def new_rows(self, ids, amount):
        return tuple((n, amount, next(self.numbers)) for n in sorted(ids))

    def new_day(self, is_backfill=False):
        return date(2026, 1, 1) + timedelta(next(self.numbers) * (-1 if is_backfill else 1))

    def save(self, delivery, kind):
        path = f"t/f{next(self.numbers)}/{delivery.day}.{kind}"
        self.lake.put({path: saved_as(path, delivery.rows)})
        delivery.paths = delivery.paths | {path}

    def pick(self, index, test):
        found = list(filter(test, self.deliveries))
        return found[index % len(found)] if found else None

    @rule(ids=IDS, amount=AMOUNTS, kind=st.one_of(PACKINGS, st.just("xlsx")), is_backfill=st.booleans())
    def add(self, ids, amount, kind, is_backfill):
        self.deliveries.append(Delivery(self.new_day(is_backfill), self.new_rows(ids, amount)))
        self.save(self.deliveries[-1], kind)

    @rule(index=PICK, amount=AMOUNTS)
    def correct(self, index, amount):
        if delivery := self.pick(index, lambda each: each.is_as_seen and len(each.paths) == 1):
            delivery.rows = self.new_rows({row[0] for row in delivery.rows}, amount)
            self.lake.put({path: saved_as(path, delivery.rows) for path in delivery.paths})

    @rule(index=PICK, packing=PACKINGS, keeps_the_old=st.booleans())
    def copy_move_or_repack(self, index, packing, keeps_the_old):
        """Also brings back what had left."""
        if delivery := self.pick(index, lambda each: each.seen[:1] == (each.rows,) and each.seen[1]):
            old = delivery.paths
            self.save(
                delivery, "xlsx" if any(path.endswith("xlsx") for path in delivery.seen[1]) else packing
            )
            if not keeps_the_old:
                self.lake.remove(*old)
                delivery.paths = delivery.paths - old

    @rule(index=PICK)
    def remove(self, index):
        if delivery := self.pick(index, lambda each: each.paths):
            self.lake.remove(*delivery.paths)
            delivery.paths = set()

    @rule(change=st.sampled_from(SETTINGS))
    def change_settings(self, change):
        if not (self.is_latest and change.keys() & {"mode", "key"}):
            self.settings |= change
            self.lake.configure(**self.settings)

    # What they ask of the lake

    @rule(rebuild=st.booleans())
    def run_or_rebuild(self, rebuild):
        self.run(rebuild)

    def run(self, rebuild=False):
        """Say whether it published. Only a mirror that would be emptied does not."""
        report, loaded = self.lake.run(rebuild=rebuild), self.loaded_after_a_run()
        assert report.ok == bool(loaded or not self.loaded), report.refusals
        if report.ok:
            self.loaded, self.table = loaded, self.table_of(loaded, self.settings["key"])
            assert as_rows(self.lake.rows()) == self.table
            for each in (each for each in self.deliveries if each.paths):
                each.seen = each.rows, each.paths
        return report.ok

    @rule(moment=st.integers(0, 30))
    def crash(self, moment):
        """A run that dies has happened in full or not at all, and the next one finishes the work."""
        run_with_fault(self.lake, moment)
        assert self.queried() in (self.table, self.table_of(self.loaded_after_a_run(), self.settings["key"]))
        self.run()

    @precondition(lambda self: len(self.loaded) > 1)
    @rule(index=PICK)
    def forget(self, index):
        if self.run() and len(self.loaded) > 1:
            day = sorted(self.loaded)[index % len(self.loaded)]
            self.lake.forget(f"t/*/{day}.*")
            self.forgotten.add(self.loaded.pop(day))
            self.table = self.table_of(self.loaded, self.settings["key"])

    @precondition(lambda self: not self.is_latest and not self.settings["key"])
    @rule(index=PICK, packing=PACKINGS, is_accepted=st.booleans())
    def deliver_rows_again(self, index, packing, is_accepted):
        if self.run() and (old := self.pick(index, lambda each: len(self.loaded.get(each.day, ())) >= 3)):
            again = Delivery(self.new_day(), self.loaded[old.day][-3:] + self.new_rows({9}, "1"))
            self.save(again, packing)
            assert [each.code for each in self.lake.run().refusals] == ["overlap"]
            if is_accepted:
                assert self.lake.run(accept=again.paths).ok
                assert self.queried() == self.table_of(self.loaded | {again.day: again.rows}, is_keyed=False)
                self.lake.forget(*again.paths)
            self.lake.remove(*again.paths)

    @precondition(lambda self: self.settings["mode"] == "append")
    @rule(index=PICK, is_cut_short=st.booleans())
    def overwrite_by_mistake(self, index, is_cut_short):
        self.run()
        if old := self.pick(
            index, lambda each: len(each.paths) == 1 and len(self.loaded.get(each.day, ())) > 20
        ):
            (path,) = old.paths
            rows = old.rows[:3] if is_cut_short else self.new_rows(range(100, 124), "1")
            (refusal,) = self.lake.load({path: saved_as(path, rows)}).refusals
            assert refusal.code.startswith("overwritten_by")
            self.lake.put({path: saved_as(path, old.rows)})

    def queried(self):
        return as_rows(self.lake.query("FROM t").to_pylist())

    @invariant()
    def queries_see_the_model(self):
        """Most steps change only raw/, which no query reads."""
        stored = {path: data for path, data in self.lake.everything().items() if not path.startswith("raw/")}
        if (stored, self.table) != self.checked:
            assert self.queried() == self.table
            self.lake.types()  # It fails if the bare files hold two types.
            self.checked = stored, self.table


@cache
def saved_as(path, rows):
    name, _, kind = path.rpartition("/")[2].partition(".")
    cells = (
        ("id", "amount", "version", "shop"),
        *((str(n), amount, str(v), f"s{n % 2}") for n, amount, v in rows),
    )
    if kind == "xlsx":
        return as_workbook(cells)
    text = "".join(",".join(row) + "\n" for row in cells).encode()
    return {"csv": text, "csv.gz": gzip.compress(text), "zip": zipped({f"{name}.csv": text})}[kind]


@cache
def as_workbook(cells):
    """Cached, as a workbook holds the time at which it was saved."""
    return workbook(Sheet=cells)


def as_rows(rows):
    return sorted(
        (row["version"], row["id"], row.get("amount", row.get("total")), row["shop"]) for row in rows
    )


TestLakeHistory = LakeHistory.TestCase
TestLakeHistory.settings = settings(max_examples=20, stateful_step_count=25)
