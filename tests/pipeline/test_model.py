"""Random histories of a lake, against a model that knows only files and their rows."""

import shutil
import tempfile
from decimal import Decimal
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from tests.faults import run_with_fault
from tests.lakes import TrialLake

AMOUNTS = st.lists(st.sampled_from(["1", "20", "0.5", "0.125", ""]), min_size=1, max_size=3)
PICK = st.integers(0, 100)


class LakeHistory(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.lake = TrialLake(tempfile.mkdtemp())
        self.numbers = count()
        self.raw = {}
        self.loaded = {}
        self.settings = {"mode": "append"}
        self.add(["1"])
        self.run()

    def teardown(self):
        shutil.rmtree(self.lake.address)

    def pick(self, index):
        return sorted(self.raw)[index % len(self.raw)]

    def write(self, name, amounts):
        self.raw[name] = tuple((next(self.numbers), amount) for amount in amounts)
        self.lake.put({name: "id,amount,shop\n" + "".join(f"{n},{a},s{n % 2}\n" for n, a in self.raw[name])})

    @rule(amounts=AMOUNTS)
    def add(self, amounts):
        self.write(f"t/{next(self.numbers)}.csv", amounts)

    @precondition(lambda self: self.raw)
    @rule(index=PICK, amounts=AMOUNTS)
    def correct(self, index, amounts):
        self.write(self.pick(index), amounts)

    @precondition(lambda self: self.raw)
    @rule(index=PICK)
    def move(self, index):
        old, new = self.pick(index), f"t/moved/{next(self.numbers)}.csv"
        self.lake.move(old, new)
        self.raw[new] = self.raw.pop(old)

    @precondition(lambda self: self.raw)
    @rule(index=PICK)
    def remove(self, index):
        name = self.pick(index)
        self.lake.remove(name)
        del self.raw[name]

    @rule(
        change=st.sampled_from(
            [
                {"mode": "append"},
                {"mode": "mirror"},
                {"partition_by": ["shop"]},
                {"partition_by": []},
                {"rename": {"amount": "total"}},
                {"rename": {}},
            ]
        )
    )
    def change_settings(self, change):
        self.settings |= change
        self.lake.configure(**self.settings)

    @rule(rebuild=st.booleans())
    def run(self, rebuild=False):
        report = self.lake.run(rebuild=rebuild)
        expected = self.after_a_run()
        assert report.ok == (expected is not None)
        if expected is not None:
            self.loaded = expected
            assert self.as_rows(self.lake.rows()) == self.as_expected(self.loaded)
            assert ("total" in self.lake.types()) == bool(self.settings.get("rename"))

    @rule(moment=st.integers(0, 24))
    def crash(self, moment):
        """A run that dies has happened in full or not at all."""
        run_with_fault(self.lake, moment)
        if self.as_rows(self.lake.query("FROM t").to_pylist()) != self.as_expected(self.loaded):
            self.loaded = self.after_a_run()

    def after_a_run(self):
        if self.settings["mode"] == "mirror":
            return dict(self.raw) or None
        return {name: rows for name, rows in self.loaded.items() if rows not in self.raw.values()} | self.raw

    @invariant()
    def queries_see_the_model(self):
        assert self.as_rows(self.lake.query("FROM t").to_pylist()) == self.as_expected(self.loaded)

    @invariant()
    def bare_files_never_hold_a_row_twice_or_two_types(self):
        self.lake.types()
        ids = self.lake.column("id")
        assert len(ids) == len(set(ids))

    @staticmethod
    def as_rows(rows):
        return sorted(
            (row["id"], row.get("amount", row.get("total")), row["shop"], row["_source_file"]) for row in rows
        )

    @staticmethod
    def as_expected(loaded):
        rows = ((name, n, amount) for name, rows in loaded.items() for n, amount in rows)
        return sorted((n, Decimal(amount) if amount else None, f"s{n % 2}", name) for name, n, amount in rows)


TestLakeHistory = LakeHistory.TestCase
TestLakeHistory.settings = settings(max_examples=30, stateful_step_count=20)
