"""Pairs up lists and dicts of tensors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Optional

from ..arrays import plain_reader
from ..arrays.python_values import from_list
from ..errors import InputError
from .parts import Joins, as_parts, depth, fields_of, gather_runs

ABSENT = object()
# What a server takes in one check, unless it is told otherwise.
MOST_OUTPUTS = 10_000


# Its name; the actual, the golden and perhaps the baseline, of which the first two may be ABSENT;
# and its mask, scales and the like by their keywords, or None if it is only plain arrays.
Output = tuple[str, Sequence[object], Optional[Mapping[str, object]]]


def _members(others: Mapping[str, object], keys: Sequence[Any]) -> list[dict[str, object]]:
    """A lone mask or set of scales serves every output, and several are matched as those are."""
    if not others:
        return [{}] * len(keys)
    members: list[dict[str, object]] = [{} for _ in keys]
    for kind, given in others.items():
        several = dict(enumerate(given)) if isinstance(given, (list, tuple)) else given
        if isinstance(several, Mapping) and (strays := [key for key in several if key not in keys]):
            raise InputError(f'{kind} has "{strays[0]}", which is not among the outputs')
        for own, key in zip(members, keys):
            own[kind] = several.get(key) if isinstance(several, Mapping) else given
    return members


def _count(nested: object) -> int:
    """Of what the innermost lists hold, if all are as long as the first."""
    return len(nested) * _count(nested[0]) if isinstance(nested, (list, tuple)) and nested else 1


def pair(
    tensors: Sequence[object], name: str, others: Mapping[str, object], joins: Joins | None
) -> list[Output]:
    """Matches dicts by key and lists by position. Nested ones get names such as "out.0".

    Under a join, the outermost list is the parts. A side with fewer levels of lists is whole.
    """
    for one in tensors:
        if not plain_reader(type(one)) or getattr(one, "is_nested", False):
            return _take_apart(tensors, name, others, joins)
    return [(name, tensors, others or None)]


def _take_apart(
    tensors: Sequence[object], name: str, others: Mapping[str, object], joins: Joins | None
) -> list[Output]:
    where = f'output "{name}": ' if name else ""
    tensors = [fields_of(one) for one in tensors]
    depths = [depth(one) for one in tensors] if joins else [0]
    if joins and max(depths) and (joins.of(name) or not min(depths)):
        sides: list[Any] = tensors
        tensors = [as_parts(one) if d == max(depths) else one for one, d in zip(sides, depths)]
        given: Mapping[str, Any] = others
        others = {kind: as_parts(one) if depth(one) else one for kind, one in given.items()}
        joins = None
    if not isinstance(tensors[0], (list, tuple)) or _count(tensors[0]) > MOST_OUTPUTS:
        # Against one tensor, a list is its numbers. So it is if each could not be an output.
        tensors = [(isinstance(one, (list, tuple)) and from_list(one)) or one for one in tensors]
    if (
        name
        and (tensors[0] is None) != (tensors[1] is None)
        and all(one is not ABSENT for one in tensors[:2])
    ):
        # An optional output that only one side has.
        tensors = [ABSENT if one is None else one for one in tensors]
    mappings = [one for one in tensors if isinstance(one, Mapping)]
    lists = [one for one in tensors if isinstance(one, (list, tuple))]
    prefix = f"{name}." if name else ""
    outputs: list[Output] = []
    if any(one is ABSENT for one in tensors[:2]):
        outputs.append((name, tensors[:2], {}))
    elif len(mappings) == len(tensors):
        if joins:
            mappings = [gather_runs(one, prefix, joins) for one in mappings]
        keys = list({**mappings[1], **mappings[0]})
        columns = [[one.get(key, ABSENT) for key in keys] for one in mappings]
        for key, values, own in zip(keys, zip(*columns), _members(others, keys)):
            outputs += pair(values, f"{prefix}{key}", own, joins)
    elif len(lists) == len(tensors):
        if len({len(one) for one in lists}) > 1:
            counts = zip(("the actual has", "the golden", "the baseline"), map(len, lists))
            raise InputError(
                f"{where}the numbers of outputs differ: "
                + ", ".join(f"{role} {count}" for role, count in counts)
            )
        for place, own in enumerate(_members(others, range(len(lists[0])))):
            outputs += pair([one[place] for one in lists], f"{prefix}{place}", own, joins)
    elif any(one is ABSENT for one in tensors):
        raise InputError(f"{where}the baseline has no tensor of this name")
    elif mappings or lists:
        kinds = ", ".join(type(one).__name__ for one in tensors)
        raise InputError(f"{where}pass all lists, all dicts or all single tensors, not {kinds}")
    elif tensors[0] is not None or tensors[1] is not None:  # An optional output that is off.
        outputs.append((name, tensors, others))
    return outputs
