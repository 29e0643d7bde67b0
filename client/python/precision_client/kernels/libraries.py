"""The little that check_kernel does to a tensor, for PyTorch's and for NumPy's."""

from __future__ import annotations

import functools
import importlib
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError

Tensor = Any


class FloatForm(NamedTuple):
    bits: int  # Significant ones.
    least: float  # Normal.
    most: float
    is_complex: bool

    @property
    def unit(self) -> float:
        return 2.0**-self.bits

    @property
    def is_tiny(self) -> bool:
        """Whether it has 8 bits or fewer in all. Kernels only store such floats."""
        return self.bits <= 4

    def inwards(self, bound: float, direction: int) -> float:
        """The first value of the dtype at `bound` or after it, in `direction`."""
        if math.isinf(bound):
            return bound
        step = 2.0 ** (math.frexp(max(abs(bound), self.least))[1] - self.bits)
        return direction * math.ceil(direction * bound / step) * step


class Place(NamedTuple):
    """Where a tensor lies in some bytes."""

    shape: Sequence[int]
    strides: Sequence[int]  # In elements.
    first: int = 0  # Its first element, counted from `start`.
    start: int = 0  # The byte at which its storage seems to begin.


def span(shape: Sequence[int], strides: Sequence[int]) -> int:
    """From a tensor's first element to its last, in elements."""
    return sum(abs((extent - 1) * step) for extent, step in zip(shape, strides)) + 1


def _number(word: bytes) -> int:
    return int.from_bytes(word, sys.byteorder, signed=True)


def _form(info: Any, is_complex: bool) -> FloatForm:
    return FloatForm(1 - round(math.log2(info.eps)), float(info.tiny), float(info.max), is_complex)


