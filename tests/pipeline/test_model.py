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
SETTINGS = [
    *({"mode": mode} for mode in ("append", "mirror")),
    *({"partition_by": columns} for columns in (["shop"], [])),
    *({"rename": names} for names in ({"amount": "total"}, {})),
]


class LakeHistory(RuleBasedStateMachine):
    """`raw` and `loaded` map a name to its rows. Every row has an id of its own."""

    def __init__(self):
        super().__init__()
        self.lake = TrialLake(tempfile.mkdtemp())
        self.numbers = count()
        self.raw, self.loaded, self.removed = {}, {}, []
        self.forgotten = set()
        self.settings = {"mode": "append"}
        self.add(["1"])
        self.run()

    def teardown(self):
        shutil.rmtree(self.lake.address)

    def new_name(self):
        return f"t/{next(self.numbers):04}.csv"

    def pick(self, index):
        return sorted(self.raw)[index % len(self.raw)]

    def save(self, name, rows):
        self.raw[name] = rows
        self.lake.put({name: "id,amount,shop\n" + "".join(f"{n},{amount},s{n % 2}\n" for n, amount in rows)})

    @rule(amounts=AMOUNTS)
    def add(self, amounts, name=None):
        self.save(name or self.new_name(), tuple((next(self.numbers), amount) for amount in amounts))

    @precondition(lambda self: self.raw)
    @rule(index=PICK, amounts=AMOUNTS)
    def correct(self, index, amounts):
        self.add(amounts, self.pick(index))

    @precondition(lambda self: self.raw)
    @rule(index=PICK, keep=st.booleans())
    def copy_or_move(self, index, keep):
        name = self.pick(index)
        self.save(self.new_name(), self.raw[name])
        if not keep:
            self.lake.remove(name)
            del self.raw[name]

    @precondition(lambda self: self.raw)
    @rule(index=PICK)
    def remove(self, index):
        name = self.pick(index)
        self.lake.remove(name)
        self.removed.append(self.raw.pop(name))

    @precondition(lambda self: self.removed)
    @rule()
    def restore(self):
        self.save(self.new_name(), self.removed.pop())

    @precondition(lambda self: len(self.loaded) > 1)
    @rule(index=PICK)
    def forget(self, index):
        name = sorted(self.loaded)[index % len(self.loaded)]
        self.lake.forget(name)
        self.forgotten.add(self.loaded.pop(name))

    @rule(change=st.sampled_from(SETTINGS))
    def change_settings(self, change):
        self.settings |= change
        self.lake.configure(**self.settings)

    @rule(rebuild=st.booleans())
    def run(self, rebuild=False):
        report, expected = self.lake.run(rebuild=rebuild), self.after_a_run()
        assert report.ok == bool(expected)
        if expected:
            self.loaded = expected
            assert as_rows(self.lake.rows()) == as_expected(self.loaded)
            assert ("total" in self.lake.types()) == bool(self.settings.get("rename"))

    @rule(moment=st.integers(0, 24))
    def crash(self, moment):
        """A run that dies has happened in full or not at all."""
        run_with_fault(self.lake, moment)
        if as_rows(self.lake.query("FROM t").to_pylist()) != as_expected(self.loaded):
            self.loaded = self.after_a_run()

    def after_a_run(self):
        """Each content once: under its old name if it is still there, else under the first that has it."""
        present = {}
        for name in sorted(
            self.raw,
            key=lambda name: (self.loaded.get(name) != self.raw[name], name not in self.loaded, name),
        ):
            if self.raw[name] not in self.forgotten:
                present.setdefault(self.raw[name], name)
        kept = {
            name: rows
            for name, rows in self.loaded.items()
            if rows not in present and name not in self.raw and self.settings["mode"] == "append"
        }
        return kept | {name: rows for rows, name in present.items()}

    @invariant()
    def queries_see_the_model(self):
        assert as_rows(self.lake.query("FROM t").to_pylist()) == as_expected(self.loaded)

    @invariant()
    def bare_files_never_hold_a_row_twice_or_two_types(self):
        self.lake.types()
        ids = self.lake.column("id")
        assert len(ids) == len(set(ids))


def as_rows(rows):
    return sorted(
        (row["id"], row.get("amount", row.get("total")), row["shop"], row["_source_file"]) for row in rows
    )


def as_expected(loaded):
    rows = ((name, n, amount) for name, rows in loaded.items() for n, amount in rows)
    return sorted((n, Decimal(amount) if amount else None, f"s{n % 2}", name) for name, n, amount in rows)


TestLakeHistory = LakeHistory.TestCase
TestLakeHistory.settings = settings(max_examples=30, stateful_step_count=25)
