"""Spreads a stream to a distant server over several: see "Lanes" in docs/api.md."""

from __future__ import annotations

import math
import os
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import grpc

from ..request.wire import field_start
from ..v1 import precision_pb2 as api
from .pauses import pauses

# A lane for each so much of the round trip gives about 400 MB/s.
_SECONDS_PER_LANE = 0.001
# Fewer are no faster than the call alone.
_LEAST_LANES = 4
_REQUEST_BYTES = 1 << 20
# An upload has the same field.
_ON_LANES = api.CheckStreamRequest(on_lanes=True).SerializeToString()

Metadata = tuple[tuple[str, str], ...]


def _requests_of(messages: Iterable[bytes]) -> Iterator[bytes]:
    """Serialised LaneRequests."""
    fields: list[bytes] = []
    number = size = 0
    for message in messages:
        fields += field_start(api.LaneRequest.MESSAGES_FIELD_NUMBER, len(message)), message
        size += len(message)
        if size >= _REQUEST_BYTES:
            yield b"".join((*fields, api.LaneRequest(number=number).SerializeToString()))
            fields, number, size = [], number + 1, 0
    yield b"".join((*fields, api.LaneRequest(number=number, last=True).SerializeToString()))


class Lanes:
    """Those of one call, which must have `metadata`. `start` starts a Lane."""

    def __init__(self, start: Callable[[Iterator[bytes], Metadata], Any]) -> None:
        self.metadata = (("precision-call", os.urandom(16).hex()),)
        self._start = start
        self._lock = threading.Lock()
        self._filled = threading.Condition(self._lock)
        self._emptied = threading.Condition(self._lock)
        self._request: bytes | None = None
        self._calls: set[Any] = set()
        self._admitted: set[Any] = set()
        self._closing: set[Any] = set()
        self._closed = self._in_use = False
        self._share, self._round_trip = 1, math.inf
        # After a refusal, no lane is opened before this.
        self._retry_at, self._pauses = 0.0, pauses()

    def spread(self, messages: Iterable[bytes]) -> Iterator[bytes]:
        """Gives what goes on the call itself, and sends the rest."""
        rest, waited, written = iter(messages), 0.0, 0
        for message in rest:
            start = time.monotonic()
            yield message
            waited, written = waited + time.monotonic() - start, written + len(message)
            # Only a lane can tell whether that is the distance, or a busy server.
            if waited >= max(0.04, written / 200e6) and self._fill():
                yield _ON_LANES
                self._send(_requests_of(rest))
                return

    def close(self) -> None:
        """The server ends a call that still needs its lanes."""
        with self._lock:
            calls, self._closed = [] if self._closed else list(self._calls), True
            self._filled.notify_all()
            self._emptied.notify_all()
        for call in calls:
            call.cancel()

    def _send(self, requests: Iterator[bytes]) -> None:
        self._in_use = True
        for request in requests:
            self._fill()
            with self._lock:
                self._emptied.wait_for(lambda: self._request is None or self._closed)
                if self._closed:
                    return
                self._request = request
                self._filled.notify()

    def _fill(self) -> bool:
        """Opens as many as the distance asks for and the server allows, without waiting for them.

        It says whether there are enough to be of use.
        """
        useful = self._round_trip / _SECONDS_PER_LANE
        if useful < _LEAST_LANES and not self._in_use:
            self.close()
        with self._lock:
            if self._retry_at and time.monotonic() >= self._retry_at:
                self._retry_at = 0.0
            wanted = 0 if self._closed or self._retry_at else int(min(useful, self._share))
            missing = wanted - len(self._calls)
        for _ in range(missing):
            self._open()
        return len(self._admitted) >= _LEAST_LANES and not self._closed

    def _open(self) -> None:
        own: queue.SimpleQueue[Any] = queue.SimpleQueue()
        call = self._start(self._feed(own, time.monotonic()), self.metadata)
        with self._lock:
            self._calls.add(call)
        own.put(call)
        call.add_done_callback(self._ended)
        if self._closed:
            call.cancel()

    def _feed(self, own: queue.SimpleQueue[Any], start: float) -> Iterator[bytes]:
        """gRPC runs it on a thread of the lane's own."""
        call = own.get()
        try:
            for answer in call:
                response = api.LaneResponse.FromString(answer)
                with self._lock:
                    if call not in self._calls:
                        return
                    self._admitted.add(call)
                    self._share = response.share
                    self._round_trip = min(self._round_trip, time.monotonic() - start)
                    if response.close:
                        self._closing.add(call)
                        return
                    self._filled.wait_for(lambda: self._request is not None or self._closed)
                    request, self._request = self._request, None
                    self._emptied.notify()
                if request is None:
                    return
                yield request
        except grpc.RpcError:
            return  # `_ended` hears of it.

    def _ended(self, call: Any) -> None:
        is_ok = call.code() == grpc.StatusCode.OK
        with self._lock:
            # It may have lost a request.
            is_broken = call in self._admitted and not (is_ok and call in self._closing)
            if call not in self._admitted and not self._retry_at:
                self._retry_at = time.monotonic() + next(self._pauses)
            for calls in self._calls, self._admitted, self._closing:
                calls.discard(call)
        if is_broken:
            self.close()
