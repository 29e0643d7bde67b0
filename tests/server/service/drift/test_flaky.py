"""What both passed and failed at one build."""

import numpy as np
import pytest

from precision_client import Client, InputError
from precision_client.v1 import history_pb2 as history
from support.calls import channel_to
from support.sql import BACK_TO_SCHEMA_4, execute
from support.team import GOLDEN

pytestmark = pytest.mark.usefixtures("files")


def test_flaky_and_unmeasured_builds_lead_to_their_failures(farm):
    server, submit = farm
    submit(0.1, "fine")
    failure = submit(2, "retried").proto.report_id
    submit(0.1, "retried")
    submit(np.nan, "nan")
    with pytest.raises(InputError), Client(server.address) as client:
        client.check(None, 0.0, op="matmul", branch="main", build="crash", case_name="c")
    (flaky,) = server.json("flaky")["flaky"]
    assert (flaky["build"], flaky["runs"], flaky["failures"]) == ("retried", "2", "1")
    points = server.json("history", "series", flaky["series"]["series_id"])["points"]
    assert [point["build"] for point in points] == ["fine", "retried", "nan", "crash"]
    assert points[1]["failed_report_id"] == failure
    assert points[3]["errors"] == "1"


def pair(*wrong):
    return {name: GOLDEN * (name not in wrong) for name in "ab"}


@pytest.mark.parametrize("stored_by", ["this release", "release 3"])
def test_it_is_cases_that_are_flaky(serve, store, postgres, team, stored_by):
    for wrong in "ab":
        team.check(0, pair(wrong), pair(), case_name="never passed")
    for wrong in ("a", "a", "b", ""):
        team.check(0, pair(*wrong), pair(), case_name="three of four")
    for case_name in ("any shape", ""):
        team.check(0, GOLDEN[:6], GOLDEN[:6], case_name=case_name)
        team.check(0, 0 * GOLDEN[:8], GOLDEN[:8], case_name=case_name)
    strict = team.check(0, GOLDEN.copy(), case_name="loosened").proto.report_id
    team.check(0, 0 * GOLDEN, case_name="loosened")
    team.check(0, 0 * GOLDEN, case_name="loosened", atol=9)
    team.check(0, GOLDEN.copy(), case_name="meant")
    team.client.expect_failures([team.check(0, -GOLDEN, case_name="meant").proto.request_id])
    server = team.server
    if stored_by == "release 3":
        server.stop()
        execute(store, postgres, BACK_TO_SCHEMA_4)
        server = serve(*store)
    listed = {one["series"]["case_name"]: one for one in server.json("flaky")["flaky"]}
    assert {name: (one["failures"], one["runs"]) for name, one in listed.items()} == {
        "three of four": ("3", "4"),
        "any shape": ("1", "2"),
        "loosened": ("1", "2"),
    }
    assert listed["loosened"]["passed_report_id"] == strict


def test_a_rerun_moves_no_flake_out_of_its_time_or_its_page(team):
    def listed(**fields):
        with channel_to(team.server.address) as channel:
            call = channel.unary_unary("/precision.v1.HistoryService/ListFlaky")
            request = history.ListFlakyRequest(**fields).SerializeToString()
            page = history.ListFlakyResponse.FromString(call(request))
        return [one.series.case_name for one in page.flaky], page.next_page_token

    for name in "abc":
        team.check(0, GOLDEN.copy(), case_name=name)
        team.check(0, -GOLDEN, case_name=name)
    first, token = listed(page_size=2)
    rerun = team.check(0, GOLDEN.copy(), case_name="a").proto.create_time
    assert (first, listed(page_token=token)[0]) == (["c", "b"], ["a"])
    assert (listed(until=rerun)[0], listed(since=rerun)[0]) == (["c", "b", "a"], [])
