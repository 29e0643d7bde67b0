"""The one builder of requests, for a server and for the engine alike.

A message is its fields laid end to end, so a request is joined from serialised pieces. Most of
those are the same as in the check before, and are cached.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..arrays.array import Array
from ..errors import InputError
from ..v1 import precision_pb2 as api
from .inputs import ROLES
from .masks import mask_for
from .outputs import ABSENT, pair
from .parts import Parts
from .settings import read
from .tensors import Declaration, describe, unavailable, valid_text
from .wire import field

# The bytes that go with a request, by the position of the output and the role, in that order.
Streams = dict[tuple[int, api.Role], Array]
# A role and a serialised Tensor in turn.
_Tensors = tuple[Any, ...]

_FIELDS = {role: api.Output.DESCRIPTOR.fields_by_name[name].number for role, name in ROLES.items()}
_ABSENT = api.Tensor(absent=True).SerializeToString()
_UNREAD = api.Tensor(data=b"").SerializeToString()
_SAME_MEMORY = api.Tensor(file_id="memory").SerializeToString()


class Request:
    """`message` is a serialised CheckRequest, with `output_count` outputs and parts of outputs."""

    def __init__(self, operands: list[Any], keywords: dict[str, Any], by_path: bool) -> None:
        """`operands` are the actual, the golden and perhaps the baseline."""
        settings, identity = read(keywords)
        self.streams: Streams = {}
        self._settings, self._by_path = settings, by_path
        self._outputs: list[bytes] = []
        try:
            if settings.renames and (settings.join or isinstance(operands[0], Mapping)):
                operands[0] = _renamed(operands[0], settings.renames)
            for name, tensors, others in pair(operands, "", settings.others, settings.joins):
                criteria = settings.criteria_by_name.get(name)
                if others is None:
                    described = self._described(zip(settings.operands, tensors))
                    self._outputs.append(
                        _remembered_output(name, settings.join, criteria, "", described)
                    )
                else:
                    for part, described in self._parts(name, tensors, others):
                        self._outputs.append(
                            _output(name, settings.join, criteria, part, described)
                        )
        except InputError as error:
            # The judge refuses this, and a server counts it against the kernel.
            self.streams = {}
            self._outputs = [_output("", "", None, "", (api.ROLE_ACTUAL, unavailable(error)))]
        self.output_count = len(self._outputs)
        self.message = b"".join((settings.header, identity, *self._outputs))

    def _parts(
        self, name: str, tensors: Sequence[object], others: Mapping[str, object]
    ) -> Iterator[tuple[str, _Tensors]]:
        """The label and the tensors of each part, for an output that may have a mask or scales."""
        settings = self._settings
        join = settings.joins.of(name) if settings.joins else ""
        own = {**others, "mask": mask_for(tensors, others.get("mask"), settings.shape, join)}
        values = list(zip(settings.operands, tensors))
        if any(one is ABSENT for one in tensors):
            sides = ((told.role, _ABSENT if one is ABSENT else _UNREAD) for told, one in values)
            yield "", tuple(itertools.chain(*sides))
            return
        kinds = settings.declarations.items()
        values += [(told, own[kind]) for kind, told in kinds if own.get(kind) is not None]
        # What is whole goes with the first part.
        parts = [(told, one if isinstance(one, Parts) else Parts([one])) for told, one in values]
        longest = max((side for _, side in parts), key=lambda side: len(side.members))
        for at in range(len(longest.members)):
            members = [(told, side.members[at]) for told, side in parts if at < len(side.members)]
            label = f"{longest.word} {at}" if len(longest.members) > 1 else ""
            yield label, self._described(members)

    def _described(self, values: Iterable[tuple[Declaration, object]]) -> _Tensors:
        """The tensors of the next output. It adds their streams."""
        index, actual = len(self._outputs), None
        tensors: list[Any] = []
        for told, value in values:
            message, array = describe(value, told, self._by_path)
            if array:
                self.streams[index, told.role] = array
                if not tensors:
                    actual = array
                elif actual and actual.address == array.address != 0 and _is_same(actual, array):
                    # The judge warns of one array on both sides.
                    tensors[1] += _SAME_MEMORY
                    message += _SAME_MEMORY
            tensors += told.role, message
        return tuple(tensors)


def _is_same(one: Array, other: Array) -> bool:
    return one.form is other.form and one.form.size > 0


def _output(name: str, join: str, criteria: bytes | None, part: str, tensors: _Tensors) -> bytes:
    """As a field of the request."""
    output = api.Output(name=valid_text(name), part=part, join=join).SerializeToString()
    if criteria is not None:
        output += field(api.Output.CRITERIA_FIELD_NUMBER, criteria)
    for role, tensor in zip(tensors[::2], tensors[1::2]):
        output += field(_FIELDS[role], tensor)
    return field(api.CheckRequest.OUTPUTS_FIELD_NUMBER, output)


# Only for arrays, as a folder's message lists all its files.
_remembered_output = functools.lru_cache(4096)(_output)


def _renamed(tensors: object, renames: Sequence[tuple[str, str]]) -> object:
    """The server renames what is in files. A dict's keys are paired before it sees them."""
    if isinstance(tensors, (list, tuple)):
        return [_renamed(one, renames) for one in tensors]
    if not isinstance(tensors, Mapping):
        return tensors
    renamed = {}
    for key, tensor in tensors.items():
        name = with_renames(str(key), renames)
        if name in renamed:
            raise InputError(f'after renaming, two tensors are named "{name}"')
        renamed[name] = tensor
    return renamed


def with_renames(name: str, renames: Iterable[tuple[str, str]]) -> str:
    for old, new in renames:
        name = name.replace(old, new) if old else new + name
    return name
