"""The backward pass has inputs and modes of its own."""

import pytest
import torch

from precision_client.kernels import check_kernel, memory
from support.searches import finding

pytestmark = pytest.mark.usefixtures("engine")


def weighted(draw):
    shape = draw.size("rows", 1, 9), draw.size("width", 1, 40)
    return draw.floats("x", shape, torch.float32), draw.floats("w", shape[1], torch.float32)


def scaling(backward):
    """`backward` gets the upstream gradient and the context, and gives the one to go on with."""

    class Scale(torch.autograd.Function):
        @staticmethod
        def forward(context, x, w):
            context.save_for_backward(x, w)
            return x * w

        @staticmethod
        def backward(context, dy):
            (x, w), dy = context.saved_tensors, backward(dy, context)
            return dy * w, (dy * x).sum(0)

    return Scale.apply


def as_if_dense(dy, _):
    return dy.as_strided(dy.shape, (dy.shape[1], 1))


def negated_twice(dy, _):
    return -dy.neg_()


@pytest.mark.parametrize(
    ("backward", "needs"),
    [
        (as_if_dense, "upstream.layout"),
        (lambda dy, _: dy * (2 if (dy == 1).all() else 1), "upstream.values"),
        (lambda dy, context: dy * context.needs_input_grad[1], "w.gradient"),
        (lambda dy, context: dy * context.needs_input_grad[0], "x.gradient"),
    ],
)
def test_a_fault_is_found_with_its_condition(backward, needs):
    assert finding(scaling(backward), torch.mul, weighted, gradients=True).depends_on == (needs,)


def test_a_right_one_passes_and_what_is_stated_is_kept():
    coverage = check_kernel(scaling(lambda dy, _: dy), torch.mul, weighted, gradients=True)
    assert {"broadcast", "far", "stepped"} < set(coverage.drawn["upstream.layout"])
    check_kernel(scaling(as_if_dense), torch.mul, weighted, gradients=True, layouts=["contiguous"])


def test_writing_the_upstream_gradient_must_be_stated():
    found = finding(scaling(negated_twice), torch.mul, weighted, gradients=True)
    assert found.kind == "changed_input"
    assert 'in_place=["upstream"]' in str(found)
    options = {"gradients": True, "in_place": ["upstream"]}
    assert not check_kernel(scaling(negated_twice), torch.mul, weighted, **options).refused


def test_the_path_with_no_gradients_is_tried():
    def kernel(x, w):
        return x * w * (1 if torch.is_grad_enabled() else 2)

    found = finding(kernel, torch.mul, weighted, gradients=True)
    assert "when x needs no gradient and w needs no gradient" in str(found)


def test_a_cache_that_heeds_versions_is_right_and_one_that_does_not_is_stale():
    def caching(key):
        def kernel(x, w):
            return x * vars(w).setdefault(key(w), w.clone())

        return kernel

    check_kernel(caching(lambda w: f"copy {w._version}"), torch.mul, weighted)
    assert finding(caching(lambda _: "copy"), torch.mul, weighted).kind == "stale"


def test_a_huge_trial_has_a_backward_pass(monkeypatch):
    end = 1 << 23
    monkeypatch.setattr(memory, "INT32_END", end)

    def inputs(draw):
        return draw.floats("x", (draw.size("rows"), 8), torch.half), draw.floats("w", 8, torch.half)

    def cut(dy, _):
        return dy * (torch.arange(len(dy)) * 8 < end)[:, None]

    options = {"gradients": True, "huge": True, "trials": 3}
    assert check_kernel(torch.mul, torch.mul, inputs, **options).trials == 4
    assert "@huge=rows" in finding(scaling(cut), torch.mul, inputs, **options).replay


def test_two_upstream_gradients_have_layouts_of_their_own():
    class Both(torch.autograd.Function):
        @staticmethod
        def forward(_, x, w):
            return x + w, x - w

        @staticmethod
        def backward(_, first, second):
            second = second.as_strided(first.shape, first.stride())
            return first + second, (first - second).sum(0)

    found = finding(Both.apply, lambda x, w: (x + w, x - w), weighted, gradients=True)
    assert "upstream.layout" in found.depends_on


def test_a_kernel_may_insist_on_gradients():
    def kernel(x, w):
        x.register_hook(lambda gradient: gradient)
        return x * w

    assert 'skip_values=["frozen"]' in str(finding(kernel, torch.mul, weighted, gradients=True))
    check_kernel(kernel, torch.mul, weighted, gradients=True, skip_values=["frozen"])
