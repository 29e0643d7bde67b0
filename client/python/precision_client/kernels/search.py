"""Runs the trials, and turns the first failure into a finding."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import time
import warnings

from ..errors import InputError, PrecisionWarning
from .bench import Bench
from .findings import Coverage, KernelError
from .golden import FAULT_OF_LIBRARY
from .judge import Judge
from .message import finding_of, input_of, message
from .options import Options, running
from .planner import Planner
from .recipe import LAYOUT, Recipe
from .shrink import Found, Shrinker
from .trial import Failure, Trial

# How often a failing input is run to see if it also passes, and how often one that does is run.
_RERUNS = 8
_FLAKY_REPEATS = 24
_SECOND_OPINIONS = 4
# Whatever the seed, so that its figures can be followed from build to build.
_ORDINARY = Recipe({}, 0)
_BY_POLICY = "It passes check_kernel's own criteria, and fails those of the server's policy."


def search(options: Options) -> Coverage | KernelError:
    test = running[-1] if running else None
    if test is not None:
        options = dataclasses.replace(
            options,
            trials=options.trials if test.trials is None else test.trials,
            seed=options.seed if test.seed is None else test.seed,
        )
    if options.trials < 1:
        raise InputError("trials must be at least 1")
    with Judge(options, test) as judge:
        bench = judge.enter_context(
            contextlib.closing(Bench(options, judge, test.stderr if test else 2))
        )
        outcome = _Search(options, judge, bench).run()
    if isinstance(outcome, Coverage):
        for warning in outcome.warnings:
            warnings.warn(warning, PrecisionWarning, stacklevel=3)
        if test is not None:
            test.on_pass(outcome)
    return outcome


class _Search:
    def __init__(self, options: Options, judge: Judge, bench: Bench) -> None:
        self._options = options
        self._judge = judge
        self._bench = bench
        self._coverage = Coverage(options.name)
        self._shapes: set[object] = set()
        self._reasons: list[str] = []
        self._blind = 0
        self._passed: Recipe | None = None

    def _deadline(self) -> float:
        limit = self._options.time_limit
        return math.inf if limit is None else time.monotonic() + limit

    def run(self) -> Coverage | KernelError:
        options, deadline = self._options, self._deadline()
        if options.replay:
            trial = self._bench.first_trial(Recipe.parse(options.replay))
            failure = next(filter(None, (trial.attempt() for _ in range(_FLAKY_REPEATS))), None)
            if failure is not None:
                return self._finding(Found(trial, failure))
            self._count(trial)
            return self._passed_all()
        first = self._bench.first_trial(_ORDINARY)
        found = self._try(first)
        overruled = self._record_ordinary(first)
        if found := found or overruled:
            return self._finding(found)
        planner = Planner(options.seed)
        for index in range(options.trials - 1 if first.drawn else 0):
            if time.monotonic() > deadline:
                self._coverage.out_of_time = True
                break
            seed = (options.seed * 1000 + index + 1) % 2**63
            if found := self._try(self._bench.trial(Recipe({}, seed), planner.chooser(index))):
                return self._finding(found)
        return self._passed_all()

    def _try(self, trial: Trial) -> Found | None:
        failure = trial.attempt()
        drawn = trial.drawn.values()
        layouts = [
            axis.name for axis, pick in drawn if axis.kind == LAYOUT and pick != axis.ordinary
        ]
        if failure and failure.kind == "raised" and layouts and self._still_works():
            trial = self._bench.trial(trial.recipe.without(*layouts))
            failure = trial.attempt()
            self._coverage.refused += 1
        if failure is not None and not self._is_bad_luck(trial):
            return Found(trial, failure)
        self._count(trial)
        return None

    def _is_bad_luck(self, trial: Trial) -> bool:
        """Noise is an estimate, which one element in a hundred trials may well beat."""
        verdict = trial.verdict
        if verdict is None or not verdict.is_near_miss() or self._passed is None:
            return False
        others = (trial.recipe.reseeded(turn << 20) for turn in range(1, _SECOND_OPINIONS + 1))
        if any(self._bench.trial(other).attempt() for other in others):
            return False
        trial.verdict = verdict._replace(why_unjudged="it fails narrowly, and on no other draw")
        return True

    def _record_ordinary(self, trial: Trial) -> Found | None:
        if trial.verdict is None or trial.verdict.why_unjudged:
            return None
        judged = self._judge.record(trial.verdict.judged)
        return None if judged.report else Found(trial, Failure("mismatch", judged, _BY_POLICY))

    def _count(self, trial: Trial) -> None:
        coverage, verdict = self._coverage, trial.verdict
        coverage.trials += 1
        self._passed = self._passed or trial.recipe
        if verdict is None or verdict.why_unjudged:
            coverage.unjudged += 1
            if verdict and verdict.why_unjudged == FAULT_OF_LIBRARY not in self._reasons:
                coverage.warnings.append(
                    f"{coverage.name} is wrong on {input_of(trial)}. But {FAULT_OF_LIBRARY}, so "
                    "the fault is likely in a library that both use"
                )
            self._reasons.append(verdict.why_unjudged if verdict else "")
            return
        report = verdict.judged.report
        self._blind += verdict.warns("zeros_would_pass") or not any(
            one.actual.HasField("max_rel_error") or one.criteria.standard != "roundoff"
            for one in report.results
        )
        self._shapes.add(tuple(tuple(one.shape) for one in trial.arguments.tensors.values()))
        coverage.add({name: axis.shown(pick) for name, (axis, pick) in trial.drawn.items()})
        worst = coverage.worst
        if worst is None or (report.tolerance_used or 0) > (worst.tolerance_used or 0):
            coverage.worst, coverage.worst_replay = report, trial.recipe.text()

    def _passed_all(self) -> Coverage:
        coverage = self._coverage
        coverage.shapes = len(self._shapes)
        reason = max(self._reasons, key=self._reasons.count, default="")
        judged = coverage.trials - coverage.unjudged
        if judged == 0:
            raise InputError(f"no trial of {coverage.name} could be judged: {reason}")
        if coverage.unjudged > judged:
            coverage.warnings.append(
                f"{coverage.name}: {coverage.unjudged} of {coverage.trials} trials were not "
                f"judged, as {reason}. Give the floats bounds, or skip some values"
            )
        if 2 * self._blind > judged:
            coverage.warnings.append(
                f"{coverage.name}: an output of zeros would have passed {self._blind} of {judged} "
                "trials, as the golden is no larger than its noise"
            )
        return coverage

    def _still_works(self) -> bool:
        """Whether a trial that passed still does, which it would not on a poisoned device."""
        try:
            return self._passed is None or self._bench.trial(self._passed).attempt() is None
        except Exception:
            return False

    def _finding(self, found: Found) -> KernelError:
        trial, failure = found
        flaky, plain, conditions, note = False, None, [], ""
        by_policy = failure.note == _BY_POLICY
        if by_policy:
            note = _BY_POLICY
        elif failure.kind == "raised" and not self._still_works():
            note = "Trials that passed now fail too, as on a poisoned device, so none was shrunk."
        else:
            if failure.kind == "mismatch":
                flaky = any(trial.attempt() is None for _ in range(_RERUNS))
            if not self._options.replay:
                repeats = _FLAKY_REPEATS if flaky else 3 if failure.kind == "unrepeatable" else 1
                shrinker = Shrinker(self._bench, found, repeats, self._deadline())
                (trial, failure), plain = shrinker.found, shrinker.plain
                conditions = shrinker.conditions
                note = "The time limit ended the shrinking." * shrinker.out_of_time
            failure = failure if flaky else trial.classified(failure)
        found = Found(trial, failure)
        finding = finding_of(self._options.name, found, plain, conditions, flaky, note)
        if not by_policy and not self._options.replay:
            labels = {"finding": finding, "replay": trial.recipe.text()}
            if failure.judged is not None:
                failure = failure._replace(judged=self._judge.record(failure.judged, labels))
            else:
                self._judge.record_error(f"{self._options.name} raised {failure.error!r}", labels)
        error = KernelError(
            message(finding, found),
            "unrepeatable" if flaky else failure.kind,
            [one.axis.name for one in conditions],
            trial.recipe.text(),
            failure.judged.report if failure.judged else None,
            trial.arguments.given,
        )
        error.__cause__ = failure.error
        return error
