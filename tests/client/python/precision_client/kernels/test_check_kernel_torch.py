import functools

import pytest
import torch
import torch.nn.functional as fn

from precision_client.kernels import KernelError, check_kernel
from support import operators
from support.lurking import CASES, attention, attention_inputs

pytestmark = pytest.mark.usefixtures("engine")


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("name", CASES)
def test_a_lurking_fault_is_found_and_its_twin_passes(name, seed):
    case = CASES[name]

    def check(faulty, **how):
        def kernel(*tensors):
            return case.kernel(*tensors, faulty)

        return check_kernel(kernel, case.reference, case.inputs, seed=seed, **case.options, **how)

    assert not check(False).warnings
    with pytest.raises(KernelError) as found:
        check(True)
    assert found.value.kind == case.kind
    assert case.depends_on & set(found.value.depends_on)
    with pytest.raises(KernelError):
        check(True, replay=found.value.replay)


@pytest.mark.parametrize("dtype", operators.DTYPES, ids=str)
@pytest.mark.parametrize("name", operators.SAMPLE)
def test_pytorch_s_own_operators_pass(name, dtype):
    assert operators.check(name, dtype).trials > 90


@pytest.mark.parametrize("dtype", operators.DTYPES, ids=str)
def test_fused_attention_and_its_gradients_pass(dtype):
    inputs = functools.partial(attention_inputs, dtype=dtype)
    options = {"gradients": True, "skip_values": ["offset"]}
    assert check_kernel(fn.scaled_dot_product_attention, attention, inputs, **options).unjudged < 10


def test_fused_attention_passes_where_queries_and_keys_have_one_shape():
    def inputs(draw):
        return [draw.floats(name, (1, 1, 33, 80), torch.float32) for name in "qkv"]

    def plain(q, k, v):
        return (q @ k.mT / 80**0.5).softmax(-1) @ v

    options = {"gradients": True, "skip_values": ["offset"], "trials": 400}
    coverage = check_kernel(fn.scaled_dot_product_attention, plain, inputs, **options)
    assert "equal" in coverage.drawn["k.values"]
