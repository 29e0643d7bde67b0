"""PyTorch's references, whose steps are seen."""

import pytest
import torch
import torch.nn.functional as fn

from precision_client.kernels import check_kernel

pytestmark = pytest.mark.usefixtures("engine")


def sequence(draw):
    return draw.floats("x", (draw.size("tokens"), draw.size("width")), torch.float32)


def test_an_intermediate_stays_within_the_limit():
    counts = []

    def distances(x):
        counts.append(len(x) ** 2 * x.shape[1])
        return (x[:, None] - x[None]).abs().sum((1, 2))

    coverage = check_kernel(distances, distances, sequence, max_elements=2**18)
    assert 2**16 < max(counts) <= 2**18
    assert max(coverage.drawn["tokens"]) > 256


def test_a_reference_that_loops_stops_growing():
    def looping(x):
        return torch.stack([2 * row for row in x])

    coverage = check_kernel(lambda x: 2 * x, looping, sequence)
    assert 2000 < max(coverage.drawn["tokens"]) < 10000
    assert max(coverage.drawn["width"]) == 2**17


def test_what_a_fused_operator_hides_counts_too():
    def attention(x):
        return fn.scaled_dot_product_attention(*[x[None, None]] * 3)

    def correlation(x):
        return fn.conv1d(x[:1, None], x[-1:, None], padding=x.shape[1])

    for function, size in ((attention, "tokens"), (correlation, "width")):
        options = {"max_elements": 2**18, "skip_values": ["offset"]}
        assert 128 < max(check_kernel(function, function, sequence, **options).drawn[size]) <= 512
