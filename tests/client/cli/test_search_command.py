"""`precision search` hands over to Python."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.programs import BIN, cli, run

ECHO = """
import json, os, sys
print(json.dumps([os.getpid(), sys.stdin.read(), sys.argv[1:]]))
sys.exit(1)
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    """The folder of a search that prints what it was given. It hides the real one."""
    folder = tmp_path / "precision_client/kernels"
    folder.mkdir(parents=True)
    (folder.parent / "__init__.py").touch()
    (folder / "__init__.py").touch()
    (folder / "__main__.py").write_text(ECHO)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PRECISION_PYTHON", sys.executable)
    return folder


@pytest.mark.usefixtures("package")
@pytest.mark.parametrize(
    "words",
    [[], ["--help"], ["--version", "check"], ["", "a b", "$(x); *", "--", "-m", "\udcff"]],
)
def test_python_takes_over_the_process_with_its_arguments_and_its_input(words):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([BIN / "precision", "search", *words], **pipes) as process:
        printed, _ = process.communicate(b"piped")
    assert json.loads(printed) == [process.pid, "piped", words]
    assert process.returncode == 1


@pytest.mark.usefixtures("package")
def test_the_interpreter_is_python3_on_the_path():
    Path("bin").mkdir()
    env = {"PATH": Path("bin").resolve(), "PRECISION_PYTHON": ""}
    assert "cannot start python3" in cli("search", env=env, expect=2).stderr
    Path("bin/python3").symlink_to(sys.executable)
    assert json.loads(cli("search", "x", env=env, input="", expect=1).stdout)[2] == ["x"]


@pytest.mark.usefixtures("package")
def test_the_wheel_s_interpreter_comes_before_the_path_s_and_after_a_named_one():
    Path("bin").mkdir()
    Path("linked").symlink_to(shutil.copy(BIN / "precision", "bin"))
    Path("bin/precision-python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"')
    Path("bin/precision-python").chmod(0o755)
    done = run(
        "./linked", "search", "x", env={"PATH": "", "PRECISION_PYTHON": ""}, input="", expect=1
    )
    assert json.loads(done.stdout)[2] == ["x"]
    assert "gone" in run("./linked", "search", env={"PRECISION_PYTHON": "./gone"}, expect=2).stderr


@pytest.mark.usefixtures("package")
@pytest.mark.parametrize("python", ["./gone", os.devnull, "false"])
def test_an_interpreter_that_does_not_work_is_no_finding(python):
    said = cli("search", env={"PRECISION_PYTHON": python}, expect=2).stderr
    assert all(word in said for word in (python, "Install", "PRECISION_PYTHON"))


def test_nor_is_a_package_that_is_old_or_missing_or_lacks_another(package):
    def complaint():
        done = cli("search", "--help", expect=2)
        assert "pip install" in done.stderr
        assert not done.stdout
        return done.stderr

    (package / "__main__.py").unlink()
    assert "too old" in complaint()
    (package / "__init__.py").write_text("import not_installed")
    assert "No module named 'not_installed'" in complaint()
    package.rename("elsewhere")
    assert "No module named 'precision_client.kernels'" in complaint()


def test_the_help_and_the_completion_list_it():
    assert "\n  search " in cli("--help").stdout
    script = f"""eval "$({BIN}/precision completion bash)"
        COMP_WORDS=(precision sea) COMP_CWORD=1; _precision; echo $COMPREPLY"""
    assert run("bash", "-c", script).stdout == "search\n"
