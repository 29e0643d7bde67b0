"""Both sides of the rules that keep a wrong output from passing in silence."""

import json

import numpy as np
import pytest

from support.checks import broken, causes, error_of, finding, report_of, result_of, saved, warnings
from support.programs import cli

pytestmark = pytest.mark.usefixtures("files")

ROUNDOFF = ("--standard", "roundoff")
LAYERS = ("--standard", "layers")
LOGITS = ("--standard", "logits")


def normal(*shape, seed=1):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def half(values):
    return values.astype("f2")


def softmax(scores):
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def test_a_massive_activation_does_not_hide_its_row():
    golden = normal(9, 771) / 4
    golden[4, 7] = 990
    golden[4, 8:] /= 8
    lost = half(golden)
    lost[4, 8:] = 0
    assert warnings(result_of(half(golden), golden, *ROUNDOFF, expect=0)) == []
    assert broken(result_of(lost, golden, *ROUNDOFF, expect=1)) == ["outliers_dominate"]
    result_of(lost, golden, "--baseline", half(golden), *ROUNDOFF, expect=1)


@pytest.mark.parametrize("fill", [6e4, -6e4])
def test_a_fill_of_either_sign_hides_nothing(fill):
    golden = np.where(np.tri(70, 130, 5), normal(70, 130), fill).astype("f4")
    result_of(half(golden), golden, *ROUNDOFF, expect=0)
    result_of(half(np.where(golden == fill, fill, 0)), golden, *ROUNDOFF, expect=1)


@pytest.mark.parametrize("seed", range(3))
def test_a_float32_softmax_may_share_one_rounded_normaliser(seed):
    golden = softmax(3 * normal(2, 50257, seed=seed).astype("f8"))
    result_of((golden * (1 + 2e-6)).astype("f4"), golden, *ROUNDOFF, expect=0)
    wrong = result_of((golden * 0.43).astype("f4"), golden, *ROUNDOFF, expect=1)
    assert "compute_bits" not in finding(wrong, "rms_units")["note"]


def test_a_golden_of_zeros_asks_for_atol():
    dust, zeros = normal(33, 65) * 1e-8, np.zeros((33, 65), "f4")
    assert "atol" in finding(result_of(dust, zeros, *ROUNDOFF, expect=1), "rms_units")["note"]
    result_of(dust, zeros, *ROUNDOFF, "--set", "atol=1e-6", expect=0)
    result_of(dust * 1e3, zeros, *ROUNDOFF, "--set", "atol=1e-6", expect=1)


def test_noise_raises_the_unit_of_its_own_elements(way):
    golden, sigma = normal(37, 91) * 1e-3, np.zeros((37, 1), "f4")
    sigma[:5] = 2e-5
    flags = ("--noise", sigma, *ROUNDOFF, *way)
    noisy = golden + sigma * normal(37, 91, seed=2)
    result_of(noisy, golden, *ROUNDOFF, *way, expect=1)
    assert warnings(result_of(noisy, golden, *flags, expect=0)) == []
    result_of(golden + sigma[::-1] * normal(37, 91, seed=2), golden, *flags, expect=1)
    drowned = result_of(noisy, golden, "--noise", sigma + 1, *ROUNDOFF, *way, expect=0)
    assert warnings(drowned) == ["zeros_would_pass"]


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_noise_is_finite_and_not_negative(bad):
    golden = normal(4, 5)
    assert "noise" in error_of(golden, golden, "--noise", np.float32([0, 0, bad, 0, 0]), *ROUNDOFF)


def test_noise_is_refused_where_it_would_be_ignored():
    golden = normal(4, 5)
    assert "roundoff" in error_of(golden, golden, "--noise", abs(golden), "--standard", "allclose")


@pytest.mark.parametrize("standard", [ROUNDOFF, LAYERS, LOGITS])
def test_a_poor_baseline_raises_no_limit(standard):
    golden = 4 * normal(41, 333)
    result_of(half(0 * golden), golden, "--baseline", half(0.45 * golden), *standard, expect=1)
    spoilt = half(golden)
    spoilt[3, 3] = 5000
    noisy = half(golden * (1 + 0.15 * normal(41, 333, seed=2)))
    result_of(noisy, golden, "--baseline", spoilt, *standard, expect=1)
    result_of(half(golden), golden, "--baseline", spoilt, *standard, expect=0)


@pytest.mark.parametrize("standard", ["roundoff", "logits", "baseline_ratio", "double_benchmark"])
def test_an_output_is_no_baseline_for_itself(standard):
    golden = 4 * normal(41, 333)
    flags = ("--standard", standard, "--baseline")
    noisy = half(golden * (1 + 0.05 * normal(41, 333, seed=2)))
    assert "baseline_is_actual" in warnings(result_of(noisy, golden, *flags, noisy, expect=0))
    assert warnings(result_of(half(golden), golden, *flags, half(golden), expect=0)) == []


