"""What one trial asks of a kernel, besides right values."""

import itertools

import numpy as np
import pytest

from precision_client.kernels import KernelError, check_kernel
from support.searches import double, finding, rows

pytestmark = pytest.mark.usefixtures("engine")


def test_runs_and_batches_that_differ():
    runs = itertools.count()

    def nudged(x, nudge):
        return np.nextafter(2 * x, np.float16(np.inf)) if nudge else 2 * x

    found = finding(lambda x: 2 * x * (x.shape[1] <= 64 or next(runs) % 3 > 0))
    assert (found.kind, found.depends_on) == ("unrepeatable", ("width",))
    wavering = (lambda x: nudged(x, next(runs) % 2), double, rows)
    assert finding(*wavering, deterministic=True).kind == "unrepeatable"
    assert finding(lambda x: nudged(x, len(x) < 4), batch=["x"]).kind == "batch_dependent"
    check_kernel(double, double, rows, deterministic=True, batch=["x"])


def test_a_kernel_may_refuse_a_layout_but_not_a_size():
    def picky(x, widest=300):
        if not x.flags.c_contiguous or x.shape[1] > widest:
            raise ValueError("no")
        return 2 * x

    assert check_kernel(picky, double, rows).refused > 5
    found = finding(lambda x: picky(x, 256))
    assert str(found).startswith("the kernel raises ValueError when width is over 256")
    assert isinstance(found.__cause__, ValueError)


@pytest.mark.parametrize("is_due", [lambda x: len(x) == 1, lambda x: not x.flags.c_contiguous])
def test_an_exception_that_does_not_repeat_has_no_condition_and_is_no_refusal(is_due):
    raised = []

    def kernel(x):
        if is_due(x) and not raised:
            raised.append(1)
            raise TimeoutError
        return 2 * x

    with pytest.raises(KernelError, match="raises TimeoutError in some runs") as found:
        check_kernel(kernel, double, rows)
    assert (found.value.kind, found.value.depends_on) == ("unrepeatable", ())


def test_a_kernel_may_use_its_buffer_again():
    buffer, runs = np.zeros(8, "f4"), itertools.count()

    def kernel(x):
        return np.multiply(x, 2 + next(runs) % 2 * 2.0**-20, out=buffer)

    found = finding(kernel, double, (np.ones(8, "f4"),), deterministic=True)
    assert found.kind == "unrepeatable"


def test_a_kernel_needs_no_tensor_and_a_reference_may_return_a_constant():
    def count(draw):
        return draw.size("count", 0, 99)

    def plain(count):
        return np.sqrt(np.arange(count)).sum() if count else 0

    check_kernel(lambda count: np.sqrt(np.arange(count, dtype="f4")).sum(), plain, count)
    finding(lambda count: np.sqrt(np.arange(count + 1, dtype="f4")).sum(), plain, count)


def test_a_second_call_has_new_values_and_lengths_in_the_same_tensors():
    def inputs(draw):
        lengths = draw.lengths("lengths", 4, 9, low=1)
        return draw.floats("x", lengths.sum(), "f4"), lengths

    def firsts(x, lengths):
        return x[np.cumsum(lengths) - lengths]

    def planning_once(x, lengths, plans=[]):  # noqa: B006
        if not plans or plans[0] is not lengths:
            plans[:] = lengths, lengths.copy()
        return firsts(x, plans[1])

    check_kernel(firsts, firsts, inputs)
    found = finding(planning_once, firsts, inputs)
    assert (found.kind, found.depends_on) == ("stale", ())
    check_kernel(planning_once, firsts, inputs, second_call=False)
