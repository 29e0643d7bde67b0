"""Failures of roundoff that are the golden's fault, and those that only look so."""

import re

import numpy as np
import pytest

from support.checks import finding, result_of

pytestmark = pytest.mark.usefixtures("files")

RANDOM = np.random.default_rng(5)
VALUES = RANDOM.standard_normal((6, 40))


def note(actual, golden):
    return finding(result_of(actual, golden, "--standard", "roundoff", expect=1), "rms_units")[
        "note"
    ]


@pytest.mark.parametrize("count", [1, 4, 240])
@pytest.mark.parametrize(("decimals", "dtype"), [(4, "f4"), (4, "f8"), (2, "f4"), (3, "f8")])
def test_a_typed_golden_gets_the_atol_that_passes(count, decimals, dtype):
    actual = (0.2 * VALUES.ravel()[:count]).astype(dtype)
    golden = actual.round(decimals)
    said = note(actual, golden)
    assert f"only {decimals} decimals" in said or (count, decimals) == (1, 3)  # It ends in 0.
    (atol,) = re.findall(r"atol=\S+", said)
    result_of(actual, golden, "--standard", "roundoff", "--set", atol, expect=0)
    assert "decimals" not in note(actual + np.float32(0.3), golden)


def test_a_golden_that_is_zero_gives_no_scale():
    dust = (VALUES * 3e-8).astype("f4")
    assert "the golden is 0, which" in note(dust, 0 * VALUES)
    assert "0 but for rounding" in note(dust, VALUES[::-1] * 1e-16)
    golden = VALUES * (np.arange(6) != 2)[:, None]
    assert "0 in the whole row" in note((golden + dust).astype("f4"), golden)


def test_one_element_has_no_neighbours():
    said = note(np.float32([0.012341234]), np.float64([0.012345678]))
    assert "one element" in said
    assert "TF32" not in said
    noisy = result_of(
        np.float32([2.7]),
        np.float64([3.4]),
        "--standard",
        "roundoff",
        "--noise",
        np.float32([1e-6]),
    )
    assert "good bit" in finding(noisy, "rms_units")["note"]


def test_real_faults_are_not_laid_to_the_golden():
    assert "TF32" in note(VALUES.astype("f2").astype("f4"), VALUES)
    assert "no good bits" in note(VALUES[::-1].astype("f4"), VALUES)
    assert "good bits" in note((VALUES * 1.01e-8).astype("f4"), VALUES * 1e-8)
    whole = VALUES.round()
    assert "decimals" not in note((whole + 1e-3 * VALUES).astype("f4"), whole)
    assert "golden" not in note(VALUES.astype("f4"), VALUES * (np.arange(6) != 2)[:, None])
