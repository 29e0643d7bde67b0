"""The Python client with no server."""

import dataclasses
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import tracemalloc
from xml.etree import ElementTree

import numpy as np
import pytest

import precision_client
from precision_client import Client, InputError, MismatchError, Report, ServiceError, direct
from support.programs import free_port, run

pytestmark = pytest.mark.usefixtures("engine", "files")

GOLDEN = np.random.default_rng(1).standard_normal((40, 90, 130)) * 1e-5
VIEWS = {
    "whole": lambda x: x,
    "transposed": lambda x: x.transpose(2, 0, 1),
    "sliced": lambda x: x[1::3, :, 5:-2:2],
    "reversed": lambda x: x[::-1],
    "expanded": lambda x: np.broadcast_to(x[:, :1], x.shape),
    "swapped bytes": lambda x: x.astype(x.dtype.newbyteorder()),
    "one number": lambda x: x[3, 4, 5, ...],
    "empty": lambda x: x[:0],
}


def results(report):
    return [str(result) for result in report.results], str(report)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", ["f2", "f4", "c16"])
def test_the_report_is_the_servers(client, view, dtype):
    actual, golden = VIEWS[view](GOLDEN.astype(dtype)), VIEWS[view](GOLDEN * 1.01)
    options = {"standard": "roundoff", "mask": np.ones(actual.shape[-1:], bool)}
    assert results(Client().check(actual, golden, **options)) == results(
        client.check(actual, golden, **options)
    )


def test_files_bytes_and_errors_are_as_with_a_server(client, files):
    for actual in ("bad.npy", (files / "bad.npy").read_bytes()):
        assert results(Client().check(actual, "golden.npy")) == results(
            client.check(actual, "golden.npy")
        )
    with pytest.raises(InputError, match=r"gone\.npy"):
        Client().check("gone.npy", "golden.npy")
    assert "roundoff" in [standard.name for standard in Client().capabilities().standards]


def test_a_server_that_is_named_but_down_is_still_an_error():
    with pytest.raises(ServiceError):
        Client(f"127.0.0.1:{free_port()}", retries=0).check(1.0, 1.0)


def test_arrays_are_read_where_they_lie():
    golden = np.ones((2000, 2000), "f4")
    actual = np.ones((2000, 4000), "f4")[:, ::2].T
    tracemalloc.start()
    precision_client.assert_close(actual, golden)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < golden.nbytes / 16


def report_id_of_a_check(_):
    return precision_client.assert_close(np.ones(1 << 22, "f2"), np.ones(1 << 22)).proto.report_id


def test_it_works_after_a_fork():
    ids = [report_id_of_a_check(0), Client().check(1, 1).proto.report_id]
    with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
        ids += pool.map_async(report_id_of_a_check, range(4), 1).get(120)
    assert len(set(ids)) == 6


ENDLESS = """
import threading, time, numpy as np, precision_client
def tell():
    while "precision" not in [thread.name for thread in threading.enumerate()]:
        time.sleep(0.01)
    print("Python goes on", flush=True)
threading.Thread(target=tell).start()
try:
    endless = np.broadcast_to(np.ones(4096, "f2"), (1 << 26, 4096))
    precision_client.assert_close(endless, endless)
except KeyboardInterrupt:
    print("interrupted", precision_client.Client().check(1, 1).passed)
"""


def test_it_releases_the_gil_and_heeds_ctrl_c():
    def heed_sigint():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [sys.executable, "-c", ENDLESS]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, preexec_fn=heed_sigint
    ) as child:
        watchdog = threading.Timer(60, child.kill)
        watchdog.start()
        assert child.stdout.readline() == "Python goes on\n"
        child.send_signal(signal.SIGINT)
        assert child.stdout.read() == "interrupted True\n"
        watchdog.cancel()


@dataclasses.dataclass
class Outputs:
    y: object
    cache: object = None


def test_dataclasses_complex_numbers_none_and_lists():
    check = Client().check
    assert check(Outputs(np.float32([[1, 2]])), {"y": [[1, 2.0]], "cache": None})
    assert not check(np.float32([[1, 2]]), [[1, 3]])
    assert check(1 + 2j, 1 + 2j)
    assert not check(1 + 2j, 1 - 2j)
    assert "missing" in str(check(Outputs(1.0), Outputs(1.0, cache=2.0)))
    assert not check(np.float32(1), np.float64(1), check_dtype=True)
    with pytest.raises(MismatchError, match=r"^layer 3: FAIL"):
        precision_client.assert_close(1.0, 2.0, msg=lambda text: f"layer 3: {text}")


SUITE = """
import unittest, numpy as np, pytest
from precision_client import OperatorTestMixin
from precision_client.testing import assert_close

@pytest.mark.parametrize("precision", ["a@b"])
def test_drop_in(precision):
    assert_close(np.ones(3), np.ones(3))

@pytest.mark.xdist_group("gpu")
def test_fixture(precision):
    precision.assert_close(1e-9, 2e-9)

class Mixed(OperatorTestMixin, unittest.TestCase):
    def test_mixin(self):
        self.check_operator("neg", np.negative, lambda x: -x, [np.ones(3)])
"""

