import json
from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest

from lakewright.errors import SettingsError
from lakewright.tables.backlog import fingerprint_of_inputs
from tests.commands import after, cli, lakewright
from tests.faults import run_with_fault
from tests.lakes import TrialLake, said

__all__ = ["cli"]

JAN = {"sales/jan.csv": "id,shop,amount\n1,a,1.10\n2,a,2.20\n3,b,5.00\n"}
FEB = {"sales/feb.csv": "id,shop,amount\n4,a,9\n"}
CHAIN = {
    "by_shop": "SELECT shop, sum(amount) AS revenue FROM sales GROUP BY shop ORDER BY shop;\n",
    "best": "-- It sorts before its input.\nSELECT shop FROM By_Shop ORDER BY revenue DESC LIMIT 1",
}


@pytest.fixture
def built(lake):
    lake.model(**CHAIN)
    assert lake.load(JAN).ok
    return lake


def names_built(report):
    return [table.table for table in report.tables if table.is_built]


def codes(report):
    return {each.table: each.code for each in report.refusals}


def test_models_follow_their_inputs_in_order(any_lake):
    any_lake.model(**CHAIN)
    assert names_built(any_lake.load(JAN)) == ["best", "by_shop"]
    assert any_lake.rows("best") == [{"shop": "b", "_source_file": "models/best.sql"}]
    any_lake.load(FEB)
    assert any_lake.column("revenue", "by_shop") == [Decimal("12.30"), Decimal(5)]
    assert any_lake.query("FROM best")["shop"].to_pylist() == ["a"]


def test_only_what_changed_is_built(built):
    assert names_built(built.load({"other/a.csv": "n\n1\n"})) == []
    built.model(best="SELECT min(shop) AS shop FROM by_shop")
    assert names_built(built.run()) == ["best"]
    built.configure("by_shop", partition_by=["shop"])
    assert names_built(built.run()) == ["best", "by_shop"]
    built.storage.delete(built.parts("best"))
    assert names_built(built.run()) == ["best"]
    assert names_built(built.run(rebuild=True)) == ["best", "by_shop"]


def test_a_run_with_nothing_new_builds_nothing_and_loads_no_duckdb(built):
    before = built.parts("best")
    done = lakewright("run", built.address, command=after("import sys; sys.modules['duckdb'] = None"))
    assert (done.returncode, done.stdout.strip()) == (0, "Up to date.")
    assert built.parts("best") == before


def test_a_model_that_fails_keeps_its_rows_and_holds_back_its_readers(built):
    built.model(by_shop="SELECT shop,\n sum(amonut) AS revenue FROM sales GROUP BY shop")
    report = built.load(FEB)
    assert codes(report) == {"best": "model_waits", "by_shop": "model_failed"}
    assert 'models/by_shop.sql: Referenced column "amonut"' in said(report)
    assert (len(built.rows("sales")), built.column("shop", "best")) == (4, ["b"])
    assert [each.table for each in built.status().held_back] == ["best", "by_shop"]


def test_a_model_waits_for_a_table_that_is_held_back(built):
    built.model(both="SELECT count(*) AS n FROM sales, other")
    built.storage.write("curated/sales/stranger.parquet", b"")
    report = built.load({"other/a.csv": "n\n1\n"})
    assert (codes(report)["both"], built.parts("both")) == ("model_waits", [])


