"""From a test of pytest's to the history and its gate."""

import shlex
import sys
from pathlib import Path

import pytest

from precision_client import Client, ServiceError
from precision_client.kernels import KernelError, check_kernel, like
from support.programs import ROOT, free_port, run, wait_for
from support.searches import double, normal, rows

pytestmark = pytest.mark.usefixtures("engine")

SUITE = """
import os, signal
import numpy as np, pytest
from precision_client.kernels import KernelError, check_kernel

def inputs(draw):
    return draw.floats("x", (draw.size("rows", 1, 9), draw.size("width", 1, 200)), "f4")

def interrupt():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.raise_signal(signal.SIGINT)

def search(kernel, reference="2 * x", **options):
    def twice(x):
        rows, width = x.shape
        with open("calls", "a") as calls:
            print(rows, width, file=calls)
        return eval(compile(kernel, "kernel", "eval"))
    check_kernel(twice, lambda x: eval(reference), inputs, **options)

def test_twice():
    {body}
"""
ODD, ONE_ROW = "x * (2 + width % 2)", "x * (2 + (rows == 1))"
BOTH = "x * (2 + (width % 2 or rows == 1))"
NORM = "x / np.sqrt((x * x).mean(1)[:, None] + {})"
DIES = "os.kill(os.getpid(), signal.SIGKILL) if width == 129 else 2 * x"


def suite(folder, body, *flags, expect=0, env=None):
    Path(folder, "test_suite.py").write_text(SUITE.replace("{body}", body))
    Path(folder, "calls").write_text("")
    words = (sys.executable, "-B", "-m", "pytest", "-p", "precision_client.pytest_plugin", *flags)
    return run(*words, cwd=folder, expect=expect, env=env)


def replays_in(done):
    parts = (one.partition('"')[0] for one in done.stdout.split('replay="')[1:])
    return list(dict.fromkeys(parts))


def calls_in(folder):
    return Path(folder, "calls").read_text().splitlines()


@pytest.fixture
def build(server, tmp_path):
    """Runs the suite with no cache, and gives the report of its search."""

    def ran(name, body, *flags, **options):
        subject = ("--precision-build", name, "--precision-branch", "main")
        flags += ("--precision-server", server.address, *subject, "-p", "no:cacheprovider")
        suite(tmp_path, body, *flags, **options)
        (report,) = server.reports("--build", name)
        return report

    return ran


def changes(server, base, head, expect):
    """The gate's lists that are not empty, with each entry's finding or note."""
    lists = server.json("compare", f"build={base}", f"build={head}", expect=expect)
    return {
        name: [one.get("finding", {}).get("condition") or one["note"] for one in lists[name]]
        for name in ("newly_failing", "worse", "better", "missing", "added", "unchanged")
        if lists.get(name)
    }


def test_the_draws_and_the_findings_outlive_the_process_and_ctrl_c(tmp_path):
    interrupted = "interrupt() if width == 129 else 2 * x"
    for kernel, status in ((DIES, -9), (interrupted, 2)):
        assert "&width=129&" in suite(tmp_path, f"search({kernel!r})", expect=status).stderr
        late = kernel.replace("width == 129", "x.shape == (3, 77)").replace("2 * x", ONE_ROW)
        body = f"search({late!r}, always=['rows=1&@seed=0', 'rows=3&width=77&@seed=0'])"
        assert "twice is wrong when rows is 1." in suite(tmp_path, body, expect=status).stderr
    assert "replay" not in suite(tmp_path, "search('2 * x')").stderr


@pytest.mark.parametrize("has_engine", [True, False])
def test_a_search_is_one_record(server, build, has_engine):
    env = {} if has_engine else {"PYTHONPATH": ROOT / "client/python"}
    passed = build("a", "search('2 * x')", "--precision-trials", 30, env=env)
    assert passed["subject"]["case_name"] == "test_suite.py::test_twice"
    assert (passed["verdict"], passed["search"]["outcome"]) == ("VERDICT_PASS", "OUTCOME_PASSED")
    coverage = passed["search"]["coverage"]
    assert (int(coverage["trials"]), coverage["complete"]) == (30, True)
    assert 0 < coverage["sharpness"] < 1e-4
    ordinary = server.json("history", "show", passed["search"]["ordinary_report_id"])
    assert ordinary["results"][0]["element_count"] == "256"
    (finding,) = build("b", f"search({ODD!r})", expect=1, env=env)["search"]["findings"]
    assert finding["condition"] == "twice is wrong when width is odd"
    assert server.json("history", "show", finding["report_id"])["verdict"] == "VERDICT_FAIL"
    assert server.metric("checks_total") == 2


