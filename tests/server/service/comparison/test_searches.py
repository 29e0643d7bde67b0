"""The gate on searches: findings that are new, mended and unchanged, and searches that were cut."""

import pytest

from precision_client.v1 import precision_pb2 as api
from support.recorded_searches import finding
from support.team import LISTS

CUT = ("unfinished", "aborted", "inconclusive", "bad_input")


@pytest.fixture
def gate(searches):
    """Whether the branch passes against main, and each entry's finding, output or case by list."""

    def compare(head="head", **request):
        sides = {"base": {"branch": "main"}, "head": {"branch": head}}
        compare.last = last = searches.call("Compare", **sides | request)
        lists = {
            name: [one.finding.key or one.output or one.case_name for one in getattr(last, name)]
            for name in LISTS
        }
        assert dict(last.counts) == {name: len(entries) for name, entries in lists.items()}
        return last.verdict == api.VERDICT_PASS, {name: one for name, one in lists.items() if one}

    return compare


def test_a_new_finding_is_listed_beside_an_old_one(searches, gate):
    base = searches.search(1, "old")
    head = searches.search("head", "old", "new", finding("accepted", known=True))
    assert gate() == (
        False,
        {"newly_failing": ["new"], "added": ["accepted"], "unchanged": ["old"]},
    )
    (new,) = gate.last.newly_failing
    assert (new.note, new.device) == ("wrong when new", "npu")
    assert (new.base_report_id, new.head_report_id) == (base, head)
    assert (new.finding.command, new.finding.message) == ("repeat new", "")
    assert gate(skip=["c"])[0]
    searches.search("same", "old")
    assert gate("same") == (True, {"unchanged": ["old"]})
    # Any of a build's searches may have it.
    searches.search("same", "by another seed")
    searches.search("same")
    assert gate("same") == (False, {"newly_failing": ["by another seed"], "unchanged": ["old"]})


def test_what_is_known_or_expected_fails_no_gate(searches, gate):
    searches.search(1, finding("old", known=True))
    searches.search("head", "old")
    assert gate() == (True, {"unchanged": ["old"]})
    searches.search("known", finding("old", known=True), finding("all", known=True), error=5)
    assert gate("known") == (True, {"added": ["all"], "unchanged": ["old"]})
    searches.expect(searches.search("xfail", "old", "new", error=5))
    assert gate("xfail") == (True, {"added": ["new"], "unchanged": ["old"]})
    searches.expect(searches.search("dies", outcome="aborted", error=None))
    assert gate("dies") == (True, {})


def test_a_finding_is_mended_only_by_a_complete_search_that_hides_nothing(searches, gate):
    searches.search(1, finding("width is 7", "width"), error=5)
    searches.search("head")
    assert gate() == (True, {"better": ["width is 7"]})
    assert gate.last.better[0].note == "mended: wrong when width is 7"
    searches.search("hasty", complete=False)
    assert gate("hasty") == (True, {"better": ["output"]})
    for branch, new in (("odd", finding("odd", "width")), ("always", finding("always"))):
        searches.search(branch, new, error=5)
        assert gate(branch) == (False, {"newly_failing": [branch]})
    searches.search("other", finding("rows", "rows", "width"))
    assert gate("other") == (False, {"newly_failing": ["rows"], "better": ["width is 7"]})


def test_a_search_that_was_cut_fails_unless_the_bases_was_in_that_way(searches, gate):
    searches.search(1)
    for outcome in CUT:
        searches.search(outcome, outcome=outcome, error=None)
        assert gate(outcome) == (False, {"newly_failing": ["c"]})
    searches.search("head")
    for build, outcome in enumerate(CUT, 2):
        searches.search(build, outcome=outcome, error=None)
        assert [one for one in CUT if gate(one)[0]] == [outcome] * (outcome != "unfinished")
        assert gate(outcome)[1].keys() == {"newly_failing" if build == 2 else "unchanged"}
        assert gate() == (True, {"better": ["c"]})


def test_the_ordinary_trial_is_not_listed_beside_its_search(searches, gate):
    searches.search(1, error=0.01)
    searches.search("wrong", "always", error=5)
    searches.search("absent", "always", error=None)
    searches.trial("raises", "s", crashed="ValueError")
    searches.record("raises", "always", search_id="s")
    for head in ("wrong", "absent", "raises"):
        assert gate(head) == (False, {"newly_failing": ["always"]})
    searches.search("worse", error=0.5)
    assert gate("worse") == (False, {"worse": ["output"]})
    searches.search("finer", error=0.0001)
    assert gate("finer") == (True, {"better": ["output"]})
    searches.search("same", error=0.01)
    assert gate("same") == (True, {})
    assert gate.last.shared_count == 1


