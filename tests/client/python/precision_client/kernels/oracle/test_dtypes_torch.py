"""An output's dtype is the reference's."""

import pytest
import torch

from precision_client.kernels import check_kernel
from support.lurking import BF16, F16, rows
from support.searches import finding

pytestmark = pytest.mark.usefixtures("engine")


@pytest.mark.parametrize("dtype", [torch.float8_e5m2, torch.int32, torch.bool, F16], ids=str)
def test_a_narrower_dtype_or_another_kind_is_a_finding(dtype):
    found = finding(lambda x: x.exp2().to(dtype), torch.exp2, rows(BF16))
    assert found.kind == "wrong_dtype"
    assert "where the reference gives bfloat16" in str(found)
    assert ".to(dtype)" in str(found)


def test_a_wider_dtype_is_right_and_so_is_a_cast_that_the_reference_states():
    check_kernel(lambda x: x.float().sin(), torch.sin, rows(BF16))
    check_kernel(lambda x: x.sin().to(BF16), lambda x: x.sin().to(BF16), rows(torch.float32))


def test_a_reference_that_widens_does_not_let_the_kernel_narrow():
    check_kernel(torch.sin, lambda x: x.double().sin(), rows(F16))
    found = finding(lambda x: x.sin().half(), lambda x: x.double().sin(), rows(torch.float32))
    assert found.kind == "wrong_dtype"


def test_a_golden_of_zero_does_not_let_it_either():
    def kernel(x):
        return x.argmax(1).to(torch.int8 if x.shape[1] == 1 else torch.int64)

    assert finding(kernel, lambda x: x.argmax(1), rows(BF16)).kind == "wrong_dtype"
