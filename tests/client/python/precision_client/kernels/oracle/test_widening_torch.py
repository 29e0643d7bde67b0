"""The golden is float64, however the reference is written."""

import pytest
import torch
import torch.nn.functional as fn

from precision_client.kernels import check_kernel
from support.lurking import BF16, F16, rows
from support.searches import finding

pytestmark = pytest.mark.usefixtures("engine")


def test_a_perfect_kernel_passes_a_reference_that_calls_float():
    def variance(x):
        return x.float().square().mean(1) - x.float().mean(1).square()

    def inputs(draw):
        return draw.floats("x", (8, draw.size("width", 2, 500)), torch.float64)

    check_kernel(lambda x: x.var(1, correction=0), variance, inputs)


@pytest.mark.parametrize("dtype", [torch.float32, BF16], ids=str)
def test_a_module_s_weights_are_widened_for_the_call_alone(dtype):
    torch.manual_seed(0)
    layer = torch.nn.Linear(64, 48, dtype=dtype)

    def inputs(draw):
        return draw.floats("x", (draw.size("rows", 1, 20), 64), dtype)

    assert not check_kernel(layer, layer, inputs).caveats
    finding(lambda x: fn.linear(x, layer.weight), layer, inputs)
    assert (layer.weight.dtype, torch.get_default_dtype()) == (dtype, torch.float32)


def test_a_cast_to_16_bits_is_meant():
    def residual(x):
        return x.float() - x.to(BF16).float()

    inputs = (torch.linspace(1, 2, 999),)
    check_kernel(residual, residual, inputs)
    finding(torch.zeros_like, residual, inputs)


def test_sums_of_integers_have_no_noise():
    def inputs(draw):
        return [draw.integers(name, (16, 16), -128, 128, torch.int8) for name in "ab"]

    def plain(a, b):
        return (a.float() @ b.float()).int()

    check_kernel(lambda a, b: a.int() @ b.int(), plain, inputs)
    finding(lambda a, b: a.int() @ b.int() + 1, plain, inputs)


def test_tf32_is_off_for_the_reference_and_as_it_was_for_the_kernel(monkeypatch):
    monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", True)
    switches = {"kernel": set(), "reference": set()}

    def noting(who):
        def function(x):
            switches[who] |= {
                torch.backends.cudnn.allow_tf32,
                torch.backends.cuda.matmul.allow_tf32,
            }
            return x.cumsum(1)

        return function

    check_kernel(noting("kernel"), noting("reference"), rows(F16), trials=20)
    assert switches == {"kernel": {True}, "reference": {False}}
