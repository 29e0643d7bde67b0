"""Runs the trials, and turns the first failure into a finding."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import os
import time
import warnings

from ..errors import InputError, PrecisionError, PrecisionWarning
from .drawing.recipe import LAYOUT, Recipe, family_of
from .findings.causes import without_places
from .findings.message import Explanation, finding_of, message
from .findings.outcomes import Coverage, KernelError
from .findings.tally import Tally
from .memory import NoRoomError
from .options import Options, running
from .oracle.judge import Judge
from .runners.in_process import InProcess
from .searching import huge
from .searching.bench import Bench
from .searching.planner import Planner
from .searching.probe import Found, Probe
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
    with Judge(options, test) as judge:
        setting = Setting(options, InProcess(options.kernel), judge, {}, {}, {})
        hunt = _Search(setting, judge.enter_context(contextlib.closing(Bench(setting, stderr))))
        try:
            outcome = hunt.run()
        except KeyboardInterrupt:
            os.write(stderr, f"\nprecision: {hunt.last_words()}\n".encode(errors="replace"))
            raise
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
        self._probe: Probe | None = None
        self._shrinker: Shrinker | None = None
        self._planner: Planner | None = None
        self._refuses: dict[tuple[str, str], bool] = {}  # By a layout's draw and its name.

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
            overruled = self._record_ordinary(first)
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
        if failure and failure.kind == "raised" and not all(trial.raises() for _ in range(_RERUNS)):
            return failure._replace(kind="unrepeatable")
        return failure

    def _try(self, trial: Trial) -> Found | None:
        try:
            failure = self._attempt(trial)
            layouts = trial.unusual(LAYOUT)
            if failure and failure.kind == "raised" and layouts and self._still_runs(self._passed):
                trial, failure = self._without_refused(trial, layouts)
        except NoRoomError as error:
            what = "the huge trial" if isinstance(trial, huge.HugeTrial) else "the layout far"
            self._bench.setting.caveats[f"{what} was not tried, as {error}"] = None
            return None
        if failure is not None:
            return Found(trial, failure)
        self._passed = self._passed or trial.recipe
        self._tally.add(trial)
        if self._planner and not isinstance(trial, huge.HugeTrial):
            self._planner.note(trial)
        return None

    def _without_refused(self, trial: Trial, layouts: list[str]) -> tuple[Trial, Failure | None]:
        """One tensor's layout that it refuses must not hide another's that it gets wrong."""
        recipe, refused = trial.recipe, []
        plain = recipe.without(*layouts)
        for name in layouts:
            key = name, family_of(recipe.picks[name])
            if not self._refuses.get(key):
                alone = plain.having(name, recipe.picks[name])
                self._refuses[key] = len(layouts) == 1 or self._bench.trial(alone).raises()
            refused += [name] * self._refuses[key]
        for names in (refused, layouts)[not 0 < len(refused) < len(layouts) :]:
            trial = self._bench.trial(recipe.without(*names))
            failure = self._attempt(trial)
            if not failure or failure.kind != "raised":
                self._tally.add_refusal({one: family_of(recipe.picks[one]) for one in names})
                break
        return trial, failure

    def _record_ordinary(self, trial: Trial) -> Found | None:
        if trial.verdict is None or trial.verdict.why_unjudged:
            return None
        judged = self._judge.record(trial.verdict.judged)
        return None if judged.report else Found(trial, Failure("mismatch", judged, _BY_POLICY))

    def _still_runs(self, recipe: Recipe | None) -> bool:
        """Whether a trial that did not raise still does not, as it would on a poisoned device."""
        try:
            return recipe is None or not self._bench.trial(recipe).raises()
        except Exception:
            return False

    def _finding(self, found: Found) -> KernelError:
        trial, failure = found
        by_policy = failure.note == _BY_POLICY
        sound = self._passed if failure.error else self._passed or trial.recipe
        flaky, shrinker, note = False, None, ""
        if by_policy or (failure.error and failure.kind == "unrepeatable"):
            pass  # Neither need have anything to do with the input.
        elif isinstance(trial, huge.HugeTrial):
            pass  # It differs from a trial that is right in one thing alone.
        elif self._still_runs(sound):
            try:
                found, flaky = self._explained(found)
                shrinker = self._shrinker
            except Exception as error:  # No trouble may cost the finding that is in hand.
                note = f"The search for its cause ended on {error!r}."
            if not self._still_runs(sound):
                shrinker, note = None, _POISONED
            if shrinker is None and self._shrinker:
                found = self._shrinker.found
        else:
            note = _POISONED
        if shrinker and self._probe and self._probe.out_of_time:
            note = "The time limit ended the shrinking."
        why = Explanation(flaky=flaky, note=note)
        if shrinker:
            why = Explanation(shrinker.plain, shrinker.conditions, shrinker.unsettled, flaky, note)
        elif isinstance(trial, huge.HugeTrial):
            why = Explanation(huge_size=trial.size)
        finding = finding_of(self._options.name, found, why)
        if not by_policy and not self._options.replay:
            finding += self._record(found, finding)
        trial, failure = found
        if failure.judged:
            without_places(failure.judged.report, why.conditions)
        raised = KernelError(
            message(finding, found),
            "unrepeatable" if flaky else failure.kind,
            why.needs(),
            trial.recipe.text(),
            failure.judged.report if failure.judged else None,
            trial.arguments.given,
        )
        raised.__cause__ = failure.error
        return raised

    def _explained(self, found: Found) -> tuple[Found, bool]:
        """The smallest of its kind, and whether it also passes on some runs."""
        trial, failure = found
        flaky = failure.kind == "mismatch" and any(trial.attempt() is None for _ in range(_RERUNS))
        if not self._options.replay:
            repeats = _FLAKY_REPEATS if flaky else 3 if failure.kind == "unrepeatable" else 1
            self._probe = Probe(self._bench, found, repeats, self._deadline())
            self._shrinker = Shrinker(self._probe, found)
            self._shrinker.run()
            trial, failure = self._shrinker.found
        return Found(trial, failure if flaky else trial.classified(failure)), flaky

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
