"""Whole programs: memory, containers, uploads, and NumPy and PyTorch beside ours."""

import functools
import importlib.util
import itertools
import json
import os
import re
import statistics
import sys
import tempfile
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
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


def small_tensors():
    golden = tensor(32 * MIB, "f4")
    for name, values in ("a", golden * np.float32(1 + 2**-23)), ("g", golden):
        for parts in (1, 4096):
            size = values.nbytes // parts
            header = {
                f"x{i}": {
                    "dtype": "F32",
                    "shape": [size // 4],
                    "data_offsets": [i * size, (i + 1) * size],
                }
                for i in range(parts)
            }
            text = json.dumps(header).encode()
            Path(f"{name}{parts}").write_bytes(
                len(text).to_bytes(8, "little") + text + values.tobytes()
            )
    compare(
        "a file of 4,096 small tensors, to one of their size",
        "at most 2.5",
        lambda: cli("check", "a4096", "g4096"),
        lambda: cli("check", "a1", "g1"),
        rounds=15,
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
    actual, golden = tensor(256 * MIB, "f2"), tensor(256 * MIB, "f2")
    actual.tofile("a")

    def from_cli(address):
        cli("check", "a", "a", *RAW, "--server", address)

    def from_python(address):
        with Client(address) as client:
            client.assert_close(actual, golden)

    for flags in (), ("--stream-window-bytes", "16MiB"):
        server = Server(Path(), *flags)
        with server, Proxy(int(server.address.split(":")[1]), delay=0.025) as far:
            for send, streams in itertools.product((from_cli, from_python), (1, 4)):
                with ThreadPoolExecutor(streams) as pool:
                    start = time.perf_counter()
                    list(pool.map(send, [f"127.0.0.1:{far.port}"] * streams))
                    speed = 2e-6 * actual.nbytes / (time.perf_counter() - start)
                how = " ".join((send.__name__.replace("_", " "), *flags))
                print(
                    f"{streams} at a round trip of 50 ms, {how}: the slowest has {speed:.0f} MB/s"
                )
            print(f"the server's peak memory: {server.memory('VmHWM') // MIB} MiB")


def small_from_python():
    actual, golden = PATTERN[:4096].astype("f2"), PATTERN[:4096]
    with Server(Path()) as server, Client(server.address) as client:
        times = timeit.repeat(lambda: client.check(actual, golden), number=200, repeat=9)
    print(f"a check of 4,096 elements from Python: {5 * statistics.median(times):.2f} ms")


def in_process():
    if not torch:
        return
    sys.path.append(str(BIN.parent / "python"))

    def race(name, pair, repeats, **options):
        ours = functools.partial(testing.assert_close, *pair, **options)
        theirs = functools.partial(torch.testing.assert_close, *pair)
        times = [[timeit.timeit(one, number=repeats) for one in (ours, theirs)] for _ in range(7)]
        mine, peer = (1e3 * min(column) / repeats for column in zip(*times, strict=True))
        print(f"{name:32} ours {mine:7.3f} ms, PyTorch's {peer:7.3f} ms: {peer / mine:.1f}x")

    for power in (4, 12, 16, 20, 24):
        golden = torch.randn(max(1, 2**power // 256), min(2**power, 256)).bfloat16()
        steps = torch.randint(-1, 2, golden.shape).short() * (torch.rand(golden.shape) < 0.15)
        pair = (golden.view(torch.int16) + steps).view(golden.dtype), golden
        repeats = max(1, 2 ** (20 - max(power, 12)))
        race(f"2^{power} elements", pair, repeats)
        race(f"2^{power} elements under roundoff", pair, repeats, standard="roundoff")
    goldens = {f"w{i}": torch.randn(1024) for i in range(1000)}
    race("1,000 small tensors", ({name: one.clone() for name, one in goldens.items()}, goldens), 1)


def roundoff():
    sys.path.append(str(BIN.parent / "python"))
    client, golden = Client.local(), tensor(64 * MIB, "f4").reshape(-1, 256)
    actual, noise = golden.astype("f2"), np.abs(golden) * 1e-4

    def check(standard, **options):
        return lambda: client.assert_close(actual, golden, standard=standard, **options)

    for how in {}, {"verdict_only": True}:
        witness = {"baseline": actual.copy(), "noise": noise}
        for name, more in ("roundoff", {}), ("roundoff with a witness and noise", witness):
            ours, plain = check("roundoff", **more, **how), check("allclose", **how)
            compare(" ".join((f"{name}, to allclose", *how)), "-", ours, plain, rounds=9)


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
    benches = (
        memory,
        last_element,
        small_tensors,
        containers,
        stored_golden,
        peers,
        python_streaming,
    )
    for bench in (*benches, distance, small_from_python, in_process, roundoff):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            bench()


if __name__ == "__main__":
    main()
