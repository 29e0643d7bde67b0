"""A channel with the credentials, deadline and retries that every call gets."""

from __future__ import annotations

import os
import random
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import grpc
from google.protobuf.message import Message

from .errors import InputError, PrecisionError, ServiceError
from .v1 import precision_pb2 as api

Reply = TypeVar("Reply", bound=Message)

_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 5.0
_BAD_INPUT = {"INVALID_ARGUMENT", "NOT_FOUND", "PERMISSION_DENIED", "ABORTED", "RESOURCE_EXHAUSTED"}
_CHANNEL_OPTIONS = (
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
# Apart from the module's generator, which the caller's tests may have seeded.
_jitter = random.SystemRandom()


def read_file(path: str | os.PathLike[str]) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def tls_credentials(
    ca: str | os.PathLike[str] | None,
    cert: str | os.PathLike[str] | None,
    key: str | os.PathLike[str] | None,
) -> grpc.ChannelCredentials:
    if bool(cert) != bool(key):
        raise InputError("a client certificate and its key go together")

    def pem(path: str | os.PathLike[str] | None) -> bytes | None:
        content = read_file(path) if path else None
        if content is not None and b"-----BEGIN " not in content:
            raise InputError(f"{path}: it is not a PEM file")
        return content

    return grpc.ssl_channel_credentials(pem(ca), pem(key), pem(cert))


class Connection:
    """Safe from any thread. A deadline is a reading of time.monotonic."""

    def __init__(
        self, address: str, credentials: grpc.ChannelCredentials | None, token: str, retries: int
    ) -> None:
        if not all("!" <= character <= "~" for character in token):
            raise InputError("a token is printable ASCII without spaces")
        self._address = address
        self._metadata = (("authorization", f"Bearer {token}"),) if token else ()
        self._retries = retries
        self.sends_paths = False
        self._channel = (
            grpc.secure_channel(address, credentials, _CHANNEL_OPTIONS)
            if credentials
            else grpc.insecure_channel(address, _CHANNEL_OPTIONS)
        )

    def close(self) -> None:
        self._channel.close()

    def call(self, method: str, request: Message, reply: type[Reply], deadline: float) -> Reply:
        send = self._channel.unary_unary(f"/precision.v1.{method}")
        payload = request.SerializeToString()
        return reply.FromString(
            self._retry(lambda left: send(payload, left, self._metadata), deadline)
        )

    def stream(
        self,
        method: str,
        messages: Callable[[], Iterator[bytes]],
        reply: type[Reply],
        deadline: float,
    ) -> Reply:
        """`messages` gives the serialised stream afresh for each attempt.

        If it raises, the stream ends short, which the server never judges.
        """
        send = self._channel.stream_unary(f"/precision.v1.{method}")

        def attempt(left: float) -> bytes:
            faults: list[Exception] = []

            def guarded() -> Iterator[bytes]:
                try:
                    yield from messages()
                except Exception as fault:  # gRPC would log it and report UNKNOWN.
                    faults.append(fault)

            try:
                answer: bytes = send(guarded(), left, self._metadata)
            except grpc.RpcError:
                if not faults:
                    raise
            if faults:
                raise faults[0]
            return answer

        return reply.FromString(self._retry(attempt, deadline))

    def _retry(self, attempt: Callable[[float], bytes], deadline: float) -> bytes:
        pause, retries = _FIRST_PAUSE, 0
        while True:
            try:
                return attempt(max(deadline - time.monotonic(), 0))
            except grpc.RpcError as failure:
                error = self._translate(failure)
            wait = pause * _jitter.uniform(0.5, 1.5)
            out_of_time = time.monotonic() + wait > deadline
            if error.code != "UNAVAILABLE" or retries >= self._retries or out_of_time:
                raise error
            time.sleep(wait)
            pause, retries = min(2 * pause, _LONGEST_PAUSE), retries + 1

    def _translate(self, failure: grpc.RpcError) -> PrecisionError:
        code, message = failure.code().name, failure.details() or ""
        trailers = dict(failure.trailing_metadata() or ())
        reason = api.ErrorDetail.FromString(trailers.get("precision-error-bin", b"")).reason
        # Release 1 sends no detail, but with no path in the call only the token can be refused.
        denied = code == "PERMISSION_DENIED" and not self.sends_paths
        if denied or reason == api.ErrorDetail.REASON_TOKEN_REFUSED:
            code = "UNAUTHENTICATED"
        error = (
            InputError(message, code)
            if code in _BAD_INPUT
            else ServiceError(f"{self._address}: {message}", code)
        )
        error.reason = reason
        return error
