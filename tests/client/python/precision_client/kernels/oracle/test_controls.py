"""A pass needs trials that zeros would have failed."""

import re

import numpy as np
import pytest

from precision_client import PrecisionWarning
from precision_client.kernels import InconclusiveError, check_kernel
from support.searches import double, finding, rows, softmax

pytestmark = pytest.mark.usefixtures("engine")


def test_a_tolerance_that_zeros_would_meet_is_no_pass():
    with pytest.raises(InconclusiveError, match=r"zeros for its output .* Lower the tolerance"):
        check_kernel(double, double, rows, standard="allclose", atol=50)
    check_kernel(double, double, rows, standard="allclose", atol=0.05)


def test_an_atol_is_blamed_under_roundoff_too():
    with pytest.raises(InconclusiveError, match="the tolerance is larger than the golden"):
        check_kernel(double, double, rows, atol=50)


def test_integers_that_rounding_decides_are_not_taken_for_an_overflow():
    def inputs(draw):
        return draw.floats("x", (draw.size("rows"), 64), np.float16, low=1000, high=1000.5)

    with pytest.raises(InconclusiveError, match="rounding may change each of its integers"):
        check_kernel(lambda x: 63 - x[:, ::-1].argmax(1), lambda x: x.argmax(1), inputs)


def test_each_output_needs_its_own_controls():
    def both(x):
        return {"large": x, "slight": x / 1024}

    with pytest.raises(InconclusiveError, match="its output slight"):
        check_kernel(both, both, rows, standard="allclose", atol=0.05)


def test_each_option_needs_its_own_controls():
    random = np.random.default_rng(1)

    def inputs(draw):
        return rows(draw), draw.choice("dropout", [0, 0.5])

    def plain(x, dropout):
        return x * (random.random(x.shape) >= dropout)

    with pytest.raises(
        InconclusiveError, match=r"when dropout is 0\.5, as the reference is random"
    ):
        check_kernel(lambda x, dropout: x * (not dropout), plain, inputs)


def test_a_golden_of_zero_needs_no_control():
    with pytest.warns(PrecisionWarning, match="the golden is always zero"):
        check_kernel(lambda x: x - x, lambda x: x - x, rows)


def test_the_error_that_a_pass_names_does_fail():
    coverage = check_kernel(softmax, softmax, rows)
    assert re.search(r"an error of [\d.]+% in any row would have failed", str(coverage))
    assert 2**-11 < coverage.sharpness < 0.02

    def kernel(x):
        out = softmax(x)
        out[-1] *= 1 - coverage.sharpness
        return out

    finding(kernel, softmax)


def test_a_pass_names_the_values_under_which_it_was_blind():
    coverage = check_kernel(double, double, rows, standard="allclose", atol=0.5)
    assert ("output", "x is small") in coverage.blind
    assert "zeros would have passed for output when x is small" in str(coverage)
    assert not check_kernel(double, double, rows).blind
