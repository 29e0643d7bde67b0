import pytest
import torch
import torch.nn.functional as fn

from precision_client import InputError
from precision_client.kernels import KernelError, check_kernel
from support import operators
from support.lurking import CASES, rows

pytestmark = pytest.mark.usefixtures("engine")

BF16 = torch.bfloat16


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
@pytest.mark.parametrize("name", ["gelu", "sum", "var_mean", "softmax", "layer_norm", "argmax"])
def test_pytorch_s_own_operators_pass(name, dtype):
    assert operators.check(name, dtype).trials == 100


@pytest.mark.parametrize("dtype", operators.DTYPES, ids=str)
def test_fused_attention_and_its_gradients_pass(dtype):
    def inputs(draw):
        queries, keys = draw.size("queries", 1, 40), draw.size("keys", 1, 90)
        lengths = {"q": queries, "k": keys, "v": keys}
        return [draw.floats(name, (1, 2, n, 32), dtype) for name, n in lengths.items()]

    def plain(q, k, v):
        return (q @ k.mT / 32**0.5).softmax(-1) @ v

    options = {"gradients": True, "skip_values": ["offset"]}
    assert check_kernel(fn.scaled_dot_product_attention, plain, inputs, **options).unjudged < 10


def test_the_message_says_which_gradient_is_wrong():
    def kernel(x, y):
        return x * y.detach()

    with pytest.raises(
        KernelError, match="The gradient of y is wrong; the output and the gradient"
    ):
        check_kernel(kernel, torch.mul, rows(BF16, 2), gradients=True)
    check_kernel(kernel, torch.mul, rows(BF16, 2), gradients=["x"])


def test_a_narrow_accumulator_is_not_taken_for_noise():
    def kernel(x):
        return sum(part.sum(1) for part in x.split(4, 1))

    with pytest.raises(KernelError, match="width"):
        check_kernel(kernel, lambda x: x.sum(1), rows(BF16))


@pytest.mark.parametrize("make", [torch.empty_like, lambda x: x.new_empty(x.shape)])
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


def test_a_compiled_kernel_runs_compiled():
    def doubled(graph, _):
        return lambda *tensors: [2 * one for one in graph(*tensors)]

    with pytest.raises(KernelError):
        check_kernel(torch.compile(lambda x: x.sin(), backend=doubled), torch.sin, (torch.ones(9),))


def test_a_reference_with_narrow_weights_is_an_error():
    layer = torch.nn.Linear(8, 8, dtype=BF16)
    with pytest.raises(InputError, match="float64"):
        check_kernel(layer, layer, lambda draw: draw.floats("x", (4, 8), BF16))
