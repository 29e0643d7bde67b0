"""Other libraries' arrays on a real GPU."""

import cupy
import jax.numpy as jnp
import numpy as np
import pytest
import torch

from precision_client import Client

_MAKERS = {
    "cupy": cupy.asarray,
    "jax": jnp.asarray,
    "torch": lambda x: torch.from_numpy(x).cuda(),
}


@pytest.mark.parametrize("library", _MAKERS)
@pytest.mark.parametrize("view", [lambda x: x, lambda x: x.T, lambda x: x[:, 1::3]])
def test_an_array_on_the_device(library, view):
    golden = np.random.default_rng(0).standard_normal((3000, 1001), np.float32)
    actual = golden.copy()
    for wrong in (0, 1):
        view(actual)[-1, -1] += wrong
        report = Client.local().check(
            view(_MAKERS[library](actual)), view(golden), standard="exact"
        )
        assert report.results[0].mismatch_count == wrong
