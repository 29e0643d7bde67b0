"""An array in memory as the bytes of a .npy file, a piece at a time."""

from __future__ import annotations

import ctypes
import functools
import math
import struct
import sys
from collections.abc import Callable, Iterator
from typing import Any

PIECE_BYTES = 1 << 20
BYTE_ORDER = "<" if sys.byteorder == "little" else ">"
_KINDS = {"float": "f", "int": "i", "uint": "u", "complex": "c"}


class Form:
    """All that is known of an array but its address.

    Forms are cached and compared by identity, so what follows from one is worked out only once.
    """

    def __init__(
        self,
        dtype: str,
        item_bytes: int,
        shape: tuple[int, ...],
        strides: tuple[int, ...] | None = None,
        byte_order: str = BYTE_ORDER,
    ) -> None:
        self.dtype, self.item_bytes, self.shape = dtype, item_bytes, shape
        # In elements, and not negative. None if the elements cannot be read where they lie.
        self.strides = strides
        self.size = math.prod(shape) * item_bytes
        # Whether the elements can be read where they lie, as they would lie in the file.
        self.in_order = strides is not None and all(
            n == 1 or step == usual for n, step, usual in zip(shape, strides, row_major(shape))
        )
        self.little_endian = byte_order == "<"
        kind = "b" if dtype == "bool" else _KINDS.get(dtype.removesuffix(str(8 * item_bytes)), "V")
        descr = f"{byte_order}{'V' if dtype == 'complex32' else kind}{item_bytes}"
        text = f"{dict(descr=descr, fortran_order=False, shape=shape)}\n".encode()  # noqa: C408
        self.header = b"\x93NUMPY\x01\x00" + struct.pack("<H", len(text)) + text

    @property
    def file_size(self) -> int:
        return len(self.header) + self.size


form_of = functools.lru_cache(1024)(Form)


class Array:
    """It keeps its elements alive. Two with one form and address are views of the same."""

    address = 0  # Of the first element, if that is known.
    # Why the memory can vanish all the same: it is a file's, or another thread may resize it.
    mapped = resizable = False

    def __init__(self, form: Form, pieces: Callable[[], Iterator[memoryview]]) -> None:
        self.form, self._pieces = form, pieces

    def pieces(self) -> Iterator[memoryview]:
        """Row-major. Each piece is valid for as long as it is referred to."""
        return self._pieces()

    def verify(self) -> None:
        """Raises if what was read at `address` cannot be trusted."""

    def file(self) -> Iterator[memoryview]:
        """The header, then the elements, in pieces of at most PIECE_BYTES."""
        yield from cut(memoryview(self.form.header))
        for piece in self.pieces():
            yield from cut(piece)


def file_of(size: int, pieces: Callable[[], Iterator[memoryview]]) -> Array:
    """Bytes that are a file already, and so get no header."""
    form = Form("uint8", 1, (size,))
    form.header = b""
    return Array(form, pieces)


def row_major(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The strides with which the elements lie in order and without gaps."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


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
