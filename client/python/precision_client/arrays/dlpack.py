"""DLPack's structures, and the arrays of any library that speaks it."""

from __future__ import annotations

import ctypes
import itertools
import math
import operator
from collections.abc import Iterator
from typing import Any

from ..errors import InputError
from .array import PIECE_BYTES, Array, cut, form_of, row_major, view_at

CPU = 1
OTHER_DEVICE = 12
# By DLDataTypeCode. The first few take their width after them.
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_NAMES = {
    6: "bool",
    10: "float8_e4m3fn",
    11: "float8_e4m3fnuz",
    12: "float8_e5m2",
    13: "float8_e5m2fnuz",
    14: "float8_e8m0fnu",
}


class Tensor(ctypes.Structure):
    """DLTensor, with its device and dtype spelt out."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )

    def dtype(self) -> str:
        name = f"{_KINDS[self.code]}{self.bits}" if self.code in _KINDS else _NAMES.get(self.code)
        if name is None or self.lanes != 1 or self.bits % 8:
            raise InputError(
                f"DLPack's dtype {self.code}, of {self.lanes} x {self.bits} bits, cannot be read"
            )
        return name


_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def device_of(array: Any) -> tuple[int, int] | None:
    """None if DLPack has no name for it, as for a TPU or for shards on several devices."""
    try:
        kind, number = array.__dlpack_device__()
    except (AttributeError, BufferError, RuntimeError, TypeError):
        return None
    return kind, number


def _export(array: Any) -> tuple[Tensor, object]:
    """The array on the CPU, and the capsule that keeps it there. A device's is copied."""
    try:
        here = array.__dlpack_device__()[0] == CPU
        capsule = array.__dlpack__() if here else array.__dlpack__(dl_device=(CPU, 0))
    except (BufferError, RuntimeError, TypeError) as error:
        raise InputError(f"a {type(array).__name__} cannot lend its memory: {error}") from error
    return Tensor.from_address(_pointer_in(capsule, b"dltensor")), capsule


def from_dlpack(value: object) -> Array:
    tensor, capsule = _export(value)
    dtype, width, shape = tensor.dtype(), tensor.bits // 8, tuple(tensor.shape[: tensor.ndim])
    packed, address = row_major(shape), (tensor.data or 0) + tensor.byte_offset
    strides = tuple(tensor.strides[: tensor.ndim]) if tensor.strides else packed
    # The axes from here on lie in one run of memory.
    inner = len(shape)
    while inner and (shape[inner - 1] == 1 or strides[inner - 1] == packed[inner - 1]):
        inner -= 1
    run = math.prod(shape[inner:]) * width

    def pieces() -> Iterator[memoryview]:
        piece = bytearray()
        for index in itertools.product(*map(range, shape[:inner])):
            start = address + width * sum(map(operator.mul, index, strides))
            for part in cut(view_at(start, run, capsule)):
                piece += part
                if len(piece) >= PIECE_BYTES:
                    yield memoryview(piece)
                    piece = bytearray()
        yield from cut(memoryview(piece))

    lendable = address and all(step >= 0 for step in strides)
    array = Array(form_of(dtype, width, shape, strides if lendable else None), pieces)
    array.address = address if lendable else 0
    return array
