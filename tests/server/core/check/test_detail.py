"""Less is asked of a pass, and nothing else changes."""

import json
import os
import re
import sys

import numpy as np
import pytest

from support.programs import BIN, SANITIZED, cli, run

pytestmark = pytest.mark.usefixtures("files")

GOLDEN = np.random.default_rng(2).standard_normal((20, 300), np.float32)
ACTUAL = GOLDEN.astype("f2")


@pytest.mark.parametrize("standard", ["dtype_tolerance", "roundoff", "ulp", "layers"])
def test_the_text_of_many_outputs_is_that_of_their_whole_report(standard):
    goldens = {f"w{i}": GOLDEN[i % 20] * (1 + i) for i in range(150)}
    goldens |= {"tiny": GOLDEN * 1e-9, "empty": GOLDEN[:0], "level": GOLDEN * 1e-5 + 3}
    actuals = {name: one.astype("f2") for name, one in goldens.items()}
    np.savez("g.npz", **goldens)
    for expect, more in (0, {"extra": ACTUAL}), (1, {"w77": -actuals["w77"]}):
        np.savez("a.npz", **actuals | more)
        words = "check", "a.npz", "g.npz", "--standard", standard
        text = cli(*words, expect=expect).stdout
        assert text == cli(*words, "--junit", "whole.xml", expect=expect).stdout
        assert next(iter(more)) in text


def test_a_pass_has_only_its_verdict_and_anything_else_is_whole(judge):
    def check(actual, **options):
        return judge.check(actual, GOLDEN, standard="roundoff", recorded=False, **options)

    brief, whole = check(ACTUAL, verdict_only=True), check(ACTUAL)
    assert (brief.passed, brief.results, brief.warnings) == (True, [], [])
    assert brief.tolerance_used == whole.tolerance_used > 0
    assert str(brief) == "PASS every output passes with no warning"
    assert check(GOLDEN, verdict_only=True).warnings == check(GOLDEN).warnings != []
    assert str(check(-ACTUAL, verdict_only=True)) == str(check(-ACTUAL))


def test_a_server_keeps_whole_reports_and_reads_a_stream_once(server, client):
    assert client.check(ACTUAL, GOLDEN, verdict_only=True).results[0].actual.rmse > 0
    assert len(server.reports()) == 1
    large = np.tile(GOLDEN, (100, 1))
    report = client.check(-large, large, verdict_only=True, recorded=False)
    assert report.results[0].mismatch_count > 500_000


def test_a_manifest_with_only_verdicts(files):
    cases = [{"actual": name, "golden": "golden.npy"} for name in ("good.npy", "bad.npy")]
    (files / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    words = "check", "--manifest", "cases.jsonl", "--verdict-only"
    text = cli(*words, expect=1).stdout
    assert re.search(r"PASS good.npy: every output passes.*FAIL bad.npy.*1 passed, 1 f", text, re.S)
    assert "excludes" in cli(*words, "--junit", "out.xml", expect=2).stderr


def test_thousands_of_results_leave_no_holes_in_the_heap():
    for side in "ag":
        os.mkdir(side)
        np.save(f"{side}/0.npy", GOLDEN[0])
        for i in range(1, 10_000):
            os.link(f"{side}/0.npy", f"{side}/{i}.npy")
    words = BIN / "precision", "check", "a", "g", "--standard", "layers", "--threads", 2
    # A child starts with its parent's peak, so this one's parent is small.
    peak = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    peak += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    assert int(run(sys.executable, "-c", peak, *words).stdout.split()[-1]) < 100 << 10 or SANITIZED
