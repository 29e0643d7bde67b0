"""How the tensors lie, and what a kernel may refuse."""

import numpy as np
import pytest

from precision_client.kernels import check_kernel
from precision_client.kernels.drawing.layouts import laid_out
from support.searches import double, finding, rows

pytestmark = pytest.mark.usefixtures("engine")
X = np.arange(120, dtype="f2").reshape(2, 3, 4, 5)


@pytest.mark.parametrize(
    ("layout", "strides"),
    [
        ("transposed", (60, 20, 1, 4)),
        ("padded", (252, 84, 21, 1)),
        ("stepped:0", (120, 40, 10, 2)),
        ("permuted:0", (60, 1, 15, 3)),
        ("permuted:1", (60, 5, 15, 1)),
        ("broadcast:0", (0, 20, 5, 1)),
        ("broadcast:1", (0, 0, 0, 0)),
        ("broadcast:2", (12, 4, 1, 0)),
    ],
)
def test_strides_and_values(layout, strides):
    x = laid_out(X, layout)
    assert tuple(step // 2 for step in x.strides) == strides
    assert (x == X[tuple(slice(None if step else 1) for step in strides)]).all()


@pytest.mark.parametrize("count", [3, 9, 100])
def test_a_third_of_the_far_rows_start_past_32_bits(count):
    dense = np.arange(count * 7, dtype="f4").reshape(count, 7)
    x = laid_out(dense, "far")
    assert (x == dense).all()
    assert sum(row * x.strides[0] // 4 >= 2**31 for row in range(count)) == -(-count // 3)


def test_far_rows_are_guarded():
    def far(draw):
        return draw.floats("x", (5, 7), "f4", layouts=["far"])

    def wider(x):
        return np.lib.stride_tricks.as_strided(x, (5, 8), x.strides)

    def straying(x):
        wider(x)[4, 7] = 0
        return 2 * x

    check_kernel(double, double, far)
    found = finding(straying, inputs=far)
    assert f"at {4 * found.inputs[0].strides[0] // 4 + 7}, counting" in str(found)
    assert finding(lambda x: wider(x).sum(1), lambda x: x.sum(1), far).kind == "read_outside"


def test_a_refused_layout_is_listed_and_hides_no_other():
    def inputs(draw):
        return (x := rows(draw)), draw.floats("y", x.shape, "f2")

    def kernel(x, y, fault=False):
        if x.strides[1] != 2 and x.shape[1] > 1:
            raise ValueError("x must have dense rows")
        return x + y * (1 + (fault and y.strides[0] == 0))

    coverage = check_kernel(kernel, np.add, inputs)
    assert set(coverage.refused_layouts) == {"x"}
    assert set(coverage.refused_layouts["x"]) == {"transposed", "stepped", "broadcast"}
    assert "it refused these layouts: x " in str(coverage)
    assert finding(lambda x, y: kernel(x, y, True), np.add, inputs).depends_on == ("y.layout",)


def test_a_tensor_that_is_written_is_never_broadcast():
    def twice(x):
        for row in x:
            row *= 2

    coverage = check_kernel(twice, twice, lambda draw: rows(draw).T, in_place=["x"])
    assert "stepped" in coverage.drawn["x.layout"]
    assert "broadcast" not in coverage.drawn["x.layout"]


def test_values_on_which_the_reference_raises_are_left_out_and_counted():
    def inverse(x):
        if not x.any(1).all():
            raise ValueError("singular")
        return 2 * x

    coverage = check_kernel(double, inverse, rows)
    assert "zero_rows" not in coverage.drawn["x.values"]
    assert f"in {coverage.unjudged} trials, inputs or the reference raised" in str(coverage)
