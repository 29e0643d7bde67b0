"""The gradient that the backward pass starts from, which is an input like any other."""

from __future__ import annotations

from typing import NamedTuple

from .. import libraries
from ..libraries import Tensor
from . import values
from .layouts import applies, laid_out
from .recipe import BROADCAST, LAYOUTS, family_of, layouts_for, variant_of

NAME = "upstream"
# None is much larger or smaller than normal, as a loss is scaled to keep its gradients in range.
FAMILIES = ("normal", "ones", "sparse", "zero_rows", "positive")


class Upstream(NamedTuple):
    """Each output that is differentiated gets one in this manner."""

    values: str = "normal"
    layout: str = "contiguous"
    is_writable: bool = False
    is_copied: bool = False  # It then has the layout's values, and is contiguous.

    def among(self, at: int, count: int) -> Upstream:
        """For one of several outputs. The variant says which has the layout, so they differ."""
        is_its = variant_of(self.layout) % count == at
        return self if is_its else self._replace(layout=LAYOUTS[0])

    def of(self, output: Tensor, name: str, seed: int, bits: int) -> Tensor:
        numbers = values.gradients(seed, name, self.values, tuple(output.shape), bits)
        gradient, layout = libraries.made_like(output, numbers), family_of(self.layout)
        if layout not in layouts_for(output.ndim, LAYOUTS) or not applies(layout, output.shape):
            return gradient
        if not self.is_copied:
            return laid_out(gradient, self.layout)
        is_same = layout != BROADCAST
        return gradient if is_same else libraries.copied(laid_out(gradient, self.layout))
