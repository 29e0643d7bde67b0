"""Evidence that an output is wrong fails it, unless a tolerance was stated."""

import numpy as np
import pytest

from support.checks import broken, causes, finding, result_of, warnings

pytestmark = pytest.mark.usefixtures("files")


def normal(*shape, seed=1):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def half(values):
    return values.astype("f2")


def settings(*texts):
    return [word for text in texts for word in ("--set", text)]


def sent_back(result):
    criteria = result["criteria"]
    stated = settings(*(f"{name}={value}" for name, value in criteria["params"].items()))
    return ["--standard", criteria["standard"], *stated]


def small_rows():
    """A golden whose first rows are small, and an output that has lost those."""
    golden = normal(64, 768)
    golden[:4] *= 2e-4
    return half(golden * (np.arange(64) >= 4)[:, None]), golden


def lost_beside_outliers():
    powers = np.exp(4 * normal(64, 768))
    golden = 1000 * powers / powers.sum(1, keepdims=True)
    return half(golden * (golden > 0.02)), golden


def hidden_logits():
    golden = normal(7, 4001)
    golden[:, 0] = 30
    return half(golden * (np.arange(4001) < 2000)), golden


def scaled(factor):
    return lambda: (factor * normal(40, 50), normal(40, 50))


# The standard, the tensors, the rule that they break, and a tolerance that makes it a warning.
CASES = [
    ("dtype_tolerance", small_rows, "small_values_lost", "atol=0.001"),
    ("allclose", small_rows, "small_values_lost", "atol=0.02"),
    ("op_type", small_rows, "small_values_lost", "t=2^-8"),
    ("mixed_tolerance", small_rows, "small_values_lost", "atol=2^-10"),
    ("similarity", small_rows, "small_values_lost", "cosine=0.99"),
    ("similarity", scaled(1.2), "scale_ignored", "cosine=0.99"),
    ("roundoff", lost_beside_outliers, "outliers_dominate", "max_units=12"),
    ("logits", hidden_logits, "unlikely_entries_differ", "mean_kl=0.002"),
]


@pytest.mark.parametrize(("standard", "tensors", "rule", "tolerance"), CASES)
def test_it_fails_until_a_tolerance_is_stated(standard, tensors, rule, tolerance):
    actual, golden = tensors()
    named = ("--standard", standard)
    assert warnings(result_of(golden.astype(actual.dtype), golden, *named, expect=0)) == []
    failed = result_of(actual, golden, *named, expect=1)
    assert broken(failed) == [rule]
    assert broken(result_of(actual, golden, *sent_back(failed), expect=1)) == [rule]
    for waiver in (tolerance, "evidence=0"):
        passed = result_of(actual, golden, *named, *settings(waiver), expect=0)
        assert warnings(passed) == [rule]
        result_of(actual, golden, *sent_back(passed), expect=0)


@pytest.mark.parametrize("waiver", ["legacy=1", "signal=0", "max_mismatch_ratio=0.1"])
def test_what_allows_small_values_to_be_lost(waiver):
    assert warnings(result_of(*small_rows(), *settings(waiver), expect=0)) == ["small_values_lost"]


@pytest.mark.parametrize("other", ["rtol=0.01", "max_mismatches=3", "equal_nan=1"])
def test_what_does_not(other):
    assert broken(result_of(*small_rows(), *settings(other), expect=1)) == ["small_values_lost"]


def test_an_unwritten_tail_of_a_softmax_is_placed(way):
    powers = np.exp(normal(8, 32000) / 4)
    golden = 4 * powers / powers.sum(1, keepdims=True)
    result = result_of(half(golden * (np.arange(32000) < 28000)), golden, *way, expect=1)
    lost = finding(result, "small_values_lost")
    assert "from [0, 28000] to [7, 31999]" in lost["note"]
    assert (lost["samples"][0]["actual"], causes(result)) == ("0", [])


@pytest.mark.parametrize("standard", ["op_type", "baseline_ratio"])
def test_only_a_sound_baseline_that_loses_the_same_values_excuses_it(standard):
    actual, golden = small_rows()
    flags = ("--standard", standard, "--baseline")
    assert "small_values_lost" in warnings(result_of(actual, golden, *flags, actual, expect=0))
    assert broken(result_of(actual, golden, *flags, half(golden), expect=1)) == [
        "small_values_lost"
    ]


def test_a_baseline_of_zeros_excuses_nothing():
    actual, golden = small_rows()
    result_of(actual, golden, "--standard", "op_type", "--baseline", 0 * actual, expect=1)


def test_dust_may_be_lost():
    golden = normal(64, 768)
    golden[:4] *= 1e-7
    result_of(golden * (np.arange(64) >= 4)[:, None], golden, expect=0)
    result_of(np.zeros((64, 768), "f4"), 1e-9 * normal(64, 768), expect=0)


def test_small_errors_beside_outliers_only_warn_and_a_baseline_excuses_the_rest():
    lost, golden = lost_beside_outliers()
    flags = ("--standard", "roundoff")
    noisy = half(golden * np.where(golden > 0.02, 1, 1 + 0.2 * np.sign(normal(64, 768, seed=2))))
    assert warnings(result_of(noisy, golden, *flags, expect=0)) == ["outliers_dominate"]
    assert "baseline would" in finding(result_of(lost, golden, *flags), "outliers_dominate")["note"]
    result_of(lost, golden, *flags, "--baseline", lost, expect=0)


def test_one_bad_element_of_a_baseline_does_not_pass_a_lost_output():
    golden = normal(100, 100)
    baseline = golden.copy()
    baseline[0, 0] += 5
    flags = ("--standard", "baseline_ratio", "--baseline", baseline)
    assert "signal" in broken(result_of(golden[::-1].copy(), golden, *flags, expect=1))
    result_of(golden[::-1].copy(), golden, *flags, *settings("factor=2"), expect=0)


@pytest.mark.parametrize("limit", [10.4, 10.5, 10.6])
def test_a_stated_limit_holds_whatever_its_value(limit):
    golden = normal(64, 768).astype("f8")
    words = ((golden * (1 + 40 * 2.0**-24)).astype("f4"), golden, "--standard", "roundoff")
    assert broken(result_of(*words, *settings(f"gain_units={limit}"))) == ["gain_units"]
    result_of(*words[:2], *sent_back(result_of(*words, expect=0)), expect=0)
