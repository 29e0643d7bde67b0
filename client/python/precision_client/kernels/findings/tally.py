"""Sums up the trials that did not fail, and decides whether they make a pass."""

from __future__ import annotations

import math
import textwrap
from collections import Counter, defaultdict

from ...errors import InputError
from .. import libraries
from ..drawing.recipe import CALL, CHOICE, LAYOUT, SOURCE, VALUES
from ..oracle import controls, golden
from ..searching.refusals import Refusals
from ..searching.trial import Setting, Trial
from ..words import counted, some
from .message import input_of
from .outcomes import Coverage, InconclusiveError
from .untried import Untried

_OUTSIDE = "inputs or the reference raised on their values or layouts"
_OUTSIDE_EXAMPLE = "the reference raised or was NaN everywhere"
_MOST_QUOTED = 160
_ADVICE = {
    golden.RANDOM: "Pass its random numbers as an input",
    golden.NO_ANSWER: "Give the floats bounds, or leave out the sizes that overflow",
    controls.NOISY: "Use a reference that does not cancel, bound the inputs, or judge each step",
    controls.LOOSE: "Lower the tolerance, or draw values that make the output larger",
    controls.UNDECIDED: "Judge the floats behind them instead, or draw values further apart",
}


class Tally:
    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self.coverage = Coverage(setting.options.name)
        self.coverage.inferred = setting.plan.text() if setting.plan else ""
        self._shapes: set[object] = set()
        self._unjudged: Counter[str] = Counter()
        # By the output and a condition: why zeros would have passed, where "" counts sharp trials.
        self._under_options: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self._under_values: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self._weakest: controls.Row | None = None
        self._has_gradients, self._refusal = False, ""
        self._untried = Untried(setting)

    def add_work(self, exported: int) -> None:
        coverage, runner = self.coverage, self._setting.runner
        coverage.launches = runner.launches
        coverage.rounds = runner.rounds
        coverage.exported = exported

    def add_refusals(self, refusals: Refusals) -> None:
        self._refusal, self._untried.refused = refusals.last_words, set(refusals.refused)
        self.coverage.limits += ["all but the example itself"] * refusals.takes_only_the_example
        for name, picks in refusals.refused.items():
            tensor, _, kind = name.rpartition(".")
            if kind == LAYOUT:
                self.coverage.refused_layouts[tensor] = picks
                continue
            if kind == SOURCE:
                what = f"{tensor} beyond the example's range"
            elif kind == VALUES:
                what = f"{some(picks)} values of {tensor}"
            else:
                what = f"{name} of {some(sorted(picks))}"
            words = textwrap.shorten(refusals.words.get(name, ""), _MOST_QUOTED, placeholder="...")
            self.coverage.limits.append(f"{what} ({words})")

    def add_outside(self, count: int) -> None:
        """Trials that could not be made."""
        if count:
            self.coverage.trials += count
            self.coverage.unjudged += count
            why = _OUTSIDE_EXAMPLE if self._setting.plan else _OUTSIDE
            self._unjudged[why] += count
            self._setting.caveats[f"in {counted(count, 'trial')}, {why}"] = None

    def add_met(self, trial: Trial) -> None:
        """What failed, or lies within a finding, is not untried."""
        if trial.verdict is None or trial.verdict.failed:
            self._untried.note(trial)

    def add(self, trial: Trial) -> None:
        coverage, verdict = self.coverage, trial.verdict
        assert verdict is not None, "only a trial that the kernel came through is counted"
        coverage.trials += 1
        coverage.operators += [one for one in trial.operators if one not in coverage.operators]
        self._has_gradients |= bool(trial.task.results and trial.task.results.differentiable)
        self._control(trial, verdict)
        if why := verdict.why_unjudged:
            coverage.unjudged += 1
            if why == golden.FAULT_OF_LIBRARY and why not in self._unjudged:
                coverage.warnings.append(
                    f"{coverage.name} is wrong on {input_of(trial)}. But {why}, so the fault is "
                    "likely in a library that both use"
                )
            self._unjudged[why] += 1
            return
        shapes = tuple(tuple(one.shape) for one in trial.arguments.tensors.values())
        self._shapes.add(shapes)
        coverage.largest = max([coverage.largest, *map(math.prod, shapes)])
        drawn = (one for one in trial.drawn.values() if one[0].kind not in (CALL, SOURCE))
        coverage.add({axis.name: axis.shown(pick) for axis, pick in drawn})
        self._untried.note(trial)
        for name in verdict.judged.keywords.get("mask", ()):
            if libraries.form_of(verdict.judged.actual[name]) is None:
                self._setting.caveats[f"the integers of {name} were not held exactly at ties"] = (
                    None
                )
        report, worst = verdict.judged.report, coverage.worst
        if worst is None or (report.tolerance_used or 0) > (worst.tolerance_used or 0):
            coverage.worst = self._setting.judge.again(verdict.judged, verdict.judged.actual)
            coverage.worst_replay = trial.replay

    def _control(self, trial: Trial, verdict: golden.Verdict) -> None:
        reasons = controls.blunt_outputs(trial.golden, verdict, self._setting.judge)
        drawn = trial.drawn.values()
        if trial.has_ordinary_values:
            tallies, row = self._under_options, controls.weakest_row(verdict.judged)
            options = [
                f" when {axis.name} is {axis.shown(pick)!r}"
                for axis, pick in drawn
                if axis.kind == CHOICE
            ]
            conditions = options or [""]
            if row and not verdict.why_unjudged:
                self._weakest = min(self._weakest or row, row, key=lambda one: one.clearance)
        else:
            tallies = self._under_values
            conditions = [
                f"{axis.name.removesuffix('.values')} is {axis.shown(pick)}"
                for axis, pick in drawn
                if axis.kind == VALUES and pick != axis.ordinary
            ]
        for output, why in reasons.items():
            for condition in conditions:
                tallies[output, condition][why] += 1

    def conclusion(self) -> Coverage:
        """Raises InputError if the trials do not make a pass."""
        coverage, name = self.coverage, self.coverage.name
        is_known_to_fail = any(one.trials for one in coverage.known)
        if is_known_to_fail and not coverage.trials:
            return self.summed()
        if self._refusal and not self._shapes and not self._unjudged:
            raise InconclusiveError(
                f"no conclusion on {name}: it refused every input that was tried. State its "
                f"limits in the draws, as with step=. {self._refusal}"
            )
        if self._setting.options.gradients and not self._has_gradients:
            raise InputError("gradients are asked for, and no output depends on an input")
        for (output, condition), counts in self._under_options.items():
            if 2 * counts[""] < (total := sum(counts.values())):
                why = max(filter(None, counts), key=counts.__getitem__)
                raise InconclusiveError(
                    f"no conclusion on {name}: zeros for its {output} would have passed "
                    f"{total - counts['']} of {total} trials of normal values{condition}, "
                    f"as {why}. {_ADVICE.get(why, 'Mend the reference')}"
                )
        why = max(self._unjudged, key=self._unjudged.__getitem__, default="")
        if coverage.unjudged == coverage.trials:
            raise InconclusiveError(f"no trial of {name} could be judged: {why}")
        if 2 * coverage.unjudged > coverage.trials:
            coverage.warnings.append(
                f"{name}: {coverage.unjudged} of {coverage.trials} trials were not judged, "
                f"as {why}. Give the floats bounds, or skip some values"
            )
        if not (self._under_options or self._under_values or is_known_to_fail):
            coverage.warnings.append(
                f"{name}: zeros would have passed, as the golden is always zero"
            )
        return self.summed()

    def summed(self) -> Coverage:
        coverage = self.coverage
        coverage.shapes, coverage.caveats = len(self._shapes), list(self._setting.caveats)
        coverage.untried = list(self._untried.phrases())
        coverage.blind = [key for key, counts in self._under_values.items() if not counts[""]]
        if self._weakest:
            coverage.sharpness = controls.least_error_that_fails(self._weakest, self._setting.judge)
        return coverage
