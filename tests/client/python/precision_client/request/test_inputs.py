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
