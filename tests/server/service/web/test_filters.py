"""What the dashboard's forms select, and what a page says when they select nothing."""

import re
import shlex
from pathlib import Path

import pytest
from selenium.webdriver.common.by import By

from precision_client import Client
from support.browser import follow, submit, text, visit
from support.programs import cli

LISTS = ("", "kernels", "reports", "runs", "flaky", "series")
GOOD_NEWS = r"\bNone\b|\b0 (flaky|cases|reports)|\n0\n|accepted or mended"


@pytest.fixture
def farm(serve, store):
    """Both devices' error rises at b6, and the run of b3 fails."""
    server = serve(*store)
    with Client(server.address) as client:
        for build in range(9):
            subject = {"project": "vision", "branch": "main", "build": f"b{build}", "atol": 1}
            subject["run_id"] = f"nightly-{build}"
            for device in ("npu-a", "npu-b"):
                error = 0.7 if build >= 6 else 0.2
                client.check(error, 0.0, op="matmul", device=device, case_name="small", **subject)
            client.check(9.0 * (build == 3), 0.0, op="softmax", device="cpu", **subject)
    return server


def test_a_mistyped_filter_is_named_and_never_reads_as_good_news(browser, farm):
    (regression,) = farm.json("drift")["regressions"]
    pages = [f"{page}?" for page in LISTS]
    pages += [
        f"regression?id={regression['regression_id']}&",
        "compare?base=build=b5&head=build=b6&",
    ]
    for page in pages:
        for filters, why in (
            ("project=vison&op=matmul", "No check has the project vison. It must match in full."),
            ("branch=mian", "No check has the branch mian."),
            ("device=npu", "No check has the device npu."),
            ("op=softmax&device=npu-a", "Each of these names is known, but no check has them all."),
        ):
            said = visit(browser, farm, page + filters)
            assert why in said, page
            assert said.count("No check has") <= 1, page
            assert not re.search(GOOD_NEWS, said), page
    for page, field in (("flaky", "case"), ("kernels", "case"), ("runs", "run"), ("runs", "build")):
        assert f"No check has typo in its {field}" in visit(browser, farm, f"{page}?{field}=typo")


def test_good_news_is_told_if_the_filter_matches(browser, farm):
    for page, news in (
        ("flaky?op=matmul&case=SMA", "0 flaky cases"),
        ("reports?op=matmul&verdict=fail", "0 reports"),
        ("runs?build=b4&verdict=fail", "No run matches"),
        ("kernels?op=matmul", "No kernel has been searched here"),
    ):
        said = visit(browser, farm, page)
        assert news in said
        assert "No check matches" not in said


def test_until_before_since_says_so(chromium, farm):
    for page in ("?", "reports?", "runs?", "flaky?", "compare?base=build=b5&head=build=b6&"):
        said = visit(chromium, farm, f"{page}since=2026-02-01&until=2026-01-31")
        assert "Until (2026-01-31 00:00:00) is not after Since (2026-02-01 00:00:00)" in said, page
        assert "match in full" not in said
        assert chromium.find_element(By.NAME, "until").get_attribute("value") == "2026-01-31"
        assert "not after" not in visit(chromium, farm, f"{page}since=2026-01-31&until=2026-02-01")


def test_the_overview_has_fields_for_times(browser, farm):
    visit(browser, farm, "")
    assert "From 2001-01-06 00:00 to 2001-01-20 00:00" in submit(browser, until="2001-01-20")
    said = submit(browser, since="2001-01-01")
    assert "From 2001-01-01 00:00 to 2001-01-20 00:00" in said
    assert "There are such checks, but none in this time" in said
    browser.find_element(By.NAME, "until").clear()
    assert "Checks\n27" in submit(browser)


def test_runs_have_fields_for_verdict_and_build(browser, farm):
    for fields, builds in (
        ({"verdict": "fail"}, "3"),
        ({"verdict": "pass"}, "87654210"),
        ({"build": "B7"}, "7"),
    ):
        visit(browser, farm, "runs")
        said = submit(browser, **fields)
        assert "".join(re.findall(r"nightly-(\d)", said)) == builds
        assert "not filtered" not in said
    assert browser.find_element(By.NAME, "verdict").text.split() == ["any", "pass", "fail"]
    assert farm.get("/runs?verdict=error")[0] == 400


def test_a_regression_compares_its_builds_under_its_filters(browser, farm):
    for filters, worse in (("", 2), ("device=npu-b", 1)):
        visit(browser, farm, f"?{filters}")
        follow(browser, "series of matmul")
        assert f"Worse: {worse}" in follow(browser, "Compare them")
    assert "npu-a" not in text(browser)
    browser.back()
    browser.get(browser.current_url.replace("exact=1", "case=SMA"))
    assert "Worse: 1" in follow(browser, "Compare them")
    assert browser.find_element(By.NAME, "case").get_attribute("value") == "SMA"


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("projects", ["", "speech-* vision", "speech-*-v?", "a b c d e f"])
def test_the_command_of_an_empty_page_works_for_the_token_that_sees_it(browser, serve, projects):
    Path("tokens").write_text(f"read,submit secret {projects}")
    server = serve("--token-file", "tokens", "--state-dir", "state")
    browser.get(f"http://anyone:secret@{server.http}/")
    for page in LISTS:
        said = visit(browser, server, page)
        assert "No checks here yet" in said
        assert ("Your token has only" in said) == bool(projects)
    assert ", ".join(projects.split()) in browser.page_source
    command = browser.find_element(By.TAG_NAME, "code").text
    words = shlex.split(command.replace("ACTUAL", "good.npy").replace("GOLDEN", "golden.npy"))
    cli(*words[1:], env={"PRECISION_TOKEN": "secret"})
    assert "Checks\n1" in visit(browser, server, "")
    refused = "Your token does not have the project other"
    assert (refused in visit(browser, server, "flaky?project=other")) == bool(projects)
