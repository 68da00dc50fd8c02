import io
import json
import tempfile
from contextlib import suppress
from datetime import date
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from lakewright import Lake
from lakewright.errors import HeldBackError, UsageError
from lakewright.glue.arguments import Arguments
from lakewright.glue.job import curate
from tests.commands import cli
from tests.faults import Crash, Faulty
from tests.lakes import TrialLake, said, workbook

__all__ = ["cli"]

ANN = "ann@example.org"
PEOPLE = f"id,email,qty\n1,{ANN},1\n2,bo@example.org,2\n3, Ann@Example.org,3\n4,jo.{ANN},4\n"


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("LAKEWRIGHT_MASK_KEY", "a key for these tests alone")


def ids(lake, table="t"):
    return sorted(lake.query(f"SELECT id FROM {table}")["id"].to_pylist())


def test_rows_go_from_the_table_its_quarantine_and_its_models_and_stay_out(any_lake):
    any_lake.configure(types={"qty": "int"})
    any_lake.model(m="FROM t")
    bad = f"5,{ANN},lots\n6,x,{ANN}\n7,{ANN},1,1\n8,jo.{ANN},1,1\n"
    any_lake.load({"t/a.csv": PEOPLE + bad, "t/b.csv": "id,email,qty\n9,cy@example.org,1\n"})
    receipt = any_lake.erase("t", "email", ANN)
    assert (receipt.rows, receipt.rows_in_quarantine, receipt.raw_files) == (2, 3, ("t/a.csv",))
    assert ("old versions" in str(receipt.other_copies)) == any_lake.address.startswith("s3")
    for _ in range(2):
        assert ids(any_lake) == ids(any_lake, "m") == [2, 4, 9]
        assert [row["line"] for row in any_lake.quarantined()] == [9]
        run = any_lake.run(rebuild=True).tables[1]
    assert (run.rows_read, run.rows_published, run.rows_quarantined, run.rows_erased) == (9, 3, 1, 5)


@pytest.mark.parametrize(
    "change",
    [
        {"rename": {"email": "contact"}},
        {"drop": ["email"]},
        {"mask": {"email": "hash"}},
        {"infer_types": False},
    ],
)
def test_no_later_setting_brings_them_back(lake, change):
    lake.load({"t/a.csv": PEOPLE})
    lake.erase("t", "email", ANN)
    lake.configure(**change)
    assert (lake.run().ok, list(map(int, ids(lake)))) == (True, [2, 4])


def test_a_hashed_column_is_erased_by_its_plain_value(lake):
    lake.configure(mask={"email": "hash", "qty": "redact"})
    lake.load({"t/a.csv": PEOPLE})
    assert lake.erase("t", "email", "Bo@example.org").rows == 1
    assert (lake.run(rebuild=True).ok, ids(lake)) == (True, [1, 3, 4])
    with pytest.raises(UsageError, match="redacted"):
        lake.erase("t", "qty", "1")


def test_typed_values_are_found_however_a_file_spells_them_and_after_widening(lake):
    lake.load({"t/a.csv": 'id,n\n1,"1,234,500"\n2,7\n'})
    assert lake.erase("t", "n", 1234500).rows == 1
    lake.load({"t/b.csv": "id,n\n3,1234500.00\n4,0.25\n"}, rebuild=True)
    assert ids(lake) == [2, 4]


def test_a_short_value_costs_a_quarantined_row_only_its_text(lake):
    lake.load({"t/a.csv": "id,qty\n7,1\n8,7\n9,7,x\n10,17,x\n"})
    assert lake.erase("t", "id", "7").rows_blanked == 1
    for _ in range(2):
        assert (ids(lake), [row["row_text"] for row in lake.quarantined()]) == ([8], [None, "10,17,x"])
        lake.run(rebuild=True)


