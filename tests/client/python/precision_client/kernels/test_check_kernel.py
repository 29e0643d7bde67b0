"""check_kernel on NumPy kernels. test_check_kernel_torch.py has what needs PyTorch."""

import ctypes
import itertools
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from precision_client import InputError, PrecisionWarning
from precision_client.kernels import KernelError, check_kernel
from precision_client.kernels.drawing.draw import FAMILIES, LAYOUTS
from support.programs import ROOT, run

pytestmark = pytest.mark.usefixtures("engine")


def rows(draw):
    return draw.floats("x", (draw.size("rows", 1, 20), draw.size("width", 1, 300)), np.float16)


def double(x):
    return 2 * x


def softmax(x, shift=True):
    z = x.astype(np.promote_types(x.dtype, "f4"))
    powers = np.exp(z - shift * z.max(1, keepdims=True))
    return (powers / powers.sum(1, keepdims=True)).astype(x.dtype)


def finding(kernel, reference=double, inputs=rows, **options):
    with pytest.raises(KernelError) as caught:
        check_kernel(kernel, reference, inputs, **options)
    with pytest.raises(KernelError) as replayed:
        check_kernel(kernel, reference, inputs, **options, replay=caught.value.replay)
    assert replayed.value.kind == caught.value.kind
    return caught.value


def seen(inputs=rows, **options):
    """The arguments of each trial."""
    calls = []

    def kernel(*arguments):
        calls.append([one.copy(order="K") if hasattr(one, "shape") else one for one in arguments])
        return arguments[0].copy()

    return calls, check_kernel(kernel, lambda x, *_: x, inputs, **options)


def test_trials_cover_every_family_and_layout_in_few_shapes():
    calls, coverage = seen()
    assert calls[0][0].shape == (8, 128)
    assert set(coverage.drawn["x.values"]) == set(FAMILIES)
    assert set(coverage.drawn["x.layout"]) == set(LAYOUTS)
    assert {1, 300, 255, 256, 257} <= set(coverage.drawn["width"])
    assert (coverage.trials, len(calls)) == (100, 100)
    assert 20 < coverage.shapes < 50
    assert re.match(r"kernel passed 100 trials \(\d+ shapes, 11 kinds of values, 4", str(coverage))


def test_a_seed_fixes_the_trials_and_leaves_the_ordinary_one():
    first, again, other = ([x.tobytes() for (x,) in seen(seed=seed)[0]] for seed in (1, 1, 2))
    assert first == again
    assert first[0] == other[0]
    assert len(set(first) & set(other)) < 10


def test_every_pair_of_choices_is_tried():
    def inputs(draw):
        return draw.floats("x", 3, "f4"), *(draw.choice(name, "pqr") for name in "abcd")

    calls = seen(inputs)[0]
    assert calls[0][1:] == ["p"] * 4
    for one, other in itertools.combinations(range(1, 5), 2):
        assert len({(call[one], call[other]) for call in calls}) == 9


def test_bounds_steps_and_skipped_families_are_heeded():
    def inputs(draw):
        count = draw.size("count", 6, 100, step=6)
        x = draw.floats("x", (3, count), np.float16, low=0.1, high=0.3)
        return x, draw.floats("y", count, "f4", low=-2), draw.integers("i", count, 3, 9)

    calls, coverage = seen(inputs, skip_values=["large", "ends"])
    assert {x.shape[1] for x, _, _ in calls} <= set(range(6, 101, 6))
    assert all(
        0.1 <= float(x.min()) <= float(x.max()) <= 0.3 and y.min() >= -2 for x, y, _ in calls
    )
    assert {int(one) for _, _, i in calls for one in i} == set(range(3, 9))
    assert "large" not in coverage.drawn["x.values"]


def test_masks_come_only_when_asked_for():
    def masked(draw):
        return draw.floats("x", (9, 70), np.float16, masked=True)

    def careless(x):
        return softmax(x) * (x[:, :1] > -np.inf)

    assert all(np.isfinite(x).all() for (x,) in seen()[0])
    # A row that is wholly masked has no right answer.
    check_kernel(lambda x: np.nan_to_num(softmax(x)), softmax, masked)
    assert "values of x are masked" in str(finding(careless, softmax, masked))


