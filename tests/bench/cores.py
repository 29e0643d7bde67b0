"""Times the engine in process on 1, 2, 4 ... of this machine's cores."""

import os
import subprocess
import sys
import timeit

import numpy as np

from precision_client import Client


def measure():
    golden = np.tile(np.random.default_rng(0).standard_normal((256, 4096), np.float32), (512, 1))
    actual, client = golden.astype(np.float16), Client.local()
    small = {f"w{i}": golden[i, :1024] for i in range(4096)}
    copies = {name: one.copy() for name, one in small.items()}
    for name, work in (
        ("2^29 elements", lambda: client.check(actual, golden, standard="allclose")),
        ("under roundoff", lambda: client.check(actual, golden, standard="roundoff")),
        ("4,096 small outputs", lambda: client.check(copies, small)),
    ):
        print(f"{name} {1e3 * min(timeit.repeat(work, number=1, repeat=5)):.0f} ms", end="; ")
    print()


def main():
    cores = sorted(os.sched_getaffinity(0))
    for power in range(len(cores).bit_length()):
        print(f"{2**power} cores: ", end="", flush=True)
        chosen = ",".join(map(str, cores[: 2**power]))
        subprocess.run(["taskset", "-c", chosen, sys.executable, __file__, "measure"], check=True)


if __name__ == "__main__":
    measure() if sys.argv[1:] else main()
