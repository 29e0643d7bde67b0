"""The reference's outputs for one trial, and how far from them a right kernel may be."""

from __future__ import annotations

import contextlib
import functools
import glob
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..v1 import precision_pb2 as api
from . import libraries
from .calls import GRADIENT, Outputs
from .judge import Judge, Judged
from .kernel_run import KernelRun
from .libraries import Tensor
from .noise import Noise, distance, gain, raised_to_other_rows, raised_to_rows

FAULT_OF_LIBRARY = "the reference, in the kernel's dtype, is wrong in that layout too"

_FEW_RUNS = 4
_MANY_RUNS = 16
# A failure by less than this is measured again with more runs.
_CLEAR = 8
_NEAR = 3
# On unusual values, a right kernel's way of summing or scaling can cost more than the reference's.
_ROOM_FOR_UNUSUAL = 4
# Devices flush float32's subnormals, in steps whose results may later be scaled up.
_FLUSHED = 2.0**-110
_NO_LIMIT = 1e30
_WANT_A_BASELINE = ("double_benchmark", "baseline_ratio")


class Verdict(NamedTuple):
    judged: Judged
    why_unjudged: str = ""

    @property
    def failed(self) -> bool:
        return not self.why_unjudged and not self.judged.report.passed

    def is_near_miss(self) -> bool:
        report = self.judged.report
        broken = {
            one.rule
            for result in report.results
            for one in result.findings
            if one.outcome == api.Finding.OUTCOME_VIOLATED
        }
        by_noise = "noise" in self.judged.keywords and broken <= {
            "mismatches",
            "rms_units",
            "gain_units",
        }
        return self.failed and by_noise and 1 < (report.tolerance_used or 0) < _NEAR

    def warns(self, rule: str) -> bool:
        results = self.judged.report.results
        return any(one.rule == rule for result in results for one in result.findings)