@pytest.mark.parametrize(
    ("fails", "words"),
    [
        (lambda n: n == 1, "width is 1:"),
        (lambda n: n > 200, "width is over 200:"),
        (lambda n: n < 13, "width is under 13:"),
        (lambda n: n % 16, "width is not a multiple of 16:"),
        (lambda n: n > 32, "width is over 32:"),
        (lambda n: n & (n - 1), "width is not a power of two:"),
        (lambda n: n % 2, "width is odd:"),
        (lambda n: n % 32 == 1, "width is 1 more than a multiple of 32:"),
        (lambda n: n > 64 and n % 4, "width is over 64 and not a multiple of 4:"),
        (lambda n: n in (1, 17, 300, 64), "width has certain values:"),
    ],
)
def test_the_rule_of_a_size_is_named_and_its_examples_are_true(fails, words):
    found = finding(
        lambda x: x * (3 if fails(x.shape[1]) else 2), skip_values=["sparse", "zero_rows"]
    )
    headline = str(found).splitlines()[0]
    assert words in headline
    assert (found.kind, found.depends_on) == ("mismatch", ("width",))
    bad, good = (
        map(int, re.findall(r"\d+", one)) for one in headline.split(":")[1].split("passes")
    )
    assert all(map(fails, bad))
    assert not any(map(fails, good))
    assert found.inputs[0].shape == (1, next(filter(fails, range(1, 301))))
    assert str(found.report) in str(found)


def test_values_and_layouts_are_named():
    check_kernel(softmax, softmax, rows)
    assert finding(lambda x: softmax(x, False), softmax).depends_on == ("x.values",)
    found = finding(lambda x: 2 * x.ravel("K").reshape(x.shape))
    assert "when the layout of x is transposed: it passes with contiguous" in str(found)


def test_a_float32_sum_in_any_order_is_right_and_a_float16_one_is_not():
    def inputs(draw):
        return draw.floats("x", draw.size("count", 1, 5000), np.float32)

    for seed in range(3):
        check_kernel(lambda x: x[::-1].cumsum()[-1], np.sum, inputs, seed=seed)
    finding(lambda x: x.astype("f2").astype("f4").sum(), np.sum, inputs)


def test_an_index_may_go_either_way_on_a_tie():
    check_kernel(lambda x: x.shape[1] - 1 - x[:, ::-1].argmax(1), lambda x: x.argmax(1), rows)
    finding(lambda x: x[:, :256].argmax(1), lambda x: x.argmax(1))


@pytest.fixture(scope="module")
def scale(tmp_path_factory):
    library = tmp_path_factory.mktemp("kernel") / "scale.so"
    run(os.environ.get("CC", "cc"), "-shared", "-fPIC", ROOT / "tests/data/scale.c", "-o", library)
    function = ctypes.CDLL(str(library)).scale
    function.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_long, ctypes.c_int)
    function.restype = None
    return lambda careless: (
        lambda x, out: function(x.ctypes.data, out.ctypes.data, x.size, careless)
    )


def test_a_c_kernel_that_stores_past_its_buffer(scale):
    def inputs(draw):
        count = draw.size("count", 1, 3000)
        return draw.floats("x", count, np.float32), draw.empty("out", count, np.float32)

    check_kernel(scale(False), lambda x, _: 2 * x, inputs)
    found = finding(scale(True), lambda x, _: 2 * x, inputs)
    assert found.kind == "wrote_outside"
    assert "writes outside out when count is not a multiple of 8" in str(found)
    assert "It wrote to out at 1 to 7" in str(found)


