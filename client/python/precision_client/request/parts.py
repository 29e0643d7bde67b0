"""Outputs that come in parts, such as the shards of ranks or the steps of decoding."""

from __future__ import annotations

import dataclasses
import fnmatch
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import InputError

_RUN = re.compile(r"(.*)#([2-9]|[1-9][0-9]+)(\.grad)?", re.DOTALL)


@dataclasses.dataclass(frozen=True)
class Parts:
    members: Sequence[object]
    word: str = "part"


@dataclasses.dataclass(frozen=True)
class Joins:
    """What `join` and `criteria` say of how each output's parts are joined."""

    default: str
    by_pattern: Mapping[str, str]

    def of(self, name: str) -> str:
        own = (join for key, join in self.by_pattern.items() if fnmatch.fnmatchcase(name, key))
        return next(own, self.default)


def fields_of(value: Any) -> object:
    """A dataclass as a dict, a nested tensor as a list, and anything else as it is."""
    if getattr(value, "is_nested", False) is True:
        return list(value.unbind())
    is_record = hasattr(value, "__dataclass_fields__")
    if not is_record or isinstance(value, (Mapping, type, Parts)):
        return value
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def depth(value: object) -> int:
    """How many lists lie within each other."""
    return 1 + depth(next(iter(value), None)) if isinstance(value, (list, tuple)) else 0


def as_parts(members: Sequence[object]) -> object:
    """A list of dicts becomes a dict of Parts, and a list of tuples a list of them."""
    if not members:
        raise InputError("an empty list has no parts to join")
    each: list[Any] = [fields_of(one) for one in members]
    if all(isinstance(one, Mapping) for one in each):
        return {
            key: as_parts([one[key] for one in each])
            if all(key in one for one in each)
            else _lacking("part", next(at for at, one in enumerate(each) if key not in one))
            for key in {key: None for one in each for key in one}
        }
    if all(isinstance(one, (list, tuple)) for one in each):
        if len({len(one) for one in each}) > 1:
            raise InputError("the parts hold different numbers of outputs")
        return [as_parts(column) for column in zip(*each)]
    return None if all(one is None for one in each) else Parts(each)


def gather_runs(tensors: Mapping[Any, object], prefix: str, joins: Joins) -> dict[Any, object]:
    """The keys NAME, NAME#2 and so on become the parts of NAME, where that has a join."""
    runs: dict[object, dict[int, object]] = {}
    for key, tensor in tensors.items():
        run = _RUN.fullmatch(key) if isinstance(key, str) else None
        if run and joins.of(prefix + (first := run[1] + (run[3] or ""))):
            runs.setdefault(first, {})[int(run[2]) - 1] = tensor
        else:
            runs.setdefault(key, {})[0] = tensor
    return {key: _steps(steps) for key, steps in runs.items()}


def _steps(steps: Mapping[int, object]) -> object:
    for step in range(len(steps)):
        if step not in steps:
            return _lacking("step", step)
    return Parts([steps[at] for at in range(len(steps))], "step") if len(steps) > 1 else steps[0]


def _lacking(word: str, place: int) -> InputError:
    return InputError(f"its parts cannot be joined, as {word} {place} has no tensor of this name")
