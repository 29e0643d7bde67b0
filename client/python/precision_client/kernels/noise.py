"""Measures the error that a right kernel may have, by jittering the reference."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from . import dispatch, libraries, values
from .calls import Outputs
from .libraries import Tensor

Array = Any

# float32 and float64 accumulate in their own precision, which no step of a reference shows.
_OWN_ACCUMULATION = 42
_FLOAT32_UNIT = 2.0**-24
_LEAST_ROW = 32
_MOST_JITTER = 2.0**-3
_SOFTMAXES = ("aten::_softmax", "aten::_safe_softmax")


def _least_jitter(unit: float) -> float:
    return _OWN_ACCUMULATION * min(unit, _FLOAT32_UNIT)


class _Jitter:
    """Two of one seed and opposite signs jitter in opposite ways, so that one crosses a step."""

    def __init__(self, seed: int, sign: int, unit: float) -> None:
        self._seed = seed
        self._draws = 0
        self._sign = sign
        self._unit = unit
        self._least = _least_jitter(unit)
        self.steps = 0

    def factors(self, x: Tensor, unit: float) -> Tensor:
        self._draws += 1
        normals = values.normals(self._seed, f"jitter {self._draws}", tuple(x.shape))
        factors = np.multiply(normals, self._sign * unit, dtype=np.float64)
        factors += 1
        return libraries.of_tensor(x).make(np.asarray(factors), x.dtype, getattr(x, "device", None))

    def step(self, op: Any, args: Any, result: Any) -> Any:
        if getattr(op, "is_view", True) or "empty" in dispatch.name_of(op):
            return result
        for one in result if isinstance(result, (tuple, list)) else (result,):
            if libraries.of(one) is None or libraries.form_of(one) is None or one.is_sparse:
                continue
            self.steps += 1
            if 0 not in one.stride():
                rounded = self._unit > self._least and not self._is_exact(one)
                unit = self._unit if rounded else self._least
                if dispatch.name_of(op) in _SOFTMAXES and args[0].numel():
                    # A kernel may keep just the logarithm of the normaliser, which is as large
                    # as the scores.
                    largest = float(args[0].nan_to_num(0, 0, 0).amax(args[1]).abs().max())
                    unit = max(unit, min(largest * self._least / _OWN_ACCUMULATION, _MOST_JITTER))
                one.mul_(self.factors(one, unit))
        return result

    def _is_exact(self, x: Tensor) -> bool:
        """Whether the kernel could hold it unrounded, as after a copy of an input."""
        if x.is_complex():
            return False
        scaled = x.reshape(-1)[:: max(x.numel() // 509, 1)].double().frexp()[0] / self._unit
        return not bool(((scaled - scaled.round()).abs() > 10 * self._least / self._unit).any())


class Noise:
    """The spread of the jittered runs about the golden, which more runs make surer."""

    def __init__(
        self,
        run: Callable[[Mapping[str, Tensor]], Outputs],
        inputs: Callable[[], dict[str, Tensor]],
        golden: Mapping[str, Array],
        unit: float,
        input_unit: float,
    ) -> None:
        self._run = run
        self._inputs = inputs
        self._golden = golden
        self._unit = unit
        self._input_unit = max(input_unit, _least_jitter(unit))
        self._has_indices = any(one.dtype.kind in "iu" for one in golden.values())
        self._sees_steps = True
        self._runs = 0
        self._squares = {name: np.zeros(one.shape) for name, one in golden.items()}
        self._gain_squares = dict.fromkeys(golden, 0.0)

    def measure(self, runs: int) -> None:
        while self._runs < runs:
            jitter = _Jitter(self._runs // 2, 1 - self._runs % 2 * 2, self._unit)
            unit = self._input_unit if self._sees_steps else max(self._input_unit, self._unit)
            tensors = self._inputs()
            for tensor in tensors.values():
                if libraries.form_of(tensor) is not None:
                    factors = jitter.factors(tensor, unit)
                    tensor *= factors
                    if self._has_indices:  # No factor breaks a tie among zeros.
                        tensor += factors * 1e-300
            with dispatch.watching(jitter.step):
                outputs = self._run(tensors)
            if self._sees_steps and not jitter.steps:
                self._sees_steps = False
                continue
            self._runs += 1
            for name, golden in self._golden.items():
                jittered = libraries.to_numpy(outputs[name])
                self._squares[name] += distance(jittered, golden) ** 2
                self._gain_squares[name] += gain(jittered, golden) ** 2

    def spread(self, name: str) -> Array:
        """Not finite where a jitter took the reference out of its domain."""
        return np.sqrt(self._squares[name] / max(self._runs, 1))

    def spread_of_gain(self, name: str) -> float:
        return math.sqrt(self._gain_squares[name] / max(self._runs, 1))


def gain(x: Array, golden: Array) -> float:
    """The slope of the error on the golden."""
    if x.shape != golden.shape or golden.dtype.kind != "f":
        return 0
    slope = float(np.vdot(x - golden, golden) / np.vdot(golden, golden))
    return slope if abs(slope) < 1 else 0


def distance(x: Array, golden: Array) -> Array:
    if x.shape != golden.shape:
        return np.zeros(golden.shape)
    if golden.dtype.kind not in "fc":
        return np.asarray(x != golden, np.float64)
    return np.where(x == golden, 0, abs(x - golden))


def raised_to_rows(noise: Array) -> Array:
    """A few runs leave some elements with too little, so none has less than its row's median."""
    if noise.size <= 1:
        return noise
    axis = noise.ndim - 1
    while axis > 0 and math.prod(noise.shape[axis:]) < _LEAST_ROW:
        axis -= 1
    rows = noise.reshape(-1, math.prod(noise.shape[axis:]))
    middle = rows.shape[1] // 2
    typical = np.partition(rows, middle, axis=1)[:, middle : middle + 1]
    return np.maximum(rows, typical).reshape(noise.shape)


def raised_to_other_rows(noise: Array) -> Array:
    """A row's noise may come from one sum that cancels by luck, while its error does not."""
    if noise.ndim < 2 or not noise.size:
        return noise
    return np.maximum(noise, np.median(noise, -2, keepdims=True).clip(np.median(noise)))
