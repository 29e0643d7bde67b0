"""precision check."""

import json
import os
import pty
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from support.programs import BIN, cli, free_port, run

pytestmark = pytest.mark.usefixtures("files")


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


def test_a_team_sets_its_default_standard():
    assert (
        "passes roundoff"
        in cli("check", "good.npy", "golden.npy", env={"PRECISION_STANDARD": "roundoff"}).stdout
    )


@pytest.mark.parametrize("standard", ["exact", "roundoff", "cann_bench", "layers"])
def test_one_wrong_element_is_told_in_the_singular_and_in_few_digits(standard):
    golden = np.full((1, 64), 3.14159, np.float32)
    np.save("g.npy", golden)
    golden[0, -1] = 0
    np.save("a.npy", golden)
    text = cli("check", "a.npy", "g.npy", "--standard", standard, expect=1).stdout
    assert not re.search(r"\b1 (\w+es|elements|of \d+ [\w ]+s (are|have|differ))\b|\.9999", text)
