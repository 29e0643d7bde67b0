"""The families of values. Each has a few variants, such as its sign or its size."""

from __future__ import annotations

import functools
import hashlib
import math
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...errors import InputError
from .. import libraries
from .recipe import family_of, variant_of

Array = Any

_POOL = 1 << 21


def generator(seed: int, name: str) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64([seed, zlib.crc32(name.encode(errors="replace"))]))


@functools.cache
def _pool(bits: int) -> Array:
    return _coarsened(generator(0, "pool").standard_normal(_POOL, np.float32), bits)


def _coarsened(z: Array, bits: int) -> Array:
    if bits >= 24:
        return z
    kept = (z.view(np.uint32) >> 24 - bits << 24 - bits).view(np.float32)
    return np.where(abs(kept) < 2.0**-14, np.float32(0), kept)


def normals(seed: int, name: str, shape: Sequence[int], bits: int = 24) -> Array:
    """Standard normals, not to be written, that any float of so many significant `bits` holds.

    Making them takes longer than a small kernel does, so they are cut from one long run.
    """
    count = math.prod(shape)
    if count > _POOL // 4:
        fresh = generator(seed, name).standard_normal(count, np.float32)
        return _coarsened(fresh, bits).reshape(shape)
    digest = hashlib.sha256(f"{seed} {name}".encode(errors="replace")).digest()
    start = int.from_bytes(digest[:8], "little") % (_POOL - count)
    return _pool(bits)[start : start + count].reshape(shape)


def zeros(shape: Sequence[int]) -> Array:
    return np.zeros(shape, np.float32)


def _outliers(z: Array, random: np.random.Generator, variant: int) -> Array:
    count = max(z.size // (200, 5000)[variant % 2], 1)
    size = (100, 1000, 30)[variant % 3]
    z.flat[random.integers(0, z.size, count)] = size * random.choice([-1, 1], count)
    return z


def _ramp(z: Array, random: np.random.Generator, variant: int) -> Array:
    """A running maximum keeps changing. Rows share no offset, which is another family."""
    rows, width = z.shape
    if variant % 3 == 2:
        return z * np.linspace(0.1, 10, rows, dtype=z.dtype)[:, None]
    slopes = random.standard_normal((rows, 1), z.dtype) * (100, 10)[variant % 3]
    return z + slopes * np.linspace(-1, 1, width, dtype=z.dtype)


def _zero_rows(z: Array, random: np.random.Generator, variant: int) -> Array:
    z[random.random(len(z)) < 0.25] = z[-(variant % 2)] = 0
    return z


def _masked(z: Array, random: np.random.Generator, variant: int) -> Array:
    rows, width = z.shape
    column, edge = np.arange(width), random.integers(1, width + 1, (rows, 1))
    hidden = (
        column >= edge,  # Padding, or a causal mask.
        column < edge - 1,  # A sliding window, so that whole blocks come before any value.
        random.random((rows, 1)) < 0.3,
        random.random(z.shape) < 0.5,
    )[variant % 4]
    return np.where(hidden, -np.inf, z)


# Each makes its values from rows of standard normals.
_FAMILIES: dict[str, Callable[[Array, np.random.Generator, int], Array]] = {
    "normal": lambda z, _, __: z,
    "large": lambda z, _, variant: z * (300, 30, 1000, 100)[variant % 4],
    "offset": lambda z, _, variant: z + (-300, 1000, 30, -50)[variant % 4],
    "outliers": _outliers,
    "ramp": _ramp,
    "zero_rows": _zero_rows,
    "ties": lambda z, _, variant: (np.rint(z), np.sign(z), 0 * z + 0.7)[variant % 3],
    "sparse": lambda z, random, variant: z * (random.random(z.shape) < (0.1, 0.01)[variant % 2]),
    "negative": lambda z, _, variant: -abs(z) * (1, 20)[variant % 2],
    "positive": lambda z, _, variant: abs(z) * (1, 20)[variant % 2],
    "masked": _masked,
}


def _bounded(x: Array, low: float, high: float) -> Array:
    """Mirrors what lies outside. Values are first moved into a range that is narrow or lacks 0."""
    if math.isinf(high):
        return low + abs(x) if low > 0 else low + abs(x - low)
    if math.isinf(low):
        return -_bounded(-x, -high, math.inf)
    span = high - low
    if span < 6 or not low <= 0 <= high:
        x = (low + high) / 2 + x * span / 6
    return high - abs((x - low) % (2 * span) - span) if span else 0 * x + low


def floats(
    seed: int,
    name: str,
    pick: str,
    shape: Sequence[int],
    dtype: Any,
    low: float | None,
    high: float | None,
) -> Array:
    form = libraries.of_dtype(dtype).float_form(dtype)
    if form is None:
        raise InputError(f'the tensor "{name}" is drawn as floats, and {dtype} holds none')
    family, variant = family_of(pick), variant_of(pick)
    if (
        family == "normal"
        and low is None
        and high is None
        and 8 <= form.bits <= 24
        and not form.is_complex
    ):
        return normals(seed, name, shape)
    random = generator(seed, name)
    rows = (math.prod(shape[:-1]), shape[-1] if shape else 1)

    def part(of: str) -> Array:
        z = random.standard_normal(rows) if form.bits > 24 else normals(seed, of, rows).copy()
        if not z.size:
            return z
        if family == "small":
            # A device may flush subnormals, so most values stay above them.
            z *= max((1e-3, 1e-2, 1e-4, 1e-6)[variant % 4], min(16 * form.least, 0.25))
        elif family != "masked":
            z = _FAMILIES[family](z, random, variant)
        if low is not None or high is not None:
            ends = (-math.inf if low is None else low, math.inf if high is None else high)
            z = _bounded(z.astype(np.float64), *ends)
            z = z.clip(form.inwards(ends[0], 1), form.inwards(ends[1], -1))
        z = z.clip(-form.most, form.most)
        return _masked(z, random, variant) if family == "masked" else z

    return (part(name) + 1j * part(f"{name} i") if form.is_complex else part(name)).reshape(shape)


def integers(
    seed: int, name: str, pick: str, shape: Sequence[int], dtype: Any, low: int, high: int
) -> Array:
    random, family = generator(seed, name), family_of(pick)
    wide = np.uint64 if high > 2**63 else np.int64
    ends = np.array([low, high - 1], wide)
    library = libraries.of_dtype(dtype)
    if (library.to_numpy(library.make(ends, dtype, None)) != ends).any():
        raise InputError(f'{dtype} cannot hold the range of "{name}", {low} to {high - 1}')
    if family == "any":
        return np.asarray(random.integers(low, high, shape, wide))
    few = ends if family == "ends" else random.integers(low, high, 1 + variant_of(pick) % 3, wide)
    return np.asarray(random.choice(few, shape))
