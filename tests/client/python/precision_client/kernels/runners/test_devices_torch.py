"""Searches on devices that are simulated here."""

import sys
import types

import pytest
import torch

from precision_client.kernels import check_kernel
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
