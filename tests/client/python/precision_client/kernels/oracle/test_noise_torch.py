"""The error that a right PyTorch kernel may have, and a wrong one may not."""

import contextlib
import functools

import pytest
import torch
import torch.nn.functional as fn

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
    assert "compute_bits=8" in str(finding(narrow, wide, inputs))
    check_kernel(narrow, wide, inputs, compute_bits=8)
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


def linear_inputs(draw, dtype=BF16):
    x = draw.floats("x", (draw.size("tokens", 1, 40), 32), dtype)
    return x, draw.floats("w", (draw.size("classes", 2, 40), 32), dtype)


def test_the_casts_of_autocast_are_stated_ones():
    def scores(x, w):
        with torch.autocast("cpu", BF16):
            return fn.linear(x, w).float().logsumexp(1)

    inputs = functools.partial(linear_inputs, dtype=torch.float32)
    check_kernel(scores, scores, inputs, gradients=True)
    finding(lambda x, w: 1.1 * scores(x, w), scores, inputs)


def test_probabilities_that_underflow_float32_tie():
    def route(x, w):
        return fn.linear(x, w).float().softmax(1).topk(2)

    check_kernel(route, route, linear_inputs)
    finding(lambda x, w: (route(x, w)[0], route(x, w)[1].flip(1)), route, linear_inputs)


@pytest.mark.parametrize("seed", range(3))
def test_a_confident_row_of_cross_entropy_has_the_error_of_its_logarithm(seed):
    def loss(x, w, smoothing=0.0):
        logits = fn.linear(x, w).float()
        return fn.cross_entropy(logits, torch.arange(len(x)) % 2, label_smoothing=smoothing)

    options = {"gradients": True, "seed": seed}
    check_kernel(loss, loss, linear_inputs, **options)
    finding(functools.partial(loss, smoothing=0.01), loss, linear_inputs, **options)


def test_a_float32_gradient_may_have_the_rounding_of_the_output_that_it_comes_through():
    def inputs(draw):
        return rows(BF16)(draw)[0][:, :1].expand(-1, 64), draw.floats("w", 64, torch.float32)

    def plain(x, w):
        return (x.float().sin() * w).to(x.dtype)

    check_kernel(lambda x, w: (x.sin() * w).to(x.dtype), plain, inputs, gradients=["w"])
    finding(lambda x, w: plain(x, 1.1 * w - 0.1 * w.detach()), plain, inputs, gradients=["w"])


def test_terms_may_cancel_where_the_reference_s_do_and_not_elsewhere():
    def pair(draw):
        return draw.floats("x", 2, torch.float32, layouts=["contiguous"])

    def gelu(x):
        return x * (1 + (x / 2**0.5).erf()) / 2

    for seed in range(4):
        check_kernel(gelu, torch.nn.functional.gelu, pair, seed=seed)
    assert finding(lambda x: x.exp() * (x > -16), torch.exp, pair).depends_on == ("x.values",)


def test_the_slope_at_a_nan_is_free_and_the_others_are_not():
    def spoilt(draw):
        return draw.floats("x", (4, 40), torch.float32, nonfinite=True)

    def poisoning(x):
        return x.relu() + 0 * x.sum() - 0 * x.sum().detach()

    check_kernel(lambda x: x.clamp_min(0), torch.relu, spoilt, gradients=True)
    finding(poisoning, torch.relu, spoilt, gradients=True)


@pytest.mark.parametrize("error", [0, 0.1])
def test_a_gradient_that_an_upstream_of_ones_cancels_has_its_usual_noise(error):
    class Softmax(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(y := x.softmax(1))
            return y

        @staticmethod
        def backward(context, dy):
            (y,) = context.saved_tensors
            halves = sum(one.sum(1, True) for one in (dy * y).chunk(4, 1))
            return y * (dy - halves * (1 + error * bool((dy == 1).all())))

    def inputs(draw):
        return draw.floats("x", (32, 512), torch.bfloat16)

    options = {"gradients": True, "replay": "upstream.values=ones:0&@seed=55"}
    with pytest.raises(KernelError) if error else contextlib.nullcontext():
        assert check_kernel(Softmax.apply, lambda x: x.softmax(1), inputs, **options).trials
