"""Accepting a drift, and taking that back."""

import re

import pytest

from support.programs import wait_for

pytestmark = pytest.mark.usefixtures("files")


@pytest.mark.parametrize("later", [1, 2, 6])
def test_accepting_takes_only_the_level_that_was_shown(farm, later):
    server, submit = farm
    for build, error in enumerate([0.1] * 6 + [0.2] * 6 + [0.4] * later):
        submit(error, f"b{build}")
    drift = server.json("drift")["drifts"][0]
    assert drift["ratio"] == pytest.approx(2)
    server.cli("drift", "accept", "--series", drift["series_id"])
    submit(0.4, "last")
    (left,) = server.json("drift")["drifts"]
    assert (left["first_bad_build"], left["before"]) == ("b12", pytest.approx(0.2))
    wait_for(lambda: re.search(r"drift accepted.*b6", server.log))
    assert "accepted as the norm" in server.get(f"/series?id={drift['series_id']}")[1]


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