@pytest.mark.parametrize(
    ("sql", "code", "words"),
    [
        ("FROM glob('*')", "model_reads_files", "no file"),
        ("FROM read_text('lakewright.yaml')", "model_reads_files", "no file"),
        ("FROM sale", "model_input_unknown", "Did you mean sales?"),
        ("FROM m", "models_in_a_circle", "m reads m"),
        ("CREATE TABLE m AS FROM sales", "model_is_no_query", "one SELECT"),
        ("SELECT 1; SELECT 2", "model_is_no_query", "one SELECT"),
        ("", "model_is_no_query", "one SELECT"),
        ("SELECT 1\nFORM sales", "model_failed", "models/m.sql, line 2"),
        ("SELECT sum(shop) AS n FROM sales", "text_in_a_call", "no function sum(VARCHAR)"),
        ("SELECT shop::int AS n FROM sales", "model_failed", "Could not convert"),
        ("SELECT INTERVAL 1 DAY AS span", "model_type", "CAST(span AS STRING)"),
        ("SELECT {'at': TIME '10:00'} AS s", "model_type", "column s.at has the type time"),
        ("SELECT MAP {1: 2} AS m", "model_type", "type map"),
        ("SELECT TIMESTAMP '2026-01-01 00:00:00.000001' AS t", "model_time_too_fine", "timestamp(6)"),
    ],
)
def test_a_wrong_model_is_told_why(lake, sql, code, words):
    lake.model(m=sql)
    report = lake.load(JAN)
    assert (codes(report), lake.parts("m")) == ({"m": code}, [])
    assert words in said(report)


def test_results_get_plain_names_and_types_that_athena_reads(lake):
    lake.model(
        m="""SELECT 1 AS id, 2 AS id, count(*), 3::utinyint AS "Größe", 'a'::enum('a') AS kind,
        date_trunc('month', TIMESTAMP '2026-01-31 10:00') AS month, DATE '2026-01-02' AS _day,
        TIMESTAMPTZ '2026-01-01 01:00:00+01' AS utc, [{'A b': 1::ubigint, 'c': [1]::int[1]}, NULL] AS nested,
        TIMESTAMP '2026-01-01 00:00:00.000001' AS fine"""
    )
    lake.configure("m", types={"fine": "timestamp(6)"})
    assert lake.run().ok
    assert {each.name: each.type for each in lake.status().tables[0].columns} == {
        "id": "int",
        "id_2": "int",
        "count_star": "bigint",
        "grosse": "smallint",
        "kind": "string",
        "month": "timestamp",
        "_day": "date",
        "utc": "timestamp",
        "fine": "timestamp(6)",
        "nested": "array<struct<a_b:decimal(20,0),c:array<int>>>",
    }
    (row,) = lake.rows("m")
    assert (row["id_2"], row["_day"], row["utc"]) == (2, date(2026, 1, 2), datetime(2026, 1, 1))
    assert row["nested"] == [{"a_b": 1, "c": [1]}, None]


def test_pivots_ctes_and_selected_sources_work(lake):
    lake.model(
        wide="PIVOT (SELECT shop, amount FROM sales) ON shop USING sum(amount)",
        files="WITH wide AS (FROM sales) SELECT _source_file, count(*) AS n FROM wide GROUP BY 1 ORDER BY 1",
        none="FROM sales WHERE false",
    )
    assert lake.load(JAN | FEB).ok
    assert (lake.column("a", "wide"), lake.query("FROM none").num_rows) == ([Decimal("12.30")], 0)
    assert lake.column("_source_file", "files") == ["sales/feb.csv", "sales/jan.csv"]
    assert {each.name: each.reads for each in lake.status().tables}["files"] == ("sales",)


def test_a_model_is_partitioned_and_gated_like_any_table(lake):
    lake.model(m="SELECT id, shop, DATE '2026-01-30' + id::int AS day FROM sales")
    at_most = {"type": "expect_column_values_to_be_between", "column": "id", "max_value": 2}
    lake.configure("m", partition_by=["month(day)"], expectations=[at_most | {"on_fail": "quarantine"}])
    assert lake.load(JAN).ok
    assert lake.column("day_month", "m") == ["2026-01", "2026-02"]
    assert [(row["line"], row["code"]) for row in lake.quarantined("m")] == [(3, "failed_expectation")]
    lake.configure("m", expectations=[at_most])
    assert (codes(lake.run()), lake.column("id", "m")) == ({"m": "expectation_fails"}, [1, 2])