def test_no_older_row_of_a_key_takes_an_erased_rows_place(lake):
    lake.configure(key=["id"], order_by="at", history=True, delete_when={"op": "D"})
    older = f"id,email,at,op\n1,first@example.org,1,U\n2,{ANN},1,U\n3,first@example.org,1,U\n"
    newer = f"id,email,at,op\n1,{ANN},2,U\n2,bo@example.org,2,U\n3,{ANN},2,D\n"
    lake.load({"t/2026-01-01.csv": older, "t/2026-01-02.csv": newer})
    receipt = lake.erase("t_history", "email", ANN)
    assert (receipt.rows, receipt.rows_in_log, receipt.rows_in_history) == (1, 5, 4)
    for _ in range(2):
        assert (ids(lake), ids(lake, "t_history"), lake.traces(ANN, "first@")) == ([2], [2], [])
        assert lake.run(rebuild=True).ok


def test_nested_values_worksheets_and_a_file_of_one_person(lake):
    rows = [{"id": 1, "to": [{"email": "x"}, {"email": ANN}]}, {"id": 2, "to": []}]
    book = workbook(one=[["id", "email"], [1, ANN], [2, "x"]], two=[["id", "email"], [1, ANN], [2, "y"]])
    lake.load({f"t/{row['id']}.jsonl": json.dumps(row) for row in rows} | {"b/a.xlsx": book})
    assert lake.erase("t", "to.email", ANN).rows == lake.erase("b_two", "email", ANN).rows == 1
    report = lake.run(rebuild=True)
    assert report.ok, said(report)
    assert (ids(lake), ids(lake, "b_one"), ids(lake, "b_two")) == ([2], [1, 2], [2])


def test_it_shows_what_it_would_remove_and_asks(cli, lake, monkeypatch):
    def answer(text, is_terminal=True):
        stdin = io.StringIO(text)
        stdin.isatty = lambda: is_terminal
        monkeypatch.setattr("sys.stdin", stdin)
        return cli("erase", lake.address, "t", "--where", f"email={ANN}")

    lake.model(m="FROM t")
    lake.load({"t/a.csv": PEOPLE})
    before = lake.everything()
    status, out, error = answer("y\n", is_terminal=False)
    assert (status, "2 rows from t" in out, "--yes" in error) == (2, True, True)
    assert (answer("n\n")[0], lake.everything()) == (1, before)
    status, out, error = answer("y\n")
    assert (status, ids(lake), ANN in out + error) == (0, [2, 4], False)
    assert all(words in out for words in ("Erased by email", "model m: built again", "raw/", "t/a.csv"))


@pytest.mark.parametrize(
    ("table", "where", "words"),
    [
        ("u", "email=x", "no table u"),
        ("m", "email=x", "Erase from what it reads: t"),
        ("t", "emial=x", "Did you mean email"),
        ("t", "id=x", "no bigint"),
        ("t", "email=", "empty"),
        ("t", "email", "COLUMN=VALUE"),
    ],
)
def test_a_wrong_call_is_told_why(cli, lake, table, where, words):
    lake.model(m="FROM t")
    lake.load({"t/a.csv": PEOPLE})
    status, _, error = cli("erase", lake.address, table, "--where", where, "--yes")
    assert (status, words in error) == (2, True)


def test_after_a_crash_the_next_run_finishes_it_or_nothing_has_happened(tmp_path):
    endings = set()
    for at in range(0, 1000, 7):
        lake = TrialLake(tmp_path / str(at))
        lake.model(m="FROM t")
        lake.load({"t/a.csv": f"id,email\n1,{ANN}\n2,bo\n"})
        lake.model(m="SELECT broken")
        storage = Faulty(lake.storage, at)
        with suppress(Crash):
            Lake(storage).erase("t", "email", ANN)
        lake.run()
        endings.add((tuple(ids(lake)), bool(lake.traces(ANN))))
        if not storage.has_failed:
            break
    assert endings == {((1, 2), True), ((2,), False)}


def test_the_catalog_loses_the_partition(linked_lake):
    linked_lake.configure(partition_by=["email"])
    linked_lake.load({"t/a.csv": f"id,email\n1,{ANN}\n2,bo\n"})
    linked_lake.erase("t", "email", ANN)
    partitions = linked_lake.glue.get_partitions(DatabaseName=linked_lake.database, TableName="t")[
        "Partitions"
    ]
    assert ([each["Values"] for each in partitions], linked_lake.traces(ANN)) == ([["bo"]], [])


