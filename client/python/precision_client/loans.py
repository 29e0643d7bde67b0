"""Arrays as the engine in this process takes them: client/engine/lent_array.h."""

from __future__ import annotations

import ctypes
import functools
import itertools
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from . import dlpack
from .arrays import Array
from .submission import Streams
from .tensors import ArrayPieces, Pieces

# A LentArray. Its head and the part of its DLTensor between data and byte_offset are packed ahead.
LOAN = struct.Struct("ii16sP32sQ")
_HEAD = struct.Struct("Pq")
_TENSOR = struct.Struct("iiiBBHPP")
_ELSEWHERE = _TENSOR.pack(dlpack.OTHER_DEVICE, 0, 0, 0, 0, 0, 0, 0)
# Of what cannot be lent, this much is copied ahead, which is quicker than being asked for it.
_COPIED_BYTES = 1 << 20


class Layout(NamedTuple):
    """Valid for as long as it lives."""

    head: bytes
    tensor: bytes
    owners: object


@functools.lru_cache(1024)
def layout_of(head: bytes, width: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Layout:
    text = ctypes.create_string_buffer(head)
    axes = [(ctypes.c_int64 * len(values))(*values) for values in (shape, strides)]
    tensor = _TENSOR.pack(dlpack.CPU, 0, len(shape), 1, 8 * width, 1, *map(ctypes.addressof, axes))
    return Layout(_HEAD.pack(ctypes.addressof(text), len(head)), tensor, (text, axes))


class _Piece(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_int64), ("held", ctypes.c_void_p))


_NextPiece = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_int64, ctypes.POINTER(_Piece))


def _memory_of(piece: bytes | memoryview) -> Any:
    view, kind = memoryview(piece), ctypes.c_char * len(piece)
    return kind.from_buffer_copy(view) if view.readonly else kind.from_buffer(view)


class Feeder:
    """Gives the engine the pieces of arrays that it cannot read where they lie."""

    def __init__(self) -> None:
        self.sources: dict[int, Iterator[bytes | memoryview]] = {}  # By their place in the loans.
        self.faults: list[BaseException] = []
        self._held: dict[int, tuple[ctypes.c_int32, object]] = {}

    def callback(self) -> Any:
        return _NextPiece(self._give)

    def _give(self, array: int, out: Any) -> bool:
        try:
            for key, (held, _) in self._held.copy().items():
                if not held.value:
                    self._held.pop(key, None)
            memory, held = _memory_of(next(self.sources[array])), ctypes.c_int32(1)
            self._held[ctypes.addressof(held)] = held, memory
            out[0] = _Piece(ctypes.addressof(memory), len(memory), ctypes.addressof(held))
        except BaseException as fault:  # ctypes would print it, and go on.
            self.faults.append(fault)
        return not self.faults


def _last_lets_go(pieces: Iterator[bytes | memoryview], size: int) -> Iterator[bytes | memoryview]:
    """No one asks for a piece after the last, so its generator would keep that alive."""
    while size > 0:
        piece = [next(pieces)]
        size -= len(piece[0])
        if size <= 0:
            pieces = iter(())
        yield piece.pop()


class Loans:
    """All of one check's. `sizes` has the bytes of each stream."""

    def __init__(self, streams: Streams, sizes: dict[Any, int]) -> None:
        self.feeder = Feeder()
        self.arrays: list[Array] = []
        self.fragile = False
        self._owners: list[object] = []
        self._copied = 0
        self.packed = b"".join(
            LOAN.pack(key[0], key[1] - 1, *self._lend(at, streams[key], sizes[key]))
            for at, key in enumerate(sorted(streams))
        )

    def _lend(self, at: int, pieces: Pieces, size: int) -> tuple[bytes, int, bytes, int]:
        source = pieces()
        if isinstance(pieces, ArrayPieces):
            self.arrays.append(array := pieces.array)
            source = itertools.chain([pieces.header], array.pieces())
            if place := array.place:
                self.fragile |= place.fragile
                layout = layout_of(
                    pieces.header, array.item_bytes, tuple(array.shape), place.strides
                )
                self._owners.append(layout)
                return layout.head, place.address, layout.tensor, 0
        if self._copied + size > _COPIED_BYTES:
            self.feeder.sources[at] = _last_lets_go(source, size)
            return b"", 0, _ELSEWHERE, size
        self._copied += size
        memory, layout = _memory_of(b"".join(source)), layout_of(b"", 1, (size,), (1,))
        self._owners += memory, layout
        return layout.head, ctypes.addressof(memory), layout.tensor, 0
