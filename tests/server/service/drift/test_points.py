"""The order of a series' builds, and its points under changing criteria."""

import json
from pathlib import Path

import numpy as np
import pytest

from precision_client import Client
from support.team import GOLDEN, Team

pytestmark = pytest.mark.usefixtures("files")


def test_older_commits_that_are_checked_late_take_their_own_place(farm):
    server, submit = farm
    for order in (*range(0, 8), *range(10, 14), 8, 9):
        submit(0.3 if order >= 10 else 0.1, f"b{order}", build_order=order)
    (drift,) = server.json("drift")["drifts"]
    assert (drift["last_good_build"], drift["first_bad_build"]) == ("b9", "b10")
    submit(0.3, "unordered")
    assert (
        server.json("history", "series", drift["series_id"])["points"][-1]["build"] == "unordered"
    )
    assert server.json("compare", "build=b13", "branch=main")["head"]["build"] == "unordered"


def test_a_manifest_keeps_the_order_of_its_builds(farm):
    server, _ = farm
    np.save("small.npy", np.ones(1))
    cases = [
        {"actual": name, "golden": name, "build": f"b{build}", "case": name}
        for build in range(30)
        for name in ["golden.npy"] * (build % 2) + ["small.npy"]
    ]
    Path("cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    server.cli("check", "--manifest", "cases.jsonl", "--jobs", 32)
    (series,) = server.json("history", "series", "--case", "small.npy")["series"]
    points = server.json("history", "series", series["series_id"])["points"]
    assert [point["build"] for point in points] == [f"b{build}" for build in range(30)]


def test_a_few_worse_elements_under_a_looser_tolerance_are_a_drift(farm):
    server, submit = farm
    errors = np.full(10_000, 0.05)
    for build in range(8):
        errors[:4] = 0.55 if build >= 5 else 0.05
        submit(errors, f"b{build}", atol=1.1 if build >= 5 else 0.1)
    (drift,) = server.json("drift")["drifts"]
    assert (drift["metric"], drift["first_bad_build"]) == ("max_abs_error", "b5")
    assert drift["ratio"] == pytest.approx(11)


def test_drift_follows_a_case_to_another_standard(team):
    for build in range(8):
        late = build >= 6
        team.check(
            build, team.off(5e-5 if late else 1e-5), standard="similarity" if late else "allclose"
        )
    (drift,) = team.server.json("drift")["drifts"]
    assert (drift["standard"], drift["first_bad_build"]) == ("similarity", "b6")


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
