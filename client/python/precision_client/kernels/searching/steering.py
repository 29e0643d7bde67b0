"""The last trials vary those that used most of their tolerance."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator

from ...errors import InputError
from ..drawing.recipe import SIZE, Axis, Recipe
from ..oracle.meter import TooLarge
from .bench import Bench
from .trial import Trial

_FOLLOWED = 3


class Steering:
    def __init__(self, bench: Bench, seeds: Iterator[int]) -> None:
        self._bench, self._seeds = bench, seeds
        self._closest: list[tuple[float, Recipe, list[Axis]]] = []

    def note(self, trial: Trial) -> None:
        if trial.verdict and not (
            trial.verdict.why_unjudged or trial.verdict.failed or trial.is_long
        ):
            used = trial.verdict.judged.report.tolerance_used or 0
            sizes = [axis for axis, _ in trial.drawn.values() if axis.kind == SIZE]
            sizes = [one for one in sizes if one.name not in self._bench.setting.runner.built_for]
            self._closest.append((used, trial.recipe, sizes))
            self._closest = sorted(self._closest, key=lambda one: -one[0])[:_FOLLOWED]

    def trials(self) -> Iterator[Trial | None]:
        """Each has other values of the same families, and most have one size doubled."""
        for turn in itertools.count():
            trial = None
            with contextlib.suppress(TooLarge, InputError, IndexError, MemoryError):
                _, recipe, sizes = self._closest[turn % _FOLLOWED // 2]
                if (at := turn % (len(sizes) + 1)) < len(sizes):
                    recipe = recipe.having(sizes[at].name, 2 * recipe.picks[sizes[at].name])
                trial = self._bench.trial(Recipe(recipe.picks, next(self._seeds)))
            yield trial
