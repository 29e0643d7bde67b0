"""Hands the engine a trial's output, its golden and the witnesses of unavoidable error."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .. import libraries
from ..runners.runner import Outputs
from . import answers
from .judge import Judge, Judged
from .noise import Noise
from .reference import Reference

FAULT_OF_LIBRARY = "the reference, in the kernel's dtype, is wrong in that layout too"
RANDOM = "the reference is random"
NO_ANSWER = "the reference has no answer, or one that the output's dtype cannot hold"

FEW_RUNS = 4
_MANY_RUNS = 16
# While shrinking, a failure by more than this many times the limit is not measured with more runs.
_CLEAR = 8
_WANT_A_BASELINE = ("double_benchmark", "baseline_ratio")


class Verdict(NamedTuple):
    judged: Judged
    why_unjudged: str = ""

    @property
    def failed(self) -> bool:
        return not self.why_unjudged and not self.judged.report.passed


class Golden:
    """`unusual` says whether the trial has values that are not normal."""

    def __init__(self, reference: Reference, judge: Judge, unusual: bool) -> None:
        self.reference, self._judge, self._unusual = reference, judge, unusual

    @functools.cached_property
    def noise(self) -> Noise:
        reference = self.reference
        tensors = (*reference.task.tensors.values(), *self._actual.values())
        forms = [form for form in map(libraries.form_of, tensors) if form and not form.is_tiny]
        bits = min((form.bits for form in forms), default=24)
        stated = self._judge.criteria.get("compute_bits")
        unit = 2.0 ** -min(bits, stated or bits)
        return Noise(reference, unit, unit if stated else 0)

    def judge(self, actual: Outputs, thorough: bool) -> Verdict:
        """Witnesses are dear, and are called only if rounding the golden does not explain it."""
        criteria, reference = self._judge.criteria, self.reference
        self._actual = actual
        given: dict[str, Any] = {}
        if criteria["standard"] in _WANT_A_BASELINE or criteria.get("op_type") == "cv_fusion":
            given["baseline"] = reference.narrow or None
        first = Verdict(self._judge.check(actual, reference.outputs, **given))
        is_named = criteria["standard"] != "roundoff"
        if not first.failed and (is_named or not first.judged.report.warnings):
            return first
        if any(tuple(one.shape) != reference.golden[name].shape for name, one in actual.items()):
            return first
        if not reference.is_repeatable:
            return Verdict(first.judged, RANDOM)
        with np.errstate(all="ignore"):
            if is_named:
                return self._under_named_standard(actual, given)
            verdict = self._witnessed(actual, thorough)
            if verdict.failed and self._errs_in_this_layout():
                return Verdict(verdict.judged, FAULT_OF_LIBRARY)
        return verdict

    def _witnessed(self, actual: Outputs, thorough: bool, **keywords: Any) -> Verdict:
        reference, noise = self.reference, self.noise
        golden = reference.outputs
        keywords |= {"baseline": reference.narrow or None} | (
            {"unusual": 1} if self._unusual else {}
        )
        for runs in (FEW_RUNS, _MANY_RUNS):
            noise.measure(runs)
            places = answers.judged_places(reference, actual, noise.reach)
            sigmas = {}
            for name, one in actual.items():
                if libraries.form_of(one) is None:
                    # Rounding may decide such an index or code either way.
                    places[name] = np.asarray(noise.spread(name) == 0)
                else:
                    sigmas[name] = noise.pooled(name)
            verdict = self._masked(actual, golden, places, {**keywords, "noise": sigmas})
            if verdict.failed and golden is reference.outputs and reference.task.differentiated:
                golden = answers.nearest_golden(reference, actual)
                verdict = self._masked(actual, golden, places, {**keywords, "noise": sigmas})
            used = verdict.judged.report.tolerance_used or 0
            if not verdict.failed or (used > _CLEAR and not thorough):
                break
        return verdict

    def _errs_in_this_layout(self) -> bool:
        """Whether the reference, in the kernel's dtypes, is wrong unless its inputs are copied."""
        reference = self.reference
        tensors = reference.task.tensors
        if not reference.narrow or all(map(libraries.is_contiguous, tensors.values())):
            return False
        theirs = reference.as_the_kernel(tensors.items())
        if not theirs or not self._witnessed(theirs, False).failed:
            return False
        return not self._witnessed(reference.narrow, True).failed

    def _under_named_standard(self, actual: Outputs, given: dict[str, Any]) -> Verdict:
        reference = self.reference

        def judged(outputs: Outputs) -> Verdict:
            golden = answers.nearest_golden(reference, outputs)
            return self._masked(
                outputs, golden, answers.judged_places(reference, outputs, {}), given
            )

        verdict = judged(actual)
        if not (verdict.failed and self._unusual and reference.narrow):
            return verdict
        # The standard was not made for these values, if it fails the reference and a right output.
        if judged(reference.narrow).failed and not self._witnessed(actual, True, alone=True).failed:
            return Verdict(verdict.judged, "the reference fails that standard too")
        return verdict

    def _masked(
        self, actual: Outputs, golden: Outputs, places: Mapping[str, Any], keywords: dict[str, Any]
    ) -> Verdict:
        names = [name for name, mask in places.items() if mask.any() or not mask.size]
        if not names:
            return Verdict(self._judge.check(actual, golden), NO_ANSWER)

        def some(tensors: Mapping[str, Any]) -> dict[str, Any]:
            return {name: tensors[name] for name in names if name in tensors}

        masks = {name: places[name] for name in names if not places[name].all()}
        sides = {key: some(keywords[key]) for key in ("noise", "baseline") if keywords.get(key)}
        given = {**keywords, **sides, "mask": masks}
        return Verdict(self._judge.check(some(actual), some(golden), **given))
