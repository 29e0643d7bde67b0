"""From a caller's tensors and keywords to the outputs and criteria of a request."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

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
        if isinstance(operands[0], Mapping) and header.selection.renames:
            operands[0] = _renamed(operands[0], header.selection)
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


def selection_of(
    only: str | Iterable[str],
    skip: str | Iterable[str],
    rename: Mapping[str, str] | None,
    order: Iterable[str],
) -> api.Selection | None:
    def texts(given: str | Iterable[str]) -> list[str]:
        return [valid_text(text) for text in ([given] if isinstance(given, str) else given)]

    if not (only or skip or rename or order):
        return None
    selection = api.Selection(only=texts(only), skip=texts(skip), order=texts(order))
    for old, new in (rename or {}).items():
        selection.renames.add(**{"from": valid_text(old), "to": valid_text(new)})
    return selection


def _renamed(tensors: Mapping[object, object], selection: api.Selection) -> dict[str, object]:
    """The server renames what is in files. A dict's keys are paired before it sees them."""
    renamed = {}
    for key, tensor in tensors.items():
        name = str(key)
        for rename in selection.renames:
            old = getattr(rename, "from")
            name = name.replace(old, rename.to) if old else rename.to + name
        if name in renamed:
            raise InputError(f'after renaming, two tensors are named "{name}"')
        renamed[name] = tensor
    return renamed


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
    asked = header.output_criteria or header.default_standard or header.HasField("selection")
    return bool(asked) or any(
        any(output.HasField(ROLES[role]) for role in _OTHERS)
        or any(
            one.HasField("scaling") or one.HasField("folder")
            for one in (output.actual, output.golden)
        )
        for output in header.outputs
    )
