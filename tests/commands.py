"""The ways to call the command line: `cli` in this process, and `lakewright` in one of its own."""

import subprocess
import sys
from typing import NamedTuple

import pytest

from lakewright.cli.app import main

COMMAND = [sys.executable, "-m", "lakewright"]


class Done(NamedTuple):
    returncode: int
    stdout: str
    stderr: str


@pytest.fixture
def cli(monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["lakewright", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Done(ended.value.code, *capsys.readouterr())

    return call


def lakewright(*arguments, command=COMMAND, **options):
    words = [*command, *map(str, arguments)]
    return subprocess.run(words, capture_output=True, encoding="utf-8", timeout=120, **options)


def after(code):
    """The command, with some Python run first."""
    return [sys.executable, "-c", f"{code}\nfrom lakewright.cli.app import main\nmain()"]
