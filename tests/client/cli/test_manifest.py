"""Many cases in one command, with their summary, JUnit file and page."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from support.programs import cli

pytestmark = pytest.mark.usefixtures("files")

HOSTILE = "<b>&\"'\x1b[31m\n矩阵"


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


CASES = [{"actual": f"{name}.npy", "golden": "golden.npy"} for name in ("good", "bad", "gone")]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (json.dumps(CASES), 1),
        (json.dumps(CASES, indent=2), 10),
        ("\n".join(json.dumps(case, indent=2) for case in CASES), 9),
    ],
    ids=["array", "indented array", "indented objects"],
)
def test_a_manifest_may_be_one_array_or_be_indented(text, line):
    said = cli("check", "--manifest", "-", input=text, expect=2).stdout
    assert "3 cases: 1 passed, 1 failed, 1 had bad input" in said
    assert re.search(rf"line {line}: actual: .*gone.npy", said)


def test_an_array_that_was_cut_short_is_one_error():
    said = cli("check", "--manifest", "-", input=json.dumps(CASES, indent=2)[:-2], expect=2).stdout
    assert "0 passed, 0 failed, 1 had bad input" in said
    assert "unexpected end of input" in said


def test_an_empty_manifest_does_not_pass():
    assert "no case" in cli("check", "--manifest", "-", input="\n", expect=2).stderr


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


def test_a_page_of_many_cases_says_what_it_leaves_out():
    np.save("one.npy", np.ones(1))
    np.save("two.npy", np.full(1, 2.0))
    cases = [
        {"actual": "two.npy" if i % 40 == 0 else "one.npy", "golden": "one.npy"}
        for i in range(6000)
    ]
    Path("cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    cli("check", "--manifest", "cases.jsonl", "--html", "page.html", expect=1)
    page = Path("page.html").read_text()
    assert len(page) < 2 << 20
    assert (
        "Only the first 100 of 6000 cases have their details here, and each list stops at" in page
    )
    assert set(re.findall(r'href="#(.*?)"', page)) <= set(re.findall(r' id="(.*?)"', page))


def test_each_line_names_the_op_and_the_device():
    subjects = ({"op": "add", "device": "npu"}, {"op": "mul"}, {"device": "gpu"})
    cases = [case | subject for case, subject in zip(CASES, subjects, strict=True)] + [CASES[0]]
    flags = ("--manifest", "-", "--html", "out.html")
    text = cli("check", *flags, input=json.dumps(cases), expect=2).stdout
    titles = ["good.npy (add on npu)", "bad.npy (mul)", "gone.npy (on gpu)", "good.npy"]
    assert re.findall(r"^[A-Z]+ ([^:\n]*)", text, re.M) == titles
    assert all(title in Path("out.html").read_text() for title in titles)
