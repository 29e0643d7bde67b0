"""The dashboard and the report page, in Chromium."""

import contextlib
import re
from pathlib import Path

import numpy as np
import pytest
from selenium.webdriver.common.by import By

from precision_client import Client, InputError
from support.browser import follow, text, visit
from support.large_farm import DEVICES, HOSTILE, commit
from support.programs import cli, fetch, wait_for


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
        for device in DEVICES:
            for actual in (0.0, 1.0):
                names = {"op": "fused_add_rms_norm", "device": device, "case_name": case(9)}
                client.check(actual, 0.0, project="inference", build="v2.1-145-gdeadbee", **names)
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
        "?since=90m&until=2200-01-01T10:30",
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
        ("build", "DEADBEE", 12),
        ("run", "nightly-1", 140),
        ("run", '"nightly-1"', 134),
    ):
        browser.get(f"http://{farm.http}/reports")
        browser.find_element(By.NAME, field).send_keys(typed)
        assert f"\n{count} reports, newest" in follow(browser, "button", By.TAG_NAME)
    assert "No check has % in its case" in visit(browser, farm, "reports?case=%25")
    assert (
        browser.find_element(By.CSS_SELECTOR, "#devices option").get_attribute("value")
        == "AMD Instinct MI300X"
    )


def test_a_filter_only_narrows(browser, farm):
    visit(browser, farm, "run?id=nightly-1")
    assert "134 reports" in follow(browser, "134", By.LINK_TEXT)
    browser.find_element(By.NAME, "device").send_keys("Ascend910B")
    assert "\n3 reports" in follow(browser, "button", By.TAG_NAME)


def test_a_search_ignores_case_in_any_alphabet(browser, serve, tmp_path):
    server = serve("--state-dir", tmp_path / "state")
    with Client(server.address) as client:
        for name in ("Größe_ÉTÉ[1]", "Привет", "groesse_ete[1]"):
            client.check(1, 1, case_name=name)
    for typed, said in (("GRÖßE_été[", "1 report"), ("пРИВ", "1 report"), ("É*", "No check")):
        assert f"\n{said}" in visit(browser, server, f"reports?case={typed}")


def test_runs_are_paged_once_each_while_checks_arrive(browser, serve, store):
    server, seen = serve(*store), []
    with Client(server.address) as client:
        for number in range(120):
            client.check(1, 1, run_id=f"r{number}")
        page = visit(browser, server, "runs")
        for turn in range(3):
            seen += re.findall(r"\br\d+\b", page)
            client.check(1, 1, run_id=f"r{turn}")
            client.check(1, 1, run_id=f"new{turn}")
            page = follow(browser, "Next page") if turn < 2 else ""
    assert sorted(seen) == sorted(f"r{number}" for number in range(120))


def test_every_card_obeys_every_filter_or_says_so(browser, farm):
    assert "nightly-11" in visit(browser, farm, "?device=Ascend910B")
    assert "nightly" not in visit(browser, farm, f"?device={DEVICES[0]}")
    page = visit(browser, farm, "?until=2001-01-01")
    assert all(part in page for part in ("none in this time", "whatever the time"))
    assert "nightly" not in page
    for name in ("Reports", "Runs", "Flaky"):
        assert "none in this time" in follow(browser, name, By.LINK_TEXT)
    assert "not filtered by time" in follow(browser, "Series", By.LINK_TEXT)
    assert "not filtered by op" in visit(browser, farm, "run?id=nightly-1&op=x")


def test_times_are_those_of_the_cli_and_a_slip_keeps_the_form(chromium, farm):
    for typed in ("7d", "90m", "2020-12-28T22:00", "2020-12-28 22:00:01.5", "2020-12-28T22:00:00Z"):
        assert "180 reports" in visit(chromium, farm, f"reports?since={typed}")
        assert len(farm.reports("--since", typed)) == 180
    assert "neither a time" in visit(chromium, farm, "reports?since=soon")
    assert chromium.find_element(By.NAME, "since").get_attribute("value") == "soon"
    assert "No check has the project infrence" in visit(chromium, farm, "?project=infrence")
    chromium.get_log("browser")


