"""The Python client with no server."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest

import precision_client
from precision_client import Client, InputError, ServiceError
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


def test_one_array_on_both_sides_is_not_called_a_file(judge):
    (warning,) = judge.check(GOLDEN, GOLDEN, standard="roundoff").warnings
    assert "the same memory" in warning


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


def test_an_engine_of_another_version_is_refused():
    program = "import precision_engine as engine, precision_client as client\n"
    program += "engine.__version__ = '0.3.0'; client.assert_close(1, 1)"
    assert "both wheels of one release" in run(sys.executable, "-c", program, expect=1).stderr
