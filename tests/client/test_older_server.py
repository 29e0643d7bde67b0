"""Both clients refuse a server that is older than they are."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from precision_client import Client, ServiceError, __version__
from support.programs import cli

pytestmark = pytest.mark.usefixtures("files")

MINOR = int(__version__.split(".")[1])
COMMANDS = (
    ("check", "good.npy", "golden.npy"),
    ("check", "good.npy", "golden.npy", "--store-goldens"),
    ("check", "good.npy", "golden.npy", "--server-paths"),
    ("history",),
    ("drift",),
    ("standards",),
)


class Renamed(grpc.GenericRpcHandler):
    """Passes each call on to a real server, and names another version in the answer, or none."""

    def __init__(self, channel, version):
        self.channel, self.version, self.called = channel, version, []

    def service(self, details):
        def forward(requests, context):
            self.called.append(details.method.rpartition("/")[2])
            if self.version:
                context.set_trailing_metadata([("precision-version", self.version)])
            try:
                return self.channel.stream_unary(details.method)(requests)
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())

        return grpc.stream_unary_rpc_method_handler(forward)


@pytest.fixture
def of_version(server):
    with contextlib.ExitStack() as stack:

        def start(version):
            handler = Renamed(stack.enter_context(grpc.insecure_channel(server.address)), version)
            front = grpc.server(ThreadPoolExecutor(2), [handler])
            address = f"127.0.0.1:{front.add_insecure_port('127.0.0.1:0')}"
            front.start()
            stack.callback(lambda: front.stop(None).wait())
            return address, handler.called

        yield start


@pytest.mark.parametrize("version", [None, f"0.{MINOR - 1}.9"])
def test_an_older_server_gives_no_verdict_and_changes_no_norm(of_version, version):
    address, called = of_version(version)
    writes = (("drift", "accept", "--op", "add"), ("drift", "accept", "--undo"))
    for words in (*COMMANDS, ("history", "show", "nothing"), *writes):
        assert "upgrade the server first" in cli(*words, "--server", address, expect=3).stderr
    assert not {"AcceptDrifts", "UndoAccept", "UploadGolden"} & set(called)
    with Client(address) as client:
        for call in (
            lambda: client.check(1, 1),
            lambda: client.check("good.npy", "gone.npy"),
            lambda: client.check(bytes(1 << 21), bytes(1 << 21), dtype="int8"),
            lambda: client.expect_failures(["id"]),
            client.capabilities,
        ):
            with pytest.raises(ServiceError, match="upgrade the server first"):
                call()


@pytest.mark.parametrize("version", [__version__, f"0.{10 * MINOR - 1}.0", "1.0.0"])
def test_one_that_is_as_new_or_newer_serves(of_version, version):
    address, _ = of_version(version)
    for words in COMMANDS:
        cli(*words, "--server", address)
    cli("history", "show", "nothing", "--server", address, expect=2)
    with Client(address) as client:
        assert client.check(1, 1)
