import json
import os
import pty
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from support.programs import BIN, ROOT, cli, free_port, run

pytestmark = pytest.mark.usefixtures("files")

HOSTILE = "<b>&\"'\x1b[31m\n矩阵"


def test_a_failure_says_what_to_fix():
    text = cli("check", "bad.npy", "golden.npy", expect=1).stdout
    for part in ("FAIL", "broken: mismatches", "limit 0", "likely cause: tail", "[0, 496]", "...#"):
        assert part in text
    assert "\x1b" not in text


def test_a_terminal_gets_colour():
    reader, writer = pty.openpty()
    command = f"{BIN}/precision check good.npy golden.npy >/dev/fd/{writer}"
    run("sh", "-c", command, pass_fds=[writer], env={"TERM": "xterm", "NO_COLOR": ""})
    assert b"\x1b[1;32mPASS" in os.read(reader, 1000)


def test_bad_input_and_outages_have_their_own_status():
    assert "absent.npy" in cli("check", "absent.npy", "golden.npy", expect=2).stderr
    assert "--bogus" in cli("check", "good.npy", "golden.npy", "--bogus", expect=2).stderr
    down = ("--server", f"127.0.0.1:{free_port()}", "--retries", 1)
    assert "no answer" in cli("check", "bad.npy", "golden.npy", *down, expect=3).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_manifest_goes_on_past_bad_cases(encoding):
    cases = [{"actual": f"{name}.npy", "golden": "golden.npy"} for name in ("good", "gone", "bad")]
    cases[2]["case"] = HOSTILE
    lines = [*map(json.dumps, cases), "", "{broken", json.dumps(cases[0] | {"set": {"atol": 1}})]
    Path("cases.jsonl").write_text("\n".join(lines), encoding, newline="\r\n")
    flags = ("--manifest", "cases.jsonl", "--junit", "out.xml", "--html", "out.html")
    text = cli("check", *flags, expect=2).stdout
    assert "5 cases: 2 passed, 1 failed, 2 had bad input" in text
    assert "line 5: it is not JSON" in text
    assert "\x1b" not in text
    suite = ElementTree.parse("out.xml").find("testsuite")
    assert [case[0].tag for case in suite] == [
        "system-out",
        "error",
        "failure",
        "error",
        "system-out",
    ]
    assert suite[2].get("name") == "<b>&\"'\\x1b[31m\\n矩阵"
    assert "<b>&" not in Path("out.html").read_text()


def test_an_empty_manifest_does_not_pass():
    assert "no case" in cli("check", "--manifest", "-", input="\n", expect=2).stderr


def test_folders_are_matched_by_name_with_failures_first():
    layout = {"out/a": "good", "out/z": "bad", "out/extra": "good"}
    for name, source in (layout | dict.fromkeys(("ref/a", "ref/z", "ref/lost"), "golden")).items():
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(f"{source}.npy", f"{name}.npy")
    lines = cli("check", "out", "ref", expect=1).stdout.splitlines()
    assert lines[0] == "FAIL 2 of 4 outputs failed"
    assert [line.split()[1] for line in lines[2:6]] == ["z", "lost", "a", "extra"]


def test_every_rank_counts():
    for rank, name in enumerate(("good", "bad", "good")):
        shutil.copy(f"{name}.npy", f"y{rank}.npy")
    done = cli("check", "y{rank}.npy", "golden.npy", "--ranks", 3, "--json", expect=1)
    verdicts = [result["verdict"] for result in json.loads(done.stdout)["results"]]
    assert verdicts == ["VERDICT_PASS", "VERDICT_FAIL", "VERDICT_PASS"]


def test_a_name_that_is_not_utf8_works_every_way(server):
    name = os.fsdecode(b"caf\xe9.npy")
    shutil.copy("good.npy", name)
    for way in ([], ["--server-paths"]):
        assert "PASS" in server.cli("check", name, "golden.npy", "--case", name, *way).stdout


def test_inspect():
    np.savez_compressed("two.npz", x=np.float16([1, np.nan, -2]), n=np.int64([[2**63 - 1]]))
    x, n = json.loads(cli("inspect", "two.npz", "--json").stdout)["tensors"]
    assert (x["dtype"], x["min"], x["max"], x["nan_count"]) == ("float16", "-2", "1", 1)
    assert (n["shape"], n["max"]) == ([1, 1], str(2**63 - 1))


def test_generate():
    def generate(dtype, seed=0):
        cli("generate", "x.npy", "--dtype", dtype, "--shape", "200,100", "--seed", seed)
        return np.load("x.npy").astype(np.float64)

    integers = generate("int32")
    assert (integers.shape, integers.min(), integers.max()) == ((200, 100), -100, 99)
    assert generate("float16").std() == pytest.approx(0.1, rel=0.03)
    assert generate("float32").std() == pytest.approx(1, rel=0.03)
    assert (generate("int32") == integers).all()
    assert (generate("int32", seed=1) != integers).any()


