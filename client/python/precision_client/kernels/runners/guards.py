"""A tensor between guard bands, whose filling spoils what reads it and shows what writes it."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import Any

from ...arrays.array import row_major
from .. import libraries, memory
from ..drawing.layouts import far_axes
from ..libraries import Place, Tensor

_MARKER = 0x5B
_MARKERS = 24  # They count down from that one, and stay finite and large as floats.
_ALIGNMENT = 512
_LEAST_BAND = 4 << 10
_MOST_BAND = 64 << 10
# NCHW, NHWC, ND and NCDHW lie as their strides say, and others such as FRACTAL_NZ do not.
_PLAIN_NPU_FORMATS = (0, 1, 2, 30)


def _marker(width: int, serial: int) -> bytes:
    return (int.from_bytes([_MARKER] * width, "big") - serial % _MARKERS).to_bytes(
        width, sys.byteorder
    )


def _unwritten(x: Tensor) -> bytes:
    """The byte that makes each float a NaN, and each integer a marker."""
    name = str(x.dtype)
    if libraries.form_of(x) is not None:
        return b"\x80" if "fnuz" in name else b"\xff"
    return b"\1" if "bool" in name else _marker(1, 0)


def _pattern(x: Tensor, width: int, serial: int) -> bytes:
    """For the bands of one guard among several, so that a copy from one to another shows.

    A float gets a signalling NaN, which any arithmetic changes. So it also shows when a kernel that
    works in place goes past the end.
    """
    form = libraries.form_of(x)
    if form is None:
        return _marker(width, serial)
    if width == 1:  # It may have only one NaN.
        return _marker(1, serial) if serial else _unwritten(x)
    infinity = (1 << 8 * width - 1) - (1 << form.bits - 1)
    return (infinity + 1 + serial % ((1 << form.bits - 2) - 1)).to_bytes(width, sys.byteorder)


def why_unguarded(x: Tensor) -> str:
    """Empty if it can be guarded."""
    if libraries.of(x) is libraries.NUMPY:
        return "" if all(step % x.itemsize == 0 for step in x.strides) else "its strides are uneven"
    if type(x).__name__ != "Tensor":
        return f"it is a {type(x).__name__}"
    if str(x.layout) != "torch.strided" or x.is_meta or x.is_quantized or x.is_nested:
        return "it is no plain tensor"
    is_npu = getattr(x, "is_npu", False)
    if is_npu and int(sys.modules["torch_npu"].get_npu_format(x)) not in _PLAIN_NPU_FORMATS:
        return "it is in a private format"
    return ""


def span_of(x: Tensor) -> int:
    """From its first element to its last, in elements; 0 if its rows are far."""
    if why_unguarded(x) or far_axes(x):
        return 0
    return libraries.span(x.shape, libraries.of_tensor(x).strides(x))


def guarded(like: Tensor, serial: int | None, reach: int) -> Guarded:
    """The guards go on to `reach` elements, as far as stores do that take another's strides."""
    if far_axes(like):
        return _FarGuarded(like, serial)
    return Guarded(like, libraries.of_tensor(like).strides(like), serial, reach)


