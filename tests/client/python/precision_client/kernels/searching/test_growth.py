"""Sizes with no stated bound."""

import math
import tracemalloc

import numpy as np
import pytest

from precision_client.kernels import check_kernel
from support.searches import double, finding, open_rows, seen, softmax

pytestmark = pytest.mark.usefixtures("engine")


def wrong_if(fails):
    return lambda x: x * (3 if fails(*x.shape) else 2)


def test_most_trials_are_small_and_each_size_passes_every_power():
    shapes = [x.shape for (x,) in seen(open_rows)[0]]
    assert sum(max(one) <= 300 for one in shapes) > 0.75 * len(shapes)
    assert max(map(math.prod, shapes)) <= 2**22
    for sizes in zip(*shapes, strict=False):
        assert max(sizes) == 2**17
        assert {(one - 1).bit_length() for one in sizes} >= set(range(3, 18))
    assert any(rows > 2**16 and width >= 16 for rows, width in shapes)


def test_a_stated_bound_and_a_step_are_kept_beside_an_open_size():
    def inputs(draw):
        return draw.floats("x", (draw.size("rows", 3, 5), draw.size("width", step=24)), "f4")

    calls, coverage = seen(inputs)
    assert {len(x) for (x,) in calls} == {3, 4, 5}
    assert all(x.shape[1] % 24 == 0 for (x,) in calls)
    assert max(x.shape[1] for (x,) in calls) > 2**16
    assert "rows over 5 (leave out high=)" in coverage.untried


@pytest.mark.parametrize(
    ("fails", "words", "needs"),
    [
        (lambda rows, _: rows > 65535, "rows is over 65535:", {"rows"}),
        (lambda _, width: 4096 < width <= 8192, "over 4096 and under 8193", {"width"}),
        (lambda *s: math.prod(s) > 2**20, "is over about 1048576.", {"rows", "width"}),
        (lambda *s: math.prod(s) > 8192, "the product ", {"rows", "width"}),
        (lambda *s: min(s) > 150, " is over 150 and ", {"rows", "width"}),
    ],
)
def test_a_fault_at_a_large_size_is_found_and_named(fails, words, needs):
    found = finding(wrong_if(fails), inputs=open_rows)
    assert words in str(found).splitlines()[0]
    assert set(found.depends_on) == needs


def test_a_long_trial_is_made_short_before_anything_else_is_varied():
    counts = []

    def kernel(x):
        counts.append(x.size)
        return wrong_if(lambda rows, _: rows > 40000)(x)

    finding(kernel, inputs=open_rows)
    after = counts[next(at for at, one in enumerate(counts) if one > 10**6) :]
    assert sum(one > 10**6 for one in after) < 16


@pytest.mark.parametrize("power", [2, 3, 4])
def test_a_reference_whose_cost_is_a_power_stays_within_the_limit(power):
    counts = []

    def reference(x):
        table = np.zeros((len(x),) * power)
        counts.append(table.size)
        return 2 * x + table.sum()

    coverage = check_kernel(double, reference, lambda draw: draw.floats("x", draw.size("n"), "f4"))
    assert 2**22 / 2**power / 1.2 < max(counts) <= 2**22
    assert f"n over {max(coverage.drawn['n'])} (raise max_elements=)" in coverage.untried
    assert not tracemalloc.is_tracing()


def test_many_open_sizes_share_the_limit_and_a_large_weight_does_not_stop_them():
    def many(draw):
        return draw.floats("x", [draw.size(name) for name in "abcdef"], "f4")

    calls, coverage = seen(many, max_elements=5000)
    assert max(x.size for (x,) in calls) <= 5000
    assert min(max(coverage.drawn[name]) for name in "abcdef") > 2500

    def weighted(draw):
        return draw.floats("x", draw.size("n"), "f4"), draw.floats("w", 3000, "f4")

    assert max(seen(weighted, max_elements=100)[1].drawn["n"]) > 1000


def test_small_trials_vary_beside_a_large_weight():
    def inputs(draw):
        return draw.floats("x", (draw.size("n"), 64), "f4"), draw.floats("w", 2**19, "f4")

    assert {255, 256, 257} < set(seen(inputs, trials=60)[1].drawn["n"])


def test_sizes_that_first_come_under_a_choice_stay_within_the_limit():
    def inputs(draw):
        return draw.floats(
            "x", [draw.size(name) for name in draw.choice("axes", ["", "abcd"])], "f4"
        )

    assert 2**10 < max(x.size for (x,) in seen(inputs, max_elements=2**12)[0]) <= 2**12


def test_a_size_that_only_one_choice_has_grows_too():
    def inputs(draw):
        return draw.floats("x", (2, draw.size("n") if draw.choice("long", [0, 1]) else 5), "f4")

    assert set(finding(wrong_if(lambda _, n: n > 70000), inputs=inputs).depends_on) == {"long", "n"}


@pytest.mark.parametrize("least", [1024, 32768])
def test_a_path_for_long_rows_gets_other_values_and_layouts(least):
    def no_maximum(x):
        return softmax(x, x.shape[1] <= least)

    def dense(x):
        return 2 * (x.ravel("K").reshape(x.shape) if x.shape[1] > least else x)

    assert set(finding(no_maximum, softmax, open_rows).depends_on) == {"width", "x.values"}
    assert {"width", "x.layout"} <= set(finding(dense, inputs=open_rows).depends_on)


def test_a_choice_may_add_more_sizes_than_fit_at_their_ordinary_values():
    def inputs(draw):
        shape = [draw.size(f"n{at}") for at in range(draw.choice("rank", [1, 3]))]
        return draw.floats("x", shape, "f2")

    def picky(x):
        assert x.flags.c_contiguous
        return 2 * x

    assert check_kernel(picky, double, inputs, max_elements=2**13).refused
    found = finding(lambda x: x * (2 + (x.ndim == 3)), inputs=inputs, max_elements=2**13)
    assert found.depends_on == ("rank",)
