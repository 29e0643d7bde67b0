"""What the trials cover."""

import itertools
import re

import numpy as np
import pytest

from precision_client.kernels import check_kernel
from precision_client.kernels.drawing.draw import FAMILIES
from precision_client.kernels.drawing.recipe import LAYOUTS
from support.searches import double, finding, open_rows, rows, seen

pytestmark = pytest.mark.usefixtures("engine")


def test_trials_cover_every_family_and_layout_in_few_shapes():
    calls, coverage = seen()
    assert calls[0][0].shape == (8, 128)
    assert set(coverage.drawn["x.values"]) == set(FAMILIES)
    assert set(coverage.drawn["x.layout"]) == set(LAYOUTS) - {"permuted"}
    assert {1, 300, 255, 256, 257} <= set(coverage.drawn["width"])
    assert len(calls) == coverage.trials + 3  # Those of a second call have a first one.
    assert 20 < coverage.shapes < 50
    assert re.match(r"kernel passed \d+ trials \(\d+ shapes, 12 kinds of values, 7", str(coverage))


def test_a_seed_fixes_the_trials_and_leaves_the_ordinary_one():
    first, again, other = ([x.tobytes() for (x,) in seen(seed=seed)[0]] for seed in (1, 1, 2))
    assert first == again
    assert first[0] == other[0]
    assert len(set(first) & set(other)) < len(first) / 8


def test_every_pair_of_choices_is_tried():
    def inputs(draw):
        return draw.floats("x", 3, "f4"), *(draw.choice(name, "pqr") for name in "abcd")

    calls = seen(inputs)[0]
    assert calls[0][1:] == ["p"] * 4
    for one, other in itertools.combinations(range(1, 5), 2):
        assert len({(call[one], call[other]) for call in calls}) == 9


def test_the_time_limit_ends_the_search_after_a_dozen_trials():
    coverage = check_kernel(double, double, rows, time_limit=0)
    assert (coverage.trials, coverage.out_of_time) == (12, True)


def test_the_number_of_trials_follows_from_the_draws_unless_it_is_stated():
    def two(draw):
        return (x := rows(draw)), draw.floats("y", x.shape, "f2")

    def many_options(draw):
        return draw.floats("x", 3, "f4"), draw.choice("mode", range(150))

    assert 100 < seen()[1].trials < min(seen(two)[1].trials, seen(open_rows)[1].trials)
    assert len(seen(many_options)[1].drawn["mode"]) == 150
    for count in (1, 2, 40, 400):
        assert seen(open_rows, trials=count, max_elements=10**5)[1].trials == count
    assert max(seen(open_rows, trials=40)[1].drawn["rows"]) == 2**17


def test_the_last_trials_follow_the_one_that_came_nearest_to_failing():
    def kernel(x, mode):
        return x + np.float32(mode == 17) * np.float32(2**-19) * x * np.sign(np.sin(999 * x))

    def inputs(draw):
        return draw.floats("x", 99, "f4", 1, 2), draw.choice("mode", range(21))

    modes = []
    check_kernel(lambda x, mode: modes.append(mode) or kernel(x, mode), lambda x, _: x, inputs)
    assert modes[-4:] == [17] * 4


@pytest.mark.parametrize("inputs", [rows, open_rows])
def test_a_kernel_that_works_by_elements_gets_every_value(inputs):
    def kernel(x):
        return np.where(x == np.float16(0.3337), x, -x)

    values = np.concatenate([x.view("u2").ravel() for (x,) in seen(inputs)[0]])
    assert len(np.unique(values)) == 2**16 - 2**11
    assert "0.33374" in str(finding(kernel, np.negative, inputs))


@pytest.mark.parametrize("seed", range(3))
def test_values_that_were_asked_for_come_within_the_first_dozen_trials(seed):
    def inputs(draw):
        return draw.floats("x", (4, 40), "f4", masked=True, nonfinite=True)

    drawn = seen(inputs, time_limit=0, seed=seed)[1].drawn
    assert {"masked", "nonfinite"} < set(drawn["x.values"])
