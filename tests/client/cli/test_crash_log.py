"""A kernel that crashed, from `--crashed` and from a manifest."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.programs import cli

pytestmark = pytest.mark.usefixtures("files")

LOG = b"launching\n\x1b[31m<script>]]>\xff\x00\xc2\x9b\n::error::x\nSegmentation fault\n"
SHOWN = "launching\n\\x1b[31m<script>]]>\ufffd\\x00\\x9b\n::error::x\nSegmentation fault"


def result_of(*words, **options):
    (result,) = json.loads(cli("check", *words, "--json", expect=1, **options).stdout)["results"]
    return result


@pytest.mark.parametrize("paths", [(), ("golden.npy",), ("good.npy", "golden.npy"), ("no", "ne")])
def test_a_crash_fails_whatever_its_tensors(way, paths):
    Path("log").write_bytes(LOG)
    result = result_of(*paths, "--crashed", "log", *way)
    assert result["verdict"] == "VERDICT_FAIL"
    assert (result["summary"], result["crash_log"]) == ("crashed: Segmentation fault", SHOWN)


def test_the_log_is_harmless_text_in_every_report():
    Path("log").write_bytes(LOG)
    done = cli("check", "--crashed", "log", "--junit", "out.xml", "--html", "out.html", expect=1)
    lines = "".join(f"    | {line}\n" for line in SHOWN.split("\n"))
    assert done.stdout.startswith("FAIL kernel: crashed: Segmentation fault\n")
    assert done.stdout.endswith(lines)
    assert not done.stderr
    suite = ElementTree.parse("out.xml").find("testsuite")
    assert (suite.get("failures"), suite.get("errors")) == ("1", "0")
    failure = suite.find("testcase/failure")
    assert failure.get("type") == "crash"
    assert lines in failure.text
    page = Path("out.html").read_text()
    assert "launching\n\\x1b[31m&#60;script&#62;" in page
    assert "<script>" not in page


@pytest.mark.parametrize("count", [101, 6000, 100_000])
@pytest.mark.parametrize("source", ["utf-8", "utf-16", "pipe"])
def test_a_long_log_gives_its_last_lines(source, count):
    lines = [f"step {number} 矩" for number in range(count)]
    Path("log").write_text("\n".join(lines), "utf-8" if source == "pipe" else source)
    path = "/dev/stdin" if source == "pipe" else "log"
    result = result_of("--crashed", path, input="\n".join(lines))
    assert result["crash_log"].split("\n") == ["...", *lines[-100:]]


def test_a_huge_log_is_not_read_whole():
    with open("log", "wb") as log:
        log.seek(1 << 40)
        log.write(b"\nkilled")
    assert result_of("--crashed", "log")["summary"] == "crashed: killed"


def test_a_crash_needs_no_readable_log():
    assert result_of("--crashed", "/dev/null")["summary"] == "crashed, with an empty log"
    for path in ("gone.log", "."):
        assert f"its log cannot be read: {path}: " in result_of("--crashed", path)["summary"]
    assert "must be a path" in cli("check", "--crashed", "", expect=2).stderr


def test_a_manifest_counts_a_crash_as_a_failure(way):
    Path("farm").mkdir()
    Path("farm/b.log").write_text("timed out")
    cases = [
        {"case": "a", "actual": "../good.npy", "golden": "../golden.npy", "crashed": None},
        {"case": "b", "crashed": "b.log"},
        {"case": "c", "crashed": "b.log", "golden": "../golden.npy", "ranks": 2},
    ]
    Path("farm/cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    text = cli("check", "--manifest", "farm/cases.jsonl", *way, expect=1).stdout
    assert "3 cases: 1 passed, 2 failed, 0 had bad input" in text
    assert text.count("| timed out") == 2


@pytest.mark.parametrize(
    "case", [{"crashed": True}, {"crashed": ""}, {"inputs": [1]}, {"inputs": {"a": "b"}}]
)
def test_a_manifest_wants_paths(case):
    assert "must be a" in cli("check", "--manifest", "-", input=json.dumps(case), expect=2).stdout
