"""Files that would double rows, or wipe them out, are refused with the ways out."""

import json
import shlex
from datetime import date, timedelta
from random import Random

import pytest

from lakewright.convert import samples
from lakewright.errors import UsageError
from lakewright.pipeline import guards
from lakewright.sources import hashing
from tests.commands import lakewright
from tests.lakes import said, workbook
from tests.read.excel.workbooks import zipped

FORTY = range(1, 41)


def orders(ids, status="new", end="\n"):
    return "".join(line + end for line in ["id,status,qty", *(f"{n},{status},{n * 7}" for n in ids)])


def codes(report):
    return {each.file: each.code for each in report.refusals}


def ids(lake):
    return sorted(lake.column("id"))


@pytest.mark.parametrize(
    "again",
    [
        orders(FORTY, end="\r\n"),
        orders(reversed(FORTY)),
        orders(FORTY).replace(",", ";"),
        orders(FORTY).replace("\n5,new", "\n5,paid"),
        orders(range(36, 80)),
        orders(range(1, 4)),
        orders(range(1, 900)),
        orders(FORTY) + "99,new,0.5\n",
        workbook(S=[["Qty", "ID", "Status"], *([n * 7, n, "new"] for n in FORTY)]),
    ],
    ids=[
        "crlf",
        "reversed",
        "semicolons",
        "one changed",
        "an eighth",
        "a few",
        "many more",
        "wider",
        "workbook",
    ],
)
def test_a_file_that_repeats_rows_is_refused_also_after_the_other_has_left(lake, again):
    lake.load({"t/jan.csv": orders(FORTY)})
    lake.remove("t/jan.csv")
    assert codes(lake.load({"t/next": again})) == {"t/next": "overlap"}
    assert ids(lake) == list(FORTY)


def sales(days, first=0):
    """Rows without an id, 40 on each day."""
    lines = (
        f"item {n},{date(2026, 1, 1) + timedelta(day)}\n" for day in days for n in range(first, first + 40)
    )
    return "item,day\n" + "".join(lines)


def tickets(numbers):
    return "subject,ticket_id\n" + "".join(f"help,T{n}\n" for n in numbers)


SMALL_OVERLAPS = {
    "one row": (orders([7]), orders(FORTY)),
    "two rows": (orders([1, 2]), orders([2, 3])),
    "a row without an id": ("name,city\nAnn,Oslo\n", "name,city\nBo,Rome\nAnn,Oslo\n"),
    "the last id": (orders(range(5000)), orders(range(4999, 9000))),
    "a stray id": (orders(range(5000)), orders([*range(5000, 9000), 3000])),
    "the last day": (sales(range(60)), sales(range(59, 120))),
    "ids of text": (tickets(range(600)), tickets(range(599, 1200))),
    "within a large file": (tickets([5, 7000, 19_000]), tickets(range(20_000))),
}


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("case", SMALL_OVERLAPS)
def test_an_overlap_of_few_rows_is_refused_where_it_is_no_chance(lake, case, step):
    first, second = SMALL_OVERLAPS[case][::step]
    lake.load({"t/a.csv": first})
    assert codes(lake.load({"t/b.csv": second}))["t/b.csv"] in ("overlap", "small_overlap")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (orders(FORTY), orders(FORTY, "paid")),
        (orders(FORTY), orders(range(41, 81))),
        (orders(FORTY), orders(FORTY, "paid").replace("\n5,paid", "\n5,new")),
        ("account,eur\nRent,1200\nTravel,310\n", "account,eur\nRent,1200\nSoftware,1500\n"),
        (sales(range(60)), sales(range(59, 120), first=39)),
        (tickets(range(20_000)), tickets([5, *range(30_000, 30_040)]).replace("help", "other")),
    ],
    ids=[
        "other values",
        "other ids",
        "numbered anew",
        "rent again",
        "a day in two files",
        "beside a large file",
    ],
)
def test_a_file_that_repeats_no_row_or_one_by_chance_loads(lake, first, second):
    lake.load({"t/a.csv": first})
    assert lake.load({"t/b.csv": second}).ok


