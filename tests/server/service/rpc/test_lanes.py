"""Streams from far away, through a proxy that delays them, and lanes that are driven by hand."""

import contextlib
import os
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest

from precision_client import Client, InputError, ServiceError
from precision_client.v1 import precision_pb2 as api
from support.calls import channel_to
from support.network import Proxy
from support.programs import SANITIZED, cli, wait_for

pytestmark = pytest.mark.usefixtures("files")

MIB = 1 << 20


@contextlib.contextmanager
def far_from(server, **options):
    with Proxy(int(server.address.split(":")[1]), delay=0.025, **options) as proxy:
        yield f"127.0.0.1:{proxy.port}"


@pytest.fixture
def pair():
    """Also a.npy and g.npy. No two chunks are alike, so their order shows."""
    golden = np.random.default_rng(5).standard_normal((3000, 4001), np.float32)
    actual = golden.astype("f2")
    actual[::101, -1] = 9
    np.save("a.npy", actual)
    np.save("g.npy", golden)
    return actual, golden


def from_python(address, **options):
    with Client(address, **options) as client:
        return str(client.check("a.npy", "g.npy")).replace(f"{os.getcwd()}/", "")


def from_cli(address, **options):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    done = cli("check", "a.npy", "g.npy", "--server", address, *flags, expect=None)
    if done.returncode != 1:
        raise (InputError if done.returncode == 2 else ServiceError)(done.stderr)
    return done.stdout.rstrip("\n")


each_client = pytest.mark.parametrize("send", [from_python, from_cli])


@each_client
@pytest.mark.parametrize("options", [{}, {"store_goldens": True}])
def test_the_report_is_that_of_a_near_client(server, pair, send, options):
    with far_from(server) as address:
        assert send(address, retries=0, **options) == send(server.address)
    wait_for(lambda: server.metric("rpcs_total", method="Lane") >= 4)
    assert server.metric("rpcs_total") == server.metric("rpcs_total", code="OK")


@each_client
def test_streams_share_what_room_there_is(serve, pair, send):
    server = serve("--max-memory-bytes", "128MiB")
    with far_from(server) as address, ThreadPoolExecutor(5) as pool:
        texts = set(pool.map(lambda _: send(address, retries=0), range(5)))
    assert texts == {send(server.address)}


@each_client
def test_a_connection_that_is_lost_on_lanes_is_retried(server, pair, send):
    sizes = []

    def cut(data):
        sizes.append(len(data))
        return sum(sizes) - len(data) <= 40 * MIB < sum(sizes)

    with far_from(server, cut=cut) as address:
        assert send(address) == send(server.address)
    assert sum(sizes) > 100 * MIB


@each_client
def test_a_file_that_changes_on_lanes_is_not_judged(server, pair, send):
    sizes = []

    def spoil(data):
        sizes.append(len(data))
        if sum(sizes) > 10 * MIB:
            os.utime("g.npy", (1, 1))
        return False

    for name, tensor in zip("ag", pair, strict=True):
        np.save(f"{name}.npy", np.tile(tensor, (3, 1)))
    with far_from(server, cut=spoil) as address, pytest.raises(InputError, match="changed"):
        send(address)


@each_client
def test_an_early_error_ends_the_lanes(serve, pair, send):
    Path("a.npy").write_bytes(Path("a.npy").read_bytes()[:-2])
    with far_from(serve()) as address, pytest.raises(InputError, match=r"a\.npy"):
        send(address)


class Call:
    """A CheckStream of two int8 tensors of two elements, which has turned to lanes."""

    def __init__(self, channel, name):
        self._channel, self._metadata = channel, [("precision-call", name)]
        self._own = queue.SimpleQueue()
        tensor = api.Tensor(dtype="int8", format="raw", streamed_bytes=2)
        header = api.CheckRequest(outputs=[api.Output(actual=tensor, golden=tensor)])
        self._own.put(api.CheckStreamRequest(header=header).SerializeToString())
        start = channel.stream_unary("/precision.v1.PrecisionService/CheckStream")
        self._call = start.future(iter(self._own.get, None), 600, self._metadata)

    def lane(self):
        """Its queue of requests and its responses; or None if it is refused."""
        requests = queue.SimpleQueue()
        start = self._channel.stream_stream(
            "/precision.v1.PrecisionService/Lane",
            api.LaneRequest.SerializeToString,
            api.LaneResponse.FromString,
        )
        responses = start(iter(requests.get, None), 600, self._metadata)
        if next(responses, None) is None:
            return requests.put(None)
        return requests, responses

    def outcome(self):
        self._own.put(api.CheckStreamRequest(on_lanes=True).SerializeToString())
        self._own.put(None)
        if error := self._call.exception():
            return f"{error.code().name}: {error.details()}"
        return api.CheckReport.FromString(self._call.result()).results[0].mismatch_count


