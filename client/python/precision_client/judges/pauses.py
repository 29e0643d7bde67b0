"""How long to wait before a server is asked again."""

from __future__ import annotations

from collections.abc import Iterator

_FIRST = 0.1
_LONGEST = 5.0


def pauses() -> Iterator[float]:
    """Seconds, without end."""
    pause = _FIRST
    while True:
        yield pause
        pause = min(2 * pause, _LONGEST)
