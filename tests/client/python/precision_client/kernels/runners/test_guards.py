"""Memory that a kernel must leave alone, and must not read."""

import ctypes
import os

import numpy as np
import pytest

from precision_client.kernels import check_kernel
from support.programs import ROOT, run
from support.searches import double, finding, rows

pytestmark = pytest.mark.usefixtures("engine")


@pytest.fixture(scope="module")
def scale(tmp_path_factory):
    library = tmp_path_factory.mktemp("kernel") / "scale.so"
    run(os.environ.get("CC", "cc"), "-shared", "-fPIC", ROOT / "tests/data/scale.c", "-o", library)
    function = ctypes.CDLL(str(library)).scale
    function.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_long, ctypes.c_int)
    function.restype = None
    return lambda careless: (
        lambda x, out: function(x.ctypes.data, out.ctypes.data, x.size, careless)
    )


def test_a_c_kernel_that_stores_past_its_buffer(scale):
    def inputs(draw):
        count = draw.size("count", 1, 3000)
        x = draw.floats("x", count, np.float32, layouts=["contiguous", "offset"])
        return x, draw.empty("out", count, np.float32)

    check_kernel(scale(False), lambda x, _: 2 * x, inputs)
    found = finding(scale(True), lambda x, _: 2 * x, inputs)
    assert found.kind == "wrote_outside"
    assert "writes outside out when count is not a multiple of 8" in str(found)
    assert "It wrote to out at 1 to 7" in str(found)


def test_memory_that_nobody_wrote():
    def inputs(draw):
        count = draw.size("count", 2, 99)
        return {"x": draw.floats("x", count, "f4"), "out": draw.empty("out", count, "f4")}

    def plain(x, out):
        out[:] = x

    def pairs(x, out):
        out[: len(x) // 2 * 2] = x[: len(x) // 2 * 2]

    def reads_on(x, out):
        out[:] = x + 0 * np.lib.stride_tricks.as_strided(x, (len(x) + 1,))[-1]

    check_kernel(plain, plain, inputs)
    assert finding(pairs, plain, inputs).kind == "unwritten"
    assert finding(reads_on, plain, inputs).kind == "read_outside"


def test_only_the_inputs_in_in_place_may_change_and_those_are_judged():
    def update(x, factor=2):
        x *= factor

    assert finding(lambda x: np.multiply(x, 2, out=x)).kind == "changed_input"
    check_kernel(lambda x: np.multiply(x, 2, out=x), double, rows, in_place=["x"])
    check_kernel(update, update, rows, in_place=["x"])
    check_kernel(update, double, rows, in_place=["x"])
    assert finding(lambda x: update(x, 3), update, in_place=["x"]).kind == "mismatch"


def beyond(x):
    """With the element after its last."""
    return np.lib.stride_tricks.as_strided(x, (len(x) + 1,))


def test_a_store_shows_though_it_comes_from_a_guard():
    def inputs(draw):
        count = draw.size("count", 1, 99)
        return draw.floats("x", count, "f4"), draw.empty("out", count, "f4")

    def copy(x, out):
        beyond(out)[:] = beyond(x)

    def in_place(x):
        beyond(x)[:] *= 2

    assert finding(copy, lambda x, _: x, inputs).kind == "wrote_outside"
    found = finding(in_place, double, lambda draw: draw.floats("x", 9, "f4"), in_place=["x"])
    assert found.kind == "wrote_outside"


def test_stores_that_take_an_input_s_strides_stay_within_the_guards():
    def inputs(draw):
        x = draw.floats("x", (300, 300), "f4", layouts=["contiguous", "stepped", "far"])
        return x, draw.empty("out", x.shape, "f4")

    def kernel(x, out):
        assert x.strides[0] < 2**20, "far rows come after a finding, and not while it is shrunk"
        assert out.ctypes.data + 300 * x.strides[0] <= out.base.ctypes.data + out.base.nbytes
        np.lib.stride_tricks.as_strided(out, x.shape, x.strides)[...] = 2 * x

    found = finding(kernel, lambda x, _: 2 * x, inputs)
    assert (found.kind, found.depends_on) == ("wrote_outside", ("x.layout",))
