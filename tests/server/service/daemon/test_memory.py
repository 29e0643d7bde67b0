"""Loads that each once took gigabytes stay inside one budget, with the right verdicts."""

import json
import os
import pickle
import random
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from precision_client import Client
from precision_client.v1 import precision_pb2 as api
from support.calls import Stream, channel_to
from support.programs import BIN, SANITIZED, cli, run, wait_for

MIB = 1 << 20
BUDGET = 256 * MIB
# The program, and the one check and the one message that may overdraw; see docs/performance.md.
OVERHEAD = 256 * MIB


@pytest.fixture
def at_once(serve, files):
    server = serve("--data-root", files, "--max-memory-bytes", BUDGET)

    def run_all(count, work):
        with ThreadPoolExecutor(count) as pool:
            outcomes = list(pool.map(lambda _: work(server), range(count)))
        print(f"peak memory: {server.memory('VmHWM') // MIB} MiB")
        assert SANITIZED or server.memory("VmHWM") < BUDGET + OVERHEAD
        wait_for(lambda: server.metric("claimed_bytes") == 0)
        return set(outcomes)

    return run_all


def mismatches(server, *words):
    report = server.json("check", *words, "--server-paths", expect=1)
    return sum(int(result["mismatch_count"]) for result in report["results"])


def test_transposed_tensors(at_once):
    values = np.arange(16 * MIB, dtype=np.int32).reshape(4096, -1)
    np.save("g.npy", values)
    values[77, 5] = 0
    np.save("a.npy", np.asfortranarray(values))
    assert at_once(16, lambda server: mismatches(server, "a.npy", "g.npy")) == {1}


def test_thousands_of_failing_outputs(at_once):
    for name, value in (("a", 1), ("g", 2)):
        np.savez(name, **{f"x{i}": np.full(16, value, "f4") for i in range(10_000)})

    def failed(server):
        return server.cli("check", "a.npz", "g.npz", "--server-paths", expect=1).stdout[:34]

    assert at_once(8, failed) == {"FAIL 10000 of 10000 outputs failed"}


def pickled(path, numbers):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(numbers, 2))


def test_pickles_of_many_objects(at_once):
    pickled("a.pt", list(range(700_000)))
    pickled("g.pt", [*range(699_999), 0])
    assert at_once(16, lambda server: mismatches(server, "a.pt", "g.pt")) == {1}


def test_a_pickle_past_the_budget_is_refused(at_once):
    pickled("a.pt", list(range(3_000_000)))
    check = ("check", "a.pt", "a.pt")
    (said,) = at_once(4, lambda server: server.cli(*check, "--server-paths", expect=2).stderr)
    assert "half of max_memory_bytes; save long lists of numbers as tensors" in said
    cli(*check)
    for kibibytes in [] if SANITIZED else range(150_000, 1_000_000, 170_000):
        limited = ("bash", "-c", f'ulimit -v {kibibytes}; exec "$@"', "-", BIN / "precision")
        done = run(*limited, *check, expect=None)
        assert (done.returncode, "memory" in done.stderr) in ((2, True), (3, True)), done.stderr


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("by_path", [False, True])
def test_hundreds_of_archives(serve, files, save, by_path):
    values = np.random.default_rng(0).integers(0, 99, MIB).astype("f4")[1000:]
    save("g", x=values)
    save("a", x=values + (np.arange(len(values)) == 7))
    server = serve("--data-root", files, "--max-memory-bytes", "128MiB")
    # The budget admits 64 streams, so the others retry for as long as this machine needs.
    client = Client(server.address, server_paths=by_path, retries=100)
    with client, ThreadPoolExecutor(256) as pool:
        reports = list(pool.map(lambda _: client.check(Path("a.npz"), Path("g.npz")), range(256)))
    assert {report.results[0].mismatch_count for report in reports} == {1}
    print(f"peak memory: {server.memory('VmHWM') // MIB} MiB")
    assert SANITIZED or server.memory("VmHWM") < 128 * MIB + OVERHEAD


def test_large_unary_messages(at_once):
    tensors = [api.Tensor(dtype="int8", format="raw", data=bytes([i]) * 31 * MIB) for i in (1, 2)]
    output = api.Output(actual=tensors[0], golden=tensors[1])
    request = api.CheckRequest(outputs=[output]).SerializeToString()

    def check(server):
        with channel_to(server.address) as channel:
            reply = channel.unary_unary("/precision.v1.PrecisionService/Check")(request, 600)
        return api.CheckReport.FromString(reply).results[0].mismatch_count

    assert at_once(12, check) == {31 * MIB}


