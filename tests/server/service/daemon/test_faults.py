"""A real server under faults. After each it gives right verdicts and is back at its idle level."""

import contextlib
import os
import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from precision_client import Client, InputError
from support.calls import SERVING, Load, Stream, channel_to, health
from support.programs import BIN, SANITIZED, run, wait_for

MIB = 1 << 20
ONES, TWOS = b"\1" * MIB, b"\2" * MIB


@pytest.fixture
def faulty(serve, files):
    """A server whose disk obeys the switches of tests/faults/inject.cc, and a channel to it."""

    def verdicts(server):
        server.cli("check", "good.npy", "golden.npy")
        server.cli("check", "bad.npy", "golden.npy", "--server-paths", expect=1)

    def held(server):
        # SQLite opens its connections as it needs them.
        return [target for target in server.descriptors() if "history." not in target]

    @contextlib.contextmanager
    def start(*flags):
        Path("spool").mkdir()
        env = {
            "LD_PRELOAD": str(BIN / "libinject.so"),
            "PRECISION_TEST_FAULTS": str(files),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
        }
        server = serve("--data-root", files, "--spool-dir", "spool", *flags, env=env)
        verdicts(server)
        descriptors, memory = len(held(server)), server.memory()
        try:
            with channel_to(server.address) as channel:
                yield server, channel
        finally:
            for switch in ("hang", "full"):
                Path(switch).unlink(missing_ok=True)
        wait_for(lambda: server.metric("active_checks") == 0)
        verdicts(server)
        assert server.metric("buffered_bytes") == server.metric("spooled_bytes") == 0
        assert os.listdir("spool") == []
        wait_for(lambda: len(held(server)) <= descriptors)
        # AddressSanitizer keeps freed memory, and looks for leaks itself at the exit.
        wait_for(lambda: SANITIZED or server.memory() < memory + 48 * MIB)

    return start


@contextlib.contextmanager
def hanging_check(server, name="good.slow"):
    """A check by path whose read hangs until the block ends. Gives the CLI's future result."""
    shutil.copy("good.npy", name)
    Path("hang").touch()
    waiting = len(list(Path().glob("hanging.*")))
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(server.cli, "check", name, "golden.npy", "--server-paths", expect=None)
        try:
            wait_for(lambda: len(list(Path().glob("hanging.*"))) > waiting)
            yield done
        finally:
            Path("hang").unlink()


def test_500_streams_at_once_fit_in_a_gibibyte(faulty):
    with faulty() as (server, channel), contextlib.ExitStack() as stack:
        channels = [stack.enter_context(channel_to(server.address)) for _ in range(500)]
        streams = [Stream(one, 4 * MIB).send("actual", ONES, 3) for one in channels]
        wait_for(lambda: server.metric("active_checks") == 500)
        assert health(channel) == SERVING
        for i, stream in enumerate(streams):
            stream.send("golden", ONES, 4).send("actual", TWOS if i % 2 else ONES).end()
        assert [stream.outcome() for stream in streams] == [0, MIB] * 250
        print(f"peak memory: {server.memory('VmHWM') // MIB} MiB")
        assert SANITIZED or server.memory("VmHWM") < 1024 * MIB


def test_overload_is_unavailable_and_clients_wait_it_out(faulty):
    with faulty("--max-checks", 2) as (server, channel), ThreadPoolExecutor(1) as pool:
        streams = [Stream(channel, 1) for _ in range(2)]
        wait_for(lambda: server.metric("active_checks") == 2)
        assert "UNAVAILABLE: the server is at max_checks (2)" in Stream(channel, 1).outcome()
        assert (health(channel), server.get("/readyz")[0]) == (SERVING, 200)
        retrying = pool.submit(server.cli, "check", "good.npy", "golden.npy", "--retries", 50)
        wait_for(lambda: server.metric("rpcs_total", code="UNAVAILABLE") >= 2)
        assert [one.send("actual", b"1").send("golden", b"1").outcome() for one in streams] == [
            0,
            0,
        ]
        assert "PASS" in retrying.result().stdout


def test_clients_that_vanish_stall_or_jumble_are_never_judged(faulty):
    with faulty("--idle-seconds", 3, "--max-check-buffer-bytes", "1MiB") as (server, channel):
        with open("large", "wb") as file:
            file.truncate(1 << 39)
        command = [BIN / "precision", "check", "large", "large", "--dtype", "int8"]
        with subprocess.Popen([*command, "--server", server.address]) as killed:
            wait_for(lambda: server.metric("active_checks") == 1)
            killed.kill()
        expiring = (
            "check",
            "large",
            "large",
            "--dtype",
            "int8",
            "--server-paths",
            "--timeout",
            0.2,
        )
        assert "deadline" in server.cli(*expiring, expect=3).stderr.lower()
        wait_for(lambda: server.metric("active_checks") == 0)
        cancelled = Stream(channel, 8 * MIB).send("golden", ONES, 8)
        wait_for(lambda: server.metric("spooled_bytes") > 0)
        cancelled.call.cancel()
        cancelled.end()
        stalled = Stream(channel, 2 * MIB).send("actual", ONES)
        trickling = Stream(channel, MIB)
        wait_for(lambda: trickling.send("actual", b"1").call.done() and stalled.call.done())
        assert "idle_seconds" in stalled.outcome()
        assert "idle_seconds" in trickling.outcome()
        assert server.metric("checks_total") == 2
        assert "more than" in Stream(channel, 1).send("golden", b"1", 2).outcome()


