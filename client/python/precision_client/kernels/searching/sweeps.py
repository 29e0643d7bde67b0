"""Gives a kernel that works element by element every value of a narrow dtype."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator

import numpy as np

from .. import libraries
from ..drawing import values
from ..drawing.recipe import CHOICE, SIZE, SWEEP, Recipe
from ..oracle.meter import TooLarge
from .bench import Bench, OutsideError
from .trial import Trial

_MOST_SWEEPS = 12
# Where the bounds keep a tensor small, its values come in up to so many trials.
_MOST_PAGES = 16


class Sweeps:
    def __init__(self, bench: Bench, seeds: Iterator[int]) -> None:
        self._bench, self._seeds = bench, seeds
        self._asked: set[object] = set()
        self._due: list[tuple[str, Recipe]] = []

    def note(self, trial: Trial) -> None:
        choices = {name: pick for name, (axis, pick) in trial.drawn.items() if axis.kind == CHOICE}
        for name, tensor in trial.arguments.tensors.items() if trial.is_plain else ():
            key, drawn = (name, *choices.items()), trial.drawn.get(f"{name}.values")
            form = libraries.form_of(tensor)
            if (
                key not in self._asked
                and len(self._due) < _MOST_SWEEPS
                and drawn
                and SWEEP in drawn[0].options
                and form
                and libraries.item_bytes(tensor) <= 2
                and min(tensor.shape, default=0) > 1
            ):
                self._asked.add(key)
                if _is_elementwise(trial, name):
                    self._due.append((name, trial.recipe))

    def trials(self) -> Iterator[Trial]:
        for name, recipe in self._due:
            with contextlib.suppress(OutsideError):
                yield from self._pages(name, recipe)

    def _pages(self, name: str, recipe: Recipe) -> Iterator[Trial]:
        trial = self._bench.trial(Recipe(recipe.picks, next(self._seeds)))
        form = libraries.form_of(trial.arguments.tensors[name])
        needed = values.every_value(form).size if form else 0
        trial = self._enlarged(trial, name, needed)
        pages = math.ceil(needed / max(_count(trial, name), 1))
        for page in range(values.FIRST_PAGE, values.FIRST_PAGE + pages * (pages <= _MOST_PAGES)):
            yield self._bench.trial(trial.recipe.having(f"{name}.values", f"{SWEEP}:{page}"))

    def _enlarged(self, trial: Trial, name: str, needed: int) -> Trial:
        """Its sizes double in turn, while that makes the tensor larger."""
        sizes = [key for key, (axis, _) in trial.drawn.items() if axis.kind == SIZE]
        while sizes and _count(trial, name) < needed:
            key = sizes.pop(0)
            with contextlib.suppress(TooLarge):
                larger = self._bench.trial(trial.recipe.having(key, 2 * trial.drawn[key][1]))
                if _count(larger, name) > _count(trial, name):
                    trial = larger
                    sizes.append(key)
        return trial


def _count(trial: Trial, name: str) -> int:
    return math.prod(trial.arguments.tensors[name].shape)


def _is_elementwise(trial: Trial, name: str) -> bool:
    """Whether a change to one of its elements changes only that one of the results."""
    reference = trial.golden.reference
    tensors, shape = reference.inputs(), tuple(trial.arguments.tensors[name].shape)
    place = tuple((extent - 1) // 2 for extent in shape)
    tensors[name][place] = tensors[name][(-1,) * len(shape)]
    changed = None
    with contextlib.suppress(Exception):
        changed = reference.run(tensors)
    results = reference.task.results
    if changed is None or results is None:
        return False
    for output in (*results.returned, *results.written):
        golden = reference.golden[output]
        if golden.shape != shape:
            return False
        differs = (changed[output] != golden) & ~np.isnan(golden)
        differs[place] = False
        if differs.any():
            return False
    return True
