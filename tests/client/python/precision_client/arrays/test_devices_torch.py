"""Tensors on a device that is simulated here, and storages that vanish."""

import contextlib
import subprocess
import sys
import threading
import weakref

import pytest
import torch

from precision_client import Client, InputError
from precision_client.arrays import staging
from precision_client.testing import assert_close


class Stream:
    """Its work is done in order, and only when someone waits for it."""

    def __init__(self):
        self.queue, self.lock = [], threading.Lock()

    def record_event(self):
        done = threading.Event()
        self.queue.append(done.set)
        done.synchronize = lambda: self.run_until(done)
        return done

    def run_until(self, done):
        torch.xpu.touch()
        with self.lock:
            while not done.is_set():
                self.queue.pop(0)()


class Device:
    """What torch.xpu offers. As there, each thread has a current device and stream of its own."""

    def __init__(self):
        self.default, self.local = Stream(), threading.local()
        self.pinned, self.peak, self.largest = 0, 0, 0
        self.contexts = set()  # The numbers of the devices that have been called on.

    def current_stream(self, _device=None):
        return getattr(self.local, "stream", self.default)

    def touch(self):
        self.contexts.add(getattr(self.local, "number", 0))

    @contextlib.contextmanager
    def device(self, device):
        before, self.local.number = getattr(self.local, "number", 0), device.index
        yield
        self.local.number = before

    @contextlib.contextmanager
    def stream(self, stream):
        self.touch()
        before, self.local.stream = self.current_stream(), stream
        yield
        self.local.stream = before

    def count(self, size):
        self.pinned += size
        self.peak, self.largest = max(self.peak, self.pinned), max(self.largest, size)


class OnDevice(torch.Tensor):
    device, is_cpu = torch.device("xpu", 3), False

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        if function not in (torch.Tensor.copy_, torch.Tensor.cpu):
            return super().__torch_function__(function, types, args, kwargs)
        source = args[-1].as_subclass(torch.Tensor)
        host = args[0] if len(args) > 1 else torch.empty_like(source)
        stream = torch.xpu.current_stream()
        # As on CUDA, the stored bytes come over, and a lazy sign is then applied on the host.
        stored = source.conj() if source.is_conj() else source
        stored = torch._neg_view(stored) if source.is_neg() else stored
        stream.queue.append(lambda: host.copy_(stored))
        if not (kwargs or {}).get("non_blocking"):
            stream.record_event().synchronize()
        if source.is_conj():
            host.conj_physical_()
        if source.is_neg():
            host.neg_()
        return host


@pytest.fixture
def device(monkeypatch):
    fake, empty = Device(), torch.empty

    def allocate(*shape, pin_memory=False, **options):
        host = empty(*shape, **options).fill_(77)
        if pin_memory:
            fake.count(host.nbytes)
            weakref.finalize(host, fake.count, -host.nbytes)
        return host

    monkeypatch.setattr(torch, "xpu", fake)
    monkeypatch.setattr(torch, "empty", allocate)
    return fake


@pytest.mark.parametrize("rows", [3, 500, 9001])
@pytest.mark.parametrize("view", [lambda x: x, lambda x: x.T, lambda x: x[:, 1::3]])
def test_the_copy_follows_the_kernel_on_the_callers_stream(judge, device, rows, view):
    golden = torch.randn(rows, 777)
    output = torch.zeros_like(golden)
    actual = view(output).as_subclass(OnDevice)
    with device.stream(side := Stream()):
        side.queue.append(lambda: output.copy_(golden))
        judge.assert_close(actual, view(golden), standard="exact")
        side.queue.append(lambda: view(output)[-1, -1].neg_())
        assert judge.check(actual, view(golden), standard="exact").results[0].mismatch_count == 1


@pytest.mark.parametrize("lazy", [torch.conj, lambda x: x.conj().imag], ids=["conj", "neg"])
def test_a_lazy_sign_is_applied_before_the_copy(judge, device, lazy):
    stored = torch.randn(700, 500, dtype=torch.complex64)
    values = lazy(stored).resolve_conj().resolve_neg()
    judge.assert_close(lazy(stored).as_subclass(OnDevice), values, standard="exact")


def test_only_the_tensors_own_device_is_called_on(judge, device):
    golden = torch.randn(3000, 3000)
    judge.assert_close(golden.clone().as_subclass(OnDevice), golden, standard="exact")
    assert device.contexts == {3}


def test_it_comes_in_large_pieces_of_which_few_are_held(judge, device):
    row = torch.randn(4099).half()
    sides = [one.expand(70_000, -1).as_subclass(OnDevice) for one in (row, row.clone())]
    judge.assert_close(*sides, standard="exact")
    assert device.largest > staging.STAGE_BYTES // 2
    assert device.peak < 20 * staging.STAGE_BYTES < sides[0].nbytes / 3


def test_a_fault_of_the_device_reaches_the_caller(judge, device, monkeypatch):
    def fail(*_):
        raise RuntimeError("an illegal memory access")

    monkeypatch.setattr(Stream, "run_until", fail)
    golden = torch.ones(1 << 21)
    with pytest.raises(RuntimeError, match="illegal memory access"):
        judge.check(golden.as_subclass(OnDevice), golden)


@pytest.mark.parametrize("left", [0, 40])
def test_a_freed_storage_is_bad_input(judge, left):
    whole = torch.ones(1 << 20)
    view = whole[1000:]
    whole.untyped_storage().resize_(left)
    with pytest.raises(InputError, match="storage was freed"):
        judge.check(view, torch.ones(len(view)))
    with pytest.raises(InputError, match="storage was freed"):
        assert_close(view, torch.ones(len(view)).double(), check_dtype=False)


MEDDLING = """
import sys, threading, time, torch
from precision_client import Client, InputError
golden, client, done = torch.ones(1 << 24), Client(sys.argv[2] or None), []
actual = golden.clone()
def meddle():
    while not done:
        time.sleep(0.002)
        if sys.argv[1] == "replace":
            actual.data = golden.clone()
        else:
            actual.untyped_storage().resize_(0)
            time.sleep(0.002)
            actual.data = golden.clone()
threading.Thread(target=meddle).start()
try:
    for _ in range(25):
        try:
            assert client.check(actual, golden)
        except InputError:
            assert sys.argv[1] == "free"
finally:
    done.append(True)
"""


@pytest.mark.usefixtures("engine")
@pytest.mark.parametrize("how", ["replace", "free"])
@pytest.mark.parametrize("served", [False, True])
def test_a_storage_that_another_thread_takes_away_is_no_crash(server, how, served):
    address = server.address if served else ""
    subprocess.run([sys.executable, "-c", MEDDLING, how, address], check=True, timeout=300)


@pytest.mark.usefixtures("engine")
def test_nested_tensors_are_lists():
    rows = [torch.randn(n, 4) for n in (2, 5)]
    nested = torch.nested.nested_tensor(rows, layout=torch.jagged)
    assert Client().check(nested, rows)
    assert not Client().check(nested, rows[::-1])