def test_a_nan_that_the_baseline_excuses_is_told():
    golden = normal(41, 333)
    actual = half(golden)
    actual[1, 2] = np.nan
    assert warnings(result_of(actual, golden, "--baseline", actual)) == ["baseline_wrong_too"]


def test_a_golden_that_hardly_varies_warns():
    flat = 1 + normal(21, 77) * 1e-4
    assert warnings(result_of(half(flat), flat, expect=0)) == ["constant_would_pass"]
    for golden in (1 + normal(21, 77) * 0.1, np.ones((21, 77), "f4")):
        assert warnings(result_of(half(golden), golden, expect=0)) == []


def test_a_gradient_that_is_zero_but_at_its_targets_fails():
    targets = np.eye(29, 5003, dtype="f4")
    golden = softmax(normal(29, 5003) / 4) - targets
    assert warnings(result_of(half(golden), golden, expect=0)) == []
    assert broken(result_of(half(golden * targets), golden, expect=1)) == ["small_values_lost"]


def test_logits_that_softmax_hides_fail():
    golden = normal(7, 4001)
    golden[:, 0] = 30
    lost = half(golden * (np.arange(4001) < 2000))
    assert warnings(result_of(half(golden), golden, *LOGITS, expect=0)) == []
    assert broken(result_of(lost, golden, *LOGITS, expect=1)) == ["unlikely_entries_differ"]


def test_few_random_numbers_warn():
    for count, expected in ((9, ["few_samples"]), (900, [])):
        result = result_of(normal(count), normal(count, seed=2), "--op-type", "rand", expect=0)
        assert warnings(result) == expected


def test_layers_see_two_lost_tokens_and_an_empty_map():
    golden = {"in": normal(4096, 40), "out": normal(4096, 40, seed=2)}
    golden["map"] = (normal(512, 64) > 2).astype("i4")
    np.savez("golden.npz", **golden)
    port = {name: half(golden[name]) for name in ("in", "out")}
    port["map"] = golden["map"]

    def divergence(**changes):
        np.savez("port.npz", **port | changes)
        return report_of("port.npz", "golden.npz", *LAYERS).get("divergence", {}).get("output")

    assert divergence() is None
    assert divergence(out=port["out"] * (np.arange(4096) % 2048 != 77)[:, None]) == "out"
    assert divergence(map=0 * golden["map"]) == "map"


def test_a_misspelt_name_in_the_order_is_an_error(files):
    np.savez("dump.npz", first=normal(9), second=normal(9))
    (files / "order.txt").write_text("frist\nsecond\n")
    assert "frist" in error_of("dump.npz", "dump.npz", *LAYERS, "--order", "order.txt")


def test_topk_takes_an_argmax_with_keepdim_and_warns_of_order():
    scores, topk = normal(64, 100), ("--standard", "topk")
    result_of(scores.argmax(1), scores.argmax(1, keepdims=True), *topk, expect=0)
    result_of(np.zeros(64, "i8"), scores.argmax(1, keepdims=True), *topk, expect=1)
    order = np.argsort(-scores)
    assert warnings(result_of(order[:, ::-1].copy(), scores, *topk)) == ["order_ignored"]
    assert warnings(result_of(order[:, ::-1].copy(), order, *topk)) == ["order_ignored"]
    assert warnings(result_of(order, order.copy(), *topk, expect=0)) == []


def test_a_lone_mask_under_another_name_is_an_error():
    golden = {"y": normal(5, 9), "z": normal(5, 9)}
    np.savez("outputs.npz", **golden)
    np.savez("masks.npz", yy=np.arange(9) < 4)
    assert "yy" in error_of("outputs.npz", "outputs.npz", "--mask", "masks.npz")


def test_a_nan_that_arithmetic_made_is_not_called_unwritten():
    golden = normal(50, 70)
    actual = golden.copy()
    with np.errstate(invalid="ignore"):
        actual[20:30] = np.full(70, np.inf, "f4") - np.inf
    result = result_of(actual, golden, *ROUNDOFF, expect=1)
    assert broken(result) == ["nonfinite"]
    assert "unwritten" not in causes(result)


def test_rows_may_share_as_much_error_as_the_baseline_s_do():
    golden = normal(16, 2000)
    signs = np.resize([1, -1], (16, 1))
    baseline = half(golden * (1 + signs * 3 * 2.0**-11))
    leaning = half(golden * (1 + (signs * 3 + 1.2) * 2.0**-11))
    result_of(leaning, golden, "--baseline", baseline, *ROUNDOFF, expect=0)
    scaled = half(golden * (1 + 1.2 * 2.0**-11))
    assert "gain_units" in broken(result_of(scaled, golden, "--baseline", half(golden), *ROUNDOFF))


def test_a_manifest_names_its_noise(files):
    golden = normal(9, 40)
    case = {"actual": saved(golden * 1.001), "golden": saved(golden), "standard": "roundoff"}
    for more, expect in (({}, 1), ({"noise": saved(abs(golden) / 500)}, 0)):
        (files / "cases.jsonl").write_text(json.dumps(case | more))
        cli("check", "--manifest", "cases.jsonl", expect=expect)
