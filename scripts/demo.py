"""demo.py BIN_DIR: a search, two matmuls, a model, and a farm whose matmul loses precision."""

from __future__ import annotations

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from precision_client import Client
from precision_client.kernels import Draw, KernelError, check_kernel

Array = Any

BUILDS = range(101, 137)
DEVICES = ("npu-a", "npu-b")
NARROWED_AT = 124  # From this build on, npu-b's matmul keeps its partial sums in float16.
OVERFLOWS_AT = 111  # In this build alone, npu-a's softmax forgets to subtract the maximum.
CRASHES_AT = 117  # And in this one its layernorm writes nothing.

random = np.random.default_rng(7)


def matmul(accumulator: type = np.float32) -> tuple[Array, Array]:
    """A float16 product, summed over slices of k as a tiled kernel does, and its golden."""
    a = random.standard_normal((96, 768)).astype(np.float16)
    b = (random.standard_normal((768, 200)) / 40).astype(np.float16)
    total: Array = np.zeros((96, 200), accumulator)
    for k in range(0, 768, 96):
        total += a[:, k : k + 96].astype(np.float32) @ b[k : k + 96].astype(np.float32)
    return total.astype(np.float16), a.astype(np.float64) @ b.astype(np.float64)


def softmax(careless: bool) -> tuple[Array, Array]:
    x = (4 * random.standard_normal((64, 256))).astype(np.float16)
    exact = np.exp(x.astype(np.float64))
    with np.errstate(all="ignore"):
        powers = np.exp(x if careless else x.astype(np.float32) - x.max(1, keepdims=True))
        output = (powers / powers.sum(1, keepdims=True)).astype(np.float16)
    return output, exact / exact.sum(1, keepdims=True)


def layernorm() -> tuple[Array, Array]:
    def normalise(x: Array) -> Array:
        return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)

    x = random.standard_normal((64, 512)).astype(np.float16)
    return normalise(x.astype(np.float32)).astype(np.float16), normalise(x.astype(np.float64))


def save(name: str, output: Array, golden: Array) -> tuple[str, str]:
    np.save(f"{name}.npy", output)
    np.save(f"{name}.golden.npy", golden.astype(np.float32))
    return f"{name}.npy", f"{name}.golden.npy"


def precision(*words: str, expect: int = 0, last_lines: int = 100) -> None:
    print(f"\n$ precision {' '.join(words)}")
    done = subprocess.run(["precision", *words], stdout=subprocess.PIPE, text=True, check=False)
    print(*done.stdout.splitlines()[-last_lines:], sep="\n", flush=True)
    if done.returncode != expect:
        sys.exit(f"that exited with {done.returncode}, and should have with {expect}")


def unrolled_matmul(a: Array, b: Array) -> Array:
    """Long sums are unrolled four times, and their remainder is forgotten."""
    k = len(b) if len(b) <= 64 else len(b) // 4 * 4
    return (a[:, :k].astype(np.float32) @ b[:k].astype(np.float32)).astype(np.float16)


def matrices(draw: Draw) -> tuple[Array, Array]:
    m, n, k = draw.size("m", 1, 40), draw.size("n", 1, 40), draw.size("k", 1, 500)
    return draw.floats("a", (m, k), np.float16), draw.floats("b", (k, n), np.float16)


def search() -> None:
    print("A matmul is right on round shapes. Is there an input that breaks it?")
    print("\n>>> check_kernel(unrolled_matmul, np.matmul, matrices)")
    try:
        sys.exit(f"that should have failed: {check_kernel(unrolled_matmul, np.matmul, matrices)}")
    except KernelError as error:
        print(error, flush=True)


def two_matmuls() -> None:
    output, golden = matmul()
    flags = ("--standard", "roundoff", "--op", "matmul", "--device", "laptop")
    precision("check", *save("good", output, golden), *flags)
    output[:, 192:] = 0  # Tiles of 64 columns, and no loop for the remainder.
    precision("check", *save("broken", output, golden), *flags, expect=1)


def network(dtype: type, broken: str = "") -> dict[str, Array]:
    """The output of each layer, in order. Every call has the same input and weights."""
    weights = np.random.default_rng(3)

    def draw(rows: int, scale: float) -> Array:
        return (scale * weights.standard_normal((rows, 128))).astype(np.float16).astype(dtype)

    x, outputs = draw(32, 1), {}
    for block in range(12):
        up = outputs[f"blocks.{block}.up"] = x @ draw(128, 0.09)
        act = np.tanh(up)
        if f"blocks.{block}.act" == broken:
            act[:, 120:] = up[:, 120:]  # The last columns miss their activation.
        outputs[f"blocks.{block}.act"] = act
        x = outputs[f"blocks.{block}"] = x + act
    return outputs