def test_memory_that_nobody_wrote():
    def inputs(draw):
        count = draw.size("count", 2, 99)
        return {"x": draw.floats("x", count, "f4"), "out": draw.empty("out", count, "f4")}

    def plain(x, out):
        out[:] = x

    def pairs(x, out):
        out[: len(x) // 2 * 2] = x[: len(x) // 2 * 2]

    def reads_on(x, out):
        out[:] = x + 0 * np.lib.stride_tricks.as_strided(x, (len(x) + 1,))[-1]

    check_kernel(plain, plain, inputs)
    assert finding(pairs, plain, inputs).kind == "unwritten"
    assert finding(reads_on, plain, inputs).kind == "read_outside"


def test_only_the_inputs_in_in_place_may_change_and_those_are_judged():
    def update(x, factor=2):
        x *= factor

    assert finding(lambda x: np.multiply(x, 2, out=x)).kind == "changed_input"
    check_kernel(lambda x: np.multiply(x, 2, out=x), double, rows, in_place=["x"])
    check_kernel(update, update, rows, in_place=["x"])
    check_kernel(update, double, rows, in_place=["x"])
    assert finding(lambda x: update(x, 3), update, in_place=["x"]).kind == "mismatch"


def test_runs_and_batches_that_differ():
    runs = itertools.count()

    def nudged(x, nudge):
        return np.nextafter(2 * x, np.float16(np.inf)) if nudge else 2 * x

    found = finding(lambda x: 2 * x * (x.shape[1] <= 64 or next(runs) % 3 > 0))
    assert (found.kind, found.depends_on) == ("unrepeatable", ("width",))
    wavering = (lambda x: nudged(x, next(runs) % 2), double, rows)
    assert finding(*wavering, deterministic=True).kind == "unrepeatable"
    assert finding(lambda x: nudged(x, len(x) < 4), batch=["x"]).kind == "batch_dependent"
    check_kernel(double, double, rows, deterministic=True, batch=["x"])


def test_a_kernel_may_refuse_a_layout_but_not_a_size():
    def picky(x, widest=300):
        if not x.flags.c_contiguous or x.shape[1] > widest:
            raise ValueError("no")
        return 2 * x

    assert check_kernel(picky, double, rows).refused > 5
    found = finding(lambda x: picky(x, 256))
    assert str(found).startswith("the kernel raises ValueError when width is over 256")
    assert isinstance(found.__cause__, ValueError)


def test_a_poisoned_device_is_not_shrunk():
    poisoned = []

    def kernel(x):
        if poisoned or x.shape[1] == 257:
            poisoned.append(1)
            raise RuntimeError("an illegal address")
        return 2 * x

    with pytest.raises(KernelError, match="poisoned device") as found:
        check_kernel(kernel, double, rows)
    assert "width=257" in found.value.replay


def test_own_tensors_several_outputs_and_another_standard():
    x = np.linspace(-3, 3, 40, dtype="f4")[::-1]

    def both(x, factor):
        return {"sum": x.sum(keepdims=True) + 9, "scaled": factor * x}

    assert check_kernel(both, both, (x, 2)).trials == 1
    wrong = (lambda x, _: both(x, 2.01), both, (x, 2))
    assert "Output scaled is wrong; output sum is right." in str(finding(*wrong))
    check_kernel(*wrong, standard="allclose", rtol=0.01)
    check_kernel(softmax, softmax, rows, standard="double_benchmark")


def test_a_pass_that_says_little_warns():
    with pytest.warns(PrecisionWarning, match="zeros would have passed"):
        check_kernel(lambda x: x - x, lambda x: x - x, rows)

    def tall(draw):
        return draw.floats("x", (draw.choice("rows", [2, 99, 200]), 3), np.float16, low=2000)

    with pytest.warns(PrecisionWarning, match="not judged, as the reference overflows"):
        check_kernel(lambda x: x.sum(0).clip(0, 6e4), lambda x: x.sum(0), tall)


def test_the_time_limit_ends_the_search():
    coverage = check_kernel(double, double, rows, time_limit=0)
    assert (coverage.trials, coverage.out_of_time) == (1, True)


RANDOM = np.random.default_rng(1)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"inputs": lambda _: RANDOM.random(5)}, "inputs is not repeatable"),
        ({"inputs": lambda draw: rows(draw)[:, 99]}, "inputs raised IndexError"),
        ({"inputs": lambda draw: (rows(draw), rows(draw))}, 'two draws are named "rows"'),
        ({"inputs": lambda draw: draw.floats("x", 3, np.int8)}, "holds none"),
        ({"inputs": lambda draw: draw.integers("x", 3, 0, 300, np.int8)}, "cannot hold"),
        ({"inputs": lambda _: None}, "no tensor"),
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
    return x / (3 if fault else 7)

def test_divide():
    check_kernel(kernel, lambda x: x / 7, lambda d: d.floats("x", d.size("n", 1, 200), "f2"))
"""


def suite(folder, *flags, fault="", expect=0, env=None):
    Path(folder, "test_suite.py").write_text(SUITE)
    words = (sys.executable, "-m", "pytest", "-p", "precision_client.pytest_plugin", *flags)
    return run(*words, cwd=folder, env={"FAULT": fault} | (env or {}), expect=expect)


def test_the_draws_outlive_the_process(tmp_path):
    assert 'replay="n=129' in suite(tmp_path, fault="dies", expect=-9).stderr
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


def test_a_finding_survives_inputs_that_raise_while_it_is_shrunk():
    def inputs(draw):
        x = rows(draw)
        assert len(x) > 1
        return x

    assert finding(lambda x: 3 * x, inputs=inputs).inputs[0].shape == (2, 1)