def test_flaky_cases_have_a_row_each(browser, serve, store):
    server = serve(*store)
    with Client(server.address) as client:

        def check(name, *actuals, **options):
            for actual in actuals:
                with contextlib.suppress(InputError):
                    client.check(actual, np.zeros(2), case_name=name, build="b", **options)

        right, wrong = np.zeros(2), np.ones(2)
        for number in range(55):
            check(f"race{number}", right, wrong)
        check("shape", right, np.zeros(3))
        check("crash", None, right)
        check("broken", wrong, None)
        check("retuned", wrong)
        check("retuned", wrong, atol=2)
        check("searched", right)
        check("searched", np.zeros(3), found_by_search=True)
        for actual in (right, wrong):
            client.check([actual] * 30, [right.copy()] * 30, case_name="model", build="b")
    page = visit(browser, server, "flaky")
    assert "58 flaky cases" in page
    assert re.findall(r"\d\d:\d\d (\w+) b", page)[:4] == ["model", "crash", "shape", "race54"]
    assert len(re.findall("race", follow(browser, "Next page"))) == 8
    for link, verdict in (("failure", "FAIL"), ("pass", "PASS")):
        visit(browser, server, "flaky?case=shape")
        assert f"{verdict} shape" in follow(browser, link, By.LINK_TEXT)


def test_a_pinned_comparison_outlasts_the_next_push(browser, serve, store):
    server = serve(*store)
    with Client(server.address) as client:
        for branch, actual in (("main", 0.0), ("pr", 1.0)):
            client.check(actual, 0.0, branch=branch, build=f"{branch}1")
        assert "1 newly failing" in visit(
            browser, server, "compare?base=branch=main&head=branch=pr"
        )
        moving, before = browser.current_url, follow(browser, "pinned")
        client.check(0.0, 0.0, branch="pr", build="pr2")
        client.check(1.0, 0.0, branch="main", build="main1")
    browser.refresh()
    assert text(browser) == before
    browser.get(moving)
    assert "build=pr2" in text(browser)


def test_a_layer_that_diverges_by_a_nan(browser, server):
    random = np.random.default_rng(0)
    golden = {f"layer{n}": random.standard_normal((9, 50)) for n in range(30, 5, -1)}
    actual = {name: values.astype("f2") for name, values in golden.items()}
    actual["layer20"][3, 4] = np.nan
    with Client(server.address) as client:
        report = client.check(actual, golden, standard="layers", build="b")
    for said in (str(report), visit(browser, server, f"report?id={report.proto.report_id}")):
        assert "NaN or infinity appears" in said
        assert "the error goes from" not in said
    assert browser.find_element(By.CLASS_NAME, "flag").text == "11: layer20"
    assert [tick.text for tick in browser.find_elements(By.CLASS_NAME, "tick")][:3] == [
        "1",
        "5",
        "10",
    ]
    assert re.findall(r"layer\d+", visit(browser, server, "series")) == list(golden)


def test_a_layer_that_is_all_nan_is_a_cross_above_the_scale(browser, server):
    random = np.random.default_rng(0)
    golden = {f"layer{n}": random.standard_normal((9, 50)) for n in range(8)}
    actual = {name: values.astype("f2") for name, values in golden.items()}

    def drawn():
        with Client(server.address) as client:
            report = client.check(actual, golden, standard="layers")
        visit(browser, server, f"report?id={report.proto.report_id}")
        return [
            browser.find_elements(By.CSS_SELECTOR, f".curve {one}") for one in (".cross", "circle")
        ]

    assert [len(marks) for marks in drawn()] == [0, 8]
    assert "NaN" not in browser.find_element(By.CLASS_NAME, "curve").text
    actual["layer4"][:] = actual["layer5"][:] = np.nan
    crosses, dots = drawn()
    assert (len(crosses), len(dots)) == (2, 6)
    scale = min(line.rect["y"] for line in browser.find_elements(By.CSS_SELECTOR, '.grid[x1="0"]'))
    assert all(cross.rect["y"] + cross.rect["height"] < scale for cross in crosses)
    assert browser.find_element(By.CSS_SELECTOR, ".curve .off").text == "NaN"
    assert len(browser.find_elements(By.CSS_SELECTOR, "polyline.actual")) == 2
    assert "layer4 diverges NaN or inf" in text(browser)


