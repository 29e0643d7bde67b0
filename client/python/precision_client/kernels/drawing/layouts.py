"""The ways in which a tensor may lie in memory."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...arrays.array import row_major
from .. import libraries, memory
from ..libraries import Place, Tensor
from .recipe import BROADCAST, FAR, family_of, layouts_for, variant_of

# Each row of a far tensor touches a page or two.
_MOST_FAR_ROWS = 4096
# Beyond the number of a tensor's elements, a stride of this much more makes its axis a far one.
_FAR_GAP = 1 << 17


def far_axes(x: Tensor) -> list[int]:
    """Those whose rows lie too far apart for the memory between them to be filled."""
    least = math.prod(x.shape) + _FAR_GAP
    return [at for at, step in enumerate(libraries.of_tensor(x).strides(x)) if abs(step) > least]


def is_broadcast(x: Tensor) -> bool:
    steps = zip(x.shape, libraries.of_tensor(x).strides(x))
    return 0 not in x.shape and any(extent > 1 and not step for extent, step in steps)


def layout_of(x: Tensor) -> str:
    """That in whose first variant its axes have the same order in memory; else contiguous."""
    long = [at for at, extent in enumerate(x.shape) if extent > 1]

    def order(strides: Sequence[int]) -> list[int]:
        return sorted(long, key=lambda at: -abs(strides[at]))

    own = libraries.of_tensor(x).strides(x)
    layouts = layouts_for(x.ndim, ("contiguous", "transposed", "permuted"))
    alike = (one for one in layouts if order(_strides(tuple(x.shape), one, 0)) == order(own))
    return "contiguous" if is_broadcast(x) else next(alike, "contiguous")


def applies(pick: str, shape: Sequence[int]) -> bool:
    """Whether a tensor of this shape would really have that layout."""
    if family_of(pick) == FAR:
        return _far_axis(shape) is not None
    return family_of(pick) != BROADCAST or (0 not in shape and math.prod(shape) > 1)


def _far_axis(shape: Sequence[int]) -> int | None:
    axes = (at for at, extent in enumerate(shape[:-1]) if 1 < extent <= _MOST_FAR_ROWS)
    return None if 0 in shape else next(axes, None)


def laid_out(x: Tensor, pick: str) -> Tensor:
    """A contiguous tensor in another layout. Only `broadcast` changes its values."""
    library, layout, variant = libraries.of_tensor(x), family_of(pick), variant_of(pick)
    shape = tuple(x.shape)
    if layout == "contiguous" or 0 in shape or not applies(pick, shape):
        return x
    if layout == FAR:
        placed = memory.placed(x, shape, _far_strides(shape))
        placed[...] = x
        return placed
    strides = _strides(shape, layout, variant)
    room = library.filled_bytes(
        (libraries.span(shape, strides) + 17) * libraries.item_bytes(x), b"\0", x
    )
    placed = library.view(room, x.dtype, Place(shape, strides, int(layout == "offset")))
    libraries.assign(placed, strides, x)
    return placed


def _strides(shape: tuple[int, ...], layout: str, variant: int) -> Sequence[int]:
    axes = list(range(len(shape)))
    if layout == "padded":  # Each row still starts as aligned as it was.
        return row_major((*shape[:-1], shape[-1] + 16))
    if layout == "stepped":
        return [step * (2 + variant % 2) for step in row_major(shape)]
    if layout == BROADCAST:
        long = [at for at in axes if shape[at] > 1]
        shared = (long[:1], long, long[-1:])[variant % 3]
        steps = row_major(tuple(1 if at in shared else shape[at] for at in axes))
        return [0 if at in shared else steps[at] for at in axes]
    if layout == "transposed":
        axes[-2:] = axes[:-3:-1]
    elif layout == "permuted" and variant % 2:  # Tokens and heads change places.
        axes[-3], axes[-2] = axes[-2], axes[-3]
    elif layout == "permuted":  # Channels last.
        axes.append(axes.pop(1 if len(axes) > 3 else 0))
    steps = row_major(tuple(shape[at] for at in axes))
    return [steps[axes.index(at)] for at in range(len(axes))]


def _far_strides(shape: tuple[int, ...]) -> list[int]:
    """The last third of the rows start past 2^31 elements. They are as aligned as the first."""
    axis = _far_axis(shape) or 0
    step = max(-(-memory.INT32_END // (2 * shape[axis] // 3)), 2 * (math.prod(shape) + _FAR_GAP))
    strides = list(row_major(shape))
    strides[axis] = -(-step // 256) * 256
    for at in range(axis)[::-1]:
        strides[at] = strides[at + 1] * shape[at + 1]
    return strides
