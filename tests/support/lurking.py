"""Kernels whose faults show only for some inputs, each with its right twin.

Each takes the name of its fault, or none. The kinds and conditions are model-labelled.
"""

import ctypes
from typing import NamedTuple

import torch
import torch.nn.functional as fn

BF16, F16 = torch.bfloat16, torch.float16


class Case(NamedTuple):
    kernel: object
    reference: object
    inputs: object
    kind: str
    depends_on: set  # The finding names one of these.
    options: dict = {}  # noqa: RUF012


def rows(dtype, count=1):
    def inputs(draw):
        shape = draw.size("rows", 1, 50), draw.size("width", 1, 1500)
        return [draw.floats(name, shape, dtype) for name in "xy"[:count]]

    return inputs


def prefix_sum(x, faulty):
    """The carry is that of the block before, and not of all before."""
    blocks, carry = [], 0
    for block in x.float().split(256, 1):
        own = block.cumsum(1)
        blocks.append(own + carry)
        carry = own[:, -1:] + (0 if faulty else carry)
    return torch.cat(blocks, 1).to(x.dtype)


def softplus(x, faulty):
    z = x.float()
    return (z.exp().log1p() if faulty else z.clamp(min=0) + (-z.abs()).exp().log1p()).to(x.dtype)


def row_maximum(x, faulty):
    """Lanes past the end hold zero."""
    return fn.pad(x, (0, -x.shape[1] % 32), value=0 if faulty else -torch.inf).amax(1)


def rope(x, angles, faulty):
    """Heads are done four at a time."""
    out = torch.empty_like(x)
    heads = x.shape[1] // 4 * 4 if faulty and x.shape[1] > 4 else x.shape[1]
    out[:, :heads] = plain_rope(x[:, :heads].float(), angles)
    return out


def plain_rope(x, angles):
    first, second = x.chunk(2, -1)
    cos, sin = angles.cos()[:, None], angles.sin()[:, None]
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1).to(x.dtype)


