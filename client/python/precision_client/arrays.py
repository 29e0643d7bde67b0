"""Arrays in memory as the bytes of a .npy file, a piece at a time.

NumPy and PyTorch are never imported: whoever holds one of their arrays has done that already.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import itertools
import math
import mmap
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
BYTE_ORDER = "<" if sys.byteorder == "little" else ">"
_KINDS = {"float": "f", "int": "i", "uint": "u", "complex": "c"}
_STRUCT_KINDS = {"float": "efd", "int": "bhilqn", "uint": "BHILQN", "bool": "?"}


class Place(NamedTuple):
    """Where the elements lie in this process's memory, for as long as `owner` lives."""

    address: int
    strides: tuple[int, ...]  # In elements, and not negative.
    owner: object
    # Whether the memory can vanish all the same, as that of a mapped file can.
    fragile: bool = False


@dataclass
class Array:
    dtype: str
    item_bytes: int
    shape: Sequence[int]
    # Row-major. Each piece is valid for as long as it is referred to.
    pieces: Callable[[], Iterator[memoryview]]
    # Equal for two views of the same elements; empty if that is unknown.
    identity: str = ""
    byte_order: str = BYTE_ORDER
    place: Place | None = None
    # Raises if what was read at `place` cannot be trusted.
    verify: Callable[[], None] | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.item_bytes

    def npy_header(self) -> bytes:
        return npy_header(self.dtype, self.item_bytes, self.byte_order, tuple(self.shape))


@functools.lru_cache(256)
def npy_header(dtype: str, item_bytes: int, byte_order: str, shape: tuple[int, ...]) -> bytes:
    kind = "b" if dtype == "bool" else _KINDS.get(dtype.removesuffix(str(8 * item_bytes)), "V")
    kind = "V" if dtype == "complex32" else kind
    fields = {"descr": f"{byte_order}{kind}{item_bytes}", "fortran_order": False, "shape": shape}
    text = f"{fields}\n".encode()
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(text)) + text


def from_any(value: object) -> Array | None:
    """For all but PyTorch's tensors. None for what is no array, number or typed buffer."""
    if isinstance(value, Array):
        return value
    numpy = sys.modules.get("numpy")
    on_device = hasattr(value, "__dlpack_device__") and not _is_on_cpu(numpy, value)
    if numpy and hasattr(value, "__array__") and not on_device:
        # NumPy makes one object of an array whose dtype it lacks, or refuses it.
        lends = hasattr(value, "__dlpack__") and not isinstance(value, numpy.ndarray)
        with contextlib.suppress(*(TypeError, InputError) if lends else ()):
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


def slabs(array: Any, item_bytes: int, most: int = PIECE_BYTES) -> Iterator[Any]:
    """Cuts along the leading axes into views of at most `most` bytes, in row-major order."""
    row_bytes = math.prod(array.shape[1:]) * item_bytes
    if row_bytes > most:
        for row in range(array.shape[0]):
            yield from slabs(array[row], item_bytes, most)
    elif row_bytes > 0:
        step = most // row_bytes
        for row in range(0, array.shape[0], step):
            yield array[row : row + step]


def view_at(address: int, size: int, owner: object) -> memoryview:
    """Of memory that lasts as long as `owner`, which the view keeps alive."""
    memory: Any = (ctypes.c_char * size).from_address(address)
    memory.owner = owner
    return memoryview(memory).cast("B")


def mapping_of(array: Any) -> mmap.mmap | None:
    """What holds the elements of a NumPy array, if that is a mapped file."""
    while array is not None and not isinstance(array, mmap.mmap):
        array = array.obj if isinstance(array, memoryview) else getattr(array, "base", None)
    return array


def _require_whole(array: Any, mapping: mmap.mmap | None) -> None:
    """To read a page that the file has lost would kill the process."""
    while array is not None and not hasattr(array, "filename"):
        array = getattr(array, "base", None)
    if mapping is None or array is None or array.offset is None:
        return
    end = array.offset - array.offset % mmap.ALLOCATIONGRANULARITY + len(mapping)
    if (size := mapping.size()) < end:
        raise InputError(
            f"the file that it maps was cut short, to {size} bytes of {end}", "ABORTED"
        )


def _from_numpy(numpy: Any, array: Any) -> Array:
    dtype = array.dtype
    if dtype.hasobject or dtype.names or dtype.kind in "SUTMm":
        raise InputError(f"an array of {dtype} holds no numbers")
    mapping = mapping_of(array)
    verify = functools.partial(_require_whole, array, mapping)
    verify()

    def pieces() -> Iterator[memoryview]:
        for slab in slabs(array.reshape(-1) if array.flags.c_contiguous else array, dtype.itemsize):
            verify()
            yield memoryview(numpy.ascontiguousarray(slab).reshape(-1).view(numpy.uint8))

    address, width, name = array.ctypes.data, dtype.itemsize, numpy_name(dtype)
    order = dtype.byteorder if dtype.byteorder in "<>" else BYTE_ORDER
    place = None
    if width in (1, 2, 4, 8, 16) and all(step >= 0 and step % width == 0 for step in array.strides):
        strides = tuple(step // width for step in array.strides)
        place = Place(address, strides, array, mapping is not None)
    identity = f"{address}:{name}{order}:{array.shape}:{array.strides}"
    return Array(name, width, array.shape, pieces, identity, order, place, verify)


@functools.lru_cache(64)
def numpy_name(dtype: Any) -> str:
    return str(dtype.name)


def _from_dlpack(value: object) -> Array:
    tensor, capsule = dlpack.export(value)
    dtype, width, shape = tensor.dtype(), tensor.bits // 8, tuple(tensor.shape[: tensor.ndim])
    packed = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    strides = tensor.strides[: tensor.ndim] if tensor.strides else packed
    place = Place((tensor.data or 0) + tensor.byte_offset, tuple(strides), capsule)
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
    return Array(dtype, width, shape, pieces, identity, BYTE_ORDER, place if lendable else None)


def _from_buffer(view: memoryview) -> Array:
    code = view.format.lstrip("@=<>!")
    kind = next((kind for kind, codes in _STRUCT_KINDS.items() if code in tuple(codes)), None)
    if kind is None:
        raise InputError(f'a buffer of format "{view.format}" holds no plain numbers')
    dtype = kind if kind == "bool" else f"{kind}{8 * view.itemsize}"
    order = {"<": "<", ">": ">", "!": ">"}.get(view.format[0], BYTE_ORDER)
    return Array(dtype, view.itemsize, view.shape or (), lambda: cut(view), byte_order=order)
