"""From a trial that failed to the finding that says when."""

from __future__ import annotations

import functools
import math
import time

from .drawing import replay
from .drawing.recipe import Recipe, source_of
from .findings import identity
from .findings.cases import save
from .findings.causes import without_places
from .findings.identity import Identity
from .findings.ledger import Finding, scope_of
from .findings.message import Explanation, condition_of, finding_of, message
from .findings.outcomes import Coverage, KernelError
from .runners.runner import Unreachable
from .searching import holds, nearby
from .searching.bench import Bench
from .searching.foresight import ForeseeingProbe
from .searching.probe import SEEDS, Found, Probe, Seen
from .searching.scopes import Scope
from .searching.shrink import Shrinker
from .searching.trial import BY_POLICY

_POISONED = (
    "Trials that ran before now raise, as on a poisoned device, so the cause was not sought."
)
_TURN_OF_THE_LAST_LOOK = -1


class Explainer:
    def __init__(self, bench: Bench, search: int) -> None:
        """`search` is its number within its test."""
        self._bench, self._setting, self._options = bench, bench.setting, bench.setting.options
        self._runner, self._search = bench.setting.runner, search
        self._shrinker: Shrinker | None = None
        self._seen = Seen(set(), [], [])  # While the failure at hand was explained.
        self._keys: set[str] = set()
        self.earlier: list[Identity] = []  # The findings of earlier runs.
        self.passed: Recipe | None = None  # The first trial that did.
        self.seconds = 0.0  # What all its findings took.

    def in_hand(self) -> str:
        """The finding so far, if one is being explained."""
        if self._shrinker is None:
            return ""
        found = self._shrinker.found
        finding = finding_of(self._options.name, found, Explanation())
        return message(finding, found.failure, replay.of_search(found.trial.replay, self._search))

    def still_runs(self, recipe: Recipe | None, turn: int = 0) -> bool:
        """Whether a trial that did not raise still does not, as it would on a poisoned device."""
        try:
            return recipe is None or not self._bench.trial(recipe).error(turn)
        except (Exception, Unreachable):
            return False

    def finding(self, found: Found, coverage: Coverage, old: Identity | None = None) -> Finding:
        """`old` is the earlier finding whose own replay has failed."""
        start, first = time.monotonic(), found
        self._seen = Seen(set(), [], [])
        why = Explanation(huge_size=found.trial.huge_size)
        # A huge trial differs from one that is right in one thing alone, and the other two need
        # have nothing to do with the input.
        is_by_chance = found.failure.error and found.failure.kind == "unrepeatable"
        needs_no_input = is_by_chance or found.failure.note == BY_POLICY
        if not (why.huge_size or needs_no_input):
            self._runner.doing = "explaining a failure"
            found, why = self._explained_if_sound(found)
            self._runner.doing = "searching"
        self._shrinker, self.seconds = None, self.seconds + time.monotonic() - start
        fault = first.failure.fault
        fault = fault._replace(outputs=fault.outputs | self._seen.outputs)
        today = Scope(fault) if needs_no_input else scope_of(found.trial, fault, why)
        who = old and identity.of_old(today, self._seen, old, self.earlier)
        who = who or identity.of_new(today, self._seen, self.earlier, self._keys)
        self._keys.add(who.key)
        if who.scope != today and not who.scope.holds(found.trial.drawn):
            # Its replay must stay within its scope.
            found = Found(first.trial, first.failure._replace(kind=found.failure.kind))
        condition = condition_of(self._options.name, found, who.scope, why.flaky)
        return Finding(found, who, condition, self._error(found, why, who, coverage), why.is_whole)

    def _error(
        self, found: Found, why: Explanation, who: Identity, coverage: Coverage
    ) -> KernelError:
        trial, failure = found
        text = replay.of_search(trial.replay, self._search, who.scope.text(), who.stated_key)
        text = self._options.replay or text
        if failure.judged:
            without_places(failure.judged.report, why.conditions)
        raised = KernelError(
            message(finding_of(self._options.name, found, why), failure, text),
            "unrepeatable" if why.flaky else failure.kind,
            why.needs(),
            text,
            failure.judged.report if failure.judged else None,
            trial.arguments.given,
            coverage,
        )
        raised._save = functools.partial(save, trial, failure, text)
        raised.__cause__ = failure.error
        return raised

    def _explained_if_sound(self, found: Found) -> tuple[Found, Explanation]:
        sound = self.passed if found.failure.error else self.passed or found.trial.recipe
        if not self._runner.is_isolated and not self.still_runs(sound):
            return found, Explanation(note=_POISONED, is_whole=False)
        try:
            explained, why = self._explained(found)
        except (Exception, Unreachable) as error:
            # No trouble may cost the finding that is in hand.
            note = f"The search for its cause ended on {error!r}."
            explained, why = None, Explanation(note=note, is_whole=False)
        # A program that gives outputs has a device that works.
        may_be_poisoned = (explained and found.failure.error) or not self._runner.is_isolated
        if may_be_poisoned and not self.still_runs(sound, _TURN_OF_THE_LAST_LOOK):
            explained, why = None, Explanation(flaky=why.flaky, note=_POISONED, is_whole=False)
        return explained or (self._shrinker.found if self._shrinker else found), why

    def _explained(self, found: Found) -> tuple[Found, Explanation]:
        """The smallest of its kind, and what it needs."""
        trial, failure = found
        flaky = failure.kind == "mismatch" and any(
            not (trial.attempt(turn=turn) or trial.excused) for turn in trial.reruns()
        )
        why = Explanation(flaky=flaky)
        if not self._options.replay:
            repeats = (
                self._runner.flaky_repeats if flaky else 3 if failure.kind == "unrepeatable" else 1
            )
            limit = self._options.time_limit
            deadline = math.inf if limit is None else time.monotonic() + limit - self.seconds
            terms = self._bench, found, repeats, deadline
            rehearse = functools.partial(self._shrunk, found=found, why=why, is_real=False)
            probe = ForeseeingProbe(*terms, rehearse) if self._runner.jobs > 1 else Probe(*terms)
            found, why = self._shrunk(probe, found, why, is_real=True)
            self._seen = probe.seen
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
            )._replace(spared=shrinker.spared, is_whole=not probe.out_of_time)
        if is_real and (plan or trial.modules):
            probe.widen()
            example = nearby.example_trial(self._bench, plan) if plan else None
            why = why._replace(
                guesses=holds.guesses(probe, why.plain or found.trial, why.needs(), example)
            )
        return found, why
