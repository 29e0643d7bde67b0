"""One run of the reference, in which each step errs as a right kernel's may."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import libraries
from ..drawing import values
from ..libraries import Tensor
from ..runners import dispatch
from .precisions import CAST, FLOAT64_BITS, Precision, Precisions, precision_of, results_of
from .reference import Arrays, Reference

# float32 and float64 accumulate in their own precision, which no step of a reference shows. This is
# the engine's figure for that.
_OWN_ACCUMULATION = 42
_MOST_JITTER = 2.0**-3
_SOFTMAXES = ("aten::_softmax", "aten::_safe_softmax", "aten::_log_softmax")
# They reach 0 or 1 by rounding, so their whole numbers are not exact.
_SATURATING = (*_SOFTMAXES, "aten::sigmoid", "aten::tanh")
_LEAST_FLOAT32 = 2.0**-126  # All that is below it may tie at zero.
# Far below any value of a kernel's, and its square is still a float64.
TINY = 1e-150


class Rounding(NamedTuple):
    """What a kernel may round to, on its way to one output."""

    output_bits: int
    compute_bits: int | None  # The caller's word that the inputs and all steps have no more.

    def unit(self, precision: Precision) -> float:
        bits = precision.bits(self.output_bits)
        return 2.0 ** -min(bits, self.compute_bits or bits)


def least_jitter(output_bits: int) -> float:
    """As a share of a value, on the way to such an output."""
    return _OWN_ACCUMULATION * 2.0 ** -max(output_bits, 24)


class Jitter:
    """Two of one seed and opposite signs err in opposite ways."""

    def __init__(self, reference: Reference, rounding: Rounding, seed: int, sign: int) -> None:
        self._reference, self._rounding, self._seed, self._sign = reference, rounding, seed, sign
        self._least = least_jitter(rounding.output_bits)
        self._precisions = Precisions(reference.steps, reference.task.bits)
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
            unit = rounding.unit(precision._replace(stated=FLOAT64_BITS)) if is_rounded else 0
            factors = self._errors(tensor, max(unit, self._least)) + 1
            tensor *= factors
            if self._has_indices:  # No factor breaks a tie among zeros.
                tensor += factors * TINY
        return reference.run(tensors, self._step, upstream)

    def _errors(self, x: Tensor, size: float) -> Tensor:
        self._draws += 1
        normals = values.normals(self._seed, f"jitter {self._draws}", tuple(x.shape))
        return libraries.made_like(x, np.multiply(normals, self._sign * size, dtype=np.float64))

    def _step(self, run: Callable[..., Any], op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if getattr(op, "is_view", True):
            return run(*args, **kwargs)
        name, recorded = dispatch.name_of(op), self._precisions.recorded(op, args)
        if recorded and not op._schema.is_mutable:
            args = [*map(self._as_cast, args, recorded.arguments), *args[len(recorded.arguments) :]]
        result = run(*args, **kwargs)
        for at, one in enumerate(results_of(result)):
            if not _can_err(one):
                continue
            stated = recorded.results[at] if recorded else None
            precision = self._precisions.after([*args, *kwargs.values()], one, stated)
            if "empty" not in name and name != CAST:
                self.steps += 1
                self._round(one, self._rounding.unit(precision), name, args)
        return result

    def _as_cast(self, x: Any, bits: int) -> Any:
        """Autocast and `.to(x.dtype)` leave a float64 as it is, where they round another dtype."""
        if bits >= 24 or not _can_err(x) or self._precisions.of(x).stated <= bits:
            return x
        cast = x.clone()
        self._precisions.set(cast, Precision(bits, bits))
        self._round(cast, 2.0**-bits, CAST, ())
        return cast

    def _round(self, x: Tensor, unit: float, name: str, args: Any) -> None:
        if 0 in x.stride() or not x.numel() or (name not in _SATURATING and _is_whole(x)):
            return
        if unit < self._least or self._fits(x, unit):
            unit = self._least
        if name in _SOFTMAXES:
            # A kernel may keep just the logarithm of the normaliser, which is as large as the
            # scores.
            largest = float(args[0].nan_to_num(0, 0, 0).amax(args[1]).abs().max())
            slip = min(largest * self._least / _OWN_ACCUMULATION, _MOST_JITTER)
            if "log" in name:
                x += self._errors(x, max(slip, self._least))
            else:
                unit = max(unit, slip)
        x *= self._errors(x, unit) + 1
        if self._has_indices and name in _SATURATING:
            x += self._errors(x, 1).exp() * _LEAST_FLOAT32

    def _fits(self, x: Tensor, unit: float) -> bool:
        """Whether the kernel could hold it unrounded, as after a copy of an input."""
        if x.is_complex():
            return False
        scaled = x.reshape(-1)[:: max(x.numel() // 509, 1)].double().frexp()[0] / unit
        return not bool(((scaled - scaled.round()).abs() > 10 * self._least / unit).any())


def _can_err(x: Any) -> bool:
    form = libraries.form_of(x) if libraries.of(x) else None
    return form is not None and not form.is_tiny and str(x.layout) == "torch.strided"


def _is_whole(x: Tensor) -> bool:
    """Float inputs are jittered, so whole numbers come from exact steps, as in integer sums."""
    return x.element_size() == 8 and not x.is_complex() and bool(x.equal(x.round()))
