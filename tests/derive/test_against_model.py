"""Random files, corrections, moves, forgetting and settings, against a model that starts afresh each time."""

import itertools
import random
from decimal import Decimal

import pytest

from lakewright.derive import refresh
from tests.keyed_model import keyed_table
from tests.lakes import said

COLUMNS = ("id", "shop", "v", "op", "qty")
STEPS = 14


class Scenario:
    def __init__(self, lake, seed, snapshots):
        self.lake, self.random, self.snapshots = lake, random.Random(seed), snapshots
        self.files, self.expired, self.numbers = {}, set(), itertools.count(1)
        self.day = 10
        self.partition_by = self.random.choice([[], [], ["op"], ["shop"]])
        self.change_settings()

    def change_settings(self):
        choose = self.random.choice
        self.key = choose([["id"], ["id"], ["id", "shop"], ["shop"] if self.snapshots else []])
        self.order_by = choose([None, "v", "v"]) if self.key else None
        self.deletes = choose([{}, {}, {"op": ["D"]}]) if self.key else {}
        self.history = bool(self.order_by) and choose([True, True, False])
        self.lake.configure(
            key=self.key,
            order_by=self.order_by,
            delete_when=self.deletes,
            history=self.history,
            mode="latest" if self.snapshots else "append",
            partition_by=self.partition_by,
            on_duplicate_file="load",
            on_overwrite="replace",
            types={"id": "bigint", "v": "bigint"},
        )

    def new_name(self):
        """Most files come last. Some are backfills, and some are another part of a day's delivery."""
        self.day += self.random.choice([0, 1, 1, 1])
        day = self.random.choice([self.day] * 3 + [self.random.randint(0, self.day)])
        return f"t/{2000 + day}-01-01_part{next(self.numbers)}.csv"

    def write(self, name):
        choose = self.random.choice
        first = choose([1, 1, 5, 9])
        rows = [
            {
                "id": None if line and self.random.random() < 0.06 else first + choose(range(5)),
                "shop": choose("aab"),
                "v": choose([None, *range(self.day - 4, self.day + 2)]),
                "op": choose("UUUD"),
                "qty": Decimal("0.5") if self.random.random() < 0.02 else choose([1, 1, 2]),
            }
            for line in range(self.random.randint(1, 7))
        ]
        self.files[name] = rows
        lines = [",".join("" if value is None else str(value) for value in row.values()) for row in rows]
        # The blank lines keep any two files from being the same.
        self.lake.put({name: "\n".join([",".join(COLUMNS), *lines]) + "\n" * next(self.numbers)})

    def step(self):
        present = sorted(self.files.keys() - self.expired)
        kinds = ["new"] * 5 + ["correct", "forget", "expire", "move", "settings"] * bool(present)
        kind, name = self.random.choice(kinds), self.random.choice(present or [None])
        if kind == "new":
            for _ in range(self.random.choice([1, 1, 2])):
                self.write(self.new_name())
        elif kind == "correct":
            self.write(name)
        elif kind == "forget":
            del self.files[name]
            self.lake.remove(name)
            return self.lake.forget(name)
        elif kind == "expire":
            self.expired.add(name)
            self.lake.remove(name)
        elif kind == "move":
            self.lake.move(name, target := f"{name[:12]}_part{next(self.numbers)}.csv")
            self.files = {target if each == name else each: rows for each, rows in self.files.items()}
            if self.random.random() < 0.5:
                self.write(self.new_name())
        elif self.key or not self.partition_by:
            self.change_settings()
        return self.lake.run()

    def deliveries(self):
        by_day = {}
        for name in sorted(self.files, key=lambda name: name[:6]):
            by_day.setdefault(name[:6], []).extend(row | {"_source_file": name} for row in self.files[name])
        return list(by_day.values())

    def expected(self):
        if not self.key:
            return [row for rows in self.deliveries() for row in rows], [], []
        current, history, keyless = keyed_table(
            self.deliveries(), self.key, self.order_by, self.deletes, self.snapshots
        )
        return current, history if self.history else [], keyless


def canonical(rows):
    return sorted(str(sorted((row | {"qty": float(row["qty"])}).items())) for row in rows)


def counts(before, after, key, order_by):
    old, new = (
        {tuple(row[name] for name in key): row | {order_by: None, "_source_file": None} for row in rows}
        for rows in (before, after)
    )
    updated = sum(old[each] != new[each] for each in old.keys() & new.keys())
    return len(new.keys() - old.keys()), updated, len(old.keys() - new.keys())


@pytest.mark.parametrize("snapshots", [False, True], ids=["changes", "snapshots"])
@pytest.mark.parametrize("seed", range(12))
def test_a_keyed_table_is_always_what_its_files_give(lake, monkeypatch, seed, snapshots):
    if seed % 2:  # As for a large table: several buckets, and a task for each part.
        monkeypatch.setattr(refresh, "_BUCKET_BYTES", 200)
        monkeypatch.setattr(refresh, "_TASK_ROWS", 1)
    if seed % 4 == 3:
        monkeypatch.setattr(refresh, "_MOST_KEYS", 3)
    scenario, before, key = Scenario(lake, seed, snapshots), [], None
    for _ in range(STEPS):
        report = scenario.step()
        assert report.ok, said(report)
        current, history, keyless = scenario.expected()
        assert canonical(lake.rows()) == canonical(current)
        assert canonical(lake.rows("t_history")) == canonical(history)
        assert sorted(row["_source_file"] for row in lake.quarantined()) == sorted(
            row["_source_file"] for row in keyless
        )
        run = report.tables[0]
        assert run.rows_read == run.rows_published + run.rows_quarantined
        if key and key == scenario.key:
            wanted = counts(before, current, key, scenario.order_by)
            assert (run.rows_inserted, run.rows_updated, run.rows_deleted) == wanted
        before, key = current, scenario.key
    assert not lake.run().is_news