def test_all_overlapped_files_are_named_and_only_those_that_it_holds_are_to_be_forgotten(lake):
    lake.load(
        {f"t/{n}.csv": orders([2 * n, 2 * n + 1]) for n in range(12)} | {"t/z.csv": orders(range(24, 60))}
    )
    (refusal,) = lake.load({"t/all.csv": orders(range(25))}).refusals
    values = refusal.diagnostic.values
    assert values["others"] == [*(f"t/{n}.csv" for n in range(12)), "t/z.csv"]
    assert shlex.split(values["other_argument"]) == values["others"][:-1]
    lake.forget(*values["others"][:-1])
    (refusal,) = lake.run().refusals
    assert refusal.message.startswith("it repeats 1 row of t/z.csv")
    assert "forget" not in refusal.message


def test_the_advice_to_forget_says_what_it_loses_and_works_for_an_earlier_content(lake):
    lake.configure(on_overwrite="add")
    lake.load({"t/a.csv": orders(FORTY)})
    (refusal,) = lake.load({"t/a.csv": orders(range(1, 36))}).refusals
    assert "which loses 5 rows" in refusal.message
    lake.forget(refusal.diagnostic.values["other_argument"])
    assert (lake.run().ok, ids(lake)) == (True, list(range(1, 36)))


def test_path_columns_are_a_way_out_also_if_the_other_file_has_left(lake):
    lake.load({"t/2026-01.csv": orders(FORTY)})
    lake.remove("t/2026-01.csv")
    assert not lake.load({"t/2026-02.csv": orders(range(5, 45))}).ok
    lake.configure(path_columns="{day}.csv")
    assert (lake.run().ok, len(lake.rows())) == (True, 80)


@pytest.mark.parametrize("numbers", [FORTY, range(40, 80)])
def test_a_renamed_column_does_not_hide_an_overlap(lake, numbers):
    lake.load({"t/a.csv": orders(FORTY)})
    assert not lake.load({"t/b.csv": orders(numbers).replace("status", "state")}).ok


@pytest.mark.parametrize(("column", "loads"), [("Exported At", False), ("Day", True)])
def test_the_time_of_an_export_does_not_make_its_rows_new(lake, column, loads):
    lake.load({"t/a.csv": with_column(orders(FORTY), column, "2026-01-01")})
    assert lake.load({"t/b.csv": with_column(orders(FORTY), column, "2026-01-02")}).ok == loads


@pytest.mark.parametrize(
    ("first", "second", "key"),
    [
        (orders(FORTY), orders(range(2, 42)), ["id"]),
        (orders([1, 2, 3]), orders([2, 3, 4]), ["id"]),
        (orders(range(5000)), orders(range(1, 5001)), ["id"]),
        (tickets(FORTY), tickets(range(4, 44)), ["ticket_id"]),
        (sales(range(7)), sales(range(1, 8)), ["item", "day"]),
    ],
    ids=["ids", "three rows", "large", "ids of text", "days"],
)
def test_a_rolling_export_under_one_name_loses_no_older_row(lake, first, second, key):
    lake.load({"t/export.csv": first})
    (refusal,) = lake.load({"t/export.csv": second}).refusals
    assert refusal.code == "overwritten_by_later_records"
    assert refusal.diagnostic.values["key"] == (key[0] if len(key) == 1 else "COLUMN")
    lake.configure(on_overwrite="add", key=key)
    assert lake.run().ok
    assert len(lake.rows()) == len({*first.splitlines(), *second.splitlines()}) - 1


def test_of_two_that_arrive_together_the_later_is_refused(any_lake):
    report = any_lake.load({"t/jan v2.csv": orders(FORTY) + "41,new,1\n", "t/jan.csv": orders(FORTY)})
    assert codes(report) == {"t/jan v2.csv": "overlap"}
    assert "98% of its rows are also in t/jan.csv (100% of that file)" in said(report)


