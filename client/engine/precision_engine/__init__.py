"""The judge of precision in the calling process. precision_client uses it if no server is named."""

from __future__ import annotations

import ctypes
import functools
import math
import os
import struct
import threading
from collections.abc import Sequence
from typing import Any

__version__ = "@PROJECT_VERSION@"

_library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libprecision_engine.so"))
_pointer, _count = ctypes.c_void_p, ctypes.c_int64


class Call(ctypes.Structure):
    """As in client/engine/module.cc."""

    _fields_ = (
        ("request", ctypes.c_char_p),
        ("request_size", _count),
        ("arrays", ctypes.c_char_p),
        ("count", _count),
        ("next_piece", _pointer),
        ("fragile", ctypes.c_int32),
        ("cancelled", ctypes.c_int32),
        ("reply", _pointer),
        ("reply_size", _count),
        ("verdict", ctypes.c_int32),
        ("has_warnings", ctypes.c_int32),
        ("tolerance_used", ctypes.c_double),
    )


_library.precision_engine_create.restype = _pointer
_library.precision_engine_run.argtypes = (_pointer, ctypes.POINTER(Call))
_library.precision_engine_add_text.argtypes = (_pointer, _count, _pointer, _pointer)
_library.precision_engine_capabilities.argtypes = (_pointer,) * 3
_library.precision_engine_free.argtypes = (_pointer,)
_library.precision_engine_free.restype = None
_library.precision_engine_alike.argtypes = (_pointer, _count, *(_pointer,) * 3, _count)
_library.precision_engine_alike.restype = _pointer
_library.precision_engine_free_alike.argtypes = (_pointer,)
_library.precision_engine_free_alike.restype = None
_library.precision_engine_judge_alike.argtypes = (*(_pointer,) * 3, _count, ctypes.c_int32)
_library.precision_engine_judge_alike.restype = ctypes.c_double

_engine = functools.cache(_library.precision_engine_create)
# A forked child has none of its parent's threads.
os.register_at_fork(after_in_child=_engine.cache_clear)


def _taken(reply: int | None, size: int) -> bytes:
    try:
        return ctypes.string_at(reply or 0, size)
    finally:
        _library.precision_engine_free(reply)


def _ask(function: Any, *arguments: object) -> tuple[int, bytes]:
    reply, size = _pointer(), _count()
    code = function(*arguments, ctypes.byref(reply), ctypes.byref(size))
    return code, _taken(reply.value, size.value)


def run(call: Call, interruptible: bool) -> tuple[int, bytes]:
    """Gives a gRPC status code, and a CheckReport or the error's text. It releases the GIL.

    The arrays are no longer read once this returns or raises. Only an `interruptible` check, which
    costs a thread, heeds Ctrl-C at once.
    """
    if not interruptible:
        return _library.precision_engine_run(_engine(), call), _taken(call.reply, call.reply_size)

    outcome = [(13, b"the engine's thread failed")]
    # An interrupted Thread.join takes its thread for ended, so this waits on events.
    started, ended = threading.Event(), threading.Event()

    def work() -> None:
        started.set()
        try:
            if not call.cancelled:
                outcome[0] = run(call, False)
        finally:
            ended.set()

    try:
        threading.Thread(target=work, name="precision").start()
        while not ended.wait(0.1):
            pass
    finally:
        call.cancelled = 1
        if started.is_set():
            ended.wait()
    return outcome[0]


class Alike:
    """Outputs in memory that differ only in their values. `criteria` is a serialised Criteria."""

    _free = _library.precision_engine_free_alike

    def __init__(self, criteria: bytes, dtypes: Sequence[str], shape: Sequence[int]) -> None:
        extents = struct.pack(f"{len(shape)}q", *shape)
        self._handle = _library.precision_engine_alike(
            criteria, len(criteria), *map(str.encode, dtypes), extents, len(shape)
        )

    def __del__(self) -> None:
        self._free(self._handle)

    def judge(self, addresses: Sequence[int], fragile: bool) -> float:
        """As precision_engine_judge_alike in client/engine/module.cc. It releases the GIL."""
        if not self._handle:
            return math.nan
        count = len(addresses)
        packed = struct.pack(f"{count}P", *addresses)
        judge = _library.precision_engine_judge_alike
        used: float = judge(_engine(), self._handle, packed, count // 2, fragile)
        return used


def add_text(report: bytes) -> tuple[int, bytes]:
    """As `run`, with the same CheckReport and its text."""
    return _ask(_library.precision_engine_add_text, report, len(report))


def capabilities() -> tuple[int, bytes]:
    """As `run`, with Capabilities."""
    return _ask(_library.precision_engine_capabilities, _engine())
