"""The dashboard and the report page, in Chromium."""

from pathlib import Path

import pytest
from selenium.webdriver.common.by import By

from precision_client import Client
from support.browser import open_browser
from support.programs import cli, wait_for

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
    assert all(part in text(browser) for part in ("90%", "Open drifts", HOSTILE, "softmax"))
    assert charts(browser)[0]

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
    assert "Open drifts\n0" in follow(browser, "Overview")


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
