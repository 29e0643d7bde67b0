"""Measures the error that a right kernel may have, by jittering the reference."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..runners.runner import GRADIENT
from .jitter import Jitter, Rounding
from .reference import Arrays, Reference

Array = Any

FEW_RUNS = 4
MANY_RUNS = 16
_LEAST_ROW = 32  # As in the engine.


class Noise:
    """The spread of the jittered runs about the golden, which more runs make surer."""

    def __init__(self, reference: Reference, rounding: Rounding) -> None:
        self._reference, self._rounding = reference, rounding
        golden = reference.golden
        self._sees_steps = True
        self._runs = 0
        self._squares = {name: np.zeros(one.shape) for name, one in golden.items()}
        # The largest that each element has been, and the farthest that any of an output has gone.
        self.reach = {name: abs(one * 1.0) for name, one in golden.items()}
        self.farthest = dict.fromkeys(golden, 0.0)

    def measure(self, runs: int) -> None:
        """Runs come in pairs that jitter in opposite ways, so that one of each crosses a step."""
        goldens = self._reference.golden
        while self._runs < runs:
            # Under one upstream gradient a sum may cancel by luck, while a kernel's error does not.
            upstream = self._runs // 2 if self._runs >= FEW_RUNS else 0
            try:
                pair = [self._jittered(sign, upstream) for sign in (1, -1)]
            except Exception:  # It may refuse inputs that are no longer symmetric, or sum to 1.
                return
            self._runs += 2
            for name, golden in goldens.items():
                sides = [one[name] for one in pair if one[name].shape == golden.shape]
                if upstream and name.startswith(GRADIENT):
                    sides = [golden + (one - sum(sides) / 2) for one in sides]
                for one in sides:
                    self._add(name, one, golden)

    def _jittered(self, sign: int, upstream: int) -> Arrays:
        jitter = Jitter(self._reference, self._rounding, self._runs // 2, sign)
        outputs = jitter.run(upstream, self._sees_steps)
        if jitter.steps or not self._sees_steps:
            return outputs
        self._sees_steps = False
        return self._jittered(sign, upstream)

    def _add(self, name: str, jittered: Array, golden: Array) -> None:
        distance = abs(jittered - golden) if golden.dtype.kind in "fc" else jittered != golden
        # A run that has left the reference's domain says nothing there.
        self._squares[name] += np.where(np.isfinite(distance), distance, 0) ** 2
        self.reach[name] = np.fmax(self.reach[name], abs(jittered * 1.0))
        self.farthest[name] = abs(jittered * 1.0 - golden).max(initial=self.farthest[name])

    def spread(self, name: str) -> Array:
        return np.sqrt(self._squares[name] / max(self._runs, 1))

    def pooled(self, name: str) -> Array:
        """As float32. A few runs give some elements too little, so each gets its row's median."""
        spread = self.spread(name).clip(0, np.finfo(np.float32).max)
        if spread.size > 1:
            rows = in_rows(spread)
            middle = rows.shape[1] // 2
            typical = np.partition(rows, middle, axis=1)[:, middle : middle + 1]
            spread = np.maximum(rows, typical).reshape(spread.shape)
        return np.asarray(spread, np.float32)


def in_rows(x: Array) -> Array:
    """As the engine sees it: a short last axis is joined with those before it."""
    axis = x.ndim - 1
    while axis > 0 and math.prod(x.shape[axis:]) < _LEAST_ROW:
        axis -= 1
    return x.reshape(-1, math.prod(x.shape[max(axis, 0) :]))
