"""Searches, their findings and their kernels, as the command line shows them."""

import re

import pytest

from support.recorded_searches import Searches, finding

KNOWN = finding("rows > 8", known=True, command="")


@pytest.fixture
def searches(server):
    return Searches(server, project="p")


def shown(server, *words, **options):
    """With every id and time replaced."""
    text = server.cli(*words, **options).stdout
    return re.sub(r"\d{4}-\d\d-\d\d [\d:]{8}", "TIME", re.sub(r"\b[0-9a-f]{32}\b", "ID", text))


def test_a_search_shows_its_findings_and_leads_to_its_trials_and_back(server, searches):
    report_id = searches.search(0, KNOWN, "width is odd")
    assert shown(server, "history", "show", report_id).splitlines() == [
        "p / op / c / npu",
        "FAIL wrong when width is odd",
        "  finding: wrong when width is odd (mismatch)",
        "    | wrong when width is odd",
        "    | and more to say",
        "    repeat with: repeat width is odd",
        "    its trial's report: ID",
        "  known: wrong when rows > 8 (mismatch)",
        "    | wrong when rows > 8",
        "    | and more to say",
        '    repeat with: replay="replay of rows > 8"',
        "    its trial's report: ID",
        "  reach: 100 trials, 40 shapes, up to 4096 elements",
        "  sharpness: an error of 0.4% in any row would have failed",
        "  the ordinary trial's report: ID",
    ]
    search = searches.report(report_id).search
    refusal = server.cli("fetch", report_id, expect=2).stderr
    for found in search.findings:
        assert f"{found.report_id} ({found.condition})" in refusal
    for trial in (search.ordinary_report_id, search.findings[0].report_id):
        last = server.cli("history", "show", trial).stdout.splitlines()[-1]
        assert (
            last == f"This is a trial of the search {search.search_id}, whose report is {report_id}"
        )


def test_a_search_that_died_gives_its_reason_and_its_last_trial(server, searches):
    died = {"reason": "killed by SIGSEGV\nin launch()", "last_command": "pytest -k softmax"}
    report_id = searches.record(0, outcome="aborted", **died).report_id
    assert shown(server, "history", "show", report_id).splitlines()[1:] == [
        "FAIL search aborted: killed by SIGSEGV",
        "    | in launch()",
        "  its last trial:",
        "    repeat with: pytest -k softmax",
    ]
    assert "nor was a failing trial" in server.cli("fetch", report_id, expect=2).stderr


def test_lists_and_runs_have_one_line_for_a_search(server, searches):
    searches.search(0, "width is odd", "rows > 8", run_id="night")
    searches.search(0, run_id="night", case_name="fine")
    searches.search(0, outcome="inconclusive", run_id="night", case_name="blunt")
    summaries = [
        line.split("  b0  ")[1].strip() for line in shown(server, "history").splitlines()[1:]
    ]
    assert summaries == [
        "search inconclusive: why it was inconclusive",
        "search passed 100 trials",
        "wrong when width is odd (and 1 more)",
    ]
    run = shown(server, "history", "run", "night")
    assert "1 passed, 1 failed, 1 had bad input or no conclusion" in run
    assert run.count(summaries[0]) == run.count(summaries[2]) == 1


def test_kernels(server, searches):
    assert "No kernel matches" in shown(server, "history", "kernels")
    searches.search(0, KNOWN)
    for build in (1, 2):
        searches.search(build, KNOWN, "width is odd")
    searches.search(2, case_name="fine")
    searches.search(2, outcome="inconclusive", case_name="blunt")
    searches.record(2, outcome="unfinished", case_name="killed")
    failing, killed, blunt, fine, total = shown(server, "history", "kernels").split("\n\n")
    assert failing.splitlines() == [
        "FAILING p / op / c / npu (branch main)",
        "  finding: wrong when width is odd (mismatch)",
        "    since: build b1, TIME UTC",
        "    repeat with: repeat width is odd",
        "  known: wrong when rows > 8 (mismatch)",
        "    since: build b0, TIME UTC",
        '    repeat with: replay="replay of rows > 8"',
        "  last search: build b2, TIME UTC, report ID",
        "  reach: 100 trials, 40 shapes, up to 4096 elements",
        "  sharpness: an error of 0.4% in any row would have failed",
    ]
    assert killed.startswith("FAILING p / op / killed / npu (branch main)\n  search unfinished")
    assert re.match(r"INCONCLUSIVE .*blunt.*\n.*why it was inconclusive", blunt)
    assert fine.startswith("PASSED p / op / fine")
    assert total == "4 kernels: 2 failing, 1 inconclusive, 1 passed\n"

    def listed(*flags):
        kernels = server.json("history", "kernels", *flags)["kernels"]
        return [kernel["report"]["subject"]["case_name"] for kernel in kernels]

    assert listed("--state", "passed,inconclusive") == ["blunt", "fine"]
    assert (listed("--case", "killed"), listed("--branch", "other")) == (["killed"], [])
    server.cli("history", "kernels", "--state", "broken", expect=2)


def test_users_text_cannot_pass_for_a_line_or_move_the_cursor(server, searches):
    odd = "x\x1b[2J\n::error::y"
    found = finding("k", kind=odd, condition=odd, message=odd, command=odd)
    report_id = searches.search(0, found, case_name=odd)
    for words in (("history", "show", report_id), ("history", "kernels"), ("history",)):
        text = server.cli(*words).stdout
        assert "x\\x1b[2J" in text
        assert not re.search(r"\x1b|^\s*::", text, re.M)


def test_a_comparison_has_findings_that_are_new_mended_and_unchanged(server, searches):
    searches.search(0, KNOWN, finding("width is odd", "width"))
    searches.search(1, KNOWN, finding("width is odd", "width"))
    searches.search(2, KNOWN, finding("dtype is `half` | less", "dtype"))
    same = shown(server, "compare", "build=b0", "build=b1")
    assert same.startswith("PASS build=b1 against build=b0: 2 unchanged findings;")
    sides = ("compare", "build=b1", "build=b2")
    counts = "1 newly failing (1 new finding), 1 better (1 mended finding), 1 unchanged finding;"
    text, markdown = (shown(server, *sides, *flags, expect=1) for flags in ((), ("--markdown",)))
    for view in (text, markdown):
        assert counts in view
        assert re.search(
            r"(?s)Newly failing.*new finding: wrong when dtype.*Better.*mended: wrong when width"
            r".*Unchanged findings.*known finding: wrong when rows",
            view,
        )
    assert "  repeat with: repeat dtype is `half` | less\n" in text
    assert "dtype is 'half' \\| less" in markdown
    lists = server.json(*sides, expect=1)
    keys = [lists[name][0]["finding"]["key"] for name in ("newly_failing", "better", "unchanged")]
    assert keys == ["dtype is `half` | less", "width is odd", "rows > 8"]
