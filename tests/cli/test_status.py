import json
import os
import sys

import pytest

from tests.commands import lakewright
from tests.lakes import TrialLake


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "lake"


@pytest.fixture
def lake(folder):
    lake = TrialLake(folder)
    lake.put({"orders/jan.csv": "Order No.,[bold]Amount\n1,€1.50\n2,€2.50\n"})
    lake.run()
    return lake


def test_check_exits_1_for_a_late_table(cli, lake, folder):
    lake.configure("orders", expect_every="1d")
    assert cli("status", folder, "--check").returncode == 0
    os.utime(folder / "raw/orders/jan.csv", (0, 0))
    assert "1 table late" in cli("run", folder).stdout
    done = cli("status", folder, "--check")
    assert (done.returncode, "table orders: late" in done.stdout) == (1, True)


def test_status_shows_tables_schemas_and_trouble_and_still_exits_0(cli, lake, folder):
    lake.put({"orders/scan.pdf": b"%PDF-1.7\n\x00"})
    lake.run()
    lake.put({"orders/feb.csv": "Order No.,Amount\n3,€1.50\n"})
    done = cli("status", folder)
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert done.returncode == 0
    assert "bold_amount decimal(18,2) [bold]Amount in €" in lines
    assert "+ orders/feb.csv: new" in lines
    assert any(line.startswith("✗ orders/scan.pdf: ") for line in lines)
    assert lines[-1] == "2 rows in 1 table; 1 file refused, 1 file pending."


def test_run_and_status_use_the_same_words(cli, lake, folder):
    lake.put(
        {"orders/scan.pdf": b"%PDF-1.7\n\x00", "orders/feb.csv": "Order No.,[bold]Amount\n3,€1\n4,x\n5,€2\n"}
    )
    for command in ("run", "status"):
        said = cli(command, folder).stdout
        assert said.endswith(" 1 file refused, 1 bad row.\n")
        assert "1 bad row in quarantine.orders, with the reasons: correct the lines and run again" in said
        assert ("\nRefused\n" in said, "held back" in said.lower()) == (True, False)


def test_a_file_that_is_cut_off_is_to_be_copied_again(cli, lake, folder):
    lake.put({"t/a.csv": "id,name,n\n" + "".join(f"{n},a,{n}\n" for n in range(20)) + "20,a"})
    for command in ("run", "status"):
        said = cli(command, folder).stdout
        assert said.endswith(" 1 file cut off, 1 bad row.\n")
        assert "copy what is cut off again" in said


def test_many_files_and_columns_are_counted_and_json_lists_them_all(cli, lake, folder):
    lake.put({"wide/a.csv": ",".join(f"c{n}" for n in range(80)) + "\n" + ",".join(["1"] * 80) + "\n"})
    lake.run()
    for number in range(100):
        lake.put({f"orders/{number}.csv": f"Order No.\n{number}\n"})
    brief = cli("status", folder).stdout
    assert "table orders: 100 files new" in brief
    assert len(brief.splitlines()) < 25
    assert "c79" in cli("status", folder, "--schemas").stdout
    everything = json.loads(cli("status", folder, "--json").stdout)
    assert (len(everything["pending"]), len(everything["tables"][1]["columns"])) == (100, 80)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
@pytest.mark.parametrize("call", [["status"], ["status", "--json"], ["report", "-o", "-"]])
def test_a_file_name_that_is_not_utf_8_is_shown(lake, folder, call):
    (folder / "raw/orders" / os.fsdecode(b"caf\xe9.csv")).write_text("a\n1\n")
    done = lakewright(*call, folder)
    assert (done.returncode, done.stderr) == (0, "")
    assert "\\xe9.csv" in done.stdout


@pytest.mark.parametrize("command", ["status", "report"])
def test_a_lake_that_does_not_exist_exits_2_and_leaves_nothing(cli, tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = cli(command, "typo")
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "typo: there is no such folder" in done.stderr


def test_the_report_lands_in_the_current_folder(lake, folder, tmp_path):
    assert lakewright("report", folder, cwd=tmp_path).stdout == "Wrote lakewright-report.html\n"
    assert (tmp_path / "lakewright-report.html").read_bytes().startswith(b"<!DOCTYPE html>")


@pytest.mark.parametrize("output", ["lake", "nowhere/page.html", "lake/raw/orders/jan.csv"])
def test_a_wrong_place_for_the_report_exits_2(cli, lake, folder, tmp_path, output, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = lake.storage.entries("")
    done = cli("report", folder, "-o", output)
    assert (done.returncode, lake.storage.entries("")) == (2, before)
    assert "Name another file with -o." in done.stderr
