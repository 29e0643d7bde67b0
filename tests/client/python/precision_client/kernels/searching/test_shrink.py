"""From a failure to its cause."""

import re

import pytest

from precision_client.kernels import KernelError, check_kernel
from support.searches import double, finding, rows, softmax

pytestmark = pytest.mark.usefixtures("engine")


@pytest.mark.parametrize(
    ("fails", "words"),
    [
        (lambda n: n == 1, "width is 1:"),
        (lambda n: n > 200, "width is over 200:"),
        (lambda n: n < 13, "width is under 13:"),
        (lambda n: n % 16, "width is not a multiple of 16:"),
        (lambda n: n > 32, "width is over 32:"),
        (lambda n: n & (n - 1), "width is not a power of two:"),
        (lambda n: n % 2, "width is odd:"),
        (lambda n: n % 32 == 1, "width is 1 more than a multiple of 32:"),
        (lambda n: n > 64 and n % 4, "width is over 64 and not a multiple of 4:"),
        (lambda n: n in (1, 17, 300, 64), "width has certain values:"),
    ],
)
def test_the_rule_of_a_size_is_named_and_its_examples_are_true(fails, words):
    found = finding(
        lambda x: x * (3 if fails(x.shape[1]) else 2), skip_values=["sparse", "zero_rows"]
    )
    headline = str(found).splitlines()[0]
    assert words in headline
    assert (found.kind, found.depends_on) == ("mismatch", ("width",))
    bad, good = (
        map(int, re.findall(r"\d+", one)) for one in headline.split(":")[1].split("passes")
    )
    assert all(map(fails, bad))
    assert not any(map(fails, good))
    assert found.inputs[0].shape == (1, next(filter(fails, range(1, 301))))
    assert str(found.report) in str(found)


def test_values_and_layouts_are_named():
    check_kernel(softmax, softmax, rows)
    assert finding(lambda x: softmax(x, False), softmax).depends_on == ("x.values",)
    found = finding(lambda x: 2 * x.ravel("K").reshape(x.shape))
    assert "when the layout of x is transposed: it passes with contiguous" in str(found)


def test_a_finding_survives_inputs_that_raise_while_it_is_shrunk():
    def inputs(draw):
        x = rows(draw)
        assert len(x) > 1
        return x

    assert finding(lambda x: 3 * x, inputs=inputs).inputs[0].shape == (2, 1)


def test_a_poisoned_device_is_not_shrunk():
    poisoned = []

    def kernel(x):
        if poisoned or x.shape[1] == 257:
            poisoned.append(1)
            raise RuntimeError("an illegal address")
        return 2 * x

    with pytest.raises(KernelError, match="poisoned device") as found:
        check_kernel(kernel, double, rows)
    assert "width=257" in found.value.replay


def test_a_device_that_is_poisoned_during_shrinking_keeps_the_finding():
    poisoned = []

    def kernel(x):
        if poisoned or x.shape[1] == 1:
            poisoned.append(1)
            raise RuntimeError("an illegal address")
        return 3 * x

    with pytest.raises(KernelError, match="poisoned device") as found:
        check_kernel(kernel, double, rows)
    assert found.value.kind == "mismatch"


def test_an_option_that_stands_for_others_by_turns_gives_way_to_the_one_at_fault():
    def inputs(draw):
        return rows(draw), draw.choice("config", ["wide", "narrow", "any"])

    def kernel(x, config):
        is_narrow = config == "narrow" or (config == "any" and x.shape[1] % 7 < 4)
        return x * (2 + is_narrow)

    for seed in range(6):
        assert finding(kernel, lambda x, _: 2 * x, inputs, seed=seed).depends_on == ("config",)
