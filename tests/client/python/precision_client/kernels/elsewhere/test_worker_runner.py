"""A Python kernel in a process of its own."""

import pickle

import numpy as np
import pytest

from precision_client import InputError
from precision_client.kernels import KernelError, Worker, check_kernel, like
from precision_client.kernels.elsewhere.transport import from_worker
from support.searches import double, finding, normal, rows

pytestmark = pytest.mark.usefixtures("engine")


@pytest.fixture
def worker(tmp_path):
    def make(body, head="", parameters="x", **options):
        text = (
            f"import os, sys, time\nimport numpy as np\n{head}\ndef f({parameters}):\n    {body}\n"
        )
        (tmp_path / "kernel.py").write_text(text)
        return Worker(f"{tmp_path}/kernel.py:f", **options)

    return make


@pytest.mark.parametrize(
    ("ending", "kind", "words"),
    [
        ("os.abort()", "crashed", "signal 6"),
        ("os._exit(0)", "crashed", "exited with status 0"),
        ("sys.exit(0)", "crashed", "exited with status 0"),
        ("time.sleep(999)", "hung", "did not return in 1 s"),
        ("1 // 0", "raised", "ZeroDivisionError: integer"),
    ],
)
def test_however_it_ends_is_a_finding_and_is_shrunk(worker, ending, kind, words):
    def inputs(draw):
        return draw.floats("x", 8, "f4"), draw.choice("mode", "ab")

    kernel = worker(f"return {ending} if mode == 'b' else 2 * x", "", "x, mode", timeout=1)
    found = finding(kernel, lambda x, _: 2 * x, inputs)
    assert (found.kind, found.depends_on) == (kind, ("mode",))
    assert words in str(found)


def test_a_crash_is_no_refusal(worker):
    kernel = worker("return 2 * x if x.shape == (4, 64) else os._exit(1)")
    assert finding(kernel, double, like(normal(4, 64)), time_limit=0).kind == "crashed"


@pytest.mark.parametrize(("head", "kind"), [("sys.exit(0)", "crashed"), ("import nope", "raised")])
def test_a_failure_on_import_is_a_finding(worker, head, kind):
    with pytest.raises(KernelError, match="f fails when it is loaded") as found:
        check_kernel(worker("return 2 * x", head), double, rows)
    assert found.value.kind == kind


def test_the_timeout_is_not_for_starting_and_printing_does_no_harm(worker):
    kernel = worker("print('x' * 99999); return 2 * x", "time.sleep(3)", timeout=2)
    assert "far" in check_kernel(kernel, double, rows).drawn["x.layout"]


def test_it_cannot_patch_the_reference(worker):
    kernel = worker("return 0 * x", "np.negative = lambda x: 0 * x")
    assert finding(kernel, lambda x: np.negative(x), rows).kind == "mismatch"


def test_what_it_cannot_have_is_an_error(worker, tmp_path):
    kernel = worker("return 2 * x", parameters="x, g")
    with pytest.raises(InputError, match="cannot be given an argument"):
        check_kernel(kernel, lambda x, g: x, like(normal(4), lambda: 0))
    with pytest.raises(InputError, match='has nothing named "g"'):
        check_kernel(Worker(f"{tmp_path}/kernel.py:g"), double, rows)
    with pytest.raises(InputError, match="there is no file"):
        Worker("missing.py:f")


def test_a_class_of_the_kernel_s_does_not_bring_its_file_into_the_search(worker, tmp_path):
    head = (
        f"open('{tmp_path}/imports', 'a').write(f'{{os.getpid()}} ')\nclass Own(np.ndarray): pass"
    )
    assert check_kernel(worker("return (2 * x).view(Own)", head), double, rows, trials=9)
    assert len((tmp_path / "imports").read_text().split()) == 1
    with pytest.raises(pickle.UnpicklingError, match="is the kernel's own"):
        from_worker(pickle.dumps(double))


def test_a_result_that_is_missing_only_at_times_is_a_finding(worker):
    found = finding(worker("return None if len(x) % 2 else 2 * x"))
    assert (found.kind, found.depends_on) == ("unwritten", ("rows",))
    assert finding(lambda x: None if len(x) % 2 else 2 * x).kind == "unwritten"
    with pytest.raises(InputError, match="the kernel gives nothing"):
        check_kernel(worker("pass"), double, rows)
