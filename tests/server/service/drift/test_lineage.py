"""An output whose standard changes, or whose mask does."""

import numpy as np
import pytest

from support.team import GOLDEN

pytestmark = pytest.mark.usefixtures("files")

LOW, HIGH = 1e-6, 3e-6


def builds(team, start, errors, *standards):
    for build, error in enumerate(errors, start):
        for standard in standards:
            team.check(build, team.off(error), standard=standard)


def drifts(team):
    return sorted(
        (one["standard"], one["first_bad_build"]) for one in team.server.json("drift")["drifts"]
    )


def test_an_acceptance_goes_on_under_a_new_standard_and_can_still_be_undone(team):
    builds(team, 0, [LOW] * 6 + [HIGH] * 4, "allclose")
    team.server.cli("drift", "accept")
    builds(team, 10, [HIGH] * 3, "roundoff")
    builds(team, 13, [HIGH] * 2, "dtype_tolerance")
    assert drifts(team) == []
    team.server.cli("drift", "accept", "--undo")
    assert drifts(team) == [("dtype_tolerance", "b6")]
    team.server.cli("drift", "accept")
    builds(team, 15, [3 * HIGH] * 3, "dtype_tolerance")
    assert drifts(team) == [("dtype_tolerance", "b15")]


@pytest.mark.parametrize("switch", [8, 9], ids=["on a rerun", "at the next build"])
def test_an_open_drift_is_counted_once_and_closes(team, switch):
    builds(team, 0, [LOW] * 6 + [HIGH] * 3, "allclose")
    assert drifts(team) == [("allclose", "b6")]
    builds(team, switch, [HIGH], "roundoff")
    assert drifts(team) == [("roundoff", "b6")]
    assert team.server.metric("open_drifts") == 1
    builds(team, 10, [LOW] * 4, "roundoff")
    assert drifts(team) == []


def test_standards_side_by_side_keep_their_own_drifts_until_one_is_dropped(team):
    builds(team, 0, [LOW] * 3, "allclose")
    builds(team, 3, [LOW] * 3 + [HIGH] * 3, "allclose", "roundoff")
    builds(team, 9, [HIGH], "roundoff")
    assert drifts(team) == [("allclose", "b6"), ("roundoff", "b6")]
    builds(team, 10, [HIGH], "roundoff")
    assert drifts(team) == [("roundoff", "b6")]


def test_a_return_to_the_old_standard_closes_the_drift_of_the_new(team):
    builds(team, 0, [LOW] * 6, "allclose")
    builds(team, 6, [HIGH] * 3, "roundoff")
    assert drifts(team) == [("roundoff", "b6")]
    builds(team, 9, [LOW], "allclose")
    assert drifts(team) == []


def test_a_wider_mask_is_marked_and_closes_no_drift(team):
    first_half = (np.arange(65) < 32).astype("f4")

    def check(build, broken, **how):
        team.check(build, team.off(LOW) + broken * first_half * (team.off(1e-4) - GOLDEN), **how)

    for build in range(13):
        check(build, build >= 5, **({"mask": first_half == 0} if build >= 8 else {}))
    (drift,) = team.server.json("drift")["drifts"]
    assert drift["first_bad_build"] == "b5"
    points = team.server.json("history", "series", drift["series_id"])["points"]
    assert [one["build"] for one in points if one.get("mask_widened")] == ["b8"]
    assert (
        "the mask hides 49.2%, up from 0%" in team.server.get(f"/series?id={drift['series_id']}")[1]
    )
    for build in range(13, 17):
        check(build, False)
    assert drifts(team) == []


def test_lengths_that_vary_by_chance_open_no_drift(team):
    for build in range(40):
        mask = np.arange(65) < team.random.integers(8, 66)
        team.check(build, team.off(LOW), mask=mask)
    assert drifts(team) == []
