"""python tests/bench/cuda.py [HOST:PORT]: checks and times tensors on a real GPU."""

import sys
import timeit
from pathlib import Path

import torch

from precision_client import Client
from precision_client.testing import assert_close


def peak():
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) >> 10 for line in lines if line.startswith(("VmHWM", "VmRSS")))


def order(client):
    for rows in (3, 500, 9001):
        for view in (lambda x: x, lambda x: x.T, lambda x: x[:, 1::3]):
            golden = torch.randn(rows, 777, device="cuda")
            actual = torch.zeros_like(golden)
            torch.cuda.synchronize()
            with torch.cuda.stream(torch.cuda.Stream()):
                torch.cuda._sleep(200_000_000)
                actual.copy_(golden)
                assert client.check(view(actual), view(golden), standard="exact")
                torch.cuda._sleep(200_000_000)
                view(actual)[-1, -1].neg_()
                report = client.check(view(actual), view(golden), standard="exact")
                assert report.results[0].mismatch_count == 1


def main():
    print(torch.cuda.get_device_name(), torch.__version__)
    for client in (Client.local(), *map(Client, sys.argv[1:])):
        order(client)
        print(
            "copies follow a slow kernel on a side stream;",
            "in process" if client.in_process else "served",
        )
    golden = torch.randn(2**18, 4096, device="cuda", dtype=torch.bfloat16)
    actual = golden * (1 + 2**-7)
    torch.cuda.reset_peak_memory_stats()
    host, device = peak(), torch.cuda.memory_allocated()
    assert_close(actual, golden)
    more = (torch.cuda.max_memory_allocated() - device) >> 20
    print(f"4 GiB of tensors add {peak() - host} MiB on the host, and {more} on the device")
    actual, golden = actual[: 2**15], golden[: 2**15]
    for name, work in (
        ("assert_close", lambda: assert_close(actual, golden)),
        ("copying both with .cpu()", lambda: (actual.cpu(), golden.cpu())),
    ):
        print(f"2^27 elements, {name}: {1e3 * min(timeit.repeat(work, number=1, repeat=7)):.0f} ms")


if __name__ == "__main__":
    main()
