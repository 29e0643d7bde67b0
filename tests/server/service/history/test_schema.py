"""Every released schema, and migrations beside older replicas and with few rights."""

import contextlib
import itertools
import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from google.protobuf.json_format import MessageToDict

from precision_client import Client
from support.calls import Load
from support.programs import BIN, ROOT, run, wait_for
from support.recorded_searches import Searches
from support.sql import execute

pytestmark = pytest.mark.usefixtures("files")

# The tables in the order that releases 1 and 2 write them, with the columns that both have.
OLD_WRITE = """
BEGIN;
SET LOCAL statement_timeout = '60s';
INSERT INTO reports (report_id, created, verdict, project, branch, op, device, case_name, build,
  run_id, request_id) VALUES ('old{0}', 1, 1, '', '', 'old', '', '', 'b', '', '');
INSERT INTO bodies SELECT id, '', 0, '' FROM reports WHERE report_id = 'old{0}';
INSERT INTO tallies VALUES (1, 1, 'k', '', '', '', '', 1, 0, 0)
  ON CONFLICT (span, start, key) DO UPDATE SET passes = tallies.passes + 1;
INSERT INTO builds VALUES ('k', 'b', 1, 1) ON CONFLICT DO NOTHING;
UPDATE series SET revision = revision + 1;
SELECT pg_sleep(0.02);
INSERT INTO points VALUES ('s', 'k', 'c{0}', 1, 0, 0, 0, 0, 0, 0, 0, 1, '');
COMMIT;
SELECT count(*) FROM points JOIN builds ON builds.key = points.build;
"""
INDEXES = "SELECT indexdef FROM pg_indexes JOIN pg_index ON indexrelid = to_regclass(indexname)"
INDEXES += " WHERE schemaname = 'public' AND indisvalid ORDER BY 1"


def old_history(postgres, version):
    url = postgres.new_database()
    postgres.sql(url, (ROOT / f"tests/data/history/{version}/postgresql.sql").read_text())
    return url


