"""The arguments of one trial, and the names of the tensors among them."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from ...errors import InputError
from .. import libraries
from ..libraries import Tensor
from ..options import Options


class Call(NamedTuple):
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]


@dataclass(frozen=True)
class _Name:
    """It stands for a tensor among the arguments."""

    name: str


class Lender(Protocol):
    """The weights of a trial's modules."""

    inputs: dict[str, Tensor]
    buffers: list[str]
    untrained: list[str]

    def lent(
        self, function: Callable[..., Any], tensors: dict[str, Tensor], is_wide: bool
    ) -> contextlib.AbstractContextManager[Callable[..., Any]]: ...


def mapped(value: Any, path: str, change: Callable[[Any, str], Any]) -> Any:
    """With each item of its lists, tuples and dicts changed, at any depth."""
    if type(value) in (list, tuple):
        return type(value)(mapped(one, f"{path}[{at}]", change) for at, one in enumerate(value))
    if type(value) is dict:
        return {key: mapped(one, f"{path}[{key!r}]", change) for key, one in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(mapped(tuple(value), path, change))
    return change(value, path)


def signature_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """The parameters that have names. A module's are those of its forward."""
    function = getattr(function, "_orig_mod", function)
    with contextlib.suppress(TypeError, ValueError):
        signature = inspect.signature(getattr(function, "forward", function))
        unnamed = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
        return [one for one in signature.parameters.values() if one.kind not in unnamed]
    return []


def parameters_of(function: Callable[..., Any]) -> list[str]:
    """The positional ones."""
    return [one.name for one in signature_of(function) if one.kind < one.VAR_POSITIONAL]


def parameters_for(options: Options) -> list[str]:
    """Those that a search names its tensors after."""
    return parameters_of(options.kernel) or parameters_of(options.reference)


def mapped_call(call: Call, parameters: Sequence[str], change: Callable[[Any, str], Any]) -> Call:
    """As `mapped`, with each argument's path beginning at its keyword or its parameter."""
    unused = [name for name in parameters if name not in call.kwargs]
    names = [*unused, *(f"args[{at}]" for at in range(len(unused), len(call.args)))]
    return Call(
        tuple(mapped(one, name, change) for name, one in zip(names, call.args)),
        {name: mapped(one, name, change) for name, one in call.kwargs.items()},
    )


def require_dense(x: Tensor, name: str) -> None:
    is_strided = str(getattr(x, "layout", "torch.strided")) == "torch.strided"
    if not is_strided or getattr(x, "is_quantized", False) or getattr(x, "is_nested", False):
        raise InputError(
            f'"{name}" is a sparse, nested or quantised tensor. Pass the plain tensors that it is '
            "made of, and make it within the kernel and the reference"
        )


def _call_of(given: Any) -> Call:
    if isinstance(given, Call):
        return given
    return Call((), given) if isinstance(given, Mapping) else Call(tuple(given), {})


class Arguments:
    """A tuple or list is positional arguments, a dict keywords, and anything else one argument."""

    def __init__(
        self,
        given: Any,
        drawn: Mapping[str, Tensor],
        parameters: list[str],
        weights: Lender | None = None,
    ) -> None:
        if given is None:
            raise InputError("inputs gives no tensor; return the kernel's arguments as a tuple")
        if inspect.isgenerator(given):
            given = tuple(given)
        self.given = given if isinstance(given, (tuple, list, Mapping)) else (given,)
        call, self.weights = _call_of(self.given), weights
        if isinstance(given, Call) and not given.kwargs:
            self.given = given.args
        # A tensor goes by the name that it was drawn under, or else by its parameter's.
        names = {id(tensor): name for name, tensor in drawn.items()}
        self.tensors: dict[str, Tensor] = {}
        self._aliases: dict[str, str] = {}
        self.settings: dict[str, Any] = {}  # The numbers and texts among them.
        self._call = mapped_call(call, parameters, functools.partial(self._add, names))
        self.own = dict(self.tensors)  # Without the weights.
        if weights and (shared := self.tensors.keys() & weights.inputs):
            raise InputError(f'an input and a weight are both named "{min(shared)}"')
        self.tensors |= weights.inputs if weights else {}

    def _add(self, names: dict[int, str], tensor: Any, path: str) -> Any:
        if libraries.of(tensor) is None:
            self.settings |= {path: tensor} if isinstance(tensor, (int, float, str)) else {}
            return tensor
        require_dense(tensor, path)
        name = self._aliases[path] = names.setdefault(
            id(tensor), path + "'" * (path in self.tensors)
        )
        tracked = getattr(tensor, "requires_grad", False)
        self.tensors[name] = libraries.alike(tensor.detach(), tensor) if tracked else tensor
        return _Name(name)

    def resolve(self, names: tuple[str, ...]) -> list[str]:
        """Those of the names that this trial has a tensor for, by the tensors' own names."""
        known = (name if name in self.tensors else self._aliases.get(name) for name in names)
        return [name for name in known if name is not None]

    def call(self, function: Callable[..., Any], tensors: Mapping[str, Tensor]) -> Any:
        """With `tensors` in the place of its own."""

        def handed(one: Any, _: str) -> Any:
            return tensors[one.name] if isinstance(one, _Name) else one

        args, kwargs = mapped(self._call, "", handed)
        return function(*args, **kwargs)
