"""Deleting what is old, in both databases."""

import pytest

from precision_client import Client
from precision_client.v1 import precision_pb2 as api
from support.programs import wait_for
from support.sql import execute

pytestmark = pytest.mark.usefixtures("files")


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
