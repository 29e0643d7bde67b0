"""The families of values. Each has a few variants, such as its sign or its size."""

from __future__ import annotations

import functools
import hashlib
import math
import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...errors import InputError
from .. import libraries
from ..libraries import FloatForm, Tensor
from .recipe import EQUAL, SWEEP, Window, family_of, variant_of

Array = Any

_POOL = 1 << 21
# Right kernels compute in float32, which holds the square of this, and of its reciprocal.
_MOST_SWEPT = 65504.0
_LEAST_SWEPT = 2.0**-14
# From this variant on, a sweep is one page after another of all the values of its dtype.
FIRST_PAGE = 100


class Bounds(NamedTuple):
    low: float = -math.inf
    high: float = math.inf

    @property
    def are_stated(self) -> bool:
        return self != Bounds()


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
        # Pieces of unequal lengths, so that no row of any width repeats another.
        pieces = [_POOL // 4 - 1 - 2 * at for at in range(count // (_POOL // 5) + 1)]
        cuts = [normals(seed, f"{name} {size}", (size,), bits) for size in pieces]
        return np.concatenate(cuts)[:count].reshape(shape)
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


def _swept(z: Array, random: np.random.Generator, variant: int) -> Array:
    """As many values in each binade."""
    most = (_MOST_SWEPT, 128, _MOST_SWEPT)[variant % 3]
    least = (_LEAST_SWEPT, 2.0**-6, 1)[variant % 3]
    return np.copysign(least * (most / least) ** random.random(z.shape), z)


def _nonfinite(z: Array, random: np.random.Generator, variant: int) -> Array:
    """Few enough that some rows and columns have none."""
    kinds = ([np.nan], [np.nan, np.inf, -np.inf], [np.inf], [-np.inf])[variant % 4]
    count = min(1 + max(z.shape) // 4, 1 + z.size // 8, 8)
    z.flat[random.integers(0, z.size, count)] = random.choice(kinds, count)
    if variant % 8 > 3:
        z.flat[-(variant % 2)] = kinds[0]
    return z


def every_value(form: FloatForm) -> Array:
    """Those of a narrow dtype that a sweep may have, in order."""
    steps = 1 << form.bits - 1
    binades = form.least * 2.0 ** np.arange(math.log2(_MOST_SWEPT / form.least) + 1)
    normal = np.outer(binades, 1 + np.arange(steps) / steps).ravel()
    sizes = np.concatenate([np.arange(steps) * form.least / steps, normal])
    sizes = sizes[sizes <= min(form.most, _MOST_SWEPT)]
    return np.concatenate([-sizes[::-1], sizes])


def _page(form: FloatForm, bounds: Bounds, count: int, page: int) -> Array:
    every = every_value(form)
    every = every[(bounds.low <= every) & (every <= bounds.high)]
    if not every.size:
        return np.full(count, bounds.low if bounds.low > 0 else bounds.high)
    if count >= every.size:
        return every[np.arange(count) * every.size // max(count, 1)]
    return every[min(page * count, every.size - count) :][:count]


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
    SWEEP: _swept,
}
# These go beyond any bounds, so they come after those.
_SPOILERS = {"masked": _masked, "nonfinite": _nonfinite}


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
    bounds: Bounds,
    twin: Tensor = None,
) -> Array:
    """`twin` is the tensor that the family `equal` takes its values from."""
    form = libraries.of_dtype(dtype).float_form(dtype)
    if form is None:
        raise InputError(f'the tensor "{name}" is drawn as floats, and {dtype} holds none')
    family, variant = family_of(pick), variant_of(pick)
    if window := Window.of(pick):
        x, plain = (
            floats(seed, name, one, shape, dtype, bounds, twin)
            for one in (f"{family}:{variant}", "normal")
        )
        library = libraries.of_dtype(dtype)
        held = library.to_numpy(library.make(x, dtype, None))
        inside = (window.least <= abs(held)) & (abs(held) <= window.most)
        return np.where((inside & (held.real * window.sign >= 0)) == window.is_kept, x, plain)
    if pick == "normal" and not bounds.are_stated and 8 <= form.bits <= 24 and not form.is_complex:
        return normals(seed, name, shape)
    if family == SWEEP and variant >= FIRST_PAGE:
        return _page(form, bounds, math.prod(shape), variant - FIRST_PAGE).reshape(shape)
    random = generator(seed, name)
    rows = (math.prod(shape[:-1]), shape[-1] if shape else 1)

    def part(of: str) -> Array:
        z = random.standard_normal(rows) if form.bits > 24 else normals(seed, of, rows).copy()
        if not z.size:
            return z
        if family == "small":
            # A device may flush subnormals, so most values stay above them.
            z *= max((1e-3, 1e-2, 1e-4, 1e-6)[variant % 4], min(16 * form.least, 0.25))
        elif family in _FAMILIES:
            z = _FAMILIES[family](z, random, variant)
        if bounds.are_stated:
            z = _bounded(z.astype(np.float64), *bounds)
            z = z.clip(form.inwards(bounds.low, 1), form.inwards(bounds.high, -1))
        z = z.clip(-form.most, form.most)
        if family == SWEEP:
            return np.sort(z, None).reshape(rows)
        return _SPOILERS[family](z, random, variant) if family in _SPOILERS else z

    x = part(name) + 1j * part(f"{name} i") if form.is_complex else part(name)
    if family == EQUAL:
        other = libraries.to_numpy(twin).reshape(rows)
        other = other if form.is_complex else other.real
        low, high = form.inwards(bounds.low, 1), form.inwards(bounds.high, -1)
        fits = (low <= other.real) & (other.real <= high) & (abs(other) <= form.most)
        x = np.where(fits & (random.random((rows[0], 1)) < (1, 0.5)[variant % 2]), other, x)
    return x.reshape(shape)


def gradients(seed: int, name: str, pick: str, shape: Sequence[int], bits: int) -> Array:
    """Values that any float of so many significant `bits` holds."""
    z, family = normals(seed, name, shape, bits), family_of(pick)
    if family == "ones":
        return np.ones_like(z)
    if family == "normal" or not z.size:
        return z
    rows = z.reshape(-1, shape[-1] if shape else 1).copy()
    return _FAMILIES[family](rows, generator(seed, name), 0).reshape(shape)
