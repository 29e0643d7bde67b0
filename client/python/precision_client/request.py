"""From a caller's tensors and keywords to the outputs and criteria of a request."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .errors import InputError
from .inputs import OPERANDS, OTHERS, Kind
from .masks import Lengths, mask_for
from .outputs import ABSENT, pair
from .parts import Joins, Parts
from .submission import Streams
from .tensors import describe, name_of, valid_text
from .v1 import precision_pb2 as api

SUBJECT = ("project", "op", "device", "case_name", "build", "branch", "run_id", "host")
# The keywords of Client.check that `subject_of` reads, and `settings_of`.
SUBJECT_KEYWORDS = (*SUBJECT, "op_params", "labels", "build_order", "found_by_search")
SETTINGS = (
    "standard",
    "op_type",
    "judge_as",
    "check_dtype",
    "default_standard",
    "keep_going",
    "recorded",
    "max_samples",
)


class Exactly(str):
    """A key of `criteria` that is an output's name, and no pattern."""

    __slots__ = ()


def subject_of(given: Mapping[str, Any]) -> api.CheckRequest:
    """The part of a request that says what is being checked."""
    subject = {name: given[name] for name in SUBJECT}
    subject["op_params"] = given["op_params"]
    if not isinstance(given["op_params"], str):
        subject["op_params"] = json.dumps(given["op_params"], sort_keys=True, default=str)
    header = api.CheckRequest(
        request_id=valid_text(given["request_id"]) or os.urandom(16).hex(),
        subject={name: valid_text(str(text)) for name, text in subject.items() if text != ""},
    )
    if given["found_by_search"]:
        header.subject.found_by_search = True
    if given["build_order"] is not None:
        header.subject.build_order = given["build_order"]
    for name, value in (given["labels"] or {}).items():
        header.subject.labels[valid_text(name)] = valid_text(str(value))
    return header


def settings_of(given: Mapping[str, Any]) -> api.CheckRequest:
    """The part that says how every output is judged."""
    params = given["params"]
    if given["check_dtype"] is not None:
        params = params | {"same_dtype": given["check_dtype"]}
    return api.CheckRequest(
        criteria=criteria_of(given["standard"], given["op_type"], given["judge_as"], **params),
        default_standard=(
            given["default_standard"] or os.environ.get("PRECISION_STANDARD", "").strip()
        ),
        keep_going=given["keep_going"],
        unrecorded=not given["recorded"],
        max_samples=given["max_samples"],
    )


def request_of(given: Mapping[str, Any], by_path: bool) -> tuple[api.CheckRequest, Streams]:
    """`given` has the arguments of Client.check by their names."""
    header = settings_of(given)
    header.MergeFrom(subject_of(given))
    header.want_text = True
    if selection := selection_of(given["only"], given["skip"], given["rename"], given["order"]):
        header.selection.CopyFrom(selection)
    exact = {name: own for name, own in (given["criteria"] or {}).items() if type(name) is Exactly}
    for pattern, own in (given["criteria"] or {}).items():
        if pattern in exact:
            continue
        entry = header.output_criteria.add(output=valid_text(str(pattern)))
        entry.join = _join_text(own.get("join"))
        if (rest := {name: own[name] for name in own if name != "join"}) or not entry.join:
            entry.criteria.CopyFrom(criteria_of(**rest))
    if given["lengths"] is not None:
        if given["mask"] is not None:
            raise InputError("pass a mask or lengths, and not both")
        given = {**given, "mask": Lengths(list(given["lengths"]), given["length_axis"])}
    streams = _add_outputs(given, header, by_path)
    for output in header.outputs if exact else ():
        if output.name in exact:
            output.criteria.CopyFrom(criteria_of(**exact[output.name]))
    return header, streams


def _join_text(join: object) -> str:
    return "" if join is None else valid_text(str(join))


def _add_outputs(given: Mapping[str, Any], header: api.CheckRequest, by_path: bool) -> Streams:
    operands = [given[kind.name] for kind in OPERANDS[: 2 if given["baseline"] is None else 3]]
    own_joins = {entry.output: entry.join for entry in header.output_criteria if entry.join}
    joins = Joins(_join_text(given["join"]), own_joins)
    try:
        if header.selection.renames and (joins.default or isinstance(operands[0], Mapping)):
            operands[0] = _renamed(operands[0], header.selection)
        others = {kind.name: given[kind.name] for kind in OTHERS if given[kind.name] is not None}
        outputs = []
        joined = joins if joins.default or joins.by_pattern else None
        for name, tensors, own in pair(operands, "", others, joined):
            mask = mask_for(tensors, own.get("mask"), given["shape"], joins.of(name))
            own = {**own, "mask": mask}
            values = {kind: own[kind.name] for kind in OTHERS if own.get(kind.name) is not None}
            outputs.append((name, dict(zip(OPERANDS, tensors)) | values))
    except InputError as error:
        # The server refuses this, and counts it against the kernel.
        header.outputs.add().actual.unavailable = valid_text(str(error))
        return {}
    streams = {}
    declarations = {kind: kind.declaration(given) for kind in {k for _, of in outputs for k in of}}
    for name, whole in outputs:
        unmatched = any(value is ABSENT for value in whole.values())
        for part, members in [("", whole)] if unmatched else _by_part(whole):
            index = len(header.outputs)
            output = header.outputs.add(name=valid_text(name), part=part, join=joins.default)
            for kind, value in members.items():
                tensor = getattr(output, kind.name)
                if value is ABSENT:
                    tensor.absent = True
                elif unmatched:
                    tensor.data = b""
                elif pieces := describe(value, declarations[kind], tensor, by_path):
                    streams[index, kind.role] = pieces
    return streams


def _by_part(values: Mapping[Kind, object]) -> list[tuple[str, Mapping[Kind, object]]]:
    """The label and the tensors of each part. What is whole goes with the first."""
    sides = {kind: one if isinstance(one, Parts) else Parts([one]) for kind, one in values.items()}
    longest = max(sides.values(), key=lambda side: len(side.members))
    return [
        (
            f"{longest.word} {at}" if len(longest.members) > 1 else "",
            {kind: side.members[at] for kind, side in sides.items() if at < len(side.members)},
        )
        for at in range(len(longest.members))
    ]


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


def _renamed(tensors: object, selection: api.Selection) -> object:
    """The server renames what is in files. A dict's keys are paired before it sees them."""
    if isinstance(tensors, (list, tuple)):
        return [_renamed(one, selection) for one in tensors]
    if not isinstance(tensors, Mapping):
        return tensors
    renamed = {}
    changes = [(getattr(rename, "from"), rename.to) for rename in selection.renames]
    for key, tensor in tensors.items():
        name = with_renames(str(key), changes)
        if name in renamed:
            raise InputError(f'after renaming, two tensors are named "{name}"')
        renamed[name] = tensor
    return renamed


def with_renames(name: str, renames: Iterable[tuple[str, str]]) -> str:
    for old, new in renames:
        name = name.replace(old, new) if old else new + name
    return name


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
    if any(one.join for one in header.output_criteria) or any(one.join for one in header.outputs):
        needs.append((4, "a join"))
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