SECRET = "zq7secret"
_ROWS = {
    "good": "{id},{secret},1,n/a",
    "stray": "{id},{secret},2,{secret}",
    "unfit": "{id},{secret},lots,3",
    "wide": "{id},{secret},1,2,3",
}


@settings(max_examples=16, phases=[Phase.generate])  # Shrinking takes minutes.
@given(
    how=st.sampled_from(["hash", "redact", "erase", "forget"]),
    kinds=st.lists(st.sampled_from(sorted(_ROWS)), min_size=1, max_size=3),
    options=st.sets(st.sampled_from(["key", "partition", "iceberg", "title", "gone", "broken", "refused"])),
)
def test_no_masked_erased_or_forgotten_value_is_left_anywhere(how, kinds, options):
    with tempfile.TemporaryDirectory() as folder:
        check_nothing_is_left(TrialLake(Path(folder, "lake")), how, kinds, options)


@pytest.mark.parametrize("how", ["hash", "erase"])
def test_nor_is_one_left_in_the_catalog(linked_lake, how):
    def catalog():
        tables = linked_lake.glue.get_tables(DatabaseName=linked_lake.database)["TableList"]
        return repr([(each, linked_lake.partitions(each["Name"])) for each in tables])

    check_nothing_is_left(linked_lake, how, ["unfit"], {"partition"}, catalog)


def glue_log(lake, rebuild=False):
    """Run the lake as the Glue job does, and return all that it logs or raises."""
    lines = []
    try:
        lines.append(
            curate(Arguments(lake.address, rebuild=rebuild), lines.append, "local").model_dump_json()
        )
    except HeldBackError as error:
        lines.append(str(error))
    return "\n".join(lines)


def check_nothing_is_left(lake, how, kinds, options, catalog=None):
    is_masked = how in ("hash", "redact")
    own = {"types": {"qty": "int"}}
    own |= {"key": ["id"], "order_by": "qty", "history": True} if "key" in options else {}
    own |= {"partition_by": ["who"]} if "partition" in options else {}
    own |= {"table_format": "iceberg"} if "iceberg" in options else {}
    others = "".join(f"{n},other,1,{n}\n" for n in range(100, 130))
    rows = "".join(_ROWS[kind].format(id=n, secret=SECRET) + "\n" for n, kind in enumerate(["good", *kinds]))
    title = f"Statement for {SECRET}\n\n" * ("title" in options)
    files = {
        "t/a.csv": f"{title}id,who,qty,note\n{rows}{others}",
        "t/b.csv": "id,who,qty,note\n200,x,1,n/a\n",
    }
    if "refused" in options:
        files["t/c.csv"] = "id,who,qty,note\n" + f"300,x,{SECRET},1\n" * 9 * (not is_masked)
    lake.configure(**own)
    lake.model(
        m="FROM t",
        of_m="SELECT who, note FROM m",
        wide="PIVOT (SELECT qty, who FROM t) ON who USING count(*)",
        fails="SELECT who::int AS n FROM t ORDER BY id",
    )
    lake.put(files)
    assert "lakewright.table" in glue_log(lake)
    assert lake.traces(SECRET)
    assert not catalog or SECRET in catalog()
    if "gone" in options:
        lake.remove(*files)
    if "broken" in options:
        lake.model(m="SELECT broken")
    if is_masked:
        lake.configure(mask={"who": how, "note": how}, **own)
        told = glue_log(lake)
    elif how == "erase":
        told = lake.erase("t", "who", SECRET).model_dump_json()
    else:
        told = lake.forget(*files.keys() - {"t/b.csv"}).model_dump_json()
    for is_last in (False, True):
        shown = told + lake.report() + lake.status().model_dump_json() + (catalog() if catalog else "")
        assert lake.traces(SECRET, elsewhere=shown) == []
        assert 200 in ids(lake)
        told = "" if is_last else glue_log(lake, rebuild=True)


