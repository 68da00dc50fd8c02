"""The manual's examples run, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer

from lakewright import Lake
from lakewright.cli.app import app
from lakewright.read import formats
from lakewright.settings.model import TableSettings
from tests.tools import free_port, need

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(language):
    pattern = rf"```{language}\n(.*?)```"
    return [block for page in PAGES for block in re.findall(pattern, page.read_text("utf-8"), re.DOTALL)]


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_readmes_first_picture_is_what_a_run_gives(lake):
    picture = (ROOT / "README.md").read_text("utf-8").split("```")[1].strip("\n").splitlines()
    lake.load({"t/a.csv": "\n".join(line[:36].rstrip() for line in picture)})
    shown = [line[40:].split() for line in picture[:4]]
    assert [[column.name, column.type] for column in lake.status().tables[0].columns] == [
        list(pair) for pair in zip(*shown[:2], strict=True)
    ]
    assert [list(map(str, row.values()))[:4] for row in lake.rows()] == shown[2:]
    assert len(lake.quarantined()) == 1


def shell(script):
    """Run it with this Python's lakewright, which is installed already, and give what it prints."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = re.sub(r"^pip .*", "", script, flags=re.MULTILINE)
    options = {"env": os.environ | {"PATH": path}, "stdout": subprocess.PIPE, "text": True}
    return subprocess.run(["sh", "-ec", script], check=True, **options).stdout


def test_the_readmes_commands_run():
    Lake.demo("demo-lake")
    (commands,) = (block for block in blocks("sh") if "lakewright report lake" in block)
    shell(commands)
    assert "orders" in Path("lakewright-report.html").read_text("utf-8")


def test_the_way_to_a_first_graphql_answer_leads_there():
    need(shutil.which("curl"), "The example needs curl")
    Lake.demo("demo-lake").run()
    readme, manual = (block for block in blocks("sh") if "profiles serve" in block)
    assert all(line.partition("#")[0].strip() in manual for line in readme.splitlines())
    port = free_port()
    script = manual.replace(" &\n", f" --port {port} &\ntrap 'kill $!' EXIT\n").replace(":4000", f":{port}")
    assert '"SkillName"' in shell(script)


def test_the_contributors_reader_passes_its_test(lake, monkeypatch):
    names = {}
    for marker in ("def read(source", "def test_ltsv"):
        exec(next(block for block in blocks("python") if marker in block), names)
    monkeypatch.setitem(sys.modules, "lakewright.read.ltsv", SimpleNamespace(**names))
    entry = next(block for block in blocks("text") if "Reader(" in block)
    monkeypatch.setattr(
        formats, "READERS", eval(f"{{{entry}}}", {**vars(formats), "re": re}) | formats.READERS
    )
    names["test_ltsv_is_typed_and_a_bad_line_is_quarantined"](lake)


def test_the_terraform_example_gives_every_value_that_its_files_need():
    (example,) = blocks("hcl")
    for path in re.findall(r'templatefile\("(.*?)"', example):
        needed = set(re.findall(r"\$\{(\w+)\}", (ROOT / path).read_text("utf-8")))
        assert needed - set(re.findall(r"(\w+) += ", example)) == set()


def test_every_make_target_and_command_that_the_manual_names_exists():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    targets = set(re.findall(r"^([a-z0-9-]+):", (ROOT / "Makefile").read_text("utf-8"), re.MULTILINE))
    assert set(re.findall(r"(?:^|`)make ([a-z0-9-]+)", text, re.MULTILINE)) <= targets
    commands = set(typer.main.get_command(app).commands)
    assert set(re.findall(r"(?:^|`)lakewright ([a-z]+)", text, re.MULTILINE)) <= commands
    assert [
        name for name in commands if f"`{name}" not in (ROOT / "docs/commands.md").read_text("utf-8")
    ] == []


def test_the_python_example_runs():
    names = {}
    exec(next(block for block in blocks("python") if "Lake.demo" in block), names)
    assert len(names["lake"].query("FROM orders")) < len(names["rows"])


@pytest.mark.parametrize("text", [block for block in blocks("yaml") if "tables:" in block])
def test_the_settings_examples_apply_to_the_demo(text, monkeypatch):
    monkeypatch.setenv("LAKEWRIGHT_MASK_KEY", "a key for this test alone")
    lake = Lake.demo("lake")
    Path("lake/lakewright.yaml").write_text(text)
    assert lake.run().ok
    assert all(len(lake.query(sql)) for sql in blocks("sql"))


def test_every_setting_is_in_the_manual():
    page = (ROOT / "docs/settings.md").read_text("utf-8")
    assert [name for name in TableSettings.model_fields if f"`{name}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_pages_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.is_file()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