@pytest.mark.parametrize("way_out", [{"exclude": ["1.csv"]}, {"key": ["id"]}])
def test_members_of_one_archive_that_overlap_are_refused_too(lake, way_out):
    report = lake.load({"t/a.zip": zipped({"2.csv": orders(range(1, 51)), "1.csv": orders(FORTY)})})
    assert "80% of the rows of its member 2.csv are also in 1.csv" in said(report)
    lake.configure(**way_out)
    assert lake.run().ok
    assert ids(lake) == list(range(1, 51))


def test_members_whose_rows_repeat_by_nature_load_once(lake):
    assert lake.load({"t/a.zip": zipped({"1.csv": "n\n" + "1\n2\n" * 9, "2.csv": "n\n" + "2\n1\n" * 9})}).ok
    assert lake.column("_source_file") == ["t/a.zip"] * 36


def test_large_files_are_judged_by_a_sample(lake):
    lake.load({"t/a.csv": orders(range(100_000))})
    report = lake.load(
        {"t/b.csv": orders(range(70_000, 170_000)), "t/c.csv": orders(range(98_000, 200_000), "x")}
    )
    (refusal,) = report.refusals
    share = refusal.diagnostic.values["share"]
    assert (refusal.file, share.split()[0]) == ("t/b.csv", "about")
    assert 25 <= int(share.split()[1][:-1]) <= 35
    stored = json.loads(lake.storage.read("_lakewright/summaries/t.json"))["sources"]["t/a.csv"]
    assert max(len(each["hashes"]) for each in stored["samples"].values()) < 12 * samples.SAMPLE_SIZE


def test_nested_rows_of_every_type_are_compared(lake):
    def events(numbers, tag):
        rows = (
            {
                "at": f"2024-01-01T00:{n:02}:00",
                "ok": n % 2 == 0,
                "x": n / 4,
                "e": n * 1e-9,
                "s": {"tags": [tag, None]},
            }
            for n in numbers
        )
        return "\n".join(map(json.dumps, rows))

    lake.load({"t/a.jsonl": events(range(30), "a")})
    report = lake.load({"t/b.jsonl": events(range(30), "b"), "t/c.jsonl": events(range(20, 50), "a")})
    assert codes(report) == {"t/c.jsonl": "overlap"}


def test_rows_with_null_ids_are_compared_too(lake):
    lake.load({"t/a.csv": orders([1]) + ",a,\n,b,\n,c,\n"})
    assert not lake.load({"t/b.csv": orders([2]) + ",a,\n,b,\n,c,\n"}).ok


@pytest.mark.parametrize("kinds", [3, 50, 400, 3000])
def test_rows_that_repeat_by_nature_load(lake, kinds):
    chance = Random(kinds)
    files = {
        f"t/{n}.csv": "lane\n" + "".join(f"{chance.randrange(kinds)}\n" for _ in range(300)) for n in range(8)
    }
    assert lake.load(files).ok


def test_a_customer_who_buys_the_same_again_is_no_overlap(lake):
    chance = Random(1)
    files = {
        f"t/{n}.csv": "customer,item\n"
        + "".join(f"{chance.randrange(500)},p{chance.randrange(12)}\n" for _ in range(12))
        for n in range(40)
    }
    assert lake.load(files).ok


@pytest.mark.parametrize("name", ["t/jan v2.csv", "t/Jan_final (1).txt"])
def test_a_version_with_the_same_ids_is_refused_though_every_row_has_changed(lake, name):
    lake.load({"t/jan.csv": orders(FORTY)})
    report = lake.load({name: orders(FORTY, "paid"), "t/jan (2).csv": orders(range(41, 81))})
    assert codes(report) == {name: "named_as_version"}
    lake.forget("t/jan.csv")
    assert (lake.run().ok, ids(lake)) == (True, list(range(1, 81)))


