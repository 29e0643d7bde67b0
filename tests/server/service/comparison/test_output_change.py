"""Outputs that the gate must call worse, and those that it must not."""

import numpy as np
import pytest

from precision_client import InputError
from support.team import GOLDEN

pytestmark = pytest.mark.usefixtures("files")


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


def test_a_mask_that_hides_more_is_loosened(team):
    team.check(0, team.off(1e-5))
    team.check("head", team.off(1e-5), mask=np.arange(63)[:, None] < 1)
    (loosened,) = team.compare(expect=0)["loosened"]
    assert loosened["note"] == "hidden elements 0 to 4030, of 4095"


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


def test_noise_fails_no_gate_and_a_loosened_tolerance_hides_nothing(farm):
    server, submit = farm
    noise = np.exp(np.random.default_rng(1).normal(0, 0.3, (14, 25)))
    for build, row in enumerate(noise):
        for case, error in enumerate(row):
            submit(0.01 * error, f"m{build}", f"n{case}", branch="main" if build < 13 else "fix")
        submit(0.8, f"m{build}", "tight", branch="main" if build < 13 else "fix")
    assert (noise[13] / noise[12]).max() > 1.5
    server.cli("compare", "branch=main", "branch=fix")
    submit(1.1, "loose", "tight", branch="loose", atol=10)
    comparison = server.json("compare", "branch=main", "branch=loose", "--allow-missing", expect=1)
    assert [one["case_name"] for one in comparison["worse"]] == ["tight"]
    assert comparison["loosened"][0]["note"] == "atol 1 to 10"
