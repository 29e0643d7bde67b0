"""PyTorch's tensors as Arrays."""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Iterator
from typing import Any

from ..errors import InputError
from .array import Array, Form, cut, slabs, view_at
from .staging import staged

_LOW_HALF = bytes(code & 15 for code in range(256))
_HIGH_HALF = bytes(code >> 4 for code in range(256))


def _is_packed(dtype: object) -> bool:
    """Whether it has two 4-bit floats to a byte, which are sent as one to a byte."""
    return str(dtype) == "torch.float4_e2m1fn_x2"


@functools.lru_cache(1024)
def _form(
    dtype: Any, shape: tuple[int, ...], strides: tuple[int, ...], apart: object
) -> tuple[Form, int]:
    """With the bytes from the first element to the end of the last.

    `apart` says why the elements cannot be read where they lie, if they cannot.
    """
    name, shape = str(dtype).removeprefix("torch."), tuple(shape)
    if name.startswith("q"):
        raise InputError("a quantized tensor is ambiguous; pass its int_repr() or dequantize()")
    width = sys.modules["torch"].empty(0, dtype=dtype, device="meta").element_size()
    form = Form(name, width, shape, None if apart else strides)
    reach = form.size and width * (1 + sum((n - 1) * step for n, step in zip(shape, strides)))
    if _is_packed(dtype):
        *leading, last = shape or (1,)
        return Form("float4_e2m1fn", 1, (*leading, 2 * last)), reach
    return form, reach


def _unwrapped(torch: Any, tensor: Any) -> Any:
    """A dense tensor with a storage of its own, and the values that `tensor` stands for."""
    if tensor.is_meta:
        raise InputError("a meta tensor has no elements to send")
    if tensor.is_nested:
        raise InputError("a nested tensor has no one shape; pass its unbind()")
    if hasattr(tensor, "full_tensor"):
        tensor = tensor.full_tensor()
    tensor = tensor.detach()
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    if type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__:
        return tensor
    plain = torch.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device)
    plain.copy_(tensor)
    return plain


class TorchArray(Array):
    """A storage that is held cannot be replaced, but another thread can still resize it."""

    resizable = True
    _tensor: Any = None  # Unless the elements lie in order.
    _staged: Any = None

    def __init__(self, given: Any) -> None:
        torch, tensor, apart = sys.modules["torch"], given, None
        try:
            is_usual = type(given) is torch.Tensor and given.is_cpu
            if not is_usual or given.layout is not torch.strided or given.is_nested:
                tensor = _unwrapped(torch, given)
                is_usual = tensor.is_cpu
            self._storage = storage = tensor.untyped_storage()
            self._held = start, size = storage.data_ptr(), storage.nbytes()
        except (RuntimeError, TypeError, AssertionError) as error:
            raise InputError(f"a {type(given).__name__} cannot give its values: {error}") from error
        if not (start and is_usual) or tensor.is_conj() or tensor.is_neg():
            apart = tensor.device, tensor.is_conj(), tensor.is_neg()
        form, reach = _form(tensor.dtype, tensor.shape, tensor.stride(), apart)
        offset = tensor.storage_offset() * form.item_bytes
        if reach and offset + reach > size:
            raise InputError(f"its storage was freed or shrunk, to {size} bytes")
        self.form, self.address = form, start + offset
        if not form.in_order:
            # Another thread may give the caller's tensor a new storage, but not this one.
            self._tensor = tensor.view(torch.uint8) if _is_packed(tensor.dtype) else tensor.detach()
            self._staged = None if tensor.is_cpu else staged(torch, self._tensor)

    def verify(self) -> None:
        if (self._storage.data_ptr(), self._storage.nbytes()) != self._held:
            raise InputError("a tensor's storage was resized while it was read", "ABORTED")

    def pieces(self) -> Iterator[memoryview]:
        stored = self._staged() if self._staged else self._copies()
        return map(_unpacked, stored) if self.form.dtype == "float4_e2m1fn" else stored

    def _copies(self) -> Iterator[memoryview]:
        """Each is made before another thread gets a turn."""
        tensor, width = self._tensor, self.form.item_bytes
        if tensor is None:
            for piece in cut(view_at(self.address, self.form.size, self._storage)):
                self.verify()
                yield memoryview(bytes(piece))
            return
        for slab in slabs(tensor.view(-1) if tensor.is_contiguous() else tensor, width):
            self.verify()
            here = slab.resolve_conj().resolve_neg().contiguous()
            yield memoryview(ctypes.string_at(here.data_ptr(), here.numel() * width))


def _unpacked(pairs: memoryview) -> memoryview:
    packed, spread = pairs.tobytes(), bytearray(2 * len(pairs))
    spread[0::2], spread[1::2] = packed.translate(_LOW_HALF), packed.translate(_HIGH_HALF)
    return memoryview(spread)
