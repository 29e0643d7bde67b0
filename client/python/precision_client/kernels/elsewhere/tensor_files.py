"""A tensor as a program has it: raw and contiguous, or as .npy."""

from __future__ import annotations

import io
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .. import libraries
from ..libraries import Tensor
from ..runners.runner import EndedError

_NPY = ".npy"
_MOST_HEADER_BYTES = 1 << 16
_WIDEST_BYTES = 16


def contents(x: Tensor, path: str) -> bytes:
    """NumPy's own format has no name for a dtype such as bfloat16, and holds it as void."""
    data, name = libraries.of_tensor(x).to_bytes(x), libraries.dtype_name(x)
    if not path.endswith(_NPY):
        return data
    dtype = name if hasattr(np, name) else f"V{libraries.item_bytes(x)}"
    np.save(file := io.BytesIO(), np.frombuffer(data, dtype).reshape(tuple(x.shape)))
    return file.getvalue()


def write(folder: Path, path: str, data: bytes) -> None:
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    (folder / path).write_bytes(data)


def read(folder: Path, path: str, like: Tensor, shape: Sequence[int]) -> Tensor:
    """In the library of `like`, and if it is raw, in its dtype. Raises EndedError."""
    file, count, library = folder / path, math.prod(shape), libraries.of_tensor(like)
    if not file.is_file():
        raise EndedError("unwritten", f"It exited with 0, and wrote no {path}.")
    size, needed = file.stat().st_size, count * libraries.item_bytes(like)
    if path.endswith(_NPY) and size <= count * _WIDEST_BYTES + _MOST_HEADER_BYTES:
        try:
            array = np.load(file, mmap_mode="r")
            if size > array.offset + array.nbytes:
                raise EndedError("wrote_outside", f"Its {path} goes on after its last element.")
            is_unnamed = array.dtype.kind == "V" and array.itemsize == libraries.item_bytes(like)
            dtype = like.dtype if is_unnamed else library.dtype_named(array.dtype.name)
            data = array.astype(array.dtype.newbyteorder("=")).tobytes()
            return library.from_bytes(data, dtype, array.shape)
        except (ValueError, EOFError) as error:
            raise EndedError("unwritten", f"Its {path} cannot be read: {error}") from None
    if size != needed:
        is_other = count and size % count == 0 and size // count in (1, 2, 4, 8)
        raise EndedError(
            "unwritten" if size < needed else "wrote_outside",
            f"Its {path} has {size} bytes, where {libraries.dtype_name(like)} {list(shape)} takes "
            f"{needed}.{' If it has another dtype, state that in outputs.' * bool(is_other)}",
        )
    return library.from_bytes(file.read_bytes(), like.dtype, shape)