@pytest.mark.parametrize("change", ["changed", "replaced"])
def test_a_file_that_changes_under_a_check_is_not_judged(faulty, change):
    with faulty() as (server, _):
        with hanging_check(server) as done:
            if change == "changed":
                os.truncate("good.slow", 1000)
            else:
                os.rename(shutil.copy("good.npy", "other"), "good.slow")
        assert done.result().returncode == 2
        assert change in done.result().stderr
        assert server.metric("rpcs_total", code="ABORTED") == 1


def test_paths_never_lead_outside_the_root(faulty, tmp_path_factory):
    # Inside it fails and outside it would pass, so a pass is a leak.
    outside = shutil.copy("good.npy", tmp_path_factory.mktemp("outside"))
    stop = threading.Event()

    def swap():
        while not stop.is_set():
            for target in ("bad.npy", outside):
                os.symlink(target, "next")
                os.rename("next", "link")

    os.mkfifo("fifo")
    os.symlink("bad.npy", "link")
    with faulty() as (server, _), Client(server.address, server_paths=True) as client:
        for name, why in (("fifo", "not a regular file"), ("spool", "holds no file")):
            with pytest.raises(InputError, match=why):
                client.check(name, "golden.npy")
        seen = []

        def try_link():
            try:
                seen.append(client.check("link", "golden.npy").passed)
            except InputError as error:
                seen.append(error.code)
            return len(seen) > 200 and "PERMISSION_DENIED" in seen

        threading.Thread(target=swap).start()
        try:
            wait_for(try_link)
        finally:
            stop.set()
        assert True not in seen


def test_a_full_spool_turns_the_youngest_away(faulty):
    with faulty("--max-spool-bytes", "10MiB", "--max-check-buffer-bytes", 1) as (server, channel):
        old = Stream(channel, 8 * MIB).send("golden", ONES, 6)
        wait_for(lambda: server.metric("spooled_bytes") == 6 * MIB)
        young = Stream(channel, 8 * MIB).send("golden", ONES, 8)
        assert "UNAVAILABLE: " in young.outcome()
        assert "max_spool_bytes" in young.outcome()
        assert old.send("golden", ONES, 2).send("actual", ONES, 8).outcome() == 0
        alone = Stream(channel, 20 * MIB).send("golden", ONES, 20)
        assert "RESOURCE_EXHAUSTED" in alone.outcome()


def test_a_full_disk_costs_no_verdict_that_fits_in_memory(faulty):
    with faulty("--state-dir", "state") as (server, channel):
        Path("full").touch()
        report = server.json("check", "bad.npy", "golden.npy", "--store-goldens", expect=1)
        assert report["storage"] == "STORAGE_NOT_STORED"
        assert server.metric("unstored_reports_total") == 1
        assert "UNAVAILABLE" in Stream(channel, 64 * MIB).send("golden", ONES, 64).outcome()
        Path("full").unlink()
        assert server.json("check", "good.npy", "golden.npy")["storage"] == "STORAGE_STORED"
        assert len(server.reports()) == 3


def test_streams_finish_while_every_thread_hangs_in_a_read(faulty):
    with faulty("--threads", 1) as (server, channel):
        # Raw data has no header, so the first read to hang is one on the pool.
        Path("raw.slow").write_bytes(ONES * 4)
        Path("hang").touch()
        with ThreadPoolExecutor(1) as pool:
            flags = ("--dtype", "int8", "--server-paths")
            stuck = pool.submit(server.cli, "check", "raw.slow", "raw.slow", *flags)
            try:
                wait_for(lambda: list(Path().glob("hanging.*")))
                stream = Stream(channel, 4 * MIB).send("actual", ONES, 4).send("golden", TWOS, 4)
                assert stream.outcome() == 4 * MIB
                assert not stuck.done()
            finally:
                Path("hang").unlink()
        assert "PASS" in stuck.result().stdout


def test_sigterm_drops_readiness_and_lets_running_checks_finish(server):
    with channel_to(server.address) as channel, Load(server.address, retries=0) as load:
        stream = Stream(channel, 2 * MIB).send("actual", ONES, 2)
        wait_for(lambda: len(load.acknowledged) > 20 and server.metric("buffered_bytes") >= 2 * MIB)
        server.process.send_signal(signal.SIGTERM)
        wait_for(lambda: server.get("/readyz")[0] == 503 and health(channel) != SERVING)
        assert server.get("/healthz")[0] == 200
        assert stream.send("golden", ONES, 2).outcome() == 0
        assert server.process.wait(120) == 0


def test_the_grace_period_ends(serve):
    server = serve("--grace-seconds", 0.1)
    with channel_to(server.address) as channel:
        stream = Stream(channel, 1)
        wait_for(lambda: server.metric("active_checks") == 1)
        server.stop()
        assert "UNAVAILABLE" in stream.outcome()


def test_a_second_server_says_why_it_cannot_start(server, tmp_path):
    free = {"PRECISION_LISTEN": "127.0.0.1:0", "PRECISION_HTTP": "127.0.0.1:0"}
    for flags, message in (
        (("--listen", server.address), "the port is in use"),
        (("--http", server.http), "the port is in use"),
        (("--state-dir", tmp_path / "state"), "another precisiond"),
    ):
        assert message in run(BIN / "precisiond", *flags, env=free, expect=1).stderr
    assert server.reports() == []


def test_goldens_are_stored_without_hard_links_and_sent_if_the_store_fails(faulty):
    with faulty("--state-dir", "state") as (server, _):
        Path("smb").touch()
        server.cli("check", "good.npy", "golden.npy", "--store-goldens")
        assert len(list(Path("state/goldens/sha256").glob("*/*"))) == 1
        os.rmdir("state/goldens/incoming")
        server.cli("check", "good.npy", "good.npy", "--store-goldens", "--retries", 0)
        with Client(server.address, store_goldens=True, retries=0) as client:
            assert client.check([1, 2, 3], [1, 2, 3]).passed
