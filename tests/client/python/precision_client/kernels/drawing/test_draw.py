"""What the draws give."""

import numpy as np
import pytest

from precision_client.kernels import check_kernel
from support.searches import finding, seen, softmax

pytestmark = pytest.mark.usefixtures("engine")


def test_bounds_steps_and_skipped_families_are_heeded():
    def inputs(draw):
        count = draw.size("count", 6, 100, step=6)
        x = draw.floats("x", (3, count), np.float16, low=0.1, high=0.3)
        return x, draw.floats("y", count, "f4", low=-2), draw.integers("i", count, 3, 9)

    calls, coverage = seen(inputs, skip_values=["large", "ends"])
    assert {x.shape[1] for x, _, _ in calls} <= set(range(6, 101, 6))
    assert all(
        0.1 <= float(x.min()) <= float(x.max()) <= 0.3 and y.min() >= -2 for x, y, _ in calls
    )
    assert {int(one) for _, _, i in calls for one in i} == set(range(3, 9))
    assert "large" not in coverage.drawn["x.values"]


def test_masks_come_only_when_asked_for():
    def masked(draw):
        return draw.floats("x", (9, 70), np.float16, masked=True)

    def careless(x):
        return softmax(x) * (x[:, :1] > -np.inf)

    assert all(np.isfinite(x).all() for (x,) in seen()[0])
    # A row that is wholly masked has no right answer.
    check_kernel(lambda x: np.nan_to_num(softmax(x)), softmax, masked)
    assert "values of x are masked" in str(finding(careless, softmax, masked))
