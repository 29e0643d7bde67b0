"""What the keywords of a check say: what is being checked, and how it is judged."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

from ..environment import variable
from ..errors import InputError
from ..v1 import precision_pb2 as api
from .inputs import OPERANDS, OTHERS
from .keywords import DEFAULTS
from .masks import Lengths
from .parts import Joins
from .tensors import declaration_of, name_of, valid_text
from .wire import field

_SUBJECT = (
    *("project", "op", "device", "case_name", "build", "branch", "run_id", "host"),
    "search_id",
)
SUBJECT_KEYWORDS = frozenset((*_SUBJECT, "op_params", "labels", "build_order", "found_by_search"))
# These differ from one check to the next, and the other keywords seldom do.
_CHANGING = SUBJECT_KEYWORDS | {"request_id", "crashed", "inputs"}
_NOT_CRITERIA = frozenset((*DEFAULTS, "baseline")) - {"standard", "op_type", "judge_as"}
_IMMUTABLE = frozenset((str, int, float, bool, type(None)))
# More than a judge keeps, which can so tell that the log is cut.
_SENT_LOG_BYTES = 16 << 10
_BEFORE_RANDOM_ID = field(api.CheckRequest.REQUEST_ID_FIELD_NUMBER, bytes(32))[:-32]


class Exactly(str):
    """A key of `criteria` that is an output's name, and no pattern."""

    __slots__ = ()


class Settings:
    """All but the subject. `header` is the serialised CheckRequest so far."""

    def __init__(self, team_standard: str | None, /, **keywords: Any) -> None:
        given = {**DEFAULTS, **keywords}
        params = {name: value for name, value in keywords.items() if name not in DEFAULTS}
        if given["check_dtype"] is not None:
            params["same_dtype"] = given["check_dtype"]
        header = api.CheckRequest(
            criteria=_criteria(given["standard"], given["op_type"], given["judge_as"], **params),
            default_standard=given["default_standard"] or (team_standard or "").strip(),
            keep_going=given["keep_going"],
            unrecorded=not given["recorded"],
            verdict_only=given["verdict_only"],
            max_samples=given["max_samples"],
            selection=_selection(given["only"], given["skip"], given["rename"], given["order"]),
        )
        self.criteria_by_name: dict[str, bytes] = {}
        for key, own in (given["criteria"] or {}).items():
            if type(key) is Exactly:
                self.criteria_by_name[key] = _criteria(**own).SerializeToString()
                continue
            entry = header.output_criteria.add(output=valid_text(str(key)))
            entry.join = _join_text(own.get("join"))
            if (rest := {name: own[name] for name in own if name != "join"}) or not entry.join:
                entry.criteria.CopyFrom(_criteria(**rest))
        self.header = header.SerializeToString()
        self.renames = [(getattr(one, "from"), one.to) for one in header.selection.renames]
        own_joins = {entry.output: entry.join for entry in header.output_criteria if entry.join}
        self.join = _join_text(given["join"])
        self.joins = Joins(self.join, own_joins) if self.join or own_joins else None
        if given["lengths"] is not None:
            if given["mask"] is not None:
                raise InputError("pass a mask or lengths, and not both")
            given["mask"] = Lengths(list(given["lengths"]), given["length_axis"])
        self.shape = given["shape"]
        self.others = {one.name: given[one.name] for one in OTHERS if given[one.name] is not None}
        self.operands = [declaration_of(kind, given) for kind in OPERANDS]
        # A masked array brings a mask that no keyword names.
        kinds = (kind for kind in OTHERS if kind.name in self.others or kind.name == "mask")
        self.declarations = {kind.name: declaration_of(kind, given) for kind in kinds}


# It is typed, so 1, 1.0 and True are three keys.
_remembered = functools.lru_cache(256, typed=True)(Settings)


def read(keywords: dict[str, Any]) -> tuple[Settings, bytes]:
    """Of the keywords that were given: the settings, and the request's id, subject and crash."""
    identity = _BEFORE_RANDOM_ID + os.urandom(16).hex().encode()
    if not _CHANGING.isdisjoint(keywords):
        # Of two ids in a message the later holds, so one that was given replaces the random one.
        identity += header_of(keywords).SerializeToString()
        keywords = {name: value for name, value in keywords.items() if name not in _CHANGING}
    make = _remembered if _IMMUTABLE.issuperset(map(type, keywords.values())) else Settings
    return make(variable("PRECISION_STANDARD"), **keywords), identity


def criteria_alone(keywords: dict[str, Any]) -> bytes | None:
    """The serialised Criteria, if the keywords name a standard and say nothing else."""
    is_plain = _IMMUTABLE.issuperset(map(type, keywords.values()))
    return _remembered_criteria(**keywords) if is_plain else None


@functools.lru_cache(256, typed=True)
def _remembered_criteria(**keywords: Any) -> bytes | None:
    if not keywords.get("standard") or not _NOT_CRITERIA.isdisjoint(keywords):
        return None
    return _criteria(**keywords).SerializeToString()


def header_of(keywords: Mapping[str, Any]) -> api.CheckRequest:
    """With only the id, the subject and the crash."""
    given = {**DEFAULTS, **keywords}
    subject = {name: given[name] for name in _SUBJECT}
    subject["op_params"] = given["op_params"]
    if not isinstance(given["op_params"], str):
        subject["op_params"] = json.dumps(given["op_params"], sort_keys=True, default=str)
    header = api.CheckRequest(
        request_id=valid_text(given["request_id"]),
        subject={name: valid_text(str(text)) for name, text in subject.items() if text != ""},
    )
    if given["crashed"] is not None:
        header.crash_log = _end_of(given["crashed"])
    if given["found_by_search"]:
        header.subject.found_by_search = True
    if given["build_order"] is not None:
        header.subject.build_order = given["build_order"]
    for name, value in (given["labels"] or {}).items():
        header.subject.labels[valid_text(name)] = valid_text(str(value))
    return header


def _end_of(log: object) -> bytes:
    if isinstance(log, str):
        log = valid_text(log[-_SENT_LOG_BYTES:]).encode()
    if not isinstance(log, (bytes, bytearray)):
        raise InputError(f"crashed takes the text or bytes of a log, not a {type(log).__name__}")
    return bytes(log[-_SENT_LOG_BYTES:])


def _join_text(join: object) -> str:
    return "" if join is None else valid_text(str(join))


def _selection(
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


def _criteria(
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
