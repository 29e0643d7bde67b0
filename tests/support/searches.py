"""Small NumPy kernels and their inputs, for the tests of check_kernel."""

import numpy as np
import pytest

from precision_client.kernels import KernelError, check_kernel


def rows(draw):
    return draw.floats("x", (draw.size("rows", 1, 20), draw.size("width", 1, 300)), np.float16)


def open_rows(draw):
    return draw.floats("x", (draw.size("rows"), draw.size("width")), np.float16)


def double(x):
    return 2 * x


def softmax(x, shift=True):
    z = x.astype(np.promote_types(x.dtype, "f4"))
    powers = np.exp(z - shift * z.max(1, keepdims=True))
    return (powers / powers.sum(1, keepdims=True)).astype(x.dtype)


def finding(kernel, reference=double, inputs=rows, **options):
    """The search's finding, which its replay must give too."""
    with pytest.raises(KernelError) as caught:
        check_kernel(kernel, reference, inputs, **options)
    with pytest.raises(KernelError) as replayed:
        check_kernel(kernel, reference, inputs, **options, replay=caught.value.replay)
    assert replayed.value.kind == caught.value.kind
    return caught.value


def seen(inputs=rows, **options):
    """The arguments of each trial, and the coverage."""
    calls = []

    def kernel(*arguments):
        calls.append([one.copy(order="K") if hasattr(one, "shape") else one for one in arguments])
        return arguments[0].copy()

    return calls, check_kernel(kernel, lambda x, *_: x, inputs, **options)


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(dtype)


def inferred(reference, example):
    return check_kernel(reference, reference, example, trials=1).inferred


def shapes_seen(reference, example, **options):
    """Those of the arguments in each trial."""
    shapes = set()

    def kernel(*arguments):
        shapes.add(tuple(tuple(one.shape) for one in arguments))
        return reference(*arguments)

    check_kernel(kernel, reference, example, max_elements=1 << 14, **options)
    return shapes