def test_sorts(at_once):
    for name in "ag":
        np.save(name, np.random.default_rng(ord(name)).standard_normal(2 * MIB))
    flags = ("--op-type", "rand", "--set", "alpha=1e-9", "--server-paths")
    assert at_once(24, lambda s: s.cli("check", "a.npy", "g.npy", *flags).returncode) == {0}


def test_wide_windows_are_counted(serve):
    server = serve("--max-memory-bytes", BUDGET, "--stream-window-bytes", "32MiB")
    with channel_to(server.address) as channel:
        held = [Stream(channel, 1) for _ in range(2)]
        wait_for(lambda: server.metric("active_checks") == 2)
        assert "windows of 2 streams" in Stream(channel, 1).outcome()
        assert [one.send("actual", b"1").send("golden", b"1").outcome() for one in held] == [0, 0]


def test_the_spool_frees_a_victims_disk_before_it_credits_it(serve, files):
    limits = ("--max-spool-bytes", "10MiB", "--max-check-buffer-bytes", 1)
    server = serve("--spool-dir", files, *limits)
    with channel_to(server.address) as channel:
        old = Stream(channel, 9 * MIB).send("golden", bytes(MIB))
        wait_for(lambda: server.metric("spooled_bytes") == MIB)
        young = Stream(channel, 9 * MIB).send("golden", bytes(MIB), 8)
        wait_for(lambda: server.metric("spooled_bytes") == 9 * MIB)
        old.send("golden", bytes(MIB), 6)
        wait_for(lambda: server.metric("spooled_bytes") == 7 * MIB)
        links = Path(f"/proc/{server.process.pid}/fd").iterdir()
        spools = [link for link in links if "precision-spool" in os.path.realpath(link)]
        assert sum(link.stat().st_blocks for link in spools) * 512 <= 10 * MIB
        assert "UNAVAILABLE" in young.send("golden", bytes(MIB)).outcome()
        old.end()


def test_the_metrics_are_bounded(serve):
    server = serve("--max-metric-samples", 5000)
    with Client(server.address) as client:
        for op in range(400):
            client.check(np.ones(1, "f4"), np.ones(1), op=f"op{op}")
    assert server.get("/metrics")[1].count("\n") < 5500
    assert server.metric("checks_total") == server.metric("rmse_count") == 400


def test_a_mapped_file_that_is_truncated_gives_no_crash_and_no_verdict(server, files):
    # Whole, the output fails in its last element. With zeros for what is lost, it would pass.
    size, stop = 64 * MIB, threading.Event()
    Path("g").write_bytes(bytes(size))
    Path("a").write_bytes(bytes(size - 1) + b"\1")

    def churn():
        content, delays = Path("a").read_bytes(), random.Random(1)
        while not stop.wait(delays.uniform(0, 0.05)):
            with open("a", "r+b") as file:
                Path("next").write_bytes(content)
                stop.wait(delays.uniform(0, 0.01))
                os.rename("next", "a")
                file.truncate(delays.randrange(size))

    def attempt(number):
        remote = ("--server", server.address, "--server-paths") * (number % 2)
        done = cli(
            "check", "a", "g", "--dtype", "int8", "--format", "raw", "--json", *remote, expect=None
        )
        if done.returncode == 1:
            (result,) = json.loads(done.stdout)["results"]
            return result.get("mismatch_count", "cut short before it was opened")
        assert done.returncode == 2, done.stderr
        assert any(word in done.stderr for word in ("changed", "replaced", "vanished")), done.stderr
        return "aborted"

    with ThreadPoolExecutor(5) as pool:
        churning = pool.submit(churn)
        try:
            seen = []
            wait_for(
                lambda: seen.extend(pool.map(attempt, range(40))) or seen.count("aborted") > 40
            )
        finally:
            stop.set()
        churning.result()
    assert set(seen) <= {"1", "aborted", "cut short before it was opened"}


@pytest.mark.parametrize("join", ["0", "1", "sum"])
def test_the_strided_parts_of_a_join(at_once, join):
    parts, part = 600, np.arange(MIB // 4, dtype="f4").reshape(512, -1) % 7
    np.save("0.npy", np.asfortranarray(part))
    for rank in range(1, parts):
        os.link("0.npy", f"{rank}.npy")
    if join == "sum":
        np.save("g.npy", parts * part + (np.arange(512) == 5))
    else:
        # A file of zeros takes no room.
        shape = (parts * 512, 512) if join == "0" else (512, parts * 512)
        np.lib.format.open_memmap("g.npy", "w+", "f4", shape)
    expected = 512 if join == "sum" else parts * np.count_nonzero(part)
    words = ("{rank}.npy", "g.npy", "--ranks", parts, "--join", join)
    assert at_once(1, lambda server: mismatches(server, *words)) == {expected}