def test_the_gate_follows_each_finding(server, build):
    odd, one_row = "twice is wrong when width is odd", "twice is wrong when rows is 1"
    build("right", "search('2 * x')")
    build("odd", f"search({ODD!r})", expect=1)
    build("again", f"search({ODD!r})", "--precision-seed", 5, expect=1)
    build("both", f"search({BOTH!r})", expect=1)
    build("row", f"search({ONE_ROW!r})", expect=1)
    assert changes(server, "right", "odd", 1) == {"newly_failing": [odd]}
    assert changes(server, "odd", "again", 0) == {"unchanged": [odd]}
    assert changes(server, "odd", "both", 1) == {"newly_failing": [one_row], "unchanged": [odd]}
    assert changes(server, "both", "row", 0) == {"better": [odd], "unchanged": [one_row]}
    assert changes(server, "odd", "right", 0) == {"better": [odd]}
    (kernel,) = server.json("history", "kernels")["kernels"]
    assert [(one["first_build"], one["last_build"]) for one in kernel["findings"]] == [
        ("both", "row")
    ]


def test_a_fault_that_has_spread_is_new_and_mends_nothing(server, build):
    build("one", "search('x * (2 + (width == 1))')", expect=1)
    build("odd", f"search({ODD!r})", expect=1)
    assert changes(server, "one", "odd", 1) == {
        "newly_failing": ["twice is wrong when width is odd"]
    }


@pytest.mark.parametrize(
    "arguments",
    [
        f"{NORM.format(1e-6)!r}, {NORM.format(1e-5)!r}",
        "'x * (2 + (rows > width))'",
        "'x * (2 + (width == 1 or width > 128))'",
    ],
)
def test_an_unchanged_kernel_keeps_its_findings_however_they_are_worded(server, build, arguments):
    for name in "abc":
        build(name, f"search({arguments})", expect=1)
    assert list(changes(server, "a", "b", 0)) == list(changes(server, "a", "c", 0)) == ["unchanged"]


def test_a_partial_fix_stops_no_gate_and_its_undoing_does(server, build):
    for name, bound in (("wide", 16), ("narrow", 128), ("again", 16)):
        report = build(name, f"search('x * (2 + (width > {bound}))')", expect=1)
        assert report["search"]["findings"][0]["replay"].endswith(f"width:over{bound}")
    (still,) = changes(server, "wide", "narrow", 0)["unchanged"]
    assert still == "twice is wrong when width is over 128"
    assert list(changes(server, "narrow", "again", 1)) == ["newly_failing"]


def test_old_findings_leave_room_for_a_new_one(server, build):
    build("two", f"search({BOTH!r}, findings=2)", expect=1)
    third = BOTH.replace("rows == 1", "rows == 1 or x.strides[1] > 4")
    build("three", f"search({third!r}, findings=2)", expect=1)
    assert "layout of x" in changes(server, "two", "three", 1)["newly_failing"][0]
    build("one", f"search({third!r}, findings=1)", expect=1)
    assert "may hide more" in server.cli("compare", "build=three", "build=one").stdout


@pytest.mark.parametrize(
    ("body", "status", "outcome"),
    [
        (f"search({DIES!r})", -9, "ABORTED"),
        ("search('os._exit(0)')", 0, "ABORTED"),
        ("search('pytest.skip() if width == 1 else 3 * x')", 0, "ABORTED"),
        ("search('interrupt()')", 2, "ABORTED"),
        ("search('2 * x', '2 * x if len(x) < 9 else 1 / 0')", 1, "BAD_INPUT"),
        ("search('2 * x', trials=0)", 1, "BAD_INPUT"),
        ("search('2 * x', standard='allclose', atol=1e9)", 1, "INCONCLUSIVE"),
        ("search('1 / 0')", 1, "FAILED"),
        ("search('3 * x')", 1, "FAILED"),
        ("search('(2 * x).astype(np.float16)')", 1, "FAILED"),
    ],
)
def test_a_search_that_did_not_pass_stops_the_gate_once(server, build, body, status, outcome):
    build("a", "search('2 * x')")
    build("b", body, expect=status)
    wait_for(lambda: server.reports()[0]["search"]["outcome"] == f"OUTCOME_{outcome}")
    lists = changes(server, "a", "b", 1)
    assert (list(lists), len(lists["newly_failing"])) == (["newly_failing"], 1)
    assert len(changes(server, "b", "a", 0)["better"]) == 1


