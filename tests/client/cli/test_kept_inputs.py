"""Keeping the files that a failed kernel read, and fetching them."""

import hashlib
import json
import os
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from precision_client import Client
from precision_client.v1 import history_pb2
from support.calls import channel_to
from support.programs import cli

pytestmark = pytest.mark.usefixtures("files")

FAILURE = ("check", "bad.npy", "golden.npy", "--keep-failures")


def write(*names):
    """Each file holds its own name."""
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(os.fsencode(name))


def fetched(server, report_id, **options):
    """What each input file holds, by its name."""
    server.cli("fetch", report_id, **options)
    folder = Path(f"report-{report_id}/inputs")
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): os.fsdecode(path.read_bytes()) for path in files}


@pytest.fixture(params=["command line", "Python"])
def keep(request):
    """Gives the id and the notes of a failed check that has these input files."""

    def by_command(server, *inputs):
        report = server.json(*FAILURE, *(f"--input={path}" for path in inputs), expect=1)
        return report["report_id"], report.get("notes", [])

    def by_python(server, *inputs):
        with Client(server.address, keep_failures=True) as client:
            report = client.check("bad.npy", "golden.npy", inputs=inputs).proto
        return report.report_id, list(report.notes)

    return by_python if request.param == "Python" else by_command


def test_input_files_come_back_under_their_names_after_a_restart(serve, keep):
    names = ("x.bin", "a/x.bin", "weights/0/w", "weights/it's \udcff")
    write(*names)
    Path("empty").touch()
    server = serve("--state-dir", "state")
    report_id, notes = keep(server, "./x.bin", Path("a/x.bin").resolve(), "weights/", "empty")
    server.kill()
    server = serve("--state-dir", "state")
    assert fetched(server, report_id) == {name: name for name in names} | {"empty": ""}
    assert not notes
    (command,) = server.cli("fetch", report_id).stdout.splitlines()
    cli(*shlex.split(command)[1:], expect=1)
    assert f"report-{report_id}/inputs/x.bin" in server.json("fetch", report_id)["inputs"]
    assert "input files were kept" in server.get(f"/report?id={report_id}")[1]


def test_names_start_higher_up_if_a_file_lies_outside(server, keep, monkeypatch):
    write("data/x", "run/x")
    for name in ("bad.npy", "golden.npy"):
        shutil.copy(name, "run")
    monkeypatch.chdir("run")
    report_id, _ = keep(server, "../data/x", "x")
    assert fetched(server, report_id) == {"data/x": "data/x", "run/x": "run/x"}


def test_a_file_that_cannot_be_kept_stops_no_other(serve, keep):
    server = serve("--state-dir", "state", "--max-golden-bytes", "1MiB")
    write("small")
    Path("large").write_bytes(bytes(2 << 20))
    report_id, (note,) = keep(server, "gone", "large", "small")
    assert note.startswith("2 of 3 input files could not be kept: gone: ")
    assert fetched(server, report_id) == {"small": "small"}
    assert "large could not be kept" in server.cli("fetch", report_id).stderr

    np.save("bad.npy", np.ones(1 << 20))
    report_id, (note,) = keep(server, "small")
    assert note.startswith("the tensors were not kept")
    assert fetched(server, report_id) == {"small": "small"}


def test_input_files_are_evicted_like_goldens(serve):
    server = serve("--state-dir", "state", "--max-golden-bytes", "1MiB")
    random, reports = np.random.default_rng(1), []
    for _ in range(2):
        Path("x").write_bytes(random.bytes(700 << 10))
        flags = ("--crashed", "/dev/null", "--input", "x", "--keep-failures")
        reports.append(server.json("check", *flags, expect=1)["report_id"])
    assert "no longer in the store" in server.get(f"/report?id={reports[0]}")[1]
    server.cli("fetch", reports[0], "--output", "old", expect=2)
    assert not Path("old/inputs/x").exists()
    server.cli("fetch", reports[1], "--output", "new")
    assert Path("new/inputs/x").read_bytes() == Path("x").read_bytes()


