"""From a failing trial to what its failure depends on, and to the smallest input that shows it."""

from __future__ import annotations

import contextlib
import itertools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ...errors import InputError
from ..drawing.recipe import (
    CALL,
    CHOICE,
    FAR,
    GRADIENT_NEED,
    LAYOUT,
    SIZE,
    VALUES,
    Axis,
    Recipe,
    Window,
    variant_of,
)
from ..drawing.values import FIRST_PAGE
from ..oracle.meter import TooLarge
from .bench import Bench
from .budget import halved
from .size_rules import Rule, SizeProbe, roundest
from .trial import Failure, Trial
from .value_ranges import failing_range
from .variety import size_classes

# A fault that needs luck in its values may miss one draw of them.
_SEEDS = 3
_ROUNDS = 3
_SMALLER_SIZES = 10
_LEAST_BLOCK = 8
_GROSS = 4  # Times the tolerance.
_CHEAP_ELEMENTS = 1 << 19
_FEW = 4  # A long trial keeps so many of its other sizes, as a slight fault needs some elements.
_LEAST_REACH = 1024  # An open size is probed up to this, or twice the one that fails.


class Found(NamedTuple):
    trial: Trial
    failure: Failure


class Condition(NamedTuple):
    axis: Axis
    pick: Any  # Of the failing trial.
    tried: Mapping[Any, bool]  # Whether each pick failed, with the other draws held.
    rule: Rule | None = None
    sharp: bool = True  # Whether its bounds hold for other values too.
    window: Window | None = None  # The values that it needs.
    # The other sizes in a product with this one. The rule is then that of the product.
    factors: Sequence[str] = ()


