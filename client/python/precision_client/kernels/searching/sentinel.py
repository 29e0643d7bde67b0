"""Says which trial was running when the process died, however it died."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import pickle
import subprocess
import sys
from collections.abc import Callable

# It outlives this process, as its input ends only then. A line is a search, a field and a value.
_PROGRAM = """
import sys
said = {}
for line in sys.stdin.buffer:
    if line.endswith(b"\\n"):
        search, field, value = line[:-1].decode().split(" ")
        said.setdefault(search, {})[field] = value
        if field == "end": del said[search]
for fields in said.values():
    import pickle, signal, site
    words, more, path, deed = pickle.loads(bytes.fromhex(fields["will"]))
    replay = fields.get("replay", "")
    words += f' Repeat with replay="{replay}"' * bool(replay)
    sys.stderr.buffer.write(f"\\n{words}\\n{more}".encode(errors="replace"))
    sys.stderr.flush()
    if deed:
        signal.alarm(30)
        sys.path[:] = path
        site.main()
        pickle.loads(deed)(replay)
"""


@functools.cache
def _started(process: int, stderr: int) -> subprocess.Popen[bytes]:
    child = subprocess.Popen(
        [sys.executable, "-I", "-S", "-B", "-c", _PROGRAM],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=stderr,
        start_new_session=True,
    )

    @atexit.register
    def end() -> None:
        if os.getpid() == process and child.stdin:
            with contextlib.suppress(BrokenPipeError):
                child.stdin.close()
            # A forked child may still hold the pipe.
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(1)

    return child


class Sentinel:
    """For one search, until it is closed. Its first call must be `leave`."""

    def __init__(self, stderr: int) -> None:
        self._stderr = stderr

    def leave(self, words: str, more: str, deed: Callable[[str], object] | None) -> None:
        """The last replay goes between the two texts, and another process calls `deed` on it."""
        will = words, more, [*map(os.path.abspath, sys.path)], deed and pickle.dumps(deed)
        self._say("will", pickle.dumps(will).hex())

    def before(self, replay: str) -> None:
        self._say("replay", replay)

    def close(self) -> None:
        self._say("end", "")

    def _say(self, field: str, value: str) -> None:
        pipe = _started(os.getpid(), self._stderr).stdin
        with contextlib.suppress(BrokenPipeError):
            if pipe:
                pipe.write(f"{id(self)} {field} {value}\n".encode())
                pipe.flush()
