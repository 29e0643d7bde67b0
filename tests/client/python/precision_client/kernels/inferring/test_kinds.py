"""An example keeps what it plainly is, and nothing more."""

import numpy as np
import pytest

from precision_client.kernels import check_kernel, like
from support.searches import finding, inferred, normal, softmax

pytestmark = pytest.mark.usefixtures("engine")

SQUARE, ROWS = normal(12, 12), normal(6, 40)
COLUMNS = np.arange(40)


def is_near(x, value):
    return np.allclose(x, value, atol=1e-4)


def is_prefix(on):
    return on[:, 0].all() and (on[:, 1:] <= on[:, :-1]).all()


def is_lower(x):
    return np.array_equal(x, np.tril(x), equal_nan=True)


ALONE = {
    "probabilities": (softmax(ROWS), lambda x: is_near(x.sum(1), 1) and x.min() > 0),
    "probabilities of columns": (softmax(ROWS).T.copy(), lambda x: is_near(x.sum(0), 1)),
    "logarithms": (np.log(softmax(ROWS)), lambda x: is_near(np.exp(x).sum(1), 1)),
    "lower": (np.tril(SQUARE), is_lower),
    "upper": (np.triu(SQUARE), lambda x: is_lower(x.T)),
    "symmetric": (SQUARE + SQUARE.T, lambda x: np.array_equal(x, x.T)),
    "definite": (
        SQUARE @ SQUARE.T + np.eye(12, dtype="f4"),
        lambda x: np.linalg.eigvalsh(x)[0] > 0,
    ),
    "signs": (np.sign(ROWS), lambda x: {*x.flat} <= {-1, 1}),
    "bools": (ROWS > 0, lambda x: x.any(1).all()),
    "padding": (np.arange(5, 11)[:, None] <= COLUMNS, lambda x: is_prefix(~x)),
    "padding as integers": ((np.arange(5, 11)[:, None] > COLUMNS) * 1, is_prefix),
    "causal": (
        np.triu(np.full((9, 9), -1e4, "f4"), 1),
        lambda x: (x == -1e4 * (1 - np.tri(len(x)))).all(),
    ),
    "one-hot": (np.eye(40, dtype="f4")[[3, 9, 1, 1]], lambda x: ((x == 1).sum(1) == 1).all()),
    "permutation": (np.argsort(normal(30)), lambda x: sorted(x) == [*range(len(x))]),
    "codes": (np.arange(-8, 8, dtype="i1").repeat(3), lambda x: -8 <= x.min() <= x.max() <= 7),
}


def searched(arguments, holds, reference):
    """Every trial must be of the kind, and they must vary."""
    broken = []

    def kernel(*given):
        broken.extend([given] * (not holds(*given)))
        return reference(*given)

    coverage = check_kernel(kernel, reference, like(*arguments), max_elements=1 << 14)
    assert not broken
    assert coverage.shapes > 15
    return coverage


@pytest.mark.parametrize("name", ALONE)
def test_a_tensor_keeps_its_kind(name):
    example, holds = ALONE[name]
    searched([example], holds, lambda x: x + np.float32(2))


@pytest.mark.parametrize(
    "example",
    [
        abs(ROWS),
        abs(SQUARE),
        np.ones((9, 9), "f4"),
        np.zeros((9, 9), "f4"),
        softmax(ROWS) * 1.01,
        np.tril(SQUARE, 1),
        np.array([0.9, 0.99], "f4"),
    ],
)
def test_what_is_not_plainly_of_a_kind_gets_any_values(example):
    line = inferred(lambda x: x + 2, like(example)).splitlines()[-2]
    assert line.strip().startswith("x = draw.floats(")
    assert line.endswith("np.float32)")


def picked(x, at):
    return x[np.arange(len(x)), at]


def test_indices_range_over_their_axis_however_few_the_example_has():
    example = ROWS, np.ones(6, int)
    searched(example, lambda x, at: 0 <= at.min() <= at.max() < x.shape[1], picked)
    for wrong in (lambda x, at: at.clip(1), lambda x, at: at % 256):
        assert finding(lambda x, at, f=wrong: picked(x, f(x, at)), picked, like(*example))


def test_a_mark_to_ignore_stays_among_indices():
    def reference(x, at):
        return np.where(at == -100, 0, picked(x, at.clip(0)))

    example = ROWS, np.array([3, -100, 39, 7, 7, 0])
    searched(example, lambda x, at: ((at >= 0) | (at == -100)).all(), reference)
    assert finding(lambda x, at: picked(x, at.clip(0)), reference, like(*example))


def test_lengths_stay_within_an_axis_that_the_reference_only_masks():
    def reference(x, lengths):
        return (x * (np.arange(x.shape[1]) < lengths[:, None])).sum(1)

    example = ROWS, np.array([38, 3, 20, 7, 9, 1])
    searched(
        example, lambda x, lengths: 1 <= lengths.min() <= lengths.max() <= x.shape[1], reference
    )
    assert finding(lambda x, lengths: reference(x, lengths.clip(0, 64)), reference, like(*example))


@pytest.mark.parametrize(
    ("parts", "ends_of"),
    [([7, 20, 40], lambda x: x), ([0, 7, 20, 40], lambda x: x[1:]), ([7, 13, 20], np.cumsum)],
)
def test_parts_cover_their_axis(parts, ends_of):
    def reference(x, parts):
        return np.stack([one.sum(0) for one in np.split(x, ends_of(parts)[:-1])])

    def holds(x, parts):
        return ends_of(parts)[-1] == len(x) and np.diff(ends_of(parts), prepend=0).min() >= 0

    coverage = searched((ROWS.T.copy(), np.array(parts)), holds, reference)
    assert "some_empty" in coverage.drawn["parts.values"]


def test_the_example_s_layout_is_the_ordinary_one():
    def kernel(x):
        return 2 * x if x.flags.f_contiguous else 3 * x

    found = finding(kernel, lambda x: 2 * x, like(ROWS.T))
    assert found.depends_on == ("x.layout",)
    assert "when x is transposed.\nIf the kernel is meant only for that, pass layouts=" in str(
        found
    )
    check_kernel(kernel, lambda x: 2 * x, like(ROWS.T), layouts=["contiguous"])
