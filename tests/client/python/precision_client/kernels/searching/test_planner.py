"""What the trials cover."""

import itertools
import re

import pytest

from precision_client.kernels import check_kernel
from precision_client.kernels.drawing.draw import FAMILIES, LAYOUTS
from support.searches import double, rows, seen

pytestmark = pytest.mark.usefixtures("engine")


def test_trials_cover_every_family_and_layout_in_few_shapes():
    calls, coverage = seen()
    assert calls[0][0].shape == (8, 128)
    assert set(coverage.drawn["x.values"]) == set(FAMILIES)
    assert set(coverage.drawn["x.layout"]) == set(LAYOUTS)
    assert {1, 300, 255, 256, 257} <= set(coverage.drawn["width"])
    assert (coverage.trials, len(calls)) == (100, 100)
    assert 20 < coverage.shapes < 50
    assert re.match(r"kernel passed 100 trials \(\d+ shapes, 11 kinds of values, 4", str(coverage))


def test_a_seed_fixes_the_trials_and_leaves_the_ordinary_one():
    first, again, other = ([x.tobytes() for (x,) in seen(seed=seed)[0]] for seed in (1, 1, 2))
    assert first == again
    assert first[0] == other[0]
    assert len(set(first) & set(other)) < 10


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
