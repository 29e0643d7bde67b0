"""Worse heads that the gate must stop, and clean ones that it must pass."""

import contextlib
import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from precision_client import Client, InputError
from precision_client.subject import default_subject
from support.programs import ROOT, run

pytestmark = pytest.mark.usefixtures("files")

GOLDEN = np.random.default_rng(1).standard_normal((63, 65), np.float32)
LISTS = ("newly_failing", "worse", "better", "missing", "added", "loosened", "left_out")


class Team:
    def __init__(self, server, client):
        self.server, self.client = server, client
        self.random = np.random.default_rng(2)

    def off(self, by):
        return GOLDEN + by * self.random.standard_normal(GOLDEN.shape, np.float32)

    def check(self, build, actual, golden=GOLDEN, **how):
        """A number is a build of main, and a word a branch with one build."""
        branch = "main" if isinstance(build, int) else build
        usual = {"standard": "allclose", "case_name": "c", "op": "op", "branch": branch}
        return self.client.check(actual, golden, build=f"b{build}", **usual | how)

    def compare(self, *flags, head="head", expect=None):
        return self.server.json("compare", "branch=main", f"branch={head}", *flags, expect=expect)

    def changes(self, *flags, **how):
        comparison = self.compare(*flags, **how)
        return {name: len(comparison[name]) for name in LISTS if comparison[name]}


@pytest.fixture
def team(serve, store):
    server = serve(*store)
    with Client(server.address) as client:
        yield Team(server, client)


@pytest.mark.parametrize(
    "levels", [[1e-6] * 5 + [1] + [1e-6] * 9, [1e-4] * 4 + [1e-5] * 4 + [1e-6] * 4]
)
def test_a_few_builds_do_not_make_the_noise(team, levels):
    for build, level in enumerate(levels):
        team.check(build, team.off(level))
    team.check("head", team.off(4e-6))
    team.check("clean", team.off(1e-6))
    assert team.changes(expect=1) == {"worse": 1}
    assert team.changes(head="clean", expect=0) == {}


