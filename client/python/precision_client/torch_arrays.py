"""PyTorch's tensors as Arrays."""

from __future__ import annotations

import ctypes
import functools
import math
import sys
import threading
from collections.abc import Iterator
from typing import Any

from .arrays import BYTE_ORDER, Array, Place, cut, from_any, slabs, view_at
from .errors import InputError
from .staging import staged


def as_array(value: object) -> Array | None:
    """None for what is no array, number or typed buffer."""
    torch = sys.modules.get("torch")
    return (
        _from_torch(torch, value) if torch and isinstance(value, torch.Tensor) else from_any(value)
    )


def others_may_resize() -> bool:
    """A storage that is held cannot be replaced, but another thread can still resize it."""
    return threading.active_count() > 1


@functools.lru_cache(256)
def reach(shape: tuple[int, ...], strides: tuple[int, ...]) -> int:
    """From the first element to the end of the last."""
    return math.prod(shape) and 1 + sum((n - 1) * step for n, step in zip(shape, strides))


def unwrapped(torch: Any, tensor: Any) -> Any:
    """A dense tensor with a storage of its own, and the values that `tensor` stands for."""
    if hasattr(tensor, "full_tensor"):
        tensor = tensor.full_tensor()
    # Another thread may give the caller's tensor a new storage, but not this one.
    tensor = tensor.detach()
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    if type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__:
        return tensor
    plain = torch.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device)
    plain.copy_(tensor)
    return plain


def _from_torch(torch: Any, given: Any) -> Array:
    if given.is_meta:
        raise InputError("a meta tensor has no elements to send")
    if given.is_nested:
        raise InputError("a nested tensor has no one shape; pass its unbind()")
    if given.is_quantized:
        raise InputError("a quantized tensor is ambiguous; pass its int_repr() or dequantize()")
    try:
        tensor = unwrapped(torch, given)
        storage = tensor.untyped_storage()
        held = storage.data_ptr(), storage.nbytes()
    except (RuntimeError, TypeError, AssertionError) as error:
        raise InputError(f"a {type(given).__name__} cannot give its values: {error}") from error
    dtype, width = str(tensor.dtype).removeprefix("torch."), tensor.element_size()
    shape, strides, offset = tuple(tensor.shape), tensor.stride(), tensor.storage_offset()
    if reach(shape, strides) and (offset + reach(shape, strides)) * width > held[1]:
        raise InputError(f"its storage was freed or shrunk, to {held[1]} bytes")
    if dtype == "float4_e2m1fn_x2":
        return _unpacked(_from_torch(torch, tensor.view(torch.uint8)))

    def verify() -> None:
        if (storage.data_ptr(), storage.nbytes()) != held:
            raise InputError("a tensor's storage was resized while it was read", "ABORTED")

    address, lazy = held[0] + offset * width, (tensor.is_conj(), tensor.is_neg())

    def pieces() -> Iterator[memoryview]:
        if tensor.is_contiguous() and not any(lazy):
            for piece in cut(view_at(address, math.prod(shape) * width, storage)):
                verify()
                # Copied before another thread gets a turn.
                yield memoryview(bytes(piece))
            return
        for slab in slabs(tensor.view(-1) if tensor.is_contiguous() else tensor, width):
            verify()
            here = slab.resolve_conj().resolve_neg().contiguous()
            yield memoryview(ctypes.string_at(here.data_ptr(), here.numel() * width))

    plain = address and tensor.is_cpu and not any(lazy)
    identity = f"{address}:{'' if plain else (tensor.device, lazy)}:{dtype}:{shape}:{strides}"
    place = Place(address, strides, storage, others_may_resize()) if plain else None
    read = pieces if tensor.is_cpu else staged(torch, tensor)
    return Array(dtype, width, shape, read, identity, BYTE_ORDER, place, verify)


def _unpacked(pairs: Array) -> Array:
    """Of 4-bit floats, two to a byte."""
    low, high = bytes(code & 15 for code in range(256)), bytes(code >> 4 for code in range(256))

    def pieces() -> Iterator[memoryview]:
        for piece in pairs.pieces():
            packed, spread = piece.tobytes(), bytearray(2 * len(piece))
            spread[0::2], spread[1::2] = packed.translate(low), packed.translate(high)
            yield memoryview(spread)

    *leading, last = pairs.shape or (1,)
    return Array("float4_e2m1fn", 1, (*leading, 2 * last), pieces)
