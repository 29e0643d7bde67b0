"""Each kernel's state and open findings, and the replays that a new search is given."""

import random

import grpc
import pytest

from precision_client.v1 import history_pb2 as history
from support.recorded_searches import Searches, finding

STATES = {number: name[6:].lower() for name, number in history.Kernel.State.items()}


def brief(kernel):
    """Its state, and the first and last build of each open finding."""
    spans = {one.finding.key: f"{one.first_build} {one.last_build}" for one in kernel.findings}
    return STATES[kernel.state], spans


def only(searches, **filters):
    (kernel,) = searches.kernels(**filters)
    return brief(kernel)


def by_device(searches):
    return {one.report.subject.device: brief(one) for one in searches.kernels()}


def test_a_finding_opens_closes_and_comes_back(searches):
    searches.search(1)
    assert only(searches) == ("passed", {})
    first = searches.search(2, "odd")
    last = searches.search(3, finding("old", known=True), "odd", "wide")
    (kernel,) = searches.kernels()
    assert brief(kernel) == ("failing", {"wide": "b3 b3", "odd": "b2 b3", "old": "b3 b3"})
    assert [one.finding.key for one in kernel.findings] == ["wide", "odd", "old"]
    odd = kernel.findings[1]
    assert (odd.report_id, odd.finding.command) == (last, "repeat odd")
    assert odd.first_seen_time == searches.report(first).create_time
    assert (kernel.report.report_id, kernel.report.message) == (last, "wrong when odd (and 1 more)")
    assert (kernel.search.coverage.trials, len(kernel.search.findings)) == (100, 0)
    searches.search(4, finding("wide", known=True))
    assert only(searches) == ("passed", {"wide": "b3 b4"})
    searches.search(5, "odd")
    assert only(searches) == ("failing", {"odd": "b5 b5"})


def test_only_a_complete_search_of_a_later_build_closes(searches):
    searches.record(2, "odd")
    searches.record(2, seed=1)
    searches.record(1)
    searches.record(3, complete=False)
    for build, outcome in enumerate(("unfinished", "aborted", "inconclusive", "bad_input"), 4):
        searches.record(build, outcome=outcome, coverage={"complete": True, "trials": 1})
        assert only(searches) == ("failing", {"odd": "b2 b2"})
    searches.record(8, "wide")
    assert only(searches) == ("failing", {"wide": "b8 b8"})
    searches.record(0, "ancient")
    assert only(searches) == ("failing", {"wide": "b8 b8"})


def test_searches_with_no_build_or_no_order_go_by_time(searches):
    searches.record(5)
    searches.record(None, "odd")
    assert only(searches) == ("failing", {"odd": " "})
    searches.record(None)
    assert only(searches) == ("passed", {})
    searches.record("unordered", "wide", branch="main")
    assert only(searches)[0] == "failing"
    # Another case's check now says that this build is an old one.
    searches.trial("unordered", "", branch="main", build_order=1, case_name="another")
    assert only(searches) == ("passed", {})


def test_the_order_of_arrival_changes_nothing(searches):
    generator = random.Random(1)
    for case in map(str, range(12)):
        story = [
            (build, [key for key in "abc" if generator.random() < 0.5], generator.random() < 0.6)
            for build in range(6)
        ]
        spans = {}
        for build, keys, complete in story:
            spans = {key: span for key, span in spans.items() if key in keys or not complete}
            spans |= {key: (spans.get(key, [build])[0], build) for key in keys}
        for build, keys, complete in generator.sample(story, len(story)):
            searches.record(build, *keys, complete=complete, case_name=case)
        expected = {key: f"b{first} b{last}" for key, (first, last) in spans.items()}
        assert only(searches, case_name=case) == ("failing" if spans else "passed", expected)


def test_states_and_what_a_test_expected(searches):
    states = {
        "failed": ("failing", "passed"),
        "unfinished": ("failing", "inconclusive"),
        "aborted": ("failing", "inconclusive"),
        "inconclusive": ("inconclusive", "inconclusive"),
        "bad_input": ("inconclusive", "inconclusive"),
    }
    for outcome, (state, if_expected) in states.items():
        findings = ["odd"] * (outcome == "failed")
        reply = searches.record(1, *findings, outcome=outcome, case_name=outcome)
        assert only(searches, case_name=outcome)[0] == state
        searches.expect(reply.report_id)
        assert only(searches, case_name=outcome)[0] == if_expected
    assert searches.kernels(case_name="failed")[0].findings[0].finding.known


