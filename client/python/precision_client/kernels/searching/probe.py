"""Asks of inputs near a failing one whether they fail in the same way."""

from __future__ import annotations

import contextlib
import time
from typing import NamedTuple

from ...errors import InputError
from ..drawing.recipe import (
    Recipe,
)
from ..oracle.meter import TooLarge
from .bench import Bench
from .trial import Failure, Trial

# A fault that needs luck in its values may miss one draw of them.
SEEDS = 3
_CHEAP_ELEMENTS = 1 << 19


class Found(NamedTuple):
    trial: Trial
    failure: Failure


class Probe:
    """Each input is run up to `repeats` times, for a fault that does not show on every run."""

    def __init__(
        self, bench: Bench, found: Found, repeats: int, deadline: float, most: int = 0
    ) -> None:
        self._bench, self._symptom = bench, found.failure.symptom
        self._repeats, self._deadline = repeats, deadline
        self._most = max(4 * found.trial.elements, _CHEAP_ELEMENTS, most)
        self.out_of_time = False

    def outcome(self, recipe: Recipe, seeds: int = 1, name: str = "") -> Found | bool | None:
        """The same failure; else True for a pass, and None if this tells nothing.

        The draw called `name` must come out as the recipe has it.
        """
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
            trial = self._bench.trial(recipe.reseeded(turn), most=self._most)
            if name and trial.drawn.get(name, (None, None))[1] != recipe.picks[name]:
                return None
            for _ in range(self._repeats):
                failure = trial.attempt(thorough=False)
                if failure is not None:
                    same = failure.symptom == self._symptom
                    return Found(trial, failure) if same else None
            if trial.verdict and not trial.verdict.why_unjudged:
                passed = True
        return passed

    def is_steady(self, recipe: Recipe) -> bool:
        """Whether it fails on other draws of the same families too, and so not by luck."""
        others = (recipe.reseeded(SEEDS + turn) for turn in range(SEEDS))
        return all(isinstance(self.outcome(other), Found) for other in others)

    def holds(self, trial: Trial) -> bool:
        """Whether it fails however well the noise is measured, as its replay must."""
        again = self._bench.trial(trial.recipe)
        return any(again.attempt() for _ in range(self._repeats))
