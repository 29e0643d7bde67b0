"""Varies each draw of a failing trial alone, to find those that the failure needs."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ..drawing.recipe import (
    CALL,
    CHOICE,
    LAYOUT,
    SIZE,
    SOURCE,
    VALUES,
    Axis,
    Recipe,
    Window,
    variant_of,
)
from ..drawing.values import FIRST_PAGE
from .clauses import Clause, Sizes
from .probe import SEEDS, Found, Probe
from .size_rules import Rule, SizeProbe, roundest
from .trial import Trial
from .value_ranges import failing_range

_LEAST_BLOCK = 8
_GROSS = 4  # Times the tolerance.
_LEAST_REACH = 1024  # An open size is probed up to this, or twice the one that fails.


class Condition(NamedTuple):
    axis: Axis
    pick: Any  # Of the failing trial.
    tried: Mapping[Any, bool]  # Whether each pick failed, with the other draws held.
    rule: Rule | None = None
    sharp: bool = True  # Whether its bounds hold for other values too.
    window: Window | None = None  # The values that it needs.
    # The other sizes in a product with this one. The rule is then that of the product.
    factors: Sequence[str] = ()
    less: str = ""  # Another size. The rule is then that of this one's excess over it.

    @property
    def names(self) -> list[str]:
        return [self.axis.name, *self.factors, *filter(None, [self.less])]

    @property
    def fails(self) -> list[Any]:
        return [pick for pick, failed in self.tried.items() if failed]

    @property
    def passes(self) -> list[Any]:
        return [pick for pick, failed in self.tried.items() if not failed]

    @property
    def sizes(self) -> Sizes:
        """Those that fail, for a draw that is a size."""
        if len(self.fails) == len(self.names) == 1:
            return Sizes(is_sharp=self.sharp, only=self.fails[0])
        if self.rule is not None:
            return Sizes(self.rule, self.sharp, factors=self.factors, less=self.less)
        ends = [None, *sorted(self.passes), None]
        after = sorted({bisect.bisect(ends[1:-1], one) for one in self.fails})
        return Sizes(is_sharp=self.sharp, gaps=[(ends[at], ends[at + 1]) for at in after])

    def clause(self) -> Clause:
        if self.axis.kind == SIZE:
            return Clause.of_sizes(self.axis.name, self.sizes)
        return Clause.of_picks(self.axis, self.fails)


class Conditions:
    """Those of `plain`, the failing trial that is nearest the ordinary one."""

    def __init__(self, probe: Probe, plain: Trial) -> None:
        self._probe, self._plain = probe, plain
        self._is_plainly_wrong = self._is_gross(plain.recipe)
        self.unsettled: list[str] = []  # Unusual draws that it may or may not need.
        self.needed = [one for name in plain.drawn if (one := self._condition(name))]
        # Where a few rare values fail, the sizes may decide only whether a trial has any.
        rare = [one for one in self.needed if one.window and one.window.is_narrow]
        is_page = any(one.window and variant_of(one.pick) >= FIRST_PAGE for one in self.needed)
        self.needed = [
            one
            for one in self.needed
            if one.axis.kind != SIZE or not (is_page or (rare and not (one.rule and one.sharp)))
        ]
        self._join_product()
        self._join_difference()

    def spared_options(self) -> list[Condition]:
        """For each choice that is ordinary, and has another option that passes."""
        spared = []
        for name, (axis, pick) in self._plain.drawn.items():
            if axis.kind == CHOICE and pick == axis.ordinary:
                tried = {one: self._fails(name, one, SEEDS) for one in axis.options[1:]}
                known = {pick: True} | {key: one for key, one in tried.items() if one is not None}
                spared += [Condition(axis, pick, known)] * (False in known.values())
        return spared

    def _fails(self, name: str, pick: Any, seeds: int = 1) -> bool | None:
        outcome = self._probe.outcome(self._plain.recipe.having(name, pick), seeds, name)
        return None if outcome is None else isinstance(outcome, Found)

    def _condition(self, name: str) -> Condition | None:
        axis, pick = self._plain.drawn[name]
        fails = functools.partial(self._fails, name)
        if axis.kind == SIZE:
            return self._size_condition(axis.up_to(max(2 * pick, _LEAST_REACH)), pick, fails)
        if pick == axis.ordinary or axis.kind in (CALL, SOURCE):
            return None
        others = (
            one for one in axis.near_options if axis.kind == CHOICE or one != axis.shown(pick)
        )
        # It says which output's upstream gradient has the layout.
        variant = f":{variant_of(pick)}" * (axis.is_upstream and axis.kind == LAYOUT)
        tried = {
            other: fails(f"{other}{variant}" if variant and other != axis.ordinary else other)
            for other in others
            if other != pick
        }
        if tried[axis.ordinary]:  # The pick only makes the failure more likely.
            return None
        if False not in tried.values():
            self.unsettled.append(name)
            return None
        known = {pick: True} | {key: one for key, one in tried.items() if one is not None}
        # Finding the range takes dozens of runs, each after the last.
        has_range = axis.kind == VALUES and not self._probe.is_dear
        window = failing_range(self._plain, name, fails) if has_range else None
        return Condition(axis, pick, known, window=window)

    def _size_condition(
        self, axis: Axis, size: int, fails: Callable[[int, int], bool | None]
    ) -> Condition | None:
        is_held = self._plain.is_long and size < axis.ordinary
        # A fault that shows on the ordinary size may yet go away on a larger or rounder one.
        larger = {axis.fitted(16)} if is_held else {*axis.powers()[-1:], axis.options[-1]}
        # A path for whole blocks is wrong at all of those.
        if not is_held and self._is_plainly_wrong:
            larger.add(axis.fitted(size + axis.options[1 % len(axis.options)] - axis.options[0]))
        needed = (size != axis.ordinary and not is_held) or any(
            fails(one, SEEDS) is False for one in sorted(larger - {size})
        )
        small = axis.fitted(_LEAST_BLOCK)
        if not needed and (small >= size or fails(small, SEEDS) is not False):
            return None
        probe = SizeProbe(axis, size, lambda other: fails(other, 2))
        if all(probe.tried.values()):
            self.unsettled += [axis.name] * (axis.ordinary not in probe.tried)
            return None
        edges = [self._plain.recipe.having(axis.name, one) for one in probe.edges()]
        beyond = (self._plain.recipe.having(axis.name, one) for one in probe.beyond_edges())
        sharp = all(map(self._probe.is_steady, edges)) and all(map(self._probe.is_clear, beyond))
        # Many faults are too slight to show in a few elements, which is no condition of theirs.
        if not needed and not (edges and sharp and self._is_gross(edges[0])):
            return None
        return Condition(axis, size, probe.tried, probe.rule, sharp)

    def _join_product(self) -> None:
        """A bound on one size may be one on its product with others, which then trade off."""
        bounded = [one for one in self.needed if one.rule and one.rule.is_only_over()]
        first = max(bounded, key=lambda one: one.pick, default=None)
        if first is None or first.rule is None or not first.sharp:
            return
        axis, least = first.axis, min(first.fails)
        factors = []
        for name, (other, size) in self._plain.drawn.items():
            if other.kind != SIZE or name == axis.name or 2 * size not in other.options:
                continue
            doubled = self._plain.recipe.having(name, 2 * size)
            below, above = (axis.fitted(least * part // 16) for part in (7, 9))
            if isinstance(self._probe.outcome(doubled.having(axis.name, above)), Found) and (
                self._probe.outcome(doubled.having(axis.name, below), 2) is True
            ):
                factors.append(name)
        if factors:
            times = math.prod(self._plain.drawn[name][1] for name in factors)
            rule = Rule(over=roundest(range((first.rule.over or 0) * times, least * times)))
            product = first._replace(rule=rule, factors=factors, sharp=times == 1)
            self.needed = [
                product if one is first else one
                for one in self.needed
                if one.axis.name not in factors
            ]

    def _join_difference(self) -> None:
        """A bound on one size may move with another, as in "rows is over width"."""
        sizes = [name for name, (axis, _) in self._plain.drawn.items() if axis.kind == SIZE]
        for first, name in itertools.product(self.needed, sizes):
            if name != first.axis.name and (rule := self._rule_beside(first, name)):
                self.needed = [
                    first._replace(rule=rule, less=name) if one is first else one
                    for one in self.needed
                    if one.axis.name != name
                ]
                return

    def _rule_beside(self, condition: Condition, name: str) -> Rule | None:
        rule, axis = condition.rule, condition.axis
        if rule is None or condition.factors or not condition.sharp or rule.intricacy != 1:
            return None
        other, size = self._plain.drawn[name]
        passing = next(one for one in rule[2:4] if one is not None)
        failing = min(condition.fails) if rule.under is None else max(condition.fails)
        shifts = (other.fitted(one) - size for one in (size // 2, 2 * size, size + 2, size - 2))
        fitting = (
            by
            for by in shifts
            if by and all(one + by in axis.options for one in (passing, failing))
        )
        if (shift := next(fitting, None)) is None:
            return None
        moved = self._plain.recipe.having(name, size + shift)
        # That which the bound alone would not give is asked first.
        asked = sorted(
            (passing, failing), key=lambda one: rule.foretells(one + shift) == (one == failing)
        )
        for one in asked:
            outcome = self._probe.outcome(moved.having(axis.name, one + shift), 2, axis.name)
            if outcome is None or isinstance(outcome, Found) != (one == failing):
                return None
        return Rule(over=passing - size) if rule.under is None else Rule(under=passing - size)

    def _is_gross(self, recipe: Recipe) -> bool:
        found = self._probe.outcome(recipe)
        if not isinstance(found, Found):
            return False
        judged = found.failure.judged
        return judged is None or not 1 < (judged.report.tolerance_used or 0) < _GROSS
