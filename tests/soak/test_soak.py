"""Checks of every size, stored goldens, abandoned streams and readers, all at once."""

import os
import time

from support.calls import Load, Stream, channel_to
from support.programs import wait_for

MIB = 1 << 20


def test_every_verdict_is_right_and_nothing_leaks(serve, files):
    server = serve("--state-dir", "state", "--data-root", files, "--max-golden-bytes", "32MiB")
    end = time.monotonic() + float(os.environ.get("PRECISION_SOAK_SECONDS", "120"))
    idle, rounds = server.memory(), 0
    with (
        Load(server.address, threads=6, largest=8_000_000) as streamed,
        Load(server.address, threads=2, largest=2_000_000, store_goldens=True) as stored,
    ):
        while time.monotonic() < end:
            rounds += 1
            with channel_to(server.address) as channel:
                abandoned = Stream(channel, 64 * MIB).send("golden", bytes(MIB), 40)
                server.cli("check", "bad.npy", "golden.npy", "--server-paths", expect=1)
                server.cli("check", "gone.npy", "golden.npy", expect=2)
                assert server.get("/")[0] == 200
                abandoned.call.cancel()
                abandoned.end()
    checks = len(streamed.acknowledged) + len(stored.acknowledged) + 2 * rounds
    assert streamed.outages == stored.outages == 0
    wait_for(lambda: server.metric("active_checks") == 0)
    assert server.metric("checks_total") == len(server.reports()) == checks
    assert server.metric("buffered_bytes") == server.metric("spooled_bytes") == 0
    wait_for(lambda: server.memory() < idle + 64 * MIB and len(server.descriptors()) < 40)
    print(f"\n{checks} checks; peak memory {server.memory('VmHWM') // MIB} MiB")
