"""Tries a passed trial's limits on wrong outputs, to see what they could have failed."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...v1 import precision_pb2 as api
from .. import libraries
from .golden import NO_ANSWER, Golden, Verdict
from .judge import Judge, Judged
from .noise import FEW_RUNS, in_rows

# float64 errs by 2^-29 of what float32 does, and the noise is at least that of float32.
_DUST = 2.0**-20
_BISECTIONS = 10
_WITNESSES = ("noise", "baseline")

NOISY = "the golden is no larger than the error that rounding may cause"
LOOSE = "the tolerance is larger than the golden"
UNDECIDED = "rounding may change each of its integers"


def blunt_outputs(golden: Golden, verdict: Verdict, judge: Judge) -> dict[str, str]:
    """For each output that needs a control, why zeros would have passed, or "" if they fail."""
    judged, reference = verdict.judged, golden.reference
    needed = [name for name, one in reference.golden.items() if one.any()]
    integers = {name for name in needed if reference.golden[name].dtype.kind not in "fc"}
    if why := verdict.why_unjudged:
        return {
            name: UNDECIDED if name in integers and why == NO_ANSWER else why for name in needed
        }
    sharp = _failed_by_zeros(judged, judge)
    # Those that zeros pass even with no witnesses owe that to the tolerance.
    noisy: set[str] = set()
    if "noise" in judged.keywords and not sharp.issuperset(needed):
        bare = {key: one for key, one in judged.keywords.items() if key not in _WITNESSES}
        noisy = _failed_by_zeros(judged._replace(keywords=bare), judge)
    reasons = {}
    for name in needed:
        if name in sharp:
            reasons[name] = ""
        elif name in integers:
            reasons[name] = UNDECIDED if "noise" in judged.keywords else LOOSE
        elif name not in judged.actual:
            reasons[name] = NO_ANSWER
        elif not _is_dust(golden, name):
            reasons[name] = NOISY if name in noisy else LOOSE
    return reasons


def _failed_by_zeros(judged: Judged, judge: Judge) -> set[str]:
    zeros = {name: libraries.zeros_like(one) for name, one in judged.actual.items()}
    results = judge.again(judged, zeros).results
    return {name for name, one in zip(judged.golden, results) if one.verdict == api.VERDICT_FAIL}


def _is_dust(golden: Golden, name: str) -> bool:
    """Whether it would be zero, but for the rounding of float64."""
    with np.errstate(all="ignore"):
        spread = golden.noise(name, FEW_RUNS).spread(name)
        return bool(abs(golden.reference.golden[name]).max() <= _DUST * spread.max())


class Row(NamedTuple):
    """One of an output's. The first field is how far its largest value stands above its noise."""

    clearance: float
    judged: Judged
    output: str
    at: int


def weakest_row(judged: Judged) -> Row | None:
    """Of the float rows that are not zero, the one in which an error would show least."""
    rows = []
    for name, actual in judged.actual.items():
        form, golden = libraries.form_of(actual), libraries.to_numpy(judged.golden[name])
        if form is None or not golden.size or golden.shape != tuple(actual.shape):
            continue
        size = np.where(
            judged.keywords.get("mask", {}).get(name, True), np.nan_to_num(abs(golden), posinf=0), 0
        )
        noise = np.maximum(
            size.clip(form.least) * form.unit, judged.keywords.get("noise", {}).get(name, 0)
        )
        clearances = in_rows(size / noise).max(1)
        clearances[clearances < _DUST] = math.inf
        if math.isfinite(least := clearances.min()):
            rows.append(Row(least, judged, name, int(clearances.argmin())))
    return min(rows, key=lambda row: row.clearance, default=None)


def least_error_that_fails(row: Row, judge: Judge) -> float:
    """As a share of the row's values, by asking the engine. Infinite if zeros there pass."""
    judged, actual = row.judged, row.judged.actual[row.output]
    golden = libraries.to_numpy(judged.golden[row.output])

    def fails(error: float) -> bool:
        values = np.array(libraries.to_numpy(actual))
        in_rows(values)[row.at] = in_rows(golden)[row.at] * (1 - error)
        damaged = libraries.made_like(actual, values)
        return not judge.again(judged, {**judged.actual, row.output: damaged})

    with np.errstate(all="ignore"):
        if not fails(1):
            return math.inf
        passes, failing = 0.5 / row.clearance, 1.0
        for _ in range(_BISECTIONS):
            middle = math.sqrt(passes * failing)
            passes, failing = (passes, middle) if fails(middle) else (middle, failing)
    return failing
