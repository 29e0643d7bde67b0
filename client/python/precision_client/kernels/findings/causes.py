"""What the condition of a finding says about its cause, and what to do about it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ...report import Report
from .. import libraries
from ..drawing import upstream
from ..drawing.recipe import (
    BROADCAST,
    CHOICE,
    FAR,
    GRADIENT_NEED,
    LAYOUT,
    SIZE,
    SWEEP,
    VALUES,
    family_of,
)
from ..runners import tuners
from ..searching.conditions import Condition
from ..searching.probe import Found

OFFSETS = "an offset is computed in 32 bits. Make the index 64 bits wide before it is multiplied"
_OVERFLOW = (
    "a step overflows or saturates, as exp does with no maximum taken off, or a 16-bit square"
)
_OF_VALUES = {
    **dict.fromkeys(("large", "outliers", "ramp", "positive"), _OVERFLOW),
    "negative": "a maximum starts from 0, padding is not negative enough, or exp underflows",
    "offset": "terms cancel, as in E[x^2] - E[x]^2, or a step takes values to be near 0",
    "small": "an epsilon differs from the reference's, or a step cancels or underflows",
    "sweep": "a formula or a table is wrong for a part of its range",
    **dict.fromkeys(
        ("zero_rows", "sparse"), "it divides by zero, or takes zero for a special case"
    ),
    "ties": "equal values are counted twice or not at all, or a variance of zero is divided by",
    "equal": "a difference cancels to zero or just below, before a root, logarithm or division",
    "masked": "a block that is all -infinity gives infinity minus infinity",
    "nonfinite": "a comparison drops NaN, or a mask multiplies where it should select",
    "ones": "a shortcut for an upstream gradient of 1 leaves out a step",
    "repeats": "writes to one index collide, and need atomics",
    "ends": "the first or the last index is off by one",
    **dict.fromkeys(
        ("some_empty", "all_but_one_empty"), "an empty request is skipped, or divided by"
    ),
    "near_powers": "a request's last block is handled wrongly",
}
_OF_KINDS = {
    "stale": "something is cached by a tensor's identity or address, and outlives its values. If "
    "the tensors never change in your use, pass second_call=False",
    "unwritten": "a mask or a grid leaves out a part, or a sum starts from an empty buffer",
    "read_outside": "a load lacks a mask, or takes the wrong stride",
    "wrote_outside": "a store lacks a mask, or takes the wrong stride",
}
# The engine sees where the wrong elements lie, and not that their values put them there.
_PLACES = ("tail", "block", "periodic", "slices", "trend")
_INTERPRETER = (
    "Triton's interpreter is itself unreliable in bfloat16. Confirm this in float16, or on a GPU."
)


def _of_size(condition: Condition) -> str:
    rule, name = condition.rule, condition.axis.name
    fails = condition.fails
    if fails in ([0], [1]):
        return f"when {name} is {fails[0]}, it takes a path of its own, or loses an axis"
    if rule is None or condition.less:
        return ""
    if rule.spares_powers:
        return f"{name} is padded to a power of two, and the padding is counted or not masked"
    if rule.modulus > 1 and rule.remainder == 0:
        return f"a path for whole blocks of {rule.modulus} is wrong"
    if rule.modulus > 1:
        return f"the last, partial block of {rule.modulus} is dropped, or not masked"
    if rule.over == 65535 and not condition.factors:
        return "a grid's second and third axes end at 65,535, as a 16-bit index does"
    if rule.over is not None and not condition.sharp and not condition.factors:
        return f"an error builds up along {name}, as in a narrow sum, or it needs a rare value"
    if rule.over is not None:
        return "one block is taken to hold it all, or the path for several blocks is wrong"
    return f"{name} is taken to fill a block"


def _of(condition: Condition, is_inferred: bool) -> str:
    axis, option = condition.axis, family_of(condition.pick)
    tensor = axis.name.rpartition(".")[0]
    if axis.kind == SIZE:
        return _of_size(condition)
    if axis.kind == VALUES:
        # A sweep has values of every kind, so another family that fails says more.
        failing = [family_of(one) for one, failed in condition.tried.items() if failed]
        return _OF_VALUES.get(next((one for one in failing[::-1] if option == SWEEP), option), "")
    if axis.kind == GRADIENT_NEED:
        return "the path for inputs that need no gradient is wrong"
    if axis.kind == CHOICE:
        return "it relies on one config's block sizes" * axis.name.endswith(tuners.SUFFIX)
    fault = OFFSETS if option == FAR else f"it assumes how {tensor} lies in memory"
    if option == BROADCAST and sum(condition.tried.values()) == 1:
        fault += ", or is wrong for the value that is repeated"
    if is_inferred:
        return f"{fault}. Heed its strides, or refuse them by raising"
    where = "check_kernel" if axis.is_upstream else "its draw"
    return f"{fault}. Heed its strides, refuse them by raising, or give {where} layouts="


def advice(found: Found, conditions: Sequence[Condition]) -> Iterator[str]:
    """Lines for the message."""
    trial, failure = found
    order = (LAYOUT, GRADIENT_NEED, VALUES, SIZE, CHOICE)
    ordered = sorted(conditions, key=lambda one: order.index(one.axis.kind))
    causes = (_of(one, trial.plan is not None) for one in ordered)
    if failure.kind == "changed_input":
        name = upstream.NAME if failure.note.startswith(f"{upstream.NAME} of ") else failure.note
        yield f'If it is meant to, pass in_place=["{name}"].'
    elif failure.kind == "raised":
        grown = [one.axis.name for one in conditions if one.axis.is_open]
        if grown and trial.plan is None:
            yield f"If that is a limit of the kernel's, state it in the draw of {grown[0]}."
        if any(one.axis.kind == GRADIENT_NEED for one in conditions):
            yield 'If it always needs its gradients, pass skip_values=["frozen"].'
    elif failure.kind in ("mismatch", *_OF_KINDS) and not failure.error:
        own = _OF_KINDS.get(failure.kind, "")
        if cause := own if failure.kind == "stale" else next(filter(None, causes), own):
            yield f"Likely cause: {cause}."
    dtypes = map(libraries.dtype_name, trial.arguments.tensors.values())
    if tuners.is_interpreted() and "bfloat16" in dtypes:
        yield _INTERPRETER


def without_places(report: Report, conditions: Sequence[Condition]) -> None:
    """Takes from the report the causes that the search has ruled out."""
    kinds = {one.axis.kind for one in conditions}
    if SIZE in kinds or not kinds & {VALUES, LAYOUT}:
        return
    for result in (*report.results, *report.proto.results):
        kept = [one for one in result.diagnosis.causes if one.kind not in _PLACES]
        if len(kept) < len(result.diagnosis.causes):
            del result.diagnosis.causes[:]
            result.diagnosis.causes.extend(kept)
    lines = rf"^  likely cause: ({'|'.join(_PLACES)})\n.*\n"
    report.proto.text = re.sub(lines, "", report.proto.text, flags=re.MULTILINE)
