"""Tensors whose elements depend on each other: probabilities, special matrices and masks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...errors import InputError
from .recipe import family_of
from .values import Array, Bounds, generator

PROBABILITIES, LOG_PROBABILITIES = "probabilities", "log_probabilities"
LOWER, UPPER, SYMMETRIC, DEFINITE = "lower", "upper", "symmetric", "positive_definite"
# Each with the range of the values that it is made from. So no probability underflows, and a
# definite matrix is well conditioned.
_FLOAT_FORMS = {
    PROBABILITIES: Bounds(-4, 4),
    LOG_PROBABILITIES: Bounds(-4, 4),
    LOWER: Bounds(),
    UPPER: Bounds(),
    SYMMETRIC: Bounds(),
    DEFINITE: Bounds(-1, 1),
}
ANY, PREFIX, CAUSAL, ONE_HOT = "any", "prefix", "causal", "one_hot"
_SHARES = {"any": 0.5, "sparse": 0.1, "dense": 0.9}


def _require(name: str, form: str, forms: Sequence[str], shape: Sequence[int]) -> None:
    if form not in forms:
        raise InputError(f'"{form}" is no form of "{name}"; they are {", ".join(forms)}')
    is_square = form in (SYMMETRIC, DEFINITE)
    rank = 2 if is_square or form in (LOWER, UPPER, CAUSAL) else 1
    if len(shape) < rank or (is_square and shape[-1] != shape[-2]):
        raise InputError(f'"{name}" has the shape {list(shape)}, which cannot be {form}')


def bounds_for(name: str, form: str, shape: Sequence[int], stated: Bounds) -> Bounds:
    _require(name, form, list(_FLOAT_FORMS), shape)
    if stated.are_stated and _FLOAT_FORMS[form].are_stated:
        raise InputError(f'"{name}" has the form {form}, which takes no bounds')
    return stated if stated.are_stated else _FLOAT_FORMS[form]


def formed(x: Array, form: str, axis: int) -> Array:
    if form in (LOWER, UPPER):
        return np.tril(x) if form == LOWER else np.triu(x)
    if form in (SYMMETRIC, DEFINITE):
        x = np.tril(x) + np.swapaxes(np.tril(x, -1), -1, -2)
        return x + (x.shape[-1] + 1) * np.eye(x.shape[-1]) if form == DEFINITE else x
    logarithms = x - np.log(np.exp(x).sum(axis, keepdims=True))
    return np.exp(logarithms) if form == PROBABILITIES else logarithms


def mask(seed: int, name: str, pick: str, shape: Sequence[int], form: str) -> Array:
    """Bools. Each row has a true one, and with no form a false one too, if there is room."""
    _require(name, form, (ANY, PREFIX, CAUSAL, ONE_HOT), shape)
    random, share, width = generator(seed, name), _SHARES[family_of(pick)], shape[-1]
    if form == CAUSAL:
        return np.tril(np.ones(shape, bool))
    column, rows = np.arange(width), (*shape[:-1], 1)
    if form == PREFIX:
        return column <= random.random(rows) * width * share / (1 - share)
    one = random.integers(0, max(width, 1), rows)
    if form == ONE_HOT:
        return column == one
    return (random.random(shape) < share) & (column != (one + 1) % max(width, 1)) | (column == one)
