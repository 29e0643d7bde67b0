"""A finding says which guess it needs, and the line that it gives does hold that fixed."""

import re

import numpy as np
import pytest

from precision_client.kernels import check_kernel, like
from support.searches import double, finding, normal, softmax

pytestmark = pytest.mark.usefixtures("engine")

X = normal(6, 96)
TABLE = np.linspace(0, 1, 96, dtype="f4")


def unit_rows(x, eps=0.0):
    return x / np.sqrt((x * x).sum(1, keepdims=True) + eps)


@pytest.mark.parametrize(
    ("kernel", "reference", "arguments", "difference", "line"),
    [
        (
            lambda x: x.sum(1) / 96,
            lambda x: x.mean(1),
            [X],
            "x.shape[1] is 96",
            'like(...).fix("x", 1)',
        ),
        (
            lambda x: x * np.float32(x.size / 576),
            np.copy,
            [X],
            "x.shape[0] is 6 and x.shape[1] is 96",
            'like(...).fix("x", 0).fix("x", 1)',
        ),
        (lambda x: x + 0, abs, [abs(X)], "x is from 0 to 4", 'like(...).bound("x", 0, 4)'),
        (
            lambda x: softmax(x, False),
            softmax,
            [X],
            "x is from -3 to 4",
            'like(...).bound("x", -3, 4)',
        ),
        (
            lambda x: x * (2 + (not x.flags.c_contiguous)),
            double,
            [X],
            "x is contiguous",
            'layouts=["contiguous"]',
        ),
        (
            lambda x, table: x * TABLE[: x.shape[1]].take(range(x.shape[1]), mode="wrap"),
            lambda x, table: x * table,
            [X, TABLE],
            "x.shape[1] is 96 and table has the example's values",
            'like(...).fix("x", 1).fix("table")',
        ),
    ],
)
def test_the_line_of_a_finding_makes_the_search_pass(
    kernel, reference, arguments, difference, line
):
    text = str(finding(kernel, reference, like(*arguments)))
    assert f"The example itself passes. The failure goes away when {difference}.\n" in text
    assert re.search("If the kernel is meant only for that, pass (.*)", text)[1] == line
    call = line.replace("like(...)", "example") if "like" in line else f"example, {line}"
    names = {"check": lambda *a, **k: check_kernel(kernel, reference, *a, **k)}
    assert eval(f"check({call})", names | {"example": like(*arguments)}).trials > 50


def test_values_that_no_bound_keeps_away_are_named_by_their_family():
    def kernel(x):
        return 2 * x + (x == 0).all(1, keepdims=True) * np.float32(x.shape[1] > 500)

    example = like(abs(normal(6, 4096))).fix("x", 1).bound("x", 0)
    assert 'pass skip_values=["zero_rows"]' in str(finding(kernel, double, example))


def test_a_kernel_that_fails_its_example_gets_no_excuse():
    text = str(finding(lambda x: 3 * x, double, like(X)))
    assert "It fails on the example itself too.\n" in text
    assert "meant only" not in text


def test_a_fault_that_needs_the_example_s_own_values():
    found = finding(lambda x: 2 * x + (x == X[3, 5]), double, like(X))
    assert str(found).startswith("the kernel is wrong on the example itself.")
    assert np.array_equal(found.inputs[0], X)


@pytest.mark.parametrize(
    "is_tuned",
    [lambda x: x.shape == (3, 7168), lambda x: x.shape[1] == 7168 and len(x) != 3],
)
def test_a_path_for_the_example_s_extents_is_tried(is_tuned):
    found = finding(lambda x: x * (2 + is_tuned(x)), double, like(normal(3, 7168)))
    assert "x.shape[1] is 7168" in str(found)


def test_an_example_longer_than_any_size_grows_is_tried():
    assert finding(lambda x: x * (2 + (len(x) == 300_000)), double, like(normal(300_000)))


def test_an_example_that_is_too_large_is_not_said_to_pass():
    example = like(np.broadcast_to(X[0], (1 << 20, 96)))
    text = str(finding(lambda x: x.sum(1) / 96, lambda x: x.mean(1), example))
    assert "The example itself was not tried, as it is over max_elements. The failure goes" in text
