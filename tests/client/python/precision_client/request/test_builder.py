"""Requests are joined from cached pieces, and no piece may outlive what it was made from."""

import numpy as np
import pytest

from precision_client import Client, Report
from precision_client.request.builder import Request
from precision_client.v1 import precision_pb2 as api

GOLDEN = np.random.default_rng(1).standard_normal((5, 7, 13)) * 1e-5
VIEWS = (
    lambda x: x,
    lambda x: x.T,
    lambda x: x[1::2, ::-1],
    lambda x: x[3, 4, 5, ...],
    lambda x: x[:0],
)


def request(actual, golden, **keywords):
    return api.CheckRequest.FromString(Request([actual, golden], keywords, False).message)


def fields(report):
    whole = report.to_dict()
    for name in ("report_id", "request_id", "create_time", "elapsed_seconds"):
        assert whole.pop(name)
    return whole, str(report), report.passed, report.warnings, report.tolerance_used


@pytest.mark.usefixtures("engine")
@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_checks_gives_the_servers_reports(seed, serve, monkeypatch):
    random, warned = np.random.default_rng(seed), set()

    def pick(*choices):
        return choices[random.integers(len(choices))]

    with Client(serve().address) as client:
        for _ in range(200):
            view = pick(*VIEWS)
            golden = GOLDEN * pick(0, 1, 1e5, 1e9) + pick(0, 0, 3, np.nan)
            actual = (golden * pick(0, 1, 1.002)).astype(pick("f4", "f8", "c8"))
            pair = view(actual), view(golden)
            pair = pick(
                pair, [[one, 2 * one[...]] for one in pair], [{1: one, "é": one} for one in pair]
            )
            options = pick(
                {}, {"standard": "roundoff"}, {"atol": 1}, {"atol": 1.0, "equal_nan": True}
            )
            options |= pick(
                {}, {"op": "add", "labels": {"a": 1}}, {"max_samples": 0}, {"check_dtype": True}
            )
            monkeypatch.setenv("PRECISION_STANDARD", pick("", "allclose"))
            here = Client.local().check(*pair, **options)
            assert (
                fields(here) == fields(Report(here.proto)) == fields(client.check(*pair, **options))
            )
            warned.add((here.passed, bool(here.warnings)))
    assert warned >= {(True, True), (True, False), (False, False)}


def test_values_that_python_calls_equal_are_not_taken_for_each_other():
    assert [request(GOLDEN, -GOLDEN, op_type=one).criteria.op_type for one in (1, True, 1.0)] == [
        "1",
        "True",
        "1.0",
    ]
    assert [request({key: GOLDEN}, {key: -GOLDEN}).outputs[0].name for key in (1, True)] == [
        "1",
        "True",
    ]


def test_a_change_between_two_checks_is_seen(monkeypatch):
    criteria, shape = {"y": {"rtol": 1}}, [455]
    for rtol, extents, team in ((1, [455], ""), (2, [5, 91], "roundoff")):
        criteria["y"]["rtol"], shape[:] = rtol, extents
        monkeypatch.setenv("PRECISION_STANDARD", team)
        built = request(GOLDEN, -GOLDEN, criteria=criteria, shape=shape)
        assert built.output_criteria[0].criteria.params["rtol"] == rtol
        assert built.outputs[0].actual.shape.dims == extents
        assert request(GOLDEN, -GOLDEN).default_standard == team


def test_each_request_has_its_own_id_unless_one_is_given():
    ids = [request(1, 1, **given).request_id for given in ({}, {}, {"op": "a"}, {"request_id": ""})]
    assert len(set(ids)) == 4
    assert all(ids)
    assert request(1, 1, request_id="mine").request_id == "mine"


def test_only_views_of_the_same_elements_are_called_one():
    square = GOLDEN[0, :, :7]
    for other, same in ((square[:], True), (square.T, False), (square.copy(), False)):
        output = request(square, other).outputs[0]
        assert (output.actual.file_id == output.golden.file_id != "") == same
