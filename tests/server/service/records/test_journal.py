"""No report is lost to the database, and a database that cannot work is no outage."""

import contextlib
import os
import socket
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from precision_client import Client, PrecisionWarning
from precision_client.v1 import precision_pb2 as api
from support.network import Proxy
from support.programs import BIN, CONDA, SANITIZED, background, free_port, run, wait_for


@contextlib.contextmanager
def down(postgres):
    postgres.stop()
    try:
        yield
    finally:
        postgres.start()


def port_of(url):
    return int(url.rsplit(":", 1)[1].split("/")[0])


def test_reports_wait_on_disk_through_an_outage_and_a_kill(serve, postgres, tmp_path):
    flags = ("--database", postgres.new_database(), "--state-dir", tmp_path / "shared")
    first, second = serve(*flags), serve(*flags)
    with Client(first.address) as one, Client(second.address) as other:
        one.check(1, 1, run_id="nightly")
        with down(postgres):
            for case in range(300):
                report = (one, other)[case % 2].check(1, 1 + (case == 7), run_id="nightly")
                assert report.to_dict()["storage"] == "STORAGE_JOURNALED"
            first.kill()
    third = serve(*flags)
    summary = wait_for(lambda: third.cli("history", "run", "nightly").stdout)
    assert summary.startswith("FAIL run nightly: 300 passed, 1 failed")
    wait_for(lambda: os.listdir(tmp_path / "shared/journal") == [])
    assert len(second.reports()) == 301
    assert second.metric("unstored_reports_total") == 0


def test_without_a_state_directory_each_database_has_a_journal_too(serve, postgres):
    url, other = postgres.new_database(), postgres.new_database()
    server = serve("--database", url)
    with down(postgres), Client(server.address) as client:
        assert client.check(1, 1).to_dict()["storage"] == "STORAGE_JOURNALED"
        server.kill()
    assert serve("--database", other).reports() == []
    assert len(serve("--database", url.replace("test@", "test:renewed@")).reports()) == 1
    nowhere = {"XDG_STATE_HOME": "/dev/null"}
    assert "--state-dir" in run(BIN / "precisiond", "--database", url, env=nowhere, expect=1).stderr


@pytest.mark.parametrize("storage", ["STORAGE_STORED", "STORAGE_JOURNALED"])
def test_a_report_is_synced_before_it_is_acknowledged_and_shares_that(serve, tmp_path, storage):
    absent = ("--database", f"postgresql://127.0.0.1:{free_port()}/none")
    env = {"LD_PRELOAD": str(BIN / "libinject.so"), "PRECISION_TEST_FAULTS": str(tmp_path)}
    env |= {"ASAN_OPTIONS": "verify_asan_link_order=0"} if SANITIZED else {}
    flags = ("--state-dir", tmp_path / "state", *absent * (storage == "STORAGE_JOURNALED"))
    server = serve(*flags, env=env)
    (tmp_path / "syncs").touch()
    with Client(server.address) as client, ThreadPoolExecutor(32) as pool:
        assert set(pool.map(lambda _: client.check(1, 1).to_dict()["storage"], range(128))) == {
            storage
        }
        synced = [Path(one) for one in (tmp_path / "syncs").read_text().splitlines()]
        (tmp_path / "unsure").touch()
        assert client.check(1, 1).to_dict()["storage"] == "STORAGE_NOT_STORED"
        (tmp_path / "unsure").unlink()
    kinds = {one.suffix or one.name for one in synced}
    assert kinds >= ({".sqlite-wal"} if storage == "STORAGE_STORED" else {".draft", "journal"})
    assert len(synced) < 128


def test_release_3s_journal_is_stored_and_a_damaged_file_is_set_aside(serve, tmp_path):
    def sized(data):
        return len(data).to_bytes(8, "little") + data

    def entry(name):
        return sized(api.CheckReport(verdict="VERDICT_PASS", report_id=name).SerializeToString())

    (journal := tmp_path / "state/journal").mkdir(parents=True)
    (journal / "1.report").write_bytes(entry("old"))
    (journal / "2.group").write_bytes(sized(entry("whole")) + sized(entry("cut"))[:-1])
    server = serve("--state-dir", tmp_path / "state")
    assert [one["report_id"] for one in server.reports()] == ["whole", "old"]
    assert os.listdir(journal) == ["2.group.damaged"]


