"""Finds, names and replaces the tensors in whatever a module returns."""

from __future__ import annotations

import dataclasses
import sys
import types
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from typing import Any

# Takes a name and a tensor, and returns the tensor that stands in its place.
Visit = Callable[[str, Any], Any]


def map_tensors(value: Any, name: str, visit: Visit) -> Any:
    """What can be changed in place is, since others may hold it, as they do a cache."""
    return _map(value, name, visit, (), in_object=False)


def _map(value: Any, name: str, visit: Visit, path: tuple[int, ...], in_object: bool) -> Any:
    torch = sys.modules["torch"]
    if isinstance(value, torch.Tensor):
        return visit(name, value)
    if id(value) in path or isinstance(value, (torch.nn.Module, type, types.ModuleType)):
        return value
    members: Iterable[tuple[Any, object]]
    if isinstance(value, Mapping):
        members = value.items()
    elif isinstance(value, (list, tuple)):
        members = enumerate(value)
    elif dataclasses.is_dataclass(value):
        members = ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
    else:
        members, in_object = getattr(value, "__dict__", {}).items(), True
    changed = {}
    for key, member in list(members):
        # Brackets, since "block.0" may be a module of its own. A tuple's first keeps the name, as
        # ports differ in what they return beside it.
        own = name if key == 0 and not in_object else f"{name}[{key}]"
        if (new := _map(member, own, visit, (*path, id(value)), in_object)) is not member:
            changed[key] = new
    return _with(value, changed) if changed else value


def _with(value: Any, changed: Mapping[Any, object]) -> Any:
    if isinstance(value, tuple):
        members = [changed.get(place, member) for place, member in enumerate(value)]
        return getattr(value, "_make", type(value))(members)
    if isinstance(value, Mapping) and not isinstance(value, MutableMapping):
        return {**value, **changed}
    for key, member in changed.items():
        if isinstance(value, (list, MutableMapping)):
            value[key] = member
        else:
            object.__setattr__(value, key, member)
    return value
