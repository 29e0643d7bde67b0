"""Changes a caller's module for one call, and leaves it as it was."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from ..libraries import Tensor

# Each dict, list and set among the attributes of a module and its children, with its contents.
Attributes = list[tuple[Any, Any]]


@contextlib.contextmanager
def holding(own: Tensor, values: Tensor) -> Iterator[None]:
    """It stays the object that it is, so closures, ties and compiled code all see the values."""
    before, tracked = own.data, own.requires_grad
    try:
        own.requires_grad_(False).data = values
        yield
    finally:
        own.requires_grad_(False).data = before
        own.requires_grad_(tracked)


@contextlib.contextmanager
def with_attributes(module: Any, kept: Attributes) -> Iterator[None]:
    """The module has those in `kept`, if any, and what it leaves goes there."""
    before = _attributes_of(module)
    try:
        _restore(kept)
        yield
    finally:
        kept[:] = _attributes_of(module)
        _restore(before)


def _attributes_of(module: Any) -> Attributes:
    return [
        (one, dict(one) if isinstance(one, dict) else list(one))
        for part in module.modules()
        for one in (vars(part), *vars(part).values())
        if isinstance(one, (dict, list, set))
    ]


def _identities(of: Any) -> list[int]:
    return list(map(id, (*of, *of.values()) if isinstance(of, dict) else of))


def _restore(attributes: Attributes) -> None:
    for container, contents in attributes:
        if (container or contents) and _identities(container) != _identities(contents):
            container.clear()
            (container.extend if isinstance(container, list) else container.update)(contents)
