"""Series and drift, against both databases."""

import itertools

import pytest

from precision_client import Client


@pytest.fixture
def server(serve, store):
    return serve(*store)


@pytest.fixture
def play(server):
    """Submits one build for each error, numbered on from the last."""
    builds = itertools.count()
    with Client(server.address) as client:

        def submit(errors, runs=1, atol=1):
            for error in errors:
                subject = {"op": "matmul", "device": "d", "build": f"b{next(builds)}"}
                for _ in range(runs):
                    client.assert_close(error, 0.0, atol=atol, case_name="c", **subject)

        yield submit


def drifts(server):
    return server.json("drift")["drifts"]


def test_a_step_is_named_counted_and_accepted(server, play):
    play([0.2] * 11 + [0.6] * 2)
    (drift,) = drifts(server)
    assert (drift["op"], drift["case_name"], drift["device"]) == ("matmul", "c", "d")
    assert (drift["last_good_build"], drift["first_bad_build"]) == ("b10", "b11")
    assert drift["ratio"] == pytest.approx(3)
    assert server.metric("open_drifts", op="matmul", device="d") == 1
    assert server.json("drift", "accept", "--op", "other") == {}
    assert server.json("drift", "accept", "--op", "matmul")["accepted_count"] == "1"
    play([0.6] * 4)
    assert drifts(server) == []
    assert server.metric("open_drifts") == 0
    play([0.95] * 2)
    assert drifts(server)[0]["first_bad_build"] == "b17"


def test_repeats_are_one_point_and_reports_with_no_build_none(server, play):
    play([0.2] * 6)
    play([0.9], runs=5)
    with Client(server.address) as client:
        client.check(0.9, 0.0, atol=1, op="matmul", device="d", case_name="c")
    assert drifts(server) == []
    (series,) = server.json("history", "series")["series"]
    points = server.json("history", "series", series["series_id"])["points"]
    assert [point["runs"] for point in points] == ["1"] * 6 + ["5"]


def test_a_loosened_tolerance_is_marked_and_hides_nothing(server, play):
    play([0.2] * 6)
    play([0.6] * 3, atol=10)
    (drift,) = drifts(server)
    assert drift["first_bad_build"] == "b6"
    assert "criteria changed" in server.cli("history", "series", drift["series_id"]).stdout


def test_zero_to_anything_is_a_drift(server, play):
    play([0.0] * 5 + [1e-6] * 2)
    assert drifts(server)[0]["ratio"] == "Infinity"
