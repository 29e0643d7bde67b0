"""Runs the trials, and turns the first failure into a finding."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import os
import time
import warnings

from ..errors import InputError, PrecisionError, PrecisionWarning
from . import memory
from .drawing.recipe import Recipe, source_of
from .findings.causes import without_places
from .findings.message import Explanation, finding_of, message
from .findings.outcomes import Coverage, InconclusiveError, KernelError
from .findings.tally import Tally
from .inferring.example import Example
from .inferring.infer import inferred
from .modules.weights import Modules
from .options import Options, running
from .oracle.judge import Judge
from .runners.in_process import InProcess
from .searching import holds, huge, nearby
from .searching.bench import Bench
from .searching.planner import Planner
from .searching.probe import SEEDS, Found, Probe
from .searching.refusals import AllRefusedError, Refusals
from .searching.shrink import Shrinker
from .searching.trial import Failure, Setting, Trial

# How often a failing input is run to see if it also passes, and how often one that does is run.
_RERUNS = 8
_FLAKY_REPEATS = 24
# No time limit cuts these, as a pass on fewer would say too little.
_LEAST_TRIALS = 12
# Whatever the seed, so that its figures can be followed from build to build.
_ORDINARY = Recipe({}, 0)
_BY_POLICY = "It passes check_kernel's own criteria, and fails those of the server's policy."
_POISONED = (
    "Trials that ran before now raise, as on a poisoned device, so the cause was not sought."
)


def search(options: Options) -> Coverage | KernelError:
    test = running[-1] if running else None
    if test is not None:
        options = dataclasses.replace(
            options,
            trials=options.trials if test.trials is None else test.trials,
            seed=options.seed if test.seed is None else test.seed,
        )
    if options.trials is not None and options.trials < 1:
        raise InputError("trials must be at least 1")
    if options.max_elements < 1:
        raise InputError("max_elements must be at least 1")
    stderr = test.stderr if test else 2
    modules, plan = Modules.of(options), None
    if isinstance(options.inputs, Example):
        plan, device = inferred(options.inputs, options, modules)
        options = dataclasses.replace(options, inputs=plan, device=device)
    elif modules and options.device is None:
        options = dataclasses.replace(options, device=modules.device)
    caveats = modules.caveats if modules else {}
    with Judge(options, test) as judge:
        setting = Setting(options, InProcess(options.kernel), judge, {}, caveats, {}, modules, plan)
        bench = judge.enter_context(contextlib.closing(Bench(setting, stderr)))
        hunt = _Search(setting, bench)
        try:
            outcome, devices = hunt.run(), bench.devices
        except AllRefusedError as error:
            raise InconclusiveError(
                f"no conclusion on {options.name}: it raised on each input that was tried, and the "
                "example itself is over max_elements. Raise that, or give a smaller example. It "
                f"raised {error.__cause__!r}"
            ) from error.__cause__
        except KeyboardInterrupt:
            os.write(stderr, f"\nprecision: {hunt.last_words()}\n".encode(errors="replace"))
            raise
    del hunt
    for device in devices:
        memory.release(device)
    if isinstance(outcome, Coverage):
        for warning in outcome.warnings:
            warnings.warn(warning, PrecisionWarning, stacklevel=3)
        if test is not None:
            test.on_pass(outcome)
    return outcome


class _Search:
    def __init__(self, setting: Setting, bench: Bench) -> None:
        self._options, self._judge, self._bench = setting.options, setting.judge, bench
        self._tally = Tally(setting)
        self._passed: Recipe | None = None
        self._shrinker: Shrinker | None = None
        self._planner: Planner | None = None
        self._refusals, self._plan = Refusals(bench), setting.plan
        self._ordinary: Trial | None = None  # The first that the kernel took.

    def _deadline(self) -> float:
        limit = self._options.time_limit
        return math.inf if limit is None else time.monotonic() + limit

    def last_words(self) -> str:
        """For Ctrl-C: the trial that may have hung, and any finding that is in hand."""
        name, replay = self._options.name, self._bench.last_replay
        words = f'{name} was interrupted. If it hung, repeat that with replay="{replay}"'
        if self._shrinker is None:
            return words
        found = self._shrinker.found
        return f"{words}\n{message(finding_of(name, found, Explanation()), found)}"

    def run(self) -> Coverage | KernelError:
        options, deadline = self._options, self._deadline()
        if options.replay:
            return self._replayed(Recipe.parse(options.replay))
        first = self._bench.first_trial(_ORDINARY)
        self._planner = planner = Planner(self._bench, first)
        last = huge.huge_trial(self._bench, first) if options.huge else None
        found = self._try(first)
        try:
            overruled = self._record_ordinary(self._ordinary or first)
        except PrecisionError:
            if not found:
                raise
        if found := found or overruled:
            return self._finding(found)
        for index, trial in enumerate(planner.trials(), 1):
            if index >= _LEAST_TRIALS and time.monotonic() > deadline:
                self._tally.coverage.out_of_time = True
                break
            if found := self._try(trial):
                return self._finding(found)
        if last and (found := self._try(last)):
            return self._finding(found)
        self._tally.add_outside(planner.outside)
        self._tally.add_refusals(self._refusals)
        return self._tally.conclusion()

    def _replayed(self, recipe: Recipe) -> Coverage | KernelError:
        trial, repeats = self._bench.first_trial(recipe.without(huge.KEY)), _FLAKY_REPEATS
        if size := recipe.picks.get(huge.KEY):
            trial, repeats = huge.HugeTrial(self._bench, trial, size), 1
        if failure := next(filter(None, (self._attempt(trial) for _ in range(repeats))), None):
            return self._finding(Found(trial, failure))
        self._tally.add(trial)
        return self._tally.conclusion()

    def _attempt(self, trial: Trial) -> Failure | None:
        failure = trial.attempt()
        if failure and failure.kind == "raised" and not all(trial.error() for _ in range(_RERUNS)):
            return failure._replace(kind="unrepeatable")
        return failure

    def _try(self, trial: Trial) -> Found | None:
        try:
            failure = self._attempt(trial)
            may_refuse = failure and failure.kind == "raised" and not trial.huge_size
            if failure and may_refuse and self._still_runs(self._passed):
                other = self._refusals.instead_of(trial)
                self._tally.coverage.refused += other is not trial
                if other is None:
                    return None
                if other is not trial:
                    trial, failure = other, self._attempt(other)
        except memory.NoRoomError as error:
            self._bench.note_no_room(
                "the huge trial" if trial.huge_size else "the layout far", error
            )
            return None
        self._ordinary = self._ordinary or trial
        if failure is not None:
            return Found(trial, failure)
        self._passed = self._passed or trial.recipe
        self._tally.add(trial)
        if self._planner and not trial.huge_size and not nearby.is_example(trial):
            self._planner.note(trial)
            self._refusals.note(trial)
        return None

    def _record_ordinary(self, trial: Trial) -> Found | None:
        if trial.verdict is None or trial.verdict.why_unjudged:
            return None
        judged = self._judge.record(trial.verdict.judged)
        return None if judged.report else Found(trial, Failure("mismatch", judged, _BY_POLICY))

    def _still_runs(self, recipe: Recipe | None) -> bool:
        """Whether a trial that did not raise still does not, as it would on a poisoned device."""
        try:
            return recipe is None or not self._bench.trial(recipe).error()
        except Exception:
            return False

    def _finding(self, found: Found) -> KernelError:
        by_policy = found.failure.note == _BY_POLICY
        why = Explanation(huge_size=found.trial.huge_size)
        # A huge trial differs from one that is right in one thing alone, and the other two need
        # have nothing to do with the input.
        is_by_chance = found.failure.error and found.failure.kind == "unrepeatable"
        if not (why.huge_size or by_policy or is_by_chance):
            found, why = self._explained_if_sound(found)
        trial, failure = found
        finding = finding_of(self._options.name, found, why)
        if not by_policy and not self._options.replay:
            finding += self._record(found, finding)
        if failure.judged:
            without_places(failure.judged.report, why.conditions)
        raised = KernelError(
            message(finding, found),
            "unrepeatable" if why.flaky else failure.kind,
            why.needs(),
            trial.recipe.text(),
            failure.judged.report if failure.judged else None,
            trial.arguments.given,
            self._tally.coverage.inferred,
        )
        raised.__cause__ = failure.error
        return raised

    def _explained_if_sound(self, found: Found) -> tuple[Found, Explanation]:
        sound = self._passed if found.failure.error else self._passed or found.trial.recipe
        if not self._still_runs(sound):
            return found, Explanation(note=_POISONED)
        try:
            explained, why = self._explained(found)
        except Exception as error:  # No trouble may cost the finding that is in hand.
            explained, why = None, Explanation(note=f"The search for its cause ended on {error!r}.")
        if not self._still_runs(sound):
            explained, why = None, Explanation(flaky=why.flaky, note=_POISONED)
        return explained or (self._shrinker.found if self._shrinker else found), why

    def _explained(self, found: Found) -> tuple[Found, Explanation]:
        """The smallest of its kind, and what it needs."""
        trial, failure = found
        flaky = failure.kind == "mismatch" and any(trial.attempt() is None for _ in range(_RERUNS))
        why = Explanation(flaky=flaky)
        if not self._options.replay:
            repeats = _FLAKY_REPEATS if flaky else 3 if failure.kind == "unrepeatable" else 1
            probe = Probe(self._bench, found, repeats, self._deadline())
            if nearby.is_example(trial):  # Only drawn values can have other sizes.
                drawn = trial.recipe.without(*map(source_of, trial.draw.tensors))
                found = other if isinstance(other := probe.outcome(drawn, SEEDS), Found) else found
            if not nearby.is_example(found.trial):
                self._shrinker = shrinker = Shrinker(probe, found)
                shrinker.run()
                found = shrinker.found
                note = "The time limit ended the shrinking." * probe.out_of_time
                why = Explanation(
                    shrinker.plain, shrinker.conditions, shrinker.unsettled, flaky, note
                )
            if self._plan or trial.modules:
                probe = Probe(self._bench, found, repeats, math.inf, self._options.max_elements)
                why = why._replace(guesses=self._guesses(probe, why.plain or found.trial, why))
        trial, failure = found
        return Found(trial, failure if flaky else trial.classified(failure)), why

    def _guesses(self, probe: Probe, plain: Trial, why: Explanation) -> holds.Guesses:
        example = nearby.example_trial(self._bench, self._plan) if self._plan else None
        return holds.guesses(probe, plain, why.needs(), example)

    def _record(self, found: Found, finding: str) -> str:
        """Gives a line for the message if the server could not keep the finding."""
        trial, failure = found
        labels = {"finding": finding, "replay": trial.recipe.text()}
        try:
            if failure.judged is not None:
                self._judge.record(failure.judged, labels)
            else:
                what = f"raised {failure.error!r}" if failure.error else f"returned {failure.note}"
                self._judge.record_error(f"{self._options.name} {what}", labels)
        except PrecisionError as error:
            return f"\nThe server did not record this: {error}"
        return ""
