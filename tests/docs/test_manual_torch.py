"""Runs the manual, page by page. With -s, it shows what each block prints."""

import os
import sys

import pytest
import torch

from support.manual import USUAL_ADDRESS, Reader, dead_links, pages_of
from support.programs import BIN, BUILD, ROOT, free_port, run

each_page = pytest.mark.parametrize("page", pages_of(ROOT), ids=lambda page: page.stem)


@pytest.mark.usefixtures("engine")
@each_page
def test_each_example_runs_and_prints_what_its_page_shows(page, serve, tmp_path, monkeypatch):
    text, address = page.read_text(), f"127.0.0.1:{free_port()}"
    if USUAL_ADDRESS in text and "\nprecisiond --" not in text:
        address = serve("--state-dir", tmp_path / "state").address
    if "find_package(precision REQUIRED)" in text:
        run("cmake", "--install", BUILD, "--prefix", tmp_path / "installed")
        monkeypatch.setenv("CMAKE_PREFIX_PATH", str(tmp_path / "installed"))
    (tmp_path / "reader").mkdir()
    monkeypatch.chdir(tmp_path / "reader")
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    monkeypatch.setenv("PATH", str(BIN), prepend=os.pathsep)
    monkeypatch.setenv("PYTEST_PLUGINS", "precision_client.pytest_plugin")
    torch.manual_seed(1)
    with Reader(monkeypatch, address) as reader:
        reader.follow(page)


@each_page
def test_each_link_leads_to_a_file_and_a_heading(page):
    assert dead_links(page) == []


def test_the_python_reference_is_that_of_the_docstrings():
    made = run(sys.executable, ROOT / "scripts/describe_python.py").stdout
    assert made == (ROOT / "docs/python.md").read_text(), "run scripts/describe_python.py"
