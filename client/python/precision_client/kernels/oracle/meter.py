"""Counts a reference's work, so that how far a size grows is the same on any machine."""

from __future__ import annotations

import functools
import math
import tracemalloc
from collections.abc import Callable
from typing import Any

from .precisions import results_of

# Python's own objects and NumPy's buffers, which do not grow with the arrays.
_OVERHEAD_BYTES = 1 << 18


class TooLarge(BaseException):
    """It passes through the caller's code, which must not take it for an error of its own."""


class Meter:
    def __init__(self, most: float = math.inf, traces: bool = False) -> None:
        """NumPy's steps cannot be seen. With `traces`, all that it holds at once is one tensor."""
        self.most, self.traces = most, traces
        self.elements = 0  # Of the largest tensor.
        self.steps = 0

    def count(self, elements: int) -> None:
        self.elements = max(self.elements, elements)
        if elements > self.most:
            raise TooLarge

    def watch(self, run: Callable[..., Any], op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        result = run(*args, **kwargs)
        self.steps += 1
        if not getattr(op, "is_view", False):
            for one in results_of(result):
                self.count(one.numel() if hasattr(one, "numel") else 0)
        return result

    def around(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return functools.partial(self._traced, function) if self.traces else function

    def _traced(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        was_tracing = tracemalloc.is_tracing()
        tracemalloc.start()
        tracemalloc.reset_peak()
        held = tracemalloc.get_traced_memory()[0]
        try:
            result = function(*args, **kwargs)
            peak = tracemalloc.get_traced_memory()[1] - held
        finally:
            if not was_tracing:
                tracemalloc.stop()
        # In whole units, as the objects vary a little from run to run.
        self.count(peak // _OVERHEAD_BYTES * _OVERHEAD_BYTES // 8)
        return result
