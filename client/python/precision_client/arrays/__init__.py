"""The arrays of NumPy, PyTorch, DLPack and Python itself, and the devices that hold them.

NumPy and PyTorch are never imported: whoever holds one of their arrays has done that already.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from ..errors import InputError
from . import dlpack
from .array import Array
from .numpy_arrays import NumpyArray
from .python_values import from_value
from .torch_arrays import TorchArray

_Reader = Callable[[Any], Array]


def _plain_reader(kind: type) -> _Reader | None:
    """For the types that nearly every check has, which are no path, list or masked array."""
    torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
    if torch and issubclass(kind, torch.Tensor):
        return TorchArray
    return NumpyArray if numpy and kind is numpy.ndarray else None


plain_reader: Callable[[type], _Reader | None] = functools.lru_cache(256)(_plain_reader)


def as_array(value: Any) -> Array | None:
    """None for what is no array, number or typed buffer."""
    if isinstance(value, Array):
        return value
    if reader := plain_reader(type(value)):
        return reader(value)
    numpy = sys.modules.get("numpy")
    lends = hasattr(value, "__dlpack__")
    if not (numpy and hasattr(value, "__array__")):
        return dlpack.from_dlpack(value) if lends else from_value(value)
    # NumPy goes first, as DLPack has no answer for an array that lies on several devices.
    try:
        return NumpyArray(numpy.asarray(value))
    except Exception as refusal:  # For its dtype or its device; each library has its own error.
        if not lends or isinstance(value, numpy.ndarray):
            raise
        try:
            return dlpack.from_dlpack(value)
        except InputError as error:
            raise InputError(f"{error}; nor can NumPy read it: {refusal}") from refusal
