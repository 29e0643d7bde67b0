"""The error of terms that cancel within one step, as 1 + erf(x) does, which no jitter shows."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

import numpy as np

from .. import libraries
from ..drawing import values
from ..libraries import Tensor
from .jitter import least_jitter
from .noise import in_rows
from .reference import Arrays, Reference


class Cancelling:
    """A row's larger elements allow for it, but on unusual values a row may have none."""

    def __init__(self, reference: Reference) -> None:
        self._reference = reference

    def floor(self, name: str, output: Tensor, is_swept: bool) -> Any:
        """For the noise: float32's, on terms that are as large as the output is on normal values.

        Outside a sweep it is no more than the baseline's error in that row, so a step that the
        reference takes without cancelling is still held to its own size.
        """
        reference = self._reference
        floor = self._usual_sizes.get(name, 0) * least_jitter(libraries.least_bits([output]))
        golden = reference.golden[name]
        if is_swept:
            return floor
        if name not in reference.narrow or not golden.size:
            return 0
        errors = np.nan_to_num(abs(libraries.to_numpy(reference.narrow[name]) - golden), posinf=0)
        rows = in_rows(errors)
        worst = np.minimum(rows.max(1, keepdims=True), floor)
        return np.broadcast_to(worst, rows.shape).reshape(golden.shape)

    @functools.cached_property
    def _usual_sizes(self) -> dict[str, float]:
        tensors = self._reference.inputs()
        for name, one in tensors.items():
            if libraries.form_of(one) is not None:
                normals = values.normals(0, name, tuple(one.shape))
                # Its domain may be the positive numbers.
                is_positive = not (libraries.to_numpy(one).real < 0).any()
                tensors[name] = libraries.made_like(one, abs(normals) if is_positive else normals)
        outputs: Arrays = {}
        with contextlib.suppress(Exception):
            outputs = self._reference.run(tensors)
        finite = {name: abs(one[np.isfinite(one)] * 1.0) for name, one in outputs.items()}
        return {name: float(np.quantile(one, 0.75)) for name, one in finite.items() if one.size}