def test_the_snapshots_of_a_model_lose_the_rows_of_a_table_that_it_no_longer_reads(lake):
    lake.write_settings("defaults: {table_format: iceberg}")
    lake.model(m="FROM t", of_m="FROM m")
    lake.load({"t/a.csv": f"id,email\n1,{ANN}\n2,bo\n", "u/a.csv": "id,email\n3,cy\n"})
    lake.model(m="FROM u")
    assert lake.run().ok
    assert lake.erase("t", "email", ANN).models == ("m", "of_m")
    assert (lake.traces(ANN), ids(lake, "of_m")) == ([], [3])
    assert lake.erase("t", "email", "bo").models == ()


def test_a_column_that_a_model_named_after_the_value_leaves_no_trace(lake):
    lake.write_settings("defaults: {table_format: iceberg}")
    lake.model(m="PIVOT (SELECT id, who FROM t) ON who USING count(*)")
    lake.load({"t/a.csv": "id,who\n1,bo\n"})
    assert SECRET in said(lake.load({"t/b.csv": f"id,who\n2,{SECRET}\n"}))
    receipt = lake.erase("t", "who", SECRET)
    assert lake.traces(SECRET, elsewhere=receipt.model_dump_json()) == []


def test_the_copies_that_a_dead_run_of_0_2_0_left_go_too(lake):
    lake.load({"t/a.csv": f"id,email\n1,{ANN}\n2,bo\n"})
    lake.storage.write("_lakewright/copies/t/t/0a1b/part-000000.parquet", lake.storage.read(*lake.parts()))
    lake.erase("t", "email", ANN)
    assert lake.traces(ANN) == []


def test_a_dry_forget_gives_the_numbers_of_the_real_one_for_a_keyed_table(lake):
    lake.configure(key=["id"])
    lake.load({"t/2026-01.csv": "id,v\n1,a\n2,a\n", "t/2026-02.csv": "id,v\n2,b\n3,b\n"})
    before = lake.everything()
    (dry,) = lake.forget("t/2026-02.csv", dry_run=True).tables
    assert lake.everything() == before
    (real,) = lake.forget("t/2026-02.csv").tables
    assert (dry.rows_removed, dry.rows_total) == (real.rows_removed, real.rows_total) == (1, 2)


def test_a_new_key_is_not_said_to_delete_the_rows_that_stay(lake):
    lake.load({"t/2026-01.csv": "id,v\n1,a\n2,a\n"})
    lake.configure(key=["id"])
    (run,) = lake.load({"t/2026-02.csv": "id,v\n2,b\n3,b\n"}).tables
    assert (run.rows_inserted, run.rows_deleted, run.rows_removed, run.rows_total) == (1, 0, 0, 3)


@pytest.mark.parametrize("change", ["new mask key", "no mask", "new name"])
def test_an_erased_key_that_is_known_only_by_its_hash_does_not_come_back(lake, monkeypatch, change):
    lake.configure(key=["id"], mask={"id": "hash"})
    lake.load({"t/2026-01.csv": "id,email\n1,first@x.org\n2,bo\n", "t/2026-02.csv": f"id,email\n1,{ANN}\n"})
    lake.erase("t", "email", ANN)
    assert lake.run(rebuild=True).ok
    if change == "new mask key":
        monkeypatch.setenv("LAKEWRIGHT_MASK_KEY", "another key for these tests")
    elif change == "no mask":
        lake.configure(key=["id"])
    else:
        lake.configure(key=["no"], mask={"no": "hash"}, rename={"id": "no"})
    assert [each.code for each in lake.run(rebuild=True).refusals] == ["mask_hides_erased_keys"]
    assert lake.traces("first@") == []


@pytest.mark.parametrize(
    "change",
    [{"mask": {"n": "hash"}}, {"drop": ["n"]}, {"types": {"n": "string"}}, {"rename": {"n": "number"}}],
)
@pytest.mark.parametrize(
    ("value", "spelt", "other"),
    [
        ("1234500", "1.234.500", "7"),
        ("10.5", "10,500", "1,25"),
        ("2001-02-03", "03/02/2001", "25/02/2001"),
    ],
)
def test_an_erased_value_stays_out_in_any_spelling_once_its_column_loses_its_type(
    lake, change, value, spelt, other
):
    lake.load({"t/a.csv": f"id;n\n1;{spelt}\n2;{other}\n"})
    assert lake.erase("t", "n", value).rows == 1
    lake.configure(**change)
    assert (lake.run().ok, ids(lake)) == (True, [2])
    assert (lake.load({"t/b.csv": f"id;n\n3;{spelt}\n"}).ok, ids(lake)) == (True, [2])


