"""The dashboard and the report page, in Chromium."""

import contextlib
import hashlib
import re
from pathlib import Path

import pytest
from selenium.webdriver.common.by import By

from precision_client import Client, InputError
from support.browser import open_browser
from support.programs import cli, fetch, wait_for

HOSTILE = "</script><img src=x onerror=alert(1)>\"'&"


@pytest.fixture(scope="module")
def chromium():
    with open_browser() as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    yield chromium
    assert chromium.get_log("browser") == []


def text(browser):
    """Of the page, in which no text from a user may have become an element."""
    assert browser.find_elements(By.TAG_NAME, "img") == []
    return browser.find_element(By.TAG_NAME, "body").text


def follow(browser, label, by=By.PARTIAL_LINK_TEXT):
    before = browser.current_url
    browser.find_element(by, label).click()
    wait_for(lambda: browser.current_url != before)
    return text(browser)


def charts(browser):
    script = "return Object.values(Chart.instances).map(one => one.data.datasets[0].data)"
    return wait_for(lambda: browser.execute_script(script))


def test_from_the_overview_to_each_page(browser, serve, store, files):
    server = serve(*store)
    with Client(server.address) as client:
        for build, error in enumerate([0.2] * 6 + [0.6] * 3):
            subject = {"op": "matmul", "device": HOSTILE, "run_id": f"run{build}"}
            client.check(error, 0.0, atol=1, build=f"{build}{HOSTILE}", **subject)
        client.check("bad.npy", "golden.npy", op="softmax", case_name=HOSTILE, run_id="run8")
    browser.get(f"http://{server.http}/")
    assert all(part in text(browser) for part in ("90%", "Open regressions", HOSTILE, "softmax"))
    assert charts(browser)[0]

    assert "accept --regression" in follow(browser, "1 series of matmul")
    assert f"first bad one is 6{HOSTILE}" in follow(browser, "matmul /")
    assert len(charts(browser)) == 2
    assert charts(browser)[1] == pytest.approx([0.2] * 6 + [0.6] * 3)
    assert "matmul" in follow(browser, "Series")

    follow(browser, "Overview")
    assert "Failures and errors" in follow(browser, "run8")
    assert "remainder loop" in follow(browser, "softmax /")

    follow(browser, "Reports")
    browser.find_element(By.NAME, "op").send_keys("softmax")
    assert "matmul" not in follow(browser, "button", By.TAG_NAME)
    assert "op=softmax" in browser.current_url
    assert "Open regressions\n0" in follow(browser, "Overview")


def commit(number):
    return hashlib.sha1(bytes([number])).hexdigest()


def case(number):
    return (
        f"tests/ops/attention/test_flash_attention.py::TestForward::test_causal[bf16-{number}-4096]"
    )


@pytest.fixture
def farm(serve, store):
    """Long names, a regression, a loosened tolerance, and a run with many failures."""
    server = serve(*store)
    with Client(server.address) as client:
        for build in range(12):
            subject = {"branch": "main", "build": commit(build), "run_id": f"nightly-{build}"}
            for number in range(3):
                error = 718.14 if (build, number) == (3, 0) else 0.7 if build >= 8 else 0.2
                atol = 4 if build >= 10 else 1
                client.check(
                    error,
                    0.0,
                    atol=atol,
                    op="attention",
                    device="Ascend910B",
                    case_name=case(number),
                    **subject,
                )
        for number in range(130):
            client.check(2.0, 0.0, op=f"op{number}", project="other", run_id="nightly-1")
        client.check(0.0, 0.0)
        with contextlib.suppress(InputError):
            client.check(None, 0.0, run_id="nightly-1")
    return server


def test_every_count_opens_exactly_its_reports(browser, farm):
    script = """return [...document.querySelectorAll('a[href*="reports?"]')].map(link =>
        [link.href, link.nextElementSibling?.tagName == 'SMALL'
            ? link.nextElementSibling.textContent : link.textContent])"""
    checked = 0
    for page in (
        "",
        "?project=other",
        "runs",
        "run?id=nightly-1",
        "run?id=nightly-1&project=other",
    ):
        browser.get(f"http://{farm.http}/{page}")
        for address, label in browser.execute_script(script):
            if count := re.fullmatch(r"(?:of |[Aa]ll )?(\d+)(?: failures and errors)?", label):
                assert re.search(rf">{count[1]} reports?, newest", fetch(address)[1]), address
                checked += 1
    assert checked > 500
    assert "the latest 100 of all 130" in text(browser)
    assert "op99" in text(browser)


