"""mypy reads only those of the CDK's modules that pyproject.toml lists."""

import re
import tomllib

from tests.infra.template import ROOT


def test_mypy_follows_every_module_of_the_cdk_that_the_stack_imports():
    overrides = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["mypy"]["overrides"]
    (followed,) = (each["module"] for each in overrides if each["follow_imports"] == "normal")
    code = "".join(path.read_text("utf-8") for path in ROOT.glob("infra/*.py"))
    statements = re.findall(r"^from aws_cdk\S* import (?:\([^)]*\)|.*)", code, re.MULTILINE)
    imported = {f"aws_cdk.{name}" for name in re.findall(r"\baws_(?!cdk)\w+", " ".join(statements))}
    assert set(followed) == {"aws_cdk", *imported}
