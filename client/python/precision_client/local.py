"""Checks in this process, by the package precision_engine."""

from __future__ import annotations

import ctypes
import functools
import importlib
import importlib.util
from typing import Any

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
        return importlib.import_module("precision_engine")
    except OSError as error:
        raise ServiceError(f"precision_engine cannot be loaded: {error}", "INTERNAL") from error


def _reply(code: int, payload: bytes) -> bytes:
    if code == 0:
        return payload
    message = payload.decode(errors="replace")
    if code in _BAD_INPUT:
        raise InputError(message, _BAD_INPUT[code])
    raise ServiceError(f"on this machine: {message}", "INTERNAL")


@functools.lru_cache(256)
def _lent_head(head: bytes) -> tuple[int, object]:
    copy = ctypes.create_string_buffer(head)
    return ctypes.addressof(copy), copy


def check(header: api.CheckRequest, streams: Streams) -> api.CheckReport:
    words: list[int] = []
    owners: list[object] = []
    size = 0
    for (index, role), pieces in streams.items():
        if isinstance(pieces, ArrayPieces) and (place := pieces.array.place):
            array, head = pieces.array, _lent_head(pieces.header)
            words += (index, role - 1, head[0], len(pieces.header), place.address, array.item_bytes)
            words += (len(array.shape), *array.shape, *place.strides)
            owners.append(head)
            size += array.size
            continue
        # It is on a device, or in no form that strides describe.
        data = bytearray()
        for piece in pieces():
            data += piece
        view = (ctypes.c_char * len(data)).from_buffer(data)
        words += (index, role - 1, 0, 0, ctypes.addressof(view), 1, 1, len(data), 1)
        owners.append(view)
        size += len(data)
    reads_files = len(streams) < 2 * len(header.outputs)
    outcome = _engine().check(header.SerializeToString(), words, reads_files or size > _BRIEF_BYTES)
    return api.CheckReport.FromString(_reply(*outcome))


def capabilities() -> api.Capabilities:
    return api.Capabilities.FromString(_reply(*_engine().capabilities()))