def test_folder_columns_count(lake):
    assert lake.load({"t/shop=1/a.csv": orders(FORTY), "t/shop=2/a.csv": orders(FORTY)}).ok


def test_path_columns_count(lake):
    lake.configure(path_columns="{shop}_{day}.csv")
    names = ("a_2026-01-01", "b_2026-01-01", "a_2026-01-02")
    assert lake.load({f"t/{name}.csv": orders(FORTY) for name in names}).ok
    assert len(lake.rows()) == 120


def test_metadata_does_not_count(lake):
    lake.configure(metadata=["line", "loaded_at"])
    lake.load({"t/a.csv": orders(FORTY)})
    assert not lake.load({"t/b.csv": orders(range(11, 51))}).ok


def test_forgetting_leaves_no_hash_of_a_row_behind(lake):
    lake.load({"t/a.csv": orders(FORTY), "t/b.csv": orders(FORTY, "paid")})
    assert lake.storage.entries("_lakewright/summaries")
    lake.forget("t/a.csv")
    assert not lake.storage.entries("_lakewright/summaries")


def test_files_whose_ids_lie_apart_are_not_hashed_and_no_old_source_is_opened(lake, monkeypatch):
    lake.load({"t/a.csv": orders(FORTY), "t/b.csv": orders(range(41, 81))})
    opened, hash_segment = [], hashing.hash_segment
    monkeypatch.setattr(guards, "row_samples", None)
    monkeypatch.setattr(
        hashing, "hash_segment", lambda *given: opened.append(given[1]) or hash_segment(*given)
    )
    assert lake.load({"t/c.csv": orders(range(81, 121))}).ok
    assert [each.path[-5:] for each in opened] == ["c.csv"]


def test_a_damaged_cache_is_worked_out_again(lake):
    lake.load({"t/a.csv": orders(FORTY), "t/b.csv": orders(FORTY, "paid")})
    lake.storage.write("_lakewright/summaries/t.json", b"{")
    assert not lake.load({"t/c.csv": orders(range(30, 60))}).ok


def test_each_way_out_is_a_line_to_copy(lake):
    lake.load({"t/jan.csv": orders(FORTY)})
    lake.put({"t/it's 2026-02-01.csv": orders(range(11, 51))})
    lines = [line.strip() for line in lakewright("run", lake.address).stdout.splitlines()]
    settings = [line.partition("    #")[0] for line in lines if "# in lakewright.yaml" in line]
    assert settings == ["key: [id]", "mode: latest", 'path_columns: "it\'s {day}.csv"']
    forget, accept = (shlex.split(line)[1:] for line in lines if line.startswith("lakewright "))
    assert lakewright(*accept).returncode == 0
    assert len(lake.rows()) == 80
    assert lakewright(*forget).returncode == 0
    assert ids(lake) == list(range(11, 51))


def test_what_was_accepted_stays_so_but_only_that_content(lake):
    lake.load({"t/a.csv": orders(FORTY), "t/b.csv": orders(range(11, 51))}, accept="t/b*")
    assert lake.run(rebuild=True).ok
    assert len(lake.rows()) == 80
    assert not lake.load({"t/b.csv": orders(range(11, 52))}).ok


def test_accepting_an_unknown_file_is_a_wrong_call(lake):
    with pytest.raises(UsageError, match=r"Did you mean t/jan\.csv"):
        lake.load({"t/jan.csv": orders([1])}, accept="t/jna.csv")


def test_on_duplicate_file_load_turns_the_guard_off(lake):
    lake.configure(on_duplicate_file="load")
    assert lake.load({"t/a.csv": orders(FORTY), "t/b.csv": orders(range(11, 51))}).ok


@pytest.mark.parametrize("mode", ["append", "mirror"])
def test_a_refused_file_loads_in_the_run_that_takes_the_others_rows_away(lake, mode):
    lake.configure(mode=mode)
    lake.load({"t/a.csv": orders(FORTY), "t/b.csv": orders(range(31, 71))})
    assert lake.load({"t/a.csv": orders(range(1, 31))}).ok
    assert ids(lake) == list(range(1, 71))