@contextlib.contextmanager
def open_transaction(postgres, url, statement):
    with subprocess.Popen(
        [postgres.psql, "-qAt", url], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as session:
        print(f"BEGIN; {statement}; SELECT 'held';", file=session.stdin, flush=True)
        assert "held\n" in iter(session.stdout.readline, "")
        yield


@pytest.mark.parametrize("version", [1, 2])
def test_two_replicas_migrate_while_old_ones_write(serve, postgres, version):
    url, numbers, stop = old_history(postgres, version), itertools.count(), threading.Event()

    def write():
        while not stop.is_set():
            postgres.sql(url, "".join(OLD_WRITE.format(next(numbers)) for _ in range(5)))

    def count():
        return int(postgres.sql(url, "SELECT count(*) FROM reports WHERE op = 'old'"))

    with ThreadPoolExecutor(5) as pool:
        writers = [pool.submit(write) for _ in range(3)]
        try:
            wait_for(count)
            servers = list(pool.map(lambda _: serve("--database", url), range(2)))
            wait_for(lambda: all(one.get("/readyz")[0] == 200 for one in servers))
            fresh = postgres.new_database()
            serve("--database", fresh)
            with Load(servers[0].address, largest=100) as load:
                wait_for(lambda: postgres.sql(url, INDEXES) == postgres.sql(fresh, INDEXES))
                wait_for(lambda: len(load.acknowledged) > 50)
        finally:
            stop.set()
        for writer in writers:
            writer.result()
    assert (count(), load.outages) == (next(numbers), 0)
    assert len(servers[1].reports("--op", "load")) == len(load.acknowledged)


def test_a_backup_delays_the_migration_and_no_old_replica(serve, postgres, tmp_path):
    url = old_history(postgres, 1)
    with open_transaction(postgres, url, "LOCK TABLE points IN ACCESS SHARE MODE"):
        server = serve("--database", url, "--state-dir", tmp_path / "state")
        assert (server.get("/healthz")[0], server.get("/readyz")[0]) == (200, 503)
        postgres.sql(url, OLD_WRITE.format(0))
        with Client(server.address) as client:
            assert client.check(1, 1, op="new").to_dict()["storage"] == "STORAGE_JOURNALED"
    wait_for(lambda: server.get("/readyz")[0] == 200)
    wait_for(lambda: server.reports("--op", "new"))


def test_no_index_is_waited_for_and_one_that_was_cut_short_is_built_again(serve, postgres):
    url = old_history(postgres, 2)
    building = "SELECT pid FROM pg_stat_progress_create_index WHERE datname = current_database()"
    # A concurrent build waits for every older snapshot, as it would for a large table.
    with open_transaction(postgres, url, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"):
        server = serve("--database", url)
        pid = wait_for(lambda: postgres.sql(url, building))
        with Client(server.address) as client:
            assert client.check(1, 1).to_dict()["storage"] == "STORAGE_STORED"
        postgres.sql(url, f"SELECT pg_terminate_backend({pid})")
    wait_for(lambda: "reports_by_case" in postgres.sql(url, INDEXES))


def test_an_index_that_waits_for_a_vacuum_takes_one_connection(serve, postgres):
    url = postgres.new_database()
    serve("--database", url).stop()
    postgres.sql(url, "DROP INDEX reports_by_case")
    own = "FROM pg_stat_activity WHERE datname = current_database()"
    builds = f"SELECT count(*) {own} AND query LIKE 'CREATE INDEX%'"
    with open_transaction(postgres, url, "LOCK TABLE reports IN SHARE UPDATE EXCLUSIVE MODE"):
        serve("--database", url)
        wait_for(lambda: postgres.sql(url, builds) != "0\n")
        # By now the server has given up on its answer, and has looked again several times.
        wait_for(lambda: postgres.sql(url, f"{builds} AND now() - query_start > '7 s'") != "0\n")
        assert postgres.sql(url, builds) == "1\n"
    wait_for(lambda: "reports_by_case" in postgres.sql(url, INDEXES))


@pytest.mark.parametrize("wish", ["", "?target_session_attrs=read-write"])
def test_a_database_that_is_read_only_is_an_outage(serve, postgres, tmp_path, wish):
    url = postgres.new_database()
    base, name = url.rsplit("/", 1)
    flags = ("--database", url + wish, "--state-dir", tmp_path / "state")

    def set_read_only(value):
        postgres.sql(
            f"{base}/postgres",
            f"ALTER DATABASE {name} SET default_transaction_read_only = {value}; "
            f"SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity "
            f"WHERE datname = '{name}'",
        )

    servers = [serve(*flags)]
    set_read_only("on")
    servers.append(serve(*flags))
    for server in servers:
        with Client(server.address) as client:
            assert client.check(1, 1).to_dict()["storage"] == "STORAGE_JOURNALED"
        wait_for(lambda server=server: "the history is failing" in server.log)
        assert server.get("/readyz")[0] == 200
    set_read_only("off")
    wait_for(lambda: postgres.sql(url, "SELECT count(*) FROM reports") == "2\n")


@pytest.mark.parametrize("version", [None, 2])
def test_a_role_needs_rights_on_the_tables_alone(serve, postgres, version):
    url = old_history(postgres, version) if version else postgres.new_database()
    role = "user_of_" + url.rsplit("/", 1)[1]
    grant = f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {role}"
    postgres.sql(
        url, f"CREATE ROLE {role} LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC; {grant}"
    )
    modest = ("--database", url.replace("test@", f"{role}@"))
    if version:
        assert "the role that owns" in run(BIN / "precisiond", *modest, expect=1).stderr
    serve("--database", url).stop()
    postgres.sql(url, grant)
    with Client(serve(*modest).address) as client:
        assert client.check(1, 1, build="b", run_id="r").to_dict()["storage"] == "STORAGE_STORED"


VERSIONS = sorted((ROOT / "tests/data/history").iterdir())


@pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)
def test_a_history_of_each_version_opens_whole(serve, store, postgres, version):
    name = "postgresql" if store[0] == "--database" else "sqlite"
    execute(store, postgres, (version / f"{name}.sql").read_text())
    expected = json.loads((version / f"{name}.json").read_text())
    server = serve(*store)
    assert server.reports() == expected["reports"]
    assert server.json("drift")["drifts"] == expected["drifts"] != []
    searches = Searches(server)
    assert [MessageToDict(one) for one in searches.kernels()] == expected.get("kernels", [])
    searches.search(9, "new", error=None)
    assert [one.finding.key for one in searches.kernels()[0].findings] == ["new"]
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