def broken_port() -> None:
    print("\nA model is ported to float16, and its last layer comes out wrong. Which is to blame?")
    np.savez("port.npz", **network(np.float16, broken="blocks.7.act"))
    np.savez("reference.npz", **network(np.float64))
    flags = ("--standard", "layers", "--op", "model", "--device", "laptop")
    precision("check", "port.npz", "reference.npz", *flags, expect=1)


def farm_cases() -> Iterator[dict[str, str]]:
    for build in BUILDS:
        for device in DEVICES:
            narrowed = device == "npu-b" and build >= NARROWED_AT
            kernels = {
                "matmul": matmul(np.float16 if narrowed else np.float32),
                "softmax": softmax(careless=(device, build) == ("npu-a", OVERFLOWS_AT)),
                "layernorm": layernorm(),
            }
            for op, tensors in kernels.items():
                actual, golden = save(f"{op}-{device}-{build}", *tensors)
                if (op, device, build) == ("layernorm", "npu-a", CRASHES_AT):
                    os.remove(actual)
                subject = {"op": op, "device": device, "build": f"r{build}"}
                yield {"actual": actual, "golden": golden, "run_id": f"nightly-{build}", **subject}


def farm() -> None:
    print(f"\nA farm runs three kernels on two devices, over {len(BUILDS)} builds.")
    Path("farm.jsonl").write_text("".join(json.dumps(case) + "\n" for case in farm_cases()))
    flags = ("--standard", "roundoff", "--project", "demo", "--case", "small", "--branch", "main")
    precision("check", "--manifest", "farm.jsonl", *flags, expect=2, last_lines=1)
    precision("history", "--project", "demo", "--verdict", "fail,error")
    print("\nEvery matmul passed, and yet:")
    precision("drift")


def nightly_searches() -> None:
    def vector(draw: Draw) -> Array:
        return draw.floats("x", (draw.size("n", 1, 200),), np.float32)

    def double(x: Array) -> Array:
        return 2 * x

    def one_block_double(x: Array) -> Array:
        return np.concatenate([2 * x[:128], x[128:]])

    print("\nThe farm also searches three kernels each night. The last build broke one more.")
    with Client(os.environ["PRECISION_SERVER"]) as client:
        for build in BUILDS[-2:]:
            subject: dict[str, Any] = {"project": "demo", "branch": "main"}
            subject |= {"build": f"r{build}", "run_id": f"nightly-{build}"}
            searches: list[tuple[str, Any, Any, Any]] = [
                ("gemm", unrolled_matmul, np.matmul, matrices),
                ("double", one_block_double if build == BUILDS[-1] else double, double, vector),
                ("tanh", np.tanh, np.tanh, vector),
            ]
            for op, kernel, reference, inputs in searches:
                with contextlib.suppress(KernelError):
                    check_kernel(kernel, reference, inputs, client=client, op=op, **subject)
    precision("history", "kernels")


def gate() -> None:
    print("\nA branch narrows npu-a's matmul too. Its check passes, and the gate stops it.")
    flags = ("--standard", "roundoff", "--project", "demo", "--op", "matmul", "--device", "npu-a")
    subject = ("--case", "small", "--branch", "faster", "--build", "r137")
    precision("check", *save("faster", *matmul(np.float16)), *flags, *subject)
    precision("compare", "branch=main", "branch=faster", *flags[2:], expect=1)


@contextlib.contextmanager
def serving() -> Iterator[str]:
    """Starts a server for the CLI to use, and gives its HTTP address."""
    flags = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--state-dir", "state"]
    with open("log", "w") as log, subprocess.Popen(["precisiond", *flags], stderr=log) as server:
        try:
            while not (ports := re.search(r"grpc=(\S+) http=(\S+) ", Path("log").read_text())):
                if server.poll() is not None:
                    sys.exit(Path("log").read_text())
                time.sleep(0.05)
            os.environ["PRECISION_SERVER"] = ports[1]
            yield f"http://{ports[2]}"
        finally:
            server.terminate()


def main() -> None:
    os.environ["PATH"] = f"{Path(sys.argv[1]).resolve()}:{os.environ['PATH']}"
    # Settings for a real server must not send the demo's reports there.
    for name in [name for name in os.environ if name.startswith("PRECISION_")]:
        del os.environ[name]
    search()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        with serving() as address:
            two_matmuls()
            broken_port()
            farm()
            gate()
            nightly_searches()
            print(f"\nFrom {address}/metrics:")
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(f"{address}/metrics") as reply:
                metrics = reply.read().decode()
            wanted = re.findall(r"^precision_(?:pass_ratio|open_drifts).*", metrics, re.MULTILINE)
            print(*sorted(wanted), sep="\n")
            print(f"\nThe dashboard is at {address}/", flush=True)
            if sys.stdout.isatty():
                print("Press Ctrl-C to stop.")
                with contextlib.suppress(KeyboardInterrupt):
                    while True:
                        time.sleep(3600)


if __name__ == "__main__":
    main()
