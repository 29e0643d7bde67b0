"""The pytest plugin."""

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
