"""From a caller's tensors and keywords to the outputs and criteria of a request."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .errors import InputError
from .inputs import OPERANDS, OTHERS
from .masks import Lengths, mask_for
from .outputs import ABSENT, pair
from .submission import Streams
from .tensors import describe, name_of, valid_text
from .v1 import precision_pb2 as api

SUBJECT = ("project", "op", "device", "case_name", "build", "branch", "run_id", "host")


def request_of(given: Mapping[str, Any], by_path: bool) -> tuple[api.CheckRequest, Streams]:
    """`given` has the arguments of Client.check by their names."""
    subject = {name: given[name] for name in SUBJECT}
    subject["op_params"] = given["op_params"]
    if not isinstance(given["op_params"], str):
        subject["op_params"] = json.dumps(given["op_params"], sort_keys=True, default=str)
    params = given["params"]
    if given["check_dtype"] is not None:
        params = params | {"same_dtype": given["check_dtype"]}
    header = api.CheckRequest(
        request_id=valid_text(given["request_id"]) or os.urandom(16).hex(),
        subject={name: valid_text(str(text)) for name, text in subject.items() if text != ""},
        criteria=criteria_of(given["standard"], given["op_type"], given["judge_as"], **params),
        default_standard=(
            given["default_standard"] or os.environ.get("PRECISION_STANDARD", "").strip()
        ),
        keep_going=given["keep_going"],
        selection=selection_of(given["only"], given["skip"], given["rename"], given["order"]),
        want_text=True,
        unrecorded=not given["recorded"],
        max_samples=given["max_samples"],
    )
    if given["found_by_search"]:
        header.subject.found_by_search = True
    if given["build_order"] is not None:
        header.subject.build_order = given["build_order"]
    for name, value in (given["labels"] or {}).items():
        header.subject.labels[valid_text(name)] = valid_text(str(value))
    for pattern, own in (given["criteria"] or {}).items():
        header.output_criteria.add(output=valid_text(str(pattern)), criteria=criteria_of(**own))
    if given["lengths"] is not None:
        if given["mask"] is not None:
            raise InputError("pass a mask or lengths, and not both")
        given = {**given, "mask": Lengths(list(given["lengths"]), given["length_axis"])}
    return header, _add_outputs(given, header, by_path)


def _add_outputs(given: Mapping[str, Any], header: api.CheckRequest, by_path: bool) -> Streams:
    operands = [given[kind.name] for kind in OPERANDS]
    try:
        if isinstance(operands[0], Mapping) and header.selection.renames:
            operands[0] = _renamed(operands[0], header.selection)
        others = {kind.name: given[kind.name] for kind in OTHERS if given[kind.name] is not None}
        outputs = []
        for name, tensors, own in pair(operands[: 2 if operands[2] is None else 3], "", others):
            own = {**own, "mask": mask_for(tensors, own.get("mask"), given["shape"])}
            values = {kind: own[kind.name] for kind in OTHERS if own.get(kind.name) is not None}
            outputs.append((name, dict(zip(OPERANDS, tensors)) | values))
    except InputError as error:
        # The server refuses this, and counts it against the kernel.
        header.outputs.add().actual.unavailable = valid_text(str(error))
        return {}
    streams = {}
    declarations = {kind: kind.declaration(given) for kind in {k for _, of in outputs for k in of}}
    for index, (name, values) in enumerate(outputs):
        output = header.outputs.add(name=valid_text(name))
        unmatched = any(value is ABSENT for value in values.values())
        for kind, value in values.items():
            tensor = getattr(output, kind.name)
            if value is ABSENT:
                tensor.absent = True
            elif unmatched:
                tensor.data = b""
            elif pieces := describe(value, declarations[kind], tensor, by_path):
                streams[index, kind.role] = pieces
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


def newest_feature(header: api.CheckRequest) -> tuple[int, str]:
    """The API revision below which a server would skip something that changes the verdict."""
    needs = [(0, "")]
    if header.output_criteria or header.default_standard or header.HasField("selection"):
        needs.append((2, "criteria by output, a selection or a default standard"))
    if header.unrecorded:
        needs.append((3, "a check that is not recorded"))
    for output in header.outputs:
        needs += [(kind.api_revision, kind.name) for kind in OTHERS if output.HasField(kind.name)]
        for tensor in (output.actual, output.golden):
            if tensor.HasField("scaling") or tensor.HasField("folder"):
                needs.append((3, "a packing") if tensor.scaling.packing else (2, "scales or dumps"))
    return max(needs)


def in_keywords(message: str, keywords: Iterable[str]) -> str:
    """The engine's advice names the CLI's flags. This spells them as the keywords of `check`."""

    def keyword(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        if name not in keywords:
            return flag[0]
        return f'{name}="{flag[2]}"' if flag[2] else f"{name}="

    return re.sub(r"(?<=[ (])--([a-z-]+)(?: (raw|128x4\w*)(?=\)))?", keyword, message)
