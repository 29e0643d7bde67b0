"""A server, with the credentials, deadline and retries that every call gets."""

from __future__ import annotations

import ipaddress
import os
import random
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from google.protobuf.message import Message

from ..errors import InputError, PrecisionError, ServiceError, file_error
from ..v1 import precision_pb2 as api
from .channel import CallError, Channel, Target
from .pauses import pauses
from .relay import Relay

Reply = TypeVar("Reply", bound=Message)

_BAD_INPUT = {"INVALID_ARGUMENT", "NOT_FOUND", "PERMISSION_DENIED", "ABORTED", "RESOURCE_EXHAUSTED"}
# A call that meets a server's shutdown is cancelled. One whose server dies behind a proxy ends
# without a status, which gRPC reports as UNKNOWN or INTERNAL.
_RETRIED = {"UNAVAILABLE", "CANCELLED", "UNKNOWN", "INTERNAL"}

# Apart from the module's generator, which the caller's tests may have seeded.
_jitter = random.SystemRandom()
# The process in which gRPC was started, if it has been.
_started: list[int] = []


def read_file(path: str | os.PathLike[str]) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise file_error(error, f"{path}: ") from error


def read_tls(
    ca: str | os.PathLike[str] | None,
    cert: str | os.PathLike[str] | None,
    key: str | os.PathLike[str] | None,
) -> tuple[bytes | None, bytes | None, bytes | None]:
    if bool(cert) != bool(key):
        raise InputError("a client certificate and its key go together")

    def pem(path: str | os.PathLike[str] | None) -> bytes | None:
        content = read_file(path) if path else None
        if content is not None and b"-----BEGIN " not in content:
            raise InputError(f"{path}: it is not a PEM file")
        return content

    return pem(ca), pem(key), pem(cert)


def _is_loopback(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Connection:
    """Safe from any thread, and after a fork. A deadline is a reading of time.monotonic."""

    def __init__(
        self,
        address: str,
        tls: tuple[bytes | None, bytes | None, bytes | None] | None,
        token: str,
        retries: int,
    ) -> None:
        if not all("!" <= character <= "~" for character in token):
            raise InputError("a token is printable ASCII without spaces")
        metadata = (("authorization", f"Bearer {token}"),) if token else ()
        self._target = Target(address, _is_loopback(address), tls, metadata)
        self._retries = retries
        # By process. A child must neither use its parent's nor free it.
        self._channels: dict[int, Channel | Relay] = {}
        self._opening: dict[int, threading.Lock] = {}
        self._outages = 0
        # After this many calls in a row have used up their retries, the next get none.
        self.patience = float("inf")

    def __getstate__(self) -> dict[str, object]:
        """Another process opens its own channel."""
        return vars(self) | {"_channels": {}, "_opening": {}}

    def _channel(self) -> Channel | Relay:
        process = os.getpid()
        with self._opening.setdefault(process, threading.Lock()):
            if process not in self._channels:
                _started[:] = _started or [process]
                kind = Channel if _started == [process] else Relay
                self._channels[process] = kind(self._target)
            return self._channels[process]

    def close(self) -> None:
        if channel := self._channels.pop(os.getpid(), None):
            channel.close()

    def call(self, method: str, request: Message, reply: type[Reply], deadline: float) -> Reply:
        path, payload = f"/precision.v1.{method}", request.SerializeToString()
        return reply.FromString(
            self._retry(lambda left: self._channel().call(path, left, payload), deadline)
        )

    def stream(
        self,
        method: str,
        messages: Callable[[], Iterator[bytes]],
        reply: type[Reply],
        deadline: float,
    ) -> Reply:
        """`messages` gives the serialised stream afresh for each attempt."""
        path = f"/precision.v1.{method}"
        return reply.FromString(
            self._retry(lambda left: self._channel().stream(path, left, messages()), deadline)
        )

    def _retry(self, attempt: Callable[[float], bytes], deadline: float) -> bytes:
        waits, retries = pauses(), self._retries if self._outages < self.patience else 0
        while True:
            try:
                answer = attempt(max(deadline - time.monotonic(), 0))
            except CallError as failure:
                error = self._translate(*failure.args)
            else:
                self._outages = 0
                return answer
            wait = next(waits) * _jitter.uniform(0.5, 1.5)
            if error.code not in _RETRIED:
                raise error
            if retries == 0 or time.monotonic() + wait > deadline:
                self._outages += 1
                self._channel().pause(0.01)
                raise error
            self._channel().pause(wait)
            retries -= 1

    def _translate(self, code: str, message: str, detail: bytes) -> PrecisionError:
        reason = api.ErrorDetail.FromString(detail).reason
        if reason == api.ErrorDetail.REASON_TOKEN_REFUSED:
            code = "UNAUTHENTICATED"
        error = (
            InputError(message, code)
            if code in _BAD_INPUT
            else ServiceError(f"{self._target.address}: {message}{self._hint(message)}", code)
        )
        error.reason = reason
        return error

    def _hint(self, message: str) -> str:
        """What gRPC's own message leaves out, when there is no connection."""
        if "last error" not in message:
            return ""
        for name in () if self._target.direct else ("grpc_proxy", "https_proxy", "http_proxy"):
            if proxy := os.environ.get(name, "").rpartition("@")[2]:
                return f"; unless no_proxy lists it, it goes through the proxy {proxy} (${name})"
        plain = not self._target.tls and "refused" not in message
        return "; if the server expects TLS, pass tls=True or tls_ca" if plain else ""
