"""gRPC, as bytes in and bytes out."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import sys
import time
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

# conda-forge's JAX and gRPC share one Abseil, which aborts if both set up its log.
if "jaxlib" in sys.modules:
    os.environ.setdefault("GRPC_PYTHON_DISABLE_ABSL_INIT_LOG", "1")

import grpc

from ..version import __version__
from .lanes import Lanes, Metadata

_OPTIONS = (
    ("grpc.lb_policy_name", "round_robin"),
    # gRPC's own retries cannot replay a long stream.
    ("grpc.enable_retries", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 2000),
    # Notice a server that vanishes in the middle of a long check.
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.keepalive_timeout_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),
)
# Any other status may be gRPC's own, and then has no trailers.
_ANSWERS = {"OK", "INVALID_ARGUMENT", "NOT_FOUND", "PERMISSION_DENIED", "UNIMPLEMENTED"}

# grpcio takes a channel down on other threads. In 1.51 a fork in that time can hang or abort the
# parent, and such hangs are reported up to 1.55. Nothing tells when those threads are done, so a
# fork waits this long after a close.
_TEARDOWN_SECONDS = 0.2
_quiet_from = [0.0]
if tuple(map(int, grpc.__version__.split(".")[:2])) < (1, 56):
    os.register_at_fork(before=lambda: time.sleep(max(_quiet_from[0] - time.monotonic(), 0)))


def _note_teardown() -> None:
    _quiet_from[0] = time.monotonic() + _TEARDOWN_SECONDS


@dataclass(frozen=True)
class Target:
    address: str
    direct: bool  # Whether to ignore the environment's proxy.
    # The authority, the key and the certificate, as PEM; None without TLS.
    tls: tuple[bytes | None, bytes | None, bytes | None] | None
    metadata: Sequence[tuple[str, str]]


class CallError(Exception):
    """Its arguments are the status's name, its message, and the serialised ErrorDetail."""


class Channel:
    """Safe from any thread, but not in a child that was forked after gRPC started."""

    def __init__(self, target: Target) -> None:
        options = (*_OPTIONS, ("grpc.enable_http_proxy", int(not target.direct)))
        self._metadata = tuple(target.metadata)
        self._channel = (
            grpc.secure_channel(target.address, grpc.ssl_channel_credentials(*target.tls), options)
            if target.tls
            else grpc.insecure_channel(target.address, options)
        )
        self._unary = functools.cache(self._channel.unary_unary)
        weakref.finalize(self, _note_teardown)

    def close(self) -> None:
        self._channel.close()
        _note_teardown()

    def call(self, method: str, seconds: float, request: bytes) -> bytes:
        metadata = (*self._metadata, ("precision-request-bytes", str(len(request))))
        return _reply(self._unary(method), request, seconds, metadata)

    def stream(self, method: str, seconds: float, messages: Iterable[bytes]) -> bytes:
        """If `messages` raises, the stream ends short, which the server never judges."""
        faults: list[Exception] = []
        deadline = time.monotonic() + seconds

        def start_lane(requests: Iterator[bytes], metadata: Metadata) -> Any:
            start = self._channel.stream_stream("/precision.v1.PrecisionService/Lane")
            return start(requests, deadline - time.monotonic(), (*self._metadata, *metadata))

        def guarded() -> Iterator[bytes]:
            try:
                yield from lanes.spread(messages)
            except Exception as fault:  # gRPC would log it and report UNKNOWN.
                faults.append(fault)
                lanes.close()

        lanes = Lanes(start_lane)
        metadata = (*self._metadata, *lanes.metadata)
        try:
            answer = _reply(self._channel.stream_unary(method), guarded(), seconds, metadata)
        except CallError:
            if not faults:
                raise
        finally:
            lanes.close()
        if faults:
            raise faults[0]
        return answer

    def pause(self, seconds: float) -> None:
        """gRPC reconnects only while something polls the channel."""
        end = time.monotonic() + seconds
        with contextlib.suppress(grpc.RpcError):
            self._unary("/grpc.health.v1.Health/Check")(b"", seconds, wait_for_ready=True)
        time.sleep(max(end - time.monotonic(), 0))


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall("[0-9]+", version)]


def _reply(send: Any, *arguments: object) -> bytes:
    """Refuses the answer of an older server, which has skipped the fields that it does not know."""
    try:
        reply, call = send.with_call(*arguments)
    except grpc.RpcError as error:
        reply, call = None, error
    code, trailers = call.code().name, dict(call.trailing_metadata() or ())
    if code in _ANSWERS and _numbers(trailers.get("precision-version", "")) < _numbers(__version__):
        older = f"the server is older than this client, which is {__version__}"
        raise CallError("UNIMPLEMENTED", f"{older}; upgrade the server first", b"")
    if code != "OK":
        raise CallError(code, call.details() or "", trailers.get("precision-error-bin", b""))
    return cast(bytes, reply)
