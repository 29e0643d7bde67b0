"""check_kernel on a real GPU: libraries that are right, and faults that only a device has."""

import functools
import subprocess
import sys
import textwrap

import cupy
import pytest
import torch
import torch.nn.functional as fn
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from precision_client.kernels import KernelError, Worker, check_kernel, like

check = functools.partial(check_kernel, device="cuda")

_DOUBLE = """
extern "C" __global__ void twice(const float* x, float* out, int count, int reads, int writes) {
  int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at < count + writes) out[at] = 2 * x[at] + (at + 1 == count ? 0 * x[at + reads] : 0);
}
"""


def vector(draw):
    return draw.floats("x", draw.size("count"), torch.float32)


def raw_double(x, reads=0, writes=0):
    x = x.contiguous()
    out = torch.empty_like(x)
    counts = map(cupy.int32, (len(x), reads, writes))
    launch = cupy.RawKernel(_DOUBLE, "twice")
    launch((len(x) // 256 + 1,), (256,), (x.data_ptr(), out.data_ptr(), *counts))
    return out


def kind_of(kernel, reference=lambda x: 2 * x, inputs=vector, **options):
    with pytest.raises(KernelError) as found:
        check(kernel, reference, inputs, **options)
    print(found.value)
    return found.value.kind


def test_cuda_c_that_is_right():
    assert not check(raw_double, lambda x: 2 * x, vector).caveats


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ({"reads": 1}, "read_outside"),
        ({"writes": 1}, "wrote_outside"),
        ({"writes": -1}, "unwritten"),
    ],
)
def test_cuda_c_that_strays(fault, kind):
    assert kind_of(functools.partial(raw_double, **fault)) == kind


def test_a_kernel_on_a_side_stream_is_waited_for():
    side = torch.cuda.Stream()

    def kernel(x):
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            torch.cuda._sleep(2_000_000)
            return 2 * x

    assert check(kernel, lambda x: 2 * x, vector, trials=20).trials == 20


@pytest.mark.parametrize("copies", [True, False])
def test_a_captured_graph(copies):
    graphs = {}

    def kernel(x):
        if x.shape not in graphs:
            graph, own = torch.cuda.CUDAGraph(), x.clone()
            with torch.cuda.graph(graph):
                out = torch.empty_like(own)
                torch.mul(own, 2, out=out)
            graphs[x.shape] = graph, own, out
        graph, own, out = graphs[x.shape]
        if copies:
            own.copy_(x)
        graph.replay()
        return out

    if copies:
        assert check(kernel, lambda x: 2 * x, vector, trials=30).trials == 30
    else:
        assert kind_of(kernel, trials=30)


def test_an_illegal_address_keeps_its_finding():
    program = f"""
        import runpy
        tests = runpy.run_path({__file__!r})
        kernel = lambda x: tests["raw_double"](x, reads=(2**31 - 2**20) * (len(x) % 2))
        assert tests["kind_of"](kernel) == "raised"
    """
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(program)],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert "poisoned" in done.stdout


def matrices(draw, dtype):
    m, n, k = map(draw.size, "mnk")
    return draw.floats("a", (m, k), dtype), draw.floats("b", (k, n), dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_cublas(dtype):
    inputs = functools.partial(matrices, dtype=dtype)
    print(coverage := check(torch.mm, torch.mm, inputs, gradients=True))
    assert coverage.sharpness < 0.05


def test_tf32_is_found_and_can_be_stated(monkeypatch):
    monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", True)
    inputs = functools.partial(matrices, dtype=torch.float32)
    with pytest.raises(KernelError, match=r"as with TF32.*pass compute_bits=11"):
        check(torch.mm, torch.mm, inputs)
    with pytest.raises(KernelError) as found:
        check(lambda a, b: a @ b * 1.02, torch.mm, inputs)
    assert "TF32" not in str(found.value)
    assert check(torch.mm, torch.mm, inputs, compute_bits=11).sharpness < 0.05


@pytest.mark.parametrize("backend", ["FLASH_ATTENTION", "EFFICIENT_ATTENTION", "CUDNN_ATTENTION"])
def test_fused_attention(backend):
    def kernel(q, k, v):
        with sdpa_kernel(getattr(SDPBackend, backend)):
            return fn.scaled_dot_product_attention(q, k, v)

    def reference(q, k, v):
        return (q @ k.mT / 8).softmax(-1) @ v

    def inputs(draw):
        shape = draw.size("batch", 1, 3), draw.size("heads", 1, 4), draw.size("length", 2), 64
        return [draw.floats(name, shape, torch.bfloat16) for name in "qkv"]

    options = {"gradients": True, "skip_values": ["offset"], "layouts": ["contiguous"]}
    print(coverage := check(kernel, reference, inputs, **options, trials=40))
    assert not coverage.unjudged
    assert kind_of(lambda *qkv: kernel(*qkv) * 1.03, reference, inputs, **options, time_limit=0)


def test_inductor():
    def norm(x):
        return (x.float() * torch.rsqrt(x.float().square().mean(1, True) + 1e-5)).to(x.dtype)

    def inputs(draw):
        return draw.floats("x", (draw.size("rows"), draw.size("width")), torch.bfloat16)

    print(coverage := check(torch.compile(norm, dynamic=True), norm, inputs, trials=25))
    assert not coverage.caveats


def test_a_module_on_the_device_against_one_on_the_host(monkeypatch):
    def block():
        return nn.Sequential(nn.Conv2d(8, 16, 3), nn.BatchNorm2d(16), nn.SiLU()).eval()

    example = like(torch.randn(4, 8, 20, 20, device="cuda"))
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    print(coverage := check_kernel(block().cuda(), block(), example, gradients=True, trials=60))
    assert coverage.shapes > 10


def test_indices_are_inferred_without_poisoning_the_device():
    logits, target = torch.randn(32, 1000, device="cuda"), torch.randint(1000, (32,), device="cuda")
    example = like(logits, target, reduction="none")
    assert not check_kernel(fn.cross_entropy, fn.cross_entropy, example, trials=60).unjudged


def test_far_rows_are_tried_again_and_again_and_their_memory_is_given_back():
    def inputs(draw):
        return draw.floats("x", (draw.size("rows", 2, 40), 32), torch.float16)

    for _ in range(8):
        coverage = check(torch.sin, torch.sin, inputs)
        assert "far" in coverage.drawn["x.layout"]
        assert not coverage.caveats
        assert torch.cuda.memory_reserved() < 1 << 30


def test_a_worker_survives_an_illegal_address_and_explains_it(tmp_path):
    (tmp_path / "kernel.py").write_text(
        f"import runpy\nraw = runpy.run_path({__file__!r})['raw_double']\n"
        "def kernel(x, mode): return raw(x, reads=(2**31 - 2**20) * (mode == 'far'))"
    )

    def inputs(draw):
        return draw.floats("x", 64, torch.float32), draw.choice("mode", ["near", "far"])

    with pytest.raises(KernelError, match=r"(?s)crashes when mode is 'far'.*illegal") as found:
        check(Worker(f"{tmp_path}/kernel.py:kernel"), lambda x, _: 2 * x, inputs)
    assert found.value.kind == "crashed"
