"""The masks that NumPy's masked arrays and the lengths of a padded batch imply."""

from __future__ import annotations

import contextlib
import operator
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import SupportsIndex

from ..arrays import as_array
from ..arrays.array import Array, cut, form_of
from ..errors import InputError
from .parts import Parts


@dataclass(frozen=True)
class Lengths:
    """How far along `axis` each member of the batch, which is axis 0, is valid."""

    values: Iterable[SupportsIndex]
    axis: int

    def mask(self, shape: Sequence[int]) -> Array:
        try:
            lengths = [operator.index(length) for length in self.values]
        except TypeError as error:
            raise InputError("lengths must be a list of integers") from error
        axis = self.axis + len(shape) if self.axis < 0 else self.axis
        if not 0 < axis < len(shape) or len(lengths) != shape[0]:
            raise InputError(
                f"{len(lengths)} lengths along axis {self.axis} do not fit the shape {list(shape)}"
            )
        full = shape[axis]
        if wrong := [length for length in lengths if not 0 <= length <= full]:
            raise InputError(f"the length {wrong[0]} is not from 0 to {full}")

        def pieces() -> Iterator[memoryview]:
            for length in lengths:
                yield from cut(memoryview(b"\1" * length + bytes(full - length)))

        extents = [extent if at in (0, axis) else 1 for at, extent in enumerate(shape)]
        return Array(form_of("bool", 1, tuple(extents)), pieces)


def mask_for(
    tensors: Sequence[object], given: object, shape: Sequence[int] | None, join: str
) -> object:
    """The mask of one output, or None. `shape` is the one that was declared."""
    ma = sys.modules.get("numpy.ma")
    parts = (part for one in tensors if isinstance(one, Parts) for part in one.members)
    if ma and any(map(ma.is_masked, parts)):
        raise InputError("masked arrays cannot be joined; pass their data and a mask")
    if ma and any(ma.is_masked(one) for one in tensors):
        if given is not None:
            raise InputError("pass masked arrays, or a mask or lengths, and not both")
        masks = [ma.getmaskarray(one) for one in tensors if ma.isMaskedArray(one)]
        # An output that masks what it got wrong must not pass.
        if not ma.isMaskedArray(tensors[1]):
            raise InputError("the golden is no masked array, and only it may hide; pass a mask")
        if any(one.shape != masks[0].shape or (one != masks[0]).any() for one in masks):
            raise InputError("the masked arrays hide different positions; pass one mask")
        return ~masks[0]
    if not isinstance(given, Lengths):
        return given
    # The golden goes first, as packed elements have a shape of their own.
    shapes = (_shape_of(one, join) for one in tensors[1::-1])
    shape = shape or next((known for known in shapes if known is not None), None)
    if shape is None:
        raise InputError("lengths need the shape of a tensor in a file; pass shape")
    return given.mask(shape)


def _shape_of(tensor: object, join: str) -> Sequence[int] | None:
    if not isinstance(tensor, Parts):
        array = None if isinstance(tensor, (bytes, bytearray)) else as_array(tensor)
        return array.form.shape if array else None
    shapes = [shape for one in tensor.members if (shape := _shape_of(one, join)) is not None]
    if len(shapes) < len(tensor.members):
        return None
    whole = list(shapes[-1])
    with contextlib.suppress(ValueError, IndexError):  # The join is no axis, or is refused later.
        whole[int(join)] = sum(shape[int(join)] for shape in shapes)
    return whole
