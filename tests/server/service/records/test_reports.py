"""Stored reports, against both databases."""

import re

import pytest

from precision_client import Client, InputError
from support.calls import Load
from support.programs import wait_for

pytestmark = pytest.mark.usefixtures("files")


def test_reports_come_back_whole_after_a_restart(serve, store):
    server = serve(*store)
    name = "'); DROP TABLE reports; -- ?%\\ 矩阵"
    sent = server.json("check", "bad.npy", "golden.npy", "--case", name, expect=1)
    assert sent["storage"] == "STORAGE_STORED"
    server.cli("check", "gone.npy", "golden.npy", "--op", "crash", expect=2)
    server.stop()
    server = serve(*store)
    assert server.json("history", "show", sent["report_id"]) == sent
    assert server.reports("--case", name) == [sent]
    (error,) = server.reports("--verdict", "error")
    assert error["subject"]["op"] == "crash"
    assert "gone.npy" in error["error"]
    assert "no report" in server.cli("history", "show", "nothing", expect=2).stderr


def test_lists_are_filtered_and_paged_and_runs_summed(serve, store):
    server = serve(*store)
    with Client(server.address) as client:
        for i in range(1100):
            client.check(i / 1000, 0.0, atol=1, op=f"op{i % 2}\0", case_name=str(i), run_id="r")
    cases = [int(report["subject"]["case_name"]) for report in server.reports()]
    assert cases == list(range(1099, -1, -1))
    assert len(server.json("history", "--limit", 3)["reports"]) == 3
    assert len(server.reports("--verdict", "fail", "--since", "1d")) == 99
    assert server.reports("--until", "2020-01-01") == []
    summary = server.json("history", "run", "r")
    assert summary["tally"] == {"passes": "1001", "failures": "99"}
    assert summary["nearest"][0]["tolerance_used"] == 1
    assert "1001 passed, 99 failed" in server.cli("history", "run", "r").stdout


def test_a_retry_counts_once_but_another_outcome_is_kept(serve, store):
    server = serve(*store)
    first = server.json("check", "good.npy", "golden.npy", "--request-id", "x")
    server.stop()
    server = serve(*store)
    again = server.json("check", "good.npy", "golden.npy", "--request-id", "x")
    server.cli("check", "bad.npy", "golden.npy", "--request-id", "x", expect=1)
    assert again["report_id"] == first["report_id"]
    assert [one["verdict"] for one in server.reports()] == ["VERDICT_FAIL", "VERDICT_PASS"]
    assert server.metric("checks_total") == 1


def test_kill_under_load_loses_no_acknowledged_report(serve, store):
    server = serve(*store)
    with Load(server.address, retries=0) as load:
        wait_for(lambda: len(load.acknowledged) > 200)
        server.kill()
    assert set(load.acknowledged) <= {report["request_id"] for report in serve(*store).reports()}


def test_verdicts_outlive_a_database_that_hangs_or_goes_away(serve, postgres):
    def storage():
        return server.json("check", "bad.npy", "golden.npy", expect=1)["storage"]

    flags = ("--store-timeout-seconds", 1, "--max-journal-bytes", 0)
    server = serve("--database", postgres.new_database(), *flags)
    assert storage() == "STORAGE_STORED"
    with postgres.hung():
        assert storage() == "STORAGE_NOT_STORED"
    wait_for(lambda: storage() == "STORAGE_STORED")
    postgres.stop()
    try:
        assert "not stored" in server.cli("check", "good.npy", "golden.npy").stdout
        server.cli("history", "--retries", 0, expect=3)
        assert server.get("/")[0] == 503
        assert server.metric("unstored_reports_total") >= 2
    finally:
        postgres.start()
    wait_for(lambda: storage() == "STORAGE_STORED")


def test_a_run_names_each_of_its_builds(team):
    for build in (11, 11, 12):
        team.check(build, team.off(1e-6), run_id="both")
    team.check(13, team.off(1e-6), run_id="one")
    assert team.server.json("history", "run", "both")["builds"] == ["b11", "b12"]
    assert re.findall(r">(b1\d)<", team.server.get("/runs")[1]) == ["b13", "b11", "b12"]
    assert "b11, b12" in team.server.get("/run?id=both")[1]


def test_what_is_past_a_limit_is_refused_and_no_outage(team):
    long = "".join(map(str, range(20_000)))[:60_000]
    for words in (
        ("history", "--case"),
        ("drift", "--op"),
        ("flaky", "--device"),
        ("history", "show"),
    ):
        assert "over the limit of 2048" in team.server.cli(*words, long, expect=2).stderr
    team.server.cli("compare", f"build={long}", "build=b", expect=2)
    with pytest.raises(InputError, match="over the limit of 2048"):
        team.client.expect_failures([long[:10_000]])
    assert team.server.get(f"/reports?case={long[:3000]}")[0] == 400
    assert team.server.get(f"/reports?case={long[:2048]}")[0] == 200
    team.client.expect_failures([long[:2048]])


def test_runs_are_chosen_by_their_builds_and_their_verdicts(team):
    team.check("Nightly7", 1.0, 1.0, run_id="run-good")
    team.check(8, 1.0, 2.0, run_id="run-bad")
    team.check(8, 1.0, 2.0, run_id="run-meant", request_id="meant")
    team.client.expect_failures(["meant"])
    for build in (9, 88):
        team.check(build, 1.0, 1.0, run_id="run-mixed")

    def runs(query):
        return set(re.findall(r"run-(\w+)", team.server.get(f"/runs?{query}")[1]))

    assert runs("build=nightly") == {"good"}
    assert runs("build=b8") == {"bad", "meant", "mixed"}
    assert runs("build=%22b8%22") == {"bad", "meant"}
    assert runs("build=%22b88%22") == {"mixed"}
    assert runs("verdict=fail") == {"bad"}
    assert runs("verdict=pass&build=b8") == {"meant", "mixed"}
