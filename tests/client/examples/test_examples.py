"""The examples in other languages, each against a real server."""

import json
import re
import shutil
from pathlib import Path

import pytest
from grpc import StatusCode

from precision_client import __version__
from support.certificates import Authority
from support.cut_reply import ENDINGS, cutting_first_reply
from support.front import front_of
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


def test_each_status_that_the_manual_says_to_retry_is_retried_under_one_id(example, server, files):
    rows = re.findall(r"^\| (.*) \| .*Retry\. \|$", (ROOT / "docs/api.md").read_text(), re.M)
    errors = [StatusCode[name] for name in re.findall(r"\w+", " ".join(rows))]
    assert len(errors) == 4
    with front_of(server, __version__, errors) as (address, called):
        run(*example, address, "good.npy", "golden.npy")
    assert len(called) == 5
    assert len(server.reports()) == 1


@pytest.mark.parametrize(
    ("error", "status"), [(StatusCode.INVALID_ARGUMENT, 2), (StatusCode.PERMISSION_DENIED, 3)]
)
def test_no_other_is(example, server, files, error, status):
    with front_of(server, __version__, [error]) as (address, called):
        run(*example, address, "good.npy", "golden.npy", expect=status)
    assert len(called) == 1


# grpcurl's first reply is that of reflection, through which it also refuses an unknown field.
with_protos = pytest.mark.parametrize("example", ["node", "go"], indirect=True)


@with_protos
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_reply_that_a_proxy_cuts_short_is_retried(example, server, files, ending):
    with cutting_first_reply(server.address, ending) as address:
        run(*example, address, "good.npy", "golden.npy")
    assert len(server.reports()) == 1


@with_protos
def test_a_server_that_is_older_than_the_protos_is_refused(example, server, files):
    minor = int(__version__.split(".")[1])
    for version, status in ((None, 3), (f"0.{minor - 1}.9", 3), (f"0.{minor}0.0", 0), ("1.0.0", 0)):
        with front_of(server, version) as (address, _):
            said = run(*example, address, "good.npy", "golden.npy", expect=status).stderr
        assert ("upgrade the server first" in said) == bool(status)


def test_a_folder_is_bad_input_and_is_sent_once(example, server, files):
    with front_of(server, __version__) as (address, called):
        run(*example, address, ".", "golden.npy", expect=2)
    assert len(called) == 1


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
