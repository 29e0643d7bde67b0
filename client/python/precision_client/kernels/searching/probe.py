"""Asks of inputs near a failing one whether they fail in the same way."""

from __future__ import annotations

import contextlib
import time
from typing import NamedTuple

from ...errors import InputError
from ..drawing.recipe import Drawn, Recipe
from ..oracle.meter import TooLarge
from .bench import Bench
from .trial import Failure, Trial

# A fault that needs luck in its values may miss one draw of them.
SEEDS = 3
_SEEDS_OF_LAUNCHES = 2
_CHEAP_ELEMENTS = 1 << 19


class Found(NamedTuple):
    trial: Trial
    failure: Failure


class Seen(NamedTuple):
    """Of all the trials that a probe has run."""

    outputs: set[str]  # Those that were wrong in any that had the same failure.
    failing: list[Drawn]
    passing: list[Drawn]


class Probe:
    """Each input is run up to `repeats` times, for a fault that does not show on every run."""

    def __init__(self, bench: Bench, found: Found, repeats: int, deadline: float) -> None:
        self._bench, self._failure = bench, found.failure
        self._repeats, self._deadline = repeats, deadline
        self.most = max(4 * found.trial.elements, _CHEAP_ELEMENTS)  # Elements of a trial.
        self.is_dear = bench.setting.runner.is_dear
        self.out_of_time = False
        self.seen = Seen({*found.failure.fault.outputs}, [found.trial.drawn], [])

    def widen(self) -> None:
        """From now on, it takes the time and the sizes that it is asked for."""
        self._deadline = float("inf")
        self.most = max(self.most, self._bench.setting.options.max_elements)

    def outcome(self, recipe: Recipe, seeds: int = 1, name: str = "") -> Found | bool | None:
        """The same failure; else True for a pass, and None if this tells nothing.

        The draw called `name` must come out as the recipe has it.
        """
        if self.is_dear:  # What ends a program seldom needs luck.
            seeds = min(seeds, 1 if self._failure.error else _SEEDS_OF_LAUNCHES)
        # No trouble with another input may cost the finding that is in hand.
        with contextlib.suppress(InputError, TooLarge, MemoryError):
            return self._outcome(recipe, seeds, name)
        return None

    def _outcome(self, recipe: Recipe, seeds: int, name: str) -> Found | bool | None:
        passed = None
        for turn in range(seeds):
            if time.monotonic() > self._deadline:
                self.out_of_time = True
                return None
            trial = self._trial(recipe.reseeded(turn))
            if name and trial.drawn.get(name, (None, None))[1] != recipe.picks[name]:
                return None
            outcome = self._tried(trial)
            if outcome is None or isinstance(outcome, Found):
                return outcome
            passed = outcome or passed
        return passed

    def _trial(self, recipe: Recipe) -> Trial:
        return self._bench.trial(recipe, most=self.most)

    def _tried(self, trial: Trial) -> Found | bool | None:
        """None for another failure, and False if it could not be judged."""
        for turn in range(self._repeats):
            if (failure := trial.attempt(thorough=False, turn=turn)) is not None:
                if failure.symptom != self._failure.symptom:
                    return None
                self.seen.outputs.update(failure.fault.outputs)
                self.seen.failing.append(trial.drawn)
                return Found(trial, failure)
            if any(self._failure.fault.is_within(one.fault) for one in trial.excused):
                return None  # An earlier finding would hide this one.
        if trial.verdict is None or trial.verdict.why_unjudged:
            return False
        self.seen.passing.append(trial.drawn)
        return True

    def is_steady(self, recipe: Recipe) -> bool:
        """Whether it fails on other draws of the same families too, and so not by luck."""
        count = SEEDS if not self.is_dear else 1 if self._failure.error else _SEEDS_OF_LAUNCHES
        others = (recipe.reseeded(SEEDS + turn) for turn in range(count))
        return all(isinstance(self.outcome(other), Found) for other in others)

    def is_clear(self, recipe: Recipe) -> bool:
        """Whether one that passed did not do so by luck. That is not worth further launches."""
        return self.is_dear or not isinstance(self.outcome(recipe.reseeded(SEEDS), SEEDS), Found)

    def holds(self, trial: Trial) -> bool:
        """Whether it fails however well the noise is measured, as its replay must."""
        again = self._bench.trial(trial.recipe)
        return any(again.attempt(turn=turn) for turn in range(self._repeats))