class Guarded:
    """New memory for a tensor that has the shape of `like`, and is aligned no better.

    `serial` tells it from the other guards of its run. With None, the bands hold zeros.
    """

    def __init__(
        self, like: Tensor, strides: Sequence[int], serial: int | None, reach: int
    ) -> None:
        library = self._library = libraries.of_tensor(like)
        size, form = libraries.item_bytes(like), libraries.form_of(like)
        width = min(size // 2 if form and form.is_complex else size, 8)
        reaches = [(extent - 1) * step for extent, step in zip(like.shape, strides)]
        before = -sum(one for one in reaches if one < 0)
        span = libraries.span(like.shape, strides) * size
        # A tile that runs past the end does so by some rows.
        row = abs(strides[-2]) * size if len(strides) > 1 else 0
        band = _aligned(min(max(16 * row, _LEAST_BAND), _MOST_BAND))
        skew = library.address(like) % 16 // size
        self._dtype = like.dtype
        self._place = Place(tuple(like.shape), strides, skew + before, band)
        self._word = b"\0" if serial is None else _pattern(like, width, serial)
        # The padding of rows holds other tensors' values in real use, and libraries multiply it by
        # zero. So it gets large finite values, which show if they are used.
        start, whole = band + skew * size, max(span, like.shape[-2] * row if row else 0)
        dense, self._gaps = math.prod(like.shape) * size, None
        if serial is not None and form and whole > dense:
            self._gaps = start, library.filled_bytes(whole, _marker(width, serial), like)
        # A kernel that takes a broadcast tensor for a dense one must stay within the guards.
        self._memory = self._filled(2 * band + _aligned(max(whole, dense, reach * size) + 16), like)
        self._saved: Tensor = None
        self.tensor = libraries.alike(self._view(self._memory), like)

    @property
    def size(self) -> int:
        return len(self._memory)

    def _filled(self, count: int, like: Tensor) -> Tensor:
        room = self._library.filled_bytes(count, self._word, like)
        if self._gaps:
            start, filling = self._gaps
            room[start : start + len(filling)] = filling
        return room

    def _view(self, room: Tensor) -> Tensor:
        return self._library.view(room, self._dtype, self._place)

    def fill(self, values: Tensor) -> None:
        libraries.assign(self.tensor, self._place.strides, values)

    def mark_unwritten(self, clean: bool) -> None:
        word = b"\0" if clean else _unwritten(self.tensor)
        one = self._library.filled_bytes(64, word, self._memory)
        self.fill(self._library.view(one, self._dtype, Place((), ())))

    def remember(self) -> None:
        self._saved = self._library.copied(self._bytes())

    def _bytes(self) -> Tensor:
        return self._memory

    def _distance(self, elements: int) -> int:
        """From the tensor's first element to a place that is so far from it in `_bytes`."""
        return elements

    def was_resized(self) -> bool:
        """Whether it has grown into its guard, as a buffer that is given as `out=` may."""
        return bool(math.prod(self.tensor.shape) > math.prod(self._place.shape))

    def is_untouched(self) -> bool:
        return bool(self._library.same_bits(self._bytes(), self._saved))

    def stray_stores(self) -> tuple[Tensor, Tensor, range] | None:
        """The bytes and what they should be, if a guard was written; and where, in elements."""
        expected = self._filled(self.size, self._memory)
        libraries.assign(self._view(expected), self._place.strides, self._view(self._bytes()))
        if self._library.same_bits(self._memory, expected):
            return None
        written: Any = libraries.to_numpy(self._memory != expected).nonzero()[0]
        size, place = libraries.item_bytes(self.tensor), self._place
        first, last = ((int(at) - place.start) // size - place.first for at in written[[0, -1]])
        return self._memory, expected, range(self._distance(first), self._distance(last) + 1)


class _FarGuarded(Guarded):
    """Each row has bands of its own. They are watched in a copy that has the rows close by."""

    def __init__(self, like: Tensor, serial: int | None) -> None:
        library, size = libraries.of_tensor(like), libraries.item_bytes(like)
        shape, strides, far = tuple(like.shape), library.strides(like), far_axes(like)
        reaches = [(extent - 1) * step for extent, step in zip(shape, strides)]
        row = (sum(abs(one) for at, one in enumerate(reaches) if at not in far) + 1) * size
        pitch = _aligned(row + 2 * _LEAST_BAND)
        rows = [shape[at] for at in far]
        near = {at: step * pitch // size for at, step in zip(far, row_major(tuple(rows)))}
        close = [
            near[at] * (1 if step > 0 else -1) if at in far else step
            for at, step in enumerate(strides)
        ]
        super().__init__(like, close, serial, 0)
        self._steps = [(near[at], abs(strides[at])) for at in far]
        skew, window = library.address(like) % 16 // size, (*rows, row + 2 * _LEAST_BAND)
        room, start = memory.reserved((sum(map(abs, reaches)) + 16) * size, like)
        self._windows = [
            library.view(
                among, among.dtype, Place(window, [*steps, 1], at + skew * size - _LEAST_BAND)
            )
            for among, at, steps in (
                (self._memory, self._place.start, [near[at] * size for at in far]),
                (room, start, [abs(strides[at]) * size for at in far]),
            )
        ]
        self._windows[1][...] = self._windows[0]
        first = skew - sum(one for one in reaches if one < 0)
        placed = library.view(room, like.dtype, Place(shape, strides, first, start))
        self.tensor = libraries.alike(placed, like)

    def _bytes(self) -> Tensor:
        self._windows[0][...] = self._windows[1]
        return self._memory

    def _distance(self, elements: int) -> int:
        distance, band = 0, _LEAST_BAND // libraries.item_bytes(self.tensor)
        for near, far in self._steps:
            rows = max(elements + band, 0) // near
            distance, elements = distance + rows * far, elements - rows * near
        return distance + elements


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT
