"""A Channel for a forked child, in which gRPC may hang: a new interpreter makes the calls."""

from __future__ import annotations

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable
from typing import IO, cast

from .channel import CallError, Channel, Target


class Relay:
    """Its calls take turns."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._turn = threading.Lock()
        self._helper: subprocess.Popen[bytes] | None = None

    def close(self) -> None:
        helper, self._helper = self._helper, None
        if helper:
            helper.kill()
            helper.communicate()

    def call(self, method: str, seconds: float, request: bytes) -> bytes:
        return self._ask(("call", method, seconds, request))

    def stream(self, method: str, seconds: float, messages: Iterable[bytes]) -> bytes:
        return self._ask(("stream", method, seconds), messages)

    def pause(self, seconds: float) -> None:
        self._ask(("pause", seconds))

    def _ask(self, call: tuple[object, ...], messages: Iterable[bytes] = ()) -> bytes:
        with self._turn:
            try:
                answer = self._exchange(call, messages)
            except (EOFError, BrokenPipeError) as error:
                self.close()
                raise CallError("INTERNAL", "this forked process's helper died", b"") from error
            except BaseException:
                self.close()
                raise
        if isinstance(answer, CallError):
            raise answer
        return cast(bytes, answer)

    def _exchange(self, call: tuple[object, ...], messages: Iterable[bytes]) -> object:
        if self._helper is None:
            self._helper = subprocess.Popen(
                [sys.executable, "-c", f"import {__name__} as relay; relay.serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
            pickle.dump(self._target, cast(IO[bytes], self._helper.stdin))
        pipe = cast(IO[bytes], self._helper.stdin)
        pickle.dump(call, pipe)
        for message in messages:
            pickle.dump(message, pipe)
        pickle.dump(None, pipe)
        pipe.flush()
        return pickle.load(cast(IO[bytes], self._helper.stdout))


def serve() -> None:
    """The helper's side, until its input ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    turn = threading.Lock()

    def read() -> object:
        try:
            return pickle.load(sys.stdin.buffer)
        except (EOFError, pickle.UnpicklingError):
            os._exit(0)

    def next_of(messages: Iterable[object]) -> object:
        # gRPC's thread may still be reading a stream that has failed.
        with turn:
            return next(iter(messages), None)

    channel = Channel(cast(Target, read()))
    while True:
        name, *arguments = cast("tuple[str, ...]", read())
        messages = iter(read, None)
        stream = iter(lambda messages=messages: next_of(messages), None)  # type: ignore[misc]
        try:
            answer = getattr(channel, name)(*arguments, *[stream] * (name == "stream"))
        except CallError as error:
            answer = error
        while next_of(messages) is not None:
            pass
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()
