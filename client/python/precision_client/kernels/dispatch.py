"""Sees each of PyTorch's operators as it runs."""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

# Gets the operator, its arguments and its result, and gives the result to use.
Watcher = Callable[[Any, Any, Any], Any]


def watching(watcher: Watcher) -> contextlib.AbstractContextManager[Any]:
    if "torch" not in sys.modules:
        return contextlib.nullcontext()
    mode: contextlib.AbstractContextManager[Any] = _mode("torch._dynamo" in sys.modules)(watcher)
    return mode


@functools.cache
def _mode(may_compile: bool) -> Any:
    base: Any = importlib.import_module("torch.utils._python_dispatch").TorchDispatchMode

    class Mode(base):  # type: ignore[misc]
        supports_higher_order_operators = True

        def __init__(self, watcher: Watcher) -> None:
            super().__init__()
            self._watcher = watcher

        def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            return self._watcher(op, args, op(*args, **(kwargs or {})))

        # Or else torch.compile would step aside, and the compiled kernel never run.
        @classmethod
        def ignore_compile_internals(cls) -> bool:
            return True

        # Hiding this class from the compiler imports that, which takes seconds.
        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return may_compile

    return Mode


def name_of(op: Any) -> str:
    """Such as "aten::empty", for any of its overloads."""
    return str(getattr(getattr(op, "_schema", None), "name", ""))
