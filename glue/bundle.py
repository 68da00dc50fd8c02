"""Build the zips of wheels from which Glue installs Lakewright with no network. Needs pip and uv."""

import argparse
import re
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

CHECKOUT = Path(__file__).resolve().parents[1]
PYTHON_OF_GLUE = {"5.1": "3.11", "6.0": "3.13"}
GLIBC_MINOR = 34  # Amazon Linux 2023
EXTRAS = ("aws", "quality")
UNUSED_BY_JOBS = ("duckdb", "rich", "typer")
"""Only queries, the report and the command line import them."""


def build_own_wheel(scratch: Path) -> Path:
    """pip insists on all that a wheel requires, so this one requires less, and its version says so."""
    project = scratch / "project"
    shutil.copytree(CHECKOUT / "src", project / "src", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(CHECKOUT / "README.md", project)
    text = (CHECKOUT / "pyproject.toml").read_text("utf-8")
    edits = {rf'^    "{name}\b.*\n': "" for name in UNUSED_BY_JOBS}
    edits |= {r'^(version = "[^"]+)': r"\1+glue", r"^\[project\.scripts\]\n.*\n": ""}
    for pattern, replacement in edits.items():
        text, count = re.subn(pattern, replacement, text, count=1, flags=re.MULTILINE)
        if not count:
            sys.exit(f"pyproject.toml no longer has a line like {pattern}. Update {Path(__file__).name}.")
    (project / "pyproject.toml").write_text(text, "utf-8")
    _python("pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", scratch, project)
    return next(scratch.glob("lakewright-*.whl"))


def resolve(own: Path, glue: str, architecture: str) -> list[str]:
    """Pin what Glue lacks. uv does it, as pip would judge markers by this computer and not by Glue's."""
    shipped = _requirements((CHECKOUT / f"glue/shipped-{glue}.txt").read_text("utf-8"))
    tested = _requirements((CHECKOUT / "constraints.txt").read_text("utf-8"))
    constraints = own.with_name("constraints.txt")
    constraints.write_text("\n".join([*shipped, *_without(tested, shipped)]), "utf-8")
    pins = _python(
        *("uv", "pip", "compile", "--quiet", "--no-header", "--no-annotate", "--only-binary=:all:"),
        own.parent / "project/pyproject.toml",
        *(f"--extra={extra}" for extra in EXTRAS),
        f"--constraint={constraints}",
        f"--python-version={PYTHON_OF_GLUE[glue]}",
        f"--python-platform={architecture}-manylinux_2_{GLIBC_MINOR}",
    )
    return _without(_requirements(pins), shipped)


def download(pins: Iterable[str], glue: str, architecture: str, folder: Path) -> list[Path]:
    platforms = [*(f"manylinux_2_{minor}" for minor in range(GLIBC_MINOR, 16, -1)), "manylinux2014"]
    _python(
        *("pip", "download", "--quiet", "--no-deps", "--only-binary=:all:", f"--dest={folder}"),
        f"--python-version={PYTHON_OF_GLUE[glue]}",
        *(f"--platform={platform}_{architecture}" for platform in platforms),
        *pins,
    )
    return sorted(folder.glob("*.whl"))


def pack(own: Path, dependencies: Iterable[Path], target: Path) -> None:
    """Only Lakewright is required by name, so pip keeps whatever Glue has that is good enough.

    The entries carry no date, so the same wheels give the same zip.
    """
    version = own.name.split("-")[1]
    target.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(target, "w") as bundle:
        requirement = f"lakewright[{','.join(EXTRAS)}]=={version}\n"
        bundle.writestr(zipfile.ZipInfo("wheels/requirements.txt"), requirement)
        for wheel in (own, *dependencies):
            bundle.writestr(zipfile.ZipInfo(f"wheels/{wheel.name}"), wheel.read_bytes())


def _requirements(text: str) -> list[str]:
    return [line for line in text.splitlines() if line and not line.startswith("#")]


def _without(requirements: Iterable[str], others: Iterable[str]) -> list[str]:
    names = {other.partition("==")[0] for other in others}
    return [each for each in requirements if each.partition("==")[0] not in names]


def _python(module: str, *arguments: str | Path) -> str:
    done = subprocess.run([sys.executable, "-m", module, *arguments], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{module} failed:\n{done.stderr}")
    return done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--glue", nargs="+", choices=PYTHON_OF_GLUE, default=list(PYTHON_OF_GLUE))
    parser.add_argument("--architecture", choices=("x86_64", "aarch64"), default="x86_64")
    parser.add_argument("--output", type=Path, default=CHECKOUT / "dist")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        own = build_own_wheel(Path(scratch))
        for glue in options.glue:
            pins = resolve(own, glue, options.architecture)
            wheels = download(pins, glue, options.architecture, Path(scratch, glue))
            target = options.output / f"lakewright-glue{glue}-{options.architecture}.gluewheels.zip"
            pack(own, wheels, target)
            print(f"{target}: {len(wheels) + 1} wheels, {target.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
