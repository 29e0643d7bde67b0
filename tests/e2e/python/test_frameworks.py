"""The pytest plugin and the unittest mixin."""

import json
import unittest

import numpy as np
import pytest

from precision_client import OperatorTestMixin
from support.programs import ROOT


def test_the_fixture_fills_the_subject_in_and_sums_up(server, pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "client/python"))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PRECISION_BUILD", "abc")
    pytester.makepyfile(
        test_kernel="""
        import pytest

        @pytest.mark.parametrize("error", [0.1, 0.9, 5])
        def test_add(precision, error):
            precision.assert_close(error, 0.0, atol=1)
        """
    )
    flags = ("--precision-server", server.address, "--precision-device", "npu")
    outcome = pytester.runpytest_subprocess("-p", "precision_client.pytest_plugin", *flags)
    outcome.assert_outcomes(passed=2, failed=1)
    outcome.stdout.fnmatch_lines(["*nearest their tolerance*", "*90.0%*0.9]", "*10.0%*0.1]"])
    subject = server.reports()[0]["subject"]
    assert (subject["build"], subject["device"]) == ("abc", "npu")
    assert subject["case_name"] == "test_kernel.py::test_add[5]"


@pytest.fixture
def check(client):
    class Operators(OperatorTestMixin, unittest.TestCase):
        precision_client = client

    def doubled(run, **options):
        inputs = [np.arange(1, 5, dtype=np.float16)]
        return Operators().check_operator("double", run, lambda x: 2 * x, inputs, **options)

    return doubled


def test_the_mixin_checks_returned_preallocated_and_in_place_outputs(server, check):
    check(lambda x: x + x, op_params={"axis": 1})
    check(lambda x, out: np.add(x, x, out), outputs=[np.zeros(4, np.float16)])
    check(lambda x: np.add(x, x, x), in_place=[0])
    subject = server.reports()[-1]["subject"]
    assert (subject["op"], json.loads(subject["op_params"])) == ("double", {"axis": 1})


@pytest.mark.parametrize(
    ("run", "options", "message"),
    [
        (lambda x: x + x, {"in_place": [0]}, "mismatches"),
        (lambda x, out: x + x, {"outputs": [np.zeros(4, np.float16)]}, "unwritten|mismatches"),
        (lambda x: (x + x, x), {}, "2 outputs"),
        (lambda x: (x + x).astype(np.float32), {}, "dtype"),
    ],
)
def test_the_mixin_fails_wrong_values_number_and_dtype(check, run, options, message):
    with pytest.raises(AssertionError, match=message):
        check(run, **options)


def test_the_fixture_warns_of_a_blind_check_and_takes_a_default_standard(
    server, pytester, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "client/python"))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makepyfile("def test_small(precision): precision.assert_close(1e-9, 2e-9)")
    flags = ("-p", "precision_client.pytest_plugin", "--precision-server", server.address)
    outcome = pytester.runpytest_subprocess(*flags, "--junitxml", "out.xml")
    outcome.assert_outcomes(passed=1, warnings=1)
    assert "zeros_would_pass" in (pytester.path / "out.xml").read_text()
    pytester.runpytest_subprocess(*flags, "--precision-standard", "roundoff").assert_outcomes(
        failed=1
    )


def test_the_mixin_warns_of_a_blind_check(check):
    with pytest.warns(UserWarning, match="zeros_would_pass"):
        check(lambda x: x + x, atol=99)
