"""PyTorch's own operators as kernels for check_kernel. As a program, it reports on them all."""

import collections
import functools
import sys
import warnings

import torch
import torch.nn.functional as fn

from precision_client import InputError
from precision_client.kernels import KernelError, check_kernel

DTYPES = (torch.bfloat16, torch.float16, torch.float32)


def rows(count=1, low=None, high=None, least=1):
    def inputs(draw, dtype):
        shape = draw.size("rows", 1, 40), draw.size("width", least, 600)
        return [draw.floats(name, shape, dtype, low, high) for name in "xyz"[:count]]

    return inputs


def shaped(*shapes, **sizes):
    """Each shape is a word of letters, which name the sizes."""

    def inputs(draw, dtype):
        drawn = {name: draw.size(name, *bounds) for name, bounds in sizes.items()}
        return [
            draw.floats(name, [drawn[axis] for axis in shape], dtype)
            for name, shape in zip("xyz", shapes, strict=False)
        ]

    return inputs


def indexed(draw, dtype):
    count, width = draw.size("rows", 1, 40), draw.size("width", 2, 600)
    return draw.floats("x", (count, width), dtype), draw.integers("at", (count,), 0, width)


def named(module, names, inputs, *args, **keywords):
    def bound(function):
        return lambda *tensors: function(*tensors, *args, **keywords)

    return {name: (bound(getattr(module, name)), inputs) for name in names.split()}


MATRICES = {"m": (1, 70), "n": (1, 70), "k": (1, 300), "b": (1, 3)}
IMAGES = {"n": (1, 2), "c": (1, 9), "h": (4, 20), "w": (4, 20), "o": (1, 9), "r": (1, 3)}
IMAGE = shaped("nchw", **IMAGES)
LINE = shaped("ncw", **IMAGES)
# Two values normalise to -1 and 1 however they are jittered, so only a baseline would show that
# their mean is rounded, and these references have none.
WEIGHTED = shaped("mk", "k", "k", m=(1, 40), k=(3, 600))

