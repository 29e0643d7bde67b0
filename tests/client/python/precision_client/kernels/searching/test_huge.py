"""Offsets past 2^31, on a C kernel that really overflows."""

import ctypes
import os

import numpy as np
import pytest

from precision_client import InputError
from precision_client.kernels import check_kernel, memory
from support.programs import ROOT, run
from support.searches import double, finding, open_rows, rows

pytestmark = pytest.mark.usefixtures("engine")
HEAD = 8


@pytest.fixture(scope="module")
def heads(tmp_path_factory):
    library = tmp_path_factory.mktemp("kernel") / "gather_rows.so"
    source = ROOT / "tests/data/gather_rows.c"
    run(os.environ.get("CC", "cc"), "-shared", "-fPIC", source, "-o", library)
    function = ctypes.CDLL(str(library)).gather_rows
    function.argtypes = (*[ctypes.c_void_p] * 2, *[ctypes.c_int64] * 3, ctypes.c_int)

    def kernel(x, careless):
        out = np.empty((len(x), HEAD), x.dtype)
        function(x.ctypes.data, out.ctypes.data, len(x), HEAD * x.itemsize, x.strides[0], careless)
        return out

    return lambda careless: lambda x: kernel(x, careless)


def plain_heads(x):
    return x[:, :HEAD]


def test_far_rows(heads):
    def inputs(draw):
        shape = draw.size("rows", 1, 50), draw.size("width", HEAD, 99)
        return draw.floats("x", shape, "f2", layouts=["contiguous", "padded", "far"])

    assert "far" in check_kernel(heads(False), plain_heads, inputs).drawn["x.layout"]
    found = finding(heads(True), plain_heads, inputs)
    assert "x.layout" in found.depends_on
    assert "an offset is computed in 32 bits" in str(found)
    assert "likely cause: tail" not in str(found)


def test_a_huge_tensor(heads):
    def inputs(draw):
        return draw.integers("x", (draw.size("rows"), draw.size("width", HEAD)), 1, 99, np.int8)

    assert "huge=True" in str(check_kernel(heads(True), plain_heads, inputs))
    assert "huge" not in str(check_kernel(heads(False), plain_heads, inputs, huge=True))
    found = finding(heads(True), plain_heads, inputs, huge=True)
    assert "wrong when rows makes a tensor of over 2^31 elements" in str(found)


def test_a_huge_trial_needs_an_open_size_whose_rows_stand_alone():
    for function, inputs in ((double, rows), (lambda x: x / x.size, open_rows)):
        with pytest.raises(InputError, match="huge=True needs a size with no high"):
            check_kernel(function, function, inputs, huge=True)


def test_what_there_is_no_room_for_is_said(monkeypatch):
    def no_room(*_, **__):
        raise OSError

    monkeypatch.setattr(memory, "free_bytes", lambda _: 2**30)
    coverage = check_kernel(double, double, open_rows, huge=True, trials=9)
    assert "the huge trial was not tried, as it needs 10 GiB to be free" in coverage.caveats
    monkeypatch.setattr(memory.mmap, "mmap", no_room)
    coverage = check_kernel(double, double, rows)
    assert "the layout far was not tried" in str(coverage)
    assert "far" not in coverage.drawn["x.layout"]