# What xdist does to the ids under --dist loadgroup.
GROUPS = """
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("xdist_group"):
            item._nodeid += "@gpu"
"""


@pytest.fixture
def suite(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makepyfile(test_ops=SUITE, conftest=GROUPS)
    flags = ("-p", "precision_client.pytest_plugin", "--junitxml", "out.xml")
    return lambda *more: pytester.runpytest_subprocess(*flags, *more)


def test_a_suite_runs_with_no_server_and_its_junit_stays_valid(suite):
    outcome = suite()
    outcome.assert_outcomes(passed=3)
    assert "nothing is recorded" in outcome.stdout.str()
    junit = ElementTree.parse("out.xml")
    assert junit.findall(".//testcase/properties") == []
    assert "zeros_would_pass" in junit.find("testsuite/properties/property").get("value")


@pytest.mark.parametrize(
    "variables",
    [{"GIT_BRANCH": "origin/fix/a"}, {"GITHUB_REF_NAME": "123/merge", "GITHUB_HEAD_REF": "fix/a"}],
)
def test_subjects_are_stable_and_ordered_by_git(suite, server, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    run("git", "init", "-q")
    author = ("-c", "user.name=test", "-c", "user.email=test@localhost")
    run(
        "git",
        *author,
        "commit",
        "--allow-empty",
        "-m",
        "one",
        env={"GIT_COMMITTER_DATE": "1700000000 +0000"},
    )
    suite("--precision-server", server.address).assert_outcomes(passed=3)
    subjects = [report["subject"] for report in server.reports()]
    assert {one["case_name"] for one in subjects} == {
        "test_ops.py::test_drop_in[a@b]",
        "test_ops.py::test_fixture",
    }
    assert {(one["branch"], one["build_order"]) for one in subjects} == {("fix/a", "1700000000")}


def test_one_array_on_both_sides_is_not_called_a_file(judge):
    (warning,) = judge.check(GOLDEN, GOLDEN, standard="roundoff").warnings
    assert "the same memory" in warning


def test_a_list_too_long_to_be_outputs_is_one(judge):
    numbers = [[n, n / 3] for n in range(6000)]
    assert judge.check(numbers, [list(row) for row in numbers])
    assert judge.check(numbers, [*numbers[:-1], [0, 0]]).results[0].mismatch_count == 2


def test_what_cannot_be_lent_is_not_copied_whole():
    golden = np.broadcast_to(np.arange(5000.0), (20_000, 5000))
    tracemalloc.start()
    precision_client.assert_close(
        golden[::-1, ::-1], np.broadcast_to(golden[0, ::-1].copy(), golden.shape)
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < golden.nbytes / 6


def test_a_mapped_file_that_was_cut_short_is_bad_input(judge):
    np.save("mapped.npy", GOLDEN)
    mapped = np.load("mapped.npy", mmap_mode="r")
    assert judge.check(mapped[3:], GOLDEN[3:])
    os.truncate("mapped.npy", 100_000)
    for view in (mapped, np.asarray(mapped)[::-1]):
        with pytest.raises(InputError, match="cut short"):
            judge.check(view, GOLDEN)


def fields(report):
    whole = report.to_dict()
    for name in ("report_id", "request_id", "create_time", "elapsed_seconds"):
        assert whole.pop(name)
    return whole, str(report), report.passed, report.warnings, report.tolerance_used


@pytest.mark.parametrize("seed", range(3))
def test_the_shortcut_gives_the_report_of_the_long_way(seed, monkeypatch):
    random, taken, warned = np.random.default_rng(seed), 0, set()
    shortcut = direct._check

    def counted(*arguments):
        nonlocal taken
        report = shortcut(*arguments)
        taken += report is not None
        return report

    def pick(*choices):
        return choices[random.integers(len(choices))]

    for _ in range(200):
        view = VIEWS[pick("whole", "transposed", "sliced", "one number", "empty")]
        golden = GOLDEN[:5, :7] * pick(0, 1, 1e5, 1e9) + pick(0, 0, 3, np.nan)
        actual = (golden * pick(0, 1, 1.002)).astype(pick("f4", "f8", "c8"))
        pair = view(actual), view(golden)
        pair = pick(
            pair, [[one, 2 * one[...]] for one in pair], [{1: one, "é": one} for one in pair]
        )
        options = pick({}, {"standard": "roundoff"}, {"atol": 1}, {"atol": 1.0, "equal_nan": True})
        options |= pick(
            {}, {"op": "add", "labels": {"a": 1}}, {"max_samples": 0}, {"check_dtype": True}
        )
        monkeypatch.setenv("PRECISION_STANDARD", pick("", "allclose"))
        monkeypatch.setattr(direct, "_check", counted)
        quick = Client().check(*pair, **options)
        monkeypatch.setattr(direct, "_check", lambda *_: None)
        full = Report(Client().check(*pair, **options).proto)
        assert fields(quick) == fields(full)
        warned.add((full.passed, bool(full.warnings)))
    assert taken > 150
    assert warned >= {(True, True), (True, False), (False, False)}
