"""precision_client.testing.assert_close against PyTorch's own, on generated inputs."""

import inspect
import random

import numpy as np
import pytest
import torch
from torch.testing._internal.logging_tensor import LoggingTensor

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

    assert parameters(assert_close)[:-1] == parameters(torch.testing.assert_close)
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


def jagged(values, offsets):
    return torch.nested.nested_tensor_from_jagged(values, offsets)


def unusual_pairs():
    x, offsets = torch.randn(9, 4), torch.tensor([0, 2, 2, 9])
    yield from ((jagged(y, offsets), jagged(x, offsets)) for y in (x.clone(), x + 0.01))
    yield jagged(x, offsets), jagged(x, torch.tensor([0, 3, 3, 9]))
    yield from ((LoggingTensor(y), LoggingTensor(x)) for y in (x.clone(), -x))
    yield LoggingTensor(x.T), x.T.clone()
    twice = torch.sparse_coo_tensor([[2, 0, 2]], [1.0, 5.0, 2.0], (4,))
    yield from ((twice, other) for other in (twice.clone(), twice.coalesce(), twice * 2))
    yield torch.eye(3).to_sparse(1), torch.eye(3).to_sparse(2)
    codes = x.to(torch.float8_e4m3fn)
    yield from ((codes, other) for other in (codes.clone(), (2 * x).to(codes.dtype)))
    for numbers in ([n / 7 for n in range(10_500)], list(range(10_500)), [True] * 10_500):
        yield numbers, list(numbers)
        yield numbers, [*numbers[:-1], type(numbers[0])(0)]
    rows = [[n, n / 3] for n in range(5_100)]
    yield from ((rows, [*rows[:-1], last]) for last in (rows[-1], [5_099, 0.0]))
    for keys in (("a", "*", "[*]"), ("a", "[*]", "*"), ("*", "a", "[*]"), ("", "?", "[?]")):
        for wrong in range(3):
            golden = {key: x.to(dtype) for key, dtype in zip(keys, UNLIKE, strict=False)}
            yield golden | {keys[wrong]: golden[keys[wrong]] * 1.005}, golden


UNLIKE = (torch.float64, torch.bfloat16, torch.float32)


@pytest.mark.parametrize("options", [{}, {"rtol": 0.1, "atol": 0.1}])
def test_so_are_those_on_unusual_inputs(options):
    torch.manual_seed(0)
    for pair in unusual_pairs():
        theirs = outcome(torch.testing.assert_close, *pair, **options)
        assert outcome(assert_close, *pair, **options) == theirs, str(pair)[:500]


def test_a_dtensor_is_gathered(tmp_path):
    from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh

    store = torch.distributed.FileStore(str(tmp_path / "store"), 1)
    torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
    try:
        x, mesh = torch.randn(5, 3), init_device_mesh("cpu", (1,))
        right, wrong = (distribute_tensor(one.clone(), mesh, [Shard(0)]) for one in (x, -x))
        assert_close(right, x)
        assert outcome(assert_close, wrong, right) is AssertionError
    finally:
        torch.distributed.destroy_process_group()


class Foreign:
    """An array of a library that speaks only DLPack."""

    def __init__(self, tensor):
        self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__


def test_any_dlpack_object_has_its_dtypes_tolerance():
    x = torch.randn(30, 7).bfloat16()
    assert_close(Foreign(x.T * 1.008), Foreign(x.T))
    assert_close(Foreign(x.clone()), x)
    for other in (x.float(), x * 1.1, x[1:]):
        assert outcome(assert_close, Foreign(x), Foreign(other)) is AssertionError


def test_it_takes_a_standard_and_our_other_keywords():
    golden = torch.randn(40, 130) * 1e-7
    assert_close(torch.zeros_like(golden), golden)
    assert outcome(assert_close, torch.zeros_like(golden), golden, standard="roundoff")
    narrow = {"standard": "roundoff", "check_dtype": False}
    assert_close(golden.bfloat16(), golden, **narrow)
    assert_close(golden.bfloat16(), golden.numpy(), **narrow)
    assert_close([golden + 1e-9, 3], [golden, 3], standard="roundoff", atol=2e-9)
    spoilt = golden.index_fill(0, torch.tensor([7]), torch.nan)
    assert_close(spoilt, golden, mask=~spoilt.isnan(), op="scale")
    assert outcome(assert_close, spoilt, golden, op="scale") is AssertionError


