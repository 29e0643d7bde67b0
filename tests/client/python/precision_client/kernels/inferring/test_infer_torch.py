"""What is inferred from an example of PyTorch's tensors."""

import pytest
import torch
import torch.nn.functional as fn
from torch import nn

from precision_client import InputError
from precision_client.kernels import check_kernel, like
from support.searches import finding, inferred, shapes_seen

pytestmark = pytest.mark.usefixtures("engine")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_attention_keeps_keys_and_values_together_though_pytorch_does_not_check():
    q = torch.randn(4, 4, 4, 4)
    shapes = shapes_seen(fn.scaled_dot_product_attention, like(q, q, q), trials=40)
    assert all(k[:3] == v[:3] and q[:2] == k[:2] for q, k, v in shapes)
    assert any(q[2] != k[2] for q, k, _ in shapes)


def test_a_filter_keeps_its_size_and_its_groups():
    def convolution(x, w):
        return fn.conv2d(x, w, groups=4)

    text = inferred(convolution, like(torch.randn(8, 32, 28, 28), torch.randn(64, 8, 3, 3)))
    assert '"x", (x_0, w_1 * 4, x_2, x_3)' in text
    assert '"w", (w_0, w_1, 3, 3)' in text
    assert '"w.shape[0]", step=4' in text


def test_a_meta_example_gives_its_shapes():
    model = nn.Sequential(nn.Conv2d(64, 4, 5), nn.MaxPool2d(4), nn.InstanceNorm2d(4))
    example = like(torch.empty(64, 64, 1 << 14, 1 << 14, device="meta"))
    assert "(input_0, 64, input_2, input_3)" in inferred(model, example)
    small = like(torch.empty(3, 777, device="meta"))
    assert finding(lambda x: x * (2 + (x.shape == (3, 777))), lambda x: 2 * x, small)


def test_tables_bound_their_indices_and_their_positions():
    class Embedding(nn.Module):
        def __init__(self):
            super().__init__()
            self.tokens, self.places = nn.Embedding(5000, 8), nn.Embedding(3000, 8)

        def forward(self, ids):
            return self.tokens(ids) + self.places(torch.arange(ids.shape[1]))

    text = inferred(Embedding(), like(torch.zeros(4, 16, dtype=torch.int64)))
    assert '"ids.shape[1]", high=3000)' in text
    assert "0, 5000, torch.int64)" in text


def test_the_example_is_left_as_it_was_and_its_attributes_are_kept():
    def kernel(x, shape):
        assert (x.is_packed, shape) == (True, tuple(x.shape))
        return x.mul_(2)

    x = torch.randn(4, 9, requires_grad=True)
    x.is_packed, before = True, x.tolist()
    coverage = check_kernel(
        kernel, lambda x, shape: x.mul_(2).view(shape), like(x, x.shape), in_place=["x"], trials=20
    )
    assert (coverage.refused, x.tolist(), x.requires_grad, x.grad) == (0, before, True, None)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("inputs", [like, lambda x: (x,)])
@pytest.mark.parametrize(
    "special",
    [
        lambda x: torch.quantize_per_tensor(x, 0.1, 0, torch.qint8),
        lambda x: torch.nested.nested_tensor([x, x[1:]], layout=torch.jagged),
        torch.Tensor.to_sparse,
    ],
)
def test_a_tensor_that_is_not_dense_is_refused(special, inputs):
    with pytest.raises(InputError, match='"x" is a sparse, nested or quantised tensor'):
        check_kernel(lambda x: x, lambda x: x, inputs(special(torch.randn(3, 4))))


def test_the_scores_within_a_fused_layer_limit_its_growth():
    model = nn.TransformerEncoderLayer(8, 2, 8, 0, batch_first=True).eval()
    coverage = check_kernel(model, model, like(torch.randn(2, 9, 8)), max_elements=1 << 16)
    assert 100 < max(coverage.drawn["src.shape[1]"]) < 200


def test_an_input_that_must_be_as_large_as_a_weight_still_varies():
    model, example = nn.LayerNorm((64, 256, 80)), torch.empty(16, 64, 256, 80, device="meta")
    coverage = check_kernel(model, model, like(example), trials=1, max_elements=1 << 20)
    assert "(input_0, 64, 256, 80)" in coverage.inferred
