"""What a suite's checks are called, and what the environment tells of their subject."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from precision_client.request.default_subject import default_subject
from support.programs import run

pytestmark = pytest.mark.usefixtures("engine", "files")


@pytest.mark.parametrize(
    ("event", "repository", "expected"),
    [
        ("pull_request", "us/kernels", ("main", "merge")),
        ("pull_request", "fork/kernels", ("fork:main", "merge")),
        ("pull_request_target", "fork/kernels", ("fork:main", "own")),
    ],
)
def test_a_pull_request_is_not_stored_as_its_base(monkeypatch, event, repository, expected):
    head = {"sha": "own", "label": "fork:main", "repo": {"full_name": repository}}
    request = {"head": head, "base": {"repo": {"full_name": "us/kernels"}}}
    Path("event.json").write_text(json.dumps({"pull_request": request}))
    variables = {
        "EVENT_NAME": event,
        "EVENT_PATH": "event.json",
        "HEAD_REF": "main",
        "SHA": "merge",
    }
    for name, value in variables.items():
        monkeypatch.setenv(f"GITHUB_{name}", value)
    subject = default_subject(".")
    assert (subject["branch"], subject["build"]) == expected


GITLAB = {
    "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": "main",
    "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "release",
    "CI_MERGE_REQUEST_PROJECT_PATH": "us/kernels",
    "CI_MERGE_REQUEST_SOURCE_PROJECT_PATH": "us/kernels",
    "CI_COMMIT_REF_NAME": "main",
}
JENKINS = {"CHANGE_BRANCH": "main", "CHANGE_TARGET": "release", "GIT_BRANCH": "PR-7"}


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        (GITLAB, "main"),
        (GITLAB | {"CI_MERGE_REQUEST_SOURCE_PROJECT_PATH": "them/kernels"}, "them:main"),
        (GITLAB | {"CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main"}, "us:main"),
        (JENKINS, "main"),
        (JENKINS | {"CHANGE_FORK": "them"}, "them:main"),
        (JENKINS | {"CHANGE_FORK": "them/renamed"}, "them:main"),
        (JENKINS | {"CHANGE_TARGET": "main"}, "fork:main"),
    ],
)
def test_nor_is_a_forks_on_gitlab_or_jenkins(monkeypatch, variables, expected):
    monkeypatch.setattr("os.environ", variables)
    assert default_subject(".")["branch"] == expected


SUITE = """
import unittest, numpy as np, pytest
from precision_client import OperatorTestMixin
from precision_client.testing import assert_close

@pytest.mark.parametrize("precision", ["a@b"])
def test_drop_in(precision):
    assert_close(np.ones(3), np.ones(3))

@pytest.mark.xdist_group("gpu")
def test_fixture(precision):
    precision.assert_close(1e-9, 2e-9)

class Mixed(OperatorTestMixin, unittest.TestCase):
    def test_mixin(self):
        self.check_operator("neg", np.negative, lambda x: -x, [np.ones(3)])
"""

# What xdist does to the ids under --dist loadgroup.
GROUPS = """
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("xdist_group"):
            item._nodeid += "@gpu"
"""


@pytest.fixture
def suite(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makepyfile(test_ops=SUITE, conftest=GROUPS)
    flags = ("-p", "precision_client.pytest_plugin", "--junitxml", "out.xml")
    return lambda *more: pytester.runpytest_subprocess(*flags, *more)


def test_a_suite_runs_with_no_server_and_its_junit_stays_valid(suite):
    outcome = suite()
    outcome.assert_outcomes(passed=3)
    assert "nothing is recorded" in outcome.stdout.str()
    junit = ElementTree.parse("out.xml")
    assert junit.findall(".//testcase/properties") == []
    assert "zeros_would_pass" in junit.find("testsuite/properties/property").get("value")


@pytest.mark.parametrize(
    "variables",
    [{"GIT_BRANCH": "origin/fix/a"}, {"GITHUB_REF_NAME": "123/merge", "GITHUB_HEAD_REF": "fix/a"}],
)
def test_subjects_are_stable_and_ordered_by_git(suite, server, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    run("git", "init", "-q")
    author = ("-c", "user.name=test", "-c", "user.email=test@localhost")
    run(
        "git",
        *author,
        "commit",
        "--allow-empty",
        "-m",
        "one",
        env={"GIT_COMMITTER_DATE": "1700000000 +0000"},
    )
    suite("--precision-server", server.address).assert_outcomes(passed=3)
    subjects = [report["subject"] for report in server.reports()]
    assert {one["case_name"] for one in subjects} == {
        "test_ops.py::test_drop_in[a@b]",
        "test_ops.py::test_fixture",
    }
    assert {(one["branch"], one["build_order"]) for one in subjects} == {("fix/a", "1700000000")}
