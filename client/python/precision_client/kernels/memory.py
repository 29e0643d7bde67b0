"""Memory for tensors that span more than 2^31 elements. Only what is touched of it costs any."""

from __future__ import annotations

import contextlib
import gc
import math
import mmap
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays.array import row_major
from . import libraries
from .libraries import Place, Tensor

# The first offset that a signed 32-bit integer does not hold.
INT32_END = 1 << 31
_NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000 if sys.platform == "linux" else 0)
# Of a device's free memory. The rest is for the kernel, and for whoever shares the device.
_MOST_SHARE = 0.5
_MARGIN = 1 << 16


class NoRoomError(MemoryError):
    pass


def _is_on_host(x: Tensor) -> bool:
    return bool(getattr(x, "is_cpu", True))


def release(device: Any) -> None:
    """Cycles hold a search's tensors, and PyTorch keeps what was freed. Either may be gigabytes."""
    gc.collect()
    getattr(getattr(sys.modules["torch"], device.type, None), "empty_cache", bool)()


def is_exhaustion(error: BaseException | None) -> bool:
    return isinstance(error, MemoryError) or "out of memory" in str(error)


def free_bytes(like: Tensor) -> int:
    """On its device. 0 where that does not say."""
    if not _is_on_host(like):
        release(like.device)
        ask = getattr(getattr(sys.modules["torch"], like.device.type, None), "mem_get_info", None)
        return int(ask(like.device)[0]) if ask else 0
    free = 0
    with contextlib.suppress(OSError, ValueError, IndexError):
        free = int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]) << 10
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free


def reserved(count: int, like: Tensor) -> tuple[Tensor, int]:
    """Bytes, and the place among them from which `count` may be used.

    They are zeros, with room ahead for an offset that has wrapped around to negative. So a kernel
    with that fault gives a wrong result, and neither ends the process nor poisons its device.
    """
    may_wrap = count >= INT32_END
    ahead = INT32_END * libraries.item_bytes(like) * may_wrap + _MARGIN
    if not _is_on_host(like):
        torch, total = sys.modules["torch"], ahead + count + _MARGIN
        if not may_wrap or total <= _MOST_SHARE * free_bytes(like):
            with contextlib.suppress(torch.cuda.OutOfMemoryError):  # Another process was quicker.
                return torch.zeros(total, dtype=torch.uint8, device=like.device), ahead
        raise NoRoomError("the device has no room")
    try:
        mapping = mmap.mmap(-1, ahead + count + _MARGIN, flags=mmap.MAP_PRIVATE | _NO_RESERVE)
    except OSError as error:
        raise NoRoomError("the process may not have that much address space") from error
    memory = np.frombuffer(mapping, np.uint8)
    is_numpy = libraries.of(like) is libraries.NUMPY
    return (memory if is_numpy else sys.modules["torch"].from_numpy(memory)), ahead


def placed(like: Tensor, shape: Sequence[int], strides: Sequence[int]) -> Tensor:
    """Zeros with the dtype and the device of `like`, in reserved memory."""
    memory, start = reserved(libraries.span(shape, strides) * libraries.item_bytes(like), like)
    return libraries.of_tensor(like).view(memory, like.dtype, Place(shape, strides, 0, start))


def repeated(x: Tensor, shape: Sequence[int]) -> Tensor:
    """`x` again and again, along the one axis on which `shape` is a multiple of its own."""
    axes = [at for at, (own, other) in enumerate(zip(x.shape, shape)) if own != other]
    if not axes and len(shape) == x.ndim:
        return x
    if len(shape) != x.ndim or len(axes) > 1 or 0 in x.shape or shape[axes[0]] % x.shape[axes[0]]:
        raise ValueError(f"{list(shape)} is not {list(x.shape)} repeated along one axis")
    whole = placed(x, shape, row_major(tuple(shape)))
    outer, inner = math.prod(x.shape[: axes[0]]), math.prod(x.shape[axes[0] :])
    whole.reshape(outer, -1, inner)[...] = x.reshape(outer, 1, inner)
    return whole
