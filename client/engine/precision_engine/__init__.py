"""The judge of precision in the calling process. precision_client uses it if no server is named."""

from __future__ import annotations

import ctypes
import os
import struct
import threading
from collections.abc import Sequence
from typing import Any

_library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libprecision_engine.so"))
_pointer, _count = ctypes.c_void_p, ctypes.c_int64
_library.precision_engine_create.restype = _pointer
_library.precision_engine_check.argtypes = (_pointer, *(_pointer, _count) * 2, *(_pointer,) * 3)
_library.precision_engine_capabilities.argtypes = (_pointer,) * 3
_library.precision_engine_free.argtypes = (_pointer,)
_library.precision_engine_free.restype = None

# By process, as a forked child has none of its parent's threads.
_engines: dict[int, int] = {}


def _call(function: Any, *arguments: object) -> tuple[int, bytes]:
    process = os.getpid()
    engine = _engines.get(process) or _engines.setdefault(
        process, _library.precision_engine_create()
    )
    reply, size = _pointer(), _count()
    code = function(engine, *arguments, ctypes.byref(reply), ctypes.byref(size))
    try:
        return code, ctypes.string_at(reply, size.value)
    finally:
        _library.precision_engine_free(reply)


def check_lent(request: bytes, arrays: ctypes.Array[Any], interruptible: bool) -> tuple[int, bytes]:
    """Gives a gRPC status code, and a CheckReport or the error's text. It releases the GIL.

    `arrays` are as client/engine/lent_array.h describes. Their memory is no longer read once this
    returns or raises. Only an `interruptible` check, which costs a thread, heeds Ctrl-C at once.
    """
    cancelled = ctypes.c_int32()
    arguments = (request, len(request), arrays, len(arrays), ctypes.byref(cancelled))
    if not interruptible:
        return _call(_library.precision_engine_check, *arguments)

    outcome = [(13, b"the engine's thread failed")]
    # An interrupted Thread.join takes its thread for ended, so this waits on events.
    started, ended = threading.Event(), threading.Event()

    def work() -> None:
        started.set()
        try:
            if not cancelled.value:
                outcome[0] = _call(_library.precision_engine_check, *arguments)
        finally:
            ended.set()

    try:
        threading.Thread(target=work, name="precision").start()
        while not ended.wait(0.1):
            pass
    finally:
        cancelled.value = 1
        if started.is_set():
            ended.wait()
    return outcome[0]


def check(request: bytes, arrays: Sequence[int], interruptible: bool) -> tuple[int, bytes]:
    """`check_lent` for precision_client 0.1.0, which gives each array as a run of integers."""
    words, loans, at = (_count * len(arrays))(*arrays), [], 0
    while at < len(words):
        output, role, head, head_size, data, width, rank = words[at : at + 7]
        shape = ctypes.addressof(words) + 8 * (at + 7)
        tensor = (data, 1, 0, rank, 1, 8 * width, 1, shape, shape + 8 * rank, 0)
        loans.append((output, role, head, head_size, *tensor))
        at += 7 + 2 * rank
    layout = struct.Struct("iiPqPiiiBBHPPQ")
    packed = b"".join(layout.pack(*loan) for loan in sorted(loans))
    lent = ((ctypes.c_char * layout.size) * len(loans)).from_buffer_copy(packed)
    return check_lent(request, lent, interruptible)


def capabilities() -> tuple[int, bytes]:
    """As `check_lent`, with Capabilities."""
    return _call(_library.precision_engine_capabilities)
