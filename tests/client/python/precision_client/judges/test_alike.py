"""The drop-in asks for no report where it can, and misses nothing that one would have told."""

import threading

import numpy as np
import pytest

from precision_client import InputError, MismatchError, PrecisionWarning
from precision_client.judges import engine
from precision_client.testing import assert_close

pytestmark = pytest.mark.usefixtures("engine")

GOLDEN = np.random.default_rng(4).standard_normal((300, 8, 50), np.float32)


@pytest.fixture
def checks(monkeypatch):
    """The requests that went the long way."""
    seen, check = [], engine.check
    monkeypatch.setattr(engine, "check", lambda request: seen.append(request) or check(request))
    return seen


def model():
    kinds = ("f2", "f4", "i8")
    return {f"w{i}": (9 * one[: 7 + i % 2]).astype(kinds[i % 3]) for i, one in enumerate(GOLDEN)}


@pytest.mark.parametrize("options", [{}, {"standard": "roundoff"}, {"rtol": 0, "atol": 0}])
def test_one_wrong_element_among_many_outputs(checks, options):
    assert_close(model(), model(), **options)
    assert checks == []
    for name in "w0", "w149", "w298", "w299":
        actual = model()
        actual[name][-1, -1] += 7
        with pytest.raises(MismatchError) as failure:
            assert_close(actual, model(), **options)
        results = failure.value.report.results
        assert [one.output for one in results if one.mismatch_count] == [name]
        assert all(one.element_count for one in results)


def test_warnings_are_not_lost():
    with pytest.warns(PrecisionWarning, match="zeros_would_pass"):
        assert_close(GOLDEN * 1e-9, GOLDEN * 2e-9)
    with pytest.warns(PrecisionWarning, match="same memory"):
        assert_close(GOLDEN, GOLDEN)


@pytest.mark.parametrize(
    "view", [np.transpose, np.flip, lambda x: x[:, ::2], lambda x: x.astype(">f4")]
)
def test_elements_that_lie_otherwise(view):
    square = GOLDEN[:8, :, :8].copy()
    assert_close(view(square), view(square).astype("f4", order="C"), check_dtype=False)
    wrong = square.copy()
    wrong[-1, -2, -1] += 1
    with pytest.raises(MismatchError):
        assert_close(view(wrong), view(square))


def test_other_keywords_and_mistakes_are_heeded():
    wrong, visible = GOLDEN.copy(), np.arange(50) > 0
    wrong[..., 0] = 0
    assert_close(wrong, GOLDEN, mask=visible)
    with pytest.raises(InputError, match="rtool"):
        assert_close(GOLDEN.copy(), GOLDEN, standard="allclose", rtool=1)
    with pytest.raises(InputError, match="unknown standard"):
        assert_close(GOLDEN.copy(), GOLDEN, standard="nothing")


@pytest.mark.filterwarnings("error")
def test_a_tolerance_may_be_numpys():
    assert_close(GOLDEN + 0.01, GOLDEN, rtol=0, atol=np.float32(0.1))


def test_threads_share_the_plans():
    outcomes = []

    def work(error):
        for _ in range(50):
            try:
                assert_close(GOLDEN + error, GOLDEN)
                outcomes.append(error == 0)
            except MismatchError:
                outcomes.append(error != 0)

    threads = [threading.Thread(target=work, args=(error,)) for error in (0, 1, 0, 1)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert outcomes == [True] * 200


def test_a_server_gets_every_assertion(server, monkeypatch):
    monkeypatch.setenv("PRECISION_SERVER", server.address)
    assert_close(GOLDEN.copy(), GOLDEN)
    assert len(server.reports()) == 1
