"""Comparing builds, regressions, and reproducing a failure: on SQLite, and on two replicas."""

import itertools
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from precision_client import Client, InputError
from support.programs import cli, wait_for

pytestmark = pytest.mark.usefixtures("files")

LISTS = ("newly_failing", "worse", "better", "missing", "added")


@pytest.fixture
def farm(serve, store, tmp_path):
    """A server to ask, and a function that submits one error to each replica in turn."""
    replicas = store[0] == "--database"
    flags = (*store, "--state-dir", tmp_path / "shared") if replicas else store
    servers = [serve(*flags) for _ in range(1 + replicas)]
    clients = [Client(server.address) for server in servers]
    turns = itertools.cycle(clients)

    def submit(error, build, case_name="c", **options):
        usual = {"op": "matmul", "branch": "main", "atol": 1, "rtol": 0}
        actual = np.asarray(error, float)
        return next(turns).check(
            actual, np.zeros_like(actual), build=build, case_name=case_name, **usual | options
        )

    yield servers[0], submit
    for client in clients:
        client.close()


def changes(server, *words, expect):
    comparison = server.json("compare", *words, expect=expect)
    return {
        name: [one["case_name"] for one in comparison[name]] for name in LISTS if comparison[name]
    }


def test_a_branch_is_held_against_the_latest_build_of_main(farm):
    server, submit = farm
    for build in range(4):
        for case in ("same", "worse", "better", "breaks", "crashes", "gone", "broken"):
            submit(2 if case == "broken" else 0.1, f"m{build}", case)
    for case, error in {
        "same": 0.11,
        "worse": 0.39,
        "better": 0.01,
        "breaks": 2,
        "broken": 2,
        "new": 0.1,
    }.items():
        submit(error, "f1", case, branch="fix")
    with pytest.raises(InputError), Client(server.address) as client:
        client.check(None, 0.0, op="matmul", branch="fix", build="f1", case_name="crashes")
    assert changes(server, "branch=main", "branch=fix", expect=1) == {
        "newly_failing": ["breaks", "crashes"],
        "worse": ["worse"],
        "better": ["better"],
        "missing": ["gone"],
        "added": ["new"],
    }
    text = server.cli("compare", "build=m3", "build=f1", "--markdown", expect=1).stdout
    assert "rmse went from 0.1 to 0.39 (3.9x)" in text
    assert changes(server, "build=m3", "build=f1", "--case", "same", expect=0) == {}
    assert "no report matches" in server.cli("compare", "run=x", "build=f1", expect=2).stderr
    assert "not run=ID" in server.cli("compare", "main", "build=f1", expect=2).stderr
    submit(0.1, "other", op="softmax", branch="other")
    assert "share no case" in server.cli("compare", "branch=main", "branch=other", expect=2).stderr


def test_missing_outputs_devices_runs_and_short_hashes(farm):
    server, submit = farm
    for case in "ab":
        submit(0.1, "a" * 40, case, device="gpu", run_id="first")
    submit(0.1, "b" * 40, "a", device="npu", run_id="second")
    assert changes(server, "device=gpu", "device=npu", expect=1) == {"missing": ["b"]}
    server.cli("compare", "device=gpu", "device=npu", "--allow-missing")
    server.cli("compare", "run=first", "build=AAAAAAA")


def test_noise_fails_no_gate_and_a_loosened_tolerance_hides_nothing(farm):
    server, submit = farm
    noise = np.exp(np.random.default_rng(1).normal(0, 0.3, (14, 25)))
    for build, row in enumerate(noise):
        for case, error in enumerate(row):
            submit(0.01 * error, f"m{build}", f"n{case}", branch="main" if build < 13 else "fix")
        submit(0.8, f"m{build}", "tight", branch="main" if build < 13 else "fix")
    assert (noise[13] / noise[12]).max() > 1.5
    server.cli("compare", "branch=main", "branch=fix")
    submit(1.1, "loose", "tight", branch="loose", atol=10)
    comparison = server.json("compare", "branch=main", "branch=loose", "--allow-missing", expect=1)
    assert [one["case_name"] for one in comparison["worse"]] == ["tight"]
    assert comparison["loosened"][0]["note"] == "atol 1 to 10"


