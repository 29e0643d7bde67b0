"""Faults that need a large offset, or another config. Without a GPU, set TRITON_INTERPRET=1."""

import functools

import pytest
import torch
import triton
import triton.language as tl

from precision_client.kernels import KernelError, check_kernel

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
HEAD = 16


@triton.jit
def copy_heads(x, out, rows, row_step, wide: tl.constexpr, head: tl.constexpr, block: tl.constexpr):
    at, columns = tl.program_id(0) * block + tl.arange(0, block)[:, None], tl.arange(0, head)[None]
    if wide:
        at = at.to(tl.int64)
    tl.store(out + at * head + columns, tl.load(x + at * row_step + columns, at < rows), at < rows)


def heads(x, wide):
    x = x if x.stride(1) == 1 else x.contiguous()
    out = x.new_empty(len(x), HEAD)
    copy_heads[(triton.cdiv(len(x), 4096),)](x, out, len(x), x.stride(0), wide, HEAD, 4096)
    return out


def check_heads(inputs, wide, **options):
    kernel = functools.partial(heads, wide=wide)
    return check_kernel(kernel, lambda x: x[:, :HEAD], inputs, device=DEVICE, **options)


def test_rows_that_lie_far_apart():
    def inputs(draw):
        return draw.floats("x", (draw.size("rows", 1, 40), 32), torch.float16)

    assert "far" in check_heads(inputs, wide=True).drawn["x.layout"]
    with pytest.raises(KernelError, match="layout of x is far"):
        check_heads(inputs, wide=False)


def test_a_huge_contiguous_tensor():
    def inputs(draw):
        return draw.integers("x", (draw.size("rows"), 4096), 1, 99, torch.int8)

    assert "huge" not in str(check_heads(inputs, wide=True, huge=True, trials=5))
    with pytest.raises(KernelError, match=r"over 2\^31 elements"):
        check_heads(inputs, wide=False, huge=True, trials=5)


def at_most_the_count(configs, arguments, **_):
    return [one for one in configs if one.kwargs["block"] <= max(arguments["count"], 64)]


@triton.autotune(
    [triton.Config({"block": block}) for block in (64, 32, 128)],
    key=["count"],
    prune_configs_by={"early_config_prune": at_most_the_count},
)
@triton.jit
def doubled(x, out, count, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + at, 2 * tl.load(x + at, at < count), at < count)


def check_doubling(grid, dtype=torch.float32, **options):
    def kernel(x):
        out = torch.empty(x.shape, dtype=x.dtype, device=x.device)
        doubled[functools.partial(grid, len(x))](x.contiguous(), out, len(x))
        assert doubled.best_config.kwargs["block"] <= max(len(x), 64)
        return out

    def inputs(draw):
        return draw.floats("x", draw.size("count", 1, 300), dtype)

    return check_kernel(kernel, lambda x: 2 * x, inputs, device=DEVICE, **options)


def test_each_config_of_an_autotuner():
    def fixed_grid(count, _):
        return (triton.cdiv(count, 64),)

    coverage = check_doubling(lambda count, meta: (triton.cdiv(count, meta["block"]),))
    assert sum("block=" in one for one in coverage.drawn["doubled.config"]) == 3
    with pytest.raises(KernelError, match=r"doubled\.config is 'block=32,") as found:
        check_doubling(fixed_grid)
    with pytest.raises(KernelError):
        check_doubling(fixed_grid, replay=found.value.replay)
    assert len(doubled.configs) == 3


def test_the_interpreter_s_bfloat16_is_doubted():
    with pytest.raises(KernelError) as found:
        check_doubling(lambda *_: (1,), torch.bfloat16)
    assert ("interpreter is itself unreliable" in str(found.value)) == (DEVICE == "cpu")
