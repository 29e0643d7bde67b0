"""Makes a reference compute in float64, however it is written."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

from ..runners import dispatch

# Below torch, the switches that let float32 be computed in fewer bits.
_SHORTCUTS = (
    "backends.cuda.matmul.allow_tf32",
    "backends.cudnn.allow_tf32",
    "npu.matmul.allow_hf32",
    "npu.conv.allow_hf32",
)
# The same since PyTorch 2.9, which refuses to read the others once one of these has been set.
_PRECISIONS = (
    "backends.cuda.matmul.fp32_precision",
    "backends.cudnn.conv.fp32_precision",
    "backends.cudnn.rnn.fp32_precision",
)


@contextlib.contextmanager
def without_shortcuts() -> Iterator[None]:
    """TF32 in a reference would be taken for error that no kernel can avoid."""
    with contextlib.ExitStack() as undo:
        for path in _SHORTCUTS + _PRECISIONS if "torch" in sys.modules else ():
            *owners, name = path.split(".")
            with contextlib.suppress(AttributeError, RuntimeError):
                owner = functools.reduce(getattr, owners, sys.modules["torch"])
                if (before := getattr(owner, name)) in (True, "tf32"):
                    setattr(owner, name, False if before is True else "ieee")
                    undo.callback(setattr, owner, name, before)
        yield


def unchanged(run: Callable[..., Any], _: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    return run(*args, **kwargs)


@contextlib.contextmanager
def in_float64(watcher: dispatch.Watcher = unchanged) -> Iterator[None]:
    """Casts to float32, and float32 constants and weights, become float64.

    A cast to 16 bits or fewer, or to integers, is meant, and stays. `watcher` sees the steps as
    they were written.
    """
    torch = sys.modules.get("torch")
    if torch is None:
        yield
        return

    def step(run: Callable[..., Any], op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        def widely(*given: Any, **keywords: Any) -> Any:
            wide, wide_keywords = _widened(torch, op, given, keywords)
            return run(*wide, **wide_keywords)

        return watcher(widely, op, args, kwargs)

    with contextlib.ExitStack() as stack:
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float64)
        if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        stack.enter_context(dispatch.watching(step))
        yield


def _widened(torch: Any, op: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    wide = {torch.float32: torch.float64, torch.complex64: torch.complex128}
    # A product takes no mix of dtypes, so a narrow operand beside a wide one is widened too.
    is_mixed = any(
        getattr(one, "dtype", None) in (torch.float32, torch.float64) and one.ndim for one in args
    )
    operands = wide | dict.fromkeys((torch.float16, torch.bfloat16) * is_mixed, torch.float64)

    def widen(one: Any) -> Any:
        if isinstance(one, torch.Tensor):
            return one.to(operands[one.dtype]) if one.dtype in operands else one
        if isinstance(one, (list, tuple)):
            return type(one)(map(widen, one))
        return wide.get(one, one) if isinstance(one, torch.dtype) else one

    if op is torch.ops.aten.view.dtype:
        # Whoever takes a float's bits for 32 means those of float32.
        is_cast = args[0].dtype == torch.float64 and args[1] in (torch.int32, torch.float32)
        return (args[0].float() if is_cast else args[0], *args[1:]), kwargs
    if getattr(op, "is_view", True):
        return args, kwargs
    # What an operator writes must stay the tensor that it is.
    kept = _written(op)
    return (
        [one if at in kept else widen(one) for at, one in enumerate(args)],
        {name: one if name in kept else widen(one) for name, one in kwargs.items()},
    )


@functools.cache
def _written(op: Any) -> set[object]:
    """The positions and names of the arguments that an operator writes."""
    return {
        key
        for at, one in enumerate(op._schema.arguments)
        if one.alias_info and one.alias_info.is_write
        for key in (at, one.name)
    }
