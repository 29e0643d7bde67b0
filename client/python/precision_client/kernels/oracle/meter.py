"""Counts a reference's work, so that how far a size grows is the same on any machine."""

from __future__ import annotations

import functools
import math
import tracemalloc
from collections.abc import Callable
from typing import Any

from ..runners import dispatch
from .precisions import results_of

# NumPy's elements are counted in these units, as Python's own objects vary from run to run.
TRACED_UNIT = 1 << 15


class TooLarge(BaseException):
    """It passes through the caller's code, which must not take it for an error of its own."""


def _hidden_elements(operator: str, args: Any, result: Any) -> int:
    """Of what a fused operator goes through, and shows to nobody: scores, or unfolded windows."""
    if "scaled_dot_product" in operator and "backward" not in operator:
        return int(math.prod(args[0].shape[:-1]) * args[1].shape[-2])
    if operator in ("aten::_transformer_encoder_layer_fwd", "aten::_native_multi_head_attention"):
        heads = args[2 if "encoder" in operator else 4]
        return int(math.prod(args[0].shape[:-1]) * args[0].shape[-2] * heads)
    if operator == "aten::convolution":
        (batch, channels, *given), weight, is_transposed = args[0].shape, args[1], args[6]
        places = math.prod(given if is_transposed else result.shape[2:])
        depth = result.shape[1] if is_transposed else channels
        return int(batch * places * depth * math.prod(weight.shape[2:]))
    return 0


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
            self.count(_hidden_elements(dispatch.name_of(op), args, result))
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
        self.count(peak // 8 // TRACED_UNIT * TRACED_UNIT)
        return result
