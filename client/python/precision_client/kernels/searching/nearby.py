"""The example itself, and trials that share its extents, as tuned kernels are chosen by shape."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any

from ..drawing.recipe import EXAMPLE, Recipe, source_of
from ..inferring.plan import Plan
from ..oracle.meter import TooLarge
from .bench import Bench, OutsideError
from .growth import MOST_VARIED, unusually
from .trial import Trial

_WITH_ITS_SHAPES = 6
_OTHERS = (17, 3, 1)


def is_example(trial: Trial) -> bool:
    return any(trial.recipe.picks.get(source_of(name)) == EXAMPLE for name in trial.draw.tensors)


def example_trial(bench: Bench, plan: Plan) -> Trial | None:
    """None if it does not fit `max_elements`. A tensor with no values gets drawn ones."""
    tensors = {name: one.tensor for name, one in plan.samples.items() if one.tensor is not None}
    if plan.sizes and plan.elements > bench.setting.options.max_elements:
        return None
    picks: dict[str, Any] = plan.example_sizes
    picks |= dict.fromkeys(map(source_of, tensors), EXAMPLE)
    with contextlib.suppress(TooLarge):
        return bench.trial(Recipe(picks, 0))
    return None


def count(plan: Plan) -> int:
    return _WITH_ITS_SHAPES + 2 * len(plan.sizes)


def trials(bench: Bench, plan: Plan, first: Trial, seeds: Iterator[int]) -> Iterator[Trial | None]:
    """With all its extents and other values, and with one extent while the others are small."""
    sizes = plan.example_sizes
    for turn in range(max(_WITH_ITS_SHAPES, 2 * len(sizes))):
        picks = unusually(first.drawn, turn) if turn % 2 else {}
        most = MOST_VARIED if picks else math.inf
        if turn < _WITH_ITS_SHAPES and (picks or not turn):
            yield _made(bench, [Recipe(picks | sizes, next(seeds))], most)
        if turn < 2 * len(sizes):
            name, seed = list(sizes)[turn // 2], next(seeds)
            shapes = (dict.fromkeys(sizes, other) | {name: sizes[name]} for other in _OTHERS)
            yield _made(bench, [Recipe(picks | one, seed) for one in shapes], most)


def _made(bench: Bench, recipes: list[Recipe], most: float) -> Trial | None:
    for recipe in recipes:
        with contextlib.suppress(TooLarge, OutsideError):
            return bench.trial(recipe, most=most)
    return None
