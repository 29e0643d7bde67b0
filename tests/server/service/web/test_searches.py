"""Searches and their findings, in Chromium."""

import re
from pathlib import Path

import pytest
from selenium.webdriver.common.by import By

from precision_client import Client
from support.browser import follow, submit, text, visit
from support.large_farm import COVERAGE, HOSTILE
from support.recorded_searches import Searches, finding

ODD = finding("n is odd", "n", command="pytest t.py --precision-replay n=1")
WIDE = finding("n is over 64", command="", replay="n=65")
KNOWN = finding("x has NaN", known=True)


@pytest.fixture
def farm(serve, store):
    """A server, and a function that records a search of an op at a build."""
    server = serve(*store)
    searches = Searches(server, case_name="", device="", run_id="night")

    def search(op, build, *findings, **fields):
        return searches.record(build, *findings, op=op, **fields).report_id

    return server, search


def kernels(browser):
    return [one.text for one in browser.find_elements(By.CSS_SELECTOR, ".kernel h3")]


def test_the_kernels_page_has_each_state_and_each_open_finding(browser, farm):
    server, search = farm
    search("softmax", 1)
    search("softmax", 2, ODD)
    search("softmax", 3, ODD, WIDE, KNOWN)
    search("gelu", 2, ODD)
    search("gelu", 3)
    search("mask", 3, outcome="inconclusive", reason="every output is zero")
    search("scan", 3, outcome="aborted", reason="killed by SIGSEGV", last_command="pytest scan.py")
    assert "Failing kernels\n2" in visit(browser, server, "")
    assert "wrong when n is over 64 (and 1 more) b3" in text(browser)
    page = follow(browser, "All kernels and their findings")
    assert "Failing\n2\nInconclusive\n1\nPassed\n1\nAll kernels\n4" in page
    assert kernels(browser) == [
        "FAILING scan",
        "FAILING softmax",
        "INCONCLUSIVE mask",
        "PASSED gelu",
    ]
    for said in (
        "wrong when n is odd since build b2\nRepeat with pytest t.py --precision-replay n=1",
        'wrong when n is over 64 since build b3\nRepeat with replay="n=65"',
        "Search aborted: killed by SIGSEGV\nRepeat with pytest scan.py",
        "Search inconclusive: every output is zero",
        "100 trials, 40 shapes, up to 4096 elements; an error of 0.4% in any row would have",
    ):
        assert page.count(said) == 1 + ("trials" in said), said
    assert "x has NaN" not in page
    browser.find_element(By.XPATH, "//summary[.='1 known finding']").click()
    assert "x has NaN" in text(browser)
    assert "FAILED softmax" in follow(browser, "wrong when n is odd")

    follow(browser, "Kernels", By.LINK_TEXT)
    follow(browser, "2", By.LINK_TEXT)
    assert kernels(browser) == ["FAILING scan", "FAILING softmax"]
    assert "Failing\n1\nInconclusive\n0" in submit(browser, op="scan")
    assert kernels(browser) == ["FAILING scan"]
    assert server.get("/kernels?state=broken")[0] == 400


def test_the_overview_has_no_findings_once_they_are_mended_or_known(browser, farm):
    server, search = farm
    search("gelu", 1, ODD)
    search("gelu", 2, outcome="inconclusive", reason="every output is zero")
    assert "wrong when n is odd b1" in visit(browser, server, "")
    assert "since build b1, last seen at b1" in follow(browser, "All kernels")
    search("gelu", 3, KNOWN)
    assert "Open findings" not in visit(browser, server, "")
    assert "Failing kernels\n0" in text(browser)


def test_kernels_are_paged_under_their_filter(browser, farm):
    server, search = farm
    for number in range(60):
        search(f"op{number:02}", 1, *[ODD] * (number >= 5))
    visit(browser, server, "kernels?state=failing")
    seen = kernels(browser)
    assert "Next page" not in follow(browser, "Next page")
    assert seen + kernels(browser) == [f"FAILING op{number:02}" for number in range(5, 60)]


@pytest.mark.usefixtures("files")
def test_a_token_sees_only_the_kernels_of_its_projects(browser, serve):
    Path("tokens").write_text("read,submit admin\nread ours vision")
    server = serve("--token-file", "tokens", "--state-dir", "state")
    for project in ("vision", "speech"):
        Searches(server, "admin", project=project).record(1, ODD)
    browser.get(f"http://anyone:ours@{server.http}/")
    assert "Failing kernels\n1" in text(browser)
    follow(browser, "Kernels", By.LINK_TEXT)
    assert kernels(browser) == ["FAILING vision / op / c / npu"]
    assert "speech" not in browser.page_source


