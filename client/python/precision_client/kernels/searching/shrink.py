"""From a failing trial to what its failure depends on, and to the smallest input that shows it."""

from __future__ import annotations

import itertools

from ..drawing.recipe import (
    CALL,
    CHOICE,
    GRADIENT_NEED,
    LAYOUT,
    SIZE,
    VALUES,
)
from .budget import halved
from .conditions import Condition, Conditions
from .probe import SEEDS, Found, Probe
from .variety import size_classes

_ROUNDS = 3
_SMALLER_SIZES = 10
_FEW = 4  # A long trial keeps so many of its other sizes, as a slight fault needs some elements.


class Shrinker:
    def __init__(self, probe: Probe, found: Found) -> None:
        self._probe = probe
        self.found = found
        self._is_steady = False
        self.plain = found.trial  # The failing trial that is nearest the ordinary one.
        self.conditions: list[Condition] = []
        self.unsettled: list[str] = []
        self.spared: list[Condition] = []

    def run(self) -> None:
        """`found` is a failure at every moment, so it still holds if this is cut short."""
        first = self.found
        self._shorten()
        self._is_steady = (
            self._probe.is_steady(self.found.trial.recipe) or self._find_steady_values()
        )
        self._restore_ordinary()
        self._prefer_early_options()
        self.plain = self.found.trial
        conditions = Conditions(self._probe, self.plain)
        self.conditions, self.unsettled = conditions.needed, conditions.unsettled
        self.spared = conditions.spared_options()
        self._make_small()
        if self.found is not first and not self._probe.holds(self.found.trial):
            self.found = first

    def _adopts(self, name: str, size: int) -> bool:
        outcome = self._probe.outcome(self.found.trial.recipe.having(name, size), 1, name)
        if isinstance(outcome, Found):
            self.found = outcome
        return isinstance(outcome, Found)

    def _shorten(self) -> None:
        drawn = self.found.trial.drawn
        sizes = [name for name, (axis, _) in drawn.items() if axis.kind == SIZE]
        for name in sorted(sizes, key=lambda name: -drawn[name][1]):
            axis, size = drawn[name]
            if not self.found.trial.is_long:
                return
            if size > axis.ordinary and self._adopts(name, axis.ordinary):
                continue
            while _FEW <= (half := halved(axis, size)) < size and self._adopts(name, half):
                size = half

    def _find_steady_values(self) -> bool:
        """Luck would be blamed on whichever size it struck at."""
        for axis, _ in self.found.trial.drawn.values():
            for family in axis.options[1:] if axis.kind == VALUES else ():
                outcome = self._probe.outcome(self.found.trial.recipe.having(axis.name, family))
                if isinstance(outcome, Found) and self._probe.is_steady(outcome.trial.recipe):
                    self.found = outcome
                    return True
        return False

    def _unusual(self) -> list[str]:
        """Those to make ordinary. A long trial's sizes are left as small as they are."""
        trial = self.found.trial
        kinds = (CALL, GRADIENT_NEED, LAYOUT, VALUES, CHOICE, SIZE)
        return [
            name
            for kind in kinds
            for name in trial.unusual(kind)
            if kind != SIZE
            or not trial.is_long
            or trial.drawn[name][1] > trial.drawn[name][0].ordinary
        ]

    def _restore_ordinary(self) -> None:
        for _ in range(_ROUNDS):
            before = self._unusual()
            for names in (before, *([name] for name in before if len(before) > 1)):
                if not set(names) & set(self._unusual()):
                    continue
                outcome = self._probe.outcome(self.found.trial.recipe.without(*names), SEEDS)
                if isinstance(outcome, Found):
                    steady = self._probe.is_steady(outcome.trial.recipe)
                    if steady or not self._is_steady:
                        self.found, self._is_steady = outcome, steady
            if self._unusual() == before:
                return

    def _prefer_early_options(self) -> None:
        """A late one may only stand for the others by turns, as when an autotuner chooses."""
        for name in self.found.trial.unusual(CHOICE):
            _, pick = self.found.trial.drawn.get(name, (None, 0))
            any(self._adopts(name, earlier) for earlier in range(1, pick))

    def _make_small(self) -> None:
        needed = {one.axis.name: one for one in self.conditions}
        sizes = [name for name, (axis, _) in self.plain.drawn.items() if axis.kind == SIZE]
        for name in sorted(sizes, key=lambda name: name not in needed):
            if name not in self.found.trial.drawn:
                continue
            axis, size = self.found.trial.drawn[name]
            if name in needed:
                smaller = _suspects(needed[name], size)
            else:
                smaller = [axis.options[0], *size_classes(axis).get("power", ())]
            for other in [one for one in sorted(smaller) if one < size][: 2 * _SMALLER_SIZES]:
                outcome = self._probe.outcome(self.found.trial.recipe.having(name, other), 1, name)
                if isinstance(outcome, Found) and self._probe.holds(outcome.trial):
                    self.found = outcome
                    break


def _suspects(condition: Condition, below: int) -> list[int]:
    """The sizes that failed, and the least of those that its rule says will."""
    tried, rule = condition.tried, condition.rule
    sizes = itertools.takewhile(below.__gt__, condition.axis.options)
    untried = (one for one in sizes if rule and one not in tried and rule.foretells(one))
    return [*condition.fails, *itertools.islice(untried, _SMALLER_SIZES)]
