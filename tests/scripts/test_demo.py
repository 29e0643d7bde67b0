"""./run demo."""

import sys

import pytest

from support.programs import BIN, ROOT, run

pytestmark = pytest.mark.usefixtures("files")


@pytest.mark.usefixtures("engine")
def test_the_demo_shows_a_diagnosis_and_finds_the_regression():
    text = run(sys.executable, ROOT / "scripts/demo.py", BIN).stdout
    assert "is wrong when k is over 64 and not a multiple of 4" in text
    assert "likely cause: tail" in text
    assert "first divergence: blocks.7.act" in text
    assert "FAIL branch=faster,build=r137 against branch=main,build=r136: 1 worse" in text
    assert "is wrong when n is over 128" in text.split("precision history kernels")[1]
    (drift,) = [line.split() for line in text.splitlines() if " step " in line]
    assert {"matmul", "npu-b", "r123", "r124"} <= set(drift)
