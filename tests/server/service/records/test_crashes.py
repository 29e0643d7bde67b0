"""A crash in the history, the gate, the dashboard and the metrics."""

import pytest

from precision_client import InputError
from precision_client.v1 import precision_pb2 as api
from support.calls import channel_to
from support.team import GOLDEN

BOTH = {"y": GOLDEN, "lse": GOLDEN}


def test_a_crash_is_stored_and_shown_as_a_failure(team):
    log = b"<b>\x00\xff first\nbus error <i>\n"
    for _ in range(2):
        report = team.check(1, None, None, crashed=log, run_id="r", request_id="once").proto
    server = team.server
    (stored,) = server.reports("--verdict", "fail")
    assert stored["results"][0]["crash_log"] == report.results[0].crash_log
    assert "| bus error <i>" in server.cli("history", "show", report.report_id).stdout
    assert "0 passed, 1 failed, 0 had bad input" in server.cli("history", "run", "r").stdout
    for path in ("/", "/reports", "/run?id=r", f"/report?id={report.report_id}"):
        page = server.get(path)[1]
        assert "crashed: bus error &#60;i&#62;" in page, path
    assert "&#60;b&#62;\\x00\ufffd first" in page
    assert server.metric("checks_total", verdict="fail", op="op") == 1
    assert server.metric("checks_total", verdict="error") == 0
    assert server.metric("rule_violations_total", rule="crashed") == 1


@pytest.mark.parametrize("how", [{}, {"found_by_search": True}])
def test_the_gate_lists_a_case_that_now_crashes_once(team, how):
    team.check(1, BOTH, BOTH)
    team.check("head", None, None, crashed="bus error", **how)
    assert team.changes(expect=1) == {"newly_failing": 1}
    assert team.compare()["newly_failing"][0]["note"] == "crashed: bus error"


def test_a_crash_in_the_base_fails_no_gate(team):
    team.check(1, BOTH, BOTH)
    team.check(2, None, None, crashed="bus error")
    team.check("head", None, None, crashed="another")
    team.check("mended", BOTH, BOTH)
    assert team.changes(expect=0) == {}
    assert team.changes(head="mended", expect=0) == {"better": 1}
    assert team.compare(head="mended")["better"][0]["note"] == "mended: crashed: bus error"


def test_bad_input_that_is_mended_is_better(team):
    for build, case in ((1, "mended"), (1, "wrong"), (1, "still"), ("head", "still")):
        with pytest.raises(InputError):
            team.check(build, None, case_name=case)
    team.check("head", GOLDEN, case_name="mended")
    team.check("head", GOLDEN + 1, case_name="wrong")
    assert [one["case_name"] for one in team.compare()["better"]] == ["mended"]


def test_a_crash_is_a_failed_run_of_its_series_and_can_be_flaky(team):
    team.check(1, GOLDEN)
    crashes = [team.check(build, None, None, crashed="hung").proto.report_id for build in (2, 3)]
    team.check(3, GOLDEN)
    (series,) = team.server.json("history", "series")["series"]
    points = team.server.json("history", "series", series["series_id"])["points"]
    runs = [(one["runs"], one.get("failures"), one.get("failed_report_id")) for one in points]
    assert runs == [("1", None, None), ("1", "1", crashes[0]), ("2", "1", crashes[1])]
    assert "1 of 1 run failed" in team.server.get(f"/series?id={series['series_id']}")[1]
    (flaky,) = team.server.json("flaky")["flaky"]
    assert (flaky["build"], flaky["failed_report_id"]) == ("b3", crashes[1])


def test_a_stream_with_a_crash_needs_no_chunks(server):
    output = {"golden": {"streamed_bytes": 1 << 30}}
    header = api.CheckStreamRequest(header={"crash_log": bytes(1 << 20), "outputs": [output]})
    with channel_to(server.address) as channel:
        call = channel.stream_unary("/precision.v1.PrecisionService/CheckStream")
        reply = call(iter([header.SerializeToString()]))
    assert api.CheckReport.FromString(reply).verdict == api.VERDICT_FAIL
    assert len(reply) < 40 << 10
