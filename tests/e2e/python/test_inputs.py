"""Arrays and further inputs from Python, in process and through a server."""

import numpy as np
import pytest

from precision_client import Client, InputError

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


def test_noise_goes_by_output(judge):
    noisy = {"a": GOLDEN * 1.001, "b": GOLDEN * 1.001}
    report = judge.check(
        noisy, {"a": GOLDEN, "b": GOLDEN}, standard="roundoff", noise={"a": abs(GOLDEN) / 500}
    )
    assert ["passes" in one.summary for one in report.results] == [True, False]


def test_a_mask_for_no_output_is_an_error(judge):
    with pytest.raises(InputError, match='mask has "yy"'):
        judge.check({"y": GOLDEN}, {"y": GOLDEN}, mask={"yy": GOLDEN > 0})


def test_an_actual_cannot_hide_its_own_nans(judge):
    actual = np.ma.masked_invalid(np.where(GOLDEN > 2, np.nan, GOLDEN))
    with pytest.raises(InputError, match="only it may hide"):
        judge.check(actual, GOLDEN)
    assert judge.check(actual, np.ma.masked_array(GOLDEN, actual.mask))


def test_advice_names_keywords_and_not_flags(judge):
    with pytest.raises(InputError, match=r"\(scales= or global_scale=\)"):
        judge.check(GOLDEN.astype("i1"), GOLDEN, standard="quantized")
    with pytest.raises(InputError, match=r'\(format="raw"\)'):
        judge.check(b"a,b,c\n1,2,3\n", GOLDEN, dtype="float32")


@pytest.mark.usefixtures("engine")
def test_the_engine_still_takes_arrays_as_the_client_of_release_2_lends_them():
    import precision_engine

    from precision_client.v1 import precision_pb2 as api

    tensor = api.Tensor(dtype="float32", format="raw", streamed_bytes=GOLDEN.nbytes)
    request = api.CheckRequest(outputs=[api.Output(actual=tensor, golden=tensor)])
    for other, verdict in ((GOLDEN.T.copy().T, api.VERDICT_PASS), (-GOLDEN, api.VERDICT_FAIL)):
        words = []
        for role, one in ((1, GOLDEN), (0, other)):
            words += [0, role, 0, 0, one.ctypes.data, 4, 2, *one.shape, *np.array(one.strides) // 4]
        code, reply = precision_engine.check(request.SerializeToString(), words, False)
        assert (code, api.CheckReport.FromString(reply).verdict) == (0, verdict)
