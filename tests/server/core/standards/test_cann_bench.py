"""cann_bench by each way in. cann_bench_test.cc has its rules."""

import numpy as np
import pytest

from support.checks import broken, finding, result_of

pytestmark = pytest.mark.usefixtures("files")


def products():
    """Two float32 sums in different orders, each of which loses the results that cancel."""
    random = np.random.default_rng(1)
    terms = (30 * random.standard_normal((20_000, 64))).astype("f4")
    terms[:, -1] -= terms.sum(1) * np.float32(0.9999)
    return terms.cumsum(1)[:, -1], terms.sum(1, "f8"), terms[:, ::-1].cumsum(1)[:, -1]


def test_a_baseline_excuses_cancellation(judge):
    actual, golden, baseline = products()
    assert not judge.check(actual, golden, standard="cann_bench").passed
    assert judge.check(actual, golden, baseline, standard="cann_bench").passed
    assert not judge.check(actual * 1.01, golden, baseline, standard="cann_bench").passed


def test_the_command_gives_the_counts():
    actual, golden, baseline = products()
    result = result_of(actual, golden, "--standard", "cann_bench", expect=1)
    assert "cancellation_errors" in broken(result)
    result = result_of(actual, golden, "--standard", "cann_bench", "--baseline", baseline, expect=0)
    assert "in the baseline" in finding(result, "cancellation_errors")["note"]
