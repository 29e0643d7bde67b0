"""The examples in other languages, each against a real server."""

import json
import shutil
from pathlib import Path

import pytest

from support.certificates import Authority
from support.programs import ROOT, run

PROTOS = ROOT / "proto"


@pytest.fixture(scope="module", params=["node", "go", "shell"])
def example(request, tmp_path_factory):
    """The start of a command line that takes a server and two files."""
    workspace = tmp_path_factory.mktemp(request.param)
    folder = shutil.copytree(ROOT / "client/examples" / request.param, workspace / "src/example")
    if request.param == "node":
        run("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", cwd=folder)
        return ("node", folder / "check.mjs", PROTOS)
    if request.param == "shell":
        return (folder / "check.sh",)
    proto = "precision/v1/precision.proto"
    plugins = [f"--{name}_out=M{proto}=example/pb:.." for name in ("go", "go-grpc")]
    run("/usr/bin/protoc", "-I", PROTOS, *plugins, proto, cwd=folder)
    debian = {"GO111MODULE": "off", "GOPATH": f"{workspace}:/usr/share/gocode", "CGO_ENABLED": 0}
    assert run("gofmt", "-l", "main.go", cwd=folder).stdout == ""
    run("go", "build", "-o", "example", cwd=folder, env=debian)
    return (folder / "example",)


def test_verdicts_and_bad_input(example, server, files):
    assert "passes" in run(*example, server.address, "good.npy", "golden.npy").stdout
    assert "fails" in run(*example, server.address, "bad.npy", "golden.npy", expect=1).stdout
    run(*example, server.address, "gone.npy", "golden.npy", expect=2)
    verdicts = [report["verdict"] for report in server.reports() if report["request_id"]]
    assert verdicts == ["VERDICT_ERROR", "VERDICT_FAIL", "VERDICT_PASS"]


def test_tls_and_a_token(example, serve, files):
    authority = Authority(files, "ours")
    cert, key = authority.issue("server")
    Path("tokens").write_text("submit secret")
    server = serve("--tls-cert", cert, "--tls-key", key, "--token-file", "tokens")
    # Node.js takes no IP address as the name of a TLS server.
    command = (*example, server.address.replace("127.0.0.1", "localhost"), "good.npy", "golden.npy")
    run(*command, env={"PRECISION_TLS_CA": authority.cert, "PRECISION_TOKEN": "secret"})
    run(*command, env={"PRECISION_TLS_CA": authority.cert, "PRECISION_TOKEN": "wrong"}, expect=3)


def test_grpcurl_checks_typed_values_through_reflection(server):
    actual = {"dtype": "float16", "values": {"values": [1, 2, "NaN"]}}
    request = {"outputs": [{"actual": actual, "golden": {"values": {"values": [1, 2, 3]}}}]}
    method = "precision.v1.PrecisionService/Check"
    done = run("grpcurl", "-plaintext", "-d", json.dumps(request), server.address, method)
    assert json.loads(done.stdout)["verdict"] == "VERDICT_FAIL"
