"""Tells the user which trial was running when the process died, however it died."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import subprocess
import sys

# It outlives this process, as its input ends only then.
_PROGRAM = """
import sys
last = b""
for last in sys.stdin.buffer: pass
if last.strip(): sys.stderr.buffer.write(b"\\n" + last)
"""


@functools.cache
def _started(process: int, stderr: int) -> subprocess.Popen[bytes]:
    child = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _PROGRAM],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=stderr,
        bufsize=0,
        start_new_session=True,
    )

    @atexit.register
    def end() -> None:
        if os.getpid() == process and child.stdin:
            child.stdin.close()
            # A forked child may still hold the pipe.
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(1)

    return child


def leave_word(last_words: str, stderr: int) -> None:
    """They replace the earlier ones. Empty ones say that all is well."""
    pipe = _started(os.getpid(), stderr).stdin
    with contextlib.suppress(BrokenPipeError):
        if pipe:
            pipe.write(last_words.replace("\n", " ").encode(errors="replace") + b"\n")
