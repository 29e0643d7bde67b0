import numpy as np
import pytest

from precision_client import InputError
from support.checks import broken, error_of, finding, report_of, result_of

pytestmark = pytest.mark.usefixtures("files")

SHAPE = (3, 37, 701)
STANDARDS = [
    "relative",
    "op_type",
    "op_type --op-type rand",
    "double_benchmark",
    "allclose --set max_mismatch_ratio=0.01",
    "torch",
    "exact",
    "ulp",
    "similarity --set pcc=0.9",
    "baseline_ratio",
    "mixed_tolerance",
    "mean_max_relative",
    "cann_bench",
]


def tensors(seed=1):
    random = np.random.default_rng(seed)
    golden = random.standard_normal(SHAPE) * 10.0 ** random.integers(-4, 2, SHAPE)
    noisy = (golden * (1 + size * random.standard_normal(SHAPE)) for size in (0.01, 0, 0.002))
    return [one.astype("f4") for one in noisy]


@pytest.mark.parametrize("standard", STANDARDS)
@pytest.mark.parametrize("mask_shape", [SHAPE, (701,), (3, 37, 1), (3, 1, 701), (37, 1)])
def test_hidden_positions_might_as_well_be_cut_out(standard, mask_shape):
    mask = np.random.default_rng(2).integers(0, 3, mask_shape) * 256
    visible = np.broadcast_to(mask != 0, SHAPE)
    whole = tensors()
    flags = ("--standard", *standard.split(), "--baseline")
    actual, golden, baseline = (one[visible] for one in whole)
    model = result_of(actual, golden, *flags, baseline)
    fills = (np.nan, 1e30, -np.inf)
    actual, golden, baseline = map(np.where, [visible] * 3, whole, np.float32(fills))
    result = result_of(actual, golden, *flags, baseline, "--mask", mask)
    assert int(result["hidden_count"]) == (~visible).sum()
    for field in ("verdict", "element_count", "mismatch_count", "nonfinite_count"):
        assert result.get(field) == model.get(field)
    for ours, theirs in zip(result["findings"], model["findings"], strict=True):
        assert (ours["rule"], ours["outcome"]) == (theirs["rule"], theirs["outcome"])
        for field in ("observed", "limit"):
            assert ours.get(field) == pytest.approx(theirs.get(field), rel=1e-3)


def test_what_is_hidden_raises_no_rows_scale_and_shows_in_no_diagnosis():
    actual, golden, _ = tensors()
    visible = np.arange(701) < 400

    def judge(fill):
        padded = (np.where(visible, one, np.float32(fill)) for one in (actual, golden))
        result = result_of(*padded, "--mask", visible, "--standard", "roundoff", expect=1)
        return result | {"inputs": None}

    assert judge(1e20) == judge(0) == judge(np.nan)


@pytest.mark.parametrize(
    "standard", ["allclose --set legacy=1", "op_type --op-type rand", "logits"]
)
def test_a_mask_that_leaves_nothing_never_passes(standard):
    _, golden, _ = tensors()
    flags = ("--mask", np.zeros(1, bool), "--standard", *standard.split())
    assert broken(result_of(golden, golden, *flags, expect=1)) == ["nothing_compared"]


def test_a_bad_mask_is_named_with_the_shapes():
    text = error_of("good.npy", "golden.npy", "--mask", np.ones(300, bool))
    assert "[300] does not broadcast to the output's [300, 500]" in text
    assert "bool or integers" in error_of("good.npy", "golden.npy", "--mask", np.zeros(500))


def test_one_mask_serves_a_container_and_several_go_by_name(way):
    bad, golden, visible = np.load("bad.npy"), np.load("golden.npy"), np.arange(500) < 496
    np.savez("actual.npz", x=bad, y=bad)
    np.savez("golden.npz", x=golden, y=golden)
    np.savez("masks.npz", y=visible)
    report_of("actual.npz", "golden.npz", "--mask", visible, *way, expect=0)
    report = report_of("actual.npz", "golden.npz", "--mask", "masks.npz", *way, expect=1)
    assert [broken(result) for result in report["results"]] == [["mismatches"], []]


def test_lengths_hide_the_padding_of_a_batch(client):
    _, golden, _ = tensors()
    actual = golden.copy()
    actual[1, 20:] = np.nan
    assert client.check(actual, golden, lengths=np.array([37, 20, 0]))
    assert client.check(
        actual.transpose(0, 2, 1), golden.transpose(0, 2, 1), lengths=[1, 20, 1], length_axis=-1
    )
    assert not client.check(actual, golden, lengths=[37, 21, 0])
    with pytest.raises(InputError, match=r"2 lengths along axis 1 do not fit the shape \[3, 37"):
        client.check(actual, golden, lengths=[1, 2])
    with pytest.raises(InputError, match="38 is not from 0 to 37"):
        client.check(actual, golden, lengths=[1, 2, 38])


def test_mean_max_relative_is_its_formula():
    actual, golden, _ = tensors()
    errors = abs(actual - golden) / (abs(golden) + np.float32(1e-7))
    result = result_of(actual, golden, "--standard", "mean_max_relative", expect=1)
    mean, most = finding(result, "mean_rel_error"), finding(result, "max_rel_error")
    assert (mean["limit"], most["limit"]) == (2**-13, 10 * 2**-13)
    assert (mean["observed"], most["observed"]) == pytest.approx(
        (errors.mean(), errors.max()), 1e-5
    )