@pytest.mark.usefixtures("files")
def test_a_search_and_its_trials_link_to_each_other(browser, server):
    searches = Searches(server, project="vision")
    message = f"first line\n  {HOSTILE}\nlast line"
    ordinary = searches.trial(1, "s").report_id
    failing = searches.trial(1, "s", 9.0, found_by_search=True).report_id
    assert "not in the history" in visit(browser, server, f"report?id={failing}")
    found = [KNOWN, ODD | {"message": message, "report_id": failing}, finding(HOSTILE)]
    fields = {"search_id": "s", "coverage": COVERAGE, "ordinary_report_id": ordinary}
    report = searches.record(1, *found, **fields).report_id
    searches.record(1, project="other", search_id="s")
    page = visit(browser, server, f"report?id={report}")
    assert all(part in page for part in (message, ODD["command"], COVERAGE["summary"], "0.4%"))
    assert re.search("2 FINDINGS.*n is odd.*1 KNOWN FINDING\nwrong when x has NaN", page, re.S)
    for link, said in (("smallest failing trial", "a failing"), ("ordinary trial", "the ordinary")):
        assert f"This is {said} trial of a search (failed)" in follow(browser, link)
        assert follow(browser, "a search", By.LINK_TEXT) == page
    assert HOSTILE in follow(browser, "Its kernel now")

    server.cli("history", "show", report, "--html", "page.html", expect=None)
    browser.get(Path("page.html").resolve().as_uri())
    assert message in text(browser)
    assert f"precision history show {failing}" in text(browser)
    assert browser.find_elements(By.TAG_NAME, "a") == []


def test_a_search_with_no_verdict_is_called_what_it_is(browser, farm):
    server, search = farm
    search("a", 1, outcome="unfinished")
    search("b", 1, outcome="inconclusive", reason="every output is zero")
    search("c", 1, outcome="bad_input", reason="the reference raised")
    aborted = search("d", 1, outcome="aborted", reason="killed\nby SIGSEGV", last_replay="n=7")
    for page in ("", "reports", "run?id=night"):
        said = visit(browser, server, page)
        for words in ("unfinished", "inconclusive: every", "had bad input: the", "aborted: killed"):
            assert f"search {words}" in said, page
    said = visit(browser, server, f"report?id={aborted}")
    assert all(part in said for part in ("ABORTED d", "killed\nby SIGSEGV", 'replay="n=7"'))


def test_a_finding_of_release_3_shows_its_condition_and_its_replay(browser, server):
    labels = {"finding": "doubled is wrong when n is over 64", "replay": "n=65"}
    with Client(server.address) as client:
        client.check(1.0, 0.0, op="doubled", found_by_search=True, labels=labels)
    assert labels["finding"] in visit(browser, server, "reports")
    said = follow(browser, "doubled", By.LINK_TEXT)
    assert f'{labels["finding"]}\nRepeat with replay="n=65"' in said
    assert "trial of" not in said


def test_a_comparison_has_new_mended_and_unchanged_findings(browser, farm):
    server, search = farm
    old = finding("m is 1", "m")
    search("softmax", 1, WIDE, old)
    search("softmax", 2, WIDE, ODD)
    page = visit(browser, server, "compare?base=build=b1&head=build=b2")
    assert re.findall(r"(\w+) finding: wrong when (.*)", page) == [
        ("New", "n is odd"),
        ("Mended", "m is 1"),
        ("Unchanged", "n is over 64"),
    ]
    assert ODD["command"] in page
    follow(browser, "//dt[.='Better']/..//a", By.XPATH)
    assert "Mended finding" in browser.find_element(By.CSS_SELECTOR, ":target").text


def test_cases_that_keep_turning_are_listed_apart(browser, serve, store):
    server = serve(*store)
    with Client(server.address) as client:
        for build in range(6):
            for number in range(52):
                subject = {"case_name": f"turns{number}", "device": f"npu{number}"}
                client.check(float(build % 2), 0.0, build=f"b{build}", **subject)
            client.check(float(build > 2), 0.0, build=f"b{build}", case_name="broke")
        for actual in (0.0, 1.0):
            client.check(actual, 0.0, build="b5", case_name="races")
    assert "Flaky cases\n1\nTurning cases\n52" in visit(browser, server, "")
    flaky, turning = follow(browser, "Flaky", By.LINK_TEXT).split("52 cases turning")
    assert "1 flaky case, latest" in flaky
    assert re.findall(r"races|broke|turns", flaky + turning) == ["races", *["turns"] * 50]
    marks = browser.find_element(By.CLASS_NAME, "turns").find_elements(By.TAG_NAME, "i")
    assert [mark.get_attribute("class") for mark in marks] == ["good", "bad"] * 3
    assert re.findall(r"races|turns", follow(browser, "Next page")) == ["turns"] * 2
    assert "FAIL turns" in follow(browser, "failure", By.LINK_TEXT)
