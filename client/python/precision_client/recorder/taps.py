"""Sees a module's outputs and their gradients without changing how it runs."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

from ..errors import InputError

# The attribute by which Module.compile takes over a call.
_CALL = "_compiled_call_impl"


@contextlib.contextmanager
def around_calls(module: Any, after: Callable[[object, Any], Any]) -> Iterator[None]:
    """`after` takes the arguments and the output of each call, and returns the output.

    A forward hook would not do. It turns off the fused path of TransformerEncoderLayer, and
    torch.compile traces into it and falls back to eager mode. Neither looks at this attribute.
    """
    if not hasattr(module, _CALL):
        raise InputError("record needs PyTorch 2.1 or later")
    untraced = sys.modules["torch"].compiler.disable
    before = getattr(module, _CALL)
    inner, finish = before or module._call_impl, untraced(after)

    def call(*args: Any, **kwargs: Any) -> Any:
        return finish((args, kwargs), inner(*args, **kwargs))

    vars(module)[_CALL] = untraced(call, recursive=False)
    try:
        yield
    finally:
        if before is None:
            del vars(module)[_CALL]
        else:
            vars(module)[_CALL] = before


def is_compiled(module: Any) -> bool:
    """Whether the modules within it run as one program, and not by calls from Python."""
    return (
        getattr(module, _CALL, None) is not None
        or hasattr(module.forward, "_torchdynamo_orig_callable")
        or isinstance(module, sys.modules["torch"].jit.ScriptModule)
    )


def on_gradient(tensor: Any, hook: Callable[[Any], Any]) -> None:
    """Tensor.register_hook, but for a view too, whose hooks an in-place operation would drop."""
    base = tensor._base
    if base is None or base.grad_fn is None or base.dtype != tensor.dtype or tensor.is_nested:
        tensor.register_hook(hook)
        return
    alias, version = tensor.detach(), tensor._version
    whole, offset = (base.shape, base.stride()), tensor.storage_offset() - base.storage_offset()

    def of_view(gradient: Any) -> Any:
        return hook(gradient) if alias._version == version else None

    def of_base(gradient: Any) -> None:
        if alias._version != version and gradient is not None:
            laid_out = gradient.new_empty_strided(*whole).copy_(gradient)
            hook(laid_out.as_strided(alias.shape, alias.stride(), offset))

    tensor.register_hook(of_view)
    base.register_hook(of_base)
