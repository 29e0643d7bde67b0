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

# By process, as a forked child has none of its parent's threads.
_engines: dict[int, int] = {}


def _engine() -> int:
    process = os.getpid()
    return _engines.get(process) or _engines.setdefault(process, _library.precision_engine_create())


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


def add_text(report: bytes) -> tuple[int, bytes]:
    """As `run`, with the same CheckReport and its text."""
    return _ask(_library.precision_engine_add_text, report, len(report))


def check_lent(request: bytes, arrays: ctypes.Array[Any], interruptible: bool) -> tuple[int, bytes]:
    """`run` for earlier clients, whose arrays are all on the CPU."""
    return run(Call(request, len(request), bytes(arrays), len(arrays)), interruptible)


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
    """As `run`, with Capabilities."""
    return _ask(_library.precision_engine_capabilities, _engine())
