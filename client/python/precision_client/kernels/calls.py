"""One call of the kernel or the reference, forwards and backwards, as named outputs."""

from __future__ import annotations

import contextlib
import dataclasses
import numbers
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import InputError
from . import libraries, values
from .arguments import Arguments
from .libraries import Tensor

Outputs = dict[str, Tensor]

GRADIENT = "gradient of "


def _flattened(value: Any, name: str) -> Iterator[tuple[str, Tensor]]:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = vars(value)
    if libraries.of(value) is not None:
        yield name, value
    elif isinstance(value, Mapping):
        for key, one in value.items():
            yield from _flattened(one, f"{name} {key}")
    elif isinstance(value, (tuple, list)):
        for at, one in enumerate(value):
            yield from _flattened(one, name if len(value) == 1 else f"{name} {at}")
    elif isinstance(value, (numbers.Number, np.generic)) or hasattr(value, "__array__"):
        yield name, np.asarray(value)


def _upstream(output: Tensor, name: str, seed: int) -> Tensor:
    normals = values.normals(seed, name, tuple(output.shape), coarse=True)
    return libraries.of_tensor(output).make(normals, output.dtype, output.device)


def call(
    function: Callable[..., Any],
    arguments: Arguments,
    tensors: Mapping[str, Tensor],
    differentiated: Sequence[str] = (),
    seed: int = 0,
    differentiable: list[str] | None = None,
) -> Outputs:
    """What it returns, and then the gradients of the inputs in `differentiated`.

    Those are of the outputs in `differentiable`. If that is an empty list, it is filled.
    """
    torch: Any = sys.modules.get("torch")
    leaves = {name: tensors[name].detach().requires_grad_() for name in differentiated}
    grad_mode = torch.set_grad_enabled(bool(leaves)) if torch else contextlib.nullcontext()
    with np.errstate(all="ignore"), grad_mode:
        outputs = dict(_flattened(arguments.call(function, {**tensors, **leaves}), "output"))
        if leaves and differentiable is not None:
            if not differentiable:
                differentiable += [
                    name for name, one in outputs.items() if getattr(one, "requires_grad", False)
                ]
            if not differentiable:
                raise InputError("gradients are asked for, and no output depends on an input")
            roots = {name: outputs[name] for name in differentiable if name in outputs}
            gradients = torch.autograd.grad(
                list(roots.values()),
                list(leaves.values()),
                [_upstream(one, name, seed) for name, one in roots.items()],
                allow_unused=True,
            )
            for (name, leaf), gradient in zip(leaves.items(), gradients):
                outputs[GRADIENT + name] = torch.zeros_like(leaf) if gradient is None else gradient
    for kind in {one.device.type for one in tensors.values() if not getattr(one, "is_cpu", True)}:
        # A device reports a fault when it is next waited for.
        getattr(torch, kind).synchronize()
    return {name: _plain(one) for name, one in outputs.items()}


def _plain(output: Tensor) -> Tensor:
    if isinstance(output, np.ndarray):
        return output
    return output.detach().to_dense()
