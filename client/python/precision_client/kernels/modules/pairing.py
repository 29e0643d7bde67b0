"""Finds the kernel's counterpart of each parameter and buffer of the reference."""

from __future__ import annotations

import functools
import inspect
import itertools
import sys
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from ...errors import InputError
from .. import libraries
from ..drawing.arguments import parameters_of, signature_of
from ..libraries import Tensor
from ..options import ReadsFiles

_COMPILED = "_orig_mod."  # torch.compile puts this into the names of what it wraps.


class Own(NamedTuple):
    """A tensor of the caller's module. One among its plain attributes counts as a buffer."""

    path: str
    tensor: Tensor
    is_buffer: bool
    is_saved: bool = True  # Whether it is in the state dict, so that a checkpoint would replace it.


class Pair(NamedTuple):
    """One weight on both sides. A function has it as a keyword, or else through the module."""

    reference: Own
    kernel: Own
    keyword: str = ""
    is_kept: bool = False  # It may not get other values.


def module_of(function: Callable[..., Any]) -> Any:
    """The module that it is, or is a method or a partial of. None for any other function."""
    torch = sys.modules.get("torch")
    inner = function.func if isinstance(function, functools.partial) else function
    candidates = (inner, getattr(inner, "__self__", None)) if torch else ()
    return next((one for one in candidates if torch and isinstance(one, torch.nn.Module)), None)


def weights_of(module: Any, role: str) -> dict[str, Own]:
    """Those that are plain tensors. Others, such as quantised ones, are left alone."""
    torch, found = sys.modules["torch"], {}
    saved, met = module.state_dict(keep_vars=True), set()
    attributes = (
        (f"{path}.{key}".lstrip("."), one)
        for path, part in module.named_modules()
        for key, one in vars(part).items()
        if isinstance(one, torch.Tensor)
    )
    buffers = itertools.chain(module.named_buffers(), attributes)
    for is_buffer, named in enumerate((module.named_parameters(), buffers)):
        for path, tensor in named:
            if id(tensor) in met:
                continue
            met.add(id(tensor))
            if torch.nn.parameter.is_lazy(tensor) or tensor.is_meta:
                raise InputError(
                    f'"{path}" of the {role} has no values. Call a lazy module once first, and '
                    "move one off the meta device"
                )
            is_plain = type(tensor.data) is torch.Tensor and tensor.layout == torch.strided
            if is_plain and tensor.is_leaf and not tensor.is_quantized:
                found[path.replace(_COMPILED, "")] = Own(
                    path, tensor, bool(is_buffer), path in saved
                )
    return found


def refuse_dropout(module: Any, role: str) -> None:
    torch = sys.modules["torch"]
    for path, one in module.named_modules():
        if isinstance(one, torch.nn.modules.dropout._DropoutNd) and one.training and one.p > 0:
            raise InputError(
                f'the {role} has dropout that is active, in "{path or type(one).__name__}", so '
                "no two runs agree. Call .eval() on both modules, or on just their dropout. To "
                "test the dropout itself, pass its mask as an input"
            )


def is_constant(x: Tensor, *among: float) -> bool:
    """Whether it has one value, and that is `among` those, if any are given."""
    return bool(x.numel()) and any((x == one).all() for one in among or [x[(0,) * x.ndim]])


def _is_a_table(reference: Own, kernel: Own) -> bool:
    """Whether the kernel has made its values on purpose, so that they are under test."""
    is_fresh = reference.is_saved and kernel.is_saved and is_constant(kernel.tensor, 0, 1)
    return reference.is_buffer and not is_fresh


def _fit(first: Own, second: Own) -> bool:
    is_float = [libraries.form_of(one.tensor) is not None for one in (first, second)]
    return bool(first.tensor.shape == second.tensor.shape) and is_float[0] == is_float[1]


def are_equal(reference: Own, kernel: Own) -> bool:
    """As far as the kernel's dtype can tell."""
    own = kernel.tensor.detach()
    return _fit(reference, kernel) and libraries.same_bits(reference.tensor.detach().to(own), own)


def between_modules(
    reference: Mapping[str, Own], kernel: Mapping[str, Own], keeps: Callable[[str], bool]
) -> dict[str, Pair]:
    """By name, then by equal values, and parameters then by order and shape.

    A weight that is kept, or is a table, has a pair only where both sides already agree.
    """
    pairs, left, spare = {}, dict(reference), dict(kernel)

    def are_parameters(name: str, other: str) -> bool:
        return not left[name].is_buffer and not keeps(name) and not keeps(other)

    rules: tuple[Callable[[str, str], bool], ...] = (
        lambda name, other: name == other,
        lambda name, other: are_equal(left[name], spare[other]),
        lambda name, other: are_parameters(name, other) and not spare[other].is_buffer,
        are_parameters,
    )
    for rule in rules:
        for name in list(left):
            fitting = (one for one in spare if _fit(left[name], spare[one]) and rule(name, one))
            if (other := next(fitting, None)) is not None:
                both = left.pop(name), spare.pop(other)
                is_kept = keeps(name) or keeps(other) or _is_a_table(*both)
                if not is_kept or are_equal(*both):
                    pairs[name] = Pair(*both, is_kept=is_kept)
    for role, unpaired in (("reference", left), ("kernel", spare)):
        for name, one in unpaired.items():
            if not one.is_buffer and not keeps(name):
                raise InputError(
                    f'the {role}\'s parameter "{name}", {libraries.described(one.tensor)}, has no '
                    "counterpart of that shape in the other module. If the kernel's weights were "
                    "made from the reference's, as by fusing them, pass keep_weights=True"
                )
    return {name: pairs[name] for name in reference if name in pairs}


def with_function(
    module: Any, weights: Mapping[str, Own], function: Any, keeps: Callable[[str], bool]
) -> dict[str, Pair]:
    """A weight that the function does not take is kept, as the function may hold a copy."""
    keywords = _keywords(module, weights, function)
    return {
        name: Pair(one, one, keywords.get(name, ""), keeps(name) or name not in keywords)
        for name, one in weights.items()
    }


def _keywords(module: Any, names: Collection[str], function: Any) -> dict[str, str]:
    """For each weight, the function's parameter of that name, or else the next that it needs."""

    if isinstance(function, ReadsFiles):
        return {name: name for name in names if not function.files or name in function.files.inputs}

    def required(of: Any) -> list[str]:
        return [one.name for one in signature_of(of) if one.default is inspect.Parameter.empty]

    given = {*parameters_of(module), *parameters_of(function)[: len(required(module))]}
    given |= {*getattr(function, "keywords", ())}
    spare = [one.name for one in signature_of(function) if one.name not in given]
    named = {name: name.replace(".", "_") for name in names if name.replace(".", "_") in spare}
    needed = [one for one in required(function) if one in spare and one not in named.values()]
    return named | dict(zip((name for name in names if name not in named), needed))
