"""What a kernel may refuse by raising: an unusual layout, and whatever is unlike an example.

A program says so by its exit status, and may refuse anything. The trial is then run without just
that, so that a refusal hides no other fault.
"""

from __future__ import annotations

import contextlib
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ...errors import InputError
from ..drawing.recipe import BOUNDED, CHOICE, LAYOUT, SIZE, SOURCE, VALUES, Recipe, source_of
from ..inferring.plan import Plan
from ..modules import weights
from ..oracle.meter import TooLarge
from ..runners.runner import EndedError, is_refusal
from . import nearby
from .bench import Bench, OutsideError
from .trial import Trial

_ROUND_SIZES = (256, 8)
_MOST_STEP = 256
_MOST_MISSES = 4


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
        self.last_words = ""  # Of a program that has taken nothing yet.
        # For each size, how often in a row no other was found near one that was refused.
        self._misses: Counter[str] = Counter()
        self._steps: dict[str, int] = {}
        self._error: Exception | None = None
        self._kinds: tuple[str, ...] = (LAYOUT,)
        if self._plan or bench.setting.runner.reads_files:
            self._kinds += (SIZE, SOURCE, VALUES) + (CHOICE,) * (not self._plan)

    def note(self, trial: Trial) -> None:
        """Of one that passed, and is not the example itself."""
        if self._taken is None and SIZE in self._kinds:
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
            self._error = error if is_refusal(error := trial.error()) else None
            return None if self._error else trial
        return None

    def instead_of(self, trial: Trial) -> Trial | None:
        """The nearest that the kernel takes, or else one on which its exception is a finding.

        None if it has taken nothing yet, or nothing but the example itself.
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
        if SIZE in self._kinds and self._taken is None:
            self.last_words = str(trial.error())
            return None
        own, taken = self._picks(trial, *self._kinds), self._taken or {}
        names = [name for name in {**own, **taken} if own.get(name) != taken.get(name)]
        if not names:
            return None if isinstance(trial.error(), EndedError) else trial
        if (likely := self.likely(trial)) and not is_refusal(likely.error()):
            changed = [name for name in names if likely.recipe.picks.get(name) != own.get(name)]
            for name in changed if len(changed) == 1 else ():
                self._note_refused(trial, name, own.get(name))
            return likely
        known = self._known(trial, own)
        plain = _having(trial.recipe, {name: taken.get(name) for name in names})
        if (found := self._accepted(plain)) is None:
            if isinstance(self._error, EndedError):  # A program may refuse what it took before.
                return None
            return self._bench.trial(plain) if self._error else trial
        # Sizes that shrink make room for those that grow.
        names.sort(key=lambda name: type(own.get(name)) is int and own[name] > taken.get(name, 0))
        for name in names:
            found = self._with(trial, found, name, name in known) or found
        return found

    def likely(self, trial: Trial) -> Trial | None:
        """It without what was refused before, if that is anything."""
        own, taken = self._picks(trial, *self._kinds), self._taken or {}
        picks = {name: taken.get(name) for name in self._known(trial, own)}
        for name in filter(own.get, self._steps):
            picks[name] = _rounded_up(own[name], self._steps[name])
        stuck = (name for name, count in self._misses.items() if count >= _MOST_MISSES)
        picks |= {name: taken.get(name) for name in stuck}
        with contextlib.suppress(TooLarge, OutsideError):
            if any(own.get(name) != one for name, one in picks.items()):
                return self._bench.trial(_having(trial.recipe, picks))
        return None

    def _known(self, trial: Trial, own: dict[str, Any]) -> list[str]:
        names = {**own, **(self._taken or {})}
        return [
            one for one in names if _label(trial, one, own.get(one)) in self.refused.get(one, ())
        ]

    def _note_refused(self, trial: Trial, name: str, pick: Any) -> None:
        known = self.refused.setdefault(name, [])
        known += [label for label in [_label(trial, name, pick)] if label not in known]

    def _with(self, refused: Trial, trial: Trial, name: str, is_known: bool) -> Trial | None:
        """`trial` with the draw of `refused` that has this name, or with one that is near it."""
        pick = refused.recipe.picks.get(name)
        if not is_known:
            if found := self._accepted(_having(trial.recipe, {name: pick})):
                return found
            if self._error is None:
                return None
            self._note_refused(refused, name, pick)
            kind = "" if isinstance(self._error, EndedError) else f"{type(self._error).__name__}: "
            self.words.setdefault(name, f"{kind}{self._error}")
        if name not in trial.drawn or trial.drawn[name][0].kind != SIZE or not pick:
            return None
        if self._misses[name] >= _MOST_MISSES:
            return None
        found = next(filter(None, self._near_sizes(trial, name, pick)), None)
        is_new = found and found.recipe.picks != trial.recipe.picks
        self._misses[name] = 0 if is_new else self._misses[name] + 1
        return found

    def _near_sizes(self, trial: Trial, name: str, size: int) -> Iterator[Trial | None]:
        """Kernels want multiples of a block, powers of two, or sizes that are equal."""
        now, tried = trial.recipe.picks[name], {size}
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
        sizes = self._plan.example_sizes if self._plan else {}
        alike = [key for key, one in sizes.items() if one == sizes[name]]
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


def _label(trial: Trial, name: str, pick: Any) -> Any:
    """A size, a family, or a choice's option in words."""
    if pick is None or name not in trial.drawn:
        return None
    axis = trial.drawn[name][0]
    return repr(axis.shown(pick)) if axis.kind == CHOICE else axis.shown(pick)


def _rounded_up(size: int, step: int) -> int:
    return -(-size // step) * step


def _having(recipe: Recipe, picks: dict[str, Any]) -> Recipe:
    """A pick of None is the ordinary one."""
    every = {**recipe.picks, **picks}
    return Recipe({name: one for name, one in every.items() if one is not None}, recipe.seed)