def test_only_its_own_switch_changes_its_standard(monkeypatch):
    golden = torch.randn(40, 130) * 1e-7
    zeros, near, loose = torch.zeros_like(golden), golden * (1 + 2**-22), {"rtol": 0.1, "atol": 0.1}
    monkeypatch.setenv("PRECISION_STANDARD", "roundoff")
    assert_close(zeros, golden)
    monkeypatch.setenv("PRECISION_DROP_IN_STANDARD", "roundoff")
    assert outcome(assert_close, zeros, golden) is AssertionError
    assert_close(zeros, golden, **loose)
    monkeypatch.setenv("PRECISION_DROP_IN_IGNORE_TOLERANCES", "1")
    assert outcome(assert_close, zeros, golden, **loose) is AssertionError
    assert_close(zeros, golden, standard="torch", **loose)
    assert_close(near, golden)
    assert outcome(assert_close, near, golden, rtol=0, atol=0) is AssertionError


def extremes(draw):
    """Two numbers near a limit of their dtype, and tolerances that just hold them or just fail."""
    dtype = getattr(torch, draw.choice([*DTYPES, "complex32", "int32", "int16"]))
    inexact = dtype.is_floating_point or dtype.is_complex
    most = (
        torch.finfo(dtype).max if inexact else 1 if dtype == torch.bool else torch.iinfo(dtype).max
    )
    size = most * draw.choice([1, 1, 0.3, 2**-7, 1 / most])

    def number(near=None):
        if near is not None and draw.random() < 0.6:
            return near + draw.choice([1, -2, near.real * 10 ** draw.uniform(-8, -1)])
        return complex(draw.uniform(-1, 1), draw.uniform(-1, 1) * dtype.is_complex) * size

    def tensor(value):
        real, imaginary = (min(max(part, -most), most) for part in (value.real, value.imag))
        if inexact:
            held = complex(real, imaginary) if dtype.is_complex else real
            return torch.tensor(
                [held], dtype=torch.complex128 if dtype.is_complex else torch.float64
            ).to(dtype)
        return torch.tensor([min(int(abs(real)) + draw.randrange(3), most)]).to(dtype)

    wanted = number()
    actual, expected = tensor(number(wanted)), tensor(wanted)
    one, other = (each.to(torch.complex128).item() / 4 for each in (actual, expected))
    margin = draw.choice([1 + draw.uniform(-3e-3, 3e-3), 0.5, 2])
    rtol, atol = draw.choice(
        [
            (0, min(4 * abs(one - other) * margin, 1e308)),
            (abs(one - other) / (abs(other) or 1) * margin, 0),
            (draw.choice([1e-9, 1, 3]), draw.choice([0, 0.5, 1e5])),
        ]
    )
    return actual, expected, draw.choice([{}, *[{"rtol": rtol, "atol": atol}] * 4])


@pytest.mark.parametrize("seed", range(3))
def test_and_those_at_the_limits_of_each_dtype(seed):
    draw, seen = random.Random(seed), []
    for _ in range(3000):
        *pair, options = extremes(draw)
        try:
            theirs = outcome(torch.testing.assert_close, *pair, **options)
        except RuntimeError:  # PyTorch refuses an atol that the dtype cannot hold.
            continue
        assert outcome(assert_close, *pair, **options) == theirs, (pair, options)
        seen.append(theirs)
    assert min(seen.count(None), seen.count(AssertionError)) > 500


@pytest.mark.parametrize("size", [2**24, 2**53, 2**63 - 9, 2**64, 10**30])
@pytest.mark.parametrize(("rtol", "atol"), [(0, 0), (0, 0.5), (0, 2), (1e-9, 0), (1e-18, 1)])
def test_and_those_on_pythons_large_integers(size, rtol, atol):
    options = {"rtol": rtol, "atol": atol, "check_dtype": False}
    for step in (0, 1, 2, 3, 9, size // 10**9, size // 10**8):
        for pair in (
            (size + step, size),
            ([size + step] * 70, [size] * 70),
            (size + step, float(size)),
        ):
            theirs = outcome(torch.testing.assert_close, *pair, **options)
            assert outcome(assert_close, *pair, **options) == theirs, pair


@pytest.mark.filterwarnings("ignore:overflow")
def test_numpys_arrays_are_promoted_as_pytorch_would():
    for dtype in ("f2", "f4"):
        pair = np.int64([2**24 + 1, 70_000]), np.array([2**24, 70_000]).astype("f8").astype(dtype)
        options = {"rtol": 0, "atol": 0, "check_dtype": False}
        assert outcome(assert_close, *pair, **options) == outcome(
            torch.testing.assert_close, *pair, **options
        )


def test_a_keyword_that_is_false_is_still_given():
    nan = torch.tensor([1, torch.nan])
    assert outcome(assert_close, nan, nan.clone(), standard="relative") is AssertionError
    assert_close(nan, nan.clone(), standard="relative", equal_nan=True)
    golden = torch.ones(5)
    assert outcome(assert_close, golden + 2**-22, golden, op_type=0) is AssertionError
