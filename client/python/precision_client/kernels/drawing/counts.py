"""The families of integers: indices and codes, and the lengths of requests."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...errors import InputError
from .. import libraries
from .recipe import family_of, variant_of
from .values import Array, generator

ENDS, OFFSETS, LENGTHS = "ends", "offsets", "lengths"
_IGNORED_SHARE = 0.2


def lengths(seed: int, name: str, pick: str, count: int, sizes: range, turn: int) -> Array:
    """Never all zero, where they may be more. Each `turn` gives the same in another order."""
    random, family = generator(seed, name), family_of(pick)
    drawn = random.integers(min(max(sizes[0], 1), sizes[-1]), sizes.stop, count)
    kept = random.integers(0, max(count, 1))
    if family == "some_empty":
        is_empty = random.random(count) < 0.3
        is_empty[:: max(count - 1, 1)] |= variant_of(pick) % 2 == 0
        is_empty[kept - 1 : kept] = True
        drawn[is_empty & (np.arange(count) != kept)] = sizes[0]
    elif family == "all_but_one_empty":
        drawn = np.where(np.arange(count) == kept, drawn, sizes[0])
    elif family == "alike":
        drawn[:] = sizes[-1] if variant_of(pick) % 2 == 0 else drawn[:1]
    elif family == "near_powers":
        near = [(1 << bits) + by for bits in range(1, sizes.stop.bit_length()) for by in (-1, 0, 1)]
        drawn = random.choice([one for one in near if one in sizes] or [sizes[-1]], count)
    return np.roll(drawn, turn)


def parts(seed: int, name: str, pick: str, count: int, total: int, form: str) -> Array:
    """Only the families that say so have empty parts, unless the total is too small for that."""
    if form not in (ENDS, OFFSETS, LENGTHS):
        raise InputError(f'"{form}" is no form of "{name}"; they are ends, offsets and lengths')
    if (count := count - (form == OFFSETS)) < 1 or total < 0:
        raise InputError(f'"{name}" needs at least one part, and a total of 0 or more')
    shares = lengths(seed, name, pick, count, range(101), 0) ** 2
    least = np.sign(shares) * (np.count_nonzero(shares) <= total)
    ends = np.cumsum(shares) * (total - least.sum()) // shares.sum() + np.cumsum(least)
    if form == LENGTHS:
        return np.diff(ends, prepend=0)
    return np.insert(ends, 0, 0) if form == OFFSETS else ends


def distinct(seed: int, name: str, shape: Sequence[int], low: int, high: int) -> Array:
    """Along the last axis."""
    random, width = generator(seed, name), shape[-1] if shape else 1
    if width > high - low:
        raise InputError(f'"{name}" cannot have {width} distinct integers from {low} to {high - 1}')
    rows = [random.choice(high - low, width, False) for _ in range(math.prod(shape[:-1]))]
    return np.array(rows, np.int64).reshape(shape) + low


def with_ignored(x: Array, seed: int, name: str, ignored: int) -> Array:
    """The first element stays, so that not all are ignored."""
    is_ignored = np.asarray(generator(seed, f"{name} ignored").random(x.shape) < _IGNORED_SHARE)
    is_ignored.flat[:1] = False
    return np.where(is_ignored, ignored, x)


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
