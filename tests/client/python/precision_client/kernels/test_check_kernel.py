"""check_kernel as a whole: its options, its errors, and its place in pytest and the history."""

import sys
from pathlib import Path

import numpy as np
import pytest

from precision_client import InputError
from precision_client.kernels import KernelError, check_kernel, like
from support.programs import ROOT, run
from support.searches import double, finding, normal, rows, softmax

pytestmark = pytest.mark.usefixtures("engine")


def test_own_tensors_several_outputs_and_another_standard():
    x = np.linspace(-3, 3, 40, dtype="f4")[::-1]

    def both(x, factor):
        return {"sum": x.sum(keepdims=True) + 9, "scaled": factor * x}

    assert check_kernel(both, both, (x, 2)).trials == 1
    wrong = (lambda x, _: both(x, 2.01), both, (x, 2))
    assert "Output scaled is wrong; output sum is right." in str(finding(*wrong))
    check_kernel(*wrong, standard="allclose", rtol=0.01)
    check_kernel(softmax, softmax, rows, standard="double_benchmark")


RANDOM = np.random.default_rng(1)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"inputs": lambda _: RANDOM.random(5)}, "inputs is not repeatable"),
        ({"inputs": lambda draw: rows(draw)[:, 99]}, "inputs raised IndexError"),
        ({"inputs": lambda draw: (rows(draw), rows(draw))}, 'two draws are named "rows"'),
        ({"inputs": lambda draw: draw.floats("x", 3, np.int8)}, "holds none"),
        ({"inputs": lambda draw: draw.integers("x", 3, 0, 300, np.int8)}, "cannot hold"),
        ({"inputs": lambda draw: draw.floats("x", (3, 4), "f4", form="symmetric")}, "cannot be"),
        ({"inputs": lambda draw: draw.floats("x", 3, "f4", 0, form="probabilities")}, "no bounds"),
        ({"inputs": lambda draw: draw.mask("x", 3, bool, "band")}, '"band" is no form'),
        ({"inputs": lambda draw: draw.parts("x", 1, 9, form="offsets")}, "at least one part"),
        ({"inputs": lambda draw: draw.integers("x", 4, 0, 3, distinct=True)}, "4 distinct"),
        ({"reference": lambda x: x.astype("f2", casting="safe")}, "float64"),
        ({"reference": lambda x: x * RANDOM.random()}, "reference is not repeatable"),
        ({"reference": lambda x: x * np.nan}, "no answer"),
        ({"reference": lambda x: None}, "returns no tensor"),
        ({"reference": lambda x: (x, x)}, 'the kernel gives "output"'),
        ({"in_place": ["y"]}, 'no input is named "y"'),
        ({"skip_values": ["huge"]}, "the families are"),
        ({"gradients": True}, "PyTorch"),
        ({"replay": "depth=3&@seed=0"}, "does not draw"),
        ({"replay": "rows=3"}, "not from a finding"),
        ({"standard": "rondoff"}, "rondoff"),
    ],
)
def test_a_mistake_is_an_error_and_never_a_finding(changes, words):
    with pytest.raises(InputError, match=words):
        check_kernel(**{"kernel": double, "reference": double, "inputs": rows} | changes)


def test_nothing_large_is_imported_until_it_runs():
    program = "import sys, precision_client.kernels; assert not {'numpy', 'torch'} & {*sys.modules}"
    run(sys.executable, "-c", program)


SUITE = """
import os, signal
import numpy as np
from precision_client.kernels import check_kernel

def kernel(x):
    fault = os.environ["FAULT"] if len(x) == 129 else ""
    if fault == "dies":
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "interrupted":
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.raise_signal(signal.SIGINT)
    return x / (3 if fault else 7)

def test_divide():
    check_kernel(kernel, lambda x: x / 7, lambda d: d.floats("x", d.size("n", 1, 200), "f2"))
"""


def suite(folder, *flags, fault="", expect=0, env=None):
    Path(folder, "test_suite.py").write_text(SUITE)
    words = (sys.executable, "-m", "pytest", "-p", "precision_client.pytest_plugin", *flags)
    return run(*words, cwd=folder, env={"FAULT": fault} | (env or {}), expect=expect)


def test_the_draws_outlive_the_process_and_ctrl_c(tmp_path):
    assert 'replay="n=129' in suite(tmp_path, fault="dies", expect=-9).stderr
    assert 'replay="n=129' in suite(tmp_path, fault="interrupted", expect=2).stderr
    assert "replay" not in suite(tmp_path).stderr


@pytest.mark.parametrize("has_engine", [True, False])
def test_a_test_is_one_case_in_the_history(server, tmp_path, has_engine):
    def build(name, *flags, **options):
        env = {} if has_engine else {"PYTHONPATH": ROOT / "client/python"}
        flags += ("--precision-server", server.address, "--precision-build", name)
        return suite(tmp_path, *flags, env=env, **options).stdout

    assert "test_suite.py::test_divide: kernel passed 30 trials" in build(
        "a", "--precision-trials", 30
    )
    build("b", fault="wrong", expect=1)
    build("c", "--precision-seed", 9)
    reports = server.reports()[::-1]
    assert [one["verdict"][8:] for one in reports] == ["PASS", "PASS", "FAIL", "PASS"]
    assert {one["subject"]["case_name"] for one in reports} == {"test_suite.py::test_divide"}
    assert server.metric("checks_total") == 4
    server.cli("compare", "build=a", "build=b", expect=1)
    server.cli("compare", "build=b", "build=c", expect=0)
    server.cli("compare", "build=a", "build=c", expect=0)


def test_a_search_from_an_example_is_recorded_by_a_trial_that_the_kernel_took(server, client):
    def kernel(x, fault=False):
        if x.shape[1] != 100:
            raise ValueError("100 wide only")
        return x * (2 + (fault and len(x) == 1))

    example = like(normal(4, 100))
    assert check_kernel(kernel, double, example, client=client, trials=20).limits
    with pytest.raises(KernelError):
        check_kernel(lambda x: kernel(x, True), double, example, client=client)
    assert [one["verdict"][8:] for one in server.reports()[::-1]] == ["PASS", "PASS", "FAIL"]
    assert 'like(...).fix("x", 0)' in server.reports()[0]["subject"]["labels"]["finding"]


def test_cann_bench_gets_its_baseline():
    coverage = check_kernel(softmax, softmax, rows, standard="cann_bench", trials=12)
    assert coverage.worst.results[0].HasField("baseline")
    assert finding(lambda x: softmax(x) * 1.1, softmax, rows, standard="cann_bench")
