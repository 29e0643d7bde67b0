"""Measures the error that a right kernel may have, by jittering the reference."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import libraries
from ..drawing import values
from ..libraries import Tensor
from ..runners import dispatch
from ..runners.runner import GRADIENT
from .reference import Reference

Array = Any

# float32 and float64 accumulate in their own precision, which no step of a reference shows. This is
# the engine's figure for that.
_OWN_ACCUMULATION = 42
_FLOAT32_UNIT = 2.0**-24
_LEAST_ROW = 32  # As in the engine.
_MOST_JITTER = 2.0**-3
_SOFTMAXES = ("aten::_softmax", "aten::_safe_softmax")
# Far below any value of a kernel's, and its square is still a float64.
TINY = 1e-150


class _Jitter:
    """Two of one seed and opposite signs jitter in opposite ways, so that one crosses a step."""

    def __init__(self, seed: int, sign: int, unit: float) -> None:
        self._seed = seed
        self._draws = 0
        self._sign = sign
        self._unit = unit
        self.least = _OWN_ACCUMULATION * min(unit, _FLOAT32_UNIT)
        self.steps = 0

    def factors(self, x: Tensor, unit: float) -> Tensor:
        self._draws += 1
        normals = values.normals(self._seed, f"jitter {self._draws}", tuple(x.shape))
        factors = np.multiply(normals, self._sign * unit, dtype=np.float64)
        factors += 1
        return libraries.of_tensor(x).make(np.asarray(factors), x.dtype, getattr(x, "device", None))

    def step(self, run: Callable[..., Any], op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        result = run(*args, **kwargs)
        if getattr(op, "is_view", True) or "empty" in dispatch.name_of(op):
            return result
        for one in result if isinstance(result, (tuple, list)) else (result,):
            form = libraries.of(one) and libraries.form_of(one)
            if not form or form.is_tiny or one.is_sparse:
                continue
            self.steps += 1
            is_softmax = dispatch.name_of(op) in _SOFTMAXES
            if 0 not in one.stride() and (is_softmax or not _is_whole(one)):
                rounded = self._unit > self.least and not self._fits(one)
                unit = self._unit if rounded else self.least
                if is_softmax and args[0].numel():
                    # A kernel may keep just the logarithm of the normaliser, which is as large
                    # as the scores.
                    largest = float(args[0].nan_to_num(0, 0, 0).amax(args[1]).abs().max())
                    unit = max(unit, min(largest * self.least / _OWN_ACCUMULATION, _MOST_JITTER))
                one.mul_(self.factors(one, unit))
        return result

    def _fits(self, x: Tensor) -> bool:
        """Whether the kernel could hold it unrounded, as after a copy of an input."""
        if x.is_complex():
            return False
        scaled = x.reshape(-1)[:: max(x.numel() // 509, 1)].double().frexp()[0] / self._unit
        return not bool(((scaled - scaled.round()).abs() > 10 * self.least / self._unit).any())


def _is_whole(x: Tensor) -> bool:
    """Float inputs are jittered, so whole numbers come from exact steps, as in integer sums."""
    return x.element_size() == 8 and not x.is_complex() and bool(x.equal(x.round()))


class Noise:
    """The spread of the jittered runs about the golden, which more runs make surer.

    Each step's result is jittered by `unit`, and the inputs by at least `input_unit`.
    """

    def __init__(self, reference: Reference, unit: float, input_unit: float) -> None:
        self._reference, self._unit, self._input_unit = reference, unit, input_unit
        golden = reference.golden
        self._has_indices = any(one.dtype.kind in "iu" for one in golden.values())
        self._sees_steps = True
        self._runs = 0
        self._squares = {name: np.zeros(one.shape) for name, one in golden.items()}
        # The largest that each element has been.
        self.reach = {name: abs(one * 1.0) for name, one in golden.items()}

    def measure(self, runs: int) -> None:
        while self._runs < runs:
            jitter = _Jitter(self._runs // 2, 1 - self._runs % 2 * 2, self._unit)
            unit = max(self._input_unit, jitter.least, 0 if self._sees_steps else self._unit)
            tensors = self._reference.inputs()
            for tensor in tensors.values():
                if libraries.form_of(tensor) is not None:
                    factors = jitter.factors(tensor, unit)
                    tensor *= factors
                    if self._has_indices:  # No factor breaks a tie among zeros.
                        tensor += factors * TINY
            try:
                outputs = self._reference.run(tensors, jitter.step)
            except Exception:  # It may refuse inputs that are no longer symmetric, or sum to 1.
                return
            if self._sees_steps and not jitter.steps:
                self._sees_steps = False
                continue
            self._runs += 1
            for name, golden in self._reference.golden.items():
                if outputs[name].shape == golden.shape:
                    self._add(name, outputs[name], golden)

    def _add(self, name: str, jittered: Array, golden: Array) -> None:
        distance = abs(jittered - golden) if golden.dtype.kind in "fc" else jittered != golden
        # A run that has left the reference's domain says nothing there.
        self._squares[name] += np.where(np.isfinite(distance), distance, 0) ** 2
        self.reach[name] = np.fmax(self.reach[name], abs(jittered * 1.0))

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
        if name.startswith(GRADIENT) and spread.ndim > 1 and spread.size:
            # A row's noise may come from one sum that cancels by luck, while its error does not.
            others = np.median(spread, -2, keepdims=True).clip(np.median(spread))
            spread = np.maximum(spread, others)
        return np.asarray(spread, np.float32)


def in_rows(x: Array) -> Array:
    """As the engine sees it: a short last axis is joined with those before it."""
    axis = x.ndim - 1
    while axis > 0 and math.prod(x.shape[axis:]) < _LEAST_ROW:
        axis -= 1
    return x.reshape(-1, math.prod(x.shape[max(axis, 0) :]))
