"""Failures that a test meant."""

import re
import sys
from pathlib import Path

import pytest

from precision_client import InputError
from support.programs import ROOT, run
from support.sql import BACK_TO_SCHEMA_4, execute
from support.team import GOLDEN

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
        flags += ("--precision-run-id", f"run{change}", "--precision-project", "ours")
        words = (sys.executable, "-m", "pytest", "-p", "precision_client.pytest_plugin", *flags)
        env = {"CHANGE": change, "PYTHONPATH": ROOT / "client/python"}
        run(*words, env=env, expect=int(change == "fails"))
    passing = server.json("compare", "build=b", "build=binserts")
    assert [one["case_name"] for one in passing["added"]] == ["test_suite.py::test_op"]
    server.cli("compare", "build=b", "build=bfails", expect=1)

    green, red = (server.json("history", "run", f"run{one}") for one in ("inserts", "fails"))
    assert (green["verdict"], green["tally"]["expected"]) == ("VERDICT_PASS", "1")
    assert red["verdict"] == "VERDICT_FAIL"
    badges = re.findall(r'class="badge \w+">(\w+)', server.get("/runs")[1])
    assert badges == ["FAIL", "PASS", "PASS"]
    assert "1 expected" in server.get("/runs")[1]
    (meant,) = server.reports("--run-id", "runinserts", "--verdict", "fail")
    assert meant["expected"]
    assert "its test expected this" in server.get(f"/report?id={meant['report_id']}")[1]


def is_red(server, project, head="b1"):
    words = ("compare", "build=b0", f"build={head}", "--project", project)
    return server.cli(*words, expect=None).returncode == 1


def fail_once(team, project, request_id, build=1):
    for one in (0, build):
        team.check(one, GOLDEN.copy(), project=project)
    team.check(build, -GOLDEN, project=project, request_id=request_id)


def test_it_marks_what_one_project_has_stored_and_no_more(team):
    for project in ("ours", "theirs"):
        fail_once(team, project, "case-7")
    with pytest.raises(InputError, match='"case-7" is ambiguous'):
        team.client.expect_failures(["case-7"])
    assert is_red(team.server, "ours")
    for _ in range(2):
        team.client.expect_failures(["case-7", "later"], project="ours")
    assert (is_red(team.server, "ours"), is_red(team.server, "theirs")) == (False, True)
    for build, request_id in ((2, "case-7"), (3, "later")):
        fail_once(team, "ours", request_id, build)
        assert is_red(team.server, "ours", f"b{build}")
    team.client.expect_failures(["later"])
    assert not is_red(team.server, "ours", "b3")


def test_the_ids_that_release_3_kept_mark_what_they_were_meant_for(serve, store, postgres, team):
    for project, request_id in (("own", "unique"), ("one", "shared"), ("other", "shared")):
        fail_once(team, project, request_id)
    fail_once(team, "own", "unique", build=2)
    team.server.stop()
    marks = """
    INSERT INTO expected SELECT request_id, min(created) + 1 FROM reports
    WHERE request_id = 'unique' GROUP BY request_id;
    INSERT INTO expected SELECT 'shared', max(created) FROM reports;
    """
    execute(store, postgres, BACK_TO_SCHEMA_4 + marks)
    server = serve(*store)
    assert [is_red(server, one) for one in ("own", "one", "other")] == [False, True, True]
    assert is_red(server, "own", "b2")
