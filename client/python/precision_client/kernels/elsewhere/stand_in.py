"""What a search needs to know of a worker's kernel: its parameters, and a module's weights."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..drawing.arguments import signature_of
from ..modules import pairing
from ..modules.pairing import Own


class Description(NamedTuple):
    parameters: Sequence[inspect.Parameter]
    # For a module: each weight, and whether it is trained.
    weights: Sequence[tuple[Own, bool]] | None


def described(kernel: Callable[..., Any]) -> Description:
    """Raises InputError for a module that cannot be searched."""
    parameters = [
        one.replace(annotation=one.empty, default=one.empty if one.default is one.empty else None)
        for one in signature_of(kernel)
    ]
    if (module := pairing.module_of(kernel)) is None:
        return Description(parameters, None)
    pairing.refuse_dropout(module, "kernel")
    weights = pairing.weights_of(module, "kernel").values()
    return Description(
        parameters,
        [(one._replace(tensor=one.tensor.data), one.tensor.requires_grad) for one in weights],
    )


def stand_in(name: str, description: Description) -> Any:
    """It is inspected as the kernel would be, and never called."""

    def function() -> None:
        raise AssertionError("only the worker runs the kernel")

    vars(function)["__signature__"] = inspect.Signature(description.parameters)
    function.__name__ = name
    if description.weights is None:
        return function
    nn = sys.modules["torch"].nn
    module = nn.Module()
    vars(module).update(forward=function, __name__=name)
    for (path, tensor, is_buffer, is_saved), is_trained in description.weights:
        *parents, key = path.split(".")
        owner = module
        for parent in parents:
            if parent not in owner._modules:
                owner.add_module(parent, nn.Module())
            owner = owner._modules[parent]
        if is_buffer:
            owner.register_buffer(key, tensor, is_saved)
        else:
            owner.register_parameter(key, nn.Parameter(tensor, is_trained))
    return module
