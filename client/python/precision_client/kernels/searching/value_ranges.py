"""Finds the range of a tensor's values that a failure needs."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .. import libraries
from ..bisection import first_that
from ..drawing.recipe import Window, family_of
from .trial import Trial

# Those that differ from normal values in their sizes, and not in their pattern.
_FAMILIES = ("large", "offset", "small", "outliers", "ramp", "negative", "positive", "sweep")


def failing_range(trial: Trial, name: str, fails: Callable[[str], bool | None]) -> Window | None:
    """The least range whose values are needed for the failure, and are enough for it."""
    axis, pick = trial.drawn[name]
    tensor = trial.draw.tensors.get(name.removesuffix(".values"))
    if axis.is_upstream or tensor is None or family_of(pick) not in _FAMILIES:
        return None
    sizes = [float(one) for one in np.unique(abs(libraries.to_numpy(tensor)))]

    def passes(window: Window) -> bool:
        return fails(window.after(pick)) is False

    if not sizes or not passes(Window(sizes[0], sizes[-1])):
        return None
    first = max(first_that(sizes, lambda least: not passes(Window(least, sizes[-1]))) - 1, 0)
    sizes = sizes[first:]
    last = min(first_that(sizes, lambda most: passes(Window(sizes[0], most))), len(sizes) - 1)
    windows = (Window(sizes[0], sizes[last], sign) for sign in (1, -1, 0))
    window = next(filter(passes, windows), None)
    return window if window and fails(window._replace(is_kept=True).after(pick)) else None
