"""precision_client.testing.assert_close against PyTorch's own, on generated inputs."""

import inspect
import random

import numpy as np
import pytest
import torch

from precision_client.testing import assert_close

pytestmark = [pytest.mark.usefixtures("engine"), pytest.mark.filterwarnings("ignore::UserWarning")]

DTYPES = [
    "float16",
    "bfloat16",
    "float32",
    "float64",
    "complex64",
    "complex128",
    "int8",
    "int64",
    "uint8",
    "bool",
]


def outcome(function, *tensors, **options):
    try:
        function(*tensors, **options)
    except (AssertionError, TypeError, ValueError) as error:
        return next(
            kind for kind in (AssertionError, TypeError, ValueError) if isinstance(error, kind)
        )
    return None


def tensors(draw):
    dtype = getattr(torch, draw.choice(DTYPES))
    shape = draw.choice([(), (0,), (1,), (7,), (3, 5)])
    wide = torch.complex128 if dtype.is_complex else torch.float64
    expected = torch.randn(shape, dtype=wide) * 10 ** draw.uniform(-7, 2)
    if draw.random() < 0.15 and (dtype.is_floating_point or dtype.is_complex):
        expected.view(-1)[:1] = draw.choice([torch.nan, torch.inf, -torch.inf])
    actual = expected + torch.randn(shape, dtype=wide) * expected.abs().nan_to_num(
        0, 0
    ) * 10 ** draw.uniform(-9, -1)
    actual, expected = actual.to(dtype), expected.to(dtype)
    change = draw.randrange(14)
    if change == 0 and not dtype.is_complex:
        expected = expected.to(draw.choice([torch.float16, torch.float32, torch.float64]))
    if change == 1:
        actual = actual[None]
    if change == 2 and actual.dim() == 2:
        actual = actual.T.contiguous().T
    if change == 3 and dtype != torch.bfloat16:
        return actual.numpy(), draw.choice([expected.numpy(), expected])
    if change == 4 and actual.numel() == 1:
        return actual.item(), draw.choice([expected.item(), 1, None, "1", expected])
    if change == 5 and actual.dim() == 2 and dtype == torch.float32:
        sparse = draw.choice([torch.Tensor.to_sparse, torch.Tensor.to_sparse_csr])
        return sparse(actual), draw.choice([sparse(expected), expected])
    if change == 6 and dtype == torch.float32:
        return torch.nn.Parameter(actual), expected
    if change == 7 and dtype.is_complex:
        return actual.conj(), expected.conj()
    return actual, expected


def inputs(draw):
    pairs = [tensors(draw) for _ in range(draw.choice([1, 1, 1, 2]))]
    actual, expected = zip(*pairs, strict=True)
    wrapping = draw.randrange(12)
    if len(pairs) == 1 and wrapping > 2:
        return pairs[0]
    if wrapping % 2:
        return dict(enumerate(actual)), dict(enumerate(expected, wrapping == 1))
    return [*actual, None], (*expected, None)[: None if wrapping else -1]


@pytest.mark.parametrize("seed", range(6))
def test_the_verdicts_are_pytorchs(seed):
    torch.manual_seed(seed)
    draw, seen = random.Random(seed), []
    for _ in range(1000):
        switches = ("allow_subclasses", "equal_nan", "check_dtype", "check_layout", "check_stride")
        options = {name: draw.random() < 0.5 for name in switches if draw.random() < 0.4}
        if draw.random() < 0.3:
            options |= {
                "rtol": draw.choice([0, 1e-6, 1e-2]),
                "atol": draw.choice([0, 1e-6, 1e-2, 1]),
            }
        pair = inputs(draw)
        try:
            theirs = outcome(torch.testing.assert_close, *pair, **options)
        except RuntimeError:  # PyTorch has no verdict on a bool against another number.
            continue
        ours = outcome(assert_close, *pair, **options)
        # With several faults, either may be named.
        assert ours == theirs or (ours and theirs and isinstance(pair[0], (list, dict))), (
            pair,
            options,
        )
        seen.append(theirs)
    assert min(seen.count(None), seen.count(AssertionError)) > 200


def test_the_signature_and_the_message():
    def parameters(function):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()
        ]

    assert parameters(assert_close) == parameters(torch.testing.assert_close)
    golden = torch.randn(64, 100)
    actual = torch.where(torch.arange(100) < 96, golden, 0)
    with pytest.raises(AssertionError, match="likely cause: tail"):
        assert_close(actual, golden)
    with pytest.raises(AssertionError, match=r"^mine$"):
        assert_close(actual, golden, msg="mine")
    with pytest.raises(AssertionError, match=r"^THE DTYPES DIFFER"):
        assert_close(np.ones(2, "f4"), np.ones(2), msg=str.upper)
    with pytest.raises(ValueError, match="both"):
        assert_close(1, 1, rtol=0)
