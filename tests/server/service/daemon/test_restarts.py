"""Restarts, rolling updates, certificates and proxies fail no job."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import grpc
import pytest

from precision_client import Client, ServiceError, __version__
from support.calls import Load, Stream, channel_to
from support.certificates import Authority
from support.programs import BIN, ROOT, cli, free_port, run, wait_for

CHECK = ("check", "good.npy", "golden.npy")
CASE = json.dumps({"actual": "good.npy", "golden": "golden.npy"}) + "\n"
pytestmark = pytest.mark.usefixtures("files")


def python(script, *arguments):
    return run(sys.executable, "-c", script, *arguments, env={"PYTHONPATH": ROOT / "client/python"})


@pytest.mark.parametrize("language", ["cli", "python"])
def test_a_server_that_starts_after_its_client_is_found(serve, language):
    with ThreadPoolExecutor(1) as pool, socket.create_server(("127.0.0.1", 0)) as placeholder:
        address = f"127.0.0.1:{placeholder.getsockname()[1]}"
        if language == "cli":
            done = pool.submit(cli, *CHECK, "--server", address, "--retries", 8)
        else:
            done = pool.submit(lambda: Client(address, retries=8).assert_close(1, 1))
        placeholder.accept()[0].close()
        placeholder.close()
        serve("--listen", address)
        done.result()


def test_a_draining_server_lets_its_clients_go_to_the_next(serve):
    old = serve()
    with channel_to(old.address) as channel, Load(old.address, retries=10) as load:
        held = Stream(channel, 1)
        wait_for(lambda: len(load.acknowledged) > 20)
        old.process.send_signal(signal.SIGTERM)
        wait_for(lambda: socket.socket().connect_ex(("127.0.0.1", int(old.address[10:]))))
        new = serve("--listen", old.address)
        wait_for(lambda: new.metric("checks_total") > 20)
        assert held.send("actual", b"1").send("golden", b"1").outcome() == 0
    assert load.outages == 0


def test_a_cancelled_call_is_retried():
    calls = []

    def check(_request, context):
        calls.append(1)
        context.set_trailing_metadata([("precision-version", __version__)])
        return (
            b"\x08\x01\x60\x02"
            if len(calls) % 2 == 0
            else context.abort(grpc.StatusCode.CANCELLED, "")
        )

    mock = grpc.server(ThreadPoolExecutor(1))
    methods = {"Check": grpc.unary_unary_rpc_method_handler(check)}
    mock.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler("precision.v1.PrecisionService", methods)]
    )
    address = f"127.0.0.1:{mock.add_insecure_port('127.0.0.1:0')}"
    mock.start()
    cli(*CHECK, "--server-paths", "--server", address)
    with Client(address) as client:
        assert client.check(1, 1).passed
    mock.stop(0)
    assert len(calls) == 4


@pytest.mark.parametrize("damage", ["empty", "truncated", "before its key"])
def test_a_bad_certificate_leaves_the_old_one_in_force(serve, files, damage):
    old, new = Authority(files, "old"), Authority(files, "new")
    cert, key = old.issue("server")
    server = serve("--tls-cert", cert, "--tls-key", key)
    text = new.issue("server")[0].read_text()
    cert.write_text({"empty": "", "truncated": text[:200], "before its key": text}[damage])
    wait_for(lambda: "keeping the old credentials" in server.log)
    # gRPC's watcher has looked twice more by the time that these are logged.
    for repeat in range(2):
        cert.write_text(cert.read_text() + " ")
        key.rename("moved") if repeat == 0 else os.rename("moved", key)
        wait_for(lambda repeat=repeat: server.log.count("keeping the old") >= repeat + 2)
    server.cli(*CHECK, "--tls-ca", old.cert, "--retries", 0)
    assert "expects TLS" in server.cli(*CHECK, "--retries", 0, expect=3).stderr
    with Client(server.address, retries=0) as client, pytest.raises(ServiceError, match="TLS"):
        client.check(1, 1)


def test_a_forked_child_can_check(server):
    script = """
import multiprocessing, sys, numpy, precision_client
client = precision_client.Client(sys.argv[1], timeout=120)
def work(size):
    values = numpy.ones(size)
    own = precision_client.Client(sys.argv[1], timeout=120)
    return client.check(values, values * 1).passed, own.check(values, values * 2).passed
assert work(4) == (True, False)
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map_async(work, [4, 1 << 20, 4]).get(300) == [(True, False)] * 3
assert work(4) == (True, False)
"""
    python(script, server.address)


def test_a_fork_right_after_a_client_has_gone_harms_no_one():
    script = """
