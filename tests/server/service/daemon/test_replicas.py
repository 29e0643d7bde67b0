"""Two replicas that share PostgreSQL and a folder of goldens."""

import socket

import numpy as np
import pytest

from precision_client import Client
from support.calls import Load, Stream, channel_to
from support.cut_reply import ENDINGS, cutting_first_reply
from support.programs import CONDA, background, cli, free_port, wait_for

HAPROXY = """
defaults
  mode http
  timeout connect 5s
  timeout client 10m
  timeout server 10m
listen precision
  bind 127.0.0.1:{port} proto h2
  balance roundrobin
  option httpchk GET /readyz
"""


@pytest.fixture
def replicas(serve, postgres, tmp_path):
    flags = ("--database", postgres.new_database(), "--state-dir", tmp_path / "goldens")
    return [serve(*flags) for _ in range(2)]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize("store_goldens", [False, True])
@pytest.mark.skipif(bool(CONDA), reason="conda-forge has no HAProxy")
def test_behind_haproxy_one_dies_and_each_check_is_stored_once(replicas, tmp_path, store_goldens):
    port, config = free_port(), tmp_path / "haproxy.cfg"
    lines = [
        f"  server r{i} {one.address} proto h2 check port {one.http.split(':')[1]} check-proto h1"
        " inter 200ms\n"
        for i, one in enumerate(replicas)
    ]
    config.write_text(HAPROXY.format(port=port) + "".join(lines))
    with background("/usr/sbin/haproxy", "-f", config):
        wait_for(lambda: listens(port))
        with Load(f"127.0.0.1:{port}", threads=8, retries=20, store_goldens=store_goldens) as load:
            wait_for(lambda: min(one.metric("checks_total") for one in replicas) > 50)
            replicas[0].kill()
            before = len(load.acknowledged)
            wait_for(lambda: len(load.acknowledged) > before + 100)
    assert load.outages == 0
    stored = [(report["request_id"], report["report_id"]) for report in replicas[1].reports()]
    assert sorted(stored) == sorted((key, one.report_id) for key, one in load.acknowledged.items())


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("language", ["C++", "Python"])
def test_a_reply_that_a_proxy_ends_without_a_status_is_retried(serve, files, ending, language):
    server = serve("--state-dir", files / "state")
    with cutting_first_reply(server.address, ending) as address:
        if language == "C++":
            cli("check", "good.npy", "golden.npy", "--server", address)
        else:
            with Client(address) as client:
                assert client.check(np.load("good.npy"), np.load("golden.npy"))
    assert len(server.reports()) == 1


def test_clients_spread_over_addresses_and_goldens_are_shared(replicas, files):
    both = "ipv4:" + ",".join(one.address for one in replicas)
    with Client(both) as client:
        wait_for(lambda: client.check(1, 1) and all(one.metric("checks_total") for one in replicas))
    for one in replicas:
        one.cli("check", "good.npy", "golden.npy", "--store-goldens")
    assert sum(one.metric("rpcs_total", method="UploadGolden") for one in replicas) == 1
    replicas[0].kill()
    cli("check", "good.npy", "golden.npy", "--server", both)


def test_an_upload_outlasts_its_connections_age(serve):
    server = serve("--max-connection-seconds", 1)
    with channel_to(server.address) as channel:
        states = []
        stream = Stream(channel, 2).send("actual", b"12")
        wait_for(lambda: server.metric("active_checks") == 1)
        channel.subscribe(states.append)
        wait_for(lambda: any(state.name == "IDLE" for state in states))
        assert stream.send("golden", b"12").outcome() == 0