def test_a_name_goes_in_any_case_spacing_or_encoding_but_a_code_only_as_written(lake):
    lake.configure(types={"qty": "int"})
    names = ["JÖRG ROTH", "Jörg  Roth", "Jo\u0308rg Roth", "Jörg Rothe"]
    rows = "".join(f"{n},{name},aB{n},1\n9,{name},x,lots\n" for n, name in enumerate(names))
    broken = '{"id": 5, "name": "Eve", "code": "Ab3"}\n{"id": 6, "name": "J\\u00f6rg Roth",\n{"id": 7}\n'
    lake.load({"t/a.csv": f"id,name,code,qty\n{rows}", "t/b.jsonl": broken})
    lake.erase("t", "name", "Jörg Roth")
    assert lake.erase("t", "code", "Ab3").rows == 1
    for _ in range(2):
        assert (ids(lake), len(lake.quarantined())) == ([3, 7], 1)
        lake.run(rebuild=True)


@pytest.mark.parametrize(
    ("settings", "column", "value"), [({}, "born", "2001-02-23"), ({"mask": {"email": "hash"}}, "email", ANN)]
)
def test_quarantine_keeps_no_text_in_which_the_value_could_hide(lake, settings, column, value):
    lake.configure(types={"qty": "int"}, **settings)
    rows = f"{ANN};Smithson;23.02.2001;x\n{ANN};Smithson;23.02.2001;1;1\n{ANN.upper()};Smithson;23.2.2001;1\n"
    lake.load({"t/a.csv": f"email;name;born;qty\nbo;Bo;25.03.1999;1\n{rows}"})
    lake.erase("t", column, value)
    for _ in range(2):
        assert lake.traces("Smithson") == []
        lake.run(rebuild=True)


def test_a_renamed_header_does_not_bring_an_erased_person_back(lake):
    lake.load({"t/a.csv": PEOPLE})
    lake.erase("t", "email", "bo@example.org")
    (refusal,) = lake.load({"t/b.csv": "id,mail,qty\n5,bo@example.org,1\n6,cy@example.org,1\n"}).refusals
    assert "`rename: {mail: email}`" in refusal.message
    lake.configure(rename={"mail": "email"})
    assert (lake.run().ok, ids(lake), lake.traces("bo@example.org")) == (True, [1, 3, 4, 6], [])


def test_the_receipt_names_other_columns_and_tables_that_may_have_the_person(lake):
    lake.load({"t/a.csv": PEOPLE, "t/b.csv": f"id,mail,qty\n5,{ANN},1\n", "u/a.csv": PEOPLE})
    column, table = lake.erase("t", "email", ANN).other_copies
    assert column.startswith("in column mail, in 1 other row")
    assert table.startswith("perhaps in u,")
    assert lake.erase("u", "email", ANN).other_copies == ()


@pytest.mark.parametrize("is_erased_first", [False, True])
@pytest.mark.parametrize("keying", [{}, {"key": ["id"]}, {"key": ["id"], "order_by": "day", "history": True}])
def test_a_snapshot_of_only_erased_rows_is_still_the_last(lake, keying, is_erased_first):
    lake.configure(mode="latest", path_columns="{day}.csv", **keying)
    lake.load({"t/2026-01-01.csv": f"id,email\n1,{ANN}\n2,bo@example.org\n"})
    if is_erased_first:
        lake.erase("t", "email", ANN)
    assert lake.load({"t/2026-02-01.csv": f"id,email\n1,{ANN}\n"}).ok
    if not is_erased_first:
        lake.erase("t", "email", ANN)
    for _ in range(2):
        assert ids(lake) == []
        if "history" in keying:
            assert lake.column("_valid_to", "t_history") == [date(2026, 1, 1)]
        assert lake.run(rebuild=True).ok
    lake.forget("t/2026-02-01.csv")
    lake.run()
    assert ids(lake) == [2]
