"""Stored reports, against both databases."""

import contextlib
import json
import sqlite3

import pytest

from precision_client import Client
from precision_client.v1 import precision_pb2 as api
from support.calls import Load
from support.programs import BIN, ROOT, run, wait_for

pytestmark = pytest.mark.usefixtures("files")

VERSIONS = sorted((ROOT / "tests/data/history").iterdir())


def execute(store, postgres, script):
    """Runs SQL on a history, and gives the first value of its last statement."""
    if store[0] == "--database":
        return postgres.sql(store[1], script).strip()
    store[1].mkdir(exist_ok=True)
    with contextlib.closing(sqlite3.connect(store[1] / "history.sqlite")) as database:
        run_it = database.execute if script.startswith("SELECT") else database.executescript
        return str((run_it(script).fetchone() or [""])[0])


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


def test_retention_deletes_only_what_is_old(serve, store, postgres):
    server = serve(*store)
    for case in ("old", "new"):
        server.cli("check", "good.npy", "golden.npy", "--case", case)
    server.stop()
    execute(store, postgres, "UPDATE reports SET created = 1 WHERE case_name = 'old'")
    with serve(*store) as server:
        assert len(server.reports()) == 2
    server = serve(*store, "--retention-days", 30)
    wait_for(lambda: [one["subject"]["case_name"] for one in server.reports()] == ["new"])


def add_old_series(store, postgres, series, builds):
    """Each has a point at every build. Only the even ones have a recent point, at the last."""

    def numbers(count):
        step = f"SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count}"
        return f"(WITH RECURSIVE n (i) AS ({step}) SELECT i FROM n)"

    script = f"""
    INSERT INTO builds (key, build, position, first_seen)
      SELECT 'b' || i, 'b' || i, i, 1 FROM {numbers(builds)} AS b;
    INSERT INTO series (key, project, branch, op, device, case_name, output, shape, dtype, standard,
                        analysed)
      SELECT 's' || i, '', '', 'op', '', 'c' || i, 'y', '[1]', 'float32', 'allclose', 9
      FROM {numbers(series)} AS s;
    INSERT INTO points (series, build, criteria, runs, failures, used_count, used_zeros, used_logs,
                        rmse_count, rmse_zeros, rmse_logs, updated, report_id)
      SELECT 's' || s.i, 'b' || b.i, '', 1, 0, 1, 0, 0, 1, 0, 0,
             CASE WHEN s.i % 2 = 0 AND b.i = {builds} THEN 9000000000000000 ELSE 1 END, ''
      FROM {numbers(series)} AS s, {numbers(builds)} AS b;
    """
    execute(store, postgres, script)


def test_retention_works_through_thousands_of_series_while_checks_are_stored(
    serve, store, postgres
):
    serve(*store).stop()
    add_old_series(store, postgres, 2000, 60)

    def count(table):
        return int(execute(store, postgres, f"SELECT count(*) FROM {table}"))

    server = serve(*store, "--retention-days", 30)
    with Client(server.address) as client:

        def swept():
            assert client.check(1, 1).proto.storage == api.CheckReport.STORAGE_STORED
            return count("builds") == 1

        wait_for(swept)
    assert count("series") == count("points") == 1000
    assert execute(store, postgres, "SELECT build FROM builds") == "b60"


def test_retention_keeps_the_steps_that_it_has_taken(serve, tmp_path):
    store = ("--state-dir", tmp_path / "state")
    serve(*store).stop()
    add_old_series(store, None, 999, 2)
    refusal = (
        "BEFORE DELETE ON points WHEN old.series = 's999' BEGIN SELECT RAISE(ABORT, 'no'); END"
    )
    execute(store, None, f"CREATE TRIGGER last_of_all {refusal}")
    server = serve(*store, "--retention-days", 30)
    wait_for(lambda: "the history is failing" in server.log)
    assert 499 < int(execute(store, None, "SELECT count(*) FROM points")) < 600
    execute(store, None, "DROP TRIGGER last_of_all")
    wait_for(lambda: execute(store, None, "SELECT count(*) FROM points") == "499")


@pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)
def test_a_history_of_each_version_opens_whole(serve, store, postgres, version):
    name = "postgresql" if store[0] == "--database" else "sqlite"
    execute(store, postgres, (version / f"{name}.sql").read_text())
    expected = json.loads((version / f"{name}.json").read_text())
    server = serve(*store)
    assert server.reports() == expected["reports"]
    assert server.json("drift")["drifts"] == expected["drifts"] != []
    with Client(server.address) as client:
        client.check(0.5, 0.0, atol=1, op="矩阵'", build="later")
    (series,) = server.json("history", "series")["series"]
    assert len(server.json("history", "series", series["series_id"])["points"]) == 9
    latest = execute(store, postgres, "SELECT max(version) FROM schema_versions")
    assert latest == VERSIONS[-1].name


def test_a_newer_schema_is_left_alone(serve, store, postgres):
    serve(*store).stop()
    execute(store, postgres, "INSERT INTO schema_versions VALUES (999)")
    assert "upgrade precisiond" in run(BIN / "precisiond", *store, expect=1).stderr


def test_verdicts_outlive_a_database_that_hangs_or_goes_away(serve, postgres):
    def storage():
        return server.json("check", "bad.npy", "golden.npy", expect=1)["storage"]

    server = serve("--database", postgres.new_database(), "--store-timeout-seconds", 1)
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
