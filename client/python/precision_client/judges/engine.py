"""Checks in this process, by the package precision_engine."""

from __future__ import annotations

import ctypes
import functools
import importlib
import importlib.util
from typing import Any

from ..arrays.array import Form
from ..errors import InputError, ServiceError
from ..report import Report
from ..request.builder import Request
from ..v1 import precision_pb2 as api
from ..version import __version__
from .loans import Loans

# Below this a check is over before anyone could interrupt it.
BRIEF_BYTES = 128 << 20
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
    # pip only warns when it upgrades one wheel without the other.
    if getattr(engine, "__version__", None) != __version__:
        raise ServiceError(
            f"precision_client {__version__} needs precision_engine of the same version; "
            "install both wheels of one release",
            "INTERNAL",
        )
    return engine


def _reply(code: int, payload: bytes) -> bytes:
    if code == 0:
        return payload
    message = payload.decode(errors="replace")
    if code in _BAD_INPUT:
        raise InputError(message, _BAD_INPUT[code])
    raise ServiceError(f"on this machine: {message}", "INTERNAL")


class _LazyReport(Report):
    """Most reports are only asked whether they passed, so the rest waits until it is read."""

    def __init__(self, reply: bytes, call: Any) -> None:
        self._reply = reply
        self._verdict, self._warns, self._used = (
            call.verdict,
            call.has_warnings,
            call.tolerance_used,
        )

    @functools.cached_property
    def proto(self) -> api.CheckReport:  # type: ignore[override]
        return api.CheckReport.FromString(_reply(*_engine().add_text(self._reply)))

    @functools.cached_property
    def _fields(self) -> api.CheckReport:
        return api.CheckReport.FromString(self._reply)

    @property
    def passed(self) -> bool:
        return bool(self._verdict == api.VERDICT_PASS)

    @property
    def tolerance_used(self) -> float | None:
        return None if self._used < 0 else float(self._used)

    @property
    def warnings(self) -> list[str]:
        return super().warnings if self._warns else []


def check(request: Request) -> Report:
    engine, message, count = _engine(), request.message, len(request.streams)
    loans = Loans(request.streams)
    callback = loans.feeder and loans.feeder.callback()
    address = callback and ctypes.cast(callback, ctypes.c_void_p).value
    # Ctrl-C must not arrive within the callback, which could not pass it on. Files have no streams.
    long = bool(callback) or count < 2 * request.output_count or loans.size > BRIEF_BYTES
    call = engine.Call(message, len(message), loans.packed, count, address, loans.fragile)
    try:
        reply = _reply(*engine.run(call, long))
    except ServiceError:
        if loans.feeder and loans.feeder.faults:
            raise loans.feeder.faults[0] from None
        raise
    for array in loans.to_verify:
        array.verify()
    return _LazyReport(reply, call)


@functools.lru_cache(1024)
def alike(criteria: bytes, actual: Form, golden: Form) -> Any:
    """A precision_engine.Alike, or None if the forms need more than that can do."""
    forms = actual, golden
    if actual.shape != golden.shape or not all(one.in_order and one.little_endian for one in forms):
        return None
    return _engine().Alike(criteria, (actual.dtype, golden.dtype), actual.shape)


def capabilities() -> api.Capabilities:
    return api.Capabilities.FromString(_reply(*_engine().capabilities()))