def test_series_that_rose_at_one_build_are_one_regression(farm):
    server, submit = farm
    random = np.random.default_rng(1)
    for build, case in itertools.product(range(24), range(40)):
        if case % 8 or build % 3 == 0 or build > 19:
            level = (2.4 if build >= 14 else 1) if case < 38 else (9 if build >= 19 else 1)
            submit(0.01 * level * random.lognormal(0, 0.17), f"b{build}", f"c{case}")
    listed = server.json("drift", "--exit-code", expect=1)
    assert len({drift["first_bad_build"] for drift in listed["drifts"]}) > 2
    wide, narrow = listed["regressions"]
    assert (wide["last_good_build"], wide["first_bad_build"]) == ("b13", "b14")
    assert wide["series_count"] == len(listed["drifts"]) - 2 > 25
    assert (narrow["first_bad_build"], narrow["series_count"]) == ("b19", 2)
    assert f"{wide['series_count']} series of matmul rose" in server.get("/")[1]
    for flag in ("--regression", "--series"):
        assert "has the id" in server.cli("drift", "accept", flag, "nothing", expect=2).stderr
    server.cli("drift", "accept", "--regression", wide["regression_id"])
    assert server.json("drift")["regressions"] == [narrow]
    server.cli("drift", "accept", "--regression", narrow["regression_id"])
    server.cli("drift", "--exit-code")


@pytest.mark.parametrize("later", [1, 2, 6])
def test_accepting_takes_only_the_level_that_was_shown(farm, later):
    server, submit = farm
    for build, error in enumerate([0.1] * 6 + [0.2] * 6 + [0.4] * later):
        submit(error, f"b{build}")
    drift = server.json("drift")["drifts"][0]
    assert drift["ratio"] == pytest.approx(2)
    server.cli("drift", "accept", "--series", drift["series_id"])
    submit(0.4, "last")
    (left,) = server.json("drift")["drifts"]
    assert (left["first_bad_build"], left["before"]) == ("b12", pytest.approx(0.2))
    wait_for(lambda: re.search(r"drift accepted.*b6", server.log))
    assert "accepted as the norm" in server.get(f"/series?id={drift['series_id']}")[1]


def test_older_commits_that_are_checked_late_take_their_own_place(farm):
    server, submit = farm
    for order in (*range(0, 8), *range(10, 14), 8, 9):
        submit(0.3 if order >= 10 else 0.1, f"b{order}", build_order=order)
    (drift,) = server.json("drift")["drifts"]
    assert (drift["last_good_build"], drift["first_bad_build"]) == ("b9", "b10")
    submit(0.3, "unordered")
    assert (
        server.json("history", "series", drift["series_id"])["points"][-1]["build"] == "unordered"
    )
    assert server.json("compare", "build=b13", "branch=main")["head"]["build"] == "unordered"