def test_completion():
    script = f"""eval "$({BIN}/precision completion bash)"
        COMP_WORDS=(precision check --standard dou) COMP_CWORD=3; _precision; echo $COMPREPLY
        COMP_WORDS=(precision drift accept --ser) COMP_CWORD=3
        _precision; echo ${{COMPREPLY[@]}}"""
    assert run("bash", "-c", script).stdout.split() == ["double_benchmark", "--server", "--series"]


@pytest.mark.usefixtures("engine")
def test_the_demo_shows_a_diagnosis_and_finds_the_regression():
    text = run(sys.executable, ROOT / "scripts/demo.py", BIN).stdout
    assert "is wrong when k is over 64 and not a multiple of 4" in text
    assert "likely cause: tail" in text
    assert "first divergence: blocks.7.act" in text
    assert "FAIL branch=faster,build=r137 against branch=main,build=r136: 1 worse" in text
    (drift,) = [line.split() for line in text.splitlines() if " step " in line]
    assert {"matmul", "npu-b", "r123", "r124"} <= set(drift)


@pytest.mark.parametrize("way", ["local", "streamed", "--server-paths", "--store-goldens"])
def test_one_bad_file_costs_no_other_its_result(server, way):
    for folder, sources in (("out", ("good", "bad", "good", "good")), ("ref", ["golden"] * 4)):
        Path(folder).mkdir()
        for name, source in zip("abcd", sources, strict=True):
            shutil.copy(f"{source}.npy", f"{folder}/{name}.npy")
    os.truncate("out/c.npy", 1000)
    os.remove("out/d.npy")
    os.symlink("nowhere", "out/d.npy")
    flags = [] if way == "local" else ["--server", server.address, *[way] * way.startswith("-")]
    done = cli("check", "out", "ref", "--junit", "out.xml", *flags, expect=2)
    assert done.stdout.startswith("ERROR 1 of 4 outputs failed, and 2 had bad input")
    assert "c.npy" in done.stderr
    suite = ElementTree.parse("out.xml").find("testsuite")
    assert [case[0].tag for case in suite] == ["system-out", "failure", "error", "error"]
    if flags:
        assert server.metric("checks_total", verdict="error") == 1
        assert len(server.json("history", "show", server.reports()[0]["report_id"])["results"]) == 4


def test_criteria_by_output_from_a_flag_a_manifest_and_a_policy():
    np.savez("a.npz", out=np.load("good.npy"), lse=np.load("bad.npy"))
    np.savez("g.npz", out=np.load("golden.npy"), lse=np.load("golden.npy"))
    loose = {"standard": "allclose", "params": {"atol": 9}}
    Path("policy.json").write_text(
        json.dumps({"entries": [{"name": "n", "output": "l*", "criteria": loose}]})
    )
    cli("check", "a.npz", "g.npz", expect=1)
    cli("check", "a.npz", "g.npz", "--criteria", "lse:standard=allclose,atol=9")
    cli("check", "a.npz", "g.npz", "--criteria", "out:atol=9", expect=1)
    cli("check", "a.npz", "g.npz", "--policy", "policy.json")
    line = json.dumps({"actual": "a.npz", "golden": "g.npz", "criteria": {"lse": loose}})
    cli("check", "--manifest", "-", input=line)


def test_a_team_sets_its_default_standard():
    assert (
        "passes roundoff"
        in cli("check", "good.npy", "golden.npy", env={"PRECISION_STANDARD": "roundoff"}).stdout
    )


def test_a_blind_check_shows_in_the_summary_and_in_junit():
    line = json.dumps({"actual": "good.npy", "golden": "golden.npy", "set": {"atol": 9}}) + "\n"
    text = cli("check", "--manifest", "-", "--junit", "out.xml", input=3 * line).stdout
    assert "could pass in 3 of them: good.npy (zeros_would_pass)" in text.splitlines()[-1]
    suite = ElementTree.parse("out.xml").find("testsuite")
    cases = suite.findall("testcase")
    assert all("zeros_would_pass" in case.find("system-err").text for case in cases)
    assert len({case.get("name") for case in cases}) == 3
    assert suite.findall("testcase/properties") == []
    assert len(suite[0].findall("property")) == 3


def test_an_include_against_the_layers_is_rejected():
    for folder in ("server", "client", "include"):
        shutil.copytree(ROOT / folder, folder)
    run(ROOT / "scripts/check-layers", ".")
    for folder, header in (
        ("server/core/engine", '"server/core/check/checker.h"'),
        ("server/core/check", "<grpcpp/grpcpp.h>"),
        ("client/cpp", '"server/service/rpc/admission.h"'),
    ):
        Path(folder, "stray.h").write_text(f"#include {header}\n")
        assert f"{folder}/stray.h" in run(ROOT / "scripts/check-layers", ".", expect=1).stdout
        Path(folder, "stray.h").unlink()
    Path("server/service/history/stray.h").write_text("struct Point {\n};\n")
    assert "types: Point" in run(ROOT / "scripts/check-layers", ".", expect=1).stderr
