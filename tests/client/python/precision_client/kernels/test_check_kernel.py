"""check_kernel as a whole: its options and its errors."""

import sys

import numpy as np
import pytest

from precision_client import InputError
from precision_client.kernels import check_kernel
from support.programs import run
from support.searches import double, finding, rows, softmax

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


def test_cann_bench_gets_its_baseline():
    coverage = check_kernel(softmax, softmax, rows, standard="cann_bench", trials=12)
    assert coverage.worst.results[0].HasField("baseline")
    assert finding(lambda x: softmax(x) * 1.1, softmax, rows, standard="cann_bench")
