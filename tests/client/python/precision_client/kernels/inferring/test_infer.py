"""What is inferred from an example of NumPy arrays."""

import collections
import math
import tracemalloc

import numpy as np
import pytest

from precision_client import InputError
from precision_client.kernels import check_kernel, like
from support.searches import double, finding, inferred, normal, shapes_seen, softmax

pytestmark = pytest.mark.usefixtures("engine")


def product(a, b):
    return a @ b


def test_equal_extents_are_tied_only_where_the_reference_needs_it():
    shapes = shapes_seen(product, like(normal(64, 64), normal(64, 64)))
    assert all(a[1] == b[0] for a, b in shapes)
    assert any(len({*a, *b}) == 3 for a, b in shapes)
    assert ((64, 64), (64, 64)) in shapes


def test_many_square_tensors_that_share_both_axes():
    shapes = shapes_seen(lambda *xs: sum(xs), like(*(normal(8, 8) + at for at in range(6))))
    assert all(len(set(one)) == 1 for one in shapes)
    assert any(rows != width for (rows, width), *_ in shapes)


@pytest.mark.parametrize(
    ("reference", "shapes", "lines"),
    [
        (lambda x: x.reshape(len(x), -1, 24).max(2), [(5, 96)], ['"x.shape[1]", step=24)']),
        (lambda x: x[:, 4] * x[:, 0], [(5, 96)], ['"x.shape[1]", low=5)']),
        (lambda x: x.var(1, ddof=1), [(5, 96)], ['"x.shape[1]", low=2)']),
        (lambda x: x + np.arange(100)[: x.shape[1]], [(5, 96)], ['"x.shape[1]", high=100)']),
        (lambda x: x @ np.ones((96, 3)), [(96, 96)], ["(x_0, 96)"]),
        (lambda x, w: x[:, ::2] * x[:, 1::2] * w, [(5, 96), (48,)], ["(x_0, w_0 * 2)"]),
        (lambda x, w: np.diff(x) * w, [(5, 97), (96,)], ["(x_0, w_0 + 1)"]),
        (lambda x, b: x + b, [(5, 96), (1, 96)], ['"b", (1, x_1)']),
        (lambda x, y: x + y, [(1, 5, 9), (1, 5, 9)], ['"y", (x_0, x_1, x_2)']),
        (
            lambda x, w, s: x @ (w.reshape(-1, 32, w.shape[1]) * s[:, None]).reshape(w.shape),
            [(8, 256), (256, 64), (8, 64)],
            ['"x", (x_0, s_0 * 32)', '"w", (s_0 * 32, w_1)'],
        ),
    ],
)
def test_the_reference_s_own_limits_are_kept(reference, shapes, lines):
    text = inferred(reference, like(*(normal(*one) for one in shapes)))
    assert all(line in text for line in lines), text


def test_numbers_follow_the_axes_that_they_measure():
    def kernel(x, rows, count, shape, power):
        assert (rows, count, shape, power) == (len(x), x.size, x.shape[1:], 3)
        return x**power

    def reference(x, rows, count, shape, power):
        return x.reshape(-1, *shape).reshape(x.shape) ** power * np.ones(shape)

    x = normal(7, 3, 20)
    coverage = check_kernel(kernel, reference, like(x, 7, x.size, (3, 20), 3), trials=40)
    assert (coverage.refused, coverage.shapes > 10) == (0, True)


def test_keywords_nests_and_all_else_reach_the_kernel_as_they_were():
    Pair, marker = collections.namedtuple("Pair", "gain shift"), object()

    def function(xs, scale, /, nothing=None, *, config):
        assert (nothing, config["marker"], config["mode"], scale) == (None, marker, "it's", 0.5)
        assert config["eps"].shape == ()
        return (xs[0] + xs[1][0]) * config["pair"].gain * scale + config["pair"].shift

    config = {"pair": Pair(normal(9), 2), "marker": marker, "mode": "it's", "eps": np.array(1.0)}
    example = like([normal(4, 9), (normal(4, 9) + 1,)], 0.5, nothing=None, config=config)
    coverage = check_kernel(function, function, example, trials=30)
    assert {"xs[0].shape[0]", "xs[1][0].values", "config['pair'][0].layout"} <= {*coverage.drawn}
    assert not coverage.limits


def test_the_function_that_is_printed_draws_the_same_trials():
    def reference(x, ends, max_length, at, *, mode, extra):
        sums = np.stack([one.sum(0) for one in np.split(x, ends[:-1])])
        return np.take_along_axis(sums, at[:, None], 1) * extra["w"]

    def kernel(x, ends, max_length, at, *, mode, extra):
        assert (max_length, mode) == (np.diff(ends, prepend=0).max(), 'a "b"\n')
        return reference(x, ends, max_length, at, mode=mode, extra=extra) * (1 + len(x) % 2)

    ends, at = np.array([10, 40, 100]), np.array([3, 19, 0], "i4")
    example = like(normal(100, 20), ends, 60, at, mode='a "b"\n', extra={"w": -math.inf < 0})
    found = finding(kernel, reference, example)
    names = {"np": np, "math": math}
    exec(found.inferred, names)
    again = finding(kernel, reference, names["inputs"])
    assert again.depends_on == found.depends_on == ("x.shape[0]",)
    assert again.replay == found.replay


