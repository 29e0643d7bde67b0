"""Runs the manual, page by page, as a reader would. With -s, it shows what each block prints.

A block of python or sh is run, and one with title="NAME" is saved as that file. A block of text is
what the block before it prints, where "..." stands for anything. Only such a block may fail. Blocks
of console set a machine up, and other tests cover them.
"""

import contextlib
import io
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml

from support.programs import BIN, ROOT, free_port, run

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.*?)")?\n(.*?)^```$', re.M | re.S)
USUAL_ADDRESS = "127.0.0.1:50051"


class Reader(contextlib.ExitStack):
    def __init__(self, monkeypatch):
        super().__init__()
        self._names, self._monkeypatch = {"__name__": "example"}, monkeypatch

    def python(self, source):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            try:
                exec(source, self._names)
            except AssertionError as error:
                return f"{printed.getvalue()}{error}", True
        return printed.getvalue(), False

    def sh(self, source):
        for name, value in re.findall(r"^export (\w+)=(\S+)$", source, re.M):
            self._monkeypatch.setenv(name, value)
        with open(".printed", "w") as printed:
            shell = subprocess.Popen(
                ["bash", "-ec", source], stdout=printed, stderr=printed, start_new_session=True
            )
        self.callback(self._end, shell.pid)
        status, text = shell.wait(600), Path(".printed").read_text()
        assert status in (0, 1), text
        os.remove(".printed")
        return text, status == 1

    def _end(self, group):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)


def search_path():
    return os.pathsep.join([str(BIN), os.path.dirname(sys.executable), os.environ["PATH"]])


def shows(printed, expected):
    pattern = ".*?".join(
        re.escape(" ".join(part.split())) for part in re.split(r"(?<!\.)\.{3}(?!\.)", expected)
    )
    return re.search(pattern, " ".join(printed.split())) is not None


@pytest.mark.usefixtures("engine")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_example_runs_and_prints_what_its_page_shows(page, serve, tmp_path, monkeypatch):
    text, address = page.read_text(), f"127.0.0.1:{free_port()}"
    if USUAL_ADDRESS in text and "\nprecisiond --" not in text:
        address = serve("--state-dir", tmp_path / "state").address
    (tmp_path / "reader").mkdir()
    for example in re.findall(r"Work in a copy of \[.*?\]\((.*?)\)", text):
        shutil.copytree(page.parent / example, tmp_path / "reader", dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path / "reader")
    monkeypatch.setenv("PATH", search_path())
    monkeypatch.setenv("PYTEST_PLUGINS", "precision_client.pytest_plugin")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("PRECISION_LISTEN", address)
    monkeypatch.setenv("PRECISION_HTTP", "127.0.0.1:0")
    torch.manual_seed(1)
    blocks = BLOCK.findall(text.replace(USUAL_ADDRESS, address))
    with Reader(monkeypatch) as reader:
        for (kind, title, source), (following, _, shown) in zip(
            blocks, [*blocks[1:], ("",) * 3], strict=False
        ):
            assert kind, f"a block says nothing of its kind:\n{source}"
            if title:
                Path(title).parent.mkdir(parents=True, exist_ok=True)
                Path(title).write_text(source)
            elif kind in ("python", "sh"):
                printed, failed = getattr(reader, kind)(source)
                print(f"--- {page.stem}: {source.splitlines()[-1]}\n{printed}")
                assert shows(printed, shown) if following == "text" else not failed, printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_link_leads_to_a_file_and_a_heading(page):
    for path, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), path
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert heading in [
                re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in titles
            ]


@pytest.mark.usefixtures("engine", "files")
def test_the_workflow_gates_a_pull_request(server):
    ((_, _, source),) = BLOCK.findall((ROOT / "docs/guides/gate-pull-requests.md").read_text())
    job = yaml.safe_load(source)["jobs"]["kernels"]
    *_, test, compare = (step.get("run") for step in job["steps"])

    def tested(number, error, **github):
        check = f"precision.assert_close({error}, 0.0, atol=1)"
        Path("test_op.py").write_text(f"def test_op(precision):\n    {check}\n")
        env = (
            job["env"]
            | github
            | {
                "PATH": search_path(),
                "PYTEST_PLUGINS": "precision_client.pytest_plugin",
                "PYTHONDONTWRITEBYTECODE": 1,
                "PRECISION_SERVER": server.address,
                "PRECISION_TOKEN": "",
                "PRECISION_TLS": "",
                "PRECISION_RUN_ID": number,
                "GITHUB_SHA": f"{number:040}",
                "GITHUB_STEP_SUMMARY": "summary.md",
            }
        )
        run("bash", "-c", test, env=env)
        return env

    for number in (1, 2):
        tested(number, 0.1, GITHUB_REF_NAME="main")
    for number, error, status in ((3, 0.1, 0), (4, 0.5, 1)):
        env = tested(number, error, GITHUB_HEAD_REF="faster", GITHUB_BASE_REF="main")
        run("bash", "-c", compare, env=env, expect=status)
    assert "| Worse |" in Path("summary.md").read_text()


def test_the_python_reference_is_that_of_the_docstrings():
    made = run(sys.executable, ROOT / "scripts/describe_python.py").stdout
    assert made == (ROOT / "docs/python.md").read_text(), "run scripts/describe_python.py"