def test_counts_of_one_are_singular(browser, server):
    golden = np.ones((2, 2))
    with Client(server.address) as client:
        outputs = {"wrong": golden + np.diag([1, 0]), "right": golden}
        report = client.check(outputs, dict.fromkeys(outputs, golden), build="b", run_id="r")
    series = server.json("history", "series")["series"][0]["series_id"]
    pages = ["", "reports", "runs", "run?id=r", "flaky", f"series?id={series}"]
    pages.append(f"report?id={report.proto.report_id}")
    plural = r"(?<![\w.:])1 (?:mismatche|case|check|run|report|passe|failure|element|build)s"
    for page in pages:
        visit(browser, server, page)
        assert re.findall(plural, browser.page_source) == [], page
    assert "1 mismatch within" in text(browser)


def test_a_report_names_its_measures_warnings_and_kept_tensors(browser, serve, files):
    server = serve("--state-dir", "state", "--max-golden-bytes", "1MB")
    flags = ("--standard", "roundoff", "--keep-failures")
    page = (
        "report?id=" + server.json("check", "bad.npy", "golden.npy", *flags, expect=1)["report_id"]
    )
    said = visit(browser, server, page)
    assert all(
        re.search(rf"\d {one}", said) for one in ("absolute", "relative", "units of rounding")
    )
    cli(*re.search(r"kept: precision (.*)", said)[1].split())
    np.save("other.npy", np.ones(100_000))
    server.cli("check", "other.npy", "other.npy", "--store-goldens")
    assert "no longer in the store" in visit(browser, server, page)
    with Client(server.address) as client:
        client.check(np.zeros(9), np.full(9, 1e-3), atol=1, op="blind")
    assert "zeros_would_pass)" in visit(browser, server, "reports?op=blind")
    assert "Warning: zeros_would_pass" in follow(browser, "blind", By.LINK_TEXT)


def test_each_acceptance_keeps_its_mark(browser, serve, store):
    server = serve(*store)
    with Client(server.address) as client:
        for build, error in enumerate([0.01] * 4 + [0.1] * 4 + [0.9] * 4):
            client.check(error, 0.0, atol=1, build=str(build))
    (series,) = server.json("history", "series")["series"]
    for flags, marks in (((), 1), ((), 2), (("--undo",), 1), (("--undo",), 0)):
        server.cli("drift", "accept", *flags)
        said = visit(browser, server, f"series?id={series['series_id']}")
        assert said.count("accepted as the norm") == marks
    rates = browser.execute_script("return [2499 / 2500, 1, 1 - 1e-9, 1.0004].map(percentage)")
    assert rates == ["99.96%", "100%", "99.9999999%", "100.04%"]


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


@pytest.mark.parametrize("last_atol", [1, 4])
def test_a_drift_says_why_its_figures_differ_from_the_table(browser, server, last_atol):
    with Client(server.address) as client:
        for build, error in enumerate([0.2] * 6 + [0.8] * 5):
            client.check(error, 0.0, atol=1 if build < 9 else last_atol, rtol=0, build=f"b{build}")
    (drift,) = server.json("drift")["drifts"]
    page = visit(browser, server, f"series?id={drift['series_id']}")
    loosened = last_atol > 1
    assert ("from 5% to 20%" if loosened else "from 20% to 80%") in page
    assert ("The criteria changed at b9 (atol 1 to 4). These figures are" in page) == loosened
    assert re.findall(r"restated: (\S+)", page) == (["20%"] * 3 + ["5%"] * 6) * loosened


def test_a_drift_says_that_it_leaves_out_what_a_mask_hides(browser, server):
    with Client(server.address) as client:
        for build in range(12):
            actual = np.repeat([0.1, 0.9 if build >= 6 else 0.1], [100, 900])
            masked = {"mask": np.arange(1000) < 100} if build >= 9 else {}
            client.check(actual, np.zeros(1000), atol=1, build=f"b{build}", **masked)
    (drift,) = server.json("drift")["drifts"]
    page = visit(browser, server, f"series?id={drift['series_id']}")
    assert "The mask widened at b9 (the mask hides 90%, up from 0%). These figures leave" in page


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


def test_a_server_with_no_history_says_how_to_get_one(browser, serve):
    assert "--state-dir" in visit(browser, serve(), "")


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
