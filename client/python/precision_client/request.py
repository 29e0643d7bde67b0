"""From a caller's tensors and keywords to the outputs and criteria of a request."""

from __future__ import annotations

from collections.abc import Mapping

from .errors import InputError
from .masks import mask_for
from .outputs import ABSENT, pair
from .submission import ROLES, Streams
from .tensors import Declaration, describe, name_of, valid_text
from .v1 import precision_pb2 as api

_OPERANDS = (api.ROLE_ACTUAL, api.ROLE_GOLDEN, api.ROLE_BASELINE)
_OTHERS = tuple(role for role in ROLES if role not in _OPERANDS)


def add_outputs(
    inputs: Mapping[api.Role, tuple[object, Declaration]], header: api.CheckRequest, by_path: bool
) -> Streams:
    """`inputs` has every role, with None for a tensor that is not there."""
    operands = [inputs[role][0] for role in _OPERANDS]
    others = [inputs[role][0] for role in _OTHERS]
    try:
        outputs = []
        for name, tensors, own in pair(operands[: 2 if operands[2] is None else 3], "", others):
            values = dict(zip(_OTHERS, own))
            if values:
                shape = inputs[api.ROLE_ACTUAL][1].shape
                values[api.ROLE_MASK] = mask_for(tensors, values[api.ROLE_MASK], shape)
            given = {role: value for role, value in values.items() if value is not None}
            outputs.append((name, dict(zip(_OPERANDS, tensors)) | given))
    except InputError as error:
        # The server refuses this, and counts it against the kernel.
        header.outputs.add().actual.unavailable = valid_text(str(error))
        return {}
    streams = {}
    for index, (name, values) in enumerate(outputs):
        output = header.outputs.add(name=valid_text(name))
        unmatched = any(value is ABSENT for value in values.values())
        for role, value in values.items():
            tensor = getattr(output, ROLES[role])
            if value is ABSENT:
                tensor.absent = True
            elif unmatched:
                tensor.data = b""
            elif pieces := describe(value, inputs[role][1], tensor, by_path):
                streams[index, role] = pieces
    return streams


def criteria_of(
    standard: str = "", op_type: object = None, judge_as: object = None, **params: float
) -> api.Criteria:
    criteria = api.Criteria(standard=standard, op_type=name_of(op_type), judge_as=name_of(judge_as))
    for name, value in params.items():
        try:
            criteria.params[name] = float(value)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{name} is no keyword of check, and {value!r} is no number for a parameter"
            ) from error
    return criteria


def needs_later_server(header: api.CheckRequest) -> bool:
    """Whether a server of release 1 would skip something that changes the verdict."""
    return bool(header.output_criteria or header.default_standard) or any(
        any(output.HasField(ROLES[role]) for role in _OTHERS)
        or output.actual.HasField("scaling")
        or output.golden.HasField("scaling")
        for output in header.outputs
    )