def test_the_same_rows_on_another_day_are_refused_however_few_but_no_rows_are_fine(lake):
    lake.load({"t/2026-01-01.csv": orders([1]), "t/2026-01-02.csv": orders([])})
    report = lake.load(
        {"t/2026-01-03.csv": orders([1]), "t/2026-01-04.csv": orders([]), "t/old/2026-01-01.csv": orders([1])}
    )
    assert codes(report) == {"t/2026-01-03.csv": "repeated_delivery"}


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (orders(range(1, 20)), "overwritten_by_fewer_rows"),
        (orders(range(38, 81)), "overwritten_by_other_records"),
        (orders(range(1, 21)), None),
        (orders(range(37, 81)), "overwritten_by_later_records"),
        (orders(range(1, 81)), None),
        (orders(FORTY).replace("\n1,", "\n41,"), None),
        (orders(FORTY, "paid"), None),
    ],
    ids=[
        "under half",
        "other records",
        "half",
        "a tenth is left",
        "more rows",
        "an id corrected",
        "every row corrected",
    ],
)
def test_new_content_replaces_unless_that_looks_like_a_loss(lake, content, code):
    lake.load({"t/jan.csv": orders(FORTY)})
    assert codes(lake.load({"t/jan.csv": content})).get("t/jan.csv") == code
    assert (ids(lake) == list(FORTY)) or not code
    assert lake.run(accept="t/jan.csv").ok
    assert len(lake.rows()) == content.count("\n") - 1


@pytest.mark.parametrize(
    ("name", "settings", "rows"),
    [
        ("t/a.csv", {}, 2),
        ("t/a.keyed.csv", {}, 40),
        ("t/a.csv", {"on_overwrite": "replace"}, 40),
        ("t/a.csv", {"mode": "mirror"}, 40),
        ("t/a.csv", {"mode": "latest"}, 40),
    ],
)
def test_what_is_exempt_from_the_overwrite_guard(lake, name, settings, rows):
    lake.configure(**settings)
    lake.load({name: orders(range(rows))})
    assert lake.load({name: orders([99])}).ok
    assert ids(lake) == [99]


def test_on_overwrite_add_keeps_each_content_once(lake):
    lake.configure(on_overwrite="add")
    for numbers in ([1], [2], [1], [3]):
        assert lake.load({"t/export.csv": orders(numbers)}).ok
    lake.remove("t/export.csv")
    lake.run()
    lake.load({"t/export.csv": orders([4])}, rebuild=True)
    assert ids(lake) == [1, 2, 3, 4]
    lake.forget("t/export.csv@2")
    assert ids(lake) == [1, 3, 4]


def with_column(content, name, value):
    header, *lines = content.splitlines()
    return "\n".join([f"{header},{name}", *(f"{line},{value}" for line in lines)]) + "\n"


@pytest.mark.parametrize("value", ["web", 5])
@pytest.mark.parametrize("gains", [True, False])
def test_a_column_more_or_less_does_not_hide_an_overlap(lake, value, gains):
    versions = [orders(FORTY), with_column(orders(FORTY), "shop", value)]
    first, second = versions if gains else reversed(versions)
    lake.load({"t/jan.csv": first, "t/feb.csv": with_column(orders(range(41, 81)), "shop", value)})
    assert codes(lake.load({"t/jan v2.csv": second})) == {"t/jan v2.csv": "overlap"}


def test_files_that_differ_in_a_column_are_no_overlap_because_a_third_lacks_it(lake):
    lake.load({"t/a.csv": orders(FORTY, "paid"), "t/b.csv": with_column(orders(FORTY), "shop", "web")})
    assert lake.load({"t/c.csv": with_column(orders(FORTY), "shop", "town")}).ok


