"""The reference of rms_norm.cc, and its inputs."""

from typing import Any

import numpy as np

from precision_client.kernels import Draw


def reference(x: Any, gamma: Any) -> Any:
    x = x.astype(np.promote_types(x.dtype, np.float32))  # NumPy would sum in bfloat16.
    return x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5) * gamma


def inputs(draw: Draw) -> Any:
    rows, width = draw.size("rows", 1, 16), draw.size("width", high=512, step=16)
    return draw.floats("x", (rows, width), "bfloat16"), draw.floats("gamma", width, "bfloat16")
