"""The drop-in within whole pytest suites."""

import pytest

from support.programs import free_port

pytestmark = pytest.mark.usefixtures("engine")

IMPORTS = """
import numpy as np, pytest
from precision_client.testing import assert_close
GOLDEN = np.random.default_rng(0).standard_normal(500).astype("f4")
"""


@pytest.fixture
def suite(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run(source, *flags):
        pytester.makepyfile(test_ops=IMPORTS + source)
        return pytester.runpytest_subprocess("-p", "precision_client.pytest_plugin", *flags)

    return run


TEARDOWN = """
@pytest.fixture(params=[1, -1])
def weights(request):
    yield
    assert_close(GOLDEN * request.param, GOLDEN)

def test_nothing(weights):
    pass

@pytest.mark.parametrize("text", ["é" * 900 + "a", "é" * 900 + "b"])
def test_long(text):
    assert_close(GOLDEN.copy(), GOLDEN)
"""


def test_it_works_in_a_teardown_and_under_a_long_id(suite, server):
    outcome = suite(TEARDOWN, "--precision-server", server.address)
    outcome.assert_outcomes(passed=4, errors=1)
    assert "MismatchError" in outcome.stdout.str()
    names = {report["subject"]["case_name"] for report in server.reports()}
    assert len(names) == 4
    assert "test_ops.py::test_nothing[1]" in names


XFAIL = """
@pytest.mark.xfail
def test_known_bug():
    assert_close(-GOLDEN, GOLDEN)
"""


def test_an_outage_is_not_the_failure_that_xfail_expects(suite):
    assert suite(XFAIL).ret == 0
    outcome = suite(XFAIL, "--precision-server", f"127.0.0.1:{free_port()}")
    outcome.assert_outcomes(errors=1)
    assert outcome.ret == 1


LOOSE = """
def close(*tensors, **tolerances):
    assert_close(*tensors, **tolerances)

@pytest.mark.parametrize("error", [1e-6, 3e-6])
def test_sloppy(error):
    close(GOLDEN * np.float32(1 + error), GOLDEN, **SLOPPY)

def test_tiny():
    close(GOLDEN * np.float32(1.0000002e-7), GOLDEN * np.float32(1e-7), **TINY)

def test_fair():
    close(GOLDEN * np.float32(1.0003), GOLDEN, rtol=1e-3, atol=1e-5)
    close(GOLDEN.copy(), GOLDEN)
    close(GOLDEN.copy(), GOLDEN, rtol=0, atol=0)

def test_dust():
    close(GOLDEN * np.float32(-1e-9), GOLDEN * np.float32(1e-9))

def test_wrong():
    close(-GOLDEN, GOLDEN)
"""


def test_the_audit_changes_no_verdict_and_its_tolerances_do(suite, server):
    def audit(sloppy, tiny, *flags):
        source = f"SLOPPY, TINY = dict({sloppy}), dict({tiny})" + LOOSE
        outcome = suite(source, "--precision-drop-in-audit", *flags)
        outcome.assert_outcomes(passed=5, failed=1)
        start = next(at for at, line in enumerate(outcome.outlines) if "too loose" in line)
        end = next(at for at, line in enumerate(outcome.outlines) if line.startswith("of "))
        return outcome.outlines[start + 1 : end + 1]

    tiny, dust, sloppy, total = audit(
        "rtol=1e-2, atol=1e-2", "", "--precision-server", server.address
    )
    assert len(server.reports()) == 8
    assert tiny.startswith("test_ops.py:13: zeros would pass; rtol=")
    assert "no tolerance would do" in dust
    assert "times the error would pass" in sloppy
    assert total.startswith("of 5 assertions, 2 would pass zeros, and 1 more")
    advice = (line.partition("; ")[2].removesuffix(" would do") for line in (sloppy, tiny))
    assert audit(*advice)[:-1] == [dust]


def test_the_switch_is_an_option_too(suite):
    source = "def test_zeros():\n    assert_close(0 * GOLDEN, GOLDEN * np.float32(1e-7))\n"
    suite(source, "--precision-standard", "roundoff").assert_outcomes(passed=1)
    suite(source, "--precision-drop-in-standard", "roundoff").assert_outcomes(failed=1)


NEAR = """
def test_near():
    assert_close(np.array([1.25, -9]), np.array([1.0, -9]), rtol=0, atol=0.5)

def test_second_fails():
    assert_close(GOLDEN.copy(), GOLDEN)
    assert_close(-GOLDEN, GOLDEN)
"""


def test_a_pass_with_no_report_still_counts_under_its_test(suite):
    outcome = suite(NEAR)
    outcome.assert_outcomes(passed=1, failed=1)
    outcome.stdout.fnmatch_lines(["*test_second_fails#2*", "*nearest their*", "*50.0%*test_near"])
