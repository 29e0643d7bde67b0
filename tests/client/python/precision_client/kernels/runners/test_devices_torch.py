"""Searches on devices that are simulated here."""

import sys
import types

import pytest
import torch

from precision_client.kernels import check_kernel, memory
from support.searches import finding

pytestmark = pytest.mark.usefixtures("engine")


def on(name):
    """A class of tensors that claim to be on a device, until they are copied to the host."""

    class OnDevice(torch.Tensor):
        device, is_cpu, is_cuda = torch.device(name), False, True

        def cpu(self):
            return self.as_subclass(torch.Tensor).clone()

        def to(self, *args, **keywords):
            if args[0] == "cpu":
                return self.cpu()
            # An NPU turns a cast to float64 into one to float32.
            if args[0] == torch.float64 and self.device.type != "cuda":
                args = (torch.float32,)
            return super().to(*args, **keywords)

    return torch.linspace(1, 2, 64).as_subclass(OnDevice)


@pytest.fixture
def faults(monkeypatch):
    """The devices that have a fault to report when they are next waited for."""
    pending = set()

    def synchronize(device=None):
        if (name := str(device or "cuda:0")) in pending:
            pending.remove(name)
            raise RuntimeError("an illegal memory access was encountered")

    for module in (torch.cuda, torch.xpu):
        monkeypatch.setattr(module, "synchronize", synchronize)
    return pending


@pytest.mark.usefixtures("faults")
def test_the_golden_is_float64_on_a_device_that_only_claims_to_be_cuda():
    given = []

    def reference(x):
        given.append((x.dtype, x.device.type))
        return x.sin()

    check_kernel(torch.sin, reference, (on("xpu"),))
    assert given[0] == (torch.float64, "cpu")


def test_a_fault_on_a_second_device_is_a_finding(faults):
    def kernel(x):
        faults.add("cuda:1")
        return x.sin()

    x = on("cuda:1")
    check_kernel(torch.sin, torch.sin, (x,))
    assert finding(kernel, torch.sin, (x,)).kind == "raised"


def test_an_input_keeps_a_private_format(monkeypatch):
    fractal_nz, clone, x = 29, torch.Tensor.clone, torch.linspace(1, 2, 64)
    private = {x.data_ptr(): x}

    def cloned(tensor, **keywords):
        copy = clone(tensor, **keywords)
        if tensor.data_ptr() in private and not keywords:
            private[copy.data_ptr()] = copy
        return copy

    npu = types.ModuleType("torch_npu")
    npu.get_npu_format = lambda tensor: fractal_nz if tensor.data_ptr() in private else 2
    monkeypatch.setitem(sys.modules, "torch_npu", npu)
    monkeypatch.setattr(torch.Tensor, "is_npu", True, raising=False)
    monkeypatch.setattr(torch.Tensor, "clone", cloned)

    def kernel(x):
        assert npu.get_npu_format(x) == fractal_nz
        return x.sin()

    assert "in a private format" in str(check_kernel(kernel, torch.sin, (x,)))


def test_far_rows_on_a_device_have_room_ahead_and_leave_half_of_it_free(monkeypatch):
    like, free, emptied = torch.empty(0, dtype=torch.float16, device="meta"), [0], []
    device = types.SimpleNamespace(
        mem_get_info=lambda _: free, empty_cache=lambda: emptied.append(1)
    )
    monkeypatch.setattr(torch, "meta", device, raising=False)
    free[0] = 21 << 30
    room, start = memory.reserved(6 << 30, like)
    assert (start > 4 << 30, len(room) > start + (6 << 30), emptied) == (True, True, [1])
    free[0] = 19 << 30
    with pytest.raises(memory.NoRoomError):
        memory.reserved(6 << 30, like)


@pytest.mark.usefixtures("faults")
@pytest.mark.parametrize(("error", "is_named"), [(2**-12, True), (2**-5, False)])
def test_an_error_of_tf32_s_size_on_cuda_is_named(error, is_named):
    signs = torch.tensor([1, -1]).repeat(32)
    found = finding(lambda x: x * (1 + error * signs), torch.clone, (on("cuda"),))
    assert ("as with TF32" in str(found)) == is_named