import gc, os, sys, precision_client
for turn in range(30):
    client = precision_client.Client(sys.argv[1], retries=0)
    try:
        client.check(1, 1)
    except precision_client.ServiceError:
        pass
    if turn % 2:
        client.close()
    del client
    gc.collect(1)
    if os.fork() == 0:
        os._exit(0)
    assert os.wait()[1] == 0
"""
    python(script, f"127.0.0.1:{free_port()}")


def test_pytest_shows_an_outage_as_errors_and_stops_waiting(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "client/python"))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makepyfile(
        """
        import pytest, precision_client.judges.channel

        pauses = []
        precision_client.judges.channel.Channel.pause = lambda self, seconds: pauses.append(seconds)

        @pytest.mark.parametrize("case", range(20))
        def test_kernel(precision, case):
            precision.assert_close(1, 1)

        def test_only_the_first_few_waited():
            assert sum(pause > 0.01 for pause in pauses) == 3 * 6
        """
    )
    flags = ("--precision-server", f"127.0.0.1:{free_port()}", "--junitxml", "out.xml")
    outcome = pytester.runpytest_subprocess("-p", "precision_client.pytest_plugin", *flags)
    outcome.assert_outcomes(passed=1, errors=20)
    suite = ElementTree.parse(pytester.path / "out.xml").find("testsuite")
    assert (suite.get("errors"), suite.get("failures")) == ("20", "0")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_manifest_writes_its_junit_file(server, number):
    with open("large", "wb") as file:
        file.truncate(1 << 39)
    endless = json.dumps({"actual": "large", "golden": "large", "dtype": "int8"})
    Path("cases").write_text(CASE + endless + "\n" + CASE)
    command = [
        BIN / "precision",
        "check",
        "--manifest",
        "cases",
        "--jobs",
        "1",
        "--junit",
        "out.xml",
    ]
    with subprocess.Popen([*command, "--server", server.address]) as process:
        wait_for(lambda: server.metric("checks_total") == server.metric("active_checks") == 1)
        wait_for(lambda: server.metric("rpcs_total") == server.metric("active_checks") == 1)
        process.send_signal(number)
    assert process.returncode == -number
    suite = ElementTree.parse("out.xml").getroot()
    assert (suite.get("tests"), suite.get("errors")) == ("3", "2")


def test_the_timeout_covers_hashing(server):
    with open("large", "wb") as file:
        file.truncate(1 << 39)
    flags = ("--dtype", "int8", "--store-goldens", "--timeout", 0.1)
    assert "hashed" in server.cli("check", "large", "large", *flags, expect=3).stderr
    client = Client(server.address, timeout=0.1, store_goldens=True)
    with client, pytest.raises(ServiceError, match="hashed"):
        client.check("large", "large", dtype="int8")


def test_a_lack_of_descriptors_is_not_the_kernels_error(server):
    script = """
import resource, sys, precision_client
client = precision_client.Client(sys.argv[1])
client.check(1, 1)
resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
try:
    client.check("good.npy", "golden.npy")
except precision_client.ServiceError as error:
    print(error)
"""
    assert "on this machine" in python(script, server.address).stdout
    assert server.metric("checks_total", verdict="error") == 0


def test_loopback_is_reached_directly_and_another_failure_names_the_proxy(server):
    proxy = f"127.0.0.1:{free_port()}"
    env = {"no_proxy": "", "no_grpc_proxy": "", "grpc_proxy": f"http://me:secret@{proxy}"}
    server.cli(*CHECK, "--retries", 0, env=env)
    script = "import sys, precision_client as p; p.assert_close(1, 1, server=sys.argv[1])"
    env_with_path = env | {"PYTHONPATH": ROOT / "client/python"}
    run(sys.executable, "-c", script, server.address, env=env_with_path)
    # The name is only ever told to the proxy, which is not there.
    said = cli(*CHECK, "--server", "farm.invalid:1", "--retries", 0, env=env, expect=3).stderr
    assert f"proxy {proxy}" in said
    assert "secret" not in said


def test_a_log_that_nobody_reads_stops_no_check():
    address = f"127.0.0.1:{free_port()}"
    command = [BIN / "precisiond", "--listen", address, "--http", "127.0.0.1:0"]
    with (
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process,
        contextlib.ExitStack() as stack,
    ):
        stack.callback(process.kill)
        client = stack.enter_context(Client(address, timeout=60, retries=10))
        for _ in range(4500):
            assert client.check(1, 1, case_name="x" * 1000).passed
        for _ in range(3000):
            process.stderr.readline()
        client.check(1, 1)
        process.terminate()
        assert "dropped_lines" in process.stderr.read()
