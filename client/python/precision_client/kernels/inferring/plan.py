"""A function of inputs as data, so that what runs and what is printed are the same."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..drawing.arguments import Call, mapped
from ..drawing.draw import Draw, Sample
from .sizes import Slot

Scope = Mapping[str, Any]


@dataclass(frozen=True)
class Expression:
    text: str
    value: Callable[[Scope], Any]


def variable(name: str) -> Expression:
    return Expression(name, lambda scope: scope[name])


def applied(pattern: str, function: Callable[..., Any], *operands: Any) -> Expression:
    """`pattern` has a `{}` for each operand, and says in Python what `function` does."""
    return Expression(
        pattern.format(*map(text_of, operands)), lambda scope: function(*_valued(operands, scope))
    )


def _valued(value: Any, scope: Scope) -> Any:
    return mapped(value, "", lambda one, _: one.value(scope) if type(one) is Expression else one)


def is_literal(value: Any) -> bool:
    torch = sys.modules.get("torch")
    is_dtype = isinstance(value, np.dtype) or (torch and isinstance(value, torch.dtype))
    return bool(is_dtype) or value is None or type(value) in (bool, int, float, str)


def text_of(value: Any) -> str:
    if type(value) is Expression:
        return value.text
    if type(value) is dict:
        return "{" + ", ".join(f"{text_of(k)}: {text_of(one)}" for k, one in value.items()) + "}"
    if isinstance(value, (list, tuple)):
        items = ", ".join(map(text_of, value))
        if type(value) is tuple:
            return f"({items}{',' * (len(value) == 1)})"
        return f"[{items}]" if type(value) is list else f"{type(value).__name__}({items})"
    if isinstance(value, np.dtype):
        return f"np.{value.type.__name__}" if value.isbuiltin == 1 else f'np.dtype("{value}")'
    if type(value) is float and not math.isfinite(value):
        return f'float("{value}")'
    if type(value) is str and '"' not in value and "'" not in value:
        return f'"{repr(value)[1:-1]}"'
    return repr(value)


class Step(NamedTuple):
    """`variable = draw.method(...)`."""

    variable: str
    method: str
    call: Call

    def text(self) -> str:
        args, kwargs = self.call
        words = [*map(text_of, args)]
        words += [
            f"{key}={text_of(one)}" if key.isidentifier() else f"**{text_of({key: one})}"
            for key, one in kwargs.items()
        ]
        return f"draw.{self.method}({', '.join(words)})"


class Varied(NamedTuple):
    slot: Slot
    example: int


@dataclass(frozen=True)
class Plan:
    """It is called as `inputs` is. The last step gives the arguments."""

    steps: Sequence[Step]
    given: Scope  # What it takes from the example as it is.
    samples: Mapping[str, Sample]
    sizes: Mapping[str, Varied]
    untried: Sequence[str] = ()  # What it never draws.
    elements: int = 0  # Of the example's largest tensor that is drawn anew.

    @property
    def example_sizes(self) -> dict[str, int]:
        return {name: one.example for name, one in self.sizes.items()}

    def __call__(self, draw: Draw) -> Any:
        scope = dict(self.given)
        for name, method, call in self.steps:
            args, kwargs = _valued(call, scope)
            scope[name] = getattr(draw, method)(*args, **kwargs)
        return scope[self.steps[-1].variable]

    def text(self) -> str:
        *draws, last = self.steps
        lines = [f"# From the example: {', '.join(self.given)}."] * bool(self.given)
        lines += [f"{one.variable} = {one.text()}" for one in draws]
        return "\n    ".join(["def inputs(draw):", *lines, f"return {last.text()}"])
