"""The scales that quantisers in use choose, and the same with a fault."""

import numpy as np
import pytest

from support.checks import broken, causes, result_of, warnings

pytestmark = pytest.mark.usefixtures("files")

QUANTIZED = ("--standard", "quantized")
RANDOM = np.random.default_rng(1)
GOLDEN = (RANDOM.standard_normal((48, 256)) * 10 ** RANDOM.uniform(-1, 2, (48, 1))).astype("f4")
TOP = abs(GOLDEN).max(1, keepdims=True)


def int8(scales, golden=GOLDEN, limit=127):
    codes = np.rint(golden / scales).clip(-limit, limit).astype("i1")
    return codes, golden, "--scales", scales.astype("f4"), *QUANTIZED


def test_scales_are_judged_with_zero_points():
    low = GOLDEN.min(1, keepdims=True)

    def affine(factor):
        scales = factor * (GOLDEN.max(1, keepdims=True) - low) / 255
        zeros = np.rint(-low / scales)
        codes = np.rint(GOLDEN / scales + zeros).clip(0, 255).astype("u1")
        return codes, GOLDEN, "--scales", scales, "--zero-points", zeros.astype("u1"), *QUANTIZED

    assert warnings(result_of(*affine(1), expect=0)) == []
    assert broken(result_of(*affine(17), expect=1)) == ["scales"]


@pytest.mark.parametrize(("factor", "warned"), [(1, False), (0.8, True), (2, True)])
def test_a_float_scale_that_fits_loosely_warns(factor, warned):
    assert warnings(result_of(*int8(factor * TOP / 127), expect=0)) == ["scales_loose"] * warned


def test_a_floor_excuses_only_the_least_scale():
    quiet = GOLDEN * np.where(np.arange(48) < 4, 1e-9, 1)[:, None].astype("f4")
    scales = np.maximum(abs(quiet).max(1, keepdims=True) / 127, 1e-5)
    assert warnings(result_of(*int8(scales, quiet), expect=0)) == []
    scales[1] = 1
    assert broken(result_of(*int8(scales, quiet), expect=1)) == ["scales"]


def test_a_clamp_below_the_largest_code_is_stated():
    clamped = (*int8(TOP / 100, limit=64), "--set", "dynamic=0")
    result_of(*clamped, expect=1)
    result_of(*clamped, "--set", "max_code=64", expect=0)


def test_stochastic_rounding_has_no_bias():
    golden = GOLDEN / TOP
    flags = ("--dtype", "int8", "--global-scale", 1 / 7, "--set", "dynamic=0", *QUANTIZED)
    fair = np.floor(7 * golden + np.random.default_rng(2).random(golden.shape)).astype("i1")
    result_of(fair, golden, *flags, expect=1)
    flags += ("--set", "stochastic=1")
    assert warnings(result_of(fair, golden, *flags, expect=0)) == []
    floored = result_of(np.floor(7 * golden).astype("i1"), golden, *flags, expect=1)
    assert broken(floored) == ["rounding_bias"]
    nearest = result_of(np.rint(7 * golden).astype("i1"), golden, *flags, expect=1)
    assert broken(nearest) == ["rounded_to_nearest"]


def test_a_nan_excuses_its_own_block_alone():
    codes, golden, _, scales, *flags = int8(TOP / 127, GOLDEN.copy())
    golden[3, 5], scales[3], codes[3] = np.nan, np.nan, 0
    flags += ["--set", "equal_nan=1"]
    result_of(codes, golden, "--scales", scales, *flags, expect=0)
    scales[4] = np.nan
    result_of(codes, golden, "--scales", scales, *flags, expect=1)


def test_zero_and_saturated_codes_are_called_so():
    codes, *rest = int8(TOP / 127)
    assert "unwritten" in causes(result_of(0 * codes, *rest, expect=1))
    assert "saturated" in causes(result_of(codes.clip(-90, 90), *rest, expect=1))
