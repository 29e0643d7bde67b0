"""Failures that a test meant."""

import sys
from pathlib import Path

import pytest

from support.programs import ROOT, run

pytestmark = pytest.mark.usefixtures("files")


SUITE = """
import os
import numpy as np
import pytest

def test_op(precision):
    ones, change = np.ones(500, "f4"), os.environ["CHANGE"]
    if change:
        precision.assert_close(ones + 1e-2, ones, atol=1)
        with pytest.raises(AssertionError):
            precision.assert_close(-ones, ones)
    precision.assert_close(ones + 1e-5, ones, atol=1)
    precision.assert_close(ones[:9] + (9 if change == "fails" else 1e-3), ones[:9], atol=1)
"""


def test_under_pytest_what_counts_is_whether_the_test_failed(server):
    Path("test_suite.py").write_text(SUITE)
    for change in ("", "inserts", "fails"):
        flags = ("--precision-server", server.address, "--precision-build", f"b{change}")
        words = (sys.executable, "-m", "pytest", "-p", "precision_client.pytest_plugin", *flags)
        env = {"CHANGE": change, "PYTHONPATH": ROOT / "client/python"}
        run(*words, env=env, expect=int(change == "fails"))
    passing = server.json("compare", "build=b", "build=binserts")
    assert [one["case_name"] for one in passing["added"]] == ["test_suite.py::test_op"]
    server.cli("compare", "build=b", "build=bfails", expect=1)
