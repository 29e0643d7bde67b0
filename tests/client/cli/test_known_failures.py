"""A manifest's cases that are known to fail."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from support.programs import cli, free_port

pytestmark = pytest.mark.usefixtures("files")

REASON = "<b>tail loop\x1b[31m"


def case(name, actual, **more):
    return {"case": name, "actual": f"{actual}.npy", "golden": "golden.npy"} | more


def check(cases, *flags, **options):
    return cli("check", "--manifest", "-", *flags, input=json.dumps(cases), **options).stdout


def test_they_are_counted_apart_and_one_that_passes_is_pointed_out(way):
    Path("kernel.log").write_text("Bus error")
    cases = [
        case("fine", "good"),
        case("wrong", "bad", known_failure=REASON),
        {"case": "dies", "crashed": "kernel.log", "known_failure": "too large"},
        case("mended", "good", known_failure="was wrong"),
    ]
    lines = check(cases, *way, "--junit", "out.xml", "--html", "out.html").splitlines()
    assert [line.split(":")[0] for line in lines[:4]] == [
        "PASS fine",
        "KNOWN wrong",
        "KNOWN dies",
        "PASS mended",
    ]
    assert lines[1].endswith("(known: <b>tail loop\\x1b[31m)")
    assert lines[3].endswith("(but it is known to fail: was wrong)")
    assert lines[-2:] == [
        "4 cases: 2 passed, 0 failed, 0 had bad input, 0 got no answer, 2 known failures",
        "warning: 1 known failure passed, so remove known_failure from: mended",
    ]
    suite = ElementTree.parse("out.xml").find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "skipped")] == ["4", "0", "2"]
    skipped = suite.find("testcase[@name='dies']/skipped")
    assert skipped.attrib == {"type": "known_failure", "message": "too large"}
    assert "was wrong" in suite.find("testcase[@name='mended']/system-err").text
    page = Path("out.html").read_text().replace("<wbr>", "")
    assert "<summary>2 known failures</summary>" in page
    assert "<summary>1 pass</summary>" in page
    assert "(known: &#60;b&#62;tail loop" in page
    said = json.loads(check(cases, *way, "--json"))
    assert [bool(one.get("expected")) for one in said["reports"]] == [False, True, True, False]
    assert [one["reason"] for one in said["known_failures"]] == [REASON, "too large"]
    assert said["unexpected_passes"] == [{"index": 3, "case": "mended", "reason": "was wrong"}]


def test_no_other_trouble_is_excused():
    known = case("known", "bad", known_failure="why")
    assert "1 failed" in check([known, case("new", "bad", known_failure=False)], expect=1)
    assert "1 case: 0 passed, 0 failed, 1 had" in check([known | {"actual": "gone"}], expect=2)
    nowhere = ("--server", f"127.0.0.1:{free_port()}", "--retries", 0)
    assert check([known], *nowhere, expect=3).endswith("1 got no answer\n")
    for reason in (True, " ", 3):
        assert "gives the reason" in check([known | {"known_failure": reason}], expect=2)
    # One output fails, and the other cannot be read.
    for folder, file in (("actual", "bad.npy"), ("golden", "golden.npy")):
        Path(folder).mkdir()
        for name in "ab":
            np.save(f"{folder}/{name}.npy", np.load(file))
    Path("actual/b.npy").write_bytes(Path("bad.npy").read_bytes()[:200])
    assert "KNOWN" not in check([known | {"actual": "actual", "golden": "golden"}], expect=2)


def test_they_fail_no_run_and_no_gate_and_excuse_no_case_with_their_request_id(server):
    def build(name, *cases, expect=0):
        subject = ("--project", "p", "--build", name, "--run-id", name, "--request-id", name)
        check(cases, "--server", server.address, "--jobs", 1, *subject, expect=expect)
        gate = server.json("compare", "build=base", f"build={name}", expect=expect)
        failing = [change["case_name"] for change in gate["newly_failing"]]
        return server.json("history", "run", name)["verdict"], failing

    known = case("b", "bad", known_failure="why")
    build("base", case("a", "good"))
    assert build("known", case("a", "good"), known) == ("VERDICT_PASS", [])
    assert build("both", case("a", "bad"), known, expect=1) == ("VERDICT_FAIL", ["a"])
    (stored,) = server.reports("--build", "known", "--case", "b")
    assert (stored["expected"], stored["subject"]["labels"]) == (True, {"known_failure": "why"})


def test_a_server_with_no_history_has_nothing_to_mark(serve):
    said = check([case("a", "bad", known_failure="why")], "--server", serve().address)
    assert said.startswith("KNOWN a")
    assert "note" not in said