def rope_inputs(draw):
    tokens, heads = draw.size("tokens", 1, 60), draw.size("heads", 1, 16)
    size = draw.choice("head_size", [64, 32, 96])
    x = draw.floats("x", (tokens, heads, size), F16)
    return x, draw.floats("angles", (tokens, size // 2), torch.float32, -4, 4)


def before(x):
    """The memory of a tensor from one element before its first, as a pointer reaches it."""
    size = x.element_size()
    span = 2 + sum((extent - 1) * step for extent, step in zip(x.shape, x.stride(), strict=True))
    memory = (ctypes.c_char * (span * size)).from_address(x.data_ptr() - size)
    return torch.frombuffer(memory, dtype=x.dtype)


def depthwise_conv(x, weight, faulty):
    """A row's halo comes from whatever lies before it."""
    taps = weight.shape[1]
    padded = fn.pad(x.float(), (taps - 1, 0))
    if faulty and taps == 4:
        padded[:, 2] = before(x).as_strided(x.shape[:1], x.stride()[:1])
    return (padded.unfold(1, taps, 1) * weight.float()[:, None]).sum(-1).to(x.dtype)


def plain_conv(x, weight):
    padded = fn.pad(x, (weight.shape[1] - 1, 0))
    return fn.conv1d(padded, weight[:, None], groups=len(x))


def conv_inputs(draw):
    channels, length = draw.size("channels", 1, 40), draw.size("length", 1, 300)
    taps = draw.choice("taps", [2, 3, 4])
    return draw.floats("x", (channels, length), BF16), draw.floats("weight", (channels, taps), BF16)


def cosine(x, y, faulty):
    """The product of the squared norms is held in float16."""
    x, y, dtype = x.float(), y.float(), x.dtype
    squares = x.square().mean(1) * y.square().mean(1)
    return ((x * y).mean(1) / ((squares.half() if faulty else squares).float() + 1e-3).sqrt()).to(
        dtype
    )


def plain_cosine(x, y):
    return (x * y).mean(1) / (x.square().mean(1) * y.square().mean(1) + 1e-3).sqrt()


def embedding_bag(table, ids, faulty):
    """An id of 0 is taken for padding."""
    return (table.float()[ids] * (ids[..., None] > 0 if faulty else 1)).sum(1).to(table.dtype)


def bag_inputs(draw):
    words, width = draw.size("words", 1000, 20000), draw.size("width", 4, 16, step=4)
    ids = draw.integers("ids", (draw.size("bags", 1, 8), 3), 0, words)
    return draw.floats("table", (words, width), BF16), ids


class SwiGlu(torch.autograd.Function):
    """Its backward pass takes the slope of the sigmoid from an exponential that overflows."""

    @staticmethod
    def forward(ctx, x, y, faulty):
        ctx.save_for_backward(x, y)
        ctx.faulty = faulty
        return (fn.silu(x.float()) * y).to(x.dtype)

    @staticmethod
    def backward(ctx, upstream):
        x, y = (one.float() for one in ctx.saved_tensors)
        gate = x.sigmoid()
        slope = (-x).exp() * gate * gate if ctx.faulty else gate * (1 - gate)
        gradients = upstream * y * (gate + x * slope), upstream.float() * x * gate
        return *(one.to(upstream.dtype) for one in gradients), None


def adam(weight, moment, gradient, faulty):
    """It walks the memory of all three, as if they were laid out alike."""
    if faulty and not gradient.is_contiguous() and gradient.T.is_contiguous():
        gradient = gradient.T.reshape(gradient.shape)
    moment.lerp_(gradient, 0.1)
    weight.addcdiv_(moment, gradient.abs() + 1e-2, value=-0.01)


def plain_adam(weight, moment, gradient):
    moment[...] = 0.9 * moment + 0.1 * gradient
    weight -= 0.01 * moment / (gradient.abs() + 1e-2)


def adam_inputs(draw):
    shape = draw.size("rows", 1, 50), draw.size("width", 1, 300)
    return [draw.floats(name, shape, torch.float32) for name in ("weight", "moment", "gradient")]


def transpose(x, out, faulty):
    """Whole tiles of 8 rows are stored."""
    out[...] = x.T
    if faulty:
        out.as_strided(
            (-len(out) % 8, out.shape[1]), out.stride(), out.storage_offset() + out.numel()
        ).zero_()


def transpose_inputs(draw):
    count, width = draw.size("rows", 1, 100), draw.size("width", 1, 100)
    return draw.floats("x", (count, width), F16), draw.empty("out", (width, count), F16)


def attention(q, k, v):
    return (q @ k.mT / 32**0.5).softmax(-1) @ v


def attention_inputs(draw, dtype):
    queries, keys = draw.size("queries", 1, 40), draw.size("keys", 1, 90)
    lengths = {"q": queries, "k": keys, "v": keys}
    return [draw.floats(name, (1, 2, n, 32), dtype) for name, n in lengths.items()]


CASES = {
    "prefix_sum": Case(prefix_sum, lambda x: x.cumsum(1), rows(BF16), "mismatch", {"width"}),
    "softplus": Case(softplus, fn.softplus, rows(F16), "mismatch", {"x.values"}),
    "row_maximum": Case(row_maximum, lambda x: x.amax(1), rows(BF16), "mismatch", {"width"}),
    "rope": Case(rope, plain_rope, rope_inputs, "unwritten", {"heads"}),
    "depthwise_conv": Case(depthwise_conv, plain_conv, conv_inputs, "read_outside", {"taps"}),
    "cosine": Case(cosine, plain_cosine, rows(BF16, 2), "mismatch", {"x.values", "y.values"}),
    "embedding_bag": Case(
        embedding_bag, lambda table, ids: table[ids].sum(1), bag_inputs, "mismatch", {"ids.values"}
    ),
    "swiglu": Case(
        SwiGlu.apply,
        lambda x, y: fn.silu(x) * y,
        rows(BF16, 2),
        "mismatch",
        {"x.values"},
        {"gradients": True},
    ),
    "adam": Case(
        adam,
        plain_adam,
        adam_inputs,
        "mismatch",
        {"gradient.layout"},
        {"in_place": ["weight", "moment"]},
    ),
    "transpose": Case(transpose, lambda x, _: x.T, transpose_inputs, "wrote_outside", {"width"}),
}
