"""Drifts, grouped by the build that caused them."""

import itertools

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("files")


def test_series_that_rose_at_one_build_are_one_regression(farm):
    server, submit = farm
    random = np.random.default_rng(1)
    for build, case in itertools.product(range(24), range(40)):
        if case % 8 or build % 3 == 0 or build > 19:
            level = (2.4 if build >= 14 else 1) if case < 38 else (9 if build >= 19 else 1)
            submit(0.01 * level * random.lognormal(0, 0.17), f"b{build}", f"c{case}")
    listed = server.json("drift", "--exit-code", expect=1)
    assert len({drift["first_bad_build"] for drift in listed["drifts"]}) > 2
    wide, narrow = listed["regressions"]
    assert (wide["last_good_build"], wide["first_bad_build"]) == ("b13", "b14")
    assert wide["series_count"] == len(listed["drifts"]) - 2 > 25
    assert (narrow["first_bad_build"], narrow["series_count"]) == ("b19", 2)
    assert f"{wide['series_count']} series of matmul rose" in server.get("/")[1]
    for flag in ("--regression", "--series"):
        assert "has the id" in server.cli("drift", "accept", flag, "nothing", expect=2).stderr
    server.cli("drift", "accept", "--regression", wide["regression_id"])
    assert server.json("drift")["regressions"] == [narrow]
    server.cli("drift", "accept", "--regression", narrow["regression_id"])
    server.cli("drift", "--exit-code")


def test_a_regression_of_one_series_names_that_series_builds(team):
    for case in range(12):
        for build in range(16):
            level = 1e-4 * 1.09**build * team.random.lognormal(0, 0.05)
            team.check(build, team.off(level), project=f"p{case}")
    regressions = team.server.json("drift")["regressions"]
    assert len(regressions) >= 12
    for one in regressions:
        assert one["first_bad_build"] == one["drifts"][0]["first_bad_build"]