def test_the_command_of_a_death_repeats_it(server, build, tmp_path):
    body = f"search('2 * x', trials=3); search({DIES!r})"
    suite(tmp_path, body, "--precision-server", server.address, expect=-9)
    wait_for(lambda: server.reports()[0]["search"].get("last_command"))
    program, *words = shlex.split(server.reports()[0]["search"]["last_command"])
    assert program == "pytest"
    suite(tmp_path, body, *words, expect=-9)
    assert [one.split()[1] for one in calls_in(tmp_path)][-1:] == ["129"]
    assert len(calls_in(tmp_path)) < 10


@pytest.mark.parametrize("kernel", [ODD, "3 * x", "x * (2 + (width > 16))", "1 / 0"])
def test_a_known_or_expected_finding_stops_no_gate(server, build, kernel):
    build("a", "search('2 * x')")
    (finding,) = build("b", f"search({kernel!r})", expect=1)["search"]["findings"]
    report = build("c", f"search({kernel!r}, known=[{finding['replay']!r}])")
    (known,) = report["search"]["findings"]
    assert report["verdict"] == "VERDICT_PASS"
    assert known | {"known": False} == {key: finding.get(key, False) for key in known} | {
        "known": False
    }
    build("d", f"with pytest.raises(KernelError): search({kernel!r})")
    assert changes(server, "b", "c", 0) == {"unchanged": [finding["condition"]]}
    for head in "cd":
        assert "newly_failing" not in changes(server, "a", head, 0)


RARE = "x * (2 + (x.shape == (3, 77)))"


def test_the_server_keeps_a_rare_finding_for_the_next_night(server, build):
    build("a", f"search({RARE!r}, always=['rows=3&width=77&@seed=0'])", expect=1)
    build("b", f"search({RARE!r})", expect=1)
    assert list(changes(server, "a", "b", 0)) == ["unchanged"]


def test_the_cache_keeps_it_until_it_is_mended(tmp_path):
    suite(tmp_path, f"search({RARE!r})")
    suite(tmp_path, f"search({RARE!r}, always=['rows=3&width=77&@seed=0'])", expect=1)
    suite(tmp_path, f"search({RARE!r})", expect=1)
    assert calls_in(tmp_path)[0] == "3 77"
    suite(tmp_path, "search('2 * x')")
    suite(tmp_path, f"search({RARE!r})")


def test_an_earlier_finding_that_fails_once_more_is_not_forgotten(tmp_path):
    suite(tmp_path, f"search({ODD!r})", expect=1)
    only_at_first = "x * (2 + (len(open('calls').readlines()) == 1))"
    assert "in some runs" in suite(tmp_path, f"search({only_at_first!r})", expect=1).stdout


def test_a_cached_finding_that_cannot_be_followed_is_dropped(tmp_path):
    suite(tmp_path, f"search({ODD!r})", expect=1)
    suite(tmp_path, "check_kernel(np.exp, np.exp, lambda draw: draw.floats('y', 9, 'f4', -1, 1))")


def test_the_flag_repeats_one_finding_of_one_search(tmp_path):
    body = f"search('2 * x', trials=2); search({BOTH!r})"
    for replay in replays_in(suite(tmp_path, body, expect=1)):
        done = suite(tmp_path, body, "--precision-replay", replay, expect=1)
        assert replays_in(done) == [replay]
        assert len(set(calls_in(tmp_path))) <= 3
        suite(tmp_path, body.replace(BOTH, "2 * x"), "--precision-replay", replay)
    assert "not from a finding" in suite(tmp_path, body, "--precision-replay", "x", expect=1).stdout


def test_a_search_from_an_example_is_recorded_by_a_trial_that_the_kernel_took(server, client):
    def kernel(x, fault=False):
        if x.shape[1] != 100:
            raise ValueError("100 wide only")
        return x * (2 + (fault and len(x) == 1))

    example = like(normal(4, 100))
    assert check_kernel(kernel, double, example, client=client, trials=20).limits
    with pytest.raises(KernelError):
        check_kernel(lambda x: kernel(x, True), double, example, client=client)
    failed, passed = (one["search"] for one in server.reports())
    assert passed["ordinary_report_id"]
    assert 'like(...).fix("x", 0)' in failed["findings"][0]["message"]


def test_an_outage_costs_no_finding_and_makes_no_pass():
    with Client(f"127.0.0.1:{free_port()}", retries=0) as client:
        with pytest.raises(KernelError, match="The server did not record this"):
            check_kernel(lambda x: 3 * x, double, rows, client=client)
        with pytest.raises(ServiceError):
            check_kernel(double, double, rows, client=client)
