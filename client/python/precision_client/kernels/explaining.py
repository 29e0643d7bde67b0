"""From a trial that failed to the KernelError that says when, and its record on the server."""

from __future__ import annotations

import functools
import math
import time

from ..errors import PrecisionError
from .drawing.recipe import Recipe, source_of
from .findings.cases import save
from .findings.causes import without_places
from .findings.message import Explanation, detail_of, finding_of, message
from .findings.outcomes import Coverage, KernelError
from .runners.runner import Unreachable
from .searching import holds, nearby
from .searching.bench import Bench
from .searching.foresight import ForeseeingProbe
from .searching.probe import SEEDS, Found, Probe
from .searching.shrink import Shrinker

BY_POLICY = "It passes check_kernel's own criteria, and fails those of the server's policy."
_POISONED = (
    "Trials that ran before now raise, as on a poisoned device, so the cause was not sought."
)
_TURN_OF_THE_LAST_LOOK = -1


class Explainer:
    def __init__(self, bench: Bench) -> None:
        self._bench, self._setting, self._options = bench, bench.setting, bench.setting.options
        self._runner = bench.setting.runner
        self._shrinker: Shrinker | None = None
        self.passed: Recipe | None = None  # The first trial that did.

    def deadline(self) -> float:
        limit = self._options.time_limit
        return math.inf if limit is None else time.monotonic() + limit

    def in_hand(self) -> str:
        """The finding so far, if one is being explained."""
        if self._shrinker is None:
            return ""
        found = self._shrinker.found
        return message(finding_of(self._options.name, found, Explanation()), found)

    def still_runs(self, recipe: Recipe | None, turn: int = 0) -> bool:
        """Whether a trial that did not raise still does not, as it would on a poisoned device."""
        try:
            return recipe is None or not self._bench.trial(recipe).error(turn)
        except (Exception, Unreachable):
            return False

    def finding(self, found: Found, coverage: Coverage) -> KernelError:
        by_policy = found.failure.note == BY_POLICY
        why = Explanation(huge_size=found.trial.huge_size)
        # A huge trial differs from one that is right in one thing alone, and the other two need
        # have nothing to do with the input.
        is_by_chance = found.failure.error and found.failure.kind == "unrepeatable"
        if not (why.huge_size or by_policy or is_by_chance):
            self._runner.doing = "explaining a failure"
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
            coverage,
        )
        raised._save = functools.partial(save, trial, failure)
        raised.__cause__ = failure.error
        return raised

    def _explained_if_sound(self, found: Found) -> tuple[Found, Explanation]:
        sound = self.passed if found.failure.error else self.passed or found.trial.recipe
        if not self._runner.is_isolated and not self.still_runs(sound):
            return found, Explanation(note=_POISONED)
        try:
            explained, why = self._explained(found)
        except (
            Exception,
            Unreachable,
        ) as error:  # No trouble may cost the finding that is in hand.
            explained, why = None, Explanation(note=f"The search for its cause ended on {error!r}.")
        # A program that gives outputs has a device that works.
        may_be_poisoned = (explained and found.failure.error) or not self._runner.is_isolated
        if may_be_poisoned and not self.still_runs(sound, _TURN_OF_THE_LAST_LOOK):
            explained, why = None, Explanation(flaky=why.flaky, note=_POISONED)
        return explained or (self._shrinker.found if self._shrinker else found), why

    def _explained(self, found: Found) -> tuple[Found, Explanation]:
        """The smallest of its kind, and what it needs."""
        trial, failure = found
        flaky = failure.kind == "mismatch" and any(
            trial.attempt(turn=turn) is None for turn in trial.reruns()
        )
        why = Explanation(flaky=flaky)
        if not self._options.replay:
            repeats = (
                self._runner.flaky_repeats if flaky else 3 if failure.kind == "unrepeatable" else 1
            )
            terms = self._bench, found, repeats, self.deadline()
            rehearse = functools.partial(self._shrunk, found=found, why=why, is_real=False)
            probe = ForeseeingProbe(*terms, rehearse) if self._runner.jobs > 1 else Probe(*terms)
            found, why = self._shrunk(probe, found, why, is_real=True)
        trial, failure = found
        return Found(trial, failure if flaky else trial.classified(failure)), why

    def _shrunk(
        self, probe: Probe, found: Found, why: Explanation, is_real: bool
    ) -> tuple[Found, Explanation]:
        trial, plan = found.trial, self._setting.plan
        if nearby.is_example(trial):  # Only drawn values can have other sizes.
            drawn = trial.recipe.without(*map(source_of, trial.draw.tensors))
            found = other if isinstance(other := probe.outcome(drawn, SEEDS), Found) else found
        if not nearby.is_example(found.trial):
            shrinker = Shrinker(probe, found)
            self._shrinker = shrinker if is_real else self._shrinker
            shrinker.run()
            found, note = shrinker.found, "The time limit ended the shrinking." * probe.out_of_time
            why = Explanation(
                shrinker.plain, shrinker.conditions, shrinker.unsettled, why.flaky, note
            )
        if is_real and (plan or trial.modules):
            probe.widen()
            example = nearby.example_trial(self._bench, plan) if plan else None
            why = why._replace(
                guesses=holds.guesses(probe, why.plain or found.trial, why.needs(), example)
            )
        return found, why

    def _record(self, found: Found, finding: str) -> str:
        """Gives a line for the message if the server could not keep the finding."""
        trial, failure = found
        labels, judge = {"finding": finding, "replay": trial.recipe.text()}, self._setting.judge
        try:
            if failure.judged is not None:
                judge.record(failure.judged, labels)
            elif failure.error:
                judge.record_crash(detail_of(failure.error), labels)
            else:
                judge.record_error(f"{self._options.name} returned {failure.note}", labels)
        except PrecisionError as error:
            return f"\nThe server did not record this: {error}"
        return ""
