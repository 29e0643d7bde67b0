"""Calls made message by message, and a load whose verdicts are known."""

import contextlib
import itertools
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np

from precision_client import Client, ServiceError
from precision_client.v1 import precision_pb2 as api

SERVING = b"\x08\x01"


def channel_to(address):
    return grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)])


def health(channel):
    """Nothing if the port is closed."""
    with contextlib.suppress(grpc.RpcError):
        return channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=60)


class Stream:
    """A CheckStream of two int8 tensors of `size` elements."""

    def __init__(self, channel, size):
        self._messages = queue.SimpleQueue()
        self._sent = {"actual": 0, "golden": 0}
        tensor = api.Tensor(dtype="int8", format="raw", streamed_bytes=size)
        header = api.CheckRequest(outputs=[api.Output(actual=tensor, golden=tensor)])
        self._messages.put(lambda: api.CheckStreamRequest(header=header))
        method = channel.stream_unary(
            "/precision.v1.PrecisionService/CheckStream",
            lambda make: make().SerializeToString(),
            api.CheckReport.FromString,
        )
        self.call = method.future(iter(self._messages.get, None), timeout=600)

    def send(self, role, data, times=1):
        for _ in range(times):
            fields = {"role": f"ROLE_{role.upper()}", "offset": self._sent[role], "data": data}
            self._messages.put(lambda fields=fields: api.CheckStreamRequest(chunk=fields))
            self._sent[role] += len(data)
        return self

    def end(self):
        self._messages.put(None)
        return self

    def outcome(self):
        """The number of mismatches, or the error's code and message."""
        self.end()
        if error := self.call.exception():
            return f"{error.code().name}: {error.details()}"
        return self.call.result().results[0].mismatch_count


class Load:
    """Threads that submit checks until the block ends, and assert each verdict."""

    def __init__(self, address, threads=4, largest=200_000, **options):
        self.acknowledged = {}  # Reports by request id.
        self.outages = 0
        self._numbers = itertools.count()
        self._stop = threading.Event()
        self._pool = ThreadPoolExecutor(threads)
        self._workers = [
            self._pool.submit(self._work, seed, largest, Client(address, **options))
            for seed in range(threads)
        ]

    def _work(self, seed, largest, client):
        random = np.random.default_rng(seed)
        values = random.standard_normal(largest, np.float32)
        with client:
            while not self._stop.is_set():
                golden = values[: int(largest ** random.uniform(0.3, 1))]
                actual, wrong = golden.astype(np.float16), int(random.integers(0, 3))
                actual[random.choice(len(actual), wrong, replace=False)] = 999
                name = f"load-{next(self._numbers)}"
                try:
                    report = client.check(actual, golden, op="load", request_id=name)
                except ServiceError:
                    self.outages += 1
                    self._stop.wait(0.05)
                    continue
                assert (report.passed, report.results[0].mismatch_count) == (wrong == 0, wrong)
                self.acknowledged[name] = report.proto

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stop.set()
        for worker in self._workers:
            worker.result()
        self._pool.shutdown()