def test_an_ordinary_trial_that_fails_is_listed_if_its_search_has_no_news(searches, gate):
    searches.search(1, "wide")
    searches.search("head", "wide", error=5)
    assert gate() == (False, {"newly_failing": ["output"], "unchanged": ["wide"]})
    searches.trial("unrecorded", "lost", 5)
    assert gate("unrecorded") == (False, {"newly_failing": ["output"], "missing": ["c"]})


def test_a_search_with_no_device_stands_for_its_case(searches, gate):
    for device in ("npu", "gpu"):
        searches.search(1, device=device)
    searches.trial("head", "s", crashed="ValueError", device="")
    searches.record("head", "raised", search_id="s", device="")
    assert gate() == (False, {"newly_failing": ["raised"]})
    # Its process died after the ordinary trial, on one device of two.
    searches.search("lost", device="gpu")
    searches.record("lost", outcome="unfinished", search_id="lost", device="")
    searches.trial("lost", "lost", 5)
    assert gate("lost") == (False, {"newly_failing": ["c"]})
    for device in ("npu", "gpu"):
        searches.search("fine", device=device)
    searches.record(2, "raised", device="")
    assert gate() == (True, {"unchanged": ["raised"]})
    assert gate("fine") == (True, {"better": ["raised", "raised"]})
    # Then the base was searched again.
    for device in ("npu", "gpu"):
        searches.search(2, device=device)
    assert gate("fine") == (True, {})


def test_a_search_that_is_gone_is_missing_and_a_new_one_added(searches, gate):
    for case in ("kept", "gone", "plain"):
        searches.search(1, case_name=case)
    for case in ("kept", "new"):
        searches.search("head", case_name=case)
    searches.trial("head", "", case_name="plain")
    assert gate() == (False, {"missing": ["gone", "plain"], "added": ["new"]})
    assert gate(allow_missing=True)[0]


def test_a_base_takes_what_it_has_not_searched_yet_from_earlier_builds(searches, gate):
    for case in "abc":
        searches.search(1, f"old {case}", case_name=case)
        searches.search("head", f"old {case}", case_name=case)
    searches.search(2, case_name="a")
    searches.record(2, outcome="unfinished", case_name="b")
    assert gate() == (False, {"newly_failing": ["old a"], "unchanged": ["old b", "old c"]})
    assert gate.last.base.other_builds == ["b1"]
    searches.record("stray", "old c", case_name="c", device="")
    assert gate("stray", allow_missing=True)[1]["unchanged"] == ["old c"]


def test_several_searches_of_one_test(searches, gate):
    known = finding("odd", known=True)
    searches.search(1, known)
    searches.search(1, case_name="c#2")
    for case, findings in (("c", []), ("c#2", [known]), ("c#3", [])):
        searches.search("inserted", *findings, case_name=case)
    assert gate("inserted")[0]
    assert [one.case_name for one in gate.last.unchanged] == ["c#2"]
    # The first raised, so the second never ran.
    searches.search("head", known, "new")
    assert gate() == (False, {"newly_failing": ["new"], "unchanged": ["odd"]})
    searches.search(2, "odd")
    searches.search("moved")
    searches.search("moved", "odd", case_name="c#2")
    assert gate("moved") == (False, {"newly_failing": ["odd"], "better": ["odd"]})


def test_a_base_that_release_3_stored(searches, gate):
    searches.trial(1, "")
    searches.search("head")
    searches.search("odd", "odd")
    searches.search("dies", outcome="aborted", error=None)
    assert gate() == (True, {})
    assert gate("odd") == (False, {"newly_failing": ["odd"]})
    assert gate("dies") == (False, {"newly_failing": ["c"]})
    labels = {"finding": "wrong when odd: it fails at 1.\nand so on", "replay": "1"}
    searches.trial(1, "", 5, found_by_search=True, labels=labels)
    assert gate() == (True, {"better": ["c"]})
    assert gate("odd") == (True, {"unchanged": ["odd"]})
    searches.search("shorter", "od")
    assert gate("shorter") == (False, {"newly_failing": ["od"]})
    searches.search("wide", "wide")
    assert gate("wide") == (False, {"newly_failing": ["wide"]})
    searches.search("hasty", complete=False)
    assert gate("hasty") == (True, {})


def test_a_check_that_is_now_expected_to_fail_is_not_missing(searches, gate):
    def suite(branch, *errors):
        for at, error in enumerate(errors):
            report = searches.trial(branch, "", error, case_name="c" + f"#{at + 1}" * bool(at))
            if error > 1:
                searches.expect(report.report_id)

    suite(1, 0, 0, 0)
    suite("ends", 0, 5)
    suite("goes on", 5, 0, 0)
    suite("loses one", 5, 0)
    assert gate("ends") == gate("goes on") == (True, {})
    assert list(gate("loses one")[1]) == ["missing"]