def test_a_column_that_starts_again_in_each_file_is_not_offered_as_the_key(lake):
    lake.load({"t/jan.csv": orders(FORTY), "t/feb.csv": orders(FORTY, "paid")})
    (refusal,) = lake.load({"t/jan v2.csv": orders(range(1, 42))}).refusals
    assert refusal.diagnostic.values["key"] == "COLUMN"


def test_many_corrections_are_judged_each_on_its_own(lake):
    lake.load({f"t/{n}.csv": orders(range(n * 100, n * 100 + 40)) for n in range(4)})
    files = {f"t/{n}.csv": orders(range(n * 100 + n % 2 * 50, n * 100 + 90), "paid") for n in range(4)}
    assert codes(lake.load(files)) == dict.fromkeys(["t/1.csv", "t/3.csv"], "overwritten_by_other_records")


def test_the_next_statement_under_one_name_is_no_correction_for_having_the_same_payees(lake):
    january = "date,payee,amount\n2026-01-01,Rent,-800\n2026-01-05,Gym,-30\n2026-01-25,Salary,2000\n"
    lake.load({"t/statement.csv": january})
    (refusal,) = lake.load({"t/statement.csv": january.replace("-01-", "-02-")}).refusals
    assert "monthly statement" in str(refusal.diagnostic)
    lake.configure(on_overwrite="add")
    assert lake.run().ok
    assert sum(lake.column("amount")) == 2340


@pytest.mark.parametrize("layout", ["{name},{day},5", "{day},{name},5"])
def test_a_list_of_the_same_things_may_get_a_later_date(lake, layout):
    header = layout.format(name="name" if layout.startswith("{name") else "item_id", day="valid_from")
    for day in ("2026-01-01", "2026-02-01"):
        rows = [layout.format(name=name, day=day) for name in ("nut", "bolt", "nail")]
        assert lake.load({"t/prices.csv": "\n".join([header.replace("5", "price"), *rows, ""])}).ok
    assert lake.column("valid_from") == [date(2026, 2, 1)] * 3


def till(random, header):
    sold = [f"{random.choice('abcdefg')},{random.choice([1, 1, 1, 2])}" for _ in range(random.randint(3, 12))]
    lines = {
        "item,qty": sold,
        "receipt,item,qty": [f"{n},{each}" for n, each in enumerate(sold, 1)],
        "product_id,qty": [f"{n},{random.randint(1, 4)}" for n in random.sample(range(100, 160), 12)],
    }
    return "\n".join([header, *lines[header], ""])


@pytest.mark.parametrize("header", ["item,qty", "receipt,item,qty", "product_id,qty"])
def test_days_of_sales_may_share_rows_by_chance_but_not_all(lake, header):
    random = Random(1)
    days = {f"t/2026-03-{day:02}.csv": till(random, header) for day in range(1, 29)}
    assert lake.load(days).ok
    distinct = next(text for text in reversed(days.values()) if len(set(text.split())) == len(text.split()))
    assert codes(lake.load({"t/2026-03-29.csv": distinct.replace(",", ";")})) == {
        "t/2026-03-29.csv": "overlap"
    }


def test_row_numbers_do_not_make_the_next_month_a_version_of_the_last(lake):
    def month(number):
        return "no,day,amount\n" + "".join(f"{n},2026-0{number}-0{n},{n * number}\n" for n in range(1, 6))

    lake.load({"t/export.csv": month(1)})
    assert lake.load({"t/export (1).csv": month(2)}).ok
    assert codes(lake.load({"t/export.csv": month(3)})) == {"t/export.csv": "overwritten_by_later_records"}


def test_snapshots_of_stock_are_refused_even_if_their_rows_agree_only_by_chance(lake):
    random = Random(1)
    for day in (1, 2):
        rows = "".join(f"{n},{random.randint(0, 2)}\n" for n in range(1, 61))
        report = lake.load({f"t/2026-03-0{day}.csv": f"product_id,qty\n{rows}"})
    assert codes(report) == {"t/2026-03-02.csv": "overlap"}