def test_a_manifest_keeps_the_order_of_its_builds(farm):
    server, _ = farm
    np.save("small.npy", np.ones(1))
    cases = [
        {"actual": name, "golden": name, "build": f"b{build}", "case": name}
        for build in range(30)
        for name in ["golden.npy"] * (build % 2) + ["small.npy"]
    ]
    Path("cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    server.cli("check", "--manifest", "cases.jsonl", "--jobs", 32)
    (series,) = server.json("history", "series", "--case", "small.npy")["series"]
    points = server.json("history", "series", series["series_id"])["points"]
    assert [point["build"] for point in points] == [f"b{build}" for build in range(30)]


def test_a_few_worse_elements_under_a_looser_tolerance_are_a_drift(farm):
    server, submit = farm
    errors = np.full(10_000, 0.05)
    for build in range(8):
        errors[:4] = 0.55 if build >= 5 else 0.05
        submit(errors, f"b{build}", atol=1.1 if build >= 5 else 0.1)
    (drift,) = server.json("drift")["drifts"]
    assert (drift["metric"], drift["first_bad_build"]) == ("max_abs_error", "b5")
    assert drift["ratio"] == pytest.approx(11)


def test_flaky_and_unmeasured_builds_lead_to_their_failures(farm):
    server, submit = farm
    submit(0.1, "fine")
    failure = submit(2, "retried").proto.report_id
    submit(0.1, "retried")
    submit(np.nan, "nan")
    with pytest.raises(InputError), Client(server.address) as client:
        client.check(None, 0.0, op="matmul", branch="main", build="crash", case_name="c")
    (flaky,) = server.json("flaky")["flaky"]
    assert (flaky["build"], flaky["runs"], flaky["failures"]) == ("retried", "2", "1")
    points = server.json("history", "series", flaky["series"]["series_id"])["points"]
    assert [point["build"] for point in points] == ["fine", "retried", "nan", "crash"]
    assert points[1]["failed_report_id"] == failure
    assert points[3]["errors"] == "1"


def repeated(server, report_id):
    """The results of each command that `fetch` prints."""
    commands = server.cli("fetch", report_id).stdout.splitlines()
    return [json.loads(cli(*shlex.split(line)[1:], "--json", expect=1).stdout) for line in commands]


def test_a_kept_failure_is_fetched_and_repeated(farm):
    server, _ = farm
    np.load("bad.npy").tofile("it's raw.bin")
    np.save("mask.npy", np.arange(500) != 497)
    flags = ("--dtype", "f16", "--shape", "300,500", "--mask", "mask.npy", "--keep-failures")
    team = {"PRECISION_STANDARD": "roundoff"}
    report = server.json("check", "it's raw.bin", "golden.npy", *flags, expect=1, env=team)
    (again,) = repeated(server, report["report_id"])
    assert again["results"][0] | {"inputs": 0} == report["results"][0] | {"inputs": 0}
    assert "precision fetch" in server.get(f"/report?id={report['report_id']}")[1]
    passed = server.json("check", "good.npy", "golden.npy", "--keep-failures")
    assert "no tensors were kept" in server.cli("fetch", passed["report_id"], expect=2).stderr

    good, bad, golden = (np.load(f"{name}.npy") for name in ("good", "bad", "golden"))
    outputs = {"../first": good, "second": bad, "third": bad}
    with Client(server.address, keep_failures=True) as client:
        several = client.check(outputs, dict.fromkeys(outputs, golden))
        model = client.check(outputs, dict.fromkeys(outputs, golden), standard="layers")
    summaries = [one["results"][0]["summary"] for one in repeated(server, several.proto.report_id)]
    assert summaries == [result.summary for result in several.results[1:]]
    (again,) = repeated(server, model.proto.report_id)
    assert again["divergence"]["output"] == "1_second"


@pytest.mark.parametrize("standard", ["allclose", "layers"])
def test_python_keeps_a_failure_beside_an_output_with_bad_input(serve, standard):
    server = serve("--state-dir", "state")
    actual = {"unreadable": object(), "wrong": np.load("bad.npy")}
    golden = dict.fromkeys(actual, np.load("golden.npy"))
    with Client(server.address, keep_failures=True) as client:
        report = client.check(actual, golden, standard=standard, keep_going=True)
    (again,) = repeated(server, report.proto.report_id)
    assert [result["verdict"] for result in again["results"]] == ["VERDICT_FAIL"]


def test_fetching_needs_the_role_read_and_a_full_store_costs_no_verdict(serve):
    Path("tokens").write_text("submit s\nread r\n")
    server = serve("--token-file", "tokens", "--state-dir", "state", "--max-golden-bytes", "1MiB")
    np.save("large.npy", np.ones(1 << 20))

    def check(actual):
        words = ("check", actual, "golden.npy", "--keep-failures")
        return server.json(*words, expect=1, env={"PRECISION_TOKEN": "s"})

    report_id = check("bad.npy")["report_id"]
    server.cli("fetch", report_id, expect=3, env={"PRECISION_TOKEN": "s"})
    server.cli("fetch", report_id, "--output", "here", env={"PRECISION_TOKEN": "r"})
    assert Path("here/actual.npy").read_bytes() == Path("bad.npy").read_bytes()
    assert "the tensors were not kept" in check("large.npy")["notes"][0]
    assert server.get("/", headers={"Authorization": "Basic eDpz"})[0] == 401


def test_a_page_of_many_cases_says_what_it_leaves_out():
    np.save("one.npy", np.ones(1))
    np.save("two.npy", np.full(1, 2.0))
    cases = [
        {"actual": "two.npy" if i % 40 == 0 else "one.npy", "golden": "one.npy"}
        for i in range(6000)
    ]
    Path("cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    cli("check", "--manifest", "cases.jsonl", "--html", "page.html", expect=1)
    page = Path("page.html").read_text()
    assert len(page) < 2 << 20
    assert (
        "Only the first 100 of 6000 cases have their details here, and each list stops at" in page
    )
    assert set(re.findall(r'href="#(.*?)"', page)) <= set(re.findall(r' id="(.*?)"', page))