class Shrinker:
    """Each input is run up to `repeats` times, for a fault that does not show on every run."""

    def __init__(self, bench: Bench, found: Found, repeats: int, deadline: float) -> None:
        self._bench = bench
        self._repeats = repeats
        self._deadline = deadline
        self._most = max(4 * found.trial.elements, _CHEAP_ELEMENTS)
        self.found = found
        self.out_of_time = False
        self._is_steady = False
        self.plain = found.trial  # The failing trial that is nearest the ordinary one.
        self.conditions: list[Condition] = []
        self.unsettled: list[str] = []  # Unusual draws that it may or may not need.

    def run(self) -> None:
        """`found` is a failure at every moment, so it still holds if this is cut short."""
        self._shorten()
        self._is_steady = self._steady(self.found.trial.recipe) or self._find_steady_values()
        self._restore_ordinary()
        self.plain = self.found.trial
        self.conditions = [one for name in self.plain.drawn if (one := self._condition(name))]
        if any(one.window and variant_of(one.pick) >= FIRST_PAGE for one in self.conditions):
            # The sizes decide only which of its dtype's values a page of them has.
            self.conditions = [one for one in self.conditions if one.axis.kind != SIZE]
        self._join_product()
        self._make_small()

    def _try(self, recipe: Recipe, seeds: int = 1, name: str = "") -> Found | bool | None:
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
                    same = failure.symptom == self.found.failure.symptom
                    return Found(trial, failure) if same else None
            if trial.verdict and not trial.verdict.why_unjudged:
                passed = True
        return passed

    def _adopts(self, name: str, size: int) -> bool:
        outcome = self._try(self.found.trial.recipe.having(name, size), 1, name)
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
            return self._size_condition(axis.up_to(max(2 * pick, _LEAST_REACH)), pick, fails)
        if pick == axis.ordinary or axis.kind == CALL:
            return None
        others = (one for one in axis.options if axis.kind == CHOICE or one != axis.shown(pick))
        # It says which output's upstream gradient has the layout.
        variant = f":{variant_of(pick)}" * (axis.is_upstream and axis.kind == LAYOUT)
        tried = {
            other: fails(f"{other}{variant}" if variant and other != axis.ordinary else other)
            for other in others
            # A kernel that strays by a stride would end the process there.
            if other != pick and (axis.kind != LAYOUT or other != FAR or other == axis.ordinary)
        }
        if tried[axis.ordinary]:  # The pick only makes the failure more likely.
            return None
        if False not in tried.values():
            self.unsettled.append(name)
            return None
        known = {pick: True} | {key: one for key, one in tried.items() if one is not None}
        window = failing_range(self.plain, name, fails) if axis.kind == VALUES else None
        return Condition(axis, pick, known, window=window)

    def _size_condition(
        self, axis: Axis, size: int, fails: Callable[[int, int], bool | None]
    ) -> Condition | None:
        is_held = self.plain.is_long and size < axis.ordinary
        # A fault that shows on the ordinary size may yet go away on a larger or rounder one.
        larger = {axis.fitted(16)} if is_held else {*axis.powers()[-1:], axis.options[-1]}
        needed = (size != axis.ordinary and not is_held) or any(
            fails(one, _SEEDS) is False for one in sorted(larger - {size})
        )
        small = axis.fitted(_LEAST_BLOCK)
        if not needed and (small >= size or fails(small, _SEEDS) is not False):
            return None
        probe = SizeProbe(axis, size, lambda other: fails(other, 2))
        if all(probe.tried.values()):
            self.unsettled += [axis.name] * (axis.ordinary not in probe.tried)
            return None
        edges = [self.plain.recipe.having(axis.name, one) for one in probe.edges()]
        sharp = all(map(self._steady, edges))
        # Many faults are too slight to show in a few elements, which is no condition of theirs.
        if not needed and not (edges and sharp and self._is_gross(edges[0])):
            return None
        return Condition(axis, size, probe.tried, probe.rule, sharp)

    def _join_product(self) -> None:
        """A bound on one size may be one on its product with others, which then trade off."""
        bounded = [one for one in self.conditions if one.rule and one.rule.is_only_over()]
        first = max(bounded, key=lambda one: one.pick, default=None)
        if first is None or first.rule is None or not first.sharp:
            return
        axis, least = first.axis, min(size for size, failed in first.tried.items() if failed)
        factors = []
        for name, (other, size) in self.plain.drawn.items():
            if other.kind != SIZE or name == axis.name or 2 * size not in other.options:
                continue
            doubled = self.plain.recipe.having(name, 2 * size)
            below, above = (axis.fitted(least * part // 16) for part in (7, 9))
            if isinstance(self._try(doubled.having(axis.name, above)), Found) and (
                self._try(doubled.having(axis.name, below), 2) is True
            ):
                factors.append(name)
        if factors:
            times = math.prod(self.plain.drawn[name][1] for name in factors)
            rule = Rule(over=roundest(range((first.rule.over or 0) * times, least * times)))
            product = first._replace(rule=rule, factors=factors, sharp=times == 1)
            self.conditions = [
                product if one is first else one
                for one in self.conditions
                if one.axis.name not in factors
            ]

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
                smaller = _suspects(needed[name], size)
            else:
                smaller = [axis.options[0], *size_classes(axis).get("power", ())]
            for other in [one for one in sorted(smaller) if one < size][: 2 * _SMALLER_SIZES]:
                outcome = self._try(self.found.trial.recipe.having(name, other), 1, name)
                # It must fail however well the noise is measured, as its replay will.
                if isinstance(outcome, Found) and self._holds(outcome.trial):
                    self.found = outcome
                    break

    def _holds(self, trial: Trial) -> bool:
        again = self._bench.trial(trial.recipe)
        return any(again.attempt() for _ in range(self._repeats))


def _suspects(condition: Condition, below: int) -> list[int]:
    """The sizes that failed, and the least of those that its rule says will."""
    tried, rule = condition.tried, condition.rule
    sizes = itertools.takewhile(below.__gt__, condition.axis.options)
    untried = (one for one in sizes if rule and one not in tried and rule.foretells(one))
    return [*filter(tried.get, tried), *itertools.islice(untried, _SMALLER_SIZES)]