class Golden:
    def __init__(
        self,
        run: Callable[[Mapping[str, Tensor]], Outputs],
        tensors: Mapping[str, Tensor],
        buffers: Collection[str],
        judge: Judge,
        unusual: bool,
    ) -> None:
        self._run = run
        self._tensors = tensors
        self._buffers = buffers
        self._judge = judge
        self._unusual = unusual
        self._noise: Noise | None = None
        self.outputs = run(self.wide_inputs())

    def wide_inputs(self) -> dict[str, Tensor]:
        wide = {name: libraries.of_tensor(one).widened(one) for name, one in self._tensors.items()}
        for name in self._buffers:
            if libraries.form_of(wide[name]) is not None:
                wide[name][...] = np.nan
        return wide

    @functools.cached_property
    def _arrays(self) -> dict[str, Any]:
        return {name: libraries.to_numpy(one) for name, one in self.outputs.items()}

    @functools.cached_property
    def _narrow(self) -> Outputs:
        """The reference in the kernel's own dtypes; nothing if it cannot run in those."""
        copies = {key: libraries.copied(one) for key, one in self._tensors.items()}
        # Run as the kernel is, since some of PyTorch's operators take other steps when watched.
        narrow = KernelRun(self._run, copies, self._buffers, copies).returned
        fits = all(
            key in narrow and narrow[key].shape == one.shape for key, one in self.outputs.items()
        )
        return narrow if fits else {}

    def judge(self, actual: Outputs, thorough: bool) -> Verdict:
        criteria = self._judge.criteria
        given: dict[str, Any] = {}
        if criteria["standard"] in _WANT_A_BASELINE or criteria.get("op_type") == "cv_fusion":
            given["baseline"] = self._narrow or None
        first = Verdict(self._judge.check(actual, self.outputs, **given))
        if not first.failed and not first.warns("outliers_dominate"):
            return first
        if any(tuple(one.shape) != tuple(self.outputs[key].shape) for key, one in actual.items()):
            return first
        with np.errstate(all="ignore"):
            if self._overflows(actual):
                return Verdict(first.judged, "the reference overflows")
            if criteria["standard"] != "roundoff":
                return self._under_named_standard(actual, given)
            for runs in (_FEW_RUNS, _MANY_RUNS):
                verdict = self._with_noise(actual, runs, first.judged)
                used = verdict.judged.report.tolerance_used or 0
                if not verdict.failed or (used > _CLEAR and not thorough):
                    break
            if verdict.failed and self._errs_in_this_layout(runs, first.judged):
                return Verdict(verdict.judged, FAULT_OF_LIBRARY)
        return verdict

    def _errs_in_this_layout(self, runs: int, first: Judged) -> bool:
        """Whether the reference, in the kernel's dtypes, is wrong unless its inputs are copied."""
        if not self._narrow or all(map(libraries.is_contiguous, self._tensors.values())):
            return False
        run = KernelRun(self._run, self._tensors, self._buffers, self._tensors)
        theirs = run.returned
        if run.error or any(theirs[key].dtype != one.dtype for key, one in first.actual.items()):
            return False
        return self._with_noise(theirs, runs, first).failed

    def _overflows(self, actual: Outputs) -> bool:
        for name, golden in self._arrays.items():
            form = libraries.form_of(actual[name])
            if form is None:
                continue
            finite = np.isfinite(golden)
            if (abs(golden[finite]) > form.most).any() and form.bits > 4:
                return True
            if (
                self._narrow
                and not np.isfinite(libraries.to_numpy(self._narrow[name])[finite]).all()
            ):
                return True
        return False

    def _under_named_standard(self, actual: Outputs, given: dict[str, Any]) -> Verdict:
        masks = {name: ~np.isnan(one) for name, one in self._arrays.items()}
        verdict = self._masked(actual, masks, given)
        doubtful = verdict.failed and self._unusual and self._narrow
        if doubtful and self._masked(self._narrow, masks, given).failed:
            # The standard was not made for these values.
            return Verdict(verdict.judged, "the reference fails that standard too")
        return verdict

    def _with_noise(self, actual: Outputs, runs: int, first: Judged) -> Verdict:
        noise = self._noise = self._noise or self._new_noise(actual)
        # A reference may refuse inputs that are no longer symmetric, or sum to 1.
        with contextlib.suppress(Exception):
            noise.measure(runs)
        sigmas, masks = {}, {}
        for name, golden in self._arrays.items():
            sigma = noise.spread(name)
            if self._narrow:
                sigma = np.maximum(sigma, distance(libraries.to_numpy(self._narrow[name]), golden))
            if (form := libraries.form_of(actual[name])) is None:
                # Rounding may decide such an index or code either way.
                masks[name] = np.asarray(sigma == 0)
                continue
            masks[name] = np.asarray(~np.isnan(golden) & np.isfinite(sigma))
            least = _FLUSHED if form.bits <= 24 else 0
            sigmas[name] = raised_to_rows(np.where(masks[name], sigma, 0).clip(least, _NO_LIMIT))
            if name.startswith(GRADIENT):
                sigmas[name] = raised_to_other_rows(sigmas[name])
        criteria = {
            glob.escape(result.output): {**self._judge.criteria, **limits}
            for result in first.report.results
            if (limits := self._limits(result, actual[result.output], noise))
        }
        return self._masked(actual, masks, {"noise": sigmas, "criteria": criteria})

    def _limits(self, first: api.PrecisionResult, actual: Tensor, noise: Noise) -> dict[str, float]:
        """Those of roundoff's that this trial raises."""
        form, params, name = libraries.form_of(actual), first.criteria.params, first.output
        if form is None:
            return {}
        limits = {}
        if self._unusual and form.bits > 4:
            limits = {key: _ROOM_FOR_UNUSUAL * params[key] for key in ("max_units", "rms_units")}
        if any(one.rule == "gain_units" for one in first.findings):
            # The engine takes noise to average out, which one rounded factor does not. Nor do
            # values that are nearly equal, which all round the same way.
            narrow = self._narrow.get(name, self.outputs[name])
            own = gain(libraries.to_numpy(narrow), self._arrays[name])
            units = max(2 * abs(own), 4 * noise.spread_of_gain(name)) / form.unit
            limits["gain_units"] = _NO_LIMIT if self._unusual else max(params["gain_units"], units)
        return limits

    def _new_noise(self, actual: Outputs) -> Noise:
        forms = map(libraries.form_of, (*self._tensors.values(), *actual.values()))
        # No kernel computes in 8 bits or fewer.
        bits = min((form.bits for form in forms if form and form.bits > 4), default=24)
        stated = self._judge.criteria.get("compute_bits")
        unit = 2.0 ** -min(bits, stated or bits)
        return Noise(self._run, self.wide_inputs, self._arrays, unit, unit if stated else 0)

    def _masked(self, actual: Outputs, masks: dict[str, Any], keywords: dict[str, Any]) -> Verdict:
        """Where the reference has no answer, the kernel may have any."""
        names = [name for name, mask in masks.items() if mask.any() or not mask.size]
        if not names:
            return Verdict(self._judge.check(actual, self.outputs), "the reference has no answer")

        def some(tensors: Mapping[str, Any]) -> dict[str, Any]:
            return {name: tensors[name] for name in names if name in tensors}

        keywords = {
            **keywords,
            "mask": {name: masks[name] for name in names if not masks[name].all()},
        }
        for keyword in ("noise", "baseline"):
            if keywords.get(keyword):
                keywords[keyword] = some(keywords[keyword])
        if "criteria" in keywords:
            kept = set(map(glob.escape, names))
            keywords["criteria"] = {
                key: one for key, one in keywords["criteria"].items() if key in kept
            }
        return Verdict(self._judge.check(some(actual), some(self.outputs), **keywords))
