"""The CLI on arrays."""

import itertools
import json

import numpy as np
import pytest

from .programs import cli, run

_NUMBERS = itertools.count()


def saved(word):
    """An array as a file in the current folder, and anything else as it is."""
    if not isinstance(word, np.ndarray):
        return word
    np.save(path := f"tensor{next(_NUMBERS)}.npy", word)
    return path


def assert_same_with_verdict_only(done, **options):
    """`done` is a check with --json, in process."""
    again = run(*done.args, "--verdict-only", expect=done.returncode, **options)
    assert again.stderr == done.stderr
    whole, brief = (json.loads(one.stdout or "{}") for one in (done, again))
    if "results" in brief or "results" not in whole:
        assert brief.get("results") == whole.get("results")
        return
    assert brief["verdict"] == whole["verdict"] == "VERDICT_PASS"
    assert not any(map(warnings, whole["results"]))
    used = [one["tolerance_used"] for one in whole["results"] if "tolerance_used" in one]
    assert brief.get("tolerance_used") == pytest.approx(max(used, default=None), rel=1e-6, abs=0)


def report_of(*words, expect=None):
    done = cli("check", *map(saved, words), "--json", expect=expect)
    if "--server" not in done.args:
        assert_same_with_verdict_only(done)
    return json.loads(done.stdout)


def result_of(*words, expect=None):
    (result,) = report_of(*words, expect=expect)["results"]
    return result


def error_of(*words):
    return cli("check", *map(saved, words), expect=2).stderr


def finding(result, rule):
    return next(one for one in result["findings"] if one["rule"] == rule)


def broken(result):
    return [one["rule"] for one in result["findings"] if one["outcome"] == "OUTCOME_VIOLATED"]


def places(found):
    return [tuple(map(int, part.get("coordinates", ()))) for part in found.get("parts", ())]


def causes(result):
    return [cause["kind"] for cause in result.get("diagnosis", {}).get("causes", ())]


def warnings(result):
    return [one["rule"] for one in result.get("findings", ()) if one.get("blind")]
