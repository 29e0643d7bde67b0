"""What a finding says of its cause, and a pass of what it did not try."""

import re
import time

import numpy as np
import pytest

from precision_client.kernels import KernelError, check_kernel
from support.searches import double, finding, open_rows, rows

pytestmark = pytest.mark.usefixtures("engine")


def wrong_if(fails):
    return lambda x: x * (3 if fails(x.shape[1]) else 2)


@pytest.mark.parametrize(
    ("fails", "condition", "cause"),
    [
        (lambda n: n % 16, "not a multiple of 16", "the last, partial block of 16"),
        (lambda n: n & n - 1 and n & n + 1, "not a power of two, with some exceptions", "padded"),
        (lambda n: n & n - 1 or n < 16, "not a power of two, or is under 16", "padded"),
        (lambda n: n > 128, "over 128", "one block is taken to hold it all"),
    ],
)
def test_a_condition_on_a_size_has_a_likely_cause(fails, condition, cause):
    message = str(finding(wrong_if(fails), skip_values=["sparse", "zero_rows"]))
    assert f"width is {condition}:" in message
    assert re.search(f"^Likely cause: .*{cause}", message, re.MULTILINE)


def test_the_smallest_size_is_the_least_that_its_rule_gives():
    def inputs(draw):
        return draw.floats("x", (2, draw.size("width", 32, 1024)), "f4")

    assert finding(wrong_if(lambda n: n % 32), inputs=inputs).inputs[0].shape == (2, 33)


def test_the_range_of_the_failing_values_is_given():
    def kernel(x):
        return x * np.where((x <= -700) & (x >= -710), np.float16(1), np.float16(2))

    ends = re.search(r"failed on the values of x (?:from|at) (\S+)", str(finding(kernel)))
    assert -710 <= float(ends[1].rstrip(",")) <= -700


@pytest.mark.parametrize("seed", range(4))
def test_a_size_is_not_blamed_for_a_rare_value(seed):
    def kernel(x):
        return np.where(x == 20016, x, -x)

    assert finding(kernel, np.negative, open_rows, seed=seed).depends_on == ("x.values",)


def test_an_overflow_in_the_last_row_is_no_tail():
    def inputs(draw):
        x = draw.floats("x", (9, 64), "f2", layouts=["contiguous"])
        x[:-1] = x[:-1].clip(-1, 1)
        return x

    def unit(x):
        return (x / np.sqrt((x * x).sum(1, "f8") + 1)[:, None]).astype(x.dtype)

    found = finding(unit, unit, inputs)
    assert "Likely cause: a step overflows" in str(found)
    assert "tail" not in str(found)
    assert "tail" not in [one.kind for one in found.report.results[0].diagnosis.causes]


def test_what_was_not_shrunk_is_no_cause(monkeypatch):
    def inputs(draw):
        return rows(draw), *(draw.choice(name, "pqr") for name in "abcdef")

    monkeypatch.setattr(time, "monotonic", iter(range(10**6)).__next__)
    with pytest.raises(KernelError) as found:
        check_kernel(
            lambda x, *rest: x * (3 if rest[0] != "p" else 2),
            lambda x, *_: 2 * x,
            inputs,
            time_limit=0,
        )
    assert found.value.depends_on == ()
    assert "It was not found out which other draws" in str(found.value)
    assert "nothing unusual" not in str(found.value)


def test_a_pass_says_in_one_line_what_was_not_tried():
    def narrow(draw):
        return draw.floats("x", (draw.size("n", 1, 9), 4), "f4", low=0, layouts=["contiguous"])

    text = str(check_kernel(double, double, narrow, skip_values=["ties"], second_call=False))
    assert "\n" not in text
    assert text.partition("not tried: ")[2] == (
        "n over 9 (leave out high=), other layouts of x (leave out layouts=), "
        "values of x beyond the bounds (leave out low= and high=), "
        "ties values (leave out skip_values=), NaN and infinity in x (nonfinite=True), "
        "a second call (second_call=True), over 2^31 elements (huge=True)"
    )
    assert len(check_kernel(double, double, open_rows).untried) == 2
