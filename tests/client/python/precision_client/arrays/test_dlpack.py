"""Arrays of any library that speaks DLPack."""

import numpy as np
import pytest

from precision_client import Client

GOLDEN = np.random.default_rng(1).standard_normal((37, 50), np.float32)


@pytest.fixture(params=["in process", "server"])
def judge(request):
    if request.param == "server":
        return request.getfixturevalue("client")
    request.getfixturevalue("engine")
    return Client()


class OnlyDlpack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.mark.parametrize("dtype", ["f2", "f4", "i8", "c8"])
@pytest.mark.parametrize("view", [np.s_[:], np.s_[3:, 1::2], np.s_[::-1], np.s_[2, 3, ...]])
def test_any_array_with_dlpack_is_read(judge, dtype, view):
    array = (100 * GOLDEN).astype(dtype)[view]
    assert judge.check(OnlyDlpack(array), array.copy(), standard="exact")
    assert judge.check(OnlyDlpack(array.T), array.T.copy(), standard="exact")
    assert not judge.check(OnlyDlpack(array), array + array.dtype.type(1), standard="exact")


class LikeTensorFlowOnAGpu:
    def __array__(self, dtype=None, copy=None):
        return GOLDEN.copy()

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, dl_device=None):
        raise RuntimeError(f"cannot copy to {dl_device}")


class LikeCuPy(LikeTensorFlowOnAGpu):
    def __array__(self, dtype=None, copy=None):
        raise TypeError("no implicit conversion")

    def __dlpack__(self, *, dl_device=None):
        assert dl_device == (1, 0)
        return GOLDEN.copy().__dlpack__()


@pytest.mark.parametrize("kind", [LikeTensorFlowOnAGpu, LikeCuPy])
def test_a_devices_array_comes_by_whichever_way_it_allows(judge, kind):
    assert judge.check(kind(), GOLDEN, standard="exact")
    assert not judge.check(kind(), -GOLDEN, standard="exact")
