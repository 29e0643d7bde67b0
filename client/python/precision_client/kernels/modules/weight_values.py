"""Other values for a module's weights, of the size that its own have."""

from __future__ import annotations

import math
import sys

import numpy as np

from .. import libraries
from ..drawing import values
from ..libraries import Tensor
from .pairing import Own, Pair, is_constant

_SAMPLE = 4096


def is_drawn(pair: Pair) -> bool:
    """What is not trained may be a table or a mask, so it is drawn only if it has one value."""
    own = pair.reference.tensor
    if pair.is_kept or libraries.form_of(own) is None or not own.numel():
        return False
    return bool(own.requires_grad or is_constant(own, *(0, 1) * (own.numel() == 1)))


def copied(pair: Pair) -> Tensor:
    """The reference's values in the kernel's dtype and layout, and on its device."""
    return _laid_out(pair.reference.tensor.detach(), pair.kernel)


def drawn(name: str, pair: Pair, seed: int) -> Tensor:
    own, dtype = pair.reference.tensor.detach(), pair.kernel.tensor.dtype
    sample = libraries.to_numpy(own.reshape(-1)[:: own.numel() // _SAMPLE | 1])
    sample = sample if np.isfinite(sample).all() else np.zeros(1)
    mean, spread = float(sample.real.mean()), float(np.ptp(sample.real) and sample.std())
    z = values.floats(seed, name, "normal", tuple(own.shape), dtype, values.Bounds())
    # A gain starts as 1 or as 1e-6, and training takes it anywhere. Other constants are scales.
    is_gain = own.numel() > 1 and (
        pair.reference.tensor.requires_grad or (mean == 1 and not pair.reference.is_buffer)
    )
    if "var" in name.rpartition(".")[2] or (mean and not spread and not is_gain):
        z = (mean or 1) * np.exp(z / 2)
    else:
        z = z * (spread or (1 if mean else math.prod(own.shape[1:]) ** -0.5))
        z += mean
    if (form := libraries.form_of(pair.kernel.tensor)) and form.is_tiny:
        z = z.clip(-form.most, form.most)
    return _laid_out(sys.modules["torch"].from_numpy(np.asarray(z)), pair.kernel)


def _laid_out(numbers: Tensor, like: Own) -> Tensor:
    return sys.modules["torch"].empty_like(like.tensor.detach()).copy_(numbers)
