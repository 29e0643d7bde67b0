"""The error that a right PyTorch kernel may have, and a wrong one may not."""

import contextlib
import functools

import pytest
import torch

from precision_client.kernels import KernelError, check_kernel
from support.lurking import BF16, rows
from support.searches import finding

pytestmark = pytest.mark.usefixtures("engine")


def test_a_narrow_accumulator_is_not_taken_for_noise():
    def kernel(x):
        return sum(part.sum(1) for part in x.split(4, 1))

    with pytest.raises(KernelError, match="width"):
        check_kernel(kernel, lambda x: x.sum(1), rows(BF16))


def test_steps_that_no_narrow_input_reaches_are_held_to_float32():
    def rotated(x, positions, dtype=torch.float32):
        angles = positions.to(dtype).float()[:, None] * 0.9 ** torch.arange(x.shape[1])
        return (x * angles.cos()).to(x.dtype)

    def inputs(draw):
        tokens = draw.size("tokens", 1, 30)
        return draw.floats("x", (tokens, 64), BF16), draw.integers("positions", tokens, 0, 4096)

    check_kernel(rotated, rotated, inputs)
    finding(functools.partial(rotated, dtype=BF16), rotated, inputs)


def test_a_narrow_gradient_does_not_loosen_float32_state():
    def update(moment, gradient, decay=0.999):
        moment.mul_(decay).add_(gradient.square(), alpha=0.001)

    def inputs(draw):
        count = draw.size("count", 1, 500)
        return draw.floats("moment", count, torch.float32), draw.floats("g", count, BF16, -9, 9)

    check_kernel(lambda moment, g: update(moment, g.float()), update, inputs, in_place=["moment"])
    finding(functools.partial(update, decay=1), update, inputs, in_place=["moment"])


def test_a_float32_output_may_err_only_as_the_reference_s_own_steps_do():
    def inputs(draw):
        return [draw.floats(name, (draw.size(f"{name}s", 2, 40), 64), BF16) for name in "xw"]

    def wide(x, w):
        return (x.float() @ w.float().T).logsumexp(1)

    def narrow(x, w):
        return (x @ w.T).float().logsumexp(1)

    check_kernel(narrow, narrow, inputs)
    check_kernel(wide, narrow, inputs)
    finding(narrow, wide, inputs)
    check_kernel(wide, wide, inputs)
    finding(lambda x, w: 1.002 * wide(x, w), wide, inputs)


@pytest.mark.parametrize("gate", [lambda x: x.softmax(1), torch.sigmoid])
def test_saturation_makes_a_tie(gate):
    def inputs(draw):
        return draw.floats("x", (draw.size("tokens", 1, 30), 16), torch.float32)

    check_kernel(lambda x: x.topk(2).indices, lambda x: gate(x).topk(2).indices, inputs)
    finding(lambda x: x.topk(3).indices[:, ::2], lambda x: gate(x).topk(2).indices, inputs)


@pytest.mark.parametrize(("slope", "is_right"), [(0, True), (0.5, True), (1, True), (2, False)])
def test_at_a_kink_any_gradient_between_the_two_sides_is_right(slope, is_right):
    def kernel(x):
        return x * torch.where(x == 0, slope, x > 0).to(x.dtype)

    with contextlib.nullcontext() if is_right else pytest.raises(KernelError, match="gradient"):
        check_kernel(kernel, torch.relu, rows(BF16), gradients=True)


def test_rows_of_a_gradient_do_not_share_their_noise():
    def inputs(draw):
        x = draw.floats("x", (9, 64), BF16, -4, 4)
        return x, torch.tensor([1e4] * 8 + [1], dtype=BF16)[:, None]

    def plain(x, scale):
        return (x.sin() + x.cos()).cumsum(1) * scale

    def kernel(x, scale):
        return plain(torch.cat([x[:8], x[8:].detach()]), scale)

    check_kernel(plain, plain, inputs, gradients=["x"])
    finding(kernel, plain, inputs, gradients=["x"])


def test_a_golden_that_is_only_dust_needs_no_control():
    def both(x):
        return x, (x - x.mean(1, True)).sum(1)

    check_kernel(both, both, rows(torch.float32))
    finding(lambda x: (x, 1 + both(x)[1]), both, rows(torch.float32))
