"""What an example's tensor plainly is. Only a corner of it is read, however large it is."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .. import libraries
from ..drawing import counts, forms
from ..drawing.values import Array, Bounds
from ..libraries import Tensor

FLOATS, INTEGERS, MASK, PARTS = "floats", "integers", "mask", "parts"
_CORNER = 1 << 16
_LONGEST_ROW = 1 << 18
_SIDE = 64
# Fewer may have only two values, or be triangular, by chance.
_LEAST_PLAIN = 8
# Integers are distinct on purpose if chance would have repeated so many of them.
_EXPECTED_REPEATS = 3


class Kind(NamedTuple):
    method: str  # Of Draw.
    keywords: Mapping[str, Any] = {}
    bounds: Bounds = Bounds()  # Of the values that were seen.
    total: int = 0  # For parts.
    longest: int = 0

    @property
    def is_square(self) -> bool:
        square = (forms.LOWER, forms.UPPER, forms.SYMMETRIC, forms.DEFINITE, forms.CAUSAL)
        return self.keywords.get("form") in square

    @property
    def is_plain_floats(self) -> bool:
        """Whether it can be held to a range."""
        made = (forms.PROBABILITIES, forms.LOG_PROBABILITIES, forms.DEFINITE)
        return self.method == FLOATS and self.keywords.get("form") not in made


def has_values(x: Tensor) -> bool:
    return not getattr(x, "is_meta", False)


def may_index(x: Tensor) -> bool:
    return libraries.dtype_name(x) in ("int32", "int64")


def _corner(x: Tensor, whole: int = -1, most: int = _LONGEST_ROW) -> Array:
    """The axis `whole` has up to `most` elements, and the last axes fill what room is left."""
    cuts = [1] * x.ndim
    cuts[whole] = min(x.shape[whole], most)
    for axis in (at for at in range(x.ndim)[::-1] if at != whole % x.ndim):
        cuts[axis] = min(x.shape[axis], max(_CORNER // math.prod(cuts), 1))
    return libraries.to_numpy(x[tuple(map(slice, cuts))])


def kind_of(x: Tensor, extents: set[int]) -> Kind:
    """`extents` are those of the other tensors' axes."""
    is_float, is_bool = libraries.form_of(x) is not None, "bool" in str(x.dtype)
    if not has_values(x):
        return (
            Kind(FLOATS)
            if is_float
            else Kind(MASK)
            if is_bool
            else Kind(INTEGERS, {}, Bounds(0, 1))
        )
    corner = _corner(x)
    with np.errstate(all="ignore"):
        if is_float:
            return _of_floats(x, corner)
        if is_bool:
            return as_mask(x)
        return _of_parts(x, corner, extents) or _of_integers(x, corner)


def as_mask(x: Tensor) -> Kind:
    """For a tensor of at most two values. If it has one, the other is 0 or 1."""
    corner = _corner(x)
    values = np.unique(corner).tolist()
    on = corner.flat[0].item()
    off = next((one for one in values if one != on), type(on)(not on))
    is_on = corner == on
    rows = is_on.reshape(-1, is_on.shape[-1])
    if x.ndim > 1 and x.shape[-1] == x.shape[-2] > 2 and (is_on == np.tril(is_on | True)).all():
        form = forms.CAUSAL
    elif x.ndim > 1 and len(rows) > 2 and ((corner == values[-1]).sum(-1) == 1).all():
        form, (off, on) = forms.ONE_HOT, sorted((off, on))
    elif rows[:, 0].all() and (rows[:, 1:] <= rows[:, :-1]).all():
        form = forms.PREFIX
    else:
        form, (off, on) = forms.ANY, sorted((off, on))
    keywords = {"form": form} if form != forms.ANY else {}
    return Kind(MASK, keywords | ({"values": (off, on)} if (off, on) != (0, 1) else {}))


