"""Whole programs: memory, containers, uploads, and NumPy and PyTorch beside ours."""

import importlib.util
import json
import os
import re
import statistics
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np

from precision_client import Client, testing
from support.network import Proxy
from support.programs import BIN, Server, cli, memory_of, run

MIB = 1 << 20
RAW = ("--dtype", "float16")
PATTERN = np.random.default_rng(1).standard_normal(MIB, np.float32)

torch = importlib.import_module("torch") if importlib.util.find_spec("torch") else None


def tensor(elements, dtype):
    return np.tile(PATTERN.astype(dtype), elements // MIB)


def compare(name, target, ours, theirs, rounds=5):
    def milliseconds(work):
        start = time.perf_counter()
        work()
        return 1e3 * (time.perf_counter() - start)

    os.sync()
    pairs = [(milliseconds(ours), milliseconds(theirs)) for _ in range(rounds + 1)][1:]
    first, second = map(statistics.median, zip(*pairs, strict=True))
    print(
        f"{name:58} {first:8.1f} against {second:8.1f} ms      {first / second:5.2f}x  ({target})"
    )


def memory():
    for size in (256, 2560):
        for name in "ag":
            with open(name, "wb") as file:
                file.writelines([tensor(MIB, "f2").tobytes()] * (size // 4))
        local = run("/usr/bin/time", "-f", "%M", BIN / "precision", "check", "a", "g", *RAW).stderr
        with Server(Path()) as server:
            server.cli("check", "a", "g", *RAW)
            served = server.memory("VmHWM") // MIB
        print(f"memory for {size} MiB: {int(local) // 1024} MiB in process, {served} in the server")


def last_element():
    for name in "ag":
        with open(name, "wb") as file:
            file.seek(2**31 + 7)
            file.write(name.encode())
    (result,) = json.loads(cli("check", "a", "g", "--dtype", "i8", "--json", expect=1).stdout)[
        "results"
    ]
    print(
        f"2^31 + 8 elements: {result['mismatch_count']} at {result['actual']['worst_abs']['index']}"
    )


def containers():
    values = tensor(512 * MIB, "f2").reshape(16384, -1)
    for name in "ag":
        values.tofile(name)
    np.save("g.npy", values)
    np.savez("a.npz", y=values)
    np.save("transposed.npy", np.asfortranarray(values))
    for name, target in (("a.npz", "at most 1.2"), ("transposed.npy", "at most 5")):
        compare(
            f"{name} of 1 GiB, to raw",
            target,
            lambda name=name: cli("check", name, "g.npy"),
            lambda: cli("check", "a", "g", *RAW),
        )


def stored_golden():
    def received():
        counters = re.search(r"lo:\s*(\d+)", Path("/proc/net/dev").read_text())
        return int(counters[1])

    def bytes_sent():
        before = received()
        client.assert_close(actual, golden)
        return received() - before

    actual, golden = tensor(32 * MIB, "f2"), tensor(32 * MIB, "f4")
    with Server(Path(), "--state-dir", "state") as server:
        client = Client(server.address, store_goldens=True)
        first, second = bytes_sent(), bytes_sent()
    print(f"a second check against a stored golden sends {second / first:.2f} of the bytes")


def peers():
    def loaded():
        return [np.fromfile(name, "f2") for name in "ag"]

    def ours():
        cli("check", "a", "g", *RAW, "--standard", "torch")

    tensor(128 * MIB, "f2").tofile("a")
    (tensor(128 * MIB, "f4") * 1.0001).astype("f2").tofile("g")
    compare("numpy.allclose, to the CLI", "-", lambda: np.allclose(*loaded(), 1e-3), ours, rounds=1)
    if torch:
        close = torch.testing.assert_close
        compare(
            "torch's assert_close, to the CLI",
            "-",
            lambda: close(*map(torch.from_numpy, loaded())),
            ours,
        )


def python_streaming():
    actual, golden = tensor(256 * MIB, "f2"), (tensor(256 * MIB, "f4") * 1.0001).astype("f2")
    if torch:
        actual, golden = torch.from_numpy(actual), torch.from_numpy(golden)
    with Server(Path()) as server:
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        before = memory_of("self")
        client = Client(server.address)
        client.assert_close(actual, golden)
        added = (memory_of("self", "VmHWM") - before) // MIB
        print(f"streaming 1 GiB from Python adds {added} MiB to it")
        if torch:
            compare(
                "streaming 1 GiB from Python, to torch's assert_close",
                "under 1",
                lambda: client.assert_close(actual, golden, standard="torch"),
                lambda: torch.testing.assert_close(actual, golden),
            )


def distance():
    tensor(256 * MIB, "f2").tofile("a")
    for window in ("512KiB", "16MiB"):
        server = Server(Path(), "--stream-window-bytes", window)
        with server, Proxy(int(server.address.split(":")[1]), delay=0.025) as far:
            size = (512 if window == "16MiB" else 16) * MIB
            os.truncate("a", size)
            start = time.perf_counter()
            cli("check", "a", "a", *RAW, "--server", f"127.0.0.1:{far.port}")
            speed = 2e-6 * size / (time.perf_counter() - start)
        print(f"a stream at a round trip of 50 ms, with a window of {window}: {speed:.0f} MB/s")


def small_from_python():
    actual, golden = PATTERN[:4096].astype("f2"), PATTERN[:4096]
    with Server(Path()) as server, Client(server.address) as client:
        times = timeit.repeat(lambda: client.check(actual, golden), number=200, repeat=9)
    print(f"a check of 4,096 elements from Python: {5 * statistics.median(times):.2f} ms")


def in_process():
    if not torch:
        return
    sys.path.append(str(BIN.parent / "python"))
    client, theirs = Client.local(), torch.testing.assert_close

    def race(name, ours, pair, repeats):
        def repeated(function):
            return lambda: [function(*pair) for _ in range(repeats)]

        compare(
            f"{repeats} x {name}: PyTorch's assert_close, to ours",
            "-",
            repeated(theirs),
            repeated(ours),
        )

    def roundoff(*pair):
        return client.check(*pair, standard="roundoff")

    for power in (4, 12, 16, 20, 24, 27):
        golden = torch.randn(max(1, 2**power // 256), min(2**power, 256)).bfloat16()
        pair, repeats = (golden * (1 + 2**-7), golden), max(1, 2 ** (22 - max(power, 12)))
        race(f"2^{power} elements", testing.assert_close, pair, repeats)
        race(f"2^{power} elements under roundoff", roundoff, pair, repeats)
    goldens = {f"w{i}": torch.randn(1024) for i in range(1000)}
    actuals = {name: one.clone() for name, one in goldens.items()}
    race("1,000 small tensors", testing.assert_close, (actuals, goldens), 3)


def main():
    if not torch:
        print("This Python has no PyTorch, so its rows are left out. $PYTHON names another.")
    compare(
        "starting the CLI, to /bin/true",
        "-",
        lambda: cli("--version"),
        lambda: run("true"),
        rounds=50,
    )
    benches = memory, last_element, containers, stored_golden, peers, python_streaming
    for bench in (*benches, distance, small_from_python, in_process):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            bench()


if __name__ == "__main__":
    main()
