"""What is written down about the code still matches it."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_every_source_folder_is_packaged():
    setuptools = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    folders = {
        ".".join(("holdfast", *module.parent.relative_to(ROOT).parts))
        for top in setuptools["package-dir"].values()
        for module in (ROOT / top).rglob("*.py")
    }

    assert set(setuptools["packages"]) == folders


def test_every_test_that_the_docs_name_exists():
    def found(pattern, files):
        return {name for file in files for name in re.findall(pattern, file.read_text())}

    named = found(r"\btest_\w+\b(?!\.py)", [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    defined = found(r"def (test_\w+)", ROOT.glob("tests/**/test_*.py"))

    assert named
    assert named - defined == set()
