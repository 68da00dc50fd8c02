import json
import os
import pty
import subprocess
import sys
import zipfile
from decimal import Decimal
from io import BytesIO

import pytest

from tests.commands import COMMAND
from tests.lakes import workbook


def test_help_imports_no_heavy_library():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in imports.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"pyarrow", "duckdb", "pydantic", "lxml", "openpyxl", "chardet", "boto3", "jinja2"}


def test_inspect_needs_neither_pandas_nor_an_output_that_takes_any_character(tmp_path):
    (file := tmp_path / "a.csv").write_text("city,n\nKöln,1\n", "utf-8")
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "inspect", file],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert (done.returncode, "K\\xf6ln" in done.stdout) == (0, True)
    assert "pandas.core" not in done.stderr


def test_the_demo_can_run_again_but_not_among_other_files(cli, tmp_path):
    status, out, _ = cli("demo", tmp_path / "demo")
    assert (status, "revenue" in out) == (0, True)
    assert "Up to date" in cli("demo", tmp_path / "demo")[1]
    status, _, err = cli("demo", tmp_path)
    assert (status, "holds other files" in err) == (2, True)


def test_bad_files_are_refused_by_name_and_the_rest_is_published(cli, lake):
    archive = BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("a.csv", "n\n" + "1\n" * 999)
    bad = {
        "t/scan.pdf": b"%PDF-1.7\n\x00\xff",
        "t/cut.zip": archive.getvalue()[:-30],
        "t/cut.xlsx": workbook(S=[["n"], [1]])[:900],
        "t/cut.json": '[{"n": 1}, {"n"',
        "t/cut.xml": "<r><o><n>1</n></o><o>",
    }
    lake.put(bad | {"t/good.csv": "n\n7\n"})
    raw = lake.storage.entries("raw")
    status, out, err = cli("run", lake.address)
    assert (status, err, lake.column("n"), lake.storage.entries("raw")) == (1, "", [7], raw)
    assert all(f"✗ {name}: " in out for name in bad)


def test_the_summary_and_its_json_account_for_every_row(cli, lake):
    lake.put({"t/a.csv": "a,b\n1,2\n3,4\n5,6,7\n8,9\n"})
    (table,) = json.loads(cli("run", lake.address, "--json", "--dry-run")[1])["tables"]
    assert [table[f"rows_{what}"] for what in ("read", "published", "quarantined")] == [4, 3, 1]
    assert cli("run", lake.address)[1].splitlines()[2].split()[:5] == ["t", "1", "4", "3", "1"]


@pytest.mark.parametrize(
    "call", [["run", "{}/nowhere"], ["query", "{}", "SELEC"], ["query", "{}", "FROM u"], ["inspect", "{}"]]
)
def test_a_wrong_call_exits_with_2_and_touches_nothing(cli, lake, call):
    lake.load({"t/a.csv": "n\n1\n"})
    before = lake.everything()
    status, out, err = cli(*(word.format(lake.address) for word in call))
    assert (status, out, err[:7], lake.everything()) == (2, "", "Error: ", before)


def test_query_prints_exact_json_and_csv_that_a_spreadsheet_cannot_run(cli, lake):
    lake.load({"t/a.csv": "n,text\n1234567890123456.78,=1+1\n-1,+49 151 000\n"})
    as_json = json.loads(
        cli("query", lake.address, "SELECT n, text FROM t", "--format", "json")[1], parse_float=Decimal
    )
    assert as_json[0] == {"n": Decimal("1234567890123456.78"), "text": "=1+1"}
    as_csv = cli("query", lake.address, "SELECT n, text FROM t", "--format", "csv")[1]
    assert as_csv == "n,text\n1234567890123456.78,'=1+1\n-1.00,+49 151 000\n"


def test_query_installs_no_extension(cli, lake):
    lake.load({"t/a.csv": "n\n1\n"})
    sql = "SELECT current_setting('autoinstall_known_extensions') AS installs"
    assert cli("query", lake.address, sql, "-f", "csv")[1] == "installs\nfalse\n"


def test_text_from_files_is_neither_markup_nor_control_codes(cli, lake):
    lake.load({"t/a.csv": "n,text\n1,[red]x[/]\x1b[2J\n"})
    assert r"[red]x[/]\x1b[2J" in cli("query", lake.address, "FROM t")[1]


def test_inspect_shows_how_a_file_is_read_by_its_lakes_settings_and_writes_nothing(cli, lake):
    lake.configure(drop=["pin"])
    lake.put({"t/a.csv": "Sales\n\nZip Code;Betrag;PIN\n01234;1,50;s3cret\n20095;2,00;s3cret\n"})
    before = lake.everything()
    status, out, _ = cli("inspect", f"{lake.address}/raw/t/a.csv")
    assert (status, lake.everything(), "s3cret" in out) == (0, before, False)
    words = " ".join(out.split())
    assert "Zip Code zip_code string a number would change codes such as '01234'" in words
    assert "Betrag betrag decimal(18,2)" in words


def test_inspect_shows_what_each_row_at_the_top_and_bottom_was_taken_for(cli, lake):
    lake.put({"t/a.csv": "Sales\nday,qty\n2024-01-13,5\n2024-01-14,6\nTotal,11\n"})
    words = " ".join(cli("inspect", f"{lake.address}/raw/t/a.csv")[1].split())
    assert "1 title lone cell Sales 2 header names over values day | qty 3 data" in words
    assert "5 set aside a row of totals Total,11" in words


def test_inspect_says_that_it_read_only_the_start_unless_asked_for_all(cli, lake, monkeypatch):
    monkeypatch.setattr("lakewright.report.excerpt.WHOLE_BYTES", 100)
    monkeypatch.setattr("lakewright.report.excerpt.EXCERPT_BYTES", 22)
    lake.put({"t/a.csv": "n\n" + "1\n" * 100})
    start, whole = (cli("inspect", f"{lake.address}/raw/t/a.csv", *more)[1] for more in ([], ["--all"]))
    assert ("rows looked at: 10," in start, "only the start" in start) == (True, True)
    assert ("rows: 100," in whole, "only the start" in whole) == (True, False)


def test_progress_goes_to_a_terminal_and_not_into_the_result(lake):
    lake.put({"t/a.csv": "n\n1\n"})
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    done = subprocess.run(
        [*COMMAND, "run", lake.address, "--json"], stdout=subprocess.PIPE, stderr=theirs, env=environment
    )
    os.close(theirs)
    assert b"\x1b[" in os.read(ours, 10_000)
    assert json.loads(done.stdout)["tables"][0]["rows_published"] == 1


def test_the_shell_completes_commands(cli, monkeypatch):
    for name, value in {
        "_LAKEWRIGHT_COMPLETE": "complete_bash",
        "COMP_WORDS": "lakewright ins",
        "COMP_CWORD": "1",
    }.items():
        monkeypatch.setenv(name, value)
    assert cli()[1].split() == ["inspect"]


def test_a_percentage_is_said_to_be_stored_as_a_fraction(cli, lake):
    lake.load({"t/a.csv": "n,share\n1,12.5%\n"})
    assert "0.5 is 50%" in cli("status", lake.address)[1]
    assert "0.5 is 50%" in cli("inspect", f"{lake.address}/raw/t/a.csv")[1]
    assert "1 = 100%" in lake.report()
