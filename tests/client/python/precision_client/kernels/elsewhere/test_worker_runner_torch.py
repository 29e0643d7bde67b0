"""A worker gives the findings that the search's own process does."""

import functools
import json
import re
import sys

import pytest
import torch

from precision_client.kernels import KernelError, Worker, check_kernel, like
from precision_client.kernels.elsewhere.worker import Target
from support.lurking import CASES
from support.programs import ROOT, cli

pytestmark = pytest.mark.usefixtures("engine")

SOURCE = f"""
import sys
import torch
sys.path.append({str(ROOT / "tests")!r})
from support.lurking import CASES

def case(name, faulty):
    return lambda *tensors: CASES[name].kernel(*tensors, faulty)

def stray(x):
    out = torch.empty(x.numel() + 1)[:-1].view(x.shape).copy_(2 * x)
    own = torch.empty(8)
    torch.empty(0).set_(own.untyped_storage(), 0, (9,)).fill_(1)
    return out

def strided(x):
    return 2 * x.as_strided(x.shape, (x.shape[1], 1)) if x.stride(0) == 1 else 2 * x

def tagged(x):
    class Local(torch.Tensor): pass
    return (x * x.factor).as_subclass(Local)

class Model(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.head, self.norm = torch.nn.Linear(width, width), torch.nn.BatchNorm1d(width).eval()
    def forward(self, x):
        return self.norm(self.head(x))

class ModelNew(Model):
    def forward(self, x):
        y = x @ self.head.weight.T + self.head.bias
        return self.norm(y)

class Unscaled(Model):
    def forward(self, x):
        return (self.head(x) - self.norm.running_mean) * self.norm.weight + self.norm.bias

def get_inputs(): return [torch.rand(1 << 16, 1100)]
def get_init_inputs(): return [1100]
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "kernels.py").write_text(SOURCE)
    return tmp_path / "kernels.py"


def outcomes(source, name, arguments, *rest, **options):
    """In process and in a worker, but for the kernel's name."""
    target = Target(f"{source}:{name}")
    own = target.within(target.module())
    torch.manual_seed(0)
    own = own if arguments is None else own(*arguments)
    for kernel in (own, Worker(f"{source}:{name}", arguments=arguments)):
        try:
            yield "pass", str(check_kernel(kernel, *rest, **options)).split()[1:8]
        except KernelError as error:
            yield error.kind, re.sub(rf"(?m)^(the kernel|kernel|{name}) ", "", str(error))


@pytest.mark.parametrize("name", CASES)
def test_a_lurking_fault(source, name):
    case = CASES[name]
    here, there = outcomes(
        source, "case", (name, True), case.reference, case.inputs, **case.options
    )
    assert here == there
    assert here[0] == case.kind


@pytest.mark.parametrize(
    ("name", "kind"), [("stray", "wrote_outside"), ("strided", "mismatch"), ("tagged", "pass")]
)
def test_guards_layouts_and_attributes(source, name, kind):
    x = torch.randn(4, 9)
    x.factor = 2
    here, there = outcomes(source, name, None, functools.partial(torch.mul, other=2), like(x))
    assert here == there
    assert here[0] == kind


@pytest.mark.parametrize(("name", "kind"), [("ModelNew", "pass"), ("Unscaled", "mismatch")])
def test_a_module_and_its_gradients(source, name, kind):
    model = Target(f"{source}:Model").module().Model(24)
    here, there = outcomes(
        source, name, [24], model, like(torch.rand(4, 24)), gradients=True, trials=30
    )
    assert here == there
    assert here[0] == kind


def test_a_problem_in_kernelbench_s_form(source):
    def search(solution, **options):
        words = (solution, "--problem", source, "--json", "--trials", 12, "--time-limit", 0)
        done = cli("search", *words, env={"PRECISION_PYTHON": sys.executable}, **options)
        return json.loads(done.stdout)

    assert {"aten::mm", "aten::add"} <= {*search(source)["coverage"]["operators"]}
    assert search(f"{source}:Unscaled", expect=1)["findings"][0]["kind"] == "mismatch"
