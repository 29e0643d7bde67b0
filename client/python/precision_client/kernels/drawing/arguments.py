"""The arguments of one trial, and the names of the tensors among them."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from ...errors import InputError
from .. import libraries
from ..libraries import Tensor


def _mapped(value: Any, path: str, change: Callable[[Tensor, str], Any]) -> Any:
    if libraries.of(value) is not None:
        return change(value, path)
    if type(value) in (list, tuple):
        return type(value)(_mapped(one, f"{path}[{at}]", change) for at, one in enumerate(value))
    if type(value) is dict:
        return {key: _mapped(one, f"{path}[{key!r}]", change) for key, one in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(_mapped(tuple(value), path, change))
    return value


def parameters_of(function: Callable[..., Any]) -> list[str]:
    with contextlib.suppress(TypeError, ValueError):
        parameters = inspect.signature(function).parameters.values()
        return [one.name for one in parameters if one.kind < one.VAR_POSITIONAL]
    return []


class Arguments:
    """A tuple or list is positional arguments, a dict keywords, and anything else one argument."""

    def __init__(self, given: Any, drawn: Mapping[str, Tensor], parameters: list[str]) -> None:
        if given is None:
            raise InputError("inputs gives no tensor; return the kernel's arguments as a tuple")
        if inspect.isgenerator(given):
            given = tuple(given)
        self.given = given if isinstance(given, (tuple, list, Mapping)) else (given,)
        self._by_keyword = isinstance(given, Mapping)
        names = parameters + [f"input {at}" for at in range(len(parameters), len(self.given))]
        self._values = dict(given if self._by_keyword else zip(names, self.given))
        # A tensor goes by the name that it was drawn under, or else by its parameter's.
        self._names = {id(tensor): name for name, tensor in drawn.items()}
        self.tensors: dict[str, Tensor] = {}
        self._aliases: dict[str, str] = {}
        for path, value in self._values.items():
            _mapped(value, path, self._add)

    def _add(self, tensor: Tensor, path: str) -> None:
        if id(tensor) not in self._names:
            self._names[id(tensor)] = path + "'" * (path in self.tensors)
        name = self._aliases[path] = self._names[id(tensor)]
        tracked = getattr(tensor, "requires_grad", False)
        self.tensors[name] = libraries.alike(tensor.detach(), tensor) if tracked else tensor

    def resolve(self, names: tuple[str, ...]) -> list[str]:
        """Those of the names that this trial has a tensor for, by the tensors' own names."""
        known = (name if name in self.tensors else self._aliases.get(name) for name in names)
        return [name for name in known if name is not None]

    def call(self, function: Callable[..., Any], tensors: Mapping[str, Tensor]) -> Any:
        """With `tensors` in the place of its own."""
        values = {
            path: _mapped(value, path, lambda tensor, _: tensors[self._names[id(tensor)]])
            for path, value in self._values.items()
        }
        return function(**values) if self._by_keyword else function(*values.values())
