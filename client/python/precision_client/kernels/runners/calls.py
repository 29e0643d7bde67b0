"""One call of the kernel or the reference, forwards and backwards, as named outputs."""

from __future__ import annotations

import contextlib
import dataclasses
import numbers
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ...errors import InputError
from .. import libraries, memory
from ..libraries import Tensor
from ..words import some
from .runner import GRADIENT, ByName, Outputs, Repeats, Results, Task


class UnpairedError(InputError):
    """A mistake in the test, which must not be taken for an exception of the kernel's."""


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


def _upstream(output: Tensor, name: str, task: Task, results: Results) -> Tensor:
    names, bits = results.differentiable, results.bits
    upstream = task.upstream.among(names.index(name), len(names))
    if task.repeats is None:
        return upstream.of(output, name, task.seed, bits)
    one = output.detach()[tuple(map(slice, task.repeats.one[name]))]
    return memory.repeated(upstream.of(one, name, task.seed, bits), output.shape)


def _kept(x: Tensor, name: str, repeats: Repeats | None) -> Tensor:
    if repeats is None:
        return libraries.on_host(x)
    whole, one = repeats.whole[name], repeats.one[name]
    if tuple(x.shape) != tuple(whole):
        raise ValueError(f"its {name} has the shape {list(x.shape)}, and not {list(whole)}")
    starts = ([at * own * (own != all_) for own, all_ in zip(one, whole)] for at in repeats.kept)
    parts = [
        libraries.on_host(x[tuple(slice(at, at + own) for at, own in zip(start, one))])
        for start in starts
    ]
    return (np if libraries.of(x) is libraries.NUMPY else sys.modules["torch"]).stack(parts)


def call(
    function: Callable[..., Any],
    task: Task,
    watching: Callable[[], contextlib.AbstractContextManager[Any]],
    handed: Callable[[str, Tensor], Tensor] = lambda _, gradient: gradient,
) -> tuple[Outputs, Results]:
    """The function gets the task's own tensors, and its code runs within `watching`.

    `handed` gives what the backward pass gets in the place of an output's upstream gradient.
    """
    torch: Any = sys.modules.get("torch")
    grad_mode = torch.set_grad_enabled(bool(task.differentiated)) if torch else None
    tensors, leaves, weights = dict(task.tensors), {}, task.arguments.weights
    by_name = isinstance(function, ByName)
    lent = weights.lent(function, tensors, task.is_wide) if weights and not by_name else None
    with contextlib.ExitStack() as stack:
        stack.enter_context(np.errstate(all="ignore"))
        stack.enter_context(grad_mode or contextlib.nullcontext())
        function = stack.enter_context(lent) if lent else function
        for name in task.differentiated:
            leaves[name] = tensors[name]
            if name in task.writable:  # A leaf cannot be written.
                tensors[name] = libraries.alike(tensors[name].detach(), tensors[name])
                leaves[name] = tensors[name].clone().requires_grad_()
                tensors[name].copy_(leaves[name])
            leaves[name].requires_grad_()
        before = (
            {} if task.results else {one: libraries.copied(tensors[one]) for one in task.writable}
        )
        with watching():
            result = function(task) if by_name else task.arguments.call(function, tensors)
            returned = dict(_flattened(result, "output"))
        results = task.results or _results_of(returned, tensors, before, task.bits)
        live = _paired(returned, tensors, task, results)
        _wait_for([*tensors.values(), *live.values()])
        outputs = {name: _kept(one, name, task.repeats) for name, one in live.items()}
        if leaves:
            roots = {name: live[name] for name in results.differentiable if _is_tracked(live[name])}
            upstream = [
                handed(name, _upstream(one, name, task, results)) for name, one in roots.items()
            ]
            gradients = [None] * len(leaves)
            if roots:
                with watching():
                    gradients = torch.autograd.grad(
                        [*roots.values()], [*leaves.values()], upstream, allow_unused=True
                    )
            _wait_for(tensors.values())
            for (name, leaf), gradient in zip(leaves.items(), gradients):
                found = torch.zeros_like(leaf) if gradient is None else gradient
                outputs[GRADIENT + name] = _kept(found, GRADIENT + name, task.repeats)
                leaf.requires_grad_(False)
    return outputs, results


def _is_tracked(x: Tensor) -> bool:
    return getattr(x, "requires_grad", False)


def _wait_for(tensors: Iterable[Tensor]) -> None:
    """A device reports a fault when it is next waited for."""
    for device in libraries.devices_of(tensors):
        module = getattr(sys.modules["torch"], device.type)
        module.synchronize(*[device] * hasattr(module, "current_device"))


def _results_of(returned: Outputs, tensors: Outputs, before: Outputs, bits: int) -> Results:
    written = [
        name
        for name, one in before.items()
        if not returned or not libraries.same_bits(one, tensors[name])
    ]
    every = returned | {name: tensors[name] for name in written}
    tracked = {name: one for name, one in every.items() if _is_tracked(one)}
    return Results(
        list(returned), written, list(tracked), min(bits, libraries.least_bits(tracked.values()))
    )


def _paired(returned: Outputs, tensors: Outputs, task: Task, results: Results) -> Outputs:
    """A function's results under the names of the reference's."""
    wanted, written, found = results.returned, results.written, returned
    if not wanted:
        found = {}
    elif not found:
        spare = [tensors[name] for name in task.buffers or task.writable if name not in written]
        found = dict(zip(wanted, spare)) if len(spare) == len(wanted) else {}
        # It may return nothing where the reference returns what it wrote.
        if not spare and len(written) == len(wanted):
            found = {name: tensors[own] for name, own in zip(wanted, written)}
    if set(found) != set(wanted):
        raise UnpairedError(
            f"the kernel gives {_listed(found)}, and the reference {_listed(wanted)}. For a "
            "kernel that writes into an argument, use draw.empty or in_place"
        )
    return {name: found[name] for name in wanted} | {name: tensors[name] for name in written}


def _listed(names: Iterable[str]) -> str:
    return some([f'"{name}"' for name in names], most=8) or "nothing"
