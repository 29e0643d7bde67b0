"""Arrays in memory as the bytes of a .npy file, a piece at a time.

NumPy and PyTorch are never imported: whoever holds one of their arrays has done that already.
"""

from __future__ import annotations

import ctypes
import functools
import itertools
import math
import operator
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from . import dlpack
from .errors import InputError

PIECE_BYTES = 1 << 20

_NUMBERS = (bool, int, float, complex)
_ORDER = "<" if sys.byteorder == "little" else ">"
_KINDS = {"float": "f", "int": "i", "uint": "u", "complex": "c"}
_STRUCT_KINDS = {"float": "efd", "int": "bhilqn", "uint": "BHILQN", "bool": "?"}


class Place(NamedTuple):
    """Where the elements lie in this process's memory, for as long as `owner` lives."""

    address: int
    strides: Sequence[int]  # In elements, and not negative.
    owner: object


@dataclass
class Array:
    dtype: str
    item_bytes: int
    shape: Sequence[int]
    # Row-major. Each piece is valid until the next is asked for.
    pieces: Callable[[], Iterator[memoryview]]
    # Equal for two views of the same elements; empty if that is unknown.
    identity: str = ""
    byte_order: str = _ORDER
    place: Place | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.item_bytes

    def npy_header(self) -> bytes:
        return _npy_header(self.dtype, self.item_bytes, self.byte_order, tuple(self.shape))


@functools.lru_cache(256)
def _npy_header(dtype: str, item_bytes: int, byte_order: str, shape: tuple[int, ...]) -> bytes:
    kind = "b" if dtype == "bool" else _KINDS.get(dtype.removesuffix(str(8 * item_bytes)), "V")
    kind = "V" if dtype == "complex32" else kind
    fields = {"descr": f"{byte_order}{kind}{item_bytes}", "fortran_order": False, "shape": shape}
    text = f"{fields}\n".encode()
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(text)) + text


def as_array(value: object) -> Array | None:
    """None for what is no array, number or typed buffer."""
    if isinstance(value, Array):
        return value
    torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
    if torch and isinstance(value, torch.Tensor):
        return _from_torch(torch, value)
    on_device = hasattr(value, "__dlpack_device__") and not _is_on_cpu(numpy, value)
    if numpy and hasattr(value, "__array__") and not on_device:
        return _from_numpy(numpy, numpy.asarray(value))
    if hasattr(value, "__dlpack__"):
        return _from_dlpack(value)
    if isinstance(value, _NUMBERS):
        return _from_numbers([value], ())
    try:
        view = memoryview(value)  # type: ignore[arg-type]
    except TypeError:
        return None
    return _from_buffer(view)


def _is_on_cpu(numpy: Any, array: Any) -> bool:
    return (numpy and type(array) is numpy.ndarray) or array.__dlpack_device__()[0] == dlpack.CPU


def from_list(nested: Sequence[object]) -> Array | None:
    """None unless it is numbers, in lists of equal lengths."""
    shape, level = [len(nested)], list(nested)
    while level and all(isinstance(one, (list, tuple)) for one in level):
        rows: list[Any] = level
        if len({len(row) for row in rows}) > 1:
            return None
        shape.append(len(rows[0]))
        level = [member for row in rows for member in row]
    level = [one.item() if getattr(one, "shape", None) == () else one for one in level]  # type: ignore[attr-defined]
    return _from_numbers(level, shape) if all(isinstance(one, _NUMBERS) for one in level) else None


def _from_numbers(numbers: Sequence[Any], shape: Sequence[int]) -> Array:
    if any(isinstance(one, complex) for one in numbers):
        dtype, code = "complex128", "d"
        numbers = [part for one in numbers for part in (one.real, one.imag)]
    elif not numbers or any(isinstance(one, float) for one in numbers):
        dtype, code = "float64", "d"
    else:
        whole = any(not isinstance(one, bool) for one in numbers)
        dtype, code = ("int64", "q") if whole else ("bool", "?")
    try:
        view = memoryview(struct.pack(f"{len(numbers)}{code}", *numbers))
    except struct.error as error:
        raise InputError(f"{max(numbers, key=abs)} does not fit {dtype}") from error
    return Array(dtype, {"complex128": 16, "bool": 1}.get(dtype, 8), shape, lambda: cut(view))


def cut(view: memoryview) -> Iterator[memoryview]:
    """The bytes of any buffer, in row-major order."""
    if view.nbytes == 0:
        return
    flat = view.cast("B") if view.c_contiguous else memoryview(view.tobytes())
    for begin in range(0, len(flat), PIECE_BYTES):
        yield flat[begin : begin + PIECE_BYTES]


def _slabs(array: Any, item_bytes: int) -> Iterator[Any]:
    """Cuts along the leading axes into views of at most PIECE_BYTES, in row-major order."""
    row_bytes = math.prod(array.shape[1:]) * item_bytes
    if row_bytes > PIECE_BYTES:
        for row in range(array.shape[0]):
            yield from _slabs(array[row], item_bytes)
    elif row_bytes > 0:
        step = PIECE_BYTES // row_bytes
        for row in range(0, array.shape[0], step):
            yield array[row : row + step]


