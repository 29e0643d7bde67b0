"""precision search."""

import json
import shlex
import sys

import pytest

from support.programs import cli
from support.scaling import executable, script

pytestmark = pytest.mark.usefixtures("engine")

SOURCE = """
import os, sys
import numpy as np
print("{")
def reference(x): return 2 * x
def random(x): return x * np.nan
def leaves(x): sys.exit(0)
def inputs(draw):
    return draw.floats("x", (draw.size("rows", 1, 20), draw.size("width", 1, 300)), "f4")
def right(x): print("}"); return x + x
def near(x): return x * 2.001
def odd(x): return x * (2 + len(x) % 2)
def two(x): return x * (2 + (len(x) % 2 or x.shape[1] > 128))
def dies(x): return os._exit(0) if len(x) == 1 else 2 * x
"""
USUAL = ("--reference", "k.py:reference", "--inputs", "k.py:inputs")
FILES = ("--input", "x=in/x.bin", "--output", "out/y.bin")


@pytest.fixture
def search(tmp_path):
    (tmp_path / "k.py").write_text(SOURCE)

    def run(*words, **options):
        env = {"PRECISION_PYTHON": sys.executable}
        return cli("search", *USUAL, *words, cwd=tmp_path, env=env, **options)

    return run


def test_a_pass_and_a_finding_as_text_and_as_json(search):
    assert search("k.py:right", "--trials", 20).stdout.startswith("right passed 20 trials")
    passed = json.loads(search("k.py:right", "--trials", 20, "--json").stdout)
    assert (passed["verdict"], passed["findings"], passed["coverage"]["trials"]) == ("pass", [], 20)
    assert search("k.py:odd", expect=1).stdout.startswith("odd is wrong when rows is odd")
    failed = json.loads(search("k.py:odd", "--json", expect=1).stdout)
    (finding,) = failed["findings"]
    assert (failed["verdict"], finding["kind"]) == ("fail", "mismatch")
    assert finding["condition"].startswith("odd is wrong when rows is odd")
    assert finding["report"]["verdict"] == "VERDICT_FAIL"
    search("k.py:odd", "--replay", finding["replay"], expect=1)
    search("k.py:right", "--replay", finding["replay"])


def test_further_findings_and_known_ones(search):
    def found(*words, expect=1):
        return json.loads(search("k.py:two", "--json", *words, expect=expect).stdout)

    one, other = (finding["replay"] for finding in found()["findings"])
    assert len(found("--findings", 1)["findings"]) == 1
    assert len(found("--known", one, "--always", other, "--trials", 1)["findings"]) == 1
    known = found("--known", one, "--known", other, expect=0)["coverage"]["known"]
    assert [(entry["replay"], entry["trials"] > 1) for entry in known] == [
        (one, True),
        (other, True),
    ]


def test_the_standard_and_its_parameters(search):
    search("k.py:near", "--trials", 5, expect=1)
    search("k.py:near", "--trials", 5, "--standard", "allclose", "--set", "rtol=2^-8")


@pytest.mark.parametrize(
    ("words", "verdict", "said"),
    [
        (("k.py:nothing",), "error", 'nothing named "nothing"'),
        (("k.py",), "error", "must be FILE.py:NAME"),
        ((), "error", "needs KERNEL"),
        (("k.py:right", "--run", "true", *FILES), "error", "--run takes no KERNEL"),
        (("k.py:right", "--problem", "k.py"), "error", "--problem takes no --reference"),
        (("k.py:right", "--jobs", 2), "error", "jobs is for a kernel that is a Program"),
        (("--run", "true", *FILES, "--gradients"), "error", "gradients is not for a program"),
        (("k.py:right", "--reference", "k.py:leaves"), "error", "SystemExit(0)"),
        (("k.py:right", "--reference", "k.py:random"), "inconclusive", "no conclusion"),
    ],
)
def test_what_is_no_verdict_exits_with_2(search, words, verdict, said):
    done = search(*words, "--json", expect=2)
    assert json.loads(done.stdout)["verdict"] == verdict
    assert said in done.stderr


def test_a_device_that_cannot_be_reached_exits_with_3(search, tmp_path):
    done = search("--run", script(tmp_path, "exit 255"), *FILES, "--json", expect=3)
    assert json.loads(done.stdout)["verdict"] == "unreachable"


def test_a_search_is_recorded_under_its_subject(search, server):
    def build(name, *words, **options):
        subject = ("--project", "p", "--device", "npu", "--case", "c", "--op", "twice")
        search(*words, "--server", server.address, "--build", name, *subject, **options)

    build("a", "k.py:right", "--trials", 9)
    build("b", "k.py:dies", "--time-limit", 0, expect=1)
    build(
        "c", "--run", f"{executable()} tail {{rows}} {{width}}", *FILES, "--label", "k=v", expect=1
    )
    reports = server.reports()[::-1]
    assert [one["verdict"][8:] for one in reports] == ["PASS", "FAIL", "FAIL"]
    subjects = [one["subject"] for one in reports]
    assert {(one["project"], one["device"], one["case_name"], one["op"]) for one in subjects} == {
        ("p", "npu", "c", "twice")
    }
    (crash,), (tail,) = (one["search"]["findings"] for one in reports[1:])
    assert crash["condition"].startswith("dies crashes")
    assert subjects[2]["labels"] == {"k": "v"}
    program, command, *words = shlex.split(tail["command"])
    assert (program, command) == ("precision", "search")
    assert tail["replay"] in search(*words, expect=1).stdout
    assert len(server.reports()) == 3
    server.cli("compare", "build=a", "build=b", expect=1)
