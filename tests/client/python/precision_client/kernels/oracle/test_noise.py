"""The error that a right NumPy kernel may have, and a wrong one may not."""

import numpy as np
import pytest

from precision_client.kernels import check_kernel
from support.searches import finding, rows

pytestmark = pytest.mark.usefixtures("engine")


def test_a_float32_sum_in_any_order_is_right_and_a_float16_one_is_not():
    def inputs(draw):
        return draw.floats("x", draw.size("count", 1, 5000), np.float32)

    for seed in range(3):
        check_kernel(lambda x: x[::-1].cumsum()[-1], np.sum, inputs, seed=seed)
    finding(lambda x: x.astype("f2").astype("f4").sum(), np.sum, inputs)


def test_an_index_may_go_either_way_on_a_tie():
    check_kernel(lambda x: x.shape[1] - 1 - x[:, ::-1].argmax(1), lambda x: x.argmax(1), rows)
    finding(lambda x: x[:, :256].argmax(1), lambda x: x.argmax(1))


def test_a_tie_does_not_excuse_any_index():
    def kernel(x):
        is_tied = (x == x.max(1, keepdims=True)).sum(1) > 1
        return np.where(is_tied, -9999, x.argmax(1))

    finding(kernel, lambda x: x.argmax(1))
    last = check_kernel(
        lambda x: x.shape[1] - 1 - x[:, ::-1].argmax(1), lambda x: x.argmax(1), rows
    )
    assert "not held exactly at ties" in str(last)


def test_a_code_may_round_either_way_but_not_wrap():
    def codes(x, rounded=np.rint):
        wide = x.astype(np.promote_types(x.dtype, "f4"))
        return rounded(wide * 127 / (abs(wide).max() + 1e-9)).astype(np.int8)

    def wraps(x):
        return np.where(codes(x) == 127, np.int8(-128), codes(x))

    check_kernel(lambda x: codes(x, lambda z: np.floor(z + 0.5)), codes, rows)
    finding(wraps, codes)


def test_a_reference_that_overflows_too_excuses_nothing():
    def plain(x):
        return x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-3)

    check_kernel(lambda x: plain(x.astype("f4")).astype(x.dtype), plain, rows)
    found = finding(plain, plain)
    assert "x.values" in found.depends_on
    assert "the reference gives the same" in str(found)


def test_only_the_element_that_overflows_is_left_out():
    def tall(draw):
        x = draw.floats("x", (draw.size("rows", 99, 200), 3), np.float16, low=1, high=2)
        return x * np.float16([1, 1, 2000])

    def kernel(x, factor=1):
        return (factor * x.astype("f4").sum(0)).clip(0, 6e4).astype(x.dtype)

    assert check_kernel(kernel, lambda x: x.sum(0), tall).unjudged == 0
    finding(lambda x: kernel(x, 1.1), lambda x: x.sum(0), tall)


def test_a_nan_that_the_caller_supplied_must_come_out():
    x = np.float32([1, np.nan, -2, 3])
    check_kernel(lambda x: x.clip(0), lambda x: np.maximum(x, 0), (x,))
    finding(lambda x: np.fmax(x, 0), lambda x: np.maximum(x, 0), (x,))
    # The reference's own NaN is no answer.
    check_kernel(lambda x: np.sqrt(x.clip(0)), np.sqrt, (x,))