class NumPy:
    def float_form(self, dtype: Any) -> FloatForm | None:
        return _numpy_form(np.dtype(dtype))

    def make(self, numbers: Any, dtype: Any, device: object) -> Tensor:
        return numbers.astype(dtype)

    def dtype_named(self, name: Any) -> Any:
        """bfloat16 and the narrower floats are those of ml_dtypes."""
        try:
            if isinstance(name, str) and "float" in name and not hasattr(np, name):
                return np.dtype(getattr(importlib.import_module("ml_dtypes"), name))
            return np.dtype(name)
        except ImportError:
            raise InputError(
                f"NumPy has {name} only with the package ml_dtypes; install that"
            ) from None
        except (TypeError, AttributeError):
            raise InputError(f"{name!r} is no dtype of PyTorch or NumPy") from None

    def to_bytes(self, x: Tensor) -> bytes:
        return bytes(x.tobytes())

    def from_bytes(self, data: bytes, dtype: Any, shape: Sequence[int]) -> Tensor:
        return np.frombuffer(data, dtype).reshape(shape).copy()

    def to_numpy(self, x: Tensor) -> Any:
        """With floats widened."""
        return self.widened(x, copy=False)

    def widened(self, x: Tensor, copy: bool = True) -> Tensor:
        form = self.float_form(x.dtype)
        wide = x.dtype if form is None else np.complex128 if form.is_complex else np.float64
        return np.asarray(x).astype(wide, order="C", copy=copy)

    def copied(self, x: Tensor) -> Tensor:
        return x.copy()

    on_host = copied

    def strides(self, x: Tensor) -> Sequence[int]:
        return [step // x.itemsize for step in x.strides]

    def address(self, x: Tensor) -> int:
        return int(x.__array_interface__["data"][0])

    def filled_bytes(self, count: int, word: bytes, like: Tensor) -> Tensor:
        """`word` has 1, 2, 4 or 8 bytes, and is repeated."""
        spare = np.empty(count + 64, np.uint8)
        memory = spare[-self.address(spare) % 64 :][:count]
        memory.view(f"i{len(word)}")[:] = _number(word)
        return memory

    def view(self, memory: Tensor, dtype: Any, place: Place) -> Tensor:
        size = np.dtype(dtype).itemsize
        steps = [step * size for step in place.strides]
        return np.ndarray(place.shape, dtype, memory, place.start + place.first * size, steps)

    def same_bits(self, x: Tensor, y: Tensor) -> bool:
        return (x.shape, x.dtype) == (y.shape, y.dtype) and x.tobytes() == y.tobytes()


@functools.cache
def _numpy_form(dtype: Any) -> FloatForm | None:
    if dtype.kind in "fc" and dtype.type.__module__ == "numpy":
        return _form(np.finfo(dtype), dtype.kind == "c")
    if "float" in dtype.name:
        return _form(importlib.import_module("ml_dtypes").finfo(dtype), False)
    return None


class PyTorch:
    def __init__(self, torch: Any) -> None:
        self.torch = torch
        self._forms: dict[Any, FloatForm | None] = {}

    def float_form(self, dtype: Any) -> FloatForm | None:
        if dtype not in self._forms:
            # Two codes to a byte are data for a kernel to unpack, as integers are.
            inexact = (dtype.is_floating_point or dtype.is_complex) and "_x2" not in str(dtype)
            self._forms[dtype] = (
                _form(self.torch.finfo(dtype), dtype.is_complex) if inexact else None
            )
        return self._forms[dtype]

    def make(self, numbers: Any, dtype: Any, device: object) -> Tensor:
        tensor = self.torch.from_numpy(np.asarray(numbers)).to(dtype, copy=True)
        return tensor if device is None else tensor.to(device)

    def dtype_named(self, name: str) -> Any:
        if not isinstance(dtype := getattr(self.torch, name, None), self.torch.dtype):
            raise InputError(f"{name!r} is no dtype of PyTorch")
        return dtype

    def to_bytes(self, x: Tensor) -> bytes:
        flat = self.copied(x.detach().resolve_conj().resolve_neg()).cpu().reshape(-1)
        return bytes(flat.view(self.torch.uint8).numpy().tobytes()) if flat.numel() else b""

    def from_bytes(self, data: bytes, dtype: Any, shape: Sequence[int]) -> Tensor:
        x = self.torch.empty(tuple(shape), dtype=dtype)
        if data:
            x.reshape(-1).view(self.torch.uint8).numpy()[:] = np.frombuffer(data, np.uint8)
        return x

    def to_numpy(self, x: Tensor) -> Any:
        return self.widened(x.detach().cpu(), copy=False).resolve_conj().resolve_neg().numpy()

    def widened(self, x: Tensor, copy: bool = True) -> Tensor:
        """On the CPU, unless its device is known to have float64."""
        form, torch = self.float_form(x.dtype), self.torch
        wide = x.dtype if form is None else torch.complex128 if form.is_complex else torch.float64
        # torch_npu can make is_cuda true, and turns a cast to float64 into one to float32.
        there = x if x.device.type in ("cpu", "cuda") else x.cpu()
        return alike(there.to(wide, copy=copy, memory_format=torch.contiguous_format), x)

    def on_host(self, x: Tensor) -> Tensor:
        """A copy, as a kernel may use its buffer again."""
        return x.detach().to_dense().to("cpu", copy=True)

    def copied(self, x: Tensor) -> Tensor:
        return alike(x.clone(memory_format=self.torch.contiguous_format), x)

    def strides(self, x: Tensor) -> Sequence[int]:
        return tuple(x.stride())

    def address(self, x: Tensor) -> int:
        return int(x.data_ptr())

    def filled_bytes(self, count: int, word: bytes, like: Tensor) -> Tensor:
        torch = self.torch
        words = torch.empty(
            count // len(word),
            dtype=getattr(torch, f"int{8 * len(word)}"),
            device=like.device,
            pin_memory=like.is_cpu and like.is_pinned(),
        )
        return words.fill_(_number(word)).view(torch.uint8)

    def view(self, memory: Tensor, dtype: Any, place: Place) -> Tensor:
        storage = memory.untyped_storage()
        # Autograd must not take it for a view, which it treats differently when it is written.
        tensor = self.torch.empty(0, dtype=dtype, device=memory.device)
        own = storage[place.start :] if place.start else storage
        return tensor.set_(own, place.first, place.shape, place.strides)

    def same_bits(self, x: Tensor, y: Tensor) -> bool:
        if (x.shape, x.dtype) != (y.shape, y.dtype):
            return False
        torch = self.torch
        x, y = (one.resolve_conj().resolve_neg().reshape(-1).contiguous() for one in (x, y))
        whole = (
            x.numel() * x.element_size() % 8 == 0 and not x.storage_offset() + y.storage_offset()
        )
        word = torch.int64 if whole else torch.uint8
        x, y = (one.as_strided(one.shape, (1,)).view(word) for one in (x, y))
        return bool(torch.equal(x, y))


NUMPY = NumPy()


@functools.cache
def _pytorch(torch: Any) -> PyTorch:
    return PyTorch(torch)


def of(value: object) -> NumPy | PyTorch | None:
    """None for what is no tensor of numbers."""
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        return _pytorch(torch)
    if isinstance(value, np.ndarray) and not (value.dtype.hasobject or value.dtype.kind in "SU"):
        return NUMPY
    return None


def of_tensor(x: Tensor) -> NumPy | PyTorch:
    return of(x) or NUMPY


def of_dtype(dtype: Any) -> NumPy | PyTorch:
    torch = sys.modules.get("torch")
    if torch and isinstance(dtype, torch.dtype):
        return _pytorch(torch)
    NUMPY.dtype_named(dtype)
    return NUMPY


def alike(copy: Tensor, x: Tensor) -> Tensor:
    """With the attributes that were set on `x`, by which some kernels know a weight's layout."""
    if attributes := getattr(x, "__dict__", None):
        getattr(copy, "__dict__", {}).update(attributes)
    return copy


def form_of(x: Tensor) -> FloatForm | None:
    return of_tensor(x).float_form(x.dtype)


def least_bits(tensors: Iterable[Tensor]) -> int:
    """The significant bits of the narrowest float among them that a kernel may compute in."""
    forms = [form for form in map(form_of, tensors) if form and not form.is_tiny]
    return min((form.bits for form in forms), default=24)


def to_numpy(x: Tensor) -> Any:
    return of_tensor(x).to_numpy(x)


def copied(x: Tensor) -> Tensor:
    return of_tensor(x).copied(x)


def on_host(x: Tensor) -> Tensor:
    return of_tensor(x).on_host(x)


def on_device(x: Tensor, device: object) -> Tensor:
    """Another tensor, which shares the memory of `x` if that is there already."""
    return x.view() if isinstance(x, np.ndarray) else x.detach().to(device or x.device)


def made_like(x: Tensor, numbers: Any) -> Tensor:
    """The numbers in the dtype of `x`, and on its device."""
    return of_tensor(x).make(np.asarray(numbers), x.dtype, getattr(x, "device", None))


def zeros_like(x: Tensor) -> Tensor:
    return np.zeros_like(x) if isinstance(x, np.ndarray) else x.new_zeros(x.shape)


def same_bits(x: Tensor, y: Tensor) -> bool:
    return of_tensor(x).same_bits(x, y)


def all_same_bits(ours: Mapping[str, Tensor], theirs: Mapping[str, Tensor]) -> bool:
    return ours.keys() == theirs.keys() and all(
        same_bits(one, theirs[name]) for name, one in ours.items()
    )


def assign(target: Tensor, strides: Sequence[int], values: Tensor) -> None:
    """An axis that is broadcast has one place for all its elements, which takes the first."""
    once = (*(slice(None if step else 1) for step in strides), ...)
    target[once] = values[once] if values.ndim else values


def devices_of(tensors: Iterable[Tensor]) -> list[Any]:
    """In order, and without the host."""
    return list(dict.fromkeys(one.device for one in tensors if not getattr(one, "is_cpu", True)))


def is_contiguous(x: Tensor) -> bool:
    return bool(x.flags.c_contiguous if isinstance(x, np.ndarray) else x.is_contiguous())


def item_bytes(x: Tensor) -> int:
    return int(x.itemsize if isinstance(x, np.ndarray) else x.element_size())


def dtype_name(x: Tensor) -> str:
    return str(x.dtype).removeprefix("torch.")


def described(x: Tensor) -> str:
    return f"{dtype_name(x)} {list(x.shape)}"
