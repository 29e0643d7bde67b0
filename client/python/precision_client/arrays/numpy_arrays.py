"""NumPy's arrays as Arrays."""

from __future__ import annotations

import functools
import mmap
import sys
from collections.abc import Iterator
from typing import Any

from ..errors import InputError
from .array import BYTE_ORDER, Array, Form, slabs


@functools.lru_cache(1024)
def _form(dtype: Any, shape: tuple[int, ...], strides: tuple[int, ...]) -> Form:
    if dtype.hasobject or dtype.names or dtype.kind in "SUTMm":
        raise InputError(f"an array of {dtype} holds no numbers")
    width, order = dtype.itemsize, dtype.byteorder if dtype.byteorder in "<>" else BYTE_ORDER
    even = width in (1, 2, 4, 8, 16) and all(step >= 0 and step % width == 0 for step in strides)
    steps = tuple(step // width for step in strides) if even else None
    return Form(str(dtype.name), width, shape, steps, order)


def _mapping_of(array: Any) -> mmap.mmap | None:
    """What holds the elements, if that is a mapped file."""
    while array is not None and not isinstance(array, mmap.mmap):
        array = array.obj if isinstance(array, memoryview) else getattr(array, "base", None)
    return array


class NumpyArray(Array):
    def __init__(self, array: Any) -> None:
        self._array, self.address = array, array.ctypes.data
        self.form = _form(array.dtype, array.shape, array.strides)
        if array.base is not None and _mapping_of(array) is not None:
            self.mapped = True
            self.verify()

    def pieces(self) -> Iterator[memoryview]:
        array, numpy = self._array, sys.modules["numpy"]
        for slab in slabs(array.reshape(-1) if array.flags.c_contiguous else array, array.itemsize):
            self.verify()
            yield memoryview(numpy.ascontiguousarray(slab).reshape(-1).view(numpy.uint8))

    def verify(self) -> None:
        """To read a page that the file has lost would kill the process."""
        array, mapping = self._array, _mapping_of(self._array)
        while array is not None and not hasattr(array, "filename"):
            array = getattr(array, "base", None)
        if mapping is None or array is None or array.offset is None:
            return
        end = array.offset - array.offset % mmap.ALLOCATIONGRANULARITY + len(mapping)
        if (size := mapping.size()) < end:
            raise InputError(
                f"the file that it maps was cut short, to {size} bytes of {end}", "ABORTED"
            )
