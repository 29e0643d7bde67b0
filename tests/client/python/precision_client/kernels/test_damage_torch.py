"""No right kernel of these tests passes once its output is damaged, under any one condition."""

import functools
import random

import pytest
import torch
import torch.nn.functional as fn

from precision_client.kernels import Coverage, InconclusiveError, KernelError, check_kernel
from precision_client.kernels.searching.shrink import Shrinker
from support import operators, searches
from support.lurking import CASES, attention, attention_inputs

pytestmark = pytest.mark.usefixtures("engine")

NARROWER = {
    torch.float32: torch.bfloat16,
    torch.float16: torch.float8_e4m3fn,
    torch.bfloat16: torch.float8_e5m2,
    torch.int64: torch.int8,
}


def lost_row(x):
    kept = x.clone(memory_format=torch.contiguous_format)
    kept.view(-1, x.shape[-1] if x.ndim > 1 else 1)[-1] = 0
    return kept


DAMAGES = {
    "zeros": torch.zeros_like,
    "sign": torch.neg,
    "lost row": lost_row,
    "factor": lambda x: (1.1 * x).to(x.dtype),
    "narrower": lambda x: x.to(NARROWER[x.dtype]),
}
CONDITIONS = ("always", "values", "size", "option", "gradient")


def right_kernels():
    for name, case in CASES.items():
        kernel = functools.partial(lambda f, *tensors: f(*tensors, False), case.kernel)
        yield name, (kernel, case.reference, case.inputs, case.options)
    for dtype in operators.DTYPES:
        for name in operators.SAMPLE:
            operator, inputs = operators.OPERATORS[name]
            yield (
                f"{name} {dtype}",
                (operator, operator, functools.partial(inputs, dtype=dtype), {}),
            )
        inputs = functools.partial(attention_inputs, dtype=dtype)
        options = {"gradients": True, "skip_values": ["offset"]}
        yield f"attention {dtype}", (fn.scaled_dot_product_attention, attention, inputs, options)
    yield "numpy softmax", (searches.softmax, searches.softmax, searches.rows, {})


KERNELS = dict(right_kernels())
NO_GRADIENT = ("numpy", "argmax", "adam", "transpose")


def holds(condition, draw, luck):
    """Whether this trial meets the condition. `luck` picks the draw and its value."""
    kind = {"values": "values", "size": "size", "option": "choice"}.get(condition)
    if kind is None:
        return True
    if kind == "choice":
        draw.choice("path", ["usual", "other", "rare"])
    drawn = [one for one in draw._picks.drawn.values() if one[0].kind == kind]
    axis, pick = drawn[luck % len(drawn)]
    if kind == "values":
        return axis.shown(pick) == axis.options[1:][luck // 8 % (len(axis.options) - 1)]
    return pick == axis.options[-1 if kind == "choice" else -(luck // 8 % 2)]


def damaged(kernel, damage, condition, luck, changes):
    def spoil(x):
        before = torch.as_tensor(x)
        after = damage(before)
        changes.append(after.dtype != before.dtype or not after.equal(before))
        return after

    def run(hit, *tensors):
        if hit and condition == "gradient":
            leaves = [one for one in tensors if one.requires_grad]
        if hit and condition == "gradient" and leaves:
            leaves[luck % len(leaves)].register_hook(lambda one: spoil(one).to(one.dtype))
        result = kernel(*tensors)
        if not hit or condition == "gradient":
            return result
        if result is None:  # Both such kernels write their second argument.
            tensors[1].copy_(spoil(tensors[1]))
            return None
        return (spoil(result[0]), *result[1:]) if isinstance(result, tuple) else spoil(result)

    return run


def escapes(name, damage, condition, luck):
    """The pass, if the kernel gets one though the damage changed its output."""
    kernel, reference, inputs, options = KERNELS[name]

    def flagged(draw):
        given = inputs(draw)
        return holds(condition, draw, luck), *(
            given if isinstance(given, tuple | list) else [given]
        )

    changes = []
    try:
        outcome = check_kernel(
            damaged(kernel, DAMAGES[damage], condition, luck, changes),
            lambda _, *tensors: reference(*tensors),
            flagged,
            findings=1,
            **options | {"gradients": True} if condition == "gradient" else options,
        )
    except (KernelError, InconclusiveError) as error:
        outcome = error
    assert changes, f"no trial met the condition: {outcome}"
    assert getattr(outcome, "kind", "") != "raised", outcome
    return str(outcome) if isinstance(outcome, Coverage) and any(changes) else None


@pytest.mark.parametrize("name", KERNELS)
def test_a_damaged_output_never_passes(name, monkeypatch):
    monkeypatch.setattr(Shrinker, "run", lambda _: None)
    luck = random.Random(name)
    passes = {
        (damage, condition): coverage
        for damage in DAMAGES
        for condition in CONDITIONS
        if condition != "gradient" or not name.startswith(NO_GRADIENT)
        if (coverage := escapes(name, damage, condition, luck.getrandbits(16)))
    }
    assert not passes