def test_a_failing_base_excuses_only_as_much(team):
    def spoilt(count, value):
        return np.where(np.arange(GOLDEN.size).reshape(GOLDEN.shape) < count, value, team.off(1e-4))

    best = np.argsort(-GOLDEN)[:, :4]
    for build, wrong, rows in (
        (0, spoilt(2, 9), 1),
        ("same", spoilt(2, 9), 3),
        ("head", spoilt(2000, np.nan), 63),
    ):
        team.check(build, wrong)
        team.check(build, np.concatenate([best[::-1][:rows] // 2, best[rows:]]), standard="topk")
    assert team.changes(head="same", expect=0) == {}
    metrics = {one["metric"] for one in team.compare(expect=1)["worse"]}
    assert metrics == {"mismatch_count", "nonfinite_mismatch_count"}


def test_later_runs_wash_out_neither_a_bad_one_nor_an_error(team):
    with pytest.raises(InputError):
        team.check("crash", None)
    for turn in range(10):
        team.check(0, team.off(1e-5))
        team.check("head", team.off(1e-5 if turn else 4e-5))
        team.check("crash", team.off(1e-5))
    assert team.changes(expect=1) == {"worse": 1}
    assert team.changes(head="crash", expect=1) == {"newly_failing": 1}


def test_each_output_has_its_own_latest_build_in_its_own_project(team):
    for build, cases in ((0, "abcd"), (1, "ab"), (2, "a")):
        for case in cases:
            team.check(build, team.off(1e-5), case_name=case, project="p")
    team.check(3, team.off(1e-5), project="another")
    for case in "abc":
        team.check("head", team.off(1e-5 if case == "a" else 1e-4), case_name=case, project="p")
    comparison = team.compare(expect=1)
    assert sorted(one["case_name"] for one in comparison["worse"]) == ["b", "c"]
    # A case that main itself has dropped is not missing.
    assert comparison["missing"] == comparison["added"] == []
    assert (comparison["base"]["build"], comparison["base"]["other_builds"]) == ("b2", ["b1", "b0"])


def test_a_mask_that_hides_more_is_loosened(team):
    team.check(0, team.off(1e-5))
    team.check("head", team.off(1e-5), mask=np.arange(63)[:, None] < 1)
    (loosened,) = team.compare(expect=0)["loosened"]
    assert loosened["note"] == "hidden elements 0 to 4030, of 4095"


def test_drift_follows_a_case_to_another_standard(team):
    for build in range(8):
        late = build >= 6
        team.check(
            build, team.off(5e-5 if late else 1e-5), standard="similarity" if late else "allclose"
        )
    (drift,) = team.server.json("drift")["drifts"]
    assert (drift["standard"], drift["first_bad_build"]) == ("similarity", "b6")


def test_one_rounding_is_never_worse_and_truncation_is(team):
    exact, near = GOLDEN.astype("f2"), np.float32([1 + 2**-11.1])
    for build in range(8):
        team.check(
            build, np.ones(1, "f2"), near if build > 4 else np.ones(1, "f4"), case_name="one"
        )
        team.check(build, exact)
    team.server.cli("drift", "--exit-code")
    team.server.cli("compare", "build=b4", "build=b5")
    truncated = (GOLDEN.view("u4") & 0xFFFFE000).view("f4").astype("f2")
    team.check("head", truncated)
    assert team.changes("--allow-missing", expect=1) == {"worse": 1, "missing": 1}


def test_a_threshold_and_patterns_excuse(team):
    for case, factor in (("slight", 2), ("noisy[1]", 30)):
        team.check(0, team.off(1e-5), case_name=case)
        team.check("head", team.off(1e-5 * factor), case_name=case)
    assert team.changes(expect=1) == {"worse": 2}
    assert team.changes("--skip", "noisy*", expect=1) == {"worse": 1, "left_out": 1}
    assert team.changes("--skip", "noisy*", "--min-ratio", 3, expect=0) == {"left_out": 1}
    words = ("compare", "branch=main", "branch=head", "--min-ratio", 0.5)
    assert "above 1" in team.server.cli(*words, expect=2).stderr


def test_a_model_leads_with_its_first_divergence_and_namesakes_show_their_shapes(team):
    golden = {f"layer{at}": GOLDEN for at in range(12)}
    for build, first_bad in ((0, 99), ("head", 8)):
        actual = {
            name: team.off(0.1 if at >= first_bad else 1e-3).astype("f2")
            for at, name in enumerate(golden)
        }
        team.check(build, actual, golden, standard="layers", case_name="z")
        for rows in (3, 5):
            team.check(build, GOLDEN[:rows] + (build == "head"), GOLDEN[:rows])
    failing = team.compare(expect=1)["newly_failing"]
    assert failing[0]["note"].startswith("first divergence")
    assert [one.get("tensor") or one["output"] for one in failing] == [
        *("layer8", "float32 [3, 65]", "float32 [5, 65]"),
        *("layer9", "layer10", "layer11"),
    ]


def test_outputs_that_a_report_dropped_to_fit_are_compared(team):
    names = [f"{at:04}{'n' * 900}" for at in range(6000)]
    golden = dict.fromkeys(names, GOLDEN[0])
    for build in (0, "head"):
        errors = {
            name: 1e-2 if build and at % 1000 == 999 else 1e-5 for at, name in enumerate(names)
        }
        report = team.check(build, {name: GOLDEN[0] + errors[name] for name in names}, golden)
        assert len(report.results) < len(names)
    comparison = team.compare(expect=1)
    assert (comparison["shared_count"], len(comparison["worse"])) == ("6000", 6)


def test_accepting_says_what_else_it_closes_and_can_be_undone(team):
    for build, level in enumerate([1e-5] * 5 + [3e-5] * 5 + [9e-5] * 5):
        for device in ("a", "b c"):
            team.check(build, team.off(level), device=device)
    server = team.server
    before = server.json("drift")
    later = next(one for one in before["regressions"] if one["first_bad_build"] == "b10")
    page = server.get(f"/regression?id={later['regression_id']}&device=b+c")[1]
    assert re.search(r"accept --regression \w+ --device=&#\w+;b c", page)
    said = server.cli("drift", "accept", "--regression", later["regression_id"], "--device=b c")
    assert "In 1 that also closes an earlier rise" in said.stdout
    assert {one["device"] for one in server.json("drift")["drifts"]} == {"a"}
    server.cli("drift", "accept", "--undo")
    assert server.json("drift") == before
    assert "take back" in server.cli("drift", "accept", "--undo", expect=2).stderr


def test_a_regression_of_one_series_names_that_series_builds(team):
    for case in range(12):
        for build in range(16):
            level = 1e-4 * 1.09**build * team.random.lognormal(0, 0.05)
            team.check(build, team.off(level), project=f"p{case}")
    regressions = team.server.json("drift")["regressions"]
    assert len(regressions) >= 12
    for one in regressions:
        assert one["first_bad_build"] == one["drifts"][0]["first_bad_build"]


def test_a_replayed_build_keeps_its_place(serve, postgres, tmp_path):
    url = postgres.new_database()
    cut_off = serve("--database", "postgresql://127.0.0.1:1/none", "--state-dir", tmp_path / "a")
    with Client(cut_off.address) as client:
        Team(cut_off, client).check(1, GOLDEN)
    cut_off.stop()
    server = serve("--database", url)
    with Client(server.address) as client:
        Team(server, client).check(2, GOLDEN)
    replayed = serve("--database", url, "--state-dir", tmp_path / "a")
    assert replayed.json("compare", "build=b1", "branch=main")["head"]["build"] == "b2"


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


@pytest.mark.parametrize("standard", ["allclose", "layers"])
def test_fetch_says_that_an_output_was_missing(server, standard):
    golden = dict.fromkeys("abc", GOLDEN)
    with contextlib.closing(Client(server.address, keep_failures=True)) as client:
        report = client.check(dict.fromkeys("ac", GOLDEN), golden, standard=standard)
    assert 'lacks "b"' in server.cli("fetch", report.proto.report_id, expect=2).stderr
