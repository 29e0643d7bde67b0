"""Sees each of PyTorch's operators as it runs, also within a registered one."""

from __future__ import annotations

import contextlib
import functools
import importlib
import operator
import sys
from collections.abc import Callable
from typing import Any

# Gets what runs the operator, the operator, its arguments and its keywords, and gives the result.
Watcher = Callable[[Callable[..., Any], Any, Any, dict[str, Any]], Any]


def watching(watcher: Watcher) -> contextlib.AbstractContextManager[Any]:
    if "torch" not in sys.modules:
        return contextlib.nullcontext()
    mode: contextlib.AbstractContextManager[Any] = _mode("torch._dynamo" in sys.modules)(watcher)
    return mode


def _base() -> Any:
    return importlib.import_module("torch.utils._python_dispatch").TorchDispatchMode


def stops_compiling() -> bool:
    """Before PyTorch 2.9, torch.compile steps aside while anything is watching."""
    return "torch._dynamo" in sys.modules and not hasattr(_base(), "ignore_compile_internals")


@functools.cache
def _mode(may_compile: bool) -> Any:
    class Mode(_base()):  # type: ignore[misc]
        supports_higher_order_operators = True

        def __init__(self, watcher: Watcher) -> None:
            super().__init__()
            self._watcher = watcher

        def __torch_dispatch__(
            self, op: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            is_registered = not types and getattr(op, "namespace", "aten") != "aten"
            run = functools.partial(self._within, op) if is_registered else op
            return self._watcher(run, op, args, kwargs or {})

        def _within(self, op: Any, /, *args: Any, **kwargs: Any) -> Any:
            """PyTorch leaves a mode while an operator runs, so this enters it again."""
            if (keys := _keys_below_modes(op, (args, kwargs))) is None:
                return op(*args, **kwargs)
            with self:
                return op.redispatch(keys, *args, **kwargs)

        # Or else torch.compile would step aside, and the compiled kernel never run.
        @classmethod
        def ignore_compile_internals(cls) -> bool:
            return True

        # Hiding this class from the compiler imports that, which takes seconds.
        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return may_compile

    return Mode


def _keys_below_modes(op: Any, arguments: Any) -> Any:
    """The dispatch keys that lead to the operator's own code. None if it cannot be called so."""
    torch = sys.modules["torch"]
    leaves = torch.utils._pytree.tree_flatten(arguments)[0]
    keys = [torch._C._dispatch_keys(one) for one in leaves if isinstance(one, torch.Tensor)]
    if not keys or not hasattr(op, "redispatch"):
        return None
    below = torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.Python)
    return functools.reduce(operator.or_, keys) & below


def name_of(op: Any) -> str:
    """Such as "aten::empty", for any of its overloads."""
    return str(getattr(getattr(op, "_schema", None), "name", ""))
