"""The example of a kernel that is a program. It needs ml_dtypes, which PyTorch's tests have."""

import json
import os
import re
import shutil
import sys

import pytest

from support.programs import BIN, ROOT, run

pytestmark = pytest.mark.usefixtures("engine")

# It runs the command here, as ssh would there, and drops the first connection.
SSH = """#!/bin/sh
mkdir "$DROPPED" 2>/dev/null && exit 255
shift 2
exec sh -c "$*"
"""
BUG = "for (const float one : local_) squares += one * one;"
MEND = "for (const float one : std::span(local_).first(Count(start))) squares += one * one;"
FILES = ("--input", "x=input/input_x.bin", "--input", "gamma=input/input_gamma.bin")
FILES += ("--output", "output/output_z.bin:bfloat16")
USUAL = (*FILES, "--reference", "norm.py:reference", "--inputs", "norm.py:inputs")
BUILD = ("--compile", "c++ -std=c++20 -DWIDTH={width} {here}/rms_norm.cc -o rms_norm")


@pytest.fixture
def example(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "client/examples/program", tmp_path, dirs_exist_ok=True)
    (tmp_path / "bin").mkdir()
    (tmp_path / "torch.py").write_text("raise AssertionError('PyTorch was imported')")
    for name, text in {
        "ssh": SSH,
        "python3": "#!/bin/sh\nexit 99",
        "python": "#!/bin/sh\nexit 99",
    }.items():
        (tmp_path / "bin" / name).write_text(text)
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(
        "PATH", os.pathsep.join([str(tmp_path / "bin"), str(BIN), os.environ["PATH"]])
    )
    monkeypatch.setenv("PRECISION_PYTHON", sys.executable)
    monkeypatch.setenv("DROPPED", str(tmp_path / "dropped"))
    return tmp_path


def mend(example):
    source = (example / "rms_norm.cc").read_text()
    assert BUG in source
    (example / "rms_norm.cc").write_text(source.replace(BUG, MEND))


def test_behind_ssh(example):
    words = ("precision", "search", "--run", "./over_ssh.sh host {build}/rms_norm {rows}")
    words += (*BUILD, *USUAL, "--jobs", 2)
    found = run(*words, "--time-limit", 0, expect=1).stdout
    assert (example / "dropped").exists()
    mend(example)
    run(*words, "--replay", re.search('replay="(.*)"', found)[1])
    run(*words, "--trials", 12)


def test_exported_cases_need_no_python_and_get_the_search_s_verdicts(example):
    def verdicts():
        run("./run_cases.sh", "cases")
        lines = run(
            "precision", "check", "--manifest", "cases/manifest.jsonl", "--json", expect=None
        )
        reports = json.loads(lines.stdout)["reports"]
        return {
            one["subject"]["labels"]["replay"]: one["verdict"] == "VERDICT_PASS" for one in reports
        }

    run("precision", "search", "--export", "cases", *USUAL, "--trials", 12)
    passes = verdicts()
    assert {*passes.values()} == {True, False}
    for replay, passed in passes.items():
        words = ("--run", "{build}/rms_norm {rows}", *BUILD, *USUAL, "--replay", replay)
        run("precision", "search", *words, expect=int(not passed))
    mend(example)
    assert verdicts() == dict.fromkeys(passes, True)


def test_a_host_with_no_room_for_a_folder_is_unreachable_and_loses_nothing(example):
    for folder in ("home", "input", "output"):
        (example / folder).mkdir()
    env = {"HOME": example / "home", "TMPDIR": example / "missing", "DROPPED": example}
    run("./over_ssh.sh", "host", "/bin/true", env=env, expect=75)
    assert (example / "home").is_dir()
