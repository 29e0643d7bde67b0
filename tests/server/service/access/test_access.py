import base64
import re
import shutil
from pathlib import Path

import grpc
import pytest

from precision_client import Client, ServiceError
from support.calls import SERVING, channel_to, health
from support.certificates import Authority
from support.programs import BIN, ROOT, fetch, run, wait_for

pytestmark = pytest.mark.usefixtures("files")

CHECK = ("check", "good.npy", "golden.npy", "--retries", 0)


def every_method():
    for proto in (ROOT / "proto/precision/v1").glob("*.proto"):
        service = re.search(r"^service (\w+)", proto.read_text(), re.M)[1]
        for method in re.findall(r"^  rpc (\w+)", proto.read_text(), re.M):
            yield f"/precision.v1.{service}/{method}"
    yield "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"


@pytest.fixture
def guarded(serve, files):
    Path("tokens").write_text("# Roles first.\r\nread secret-r\r\nsubmit secret-s\r\n")
    return serve("--token-file", "tokens", "--state-dir", "state")


def test_tokens_cover_every_rpc_but_health(guarded):
    def refused(token):
        names = {}
        metadata = [("authorization", f"Bearer {token}")] if token else []
        for method in every_method():
            call = channel.stream_stream(method)(iter([b""]), metadata=metadata)
            try:
                list(call)
            except grpc.RpcError as error:
                if error.code().name in ("UNAUTHENTICATED", "PERMISSION_DENIED"):
                    names[method.split("/")[-1]] = error.code().name
        return names

    everything = {method.split("/")[-1] for method in every_method()}
    writes = {"Check", "CheckStream", "Lane", "FindMissingGoldens", "UploadGolden"}
    writes |= {"AcceptDrifts", "UndoAccept", "ExpectFailures", "RecordSearch", "KeepTensors"}
    with channel_to(guarded.address) as channel:
        assert health(channel) == SERVING
        for token in ("", "secret-x", "secret-"):
            assert refused(token) == dict.fromkeys(everything, "UNAUTHENTICATED")
        assert refused("secret-r") == dict.fromkeys(writes, "PERMISSION_DENIED")
        either = {"GetCapabilities", "ServerReflectionInfo"}
        assert set(refused("secret-s")) == everything - writes - either
    guarded.stop()
    assert "secret" not in guarded.log


def test_tokens_cover_pages_and_metrics(guarded):
    basic = "Basic " + base64.b64encode(b"anyone:secret-r").decode()
    headers = ("", "Bearer secret-s", "Bearer secret-r", basic)
    for path in ("/", "/metrics", "/reports", "/series"):
        statuses = [guarded.get(path, headers={"Authorization": one})[0] for one in headers]
        assert statuses == [401, 403, 200, 200]
    assert guarded.get("/healthz")[0] == guarded.get("/readyz")[0] == 200


def test_tokens_reload_and_a_refusal_is_no_verdict(guarded):
    guarded.cli(*CHECK, env={"PRECISION_TOKEN": "secret-s"})
    guarded.cli(*CHECK, env={"PRECISION_TOKEN": "secret-r"}, expect=3)
    Path("tokens").write_text("secret-forgot-the-role")
    wait_for(lambda: "keeping the old credentials" in guarded.log)
    guarded.cli(*CHECK, env={"PRECISION_TOKEN": "secret-s"})
    Path("tokens").write_text("submit secret-new")
    wait_for(lambda: "credentials reloaded" in guarded.log)
    with Client(guarded.address, token="secret-new") as client:
        assert client.check(1, 1).passed
    with Client(guarded.address, token="secret-s") as client, pytest.raises(ServiceError):
        client.check(1, 1)
    guarded.stop()
    assert "secret" not in guarded.log


def test_tls_on_both_ports_with_a_new_certificate_and_no_restart(serve, files):
    old, new = Authority(files, "old"), Authority(files, "new")
    cert, key = old.issue("server")
    server = serve("--tls-cert", cert, "--tls-key", key)
    page = f"https://{server.http}/metrics"
    server.cli(*CHECK, "--tls-ca", old.cert)
    server.cli(*CHECK, "--tls-ca", new.cert, expect=3)
    server.cli(*CHECK, expect=3)
    assert (fetch(page, context=old.context())[0], server.get("/metrics")[0]) == (200, 0)
    for source, target in zip(new.issue("server"), (cert, key), strict=True):
        shutil.move(source, target)
    wait_for(lambda: server.cli(*CHECK, "--tls-ca", new.cert, expect=None).returncode == 0)
    wait_for(lambda: fetch(page, context=new.context())[0] == 200)


def test_mutual_tls(serve, files):
    ours, theirs = Authority(files, "ours"), Authority(files, "theirs")
    cert, key = ours.issue("server")
    server = serve("--tls-cert", cert, "--tls-key", key, "--tls-client-ca", ours.cert)
    page = f"https://{server.http}/metrics"
    for (cert, key), status in ((theirs.issue("client"), 3), (ours.issue("client"), 0)):
        server.cli(
            *CHECK, "--tls-ca", ours.cert, "--tls-cert", cert, "--tls-key", key, expect=status
        )
        assert (fetch(page, context=ours.context(cert, key))[0] == 200) == (status == 0)
    with Client(server.address, tls_ca=ours.cert, tls_cert=cert, tls_key=key) as client:
        assert client.check(1, 1).passed
    assert "certificate" in server.cli(*CHECK, "--tls-ca", ours.cert, expect=3).stderr
    assert fetch(page, context=ours.context())[0] == 401
    assert fetch(f"https://{server.http}/healthz", context=ours.context())[0] == 200
    credentials = grpc.ssl_channel_credentials(ours.cert.read_bytes())
    with grpc.secure_channel(server.address, credentials) as channel:
        assert health(channel) == SERVING


@pytest.mark.parametrize("flag", ["--listen", "--http"])
def test_beyond_loopback_needs_credentials(flag):
    # The data root stops it just after the check of addresses, before it could listen.
    command = (BIN / "precisiond", flag, "0.0.0.0:0", "--data-root", "absent")
    assert "--insecure" in run(*command, expect=1).stderr
    assert "data root" in run(*command, "--insecure", expect=1).stderr


def test_a_bad_setting_in_the_environment_is_not_ignored():
    done = run(BIN / "precisiond", env={"PRECISION_MAX_CHECKS": "many"}, expect=2)
    assert "--max-checks" in done.stderr