def test_a_report_that_is_lost_all_the_same_is_shown(serve, postgres, files):
    flags = ("--state-dir", "state", "--max-journal-bytes", "4KiB")
    server = serve("--database", postgres.new_database(), *flags)
    with down(postgres), Client(server.address) as client:
        client.assert_close(1, 1)
        with pytest.warns(PrecisionWarning, match="lost this report"):
            client.assert_close(1, 1)
        said = server.cli("check", "good.npy", "golden.npy", "--junit", "out.xml").stdout
    assert "max_journal_bytes" in said
    assert "lost this report" in Path("out.xml").read_text()


def test_an_unstorable_report_costs_no_other(serve, postgres):
    url = postgres.new_database()
    server = serve("--database", url)
    postgres.sql(url, "ALTER TABLE reports ADD CHECK (op <> 'bad')")
    with Client(server.address) as client:

        def submit(op):
            for _ in range(50):
                client.check(1, 1, op=op)

        threads = [threading.Thread(target=submit, args=[op]) for op in ["bad", "good"] * 4]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    assert len(server.reports()) == server.metric("unstored_reports_total") == 200


def test_a_commit_whose_answer_is_lost_counts_once(serve, postgres):
    url, seen = postgres.new_database(), []

    def cut(data):
        if b"INSERT INTO reports" in data and not seen:
            seen.append("insert")
        return seen == ["insert"] and b"COMMIT" in data and not seen.append("commit")

    with Proxy(port_of(url), cut=cut) as proxy:
        server = serve("--database", url.replace(str(port_of(url)), str(proxy.port)))
        with Client(server.address) as client:
            assert client.check(1, 1).to_dict()["storage"] == "STORAGE_STORED"
        assert seen == ["insert", "commit"]
        assert len(server.reports()) == server.metric("checks_total") == 1
        server.stop()


def test_a_database_that_can_never_work_stops_the_start(serve, postgres):
    url = postgres.new_database()
    base, empty = url.rsplit("/", 1)[0], postgres.new_database()
    serve("--database", url).stop()
    postgres.sql(
        url,
        "CREATE ROLE guest LOGIN; GRANT ALL ON SCHEMA public TO guest; "
        "GRANT SELECT ON ALL TABLES IN SCHEMA public TO guest; "
        "CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0",
    )
    free = {"PRECISION_LISTEN": "127.0.0.1:0", "PRECISION_HTTP": "127.0.0.1:0"}
    for wrong, why in (
        (url.replace("test@", "nobody@"), 'role "nobody" does not exist'),
        (f"{base}/absent", 'database "absent" does not exist'),
        (empty.replace("test@", "guest@"), "permission"),
        (url.replace("test@", "guest@"), "permission INSERT"),
        (f"{base}/latin", "LATIN1"),
    ):
        log = run(BIN / "precisiond", "--database", wrong, env=free, expect=1).stderr
        assert why in log.replace("\\", "")
    with down(postgres):
        server = serve("--database", f"{base}/absent")
        assert server.get("/readyz")[0] == 200
    wait_for(lambda: server.get("/readyz")[0] == 503)


@pytest.mark.skipif(bool(CONDA), reason="conda-forge has no PgBouncer")
def test_behind_pgbouncer_in_transaction_mode(serve, postgres):
    url, port = postgres.new_database(), free_port()
    with tempfile.NamedTemporaryFile("w", suffix=".ini") as settings:
        settings.write(
            f"[databases]\n* = host=127.0.0.1 port={port_of(url)} user=test\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 2\n"
            "server_round_robin = 1\n"
        )
        settings.flush()
        os.chmod(settings.name, 0o644)
        as_other = ("-u", "postgres") * (os.geteuid() == 0)
        with background("/usr/sbin/pgbouncer", "-q", *as_other, settings.name):
            wait_for(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
            pooled = url.replace(str(port_of(url)), str(port))
            servers = [serve("--database", pooled) for _ in range(2)]
            with Client(servers[0].address) as one, Client(servers[1].address) as other:
                for case in range(60):
                    report = (one, other)[case % 2].check(1.0, 1.0, build=str(case))
                    assert report.to_dict()["storage"] == "STORAGE_STORED"
            assert len(servers[0].reports()) == 60
            assert postgres.sql(pooled, "SHOW statement_timeout").strip() == "0"
