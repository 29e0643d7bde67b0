"""Checks in this process, by the package precision_engine."""

from __future__ import annotations

import ctypes
import functools
import importlib
import importlib.util
from collections.abc import Sequence
from typing import Any

from . import dlpack
from .errors import InputError, ServiceError
from .submission import Streams
from .tensors import ArrayPieces
from .v1 import precision_pb2 as api

# Below this a check is over before anyone could interrupt it.
_BRIEF_BYTES = 16 << 20
# By gRPC's numbers. Any other code is a fault of this machine.
_BAD_INPUT = {
    3: "INVALID_ARGUMENT",
    5: "NOT_FOUND",
    7: "PERMISSION_DENIED",
    8: "RESOURCE_EXHAUSTED",
    10: "ABORTED",
}


def is_installed() -> bool:
    return importlib.util.find_spec("precision_engine") is not None


@functools.cache
def _engine() -> Any:
    try:
        engine = importlib.import_module("precision_engine")
    except OSError as error:
        raise ServiceError(f"precision_engine cannot be loaded: {error}", "INTERNAL") from error
    if not hasattr(engine, "check_lent"):
        raise ServiceError("precision_engine is too old for this client; upgrade it", "INTERNAL")
    return engine


def _reply(code: int, payload: bytes) -> bytes:
    if code == 0:
        return payload
    message = payload.decode(errors="replace")
    if code in _BAD_INPUT:
        raise InputError(message, _BAD_INPUT[code])
    raise ServiceError(f"on this machine: {message}", "INTERNAL")


class _Loan(ctypes.Structure):
    """LentArray in client/engine/lent_array.h."""

    _fields_ = (
        ("output", ctypes.c_int32),
        ("input", ctypes.c_int32),
        ("head", ctypes.c_char_p),
        ("head_size", ctypes.c_int64),
        ("tensor", dlpack.Tensor),
    )


@functools.lru_cache(256)
def _extents(values: tuple[int, ...]) -> ctypes.Array[ctypes.c_int64]:
    return (ctypes.c_int64 * len(values))(*values)


def _tensor(address: int, item_bytes: int, shape: Sequence[int], strides: Sequence[int]) -> Any:
    axes = _extents(tuple(shape)), _extents(tuple(strides))
    return dlpack.Tensor(address, dlpack.CPU, 0, len(shape), 1, 8 * item_bytes, 1, *axes)


def check(header: api.CheckRequest, streams: Streams) -> api.CheckReport:
    loans = (_Loan * len(streams))()
    copies: list[object] = []
    size = 0
    for at, ((index, role), pieces) in enumerate(sorted(streams.items())):
        if isinstance(pieces, ArrayPieces) and (place := pieces.array.place):
            array, head = pieces.array, pieces.header
            tensor = _tensor(place.address, array.item_bytes, array.shape, place.strides)
            size += array.size
        else:
            # It is on a device, or in no form that strides describe.
            data, head = bytearray(), b""
            for piece in pieces():
                data += piece
            copies.append(view := (ctypes.c_char * len(data)).from_buffer(data))
            tensor = _tensor(ctypes.addressof(view), 1, [len(data)], [1])
            size += len(data)
        loans[at] = _Loan(index, role - 1, head, len(head), tensor)
    reads_files = len(streams) < 2 * len(header.outputs)
    outcome = _engine().check_lent(
        header.SerializeToString(), loans, reads_files or size > _BRIEF_BYTES
    )
    return api.CheckReport.FromString(_reply(*outcome))


def capabilities() -> api.Capabilities:
    return api.Capabilities.FromString(_reply(*_engine().capabilities()))