@pytest.mark.parametrize("paths", [(), ("--server-paths",)])
def test_a_manifest_keeps_the_inputs_of_its_failures_alone(server, paths):
    write("farm/in/a", "farm/in/b", "farm/in/c", "farm/log")
    golden = {"golden": "../golden.npy", "standard": "roundoff"}
    cases = [
        golden | {"actual": "../good.npy", "inputs": ["in/a"]},
        golden | {"actual": "../bad.npy", "inputs": ["in/b"]},
        golden | {"crashed": "log", "inputs": ["in/b", "in/c"]},
        {"crashed": "log"},
    ]
    Path("farm/cases").write_text(json.dumps(cases))
    flags = ("--manifest", "farm/cases", "--keep-failures", *paths)
    passed, failed, crashed, bare = (
        report["report_id"] for report in server.json("check", *flags, expect=1)["reports"]
    )
    server.cli("fetch", passed, expect=2)
    assert fetched(server, failed) == {"in/b": "farm/in/b"}
    assert fetched(server, crashed) == {"in/b": "farm/in/b", "in/c": "farm/in/c"}
    assert "no file was kept" in server.cli("fetch", bare, expect=2).stderr

    command = shlex.split(server.cli("fetch", crashed).stdout)[1:]
    shutil.copy("good.npy", command[1])
    assert "passes roundoff" in cli(*command).stdout


def test_a_crash_keeps_each_golden(server):
    golden = np.load("golden.npy")
    for rank in range(2):
        np.save(f"golden{rank}.npy", golden + rank)
    flags = ("--crashed", "/dev/null", "--ranks", 2, "--keep-failures")
    reports = [server.json("check", "golden{rank}.npy", *flags, expect=1)["report_id"]]
    with Client(server.address, keep_failures=True) as client:
        report = client.check(None, {"y": golden, "z": golden + 1}, crashed="hung")
        reports.append(report.proto.report_id)
    for report_id in reports:
        first, second = map(shlex.split, server.json("fetch", report_id)["commands"])
        assert (np.load(second[3]) == golden + 1).all()
        shutil.copy("good.npy", first[2])
        cli(*first[1:])


def test_the_inputs_of_a_missing_output_are_fetched(server):
    write("x")
    with Client(server.address, keep_failures=True) as client:
        report = client.check({"a": 1}, {"a": 1, "b": 2}, inputs=["x"])
    assert fetched(server, report.proto.report_id) == {"x": "x"}
    assert 'lacks "b"' in server.cli("fetch", report.proto.report_id).stderr


@pytest.mark.parametrize("name", ["../../out", "a/../../../out", "{}/out", "..\0/out", "", "a/"])
def test_fetch_refuses_a_name_that_leads_outside(server, client, name, tmp_path):
    write("x")
    server.cli(*FAILURE, "--input", "x", expect=1)
    report_id = client.check(None, None, crashed="").proto.report_id
    file = {"name": name.format(tmp_path).encode(), "sha256": hashlib.sha256(b"x").hexdigest()}
    kept = history_pb2.KeptTensors(report_id=report_id, request={"input_files": [file]})
    with channel_to(server.address) as channel:
        channel.unary_unary("/precision.v1.HistoryService/KeepTensors")(kept.SerializeToString())
    assert "outside its folder" in server.cli("fetch", report_id, expect=2).stderr
    assert not Path("out").exists()


def test_fetch_writes_through_no_link(server):
    write("a/x", "outside/x")
    report_id = server.json(*FAILURE, "--input", "a/x", expect=1)["report_id"]
    Path("one/inputs").mkdir(parents=True)
    Path("one/inputs/a").symlink_to("../../outside")
    assert "it is a link" in server.cli("fetch", report_id, "--output", "one", expect=2).stderr
    Path("two/inputs/a").mkdir(parents=True)
    Path("two/inputs/a/x").symlink_to("../../../outside/x")
    server.cli("fetch", report_id, "--output", "two")
    assert [Path(one, "x").read_text() for one in ("two/inputs/a", "outside")] == [
        "a/x",
        "outside/x",
    ]
