"""Both clients refuse a server that is older than they are."""

import contextlib

import pytest

from precision_client import Client, ServiceError, __version__
from support.front import front_of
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


@pytest.fixture
def of_version(server):
    with contextlib.ExitStack() as stack:
        yield lambda version: stack.enter_context(front_of(server, version))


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