def test_a_search_that_saw_no_device_leaves_no_ghost(searches):
    searches.record(1, outcome="aborted", device="")
    assert by_device(searches) == {"": ("failing", {})}
    searches.record(2)
    assert by_device(searches) == {"npu": ("passed", {})}
    searches.record(3, "raised", device="", coverage={})
    assert by_device(searches) == {"npu": ("failing", {"raised": "b3 b3"})}
    searches.record(4, "raised")
    searches.record(4, device="gpu")
    both = {"npu": ("failing", {"raised": "b3 b4"}), "gpu": ("passed", {})}
    searches.record(5, outcome="unfinished", device="")
    assert by_device(searches) == both | {"": ("failing", {})}
    searches.record(6, device="gpu")
    assert by_device(searches) == both
    # One that ran its trials and names no device is a kernel like any other.
    searches.record(7, "odd", device="")
    searches.record(8, device="gpu")
    assert by_device(searches) == both | {"": ("failing", {"odd": "b7 b7"})}


def test_a_search_with_no_device_is_of_the_one_that_its_build_lacks(searches):
    for device in ("npu", "gpu"):
        searches.record(1, device=device)
    for build in (2, 3):
        searches.record(build, outcome="aborted", device="")
        searches.record(build, device="gpu")
        assert by_device(searches) == {"npu": ("failing", {}), "gpu": ("passed", {})}
    searches.record(3)
    assert by_device(searches) == {"npu": ("passed", {}), "gpu": ("passed", {})}


def test_filters_order_pages_and_counts(searches):
    searches.search(1, case_name="a")
    searches.record(1, outcome="inconclusive", case_name="b")
    for case in ("d", "c'%"):
        searches.record(1, "odd", case_name=case)
    searches.record("fix", case_name="e", device="gpu", project="p")

    def listed(**request):
        names, token = [], ""
        while True:
            page = searches.call("ListKernels", page_size=2, page_token=token, **request)
            names += [one.report.subject.case_name for one in page.kernels]
            if not (token := page.next_page_token):
                return names, (page.failing_count, page.inconclusive_count, page.passed_count)

    assert listed() == (["c'%", "d", "b", "a", "e"], (2, 1, 2))
    assert listed(states=["STATE_PASSED", "STATE_INCONCLUSIVE"]) == (["b", "a", "e"], (2, 1, 2))
    for one in ({"branch": "fix"}, {"device": "gpu"}, {"project": "p"}):
        assert listed(filter=one) == (["e"], (0, 0, 1))
    assert listed(filter={"case_name": "%", "search": True})[0] == ["c'%"]
    assert "e" not in listed(filter={"unnamed": ["project"]})[0]
    (series,) = searches.call("ListSeries").series
    assert listed(filter={"series_id": series.series_id})[0] == ["a"]
    with pytest.raises(grpc.RpcError, match="page token is malformed"):
        searches.call("ListKernels", page_token="x")


def test_large_findings_still_fit_a_reply(server):
    searches = Searches(server)
    for case in "abc":
        for build in range(6):
            large = finding(str(build), message="m" * 900_000)
            searches.record(build, large, complete=False, case_name=case)
    page = searches.call("ListKernels")
    assert (len(page.kernels), page.next_page_token, page.failing_count) == (1, "1", 3)
    assert [one.finding.key for one in page.kernels[0].findings] == ["5", "4"]


def test_a_new_search_is_given_the_open_findings_of_its_kernel(searches):
    def given(build, **how):
        reply = searches.record(build, outcome="unfinished", **{"device": ""} | how)
        return [one.removeprefix("replay of ") for one in reply.earlier_replays]

    assert given(0) == []
    searches.record(1, "mended")
    searches.record(2, "odd", finding("old", known=True), finding("lost", replay=""))
    searches.record(2, "wide", device="gpu")
    assert given(3, device="npu") == ["odd"]
    assert sorted(given(3)) == sorted(given(3, device="new")) == ["odd", "wide"]
    assert given(3, case_name="other") == given(3, op="other") == given(3, project="other") == []
    assert given("fix", device="gpu") == given("fix", device="gpu") == ["wide"]
    searches.record("fix", device="gpu")
    assert given("fix") == given("next") == []
    assert given(4, device="npu") == ["odd"]
    searches.record(5, *"abcdefghij")
    assert given(6, device="npu") == list("abcdefgh")
    assert searches.record(6, "a", outcome="unfinished").earlier_replays == []
    assert searches.record(6, outcome="aborted").earlier_replays == []
