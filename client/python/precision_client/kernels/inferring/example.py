"""One call of a kernel, and what the caller holds fixed in the calls that are like it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ...errors import InputError


@dataclass(frozen=True, repr=False, eq=False)
class Example:
    """What `like` gives. Each method gives another, and names a tensor as findings do."""

    _args: tuple[Any, ...]
    _kwargs: Mapping[str, Any]
    _axes: tuple[tuple[str, int], ...] = ()
    _tensors: tuple[str, ...] = ()
    _bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def fix(self, name: str, *axes: int) -> Example:
        """Those axes of a tensor keep their extents. With none, the whole tensor stays as it is."""
        if not axes:
            return replace(self, _tensors=(*self._tensors, name))
        return replace(self, _axes=(*self._axes, *((name, axis) for axis in axes)))

    def bound(self, name: str, low: float = -math.inf, high: float = math.inf) -> Example:
        """A tensor's values stay from `low` up to and including `high`."""
        if not low <= high:
            raise InputError(f'the tensor "{name}" needs low <= high')
        return replace(self, _bounds={**self._bounds, name: (low, high)})


def like(*args: Any, **kwargs: Any) -> Example:
    """Inputs for check_kernel that are like one call's arguments, in other sizes and values.

    The reference shows which axes can vary, and which only together. Tensors may lie in lists,
    tuples and dicts, and all else is passed as it is. One on the meta device gives only its shape.
    """
    return Example(args, kwargs)
