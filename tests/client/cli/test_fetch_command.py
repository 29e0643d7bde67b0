"""Keeping a failure's tensors, and repeating its check."""

import contextlib
import json
import shlex
from pathlib import Path

import numpy as np
import pytest

from precision_client import Client
from support.programs import cli
from support.team import GOLDEN

pytestmark = pytest.mark.usefixtures("files")


def repeated(server, report_id):
    """The results of each command that `fetch` prints."""
    commands = server.cli("fetch", report_id).stdout.splitlines()
    return [json.loads(cli(*shlex.split(line)[1:], "--json", expect=1).stdout) for line in commands]


def test_a_kept_failure_is_fetched_and_repeated(farm):
    server, _ = farm
    np.load("bad.npy").tofile("it's raw.bin")
    np.save("mask.npy", np.arange(500) != 497)
    flags = ("--dtype", "f16", "--shape", "300,500", "--mask", "mask.npy", "--keep-failures")
    team = {"PRECISION_STANDARD": "roundoff"}
    report = server.json("check", "it's raw.bin", "golden.npy", *flags, expect=1, env=team)
    (again,) = repeated(server, report["report_id"])
    assert again["results"][0] | {"inputs": 0} == report["results"][0] | {"inputs": 0}
    assert "precision fetch" in server.get(f"/report?id={report['report_id']}")[1]
    passed = server.json("check", "good.npy", "golden.npy", "--keep-failures")
    assert "no tensors were kept" in server.cli("fetch", passed["report_id"], expect=2).stderr

    good, bad, golden = (np.load(f"{name}.npy") for name in ("good", "bad", "golden"))
    outputs = {"../first": good, "second": bad, "third": bad}
    with Client(server.address, keep_failures=True) as client:
        several = client.check(outputs, dict.fromkeys(outputs, golden))
        model = client.check(outputs, dict.fromkeys(outputs, golden), standard="layers")
    summaries = [one["results"][0]["summary"] for one in repeated(server, several.proto.report_id)]
    assert summaries == [result.summary for result in several.results[1:]]
    (again,) = repeated(server, model.proto.report_id)
    assert again["divergence"]["output"] == "1_second"


@pytest.mark.parametrize("standard", ["allclose", "layers"])
def test_python_keeps_a_failure_beside_an_output_with_bad_input(serve, standard):
    server = serve("--state-dir", "state")
    actual = {"unreadable": object(), "wrong": np.load("bad.npy")}
    golden = dict.fromkeys(actual, np.load("golden.npy"))
    with Client(server.address, keep_failures=True) as client:
        report = client.check(actual, golden, standard=standard, keep_going=True)
    (again,) = repeated(server, report.proto.report_id)
    assert [result["verdict"] for result in again["results"]] == ["VERDICT_FAIL"]


def test_fetching_needs_the_role_read_and_a_full_store_costs_no_verdict(serve):
    Path("tokens").write_text("submit s\nread r\n")
    server = serve("--token-file", "tokens", "--state-dir", "state", "--max-golden-bytes", "1MiB")
    np.save("large.npy", np.ones(1 << 20))

    def check(actual):
        words = ("check", actual, "golden.npy", "--keep-failures")
        return server.json(*words, expect=1, env={"PRECISION_TOKEN": "s"})

    report_id = check("bad.npy")["report_id"]
    server.cli("fetch", report_id, expect=3, env={"PRECISION_TOKEN": "s"})
    server.cli("fetch", report_id, "--output", "here", env={"PRECISION_TOKEN": "r"})
    assert Path("here/actual.npy").read_bytes() == Path("bad.npy").read_bytes()
    assert "the tensors were not kept" in check("large.npy")["notes"][0]
    assert server.get("/", headers={"Authorization": "Basic eDpz"})[0] == 401


@pytest.mark.parametrize("standard", ["allclose", "layers"])
def test_fetch_says_that_an_output_was_missing(server, standard):
    golden = dict.fromkeys("abc", GOLDEN)
    with contextlib.closing(Client(server.address, keep_failures=True)) as client:
        report = client.check(dict.fromkeys("ac", GOLDEN), golden, standard=standard)
    assert 'lacks "b"' in server.cli("fetch", report.proto.report_id, expect=2).stderr
