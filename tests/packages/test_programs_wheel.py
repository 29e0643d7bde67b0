"""The manual, followed from the wheels alone, in Debian's Python."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from support.certificates import Authority
from support.manual import BLOCK, Reader, assert_installed_whole
from support.programs import BUILD, ROOT, free_port, libraries_outside, run

# Debian has the wheels' dependencies, so nothing is fetched.
OFFLINE = {"PIP_NO_INDEX": 1, "PIP_DISABLE_PIP_VERSION_CHECK": 1}


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with space") / "venv"
    run(sys.executable, "-m", "venv", "--system-site-packages", folder)
    run(folder / "bin/pip", "install", *BUILD.glob("precision_*.whl"), env=OFFLINE)
    return folder


@pytest.fixture(autouse=True)
def _away_from_the_checkout(monkeypatch, files):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PATH", "/usr/bin:/bin")


class ReaderOfWheels(Reader):
    def python(self, source):
        return self.start("python", "-c", source)


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md", "docs/guides/ctypes.md"])
def test_a_page_holds_word_for_word(venv, page, monkeypatch):
    # pip would have put its own there.
    Path("pytest").write_text('#!/bin/sh\nexec python -m pytest "$@"')
    Path("pytest").chmod(0o755)
    monkeypatch.setenv("PATH", f"{venv}/bin:{Path.cwd()}", prepend=os.pathsep)
    with ReaderOfWheels(monkeypatch, f"127.0.0.1:{free_port()}") as reader:
        reader.follow(venv / "share/doc/precision" / page)


def test_the_manual_comes_whole(venv):
    assert_installed_whole(venv)
    assert (venv / "share/precision/rules.yml").exists()


@pytest.mark.parametrize("place", ["venv", "user", "target"])
def test_a_search_needs_nothing_on_the_path(venv, place, monkeypatch):
    pip = (sys.executable, "-m", "pip", "install", "--no-deps", "--break-system-packages")
    there = Path("there").resolve()
    if place == "user":
        monkeypatch.setenv("PYTHONUSERBASE", str(there))
        run(*pip, "--user", *BUILD.glob("precision_*.whl"), env=OFFLINE)
    elif place == "target":
        monkeypatch.setenv("PYTHONPATH", str(there))
        run(*pip, "--target", there, *BUILD.glob("precision_*.whl"), env=OFFLINE)
    Path("ops.py").write_text(
        "import numpy as np\n"
        "def inputs(draw): return draw.floats('x', (draw.size('n'),), np.float32)\n"
        "def right(x): return 2 * x\n"
        "def wrong(x): return 2 * x * (len(x) % 2 == 0)\n"
    )
    search = ((venv if place == "venv" else there) / "bin/precision", "search")
    search += ("--reference", "ops.py:right", "--inputs", "ops.py:inputs")
    assert "passed" in run(*search, "ops.py:right", env={"PATH": ""}).stdout
    assert "n is odd" in run(*search, "ops.py:wrong", env={"PATH": ""}, expect=1).stdout


def test_the_server_does_tls_both_histories_and_the_dashboard(venv, serve, store, files):
    authority = Authority(files, "ours")
    cert, key = authority.issue("server")
    precision, precisiond = venv / "bin/precision", venv / "bin/precisiond"
    # Farms set this for their own toolkits.
    Path("libs").mkdir()
    Path("roots").mkdir()
    for name in ("libstdc++.so.6", "libssl.so.3", "libz.so.1"):
        Path("libs", name).write_text("not a library")
    env = {"LD_LIBRARY_PATH": str(files / "libs")}
    with serve(*store, "--tls-cert", cert, "--tls-key", key, program=precisiond, env=env) as server:
        check = (precision, "check", "bad.npy", "golden.npy", "--server", server.address)
        run(*check, "--op", "sinh", "--tls-ca", authority.cert, env=env, expect=1)
        refused = run(*check, "--tls", "--retries", 0, env=env, expect=3).stderr
        assert re.fullmatch("precision: no answer: .*certificate.*\n", refused)
        system = {"GRPC_SYSTEM_SSL_ROOTS_DIR": "roots", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": ""}
        shutil.copy(authority.cert, "roots")
        run(*check, "--tls", env=env | system, expect=1)
    assert "sinh" in serve(*store, program=precisiond).get("/")[1]


@pytest.mark.parametrize("program", ["precision", "precisiond"])
def test_a_program_takes_only_the_c_library_from_the_system(venv, program):
    outside = libraries_outside(venv / "bin" / program, venv)
    glibc = {"libc", "libm", "libpthread", "libdl", "librt", "libresolv", "libanl"}
    assert "libc" in outside
    assert outside <= {*glibc, "libgcc_s"}


def test_the_workflow_gates_a_pull_request(server):
    ((_, _, source),) = BLOCK.findall((ROOT / "docs/guides/gate-pull-requests.md").read_text())
    job = yaml.safe_load(source)["jobs"]["kernels"]
    install, test, compare = (step["run"] for step in job["steps"] if "run" in step)
    Path("wheels").mkdir()
    for wheel in BUILD.glob("precision_*.whl"):
        Path("wheels", wheel.name).symlink_to(wheel)
    runner = {"RUNNER_TEMP": Path("../runner").resolve(), "GITHUB_PATH": "path.txt"}
    run("bash", "-ec", install, env=runner | OFFLINE)

    def tested(number, error, **github):
        check = f"precision.assert_close({error}, 0.0, atol=1)"
        Path("test_op.py").write_text(f"def test_op(precision):\n    {check}\n")
        env = job["env"] | github
        env |= {
            "PATH": os.pathsep.join([*Path("path.txt").read_text().splitlines(), "/usr/bin"]),
            "PYTHONDONTWRITEBYTECODE": 1,
            "PRECISION_SERVER": server.address,
            "PRECISION_TOKEN": "",
            "PRECISION_TLS": "",
            "PRECISION_RUN_ID": number,
            "GITHUB_SHA": f"{number:040}",
            "GITHUB_STEP_SUMMARY": "summary.md",
        }
        run("bash", "-ec", test, env=env)
        return env

    for number in (1, 2):
        tested(number, 0.1, GITHUB_REF_NAME="main")
    for number, error, status in ((3, 0.1, 0), (4, 0.5, 1)):
        env = tested(number, error, GITHUB_HEAD_REF="faster", GITHUB_BASE_REF="main")
        run("bash", "-ec", compare, env=env, expect=status)
    assert "| Worse |" in Path("summary.md").read_text()
