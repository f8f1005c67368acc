"""Every Python block in the docs and every example in a docstring runs; every link leads somewhere."""

import doctest
import importlib
import pkgutil
import re
import shlex
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest

import exactfit as ef
from exactfit.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_and_links(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for language, block in re.findall(r"^```(python|console)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "python":
            exec(compile(block, str(page), "exec"), namespace)
        for command in re.findall(r"^\$ exactfit (.*)", block, re.MULTILINE):
            assert main(shlex.split(command, comments=True)) == 0, command
    for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / link).exists(), link


def test_the_docstrings_examples():
    names = [module.name for module in pkgutil.walk_packages(ef.__path__, "exactfit.") if "__main__" not in module.name]
    docstrings = [found for name in names for found in doctest.DocTestFinder().find(importlib.import_module(name))]
    results = [doctest.DocTestRunner().run(docstring) for docstring in docstrings if docstring.examples]
    assert sum(result.attempted for result in results) > 10
    assert not any(result.failed for result in results)


def test_the_reference_and_the_stub_name_everything_public():
    for listing in ROOT / "docs" / "reference.md", Path(ef.__file__).with_suffix(".pyi"):
        text = listing.read_text("utf-8")
        assert [name for name in dir(ef) if not re.search(rf"\b{name}\b", text)] == []


def test_the_site_has_the_docstring_of_everything_public():
    pages = "".join(page.read_text("utf-8") for page in (ROOT / "docs" / "api").glob("*.rst"))
    entries = re.findall(r"^\.\. auto\w+:: (?:exactfit\.)?(\w+)", pages, re.MULTILINE)
    assert set(entries) == set(dir(ef)) - {"__version__"}


def test_every_picture_is_shown_and_has_code_that_draws_it():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    pictures = {path.stem for path in (ROOT / "docs" / "figures").iterdir()}
    assert set(re.findall(r"figures/([\w-]+)\.png\)", text)) == pictures

    scripts = "".join(script.read_text("utf-8") for script in (ROOT / "examples").glob("*.py"))
    by_function = {name.replace("_", "-") for name in re.findall(r"^def (\w+)\(.*-> Figure:", scripts, re.MULTILINE)}
    by_file_name = set(re.findall(r'savefig\(.*"([\w-]+)\.png"', text + scripts))
    assert pictures <= by_function | by_file_name


def test_importing_loads_no_heavy_library():
    script = "import sys, exactfit; exactfit.nearest_center; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"scipy", "sklearn", "cvxpy", "tqdm", "matplotlib", "dask", "pyarrow"} & set(loaded)
