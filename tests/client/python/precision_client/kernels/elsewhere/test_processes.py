"""No process and no folder outlives a search."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from precision_client.kernels import check_kernel
from support.programs import wait_for
from support.scaling import inputs, is_alive, program, script
from support.searches import double, finding

pytestmark = pytest.mark.usefixtures("engine")


def littering(tmp_path, then):
    """It leaves one process in its group with no variables, and one in a session of its own."""
    pids = tmp_path / "pids"
    starts = f"env -i sleep 999 & echo $! >>{pids}; setsid sleep 999 & echo $! $$ >>{pids}"
    return script(tmp_path, f"{starts}; dirname $PWD >{tmp_path}/folder; {then}")


def is_clean(tmp_path):
    pids, folder = ((tmp_path / one).read_text().split() for one in ("pids", "folder"))
    return not any(map(is_alive, pids)) and not Path(folder[0]).exists()


def test_after_a_pass_and_after_a_hang(tmp_path):
    check_kernel(program(before=littering(tmp_path, 'exec "$@"')), double, inputs, trials=3)
    wait_for(lambda: is_clean(tmp_path))
    hanging = program(before=littering(tmp_path, "wait"), timeout=0.5)
    assert finding(hanging, double, inputs, time_limit=0, jobs=2).kind == "hung"
    wait_for(lambda: is_clean(tmp_path))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_after_a_signal(tmp_path, ending):
    (tmp_path / "test.py").write_text("f = lambda x: x\ninputs = lambda d: d.floats('x', 9, 'f4')")
    words = ["--run", littering(tmp_path, "wait"), "--input", "x=x", "--output", "y"]
    words += ["--reference", "test.py:f", "--inputs", "test.py:inputs"]
    command = [sys.executable, "-m", "precision_client.kernels", *words]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as search:
        wait_for(lambda: (tmp_path / "folder").exists() and (tmp_path / "folder").read_text())
        search.send_signal(ending)
        assert "replay=" in search.communicate(timeout=90)[1]
    assert search.returncode == (130 if ending == signal.SIGINT else -ending)
    wait_for(lambda: is_clean(tmp_path))
