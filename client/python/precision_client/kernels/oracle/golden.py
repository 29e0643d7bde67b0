"""Hands the engine a trial's output, its golden and the witnesses of unavoidable error."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .. import libraries
from ..runners.runner import GRADIENT, Outputs
from . import answers
from .cancelling import Cancelling
from .jitter import Rounding
from .judge import Judge, Judged
from .noise import FEW_RUNS, MANY_RUNS, Noise
from .reference import Arrays, Reference

FAULT_OF_LIBRARY = "the reference, in the kernel's dtype, is wrong in that layout too"
RANDOM = "the reference is random"
CHAOTIC = "rounding alone decides the reference, and the kernel rounds as that does"
NO_ANSWER = "the reference has no answer, or one that the output's dtype cannot hold"

_ALIKE = (
    "In the kernel's dtypes, the reference gives the same. So it shares the fault, or takes a "
    "constant from its dtype, such as a default eps, which you must then state."
)
_NARROW_STEP = (
    "It is right to the {0} bits of its narrowest input. If it rounds a step to those on purpose, "
    "state that cast in the reference, or pass compute_bits={0}."
)
_TF32 = (
    "It is right to {0} bits, as with TF32, which cuDNN's convolutions and Triton's dot use by "
    "default. If that is meant, pass compute_bits={0}."
)
_TF32_BITS = (11, 10)  # When it rounds, and when it truncates.

# While shrinking, a failure by more than this many times the limit is not measured with more runs.
_CLEAR = 8
_WANT_A_BASELINE = ("double_benchmark", "baseline_ratio", "cann_bench")


def _wants_a_baseline(criteria: Mapping[str, Any]) -> bool:
    return criteria["standard"] in _WANT_A_BASELINE or criteria.get("op_type") == "cv_fusion"


class Verdict(NamedTuple):
    judged: Judged
    why_unjudged: str = ""

    @property
    def failed(self) -> bool:
        return not self.why_unjudged and not self.judged.report.passed


class Golden:
    """`unusual` says whether the trial has values that are not normal, and `swept` a sweep."""

    def __init__(self, reference: Reference, judge: Judge, unusual: bool, swept: bool) -> None:
        self.reference, self._judge, self._unusual = reference, judge, unusual
        self._swept, self._cancelling = swept, Cancelling(reference)
        self._noises: dict[int, Noise] = {}

    def noise(self, output: str, runs: int) -> Noise:
        """Outputs of one precision share it."""
        own = self._actual[output]
        form = libraries.form_of(own)
        others = (*self.reference.task.tensors.values(), *self._actual.values())
        bits = libraries.least_bits([own] if form and not form.is_tiny else others)
        if output.startswith(GRADIENT) and (results := self.reference.task.results):
            # It is made from upstream gradients, which are as narrow as the outputs.
            bits = min(bits, libraries.least_bits(map(self._actual.get, results.differentiable)))
        if bits not in self._noises:
            rounding = Rounding(bits, self._judge.criteria.get("compute_bits"))
            self._noises[bits] = Noise(self.reference, rounding)
        self._noises[bits].measure(runs)
        return self._noises[bits]

    def judge(self, actual: Outputs, thorough: bool) -> Verdict:
        """Witnesses are dear, and are called only if rounding the golden does not explain it."""
        criteria, reference = self._judge.criteria, self.reference
        self._actual = actual
        given: dict[str, Any] = {}
        if _wants_a_baseline(criteria):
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
            if verdict.failed and self._unusual and self._is_chaotic() and self._is_alike(actual):
                return Verdict(verdict.judged, CHAOTIC)
        return verdict

    def _witnessed(self, actual: Outputs, thorough: bool, **keywords: Any) -> Verdict:
        reference = self.reference
        golden = reference.outputs
        keywords["baseline"] = reference.narrow or None
        if self._unusual:
            keywords["unusual"] = 1
        for runs in (FEW_RUNS, MANY_RUNS):
            noises = {name: self.noise(name, runs) for name in actual}
            places = answers.judged_places(reference, actual, noises)
            sigmas = self._sigmas(actual, noises)
            verdict = self._masked(actual, golden, places, {**keywords, "noise": sigmas})
            if verdict.failed and golden is reference.outputs and reference.task.differentiated:
                golden = answers.nearest_golden(reference, actual)
                verdict = self._masked(actual, golden, places, {**keywords, "noise": sigmas})
            used = verdict.judged.report.tolerance_used or 0
            if not verdict.failed or (used > _CLEAR and not thorough):
                break
        return verdict

    def _sigmas(self, actual: Outputs, noises: Mapping[str, Noise]) -> Arrays:
        floats = [name for name, one in actual.items() if libraries.form_of(one)]
        sigmas = {name: noises[name].pooled(name) for name in floats}
        for name in floats if self._unusual else ():
            floor = self._cancelling.floor(name, actual[name], self._swept)
            sigmas[name] = np.asarray(np.maximum(sigmas[name], floor), np.float32)
        return sigmas

    def evidence(self, like: Outputs) -> dict[str, Any] | None:
        """What the engine needs to judge any outputs of these dtypes as `judge` would.

        It has the "criteria", and by output the "golden", "baseline", "noise" and "mask". None if
        the verdict would need the kernel's own outputs, or there is nothing to judge.
        """
        criteria, reference, self._actual = dict(self._judge.criteria), self.reference, like
        given: dict[str, Any] = {"criteria": criteria}
        with np.errstate(all="ignore"):
            if criteria["standard"] == "roundoff":
                noises = {name: self.noise(name, MANY_RUNS) for name in like}
                if self._unusual and self._is_chaotic():
                    return None
                given |= {"noise": self._sigmas(like, noises), "baseline": reference.narrow}
                criteria |= {"unusual": 1} if self._unusual else {}
            else:
                noises = {}
                if _wants_a_baseline(criteria):
                    given["baseline"] = reference.narrow
                if (
                    self._unusual
                    and reference.narrow
                    and not self._judge.check(
                        reference.narrow, reference.outputs, baseline=given.get("baseline")
                    ).report
                ):
                    return None
            places = answers.places_for_any_output(reference, like, noises)
        criteria |= (
            {"equal_nan": 1} if any(one.any() for one in reference.supplied_nans.values()) else {}
        )
        given["golden"] = {name: reference.outputs[name] for name in like if places[name].any()}
        given["mask"] = {name: one for name, one in places.items() if not one.all()}
        return given if given["golden"] else None

    def hint(self, actual: Outputs) -> str:
        """For a wrong output, what its test may have left unsaid."""
        bits = self.reference.task.bits
        if self._is_alike(actual, equal_nan=1):
            return _ALIKE
        if any((form := libraries.form_of(one)) and form.bits > bits for one in actual.values()):
            judged = self._judge.check(
                actual, self.reference.outputs, alone=True, compute_bits=bits
            )
            return _NARROW_STEP.format(bits) if judged.report else ""
        tensors = self.reference.task.tensors.values()
        if bits == 24 and any(getattr(one, "is_cuda", False) for one in tensors):
            for kept in _TF32_BITS:
                if self._judge.check(
                    actual, self.reference.outputs, True, compute_bits=kept
                ).report:
                    return _TF32.format(kept)
        return ""

    def _is_alike(self, actual: Outputs, **keywords: Any) -> bool:
        """Whether the reference gives the same in the kernel's dtypes."""
        narrow = self.reference.narrow
        return bool(narrow and self._judge.check(actual, narrow, alone=True, **keywords).report)

    def _is_chaotic(self) -> bool:
        """Whether jitter alone leaves a value no good bits. A few runs then miss what else may."""
        return any(
            4 * self.noise(name, MANY_RUNS).farthest[name] > abs(golden * 1.0).max(initial=0) > 0
            for name, golden in self.reference.golden.items()
        )

    def _errs_in_this_layout(self) -> bool:
        """Whether the reference, in the kernel's dtypes, is wrong unless its inputs are copied."""
        reference = self.reference
        task = reference.task
        is_plain = task.upstream.layout == "contiguous"
        if not reference.narrow or (
            is_plain and all(map(libraries.is_contiguous, task.tensors.values()))
        ):
            return False
        theirs = reference.as_the_kernel(task)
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