def test_a_search_takes_parts_in_any_case_and_names_are_suggested(browser, farm):
    for field, typed, count in (
        ("case", " BF16-1- ", 12),
        ("build", commit(5)[:7].upper(), 3),
        ("run", "LY-11", 3),
        ("case", "%", 0),
    ):
        browser.get(f"http://{farm.http}/reports")
        browser.find_element(By.NAME, field).send_keys(typed)
        assert f"\n{count} reports, newest" in follow(browser, "button", By.TAG_NAME)
    assert (
        browser.find_element(By.CSS_SELECTOR, "#devices option").get_attribute("value")
        == "Ascend910B"
    )


def test_the_chart_is_under_the_latest_criteria_and_no_outlier_flattens_it(browser, farm):
    (series,) = farm.json("history", "series", "--case", case(0))["series"]
    browser.get(f"http://{farm.http}/series?id={series['series_id']}")
    assert charts(browser)[0][7:] == pytest.approx([0.05] + [0.175] * 4)
    assert (
        browser.execute_script("return Object.values(Chart.instances)[0].scales.y.type")
        == "logarithmic"
    )
    assert "criteria changed: atol 1 to 4" in text(browser)
    assert commit(8) in follow(browser, "p.card b a", By.CSS_SELECTOR)


def test_a_build_with_no_figure_is_a_cross_at_the_top(browser, serve):
    server = serve("--state-dir", "state")
    with Client(server.address) as client:
        for build, actual in enumerate([0.5, float("nan"), 0.5]):
            client.check(actual, 0.0, atol=1, build=str(build))
    (series,) = server.json("history", "series")["series"]
    browser.get(f"http://{server.http}/series?id={series['series_id']}")
    charts(browser)
    drawn, top = browser.execute_script(
        """const [chart] = Object.values(Chart.instances);
        return [chart.getDatasetMeta(1).data[1].y, chart.chartArea.top]"""
    )
    assert drawn == pytest.approx(top, abs=1)


@pytest.mark.parametrize("width", [390, 1280])
def test_no_page_runs_off_the_screen(browser, farm, files, width):
    size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    (regression,) = farm.json("drift")["regressions"]
    (report,) = farm.reports("--verdict", "fail", "--op", "attention")
    pages = (
        "",
        "reports?op=attention",
        "runs",
        "run?id=nightly-3",
        "series",
        f"series?id={regression['drifts'][0]['series_id']}",
        f"regression?id={regression['regression_id']}",
        f"report?id={report['report_id']}",
        "report?id=" + farm.json("check", "bad.npy", "golden.npy", expect=1)["report_id"],
        "compare?base=run%3Dnightly-2&head=run%3Dnightly-3",
    )
    overflowing = """return [...document.querySelectorAll('html, .scroll')]
        .some(one => one.scrollWidth > one.clientWidth)"""
    for page in pages:
        browser.get(f"http://{farm.http}/{page}")
        assert not browser.execute_script(overflowing), page
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_empty_states_say_what_to_do(browser, serve, server):
    for path, advice in (
        ("", "precision check"),
        ("reports", "No report"),
        ("series", "its build"),
    ):
        browser.get(f"http://{server.http}/{path}")
        assert advice in text(browser)
    browser.get(f"http://{serve().http}/")
    assert "--state-dir" in text(browser)


def test_a_browser_logs_in_with_a_token(chromium, serve, files):
    Path("tokens").write_text("read,submit secret")
    server = serve("--token-file", "tokens", "--state-dir", "state")
    server.cli("check", "good.npy", "golden.npy", env={"PRECISION_TOKEN": "secret"})
    chromium.get(f"http://anyone:secret@{server.http}/")
    assert charts(chromium)[0]
    assert "passes dtype_tolerance" in follow(chromium, "Reports")


def test_the_html_report_stands_alone(browser, files):
    cli("check", "bad.npy", "golden.npy", "--case", HOSTILE, "--html", "page.html", expect=1)
    browser.get((files / "page.html").as_uri())
    assert all(
        part in text(browser) for part in ("FAIL", "mismatches", "tail", "[0, 496]", HOSTILE)
    )
    assert len(browser.find_elements(By.TAG_NAME, "svg")) >= 1
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
