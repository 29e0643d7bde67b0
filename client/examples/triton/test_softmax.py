"""A Triton kernel under check_kernel. Without a GPU, run it with TRITON_INTERPRET=1."""

import functools

import pytest
import torch
import triton
import triton.language as tl

from precision_client.kernels import KernelError, check_kernel

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@triton.jit
def softmax_rows(x, out, row_step, column_step, width, padding, block: tl.constexpr):
    row, columns = tl.program_id(0).to(tl.int64), tl.arange(0, block)
    inside = columns < width
    scores = tl.load(x + row * row_step + columns * column_step, inside).to(tl.float32)
    scores = tl.where(inside, scores, padding)
    powers = tl.exp(scores - tl.max(scores, 0))
    tl.store(out + row * width + columns, powers / tl.sum(powers, 0), inside)


def softmax(x, padding=-torch.inf):
    rows, width = x.shape
    out = torch.empty(x.shape, dtype=x.dtype, device=x.device)
    softmax_rows[(rows,)](x, out, *x.stride(), width, padding, triton.next_power_of_2(width))
    return out


def plain_softmax(x):
    return x.softmax(1)


def inputs(draw):
    shape = draw.size("rows", 1, 6), draw.size("width", 1, 2000)
    return draw.floats("x", shape, torch.float16)


def test_softmax():
    check_kernel(softmax, plain_softmax, inputs, device=DEVICE)


def test_padding_that_is_merely_very_negative_is_found():
    with pytest.raises(KernelError) as found:
        check_kernel(
            functools.partial(softmax, padding=-40.0), plain_softmax, inputs, device=DEVICE
        )
    assert set(found.value.depends_on) == {"width", "x.values"}
    print(found.value)
