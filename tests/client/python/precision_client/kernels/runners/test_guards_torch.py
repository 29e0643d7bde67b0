"""The guards around tensors of PyTorch."""

import ctypes

import pytest
import torch

from precision_client.kernels import KernelError, check_kernel
from support.lurking import BF16, rows
from support.searches import finding

pytestmark = pytest.mark.usefixtures("engine")


@pytest.mark.parametrize(
    "make", [torch.empty_like, torch.zeros_like, torch.clone, lambda x: x.new_empty(x.shape)]
)
def test_a_kernel_s_own_buffers_are_guarded(make):
    def kernel(x):
        out = make(x.contiguous()).copy_(x)
        out.as_strided((1,), (1,), out.storage_offset() + out.numel()).zero_()
        return out

    with pytest.raises(KernelError, match=r"writes outside its bfloat16 \[1, 1\] buffer"):
        check_kernel(kernel, torch.clone, rows(BF16))


@pytest.mark.filterwarnings("ignore:An output with one or more elements was resized")
def test_buffers_may_be_resized_and_inputs_derived_shared_or_broadcast():
    def inputs(draw):
        x, y = rows(BF16, 2)(draw)
        return x.tril(), [y, y], x[:1].expand(x.shape)

    def kernel(x, pair, row):
        assert pair[0] is pair[1]
        return torch.addcmul(x, pair[0], row, out=x.new_empty(1))

    check_kernel(kernel, lambda x, pair, row: x + pair[1] * row, inputs)


@torch.library.custom_op("precision_tests::copy", mutates_args=())
def registered(x: torch.Tensor, stray: int) -> torch.Tensor:
    out = x.new_empty(x.shape).copy_(x)
    ctypes.memset(out.data_ptr() + out.nbytes, 0, stray)
    return out


def test_guards_reach_inside_a_registered_operator():
    check_kernel(lambda x: registered(x, 0), torch.clone, rows(BF16))
    assert finding(lambda x: registered(x, 2), torch.clone, rows(BF16)).kind == "wrote_outside"


def test_a_guarded_tensor_keeps_its_attributes_and_begins_its_storage():
    def inputs(draw):
        x = draw.floats("x", (3, draw.size("width", 1, 99)), BF16, layouts=["contiguous"])
        x.factor = 2
        return x

    def kernel(x):
        assert (x.storage_offset(), x.untyped_storage().data_ptr()) == (0, x.data_ptr())
        return x.factor * x

    assert not check_kernel(kernel, lambda x: x.factor * x, inputs).caveats


def test_what_could_not_be_guarded_is_said():
    class Packed(torch.Tensor):
        pass

    coverage = check_kernel(torch.sin, torch.sin, (torch.ones(9).as_subclass(Packed),))
    assert "was not guarded, as it is a Packed" in str(coverage)
