"""What the draws give."""

import numpy as np
import pytest

from precision_client.kernels import check_kernel
from precision_client.kernels.drawing.draw import FAMILIES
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


def test_nans_and_infinities_must_reach_their_outputs_and_no_others():
    def spoilt(draw):
        return draw.floats("x", (9, 9), np.float32, nonfinite=True)

    def largest(x):
        return x.max(1)

    for function in (largest, np.tril):
        check_kernel(function, function, spoilt)
    dropping = finding(lambda x: np.fmax.reduce(x, 1), largest, spoilt)
    leaking = finding(lambda x: x * np.tri(9, dtype="f4"), np.tril, spoilt)
    assert all("values of x are nonfinite" in str(one) for one in (dropping, leaking))


def test_lengths():
    def drawn(high, **low):
        calls = seen(lambda draw: (draw.floats("x", 2, "f4"), draw.lengths("n", 6, high, **low)))[0]
        return [one for _, one in calls]

    vectors = [one.tolist() for one in drawn(70)]
    assert {one.dtype for one in drawn(70)} == {np.dtype("i8")}
    assert all(min(one) >= 0 and 0 < max(one) <= 70 for one in vectors)
    assert {0, 5} < {one.count(0) for one in vectors}
    assert any(0 < one.count(0) < 5 for one in vectors)
    assert [70] * 6 in vectors
    assert any({31, 33, 63, 65} & {*one} and not {*one} & {*range(18, 31)} for one in vectors)
    assert min(one.min() for one in drawn(9, low=2)) == 2


def test_equal_tensors_keep_their_own_bounds():
    def inputs(draw):
        return [
            draw.floats(name, (8, 8), "f4", low)
            for name, low in zip("xyz", (None, None, 0), strict=False)
        ]

    calls = seen(inputs)[0]
    equal_rows = {int((x == y).all(1).sum()) for x, y, _ in calls}
    assert {0, 8} < equal_rows
    assert all(z.min() >= 0 for *_, z in calls)
    assert "equal" not in seen(inputs, skip_values=["ties"])[1].drawn["y.values"]


def test_a_sweep_allows_for_terms_that_cancel_but_hides_no_error_behind_a_neighbour():
    def inputs(draw):
        return draw.floats("x", (64, 64), "f2", -30, 30, ["contiguous"])

    def softplus(x, floor=-np.inf):
        wide = np.maximum(x.astype(np.promote_types(x.dtype, "f4")), floor)
        return np.log(1 + np.exp(wide)).astype(x.dtype)

    others = [one for one in FAMILIES if one not in ("normal", "sweep", "large", "small", "offset")]
    check_kernel(softplus, softplus, inputs, skip_values=others)
    found = finding(lambda x: softplus(x, -8), softplus, inputs, skip_values=others)
    assert "sweep" in str(found).splitlines()[0]
