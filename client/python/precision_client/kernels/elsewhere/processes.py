"""The processes of a search, and their folder. Neither outlives it, however it ends."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from typing import IO, Any

from ...errors import InputError
from ...report import printable

_MARK = "PRECISION_SEARCH"
_KEPT_BYTES = 8000
_QUOTED_LINES, _QUOTED_WIDTH = 12, 200
# It outlives the search, as its input ends only then. It knows the search's processes by a variable
# that they inherit, and so also finds one that has left its group.
_JANITOR = """
import os, shutil, sys
mark, folder = sys.argv[1].encode(), sys.argv[2]
sys.stdin.buffer.read(1)
for _ in range(100):
    ended = 0
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        try:
            with open(f"/proc/{pid}/environ", "rb") as variables:
                if mark in variables.read().split(b"\\0"):
                    os.killpg(os.getpgid(pid), 9)
                    ended += 1
        except OSError:
            pass
    if not ended:
        break
shutil.rmtree(folder, ignore_errors=True)
"""


class Nursery:
    """Any thread may start a process, until it is closed."""

    def __init__(self) -> None:
        self.folder = tempfile.mkdtemp(prefix="precision-")
        self._variables = {**os.environ, _MARK: self.folder}
        self._lock, self.closed = threading.Lock(), threading.Event()
        self._running: set[Running] = set()
        self._janitor = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _JANITOR, f"{_MARK}={self.folder}", self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def start(self, words: Sequence[str], folder: str, **how: Any) -> Running:
        with self._lock:
            if self.closed.is_set():
                raise InputError("the search has ended")
            try:
                running = Running(words, folder, self._variables, **how)
            except OSError as error:
                raise InputError(f'"{words[0]}" cannot be run: {error.strerror}') from None
            self._running = {one for one in self._running if not one.has_ended} | {running}
            return running

    def close(self) -> None:
        with self._lock:
            self.closed.set()
        for one in self._running:
            one.kill()
        self._janitor.communicate(b"\n")


class _Tail(threading.Thread):
    """Reads a pipe to its end, and keeps only the last of it."""

    def __init__(self, pipe: IO[bytes] | None) -> None:
        super().__init__(daemon=True)
        self._pipe, self.last = pipe, b""
        self.start()

    def run(self) -> None:
        assert self._pipe is not None
        with self._pipe:
            while more := self._pipe.read(1 << 16):
                self.last = (self.last + more)[-_KEPT_BYTES:]


class Running:
    """A process in a group of its own."""

    def __init__(
        self, words: Sequence[str], folder: str, variables: dict[str, str], **how: Any
    ) -> None:
        self._process = subprocess.Popen(
            words,
            bufsize=0,
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            **how,
        )
        self._tails = _Tail(self._process.stderr), _Tail(self._process.stdout)
        self.has_ended = False

    @property
    def has_exited(self) -> bool:
        return self._process.poll() is not None

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if not self.has_ended:
                os.killpg(self._process.pid, signal.SIGKILL)

    def end(self, timeout: float) -> int | None:
        """Its exit status, or None if it outlasted `timeout`. Its whole group is then ended."""
        status = None
        with contextlib.suppress(subprocess.TimeoutExpired):
            status = self._process.wait(timeout)
        self.kill()
        self._process.wait()
        self.has_ended = True
        return status

    def quoted(self, sentence: str) -> str:
        """With the end of its errors, or else of its output."""
        for tail in self._tails:
            tail.join(0.5)  # A process that has left the group may hold the pipe.
        last = next((one.last for one in self._tails if one.last.strip()), b"")
        lines = last.decode(errors="replace").strip().splitlines()
        # After its summary, a sanitizer prints only a map of memory.
        ends = (at + 1 for at, line in enumerate(lines) if line.startswith("SUMMARY: "))
        lines = lines[: max(ends, default=None)][-_QUOTED_LINES:]
        quote = "".join(f"\n  {printable(line[:_QUOTED_WIDTH])}" for line in lines)
        return f"{sentence}. It last printed:{quote}" if lines else f"{sentence}."


def ending(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"