def _from_numpy(numpy: Any, array: Any) -> Array:
    dtype = array.dtype
    if dtype.hasobject or dtype.names or dtype.kind in "SUTMm":
        raise InputError(f"an array of {dtype} holds no numbers")

    def pieces() -> Iterator[memoryview]:
        for slab in _slabs(
            array.reshape(-1) if array.flags.c_contiguous else array, dtype.itemsize
        ):
            yield memoryview(numpy.ascontiguousarray(slab).reshape(-1).view(numpy.uint8))

    address, width, name = array.ctypes.data, dtype.itemsize, _numpy_name(dtype)
    order = dtype.byteorder if dtype.byteorder in "<>" else _ORDER
    place = None
    if width in (1, 2, 4, 8, 16) and all(step >= 0 and step % width == 0 for step in array.strides):
        place = Place(address, [step // width for step in array.strides], array)
    identity = f"{address}:{name}{order}:{array.shape}:{array.strides}"
    return Array(name, width, array.shape, pieces, identity, order, place)


@functools.lru_cache(64)
def _numpy_name(dtype: Any) -> str:
    return str(dtype.name)


def _from_torch(torch: Any, tensor: Any) -> Array:
    if tensor.is_meta:
        raise InputError("a meta tensor has no elements to send")
    if tensor.is_nested:
        raise InputError("a nested tensor has no one shape; pass its unbind()")
    if hasattr(tensor, "full_tensor"):
        raise InputError("a DTensor is spread over ranks; pass its full_tensor() or to_local()")
    if tensor.is_quantized:
        raise InputError("a quantized tensor is ambiguous; pass its int_repr() or dequantize()")
    if tensor.requires_grad:
        tensor = tensor.detach()
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    dtype, width = str(tensor.dtype).removeprefix("torch."), tensor.element_size()

    def pieces() -> Iterator[memoryview]:
        for slab in _slabs(tensor.reshape(-1) if tensor.is_contiguous() else tensor, width):
            here = slab.resolve_conj().resolve_neg().contiguous().cpu()
            if not here.data_ptr():
                raise InputError(f"a {type(tensor).__name__} with no storage cannot be sent")
            memory = ctypes.c_char * (here.numel() * width)
            yield memoryview(memory.from_address(here.data_ptr())).cast("B")

    if dtype == "float4_e2m1fn_x2":
        shape = (*tensor.shape[:-1], 2 * (tensor.shape[-1] if tensor.dim() else 1))
        tensor = tensor.view(torch.uint8)
        return Array("float4_e2m1fn", 1, shape, lambda: map(_unpack_nibbles, pieces()))
    address, shape, strides = tensor.data_ptr(), tuple(tensor.shape), tensor.stride()
    lazy = tensor.is_conj(), tensor.is_neg()
    plain = address and tensor.is_cpu and not any(lazy)
    identity = f"{address}:{'' if plain else (tensor.device, lazy)}:{dtype}:{shape}:{strides}"
    place = Place(address, strides, tensor) if plain else None
    return Array(dtype, width, shape, pieces, identity, _ORDER, place)


def _from_dlpack(value: object) -> Array:
    tensor, capsule = dlpack.export(value)
    dtype, width, shape = tensor.dtype(), tensor.bits // 8, tuple(tensor.shape[: tensor.ndim])
    packed = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    strides = tensor.strides[: tensor.ndim] if tensor.strides else packed
    place = Place((tensor.data or 0) + tensor.byte_offset, strides, capsule)
    # The axes from here on lie in one run of memory.
    inner = len(shape)
    while inner and (shape[inner - 1] == 1 or strides[inner - 1] == packed[inner - 1]):
        inner -= 1
    run = ctypes.c_char * (math.prod(shape[inner:]) * width)

    def pieces() -> Iterator[memoryview]:
        piece = bytearray()
        for index in itertools.product(*map(range, shape[:inner])):
            start = place.address + width * sum(map(operator.mul, index, strides))
            for part in cut(memoryview(run.from_address(start))):
                piece += part
                if len(piece) >= PIECE_BYTES:
                    yield memoryview(piece)
                    piece = bytearray()
        yield from cut(memoryview(piece))

    identity = f"{place.address}:{dtype}:{shape}:{strides}"
    lendable = place.address and all(step >= 0 for step in strides)
    return Array(dtype, width, shape, pieces, identity, _ORDER, place if lendable else None)


def _unpack_nibbles(pairs: memoryview) -> memoryview:
    packed, spread = pairs.tobytes(), bytearray(2 * len(pairs))
    spread[0::2] = packed.translate(bytes(code & 15 for code in range(256)))
    spread[1::2] = packed.translate(bytes(code >> 4 for code in range(256)))
    return memoryview(spread)


def _from_buffer(view: memoryview) -> Array:
    code = view.format.lstrip("@=<>!")
    kind = next((kind for kind, codes in _STRUCT_KINDS.items() if code in tuple(codes)), None)
    if kind is None:
        raise InputError(f'a buffer of format "{view.format}" holds no plain numbers')
    dtype = kind if kind == "bool" else f"{kind}{8 * view.itemsize}"
    order = {"<": "<", ">": ">", "!": ">"}.get(view.format[0], _ORDER)
    return Array(dtype, view.itemsize, view.shape or (), lambda: cut(view), byte_order=order)
