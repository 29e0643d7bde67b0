"""Checks in this process, by the package precision_engine."""

from __future__ import annotations

import ctypes
import functools
import importlib
import importlib.util
from typing import Any

from .errors import InputError, ServiceError
from .inputs import ROLES
from .loans import LOAN, Loans
from .report import Report
from .submission import Streams
from .v1 import precision_pb2 as api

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
    if not hasattr(engine, "add_text"):
        raise ServiceError("precision_engine is too old for this client; upgrade it", "INTERNAL")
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


def run(
    request: bytes, loans: bytes, fragile: bool, long: bool, next_piece: int | None = None
) -> Report:
    engine = _engine()
    call = engine.Call(request, len(request), loans, len(loans) // LOAN.size, next_piece, fragile)
    return _LazyReport(_reply(*engine.run(call, long)), call)


def check(header: api.CheckRequest, streams: Streams) -> Report:
    sizes = {key: getattr(header.outputs[key[0]], ROLES[key[1]]).streamed_bytes for key in streams}
    loans = Loans(streams, sizes)
    callback = loans.feeder.callback() if loans.feeder.sources else None
    address = callback and ctypes.cast(callback, ctypes.c_void_p).value
    # Ctrl-C must not arrive within the callback, which could not pass it on.
    long = callback or len(streams) < 2 * len(header.outputs) or sum(sizes.values()) > BRIEF_BYTES
    header.want_text = False
    try:
        report = run(header.SerializeToString(), loans.packed, loans.fragile, bool(long), address)
    except ServiceError:
        if loans.feeder.faults:
            raise loans.feeder.faults[0] from None
        raise
    for array in loans.arrays:
        if array.verify:
            array.verify()
    return report


def capabilities() -> api.Capabilities:
    return api.Capabilities.FromString(_reply(*_engine().capabilities()))
