"""Arrays in memory as the bytes of a .npy file, a piece at a time.

NumPy and PyTorch are never imported: whoever holds one of their arrays has done that already.
"""

from __future__ import annotations

import ctypes
import math
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .errors import InputError

PIECE_BYTES = 1 << 20

_ORDER = "<" if sys.byteorder == "little" else ">"
_KINDS = {"float": "f", "int": "i", "uint": "u", "complex": "c"}
_STRUCT_KINDS = {"float": "efd", "int": "bhilqn", "uint": "BHILQN", "bool": "?"}


@dataclass(frozen=True)
class Array:
    dtype: str
    item_bytes: int
    shape: Sequence[int]
    # Row-major. Each piece is valid until the next is asked for.
    pieces: Callable[[], Iterator[memoryview]]
    # Equal for two views of the same elements; empty if that is unknown.
    identity: str = ""
    byte_order: str = _ORDER

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.item_bytes

    def npy_header(self) -> bytes:
        bits = str(8 * self.item_bytes)
        kind = "b" if self.dtype == "bool" else _KINDS.get(self.dtype.removesuffix(bits), "V")
        kind = "V" if self.dtype == "complex32" else kind
        fields = {
            "descr": f"{self.byte_order}{kind}{self.item_bytes}",
            "fortran_order": False,
            "shape": tuple(self.shape),
        }
        text = f"{fields}\n".encode()
        return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(text)) + text


def as_array(value: object) -> Array | None:
    """None for what is no array, number or typed buffer."""
    if isinstance(value, Array):
        return value
    torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
    if torch and isinstance(value, torch.Tensor):
        return _from_torch(torch, value)

    if numpy and hasattr(value, "__array__"):
        return _from_numpy(numpy, numpy.asarray(value))
    if isinstance(value, (bool, int, float)):
        code = "?" if isinstance(value, bool) else "q" if isinstance(value, int) else "d"
        try:
            return _from_buffer(memoryview(struct.pack(code, value)).cast(code, ()))  # type: ignore[call-overload]
        except struct.error as error:
            raise InputError(f"{value} does not fit int64") from error
    try:
        view = memoryview(value)  # type: ignore[arg-type]
    except TypeError:
        return None
    return _from_buffer(view)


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

    identity = f"{array.ctypes.data}:{dtype}:{array.shape}:{array.strides}"
    order = dtype.byteorder if dtype.byteorder in "<>" else _ORDER
    return Array(dtype.name, dtype.itemsize, array.shape, pieces, identity, order)


def _from_torch(torch: Any, tensor: Any) -> Array:
    if tensor.is_meta:
        raise InputError("a meta tensor has no elements to send")
    if tensor.is_nested:
        raise InputError("a nested tensor has no one shape; pass its unbind()")
    if hasattr(tensor, "full_tensor"):
        raise InputError("a DTensor is spread over ranks; pass its full_tensor() or to_local()")
    if tensor.is_quantized:
        raise InputError("a quantized tensor is ambiguous; pass its int_repr() or dequantize()")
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
    view = (tensor.device, dtype, tensor.shape, tensor.stride(), tensor.is_conj(), tensor.is_neg())
    return Array(dtype, width, tensor.shape, pieces, f"{tensor.data_ptr()}:{view}")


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
