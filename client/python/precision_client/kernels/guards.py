"""A tensor between guard bands, whose filling spoils what reads it and shows what writes it."""

from __future__ import annotations

import math
from typing import Any

from . import libraries
from .libraries import Tensor

_MARKER = 0x5B
_ALIGNMENT = 512
_LEAST_BAND = 4 << 10
_MOST_BAND = 64 << 10


def poison_for(x: Tensor) -> int:
    """The byte that makes each float a NaN, and each integer a marker."""
    name = str(x.dtype)
    if libraries.form_of(x) is not None:
        return 0x80 if "fnuz" in name else 0xFF
    return 1 if "bool" in name else _MARKER


class Guarded:
    """New memory for a tensor that has the strides of `like`, and is aligned no better."""

    def __init__(self, like: Tensor, byte: int) -> None:
        library = libraries.of_tensor(like)
        self._library = library
        size, strides = libraries.item_bytes(like), library.strides(like)
        reaches = [(extent - 1) * step for extent, step in zip(like.shape, strides)]
        before = -sum(reach for reach in reaches if reach < 0)
        span = (sum(map(abs, reaches)) + 1) * size
        # A tile that runs past the end does so by some rows.
        row = abs(strides[-2]) * size if len(strides) > 1 else 0
        band = _aligned(min(max(16 * row, _LEAST_BAND), _MOST_BAND))
        self._first = (band + library.address(like) % 16) // size + before
        self._form = like.dtype, tuple(like.shape), strides
        self._byte = byte
        # The padding of rows holds other tensors' values in real use, and libraries multiply it by
        # zero. So it gets large finite values, which show if they are used.
        start, whole = (self._first - before) * size, max(span, like.shape[-2] * row if row else 0)
        has_gaps = whole > math.prod(like.shape) * size and byte > _MARKER
        self._gaps = slice(start, start + whole) if has_gaps else None
        self._memory = self._filled(2 * band + _aligned(whole + 16), like)
        self._saved: Tensor = None
        self.tensor = self._view(self._memory)

    @property
    def size(self) -> int:
        return len(self._memory)

    def _filled(self, count: int, like: Tensor) -> Tensor:
        memory = self._library.filled_bytes(count, self._byte, like)
        if self._gaps:
            memory[self._gaps] = _MARKER
        return memory

    def _view(self, memory: Tensor) -> Tensor:
        return self._library.view(memory, *self._form, self._first)

    def _assign(self, memory: Tensor, values: Tensor) -> None:
        # An axis that is broadcast has one place for all its elements.
        once = (*(slice(None if step else 1) for step in self._form[2]), ...)
        self._view(memory)[once] = values[once]

    def fill(self, values: Tensor) -> None:
        self._assign(self._memory, values)

    def remember(self) -> None:
        self._saved = self._library.copied(self._memory)

    def was_resized(self) -> bool:
        """Whether it has grown into its guard, as a buffer that is given as `out=` may."""
        return bool(math.prod(self.tensor.shape) > math.prod(self._form[1]))

    def is_untouched(self) -> bool:
        return bool(self._library.same_bits(self._memory, self._saved))

    def stray_stores(self) -> tuple[Tensor, Tensor, range] | None:
        """The bytes and what they should be, if a guard was written; and where, in elements."""
        expected = self._filled(self.size, self._memory)
        self._assign(expected, self._view(self._memory))
        if self._library.same_bits(self._memory, expected):
            return None
        written: Any = libraries.to_numpy(self._memory != expected).nonzero()[0]
        size = libraries.item_bytes(self.tensor)
        ends = (int(written[0]) // size - self._first, int(written[-1]) // size - self._first + 1)
        return self._memory, expected, range(*ends)


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT
