import contextlib
import itertools
import os

import numpy as np
import pytest

from precision_client import Client
from support.postgres import Postgres
from support.programs import BUILD, SANITIZED, Server
from support.recorded_searches import Searches
from support.team import Team

# Settings for a real server must not reach the tests.
for name in list(os.environ):
    if name.startswith("PRECISION_") and not name.startswith(("PRECISION_TEST", "PRECISION_SOAK")):
        del os.environ[name]
os.environ["no_proxy"] = "127.0.0.1,localhost"


@pytest.fixture(autouse=True)
def _own_state(monkeypatch, tmp_path_factory):
    """A server with no --state-dir keeps its journal there."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("user-state")))


@pytest.fixture
def serve(tmp_path):
    """Starts a server with some flags, for the length of the test."""
    with contextlib.ExitStack() as servers:
        yield lambda *flags, **options: servers.enter_context(Server(tmp_path, *flags, **options))


@pytest.fixture
def server(serve, tmp_path):
    return serve("--data-root", tmp_path, "--state-dir", tmp_path / "state")


@pytest.fixture
def client(server):
    with Client(server.address) as client:
        yield client


@pytest.fixture
def engine(monkeypatch):
    """Makes precision_engine importable, here and in child processes."""
    if SANITIZED:
        pytest.skip("Python cannot load a sanitised library")
    monkeypatch.syspath_prepend(BUILD / "python")
    paths = (BUILD / "python", BUILD.parent / "client/python")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, paths)))


@pytest.fixture(params=["in process", "server"])
def judge(request):
    """A Client of each kind."""
    if request.param == "server":
        return request.getfixturevalue("client")
    request.getfixturevalue("engine")
    return Client.local()


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Makes the test's folder the current one, with good.npy, bad.npy and golden.npy in it."""
    monkeypatch.chdir(tmp_path)
    golden = np.random.default_rng(1).standard_normal((300, 500), np.float32)
    actual = golden.astype(np.float16)
    np.save("golden.npy", golden)
    np.save("good.npy", actual)
    actual[:, -4:] = 0
    np.save("bad.npy", actual)
    return tmp_path


@pytest.fixture(scope="session")
def postgres():
    with contextlib.closing(Postgres()) as postgres:
        yield postgres


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    """The flags for an empty history in each database."""
    if request.param == "sqlite":
        return ("--state-dir", tmp_path / "state")
    return ("--database", request.getfixturevalue("postgres").new_database())


@pytest.fixture
def team(serve, store):
    server = serve(*store)
    with Client(server.address) as client:
        yield Team(server, client)


@pytest.fixture
def searches(team):
    """Records searches in the team's history."""
    return Searches(team.server)


@pytest.fixture
def farm(serve, store, tmp_path):
    """A server to ask, and a function that submits one error to each replica in turn."""
    replicas = store[0] == "--database"
    flags = (*store, "--state-dir", tmp_path / "shared") if replicas else store
    servers = [serve(*flags) for _ in range(1 + replicas)]
    clients = [Client(server.address) for server in servers]
    turns = itertools.cycle(clients)

    def submit(error, build, case_name="c", **options):
        usual = {"op": "matmul", "branch": "main", "atol": 1, "rtol": 0}
        actual = np.asarray(error, float)
        return next(turns).check(
            actual, np.zeros_like(actual), build=build, case_name=case_name, **usual | options
        )

    yield servers[0], submit
    for client in clients:
        client.close()


@pytest.fixture(params=["local", "streamed", "--server-paths", "--store-goldens"])
def way(request):
    """The CLI's flags for each way that tensors reach a judge."""
    if request.param == "local":
        return ()
    address = request.getfixturevalue("server").address
    return ("--server", address, *[request.param] * request.param.startswith("-"))
