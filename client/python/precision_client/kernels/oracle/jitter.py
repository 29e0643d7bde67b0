"""One run of the reference, in which each step errs as a right kernel's may."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import libraries
from ..drawing import values
from ..libraries import Tensor
from ..runners import dispatch
from .precisions import Precision, Precisions, precision_of
from .reference import Arrays, Reference

# float32 and float64 accumulate in their own precision, which no step of a reference shows. This is
# the engine's figure for that.
_OWN_ACCUMULATION = 42
_MOST_JITTER = 2.0**-3
_SOFTMAXES = ("aten::_softmax", "aten::_safe_softmax")
# They reach 0 or 1 by rounding, so their whole numbers are not exact.
_SATURATING = (*_SOFTMAXES, "aten::sigmoid", "aten::tanh")
# Far below any value of a kernel's, and its square is still a float64.
TINY = 1e-150


class Rounding(NamedTuple):
    """What a kernel may round to, on its way to one output."""

    output_bits: int
    compute_bits: int | None  # The caller's word that the inputs and all steps have no more.

    def unit(self, precision: Precision) -> float:
        bits = precision.bits(self.output_bits)
        return 2.0 ** -min(bits, self.compute_bits or bits)


class Jitter:
    """Two of one seed and opposite signs err in opposite ways."""

    def __init__(self, reference: Reference, rounding: Rounding, seed: int, sign: int) -> None:
        self._reference, self._rounding, self._seed, self._sign = reference, rounding, seed, sign
        self._least = _OWN_ACCUMULATION * 2.0 ** -max(rounding.output_bits, 24)
        self._precisions = Precisions(reference.task.bits)
        self._has_indices = any(one.dtype.kind in "iu" for one in reference.golden.values())
        self._draws = 0
        self.steps = 0

    def run(self, upstream: int, sees_steps: bool) -> Arrays:
        """Where the steps cannot be seen, the inputs take their place."""
        reference, rounding = self._reference, self._rounding
        tensors = reference.inputs()
        for name, tensor in tensors.items():
            if libraries.form_of(tensor) is None:
                continue
            precision = precision_of(reference.task.tensors[name])
            if libraries.of(tensor) is not libraries.NUMPY:
                self._precisions.set(tensor, precision)
            is_rounded = rounding.compute_bits or not sees_steps
            unit = rounding.unit(precision._replace(stated=53)) if is_rounded else 0
            self._shake(tensor, max(unit, self._least), self._has_indices)
        return reference.run(tensors, self._step, upstream)

    def _shake(self, x: Tensor, unit: float, parts_zeros: bool) -> None:
        self._draws += 1
        normals = values.normals(self._seed, f"jitter {self._draws}", tuple(x.shape))
        numbers = np.multiply(normals, self._sign * unit, dtype=np.float64)
        numbers += 1
        factors = libraries.of_tensor(x).make(
            np.asarray(numbers), x.dtype, getattr(x, "device", None)
        )
        x *= factors
        if parts_zeros:  # No factor breaks a tie among them.
            x += factors * TINY

    def _step(self, run: Callable[..., Any], op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        result, name = run(*args, **kwargs), dispatch.name_of(op)
        if getattr(op, "is_view", True):
            return result
        for one in result if isinstance(result, (tuple, list)) else (result,):
            form = libraries.of(one) and libraries.form_of(one)
            if not form or form.is_tiny or one.is_sparse:
                continue
            unit = self._rounding.unit(self._precisions.after(args, kwargs, one))
            if "empty" in name:
                continue
            self.steps += 1
            if 0 in one.stride() or (name not in _SATURATING and _is_whole(one)):
                continue
            if unit < self._least or self._fits(one, unit):
                unit = self._least
            if name in _SOFTMAXES and args[0].numel():
                # A kernel may keep just the logarithm of the normaliser, which is as large as the
                # scores.
                largest = float(args[0].nan_to_num(0, 0, 0).amax(args[1]).abs().max())
                unit = max(unit, min(largest * self._least / _OWN_ACCUMULATION, _MOST_JITTER))
            self._shake(one, unit, self._has_indices and name in _SATURATING)
        return result

    def _fits(self, x: Tensor, unit: float) -> bool:
        """Whether the kernel could hold it unrounded, as after a copy of an input."""
        if x.is_complex():
            return False
        scaled = x.reshape(-1)[:: max(x.numel() // 509, 1)].double().frexp()[0] / unit
        return not bool(((scaled - scaled.round()).abs() > 10 * self._least / unit).any())


def _is_whole(x: Tensor) -> bool:
    """Float inputs are jittered, so whole numbers come from exact steps, as in integer sums."""
    return x.element_size() == 8 and not x.is_complex() and bool(x.equal(x.round()))