OPERATORS = {
    **named(torch, "abs neg sign square sin cos tan sinh cosh tanh atan asinh exp exp2", rows()),
    **named(
        torch, "expm1 erf erfc sigmoid floor ceil round trunc frac sinc deg2rad rad2deg", rows()
    ),
    **named(torch, "log log2 log10 log1p sqrt rsqrt reciprocal lgamma digamma", rows(low=0.01)),
    **named(torch, "asin acos atanh erfinv", rows(low=-0.99, high=0.99)),
    **named(torch, "acosh", rows(low=1.01)),
    **named(torch, "logit", rows(low=0.01, high=0.99)),
    **named(torch.special, "i0e i1e ndtr", rows()),
    **named(torch.special, "entr", rows(low=0.01)),
    **named(fn, "relu relu6 elu selu celu gelu silu mish softplus softsign hardtanh", rows()),
    **named(
        fn, "hardswish hardsigmoid leaky_relu logsigmoid tanhshrink softshrink hardshrink", rows()
    ),
    "gelu_tanh": (functools.partial(fn.gelu, approximate="tanh"), rows()),
    "glu": (lambda x, y: fn.glu(torch.cat([x, y], 1)), rows(2)),
    **named(torch, "add sub mul maximum minimum fmax fmin atan2 hypot logaddexp", rows(2)),
    **named(torch, "logaddexp2 copysign", rows(2)),
    **named(torch, "div xlogy fmod remainder", rows(2, low=0.01)),
    **named(torch, "pow", rows(2, low=0.1, high=4)),
    **named(torch, "addcmul lerp", rows(3)),
    **named(torch, "addcdiv", rows(3, low=0.01)),
    **named(torch, "clamp", rows(), -1, 1),
    **named(torch, "sum mean nansum nanmean amax amin logsumexp cumsum logcumsumexp", rows(), 1),
    **named(torch, "softmax log_softmax argmax argmin", rows(), 1),
    **named(torch, "var std var_mean std_mean", rows(least=2), 1),
    **named(torch, "prod cumprod", rows(low=0.98, high=1.02), 1),
    **named(torch, "aminmax diff", rows(least=2), dim=1),
    **named(torch, "trapezoid cumulative_trapezoid", rows(least=2)),
    **named(torch, "tril triu fliplr", rows()),
    **named(torch, "roll", rows(), 3, 1),
    **named(torch.linalg, "vector_norm", rows(), dim=1),
    **named(torch.linalg, "matrix_norm", rows()),
    **named(torch.linalg, "vecdot", rows(2)),
    **named(fn, "normalize softmin", rows(), dim=1),
    "sum_of_columns": (lambda x: x.sum(0), rows()),
    "sum_of_all": (torch.sum, rows()),
    "sort": (lambda x: x.sort(1).values, rows()),
    "median": (lambda x: x.median(1).values, rows()),
    "topk": (lambda x: x.topk(2).values, rows(least=2)),
    "cummax": (lambda x: x.cummax(1).values, rows()),
    **named(fn, "mse_loss l1_loss smooth_l1_loss huber_loss", rows(2)),
    **named(fn, "cosine_similarity pairwise_distance", rows(2)),
    **named(fn, "binary_cross_entropy kl_div", rows(2, low=0.01, high=0.99), reduction="sum"),
    "bce_with_logits": (lambda x, y: fn.binary_cross_entropy_with_logits(x, y.sigmoid()), rows(2)),
    **named(fn, "cross_entropy nll_loss", indexed),
    "gather": (lambda x, at: x.gather(1, at[:, None]), indexed),
    "index_select": (lambda x, at: x.index_select(1, at), indexed),
    "embedding": (lambda x, at: fn.embedding(at, x.T), indexed),
    "index_add": (lambda x, at: torch.zeros_like(x[0]).index_add(0, at, x[:, 0]), indexed),
    **named(torch, "mm", shaped("mk", "kn", **MATRICES)),
    **named(torch, "bmm", shaped("bmk", "bkn", **MATRICES)),
    **named(torch, "addmm", shaped("n", "mk", "kn", **MATRICES)),
    **named(torch, "baddbmm", shaped("bmn", "bmk", "bkn", **MATRICES)),
    **named(torch, "mv", shaped("mk", "k", **MATRICES)),
    **named(torch, "dot outer", shaped("k", "k", **MATRICES)),
    **named(fn, "linear", shaped("mk", "nk", "n", **MATRICES)),
    **named(fn, "scaled_dot_product_attention", shaped("bbmn", "bbkn", "bbkn", **MATRICES)),
    "layer_norm": (lambda x, y, z: fn.layer_norm(x, y.shape, y, z), WEIGHTED),
    "rms_norm": (lambda x, y, _: fn.rms_norm(x, y.shape, y, 1e-5), WEIGHTED),
    "batch_norm": (lambda x: fn.batch_norm(x, None, None, training=True), IMAGE),
    **named(fn, "group_norm", IMAGE, 1),
    **named(fn, "instance_norm", IMAGE),
    **named(fn, "conv1d", shaped("ncw", "ocr", "o", **IMAGES)),
    **named(fn, "conv2d", shaped("nchw", "ocrr", "o", **IMAGES)),
    **named(fn, "conv_transpose2d", shaped("nchw", "corr", "o", **IMAGES)),
    **named(fn, "avg_pool2d max_pool2d adaptive_avg_pool2d adaptive_max_pool2d unfold", IMAGE, 3),
    **named(fn, "avg_pool1d max_pool1d", LINE, 2),
    "bilinear": (functools.partial(fn.interpolate, scale_factor=1.5, mode="bilinear"), IMAGE),
    "bicubic": (functools.partial(fn.interpolate, scale_factor=1.5, mode="bicubic"), IMAGE),
    "nearest": (functools.partial(fn.interpolate, scale_factor=2), IMAGE),
    "reflect": (lambda x: fn.pad(x, [2] * 4, "reflect"), IMAGE),
}
# Those that the tests run.
SAMPLE = ("gelu", "sum", "var_mean", "softmax", "layer_norm", "argmax")


def check(name, dtype, **options):
    """The reference always computes in float64, so that the operator cannot excuse itself."""
    operator, inputs = OPERATORS[name]

    def reference(*tensors):
        return operator(*(one.double() if one.is_floating_point() else one for one in tensors))

    return check_kernel(operator, reference, functools.partial(inputs, dtype=dtype), **options)


def main(seed=0, part=0, parts=1):
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    counts = collections.Counter()
    for name in list(OPERATORS)[part::parts]:
        for dtype in DTYPES:
            try:
                outcome = "warned" if check(name, dtype, seed=seed).warnings else "passed"
            except (KernelError, InputError) as error:
                outcome = getattr(error, "kind", type(error).__name__)
                print(name, dtype, str(error).partition("\n")[0], getattr(error, "replay", ""))
            counts[outcome] += 1
    print(f"{len(OPERATORS)} operators: {dict(counts)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
