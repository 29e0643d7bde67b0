"""A kernel may refuse what is unlike its example, and that hides no wrong answer."""

import numpy as np
import pytest

from precision_client.kernels import InconclusiveError, check_kernel, like
from support.searches import double, finding, normal

pytestmark = pytest.mark.usefixtures("engine")

X = abs(normal(96, 96 * 4))
SQUARE = normal(128, 128)
LIMITS = {
    "multiples": (X, lambda x: x.shape[1] % 64 == 0, "x.shape[1] of 1, "),
    "one extent": (X, lambda x: x.shape[1] == 384, "x.shape[1] of 1, "),
    "a bound": (X, lambda x: x.shape[1] <= 512, "x.shape[1] of 5"),
    "powers": (SQUARE, lambda x: x.shape[1] & x.shape[1] - 1 == 0, "x.shape[1] of "),
    "squares": (SQUARE, lambda x: len(x) == x.shape[1], "x.shape["),
    "signs": (X, lambda x: x.min() >= 0, "x beyond the example's range"),
    "magnitudes": (X, lambda x: abs(x).max() < 50, "values of x"),
}


def strict(takes, is_wrong=lambda x: False):
    def kernel(x):
        if not takes(x):
            raise ValueError("not supported")
        return x * np.float32(2 + is_wrong(x))

    return kernel


@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_is_listed_and_the_search_goes_on_within_it(name):
    example, takes, words = LIMITS[name]
    coverage = check_kernel(strict(takes), double, like(example), max_elements=1 << 17)
    assert any(words in one for one in coverage.limits), coverage.limits
    assert "(ValueError: not supported)" in str(coverage)
    assert coverage.shapes > 15
    assert len(coverage.drawn["x.values"]) > 6


@pytest.mark.parametrize("name", LIMITS)
@pytest.mark.parametrize("is_wrong", [lambda x: len(x) % 8 == 1, lambda x: x.strides[1] == 8])
def test_a_wrong_answer_within_the_limit_is_found(name, is_wrong):
    example, takes, _ = LIMITS[name]
    found = finding(strict(takes, is_wrong), double, like(example), max_elements=1 << 17)
    assert found.kind == "mismatch"


def test_a_multiple_that_is_not_the_example_s_is_tried():
    kernel = strict(LIMITS["multiples"][1], lambda x: x.shape[1] % 128 == 64 < x.shape[1])
    assert finding(kernel, double, like(X)).depends_on == ("x.shape[1]",)


def test_the_example_may_not_be_refused():
    found = finding(strict(lambda x: False), double, like(X))
    assert found.kind == "raised"
    assert "the example itself" in str(found)
    assert finding(strict(lambda x: x.shape != X.shape), double, like(X)).kind == "raised"


def test_a_kernel_that_takes_only_the_example_itself_has_one_trial():
    coverage = check_kernel(strict(lambda x: np.array_equal(x, X)), double, like(X))
    assert coverage.trials == 1
    assert "it refused all but the example itself" in str(coverage)


def test_a_kernel_that_takes_only_what_is_too_large_is_inconclusive():
    with pytest.raises(InconclusiveError, match=r"over max_elements.*not supported"):
        check_kernel(strict(lambda x: x.shape == X.shape), double, like(X), max_elements=1 << 10)