def _of_floats(x: Tensor, corner: Array) -> Kind:
    if corner.dtype.kind == "c":
        return Kind(FLOATS)
    finite = corner[np.isfinite(corner)]
    bounds = _round_bounds(finite.min(), finite.max()) if finite.size else Bounds()
    is_binary = corner.size >= _LEAST_PLAIN and len(np.unique(corner)) == 2
    mask = as_mask(x) if is_binary and not np.isnan(corner).any() else None
    matrix = _matrix_form(x)
    if mask and matrix != forms.DEFINITE:
        return mask
    if matrix:
        return Kind(FLOATS, {"form": matrix}, bounds)
    if keywords := _probabilities(x):
        return Kind(FLOATS, keywords)
    is_masked = bool((corner == -np.inf).any())
    is_spoilt = bool(np.isnan(corner).any() or (corner == np.inf).any())
    lacks = {"masked": is_masked, "nonfinite": is_spoilt}
    return Kind(FLOATS, {key: True for key in lacks if lacks[key]}, bounds)


def _round_bounds(low: float, high: float) -> Bounds:
    """Outwards, to one digit of the larger."""
    if not (size := max(abs(low), abs(high))) or not 1e-300 < size < 1e300:
        return Bounds(float(low), float(high))
    unit = 10.0 ** math.floor(math.log10(size))
    ends = math.floor(low / unit) * unit, math.ceil(high / unit) * unit
    return Bounds(*(float(f"{one:.2g}") for one in ends))


def _unit(x: Tensor) -> float:
    form = libraries.form_of(x)
    return form.unit if form else 0


def _matrix_form(x: Tensor) -> str:
    if x.ndim < 2 or x.shape[-1] != x.shape[-2] or x.shape[-1] ** 2 < _LEAST_PLAIN:
        return ""
    corner = _corner(x[..., :_SIDE, :_SIDE])
    if not np.isfinite(corner).all() or corner.min() == corner.max():
        return ""
    if abs(corner - np.swapaxes(corner, -1, -2)).max() <= 8 * _unit(x) * abs(corner).max():
        return forms.DEFINITE if np.linalg.eigvalsh(corner).min() > 0 else forms.SYMMETRIC
    if not np.triu(corner, 1).any():
        return forms.LOWER
    return "" if np.tril(corner, -1).any() else forms.UPPER


def _probabilities(x: Tensor) -> dict[str, Any]:
    for axis in dict.fromkeys((x.ndim - 1, min(1, x.ndim - 1), 0)):
        if not 1 < x.shape[axis] <= _LONGEST_ROW:
            continue
        corner, unit = _corner(x, axis), _unit(x)
        for form, shares, slack in (
            (forms.PROBABILITIES, corner, 2 * unit),
            (forms.LOG_PROBABILITIES, np.exp(corner), 2 * unit * (1 + math.log(x.shape[axis]))),
        ):
            if shares.min() >= 0 and abs(shares.sum(axis) - 1).max() <= max(slack, 1e-4):
                return {"form": form} | ({"axis": axis} if axis != x.ndim - 1 else {})
    return {}


def _of_parts(x: Tensor, corner: Array, extents: set[int]) -> Kind | None:
    if x.ndim != 1 or not may_index(x) or len(corner) != len(x) or len(x) < 2 or corner.min() < 0:
        return None
    lengths = np.diff(corner, prepend=0)
    if lengths.min() >= 0 and corner[0] < corner[-1] and int(corner[-1]) in extents:
        form = counts.OFFSETS if corner[0] == 0 else counts.ENDS
    elif corner.max() > 1 and int(corner.sum()) in extents:
        form, lengths = counts.LENGTHS, corner
    else:
        return None
    return Kind(PARTS, {"form": form}, total=int(lengths.sum()), longest=int(lengths.max()))


def _of_integers(x: Tensor, corner: Array) -> Kind:
    keywords: dict[str, Any] = {}
    negative = np.unique(corner[corner < 0])
    # It marks what is to be ignored, as -100 does among class indices.
    if may_index(x) and len(negative) == 1 and corner.max() > 1:
        keywords["ignored"], corner = int(negative[0]), corner[corner >= 0]
    low, high, width = int(corner.min()), int(corner.max()), corner.shape[-1]
    repeats = corner.size * (width - 1) / 2 / (high - low + 1)
    is_permutation = width == high - low + 1 > 2
    is_distinct = may_index(x) and bool(np.diff(np.sort(corner)).all())
    if is_distinct and (is_permutation or repeats > _EXPECTED_REPEATS):
        keywords["distinct"] = True
    return Kind(INTEGERS, keywords, Bounds(low, high))
