"""From a failing trial to what its failure depends on, and to the smallest input that shows it."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ...errors import InputError
from ..drawing.recipe import CHOICE, LAYOUT, SIZE, VALUES, Axis, Recipe
from .bench import Bench
from .planner import size_classes
from .size_rules import Rule, SizeProbe
from .trial import Failure, Trial

# A fault that needs luck in its values may miss one draw of them.
_SEEDS = 3
_ROUNDS = 3
_SMALLER_SIZES = 10
_LEAST_BLOCK = 8
_GROSS = 4  # Times the tolerance.


class Found(NamedTuple):
    trial: Trial
    failure: Failure


class Condition(NamedTuple):
    axis: Axis
    pick: Any  # Of the failing trial.
    tried: Mapping[Any, bool]  # Whether each pick failed, with the other draws held.
    rule: Rule | None = None
    sharp: bool = True  # Whether its bounds hold for other values too.


class Shrinker:
    """Each input is run up to `repeats` times, for a fault that does not show on every run."""

    def __init__(self, bench: Bench, found: Found, repeats: int, deadline: float) -> None:
        self._bench = bench
        self._repeats = repeats
        self._deadline = deadline
        self.found = found
        self.out_of_time = False
        self._is_steady = False
        self.plain = found.trial  # The failing trial that is nearest the ordinary one.
        self.conditions: list[Condition] = []

    def run(self) -> None:
        """`found` is a failure at every moment, so it still holds if this is cut short."""
        self._is_steady = self._steady(self.found.trial.recipe) or self._find_steady_values()
        self._restore_ordinary()
        self.plain = self.found.trial
        self.conditions = [one for name in self.plain.drawn if (one := self._condition(name))]
        self._make_small()

    def _try(self, recipe: Recipe, seeds: int = 1, name: str = "") -> Found | bool | None:
        """The same failure; else True for a pass, and None if this tells nothing.

        The draw called `name` must come out as the recipe has it.
        """
        # No trouble with another input may cost the finding that is in hand.
        with contextlib.suppress(InputError):
            return self._outcome(recipe, seeds, name)
        return None

    def _outcome(self, recipe: Recipe, seeds: int, name: str) -> Found | bool | None:
        passed = None
        for turn in range(seeds):
            if time.monotonic() > self._deadline:
                self.out_of_time = True
                return None
            trial = self._bench.trial(recipe.reseeded(turn))
            if name and trial.drawn.get(name, (None, None))[1] != recipe.picks[name]:
                return None
            for _ in range(self._repeats):
                failure = trial.attempt(thorough=False)
                if failure is not None:
                    same = failure.symptom == self.found.failure.symptom
                    return Found(trial, failure) if same else None
            if trial.verdict and not trial.verdict.why_unjudged:
                passed = True
        return passed

    def _steady(self, recipe: Recipe) -> bool:
        """Whether it fails on other draws of the same families too, and so not by luck."""
        others = (recipe.reseeded(_SEEDS + turn) for turn in range(_SEEDS))
        return all(isinstance(self._try(other), Found) for other in others)

    def _find_steady_values(self) -> bool:
        """Luck would be blamed on whichever size it struck at."""
        for axis, _ in self.found.trial.drawn.values():
            for family in axis.options[1:] if axis.kind == VALUES else ():
                outcome = self._try(self.found.trial.recipe.having(axis.name, family))
                if isinstance(outcome, Found) and self._steady(outcome.trial.recipe):
                    self.found = outcome
                    return True
        return False

    def _unusual(self) -> list[str]:
        order = (LAYOUT, VALUES, CHOICE, SIZE)
        drawn = sorted(self.found.trial.drawn.values(), key=lambda one: order.index(one[0].kind))
        return [axis.name for axis, pick in drawn if pick != axis.ordinary]

    def _restore_ordinary(self) -> None:
        for _ in range(_ROUNDS):
            before = self._unusual()
            for names in (before, *([name] for name in before if len(before) > 1)):
                if not set(names) & set(self._unusual()):
                    continue
                outcome = self._try(self.found.trial.recipe.without(*names), _SEEDS)
                if isinstance(outcome, Found):
                    steady = self._steady(outcome.trial.recipe)
                    if steady or not self._is_steady:
                        self.found, self._is_steady = outcome, steady
            if self._unusual() == before:
                return

    def _condition(self, name: str) -> Condition | None:
        axis, pick = self.plain.drawn[name]

        def fails(other: Any, seeds: int = 1) -> bool | None:
            outcome = self._try(self.plain.recipe.having(name, other), seeds, name)
            return None if outcome is None else isinstance(outcome, Found)

        if axis.kind == SIZE:
            return self._size_condition(axis, pick, fails)
        if pick == axis.ordinary:
            return None
        others = (one for one in axis.options if axis.kind == CHOICE or one != axis.shown(pick))
        tried = {other: fails(other) for other in others if other != pick}
        if tried.get(axis.ordinary):  # The pick only makes the failure more likely.
            return None
        return Condition(
            axis, pick, {pick: True} | {k: v for k, v in tried.items() if v is not None}
        )

    def _size_condition(
        self, axis: Axis, size: int, fails: Callable[[int, int], bool | None]
    ) -> Condition | None:
        # A fault that shows on the ordinary size may yet go away on a larger or rounder one.
        larger = sorted({*axis.powers()[-1:], axis.options[-1]} - {size})
        needed = size != axis.ordinary or any(fails(one, _SEEDS) is False for one in larger)
        small = axis.fitted(_LEAST_BLOCK)
        if not needed and (small >= size or fails(small, _SEEDS) is not False):
            return None
        probe = SizeProbe(axis, size, lambda other: fails(other, 2))
        edges = [self.plain.recipe.having(axis.name, one) for one in probe.edges()]
        sharp = all(map(self._steady, edges))
        # Many faults are too slight to show in a few elements, which is no condition of theirs.
        if not needed and not (edges and sharp and self._is_gross(edges[0])):
            return None
        return Condition(axis, size, probe.tried, probe.rule, sharp)

    def _is_gross(self, recipe: Recipe) -> bool:
        found = self._try(recipe)
        if not isinstance(found, Found):
            return False
        judged = found.failure.judged
        return judged is None or not 1 < (judged.report.tolerance_used or 0) < _GROSS

    def _make_small(self) -> None:
        needed = {one.axis.name: one for one in self.conditions}
        sizes = [name for name, (axis, _) in self.plain.drawn.items() if axis.kind == SIZE]
        for name in sorted(sizes, key=lambda name: name not in needed):
            if name not in self.found.trial.drawn:
                continue
            axis, size = self.found.trial.drawn[name]
            if name in needed:
                smaller = [one for one, failed in needed[name].tried.items() if failed]
            else:
                smaller = [axis.options[0], *size_classes(axis).get("power", ())]
            for other in [one for one in sorted(smaller) if one < size][:_SMALLER_SIZES]:
                outcome = self._try(self.found.trial.recipe.having(name, other), 1, name)
                # It must fail however well the noise is measured, as its replay will.
                if isinstance(outcome, Found) and self._holds(outcome.trial):
                    self.found = outcome
                    break

    def _holds(self, trial: Trial) -> bool:
        again = self._bench.trial(trial.recipe)
        return any(again.attempt() for _ in range(self._repeats))
