"""Runs the examples in docstrings and the code blocks of the manual."""

import doctest
import importlib
import os
import pkgutil
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import koksma
from oracles import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh|c|fortran)\n(.*?)^```", re.S | re.M)
BLOCKS = {page.name: BLOCK.findall(page.read_text()) for page in PAGES}


def test_docstring_examples():
    names = [found.name for found in pkgutil.walk_packages(koksma.__path__, "koksma.")]
    modules = [importlib.import_module(n) for n in names if not re.search("__main|_core", n)]
    results = [doctest.testmod(module) for module in modules]
    assert sum(result.attempted for result in results) > 10
    assert sum(result.failed for result in results) == 0


def run_shell(script):
    """Installing and testing are left to .ci/run, and benchmarks take too long."""
    script = re.sub(r"(?m)^.*(pytest|benchmarks/|\.ci/run).*$", "", script)
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    command = ["bash", "-eo", "pipefail", "-c", "pip() { :; }\n" + script]
    subprocess.run(command, env=os.environ | {"PATH": path}, check=True, timeout=300)


@pytest.mark.parametrize("page", [name for name, blocks in BLOCKS.items() if blocks])
def test_the_blocks_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    namespace = {}
    for language, block in BLOCKS[page]:
        if language == "python":
            exec(block, namespace)
        elif language == "sh":
            run_shell(block)
        else:  # Its first line is a comment with the file's name, for a later block to compile.
            Path(block.split()[1]).write_text(block)


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?s)```.*?```", "", page.read_text()))
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    for file, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([^)\s]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_api_reference_is_up_to_date():
    script = [sys.executable, "-X", "utf8", ROOT / "docs" / "write_api.py"]
    written = subprocess.run(script, stdout=subprocess.PIPE, check=True, encoding="utf-8").stdout
    current = written == (ROOT / "docs" / "api.md").read_text("utf-8")
    assert current, "Run: python docs/write_api.py > docs/api.md"
    assert all(re.search(rf"(?m)^#+ (koksma\.)?{name}$", written) for name in koksma.__all__)