def test_settings_that_a_model_cannot_follow_are_refused(built):
    built.configure("best", partition_by=["shpo"])
    assert codes(built.run()) == {"best": "model_setting_unfit"}
    built.configure("best", drop=["shop"])
    with pytest.raises(SettingsError, match="does not apply to a model"):
        built.run()


def test_a_model_and_a_raw_folder_of_one_name_leave_the_table_to_the_first(built):
    built.model(sales="SELECT 1 AS n")
    assert codes(built.run())["sales"] == "model_name_taken"
    built.storage.delete(["models/sales.sql"])
    assert codes(built.load({"best/a.csv": "n\n1\n"})) == {"best": "folder_named_as_model"}
    assert (len(built.rows("sales")), built.column("shop", "best")) == (3, ["b"])


def test_a_deleted_model_takes_its_table_along(built):
    built.storage.delete(["models/best.sql"])
    assert built.run().ok
    assert [path for path in built.everything() if "best" in path and "/holds/" not in path] == []
    assert built.load({"best/a.csv": "n\n1\n"}).ok


def test_choosing_a_table_builds_what_reads_it_and_a_dry_run_writes_nothing(built):
    built.model(alone="SELECT 1 AS n")
    built.put(FEB)
    before = built.everything()
    dry = built.run(dry_run=True)
    assert (names_built(dry), "new inputs" in said(dry), built.everything()) == (["alone"], True, before)
    assert names_built(built.run(["sales"])) == ["best", "by_shop"]
    assert names_built(built.run(["alone"])) == ["alone"]


def test_status_and_the_report_say_what_a_model_reads_and_whether_it_is_behind(cli, built):
    def models():
        tables = json.loads(cli("status", built.address, "--json")[1])["tables"]
        return {each["name"]: (each["reads"], each["is_behind"]) for each in tables if each["reads"]}

    assert models() == {"best": (["by_shop"], False), "by_shop": (["sales"], False)}
    built.put(FEB)
    assert models() == {"best": (["by_shop"], True), "by_shop": (["sales"], True)}
    assert "model of sales due for a run" in " ".join(cli("status", built.address)[1].split())
    assert all(words in built.report() for words in ("model of by_shop", "2 tables due for a run"))
    assert "Published 1 row and built 2 models" in cli("run", built.address)[1]


def test_a_changed_model_is_work_for_the_sweep(built):
    before = fingerprint_of_inputs(built.storage)
    built.model(best="SELECT 1 AS n")
    assert fingerprint_of_inputs(built.storage) != before


def test_forget_builds_models_again_and_takes_down_those_that_it_cannot(built):
    built.model(ids="SELECT id FROM sales")
    built.load(FEB)
    built.model(by_shop="SELECT nonsense")
    report = built.forget("sales/feb.csv")
    assert (report.ok, built.column("id", "ids")) == (False, [1, 2, 3])
    assert built.parts("by_shop") == built.parts("best") == []
    built.model(**CHAIN)
    assert (built.run().ok, built.column("shop", "best")) == (True, ["b"])


def test_a_crash_anywhere_in_a_build_is_finished_by_the_next_run(tmp_path):
    for at in range(0, 1000, 3):
        lake = TrialLake(tmp_path / str(at))
        lake.model(m="SELECT 1 AS n")
        lake.run()
        lake.model(m="SELECT 2 AS n")
        has_crashed = run_with_fault(lake, at)
        assert lake.query("SELECT n FROM m")["n"].to_pylist() in ([1], [2])
        assert (lake.run().ok, lake.column("n", "m")) == (True, [2])
        if not has_crashed:
            break
    assert at > 9


def test_a_model_that_reads_the_clock_is_built_again_each_day(lake, monkeypatch):
    class Tomorrow(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(days=1)

    lake.model(recent="SELECT current_date AS day", fixed="SELECT 1 AS n")
    lake.run()
    monkeypatch.setattr("lakewright.pipeline.models.datetime", Tomorrow)
    assert [[run.table for run in lake.run().tables if run.is_built] for _ in range(2)] == [["recent"], []]
