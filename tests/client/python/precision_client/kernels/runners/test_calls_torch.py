"""The code that runs is the kernel as its users run it, forwards and backwards."""

import itertools

import pytest
import torch

from precision_client.kernels import KernelError, check_kernel
from precision_client.kernels.runners import dispatch
from support.lurking import BF16, rows
from support.searches import finding

pytestmark = pytest.mark.usefixtures("engine")


def test_a_compiled_kernel_runs_compiled():
    def doubled(graph, _):
        return lambda *tensors: [2 * one for one in graph(*tensors)]

    with pytest.raises(KernelError):
        check_kernel(torch.compile(lambda x: x.sin(), backend=doubled), torch.sin, (torch.ones(9),))


def test_the_message_says_which_gradient_is_wrong():
    def kernel(x, y):
        return x * y.detach()

    with pytest.raises(
        KernelError, match="The gradient of y is wrong; the output and the gradient"
    ):
        check_kernel(kernel, torch.mul, rows(BF16, 2), gradients=True)
    check_kernel(kernel, torch.mul, rows(BF16, 2), gradients=["x"])


def test_a_compiled_kernel_stays_compiled_after_many_graphs():
    graphs = itertools.count()

    def backend(graph, _):
        factor = 2 if next(graphs) > 12 else 1
        return lambda *tensors: [factor * one for one in graph(*tensors)]

    kernel = torch.compile(lambda x: x.cos(), backend=backend, dynamic=False)
    with pytest.raises(KernelError):
        check_kernel(kernel, torch.cos, rows(BF16), time_limit=5)


def test_a_pytorch_that_cannot_both_guard_and_compile_compiles(monkeypatch):
    def doubled(graph, _):
        return lambda *tensors: [2 * one for one in graph(*tensors)]

    kernel = torch.compile(lambda x: x.tan(), backend=doubled)
    monkeypatch.setattr(dispatch, "stops_compiling", lambda: True)
    coverage = check_kernel(kernel, lambda x: 2 * x.tan(), (torch.ones(9),))
    assert "the buffers that it allocates were not guarded" in str(coverage)


def test_an_input_that_is_written_has_its_gradient_judged():
    def kernel(x, y):
        return x.mul_(y)

    def forgetful(x, y):
        return x.copy_(x.detach().clone() * y)

    options = {"in_place": ["x"], "gradients": True}
    check_kernel(kernel, torch.mul, rows(BF16, 2), **options)
    assert "gradient of x is wrong" in str(finding(forgetful, torch.mul, rows(BF16, 2), **options))


def test_upstream_gradients_use_every_bit_of_their_dtype():
    def kernel(x):
        x.register_hook(lambda gradient: gradient.half().float())
        return x.sum(1)

    finding(kernel, lambda x: x.sum(1), rows(torch.float32), gradients=True)
