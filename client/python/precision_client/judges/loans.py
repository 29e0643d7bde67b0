"""Arrays as the engine in this process takes them: client/engine/lent_array.h."""

from __future__ import annotations

import ctypes
import functools
import itertools
import struct
import threading
from collections.abc import Iterator
from typing import Any

from ..arrays import dlpack
from ..arrays.array import Array, Form, cut, form_of
from ..request.builder import Streams

# A LentArray. Its head and the part of its DLTensor between data and byte_offset are packed ahead.
LOAN = struct.Struct("ii16sP32sQ")
_HEAD = struct.Struct("Pq")
_TENSOR = struct.Struct("iiiBBHPP")
_ELSEWHERE = _TENSOR.pack(dlpack.OTHER_DEVICE, 0, 0, 0, 0, 0, 0, 0)
# Of what cannot be lent, this much is copied ahead, which is quicker than being asked for it.
_COPIED_BYTES = 1 << 20


@functools.lru_cache(1024)
def _layout(form: Form, with_header: bool = True) -> tuple[bytes, bytes, object]:
    """The two packed parts of a LOAN, and the memory that they point to."""
    head = form.header if with_header else b""
    text = ctypes.create_string_buffer(head)
    axes = [(ctypes.c_int64 * len(one))(*one) for one in (form.shape, form.strides or ())]
    kind = dlpack.CPU, 0, len(form.shape), 1, 8 * form.item_bytes, 1
    tensor = _TENSOR.pack(*kind, *map(ctypes.addressof, axes))
    return _HEAD.pack(ctypes.addressof(text), len(head)), tensor, (text, axes)


class _Piece(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_int64), ("held", ctypes.c_void_p))


_NextPiece = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_int64, ctypes.POINTER(_Piece))


def _memory_of(piece: memoryview) -> Any:
    kind = ctypes.c_char * len(piece)
    return kind.from_buffer_copy(piece) if piece.readonly else kind.from_buffer(piece)


class Feeder:
    """Gives the engine the pieces of arrays that it cannot read where they lie."""

    def __init__(self) -> None:
        self.sources: dict[int, Iterator[memoryview]] = {}  # By their place in the loans.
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


def _last_lets_go(pieces: Iterator[memoryview], size: int) -> Iterator[memoryview]:
    """No one asks for a piece after the last, so its generator would keep that alive."""
    while size > 0:
        piece = [next(pieces)]
        size -= len(piece[0])
        if size <= 0:
            pieces = iter(())
        yield piece.pop()


class Loans:
    """All of one check's. They are valid for as long as this and the streams live."""

    feeder: Feeder | None = None
    fragile = False  # Whether memory that is lent can vanish while the engine reads it.
    _copied = 0

    def __init__(self, streams: Streams) -> None:
        self.to_verify: list[Array] = []
        self._owners: list[object] = []
        has_threads, size = threading.active_count() > 1, 0
        loans: list[bytes] = []
        laid_out = head = tensor = None
        for (output, role), array in streams.items():
            form = array.form
            size += form.size
            if form.strides is None:
                loans.append(LOAN.pack(output, role - 1, *self._hand_over(len(loans), array)))
                continue
            if array.mapped or (has_threads and array.resizable):
                self.fragile = True
                self.to_verify.append(array)
            if form is not laid_out:
                laid_out, (head, tensor, owner) = form, _layout(form)
                self._owners.append(owner)
            loans.append(LOAN.pack(output, role - 1, head, array.address, tensor, 0))
        self.packed, self.size = b"".join(loans), size

    def _hand_over(self, at: int, array: Array) -> tuple[bytes, int, bytes, int]:
        """For an array that cannot be read where it lies."""
        self.to_verify.append(array)
        size = array.form.file_size
        source = itertools.chain(cut(memoryview(array.form.header)), array.pieces())
        if self._copied + size > _COPIED_BYTES:
            self.feeder = self.feeder or Feeder()
            self.feeder.sources[at] = _last_lets_go(source, size)
            return b"", 0, _ELSEWHERE, size
        self._copied += size
        memory = _memory_of(memoryview(b"".join(source)))
        head, tensor, owner = _layout(form_of("uint8", 1, (size,), (1,)), with_header=False)
        self._owners += memory, owner
        return head, ctypes.addressof(memory), tensor, 0
