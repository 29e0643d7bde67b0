"""Keeps torch.compile from running a kernel uncompiled, so that the pass is of what users run."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator

# After 8 graphs it steps aside by default, and a search has many more shapes and layouts.
_LIMITS = ("cache_size_limit", "accumulated_cache_size_limit")
_NO_LIMIT = 1 << 30


@contextlib.contextmanager
def staying_compiled(caveats: list[str]) -> Iterator[None]:
    dynamo = sys.modules.get("torch._dynamo")
    if dynamo is None:
        yield
        return

    def given_up() -> int:
        frames = dynamo.utils.counters["frames"]
        return int(frames["total"] - frames["ok"])

    before = given_up()
    limits = {name: _NO_LIMIT for name in _LIMITS if hasattr(dynamo.config, name)}
    with dynamo.config.patch(limits):
        yield
    if given_up() > before:
        caveats.append("torch.compile gave up on some of it, which ran uncompiled")
