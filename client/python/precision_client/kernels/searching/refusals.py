"""What a kernel may refuse by raising: an unusual layout, and whatever is unlike an example.

The trial is then run without just that, so that a refusal hides no other fault.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any

from ...errors import InputError
from ..drawing.recipe import BOUNDED, LAYOUT, SIZE, SOURCE, VALUES, Recipe, family_of, source_of
from ..inferring.plan import Plan
from ..modules import weights
from ..oracle.meter import TooLarge
from . import nearby
from .bench import Bench, OutsideError
from .trial import Trial

_ROUND_SIZES = (256, 8)
_MOST_STEP = 256


class AllRefusedError(Exception):
    """The kernel raises on all that can be tried, and the example itself is too large."""


class Refusals:
    def __init__(self, bench: Bench) -> None:
        self._bench, self._plan = bench, bench.setting.plan
        # For each draw, the sizes or families that were refused. None is a value out of range.
        self.refused: dict[str, list[Any]] = {}
        self.words: dict[str, str] = {}  # What the kernel first raised for each.
        self._taken: dict[str, Any] | None = None  # The sizes and sources of a trial that it took.
        self.takes_only_the_example = False
        self._steps: dict[str, int] = {}
        self._error: Exception | None = None

    def note(self, trial: Trial) -> None:
        """Of one that passed, and is not the example itself."""
        if self._taken is None and self._plan:
            self._taken, self.takes_only_the_example = self._picks(trial, SIZE, SOURCE), False

    def _picks(self, trial: Trial, *kinds: str) -> dict[str, Any]:
        picks = trial.recipe.picks
        names = (name for name in picks if name in trial.drawn and name != source_of(weights.NAME))
        return {name: picks[name] for name in names if trial.drawn[name][0].kind in kinds}

    def _accepted(self, recipe: Recipe) -> Trial | None:
        """`_error` says why not, or is None if the trial cannot be made."""
        self._error = None
        with contextlib.suppress(TooLarge, OutsideError):
            trial = self._bench.trial(recipe)
            self._error = trial.error()
            return None if self._error else trial
        return None

    def instead_of(self, trial: Trial) -> Trial | None:
        """The nearest that the kernel takes, or else one on which its exception is a finding.

        None if it has taken nothing but the example itself.
        """
        if self._plan and nearby.is_example(trial):
            return trial
        if self.takes_only_the_example:
            return None
        if self._plan and self._taken is None:
            if (first := self._first_taken(trial, self._plan)) is None:
                raise AllRefusedError from trial.error()
            if first.error() is not None:
                return first
            self.takes_only_the_example = nearby.is_example(first)
            if self.takes_only_the_example:
                return None
            self.note(first)
        own = self._picks(trial, *((SIZE, SOURCE, LAYOUT, VALUES) if self._plan else (LAYOUT,)))
        taken = self._taken or {}
        names = [name for name in {**own, **taken} if own.get(name) != taken.get(name)]
        if not names:
            return trial
        known = [name for name in names if self._label(own.get(name)) in self.refused.get(name, ())]
        likely = {name: taken.get(name) for name in known}
        likely |= {name: _rounded_up(own[name], step) for name, step in self._steps.items()}
        is_new = any(own.get(name) != one for name, one in likely.items())
        if is_new and (found := self._accepted(_having(trial.recipe, likely))):
            return found
        plain = _having(trial.recipe, {name: taken.get(name) for name in names})
        if (found := self._accepted(plain)) is None:
            return self._bench.trial(plain) if self._error else trial
        # Sizes that shrink make room for those that grow.
        names.sort(key=lambda name: type(own.get(name)) is int and own[name] > taken[name])
        for name in names:
            found = self._with(found, name, own.get(name), name in known) or found
        return found

    @staticmethod
    def _label(pick: Any) -> Any:
        return family_of(pick) if isinstance(pick, str) else pick

    def _with(self, trial: Trial, name: str, pick: Any, is_known: bool) -> Trial | None:
        if not is_known:
            if found := self._accepted(_having(trial.recipe, {name: pick})):
                return found
            if self._error is None:
                return None
            self.refused.setdefault(name, []).append(self._label(pick))
            self.words.setdefault(name, f"{type(self._error).__name__}: {self._error}")
        if type(pick) is not int or self._plan is None:
            return None
        return next(filter(None, self._near_sizes(trial, name, pick, self._plan)), None)

    def _near_sizes(self, trial: Trial, name: str, size: int, plan: Plan) -> Iterator[Trial | None]:
        """Kernels want multiples of a block, powers of two, or sizes that are equal."""
        now, example, tried = trial.recipe.picks[name], plan.sizes[name].example, {size}
        step = self._steps.get(name, 2)
        while step <= min(now & -now, _MOST_STEP):
            if (other := _rounded_up(size, step)) not in tried:
                tried.add(other)
                if found := self._accepted(trial.recipe.having(name, other)):
                    self._steps[name] = step if other != now else self._steps.get(name, 2)
                    yield found
            step *= 2
        if (power := 1 << size.bit_length() - 1) not in tried:
            yield self._accepted(trial.recipe.having(name, power))
        alike = [key for key, one in plan.sizes.items() if one.example == example]
        if len(alike) > 1:
            yield self._accepted(_having(trial.recipe, dict.fromkeys(alike, size)))

    def _first_taken(self, trial: Trial, plan: Plan) -> Trial | None:
        """Ever more like the example, which is the last. `trial` itself on a poisoned device."""
        sizes = plan.example_sizes
        shapes: list[dict[str, Any]] = [{}]
        for most in _ROUND_SIZES:
            small = {name: math.gcd(size, most) for name, size in sizes.items()}
            shapes += [small, *({**small, name: sizes[name]} for name in sizes)]
        shapes += [{**sizes, name: 1} for name in sizes] + [sizes]
        names = (name for name, one in plan.samples.items() if one.bounds.are_stated)
        bounded = dict.fromkeys(map(source_of, names), BOUNDED)
        try:
            self._bench.trial(trial.recipe)
        except (InputError, RuntimeError):
            return trial
        for sources in ({}, bounded) if bounded else (bounded,):
            for shape in shapes:
                if found := self._accepted(_having(trial.recipe, shape | sources)):
                    return found
        return nearby.example_trial(self._bench, plan)


def _rounded_up(size: int, step: int) -> int:
    return -(-size // step) * step


def _having(recipe: Recipe, picks: dict[str, Any]) -> Recipe:
    """A pick of None is the ordinary one."""
    every = {**recipe.picks, **picks}
    return Recipe({name: one for name, one in every.items() if one is not None}, recipe.seed)
