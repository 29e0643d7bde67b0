"""Logs, metrics, rules and the Grafana dashboard's queries, with a real Prometheus."""

import json
import re
import shutil
import signal
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import pytest

from support.programs import BIN, ROOT, background, fetch, free_port, run, wait_for
from support.recorded_searches import Searches, finding

pytestmark = pytest.mark.usefixtures("files")


@pytest.fixture
def query(server, tmp_path):
    """Asks a Prometheus that scrapes the server and has the rules."""
    config = {
        "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
        "rule_files": [shutil.copy(ROOT / "deploy/prometheus/rules.yml", tmp_path)],
        "scrape_configs": [{"job_name": "p", "static_configs": [{"targets": [server.http]}]}],
    }
    Path("prometheus.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"

    def ask(expression):
        status, body = fetch(f"http://{address}/api/v1/query?{urlencode({'query': expression})}")
        assert status in (0, 200, 503), body
        series = json.loads(body)["data"]["result"] if status == 200 else []
        return [float(one["value"][1]) for one in series if one["value"][1] != "NaN"]

    flags = ("--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", "--log.level=warn")
    with background("prometheus", *flags, f"--web.listen-address={address}"):
        yield ask


def test_prometheus_gives_the_pass_rate_with_crashes_counted(server, query):
    for name, status in (("good", 0), ("good", 0), ("bad", 1), ("crashed", 2)):
        server.cli("check", f"{name}.npy", "golden.npy", "--op", "matmul", expect=status)
    wait_for(lambda: query("sum(precision_checks_total)") == [4])
    assert query('precision_pass_ratio{op="matmul"}') == [0.5]
    assert query('precision_checks_total{verdict="error"}') == [1]
    wait_for(lambda: query("op:precision_checks:pass_ratio1h") == [0.5])
    wait_for(lambda: query('ALERTS{alertname="PrecisionPassRateLow"}'))


def test_each_panel_and_alert_sees_real_data(server, client, query):
    for build, error in enumerate([0.1] * 5 + [0.9] * 3):
        client.check(error, 0.0, atol=1, build=str(build))
    Searches(server).search(0, "width is odd")
    Searches(server).record(0, outcome="unfinished", case_name="killed")
    wait_for(lambda: query("sum(precision_checks_total)") == [9])
    dashboard = json.loads((ROOT / "deploy/grafana/dashboards/precision.json").read_text())
    for panel in dashboard["panels"]:
        for target in panel["targets"]:
            expression = re.sub(r"\$(project|op|device)", ".*", target["expr"])
            # Rates need counters that move.
            wait_for(lambda e=expression: not client.check(1.0, 0.0) and query(e))
    for alert in ("ToleranceNearlyUsed", "DriftOpen", "FindingOpen", "SearchUnfinished"):
        wait_for(lambda alert=alert: query(f'ALERTS{{alertname="Precision{alert}"}}'))


def test_the_rules_pass_their_cases():
    folder = ROOT / "deploy/prometheus"
    run("promtool", "check", "config", folder / "prometheus.yml")
    assert "SUCCESS" in run("promtool", "test", "rules", folder / "rules_test.yml").stdout


def test_labels_stay_text_and_bounded_and_sums_finite(serve):
    server = serve("--max-label-sets", 2)
    np.save("huge.npy", np.float64([1e308, np.nan]))
    np.save("tiny.npy", np.float64([-1e308, 1e-320]))
    for op in ('a"} 1\n\\', "b", "c", "d"):
        server.cli("check", "huge.npy", "tiny.npy", "--op", op, expect=1)
    text = server.get("/metrics")[1]
    run("promtool", "check", "metrics", input=text)
    assert not re.search(r" (nan|[+-]?inf)$", text, re.M | re.I)
    assert server.metric("checks_total", op="other", verdict="fail") == 2
    assert server.metric("folded_checks_total") == 2


@pytest.mark.parametrize(
    ("how", "counted"),
    [
        ({}, 5),
        ({"flags": ("--metrics-branches", "main", "--metrics-branches", "release/*")}, 3),
        ({"env": {"PRECISION_METRICS_BRANCHES": "main, release/*"}}, 3),
    ],
    ids=["all", "flag", "variable"],
)
def test_pass_rates_count_the_branches_that_are_named_and_checks_with_none(serve, how, counted):
    server = serve(*how.get("flags", ()), env=how.get("env"))
    for branch in ("main", "release/4", ""):
        server.cli("check", "good.npy", "golden.npy", "--branch", branch)
    for branch in ("fork:main", "maintenance"):
        server.cli("check", "bad.npy", "golden.npy", "--branch", branch, expect=1)
    for name in ("checks_total", "outputs_total", "tolerance_used_ratio_count"):
        assert server.metric(name) == counted
    assert server.metric("pass_ratio") == 3 / counted
    assert server.metric("other_branch_checks_total", verdict="fail") == 5 - counted
    assert server.metric("compared_bytes_total") == 5 * 300 * 500 * (2 + 4)


def test_a_search_is_one_check_and_only_its_ordinary_trial_is_observed(server):
    searches = Searches(server)
    searches.trial(0, "still running", 0.5)
    assert "\nprecision_pass_ratio{" not in server.get("/metrics")[1]
    searches.search(1, "width is odd", "rows > 8")
    searches.search(2)
    for outcome in ("inconclusive", "bad_input", "aborted", "unfinished"):
        searches.record(3, outcome=outcome, case_name=outcome)
    for outcome in ("passed", "failed", "inconclusive", "bad_input", "aborted"):
        assert server.metric("searches_total", op="op", outcome=outcome) == 1
    checks = [server.metric("checks_total", verdict=one) for one in ("pass", "fail", "error")]
    assert (checks, server.metric("searches_total")) == ([1, 2, 2], 5)
    assert server.metric("outputs_total") == server.metric("rule_violations_total") == 0
    assert (server.metric("max_abs_error_count"), server.metric("max_abs_error_sum")) == (3, 0.5)
    run("promtool", "check", "metrics", input=server.get("/metrics")[1])


def test_every_replica_has_the_open_findings_of_the_branches_that_count(serve, postgres):
    flags = ("--database", postgres.new_database(), "--metrics-branches", "main")
    first, second = serve(*flags), serve(*flags)

    def gauges(server):
        return [
            *(server.metric("open_findings", known=known) for known in ("false", "true")),
            *(server.metric("unfinished_searches", outcome=o) for o in ("unfinished", "aborted")),
        ]

    searches = Searches(first)
    searches.search("pull", "a", "b", "c")
    searches.record("pull", outcome="unfinished", case_name="killed")
    searches.search(0, "a", "b", finding("c", known=True))
    searches.record(0, outcome="unfinished", case_name="killed")
    searches.record(0, outcome="aborted", case_name="crashed")
    wait_for(lambda: gauges(first) == gauges(second) == [2, 1, 1, 1])
    assert (first.metric("searches_total"), first.metric("other_branch_checks_total")) == (2, 1)
    for case_name in ("c", "killed", "crashed"):
        searches.search(1, case_name=case_name)
    wait_for(lambda: gauges(first) == gauges(second) == [0, 0, 0, 0])


def test_other_branches_use_up_no_label_set_and_are_bounded(serve):
    server = serve("--metrics-branches", "main", "--max-label-sets", 2)
    for name, branch in zip("abcde", ["pull"] * 4 + ["main"], strict=True):
        server.cli("check", "good.npy", "golden.npy", "--project", name, "--branch", branch)
    assert server.metric("other_branch_checks_total", project="other") == 2
    assert server.metric("checks_total", project="e") == 1
    assert "is empty" in run(BIN / "precisiond", "--metrics-branches", " ", expect=2).stderr


def test_one_log_line_a_check(serve):
    server = serve("--log-format", "json")
    server.cli("check", "bad.npy", "golden.npy", "--case", 'a"\nb', expect=1)
    server.stop()
    lines = [json.loads(line) for line in server.log.splitlines()]
    assert [line["event"] for line in lines] == ["serving", "check", "stopping", "stopped"]
    assert (lines[1]["verdict"], lines[1]["case"]) == ("fail", 'a"\nb')


def test_sighup_reloads_the_policy_unless_it_is_bad(serve):
    def write(atol):
        entry = {"name": f"atol {atol}", "enforce": True, "criteria": {"params": {"atol": atol}}}
        Path("policy.json").write_text(json.dumps({"entries": [entry]}))

    def entry(expect):
        report = server.json("check", "bad.npy", "golden.npy", "--set", "atol=50", expect=expect)
        return report["results"][0]["policy_entry"]

    write(0.01)
    server = serve("--policy", "policy.json")
    assert entry(expect=1) == "atol 0.01"
    for atol, event in ((9, "policy reloaded"), (-1, "keeping the old policy")):
        write(atol)
        server.process.send_signal(signal.SIGHUP)
        wait_for(lambda event=event: event in server.log)
        assert entry(expect=0) == "atol 9"
    assert "atol must be a finite number" in server.log