def request(number, role, offset, data, last=False):
    chunk = api.CheckStreamRequest(chunk={"role": role, "offset": offset, "data": data})
    return api.LaneRequest(number=number, messages=[chunk.SerializeToString()], last=last)


WHOLE = [request(0, 1, 0, b"1"), request(1, 1, 1, b"2"), request(2, 2, 0, b"13", last=True)]


@pytest.mark.parametrize(
    ("first", "second", "outcome"),
    [
        (WHOLE[2:], WHOLE[:2], "1"),
        (WHOLE[::2], [], "UNAVAILABLE: the call has no lane left"),
        ([WHOLE[0], WHOLE[0]], [], "INVALID_ARGUMENT: a lane brought request 0 when 1 was due"),
        ([request(0, 1, 0, b"12", last=True)], [], "ended after 0 of the 2 bytes"),
        ([api.LaneRequest(messages=[b"\xff"])], [], "a message on a lane is malformed"),
    ],
)
def test_requests_are_put_in_order_and_none_may_be_lost(server, first, second, outcome):
    with channel_to(server.address) as channel:
        call = Call(channel, "mine")
        lanes = [wait_for(call.lane) for _ in range(4)]
        for (requests, _), own in zip(lanes, (first, second, [], []), strict=True):
            for one in (*own, None):
                requests.put(one)
        # A request that waits for its turn keeps its lane, until the client gives up.
        if "UNAVAILABLE" in outcome:
            threading.Timer(0.5, lanes[0][1].cancel).start()
        assert outcome in str(call.outcome())


def test_a_request_that_is_too_large_ends_its_lane(server):
    with channel_to(server.address) as channel:
        call = Call(channel, "mine")
        requests, responses = wait_for(call.lane)
        requests.put(api.LaneRequest(messages=[bytes(4 * MIB)]))
        with pytest.raises(grpc.RpcError, match="a request on a lane has over 4194304 bytes"):
            list(responses)
        assert "no lane left" in call.outcome()


def test_a_silent_lane_is_a_silent_stream(serve):
    with channel_to(serve("--idle-seconds", 2).address) as channel:
        call = Call(channel, "mine")
        _, responses = wait_for(call.lane)
        assert "CANCELLED: the stream was silent" in call.outcome()
        with pytest.raises(grpc.RpcError, match="CANCELLED"):
            list(responses)


def test_a_call_with_many_lanes_makes_room_for_another(serve):
    server = serve("--max-memory-bytes", "128MiB")
    with channel_to(server.address) as channel:
        early, late = Call(channel, "early"), Call(channel, "late")
        wait_for(lambda: server.metric("active_checks") == 2)
        lanes = list(iter(early.lane, None))
        assert len(lanes) == 13
        assert late.lane() is None
        requests, responses = lanes[0]
        requests.put(WHOLE[0])
        assert [(one.share, one.close) for one in (next(responses), next(responses))] == [
            (14, False),
            (7, True),
        ]
        requests.put(None)
        assert list(responses) == []
        lanes.append(wait_for(late.lane))
        for one in WHOLE:
            lanes[-1][0].put(one)
        for one in WHOLE[1:]:
            lanes[1][0].put(one)
        assert (early.outcome(), late.outcome()) == (1, 1)


def test_500_distant_clients_stay_within_the_budget(serve):
    server, tensors = serve(), [np.full(3 * MIB, value, "i1") for value in (1, 2, 1)]

    def check(which):
        return client.check(tensors[which], tensors[2]).results[0].mismatch_count

    pool = ThreadPoolExecutor(500)
    with far_from(server) as address, Client(address, retries=0) as client, pool:
        assert list(pool.map(check, [0, 1] * 250)) == [0, 3 * MIB] * 250
    print(f"peak memory: {server.memory('VmHWM') // MIB} MiB")
    assert SANITIZED or server.memory("VmHWM") < 1024 * MIB