def test_only_the_reference_narrows_a_float():
    positive = abs(normal(8, 30)) / 10
    assert "low" not in inferred(double, like(positive))
    assert "low=0)" in inferred(lambda x: np.log(x).sum(), like(positive))
    assert "low=-1, high=1)" in inferred(lambda x: np.arcsin(x), like(positive))
    text = inferred(lambda x, v: x / np.sqrt(v), like(positive, positive))
    assert (text.count("low=0"), '"x", (x_0, x_1), np.float32)' in text) == (1, True)
    assert finding(lambda x: x.copy(), abs, like(positive)).kind == "mismatch"
    naive = finding(lambda x: softmax(x, False), lambda x: softmax(x, False), like(positive))
    assert naive.depends_on == ("x.values",)


def test_a_draw_outside_the_reference_s_domain_is_dropped_and_counted():
    def reference(x):
        if x.size % 7 == 0:
            raise ValueError("no")
        return 2 * x * (np.nan if x.size % 5 == 0 else 1)

    coverage = check_kernel(double, reference, like(normal(4, 64)))
    assert 0 < coverage.unjudged < coverage.trials / 2
    assert "the reference raised or was NaN everywhere" in str(coverage)


def test_nothing_of_a_huge_example_s_size_is_allocated():
    example = np.broadcast_to(normal(1 << 16), (1 << 16, 1 << 16))
    tracemalloc.start()
    try:
        coverage = check_kernel(product, product, like(example, example), trials=3)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1 << 26
    assert "the example itself was not tried, as it is over max_elements" in coverage.caveats


def test_the_caller_fixes_axes_and_tensors_and_bounds_values():
    table = normal(12)

    def kernel(x, w, own, at):
        assert x.shape[1] == len(w) == 40
        assert np.array_equal(own, table)
        assert 2 <= x.min() <= x.max() <= 3
        assert 1 <= at.min() <= at.max() <= 4
        return reference(x, w, own, at)

    def reference(x, w, own, at):
        return x * w * own[at][:, None]

    example = like(np.full((6, 40), 2.5, "f4"), normal(40), table, np.array([1, 2, 4, 1, 1, 2]))
    example = example.fix("w", -1).fix("own").bound("x", 2, 3).bound("at", 1, 4)
    coverage = check_kernel(kernel, reference, example, trials=60)
    assert (coverage.refused, coverage.shapes > 10) == (0, True)
    assert "other extents of x.shape[1] or w.shape[0]" in coverage.untried


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda one: one.fix("y"), 'no tensor named "y"; it has x, at'),
        (lambda one: one.fix("x", 2), r"is float32 \[4, 9\], and has no axis 2"),
        (lambda one: one.bound("x", 1, 0), "needs low <= high"),
        (lambda one: one.bound("at", 1), "needs both bounds"),
        (lambda one: one.fix("x").bound("x", 0), "takes no bounds"),
    ],
)
def test_a_hold_that_cannot_be_is_refused(change, words):
    with pytest.raises(InputError, match=words):
        inferred(lambda x, at: x[at], change(like(normal(4, 9), np.array([0, 1, 1]))))


def test_a_reference_that_takes_nothing_has_its_exception_quoted():
    with pytest.raises(InputError, match=r"own shapes too.*It raised ValueError: matmul"):
        check_kernel(product, product, like(normal(4, 9), normal(4, 9)))


def test_a_tuple_is_one_trial_and_points_to_like():
    coverage = check_kernel(double, double, (normal(4, 9),))
    assert coverage.trials == 1
    assert "any other input (like(*inputs) would search)" in str(coverage)


def test_a_window_is_not_tied_to_the_axis_that_it_happens_to_span():
    def windowed(x, window):
        return x[:, -window:].sum(1)

    assert finding(lambda x, window: x.sum(1), windowed, like(normal(4, 64), 64))


def test_a_pass_lists_all_that_was_held():
    def function(x, count, scale, past, codes):
        return (x * scale + codes[:, None]).sum() + past.sum()

    example = like(normal(4, 9), 9, np.ones(1, "f4"), normal(0, 9), np.array([50, 20, 20, 31]))
    assert check_kernel(function, function, example, trials=5).untried[:3] == [
        "other values of scale or past",
        "count other than x.shape[1]",
        "values of codes over 50",
    ]


def test_caches_of_one_shape_keep_one_shape_and_hold_their_lengths():
    def paged(keys, values, lengths):
        rows = [(keys[at, :n] * values[at, :n]).reshape(n, -1) for at, n in enumerate(lengths)]
        return np.stack([one.sum(0) for one in rows])

    example = like(normal(3, 64, 8), normal(3, 64, 8), np.array([5, 19, 50]))
    assert all(keys == values for keys, values, _ in shapes_seen(paged, example))


def test_integers_of_an_unknown_structure_stay_as_they_are():
    def bags(x, starts):
        if starts[0] or (np.diff(starts) <= 0).any():
            raise ValueError("the starts must rise from 0")
        return np.add.reduceat(x, starts)

    coverage = check_kernel(bags, bags, like(normal(30, 7), np.array([0, 4, 11, 20])), trials=40)
    assert (coverage.shapes > 10, "other values of starts" in coverage.untried) == (True, True)
