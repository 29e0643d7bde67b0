"""Every page, with a large farm's names, at the widths of a phone, a laptop and a monitor."""

import pytest
from selenium.webdriver.common.by import By

from precision_client import Client
from support import large_farm
from support.browser import set_width, visit
from support.programs import Server

OVERFLOWING = """return [...document.querySelectorAll('html, .scroll, .card')]
    .some(one => one.scrollWidth > one.clientWidth)"""
SPLIT_WORDS = """const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    const range = new Range(), split = [];
    for (let node; (node = walker.nextNode()); ) {
        for (const word of node.data.matchAll(/(?<![^\\s/:])\\w{2,18}(?![^\\s/:.[])/g)) {
            range.setStart(node, word.index);
            range.setEnd(node, word.index + word[0].length);
            if (range.getClientRects().length > 1) split.push(word[0]);
        }
    }
    return split"""
# For each line of text that has all the words, where each is drawn.
PLACES = """const words = arguments[0], range = new Range(), lines = [];
    for (const element of document.querySelectorAll('h1, td, .kernel h3')) {
        const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT), places = [];
        for (let node; (node = walker.nextNode()); ) {
            words.forEach((word, index) => {
                const at = node.data.indexOf(word);
                if (at < 0) return;
                range.setStart(node, at);
                range.setEnd(node, at + word.length);
                places[index] = range.getBoundingClientRect().x;
            });
        }
        if (Object.keys(places).length == words.length) lines.push(places);
    }
    return lines"""


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("farm")
    with Server(folder, "--state-dir", folder / "state") as server:
        yield server, large_farm.fill(server, cases=2)


@pytest.mark.parametrize("width", [390, 1280, 1920])
def test_no_name_pushes_anything_out_of_view(browser, farm, width):
    server, pages = farm
    set_width(browser, width)
    for page in pages.values():
        visit(browser, server, page)
        browser.execute_script("document.querySelectorAll('details').forEach(d => d.open = true)")
        assert not browser.execute_script(OVERFLOWING), page
        assert browser.execute_script(SPLIT_WORDS) == [], page
    assert large_farm.LONG["branch"] in visit(browser, server, "runs")
    visit(browser, server, "")
    assert browser.find_element(By.CSS_SELECTOR, "td .badge").location["y"] < 900
    label = "getComputedStyle(document.querySelector('[data-label=Branch]'), '::before').content"
    assert ("Branch" in browser.execute_script(f"return {label}")) == (width == 390)


@pytest.mark.parametrize("length", [16, 24, 60, 1000])
def test_names_with_nowhere_to_break_leave_room_for_figures_and_summaries(browser, server, length):
    names = dict.fromkeys(("project", "branch", "build", "run_id", "op"), "x" * length)
    with Client(server.address) as client:
        for device in range(12):
            for actual in (0.0, 1.0):
                client.check(actual, 0.0, device=f"{device:0{length}}", **names)
    for page in ("", "runs", "flaky", "series", "reports"):
        visit(browser, server, page)
        assert not browser.execute_script(OVERFLOWING), page
    assert browser.find_element(By.CSS_SELECTOR, "[data-label=Summary]").size["width"] > 150


def test_a_chart_tells_long_builds_apart(browser, farm):
    server, _ = farm
    branch = large_farm.LONG["branch"]
    (drift,) = server.json("drift", "--branch", branch)["drifts"]
    visit(browser, server, f"series?id={drift['series_id']}")
    labels = browser.execute_script("return Object.values(Chart.instances)[0].data.labels")
    assert len(set(labels)) == large_farm.BUILDS


def test_right_to_left_names_keep_their_places(browser, farm):
    server, pages = farm
    project, op, case = (large_farm.RIGHT_TO_LEFT[name] for name in ("project", "op", "case_name"))
    set_width(browser, 1920)
    for page in ("reports", "series", "kernels"):
        visit(browser, server, f"{page}?project={project}")
        lines = browser.execute_script(PLACES, [project, op, *reversed(case.split())])
        assert lines, page
        assert all(places == sorted(places) for places in lines), page
    # Its case ends in a digit, which is then the leftmost part of the name.
    visit(browser, server, pages["right-to-left report"])
    (places,) = browser.execute_script(PLACES, [project, op, "2", case])
    assert places == sorted(places)


def test_a_control_that_turns_text_ends_with_its_name(browser, server):
    with Client(server.address) as client:
        client.check(0.0, 0.0, op="turned\u202e", case_name="first", device="second")
    visit(browser, server, "reports")
    (places,) = browser.execute_script(PLACES, ["turned", "first", "second"])
    assert places == sorted(places)
